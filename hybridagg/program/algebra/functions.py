"""The mathematical functions of formulas: how each is evaluated, differentiated and expanded.

A function of SymPy that has the same name needs nothing but its row in `FUNCTIONS`. Its Taylor
recurrence follows from its derivative, by the chain rule.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import hardware
from ...conventions import ROUNDING
from .brownian import bridge, bridges, chance, chances
from .graph import Node, Value, compare, select, walk
from .slopes import slope_number

Divide = Callable[[Value, Value], Value]
LEAST = 1e-307
"""A smaller float has fewer digits."""


class Function(NamedTuple):
    scalar: Callable[..., float]
    """One of `math` or `hardware`, or one in the part of Python that is compiled."""
    array: Callable[..., np.ndarray]
    slopes: list[Callable[..., Value]]
    """By each argument, given the function's value, the arguments and a way to divide."""
    safe: float | None = None
    """If it is not defined everywhere, a first argument for which it is."""
    pulse: float = 0.0
    """If it can hide a pulse as exp(c u) does, that c."""
    cancels: bool = False
    """Whether its value can be far smaller than the rounding of its argument."""
    has_series: bool = True


def floor(value: float) -> float:
    """As a float, unlike `math.floor`."""
    return value // 1.0


def inverse(value: float) -> float:
    return 1.0 / value if value != 0.0 else 0.0


def clip(value: float) -> float:
    return max(value, 0.0)


def share(part: float, whole: float) -> float:
    """A quotient that is a half for 0 / 0. No series holds from there, and its own overflows."""
    return part / whole if whole != 0.0 else 0.5


def angle(y: float, x: float) -> float:
    """As `math.atan2`, but for which -0.0 is not below the cut."""
    return math.atan2(y + 0.0, x)


def power(base: float, exponent: float) -> float:
    """As `math.pow`, but it overflows to infinity, which 1 / (1 + x**n) relies on."""
    try:
        return math.pow(base, exponent)
    except (ArithmeticError, ValueError):
        return math.inf if base > 0.0 else math.pow(base, exponent)


def mod(value: float, period: float) -> float:
    return value % period


def step(u: float) -> float:
    return 1.0 if u > 0.0 else 0.0


def scale(u: float) -> float:
    return u if u != 0.0 else 1.0


def gap(u: float, v: float) -> float:
    """Their difference, or 0 if that is only rounding."""
    return 0.0 if abs(u - v) < ROUNDING * abs(v) else u - v


def brink(value: float, term: float) -> float:
    """A sum, or 0 if it is below that by no more than a step's error in one of its terms."""
    return 0.0 if -1e-6 * abs(term) < value < 0.0 else value


def tidy(value: float, size: float) -> float:
    """The fractions are those of about eleven decimals of `size`, and their ninths and sevenths."""
    if value == value // 1.0 or not 1e-100 < size < 1e10:
        return value
    parts = 63e10
    while size * parts > 1e13:
        parts /= 10.0
    while size * parts < 1e12:
        parts *= 10.0
    nearest = ((value * parts + 0.5) // 1.0) / parts
    return nearest if abs(nearest - value) <= 0.25 * ROUNDING * size else value


def spoil(small: float, large: float) -> float:
    """NaN if one value has underflowed and the other is so large as to make up for it, else 0."""
    return math.nan if abs(small) < LEAST and abs(large) > 1e250 else 0.0


def fade(u: float, k: float) -> float:
    return hardware.exp((k - step(u)) * u)


def logistic(u: float) -> float:
    return 1.0 / (1.0 + hardware.exp(-u))


def softplus(u: float) -> float:
    return max(u, 0.0) + math.log1p(hardware.exp(-abs(u)))


def sech(u: float) -> float:
    return 1.0 / hardware.cosh(u)


def expm1(u: float) -> float:
    return math.expm1(u) if u < 700.0 else hardware.exp(u)


def exprel(u: float, n: float) -> float:
    """The n-th derivative of (exp(u) - 1) / u."""
    if n == 0.0 and u != 0.0:
        return expm1(u) / u
    if abs(u) < NEAR_ZERO:
        return _by_series(u, n, 1.0, 1.0)
    return _by_recurrence(u, n, expm1(u), hardware.exp(u), hardware.exp(u), 1.0)


def sinc(u: float, n: float) -> float:
    """The n-th derivative of sin(u) / u."""
    if abs(u) < NEAR_ZERO:
        return _by_series(u, n, 0.0, -1.0)
    return _by_recurrence(u, n, math.sin(u), math.cos(u), -math.sin(u), -1.0)


NEAR_ZERO = 0.5
"""Each turn of the recurrence divides its error by u."""


def _by_recurrence(u: float, n: float, g: float, slope: float, bend: float, turn: float) -> float:
    """The n-th derivative of g / u, where the third derivative of g is `turn` times its first."""
    over = 1.0 / u
    value = g * over
    for k in range(1, int(n) + 1):
        value = (slope - k * value) * over
        slope, bend = bend, turn * slope
    return value


def _by_series(u: float, n: float, bend: float, turn: float) -> float:
    """The same, from the derivatives at 0, where g is 0 and its slope is 1."""
    slope, total, power = 1.0, 0.0, 1.0
    for _ in range(int(n)):
        slope, bend = bend, turn * slope
    for j in range(1, 16):
        total += slope * power / (n + j)
        power *= u / j
        slope, bend = bend, turn * slope
    return total


def call(function: str, *args: Value) -> Value:
    """Constants fold, unless they are outside its domain: that is a fault only if it is reached."""
    if not any(isinstance(arg, Node) for arg in args):
        with contextlib.suppress(ArithmeticError, ValueError):
            return float(FUNCTIONS[function].scalar(*args))
    return Node(function, args)


def _each(function: Callable[..., float]) -> Callable[..., np.ndarray]:
    return np.vectorize(function, otypes=[float])


def _bell(u: Value) -> Value:
    return call("exp", -u * u)


def _by_exponent(f: Value, u: Value, v: Value, over: Divide) -> Value:
    return 0.0 if u == 0.0 else f * call("log", u)


_ERF_SLOPE = 2 / math.sqrt(math.pi)

FUNCTIONS = {
    "exp": Function(hardware.exp, np.exp, [lambda f, u, over: f], pulse=1.0),
    "log": Function(math.log, np.log, [lambda f, u, over: over(1.0, u)], safe=1.0, cancels=True),
    "expm1": Function(expm1, np.expm1, [lambda f, u, over: call("exp", u)], pulse=1.0),
    "log1p": Function(math.log1p, np.log1p, [lambda f, u, over: over(1.0, 1.0 + u)], safe=0.0),
    "logistic": Function(logistic, _each(logistic), [lambda f, u, over: f * (1.0 - f)], pulse=1.0),
    "softplus": Function(
        softplus, _each(softplus), [lambda f, u, over: call("logistic", u)], pulse=1.0
    ),
    "sech": Function(sech, _each(sech), [lambda f, u, over: -f * call("tanh", u)], pulse=1.0),
    "fade": Function(
        fade, _each(fade), [lambda f, u, k, over: f * (k - call("step", u))], pulse=1.0
    ),
    "gap": Function(
        gap, _each(gap), [lambda f, u, v, over: 1.0, lambda f, u, v, over: -1.0], cancels=True
    ),
    "brink": Function(brink, _each(brink), [lambda f, u, v, over: 1.0, lambda f, u, v, over: 0.0]),
    "size": Function(clip, lambda u: np.maximum(u, 0.0), [lambda f, u, over: 1.0]),
    "tidy": Function(tidy, _each(tidy), [lambda f, u, v, over: 1.0, lambda f, u, v, over: 0.0]),
    "spoil": Function(spoil, _each(spoil), [lambda f, u, v, over: 0.0] * 2),
    "step": Function(step, _each(step), [lambda f, u, over: 0.0]),
    "scale": Function(scale, _each(scale), [lambda f, u, over: 0.0]),
    "exprel": Function(exprel, _each(exprel), [lambda f, u, n, over: call("exprel", u, n + 1.0)]),
    "sinc": Function(
        sinc, _each(sinc), [lambda f, u, n, over: call("sinc", u, n + 1.0)], cancels=True
    ),
    "sqrt": Function(math.sqrt, np.sqrt, [lambda f, u, over: over(0.5, f)], safe=1.0),
    "pow": Function(
        power,
        np.pow,
        [lambda f, u, v, over: over(v * f, u), _by_exponent],
        safe=1.0,
    ),
    "sin": Function(math.sin, np.sin, [lambda f, u, over: call("cos", u)], cancels=True),
    "cos": Function(math.cos, np.cos, [lambda f, u, over: -call("sin", u)], cancels=True),
    "tan": Function(math.tan, np.tan, [lambda f, u, over: 1.0 + f * f]),
    "sinh": Function(hardware.sinh, np.sinh, [lambda f, u, over: call("cosh", u)], pulse=1.0),
    "cosh": Function(hardware.cosh, np.cosh, [lambda f, u, over: call("sinh", u)], pulse=1.0),
    "tanh": Function(math.tanh, np.tanh, [lambda f, u, over: 1.0 - f * f], pulse=2.0),
    "asin": Function(
        math.asin,
        np.asin,
        [lambda f, u, over: over(1.0, call("sqrt", 1.0 - u * u))],
        safe=0.0,
        cancels=True,
    ),
    "acos": Function(
        math.acos,
        np.acos,
        [lambda f, u, over: over(-1.0, call("sqrt", 1.0 - u * u))],
        safe=0.0,
        cancels=True,
    ),
    "atan": Function(math.atan, np.atan, [lambda f, u, over: 1.0 / (1.0 + u * u)], pulse=1.0),
    "atan2": Function(
        angle,
        lambda y, x: np.atan2(y + 0.0, x),
        [
            lambda f, y, x, over: over(x, y * y + x * x),
            lambda f, y, x, over: over(-y, y * y + x * x),
        ],
    ),
    "asinh": Function(math.asinh, np.asinh, [lambda f, u, over: 1.0 / call("sqrt", u * u + 1.0)]),
    "acosh": Function(
        math.acosh, np.acosh, [lambda f, u, over: over(1.0, call("sqrt", u * u - 1.0))], safe=2.0
    ),
    "atanh": Function(math.atanh, np.atanh, [lambda f, u, over: over(1.0, 1.0 - u * u)], safe=0.0),
    "erf": Function(
        math.erf,
        _each(math.erf),
        [lambda f, u, over: _bell(u) * _ERF_SLOPE],
        pulse=7.0,
        has_series=False,
    ),
    "erfc": Function(
        math.erfc,
        _each(math.erfc),
        [lambda f, u, over: _bell(u) * -_ERF_SLOPE],
        pulse=7.0,
        has_series=False,
    ),
    "abs": Function(
        abs,
        np.abs,
        [lambda f, u, over: select(compare(u, "<", 0.0), -1.0, 1.0)],
        has_series=False,
    ),
    "floor": Function(floor, np.floor, [lambda f, u, over: 0.0], has_series=False),
    "mod": Function(
        mod,
        np.mod,
        [lambda f, u, v, over: 1.0, lambda f, u, v, over: over(f - u, v)],
        safe=0.0,
        cancels=True,
        has_series=False,
    ),
    "inverse": Function(
        inverse, lambda u: np.where(u == 0, 0.0, np.divide(1.0, u)), [lambda f, u, over: -f * f]
    ),
    "clip": Function(
        clip,
        lambda u: np.maximum(u, 0.0),
        [lambda f, u, over: select(compare(0.0, "<", u), 1.0, 0.0)],
    ),
    "chance": Function(chance, chances, [], has_series=False),
    "bridge": Function(bridge, bridges, [], has_series=False),
    "share": Function(
        share,
        lambda u, v: np.where(v == 0, 0.5, np.divide(u, v)),
        [lambda f, u, v, over: over(1.0, v), lambda f, u, v, over: -(f * over(1.0, v))],
    ),
}

PARTIAL = {name for name, function in FUNCTIONS.items() if function.safe is not None}
"""The functions that have arguments outside their domain."""


def partial_derivative(f: Node, i: int, divide: Divide) -> Value:
    """Of an operation by its argument number `i`. For a user's function it is a difference."""
    is_last = i == len(f.args) - 1
    match f.op:
        case "+" | "check":
            return float(f.op == "+" or is_last)
        case "-" | "neg":
            return -1.0 if is_last else 1.0
        case "*":
            return f.args[1 - i]
        case "/":
            return -(f * divide(1.0, f.args[1])) if is_last else divide(1.0, f.args[1])
    if f.op in FUNCTIONS:
        return FUNCTIONS[f.op].slopes[i](f, *f.args, divide)
    return Node(f.op, f.args, slope_number(f.detail, i, len(f.args)))


def can_fail(value: Value) -> bool:
    """Whether evaluating `value` might leave a function's domain, or call out of the graph."""
    return any(fails_itself(node) for node in walk([value]))


def fails_itself(node: Node) -> bool:
    if node.op == "/":
        return isinstance(node.args[1], Node) or node.args[1] == 0.0
    return node.op in PARTIAL or node.op in ("python", "call", "check")

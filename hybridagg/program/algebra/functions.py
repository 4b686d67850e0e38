"""The mathematical functions of formulas: how each is evaluated, differentiated and expanded.

A function of SymPy that has the same name needs nothing but its row in `FUNCTIONS`. Its Taylor
recurrence follows from its derivative, by the chain rule.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import hardware
from .graph import Node, Value, call, compare, select, walk

Divide = Callable[[Value, Value], Value]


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


def _each(function: Callable[..., float]) -> Callable[..., np.ndarray]:
    return np.vectorize(function, otypes=[float])


def _bell(u: Value) -> Value:
    return call("exp", -u * u)


_ERF_SLOPE = 2 / math.sqrt(math.pi)

FUNCTIONS = {
    "exp": Function(hardware.exp, np.exp, [lambda f, u, over: f], pulse=1.0),
    "log": Function(math.log, np.log, [lambda f, u, over: over(1.0, u)], safe=1.0, cancels=True),
    "sqrt": Function(math.sqrt, np.sqrt, [lambda f, u, over: over(0.5, f)], safe=1.0),
    "pow": Function(
        math.pow,
        np.pow,
        [lambda f, u, v, over: over(v * f, u), lambda f, u, v, over: f * call("log", u)],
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
    "atan": Function(math.atan, np.atan, [lambda f, u, over: 1.0 / (1.0 + u * u)]),
    "atan2": Function(
        math.atan2,
        np.atan2,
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
    "inverse": Function(
        inverse, lambda u: np.where(u == 0, 0.0, np.divide(1.0, u)), [lambda f, u, over: -f * f]
    ),
    "clip": Function(
        clip,
        lambda u: np.maximum(u, 0.0),
        [lambda f, u, over: select(compare(0.0, "<", u), 1.0, 0.0)],
    ),
    "share": Function(
        share,
        lambda u, v: np.where(v == 0, 0.5, np.divide(u, v)),
        [lambda f, u, v, over: over(1.0, v), lambda f, u, v, over: -(f * over(1.0, v))],
    ),
}

PARTIAL = {name for name, function in FUNCTIONS.items() if function.safe is not None}
"""The functions that have arguments outside their domain."""


def partial_derivative(f: Node, i: int, divide: Divide) -> Value:
    """Of a function by its argument number `i`. For a user's own it is a central difference."""
    if f.op in FUNCTIONS:
        return FUNCTIONS[f.op].slopes[i](f, *f.args, divide)
    step = 1e-6 * abs(f.args[i]) + 1e-12
    above, below = (
        Node(f.op, (*f.args[:i], f.args[i] + shift, *f.args[i + 1 :]), f.detail)
        for shift in (step, -step)
    )
    return (above - below) / (2.0 * step)


def can_fail(value: Value) -> bool:
    """Whether evaluating `value` might leave a function's domain, or call out of the graph."""
    return any(fails_itself(node) for node in walk([value]))


def fails_itself(node: Node) -> bool:
    if node.op == "/":
        return isinstance(node.args[1], Node) or node.args[1] == 0.0
    return node.op in PARTIAL or node.op in ("python", "call", "check")

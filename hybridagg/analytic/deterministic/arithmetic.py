"""The numbers that formulas take: fractions while they can be, and otherwise 60 digits."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import mpmath
import sympy

from ...errors import NotSolvable

mp = mpmath.mp.clone()
mp.dps = 60
SHOWN = 30
"""The digits that a result is given to."""
CANCELLED = 140
"""A sum that is this many bits, or 42 digits, smaller than its largest term is zero."""
LONGEST = 4000
"""The bits that a fraction may grow to."""

Number = Any
"""A `Fraction`, or an `mpf` of `mp`."""
Point = Mapping[sympy.Symbol, Number]
ZERO = Fraction(0)


@lru_cache(200)
def function_of(function: sympy.FunctionClass) -> Callable[..., Any]:
    """mpmath's version of one of SymPy's functions, or the `numeric` that one of ours brings."""
    if hasattr(function, "numeric"):
        return function.numeric
    name = function.__name__.lower()
    name = {"polygamma": "psi", "uppergamma": "gammainc"}.get(name, name)
    if not (function.__module__.startswith("sympy.") and callable(getattr(mp, name, None))):
        raise NotSolvable(f"the analysis cannot evaluate the function {function.__name__}.")
    return getattr(mp, name)


class Root(sympy.Function):
    """`Root(k, part, *coefficients)`: the real (0) or imaginary (1) part of a polynomial's root k.

    The roots are in order of their real parts, and the leading coefficient comes first.
    """

    is_real = True

    def _eval_evalf(self, precision: int) -> sympy.Expr | None:
        if self.free_symbols:
            return None
        return sympy.Float(number_of(self, {}), precision=precision)


@lru_cache(256)
def _roots(coefficients: tuple[Number, ...]) -> list[Any]:
    try:
        found = mp.polyroots([real(c) for c in coefficients], maxsteps=500, extraprec=400)
    except mp.NoConvergence:
        raise NotSolvable("the eigenvalues of the flow are too close to tell apart.") from None
    return sorted(found, key=lambda z: (float(z.real), z.imag))


def real(x: Number) -> Any:
    return _ratio(x.numerator, x.denominator) if type(x) is Fraction else x


@lru_cache(4096)
def _ratio(numerator: int, denominator: int) -> Any:
    return mp.mpf(numerator) / denominator


def sign_of(x: Number) -> int:
    return 0 if not x else 1 if (x.numerator > 0 if type(x) is Fraction else x > mp.zero) else -1


def add(*terms: Number) -> Number:
    terms = tuple(filter(None, terms))
    if len(terms) < 2:
        return terms[0] if terms else ZERO
    if all(type(x) is Fraction for x in terms):
        return _bounded(sum(terms[1:], terms[0]))
    reals = [real(x) for x in terms]
    total = sum(reals[1:], reals[0])
    return total if total and _bits(total) > max(map(_bits, reals)) - CANCELLED else ZERO


def _bits(x: Any) -> int:
    """`mp.mag` of a number that is not zero, at a fraction of its cost."""
    _, _, exponent, length = x._mpf_
    return exponent + length


def multiply(*factors: Number) -> Number:
    if not all(factors):
        return ZERO
    if all(type(x) is Fraction for x in factors):
        return _bounded(math.prod(factors[1:], start=factors[0]))
    return math.prod(map(real, factors[1:]), start=real(factors[0]))


def power(base: Number, exponent: Number) -> Number:
    if not base and exponent < 0:
        raise NotSolvable("a formula divides by zero, or a state grows without bound.")
    if type(base) is not Fraction and type(exponent) is Fraction and exponent.denominator == 1:
        return base**exponent.numerator
    if type(base) is Fraction and type(exponent) is Fraction and abs(exponent) < LONGEST:
        if exponent.denominator == 1:
            return _bounded(base**exponent.numerator)
        if exponent.denominator == 2 and base >= 0:
            root = Fraction(math.isqrt(base.numerator), math.isqrt(base.denominator))
            if root * root == base:
                return _bounded(root**exponent.numerator)
    return _checked(real(base) ** real(exponent), "a power")


def call(function: sympy.FunctionClass, *args: Number) -> Number:
    if function is sympy.log and not add(args[0], Fraction(-1)):
        return ZERO
    if function in (sympy.exp, sympy.cos, sympy.cosh) and not args[0]:
        return Fraction(1)
    result = _checked(function_of(function)(*map(real, args)), function.__name__)
    if function in (sympy.sin, sympy.cos) and mp.mag(result) < mp.mag(real(args[0])) - CANCELLED:
        return ZERO
    return result


def _bounded(x: Number) -> Number:
    return x if x.numerator.bit_length() + x.denominator.bit_length() < LONGEST else real(x)


def _checked(x: Any, what: str) -> Number:
    if not isinstance(x, mp.mpf) or not mp.isfinite(x):
        raise NotSolvable(f"the argument of {what} leaves its domain.")
    return x or ZERO


def number_of(expr: sympy.Expr, point: Point) -> Number:
    """The value of a formula without switches."""
    return evaluator(expr)(point)


@lru_cache(20_000)
def evaluator(expr: sympy.Expr) -> Callable[[Point], Number]:
    if expr.is_Symbol:
        return lambda point: point[expr]
    if expr.is_Rational or expr.is_Float or expr.is_NumberSymbol:
        constant = Fraction(expr.p, expr.q) if expr.is_Rational else mp.mpf(expr.evalf(mp.dps))
        return lambda point: constant
    parts = [evaluator(arg) for arg in expr.args]
    operation = _operation(expr)
    return lambda point: operation(*[part(point) for part in parts])


def _operation(expr: sympy.Expr) -> Callable[..., Number]:
    if isinstance(expr, Root):
        return lambda k, part, *c: getattr(_roots(c)[int(k)], "imag" if part else "real") or ZERO
    known: dict[Any, Any] = {sympy.Add: add, sympy.Mul: multiply, sympy.Pow: power, sympy.Abs: abs}
    if not (expr.func in known or expr.is_Function):
        raise NotSolvable(f"the analysis cannot evaluate {expr}.")
    return known.get(expr.func) or partial(call, expr.func)


def as_sympy(x: Number) -> sympy.Expr:
    if type(x) is Fraction:
        return sympy.Rational(x.numerator, x.denominator)
    return sympy.Float(x, SHOWN)

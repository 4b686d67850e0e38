"""Partial derivatives of users' formulas, in forms that have a value wherever a run can go."""

from __future__ import annotations

import functools

import sympy

from .operations import Ratio
from .parts import varying
from .primitives import Scale
from .stable import stabilised


class _Power(sympy.Function):
    """SymPy's own derivatives of b**e, which are e b**e / b and b**e log b, fail at b = 0.

    The slope of a root is infinite there. Where a state passes that point or rests on it, as in
    a norm or an empty tank, the slope is multiplied by zero, and so it is taken as zero.
    """

    is_real = True

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        base, exponent, is_fixed = self.args
        if argindex > 1:
            return base**exponent * sympy.log(base + 1e-150)
        plain = exponent * base ** (exponent - 1)
        if is_fixed or exponent.is_negative:
            return plain
        return sympy.Piecewise(
            (exponent * Ratio(base**exponent, base), exponent < 1), (plain, True)
        )


def _as_power(root: sympy.Pow) -> sympy.Expr:
    return _Power(*root.args, int(not varying(root.base)))


@functools.lru_cache(4096)
def partial(formula: sympy.Expr, by: sympy.Expr | float) -> sympy.Expr:
    """A step in a jump's formula has no slope on either side."""
    return _slope(stabilised(formula), by)


@functools.lru_cache(4096)
def _slope(formula: sympy.Expr, by: sympy.Expr) -> sympy.Expr:
    """Part by part, since rates share parts, and SymPy would rebuild a `Piecewise` many times."""
    args = formula.args
    if not formula.has(by):
        return sympy.S.Zero
    if formula == by:
        return sympy.S.One
    if formula.is_Add:
        return sympy.Add(*(_slope(term, by) for term in args))
    if formula.is_Mul:
        return sympy.Add(
            *(sympy.Mul(*args[:k], _slope(x, by), *args[k + 1 :]) for k, x in enumerate(args))
        )
    if formula.is_Piecewise:
        return sympy.Piecewise(*((_slope(value, by), when) for value, when in args))
    dummy = sympy.Dummy(real=True)
    plain = (
        formula.replace(lambda e: e.is_Pow and not e.exp.is_Integer, _as_power)
        .xreplace({by: dummy})
        .replace(sympy.Mod, lambda u, period: u - period * sympy.floor(u / period))
        .replace(sympy.frac, lambda u: u - sympy.floor(u))
    )
    slope = (
        plain.diff(dummy)
        .replace(sympy.Derivative, _unknown_slope)
        .replace(sympy.Subs, lambda f, old, new: f.xreplace(dict(zip(old, new, strict=True))))
        .replace(_Power, lambda base, exponent, _: base**exponent)
    )
    steps = dict.fromkeys(slope.atoms(sympy.DiracDelta), sympy.S.Zero)
    return slope.xreplace(steps).xreplace({dummy: by})


def _unknown_slope(call: sympy.Expr, by: sympy.Tuple) -> sympy.Expr:
    """A step has none. A special function, as a Bessel function by its order, gets a difference."""
    if type(call).__module__.startswith(("hybridagg.", "sympy.functions.elementary.")):
        return sympy.S.Zero
    x, step = by[0], 1e-6 * Scale(by[0])
    return (call.xreplace({x: x + step}) - call.xreplace({x: x - step})) / (2 * step)

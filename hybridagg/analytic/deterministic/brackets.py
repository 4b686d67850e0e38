"""The first zero of a formula in `S`, by interval arithmetic: none before it can be missed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import sympy
from mpmath.ctx_iv import MPIntervalContext

from ...errors import NotSolvable
from .arithmetic import ZERO, Number, add, function_of, mp, number_of, real, sign_of
from .exponentials import S
from .values import symbols_of

iv = MPIntervalContext()
iv.prec = 220
EVERYTHING = iv.mpf(["-inf", "inf"])
MONOTONE = (
    *(sympy.atan, sympy.asin, sympy.acos, sympy.tanh, sympy.sinh, sympy.asinh, sympy.atanh),
    *(sympy.erf, sympy.erfi, sympy.LambertW),
)
HIGHEST_ORDER, MOST_STEPS = 8, 3000


def enclose(expr: sympy.Expr, box: dict[Any, Any], point: Mapping[sympy.Symbol, Number]) -> Any:
    """An interval that holds all its values. `box` has intervals by symbol, and collects more."""
    if expr not in box:
        if any(x in box and x not in point for x in symbols_of(expr)):
            box[expr] = _combine(expr, [enclose(arg, box, point) for arg in expr.args])
        else:
            box[expr] = iv.mpf(real(number_of(expr, point)))
    return box[expr]


def _combine(expr: sympy.Expr, args: list[Any]) -> Any:
    if expr.is_Add or expr.is_Mul:
        return sum(args) if expr.is_Add else math.prod(args)
    x = args[0]
    if expr.is_Pow:
        if expr.exp.is_Integer:
            return x ** int(expr.exp)
        return x ** args[1] if x.a > 0 or (x.a == 0 and args[1].a > 0) else EVERYTHING
    if isinstance(expr, sympy.exp | sympy.sin | sympy.cos | sympy.tan):
        return getattr(iv, expr.func.__name__)(x)
    if isinstance(expr, sympy.log):
        return iv.log(x) if x.a > 0 else EVERYTHING
    if isinstance(expr, sympy.cosh):
        return (iv.exp(x) + iv.exp(-x)) / 2
    if not isinstance(expr, MONOTONE):
        raise NotSolvable(f"the analysis cannot bound the values of {expr.func}.")
    ends = [function_of(expr.func)(mp.mpf(end)) for end in (x.a, x.b)]
    if not all(isinstance(end, mp.mpf) for end in ends):
        return EVERYTHING
    return iv.mpf(sorted(ends)) * (1 + iv.mpf([-1e-55, 1e-55]))


@lru_cache(5000)
def derivative(expr: sympy.Expr, order: int) -> sympy.Expr:
    return derivative(expr, order - 1).diff(S) if order else expr


class Search:
    """Where a derivative has no zero, those below it are monotone between their own zeros."""

    def __init__(self, expr: sympy.Expr, point: Mapping[sympy.Symbol, Number]) -> None:
        self.expr, self.point = expr, point
        self.constants: dict[Any, Any] = {}

    def first(self, horizon: Number | None) -> Number | None:
        """The least zero in (0, horizon]."""
        end = mp.inf if horizon is None else real(horizon)
        # A step of no round length, so that it does not end on a root by design.
        a, step, order = mp.zero, min(end, mp.euler), 2
        for _ in range(MOST_STEPS if horizon is None else 100 * MOST_STEPS):
            if a >= end or (horizon is None and self._clear(a, end, 0) == 0):
                return None
            b = min(a + step, end)
            clear = self._clear(a, b, order)
            if clear is None:
                step /= 2
                if step < 1e-4 * (a or min(end, 1)):
                    order = min(order + 1, HIGHEST_ORDER)
                if step < 1e-35 * (a or min(end, 1)):
                    break
            elif zeros := self._zeros(0, clear, a, b):
                return zeros[0]
            else:
                a, step, order = b, 2 * step, 2
        raise NotSolvable(f"the first zero of {self.expr} could not be isolated.")

    def _clear(self, a: Number, b: Number, highest: int) -> int | None:
        """The order of a derivative that has no zero in [a, b]."""
        box = self.constants | {S: iv.mpf([a, b])}
        found = None
        for order in range(highest + 1):
            bounds = enclose(derivative(self.expr, order), box, self.point)
            if bounds.a > 0 or bounds.b < 0:
                found = order
                break
            if not mp.isfinite(mp.mpf(bounds.delta.b)):
                break
        if len(self.constants) < 2:
            self.constants = {x: y for x, y in box.items() if S not in symbols_of(x)}
        return found

    def _at(self, order: int, s: Number) -> Number:
        return real(number_of(derivative(self.expr, order), {**self.point, S: s or ZERO}))

    def _zeros(self, order: int, clear: int, a: Number, b: Number) -> list[Number]:
        """Those of a derivative in (a, b]."""
        if order == clear:
            return []
        turns = [s for s in self._zeros(order + 1, clear, a, b) if s < b]
        found = []
        for low, high in itertools.pairwise([a, *turns, b]):
            left, right = sign_of(self._at(order, low)), sign_of(self._at(order, high))
            if left and left != right:
                found.append(self._refine(order, low, high, left) if right else high)
        return found

    def _refine(self, order: int, low: Number, high: Number, left: int) -> Number:
        """Newton's method, kept inside the bracket."""
        s = (low + high) / 2
        for _ in range(1000):
            value, slope = self._unrounded(order, s), self._at(order + 1, s)
            low, high = (s, high) if sign_of(value) == left else (low, s)
            step = value / slope if slope else mp.inf
            if not value or abs(step) < 1e-35 * s or not add(high, -low):
                return s - step if slope and low <= s - step <= high else s
            s = s - step if low < s - step < high else (low + high) / 2
        raise NotSolvable(f"the first zero of {self.expr} could not be refined.")

    def _unrounded(self, order: int, s: Number) -> Number:
        """A sum that nearly cancels counts as zero elsewhere; here its last digits are wanted."""
        terms = sympy.Add.make_args(derivative(self.expr, order))
        return mp.fsum(real(number_of(x, {**self.point, S: s})) for x in terms)

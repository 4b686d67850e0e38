"""Sums over the tail of a birth-death chain, which are hypergeometric series."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import sympy

from ...errors import NotSolvable
from .evaluator import LEVEL, Evaluator
from .givens import Givens, Unstable

MOST_LEVELS = 5000
Z = sympy.Dummy(positive=True)


class Tail:
    """The weights of the levels from `first` on. That of `first` is 1.

    `ratio` is the weight of `LEVEL` + 1 over that of `LEVEL`.
    """

    def __init__(self, first: int, ratio: sympy.Expr, givens: Givens, what: str) -> None:
        self.first, self.ratio = first, sympy.factor(ratio)
        parts = sympy.fraction(sympy.together(self.ratio.subs(LEVEL, LEVEL + first)))
        if not all(part.is_polynomial(LEVEL) for part in parts):
            raise NotSolvable(f"the rates of {what} are not rational functions of it.")
        above, below = (sympy.Poly(part, LEVEL) for part in parts)
        self.load = sympy.factor(above.LC() / below.LC())
        givens.sign(self.load)
        excess = above.degree() - below.degree()
        if excess > 0 or (excess == 0 and givens.sign(1 - self.load) <= 0):
            load = f"its load, {self.load}, is not below 1" if not excess else "it grows for ever"
            if excess == 0 and above.degree() > 0 and givens.peek(1 - self.load) == 0:
                raise NotSolvable(f"{what} is critical: {load}.")
            raise Unstable(f"{what} is unstable: {load}.")
        upper, lower = ([-x for x in sympy.roots(p, multiple=True)] for p in (above, below))
        if (len(upper), len(lower)) != (above.degree(), below.degree()):
            raise NotSolvable(f"the rates of {what} do not factor.")
        self._series = _series(tuple(upper), tuple(lower))

    def total(self, value: Callable[[Any], Any], evaluator: Evaluator) -> sympy.Expr:
        """The sum of `value(level)` times the weight, where `evaluator` compiled `value`."""
        evaluator.threshold = 0
        far = sympy.sympify(value(LEVEL))
        if not far.is_polynomial(LEVEL) or evaluator.threshold > self.first + MOST_LEVELS:
            raise NotSolvable(f"the sum of {far} over all counts has no known closed form.")
        series, total = self._series, sympy.S.Zero
        for coefficient in reversed(sympy.Poly(far, LEVEL).all_coeffs()):
            total += coefficient * series
            series = self.first * series + Z * series.diff(Z)
        total, weight = total.subs(Z, self.load), sympy.S.One
        for level in range(self.first, evaluator.threshold + 1):
            total += (value(level) - far.subs(LEVEL, level)) * weight
            weight *= self.ratio.subs(LEVEL, level)
        return total


@lru_cache(256)
def _series(upper: tuple[sympy.Expr, ...], lower: tuple[sympy.Expr, ...]) -> sympy.Expr:
    series = sympy.hyper([*upper, 1], lower, Z)
    closed = sympy.hyperexpand(series)
    # Other closed forms bring in special functions that are no plainer than the series.
    plain = all(isinstance(x, sympy.exp | sympy.log) for x in closed.atoms(sympy.Function))
    return closed if plain and not closed.has(sympy.I) else series

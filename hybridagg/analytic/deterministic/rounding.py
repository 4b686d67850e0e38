"""An affine formula that is too large to keep, with numbers for its coefficients."""

from __future__ import annotations

from collections.abc import Mapping

import sympy

from .arithmetic import mp, number_of, real


class Rounder:
    """Puts in the `values` of the parameters. Gives None for what is not affine in `states`."""

    def __init__(
        self, values: Mapping[sympy.Symbol, sympy.Expr], states: list[sympy.Symbol]
    ) -> None:
        self.values, self.states, self.was_used = values, states, False

    def __call__(self, formula: sympy.Expr) -> sympy.Expr | None:
        if not self._is_affine(formula):
            return None
        self.was_used = True
        return sympy.expand_mul(self._rounded(formula))

    def _is_affine(self, expr: sympy.Expr) -> bool:
        parts = [x for x in expr.args if x.has(*self.states)]
        is_linear = expr.is_Add or (expr.is_Mul and len(parts) == 1)
        return not parts or (is_linear and all(map(self._is_affine, parts)))

    def _rounded(self, expr: sympy.Expr) -> sympy.Expr:
        """A function of the time stays exact, so that its period can still be seen."""
        if expr.free_symbols <= self.values.keys():
            number = expr.xreplace(self.values)
            return (
                number if number.is_Rational else sympy.Float(real(number_of(number, {})), mp.dps)
            )
        return expr.func(*map(self._rounded, expr.args)) if expr.is_Add or expr.is_Mul else expr

"""Which way a guard on its boundary moves: by the first derivative that exceeds its own error."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import sympy

from ...conventions import ORDER, ROUNDING, UNRESOLVED
from ..algebra.graph import Value, compare, ratio, read, select, walk
from ..algebra.rounding import magnitude
from ..algebra.series import Expansion
from ..form.cells import Cells, Regime
from ..form.conditions import GuardSpec
from ..form.stable import off_poles
from ..form.translate import Translator

BUDGET = 60
"""Derivatives past the second count only if they take no more operations than this."""
RTOL = read("world", field="rtol")


class Motion(NamedTuple):
    slope: Value
    noise: Value
    otherwise: Value
    """What the higher derivatives say, as `bearing` takes it."""
    is_pure: bool
    """Whether it calls no function of the user's."""


class Motions:
    def __init__(self, cells: Cells, regimes: list[Regime]) -> None:
        self.cells, self.regimes = cells, regimes
        self._expansions: dict[Regime, tuple[Translator, Expansion]] = {}

    def of(self, guard: GuardSpec) -> list[tuple[Value, Motion]]:
        """For each regime in which it can matter, with the condition of that."""
        regimes = [each for each in self.regimes if each.may_hold(guard.gates)] or self.regimes
        return [(each.condition, self._in(each, guard.residual)) for each in regimes]

    def level(self, residual: sympy.Expr) -> tuple[Value, Value]:
        """The value of a residual, and the size of its terms."""
        return self.cells.value(residual), magnitude(self.cells.value(residual))

    def _in(self, regime: Regime, residual: sympy.Expr) -> Motion:
        slope, *higher = self._terms(residual, regime) or [0.0]
        way: Value = 0.0
        for error, is_resolved in ((ROUNDING, False), (UNRESOLVED * RTOL, True)):
            for order, term in reversed([*enumerate(higher, 2)]):
                mark = float(order) if is_resolved else 0.5
                signed = select(compare(0.0, "<", term), mark, -mark)
                way = select(compare(error * magnitude(term), "<", abs(term)), signed, way)
        is_pure = all(node.op != "python" for node in walk([slope, way]))
        return Motion(slope, ROUNDING * magnitude(slope), way, is_pure)

    def _terms(self, residual: sympy.Expr, regime: Regime) -> list[Value]:
        """The first Taylor terms: as many as end the series, or as are cheap."""
        if regime not in self._expansions:
            translate = self.cells.translator(regime.known, eager=True)
            rates = regime.rates(self.cells, lambda rate: translate(off_poles(rate)))
            self._expansions[regime] = translate, Expansion(rates, divide=ratio)
        translate, expansion = self._expansions[regime]
        value = translate(residual)
        degree = expansion.degree(value)
        terms: list[Value] = []
        for k in range(1, int(degree if degree <= ORDER else 4) + 1):
            term = expansion.term(value, k)
            if k > 2 and degree > ORDER and any(itertools.islice(walk([term]), BUDGET, None)):
                break
            terms.append(term)
        return terms

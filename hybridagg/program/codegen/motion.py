"""Which way a guard on its boundary moves: by the first derivative that exceeds its own error."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import sympy

from ...conventions import ORDER, ROUNDING, UNRESOLVED
from ..algebra.graph import (
    AGGREGATE,
    WORLD,
    Node,
    Value,
    compare,
    invoke,
    ratio,
    read,
    select,
    walk,
)
from ..algebra.rounding import magnitude
from ..algebra.series import Expansion
from ..form.cells import Cells, Regime
from ..form.conditions import GuardSpec
from ..form.stable import off_poles
from ..form.translate import Translator
from .tables import FEW

BUDGET = 60
"""Derivatives past the second count only if they take no more operations than this."""
HUGE = 2000
"""After a slope of so many operations none counts, since each would repeat most of a large flow."""
RTOL = read("world", field="rtol")


class Motion(NamedTuple):
    slope: Value
    noise: Value
    otherwise: Value
    """What the higher derivatives say, as `bearing` takes it."""
    is_pure: bool
    """Whether it calls no function of the user's."""


class _Sharing(Expansion):
    """The terms of a long rate that many guards read are calls, so each is written once."""

    def __init__(self, rates: dict[Node, Value], motions: Motions) -> None:
        super().__init__(rates, divide=ratio)
        self.motions = motions

    def _recur(self, f: Node, k: int) -> Value:
        term, motions = super()._recur(f, k), self.motions
        if motions.readers[f] <= FEW or not _is_long(term) or _calls_python([term]):
            return term
        call = motions.shared(term)
        motions.sizes[call] = motions.shared(motions.size(term))
        return call


class Motions:
    def __init__(self, cells: Cells, regimes: list[Regime], guards: Iterable[GuardSpec]) -> None:
        self.cells, self.regimes = cells, regimes
        self._expansions: dict[Regime, tuple[Translator, Expansion]] = {}
        self.readers = Counter(
            cells.leaves[x] for each in guards for x in each.residual.free_symbols
        )
        self.routines: dict[Value, str] = {}
        """The values that need a function, with its name."""
        self.sizes: dict[Node, Value] = {}
        """For `magnitude`. A call has the size of the terms behind it."""

    def shared(self, value: Value) -> Node:
        name = self.routines.setdefault(value, f"motion_{len(self.routines)}")
        return invoke(name, WORLD, AGGREGATE)

    def size(self, value: Value) -> Value:
        return magnitude(value, self.sizes)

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
                way = select(compare(error * self.size(term), "<", abs(term)), signed, way)
        return Motion(slope, ROUNDING * self.size(slope), way, not _calls_python([slope, way]))

    def _terms(self, residual: sympy.Expr, regime: Regime) -> list[Value]:
        """The first Taylor terms: as many as end the series, or as are cheap."""
        if regime not in self._expansions:
            translate = self.cells.translator(regime.known, eager=True)
            rates = regime.rates(self.cells, lambda rate: translate(off_poles(rate)))
            self._expansions[regime] = translate, _Sharing(rates, self)
        translate, expansion = self._expansions[regime]
        value = translate(residual)
        degree = expansion.degree(value)
        terms: list[Value] = []
        for k in range(1, int(degree if degree <= ORDER else 4) + 1):
            term = expansion.term(value, k)
            if k > 2 and degree > ORDER and _is_long(term):
                break
            terms.append(term)
            if _is_long(term, HUGE):
                break
        return terms


def _is_long(value: Value, most: int = BUDGET) -> bool:
    return any(itertools.islice(walk([value]), most, None))


def _calls_python(values: list[Value]) -> bool:
    return any(node.op == "python" for node in walk(values))

"""Which way a guard on its boundary moves: by the first derivative that exceeds its own error.

The slope nearly always tells. Where the derivatives are long, the code for the slopes, and that for
the higher ones, is made only once a run asks for it.
"""

from __future__ import annotations

import itertools
from collections import Counter

from ...conventions import ORDER, ROUNDING, UNRESOLVED
from ..algebra.graph import (
    AGGREGATE,
    WORLD,
    Node,
    Value,
    compare,
    integer,
    invoke,
    ratio,
    read,
    select,
    walk,
)
from ..algebra.rounding import Magnitudes
from ..algebra.series import Expansion
from ..form.cells import Cells, Regime
from ..form.conditions import GuardSpec
from ..form.stable import off_poles
from .tables import FEW, Tables

BUDGET = 60
"""Derivatives past the second count only if they take no more operations than this."""
HUGE = 2000
"""After a slope of so many operations none counts, since each would repeat most of a large flow."""
MOST_AT_ONCE, TRIVIAL = 150, 2
"""Operations that the second derivatives of all guards read. With more, their code can wait.
A guard with at most the second number does not count, since a call would be no shorter."""
RTOL = read("world", field="rtol")


class _Sharing(Expansion):
    """The terms of a long rate that many guards read are calls, so each is written once."""

    def __init__(self, regime: Regime, motions: Motions) -> None:
        self.motions, self.translate = motions, motions.cells.translator(regime.known, eager=True)
        rates = regime.rates(motions.cells, lambda rate: self.translate(off_poles(rate)))
        super().__init__(rates, divide=ratio)

    def _recur(self, f: Node, k: int) -> Value:
        term, motions = super()._recur(f, k), self.motions
        if motions.readers[f] <= FEW or not _is_long(term) or _calls_python([term]):
            return term
        call = motions.shared(term)
        motions.size.known[call] = motions.shared(motions.size(term))
        return call


class Motions:
    def __init__(
        self, tables: Tables, cells: Cells, regimes: list[Regime], guards: list[GuardSpec]
    ) -> None:
        self.tables, self.out, self.cells, self.size = tables, tables.out, cells, Magnitudes()
        self.readers = Counter(cells.leaves[x] for g in guards for x in g.residual.free_symbols)
        self._routines: dict[Value, str] = {}
        """The values that need a function, with its name."""
        expansions = {regime: _Sharing(regime, self) for regime in regimes if guards}
        self._flows: dict[GuardSpec, list[tuple[Value, _Sharing]]] = {}
        """For each regime in which a guard can matter, with the condition of that."""
        for guard in guards:
            own = [regime for regime in regimes if regime.may_hold(guard.gates)] or regimes
            self._flows[guard] = [(regime.condition, expansions[regime]) for regime in own]
        sizes = (_reach(flow, guard) for guard, own in self._flows.items() for _, flow in own)
        totals = itertools.accumulate(size for size in sizes if size > TRIVIAL)
        self.are_deferred = any(total > MOST_AT_ONCE for total in totals)

    def shared(self, value: Value) -> Node:
        name = self._routines.setdefault(value, f"motion_{len(self._routines)}")
        return invoke(name, WORLD, AGGREGATE)

    def write(self, guard: GuardSpec) -> None:
        """The statements that set the side of a guard on its boundary."""
        if self.are_deferred:
            self.out.do(invoke("orient", WORLD, AGGREGATE, integer(guard.number)))
        else:
            self._write(guard, by_slope=True, by_bend=True)

    def write_deferred(self, name: str) -> None:
        """The routine "by_slope" or "by_bend", which `core.runtime.orient` calls."""

        def write(guard: GuardSpec) -> None:
            self._write(guard, name == "by_slope", name == "by_bend")
            self.out.line("return 0")

        blocks = [self.out.capture(write, guard) for guard in self._flows]
        self.write_shared()
        self.tables.dispatch(name, "guard", "Sets the side of a guard on its boundary.", blocks)

    def write_shared(self) -> None:
        out = self.out
        for value, name in self._routines.items():
            with out.routine(f"{name}(world, a)", "A part of many motions."), out.eagerly(True):
                out.statement("return {}", value)

    def _write(self, guard: GuardSpec, by_slope: bool, by_bend: bool) -> None:
        out, side, cases = self.out, guard.field("side"), []
        for condition, flow in self._flows[guard]:
            slope, *higher = _terms(flow, guard, ORDER if by_bend else 1) or [0.0]
            cases.append((condition, (slope, ROUNDING * self.size(slope), self._way(higher))))
        for slope, noise, way in out.cases(cases):
            with out.eagerly(not _calls_python([slope, way])):
                held = out.hold([slope, noise])
                if by_slope:
                    out.do(invoke("heading", WORLD, guard.field(), *held), side)
                if by_bend:
                    with out.branch(not by_slope or compare(side, "==", 0.0)):
                        out.do(invoke("bearing", guard.field(), *held, way), side)

    def _way(self, higher: list[Value]) -> Value:
        """What the terms from the second on say, as `core.guards.bearing` takes it."""
        way: Value = 0.0
        for error, is_resolved in ((ROUNDING, False), (UNRESOLVED * RTOL, True)):
            for order, term in reversed([*enumerate(higher, 2)]):
                mark = float(order) if is_resolved else 0.5
                signed = select(compare(0.0, "<", term), mark, -mark)
                way = select(compare(error * self.size(term), "<", abs(term)), signed, way)
        return way


def _reach(flow: _Sharing, guard: GuardSpec) -> int:
    """The operations in its residual, in the rates that this reads, and in those that they read."""
    nodes = {*walk([flow.translate(guard.residual)])}
    for _ in range(2):
        nodes |= {*walk([flow.rates[x] for x in nodes if x in flow.rates], nodes.__contains__)}
    return sum(bool(node.args) for node in nodes)


def _terms(flow: _Sharing, guard: GuardSpec, most: int) -> list[Value]:
    """The first Taylor terms: as many as end the series, or as are cheap."""
    value = flow.translate(guard.residual)
    degree = flow.degree(value)
    terms: list[Value] = []
    for k in range(1, min(int(degree if degree <= ORDER else 4), most) + 1):
        term = flow.term(value, k)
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

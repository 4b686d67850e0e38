"""Which way a guard on its boundary moves: by the first derivative that exceeds its own error."""

from __future__ import annotations

from typing import NamedTuple

import sympy

from ...conventions import ORDER, ROUNDING
from ..algebra.graph import AGGREGATE, WORLD, Node, Value, compare, invoke, ratio, select, walk
from ..algebra.rounding import magnitude
from ..algebra.series import Expansion
from ..form.cells import Cells, Regime
from .writer import Writer

BUDGET = 60
"""Derivatives past the second count only if they take no more operations than this."""

IN_LINE = 20
"""The most operations of a value or a slope that get no function of their own."""


class Motion(NamedTuple):
    slope: Value
    noise: Value
    otherwise: Value
    """The direction where the slope is lost in its noise; 0 for rest."""


class Motions:
    """Long formulas are slow to compile in line, so they get functions."""

    def __init__(self, out: Writer, cells: Cells) -> None:
        self.out, self.cells = out, cells
        self._written: dict[Node, Value] = {}

    def of(self, residual: sympy.Expr, regime: Regime) -> Motion:
        slope, *higher = self._terms(residual, regime) or [0.0]
        way: Value = 0.0
        for term in reversed(higher):
            noise = ROUNDING * magnitude(term)
            way = select(
                compare(noise, "<", term), 1.0, select(compare(term, "<", -noise), -1.0, way)
            )
        noise = ROUNDING * magnitude(slope)
        if _is_long(slope, noise):
            slope, noise = self._apart(slope), self._apart(noise)
        return Motion(slope, noise, self._apart(way))

    def level(self, residual: sympy.Expr) -> tuple[Value, Value]:
        """The value of a residual, and the size of its terms."""
        value = self.cells.translator(eager=True)(residual)
        if _is_long(value) and not _calls_python(value):
            return self._apart(value), self._apart(magnitude(value))
        return self.cells.value(residual), magnitude(self.cells.value(residual))

    def _terms(self, residual: sympy.Expr, regime: Regime) -> list[Value]:
        """The first Taylor terms: as many as end the series, or as are cheap."""
        translate = self.cells.translator(regime.known, eager=True)
        expansion = Expansion(regime.rates(self.cells, translate), divide=ratio)
        value = translate(residual)
        degree = expansion.degree(value)
        terms: list[Value] = []
        for k in range(1, int(degree if degree <= ORDER else 4) + 1):
            term = expansion.term(value, k)
            if k > 2 and degree > ORDER and sum(1 for _ in walk([term])) > BUDGET:
                break
            terms += [term] if term != 0.0 else []
        return terms

    def _apart(self, value: Value) -> Value:
        if not isinstance(value, Node) or _calls_python(value):
            return value
        if value not in self._written:
            name = f"series_motion_{len(self._written)}"
            with self.out.routine(f"{name}(world, a, t)", "A part of a motion.", straight=True):
                self.out.statement("return {}", value)
            self._written[value] = invoke(name, WORLD, AGGREGATE, self.out.time())
        return self._written[value]


def _is_long(*values: Value) -> bool:
    return sum(1 for _ in walk(values)) > IN_LINE


def _calls_python(value: Value) -> bool:
    return any(node.op == "python" for node in walk([value]))

"""The events that fire at a steady pace whatever happens, so that their number can be foreseen."""

from __future__ import annotations

from collections.abc import Iterator

import sympy

from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.events import AtRate, Every


def paces(aggregate: Aggregate) -> Iterator[tuple[str, sympy.Expr]]:
    """Each such event, with its mean firings in unit time, if that is algebraic in parameters."""
    for name, event in aggregate.events.items():
        match event.trigger:
            case Every(period):
                pace = 1 / period.xreplace({draw: _mean(draw) for draw in period.atoms(Draw)})
            case AtRate(rate) if event.modes is None and event.only_if == sympy.true:
                pace = rate
            case _:
                continue
        known = pace.free_symbols <= {*aggregate.parameters, *aggregate.borrowed}
        parts = sympy.preorder_traversal(pace)
        if known and all(
            x.is_Symbol or x.is_Number or x.is_Add or x.is_Mul or x.is_Pow for x in parts
        ):
            yield name, pace


def _mean(draw: Draw) -> sympy.Expr:
    if draw.law == "exponential":
        return 1 / draw.parameters[0]
    is_even = draw.law in ("uniform", "triangular")
    return sympy.Add(*draw.parameters) / len(draw.parameters) if is_even else draw

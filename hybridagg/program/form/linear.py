"""A sparse linear system as a part of formulas, in which any equation can be switched off.

SymPy would write its solution as a tree that grows exponentially. The graph shares the steps of
one elimination among all the unknowns.
"""

from __future__ import annotations

from collections.abc import Iterable

import sympy

from ...model.sympy_internals import Boolean
from ..algebra.functions import inverse
from ..algebra.graph import Node, Value, all_of, compare, select, total
from .leaves import Leaf, Translate

REDUNDANT = 1e-10
"""A pivot that has shrunk to this share of its entry is what rounding has left of zero."""


def linear_system(rows: Iterable[tuple[Boolean, sympy.Expr, dict[int, sympy.Expr]]]) -> sympy.Tuple:
    """Each row has the condition that it is on, its right side, and its entries by column."""
    return sympy.Tuple(*((on, right, tuple(entries.items())) for on, right, entries in rows))


class Unknown(Leaf):
    """Given its number and a `linear_system`. It is 0 while its own row is off."""

    def value(self, translate: Translate) -> Value:
        rows = _eliminated(self.args[1], translate, drops=False)
        found: dict[int, Value] = {}
        for k in reversed(range(self.number, len(rows))):
            row = rows[k]
            rest = row.right - total([row.entries[j] * found[j] for j in row.entries if j > k])
            pivot = select(row.is_on, row.entries[k], 1.0)
            if isinstance(pivot, Node):
                found[k] = select(row.is_on, Node("share", (rest + 0.5 * pivot, pivot)) - 0.5, 0.0)
            else:
                found[k] = select(row.is_on, rest * inverse(pivot), 0.0)
        return found[self.number]

    def _eval_derivative(self, by: sympy.Symbol) -> sympy.Expr:
        system, rows = self.args[1], []
        for on, right, entries in system:
            moved = sum(entry.diff(by) * Unknown(j, system) for j, entry in entries)
            rows.append((on, right.diff(by) - moved, dict(entries)))
        return Unknown(self.number, linear_system(rows))


class Pivot(Leaf):
    """Of a row of a `linear_system`: 0 if earlier rows make it redundant, -1 if they reverse its
    sign, and otherwise 1."""

    def value(self, translate: Translate) -> Value:
        return _eliminated(self.args[1], translate, drops=True)[self.number].pivot


class _Row:
    def __init__(self, number: int, row: sympy.Tuple, translate: Translate) -> None:
        self.is_on, self.right = translate(row[0]), translate(row[1])
        self.entries = {int(j): translate(entry) for j, entry in row[2]}
        self.diagonal = self.entries[number]
        self.pivot: Value = 1.0


def _eliminated(system: sympy.Tuple, translate: Translate, drops: bool) -> list[_Row]:
    """By Gauss, without exchanges. If it `drops`, a redundant row counts as off."""
    rows = [_Row(k, row, translate) for k, row in enumerate(system)]
    for k, row in enumerate(rows):
        pivot = row.entries[k]
        if drops:
            is_lost = compare(abs(pivot), "<", REDUNDANT * abs(row.diagonal))
            sign = select(compare(pivot * row.diagonal, "<", 0.0), -1.0, 1.0)
            row.pivot = select(row.is_on, select(is_lost, 0.0, sign), 1.0)
            row.is_on = all_of([row.is_on, compare(row.pivot, "!=", 0.0)])
        scale = Node("inverse", (pivot,)) if isinstance(pivot, Node) else inverse(pivot)
        for later in [each for each in rows[k + 1 :] if k in each.entries]:
            factor = select(row.is_on, later.entries.pop(k) * scale, 0.0)
            later.right = later.right - factor * row.right
            for j, entry in row.entries.items():
                if j > k:
                    later.entries[j] = later.entries.get(j, 0.0) - factor * entry
    return rows

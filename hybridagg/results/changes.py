"""Which events can change which values, so that a plot marks an event where it acts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..program.algebra.graph import slot_of, walk
from ..program.catalog import Layout

if TYPE_CHECKING:
    from ..program.kind import KindCode

Changes = list[set[int]]
"""By event of a kind: the cells that a firing may write."""


def changes_of(kind: KindCode) -> Changes:
    changes: Changes = [set() for _ in kind.form.events]
    slots = kind.cells.slots
    for rule in kind.form.rules:
        if rule.event >= 0:
            written = (*rule.jump, *rule.mirrors, *rule.touches)
            changes[rule.event].update(slots[cell] for cell in written if cell in slots)
    return changes


def cells_read(layout: Layout, name: str) -> set[int]:
    """By a state, a parameter or a definition."""
    if name not in layout.definitions:
        return {(layout.states | layout.parameters)[name]}
    nodes = walk([layout.definitions[name]])
    return {slot for slot in map(slot_of, nodes) if slot is not None}

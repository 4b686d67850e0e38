"""What a run keeps: the choice that `record=` makes, and the arrays that come of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..program.catalog import Catalog
from ..structure.levels import Indices
from .options import Record

Flags = NDArray[np.bool_]
Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]


class Kept(NamedTuple):
    traced: Flags
    logged: Flags
    """By aggregate: whether its states are kept, and any of its events."""
    ports: Flags
    """By port of the engine: whether its signals are."""
    paths: list[str] | None
    """The states and definitions that were asked for, if any were."""
    named: Sequence[tuple[int, int, Indices]] = ()
    """Of each event that was asked for: its kind, its number, and its aggregates."""

    def events_of(self, kind: int, aggregates: Indices, n_events: int) -> Indices:
        """Whether each event is kept: a row for each aggregate of a kind, or one for them all."""
        logged = self.logged[aggregates[:1] if self.paths is None else aggregates]
        rows = np.repeat(logged[:, None], n_events, axis=1).astype(np.int64)
        order = np.argsort(aggregates)
        own = [
            (event, order[aggregates.searchsorted(some, sorter=order)])
            for k, event, some in self.named
            if k == kind
        ]
        for _, places in own:
            rows[places] = 0
        for event, places in own:
            rows[places, event] = 1
        return rows


@dataclass
class Recording:
    """A run so far, as plain arrays. The columns are those of `core.journal`."""

    kept: Kept
    counts: list[NDArray[np.int64]]
    traces: list[Matrix]
    """These two are by kind."""
    events: Matrix
    signals: Matrix
    dropped: int
    stiff: list[int]


def what_to_keep(catalog: Catalog, record: Record) -> Kept:
    size, n_ports = len(catalog.kind_of), len(catalog.senders)
    if not isinstance(record, list):
        anything = bool(record)
        flags = np.full(size, anything and record != "events"), np.full(size, anything)
        return Kept(*flags, np.full(n_ports, anything), None)
    traced, logged, whole = np.zeros((3, size), bool)
    wanted = np.zeros(catalog.level.n_ports, bool)
    wanted[: len(catalog.level.sockets)] = True
    paths, events = [], []
    for path in record:
        found = catalog.level.locate(path)
        if found.last is None:
            leaves = found.all_leaves()
            members = np.intersect1d(leaves + 1, list(catalog.level.populations))
            aggregates = catalog.aggregate_of[np.union1d(leaves, members).astype(np.int64)]
            traced[aggregates] = logged[aggregates] = whole[aggregates] = True
            paths.append(path)
            continue
        name, layouts = found.last, [layout for layout, _ in catalog.by_layout(found.leaves)]
        if found.leaves.size and found.leaves[0] + 1 in catalog.level.populations:
            members = catalog.layouts[catalog.layout_of[found.leaves[0] + 1]]
            if name in members.events:
                found, layouts = found._replace(leaves=found.leaves + 1), [members]
        is_event = found.level.is_leaf and all(name in layout.events for layout in layouts)
        is_contact = name in found.level.sockets
        if is_contact:
            wanted[found.ports + found.socket().number] = True
        is_value = found.level.is_leaf and any(name in each.names("variable") for each in layouts)
        if is_value or not (is_event or is_contact):
            catalog.select(path, "variable")
            traced[catalog.aggregate_of[found.leaves]] = True
            paths.append(path)
        else:
            events += catalog.select(path, "event")[0]
        if found.level.is_leaf:
            logged[catalog.aggregate_of[found.leaves]] = True
    wanted[catalog.routes.origins[wanted[catalog.routes.targets]]] = True
    named = []
    for layout, name, leaves in events:
        aggregates = catalog.aggregate_of[leaves]
        named.append((layout.kind, layout.events[name], aggregates[~whole[aggregates]]))
    return Kept(traced, logged, wanted[catalog.senders], paths, named)

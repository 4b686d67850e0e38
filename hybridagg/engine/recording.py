"""What a run keeps: the choice that `record=` makes, and the arrays that come of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..program.catalog import Catalog
from .options import Record

Flags = NDArray[np.bool_]
Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]


class Kept(NamedTuple):
    traced: Flags
    logged: Flags
    """By aggregate: whether its states are kept, and its events."""
    ports: Flags
    """By port of the engine: whether its signals are."""
    paths: list[str] | None
    """The states and definitions that were asked for, if any were."""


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
    traced, logged = np.zeros((2, size), bool)
    wanted = np.zeros(catalog.level.n_ports, bool)
    wanted[: len(catalog.level.sockets)] = True
    paths = []
    for path in record:
        found = catalog.level.locate(path)
        if found.last is None:
            aggregates = catalog.aggregate_of[found.all_leaves()]
            traced[aggregates] = logged[aggregates] = True
            paths.append(path)
            continue
        name, layouts = found.last, [layout for layout, _ in catalog.by_layout(found.leaves)]
        is_event = found.level.is_leaf and all(name in layout.events for layout in layouts)
        if name in found.level.sockets:
            wanted[found.ports + found.socket().number] = True
        elif not is_event or any(name in layout.names("variable") for layout in layouts):
            catalog.select(path, "variable")
            traced[catalog.aggregate_of[found.leaves]] = True
            paths.append(path)
        if found.level.is_leaf:
            logged[catalog.aggregate_of[found.leaves]] = True
    wanted[catalog.routes.origins[wanted[catalog.routes.targets]]] = True
    return Kept(traced, logged, wanted[catalog.senders], paths)

"""Members that come and go, and signals that name their receiver."""

from __future__ import annotations

from dataclasses import dataclass

from ....words import Word
from ..implicit.records import UNSET
from .buffer import Buffer


@dataclass(slots=True, eq=False, repr=False)
class Route:
    """What goes with a `Channel`, in a model that has a population or a `to=`."""

    source: int = -1
    population: int = -1
    """Those that it leads from and to, or -1."""
    creates: bool = False
    key: Word = 0
    """For the streams of the members that it creates."""
    to: int = -1
    """The place of the value that names the receiver, ..."""
    wanted: float = 0.0
    """... and the id of this channel's, if that is an instance of an `add_many`."""


@dataclass(slots=True, eq=False, repr=False)
class Life:
    """What goes with an `Aggregate`, in such a model."""

    population: int = -1
    id: float = 0.0
    parent: float = 0.0
    created: float = 0.0
    key: Word = 0
    """Its streams come from this, and so do the keys of the members that it creates."""
    next_vacant: int = -1


@dataclass(slots=True, eq=False, repr=False)
class Population:
    roll: Buffer = UNSET
    """Ids in their order, each with its slot, or -1 if it has left."""
    departed: Buffer = UNSET
    living: Buffer = UNSET
    """Rows for the results: of those that have left, if `is_kept`, and of the last census."""
    totals: list[int] = UNSET
    """By event: the firings of those that have left."""
    given_cells: list[int] = UNSET
    given: list[float] = UNSET
    """For each of those cells, a value for each founder."""
    key: Word = 0
    keeper: int = 0
    prototype: int = 0
    exit_port: int = 0
    founders: int = 0
    count: int = 0
    next_id: int = 0
    slots: int = 0
    vacant: int = -1
    """The first in the chain of vacant slots."""
    id_cell: int = -1
    n_given: int = 0
    n_cells: int = 0
    n_dues: int = 0
    n_queues: int = 0
    n_events: int = 0
    is_kept: bool = False

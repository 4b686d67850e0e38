"""The record from which all others are reached, with its agenda and its channels."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from ....hardware import Int32
from ....words import Word
from ..implicit.records import UNSET
from .aggregates import Aggregate, Routine
from .buffer import Buffer
from .lanes import Group, Lane, LaneBatch
from .populations import Life, Population, Route


@dataclass(slots=True, eq=False, repr=False)
class AgendaEntry:
    """A node of the agenda's heap."""

    due: float = 0.0
    aggregate: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Fanout:
    """The channels of one output: instant ones from `first`, delayed ones from `delayed`."""

    first: int = 0
    delayed: int = 0
    end: int = 0
    logged: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Channel:
    """One cell of R, with every level between its ends taken out."""

    receiver: Int32 = 0
    input: Int32 = 0
    index: float = 0.0
    """Its number among the channels of a `many` input."""
    rank: float = 0.0
    """Its turn in a round: by receiver, then input, then sender."""
    field_map: int = 0
    """Where `World.field_maps` says how many values the input takes, and which."""
    attached: int = 0
    delay: float = 0.0
    delay_low: float = 0.0


@dataclass(slots=True, eq=False, repr=False)
class World:
    """The run: its aggregates, the agenda, the signals under way, and the records."""

    aggregates: list[Aggregate] = UNSET
    agenda: list[AgendaEntry] = UNSET
    active: list[int] = UNSET
    """The aggregates that this instant has touched."""
    groups: list[Group] = UNSET
    batches: list[LaneBatch] = UNSET
    lanes: list[Lane] = UNSET
    populations: list[Population] = UNSET
    lives: list[Life] = UNSET
    routes: list[Route] = UNSET
    ports: list[Fanout] = UNSET
    channels: list[Channel] = UNSET
    field_maps: list[int] = UNSET
    attachments: list[float] = UNSET
    curves: list[float] = UNSET
    """The polynomials of the guards, for the segment being planned."""
    work: list[float] = UNSET
    signal: list[float] = UNSET
    """The values being delivered."""
    outgoing: list[float] = UNSET
    """The values being emitted."""
    arguments: list[float] = UNSET
    signals: Buffer = UNSET
    values: Buffer = UNSET
    delayed: Buffer = UNSET
    arrivals: Buffer = UNSET
    event_log: Buffer = UNSET
    signal_log: Buffer = UNSET
    run: Routine = UNSET
    """Is `loop.run`."""
    emit: Routine = UNSET
    """Is `signals.emit`. Called by address, it need not be compiled into every kind."""
    link: Routine = UNSET
    """Is `linked.serve`, which is compiled only for a model that has groups."""
    recall: Routine = UNSET
    """Is `windows.recall`, likewise for a model that reads its past."""
    populate: Routine = UNSET
    """Likewise, is `populations.serve`."""
    enlarge: Routine = UNSET
    """Gives a population more slots."""
    grow: Routine = UNSET
    solve: Routine = UNSET
    """Makes a segment with SciPy."""
    fill_in: Routine = UNSET
    """Gives a sketched segment its polynomials."""
    equip: Routine = UNSET
    """Gives a kind some code that is made only when needed, and the world the next two."""
    review: Routine = UNSET
    collocate: Routine = UNSET
    call: Routine = UNSET
    """Calls a user's Python function."""
    perform: Routine = UNSET
    """Runs a `do=`."""
    inspect: Routine = UNSET
    """Looks at an instant that has grown long."""
    server: int = 0
    """For machine code, the address of the Python function behind the services."""
    key: Word = 0
    t0: float = 0.0
    t0_low: float = 0.0
    now: float = 0.0
    low: float = 0.0
    """For `link`: the low part of the time at which it is to wake a member."""
    until: float = 0.0
    time_error: float = 0.0
    """The rounding error of `ha.t` beyond that of elapsed time, where states hold due times."""
    warmup: float = 0.0
    dt: float = inf
    noise_tol: float = 0.0
    rtol: float = 0.0
    atol: float = 0.0
    log_rtol: float = 0.0
    log_atol: float = 0.0
    max_step: float = inf
    index: float = 0.0
    """The index of the contact being delivered to."""
    offence: float = 0.0
    """The value that `fault` is about."""
    fault: int = 0
    culprit: int = 0
    rule: int = -1
    size: int = 0
    n_channels: int = 0
    n_populations: int = 0
    next_label: int = 0
    id_unit: float = 0.0
    """What each unit of its sender's id adds to a signal's rank; 0 if there are no `routes`."""
    width: int = 0
    """The most values that any signal has."""
    n_active: int = 0
    n_deferred: int = 0
    round: int = -1
    checkpoint: int = 0
    """The round at which Python next looks for a cycle."""
    patience: int = 0
    serial: int = 0
    firings: int = 0
    dropped: int = 0
    budget: int = 0
    """The work left before the loop returns to the driver."""
    stopped: bool = False

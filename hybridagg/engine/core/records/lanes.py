"""Large groups of linked aggregates, whose members are computed side by side."""

from __future__ import annotations

from dataclasses import dataclass

from ..implicit.records import UNSET
from .buffer import Buffer


@dataclass(slots=True, eq=False, repr=False)
class Lane:
    """A member of a `Group`. It is an ordinary aggregate, but for where its segments come from."""

    aggregate: int = 0
    batch: int = 0
    place: int = 0
    """In each register of its batch."""
    version: int = 0
    """The group's, when the motions of its guards were last judged."""
    row: int = 0
    """Its latest in the trace."""
    examined: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Feed:
    """A cell that holds a linked input, or its derivative number `term`."""

    cell: int = 0
    at: int = 0
    term: int = 0
    moves: bool = False
    rule: int = -1
    """If its jumps must be noticed at once, this copies it from the cell `incoming`, ..."""
    incoming: int = 0
    seen: int = 0
    """... and this register holds the term as last noticed."""


@dataclass(slots=True, eq=False, repr=False)
class LaneBatch:
    """The lanes of one kind that a group computes together."""

    places: list[int] = UNSET
    """Of the registers that generated code numbers, ..."""
    owned: list[int] = UNSET
    """... and of all that no other batch shares."""
    cells: list[int] = UNSET
    """By cell: its register, or -1; ..."""
    polynomials: list[int] = UNSET
    """... and the same, but also for the inputs, which a member only reads."""
    feeds: list[Feed] = UNSET
    ranks: list[int] = UNSET
    """By rule: its turn among those of all members, or 0 if it settles a switch; ..."""
    spreads: list[int] = UNSET
    """... and how far it reaches."""
    group: int = 0
    first_lane: int = 0
    count: int = 0
    n_cells: int = 0
    n_owned: int = 0
    n_feeds: int = 0
    first_guard: int = 0
    """Among the group's curves."""
    sizes_stage: int = 0
    is_traced: bool = False
    turn: float = 0.0
    """A negative rank, at which its members are asked what is due."""


@dataclass(slots=True, eq=False, repr=False)
class Operation:
    """One pass over `count` lanes, of a sort that `conventions` explains."""

    sort: int = 0
    count: int = 0
    batch: int = -1
    """Among its group's: the one whose count that is."""
    target: int = 0
    left: int = 0
    right: int = 0
    factor: float = 1.0
    adds: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Curve:
    """Registers of a value that limits the step. `factor` times `terms` are its later terms."""

    count: int = 0
    batch: int = 0
    level: int = 0
    terms: int = 0
    factor: float = 1.0
    size: int = 0
    """What sets its rounding error, or for a pulse how far it may move in a step."""
    side: int = 0
    """Of a guard: 0 on its boundary, and NaN while it is not watched; ..."""
    flag: int = 0
    """... and whether it is watched."""
    is_state: bool = False
    is_guard: bool = False
    is_pulse: bool = False
    is_root: bool = False
    is_exponent: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Group:
    """Many aggregates that links join, with one segment for them all.

    A register holds a value for each lane of a batch. Term k of one that moves is `k * plane`
    further on, and a plane begins with the states and then their rates.
    """

    registers: Buffer = UNSET
    operations: list[Operation] = UNSET
    """The first `n_flows` give the outputs, the inputs and the rates, and the rest the curves."""
    curves: list[Curve] = UNSET
    starts: list[int] = UNSET
    """Where each sum begins in ..."""
    sources: list[int] = UNSET
    weights: list[float] = UNSET
    awake: list[int] = UNSET
    examined: list[int] = UNSET
    """The lanes that this instant has woken, and those whose roots were sought in this segment."""
    due: Buffer = UNSET
    """A heap of ranks, labels and aggregates: the members that may have something to fire."""
    head: int = 0
    """The aggregate that stands in the agenda for the end of the segment."""
    first_batch: int = 0
    end_batch: int = 0
    plane: int = 0
    scratch: int = 0
    n_states: int = 0
    n_flows: int = 0
    n_operations: int = 0
    n_curves: int = 0
    n_awake: int = 0
    n_planned: int = 0
    n_examined: int = 0
    first_late: int = 0
    least: int = 0
    """The lowest order for which the step rule is safe."""
    lag: int = 0
    """1 if a guard reads the slope of an input, and so needs one more term of that."""
    degree: int = 0
    flowed: int = 0
    watched: int = 0
    """How many terms the two sorts of operations have made since the state last changed."""
    version: int = 0
    """Counts the jumps that have changed the flow."""
    firings: int = 0
    """At the time `fired`, beyond a few for each member."""
    checkpoint: int = 0
    fired: float = -1.0
    strained: int = 0
    """Counts the steps that the highest order has limited."""
    standstills: int = 0
    start: float = 0.0
    start_low: float = 0.0
    offset: float = 0.0
    """From `start`, the time at which SciPy has the formulas evaluated."""
    unit: float = 2.0**-10
    span: float = 1.0
    by_series: bool = False
    stiff: bool = False
    restart: bool = True
    is_cut: bool = True
    """The segment has ended at `start`, and the next is yet to be made."""
    has_inputs: bool = False
    """Since the cut: whether the inputs that rules read are up to date, ..."""
    has_seen: bool = False
    """... and whether `Feed.seen` is filled."""
    turnover: int = 0
    """How far a birth or a removal reaches."""
    unspread: int = 0
    """How far the firings reach whose effects are yet to be passed on."""

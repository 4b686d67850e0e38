"""An aggregate, its parts, and the kind that it is an instance of."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

from ....hardware import Int32
from ....words import Word
from ..implicit.records import UNSET, Collocation, StageTape
from .buffer import Buffer

if TYPE_CHECKING:
    from .world import World

Routine = Callable[["World", Any, int], int]
"""Generated code, or a service of Python, called as `routine(world, record, number)`."""


@dataclass(slots=True, eq=False, repr=False)
class Timer:
    """What goes with a time of `Aggregate.dues`."""

    low: float = 0.0
    """What that time rounds off."""
    rate: float = 0.0
    """For a hazard that is constant between jumps: its value, ..."""
    since: float = 0.0
    left: float = 0.0
    """... and what was left of its Exp(1) threshold at `since`."""
    spare: float = 0.0
    """The threshold after that. Drawn ahead, it keeps nothing waiting for its logarithm."""


@dataclass(slots=True, eq=False, repr=False)
class Guard:
    """What is remembered of one residual, whose zeros are the boundary of a comparison."""

    side: float = 0.0
    """The sign of the residual or, on the boundary, of its motion. 0 is rest there."""
    came: float = 0.0
    """The side from which a jump or a touch brought it to the boundary in this instant."""
    visits: float = 0.0
    before: float = 0.0
    """The residual before the jump that `moved` it."""
    scale: float = 0.0
    """The size of the residual's terms, which sets its rounding error."""
    slack: float = 0.0
    """In this instant, a slope below this is no motion."""
    drift: float = 0.0
    """At rest, the rounding error of its slope."""
    order: float = 0.0
    """On the boundary, the derivative that gave its side. The lower ones are noise."""
    level: float = 0.0
    """The residual at the start of the segment being planned, ..."""
    curve: int = 0
    """... and where its other terms are in `World.curves`. Thresholds on one value share them."""
    root: float = inf
    """Where in the segment it next reaches the boundary, ..."""
    beyond: float = 0.0
    """... its side after that, ..."""
    misfit: float = 1.0
    """If its curve was fitted: the error of the slope, as a share of its change."""
    touch_slack: float = 0.0
    """... and for a touch, the slack that it will have."""
    on_boundary: bool = False
    watched: bool = False
    stale: bool = True
    moved: bool = False
    rested: bool = True
    """Whether it lay on its boundary, or was not watched, until this instant."""
    parked: bool = True
    """Whether it may have stayed on its boundary since it was last watched."""
    is_kink: bool = False
    """Whether the flow has switched at its boundary, and is continuous there."""
    curved: bool = False
    """Whether the residual is anything but affine in the states and time."""


@dataclass(slots=True, eq=False, repr=False)
class Pace:
    """How the gaps between an aggregate's events develop. `zeno` explains the marks."""

    last: float = 0.0
    gap: float = 0.0
    level: float = 0.0
    """The gap at the last mark."""
    mark: float = 0.0
    interval: float = inf
    """Between the last two marks."""
    since: float = 0.0
    left: float = 0.0
    """The time to the accumulation point, as extrapolated."""
    crowded: Int32 = 0
    """Roots at the present time, after the first."""
    closing: Int32 = 0
    """How many intervals in a row were shorter than the one before."""


@dataclass(slots=True, eq=False, repr=False)
class Tap:
    """A cell that follows the past of the cell `source`."""

    source: int = 0
    cell: int = 0
    column: int = 0
    slopes: int = -1
    """If it flows, the first of the cells that hold the polynomial of its rate."""
    is_ahead: bool = False
    """Whether it takes the value at a break as soon as that is awaited."""


@dataclass(slots=True, eq=False, repr=False)
class Lag:
    """The taps at one delay, which the cell `length` holds. `history` explains the terms."""

    queue: int = 0
    stride: int = 0
    """The numbers in a row."""
    timer: int = 0
    length: int = 0
    """It is below `Kind.n_flowing` if the delay itself flows."""
    early: int = 0
    """The cell that is 1 while the taps read the time before the run."""
    cells: int = 0
    """The first of those that `conventions` lists."""
    first_tap: int = 0
    end_tap: int = 0
    highest: int = 0
    """A kink of higher order is no break."""
    flows: bool = False
    """Whether any of its taps does."""


@dataclass(slots=True, eq=False, repr=False)
class Kind:
    """What all instances of one aggregate share: above all, its generated code."""

    start: Routine = UNSET
    choose: Routine = UNSET
    """Returns the rule that is due, or -1."""
    accept: Routine = UNSET
    """Returns the rule that takes a signal on the given input, or -1."""
    fire: Routine = UNSET
    """W or V, and G."""
    land: Routine = UNSET
    """Puts the state exactly on the given guard's boundary, where one assignment can."""
    expand: Routine = UNSET
    """U: writes the series of the states and guards, and returns how they were made."""
    by_slope: Routine = UNSET
    by_bend: Routine = UNSET
    """For `runtime.orient`, if `has_slopes` and `has_bends`."""
    function: Routine = UNSET
    """Replaces `World.arguments` by the value of a function that the tape lacks, ..."""
    stage_tape: StageTape = UNSET
    """... if `has_tape`."""
    along: Routine = UNSET
    """Writes the series of the guards along those of the states, ..."""
    collocation: Collocation = UNSET
    """... if `has_collocation`."""
    events: list[int] = UNSET
    """For each rule, the event it counts as, or -1."""
    constants: list[float] = UNSET
    table: list[int] = UNSET
    """The rows of the functions that like rules share."""
    tape: list[int] = UNSET
    registers: list[float] = UNSET
    trace: Buffer = UNSET
    lags: list[Lag] = UNSET
    taps: list[Tap] = UNSET
    n_lags: int = 0
    age: int = -1
    window: int = 0
    """If a tap or a delay flows: the cell of the time within the window, and those of its size."""
    patience: int = 0
    """The firings at one time after which Python starts to look for a cycle."""
    first_late: int = 0
    n_flowing: int = 0
    n_traced: int = 0
    n_guards: int = 0
    n_timers: int = 0
    first_bound: int = 0
    """In `Aggregate.dues`, if the timers are in blocks; see `conventions.timer_layout`."""
    number: int = 0
    n_streams: int = 0
    terms: int = 0
    """The room that each polynomial has in `Aggregate.series` and `World.curves`."""
    has_root: bool = False
    """Whether a rate has one that may drain a level."""
    reviewed: bool = False
    """Whether the Taylor method may give way to an implicit one."""
    collocates: bool = False
    """Whether that is ours, and not SciPy's."""
    defers: bool = False
    """Whether its series are long, so that `expand` is made only when a run needs it."""
    has_series: bool = False
    has_slopes: bool = False
    has_bends: bool = False
    has_tape: bool = False
    has_collocation: bool = False
    has_curved: bool = False
    noisy: bool = False
    linked: bool = False
    """Whether its instances are lanes of a `Group`."""


@dataclass(slots=True, eq=False, repr=False)
class Aggregate:
    """One instance. All times are elapsed since the start of the run."""

    kind: Kind = UNSET
    z: list[float] = UNSET
    """The cells: flowing states, then other states, then parameters. They hold at `time`."""
    series: list[float] = UNSET
    """The segment: a polynomial in s = (t - start) / unit for each flowing state."""
    scales: list[float] = UNSET
    """See `implicit.floors`."""
    guards: list[Guard] = UNSET
    dues: list[float] = UNSET
    """When each timer is due."""
    timers: list[Timer] = UNSET
    queues: list[Buffer] = UNSET
    streams: list[Word] = UNSET
    counts: list[int] = UNSET
    firsts: list[float] = UNSET
    """When each event first fired."""
    logged: list[int] = UNSET
    """By event, 1 if it is recorded. Aggregates may share the list."""
    pace: Pace = UNSET
    time: float = 0.0
    time_low: float = 0.0
    start: float = 0.0
    start_low: float = 0.0
    unit: float = 1.0
    span: float = inf
    """The segment holds for s up to this."""
    reach: float = inf
    """The s of its first root, or else `span`; ..."""
    edge: float = inf
    """... and the time of that."""
    edge_low: float = 0.0
    alarm: float = 0.0
    """The time of the first timer."""
    alarm_low: float = 0.0
    gap: float = inf
    """The time since the instant before, if a signal opened this one for it, and else infinite."""
    stride: float = 0.0
    """The next step of the implicit method, ..."""
    opening: float = inf
    """... and its first after a jump."""
    foreseen: float = 0.0
    """The time up to which `scales` hold."""
    steps: int = 0
    """Those that count toward the next test for stiffness."""
    firings: int = 0
    """Of its own events, at the present time."""
    checkpoint: int = 0
    """The count of those at which Python next looks for a cycle."""
    first_port: int = 0
    label: int = 0
    origin: Int32 = 0
    """Both are its `number`, unless it is in a slot of a population. Then they are a number that no
    other member has had, and that of its prototype."""
    number: Int32 = 0
    place: Int32 = 0
    """In the agenda."""
    lane: Int32 = -1
    """In `World.lanes`, if it is in a group."""
    soonest: Int32 = -1
    """Of many timers: the first to be due, or -1 until that has been found again, ..."""
    rung: Int32 = 0
    """... and its first rule if it is due now."""
    degree: Int32 = 0
    calm: Int32 = 0
    """Reviews in a row that have found the implicit method needless."""
    standstills: Int32 = 0
    """Taylor steps in a row that were too short for the clock to show."""
    at_root: bool = False
    active: bool = False
    absent: bool = False
    """It is a prototype or a vacant slot, or has just been removed."""
    deferred: bool = False
    """A late event is due."""
    replan: bool = True
    """The segment or its roots no longer hold."""
    restart: bool = True
    """Nor does the solver's step."""
    fresh: bool = True
    """No Taylor step has been taken since the flow changed."""
    sketched: bool = False
    """The segment holds no root, and so far gives the states only at its end."""
    collocated: bool = False
    """The segment is from the implicit method, and the flow has not changed since."""
    rising: bool = False
    """A state is still far below its scale."""
    shallow: bool = False
    """A level is near the zero of a root that drains it, where only SciPy can follow."""
    stiff: bool = False
    was_stiff: bool = False
    tentative: bool = False
    """The segment may be made again, and should be as long as `World.max_step`."""
    changed: bool = False
    traced: bool = False

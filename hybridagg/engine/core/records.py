"""The whole state of a run. Each annotation is also the field's type in machine code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from ...words import Word
from .implicit.records import UNSET, Collocation, StageTape

Routine = Callable[["World", Any, int], int]
"""Generated code, or a service of Python, called as `routine(world, record, number)`."""


@dataclass(slots=True, eq=False, repr=False)
class Buffer:
    """Numbers, in rows, that grow without a preset limit."""

    data: list[float] = UNSET
    size: int = 0
    capacity: int = 0
    head: int = 0
    """Where the first row is that has not been taken."""
    is_log: bool = False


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
    crowded: int = 0
    """Roots at the present time, after the first."""
    closing: int = 0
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
    early: int = 0
    cells: int = 0
    """The first of those that `conventions` lists."""
    first_tap: int = 0
    end_tap: int = 0
    highest: int = 0
    """A kink of higher order is no break."""
    flows: bool = False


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
    reviewed: bool = False
    """Whether the Taylor method may give way to an implicit one."""
    collocates: bool = False
    """Whether that is ours, and not SciPy's."""
    defers: bool = False
    """Whether its series are long, so that `expand` is made only when a run needs it."""
    has_series: bool = False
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
    soonest: int = -1
    """Of many timers: the first to be due, or -1 until that has been found again, ..."""
    rung: int = 0
    """... and its first rule if it is due now."""
    degree: int = 0
    steps: int = 0
    calm: int = 0
    """Reviews in a row that have found the implicit method needless."""
    standstills: int = 0
    """Taylor steps in a row that were too short for the clock to show."""
    number: int = 0
    origin: int = 0
    label: int = 0
    """Both are its `number`, unless it is in a slot of a population. Then they are the number of
    its prototype, and one that no other member has had."""
    place: int = 0
    """In the agenda."""
    lane: int = -1
    first_port: int = 0
    firings: int = 0
    """Of its own events, at the present time."""
    checkpoint: int = 0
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
    stiff: bool = False
    was_stiff: bool = False
    tentative: bool = False
    """The segment may be made again, and should be as long as `World.max_step`."""
    changed: bool = False
    traced: bool = False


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

    receiver: int = 0
    input: int = 0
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
class Batch:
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


@dataclass(slots=True, eq=False, repr=False)
class World:
    """The run: its aggregates, the agenda, the signals under way, and the records."""

    aggregates: list[Aggregate] = UNSET
    agenda: list[AgendaEntry] = UNSET
    active: list[int] = UNSET
    """The aggregates that this instant has touched."""
    groups: list[Group] = UNSET
    batches: list[Batch] = UNSET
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
    """Gives a kind its tape, its collocation or its series, and the world the next two."""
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

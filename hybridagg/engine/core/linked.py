"""The instants of a large group. Its members fire one at a time, as in one aggregate.

The loop hands over to `serve` wherever a member differs from a lone aggregate. A firing that
changes the flow cuts the segment. The next is made when the instant is over.
"""

from __future__ import annotations

from ...conventions import (
    ALARMS,
    CUT,
    ENTER,
    FIRE,
    FIRE_LATE,
    INFORMS,
    LOOK,
    PLAN,
    ROUNDING,
    SEAT,
    START,
    STEP,
    WAKE,
)
from .agenda import reschedule
from .buffers import heap_insert, heap_remove
from .expansion import derivative, expand_all, expand_flows, run_stage
from .groups import begin_segment, cut, end_flow, forget_roots
from .loop import fire, wake
from .members import (
    fetch,
    inform,
    inform_now,
    is_on_boundary,
    judge_anew,
    move_to_start,
    record,
    refresh,
    scaled,
    store,
)
from .records import Aggregate, Group, World
from .seats import seat, show_inputs, vacate
from .segments import flow_to, position, read_state

ORDINARY = 8
"""A member's firings at one time count toward an endless instant only from this one on."""
DUE = 3
"""The width of a row of `Group.due`."""
RECEIVE = 0
"""Tasks from this on are signals, by the number of their input."""
RATES, SIZES, VALUES, LOAD, END = range(-20, -15)
"""The tasks that Python gives, on behalf of SciPy."""


def serve(world: World, a: Aggregate, task: int) -> int:
    group = world.groups[world.batches[world.lanes[a.lane].batch].group]
    if task == WAKE:
        _wake(world, group, a)
    elif task == PLAN:
        _plan(world, group, a)
    elif task >= FIRE:
        if task < RECEIVE or _receive(world, group, a, task):
            _fire_due(world, group, a, task == FIRE_LATE)
    elif task == STEP:
        cut(world, group, group.span, a.edge, a.edge_low)
        begin_segment(world, group)
    elif task == START:
        _begin(world, group, a)
    elif task == CUT:
        _prepare_change(world, group, a, group.turnover)
        forget_roots(world, group)
    elif task == SEAT:
        seat(world, group, a)
    elif task == ENTER:
        _enter(world, group, a)
    elif task == LOOK:
        _observe(world, group, a)
    elif task == LOAD:
        move_to_start(world, group, a)
    elif task == END:
        end_flow(world, group, a)
    else:
        _evaluate(world, group, task)
    return 0


def _begin(world: World, group: Group, a: Aggregate) -> None:
    """Called for each member once all have their initial states. The first sees to the inputs."""
    if a.number == group.head:
        for number in range(group.first_batch, group.end_batch):
            batch = world.batches[number]
            for lane in range(batch.first_lane, batch.first_lane + batch.count):
                store(world, group, world.aggregates[world.lanes[lane].aggregate])
    move_to_start(world, group, a)
    _record_start(world, a)


def _enter(world: World, group: Group, a: Aggregate) -> None:
    """A birth, after `CUT`."""
    seat(world, group, a)
    show_inputs(world, group, a)
    wake(world, a, a.time_low)
    group.unspread = group.turnover
    _record_start(world, a)


def _record_start(world: World, a: Aggregate) -> None:
    if a.traced:
        record(world, a)
        a.traced = a.kind.n_traced > 0


def _observe(world: World, group: Group, a: Aggregate) -> None:
    if not a.active:
        fetch(world, group, a)
        s = 0.0 if group.is_cut else position(a, world.until, 0.0)
        if a.time < world.until:
            read_state(a, s)
        if group.has_inputs or not group.is_cut:
            inform(world, group, a, s, a.time < world.until)


def _evaluate(world: World, group: Group, task: int) -> None:
    group.flowed = group.watched = 0
    if task == VALUES:
        expand_all(world, group, 0)
    else:
        expand_flows(world, group, 0)
    if task == SIZES:
        expand_all(world, group, 0)
        for number in range(group.first_batch, group.end_batch):
            run_stage(world, number, world.batches[number].sizes_stage)
    group.flowed = group.watched = 0


def _wake(world: World, group: Group, a: Aggregate) -> None:
    """The loop has left the low part of the time in `world.low`."""
    group.awake[group.n_awake] = a.number
    group.n_awake += 1
    if not group.is_cut:
        world.lanes[a.lane].version = group.version
    fetch(world, group, a)
    flow_to(world, a, world.now, world.low)
    inform_now(world, group, a, True)
    _ask(world, group, a)


def _ask(world: World, group: Group, a: Aggregate) -> None:
    _line_up(world, group, a, world.batches[world.lanes[a.lane].batch].turn)


def _line_up(world: World, group: Group, a: Aggregate, turn: float) -> None:
    row = heap_insert(world, group.due, DUE, turn, a.label)
    group.due.data[row + 2] = a.number


def _prepare(world: World, group: Group, a: Aggregate, with_slopes: bool) -> None:
    """Bring up to date what the member's rules read."""
    world.culprit, world.rule = a.number, -1
    if with_slopes and is_on_boundary(a):
        if group.is_cut:
            refresh(world, group)
        judge_anew(world, group, a)
    if group.is_cut:
        inform(world, group, a, 0.0, False)


def _receive(world: World, group: Group, a: Aggregate, contact: int) -> bool:
    _prepare(world, group, a, False)
    rule = a.kind.accept(world, a, contact)
    if rule < 0:
        world.dropped += 1
    else:
        _fire(world, group, a, rule)
    return rule >= 0


def _fire_due(world: World, group: Group, caller: Aggregate, late: bool) -> None:
    """Members are asked first, and settle their switches. Then rules fire by rank and member.

    Members that are equally deep cannot affect each other's outputs, so they all settle before
    the links are evaluated again.
    """
    due, settling = group.due, 0.0
    while True:
        if group.unspread > 0 and (due.size == 0 or due.data[0] != settling):
            _spread(world, group, caller.time_low)
        if due.size == 0 or (due.data[0] >= group.first_late and not late):
            caller.deferred = due.size > 0
            world.n_deferred += caller.deferred
            return
        turn, a = due.data[0], world.aggregates[int(due.data[2])]
        heap_remove(due, DUE)
        if a.absent:
            continue
        _prepare(world, group, a, turn != settling)
        rule = a.kind.choose(world, a, 0)
        rank = world.batches[world.lanes[a.lane].batch].ranks[rule] if rule >= 0 else 0
        if rank > max(turn, 0.0):
            _line_up(world, group, a, rank)
        elif rule >= 0:
            settling = turn if rank == 0 and turn < 0.0 else 0.0
            _fire(world, group, a, _checked(world, group, a, rule))


def _checked(world: World, group: Group, a: Aggregate, rule: int) -> int:
    """Now and then have Python look for a cycle, in which members may keep each other firing."""
    a.firings += 1
    if a.firings >= min(a.kind.patience, ORDINARY):
        if group.fired != a.time:
            group.fired, group.firings = a.time, a.firings - 1
            group.checkpoint = a.kind.patience
        group.firings += 1
        if group.firings >= group.checkpoint:
            world.rule = rule
            world.inspect(world, a, rule)
            return a.kind.choose(world, a, 0)  # it may now be on_zeno
    return rule


def _fire(world: World, group: Group, a: Aggregate, rule: int) -> None:
    lane = world.lanes[a.lane]
    spread = world.batches[lane.batch].spreads[rule]
    _prepare_change(world, group, a, spread)
    fire(world, a, rule)
    if a.absent:
        forget_roots(world, group)
        vacate(world, group, a)
        group.unspread = spread
    elif spread > 0:
        store(world, group, a)
        lane.version += lane.version == group.version
        group.version += 1
        group.flowed = group.watched = 0
        group.unspread = max(group.unspread, spread if spread >= INFORMS else 0)
    _ask(world, group, a)


def _prepare_change(world: World, group: Group, a: Aggregate, spread: int) -> None:
    if spread > 0:
        _cut_now(world, group, a)
    if spread == ALARMS and not group.has_seen:
        _compare_inputs(world, group, a.time_low)


def _cut_now(world: World, group: Group, a: Aggregate) -> None:
    group.restart = True
    if not group.is_cut:
        cut(world, group, position(a, a.time, a.time_low), a.time, a.time_low)
        for i in range(group.n_awake):
            store(world, group, world.aggregates[group.awake[i]])


def _spread(world: World, group: Group, low: float) -> None:
    if group.unspread == ALARMS:
        _compare_inputs(world, group, low)
    else:
        group.has_inputs = False
    group.unspread = 0


def _compare_inputs(world: World, group: Group, low: float) -> None:
    """Have members notice the jumps of their inputs. The first call after a cut only looks."""
    w = group.registers.data
    refresh(world, group)
    for number in range(group.first_batch, group.end_batch):
        batch = world.batches[number]
        for k in range(batch.n_feeds):
            feed = batch.feeds[k]
            for i in range(batch.count if feed.rule >= 0 else 0):
                old = w[feed.seen + i]
                new = derivative(group, feed.at + i, feed.term, 0.0, feed.term)
                if group.has_seen and not abs(new - old) <= ROUNDING * abs(old) * feed.moves:
                    a = world.aggregates[world.lanes[batch.first_lane + i].aggregate]
                    if not a.active:
                        wake(world, a, low)
                    world.culprit, a.z[feed.incoming] = a.number, scaled(group, feed, new)
                    fire(world, a, feed.rule)
                    _ask(world, group, a)
                w[feed.seen + i] = new
    group.has_seen = True


def _plan(world: World, group: Group, a: Aggregate) -> None:
    """Called for each member that was awake. The last makes the new segment, if one is needed."""
    if a.replan:
        _cut_now(world, group, a)
    a.replan = a.deferred = False
    reschedule(world, a, min(a.alarm, a.edge))
    group.n_planned += 1
    if group.n_planned == group.n_awake:
        for i in range(group.n_awake):
            member = world.aggregates[group.awake[i]]
            if member.absent:
                continue
            if group.is_cut:
                store(world, group, member)
            elif member.changed:
                record(world, member)
        group.n_planned = group.n_awake = group.due.size = 0
        if group.is_cut:
            begin_segment(world, group)

"""The event loop: from one instant to the next, and the rounds within an instant."""

from __future__ import annotations

from math import inf

from ...conventions import (
    FEW_TIMERS,
    FIRE,
    FIRE_LATE,
    FOUND,
    LOOK,
    PLAN,
    RELEASE,
    START,
    STEP,
    TALLY,
    WAKE,
)
from ...hardware import per_kind
from ...words import Word, scramble
from .agenda import LARGE, list_due, look_ahead
from .clock import NEAR, present, residue
from .journal import log_event, trace
from .records import Aggregate, World
from .segments import flow_to, plan, read_inside, take_step
from .signals import (
    SIGNAL,
    expect_receivers,
    next_arrival,
    next_arrival_low,
    read_signal,
    release_delayed,
    sort_signals,
)
from .zeno import LONG_ROUNDS, note_instant

BEGIN, ADVANCE, OBSERVE = range(3)
REPORT = 1
"""Has `Kind.start` work out the measures that come from tables."""


def run(world: World, _: World, task: int) -> int:
    """The one entry from Python. Returns 1 when the task is done, and 0 when the budget is."""
    if task == BEGIN:
        begin(world)
    elif task == OBSERVE:
        observe(world)
    else:
        return advance(world)
    return 1


def begin(world: World) -> None:
    """Give every aggregate its initial state. All of them are due at the first instant."""
    delay = low = 0.0
    for number in range(world.n_channels):
        channel = world.channels[number]
        if channel.delay != delay:
            delay, low = channel.delay, residue(channel.delay)
        channel.delay_low = low
    for number in range(world.size):
        a = world.aggregates[number]
        if not a.absent:
            start(world, a, a.streams, world.key)
    if world.n_populations > 0:
        world.populate(world, world.aggregates[0], FOUND)
    for number in range(world.size):
        if world.aggregates[number].kind.linked and not world.aggregates[number].absent:
            world.link(world, world.aggregates[number], START)


def start(world: World, a: Aggregate, seeds: list[Word], key: Word) -> None:
    """Give it its random streams and its initial state."""
    world.culprit = a.number
    for k in range(a.kind.n_streams):
        a.streams[k] = scramble(seeds[k] ^ key)
    a.kind.start(world, a, 0)
    if a.traced and not a.kind.linked:
        trace(world, a)
        a.traced = a.kind.n_traced > 0  # without a state, that row says it all


def observe(world: World) -> None:
    """Put the state at `until` in the cells. The segments, and so the run, stay as they are."""
    for number in range(world.size):
        a = world.aggregates[number]
        if a.absent:
            continue
        if a.kind.linked:
            world.link(world, a, LOOK)
        elif a.time < world.until:
            read_inside(world, a, world.until, 0.0)
        a.kind.start(world, a, REPORT)
    if world.n_populations > 0:
        world.populate(world, world.aggregates[0], TALLY)


def advance(world: World) -> int:
    while world.budget > 0:
        world.budget -= 1
        first = world.agenda[0]
        time = min(first.due, next_arrival(world))
        if time > world.until * NEAR + world.time_error or world.stopped:
            return 1
        if world.size > LARGE and first.due == time:
            look_ahead(world)
        a = world.aggregates[first.aggregate]
        if a.edge == time and not a.at_root:
            if world.now >= world.until and a.time >= world.until:
                return 1  # a transient that the last instant has begun belongs to the time after
            step(world, a)
        elif not open_instant(world, time):
            return 1
        elif world.n_active > 0 or world.signals.size > 0:
            run_instant(world)
    return 0


def step(world: World, a: Aggregate) -> None:
    if a.kind.linked:
        world.link(world, a, STEP)
    else:
        take_step(world, a)


def open_instant(world: World, time: float) -> bool:
    """Wake all that is due within rounding of `time`. False if that is after `until`."""
    limit = time * NEAR + world.time_error
    count = list_due(world, limit)
    scheduled, low = next_arrival(world), 0.0
    if scheduled <= limit:
        low = next_arrival_low(world)
    for i in range(count):
        a = world.aggregates[world.active[i]]
        if a.edge <= limit and not a.at_root:
            step(world, a)  # the next segment may begin with a root
            return True
        if a.alarm < scheduled:
            scheduled, low = a.alarm, a.alarm_low
    if scheduled <= limit:
        if scheduled > world.until:
            return False
        time = scheduled
    world.round = world.round + 1 if time <= world.now else 0
    world.now = time = max(time, world.now)
    for i in range(count):
        a = world.aggregates[world.active[i]]
        if a.alarm <= time:
            wake(world, a, a.alarm_low)
        elif a.edge <= limit:
            wake(world, a, low if scheduled <= limit else a.edge_low if a.edge == time else 0.0)
    if world.arrivals.size > 0:
        release_delayed(world)
    return True


@per_kind
def wake(world: World, a: Aggregate, low: float) -> None:
    a.active = True
    world.active[world.n_active] = world.culprit = a.number
    world.n_active += 1
    if a.kind.linked:
        world.low = low
        world.link(world, a, WAKE)
    else:
        flow_to(world, a, world.now, low)


def run_instant(world: World) -> None:
    """Own events, then signals in rounds until none is left, then late events, and so on."""
    late = False
    while True:
        for i in range(world.n_active):
            a = world.aggregates[world.active[i]]
            if a.deferred or not late:
                fire_due(world, a, late)
        if world.signals.size > 0:
            deliver(world)
        if world.n_deferred == 0:
            break
        world.n_deferred = 0
        world.round += 1
        late = True
    for i in range(world.n_active):
        retire(world, world.aggregates[world.active[i]])
    world.n_active = 0


@per_kind
def retire(world: World, a: Aggregate) -> None:
    """The instant is over, and the aggregate goes back on the agenda."""
    world.culprit = a.number
    if a.absent:
        world.populate(world, a, RELEASE)
        return
    if a.firings > 0 and a.pace.last < a.time:
        note_instant(world, a)
    a.active = False
    set_alarm(a)
    if a.kind.linked:
        world.link(world, a, PLAN)
    else:
        plan(world, a)


@per_kind
def fire_due(world: World, a: Aggregate, late: bool) -> None:
    """W: fire the aggregate's events one at a time, checking its triggers anew after each."""
    world.culprit = a.number
    if a.kind.linked:
        world.link(world, a, FIRE_LATE if late else FIRE)
        return
    while not a.absent:
        world.rule = -1
        rule = a.kind.choose(world, a, 0)
        a.deferred = rule >= a.kind.first_late and not late
        if rule < 0 or a.deferred:
            world.n_deferred += a.deferred
            return
        a.firings += 1
        if a.firings >= a.kind.patience and (
            a.firings == a.kind.patience or a.firings >= a.checkpoint
        ):
            world.rule = rule
            world.inspect(world, a, rule)
            rule = a.kind.choose(world, a, 0)  # it may now be on_zeno
        fire(world, a, rule)


def deliver(world: World) -> None:
    """V: hand out the signals, round by round. What a receiver emits belongs to the next."""
    signals, first = world.signals, 0
    while first < signals.size:
        end = signals.size
        if end - first > SIGNAL:
            sort_signals(world, first, end)
        if world.round >= world.patience and (
            world.round == world.patience or world.round >= world.checkpoint
        ):
            signals.head = first
            world.inspect(world, world.aggregates[world.culprit], LONG_ROUNDS)
        for row in range(first, end, SIGNAL):
            if world.size > LARGE and row + 4 * SIGNAL < end:
                expect_receivers(world, row)
            channel = read_signal(world, row)
            low = world.values.data[int(signals.data[row + 1])]
            if world.id_unit > 0.0:
                world.populate(world, world.aggregates[0], row)
            else:
                receive(world, world.aggregates[channel.receiver], channel.input, low)
        first = end
        world.round += first < signals.size
    signals.size = world.values.size = 0


@per_kind
def receive(world: World, a: Aggregate, contact: int, low: float) -> None:
    if not a.active:
        a.gap = world.now - a.time
        wake(world, a, low)
        if a.kind.noisy:  # the signal must find the state at its own time
            fire_due(world, a, False)
    world.culprit = a.number
    if a.kind.linked:
        world.link(world, a, contact)
        return
    rule = a.kind.accept(world, a, contact)
    if rule < 0:
        world.dropped += 1
    elif fire(world, a, rule):
        fire_due(world, a, False)


def fire(world: World, a: Aggregate, rule: int) -> int:
    """Returns 1 if the firing may have made an event due."""
    world.rule = rule
    world.budget -= 1
    recheck = a.kind.fire(world, a, rule)
    a.changed = a.traced
    event = a.kind.events[rule]
    if event >= 0:
        if a.counts[event] == 0:
            a.firsts[event] = present(world, a)
        a.counts[event] += 1
        world.firings += 1
        if a.logged[event]:
            log_event(world, a, event)
    return recheck


def set_alarm(a: Aggregate) -> None:
    alarm, low = inf, 0.0
    if a.kind.n_timers > FEW_TIMERS:  # `choose` has found the first
        alarm, low = a.dues[a.soonest], a.timers[a.soonest].low
    else:
        for k in range(a.kind.n_timers):
            if a.dues[k] < alarm:
                alarm, low = a.dues[k], a.timers[k].low
    a.alarm, a.alarm_low = alarm, low

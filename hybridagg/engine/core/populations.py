"""Members that come and go. Each is an ordinary aggregate, in a slot that is used again.

A member starts as a copy of its population's prototype, which never runs. All members share the
prototype's ports, so every signal of such a model passes through `serve` to find its receivers.
"""

from __future__ import annotations

from math import inf, nan

from ...conventions import CENSUS, CUT, ENTER, FOUND, LEAVE, PLAN, RELEASE, SEAT
from ...hardware import copy_numbers
from ...words import MASK, fraction, scramble, turn
from . import signals
from .agenda import reschedule
from .buffers import append, copy
from .clock import present
from .loop import REPORT, fire_due, receive, start, wake
from .records import Aggregate, Buffer, Population, World

MEMBER_COLUMNS = ("label", "id", "parent", "created", "removed", "elapsed")
"""Of a row of `Population.departed` or `.living`. The cells follow, and then the counts."""
HEAD = len(MEMBER_COLUMNS)
ENTRY = 2
"""The width of a row of `Population.roll`."""


def emit(world: World, a: Aggregate, output: int) -> int:
    """In place of `signals.emit`. A signal ends in its sender's id, and a key for a birth."""
    life = world.lives[a.number]
    life.key = turn(life.key)
    world.outgoing[world.width - 2] = life.id
    world.outgoing[world.width - 1] = fraction(scramble(life.key))
    return signals.emit(world, a, output)


def serve(world: World, a: Aggregate, task: int) -> int:
    """A task from 0 on is a row of `world.signals`. A birth may move `world.aggregates`."""
    if task >= 0:
        _deliver(world, task)
    elif task == LEAVE:
        _leave(world, world.populations[world.lives[a.number].population], a)
    elif task == RELEASE:
        _release(world, world.populations[world.lives[a.number].population], a)
    else:
        for number in range(world.n_populations):
            if task == FOUND:
                _found(world, world.populations[number])
            else:
                _count(world, world.populations[number], task == CENSUS)
    return 0


def _deliver(world: World, row: int) -> None:
    number, values = int(world.signals.data[row + 2]), int(world.signals.data[row + 1])
    channel, route, low = world.channels[number], world.routes[number], world.values.data[values]
    wanted = world.values.data[values + 1 + route.to]
    if route.creates:
        _create(world, number, values)
    elif route.population >= 0:
        roll = world.populations[route.population].roll
        first, end = 0, roll.size
        if route.to >= 0:
            first = _find(roll, wanted)
            end = first + ENTRY if first >= 0 else first
            world.dropped += first < 0
        for entry in range(first, end, ENTRY):
            if roll.data[entry + 1] >= 0.0:
                receive(world, world.aggregates[int(roll.data[entry + 1])], channel.input, low)
    else:
        # An `add_many` has a channel to each instance. The signal is dropped unless one takes it.
        world.dropped += route.to >= 0 and route.wanted == 0.0
        if route.to < 0 or wanted == route.wanted:
            world.dropped -= route.to >= 0
            receive(world, world.aggregates[channel.receiver], channel.input, low)


def _find(roll: Buffer, wanted: float) -> int:
    """The row of the living member with this id, or -1."""
    first, end = 0, roll.size // ENTRY
    while first < end:
        middle = (first + end) >> 1
        if roll.data[ENTRY * middle] == wanted:
            return ENTRY * middle if roll.data[ENTRY * middle + 1] >= 0.0 else -1
        if roll.data[ENTRY * middle] < wanted:
            first = middle + 1
        else:
            end = middle
    return -1


def _found(world: World, population: Population) -> None:
    """Make the members that the run begins with. They are due at its first instant."""
    reschedule(world, world.aggregates[population.prototype], inf)
    for number in range(population.founders):
        a = _take_slot(world, population)
        for k in range(population.n_given):
            a.z[population.given_cells[k]] = population.given[k * population.founders + number]
        world.lives[a.number].key = scramble(scramble(number & MASK) ^ population.key ^ world.key)
        _start(world, population, a)
        reschedule(world, a, 0.0)
        if a.kind.linked:
            world.link(world, a, SEAT)


def _create(world: World, number: int, values: int) -> None:
    channel, route, low = world.channels[number], world.routes[number], world.values.data[values]
    population = world.populations[route.population]
    keeper = world.aggregates[population.keeper]
    if not keeper.active:
        wake(world, keeper, low)
    if keeper.kind.linked:
        world.link(world, keeper, CUT)
    if population.vacant < 0:
        world.culprit, world.rule = population.keeper, -1
        world.enlarge(world, keeper, route.population)
    a = _take_slot(world, population)
    a.time, a.time_low = world.now, low
    count = world.field_maps[channel.field_map]
    for j in range(count):  # the cells to set follow the map of the fields
        a.z[world.field_maps[channel.field_map + 1 + count + j]] = world.signal[j]
    life, carried = world.lives[a.number], values + world.width - 1
    if route.source < 0:
        route.key = turn(route.key)
        life.key = scramble(route.key ^ world.key)
    else:
        life.key = scramble(route.key ^ (int(world.values.data[carried + 1] * 2.0**52) & MASK))
    if route.source == route.population:
        life.parent = world.values.data[carried]
    _start(world, population, a)
    if a.kind.linked:
        world.link(world, a, ENTER)
    else:
        wake(world, a, low)
    receive(world, world.aggregates[population.keeper], channel.input, low)
    fire_due(world, a, False)


def _take_slot(world: World, population: Population) -> Aggregate:
    """Nothing is left of the member that had it before."""
    slot, prototype = population.vacant, world.aggregates[population.prototype]
    a, kind, life = world.aggregates[slot], prototype.kind, world.lives[slot]
    population.vacant, place = life.next_vacant, a.place
    copy_numbers(prototype, a)
    a.number, a.place, a.label = slot, place, world.next_label
    life.id, life.parent = float(population.next_id), nan
    world.next_label += 1
    population.next_id += 1
    copy_numbers(prototype.pace, a.pace)
    copy(prototype.z, 0, a.z, 0, population.n_cells)
    copy(prototype.dues, 0, a.dues, 0, population.n_dues)
    copy(prototype.scales, 0, a.scales, 0, 2 * kind.n_flowing * kind.collocates)
    for k in range(kind.n_guards):
        copy_numbers(prototype.guards[k], a.guards[k])
    for k in range(kind.n_timers):
        copy_numbers(prototype.timers[k], a.timers[k])
    for k in range(population.n_queues):
        a.queues[k].size = a.queues[k].head = 0
    for k in range(population.n_events):
        a.counts[k], a.firsts[k] = 0, nan
    if population.id_cell >= 0:
        a.z[population.id_cell] = life.id
    return a


def _start(world: World, population: Population, a: Aggregate) -> None:
    life, roll = world.lives[a.number], population.roll
    world.rule, life.created = -1, present(world, a)
    start(world, a, world.aggregates[population.prototype].streams, life.key)
    if roll.size > 2 * ENTRY * population.count:
        _drop_departed(roll)
    row = append(world, roll, ENTRY)
    roll.data[row], roll.data[row + 1] = life.id, a.number
    a.absent = False
    population.count += 1


def _drop_departed(roll: Buffer) -> None:
    size = 0
    for row in range(0, roll.size, ENTRY):
        if roll.data[row + 1] >= 0.0:
            copy(roll.data, row, roll.data, size, ENTRY)
            size += ENTRY
    roll.size = size


def _leave(world: World, population: Population, a: Aggregate) -> None:
    """It takes no further part in the instant, and the keeper hears of that in the next round."""
    if population.is_kept:
        until, world.until = world.until, a.time  # the time that a report is for
        a.kind.start(world, a, REPORT)
        world.until = until
        _describe(world, population, population.departed, a, present(world, a))
    population.roll.data[_find(population.roll, world.lives[a.number].id) + 1] = -1.0
    population.count -= 1
    a.absent = True
    _tally(world, population, a, population.totals)
    port = world.ports[population.exit_port]
    signals.write_signals(world, a.time_low, port.first, port.delayed)


def _release(world: World, population: Population, a: Aggregate) -> None:
    """Its slot is free only now that the instant is over."""
    a.active, a.alarm, a.edge = False, inf, inf
    world.lives[a.number].next_vacant, population.vacant = population.vacant, a.number
    reschedule(world, a, inf)
    if a.kind.linked:
        world.link(world, a, PLAN)


def _tally(world: World, population: Population, a: Aggregate, totals: list[int]) -> None:
    firsts = world.aggregates[population.prototype].firsts
    for k in range(population.n_events):
        totals[k] += a.counts[k]
        if a.counts[k] > 0 and not firsts[k] <= a.firsts[k]:
            firsts[k] = a.firsts[k]


def _count(world: World, population: Population, is_census: bool) -> None:
    """Give the prototype the counts of all that ever lived. A census also lists the living."""
    counts, roll = world.aggregates[population.prototype].counts, population.roll
    for k in range(population.n_events):
        counts[k] = population.totals[k]
    population.living.size = 0
    if is_census:  # so that it grows only once
        width = HEAD + population.n_cells + population.n_events
        population.living.size = append(world, population.living, width * population.count)
    for row in range(0, roll.size, ENTRY):
        if roll.data[row + 1] >= 0.0:
            a = world.aggregates[int(roll.data[row + 1])]
            _tally(world, population, a, counts)
            if is_census:
                _describe(world, population, population.living, a, nan)


def _describe(
    world: World, population: Population, rows: Buffer, a: Aggregate, removed: float
) -> None:
    row = append(world, rows, HEAD + population.n_cells + population.n_events)
    data, life = rows.data, world.lives[a.number]
    data[row], data[row + 1], data[row + 2] = a.label, life.id, life.parent
    data[row + 3], data[row + 4], data[row + 5] = life.created, removed, a.time
    copy(a.z, 0, data, row + HEAD, population.n_cells)
    for k in range(population.n_events):
        data[row + HEAD + population.n_cells + k] = a.counts[k]

"""R: signals on their way.

A row of `world.signals` is a signal to be delivered in this instant: its rank, where its values
are, and its channel. A row of `world.delayed` is a delayed signal, which stands for all the delayed
channels of one emission. Its next arrival is in a heap: the time, a serial number, and its row.
"""

from __future__ import annotations

from math import inf

from ...hardware import prefetch
from .agenda import expect
from .buffers import append, copy, heap_insert, heap_remove, heap_reopen, precedes
from .clock import add
from .journal import log_signal
from .records import Aggregate, Channel, World

SIGNAL = ARRIVAL = 3
"""The widths of a row of `world.signals` and of `world.arrivals`."""
DUE_LOW, SENT, SENT_LOW, NEXT, END, VALUES = range(6)
"""The columns of a delayed signal."""


def emit(world: World, a: Aggregate, output: int) -> int:
    """G: send `world.outgoing` along every channel of an output."""
    port = world.ports[a.first_port + output]
    if port.logged:
        log_signal(world, a.time, a.time_low, a.first_port + output)
    if port.first < port.delayed:
        write_signals(world, a.time_low, port.first, port.delayed)
    if port.delayed < port.end:
        _delay(world, a.time, a.time_low, port.delayed, port.end)
    return 0


def emit_later(world: World, a: Aggregate, output: int, delay: float, delay_low: float) -> None:
    """As `emit` would after that delay."""
    time, low = add(a.time, a.time_low, delay, delay_low)
    if world.ports[a.first_port + output].logged:
        log_signal(world, time, low, a.first_port + output)
    enter(world, time, low, a.first_port + output)


def enter(world: World, time: float, low: float, number: int) -> None:
    """Have a port, such as one of A0, send `world.outgoing` at a time to come."""
    port = world.ports[number]
    if port.first < port.end:
        _delay(world, time, low, port.first, port.end)


def write_signals(world: World, low: float, first: int, end: int) -> None:
    """The values go with the low part of the sender's time, so that no receiver drifts."""
    values = append(world, world.values, 1 + world.width)
    world.values.data[values] = low
    copy(world.outgoing, 0, world.values.data, values + 1, world.width)
    row = append(world, world.signals, SIGNAL * (end - first))
    data = world.signals.data
    # Members of a population share their channels, so they take turns by their ids.
    later = world.outgoing[world.width - 2] * world.id_unit % 1.0 if world.id_unit > 0.0 else 0.0
    for channel in range(first, end):
        data[row] = world.channels[channel].rank + later
        data[row + 1], data[row + 2] = values, channel
        row += SIGNAL


def _delay(world: World, sent: float, low: float, first: int, end: int) -> None:
    """Hold `world.outgoing` for channels that are in the order of their delays."""
    delayed = world.delayed
    if delayed.head > 0:  # one past a row that is done with; those make a chain
        held = delayed.head - 1
        delayed.head = int(delayed.data[held + NEXT])
    else:
        held = append(world, delayed, VALUES + world.width)
    data = delayed.data
    data[held + SENT], data[held + SENT_LOW], data[held + END] = sent, low, end
    copy(world.outgoing, 0, data, held + VALUES, world.width)
    world.serial += 1
    row = heap_insert(world, world.arrivals, ARRIVAL, _forward(world, held, first), world.serial)
    world.arrivals.data[row + 2] = held


def _forward(world: World, held: int, number: int) -> float:
    """Send a delayed signal on to the channel with this number, and return when it arrives."""
    data, channel = world.delayed.data, world.channels[number]
    due, data[held + DUE_LOW] = add(
        data[held + SENT], data[held + SENT_LOW], channel.delay, channel.delay_low
    )
    data[held + NEXT] = number
    prefetch(world.channels, number + 1)
    prefetch(world.channels, number + 2)
    prefetch(world.attachments, channel.attached)
    prefetch(world.aggregates, channel.receiver)
    return due


def next_arrival(world: World) -> float:
    return world.arrivals.data[0] if world.arrivals.size > 0 else inf


def next_arrival_low(world: World) -> float:
    return world.delayed.data[int(world.arrivals.data[2]) + DUE_LOW]


def release_delayed(world: World) -> None:
    """Move the delayed signals that are due now to `world.signals`."""
    arrivals, delayed = world.arrivals, world.delayed
    while next_arrival(world) <= world.now:
        data, held = delayed.data, int(arrivals.data[2])
        first, end = int(data[held + NEXT]), int(data[held + END])
        copy(data, held + VALUES, world.outgoing, 0, world.width)
        rest = first + 1
        while rest < end and world.channels[rest].delay == world.channels[first].delay:
            rest += 1
        write_signals(world, data[held + DUE_LOW], first, rest)
        if rest < end:
            row = heap_reopen(arrivals, ARRIVAL, _forward(world, held, rest), arrivals.data[1])
            arrivals.data[row + 2] = held
        else:
            heap_remove(arrivals, ARRIVAL)
            data[held + NEXT], delayed.head = delayed.head, held + 1
        if arrivals.size > 0:
            expect(world, world.channels[int(data[int(arrivals.data[2]) + NEXT])].receiver)


def sort_signals(world: World, first: int, end: int) -> None:
    """By rank, then by order of emission. Shell's method needs no memory, and is quick on few."""
    data = world.signals.data
    gap = 1
    while 9 * gap * SIGNAL < end - first:
        gap = 3 * gap + 1
    while gap > 0:
        stride = gap * SIGNAL
        for row in range(first + stride, end, SIGNAL):
            rank, values, channel = data[row], data[row + 1], data[row + 2]
            place = row
            while place - stride >= first and not precedes(data, place - stride, rank, values):
                copy(data, place - stride, data, place, SIGNAL)
                place -= stride
            data[place], data[place + 1], data[place + 2] = rank, values, channel
        gap //= 3


def expect_receivers(world: World, row: int) -> None:
    """Fetch the record of a later signal's receiver, and what an earlier one's refers to."""
    data = world.signals.data
    prefetch(world.aggregates, world.channels[int(data[row + 4 * SIGNAL + 2])].receiver)
    expect(world, world.channels[int(data[row + 2 * SIGNAL + 2])].receiver)


def read_signal(world: World, row: int) -> Channel:
    """Put a signal's values in `world.signal`, in the order of the receiver's fields."""
    channel = world.channels[int(world.signals.data[row + 2])]
    values = int(world.signals.data[row + 1])
    for j in range(world.field_maps[channel.field_map]):
        place = world.field_maps[channel.field_map + 1 + j]
        if place >= 0:
            world.signal[j] = world.values.data[values + 1 + place]
        else:
            world.signal[j] = world.attachments[channel.attached - 1 - place]
    world.index = channel.index
    return channel

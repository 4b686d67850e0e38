"""R: signals on their way.

A letter is a signal to be delivered in this instant: its rank, where its values are, and its
channel. A parcel is an emission whose delayed channels are still to come. Its next arrival is
in a heap: the time, a serial number, and where the parcel is.
"""

from __future__ import annotations

from math import inf

from .agenda import expect
from .buffers import append, copy, heap_insert, heap_remove, heap_reopen, precedes, prefetch
from .clock import add
from .journal import log_signal
from .records import Aggregate, Channel, World

LETTER = ARRIVAL = 3
DUE_LOW, SENT, SENT_LOW, NEXT, END, PARCEL = range(6)
"""The columns of a parcel. Its values follow."""


def emit(world: World, a: Aggregate, output: int) -> int:
    """G: send `world.outgoing` along every channel of an output."""
    port = world.ports[a.first_port + output]
    if port.logged:
        log_signal(world, a.time, a.time_low, a.first_port + output)
    if port.first < port.delayed:
        write_letters(world, a.time_low, port.first, port.delayed)
    if port.delayed < port.end:
        world.serial += 1
        post(world, a.time, a.time_low, port.delayed, port.end, float(world.serial))
    return 0


def write_letters(world: World, low: float, first: int, end: int) -> None:
    """The values go with the low part of the sender's time, so that no receiver drifts."""
    values = append(world, world.values, 1 + world.width)
    world.values.data[values] = low
    copy(world.outgoing, 0, world.values.data, values + 1, world.width)
    row = append(world, world.letters, LETTER * (end - first))
    data = world.letters.data
    for channel in range(first, end):
        data[row], data[row + 1], data[row + 2] = world.channels[channel].rank, values, channel
        row += LETTER


def post(world: World, sent: float, low: float, first: int, end: int, serial: float) -> None:
    """Hold `world.outgoing` for channels that are in the order of their delays."""
    parcels = world.parcels
    if parcels.head > 0:  # one past a parcel that is done with; those make a chain
        parcel = parcels.head - 1
        parcels.head = int(parcels.data[parcel + NEXT])
    else:
        parcel = append(world, parcels, PARCEL + world.width)
    data = parcels.data
    data[parcel + SENT], data[parcel + SENT_LOW], data[parcel + END] = sent, low, end
    copy(world.outgoing, 0, data, parcel + PARCEL, world.width)
    row = heap_insert(world, world.arrivals, ARRIVAL, _address(world, parcel, first), serial)
    world.arrivals.data[row + 2] = parcel


def _address(world: World, parcel: int, number: int) -> float:
    """Send a parcel on to the channel with this number, and return when it arrives."""
    data, channel = world.parcels.data, world.channels[number]
    due, data[parcel + DUE_LOW] = add(
        data[parcel + SENT], data[parcel + SENT_LOW], channel.delay, channel.delay_low
    )
    data[parcel + NEXT] = number
    prefetch(world.channels, number + 1)
    prefetch(world.channels, number + 2)
    prefetch(world.attachments, channel.attached)
    prefetch(world.aggregates, channel.receiver)
    return due


def next_parcel(world: World) -> float:
    return world.arrivals.data[0] if world.arrivals.size > 0 else inf


def next_parcel_low(world: World) -> float:
    return world.parcels.data[int(world.arrivals.data[2]) + DUE_LOW]


def open_parcels(world: World) -> None:
    """Turn what is due now into letters."""
    arrivals, parcels = world.arrivals, world.parcels
    while next_parcel(world) <= world.now:
        data, parcel = parcels.data, int(arrivals.data[2])
        first, end = int(data[parcel + NEXT]), int(data[parcel + END])
        copy(data, parcel + PARCEL, world.outgoing, 0, world.width)
        rest = first + 1
        while rest < end and world.channels[rest].delay == world.channels[first].delay:
            rest += 1
        write_letters(world, data[parcel + DUE_LOW], first, rest)
        if rest < end:
            row = heap_reopen(arrivals, ARRIVAL, _address(world, parcel, rest), arrivals.data[1])
            arrivals.data[row + 2] = parcel
        else:
            heap_remove(arrivals, ARRIVAL)
            data[parcel + NEXT], parcels.head = parcels.head, parcel + 1
        if arrivals.size > 0:
            expect(world, world.channels[int(data[int(arrivals.data[2]) + NEXT])].receiver)


def sort_letters(world: World, first: int, end: int) -> None:
    """By rank, then by order of emission. Shell's method needs no memory, and is quick on few."""
    data = world.letters.data
    gap = 1
    while 9 * gap * LETTER < end - first:
        gap = 3 * gap + 1
    while gap > 0:
        stride = gap * LETTER
        for row in range(first + stride, end, LETTER):
            rank, values, channel = data[row], data[row + 1], data[row + 2]
            place = row
            while place - stride >= first and not precedes(data, place - stride, rank, values):
                copy(data, place - stride, data, place, LETTER)
                place -= stride
            data[place], data[place + 1], data[place + 2] = rank, values, channel
        gap //= 3


def read_letter(world: World, row: int) -> Channel:
    """Put a letter's values in `world.signal`, in the order of the receiver's fields."""
    channel = world.channels[int(world.letters.data[row + 2])]
    values = int(world.letters.data[row + 1])
    for j in range(world.field_maps[channel.field_map]):
        pick = world.field_maps[channel.field_map + 1 + j]
        if pick >= 0:
            world.signal[j] = world.values.data[values + 1 + pick]
        else:
            world.signal[j] = world.attachments[channel.attached - 1 - pick]
    world.index = channel.index
    return channel

"""R: signals on their way.

A letter is a signal to be delivered in this instant: its rank, where its values are, and its
channel. A parcel is an emission whose delayed channels are still to come.
"""

from __future__ import annotations

from math import inf

from .buffers import append, copy, heap_insert, heap_remove, precedes
from .clock import add
from .journal import log_signal
from .records import Aggregate, Channel, World

LETTER = 3
DUE, SERIAL, DUE_LOW, SENT, SENT_LOW, NEXT, END, PARCEL = range(8)
"""The columns of a parcel. Its values follow."""


def emit(world: World, a: Aggregate, output: int) -> None:
    """G: send `world.outgoing` along every channel of an output."""
    port = world.ports[a.first_port + output]
    if port.logged:
        log_signal(world, a.time, a.time_low, a.first_port + output)
    if port.first < port.delayed:
        write_letters(world, a.time_low, port.first, port.delayed)
    if port.delayed < port.end:
        world.serial += 1
        post(world, a.time, a.time_low, port.delayed, port.end, float(world.serial))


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
    channel = world.channels[first]
    due, due_low = add(sent, low, channel.delay, channel.delay_low)
    row = heap_insert(world, world.parcels, PARCEL + world.width, due, serial)
    data = world.parcels.data
    data[row + DUE_LOW], data[row + SENT], data[row + SENT_LOW] = due_low, sent, low
    data[row + NEXT], data[row + END] = first, end
    copy(world.outgoing, 0, data, row + PARCEL, world.width)


def next_parcel(world: World) -> float:
    return world.parcels.data[DUE] if world.parcels.size > 0 else inf


def open_parcels(world: World) -> None:
    """Turn what is due now into letters."""
    while next_parcel(world) <= world.now:
        data = world.parcels.data
        first, end = int(data[NEXT]), int(data[END])
        sent, low, serial, due_low = data[SENT], data[SENT_LOW], data[SERIAL], data[DUE_LOW]
        copy(data, PARCEL, world.outgoing, 0, world.width)
        heap_remove(world.parcels, PARCEL + world.width)
        rest = first + 1
        while rest < end and world.channels[rest].delay == world.channels[first].delay:
            rest += 1
        write_letters(world, due_low, first, rest)
        if rest < end:
            post(world, sent, low, rest, end, serial)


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
    for j in range(world.picks[channel.picks]):
        pick = world.picks[channel.picks + 1 + j]
        if pick >= 0:
            world.signal[j] = world.values.data[values + 1 + pick]
        else:
            world.signal[j] = world.attachments[channel.attached - 1 - pick]
    world.index = channel.index
    return channel

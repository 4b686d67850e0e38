"""A queue that is searched: its rows stay where they are, and a heap for each order lists them.

An order is some columns of every row, from `order` on. The first is the heap itself: in the k-th
row, it says which row has the k-th place. Next come the row's own place, and its keys, of which the
last is unique. Order 0 is the queue's own, and past its `queue.head` places are the rows now free.
Rows and places are given by where they start in the data.
"""

from __future__ import annotations

from math import nan

from . import faults
from .buffers import append
from .faults import fail
from .records import Buffer, World

PLACE, FIRST_KEY = 1, 2


def open_row(world: World, queue: Buffer, width: int) -> None:
    """Begin a push. Then `fill_row` writes each value, and `enlist` takes each order, 0 last."""
    if queue.head * width == queue.size:
        row = append(world, queue, width)
        queue.data[row] = row
    queue.head += 1


def fill_row(world: World, queue: Buffer, width: int, column: int, value: float) -> None:
    queue.data[int(queue.data[(queue.head - 1) * width]) + column] = value


def enlist(world: World, queue: Buffer, width: int, order: int) -> None:
    last = (queue.head - 1) * width
    _settle(queue.data, width, order, int(queue.data[last]), last, last)


def delist(world: World, queue: Buffer, width: int, order: int, entry: float) -> None:
    """Take a row out of one order. Order 0 comes last, and frees it."""
    data, row, last = queue.data, int(entry), (queue.head - 1) * width
    if row < 0 or data[row + PLACE] > last:
        fail(world, faults.EMPTY_POP, 0.0)
    place, moved = int(data[row + order + PLACE]), int(data[last + order])
    if moved != row:
        _settle(data, width, order, moved, place, last)
    data[last + order], data[row + order + PLACE] = row, last
    queue.head -= order == 0


def delist_front(world: World, queue: Buffer, width: int, order: int) -> None:
    delist(world, queue, width, order, queue.data[0] if queue.head > 0 else -1.0)


def _goes_before(data: list[float], one: int, other: int) -> bool:
    while data[one] == data[other]:
        one, other = one + 1, other + 1
    return data[one] < data[other]


def _settle(data: list[float], width: int, order: int, row: int, place: int, end: int) -> None:
    """Put `row` in the heap, up or down from an open place. It has children only before `end`."""
    keys = order + FIRST_KEY
    while place > 0:
        parent = ((place // width - 1) >> 1) * width
        other = int(data[parent + order])
        if _goes_before(data, other + keys, row + keys):
            break
        data[place + order], data[other + order + PLACE] = other, place
        place, end = parent, 0
    while 2 * place + width < end:
        child = 2 * place + width
        other = int(data[child + order])
        if child + width < end:
            second = int(data[child + width + order])
            if _goes_before(data, second + keys, other + keys):
                child, other = child + width, second
        if _goes_before(data, row + keys, other + keys):
            break
        data[place + order], data[other + order + PLACE] = other, place
        place = child
    data[place + order], data[row + order + PLACE] = row, place


def stored(queue: Buffer, column: int, row: float) -> float:
    """NaN for the row -1, which is none."""
    return queue.data[int(row) + column] if row >= 0.0 else nan

"""The table of a measure by class, or of a quantile: rows in the order of their class and bin."""

from __future__ import annotations

from math import inf, log, nan

from . import faults
from .buffers import append, copy, precedes
from .faults import fail
from .records import Buffer, World

TALLY = 7
WEIGHT, MEAN, SQUARES, LEAST, MOST = range(2, TALLY)
"""The columns after the class and the bin. `SQUARES` sums the squared deviations."""
OF_MEAN, OF_SUM, OF_RATE, OF_VARIANCE, OF_MIN, OF_MAX, OF_QUANTILE = range(7)
BIN = 0.005
"""The relative width of a bin. Any float is less than 150,000 bins from 1."""
MOST_CLASSES = 10_000
"""Of those that do not come in rising order, since each of them moves the later rows."""


def tally(world: World, table: Buffer, stat: int, group: float, x: float, weight: float) -> float:
    if weight < 0.0:
        fail(world, faults.NEGATIVE_WEIGHT, weight)
    if weight > 0.0:
        size = log(abs(x)) // BIN + 150_000.0 if stat == OF_QUANTILE and x != 0.0 else 0.0
        row = _row_of(world, table, group, size if x > 0.0 else -size)
        data = table.data
        before, gap = data[row + WEIGHT], x - data[row + MEAN]
        share = weight / (before + weight)
        data[row + WEIGHT] = before + weight
        data[row + MEAN] += gap * share
        data[row + SQUARES] += gap * gap * share * before
        data[row + LEAST], data[row + MOST] = min(data[row + LEAST], x), max(data[row + MOST], x)
    return 0.0


def _row_of(world: World, table: Buffer, group: float, level: float) -> int:
    low, high, end = 0, table.size // TALLY, table.size
    while low < high:
        middle = (low + high) >> 1
        if precedes(table.data, middle * TALLY, group, level):
            low = middle + 1
        else:
            high = middle
    row = low * TALLY
    if row < end and table.data[row] == group:
        if table.data[row + 1] == level:
            return row
    elif row < end and (row == 0 or table.data[row - TALLY] != group):
        table.head += 1
        if table.head > MOST_CLASSES:
            fail(world, faults.MANY_CLASSES, float(MOST_CLASSES))
    append(world, table, TALLY)
    data = table.data
    for j in range(end - 1, row - 1, -1):
        data[j + TALLY] = data[j]
    data[row], data[row + 1], data[row + LEAST], data[row + MOST] = group, level, inf, -inf
    data[row + WEIGHT] = data[row + MEAN] = data[row + SQUARES] = 0.0
    return row


def summarise(
    world: World,
    table: Buffer,
    out: Buffer,
    stat: int,
    number: float,
    group: float,
    x: float,
    weight: float,
) -> float:
    """Fill `out` with each class and its value, and return the first value.

    The last three arguments are what has yet to be tallied; `table` stays as it is. `number` is the
    p of a quantile, or the time that a rate is over.
    """
    out.size = out.head = 0
    append(world, out, table.size)
    copy(table.data, 0, out.data, 0, table.size)
    tally(world, out, stat, group, x, weight)
    data, first, end = out.data, 0, out.size
    out.size = 0
    while first < end:
        row, total = first, 0.0
        while row < end and data[row] == data[first]:
            row, total = row + TALLY, total + data[row + WEIGHT]
        value = _value(data, first, row, stat, number, total)
        data[out.size], data[out.size + 1] = data[first], value
        out.size, first = out.size + 2, row
    return data[1] if end > 0 else nan


def _value(data: list[float], row: int, end: int, stat: int, number: float, total: float) -> float:
    if stat == OF_QUANTILE:
        below = data[row + WEIGHT]
        while below < number * total * (1.0 - 1e-15) and row + TALLY < end:
            row, below = row + TALLY, below + data[row + TALLY + WEIGHT]
    elif stat == OF_SUM:
        return data[row + MEAN] * total
    elif stat == OF_RATE:
        return total / number if number > 0.0 else nan
    elif stat == OF_VARIANCE:
        return data[row + SQUARES] / total
    return data[row + (LEAST if stat == OF_MIN else MOST if stat == OF_MAX else MEAN)]

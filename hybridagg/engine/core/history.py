"""The past of an aggregate, for `ha.past`: for each `Lag`, a queue with a row for each segment.

A row holds a polynomial for each tap. One that begins with a jump or a kink is a **break**, and the
rows from one break to the next are a **stretch**, which is smooth. Taps read only the stretch that
their lag's cursor is in, and a timer moves that on when a break comes back.
"""

from __future__ import annotations

from math import inf

from ...conventions import AWAITED, CURSOR, LAG_DEGREE, LONGEST, LOW, MARK, TARGET
from .buffers import append, copy
from .clock import EPSILON, add, set_due
from .polynomials import evaluate, value_and_slope
from .records import Aggregate, Lag, Tap, World

START, START_LOW, BREAK, UNIT, DEGREE, VALUES = range(6)
"""The columns of a row. `BREAK` is the order of its break, 0 for a jump, or infinite."""
LONG_AGO = -1e300
"""The start of the first row, which holds the initial state."""


def rounding(a: Aggregate) -> float:
    """Of a time."""
    return 8.0 * EPSILON * a.time


def remember(world: World, a: Aggregate, lag: Lag) -> None:
    """The state before anything has fired."""
    _write_row(a, lag, append(world, a.queues[lag.queue], lag.stride), LONG_AGO, inf)


def open_row(world: World, a: Aggregate, lag: Lag) -> bool:
    """Begin the row of a new segment, and return whether that is a break."""
    queue, order = a.queues[lag.queue], a.z[lag.cells + MARK]
    a.z[lag.cells + MARK] = inf
    is_break = order <= lag.highest
    if is_break or lag.flows:
        row, order = queue.size - lag.stride, order if is_break else inf
        is_empty = queue.data[row + START] == a.time and queue.data[row + START_LOW] == a.time_low
        if is_empty and not (is_break and a.z[lag.cells + CURSOR] == row):
            order = min(order, queue.data[row + BREAK])
        else:
            _forget(a, lag)
            row = append(world, queue, lag.stride)
        _write_row(a, lag, row, a.time, order)
    return is_break


def _write_row(a: Aggregate, lag: Lag, row: int, start: float, order: float) -> None:
    data = a.queues[lag.queue].data
    data[row + START], data[row + START_LOW], data[row + BREAK] = start, a.time_low, order
    data[row + UNIT], data[row + DEGREE] = 1.0, 0.0
    for number in range(lag.first_tap, lag.end_tap):
        tap = a.kind.taps[number]
        data[row + tap.column] = a.z[tap.source]


def close_row(a: Aggregate, lag: Lag) -> None:
    """Give the last row the polynomials of the segment that has just been made."""
    if lag.flows:
        queue = a.queues[lag.queue]
        data, row = queue.data, queue.size - lag.stride
        data[row + UNIT], data[row + DEGREE] = a.unit, a.degree
        for number in range(lag.first_tap, lag.end_tap):
            tap = a.kind.taps[number]
            if tap.slopes >= 0:
                copy(a.series, tap.source * a.kind.terms, data, row + tap.column, a.degree + 1)


def _forget(a: Aggregate, lag: Lag) -> None:
    """Drop the rows that the delay can no longer reach. They move only when most are gone."""
    queue, width, cursor = a.queues[lag.queue], lag.stride, a.z[lag.cells + CURSOR]
    oldest = a.time - 1.01 * a.z[lag.cells + LONGEST]
    while queue.head + width < cursor and queue.data[queue.head + width + START] < oldest:
        queue.head += width
    left = queue.size - queue.head
    if 2 * left <= queue.head:
        copy(queue.data, queue.head, queue.data, 0, left)
        a.z[lag.cells + CURSOR] -= queue.head
        a.z[lag.cells + TARGET] -= queue.head
        queue.head, queue.size = 0, left


def offset(a: Aggregate, lag: Lag, row: int) -> float:
    """How far the delayed time is past the start of a row."""
    data = a.queues[lag.queue].data
    then, low = add(a.time, a.time_low, -a.z[lag.length], -a.z[lag.cells + LOW])
    return (then - data[row + START]) + (low - data[row + START_LOW])


def seek(a: Aggregate, lag: Lag, row: int, shift: float, passes: float) -> int:
    """From `row`, the one that holds `shift` after the delayed time.

    It passes only rows whose order is at least `passes`, so infinity keeps it in one stretch.
    """
    queue, width = a.queues[lag.queue], lag.stride
    while (
        row + width < queue.size
        and queue.data[row + width + BREAK] >= passes
        and offset(a, lag, row + width) + shift >= 0.0
    ):
        row += width
    while (
        row > queue.head and queue.data[row + BREAK] >= passes and offset(a, lag, row) + shift < 0.0
    ):
        row -= width
    return row


def value_at(a: Aggregate, lag: Lag, tap: Tap, row: int, shift: float) -> float:
    data = a.queues[lag.queue].data
    s = (offset(a, lag, row) + shift) / data[row + UNIT]
    return evaluate(data, row + tap.column, int(data[row + DEGREE]), s)


def expect(world: World, a: Aggregate, lag: Lag, row: int, target: int, due: float) -> None:
    """Set the timer for the break at `row`, where the cursor is to go to `target`."""
    data = a.queues[lag.queue].data
    a.z[lag.cells + AWAITED], a.z[lag.cells + TARGET] = data[row + BREAK], target
    set_due(world, a, lag.timer, max(due, a.time))
    for number in range(lag.first_tap, lag.end_tap):
        tap = a.kind.taps[number]
        if tap.is_ahead:
            a.z[tap.cell] = data[row + tap.column]


def expect_next(world: World, a: Aggregate, lag: Lag, within: float) -> float:
    """For a delay that does not flow. Returns the time to the next break, if that is near."""
    queue, row = a.queues[lag.queue], int(a.z[lag.cells + CURSOR])
    row = seek(a, lag, row, within, inf) + lag.stride
    if row == queue.size or queue.data[row + BREAK] == inf:
        return inf
    due, a.timers[lag.timer].low = add(
        queue.data[row + START], queue.data[row + START_LOW], a.z[lag.length], a.z[lag.cells + LOW]
    )
    expect(world, a, lag, row, row, due)
    return -offset(a, lag, row)


def arrive(a: Aggregate, lag: Lag) -> None:
    """Take the taps past the break that is due or, if the delay has jumped, to where it leads."""
    data, z, row = a.queues[lag.queue].data, a.z, int(a.z[lag.cells + TARGET])
    if row < 0:
        row = seek(a, lag, int(z[lag.cells + CURSOR]), rounding(a), 0.0)
        z[lag.cells + AWAITED] = 0.0
    z[lag.cells + CURSOR], z[lag.early] = row, 1.0 if data[row + START] == LONG_AGO else 0.0
    past = offset(a, lag, row)
    s = past / data[row + UNIT] if abs(past) > rounding(a) else 0.0
    for number in range(lag.first_tap, lag.end_tap):
        tap = a.kind.taps[number]
        if tap.slopes >= 0:
            z[tap.cell], slope = value_and_slope(data, row + tap.column, int(data[row + DEGREE]), s)
            go_straight(a, tap, slope / data[row + UNIT])
        else:
            z[tap.cell] = data[row + tap.column]


def go_straight(a: Aggregate, tap: Tap, slope: float) -> None:
    a.z[tap.slopes] = slope
    for k in range(1, LAG_DEGREE):
        a.z[tap.slopes + k] = 0.0

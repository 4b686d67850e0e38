"""Segments of an aggregate that reads its own past.

Over a **window** of time, each tap follows one polynomial, which is fitted to the history. The fit
runs across the joins of old segments, so new steps need not end where those did. A window ends
where a break comes back.

If the window is longer than a delay, or a delay flows, the fit needs the segment itself. Then the
two are made in turn until they agree, which is Picard's iteration.
"""

from __future__ import annotations

from math import inf

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev

from ...conventions import CURSOR, LAG_DEGREE, REMEMBER
from .clock import EPSILON, add, set_due
from .history import (
    arrive,
    close_row,
    expect,
    expect_next,
    go_straight,
    offset,
    open_row,
    remember,
    rounding,
    seek,
    value_at,
)
from .polynomials import evaluate
from .records import Aggregate, Lag, Tap, World
from .roots import UNDERFLOW
from .segments import AT_EDGE, expand

FUSING = True

COUNT = LAG_DEGREE + 1
_NODES = (1 - np.cos(np.pi * np.arange(COUNT) / LAG_DEGREE)) / 2
_BASES = [Chebyshev.basis(n, [0, 1]).convert(kind=Polynomial).coef for n in range(COUNT)]
NODES = tuple(_NODES.tolist())
TO_CHEBYSHEV = tuple(
    np.linalg.inv(chebyshev.chebvander(2 * _NODES - 1, LAG_DEGREE)).T.ravel().tolist()
)
TO_POWERS = tuple(x for each in _BASES for x in np.pad(each, (0, COUNT - len(each))).tolist())
"""Each has a row for a number that it is given."""
SHIFTS, TERMS, POWERS = 0, COUNT, 2 * COUNT
"""In `World.work`: how far the delayed time has moved at each node, and a fit in both forms."""
REACH, WIDTH = range(2)
"""From `Kind.window` on: the length of the present window, and that to try for the next."""

LONG_WINDOW = 8.0
"""Iteration pays only for a window of so many delays."""
PATIENCE = 25
"""Turns of the iteration, after which the window is halved."""
NARROWEST = 1e-6
"""A fit that fails on this share of its window is of noise, or of a high power that leaves 0."""
NEAR_END = 4
"""So many nodes give the size at each end. The lesser counts, so that a decay keeps its digits."""
SLACK = 1e-6
"""A segment goes this share past its window, so that a break there comes before its end."""


def recall(world: World, a: Aggregate, task: int) -> int:
    """Does for the loop what `segments.expand` does, or else a task of `conventions`."""
    kind = a.kind
    if task >= 0:
        arrive(a, kind.lags[task])
        a.replan = a.restart = True
        if kind.age >= 0:
            a.z[kind.window + REACH] = 0.0
        return 0
    if task == REMEMBER:
        for number in range(kind.n_lags):
            remember(world, a, kind.lags[number])
        return 0
    made = _make_segment(world, a)
    for number in range(kind.n_lags):
        timer = kind.lags[number].timer
        if a.dues[timer] < a.alarm:
            a.alarm, a.alarm_low = a.dues[timer], a.timers[timer].low
    a.soonest = -1
    return made


def _make_segment(world: World, a: Aggregate) -> int:
    kind, z, breaks = a.kind, a.z, 0
    for number in range(kind.n_lags):
        breaks += open_row(world, a, kind.lags[number])
    if kind.age < 0:
        for number in range(kind.n_lags):
            expect_next(world, a, kind.lags[number], 0.0)
        return expand(world, a)
    if breaks == 0 and z[kind.age] < 0.9 * z[kind.window + REACH]:
        return _expand_within(world, a, z[kind.window + REACH] - z[kind.age])
    return _open_window(world, a)


def _expand_within(world: World, a: Aggregate, length: float) -> int:
    length += SLACK * length + 2.0 * rounding(a)
    longest, world.max_step = world.max_step, min(world.max_step, length)
    made = expand(world, a)
    a.span, world.max_step = min(a.span, length / a.unit), longest
    if a.sketched:
        world.fill_in(world, a, 0)
    for number in range(a.kind.n_lags):
        close_row(a, a.kind.lags[number])
    return made


def _open_window(world: World, a: Aggregate) -> int:
    kind, z = a.kind, a.z
    width = z[kind.window + WIDTH] if z[kind.window + WIDTH] > 0.0 else 1.0
    width = max(width, 4.0 * rounding(a))  # or it would pass for the room before a break
    room, shortest = width, inf
    for number in range(kind.n_lags):
        lag = kind.lags[number]
        z[lag.cells + CURSOR] = seek(a, lag, int(z[lag.cells + CURSOR]), 0.0, inf)
        if lag.length < kind.n_flowing:
            shortest = 0.0
        else:
            room = min(room, expect_next(world, a, lag, 1.01 * width + 4.0 * rounding(a)))
            shortest = min(shortest, z[lag.length] if lag.flows else inf)
        for k in range(lag.first_tap, lag.end_tap):
            tap = kind.taps[k]
            if tap.slopes >= 0:
                go_straight(a, tap, evaluate(z, tap.slopes, LAG_DEGREE - 1, z[kind.age]))
    z[kind.age], z[kind.window + REACH], a.restart = 0.0, 0.0, True
    if room <= rounding(a):  # a break is due at once
        return _expand_within(world, a, width)
    if room > LONG_WINDOW * shortest:
        a.tentative = True
        made = _iterate(world, a, room, width, shortest)
        a.tentative = False
        if made >= 0:
            return made
        width = room = z[kind.window + WIDTH]
    length = first = min(room, shortest)
    error = _fit_taps(world, a, length)[0]
    while error > 1.0 and length > NARROWEST * first + rounding(a):
        length *= _factor(error)
        error = _fit_taps(world, a, length)[0]
    if length < first or length == width:
        width = length * max(_factor(error), 1.05)
    elif length == shortest:
        width *= 1.1  # slowly, since an attempt to iterate may be in vain
    z[kind.window + REACH], z[kind.window + WIDTH], a.restart = length, width, True
    return _expand_within(world, a, length)


def _factor(error: float) -> float:
    """For the length of a window whose fit had this error."""
    return max(min(0.85 * (error + 1e-9) ** (-1.0 / LAG_DEGREE), 2.0), 0.3)


def _iterate(world: World, a: Aggregate, length: float, width: float, shortest: float) -> int:
    """Make one segment, or return -1 if that proves too short to be worth the turns."""
    kind, turns, least = a.kind, 0, NARROWEST * length + rounding(a)
    while True:
        a.restart, turns = True, turns + 1
        made = _expand_within(world, a, length)
        if made == AT_EDGE:
            return made
        if a.span * a.unit < length:
            length = width = a.span * a.unit
        length = _expect_crossings(world, a, length)
        if length <= rounding(a):  # a break is due at once
            return made
        error, change = _fit_taps(world, a, length)
        if max(error, change) <= 1.0 or (length < least and turns > PATIENCE):
            a.z[kind.window + WIDTH] = width * (1.3 if length == width else 1.0)
            a.span = min(a.span, (length + SLACK * length + 2.0 * rounding(a)) / a.unit)
            return made
        if error > max(0.1 * change, 1.0):
            length = width = length * _factor(error)
        elif turns % PATIENCE == 0:
            length = width = 0.5 * length
        if 2.0 * length < LONG_WINDOW * shortest:
            a.z[kind.window + WIDTH] = length
            return -1


def _shift(a: Aggregate, lag: Lag, time: float) -> float:
    """How far the delayed time moves in so much of the segment."""
    if lag.length >= a.kind.n_flowing:
        return time
    first = lag.length * a.kind.terms
    delay = max(evaluate(a.series, first, a.degree, time / a.unit), 0.0)  # a guard ends the run
    return time - (delay - a.series[first])


def _expect_crossings(world: World, a: Aggregate, length: float) -> float:
    """A delay that flows may meet a break from either side. Returns the time to the first."""
    for number in range(a.kind.n_lags):
        lag = a.kind.lags[number]
        if lag.length < a.kind.n_flowing:
            set_due(world, a, lag.timer, inf)
            length = _expect_crossing(world, a, lag, length)
    return length


def _expect_crossing(world: World, a: Aggregate, lag: Lag, length: float) -> float:
    queue, row = a.queues[lag.queue], int(a.z[lag.cells + CURSOR])
    for j in range(1, COUNT):
        inside, outside = NODES[j - 1] * length, NODES[j] * length * (1.0 + SLACK)
        shift = _shift(a, lag, outside)
        row = seek(a, lag, row, shift, inf)
        met, way = row + lag.stride, 1
        if row > queue.head and offset(a, lag, row) + shift < -rounding(a):
            met, way = row, -1
        elif met == queue.size or offset(a, lag, met) + shift <= rounding(a):
            continue
        for _ in range(60):
            middle = 0.5 * (inside + outside)
            if way * (offset(a, lag, met) + _shift(a, lag, middle)) < 0.0:
                inside = middle
            else:
                outside = middle
        due, a.timers[lag.timer].low = add(a.time, a.time_low, inside, 0.0)
        expect(world, a, lag, met, row + way * lag.stride, due)
        return inside
    return length


def _fit_taps(world: World, a: Aggregate, length: float) -> tuple[float, float]:
    """Returns the largest error of a fit, and its largest change, over what is allowed."""
    error = change = 0.0
    for number in range(a.kind.n_lags):
        lag = a.kind.lags[number]
        for j in range(COUNT):
            world.work[SHIFTS + j] = _shift(a, lag, NODES[j] * length)
        for k in range(lag.first_tap, lag.end_tap):
            if a.kind.taps[k].slopes >= 0:
                own, moved = _fit(world, a, lag, a.kind.taps[k], length)
                error, change = max(error, own), max(change, moved)
    return error, change


def _fit(world: World, a: Aggregate, lag: Lag, tap: Tap, length: float) -> tuple[float, float]:
    """Interpolate at Chebyshev's points. The last two terms tell the error."""
    work, z, row = world.work, a.z, int(a.z[lag.cells + CURSOR])
    first = size = early = late = change = 0.0
    for k in range(COUNT):
        work[TERMS + k] = work[POWERS + k] = 0.0
    for j in range(COUNT):
        row = seek(a, lag, row, work[SHIFTS + j], inf)
        value = value_at(a, lag, tap, row, work[SHIFTS + j])
        first = value if j == 0 else first
        # A value near 0 has the error of the step that made it.
        size = max(size, abs(value), abs(a.queues[lag.queue].data[row + tap.column]))
        early = max(early, abs(value)) if j < NEAR_END else early
        late = max(late, abs(value)) if j >= COUNT - NEAR_END else late
        if a.tentative:
            change = max(change, abs(value - first - _moved(a, tap, NODES[j] * length)))
        for k in range(COUNT):
            work[TERMS + k] += TO_CHEBYSHEV[j * COUNT + k] * (value - first)
    for n in range(1, COUNT):
        if abs(work[TERMS + n]) > 8.0 * EPSILON * size:  # so a line stays a line
            for k in range(COUNT):
                work[POWERS + k] += TO_POWERS[n * COUNT + k] * work[TERMS + n]
    z[tap.cell], scale = first, 1.0
    for k in range(1, COUNT):
        scale = min(scale / length, 1e200)
        z[tap.slopes + k - 1] = k * work[POWERS + k] * scale
    allowed = world.rtol * max(min(early, late), 0.01 * size) + 64.0 * EPSILON * size
    allowed += max(world.atol, UNDERFLOW)
    return (abs(work[POWERS - 1]) + abs(work[POWERS - 2])) / allowed, change / allowed


def _moved(a: Aggregate, tap: Tap, age: float) -> float:
    """How far the tap's present polynomial takes it."""
    total = 0.0
    for k in range(LAG_DEGREE, 0, -1):
        total = (total + a.z[tap.slopes + k - 1] / k) * age
    return total

"""Time without drift. A time is a pair of floats, the second holding what the first rounds off."""

from __future__ import annotations

from math import inf

from ...conventions import TIMER_BLOCK
from ...hardware import first_least
from . import faults
from .faults import fail
from .records import Aggregate, World

EPSILON = 2.0**-52
NEAR = 1.0 + 4.0 * EPSILON
"""A root this near to a scheduled time takes that time."""
SPLITTER = 2.0**27 + 1.0
"""Parts a float into two halves, whose products are exact."""


def add(high: float, low: float, other: float, other_low: float) -> tuple[float, float]:
    total = high + other
    part = total - high
    rest = (high - (total - part)) + (other - part) + (low + other_low)
    rounded = total + rest
    return rounded, rest - (rounded - total)


def multiply(a: float, b: float) -> tuple[float, float]:
    """The exact product, by Dekker's splitting."""
    a_high = a * SPLITTER - (a * SPLITTER - a)
    b_high = b * SPLITTER - (b * SPLITTER - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return product, (a_high * b_high - product) + a_high * b_low + a_low * b_high + a_low * b_low


def residue(value: float) -> float:
    """What the simplest fraction that rounds to `value` exceeds it by; 0 if none is simple."""
    size = abs(value)
    if not 1e-25 < size < 2.0**52:
        return 0.0
    # Leading zeros are taken out, so that 1e-18 is as simple as 0.001.
    power = 1.0
    while size * power < 0.99e-3:
        power *= 10.0
    high, low = multiply(size, power)
    numerator, denominator, last_numerator, last_denominator = 1.0, 0.0, 0.0, 1.0
    rest = high
    while True:
        whole = rest // 1.0
        numerator, last_numerator = whole * numerator + last_numerator, numerator
        denominator, last_denominator = whole * denominator + last_denominator, denominator
        if denominator > 1e8 or numerator > 2.0**53:
            return 0.0
        product, error = multiply(high, denominator)
        excess = ((numerator - product) - error - low * denominator) / (denominator * power)
        if size + excess == size:
            return excess if value > 0.0 else -excess
        if rest == whole:
            return 0.0
        rest = 1.0 / (rest - whole)


def elapsed(world: World, time: float) -> tuple[float, float]:
    """A time as the user gives it, counted from the start of the run."""
    return add(time, residue(time), -world.t0, -world.t0_low)


def present(world: World, a: Aggregate) -> float:
    """`ha.t` for this aggregate."""
    if world.t0 == 0.0:
        return a.time
    return add(a.time, a.time_low, world.t0, world.t0_low)[0]


def set_due(world: World, a: Aggregate, timer: int, due: float) -> None:
    a.dues[timer] = due
    if a.kind.first_bound > 0:
        bound = a.kind.first_bound + timer // TIMER_BLOCK
        a.dues[bound] = min(a.dues[bound], due)


def soonest_in(a: Aggregate, bound: int) -> int:
    """The first timer of the block with the least bound; or -1, if that bound proves too low."""
    timer = first_least(a.dues, (bound - a.kind.first_bound) * TIMER_BLOCK, TIMER_BLOCK)
    before, a.dues[bound] = a.dues[bound], a.dues[timer]
    return timer if before == a.dues[timer] else -1


def set_time(world: World, a: Aggregate, timer: int, time: float) -> None:
    """Make `timer` due at `time`, unless that is before the run, or before a member's birth."""
    due, a.timers[timer].low = elapsed(world, time) if is_ahead(world, time) else (inf, 0.0)
    set_due(world, a, timer, due)


def is_ahead(world: World, time: float) -> bool:
    return world.t0 <= time < inf and elapsed(world, time)[0] * NEAR + world.time_error >= world.now


def listed(times: list[float], place: float) -> float:
    return times[int(place)]


def first_ahead(world: World, times: list[float], first: int) -> float:
    """Where, in a sorted list that ends in infinity, the times that are past end."""
    while times[first] < inf and not is_ahead(world, times[first]):
        first += 1
    return float(first)


def duration(world: World, length: float) -> float:
    if not length >= 0.0:
        fail(world, faults.NEGATIVE_DELAY, length)
    return length


def set_delay(world: World, a: Aggregate, timer: int, delay: float, low: float) -> None:
    due = duration(world, delay)
    if due < inf:
        due, a.timers[timer].low = add(a.time, a.time_low, delay, low)
    set_due(world, a, timer, due)


def due_after(world: World, a: Aggregate, delay: float) -> float:
    if duration(world, delay) == 0.0:
        return a.time
    return add(a.time, a.time_low, delay, residue(delay))[0]


def set_exactly(world: World, a: Aggregate, timer: int, due: float) -> None:
    """Make `timer` due at the fraction that an elapsed time stands for; never, for NaN."""
    a.timers[timer].low = residue(due)
    set_due(world, a, timer, due if due == due else inf)


def set_phase(world: World, a: Aggregate, timer: int, start: float, period: float) -> None:
    """Make `timer` due at the first of `start`, `start + period`, ... that is not past."""
    high, low = elapsed(world, start)
    if high * NEAR < world.now:
        if not period > 0.0:
            fail(world, faults.BAD_PERIOD, period)
        missed = -((high - world.now) / NEAR // period)
        product, error = multiply(missed, period)
        high, low = add(high, low, product, error + missed * residue(period))
        if abs(high - world.now) < EPSILON * max(period, world.now):
            high, low = world.now, a.time_low
        elif high < world.now:
            high, low = add(high, low, period, residue(period))
    a.timers[timer].low = low
    set_due(world, a, timer, high)


def set_rate(world: World, a: Aggregate, timer: int, rate: float) -> None:
    """Let a hazard use up what is left of its threshold at a new rate."""
    if not 0.0 <= rate < inf:
        fail(world, faults.NEGATIVE_RATE, rate)
    hazard = a.timers[timer]
    if rate != hazard.rate:
        left = max(hazard.left - hazard.rate * (a.time - hazard.since), 0.0)
        hazard.rate, hazard.since, hazard.left = rate, a.time, left
        set_due(world, a, timer, a.time + left / rate if rate > 0.0 else inf)


def set_threshold(world: World, a: Aggregate, timer: int, threshold: float) -> None:
    """Start a hazard afresh on its spare threshold. It waits for `set_rate`."""
    hazard = a.timers[timer]
    hazard.left, hazard.spare, hazard.rate, a.dues[timer] = hazard.spare, threshold, 0.0, inf

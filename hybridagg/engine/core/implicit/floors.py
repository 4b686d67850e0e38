"""The error that a small state may have, when no `atol` says. No fixed number counts as small.

A state that rises from zero as a power of time looks the same at every scale, so a relative control
can take no first step, and for a high power it takes many for each of hundreds of decades. So at
the end of a chain, where many states do so in turn, each is held to the size at which its rise is
no longer steep. `Aggregate.scales` has that for each state, and then the peak of each: the past one
or, while some state rises so, the foreseen.
"""

from __future__ import annotations

from math import inf

from ....hardware import spread
from ..clock import present
from ..records import Aggregate, World
from .sparse import factor, solve
from .tableau import GAMMA, REAL
from .tape import MIDDLE, find_jacobian, find_rates

SMALL = 1e-3
"""Below this share of its scale, a state is rising to that or decaying from it."""
STEEP = 2.0**10
"""A state that grows by more while time doubles is too costly to follow to its own size."""
SLOWED = 0.8 * STEEP
"""It has slowed down only below this: a steady power that is just steep has no scale."""
STEEP_GUARD = 2.0**5
"""A guard that grows by more is no polynomial of a step's degree, which may then dip below zero."""
FEWEST_DOUBLINGS, MOST_DOUBLINGS = 3, 96
"""Any state is held to the size that it has after the first. One that is still steep after the
second has no scale, ..."""
HUGE = 1e100
"""... nor has one that is about to overflow."""
OVERSHOOT = 16.0
"""A step that moves a state so many times as far as its rate at either end would has been misled by
the Jacobian, as it is beside a pole. Nothing is foreseen from there on."""
FAINTEST = 1e-200
"""A smaller move may come of terms that have underflowed in the rate, but not in the Jacobian."""


def foresee(world: World, a: Aggregate, first: float) -> float:
    """Find how large each state is about to get, by linearly implicit Euler steps that double.

    These damp what decays, but would also damp what grows faster than they step, so they end at
    such an instability. That keeps the seed of an ignition under relative control. Returns `first`.
    """
    tape, work, n = a.kind.stage_tape, a.kind.collocation, a.kind.n_flowing
    w, scales, step, ahead = tape.registers, a.scales, first, 0.0
    for i in range(n):
        w[i], scales[i] = spread(a.z[i]), 0.0
    for doubling in range(1, MOST_DOUBLINGS + 1):
        w[n] = spread(present(world, a) + ahead + step)
        find_rates(world, a)
        overflows = _overflows(a)
        find_jacobian(world, a)
        if (_has_steep_guard(a) and doubling > 2) or overflows:
            for i in range(n):
                scales[i] = 0.0
            break
        if not _euler_step(world, a, step):
            break
        ahead, step, goes_on = ahead + step, 2.0 * step, doubling < FEWEST_DOUBLINGS
        for i in range(n):
            before, size = abs(w[i][REAL] - work.unknowns[i][REAL]), abs(w[i][REAL])
            if scales[i] < 0.0 or (doubling > 1 and _is_sudden(a.z[i], scales[i], before, size)):
                scales[i] = -1.0  # until the look has ended
                continue
            reached = max(before, scales[i])
            if (size > STEEP * reached and work.chained[i]) or doubling <= FEWEST_DOUBLINGS:
                scales[i] = max(scales[i], size)
            if size > SLOWED * reached:
                goes_on = True
                scales[i] = 0.0 if doubling == MOST_DOUBLINGS or size > HUGE else scales[i]
            if doubling > FEWEST_DOUBLINGS:
                _raise_peak(a, i, size)
                a.rising = True
        if not goes_on:
            break
    a.foreseen = a.time + ahead
    note_sizes(a)
    return first


def _is_sudden(now: float, scale: float, before: float, size: float) -> bool:
    """Whether a rise sets in later, and does not go on from now.

    A doubling makes the look at most three times as long, which at most cubes a power's growth.
    """
    reached = max(abs(now), scale, before)
    return size * now * now > STEEP * reached * reached * reached


def _euler_step(world: World, a: Aggregate, step: float) -> bool:
    """Move the states, by the real lane of `unknowns`. A mode that outgrows it turns a pivot."""
    tape, work, n = a.kind.stage_tape, a.kind.collocation, a.kind.n_flowing
    if not factor(work, n, tape.jacobian, GAMMA * step):
        return False
    for i in range(n):
        work.stages[i] = step * tape.registers[tape.rates[i]]
        work.unknowns[i] = GAMMA * work.stages[i]
    solve(work, n)
    for i in range(n):
        tape.registers[i] = tape.registers[i] + work.unknowns[i][REAL]
    find_rates(world, a)
    is_sound = True
    for i in range(n):
        reach = abs(work.stages[i][REAL]) + step * abs(tape.registers[tape.rates[i]][REAL])
        change = abs(work.unknowns[i][REAL])
        is_sound &= work.factors[work.diagonals[i]][REAL] > 0.0
        is_sound &= change < inf
        is_sound &= not change > OVERSHOOT * reach + SMALL * abs(a.z[i]) + FAINTEST
    return is_sound


def _overflows(a: Aggregate) -> bool:
    """Then the rise has no end, and what it drives has no scale."""
    tape, overflows = a.kind.stage_tape, False
    for i in range(a.kind.n_flowing):
        overflows |= abs(tape.registers[tape.rates[i]][REAL]) == inf
    return overflows


def _has_steep_guard(a: Aggregate) -> bool:
    """It may fire while all that feeds it is far below its scale, and so allows no floors.

    Each guard's `scale` keeps the size that its terms had at the last look.
    """
    tape, is_steep = a.kind.stage_tape, False
    for k in range(a.kind.n_guards):
        size = tape.registers[tape.sizes[a.kind.n_flowing + k]][MIDDLE]
        is_steep |= size > STEEP_GUARD * a.guards[k].scale
        a.guards[k].scale = size
    return is_steep


def note_sizes(a: Aggregate) -> None:
    """Keep the peaks, and take the floor from each state that has risen to its scale.

    One that ends no chain needs it only to get away from zero.
    """
    n, rising = a.kind.n_flowing, False
    for i in range(n):
        size = abs(a.z[i])
        if size >= SMALL * a.scales[i] or (size > FAINTEST and not a.kind.collocation.chained[i]):
            a.scales[i] = 0.0
        rising |= a.scales[i] > 0.0
    for i in range(n):
        if a.rising and not rising:
            a.scales[n + i] = 0.0
        _raise_peak(a, i, abs(a.z[i]))
    a.rising = rising


def _raise_peak(a: Aggregate, i: int, size: float) -> None:
    """A state that a guard reads has none, and so keeps its full relative accuracy."""
    if not a.kind.collocation.guarded[i]:
        a.scales[a.kind.n_flowing + i] = max(a.scales[a.kind.n_flowing + i], size)

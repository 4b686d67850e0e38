"""The test of stiffness: how long a step is beside the time of the flow's fastest decay."""

from __future__ import annotations

from math import inf, sqrt

from ....conventions import ORDER
from ....hardware import spread
from ..clock import present
from ..records import Aggregate, World
from .tape import find_jacobian, find_rates, load_constants

STIFF, CALM = 3.5, 1.0
"""A step of more than the first of these times the fastest decay is held there by stability. One of
less than the second would be taken more cheaply by an explicit method."""
CRAWLING, OPENING = 0.1, 1e-6
"""In times of the fastest mode: a step that no mode explains, and one that gets away from zero."""
DAMPED = 0.1
"""A large flow begins with implicit steps if its decay is this share of its fastest mode, ..."""
SHORT_CALM, LONG_CALM = 4, 64
"""... and keeps them for so many calm reviews, since its series takes seconds to make. The second
holds once it has been stiff."""
INSTANT = 1e-11
"""A level that a root settles within this share of the time is left to SciPy."""


def is_stiff(step: float, decay: float, was_stiff: bool) -> bool:
    return step * decay > (CALM if was_stiff else STIFF)


def fastest_rates(
    rows: list[int], columns: list[int], entries: list[float], count: int, n: int, x: list[float]
) -> tuple[float, float]:
    """Roughly, the fastest decay and the spectral radius of a sparse Jacobian. `x` has room for 2n.

    The radius is from power iteration. Growth or oscillation may set it, but no mode decays faster
    than all the damping on the diagonal would make it.
    """
    for i in range(n):
        x[i], x[n + i] = 1.0 / (i % 7 + 1.5) - i % 2, 0.0
    damping = growth = last = 0.0
    for e in range(count):
        damping += max(-entries[e], 0.0) if rows[e] == columns[e] else 0.0
    for _ in range(6):
        last, growth = growth, 0.0
        for e in range(count):
            x[n + rows[e]] += entries[e] * x[columns[e]]
        for i in range(n):
            growth = max(growth, abs(x[n + i]))
        if not 0.0 < growth < inf:
            return 0.0, 0.0
        for i in range(n):
            x[i], x[n + i] = x[n + i] / growth, 0.0
    radius = sqrt(growth) * sqrt(last)
    return min(radius, damping), radius


def review(world: World, a: Aggregate, _: int) -> int:
    """Returns 1 if the next steps are to be implicit.

    Only those have floors, so they also take a flow while its states rise from zero.
    """
    tape, n = a.kind.stage_tape, a.kind.n_flowing
    for i in range(n):
        tape.registers[i] = spread(a.z[i])
    tape.registers[n] = spread(present(world, a))
    load_constants(world, a)
    if not find_rates(world, a):
        return 0  # at a pole, which only SciPy can leave
    find_jacobian(world, a)
    decay, radius = fastest_rates(
        tape.rows, tape.columns, tape.jacobian, tape.n_entries, n, tape.vectors
    )
    if (
        a.steps == 1 and radius > 0.0
    ):  # so far nothing is known, and the flow's series has yet to be made
        a.stride = OPENING / radius
        return decay > DAMPED * radius
    step = a.stride
    a.shallow = a.kind.has_root and decay * a.time * INSTANT > 1.0
    a.was_stiff |= is_stiff(step, decay, False)
    if is_stiff(step, decay, a.stiff or _treads_water(a)) or (a.stiff and a.rising):
        a.calm = 0
        return 1
    if a.stiff:
        a.calm += 1
        return a.kind.defers and a.calm < (LONG_CALM if a.was_stiff else SHORT_CALM)
    if world.atol == 0.0 and 0.0 < step * radius < CRAWLING and _has_steep_power(a):
        a.stride, a.calm = max(step, OPENING / radius), 0
        return 1
    return 0


def _treads_water(a: Aggregate) -> bool:
    """Whether the last step brought a state back to its start, as rounding in its rate can."""
    for i in range(a.kind.n_flowing):
        first = i * a.kind.terms
        slope = abs(a.series[first + 1]) * a.span
        if abs(a.z[i] - a.series[first]) < OPENING * slope and slope > CRAWLING * abs(a.z[i]):
            return True
    return False


def _has_steep_power(a: Aggregate) -> bool:
    """Whether the last Taylor step saw a state grow manyfold, and as a power of time does."""
    for i in range(a.kind.n_flowing if a.degree == ORDER else 0):
        first, size = i * a.kind.terms, abs(a.z[i])
        is_steep = size > 2.0 * abs(a.series[first])
        for k in range(1, 4):
            is_steep &= a.series[first + k] * (1.0 if a.z[i] > 0.0 else -1.0) > 0.0
        if is_steep:
            return True
    return False

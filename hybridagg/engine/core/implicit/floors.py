"""The error that a small state may have, when no `atol` says. No fixed number counts as small.

A state that rises from zero as a high power of time looks the same at every scale, so a relative
control would take as many steps for each of its hundreds of decades. It is held to the size that it
is about to reach. `Aggregate.scales` has that for each state, and then the peak of each so far.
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
RENEWAL = 1 / 16
"""After this share of the time that was looked ahead, it is done again. So it is for a step that
proves to be this share of the one expected."""
DOUBLINGS, MOST_EULER_STEPS = 8, 40
"""A step that brings a state out of zero is repeated, since that may bring out the next."""


def foresee(world: World, a: Aggregate, first: float) -> float:
    """Find how large each state is about to get, by linearly implicit Euler steps that double.

    These damp what decays, but would also damp what grows faster than they step, so they end at
    such an instability. That keeps the seed of an ignition under relative control. Returns `first`.
    """
    tape, work, n = a.kind.stage_tape, a.kind.collocation, a.kind.n_flowing
    w, scales, step, ahead, doublings, trust = tape.registers, a.scales, first, 0.0, 0, 1.0
    for i in range(n):
        w[i], scales[i] = spread(a.z[i]), 0.0
    for k in range(a.kind.n_guards):
        a.guards[k].scale = 0.0
    for _ in range(MOST_EULER_STEPS):
        w[n] = spread(present(world, a) + ahead + step)
        find_rates(world, a)
        find_jacobian(world, a)
        trust = min(trust, _trust_of_guards(a))
        if doublings == DOUBLINGS or not _euler_step(a, step):
            break
        ahead, emerges = ahead + step, False
        for i in range(n):
            w[i] = w[i] + work.unknowns[i][REAL]
            size = abs(w[i][REAL])
            emerges |= scales[i] == 0.0 and size > 0.0 and a.z[i] == 0.0
            scales[i] = max(scales[i], size)
        if not emerges:
            step, doublings = 2.0 * step, doublings + 1
    a.foreseen, a.rising = a.time + RENEWAL * ahead, False
    for i in range(n):
        scales[i] *= trust
        a.rising |= SMALL * scales[i] > abs(a.z[i])
    return first


def _euler_step(a: Aggregate, step: float) -> bool:
    """Put its change in the real lane of `unknowns`. A mode that outgrows it turns a pivot."""
    tape, work, n = a.kind.stage_tape, a.kind.collocation, a.kind.n_flowing
    if not factor(work, n, tape.jacobian, GAMMA * step):
        return False
    for i in range(n):
        work.unknowns[i] = (GAMMA * step) * tape.registers[tape.rates[i]]
    solve(work, n)
    is_sound = True
    for i in range(n):
        is_sound &= work.factors[work.diagonals[i]][REAL] > 0.0
        is_sound &= abs(work.unknowns[i][REAL]) < inf
    return is_sound


def _trust_of_guards(a: Aggregate) -> float:
    """A guard may fire while all that feeds it is far below its scale, so that is lowered as far.

    Each guard's `scale` keeps the first size that its terms have.
    """
    tape, trust = a.kind.stage_tape, 1.0
    for k in range(a.kind.n_guards):
        guard, size = a.guards[k], tape.registers[tape.sizes[a.kind.n_flowing + k]][MIDDLE]
        guard.scale = guard.scale if guard.scale > 0.0 else size
        if guard.scale < SMALL * size:
            trust = min(trust, guard.scale / (SMALL * size))
    return trust


def note_sizes(a: Aggregate) -> None:
    """Keep the peaks, and take the floor from each state that has risen to its scale."""
    n, rising = a.kind.n_flowing, False
    for i in range(n):
        size = abs(a.z[i])
        if size >= SMALL * a.scales[i]:
            a.scales[i] = 0.0
        rising |= a.scales[i] > 0.0
        if not a.kind.collocation.guarded[i]:
            a.scales[n + i] = max(a.scales[n + i], size)
    a.rising = rising

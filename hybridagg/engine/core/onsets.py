"""When the first step after a jump has to be brief, though a long one would pass its test of error.

The errors of a step go by the sizes at its end, but an event or the run's end may come early in it.
So it may not take a state from rest far beyond all that the state has been. Nor may it be long
where a formula holds a `Size`, which is flat beyond its branch: all stages might miss a narrow one.
"""

from __future__ import annotations

from .clock import EPSILON
from .records import Aggregate, World

OUTGROWN = 1e3
"""The most that a state may reach, in times its past size and what its first rate would add."""
ONSET = 1e-9
"""The least share of the step that is left, ..."""
TICKS = 1e3 * EPSILON
"""... and the least share of the time, which the clock must still show."""
GRAZING = 1e-4
"""Instead of that, if a guard leaves its boundary at a tangent. Rounding may at first turn it back,
which only a longer step shows to be negligible."""


def grazes(a: Aggregate) -> bool:
    is_tangent = False
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        is_tangent |= (
            guard.watched and guard.on_boundary and guard.side != 0.0 and guard.order != 1.0
        )
    return is_tangent


def shortest_onset(world: World, elapsed: float, is_grazing: bool) -> float:
    return (GRAZING if is_grazing else TICKS) * max(abs(world.t0 + elapsed), elapsed)

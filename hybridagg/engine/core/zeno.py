"""Notices that an aggregate's events accumulate.

Each time that their smoothed gap has halved is a mark. Gaps that shrink steadily to nothing put
the marks ever closer together, which steady switching and gaps of 1/n do not.
"""

from __future__ import annotations

from math import inf

from .records import Aggregate, World

ACCUMULATING = -1
DECLINED = -2
LONG_ROUNDS = -3
"""What `World.inspect` is told, where it is not given the rule that is about to fire again."""


def note_crowding(world: World, a: Aggregate) -> None:
    """Called for a root that is nearer to the last than the clock can show."""
    a.pace.crowded += 1
    if a.pace.crowded % (12 + a.kind.n_guards) == 0:  # each may leave its rest, and wake the next
        a.pace.left = 0.0
        world.inspect(world, a, ACCUMULATING)


def note_instant(world: World, a: Aggregate) -> None:
    """Called once for each time at which the aggregate fires."""
    pace = a.pace
    gap = pace.gap = 0.25 * pace.gap + 0.75 * (a.time - pace.last)
    pace.last, pace.crowded = a.time, 0
    if gap > 4.0 * pace.level:
        pace.level, pace.mark, pace.interval, pace.closing = gap, a.time, inf, 0
    elif gap < 0.5 * pace.level:
        interval = a.time - pace.mark
        ratio = interval / pace.interval
        if 1e-3 < ratio < 0.9:
            pace.closing += 1
        else:
            pace.closing, pace.since = 0, pace.mark
        pace.level, pace.mark, pace.interval = gap, a.time, interval
        if pace.closing >= 5:
            pace.left = interval * ratio / (1.0 - ratio)
            if pace.left < 0.1 * min(world.rtol, 1e-6) * (a.time - pace.since):
                pace.closing = 0
                world.inspect(world, a, ACCUMULATING)

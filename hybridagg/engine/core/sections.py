"""Follows the runs of a batch from instant to instant, and keeps their cells at an event."""

from __future__ import annotations

from dataclasses import dataclass

from .batches import Runs, gather
from .buffers import copy
from .loop import ADVANCE, OBSERVE
from .records import UNSET, World
from .signals import next_arrival

SILENCE = 100_000
"""The work without a firing after which an event has died out."""


@dataclass(slots=True, eq=False, repr=False)
class SectionRuns(Runs):
    times: list[float] = UNSET
    sections: list[float] = UNSET
    """These two have `keep` rows for each run: the elapsed time of a firing, and the cells."""
    silences: list[int] = UNSET
    aggregate: int = 0
    event: int = 0
    skip: int = 0
    keep: int = 0
    is_left: bool = False
    within: float = 0.0


def follow(world: World, runs: SectionRuns, _: int) -> int:
    counts, row = world.aggregates[runs.aggregate].counts, runs.row
    while world.budget > 0:
        if runs.is_left:
            _look(world, runs, min(min(world.agenda[0].due, next_arrival(world)), runs.within))
        budget, before = world.budget, int(counts[runs.event]) - runs.skip
        world.until, world.budget = runs.within, 1
        arrived = world.run(world, world, ADVANCE)
        after = int(counts[runs.event]) - runs.skip
        runs.silences[row] = 0 if after > before else runs.silences[row] + 1 - world.budget
        world.budget += budget - 1
        for k in range(row * runs.keep + max(before, 0), row * runs.keep + min(after, runs.keep)):
            if not runs.is_left:
                _look(world, runs, world.now)
            runs.times[k] = world.now
            copy(runs.cells, row * runs.n_cells, runs.sections, k * runs.n_cells, runs.n_cells)
        if arrived == 1 or after >= runs.keep or runs.silences[row] > SILENCE:
            world.stopped = True
            return 1
    return 0


def _look(world: World, runs: SectionRuns, time: float) -> None:
    world.until = time
    world.run(world, world, OBSERVE)
    gather(world, runs.places, runs.size, runs.cells, runs.row * runs.n_cells)

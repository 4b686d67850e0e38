"""Python's side of `core.forks`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..program.overrides import FormulaCode
from ..program.program import Program
from ..structure.levels import Indices, Words
from .batches import Batch
from .compiled.memory import side_memory
from .core import forks
from .core.records import Aggregate
from .driver import Driver
from .initial import Starts
from .interpreted.memory import Memory, Reference
from .interpreted.namespace import routines
from .recording import Matrix
from .settings import Settings


def _fork_record(memory: Memory, program: Program, **fields: object) -> Reference:
    rows = [np.array([[-1, 0, 0]])]
    for kind, instances in zip(program.kinds, program.instances, strict=True):
        for cells in kind.form.thresholds.items():
            slots = [kind.cells.slots[cell] for cell in cells]
            rows.append(np.column_stack([instances, np.tile(slots, (len(instances), 1))]))
    table = np.concatenate(rows)
    table = np.roll(table[table[:, 0].argsort(kind="stable")], -1, axis=0)
    return memory.record(forks.Fork, thresholds=memory.vector(table.ravel()), **fields)


def fork(driver: Driver, key: int, elapsed: float) -> None:
    """Give the run another future from this time, which it has reached."""
    memory = side_memory(bool(driver.tier))
    record = memory.view(forks.Fork, _fork_record(memory, driver.program, key=key, time=elapsed))
    driver.services.scripts.generators.clear()
    with np.errstate(all="ignore"):
        driver.call(memory.routine(forks.branch), record, int(driver.world.round >= 0))


class Quest(NamedTuple):
    """What trials look out for. The arrays are those of `core.forks.TrialRuns`."""

    importance: FormulaCode
    reads: Indices
    targets: Indices
    gap: float


class Trials(Batch):
    """Runs that get a new future, from `fork_keys`, each time they pass one of their `levels`."""

    record = forks.TrialRuns
    follow = staticmethod(forks.follow)

    def __init__(
        self,
        starts: Starts,
        settings: Settings,
        until: float,
        quest: Quest,
        keys: Words,
        levels: Matrix,
        fork_keys: Words,
    ) -> None:
        super().__init__(starts, settings, keys, {}, [until])
        self._quest, self.scores = quest, np.full(len(keys), -math.inf)
        self.arrays |= {
            "reads": quest.reads,
            "targets": quest.targets,
            "levels": levels,
            "fork_keys": fork_keys,
            "passed": np.zeros(len(keys), np.int64),
            "looks": np.full(len(keys), quest.gap),
            "scores": self.scores,
        }
        counts = {"n_reads": len(quest.reads), "n_targets": len(quest.targets)}
        self.numbers |= counts | {"depth": levels.shape[1], "gap": quest.gap}

    def _record(self, memory: Memory, **fields: object) -> Reference:
        a = memory.record(Aggregate, z=memory.vector(np.zeros(len(self._quest.reads) + 2)))
        fork = _fork_record(memory, self._plan.program)
        reference = super()._record(memory, fork=fork, a=a, **fields)
        store = routines(self._quest.importance.source, ("store",))
        memory.bind(memory.view(forks.TrialRuns, reference), store)
        return reference

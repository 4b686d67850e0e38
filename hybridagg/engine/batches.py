"""Drives a batch of runs, which the loop makes one after another in the same memory."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..program.program import Program
from ..structure.levels import Words
from ..structure.message import read_message
from .compiled.memory import side_memory
from .core import batches
from .core.batches import FAILED, Runs
from .core.records import Routine
from .diagnosis import diagnose
from .initial import Given, Starts
from .interpreted.memory import Memory, Reference
from .interrupts import Interrupts
from .recording import Matrix
from .reuse import driver_for_batches, release
from .settings import Settings
from .tiers import building_work
from .workload import Workload

_RESULTS = ("starts", "cells", "ends", "counts", "firsts", "status", "work")


class Batch:
    """A run for each key, read at some times, of which the last is the end. It records nothing.

    The arrays are those of `core.batches.Runs`. To watch the runs as they go, give a subclass of
    both another `follow`, and add to `arrays`, as `forks.Trials` does.
    """

    record: type[Runs] = Runs
    follow: Routine = staticmethod(batches.advance)

    def __init__(
        self, starts: Starts, settings: Settings, keys: Words, given: Given, times: list[float]
    ) -> None:
        program, count = starts.program, len(keys)
        self._driver = driver = driver_for_batches(starts, settings)
        self._plan, self._settings = starts, settings
        self.starts, faults = starts.rows(keys, given)
        self.failures = {row: (settings.t0, cause) for row, cause in faults.items()}
        """By row: the time and the cause."""
        self.status, self.work = np.zeros((2, count), np.int64)
        self.status[list(faults)] = FAILED
        self.ends = np.zeros((count, len(times)))
        self.cells = np.zeros((count, len(times), self.starts.shape[1]))
        self.counts, self.firsts = np.zeros((2, count, starts.events[-1]))
        self._length = driver.elapsed(times[-1])
        message = read_message(program.catalog.level, settings.inputs, settings.t0)
        self.arrays = {
            "stops": np.array([*map(driver.elapsed, times)]),
            "message": np.array([*map(driver.row_of, message)], float).ravel(),
            "places": starts.places,
            "keys": keys,
            **{name: getattr(self, name) for name in _RESULTS},
        }
        self.numbers: dict[str, float] = {
            "count": count,
            "size": len(starts.places),
            "n_cells": self.starts.shape[1],
            "n_events": starts.events[-1],
            "n_stops": len(times),
            "n_message": len(self.arrays["message"]),
            "cost": building_work(program) // 4,
        }
        self._runs = self.record(pauses=1)
        self._memory: Memory | None = None

    @property
    def done(self) -> int:
        """So many runs are complete, also after Ctrl-C."""
        return self._runs.row

    def run(self, between: Callable[[int], object] = int) -> None:
        """`between` is called now and then, with `done`."""
        driver = self._driver
        Workload(driver, self._plan.by_kind(self.starts)).check(self._length)
        with Interrupts(driver.end_batch) as interrupts, np.errstate(all="ignore"):
            while self.done < len(self.status):
                if self._runs.stop < 0:
                    driver.forget_run()
                try:
                    driver.spend(self._proceed)
                except Exception as error:
                    if not driver.midway:
                        raise
                    self._fail(error)
                if self._runs.is_paused:
                    self._runs.is_paused = False
                    Workload(driver).check(self._length)
                interrupts.check()
                between(self.done)
        release(driver)

    def _proceed(self) -> int:
        memory = self._driver.memory
        if memory is not self._memory:  # at first, and when the run has moved to machine code
            self._memory = memory
            self._own = own = side_memory(bool(self._driver.tier))
            fields = {name: own.share(array) for name, array in self.arrays.items()}
            fields |= {name: getattr(self._runs, name) for name in ("row", "stop", "pauses")}
            record = self._record(own, image=memory.image_reference, **fields, **self.numbers)
            self._runs = own.view(self.record, record)
            own.bind(self._runs, {"follow": self.follow})
            self._entry = own.routine(batches.proceed)
        return self._driver.call(self._entry, self._runs, 0)

    def _record(self, memory: Memory, **fields: object) -> Reference:
        return memory.record(self.record, **fields)

    def _fail(self, error: Exception) -> None:
        driver, row = self._driver, self.done
        self.ends[row] = elapsed = driver.world.aggregates[driver.world.culprit].time
        failure = diagnose(driver, error, self._settings.t0 + elapsed)
        self.failures[row], self.status[row] = (failure.time, str(failure)), FAILED
        self._runs.stop, driver.midway = -1, False


def events_by_kind(program: Program, rows: Matrix) -> list[Matrix]:
    """Of `Batch.counts` or `Batch.firsts`: for each kind, by run, instance and event."""
    kinds = zip(program.instances, program.kinds, strict=True)
    shapes = [(len(instances), len(kind.form.events)) for instances, kind in kinds]
    parts = np.split(rows, np.cumsum([count * width for count, width in shapes])[:-1], axis=1)
    return [part.reshape(len(rows), *shape) for part, shape in zip(parts, shapes, strict=True)]

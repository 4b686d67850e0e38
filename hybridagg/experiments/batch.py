"""Some replications of one model, run one after another in the same memory."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.diagnosis import diagnose
from ..engine.driver import Driver
from ..engine.interrupts import Interrupts
from ..engine.message import read_message
from ..engine.settings import Settings
from ..program.catalog import Selection
from ..program.evaluation import evaluate
from ..program.program import Program
from ..results.values import read

Matrix = NDArray[np.float64]


class Failure(NamedTuple):
    replication: int
    seed: int
    time: float
    cause: str


class Batch(NamedTuple):
    """What is kept of some replications. Its arrays have a row for each."""

    columns: dict[str, NDArray[Any]]
    """Final states and measures by path, `t_end` and `status`."""
    firsts: dict[str, Matrix]
    """By event, when it first fired, or NaN."""
    paths: dict[str, Matrix]
    """By state, its values at the times asked for."""
    failures: list[Failure]


@dataclass
class Job:
    """It is pickled once however many batches it has, and a worker unpickles it once."""

    program: Program
    settings: Settings
    until: float
    times: list[float]
    paths: list[str] | None
    """The columns to keep; None for all."""

    @functools.cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps((self.program, self.settings, self.until, self.times, self.paths))

    def __reduce__(self) -> tuple[Any, ...]:
        return _revive, (self._pickled,)

    def run(self, replications: range) -> Batch:
        driver = Driver(self.program, replace(self.settings, replication=replications[0]))
        message = list(read_message(self.program.catalog, self.settings.inputs, self.settings.t0))
        stops = [driver.elapsed(t) for t in (*self.times, self.until)]
        shapes = [matrix.shape for matrix in driver.cells()]
        cells = [np.zeros((len(replications), len(stops), *shape)) for shape in shapes]
        firsts = [np.zeros((len(replications), *each.shape)) for each in driver.firsts()]
        ends = np.zeros((len(replications), len(stops)))
        status, failures = np.full(len(replications), "finished", object), []
        with Interrupts(driver.world, driver.memory) as interrupts, np.errstate(all="ignore"):
            for row, replication in enumerate(replications):
                driver.rewind(replication)
                interrupts.world = driver.world
                try:
                    driver.begin(message)
                    for k, stop in enumerate(stops):
                        ends[row, k] = driver.run_to(stop, interrupts.check)
                        for kept, now in zip(cells, driver.cells(), strict=True):
                            kept[row, k] = now
                except Exception as error:
                    if not driver.midway:
                        raise
                    ends[row] = driver.world.aggregates[driver.world.culprit].time
                    failure = diagnose(driver, error, self.settings.t0 + ends[row, 0])
                    failures.append(
                        Failure(replication, self.settings.seed, failure.time, str(failure))
                    )
                    status[row] = "failed"
                    continue
                status[row] = "stopped" if driver.world.stopped else "finished"
                for kept, now in zip(firsts, driver.firsts(), strict=True):
                    kept[row] = now
                interrupts.check()
        return self._tabled(cells, firsts, ends, status, failures)

    def _tabled(
        self,
        cells: list[Matrix],
        firsts: list[Matrix],
        ends: Matrix,
        status: Any,
        failures: list[Failure],
    ) -> Batch:
        catalog, callables, failed = (
            self.program.catalog,
            self.program.callables,
            status == "failed",
        )
        elapsed = ends[:, :, None]
        t = self.settings.t0 + elapsed

        def of_states(sheet: Any, name: str, rows: Any) -> Any:
            def cell(slot: int) -> Any:
                return cells[sheet.kind][:, :, rows, slot]

            if name in sheet.measures:
                return evaluate(sheet.measures[name], cell, t, callables[sheet.kind], elapsed)
            return read(sheet, name, cell, t, callables)

        def by_path(
            selections: list[Selection], values: Any, shape: tuple[int, ...]
        ) -> dict[str, Any]:
            columns = []
            for sheet, name, leaves in selections:
                block = np.broadcast_to(
                    values(sheet, name, catalog.rows(leaves)), (*shape, len(leaves))
                ).copy()
                block[failed] = None if block.dtype == object else np.nan
                columns += list(np.moveaxis(block, -1, 0))
            labels, order = catalog.labels(selections)
            return {label: columns[i] for label, i in zip(labels, order, strict=True)}

        states, measures = (
            by_path(self._wanted(what), of_states, ends.shape) for what in ("variable", "measure")
        )
        t_end = np.where(status == "finished", self.until, t[:, -1, 0])
        return Batch(
            {path: values[:, -1].copy() for path, values in (states | measures).items()}
            | {"t_end": t_end, "status": status},
            by_path(
                catalog.everything("event"),
                lambda sheet, name, rows: firsts[sheet.kind][:, rows, sheet.events[name]],
                status.shape,
            ),
            {path: values[:, :-1] for path, values in states.items() if values.dtype != object},
            failures,
        )

    def _wanted(self, what: str) -> list[Selection]:
        catalog = self.program.catalog
        if self.paths is None:
            return catalog.everything(what)
        found = [each for path in self.paths for each in catalog.select(path, "result")[0]]
        return [each for each in found if each.name in each.sheet.names(what)]


@functools.lru_cache(4)
def _revive(pickled: bytes) -> Job:
    import pickle

    return Job(*pickle.loads(pickled))

"""Some replications of one model, run one after another in the same memory."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.diagnosis import diagnose
from ..engine.driver import Driver
from ..engine.initial import BadDraw, has_drawn_overrides, initial_cells
from ..engine.interrupts import Interrupts
from ..engine.recording import Matrix
from ..engine.settings import Settings
from ..engine.workload import Workload
from ..program.algebra.evaluation import evaluate
from ..program.catalog import Layout, Selection
from ..program.program import Program
from ..results.values import read
from ..structure.levels import Indices
from ..structure.message import read_message

OWN_COLUMNS = ("replication", "t_end", "status")
"""A state that has one of these names gets the column `final <name>`."""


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
    measures: dict[str, Matrix]
    """Likewise, by measure."""
    failures: list[Failure]


class CutShort(KeyboardInterrupt):
    """Ctrl-C during a batch. Its one argument is the `Batch` of the runs that were complete."""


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

    def __reduce__(self) -> tuple[object, ...]:
        return _revive, (self._pickled,)

    def run(self, replications: range) -> Batch:
        program, settings, size = self.program, self.settings, len(replications)
        message = list(read_message(program.catalog.level, settings.inputs, settings.t0))
        ends = np.zeros((size, len(self.times) + 1))
        kinds = list(zip(program.kinds, map(len, program.instances), strict=True))
        cells = [np.zeros((*ends.shape, count, len(kind.defaults))) for kind, count in kinds]
        firsts = [np.zeros((size, count, len(kind.form.events))) for kind, count in kinds]
        status = np.full(size, "failed", object)
        viable, failures = self.screen(replications)
        if not viable:
            return self._tabled(cells, firsts, ends, status, failures)
        driver = Driver(program, replace(settings, replication=viable[0]))
        stops = [driver.elapsed(t) for t in (*self.times, self.until)]

        def run_one(replication: int, row: int, between: Callable[[], None]) -> None:
            driver.rewind(replication)
            driver.dt = settings.dt  # if none is given, each start chooses its own
            try:
                driver.begin(message)
                if replication == viable[0]:
                    Workload(driver).check(stops[-1])
                for k, stop in enumerate(stops):
                    ends[row, k] = driver.run_to(stop, between)
                    for kept, now in zip(cells, driver.cells(), strict=True):
                        kept[row, k] = now
            except Exception as error:
                if not driver.midway:
                    raise
                ends[row] = driver.world.aggregates[driver.world.culprit].time
                failure = diagnose(driver, error, settings.t0 + ends[row, 0])
                failures.append(Failure(replication, settings.seed, failure.time, str(failure)))
                return
            status[row] = "stopped" if driver.world.stopped else "finished"
            for first, now in zip(firsts, driver.firsts(), strict=True):
                first[row] = now

        def tabled(rows: int) -> Batch:
            failed = sorted(each for each in failures if each.replication in replications[:rows])
            kept = [[each[:rows] for each in by_kind] for by_kind in (cells, firsts)]
            return self._tabled(kept[0], kept[1], ends[:rows], status[:rows], failed)

        done = 0
        try:
            with Interrupts(driver.end_batch) as interrupts, np.errstate(all="ignore"):
                for replication in viable:
                    row = replication - replications[0]
                    run_one(replication, row, interrupts.check)
                    done = row + 1
                    interrupts.check()
            return tabled(size)
        except KeyboardInterrupt:
            raise CutShort(tabled(done)) from None

    def screen(self, replications: range) -> tuple[list[int], list[Failure]]:
        """Those that can start, and those that draw a value which the model does not allow."""
        if not has_drawn_overrides(self.program):
            return list(replications), []
        settings, viable, failures = self.settings, [], []
        for replication in replications:
            try:
                initial_cells(self.program, settings, settings.key_of(replication))
                viable.append(replication)
            except BadDraw as error:
                failures.append(Failure(replication, settings.seed, settings.t0, str(error)))
        return viable, failures

    def _tabled(
        self,
        cells: list[Matrix],
        firsts: list[Matrix],
        ends: Matrix,
        status: NDArray[np.object_],
        failures: list[Failure],
    ) -> Batch:
        catalog, callables = self.program.catalog, self.program.callables
        failed = status == "failed"
        elapsed = ends[:, :, None]
        t = self.settings.t0 + elapsed

        def of_states(layout: Layout, name: str, rows: Indices) -> ArrayLike:
            def cell(slot: int) -> Matrix:
                return cells[layout.kind][:, :, rows, slot]

            if name in layout.measures:
                return evaluate(layout.measures[name], cell, t, callables[layout.kind], elapsed)
            return read(layout, name, cell, t, callables)

        def by_path(
            selections: list[Selection],
            values: Callable[[Layout, str, Indices], ArrayLike],
            shape: tuple[int, ...],
        ) -> dict[str, NDArray[Any]]:
            columns = []
            for layout, name, leaves in selections:
                block = np.broadcast_to(
                    values(layout, name, catalog.rows(leaves)), (*shape, len(leaves))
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
            {
                f"final {path}" if path in OWN_COLUMNS else path: values[:, -1].copy()
                for path, values in (states | measures).items()
            }
            | {"t_end": t_end, "status": status},
            by_path(
                catalog.everything("event"),
                lambda layout, name, rows: firsts[layout.kind][:, rows, layout.events[name]],
                status.shape,
            ),
            {path: values[:, :-1] for path, values in states.items() if values.dtype != object},
            {path: values[:, :-1] for path, values in measures.items()},
            failures,
        )

    def n_columns(self) -> int:
        """Of the tables of a study: `t_end`, `status`, and those that are by path."""
        by_path = self._wanted("variable") + self._wanted("measure")
        return 2 + sum(len(x.leaves) for x in by_path + self.program.catalog.everything("event"))

    def _wanted(self, what: str) -> list[Selection]:
        catalog = self.program.catalog
        if self.paths is None:
            return catalog.everything(what)
        found = [each for path in self.paths for each in catalog.select(path, "result")[0]]
        return [each for each in found if each.name in each.layout.names(what)]


@functools.lru_cache(4)
def _revive(pickled: bytes) -> Job:
    import pickle

    return Job(*pickle.loads(pickled))

"""The replications of one point of a study: which are done, and which are still needed."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.initial import has_drawn_overrides
from ..engine.settings import Settings
from ..errors import ModelError, SimulationError, unknown
from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.scheme import Scheme
from ..model.sizes import VALUES
from ..program.program import Program, program_for
from ..results.ensemble import Ensemble, Moments
from ..results.run import Run
from ..simulation import Simulation, run_with
from .batch import Batch, Job

MOST_REPLICATIONS = 10_000_000
"""That `precision` will ask for."""


class Tally:
    """The replications of one job so far."""

    def __init__(
        self, model: Aggregate | Scheme, settings: Settings, until: float, times: list[float]
    ) -> None:
        program = program_for(model, settings.method, settings.compiled)
        settings = replace(settings, horizon=until - settings.t0)
        if settings.dt is None and any(kind.form.noise for kind in program.kinds):
            settings = replace(settings, dt=_common_dt(model, program, settings))
        listed = settings.record if isinstance(settings.record, list) else None
        self.job = Job(program, replace(settings, record=False), until, times, listed)
        self.replay = functools.partial(
            _replay, model, _revisions(model), replace(settings, record=True), until
        )
        self.batches: list[Batch] = []
        self.moments = Moments()
        self.count = 0
        kinds = zip(program.kinds, program.instances, strict=True)
        cells = sum(len(kind.defaults) * len(rows) for kind, rows in kinds)
        self.width = (len(times) + 1) * max(cells, 1)
        """The numbers that one run holds while its batch is under way."""
        VALUES.check(self.width, "each run, with that t_eval,")

    def add(self, batch: Batch) -> None:
        self.moments.add(batch.paths if self.job.times else {}, batch.columns["status"] != "failed")
        self.batches.append(batch._replace(paths={}, measures={}))
        self.count += len(batch.columns["status"])

    def ranges(self, goal: int, parts: int, is_shared: bool) -> Iterator[range]:
        """Ctrl-C loses the batches that workers hold, so theirs stay small beside what is done."""
        most = max(min(5000, 4_000_000 // self.width), 1)
        size, first = min(max((goal - self.count) // parts, 1), most), self.count
        while first < goal:
            end = min(first + (min(size, first // 8 + 1) if is_shared else size), goal)
            yield range(first, end)
            first = end

    def ensemble(self) -> Ensemble:
        import pandas as pd

        def joined(tables: list[dict[str, NDArray[Any]]]) -> pd.DataFrame:
            frame = pd.DataFrame(
                {name: np.concatenate([each[name] for each in tables]) for name in tables[0]},
                range(sum(len(batch.columns["status"]) for batch in self.batches)),
            )
            return frame.rename_axis("replication")

        failures = [failure for batch in self.batches for failure in batch.failures]
        return Ensemble(
            name=self.job.program.catalog.level.name,
            seed=self.job.settings.seed,
            frame=joined([batch.columns for batch in self.batches]),
            firsts=joined([batch.firsts for batch in self.batches]),
            failures=pd.DataFrame(failures, columns=["replication", "seed", "time", "cause"]),
            paths=self.moments.frames(self.job.times),
            replay=self.replay,
        )

    def needed(self, precision: float | Mapping[str, float]) -> int:
        summary: Any = self.ensemble().summary()
        if not isinstance(precision, Mapping):
            catalog = self.job.program.catalog
            measures = [
                path
                for path in catalog.labels(catalog.everything("measure"))[0]
                if path in summary.index
            ]
            precision = dict.fromkeys(measures or summary.index.drop("t_end"), precision)
        needed = self.count
        for path, wanted in precision.items():
            if path not in summary.index:
                raise unknown("result", path, summary.index, "the ensemble")
            ratio = (summary.loc[path, "high"] - summary.loc[path, "mean"]) / wanted
            if ratio > 1:
                needed = max(needed, math.ceil(1.05 * self.count * ratio**2))
        if needed > MOST_REPLICATIONS:
            warnings.warn(
                f"that precision would take about {needed:,} replications, so the study ends at "
                f"{self.count:,}.",
                stacklevel=4,
            )
            return self.count
        return min(needed, 8 * self.count)


def _parts(model: Aggregate | Scheme) -> list[Aggregate | Scheme]:
    return list(model.models()) if isinstance(model, Scheme) else [model]


def _revisions(model: Aggregate | Scheme) -> list[int]:
    return [each.revision for each in _parts(model)]


def _common_dt(model: Aggregate | Scheme, program: Program, settings: Settings) -> float | None:
    """The default step of the noise follows from the start, and is slow to find each time."""
    aggregates = [each for each in _parts(model) if isinstance(each, Aggregate)]
    starts = [value for a in aggregates for value in (*a.states.values(), *a.parameters.values())]
    if has_drawn_overrides(program) or any(value.has(Draw) for value in starts):
        return None
    try:
        return Simulation.of(model, replace(settings, record=False)).result().dt
    except SimulationError:
        return None


def _replay(
    model: Aggregate | Scheme, revisions: list[int], settings: Settings, until: float, number: int
) -> Run:
    if _revisions(model) != revisions:
        raise ModelError(
            f"{model.name!r} has changed since the study, so it would give another run. "
            "Replicate it anew."
        )
    return run_with(model, until, replace(settings, replication=number))

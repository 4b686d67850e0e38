"""The work that all runs of a study share, and what is kept of each."""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from ..engine.batches import Batch
from ..engine.core.batches import FAILED
from ..engine.initial import Given, Starts
from ..engine.recording import Matrix
from ..engine.settings import Settings
from ..engine.tiers import tier_of
from ..errors import ModelError
from ..program.program import Program
from ..results.sweeps import Design
from ..structure.levels import Indices, Words
from .columns import Columns

MOST_RUNS, MOST_NUMBERS = 20_000, 4_000_000
"""Of a batch."""
Tables = dict[str, list[tuple[Matrix, Indices]]]
"""By path, its values at the points of a design, as `Starts.read_all` gives them."""


class Failure(NamedTuple):
    replication: int
    seed: int
    time: float
    cause: str


class Results(NamedTuple):
    """Of some runs, by run. A mode is its number, and a run that failed has only its draws."""

    final: Matrix
    """By `Columns.names`."""
    firsts: Matrix
    """By event: when it first fired, or NaN."""
    values: Matrix
    """By time of the job, and then by state and measure."""
    status: Indices
    work: Indices
    failures: list[Failure]


class CutShort(KeyboardInterrupt):
    """Ctrl-C. Its arguments are `Results` that have not been handed over yet, in order."""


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
    def pickled(self) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps((type(self), [getattr(self, x.name) for x in fields(self)]))
        except (TypeError, pickle.PicklingError) as error:
            raise ModelError(
                f"a function of the model cannot be sent to other processes: {error}. Leave out "
                "n_jobs, or use joblib.parallel_config(backend='threading')."
            ) from None

    def __reduce__(self) -> tuple[object, ...]:
        return _revive, (self.pickled,)

    @functools.cached_property
    def starts(self) -> Starts:
        return Starts(self.program, self.settings)

    @functools.cached_property
    def columns(self) -> Columns:
        return Columns(self.starts, self.paths)

    @property
    def width(self) -> int:
        """The numbers that one run holds while its batch is under way."""
        return (len(self.times) + 1) * max(len(self.starts.base), 1)

    @property
    def most_runs(self) -> int:
        """Of one batch."""
        return max(min(MOST_RUNS, MOST_NUMBERS // self.width), 1)

    def tables(self, design: Design) -> Tables:
        return {path: self.starts.read_all(path, values) for path, values in design.items()}

    def run(
        self, replications: Indices, given: Given, between: Callable[[int], object] = int
    ) -> Results:
        self.starts.is_native = bool(tier_of(self.program, self.settings)[0])
        batch = self._batch(self.settings.key_of(replications.astype(np.uint64)), given)
        try:
            batch.run(between)
            return self._results(batch, replications)
        except KeyboardInterrupt:
            raise CutShort(self._results(batch, replications)) from None

    def unfinished(self, replications: Indices) -> Results:
        columns, count = self.columns, len(replications)
        paths = len(columns.states.paths) + len(columns.measures.paths)
        shapes = [len(columns.names)], [len(columns.events.paths)], [len(self.times), paths]
        arrays = [np.full((count, *shape), np.nan) for shape in shapes]
        cause = "Ctrl-C came before its end."
        failures = [Failure(x, self.settings.seed, np.nan, cause) for x in replications.tolist()]
        return Results._make([*arrays, np.full(count, FAILED), np.zeros(count, np.int64), failures])

    def _batch(self, keys: Words, given: Given) -> Batch:
        return Batch(self.starts, self.settings, keys, given, [*self.times, self.until])

    def _read(self, batch: Batch) -> tuple[Matrix, Matrix, Matrix]:
        return self.columns.read(batch, self.until)

    def _results(self, batch: Batch, replications: Indices) -> Results:
        failures = [
            Failure(int(replications[row]), self.settings.seed, *batch.failures[row])
            for row in sorted(batch.failures)
            if row < batch.done
        ]
        arrays = *self._read(batch), batch.status, batch.work
        return Results._make([*(each[: batch.done] for each in arrays), failures])


@functools.lru_cache(4)
def _revive(pickled: bytes) -> Job:
    cls, values = pickle.loads(pickled)
    return cls(*values)

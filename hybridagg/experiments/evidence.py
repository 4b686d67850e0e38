"""What replications say of each exact value, and how far from it they may be by chance."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..engine.core.batches import FINISHED
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import NotSolvable
from ..results.report import Check
from .columns import Columns
from .job import Results

CHANCE, WAIT = "probability of ", "mean time to "
"""With the path of an event, they name its first passage."""
FEW = 10
"""A spread that rests on fewer replications than this says little of the true one."""


class Row(NamedTuple):
    """A claim at one time, or in the long run."""

    label: str
    exact: float
    path: str
    columns: list[int]
    """The recorded times that it reads. A measure reads the last, and may read one before."""
    centre: float | None
    """The exact mean, if the row is of a state's variance."""
    is_certain: bool
    """Whether the exact variance is known to be zero."""
    is_early: bool = False


class Evidence:
    """For each row, one estimate from each replication."""

    def __init__(self, rows: list[Row], settings: Settings) -> None:
        self.rows, self.settings = rows, settings
        self.samples: list[list[Matrix]] = [[] for _ in rows]
        self.ranges: dict[str, tuple[Vector, Vector]] = {}
        """By path, its lowest and highest value at each recorded time."""
        self.measures: set[str] = set()
        self.unfinished: Counter[str] = Counter()
        """For each first passage: the replications that reached `until` before it."""

    def add(self, columns: Columns, results: Results) -> None:
        self.measures, paths = set(columns.measures.paths), columns.states.paths
        by_path = np.moveaxis(results.values, -1, 0)
        recorded = dict(zip([*paths, *columns.measures.paths], by_path, strict=True))
        for event, first in zip(columns.events.paths, results.firsts.T[..., None], strict=True):
            passage = {CHANCE + event: 1.0 - np.isnan(first), WAIT + event: first}
            recorded |= {x.path: passage[x.path] for x in self.rows if x.path in passage}
            self.measures |= passage.keys()
            cut_short = (results.status == FINISHED) & np.isnan(first[:, 0])
            self.unfinished.update(dict.fromkeys(passage, int(cut_short.sum())))
        for path, values in recorded.items():
            values = values[:, -1:] if path in self.measures else values
            values = np.vstack([values, *self.ranges.get(path, ())])
            self.ranges[path] = np.fmin.reduce(values), np.fmax.reduce(values)
        for row, samples in zip(self.rows, self.samples, strict=True):
            samples.append(self._sample(row, recorded[row.path]))

    def checks(self, level: float) -> list[Check]:
        """Each fails a correct model with the chance `level`."""
        return [
            self._check(row, np.concatenate(samples, axis=1), level)
            for row, samples in zip(self.rows, self.samples, strict=True)
        ]

    def _sample(self, row: Row, recorded: Matrix) -> Matrix:
        """The estimates, and what a variance has gained over the second half of its window."""
        values = recorded[:, row.columns]
        if row.path in self.measures:
            # A variance about the window's own mean falls short by a term in 1/window. So it
            # falls short by as much again as it gained over the second half.
            gain = values[:, -1] - values[:, 0]
            return np.array([values[:, -1] + gain, gain])
        estimates = values if row.centre is None else (values - row.centre) ** 2
        return np.array([estimates.mean(axis=1), np.zeros(len(values))])

    def _check(self, row: Row, gathered: Matrix, level: float) -> Check:
        """Student's bound, widened for skewness, for what is too rare to see, and for bias."""
        from scipy.special import stdtrit

        samples, gains = gathered[:, ~np.isnan(gathered[0])]
        n = len(samples)
        if n < 2:
            return Check(row.label, row.exact, math.nan, math.nan, math.nan)
        mean, sd, quantile = samples.mean(), samples.std(ddof=1), stdtrit(n - 1, 1 - level / 2)
        scores = (samples - mean) / (sd or 1.0)
        quantile += abs((scores**3).mean()) * (2 * quantile**2 + 1) / (6 * math.sqrt(n))
        tolerance = self._tolerance(row)
        bound = quantile * sd / math.sqrt(n) + tolerance + self._shortfall(row, np.nanmean(gains))
        bound += self._censoring(row, samples, gathered.shape[1])
        carriers = n**2 / (scores**4).sum() if sd > tolerance else 0.0
        if not row.is_certain and carriers < min(FEW, n / 10):
            leap = self._leap(row.path, level ** (1 / max(carriers, 1)))
            # What has never happened in n runs may still have a chance of about this.
            bound += (leap if row.centre is None else leap**2) * math.log(2 / level) / n
        return Check(row.label, row.exact, float(mean), abs(mean - row.exact), float(bound))

    def _censoring(self, row: Row, samples: Vector, n: int) -> float:
        """What a first passage may lose with the runs that `until` has cut short."""
        if not row.path.startswith((CHANCE, WAIT)):
            return 0.0
        if self.unfinished[row.path] > max(n / 100, 2):
            raise NotSolvable(
                f"until has cut short {self.unfinished[row.path]:,} of {n:,} runs, so the "
                f"{row.path} cannot be compared. Give a later until."
            )
        late = 2 * (self.settings.horizon or 0) + row.exact if row.path.startswith(WAIT) else 1
        return self.unfinished[row.path] / len(samples) * late

    def _tolerance(self, row: Row) -> float:
        """What the solver may cost an estimate."""
        low, high = np.nan_to_num(self.ranges[row.path])
        share = 1000 * self.settings.rtol
        columns = slice(None) if row.path in self.measures else slice(row.columns[-1] + 1)
        held = np.maximum(low, -high)[columns].max(initial=0)  # a size that every replication had
        error = share * held + 1000 * self.settings.atol
        return (error if row.centre is None else error**2) + share * abs(row.exact)

    def _leap(self, path: str, luck: float) -> float:
        """The size of an unseen event. Those seen may by chance have had only the share `luck`."""
        low, high = np.nan_to_num(self.ranges[path])
        size, gap = max(abs(low).max(), abs(high).max()), (high - low).max()
        least = 1000 * self.settings.rtol * size
        if gap > least:
            return max(gap, min(gap / luck, 1.0))
        # Replications never differ: how far they all move, or else their size, up to a unit.
        return next((x for x in (high.max() - low.min(), min(size, 1.0)) if x > least), 1.0)

    def _shortfall(self, row: Row, gain: float) -> float:
        """What is left of the bias that a variance has from its window."""
        return min(2 * gain**2 / abs(row.exact), abs(gain)) if row.exact else 0.0

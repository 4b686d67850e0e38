"""`rare_event`: adaptive multilevel splitting, in the form that is unbiased with ties.

Each round ends the trials whose highest importance is at most some level, and puts in their place
copies of the others, which take another future from where they first passed it. The estimate is the
product of the shares that were left. It is the generalised algorithm of Bréhier and others.
"""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from ..engine.batches import Batch
from ..engine.forks import Quest, Trials
from ..engine.options import Options
from ..engine.progress import Bar
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError, SimulationError
from ..model.aggregate import Aggregate
from ..model.numbers import Formula, as_within
from ..model.scheme import Scheme
from ..results.estimates import binomial
from ..structure.levels import Words
from .columns import event_places
from .importance import Importance
from .job import Job
from .replication import job_for

SIZES = (100, 400, 1600, 6400, 25_600)
"""The trials of one repeat. The first size that gives steady enough repeats is taken."""
STEADY = 0.7
"""Their deviation over their mean. With more, they are too skewed for Student's interval."""
SEARCH = 5_000_000
"""The work after which no larger size is tried."""
PILOT, FEWEST, MOST = 8, 20, 100_000
"""Repeats."""
ENDED = 0.2
"""The least share of the trials that a round ends."""
FAINTEST = 1e-50
"""Below this probability, the importance is taken to rise for ever without the event."""
LOOKS = 8
"""An importance that flows is read so many times between two firings, on average."""


@dataclass(frozen=True, repr=False)
class RareEvent:
    """The probability `p` of an event, with its 95% interval from `low` to `high`."""

    p: float
    low: float
    high: float
    repeats: int
    """The number of independent estimates whose mean is `p`."""
    runs: int
    """The number of runs that were made in all."""
    seed: int

    def __repr__(self) -> str:
        return f"<RareEvent: p = {self.p:.3g}, from {self.low:.3g} to {self.high:.3g}>"


def rare_event(
    model: Aggregate | Scheme,
    event: str,
    until: float,
    *,
    importance: Formula | str,
    precision: float = 0.1,
    **options: Unpack[Options],
) -> RareEvent:
    """The probability that `event` fires by `until`, however small, by multilevel splitting.

    Parameters
    ----------
    importance
        A formula in the model's symbols, or a path, that rises as the event gets more likely. A
        term in the symbols of an aggregate with several instances is summed over them. A poor one
        costs time, and adds no bias.
    precision
        How far the 95% interval may reach from `p`, relative to `p`.

    The other keywords are those of `simulate`.

    >>> import hybridagg as ha
    >>> counter = ha.Aggregate("counter")
    >>> n = counter.state("n", 0)
    >>> counter.at_rate(1, jump={n: n + 1})
    >>> counter.when(n >= 8, stop=True, name="eight")
    >>> found = ha.rare_event(counter, "eight", 1, importance=n - 4 * ha.t, precision=0.3, seed=1)
    >>> 0.7e-5 < found.p < 1.4e-5
    True
    """
    precision = as_within(precision, "precision", 1e-4, 10)
    settings = Settings.of(options, "rare_event", ["importance", "precision"])
    splitting = Splitting(model, job_for(model, settings, until, None), event, importance)
    found: list[float] = []
    try:
        size, spread = splitting.choose_size()
        goal = max(FEWEST, min(math.ceil((spread / precision) ** 2), MOST))
        while len(found) < goal:
            with Bar(settings.progress, total=goal, unit="repeat") as bar:
                while len(found) < goal:
                    some = min(max(PILOT, len(found) // 4), goal - len(found), 50_000 // size)
                    found += splitting.repeats(some, size).tolist()
                    bar.show(len(found))
            if not any(found):
                raise splitting.leads_nowhere()
            result = splitting.result(found, size)
            if (ratio := math.log(result.high / result.p) / math.log1p(precision)) > 1:
                goal = math.ceil(1.05 * goal * ratio**2)
            if goal > MOST:
                message = f"that precision would take about {goal:,} repeats, so the study ends at"
                warnings.warn(f"{message} {len(found):,}.", stacklevel=2)
                break
    except KeyboardInterrupt:
        estimate = splitting.result(found, size) if any(found[1:]) else None
        raise Interrupted("the estimate from the repeats so far", estimate=estimate) from None
    return result


class Splitting:
    def __init__(
        self, model: Aggregate | Scheme, job: Job, event: str, importance: Formula | str
    ) -> None:
        self.job, self.event, targets = job, event, event_places(job.program.catalog, event)
        if not (job.program.is_random or job.starts.draws):
            raise ModelError(f"{model.name!r} is not random, so one run of simulate tells all.")
        self.rng = np.random.default_rng(job.settings.seed)
        self.runs, self.work, self.highest = 0, 0, -math.inf
        found = Importance(model, importance, job.starts)
        gap = self._gap() if found.flows else math.inf
        self.quest = Quest(found.code, found.reads, np.array(targets, np.int64), gap)

    def _gap(self) -> float:
        batch = Batch(self.job.starts, self.job.settings, self._keys(32), {}, [self.job.until])
        self._run(batch)
        return float(batch.ends.sum() / (batch.counts.sum() + 4 * 32) / LOOKS) or math.inf

    def _keys(self, *shape: int) -> Words:
        return self.rng.integers(0, 2**64, shape, np.uint64)

    def _run(self, batch: Batch) -> None:
        batch.run()
        self.runs, self.work = self.runs + batch.done, self.work + int(batch.work.sum())
        for _, cause in batch.failures.values():
            raise SimulationError(f"a trial failed, and to leave it out would bias p: {cause}")

    def choose_size(self) -> tuple[int, float]:
        """And the relative spread of repeats there. These repeats count for nothing else."""
        for size in SIZES:
            estimates = self.repeats(PILOT, size)
            spread = estimates.std(ddof=1) / estimates.mean() if estimates.any() else math.inf
            if spread <= STEADY or self.work > SEARCH:
                break
        if spread == math.inf:
            raise self.leads_nowhere()
        return size, spread

    def repeats(self, count: int, size: int) -> Vector:
        """So many estimates. The arrays are by repeat and trial."""
        keys, depths = self._keys(count, size), np.zeros((count, size), np.int64)
        levels, forks = np.full((count, size, 1), math.inf), np.zeros((count, size, 1), np.uint64)
        scores = self._scores(keys.ravel(), levels.reshape(-1, 1), forks.reshape(-1, 1))
        scores, weights = scores.reshape(count, size), np.ones(count)
        while True:
            level = np.sort(scores, axis=1)[:, int(ENDED * size) - 1]
            ended = (scores <= level[:, None]) & ((level < math.inf) & (weights > 0))[:, None]
            left = size - ended.sum(axis=1)
            weights *= left / size
            repeat, trial = np.nonzero(ended & (left > 0)[:, None])
            if not len(repeat):
                return weights * np.isposinf(scores).mean(axis=1)
            if weights[repeat].min() < FAINTEST:
                raise self.leads_nowhere()
            survivors = np.argsort(ended, axis=1, kind="stable")
            new = repeat, trial
            parent = repeat, survivors[repeat, self.rng.integers(left[repeat])]
            if depths[parent].max() + 2 > levels.shape[2]:
                levels = np.concatenate([levels, np.full_like(levels, math.inf)], axis=2)
                forks = np.concatenate([forks, forks], axis=2)
            for each in (keys, depths, levels, forks):
                each[new] = each[parent]
            last = repeat, trial, depths[new]
            levels[last], forks[last] = level[repeat], self._keys(len(repeat))
            depths[new] += 1
            scores[new] = self._scores(keys[new], levels[new], forks[new])

    def _scores(self, keys: Words, levels: Matrix, forks: Words) -> Vector:
        job, most, scores = self.job, self.job.most_runs, []
        for first in range(0, len(keys), most):
            rows = slice(first, first + most)
            some = keys[rows], levels[rows], forks[rows]
            trials = Trials(job.starts, job.settings, job.until, self.quest, *some)
            self._run(trials)
            scores.append(trials.scores)
            self.highest = trials.scores.max(where=trials.scores < math.inf, initial=self.highest)
        return np.concatenate(scores)

    def result(self, estimates: list[float], size: int) -> RareEvent:
        """The interval is Student's on a logarithmic scale, which allows for their skewness."""
        from scipy.special import stdtrit

        n, p = len(estimates), float(np.mean(estimates))
        factor = math.exp(stdtrit(n - 1, 0.975) * np.std(estimates, ddof=1) / math.sqrt(n) / p)
        low = p / factor if p < 1 else float(binomial(n * size, n * size, 0.95)[1])
        return RareEvent(p, low, min(p * factor, 1.0), n, self.runs, self.job.settings.seed)

    def leads_nowhere(self) -> ModelError:
        return ModelError(
            f"the importance leads nowhere: in {self.runs:,} runs it rose to {self.highest:g}, and "
            f"they ended there without {self.event!r}. Give one that rises in small steps all the "
            "way to that event, and check that the event can fire by until."
        )

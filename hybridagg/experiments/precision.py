"""How many replications each point needs, for its intervals to be as narrow as was asked."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping

import numpy as np

from ..engine.core.batches import FAILED
from ..engine.recording import Flags, Vector
from ..errors import ModelError, unknown
from ..model.numbers import as_finite
from ..model.values import by_path
from ..structure.levels import Indices
from .job import Job
from .tally import Tally

FEWEST, MOST = 30, 10_000_000
"""Replications at one point."""
GROWTH = 8
"""A spread that so few runs have shown is too rough to plan further ahead."""
CARRIERS = 5
"""A spread is trusted once so many runs carry it, and not one or two outliers."""
SEARCH, START = 4_000_000, 20
"""The work that a study gives to looking for a spread, and what the start of a run counts as."""


class Precision:
    def __init__(self, job: Job, precision: float | Mapping[str, float]) -> None:
        columns = job.columns
        numeric = [name for name in columns.names if name not in columns.modes]
        if hasattr(precision, "to_dict"):
            precision = by_path(precision, "precision")
        for wanted in precision.values() if isinstance(precision, Mapping) else [precision]:
            if not as_finite(wanted, "precision") > 0:
                raise ModelError(f"precision must be positive, not {wanted!r}.")
        if not isinstance(precision, Mapping):
            states = [name for name in columns.results if name not in columns.modes]
            measures = columns.results[len(columns.states.paths) :]
            precision = dict.fromkeys(measures or states or numeric, precision)
        for path in precision.keys() - set(numeric):
            raise unknown("result", path, numeric, "the ensemble")
        self.wanted, self.job = precision, job
        self.places = {name: k for k, name in enumerate(columns.names)}

    def goals(self, tally: Tally) -> Indices:
        """By point. Once none is above its size, the study ends, and warns if it fell short."""
        from scipy.special import stdtrit

        sizes, points = tally.sizes, tally.points[: tally.count]
        if not (self.job.program.is_random or self.job.starts.draws):
            return sizes
        sound = tally.status[: tally.count] != FAILED
        work = np.bincount(points, tally.work[: tally.count] + START)
        affordable = SEARCH / len(sizes) * sizes / work
        needed, flat = sizes.astype(float), []
        for path, wanted in self.wanted.items():
            values = tally.final[: tally.count, self.places[path]]
            n, sd, carriers = self._spread(values, points, sound & np.isfinite(values), len(sizes))
            with np.errstate(all="ignore"):
                ratio = stdtrit(n - 1, 0.975) * sd / np.sqrt(n) / wanted
            needed = np.where(ratio > 1, np.maximum(needed, 1.05 * sizes * ratio**2), needed)
            is_open = (carriers < CARRIERS) & (np.bincount(points, sound) > 0)
            further = np.minimum(np.where(carriers > 0, 2, GROWTH) * sizes, affordable)
            needed = np.where(
                is_open & (further > 1.1 * sizes), np.maximum(needed, further), needed
            )
            flat += [path] * bool((is_open & (carriers == 0)).any())
        goals = np.where(needed > MOST, sizes, np.minimum(np.ceil(needed), GROWTH * sizes))
        if (goals == sizes).all():
            _warn(flat, needed, sizes)
        return goals.astype(np.int64)

    def _spread(
        self, values: Vector, points: Indices, known: Flags, count: int
    ) -> tuple[Vector, Vector, Vector]:
        """By point: the number of values, their deviation, and about how many runs carry that."""
        values, points = values[known], points[known]
        n = np.bincount(points, minlength=count).astype(float)
        with np.errstate(all="ignore"):
            mean = np.bincount(points, values, count) / n
            squares = (values - mean[points]) ** 2
            second = np.bincount(points, squares, count)
            carriers = 1 / np.bincount(points, (squares / second[points]) ** 2, count)
            sd = np.sqrt(second / (n - 1))
        # The solver's error is no spread.
        return n, sd, np.where(sd > 10 * self.job.settings.rtol * abs(mean), carriers, 0.0)


def _warn(flat: list[str], needed: Vector, sizes: Indices) -> None:
    if needed.max() > MOST:
        warnings.warn(
            f"that precision would take about {math.ceil(needed.max()):,} replications, so the "
            f"study ends at {sizes[needed.argmax()]:,}.",
            stacklevel=5,
        )
    if flat:
        warnings.warn(
            f"no spread was seen in {', '.join(map(repr, flat[:5]))}, so no precision is "
            "established there: a rarer event could still move the mean. For what cannot vary, "
            "name the other paths, as in precision={path: reach}; otherwise raise n.",
            stacklevel=5,
        )

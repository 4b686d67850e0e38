"""The states of many runs at the times of `t_eval`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.recording import Matrix, Vector
from ..structure.levels import Indices

BLOCK = 1_000_000
"""Numbers that are summed at once, which bounds the memory that it takes."""


class Courses(NamedTuple):
    times: Vector
    paths: list[str]
    values: Matrix | None
    """By run, time and path. A mode is its number."""
    moments: Matrix | None
    """Where those were not kept: by point of a sweep, the means and deviations by time and path."""

    def of(self, point: int, runs: slice) -> Courses:
        return self._replace(
            values=None if self.values is None else self.values[runs],
            moments=None if self.moments is None else self.moments[point : point + 1],
        )


class Moments:
    """Means and deviations by point. Runs are added one by one, so batches change no digit."""

    def __init__(self, n_points: int, n_times: int, n_paths: int) -> None:
        self.counts = np.zeros(n_points)
        self.sums = np.zeros((n_points, 3, n_times, n_paths))
        """The first run, the sum of the differences from it, and that of their squares."""

    def add(self, values: Matrix, points: Indices) -> None:
        step = max(BLOCK // max(self.sums[0, 0].size, 1), 1)
        firsts = np.union1d(np.flatnonzero(np.diff(points)) + 1, np.arange(0, len(points), step))
        for first, block in zip(firsts, np.split(values, firsts[1:]), strict=False):
            sums = self.sums[points[first]]
            if not self.counts[points[first]]:
                sums[0] = block[0]
            for power in (1, 2):
                terms = np.concatenate([sums[power][None], (block - sums[0]) ** power])
                sums[power] = terms.cumsum(axis=0)[-1]
            self.counts[points[first]] += len(block)

    def estimates(self) -> Matrix:
        (first, plain, squared), n = self.sums.swapaxes(0, 1), self.counts[:, None, None]
        with np.errstate(all="ignore"):
            variance = np.maximum(squared - plain**2 / n, 0) / (n - 1)
            return np.stack([first + plain / n, np.sqrt(variance)], axis=1)

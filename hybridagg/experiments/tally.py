"""The runs of a study so far, as arrays that become tables once, at the end."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..engine.core.batches import FAILED
from ..lazy import pd
from ..results.courses import Courses, Moments
from ..results.ensemble import Ensemble
from ..results.run import Run
from ..results.sweeps import Design, Sweep
from ..structure.levels import Indices
from .job import Failure, Job, Results

STATUS = ("waiting", "finished", "stopped", "failed")


class Tally:
    """Its arrays are those of `Results`, in the order in which the runs were made."""

    def __init__(self, job: Job, n_points: int) -> None:
        self.job, columns = job, job.columns
        self.count, self.sizes = 0, np.zeros(n_points, np.int64)
        """The runs that are done, in all and by point."""
        self.points, self.status, self.work = np.zeros((3, 0), np.int64)
        self.final = np.zeros((0, len(columns.names)))
        self.firsts = np.zeros((0, len(columns.events.paths)))
        self.values = np.zeros((0, len(job.times), len(columns.states.paths)))
        self.moments: Moments | None = None
        """In place of the `values`, once those would pass `max_record`."""
        self.failures: list[Failure] = []

    def plan(self, goals: Indices) -> tuple[Indices, Indices]:
        """Make room for the runs that bring each point to its goal: their points and numbers."""
        more = goals - self.sizes
        points = np.repeat(np.arange(len(goals)), more)
        replications = np.arange(len(points)) - (np.cumsum(more) - goals)[points]
        self.points = np.concatenate([self.points, points])
        total, (_, n_times, n_paths) = len(self.points), self.values.shape
        if not self.moments and 8 * total * n_times * n_paths > self.job.settings.max_record:
            self.moments = Moments(len(goals), n_times, n_paths)
            sound = self.status != FAILED
            self.moments.add(self.values[sound], self.points[: self.count][sound])
            self.values = self.values[:0].copy()
        for name in ("final", "firsts", "status", "work", *["values"] * (not self.moments)):
            old = getattr(self, name)
            new = np.empty((total, *old.shape[1:]), old.dtype, "F" if old.ndim == 2 else "C")
            new[: self.count] = old
            setattr(self, name, new)
        return points, replications

    def add(self, results: Results) -> None:
        rows = slice(self.count, self.count + len(results.status))
        for name in ("final", "firsts", "status", "work"):
            getattr(self, name)[rows] = getattr(results, name)
        values, sound = results.values[..., : self.values.shape[2]], results.status != FAILED
        if self.moments:
            self.moments.add(values[sound], self.points[rows][sound])
        else:
            self.values[rows] = values
        self.failures += results.failures
        self.count = rows.stop

    def count_points(self) -> None:
        self.sizes = np.bincount(self.points[: self.count], minlength=len(self.sizes))

    def sweep(self, design: Design, replay: Callable[[int, int], Run]) -> Sweep:
        """Of the points that have any runs, which are the first."""
        self.count_points()
        job, columns, points = self.job, self.job.columns, self.points[: self.count]
        rows: slice | Indices = slice(self.count)
        failed = np.flatnonzero(self.status[rows] == FAILED)
        failures = [self.failures[k] for k in np.argsort(points[failed], kind="stable")]
        if (np.diff(points) < 0).any():
            rows = np.argsort(points, kind="stable")
        index = pd.RangeIndex(self.count, name="replication")
        frame = columns.with_modes(pd.DataFrame(self.final[rows], index, columns.names, copy=False))
        status = pd.Series(STATUS).take(self.status[rows]).set_axis(index)
        frame.insert(len(columns.results) + 1, "status", status)
        courses = None
        if job.times:
            kept = (None, self.moments.estimates()) if self.moments else (self.values[rows], None)
            courses = Courses(np.array(job.times), columns.states.paths, *kept)
        runs = Ensemble(
            name=job.program.catalog.level.name,
            seed=job.settings.seed,
            frame=frame,
            firsts=pd.DataFrame(self.firsts[rows], index, columns.events.paths, copy=False),
            failures=pd.DataFrame(failures, columns=Failure._fields),
            modes=columns.modes,
            courses=courses,
        )
        sizes = self.sizes[self.sizes > 0]
        return Sweep(
            {path: each[: len(sizes)] for path, each in design.items()}, runs, sizes, replay
        )

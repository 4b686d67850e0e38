"""Shares batches out through joblib, and keeps what is done if a worker or the user gives up."""

from __future__ import annotations

import numbers
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from functools import partial
from typing import Any

from ..engine.initial import Given
from ..engine.interrupts import Interrupts
from ..engine.progress import Bar
from ..engine.reuse import driver_for_batches, release
from ..errors import ModelError, SimulationError
from ..structure.levels import Indices
from .job import CutShort, Job, Results, Tables

ATTEMPTS = 3
"""At a batch whose worker dies."""
PARTS = 32
"""The least number of batches for each worker, so that all end at about the same time."""
SECONDS = 0.1
"""Of a worker's batch. Ctrl-C waits for two of them, since one more is sent ahead."""


def run_batches(
    job: Job, replications: Indices, n_jobs: int | None, tables: Tables, points: Indices
) -> Iterator[Results]:
    """The runs in order, each at its point of `tables`. Ctrl-C may raise `CutShort`."""
    import joblib

    def given(rows: slice) -> Given:
        return {
            path: [table[places[points[rows]]] for table, places in steps]
            for path, steps in tables.items()
        }

    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise ModelError(f"n_jobs is a number of workers, or -1 for all cores, not {n_jobs!r}.")
    total, workers = len(replications), joblib.effective_n_jobs(n_jobs)
    most = job.most_runs
    with Bar(job.settings.progress, total=total, unit="run") as bar:
        if min(workers, total) > 1:
            most = min(most, total // (PARTS * workers) + 1)
            yield from _Workers(job, replications, given, most).results(min(workers, total), bar)
            return

        def show(before: int, done: int) -> None:
            bar.show(before + done)

        for first in range(0, total, most):
            rows = slice(first, first + most)
            yield job.run(replications[rows], given(rows), partial(show, first))


class _Workers:
    def __init__(
        self, job: Job, replications: Indices, given: Callable[[slice], Given], most: int
    ) -> None:
        self.job, self.replications, self.given, self.most = job, replications, given, most
        self.done, self.size = 0, 1
        self.early: dict[int, Results] = {}
        """By their first row, the batches that wait for one before them."""
        self.is_stopping = self.has_ended = False

    def results(self, n_jobs: int, bar: Bar) -> Iterator[Results]:
        """On Ctrl-C no more batches are sent, and those under way get a moment to end."""
        deaths = 0
        try:
            with Interrupts(self._stop):
                while self.done < len(self.replications) and not self.is_stopping:
                    try:
                        for results in self._in_order(n_jobs, alone=deaths == ATTEMPTS - 1):
                            yield results
                            deaths = 0
                            bar.show(self.done)
                    except BrokenExecutor as error:
                        if (deaths := deaths + 1) >= ATTEMPTS:
                            raise self._gave_up() from error
            if self.is_stopping:
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            raise CutShort(*self._beyond_gaps()) from None
        finally:
            self.has_ended = True

    def _stop(self) -> None:
        self.is_stopping = True

    def _in_order(self, n_jobs: int, alone: bool) -> Iterator[Results]:
        """Machine code holds no GIL, so threads serve wherever the runs need no Python.

        The next run may go `alone`, since a later one may be what kills the workers before it ends.
        """
        import joblib

        job, self.early = self.job, {}
        needs_python = job.settings.compiled is False or job.program.calls_python
        prefer = "processes" if needs_python else "threads"
        active = joblib.parallel.get_active_backend(prefer=prefer)[0]
        # "multiprocessing" holds all results back, and waits for ever for a dead worker.
        backend = None if active.supports_return_generator else "loky"
        if job.settings.compiled is True:
            release(driver_for_batches(job.starts, job.settings))  # compiles, so no worker has to
        between: Callable[[int], object] = self._go_on
        if not getattr(active, "uses_threads", False):
            between, _ = int, job.pickled  # joblib would hide why that fails
        calls = (
            joblib.delayed(_work)(
                os.getpid(), rows.start, job, self.replications[rows], self.given(rows), between
            )
            for rows in ([slice(self.done, self.done + 1)] if alone else self._slices(self.done))
        )
        options = {"return_as": "generator_unordered", "batch_size": 1, "prefer": prefer}
        for first, results, pace in joblib.Parallel(n_jobs, backend, **options)(calls):
            self.early[first], self.size = results, int(SECONDS * pace) + 1
            self.is_stopping |= not pace
            while self.done in self.early:
                results = self.early.pop(self.done)
                self.done += len(results.status)
                yield results

    def _slices(self, first: int) -> Iterator[slice]:
        """They grow slowly, since the first runs may be quicker than the rest."""
        while first < len(self.replications) and not self.is_stopping:
            size = min(self.most, self.size, first // 8 + 1)
            yield slice(first, first + size)
            first += size

    def _go_on(self, _: int) -> None:
        """Nothing else can stop a thread."""
        if self.has_ended:
            raise CancelledError

    def _beyond_gaps(self) -> Iterator[Results]:
        """A run that is missing stands as a failure, so that the later ones keep their numbers."""
        for first, results in sorted(self.early.items()):
            if len(results.status):
                yield from (self.job.unfinished(self.replications[self.done : first]), results)
                self.done = first + len(results.status)

    def _gave_up(self) -> SimulationError:
        return SimulationError(
            f"a worker process died {ATTEMPTS} times, at replication "
            f"{self.replications[self.done]}. It may have run out of memory, or "
            "crashed in a function of yours. Try fewer n_jobs. `.ensembles` of this "
            "exception holds the replications so far."
        )


def _work(parent: int, first: int, job: Job, *batch: Any) -> tuple[int, Results, float]:
    """With the runs per second, or 0 if the batch was cut short."""
    if os.getpid() != parent and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a terminal sends it to the workers too
    began = time.perf_counter()
    try:
        results = job.run(*batch)
    except CutShort as cut:
        return first, cut.args[0], 0.0
    except CancelledError:  # joblib would format it, which upsets Python 3.11's parser in others
        return first, job.unfinished(batch[0][:0]), 0.0
    return first, results, len(results.status) / (time.perf_counter() - began)

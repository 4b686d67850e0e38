"""Shares batches out through joblib, and keeps what is done if a worker or the user gives up."""

from __future__ import annotations

import numbers
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from functools import partial

from ..engine.initial import Given
from ..engine.progress import Bar
from ..engine.reuse import driver_for_batches, release
from ..errors import ModelError, SimulationError
from ..structure.levels import Indices
from .job import CutShort, Job, Results

ATTEMPTS = 3
"""At a batch whose worker dies."""
MOST_RUNS, MOST_NUMBERS = 20_000, 4_000_000
"""Of a batch."""
PARTS = 32
"""The least number of batches for each worker, so that all end at about the same time."""


def run_batches(
    job: Job, replications: Indices, given: Callable[[slice], Given], n_jobs: int | None
) -> Iterator[Results]:
    """The runs in order. `given` has the values for some of them. Ctrl-C may cut the last batch."""
    import joblib

    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise ModelError(f"n_jobs is a number of workers, or -1 for all cores, not {n_jobs!r}.")
    total, workers = len(replications), joblib.effective_n_jobs(n_jobs)
    most = max(min(MOST_RUNS, MOST_NUMBERS // job.width), 1)
    with Bar(job.settings.progress, total=total, unit="run") as bar:
        if workers > 1:
            most = min(most, total // (PARTS * workers) + 1)
            yield from _shared(job, replications, given, n_jobs, most, bar)
            return

        def show(before: int, done: int) -> None:
            bar.show(before + done)

        for first in range(0, total, most):
            rows = slice(first, first + most)
            try:
                yield job.run(replications[rows], given(rows), partial(show, first))
            except CutShort as cut:
                yield cut.args[0]
                raise


def _shared(
    job: Job,
    replications: Indices,
    given: Callable[[slice], Given],
    n_jobs: int | None,
    most: int,
    bar: Bar,
) -> Iterator[Results]:
    """Machine code holds no GIL, so threads serve wherever the runs need no Python."""
    import joblib

    prefer = (
        "processes" if job.settings.compiled is False or job.program.calls_python else "threads"
    )
    active = joblib.parallel.get_active_backend(prefer=prefer)[0]
    # The backend "multiprocessing" holds all results back, and waits for ever for a dead worker.
    backend = None if active.supports_return_generator else "loky"
    if job.settings.compiled is True:
        release(driver_for_batches(job.starts, job.settings))  # compiles, so no worker has to
    ended = threading.Event()

    def go_on(_: int) -> None:
        """Nothing else can stop a thread."""
        if ended.is_set():
            raise CancelledError

    extra = [go_on] * getattr(active, "uses_threads", False)
    done = deaths = 0
    try:
        while done < len(replications):
            parallel = joblib.Parallel(
                n_jobs, backend, return_as="generator", batch_size=1, prefer=prefer
            )
            calls = (
                joblib.delayed(Job.run)(job, replications[rows], given(rows), *extra)
                for rows in _slices(done, len(replications), most)
            )
            try:
                for results in parallel(calls):
                    yield results
                    done, deaths = done + len(results.status), 0
                    bar.show(done)
            except BrokenExecutor as error:
                if (deaths := deaths + 1) == ATTEMPTS:
                    raise SimulationError(
                        f"a worker process died {ATTEMPTS} times, at replication "
                        f"{replications[done]} or soon after. It may have run out of memory, or "
                        "crashed in a function of yours. Try fewer n_jobs. `.ensembles` of this "
                        "exception holds the replications so far."
                    ) from error
    finally:
        ended.set()


def _slices(first: int, end: int, most: int) -> Iterator[slice]:
    """Ctrl-C loses the batches that workers hold, so theirs stay small beside what is done."""
    while first < end:
        size = min(most, first // 8 + 1)
        yield slice(first, first + size)
        first += size

"""Shares batches out through joblib, and keeps what is done if a worker or the user gives up."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor

from ..engine.driver import Driver
from ..engine.initial import BadDraw
from ..engine.options import ShowProgress
from ..engine.progress import Bar
from ..errors import ModelError, SimulationError
from .batch import Batch, CutShort, Job
from .tally import Tally

ATTEMPTS = 3
"""At a batch whose worker dies."""


def run_batches(
    goals: list[tuple[Tally, int]], n_jobs: int | None, progress: ShowProgress, parts: int = 32
) -> Iterator[tuple[Tally, Batch]]:
    """The runs that bring each tally to its goal, in order. Ctrl-C may cut the last batch."""
    import joblib

    if n_jobs is not None and not (isinstance(n_jobs, numbers.Integral) and n_jobs):
        raise ModelError(f"n_jobs is a number of processes, or -1 for all cores, not {n_jobs!r}.")
    # The backend "multiprocessing" holds all results back, and waits for ever for a dead worker.
    backend = None if joblib.parallel.get_active_backend()[0].supports_return_generator else "loky"
    is_shared = joblib.effective_n_jobs(n_jobs) > 1
    tasks = [
        (tally, some) for tally, goal in goals for some in tally.ranges(goal, parts, is_shared)
    ]
    job = goals[0][0].job
    if job.settings.compiled is True:
        with contextlib.suppress(BadDraw):
            Driver(job.program, job.settings)  # compiles here, so that no worker has to
    place = runs = deaths = 0
    with Bar(progress, total=sum(len(some) for _, some in tasks), unit="run") as bar:
        while place < len(tasks):
            parallel = joblib.Parallel(n_jobs, backend, return_as="generator", batch_size=1)
            calls = [joblib.delayed(Job.run)(tally.job, some) for tally, some in tasks[place:]]
            try:
                for batch in parallel(calls):
                    tally, some = tasks[place]
                    yield tally, batch
                    place, runs, deaths = place + 1, runs + len(some), 0
                    bar.show(runs)
            except CutShort as cut:
                if not is_shared:  # a worker's batch need not be the next in order
                    yield tasks[place][0], cut.args[0]
                raise
            except BrokenExecutor as error:
                if (deaths := deaths + 1) == ATTEMPTS:
                    raise SimulationError(
                        f"a worker process died {ATTEMPTS} times, at replication "
                        f"{tasks[place][1].start} or soon after. It may have run out of memory, or "
                        "crashed in a function of yours. Try fewer n_jobs. `.ensembles` of this "
                        "exception holds the replications so far."
                    ) from error

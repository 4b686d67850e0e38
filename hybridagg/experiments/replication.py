"""`replicate` and `sweep`: many runs of one lowered model, shared out by joblib."""

from __future__ import annotations

import contextlib
import itertools
import numbers
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..engine.driver import Driver
from ..engine.initial import BadDraw
from ..engine.options import Options, ShowProgress
from ..engine.progress import DELAY
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError
from ..model.aggregate import Aggregate
from ..model.numbers import as_finite
from ..model.scheme import Scheme
from ..results.ensemble import Ensemble, Sweep
from ..simulation import check_until
from .batch import Batch, Job
from .tally import Tally


def replicate(
    model: Aggregate | Scheme,
    n: int,
    until: float,
    *,
    n_jobs: int | None = None,
    t_eval: ArrayLike | None = None,
    precision: float | Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Ensemble:
    """Run `model` `n` times, each with its own draws. The other keywords are those of `simulate`.

    Replication i is the same alone, in a batch and on any number of workers.

    Parameters
    ----------
    n_jobs
        Processes, as joblib counts them. `joblib.parallel_config` can choose another backend.
    t_eval
        Times at which to take `mean_path` and `sd_path`. A run that has stopped keeps its state.
    precision
        Go on past `n` until the 95% interval reaches no further than this from the mean: for each
        path of a dict, or else for every measure, or in a model without any for every state.
    record
        A list of paths limits the columns to those. No run keeps its events or trajectory.

    >>> import hybridagg as ha
    >>> counter = ha.Aggregate("counter")
    >>> n = counter.state("n", 0)
    >>> counter.at_rate(2, jump={n: n + 1})
    >>> row = ha.replicate(counter, 200, until=5, seed=1).summary().loc["n"]
    >>> bool(row["low"] < 10 < row["high"])
    True
    """
    (ensemble,) = _study(model, [Settings.of(options)], n, until, n_jobs, t_eval, precision)
    return ensemble


def sweep(
    model: Aggregate | Scheme,
    values: Mapping[str, Iterable[Any]],
    until: float,
    n: int = 1,
    *,
    n_jobs: int | None = None,
    t_eval: ArrayLike | None = None,
    precision: float | Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """`replicate` at every combination of `values`, which are by path of a parameter or state.

    Replication i has the same draws at every point, so differences are sharper than the points.

    >>> import hybridagg as ha
    >>> cart = ha.Aggregate("cart")
    >>> cart.flow({cart.state("x", 0): cart.parameter("speed", 1)})
    >>> ha.sweep(cart, {"speed": [1, 2, 3]}, until=10).frame["x"].tolist()
    [10.0, 20.0, 30.0]
    """
    if not isinstance(values, Mapping) or not all(
        isinstance(path, str) and isinstance(each, Iterable) and not isinstance(each, str)
        for path, each in values.items()
    ):
        raise ModelError("sweep takes a dict, {path: [value, ...]}.")
    base, paths = Settings.of(options), list(values)
    points = list(itertools.product(*values.values()))
    if not paths or not points:
        raise ModelError("sweep has no values to try. Give each path at least one.")
    variants = [base.with_values(model, dict(zip(paths, point, strict=True))) for point in points]
    return Sweep(paths, points, _study(model, variants, n, until, n_jobs, t_eval, precision))


def _study(
    model: Aggregate | Scheme,
    variants: list[Settings],
    n: int,
    until: float,
    n_jobs: int | None,
    t_eval: ArrayLike | None,
    precision: float | Mapping[str, float] | None,
) -> list[Ensemble]:
    if not isinstance(n, numbers.Integral) or n < 1:
        raise ModelError(f"n must be a whole number of replications, 1 or more, not {n!r}.")
    if variants[0].replication:
        raise ModelError("a study numbers its replications from 0. For others, give another seed.")
    for wanted in precision.values() if isinstance(precision, Mapping) else [precision]:
        if precision is not None and not as_finite(wanted, "precision") > 0:
            raise ModelError(f"precision must be positive, not {wanted!r}.")
    until = check_until(until, variants[0].t0)
    times = [] if t_eval is None else np.unique(np.asarray(t_eval, float)).tolist()
    if times and not variants[0].t0 <= times[0] <= times[-1] <= until:
        raise ModelError(f"t_eval must lie between {variants[0].t0:g} and until={until:g}.")
    tallies = [Tally(model, settings, until, times) for settings in variants]
    goals = [int(n) if precision is None else max(int(n), 30)] * len(tallies)
    try:
        while tasks := [
            (tally, some)
            for tally, goal in zip(tallies, goals, strict=True)
            for some in tally.ranges(goal)
        ]:
            for (tally, _), batch in zip(
                tasks, run_batches(tasks, n_jobs, variants[0].progress), strict=True
            ):
                tally.add(batch)
            goals = goals if precision is None else [tally.needed(precision) for tally in tallies]
    except KeyboardInterrupt:
        interrupted = Interrupted("`.ensembles` of this exception holds the replications so far")
        interrupted.ensembles = [tally.ensemble() for tally in tallies if tally.count]
        raise interrupted from None
    ensembles = [tally.ensemble() for tally in tallies]
    failed = [each.failures for each in ensembles if len(each.failures)]
    if failed:
        first = failed[0].iloc[0]
        warnings.warn(
            f"{sum(map(len, failed)):,} replications failed, and are left out of every statistic; "
            f"see .failures. The first is number {first['replication']} of seed {first['seed']}: "
            f"{first['cause']}",
            stacklevel=3,
        )
    return ensembles


def run_batches(
    tasks: list[tuple[Tally, range]], n_jobs: int | None, progress: ShowProgress
) -> Iterator[Batch]:
    import joblib

    job = tasks[0][0].job
    parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
    if job.settings.compiled is True:
        with contextlib.suppress(BadDraw):
            Driver(job.program, job.settings)  # compiles here, so that no worker has to
    began, bar, done = time.perf_counter(), None, 0
    try:
        for batch in parallel(joblib.delayed(Job.run)(tally.job, some) for tally, some in tasks):
            done += len(batch.columns["status"])
            if bar is None and (
                progress is True or (progress and time.perf_counter() - began > DELAY)
            ):
                from tqdm.auto import tqdm

                bar = tqdm(total=sum(len(some) for _, some in tasks), initial=done, unit="run")
            if bar is not None:
                bar.update(done - bar.n)
            yield batch
    finally:
        if bar is not None:
            bar.close()

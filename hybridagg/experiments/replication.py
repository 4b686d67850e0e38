"""`replicate` and `sweep`: many runs of one lowered model, shared out by joblib."""

from __future__ import annotations

import itertools
import math
import numbers
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..engine.options import Options
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError, SimulationError
from ..model.aggregate import Aggregate
from ..model.numbers import as_finite, as_floats
from ..model.scheme import Scheme
from ..model.sizes import POINTS, RUNS, VALUES
from ..model.values import by_path
from ..results.ensemble import Ensemble, Sweep
from ..simulation import check_until
from .tally import Tally
from .workers import run_batches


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
    _check_runs(n, 1)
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
    axes = [POINTS.listed(each, "the sweep") for each in values.values()]
    POINTS.check(math.prod(map(len, axes)), "the sweep")
    _check_runs(n, math.prod(map(len, axes)))
    points = list(itertools.product(*axes))
    if not paths or not points:
        raise ModelError("sweep has no values to try. Give each path at least one.")
    variants = [base.with_values(model, dict(zip(paths, point, strict=True))) for point in points]
    return Sweep(paths, points, _study(model, variants, n, until, n_jobs, t_eval, precision))


def _check_runs(n: int, points: int) -> None:
    if not isinstance(n, numbers.Integral) or n < 1:
        raise ModelError(f"n must be a whole number of replications, 1 or more, not {n!r}.")
    RUNS.check(int(n) * points, "the study")


def _study(
    model: Aggregate | Scheme,
    variants: list[Settings],
    n: int,
    until: float,
    n_jobs: int | None,
    t_eval: ArrayLike | None,
    precision: float | Mapping[str, float] | None,
) -> list[Ensemble]:
    if variants[0].replication:
        raise ModelError("a study numbers its replications from 0. For others, give another seed.")
    if hasattr(precision, "to_dict"):
        precision = by_path(precision, "precision")
    for wanted in precision.values() if isinstance(precision, Mapping) else [precision]:
        if precision is not None and not as_finite(wanted, "precision") > 0:
            raise ModelError(f"precision must be positive, not {wanted!r}.")
    until = check_until(until, variants[0].t0)
    times = [] if t_eval is None else np.unique(as_floats(t_eval, "t_eval")).tolist()
    if times and not variants[0].t0 <= times[0] <= times[-1] <= until:
        raise ModelError(f"t_eval must lie between {variants[0].t0:g} and until={until:g}.")
    first = Tally(model, variants[0], until, times)
    VALUES.check(len(variants) * (int(n) + 3 * len(times)) * first.job.n_columns(), "the study")
    tallies = [first, *(Tally(model, settings, until, times) for settings in variants[1:])]
    goals = [int(n) if precision is None else max(int(n), 30)] * len(tallies)
    try:
        while left := [
            pair for pair in zip(tallies, goals, strict=True) if pair[0].count < pair[1]
        ]:
            for tally, batch in run_batches(left, n_jobs, variants[0].progress):
                tally.add(batch)
            goals = goals if precision is None else [tally.needed(precision) for tally in tallies]
        ensembles = [tally.ensemble() for tally in tallies]
    except KeyboardInterrupt:
        interrupted = Interrupted("`.ensembles` of this exception holds the replications so far")
        interrupted.ensembles = [tally.ensemble() for tally in tallies if tally.count]
        raise interrupted from None
    except SimulationError as error:
        error.ensembles = [tally.ensemble() for tally in tallies if tally.count]
        raise
    failed = [each.failures for each in ensembles if len(each.failures)]
    if failed:
        row = failed[0].iloc[0]
        warnings.warn(
            f"{sum(map(len, failed)):,} replications failed, and are left out of every statistic; "
            f"see .failures. The first is number {row['replication']} of seed {row['seed']}: "
            f"{row['cause']}",
            stacklevel=3,
        )
    return ensembles

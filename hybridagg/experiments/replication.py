"""`replicate` and `sweep`: many runs of one lowered model, shared out by joblib."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..engine.limits import program_for_values
from ..engine.options import Options
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError, SimulationError
from ..lazy import pd
from ..model.aggregate import Aggregate
from ..model.numbers import as_count, as_floats
from ..model.scheme import Scheme
from ..model.sizes import RUNS, VALUES
from ..program.program import program_for, revisions_of
from ..results.ensemble import Ensemble
from ..results.run import Run
from ..results.sweeps import Design, Sweep
from ..simulation import check_until, run_with
from .designs import Values, design_of
from .job import CutShort, Job
from .precision import FEWEST, Precision
from .tally import Tally
from .workers import run_batches

_KEYWORDS = ("n", "n_jobs", "t_eval", "precision")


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
        Workers, as joblib counts them: threads for machine code, and processes where the runs call
        Python. `joblib.parallel_config` can choose another backend.
    t_eval
        Times at which to keep the states, for `at`, `mean_path`, `sd_path` and `quantile_path`.
        A run that has stopped keeps its state.
    parameters, initial
        A value may be a draw, such as `ha.lognormal(0, 0.3)`, which is made anew for each run.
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
    settings = Settings.of(options, "replicate", _KEYWORDS)
    return _study(model, settings, {}, n, until, n_jobs, t_eval, precision).ensembles[0]


def sweep(
    model: Aggregate | Scheme,
    values: Values | pd.DataFrame,
    until: float,
    n: int = 1,
    *,
    n_jobs: int | None = None,
    t_eval: ArrayLike | None = None,
    precision: float | Mapping[str, float] | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """`replicate` at many points, which give values by path of a parameter or an initial state.

    A dict of lists stands for every combination. A DataFrame has a point in each row, and a list
    has a dict for each.

    Replication i has the same draws at every point, so differences are sharper than the points.

    >>> import hybridagg as ha
    >>> cart = ha.Aggregate("cart")
    >>> cart.flow({cart.state("x", 0): cart.parameter("speed", 1)})
    >>> ha.sweep(cart, {"speed": [1, 2, 3]}, until=10).frame["x"].tolist()
    [10.0, 20.0, 30.0]
    """
    settings = Settings.of(options, "sweep", _KEYWORDS)
    design = design_of(values, program_for(model, settings.method, settings.compiled).catalog)
    return _study(model, settings, design, n, until, n_jobs, t_eval, precision)


def _study(
    model: Aggregate | Scheme,
    settings: Settings,
    design: Design,
    n: int,
    until: float,
    n_jobs: int | None,
    t_eval: ArrayLike | None,
    precision: float | Mapping[str, float] | None,
) -> Sweep:
    n_points = max(map(len, design.values()), default=1)
    RUNS.check(as_count(n, "n", 1) * n_points, "the study")
    job = job_for(model, _at_point(model, settings, design, 0), until, t_eval, design)
    columns = job.columns
    width = len(columns.names) + len(columns.events.paths) + 1
    VALUES.check(n_points * (int(n) + 3 * len(job.times)) * width, "the study")
    tables = job.tables(design)
    wanted = None if precision is None else Precision(job, precision)
    replay = functools.partial(_replay, model, revisions_of(model), settings, design, job.until)
    tally, goals = Tally(job, n_points), np.full(n_points, max(n, FEWEST) if wanted else n)

    try:
        while (goals > tally.sizes).any():
            points, replications = tally.plan(goals)
            for results in run_batches(job, replications, n_jobs, tables, points):
                tally.add(results)
            tally.count_points()
            goals = wanted.goals(tally) if wanted else goals
        found = tally.sweep(design, replay)
    except KeyboardInterrupt as cut:
        for results in cut.args if isinstance(cut, CutShort) else ():
            tally.add(results)
        ensembles = tally.sweep(design, replay).ensembles
        raise Interrupted("the replications so far", ensembles=ensembles) from None
    except SimulationError as error:
        error.ensembles = tally.sweep(design, replay).ensembles
        raise
    for first in tally.failures[:1]:
        warnings.warn(
            f"{len(tally.failures):,} replications failed, and are left out of every statistic; "
            f"see .failures. The first is number {first.replication} of seed {first.seed}: "
            f"{first.cause}",
            stacklevel=3,
        )
    return found


def job_for(
    model: Aggregate | Scheme,
    settings: Settings,
    until: float,
    t_eval: ArrayLike | None,
    design: Design | None = None,
) -> Job:
    if settings.replication:
        raise ModelError("a study numbers its replications from 0. For others, give another seed.")
    until = check_until(until, settings.t0)
    times = [] if t_eval is None else np.unique(as_floats(t_eval, "t_eval")).tolist()
    if times and not settings.t0 <= times[0] <= times[-1] <= until:
        raise ModelError(f"t_eval must lie between {settings.t0:g} and until={until:g}.")
    listed = settings.record if isinstance(settings.record, list) else None
    program = program_for_values(model, settings, design)
    job = Job(program, replace(settings.lasting(until), record=False), until, times, listed)
    VALUES.check(job.width, "each run, with that t_eval,")
    return job


def _at_point(model: Aggregate | Scheme, settings: Settings, design: Design, k: int) -> Settings:
    return settings.with_values(model, {path: each.item(k) for path, each in design.items()})


def _replay(
    model: Aggregate | Scheme,
    revisions: tuple[int, ...],
    settings: Settings,
    design: Design,
    until: float,
    point: int,
    number: int,
) -> Run:
    if revisions_of(model) != revisions:
        raise ModelError(
            f"{model.name!r} has changed since the study, so it would give another run. "
            "Replicate it anew."
        )
    settings = _at_point(model, settings, design, point)
    return run_with(model, until, replace(settings, record=True, replication=number))

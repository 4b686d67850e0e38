"""Judges exact claims about a random model by replications, at a stated false-alarm rate."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine.settings import Settings
from ..errors import ModelError, SimulationError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..results.report import Check
from ..simulation import Simulation
from .replication import run_batches
from .tally import Tally

PILOT, FEWEST, MOST = 8, 40, 400_000
AIM = 0.01
"""Replications go on until every bound is this fraction of its value, ..."""
WORK = {True: 8e7, False: 5e5}
"""... or until they have taken so many steps and firings: compiled, and interpreted."""
GRID_BIAS = 0.01
"""The share of a value that the step `dt` of a noisy model may cost."""


class Claim(NamedTuple):
    sort: str
    """"mean" or "variance" of a state, "long-run mean", "long-run variance", or "measure"."""
    path: str
    exact: Callable[[float], float]


def judge(
    model: Aggregate | Scheme,
    until: float,
    claims: list[Claim],
    settings: Settings,
    n: int | None,
    false_alarm: float,
    n_jobs: int | None,
    warmup_given: bool,
) -> tuple[str, list[Check]]:
    """The pilot only sets the number of replications, so that number cannot favour the verdict."""
    if n is not None and n < 2:
        raise ModelError(f"a random model needs at least 2 replications, not n={n!r}.")
    length = until - settings.t0
    if not warmup_given and _settles(model, claims):
        settings = replace(settings, warmup=length / 4)
    lasting = any(claim.sort.startswith("long-run") for claim in claims)
    times = (
        settings.t0 + length * (np.linspace(0.25, 1, 200) if lasting else np.array([0.1, 0.4, 1]))
    ).tolist()
    times[-1] = until
    targets = _targets(claims, times)
    settings = replace(settings, record=sorted({claim.path for claim in claims}))
    level = false_alarm / len(targets)

    def checks(replications: range) -> list[Check]:
        tally = Tally(model, settings, until, times)
        tally.count, samples = replications.start, []
        tasks = [(tally, some) for some in tally.ranges(replications.stop, 32 if n_jobs else 2)]
        for batch in run_batches(tasks, n_jobs, settings.progress):
            for failure in batch.failures:
                raise SimulationError(
                    f"replication {failure.replication} of seed {failure.seed} failed "
                    f"{failure.cause}"
                )
            samples.append([sample(batch) for _, _, sample in targets])
        slack = GRID_BIAS if tally.job.settings.dt else 1000 * settings.rtol
        return [
            _check(label, exact, np.concatenate(values), level, slack)
            for (label, exact, _), *values in zip(targets, *samples, strict=True)
        ]

    if n is None:
        affordable = int(
            WORK[settings.compiled] / (_work(model, until, settings) + 20 * len(times))
        )
        pilot = min(max(affordable // 20, PILOT), 1000)
        shares = [
            check.bound / abs(float(check.exact))
            for check in checks(range(MOST, MOST + pilot))
            if check.exact
        ]
        wanted = pilot * (np.nanmax([*shares, 0.0]) / AIM) ** 2
        n = int(max(min(wanted, affordable, MOST), min(max(affordable, FEWEST), 1000)))
    basis = (
        f"over {n:,} replications of seed {settings.seed}, at a false-alarm rate of {false_alarm:g}"
    )
    return basis + f", after a warm-up of {settings.warmup:g}" * bool(settings.warmup), checks(
        range(n)
    )


def _settles(model: Aggregate | Scheme, claims: list[Claim]) -> bool:
    """Whether there are measures, and all are of a sort that has a long-run value."""
    holders: list[Any] = [
        model.holder(claim.path) if isinstance(model, Scheme) else (model, claim.path)
        for claim in claims
        if claim.sort == "measure"
    ]
    return bool(holders) and all(
        holder.measures[name].stat in ("mean", "rate", "variance") for holder, name in holders
    )


def _targets(
    claims: list[Claim], times: list[float]
) -> list[tuple[str, float, Callable[[Any], Any]]]:
    """Each is a label, a value, and a way to get one unbiased estimate from each replication."""
    means = {claim.path: claim.exact for claim in claims if claim.sort.endswith("mean")}

    def target(claim: Claim, label: str, time: float, columns: slice) -> Any:
        centre = means[claim.path](time) if claim.sort.endswith("variance") else None

        def sample(batch: Any) -> Any:
            if claim.sort == "measure":
                return batch.columns[claim.path]
            values = batch.paths[claim.path][:, columns]
            return (values if centre is None else (values - centre) ** 2).mean(axis=1)

        return label, claim.exact(time), sample

    found = []
    for claim in claims:
        label = claim.path if claim.sort == "measure" else f"{claim.sort} of {claim.path}"
        if claim.sort in ("mean", "variance"):
            found += [
                target(claim, f"{label} at t={time:.6g}", time, slice(k, k + 1))
                for k, time in enumerate(times)
            ]
        else:
            found.append(target(claim, label, times[-1], slice(None)))
    return found


def _work(model: Aggregate | Scheme, until: float, settings: Settings) -> float:
    simulation = Simulation.of(model, replace(settings, record=False, horizon=until - settings.t0))
    simulation.advance(until)
    return simulation.work


def _check(label: str, exact: float, samples: Any, level: float, slack: float) -> Check:
    """Student's bound, widened on the side where a skewed sample understates its error."""
    from scipy.special import stdtrit

    samples = samples[~np.isnan(samples)]
    n = len(samples)
    if n < 2:
        return Check(label, exact, math.nan, math.nan, math.nan)
    mean, sd, quantile = samples.mean(), samples.std(ddof=1), stdtrit(n - 1, 1 - level / 2)
    skew = ((samples - mean) ** 3).mean() / sd**3 if sd > 0 else 0.0
    quantile += abs(skew) * (2 * quantile**2 + 1) / (6 * math.sqrt(n))
    # What has never happened in n runs may still have a chance of about this.
    unseen = math.log(2 / level) / n if not samples.any() else 0.0
    bound = quantile * sd / math.sqrt(n) + unseen + slack * abs(exact)
    return Check(label, exact, float(mean), abs(mean - exact), float(bound))

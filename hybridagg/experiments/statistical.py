"""Judges exact claims about a random model by replications, at a stated false-alarm rate."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sympy import Rational

from ..analytic.system import exact as fraction
from ..engine.settings import Settings
from ..errors import NotSolvable, SimulationError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..model.sizes import RUNS
from ..results.report import Check
from ..simulation import Simulation
from .evidence import Evidence, Row
from .replication import job_for
from .workers import run_batches

PILOT, FEWEST, MOST = 8, 40, 400_000
AIM = 0.01
"""Replications go on until every bound is this fraction of its value, ..."""
WORK = {True: 8e7, False: 5e5}
"""... or until they have taken so many steps and firings: compiled, and interpreted."""
EARLY, LATER, LASTING = (0, 0.001, 0.01), (0.1, 0.4, 1), [Rational(k, 264) for k in range(66, 265)]
"""Shares of the run: where only means are compared, where variances are too, and the long run."""


class Claim(NamedTuple):
    sort: str
    """A state's "mean" or "variance", perhaps after "long-run "; "measure"; or "passage"."""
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
    RUNS.check(n or 0, "the study")
    length = until - settings.t0
    if not warmup_given and _settles(model, claims):
        settings = replace(settings, warmup=length / 4)
    settings = replace(
        settings, record=sorted({claim.path for claim in claims if claim.sort != "passage"})
    )
    times, rows = _plan(model, claims, settings, until)
    level, job = false_alarm / len(rows), job_for(model, settings, until, times)

    def checks(replications: range) -> list[Check]:
        evidence = Evidence(rows, settings.lasting(until))
        for results in run_batches(job, np.array(replications), n_jobs, {}, np.zeros(0, int)):
            for failure in results.failures:
                raise SimulationError(
                    f"replication {failure.replication} of seed {failure.seed} failed "
                    f"{failure.cause}"
                )
            evidence.add(job.columns, results)
        return evidence.checks(level)

    if n is None:
        affordable = int(
            WORK[settings.compiled is True] / (_work(model, until, settings) + 20 * len(times))
        )
        pilot = min(max(affordable // 20, PILOT), 1000)
        shares = [
            check.bound / abs(row.exact)
            for row, check in zip(rows, checks(range(MOST, MOST + pilot)), strict=True)
            if row.exact and not row.is_early
        ]
        wanted = pilot * (np.nanmax([*shares, 0.0]) / AIM) ** 2
        n = int(max(min(wanted, affordable, MOST), min(max(affordable, FEWEST), 1000)))
    basis = f"over {n:,} replications of seed {settings.seed}"
    basis += f", at a false-alarm rate of {false_alarm:g}"
    basis += f", after a warm-up of {settings.warmup:g}" * bool(settings.warmup)
    return basis, checks(range(n))


def _stat(model: Aggregate | Scheme, path: str) -> str:
    holder, name = model.holder(path)
    assert isinstance(holder, Aggregate)
    return str(holder.measures[name].stat)


def _settles(model: Aggregate | Scheme, claims: list[Claim]) -> bool:
    """Whether there are measures, and all are of a sort that has a long-run value."""
    stats = {_stat(model, claim.path) for claim in claims if claim.sort == "measure"}
    return bool(stats) and stats <= {"mean", "rate", "variance"}


def _plan(
    model: Aggregate | Scheme, claims: list[Claim], settings: Settings, until: float
) -> tuple[list[float], list[Row]]:
    """The times to record, and the rows that read them."""
    t0, length = fraction(settings.t0), fraction(until) - fraction(settings.t0)

    def times_at(shares: Iterable[float]) -> list[float]:
        return [float(t0 + length * fraction(share)) for share in shares]

    early, later = times_at(EARLY), times_at(LATER)
    lasting = times_at(LASTING) if any(x.sort.startswith("long-run") for x in claims) else []
    halfway = (settings.t0 + settings.warmup + until) / 2
    times = sorted({*early, *later, *lasting, min(halfway, until)})
    column = {time: k for k, time in enumerate(times)}
    known = {(sort.removeprefix("long-run "), path): exact for sort, path, exact in claims}

    def row(claim: Claim, label: str, read: list[float]) -> Row:
        (sort, path, exact), time = claim, read[-1]
        centre = known["mean", path](time) if sort.endswith("variance") else None
        is_certain = ("variance", path) in known and known["variance", path](time) == 0
        return Row(label, exact(time), path, [column[x] for x in read], centre, is_certain)

    rows = []
    for claim in claims:
        label = f"{claim.sort} of {claim.path}"
        if claim.sort == "passage":
            rows.append(Row(claim.path, claim.exact(until), claim.path, [-1], None, False))
        elif claim.sort == "measure":
            twice = settings.warmup and halfway < until and _stat(model, claim.path) == "variance"
            rows.append(row(claim, claim.path, [halfway, until] if twice else [until]))
        elif claim.sort.startswith("long-run"):
            rows.append(row(claim, label, lasting))
        else:
            for time in early if claim.sort == "mean" else ():
                with suppress(NotSolvable):  # a formula may be 0/0 at the start
                    first = row(claim, f"{label} at t={time:.6g}", [time])
                    rows.append(first._replace(is_early=True))
            rows += [row(claim, f"{label} at t={time:.6g}", [time]) for time in later]
    return times, rows


def _work(model: Aggregate | Scheme, until: float, settings: Settings) -> float:
    simulation = Simulation.of(model, replace(settings.lasting(until), record=False))
    simulation.advance(until)
    return simulation.work

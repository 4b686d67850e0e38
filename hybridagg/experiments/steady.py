"""`steady_state`: long-run measures, with intervals, from one run."""

from __future__ import annotations

from dataclasses import replace
from typing import Unpack

import numpy as np

from ..engine.options import Options
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import ModelError
from ..lazy import pd
from ..model.aggregate import Aggregate
from ..model.numbers import as_within
from ..model.scheme import Scheme
from ..results.values import Measures
from ..simulation import Simulation, check_until

STRETCHES, PASSES = 128, 2
BATCHES = {0.2: 32, 0.45: 16, 0.65: 8}
"""By the most that neighbouring stretches are correlated, the batches that hardly are."""


def steady_state(
    model: Aggregate | Scheme, until: float, *, confidence: float = 0.95, **options: Unpack[Options]
) -> pd.DataFrame:
    """By path, the long-run value of each measure: `mean`, `sd`, `low`, `high` and `n` batches.

    Unless `warmup` is given, a first pass over the run chooses it, by the rule that the rest should
    have the least standard error (MSER). It is the result's `.warmup`, and with that and `.seed`,
    `simulate` gives the same means. A measure by class has a row for each, such as `"wait[2]"`.
    Sums and extremes have no long-run value, and are left out.

    Raises
    ------
    ModelError
        If the run is too short to tell, or a measure does not settle.

    >>> import hybridagg as ha
    >>> lamp = ha.Aggregate("lamp")
    >>> on = lamp.state("on", 0)
    >>> lamp.at_rate(1 + 2 * on, jump={on: 1 - on})
    >>> lamp.measure("lit", on)
    >>> lit = ha.steady_state(lamp, until=2000, seed=1).loc["lit"]
    >>> bool(lit["low"] < 0.25 < lit["high"])
    True
    """
    from scipy.special import stdtrit

    level = (1 + as_within(confidence, "confidence", 1e-9, 1 - 1e-12)) / 2
    settings = Settings.of({"record": False, **options}, "steady_state", ["confidence"])
    settings = replace(settings, horizon=check_until(until, settings.t0) - settings.t0)
    stretches, means = _stretches(model, until, settings)
    for _ in range(0 if "warmup" in options else PASSES):
        cut, least = np.max([_transient(stretches[path]) for path in means or stretches], axis=0)
        if cut > 0:
            left = until - settings.t0 - settings.warmup
            settings = replace(settings, warmup=settings.warmup + float(left * cut / STRETCHES))
            stretches, means = _stretches(model, until, settings)
        if cut == least:
            break
    rows = {}
    for path, values in stretches.items():
        n = _batches(path, values)
        mean, sd = values.mean(), values.reshape(n, -1).mean(axis=1).std(ddof=1)
        reach = stdtrit(n - 1, level) * sd / np.sqrt(n)
        rows[path] = {"mean": mean, "sd": sd, "low": mean - reach, "high": mean + reach, "n": n}
    summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("path")
    summary.warmup, summary.seed = settings.warmup, settings.seed  # type: ignore[attr-defined]
    return summary


def _stretches(
    model: Aggregate | Scheme, until: float, settings: Settings
) -> tuple[dict[str, Vector], list[str]]:
    """What each equal stretch adds to each measure. For a mean over time, that is its own mean.

    For a ratio or a quantile it is the stretch's influence on the whole, which has the right spread
    and none of the bias that its own value would. The list names the whole means and rates, since
    the others show a transient long after it has ended.
    """
    simulation, rows = Simulation.of(model, settings), []
    catalog = simulation.catalog
    fixed = [
        leaf for leaf in range(catalog.level.n_leaves) if leaf not in catalog.level.populations
    ]
    lasting = [
        each
        for each in catalog.everything("statistic", np.array(fixed, np.int64))
        if each.layout.stats[each.name] not in ("sum", "min", "max")
    ]
    if not lasting:
        raise ModelError(f"{model.name!r} has no mean, rate, variance or quantile to measure.")
    paths, order = catalog.labels(lasting)
    for time in np.linspace(settings.t0 + settings.warmup, until, STRETCHES + 1)[1:]:
        simulation.advance(time)
        if simulation.t < time:
            raise ModelError(f"the run stops at t={simulation.t:g}, so it has no steady state.")
        measures = Measures(simulation._snapshot()[0])
        row: dict[str, float] = {}
        values = [value for each in lasting for value in measures._values(each)]
        for path, value in zip(paths, (values[k] for k in order), strict=True):
            is_split = isinstance(value, pd.Series)
            row |= {f"{path}[{k:g}]": x for k, x in value.items()} if is_split else {path: value}
        rows.append(row)
    so_far = pd.DataFrame(rows, columns=[*rows[-1]])
    totals: Matrix = so_far.bfill().to_numpy().T * np.arange(1, STRETCHES + 1)
    totals[so_far.iloc[: STRETCHES // 2].isna().all() & so_far.iloc[-1].notna(), 0] = np.inf
    stats = [each.layout.stats[each.name] for each in lasting for _ in each.leaves]
    means = [x for x, k in zip(paths, order, strict=True) if stats[k] in ("mean", "rate")]
    stretches = dict(zip(so_far.columns, np.diff(totals, prepend=0), strict=True))
    return stretches, [path for path in means if path in stretches]


def _transient(values: Vector) -> tuple[int, int]:
    """The stretches to cut now, and the fewest that leave nearly the least standard error.

    The first is less after a huge transient, whose echo in a ratio only another pass is free of.
    """
    if not np.isfinite(values).all() or _is_constant(values):
        return 0, 0
    errors = np.array([values[k:].var() / (STRETCHES - k) for k in range(STRETCHES // 2)])
    least = int(np.argmax(errors <= 1.1 * errors.min() + (1e-10 * values[-1]) ** 2))
    gaps = np.abs(values - np.median(values[STRETCHES // 2 :]))
    return min(least, int(np.flatnonzero(gaps > gaps.max() / 100)[-1]) + 1), least


def _is_constant(values: Vector) -> bool:
    return bool(np.ptp(values) <= 1e-7 * np.abs(values).max())


def _batches(path: str, values: Vector) -> int:
    if np.isnan(values).all() or (np.isfinite(values).all() and _is_constant(values)):
        return max(BATCHES.values())
    if np.isfinite(values).all():
        gaps = values - values.mean()
        for most, count in BATCHES.items():
            if gaps[1:] @ gaps[:-1] <= most * (gaps @ gaps):
                return count
    raise ModelError(
        f"the run is too short to tell the long-run value of {path!r}, or that does not settle. "
        "Make until ten times as long, and check that no queue grows for ever."
    )

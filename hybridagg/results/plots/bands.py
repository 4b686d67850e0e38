"""Curves of an ensemble over time, each in a band."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from ...errors import ModelError
from ...model.numbers import as_floats
from ..ensemble import Ensemble, matching
from ..estimates import kaplan_meier
from .axes import MOST_CURVES, add_legend, add_title, axes, label_of, label_time, literal, some_of
from .thinning import COLUMNS, draw_thinned, evenly

SHADE = 0.22
MOST_TICKS = 100
Bands = dict[str, tuple[pd.DataFrame, pd.DataFrame]]
"""By label, their lower and upper edges. The widest is first."""


def require_results(ensemble: Ensemble) -> None:
    if len(ensemble.failures) == len(ensemble):
        raise ModelError("every replication failed, so there is nothing to plot. See .failures.")


def plot_bands(
    ensemble: Ensemble, paths: list[str], quantiles: ArrayLike | None, ax: Axes | None
) -> Axes:
    require_results(ensemble)
    mean, bands = _spread(ensemble) if quantiles is None else _percentiles(ensemble, quantiles)
    for path in paths:
        if path in ensemble.frame and path not in mean:
            raise ModelError(f"{path!r} has no mean over time. Use histogram({path!r}).")
    columns = [each for path in paths for each in matching(path, mean, "state", ensemble.name)]
    note = "" if paths else some_of(MOST_CURVES, mean.shape[1], "states")
    columns = columns or list(mean.columns[:MOST_CURVES])
    if not columns:
        raise ModelError(f"{ensemble.name!r} has no state to plot. Use histogram(path).")
    ax, times = axes(ax), mean.index.to_numpy()
    for path in columns:
        middle = mean[path].to_numpy()
        edges = [(low[path].to_numpy(), high[path].to_numpy()) for low, high in bands.values()]
        if len(times) == 1:
            reach = abs(np.array(edges[0]) - middle)
            ax.errorbar(times, middle, reach, fmt="o", capsize=3, label=literal(path))
            continue
        colour = draw_thinned(ax, times, middle, label=literal(path)).get_color()
        starts = evenly(len(times), 2 * COLUMNS)
        for low, high in edges:
            low, high = np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)
            ax.fill_between(times[starts], low, high, color=colour, alpha=SHADE, linewidth=0)
    label_time(ax)
    ax.set_ylabel(label_of(columns))
    ax.margins(x=0)
    add_title(ax, ensemble.name, note)
    count = len(ensemble) - len(ensemble.failures)
    handles = ax.get_legend_handles_labels()[0] if len(columns) <= MOST_CURVES else []
    labels = list(bands)
    labels[-1] += f"\nof {count:,} runs"
    keys = [_band(label, k + 1) for k, label in enumerate(labels)]
    add_legend(ax, [*handles, *keys * (count > 1)], None if quantiles is None else "median")
    return ax


def _spread(ensemble: Ensemble) -> tuple[pd.DataFrame, Bands]:
    mean, sd = ensemble.mean_path, ensemble.sd_path
    return mean, {"mean ± SD": (mean - sd, mean + sd)}


def _percentiles(ensemble: Ensemble, quantiles: ArrayLike) -> tuple[pd.DataFrame, Bands]:
    """They pair up from the outside in, and one that is left over pairs with the median."""
    levels = sorted(set(as_floats(quantiles, "quantiles").ravel().tolist()) - {0.5}) or [0.5]
    if len(levels) % 2:
        levels = sorted([*levels, 0.5])
    table = {q: ensemble.quantile_path(q) for q in [*levels, 0.5]}
    pairs = zip(levels[: len(levels) // 2], levels[::-1], strict=False)
    bands = {f"{100 * a:g} to {100 * b:g}%": (table[a], table[b]) for a, b in pairs}
    return table[0.5], bands


def plot_survival(ensemble: Ensemble, event: str, ax: Axes | None) -> Axes:
    require_results(ensemble)
    table = kaplan_meier(ensemble.first_passage(event))
    times, (chance, low, high, censored) = table.index.to_numpy(), table.to_numpy().T
    # An ensemble does not know its t0. That is 0 unless the times lie far from it.
    start = 0.0 if 0 <= times[0] <= 10 * (np.ptp(times) or times[0]) else times[0]
    kept = evenly(len(times), 2 * COLUMNS)
    t = np.append(start, times[kept])
    y, low, high = (np.append(1.0, each[kept]) for each in (chance, low, high))

    ax = axes(ax, 7, 4)
    (line,) = ax.step(t, y, where="post", label=literal(event))
    colour = line.get_color()
    ax.fill_between(t, low, high, step="post", color=colour, alpha=SHADE, linewidth=0)
    handles = [*ax.get_legend_handles_labels()[0], _band("95% interval")]
    if censored.any():
        ticks = np.flatnonzero(censored)
        ticks = ticks[evenly(len(ticks), MOST_TICKS)]
        label = f"censored ({censored.sum():,.0f} of {ensemble.sound.sum():,})"
        (marks,) = ax.plot(times[ticks], chance[ticks], "|", color=colour, ms=9, label=label)
        handles.insert(-1, marks)
    ax.set(xlabel="t", ylabel=f"P(no {literal(event)} by t)", ylim=(0, 1.02))
    ax.margins(x=0.02)
    add_title(ax, ensemble.name)
    add_legend(ax, handles)
    return ax


def _band(label: str, layers: int = 1) -> Patch:
    return Patch(color="0.3", alpha=1 - (1 - SHADE) ** layers, linewidth=0, label=label)

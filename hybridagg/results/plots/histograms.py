"""How the final values of an ensemble are distributed."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ...engine.recording import Vector
from ...errors import ModelError
from ..ensemble import Bins, Ensemble, matching
from .axes import (
    MOST_CURVES,
    add_legend,
    add_title,
    axes,
    is_whole,
    label_of,
    literal,
    noted,
    some_of,
    whole_ticks,
)
from .bands import require_results

MOST_BINS = 60
FILLED: dict[str, Any] = {"edgecolor": "white", "linewidth": 0.5, "alpha": 0.75}
OUTLINED: dict[str, Any] = {"histtype": "step"}


def plot_histogram(
    ensemble: Ensemble, path: str, t: float | None, bins: Bins, ax: Axes | None
) -> Axes:
    require_results(ensemble)
    if t is not None:
        ensemble = replace(ensemble, frame=ensemble.at(t).assign(status=ensemble.frame["status"]))
    ax = _draw(ensemble, matching(path, ensemble.frame, "result", ensemble.name), bins, ax)
    add_title(ax, ensemble.name, "" if t is None else f"t = {t:g}")
    return ax


def plot_histograms(ensemble: Ensemble, paths: list[str], ax: Axes | None) -> Axes:
    """Their scales differ, so each path has its own panel unless `ax` is given."""
    require_results(ensemble)
    frame, note = ensemble.frame, ""
    groups = [matching(path, frame, "result", ensemble.name) for path in paths]
    if not groups:
        results = frame.loc[:, :"t_end"].drop(columns="t_end")
        numbers = results.select_dtypes("number").dropna(axis=1, how="all").columns
        groups = [[path] for path in numbers[:MOST_CURVES]] or [["t_end"]]
        note = some_of(MOST_CURVES, len(numbers), "results")
    if ax is not None or len(groups) == 1:
        ax = _draw(ensemble, [path for group in groups for path in group], None, ax)
        add_title(ax, ensemble.name, note)
        return ax
    across = 2 if len(groups) in (2, 4) else 3
    down = math.ceil(len(groups) / across)
    figure = plt.figure(figsize=(3.4 * across, 0.4 + 2.4 * down), layout="constrained")
    for k, group in enumerate(groups):
        _draw(ensemble, group, None, figure.add_subplot(down, across, k + 1), with_key=False)
    figure.suptitle(noted(ensemble.name, note))
    return figure.axes[0]


def _draw(
    ensemble: Ensemble, paths: list[str], bins: Bins, ax: Axes | None, with_key: bool = True
) -> Axes:
    table = ensemble.frame.loc[ensemble.sound, list(dict.fromkeys(paths))]
    n_numeric = table.select_dtypes("number").shape[1]
    if 0 < n_numeric < table.shape[1]:
        raise ModelError("modes and numbers cannot share a histogram. Draw them one by one.")
    if not n_numeric:
        counts = table.stack().value_counts().sort_index()
        ax = axes(ax, 6, 4)
        ax.bar([literal(str(name)) for name in counts.index], counts.to_numpy(), alpha=0.75)
    else:
        samples = [values[np.isfinite(values)] for values in table.to_numpy(float).T]
        pooled = np.concatenate(samples)
        if not len(pooled):
            raise ModelError(f"{paths[0]!r} has no finite value in any replication.")
        edges = _edges(pooled) if bins is None else np.histogram_bin_edges(pooled, bins)
        ax = axes(ax, 7, 4)
        alone = len(samples) == 1
        for path, values in zip(table.columns, samples, strict=True):
            label = noted(path, some_of(len(values), len(table), "have a value"), "\n")
            ax.hist(values, edges.tolist(), label=label, **(FILLED if alone else OUTLINED))
        if alone:
            label = f"mean {pooled.mean():.4g}"
            ax.axvline(pooled.mean(), color="0.2", linestyle="--", linewidth=1, label=label)
        whole_ticks(ax.xaxis, is_whole(pooled))
        if (with_key or not alone) and len(samples) <= MOST_CURVES:
            add_legend(ax, ax.get_legend_handles_labels()[0])
    whole_ticks(ax.yaxis)
    ax.set(xlabel=label_of(paths), ylabel="replications")
    return ax


def _edges(values: Vector) -> Vector:
    """Whole numbers get bins that are centred on them, and hold equally many."""
    low, high = values.min(), values.max()
    # Values that differ only by rounding get one bin, between two empty ones.
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        reach = 0.5 if is_whole(values) and abs(low) < 1e6 else 0.05 * abs(low)
        return np.array([low - 3 * reach, low - reach, high + reach, high + 3 * reach])
    count = min(math.ceil(2 * len(values) ** (1 / 3)), MOST_BINS)  # Rice's rule
    if is_whole(values) and high - low < 1e15:
        width = math.ceil((high - low + 1) / max(count, MOST_BINS // 2))
        return np.arange(low - 0.5, high + width, width)
    return np.linspace(low, high, count + 1)

"""A result against the paths that a sweep varies."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from ...engine.recording import Matrix, Vector
from ...errors import ModelError, unknown
from ..ensemble import Ensemble, Sweep, matching
from .axes import MOST_CURVES, add_legend, add_title, axes, is_whole, label_of, literal, whole_ticks
from .bands import SHADE
from .thinning import evenly

MOST_BARS = 25
"""A curve with more points has a band instead."""


def plot_sweep(sweep: Sweep, path: str, x: str, confidence: float, ax: Axes | None) -> Axes:
    first = sweep.ensembles[0]
    if x not in sweep.varied:
        raise unknown("varied path", x, sweep.varied, "the sweep")
    columns = matching(path, first.frame, "result", first.name)
    if first.frame[columns].select_dtypes("number").shape[1] < len(columns):
        raise ModelError(f"{path!r} is not a number, so it has no mean. See .frame.")
    estimates = np.array([_estimates(each, columns, confidence) for each in sweep.ensembles])
    along = sweep.varied.index(x)
    places, names = _places([point[along] for point in sweep.points])
    families: dict[str, list[int]] = {}
    for k, point in enumerate(sweep.points):
        others = [each for each in zip(sweep.varied, point, strict=True) if each[0] != x]
        label = ", ".join(f"{name} = {_text(value)}" for name, value in others)
        families.setdefault(label, []).append(k)

    ax = axes(ax, 7, 4)
    handles: list[Artist] = []
    count = len(families) * len(columns)
    shades = plt.colormaps["viridis"](np.linspace(0, 0.85, count))
    for family, members in families.items():
        rows = np.array(members)[np.argsort(places[members], kind="stable")]
        for k, column in enumerate(columns):
            label = ", ".join(filter(None, (column * (len(columns) > 1 or not family), family)))
            colour = shades[len(handles)] if count > 1 else None
            handles.append(_draw(ax, places[rows], estimates[rows, k], literal(label), colour))
    if names:
        ax.set_xticks(range(len(names)), [*map(literal, names)])
    else:
        whole_ticks(ax.xaxis, is_whole(places))
    interval = f"mean, {100 * confidence:g}% interval" * bool(np.isfinite(estimates[..., 1]).any())
    ax.set(
        xlabel=literal(f"initial {x}" if x in first.frame else x),
        ylabel=label_of(columns) + (f" ({interval})" if interval else ""),
    )
    add_title(ax, first.name)
    if count > 1:
        add_legend(ax, [handles[k] for k in evenly(count, MOST_CURVES)])
    return ax


def _estimates(ensemble: Ensemble, columns: list[str], confidence: float) -> Matrix:
    narrow = replace(ensemble, frame=ensemble.frame[[*columns, "status"]])
    return narrow.summary(confidence)[["mean", "low", "high"]].to_numpy()


def _places(values: list[Any]) -> tuple[Vector, list[str]]:
    """Values that are not numbers, such as arrays, stand side by side under their names."""
    if all(isinstance(value, numbers.Real) and np.isfinite(float(value)) for value in values):
        return np.array(values, float), []
    names = list(dict.fromkeys(map(_text, values)))
    return np.array([names.index(_text(value)) for value in values]), names


def _text(value: object) -> str:
    return f"{float(value):.10g}" if isinstance(value, numbers.Real) else str(value)


def _draw(ax: Axes, x: Vector, estimates: Matrix, label: str, colour: ColorType | None) -> Artist:
    mean, low, high = estimates.T
    few = len(x) <= MOST_BARS
    (line,) = ax.plot(x, mean, marker="o" if few else "", markersize=4, color=colour, label=label)
    if not few:
        ax.fill_between(x, low, high, color=line.get_color(), alpha=SHADE, linewidth=0)
    elif np.isfinite(low).any():
        reach = [mean - low, high - mean]
        ax.errorbar(x, mean, reach, fmt="none", color=line.get_color(), capsize=3, elinewidth=1)
    return line

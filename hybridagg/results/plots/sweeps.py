"""A result against the paths that a sweep varies."""

from __future__ import annotations

import numbers
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.typing import ColorType

from ...engine.recording import Matrix, Vector
from ...errors import ModelError, unknown
from ..ensemble import matching
from ..estimates import summarise
from ..sweeps import Sweep
from .axes import MOST_CURVES, add_legend, add_title, axes, is_whole, label_of, literal, whole_ticks
from .bands import SHADE
from .thinning import evenly

MOST_BARS = 25
"""A curve with more points has a band instead."""
LEAST_SIDE = 3
"""Of a heat map that was not asked for. Two values are clearer as two curves."""


def plot_sweep(
    sweep: Sweep, path: str, x: str | None, y: str | None, confidence: float, ax: Axes | None
) -> Axes:
    runs, design = sweep._runs, sweep._design
    for name in (x, y):
        if name is not None and name not in design:
            raise unknown("varied path", name, design, "the sweep")
    modes = [f"{each}={name}" for each, names in runs.modes.items() for name in names]
    columns = matching(path, [*runs.frame, *modes], "result", runs.name)
    narrow = [each.partition("=")[0] if each in modes else each for each in columns]
    found, summary = summarise(
        runs.frame[[*narrow, "status"]], runs.modes, sweep._sizes, confidence
    )
    if not set(columns) <= set(found):
        remedy = f"Name one mode, as in {found[0]!r}." if found else "See .frame."
        raise ModelError(f"{path!r} is not a number, so it has no mean. {remedy}")
    chosen = [found.index(each) for each in columns]
    estimates = np.stack([summary[k][:, chosen] for k in ("mean", "low", "high")], axis=-1)
    scales = {name: _places(values.tolist()) for name, values in design.items()}
    if x is y is None and len(design) == 2 and len(columns) == 1:
        is_wide = all(len(set(places)) >= LEAST_SIDE for places, _ in scales.values())
        y = sweep.varied[1] if is_wide else None
    x = x or next((name for name in design if name != y), y)
    assert x is not None
    if y is None:
        ax = _curves(sweep, columns, estimates, x, scales[x][0], confidence, ax)
    elif len(columns) > 1 or x == y:
        raise ModelError("a heat map shows one result over two varied paths. Name one of each.")
    else:
        label = label_of(columns) + " (mean)" * bool(sweep._sizes.max() > 1)
        ax = _heat_map(scales[x][0], scales[y][0], estimates[:, 0, 0], label, ax)
    for axis, name in (ax.xaxis, x), (ax.yaxis, y):
        if name is not None:
            places, names = scales[name]
            axis.set_label_text(literal(sweep._name(name)))
            if names:
                axis.set_ticks(range(len(names)), [*map(literal, names)])
            else:
                whole_ticks(axis, is_whole(places))
    add_title(ax, runs.name)
    return ax


def _heat_map(x: Vector, y: Vector, values: Vector, label: str, ax: Axes | None) -> Axes:
    """Points that fill no grid become coloured dots. Other varied paths are averaged over."""
    ax = axes(ax, 6.5, 4.5)
    (xs, across), (ys, up) = (np.unique(each, return_inverse=True) for each in (x, y))
    drawn: ScalarMappable
    if len(xs) * len(ys) <= 2 * len(values):
        cells, size = up * len(xs) + across, len(xs) * len(ys)
        with np.errstate(all="ignore"):
            grid = np.bincount(cells, values, size) / np.bincount(cells, minlength=size)
        drawn = ax.pcolormesh(xs, ys, grid.reshape(len(ys), -1), rasterized=True)
    else:
        drawn = ax.scatter(x, y, np.clip(20_000 / len(x), 1, 36), values, rasterized=True)
    ax.figure.colorbar(drawn, ax=ax, label=label)
    return ax


def _curves(
    sweep: Sweep,
    columns: list[str],
    estimates: Matrix,
    x: str,
    places: Vector,
    confidence: float,
    ax: Axes | None,
) -> Axes:
    families: dict[str, list[int]] = {}
    for k, point in enumerate(sweep.points):
        others = [each for each in zip(sweep.varied, point, strict=True) if each[0] != x]
        label = ", ".join(f"{name} = {_text(value)}" for name, value in others)
        families.setdefault(label, []).append(k)
    ax = axes(ax, 7, 4)
    if len(families) == len(places) > 1:  # no two points differ in `x` alone
        for k, column in enumerate(columns):
            ax.plot(places, estimates[:, k, 0], ".", label=literal(column), rasterized=True)
        ax.set_ylabel(label_of(columns))
        return ax
    handles: list[Artist] = []
    count = len(families) * len(columns)
    shades = plt.colormaps["viridis"](np.linspace(0, 0.85, count))
    for family, members in families.items():
        rows = np.array(members)[np.argsort(places[members], kind="stable")]
        for k, column in enumerate(columns):
            label = ", ".join(filter(None, (column * (len(columns) > 1 or not family), family)))
            colour = shades[len(handles)] if count > 1 else None
            handles.append(_draw(ax, places[rows], estimates[rows, k], literal(label), colour))
    interval = f"mean, {100 * confidence:g}% interval" * bool(np.isfinite(estimates[..., 1]).any())
    ax.set_ylabel(label_of(columns) + (f" ({interval})" if interval else ""))
    if count > 1:
        add_legend(ax, [handles[k] for k in evenly(count, MOST_CURVES)])
    return ax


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

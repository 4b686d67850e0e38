"""Data, the curves fitted to them, and what is left."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from ...lazy import pd
from ..ensemble import matching
from ..values import listed
from .axes import MOST_CURVES, add_legend, add_title, axes, colours, label_of, literal
from .states import MOST_POINTS, draw_curve
from .thinning import one_per_cell

if TYPE_CHECKING:
    from ..run import Run

MOST_DOTS = 2000
"""As vector graphics."""


def plot_fit(
    runs: Mapping[Hashable, Run],
    data: pd.DataFrame,
    residuals: pd.DataFrame,
    paths: Iterable[str],
    ax: Axes | tuple[Axes, Axes] | None,
) -> Axes:
    chosen = [each for path in listed(paths) for each in matching(path, data, "column", "data")]
    columns = chosen or list(data.columns)
    top, bottom = _split(axes(ax, 8, 5)) if ax is None or isinstance(ax, Axes) else ax
    handles = []
    curves = [(key, run, path) for key, run in runs.items() for path in columns]
    for (key, run, path), shade in zip(curves, colours(len(curves)), strict=True):
        layout, name, leaves = run._catalog.select(path, "value")[0][0]
        curve = run._dense.curve(layout, name, int(leaves[0]), MOST_POINTS)
        label = path if key is None else f"{data.index.names[0]} {key}"
        label += f", {path}" * (key is not None and len(columns) > 1)
        line = draw_curve(top, *curve, label=literal(label), color=None if key is None else shade)
        for panel, table in (top, data), (bottom, residuals):
            _draw_dots(panel, table[path] if key is None else table[path].xs(key), line.get_color())
        handles.append(line)
    if len(handles) == 1:
        handles, colour = [], handles[0].get_color()
    else:
        handles, colour = handles * (len(handles) <= MOST_CURVES), "0.3"
    keys = [
        Line2D([], [], color=colour, label="data", linestyle="", marker="o", ms=4, mfc="white"),
        Line2D([], [], color=colour, label="fit"),
    ]
    add_legend(top, [*handles, *keys])
    add_title(top, run._catalog.level.name)
    top.set_ylabel(label_of(columns))
    bottom.axhline(0, color="0.3", linewidth=0.8, zorder=1)
    bottom.set(xlabel="t", ylabel="data − fit")
    bottom.margins(y=0.15)
    reach = max(map(abs, bottom.get_ylim()))
    bottom.set_ylim(-reach, reach)
    return top


def plot_profile(
    heights: pd.Series[float],
    limits: tuple[float, float],
    threshold: float,
    confidence: float,
    ax: Axes | None,
) -> Axes:
    ax, values = axes(ax, 5.5, 4), heights.index.to_numpy(float)
    ax.plot(values, heights.to_numpy())
    ax.plot(values[heights.argmax()], heights.max(), "o", color="0.2", markersize=4)
    ax.axhline(threshold, color="0.3", linestyle="--", linewidth=0.8)
    low, high = max(limits[0], values[0]), min(limits[1], values[-1])
    label = f"{100 * confidence:g}% interval: {limits[0]:.4g} to {limits[1]:.4g}"
    ax.legend(handles=[ax.axvspan(low, high, alpha=0.12, label=label)], loc="lower center")
    if values[0] > 0 and values[-1] > 50 * values[0]:
        ax.set_xscale("log")
    ax.set(xlabel=literal(str(heights.index.name)), ylabel="profile log-likelihood")
    return ax


def _split(ax: Axes) -> tuple[Axes, Axes]:
    """`ax` keeps the upper three quarters of its place."""
    if (place := ax.get_subplotspec()) is not None:
        grid = place.subgridspec(2, 1, height_ratios=[3, 1], hspace=0.06)
        ax.set_subplotspec(grid[0])
        below = ax.figure.add_subplot(grid[1], sharex=ax)
    else:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom + 0.28 * height, width, 0.72 * height))
        below = ax.figure.add_axes((left, bottom, width, 0.24 * height), sharex=ax)
    ax.tick_params(labelbottom=False)
    return ax, below


def _draw_dots(ax: Axes, values: pd.Series[float], colour: ColorType) -> None:
    known = values.dropna()
    t, y = known.index.to_numpy(float), known.to_numpy(float)
    if len(t) <= MOST_DOTS:
        ax.plot(t, y, "o", color=colour, markersize=4, markerfacecolor="white")
    else:
        points = one_per_cell(t, y, 800, 400)
        ax.plot(*points, ".", color=colour, markersize=1, alpha=0.3, rasterized=True, zorder=1)

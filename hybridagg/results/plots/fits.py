"""Data, the curves fitted to them, and what is left."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from ..ensemble import matching
from ..values import listed
from .axes import MOST_CURVES, add_legend, add_title, axes, label_of, literal
from .states import MOST_POINTS, draw_curve
from .thinning import one_per_cell

if TYPE_CHECKING:
    import pandas as pd

    from ..run import Run

MOST_DOTS = 2000
"""As vector graphics."""


def plot_fit(
    run: Run,
    data: pd.DataFrame,
    residuals: pd.DataFrame,
    paths: Iterable[str],
    ax: Axes | tuple[Axes, Axes] | None,
) -> Axes:
    chosen = [each for path in listed(paths) for each in matching(path, data, "column", "data")]
    columns = chosen or list(data.columns)
    top, bottom = _split(axes(ax, 8, 5)) if ax is None or isinstance(ax, Axes) else ax
    handles = []
    for path in columns:
        layout, name, leaves = run._catalog.select(path, "value")[0][0]
        curve = run._dense.curve(layout, name, int(leaves[0]), MOST_POINTS)
        line = draw_curve(top, *curve, label=literal(path))
        _draw_dots(top, data[path], line.get_color())
        _draw_dots(bottom, residuals[path], line.get_color())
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

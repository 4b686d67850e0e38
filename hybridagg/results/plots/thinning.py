"""No more points than a picture can show, so that a million events draw quickly."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ...engine.recording import Vector
from ...structure.levels import Indices

COLUMNS = 2000
"""Across the axes: about one for each pixel in print."""


def on_zoom(ax: Axes, redraw: Callable[[float, float], object]) -> None:
    """What was thinned is thinned anew for each range of time, so a zoom shows the detail."""
    ax.callbacks.connect("xlim_changed", lambda changed: redraw(*sorted(changed.get_xlim())))


def envelope(times: Vector, values: Vector, low: float, high: float) -> tuple[Vector, Vector]:
    """The first, least, greatest and last value in each column. They light the same pixels."""
    inside = slice(max(times.searchsorted(low) - 1, 0), times.searchsorted(high, "right") + 1)
    times, values = times[inside], values[inside]
    if len(times) <= 4 * COLUMNS:
        return times, values
    starts = np.unique(np.append(0, times.searchsorted(np.linspace(low, high, COLUMNS + 1))))
    starts = starts[starts < len(times)]
    ends = np.append(starts[1:], len(times)) - 1
    least, greatest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    middle = (times[starts] + times[ends]) / 2
    return (
        np.column_stack([times[starts], middle, middle, times[ends]]).ravel(),
        np.column_stack([values[starts], least, greatest, values[ends]]).ravel(),
    )


def draw_thinned(ax: Axes, times: Vector, values: Vector, **style: Any) -> Line2D:
    (line,) = ax.plot(*envelope(times, values, times[0], times[-1]), **style)
    if len(times) > 4 * COLUMNS:
        on_zoom(ax, lambda low, high: line.set_data(*envelope(times, values, low, high)))
    return line


def one_per_cell(
    x: NDArray[Any], y: NDArray[Any], columns: int, rows: int
) -> tuple[Vector, Vector]:
    """Of the points in each cell of a grid over them all, one."""
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[finite], y[finite]
    if not len(x):
        return x, y
    across, up = (
        ((values - values.min()) / (np.ptp(values) or 1.0) * (size - 1)).round().astype(np.int64)
        for values, size in ((x, columns), (y, rows))
    )
    chosen = np.full(columns * rows, -1)
    chosen[across * rows + up] = np.arange(len(x))
    chosen = chosen[chosen >= 0]
    return x[chosen], y[chosen]


def evenly(count: int, most: int) -> Indices:
    """At most `most` positions out of `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)

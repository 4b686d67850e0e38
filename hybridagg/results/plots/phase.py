"""One state against another."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from ...engine.recording import Matrix, Vector
from ...errors import ModelError
from ...program.catalog import Selection
from ..dense import PER_STEP, Dense, Side
from .axes import add_legend, add_title, axes, is_whole, literal, some_of, whole_ticks
from .thinning import evenly, one_per_cell

MOST_POINTS = 50_000
"""In a line. A longer path is drawn as the cloud of points that it visits."""
MOST_JUMPS = 300
MOST_ARROWS = 40
"""So many jumps are drawn at all, and so many with an arrowhead."""
GRID = 500
"""The cells along each side of a cloud, each of which keeps one point."""


def plot_phase(dense: Dense, x: str, y: str, ax: Axes | None) -> Axes:
    pair = [_one_number(dense, path) for path in (x, y)]
    own = [
        dense.curve(layout, name, int(leaves[0]), PER_STEP * MOST_POINTS)[0]
        for layout, name, leaves in pair
    ]
    times = np.union1d(*own)
    jump_times = np.union1d(*(each[1:][each[1:] == each[:-1]] for each in own))
    points, before = _at(dense, pair, times, "right"), _at(dense, pair, jump_times, "left")
    jumps = times.searchsorted(jump_times)
    # Where two steps of a solver meet, the values may differ by rounding.
    sizes = (np.fmax.reduce(points, axis=1) - np.fmin.reduce(points, axis=1))[:, None]
    real = (abs(points[:, jumps] - before) > 1e-9 * sizes).any(axis=0)
    jumps, jump_times, before = jumps[real], jump_times[real], before[:, real]
    after = points[:, jumps]

    ax = axes(ax, 7, 4.5)
    if len(times) <= MOST_POINTS:
        gaps = np.stack([before, np.full_like(before, np.nan)], axis=2).reshape(2, -1)
        path = np.insert(points, np.repeat(jumps, 2), gaps, axis=1)
        (line,) = ax.plot(*path, linewidth=1.5 if len(jumps) <= MOST_ARROWS else 0.7)
    else:
        # Steps of the golden ratio fall into step with no period of the model's.
        spread = np.sort(np.arange(8 * MOST_POINTS) * 0.6180339887498949 % 1)
        between = _at(dense, pair, times[0] + spread * (times[-1] - times[0]), "right")
        across, up = np.hstack([points, before, between])
        cloud = one_per_cell(across, up, GRID, GRID)
        (line,) = ax.plot(*cloud, ".", markersize=2, markeredgewidth=0, rasterized=True)
    colour = line.get_color()
    handles = [Line2D([], [], color=colour, label="flow")]
    if len(jumps):
        handles.append(_draw_jumps(ax, before, after, colour))
    first = _at(dense, pair, times[:1], "left")
    for point, marker, label in ((first, "o", "start"), (points[:, -1:], "s", "end")):
        face = "white" if label == "start" else colour
        handles += ax.plot(*point, marker, mfc=face, mec="0.2", zorder=4, label=label)
    for axis, values, left in zip((ax.xaxis, ax.yaxis), points, before, strict=True):
        held = np.insert(values, jumps, left)
        moves = np.diff(np.insert(times, jumps, jump_times)) > 0
        whole_ticks(axis, is_whole(held) and not np.diff(held)[moves].any())
    ax.set(xlabel=literal(x), ylabel=literal(y))
    add_title(ax, dense.catalog.level.name)
    add_legend(ax, handles)
    return ax


def _one_number(dense: Dense, path: str) -> Selection:
    (first, *_), is_pattern = dense.catalog.select(path, "value")
    if is_pattern:
        raise ModelError(f"{path!r} names several paths. Name one for each axis.")
    if first.name == "mode" and first.layout.modes:
        raise ModelError(f"{path!r} is a mode, not a number. See run.plot_modes().")
    return first


def _at(dense: Dense, pair: list[Selection], times: Vector, side: Side) -> Matrix:
    return np.concatenate(dense.at(pair, times, side))


def _draw_jumps(ax: Axes, before: Matrix, after: Matrix, colour: ColorType) -> Line2D:
    total = before.shape[1]
    shown = evenly(total, MOST_JUMPS)
    before, after, note = before[:, shown], after[:, shown], some_of(len(shown), total, "shown")
    few = total <= MOST_ARROWS
    path = np.stack([before, after, np.full_like(after, np.nan)], axis=2).reshape(2, -1)
    style: dict[str, Any] = {"linewidth": 1 if few else 0.6, "color": "0.35", "zorder": 1.5}
    (line,) = ax.plot(*path, ":", label=f"jump ({note})" if note else "jump", **style)
    head = {"arrowstyle": "-|>", "color": colour, "linewidth": 0, "shrinkA": 0, "shrinkB": 0}
    for start, end in zip(before.T, after.T, strict=True) if few else ():
        ax.annotate("", end, end + 1e-3 * (start - end), arrowprops=head, size=12)
    return line

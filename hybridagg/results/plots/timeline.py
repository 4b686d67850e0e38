"""A bar for each aggregate, coloured by its mode."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from ...engine.recording import Matrix, Vector
from ...errors import ModelError
from ...program.catalog import Layout
from ...structure.levels import Indices
from ..dense import Dense
from .axes import (
    MOST_LABELS,
    add_legend,
    add_title,
    axes_for_rows,
    colours,
    label_rows,
    literal,
    some_of,
    span_time,
)
from .states import mode_numbers, modes_of
from .thinning import evenly, on_zoom

MOST_ROWS = 400
MOST_BARS = 3000
"""As vector graphics. Beyond that, each pixel mixes the colours by the time spent in each mode."""
COLUMNS = 1200


class Stays(NamedTuple):
    """Mode `modes[k]` holds from `edges[k]` to `edges[k + 1]`."""

    edges: Vector
    modes: Indices


def plot_timeline(dense: Dense, paths: list[str], ax: Axes | None) -> Axes:
    catalog, every = dense.catalog, _chosen(dense, paths)
    leaves = every[evenly(len(every), MOST_ROWS)].tolist()
    layouts = [catalog.layouts[catalog.layout_of[leaf]] for leaf in leaves]
    modes = modes_of(layouts)
    rows = [
        _stays(dense, layout, leaf, modes) for layout, leaf in zip(layouts, leaves, strict=True)
    ]
    palette = to_rgba_array(colours(len(modes)))

    ax = axes_for_rows(ax, max(len(rows), len(modes)))
    span_time(ax, dense.t0, dense.t_end)
    label_rows(ax, len(rows), lambda row: catalog.aggregate_path(leaves[row]))
    spaced = len(rows) <= MOST_LABELS
    if sum(len(each.modes) for each in rows) > MOST_BARS:
        _draw_mixed(ax, rows, palette, spaced)
    else:
        height = 0.8 if spaced else 1.0
        for row, (edges, held) in enumerate(rows):
            spans = list(zip(edges[:-1], np.diff(edges), strict=True))
            ax.broken_barh(spans, (row - height / 2, height), facecolors=palette[held], linewidth=0)
    add_title(ax, catalog.level.name, some_of(len(rows), len(every), "aggregates"))
    add_legend(ax, [Patch(color=palette[k], label=literal(mode)) for k, mode in enumerate(modes)])
    return ax


def _chosen(dense: Dense, paths: list[str]) -> Indices:
    catalog = dense.catalog
    has_modes = np.array([bool(layout.modes) for layout in catalog.layouts])[catalog.layout_of]
    has_modes[list(catalog.level.populations)] = False
    if not paths:
        if not has_modes.any():
            raise ModelError(f"{catalog.level.name!r} has no modes. See run.plot().")
        traced = has_modes & dense.recording.kept.traced[catalog.aggregate_of]
        return np.flatnonzero(traced if traced.any() else has_modes)
    chosen = []
    for path in paths:
        found = catalog.level.locate(path)
        if found.last not in (None, "mode"):
            catalog.select(path, "value")
            raise ModelError(f"{path!r} is neither an element nor a mode. See run.plot().")
        leaves = catalog.with_members(found.all_leaves())
        if not has_modes[leaves].any():
            raise ModelError(f"{path!r} has no modes. See run.plot().")
        chosen.append(leaves[has_modes[leaves]])
    return np.concatenate(chosen)


def _stays(dense: Dense, layout: Layout, leaf: int, modes: list[str]) -> Stays:
    times, values = dense.curve(layout, "mode", leaf)
    numbers = mode_numbers(values, modes).astype(np.int64)
    entered = np.flatnonzero(np.diff(numbers, prepend=-1))
    return Stays(np.append(times[entered], times[-1]), numbers[entered])


def _draw_mixed(ax: Axes, rows: list[Stays], palette: Matrix, spaced: bool) -> None:
    totals = [
        np.vstack([np.zeros(4), np.cumsum(np.diff(edges)[:, None] * palette[modes], axis=0)]).T
        for edges, modes in rows
    ]
    limits = ax.get_xlim()
    image = ax.imshow(np.zeros((1, 1, 4)), aspect="auto", interpolation="nearest")

    def redraw(low: float, high: float) -> None:
        grid = np.linspace(low, high, COLUMNS + 1)
        sums = [
            [np.interp(grid, row.edges, channel) for channel in total]
            for row, total in zip(rows, totals, strict=True)
        ]
        pixels = (np.diff(sums) / ((high - low) / COLUMNS)).transpose(0, 2, 1).clip(0, 1)
        if spaced:
            pixels = np.repeat(pixels, 10, axis=0)
            pixels[::10] = pixels[9::10] = 0
        image.set_data(pixels)
        image.set_extent((low, high, len(rows) - 0.5, -0.5))

    redraw(*limits)
    on_zoom(ax, redraw)

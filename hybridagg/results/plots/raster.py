"""A row for each event, and a tick for each firing."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ...engine.recording import Vector
from ...errors import ModelError
from ...model.paths import joined
from ...program.catalog import Selection
from ...structure.levels import Indices
from ..dense import Dense
from ..event_log import firings, is_logged
from .axes import (
    MOST_CURVES,
    MOST_LABELS,
    add_legend,
    add_title,
    axes_for_rows,
    colours,
    label_rows,
    literal,
    span_time,
)
from .thinning import on_zoom, one_per_cell

MOST_TICKS = 5000
"""Of one event, as vector graphics."""
MOST_OPAQUE = 40_000
"""So many ticks about fill the axes."""
COLUMNS, ROWS = 1200, 400
"""Of a bitmap, in each cell of which one tick is kept."""


def plot_raster(dense: Dense, paths: list[str], ax: Axes | None) -> Axes:
    catalog, selections = dense.catalog, _chosen(dense, paths)
    found = (firings(catalog, dense.recording, each) for each in selections)
    fired = [(dense.recording.events[each >= 0, 0], each[each >= 0]) for each in found]
    leaves = np.concatenate([each.leaves for each in selections])
    names = [each.name for each in selections for _ in each.leaves]
    distinct = list(dict.fromkeys(names))
    colour_of = dict(zip(distinct, colours(len(distinct)), strict=True))
    # Among many rows, an aggregate has one for all its events, which the colours tell apart.
    merged = len(leaves) > MOST_LABELS and len(distinct) <= MOST_CURVES
    if merged:
        owners, row_of = np.unique(leaves, return_inverse=True)
    else:
        order = np.argsort(leaves, kind="stable")
        owners, row_of, names = leaves[order], np.argsort(order), [names[k] for k in order]

    def label(row: int) -> str:
        if merged:
            return catalog.aggregate_path(int(owners[row]))
        return joined(catalog.level.leaf_path(int(owners[row])), names[row])

    ax, first = axes_for_rows(ax, len(owners)), 0
    height = ax.get_position().height * ax.figure.bbox.height * 72 / ax.figure.dpi
    size = float(np.clip(0.7 * height / len(owners), 1, 14))
    span_time(ax, dense.t0, dense.t_end)
    for selection, (t, positions) in zip(selections, fired, strict=True):
        style = {"color": colour_of[selection.name], "markersize": size}
        _draw_ticks(ax, np.minimum(t, dense.t_end), row_of[first + positions], style)
        first += len(selection.leaves)
    label_rows(ax, len(owners), label)
    add_title(ax, catalog.level.name)
    if merged:
        keys = [
            Line2D([], [], marker="|", linestyle="", color=colour, label=literal(name), mew=2)
            for name, colour in colour_of.items()
        ]
        add_legend(ax, keys)
    return ax


def _chosen(dense: Dense, paths: list[str]) -> list[Selection]:
    catalog, recording = dense.catalog, dense.recording

    def that_fired(leaves: Indices | None) -> list[Selection]:
        every = catalog.everything("event", leaves)
        every = [each for each in every if is_logged(catalog, recording, each)] or every
        return [
            Selection(layout, name, some)
            for layout, name, some in every
            if recording.counts[layout.kind][catalog.rows(some), layout.events[name]].any()
        ] or every

    selections = []
    for path in paths:
        found = catalog.level.locate(path)
        if found.last is None:
            selections += that_fired(found.all_leaves())
        else:
            selections += catalog.select(path, "event")[0]
    if not paths:
        logged = np.flatnonzero(recording.kept.logged[catalog.aggregate_of])
        selections = that_fired(logged if len(logged) else None)
    if not selections:
        raise ModelError(f"{', '.join(paths) or catalog.level.name!r} has no event to plot.")
    return selections


def _draw_ticks(ax: Axes, t: Vector, rows: Indices, style: dict[str, Any]) -> None:
    many = len(t) > MOST_TICKS
    (line,) = ax.plot([], [], "|", markeredgewidth=0.7 if many else 1, rasterized=many, **style)
    # Unclipped, so that a tick at either end of the run does not vanish under the frame.
    line.set(clip_on=False, in_layout=False, zorder=3)

    def redraw(low: float, high: float) -> None:
        bottom, top = sorted(ax.get_ylim())
        inside = (low <= t) & (t <= high) & (bottom <= rows) & (rows <= top)
        points = t[inside], rows[inside]
        line.set_data(*(one_per_cell(*points, COLUMNS, ROWS) if many else points))
        # Ticks that fill the axes grow faint, or the last event would paint over the others.
        line.set_alpha(min(1.0, MOST_OPAQUE / max(np.size(line.get_xdata()), 1)))

    on_zoom(ax, redraw)
    ax.callbacks.connect("ylim_changed", lambda _: redraw(*sorted(ax.get_xlim())))

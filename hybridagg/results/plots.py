"""States over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..errors import ModelError
from ..program.catalog import Selection

if TYPE_CHECKING:
    from .dense import Dense

MOST_CURVES = 12
"""In the legend, and in a plot for which no path is given."""
MOST_MARKS = 300
MOST_POINTS = 200_000
MARKERS = "o^sDvPX*"


def literal(text: str) -> str:
    """Matplotlib reads `$...$` as a formula, and leaves `_name` out of a legend."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def plot_states(dense: Dense, selections: list[Selection], given: bool, ax: Axes | None) -> Axes:
    catalog = dense.catalog
    curves = [
        (sheet, name, int(leaf))
        for sheet, name, leaves in selections
        for leaf in leaves[: None if given else MOST_CURVES]
    ]
    if not given:
        numeric = [curve for curve in curves if curve[1] != "mode" or not curve[0].modes]
        curves = sorted(numeric or curves, key=lambda curve: curve[2])[:MOST_CURVES]
    if not curves:
        raise ModelError(f"{catalog.level.name!r} has no state to plot. See run.events.")
    if ax is None:
        _, ax = plt.subplots(figsize=(8, 4), layout="constrained")
    labels = [
        ".".join(filter(None, (catalog.level.leaf_path(leaf), name))) for _, name, leaf in curves
    ]
    marks: dict[str, str] = {}
    for (sheet, name, leaf), label in zip(curves, labels, strict=True):
        times, values = dense.curve(sheet, name, leaf, MOST_POINTS // len(curves))
        if values.dtype == object:
            values = _number_modes(
                ax, sheet.modes, values, len({curve[1] for curve in curves}) == 1
            )
        line = _draw(ax, times, values, literal(label))
        _mark_events(
            ax,
            dense,
            Selection(sheet, name, np.array([leaf])),
            times,
            values,
            line,
            marks,
            len(curves),
        )
    names = list(dict.fromkeys(name for _, name, _ in curves))
    total = sum(len(each.leaves) for each in selections)
    shown = f" ({len(curves)} of {total:,} states)" if len(curves) == MOST_CURVES < total else ""
    ax.set(xlabel="t", ylabel=literal(", ".join(names) if len(names) <= 4 else "state"))
    ax.set_title(literal(catalog.level.name) + shown)
    ax.margins(x=0)
    handles = ax.get_legend_handles_labels()[0] if len(curves) <= MOST_CURVES else []
    style: dict[str, Any] = {
        "linestyle": "",
        "color": "0.3",
        "markerfacecolor": "white",
        "markersize": 4,
    }
    handles += [
        Line2D([], [], marker=marker, label=literal(name), **style)
        for name, marker in marks.items()
    ]
    if len(handles) > 1:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    return ax


def _number_modes(ax: Axes, modes: tuple[str, ...], values: Any, own_axis: bool) -> Any:
    if own_axis:
        ax.set_yticks(range(len(modes)), [*map(literal, modes)])
    return np.array([*map(modes.index, values)], float)


def _draw(ax: Axes, times: Any, values: Any, label: str) -> Line2D:
    """The flow as a solid line, which breaks at each jump; the jump itself is dotted."""
    jumps = np.flatnonzero(times[1:] == times[:-1])
    if len(jumps) > 10 * MOST_MARKS:
        return ax.plot(times, values, label=label, linewidth=0.6)[0]
    (line,) = ax.plot(
        np.insert(times, jumps + 1, np.nan), np.insert(values, jumps + 1, np.nan), label=label
    )
    ax.vlines(times[jumps], values[jumps], values[jumps + 1], line.get_color(), ":", linewidth=1)
    return line


def _mark_events(
    ax: Axes,
    dense: Dense,
    curve: Selection,
    times: Any,
    values: Any,
    line: Line2D,
    marks: dict[str, str],
    n_curves: int,
) -> None:
    """On the curve, just before each event, unless there are too many to tell apart."""
    sheet, _, leaves = curve
    counts = dense.recording.counts[sheet.kind][dense.catalog.rows(leaves)[0]]
    if counts.sum() * n_curves > MOST_MARKS:
        return
    t, _, aggregates, events = dense.recording.events.T
    for name, number in sheet.events.items():
        fired = t[(aggregates == dense.catalog.aggregate_of[leaves[0]]) & (events == number)]
        if len(fired):
            marker = marks.setdefault(name, MARKERS[len(marks) % len(MARKERS)])
            before = values[np.minimum(times.searchsorted(fired), len(values) - 1)]
            ax.scatter(
                fired, before, 16, "white", marker=marker, edgecolors=line.get_color(), zorder=3
            )

"""States over time."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from ...engine.recording import Vector
from ...errors import ModelError
from ...model.paths import joined
from ...program.catalog import Layout, Selection
from .axes import (
    MOST_CURVES,
    add_legend,
    add_title,
    axes,
    is_whole,
    label_of,
    label_time,
    literal,
    some_of,
    whole_ticks,
)
from .marks import DrawnCurve, mark_events, named_events
from .thinning import COLUMNS, draw_thinned

if TYPE_CHECKING:
    from ..run import Run

MOST_JUMPS = 1000
"""That are dotted. Beyond that the dots would merge."""
MOST_POINTS = 200_000
"""Of all curves together, unless their segments alone are more."""


def plot_states(
    run: Run,
    selections: list[Selection],
    given: bool,
    events: bool | str | Iterable[str],
    ax: Axes | None,
) -> Axes:
    level = run._catalog.level
    chosen = [
        (layout, name, int(leaf))
        for layout, name, leaves in selections
        for leaf in leaves[: None if given else MOST_CURVES]
    ]
    if not given:
        numeric = [each for each in chosen if each[1] != "mode" or not each[0].modes]
        chosen = sorted(numeric or chosen, key=lambda each: each[2])[:MOST_CURVES]
    if not chosen:
        raise ModelError(f"{level.name!r} has no state to plot. See run.plot_events().")
    named = None if isinstance(events, bool) else named_events(run, events)
    paths = [joined(level.leaf_path(leaf), name) for _, name, leaf in chosen]
    modes = modes_of(layout for layout, name, _ in chosen if name == "mode")
    series = [run._dense.curve(*each, MOST_POINTS // len(chosen)) for each in chosen]

    ax = axes(ax)
    was_empty, curves = not ax.has_data(), []
    for each, path, (times, values) in zip(chosen, paths, series, strict=True):
        numbers = mode_numbers(values, modes) if values.dtype == object else values
        line = draw_curve(ax, times, numbers, label=literal(path))
        curves.append(DrawnCurve(*each, times, numbers, line.get_color()))
    if all(values.dtype == object for _, values in series):
        ax.set_yticks(range(len(modes)), [*map(literal, modes)])
    elif not (counts := all(map(_counts, curves))) or was_empty:
        whole_ticks(ax.yaxis, counts)

    total = sum(len(each.leaves) for each in selections)
    add_title(ax, level.name, some_of(len(chosen), total, "states") * (len(chosen) == MOST_CURVES))
    label_time(ax)
    ax.set_ylabel(label_of(paths))
    ax.margins(x=0)
    handles = ax.get_legend_handles_labels()[0] if len(curves) <= MOST_CURVES else []
    if events is not False:
        handles += mark_events(ax, run, curves, named)
    if len(handles) > (len(curves) == 1):
        add_legend(ax, handles)
    return ax


def modes_of(layouts: Iterable[Layout]) -> list[str]:
    return list(dict.fromkeys(mode for layout in layouts for mode in layout.modes))


def mode_numbers(values: NDArray[np.str_], modes: list[str]) -> Vector:
    numbers = np.zeros(len(values))
    for number, mode in enumerate(modes):
        numbers[values == mode] = number
    return numbers


def _counts(curve: DrawnCurve) -> bool:
    """Whether it takes whole values only. The ends of a ramp may be whole, too."""
    steady = (np.diff(curve.times) == 0) | (curve.values[1:] == curve.values[:-1])
    return bool(steady.all()) and is_whole(curve.values)


def draw_curve(ax: Axes, times: Vector, values: Vector, **style: Any) -> Line2D:
    """The flow as a solid line, which breaks at each jump; the jump itself is dotted."""
    jumps = np.flatnonzero(times[1:] == times[:-1])
    if len(jumps) > MOST_JUMPS:
        return draw_thinned(ax, times, values, linewidth=0.6, **style)
    if len(times) > 4 * COLUMNS:
        return draw_thinned(ax, times, values, **style)
    (line,) = ax.plot(
        np.insert(times, jumps + 1, np.nan), np.insert(values, jumps + 1, np.nan), **style
    )
    ax.vlines(times[jumps], values[jumps], values[jumps + 1], line.get_color(), ":", linewidth=1)
    return line

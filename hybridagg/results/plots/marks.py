"""Events, marked on the curves of states."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D
from matplotlib.typing import ColorType

from ...engine.recording import Vector
from ...program.catalog import Layout
from ..changes import cells_read
from ..values import listed
from .axes import literal

if TYPE_CHECKING:
    from ..run import Run

MOST_MARKS = 300
MARKERS = [(shape, is_filled) for is_filled in (False, True) for shape in "o^sDvPX*<>pd"]
SIZE = 4.5
"""In points."""


class DrawnCurve(NamedTuple):
    layout: Layout
    name: str
    leaf: int
    times: Vector
    values: Vector
    colour: ColorType


def named_events(run: Run, paths: str | Iterable[str]) -> set[tuple[int, str]]:
    """As pairs of a leaf and a name."""
    found = [each for path in listed([paths]) for each in run._catalog.select(path, "event")[0]]
    return {(leaf, name) for _, name, leaves in found for leaf in leaves.tolist()}


def mark_events(
    ax: Axes, run: Run, curves: list[DrawnCurve], named: set[tuple[int, str]] | None
) -> list[Line2D]:
    """Mark each event just before it acts, and return the legend's entries.

    An event is marked everywhere or nowhere: where there are too many marks to tell apart, the
    most frequent events go without, unless they were named.
    """
    found = [(curve, *each) for curve, each in _firings(run, curves, named) if len(each[1])]
    totals: Counter[str] = Counter()
    for _, name, fired in found:
        totals[name] += len(fired)
    while named is None and (totals.total() > MOST_MARKS or len(totals) > len(MARKERS)):
        del totals[totals.most_common(1)[0][0]]
    markers = {name: MARKERS[k % len(MARKERS)] for k, name in enumerate(totals)}
    taken: Counter[tuple[float, float]] = Counter()
    for curve, name, fired in found:
        if name in markers:
            before = curve.values[np.minimum(curve.times.searchsorted(fired), len(curve.times) - 1)]
            points = list(zip(fired.tolist(), before.tolist(), strict=True))
            floors = np.array([taken[point] for point in points])
            taken.update(points)
            for floor in np.unique(floors).tolist():
                here = floors == floor
                _draw(ax, fired[here], before[here], markers[name], floor, curve.colour)
    style: dict[str, Any] = {"linestyle": "", "color": "0.3", "markersize": SIZE}
    return [
        Line2D([], [], marker=shape, mfc="0.3" if filled else "white", label=literal(name), **style)
        for name, (shape, filled) in markers.items()
    ]


def _firings(
    run: Run, curves: list[DrawnCurve], named: set[tuple[int, str]] | None
) -> Iterator[tuple[DrawnCurve, tuple[str, Vector]]]:
    t, _, aggregates, events = run._recording.events.T
    order = np.argsort(aggregates, kind="stable")
    owners = aggregates[order]
    for curve in curves:
        aggregate = run._catalog.aggregate_of[curve.leaf]
        own = order[slice(*owners.searchsorted([aggregate, aggregate + 1.0]))]
        jumps = curve.times[1:][np.diff(curve.times) == 0]
        read, changes = cells_read(curve.layout, curve.name), run._changes[curve.layout.kind]
        for name, number in curve.layout.events.items():
            wanted = read & changes[number] if named is None else (curve.leaf, name) in named
            if wanted:
                fired = np.unique(np.minimum(t[own[events[own] == number]], run.t_end))
                yield curve, (name, fired[np.isin(fired, jumps)] if named is None else fired)


def _draw(
    ax: Axes, t: Vector, values: Vector, marker: tuple[str, bool], floor: int, colour: ColorType
) -> None:
    """Marks that share a point stand on one another, the same distance apart at any zoom."""
    shape, face = MarkerStyle(marker[0]), colour if marker[1] else "white"
    lifted = shape.get_transform() + Affine2D().translate(0, 1.4 * floor)
    dots = ax.scatter(t, values, SIZE**2, color=face, edgecolors=colour, zorder=3)
    dots.set_paths([shape.get_path().transformed(lifted)])
    # The axes end at t_end, and would cut a mark there in half. Those outside a zoom are hidden.
    dots.set_clip_on(False)
    dots.set_in_layout(False)

    def show_visible(changed: Axes) -> None:
        (left, right), (bottom, top) = sorted(ax.get_xlim()), sorted(ax.get_ylim())
        visible = (left <= t) & (t <= right) & (bottom <= values) & (values <= top)
        dots.set_sizes(np.where(visible, SIZE**2, 0.0))
        dots.set_linewidth(np.where(visible, 1.0, 0.0).tolist())

    ax.callbacks.connect("xlim_changed", show_visible)
    ax.callbacks.connect("ylim_changed", show_visible)

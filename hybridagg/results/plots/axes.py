"""What all plots share: axes, titles, legends and ticks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox
from matplotlib.typing import ColorType

from ...engine.recording import Vector

MOST_CURVES = 12
"""In a legend, and in a plot for which no path is given."""
MOST_LABELS = 25
"""Of rows."""
MOST_COLUMNS = 4
"""Of a legend."""
LEAST_WIDTH = 5.5
"""The inches of a figure that its legend leaves free."""
OURS = "hybridagg"
"""Marks axes whose figure was made for them, and so may be resized."""


def literal(text: str) -> str:
    """Matplotlib reads `$...$` as a formula, and leaves `_name` out of a legend."""
    return ("\u200b" if text.startswith("_") else "") + text.replace("$", r"\$")


def axes(ax: Axes | None, width: float = 8, height: float = 4) -> Axes:
    if ax is not None:
        return ax
    return plt.subplots(figsize=(width, height), layout="constrained", subplot_kw={"gid": OURS})[1]


def axes_for_rows(ax: Axes | None, rows: int) -> Axes:
    return axes(ax, height=min(1.3 + 0.3 * rows, 4.5))


def noted(name: str, note: str, gap: str = " ") -> str:
    return literal(name) + (f"{gap}({note})" if note else "")


def add_title(ax: Axes, name: str, note: str = "") -> None:
    """A figure says it once, in its top row. A title that the user has set stays."""
    title, place = noted(name, note), ax.get_subplotspec()
    repeated = any(other.get_title() == title for other in ax.figure.axes)
    if not ax.get_title() and not repeated and (note or place is None or place.is_first_row()):
        ax.set_title(title)


def some_of(shown: int, total: int, what: str) -> str:
    return f"{shown:,} of {total:,} {what}" if shown < total else ""


def add_legend(ax: Axes, handles: Sequence[Artist], title: str | None = None) -> None:
    """Beside the axes, where it hides nothing, and no taller than they are.

    Our own figure widens for it. In the user's, it leaves out what would squeeze the axes.
    """
    figure = ax.figure.figure
    width, height = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size

    def draw(shown: Sequence[Artist], **style: Any) -> Bbox:
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
        legend = ax.legend(handles=shown, title=title, frameon=False, **place, **style)
        return legend.get_window_extent()

    box = draw(handles)
    if box.height > height:
        small = {"fontsize": "small", "labelspacing": 0.3, "columnspacing": 1, "handlelength": 1.2}
        rows = max(int(len(handles) * height / draw(handles, **small).height), 2)
        columns = math.ceil(len(handles) / rows)
        box = draw(handles, ncols=columns, **small)
        most = MOST_COLUMNS if ax.get_gid() == OURS else int(columns * 0.55 * width / box.width)
        if (most := max(most, 1)) < columns:
            kept = most * rows - 1
            rest = Line2D([], [], linestyle="", label=f"and {len(handles) - kept} more")
            box = draw([*handles[:kept], rest], ncols=most, **small)
    if ax.get_gid() == OURS:
        figure.set_figwidth(max(figure.get_figwidth(), LEAST_WIDTH + box.width / figure.dpi))


def label_of(paths: Sequence[str]) -> str:
    """For an axis that these paths share."""
    names = paths if len(paths) == 1 else [*dict.fromkeys(path.split(".")[-1] for path in paths)]
    return literal(", ".join(names) if len(names) <= 4 else "state")


def colours(count: int) -> list[ColorType]:
    """Those of the style, if it has enough."""
    cycle = plt.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if count <= len(cycle):
        return list(cycle[:count])
    return list(plt.colormaps["turbo"](np.linspace(0.05, 0.95, count)))


def is_whole(values: Vector) -> bool:
    return bool((values == np.round(values)).all())


def whole_ticks(axis: Axis, whole: bool = True) -> None:
    locator = axis.get_major_locator()
    if isinstance(locator, MaxNLocator):
        locator.set_params(integer=whole, min_n_ticks=1 if whole else 2)


def label_rows(ax: Axes, count: int, label: Callable[[int], str]) -> None:
    """Row 0 is at the top. Of many rows, some are labelled."""
    ax.set_ylim(count - 0.5, -0.5)
    if count <= MOST_LABELS:
        ax.set_yticks(range(count), [literal(label(row)) for row in range(count)])
        return
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(
        FuncFormatter(lambda y, _: literal(label(round(y))) if 0 <= round(y) < count else "")
    )


def label_time(ax: Axes) -> None:
    """A stacked panel that leaves the numbers to the one below leaves it the label too."""
    if ax.xaxis.majorTicks[0].label1.get_visible():
        ax.set_xlabel("t")


def span_time(ax: Axes, t0: float, t_end: float) -> None:
    label_time(ax)
    if t_end > t0:
        ax.set_xlim(t0, t_end)

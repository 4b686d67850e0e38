"""The members of a population as lines over time, each joined to its parent's."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from .axes import add_title, axes, some_of, span_time

if TYPE_CHECKING:
    from ..run import Run

MOST_MEMBERS = 2000
"""The first so many are drawn."""


def plot_lineage(run: Run, path: str, ax: Axes | None) -> Axes:
    everyone = run.members(path)
    members = everyone.head(MOST_MEMBERS)
    parents = members["parent"].fillna(-1).to_numpy(np.int64)
    children: dict[int, list[int]] = {}
    for child, parent in enumerate(parents.tolist()):
        children.setdefault(parent, []).append(child)
    # With the latest child next to its parent, no two lines cross.
    rows, waiting = np.zeros(len(members)), children.get(-1, [])[::-1]
    for row in range(len(members)):
        member = waiting.pop()
        rows[member] = row
        waiting += children.get(member, [])
    created, removed = members["created"].to_numpy(), members["removed"].to_numpy()
    ax, width = axes(ax), float(np.clip(150 / max(len(members), 1), 0.3, 1.5))
    ax.hlines(rows, created, np.fmin(removed, run.t_end), "C0", linewidth=width)
    born = parents >= 0
    ax.vlines(created[born], rows[parents[born]], rows[born], "0.6", linewidth=width / 2)
    ax.plot(removed, rows, "x", color="C3", markersize=3 * width)
    span_time(ax, run.t0, run.t_end)
    ax.set(yticks=[], ylabel="members")
    ax.yaxis.set_inverted(True)
    add_title(ax, path, some_of(len(members), len(everyone), "members"))
    return ax

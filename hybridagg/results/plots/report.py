"""The picture of a `Report`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from .axes import axes, literal

if TYPE_CHECKING:
    from ..report import Check, Report

LEAST, MOST = 1e-6, 1e4
"""The ends of the axis, to which an error over its bound is clipped."""
MOST_ROWS = 30


def _share(check: Check) -> float:
    if check.bound > 0 and not math.isnan(check.error):
        return min(max(check.error / check.bound, LEAST), MOST)
    return LEAST if check.passed else MOST


def plot_report(report: Report, ax: Axes | None) -> Axes:
    checks = report.checks
    if len(checks) > MOST_ROWS:
        checks = sorted(checks, key=_share)[::-1][:MOST_ROWS]
    ax = axes(ax, 7, 1.3 + 0.28 * len(checks))
    rows, shares = range(len(checks)), [*map(_share, checks)]
    colours = ["tab:green" if check.passed else "tab:red" for check in checks]
    ax.axvspan(1, 2 * MOST, color="tab:red", alpha=0.08, linewidth=0)
    ax.axvline(1, color="0.3", linewidth=1)
    ax.hlines(rows, LEAST / 2, shares, colours, linewidth=1)
    ax.scatter(shares, rows, color=colours, zorder=3)
    ax.set(xscale="log", xlim=(LEAST / 2, 2 * MOST), xlabel="error / bound")
    ax.set_ylim(len(checks) - 0.5, -0.5)
    ax.set_yticks(rows, [literal(check.quantity) for check in checks])
    ax.set_title(f"{literal(report.name)}: {'passed' if report.passed else 'failed'}")
    return ax

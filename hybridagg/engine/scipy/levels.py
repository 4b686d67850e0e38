"""States under roots, at their zero. There they are infinitely stiff, and no solver can follow."""

from __future__ import annotations

import numpy as np

from ..core.records import Guard
from ..recording import Flags
from .pieces import Piece
from .poles import LEADS, euler_step, leave_pole
from .system import OdeSystem

LEGIBLE = 1e-11
"""A feed has too few digits for a solver below a tenth of this share of its terms. One that begins
with time has outgrown that after this share of the time, ..."""
LATEST = 1e4
"""... but a later time, such as a date, tells nothing of how slow the flow is."""


def _instant(system: OdeSystem) -> float:
    return LEGIBLE * min(abs(system.t), LATEST)


def runs_dry(system: OdeSystem, time: float) -> Flags:
    """By state, whether its present rate takes it to 0 within that time, and is no mere error."""
    y = system.state()
    falls = -np.sign(y) * system.rates(0.0, y)
    return (time * falls > abs(y)) & (falls > 1e-4 * system.rate_sizes(0.0, y))


def empty_levels(system: OdeSystem) -> list[int]:
    """The states under roots that are 0, or so near that the root settles them in an instant."""
    y = system.state()
    decays, nearer = -system.diagonal(0.0, y), -system.diagonal(0.0, 1e-4 * y)
    is_empty = (y == 0.0) | ((decays * _instant(system) > 1.0) & (nearer > 10.0 * decays))
    return [i for i in system.code.under_roots if is_empty[i]]


def fill_roots(system: OdeSystem, guards: list[Guard], rtol: float) -> Piece | None:
    """A straight piece, if a state under a root is empty, and its feed is too faint to follow.

    That is so if the feed has few digits, or if the level would settle in an instant.
    """
    start, empty, instant = system.state(), empty_levels(system), _instant(system)
    rates, noise = np.abs(system.rates(0.0, start)), 0.1 * LEGIBLE * system.rate_sizes(0.0, start)
    outflows = abs(start * system.diagonal(0.0, start))
    settles = (start == 0.0) & (-system.diagonal(0.0, start + instant * rates) * instant > 1.0)
    is_faint = settles | (np.maximum(rates, outflows) <= noise)
    start[empty], waiting = 0.0, [i for i in empty if is_faint[i]]
    if not (waiting and np.isfinite(rates).all()):
        return None
    if not euler_step(system, LEADS[0], start, 0.0 * start)[waiting].any():
        return None
    lead, end, _ = leave_pole(system, start, rtol) or (0.0, start, None)
    if lead < instant:
        lead, end = instant, start + euler_step(system, instant, start, 0.0 * start)
    before, after = system.curves(0.0, start, guards), system.curves(lead, end, guards)
    sizes = system.curve_sizes(0.0, start, guards)
    if not end[waiting].any() or before is None or after is None or sizes is None:
        return None
    if any(
        g.on_boundary and g.side * (y - x) < 0.0
        for g, x, y in zip(guards, before, after, strict=False)
    ):
        return None  # over so short a time, rounding has outweighed the known motion
    first, last = np.append(start, before[: len(guards)]), np.append(end, after[: len(guards)])
    return Piece(lead, np.column_stack([first, last - first]), sizes, 1.0)

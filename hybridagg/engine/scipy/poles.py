"""A flow that has no value where it starts, as t**-0.5 has none, starts a hair later.

So does one that fills a state from 0 under a root, since a step of any length would overshoot it.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ...program.algebra.evaluation import evaluate
from ..core.clock import EPSILON
from ..core.records import Guard
from ..interpreted.namespace import UserError, call_user
from ..recording import Flags, Vector
from .pieces import Piece
from .system import OdeSystem

LEADS = [10.0**-k for k in range(9, 300, 6)]
"""The first only tells how large a state that starts from 0 gets."""
LEGIBLE = 1e-11
"""A feed has too few digits for a solver below a tenth of this share of its terms. One that begins
with time has outgrown that after this share of the time."""


def runs_dry(system: OdeSystem, time: float) -> Flags:
    """By state, whether its present rate takes it to 0 within that time, and is no mere error."""
    y = system.state()
    falls = -np.sign(y) * system.rates(0.0, y)
    return (time * falls > abs(y)) & (falls > 1e-4 * system.rate_sizes(0.0, y))


def empty_levels(system: OdeSystem) -> list[int]:
    """The states under roots that are 0, or so near that they settle before the clock can tell."""
    y, settling = system.state(), -system.diagonal(0.0, system.state()) * LEGIBLE * abs(system.t)
    return [i for i in system.code.under_roots if y[i] == 0.0 or settling[i] > 1.0]


def fill_roots(system: OdeSystem, guards: list[Guard], rtol: float) -> Piece | None:
    """A straight piece, if a state under a root is empty, and its feed is too faint to follow.

    That is so if the feed has few digits, or if the level would settle before the clock can tell.
    """
    start, empty = system.state(), empty_levels(system)
    rates, noise = np.abs(system.rates(0.0, start)), 0.1 * LEGIBLE * system.rate_sizes(0.0, start)
    decays, least = -system.diagonal(0.0, start), LEGIBLE * abs(system.t)
    settles = (start == 0.0) & (-system.diagonal(0.0, start + least * rates) * least > 1.0)
    is_faint = settles | (np.maximum(rates, abs(decays * start)) <= noise)
    start[empty], waiting = 0.0, [i for i in empty if is_faint[i]]
    if not (waiting and np.isfinite(rates).all()):
        return None
    if not _euler(system, LEADS[0], start, 0.0 * start)[waiting].any():
        return None
    lead, end, _ = leave_pole(system, start, rtol) or (0.0, start, None)
    if lead < least:
        lead, end = least, start + _euler(system, least, start, 0.0 * start)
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


def leave_pole(
    system: OdeSystem, start: Vector, rtol: float
) -> tuple[float, Vector, Vector] | None:
    """A time in which each state changes negligibly, the state then, and the negligible amounts.

    None if there is none, as when the integral diverges.
    """
    y, allowed = start, None
    for lead in LEADS:
        y = start + _euler(system, lead, start, y - start)
        rates = np.abs(system.rates(lead, y)) + EPSILON * system.rate_sizes(lead, y)
        moved = np.maximum(abs(y - start), lead * rates)
        if not np.isfinite(moved).all():
            return None
        if allowed is None:
            allowed = 1e-3 * rtol * np.maximum(moved, abs(start))
        elif (moved <= allowed).all():
            return lead, y, allowed
    return None


def back_inside(system: OdeSystem, y: Vector, before: Vector, error: Vector) -> list[float] | None:
    """The edge of the rates' domain, if only the error of the step from `before` has passed it."""
    inside, outside = y + np.clip(before - y, -error, error), y
    if math.isfinite(sum(system.rates(0.0, y))) or not math.isfinite(
        sum(system.rates(0.0, inside))
    ):
        return None
    for _ in range(60):
        middle = (inside + outside) / 2
        is_inside = math.isfinite(sum(system.rates(0.0, middle)))
        inside, outside = (middle, outside) if is_inside else (inside, middle)
    return inside.tolist()


def _euler(system: OdeSystem, lead: float, start: Vector, guess: Vector) -> Vector:
    """Roughly the change in a step of Euler's implicit method. `guess` serves states at a pole."""
    at_pole = ~np.isfinite(_rates(system, 0.0, start))
    move = at_pole * guess
    for _ in range(4 * len(start) + 30):  # each state may have to wait for the one that feeds it
        y, last = start + move, move
        plain = lead * np.nan_to_num(_rates(system, lead, y), nan=1, posinf=1, neginf=-1)
        damping = np.fmax(-lead * system.diagonal(lead, y), 0.0)
        move = (plain + damping * last) / (1.0 + damping)  # Newton's method
        move = np.where((move * np.sign(last) < 0.0) & (damping > 0.1), 1e-3 * last, move)
        # On logarithms, it is exact where a rate is a power of its own state.
        i = at_pole & (plain * np.sign(last) > 0.0)
        move[i] = last[i] * (plain[i] / last[i]) ** (1.0 / (1.0 + damping[i] * last[i] / plain[i]))
        if np.allclose(move, last, rtol=0.01, atol=0.0):
            break
    return move


def _rates(system: OdeSystem, time: float, y: Vector) -> list[float]:
    """Each by itself, so that those which have a value give it."""
    if math.isfinite(sum(whole := system.rates(time, y))):
        return whole
    cells = [*y[: system.n], *system.z[system.n :]]
    callables: list[Callable[..., float]]
    callables = [functools.partial(_call, each) for each in system.code.callables]
    flow = system.code.flow
    rates = [flow.rates[state] for state in flow.states] or [0.0]
    return [float(evaluate(rate, cells.__getitem__, system.t + time, callables)) for rate in rates]


def _call(function: Callable[..., float], *arguments: float) -> float:
    try:
        return call_user(function, map(float, arguments))
    except UserError:
        return math.nan

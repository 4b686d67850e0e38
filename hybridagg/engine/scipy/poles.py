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
from ..recording import Vector
from .pieces import Piece
from .system import OdeSystem

LEADS = [10.0**-k for k in range(9, 300, 6)]
"""The first only tells how large a state that starts from 0 gets."""


def fill_roots(system: OdeSystem, guards: list[Guard], rtol: float) -> Piece | None:
    """A straight piece, if a state that stands at 0 under a root is about to be fed."""
    start = system.state()
    if not (empty := [i for i in system.code.under_roots if start[i] == 0.0]):
        return None
    rates = system.rates(0.0, start)
    waiting = [i for i in empty if rates[i] == 0.0 and math.isfinite(sum(rates))]
    if not (waiting and _euler(system, LEADS[0], start, 0.0 * start)[waiting].any()):
        return None
    lead, end, _ = leave_pole(system, start, rtol) or (0.0, start, None)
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

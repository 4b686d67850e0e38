"""A flow that has no value where it starts, as t**-0.5 has none, starts a hair later."""

from __future__ import annotations

import numpy as np

from ..core.clock import EPSILON
from ..recording import Vector
from .system import OdeSystem

LEADS = [10.0**-k for k in range(9, 300, 6)]
"""The first only tells how large a state that starts from 0 gets."""


def leave_pole(
    system: OdeSystem, start: Vector, rtol: float
) -> tuple[float, Vector, Vector] | None:
    """A time in which each state changes negligibly, the state then, and the negligible amounts.

    None if there is none, as when the integral diverges.
    """
    y, allowed = start, None
    for lead in LEADS:
        y = start + euler_step(system, lead, start, y - start)
        rates = np.abs(system.rates(lead, y)) + EPSILON * system.rate_sizes(lead, y)
        moved = np.maximum(abs(y - start), lead * rates)
        if not np.isfinite(moved).all():
            return None
        if allowed is None:
            allowed = 1e-3 * rtol * np.maximum(moved, abs(start))
        elif (moved <= allowed).all():
            return lead, y, allowed
    return None


def euler_step(system: OdeSystem, lead: float, start: Vector, guess: Vector) -> Vector:
    """Roughly the change in a step of Euler's implicit method. `guess` serves states at a pole."""
    at_pole = ~np.isfinite(system.each_rate(0.0, start))
    move = at_pole * guess
    for _ in range(4 * len(start) + 30):  # each state may have to wait for the one that feeds it
        y, last = start + move, move
        plain = lead * np.nan_to_num(system.each_rate(lead, y), nan=1, posinf=1, neginf=-1)
        damping = np.fmax(-lead * system.diagonal(lead, y), 0.0)
        move = (plain + damping * last) / (1.0 + damping)  # Newton's method
        move = np.where((move * np.sign(last) < 0.0) & (damping > 0.1), 1e-3 * last, move)
        # On logarithms, it is exact where a rate is a power of its own state.
        i = at_pole & (plain * np.sign(last) > 0.0)
        move[i] = last[i] * (plain[i] / last[i]) ** (1.0 / (1.0 + damping[i] * last[i] / plain[i]))
        if np.allclose(move, last, rtol=0.01, atol=0.0):
            break
    return move

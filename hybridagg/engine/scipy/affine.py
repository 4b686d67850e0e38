"""A step of DOP853 or Radau whose guards are affine in the states and time, and need no fitting."""

from __future__ import annotations

import math

import numpy as np
from numpy.polynomial import Polynomial
from scipy.integrate import OdeSolver

from ..core.records import Guard
from ..recording import Vector
from .internals import cubic_terms, nested_terms, stage_rates, step_start
from .pieces import Piece
from .solvers import Integration

CREEP = 1e4
"""Within so many times the solver's error of its boundary, a guard's approach is followed."""


def _nested_form() -> Vector:
    """DOP853 holds its dense output as s(F0 + (1 - s)(F1 + s(F2 + ...))). This gives the powers."""
    rows, factor = [], Polynomial([1.0])
    for k in range(7):
        factor *= Polynomial([1.0, -1.0] if k % 2 else [0.0, 1.0])
        rows.append(np.pad(factor.coef, (0, 7 - factor.degree())))
    return np.array(rows)


FROM_NESTED = _nested_form()
# By the binomial theorem, these turn a polynomial on [0, 1] into one on the last part of that.
POWERS = np.arange(8)
CHOICES = np.array([[math.comb(j, k) for k in POWERS] for j in POWERS], float)
LOWERED = np.maximum(POWERS[:, None] - POWERS, 0)


def state_powers(integration: Integration) -> Vector:
    """The states over the last step, as polynomials on [0, 1]."""
    if integration.is_radau:
        powers = np.zeros((len(integration.solver.y), len(POWERS)))
        powers[:, 1:4] = cubic_terms(integration.dense())
    else:
        powers = nested_terms(integration.dense()).T @ FROM_NESTED
    powers[:, 0] = step_start(integration.solver)
    return powers


def rest_of_step(
    integration: Integration, time: float, guards: list[Guard], rtol: float
) -> Piece | None:
    """The last step from `time` on, as a piece, or None if a guard has no value.

    A whole step that is far from every boundary gives a sketch, which spares its dense output.
    """
    solver, system = integration.solver, integration.system
    length, is_whole = float(solver.t - time), time == solver.t_old
    if not is_whole:
        left = length / float(solver.t - solver.t_old)
        states = state_powers(integration) @ (CHOICES * (1.0 - left) ** LOWERED * left**POWERS)
    lines = system.curve_lines(time, step_start(solver) if is_whole else states[:, 0], guards)
    if lines is None:
        return None
    values, sizes, drifts, by_state = lines
    slopes = np.array(by_state).reshape(len(guards), system.n)
    if is_whole:
        if not integration.is_radau and _is_clear(solver, length, guards, lines[:3], slopes, rtol):
            return Piece(length, solver.y[:, None], sizes, 1.0, is_sketch=True)
        states = state_powers(integration)
    curves = slopes @ states
    curves[:, 0] = values
    if any(drifts):
        curves[:, 1] += length * np.array(drifts)
    powers = np.concatenate((states, curves))
    return Piece(length, powers, sizes, 1.0) if math.isfinite(powers.sum()) else None


def _is_clear(
    solver: OdeSolver,
    length: float,
    guards: list[Guard],
    lines: tuple[list[float], ...],
    slopes: Vector,
    rtol: float,
) -> bool:
    """Whether no guard gets halfway to its boundary, at the most that its speed is in any stage.

    The error control has accepted the step, so its 13 stages resolve the rates within it.
    """
    speeds = (slopes @ stage_rates(solver).T).tolist()
    for guard, value, size, drift, stages in zip(guards, *lines, speeds, strict=True):
        if guard.watched:
            reach = length * max(max(stages) + drift, -min(stages) - drift)
            if guard.on_boundary or not guard.side * value > 2.0 * reach + CREEP * rtol * size:
                return False
    return True

"""Checks a step by its defect: how far the rates differ from the slope of its dense output.

A solver's own estimate of its error presumes smooth rates. DOP853's is the square of one
difference over another, so across a kink it is far too small whenever the first happens to be.
And no estimate knows of a pulse between the stages.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.integrate import DenseOutput

from ..core.clock import EPSILON
from ..recording import Matrix, Vector
from .system import OdeSystem

SPACING = 0.009
"""A function of Python is sampled this densely, relative to the time since the run began."""
EARLIEST = 1e-3
"""The share of the first step at which that begins."""
PROBES = np.array([0.21, 0.74, 0.93])
"""Otherwise these shares of a step are, which lie between the stages."""
LENIENCE = 300.0
"""The slope of a dense output is so much less accurate than the end of a smooth step."""
_STENCIL = 1e-3 * np.arange(-2.0, 3.0)
_WEIGHTS = np.array([1.0, -8.0, 0.0, 8.0, -1.0]) / 12e-3


def _defects(system: OdeSystem, dense: DenseOutput, times: Vector) -> Matrix:
    """A row for each time."""
    step = dense.t_max - dense.t_min
    around = dense((times[:, None] + step * _STENCIL).ravel()).reshape(-1, len(times), 5)
    states = around[:, :, 2].T
    rates = [system.rates(time, y) for time, y in zip(times.tolist(), states, strict=True)]
    return np.array(rates) - ((around - around[:, :, 2:3]) @ _WEIGHTS).T / step


def blur(change: Vector, start: float, end: float) -> Vector:
    """The error that a defect shows only because times are rounded. No shorter step lessens it."""
    return abs(change) * (1e4 * EPSILON * end / (end - start))


def first_defect(
    system: OdeSystem, dense: DenseOutput, allowed: Vector, elapsed: float
) -> float | None:
    """A time at which the step has missed something, and where a shorter one should end."""
    start, step = dense.t_min, dense.t_max - dense.t_min
    if step < 1e6 * EPSILON * start:
        return None  # its times are too coarse to give a slope
    times = start + step * PROBES
    if system.code.is_opaque:
        first, last = elapsed + start or EARLIEST * step, elapsed + dense.t_max
        count = math.ceil(math.log(last / first) / SPACING)
        if count > 1:
            times = np.union1d(times, np.geomspace(first, last, count + 1)[1:-1] - elapsed)
    errors = step * abs(_defects(system, dense, times))
    rounding = blur(dense(dense.t_max) - dense(start), start, dense.t_max)
    missed = times[(errors > LENIENCE * allowed + rounding).any(axis=1)]
    return min(float(missed[0]), start + 0.9 * step) if len(missed) else None

"""All that we read or write of SciPy's solvers beyond their documented interface.

A release may change any of it. `tests/engine/test_scipy_internals.py` then says what.
Solvers are typed `Any` here, as no stub promises these attributes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..recording import Matrix, Vector
from .matrices import Algebra

Rates = Callable[[float, Vector], list[float]]


def restart(solver: Any, t: float, y: Vector, rates: list[float], step: float) -> None:
    """An explicit solver's state is just this, and setting it is far quicker than a new solver."""
    solver.t, solver.y, solver.f, solver.h_abs, solver.status = t, y, rates, step, "running"


def call_directly(solver: Any, rates: Rates) -> None:
    """Spare a solver the two wrappers that count its calls and convert their results."""
    solver.fun = rates


def set_atol(solver: Any, atol: Vector) -> None:
    solver.atol = atol


def set_max_step(solver: Any, step: float) -> None:
    solver.max_step = step


def proposed_step(solver: Any) -> float:
    """The size that it will try next. LSODA and users' solvers do not tell, so that is the last."""
    return solver.h_abs if hasattr(solver, "h_abs") else solver.step_size


def propose_step(solver: Any, step: float) -> None:
    solver.h_abs = step


def stage_rates(dop853: Any) -> Matrix:
    """A row for each of the last step's 13 stages."""
    return dop853.K


def stage_gaps(dop853: type[Any]) -> Matrix:
    """Its last two stages are both at the step's end. These weights of `stage_rates` give how
    their rates differ, and how their states do, over the step."""
    last = np.eye(len(dop853.B) + 1)
    return np.array([last[-1] - last[-2], np.append(dop853.B - dop853.A[-1], 0.0)])


def weigh_errors_by_end(dop853: Any) -> None:
    """By itself it goes by the larger end of a step, so a decay loses as much as it falls."""
    dop853._estimate_error_norm = functools.partial(_error_by_end, dop853)


def _error_by_end(dop853: Any, stages: Matrix, step: float, _: Vector) -> float:
    sizes = np.maximum(abs(dop853.y + step * dop853.B.dot(stages[:-1])), 0.1 * abs(dop853.y))
    scale = dop853.atol + dop853.rtol * sizes
    return type(dop853)._estimate_error_norm(dop853, stages, step, scale)


def rejoin_stages(dop853: Any) -> None:
    """They are a view of those that the dense output reads, until pickling makes them a copy."""
    dop853.K = dop853.K_extended[: len(dop853.K)]


def step_start(solver: Any) -> Vector:
    """Of DOP853 or Radau."""
    return solver.y_old


def nested_terms(dense: Any) -> Matrix:
    """The rows F of DOP853's dense output, which is its start + s(F0 + (1 - s)(F1 + s(F2 + ...."""
    return dense.F


def cubic_terms(dense: Any) -> Matrix:
    """By state, the terms 1 to 3 of Radau's dense output, on [0, 1]."""
    return dense.Q


def set_algebra(solver: Any, algebra: Algebra) -> None:
    """Radau and BDF form their matrices from `I` and `J` by arithmetic alone, so a band serves."""
    solver.I, solver.jac = algebra.identity(), algebra.jacobian
    solver.J = algebra.jacobian(solver.t, solver.y)
    solver.lu, solver.solve_lu = algebra.factor, algebra.solve

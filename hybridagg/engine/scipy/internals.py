"""All that we read or write of SciPy's solvers beyond their documented interface.

A release may change any of it. `tests/engine/test_scipy_internals.py` then says what.
Solvers are typed `Any` here, as no stub promises these attributes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import scipy.sparse
import scipy.sparse.linalg

from ..recording import Matrix, Vector

Rates = Callable[[float, Vector], list[float]]


def restart(solver: Any, t: float, y: Vector, rates: list[float], step: float) -> None:
    """An explicit solver's state is just this, and setting it is far quicker than a new solver."""
    solver.t, solver.y, solver.f, solver.h_abs, solver.status = t, y, rates, step, "running"


def call_directly(solver: Any, rates: Rates) -> None:
    """Spare an explicit solver the two wrappers that count its calls and convert their results."""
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


def rejoin_stages(dop853: Any) -> None:
    """They are a view of those that the dense output reads, until pickling makes them a copy."""
    dop853.K = dop853.K_extended[: len(dop853.K)]


def step_start(dop853: Any) -> Vector:
    return dop853.y_old


def nested_terms(dense: Any) -> Matrix:
    """The rows F of DOP853's dense output, which is its start + s(F0 + (1 - s)(F1 + s(F2 + ...."""
    return dense.F


def newton_matrix(radau: Any, shift: float) -> Any:
    """shift * I - J with the Jacobian that it holds, which may be sparse."""
    return radau.I * shift - radau.J


class _SparseFactors:
    def __init__(self, matrix: scipy.sparse.csc_matrix) -> None:
        self.matrix, self.solve = matrix, scipy.sparse.linalg.splu(matrix).solve

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return _SparseFactors, (self.matrix,)


def make_factors_copyable(solver: Any) -> None:
    """Radau's and BDF's sparse LU cannot be pickled. With this, a copy factors the matrix again."""
    solver.lu = _SparseFactors

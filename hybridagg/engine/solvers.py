"""Segments from SciPy: its solvers are stepped directly, and their dense output is fitted."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate
import scipy.sparse
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from numpy.typing import NDArray

from .core.clock import EPSILON
from .core.faults import Fault
from .formulas import Formulas
from .namespace import UserError

Vector = NDArray[np.float64]

DEGREE = 12
"""Enough for the dense output of all six solvers."""

NODES = (1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2
# Going through Chebyshev coefficients keeps 14 digits; one Vandermonde inverse would keep 8.
TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, DEGREE)).T
TO_POWERS = np.array(
    [
        np.pad(Chebyshev.basis(n, [0, 1]).convert(kind=Polynomial).coef, (0, DEGREE - n))
        for n in range(DEGREE + 1)
    ]
)

OUT_OF_DOMAIN = (ArithmeticError, ValueError, Fault, UserError)


class Stall(Exception):
    """The flow cannot be followed any further."""


class Integration:
    """One aggregate's flow from one jump to the next. Its own time counts from that jump."""

    def __init__(
        self, formulas: Formulas, z: list[float], t: float, tolerances: tuple[float, float, float]
    ) -> None:
        self.formulas, self.z, self.t = formulas, z, t
        self.rtol, self.atol, self.max_step = tolerances
        self.n = formulas.n_flowing
        self.solver: Any = None
        self.refusal: Exception | None = None
        self.dense: Callable[[Vector], Vector] | None = None
        self.start_floor = np.zeros(max(self.n, 1))
        self.piece_length = math.inf

    def __deepcopy__(self, memo: dict[int, Any]) -> Integration:
        import cloudpickle  # a solver keeps closures over itself, which deepcopy would share

        return cloudpickle.loads(cloudpickle.dumps(self))

    def rates(self, time: float, y: Vector) -> list[float]:
        """NaN outside the formulas' domain, which makes a solver try a shorter step."""
        self.z[: self.n] = y.tolist()[: self.n]
        try:
            return self.formulas.rates(self.t + time, self.z) or [0.0]
        except OUT_OF_DOMAIN as error:
            self._note(error)
            return [math.nan] * len(y)

    def _note(self, error: Exception) -> None:
        """A user's function may refuse a trial point. That is its fault only if no step is left."""
        self.refusal = error if isinstance(error, UserError) else None

    def jacobian(self, time: float, y: Vector) -> Any:
        self.z[: self.n] = y.tolist()[: self.n]
        rows, columns, entries = self.formulas.jacobian
        try:
            values = np.nan_to_num(entries(self.t + time, self.z), posinf=0.0, neginf=0.0)
        except OUT_OF_DOMAIN:
            values = np.zeros(len(rows))
        if self.sparse:
            return scipy.sparse.csc_matrix((values, (rows, columns)), (self.n, self.n))
        matrix = np.zeros((len(y), len(y)))
        matrix[rows, columns] = values
        return matrix

    def begin(self, method: Any, step: float | None) -> None:
        """Start a solver from the cells, and take its first step. `step` is the last one's size."""
        cls = getattr(scipy.integrate, method) if isinstance(method, str) else method
        y = np.array(self.z[: self.n] or [0.0])
        rates = self.rates(0.0, y)
        if not math.isfinite(sum(rates)):
            raise self.refusal or Stall
        self.implicit = "jac" in _keywords(cls)
        self.sparse = (
            self.implicit
            and self.n > 50
            and not issubclass(cls, scipy.integrate.LSODA)
            and len(self.formulas.jacobian[0]) < 0.1 * self.n**2
        )
        if step is None:
            pairs = zip(y.tolist(), rates, strict=True)
            step = 0.1 * min(
                (abs(size / rate) for size, rate in pairs if size and rate), default=1e-5
            )
        if issubclass(cls, scipy.integrate.BDF | scipy.integrate.LSODA):
            step *= math.sqrt(self.rtol)  # they start at order one
        for _ in range(20):
            step = min(step, self.max_step, 1e100)
            self.start_floor = self._start_floor(y, step)
            options = {
                "rtol": self.rtol,
                "atol": self._floor(0.0, y, step),
                "max_step": self.max_step,
                "first_step": step,
                "jac": self.jacobian,
            }
            self.solver = cls(self.rates, 0.0, y, 1e300, **{k: options[k] for k in _keywords(cls)})
            if not self._try_step():
                step *= 1e-3
            elif self.solver.t < step / 30 and self.start_floor.any():
                step = self.solver.t  # the floor was set for a step that proved far too long
            else:
                return
        raise self.refusal or Stall

    def _sizes(self, time: float, y: Vector, step: float) -> Vector:
        """How much each rate's terms could move its state in a step, or before it relaxes."""
        self.z[: self.n] = y.tolist()[: self.n]
        try:
            sizes = np.array(self.formulas.rate_sizes(self.t + time, self.z) or [0.0])
        except OUT_OF_DOMAIN:
            return np.zeros(len(y))
        if self.implicit:
            return sizes * step / (1.0 + step * abs(self.jacobian(time, y).diagonal()))
        return sizes * step

    def _start_floor(self, y: Vector, step: float) -> Vector:
        """A state at zero has no size of its own, so it borrows the one that it is about to get."""
        guess = y.copy()
        while not guess.all():
            filled = np.where(
                guess == 0.0, np.nan_to_num(self._sizes(step, guess, step), posinf=0.0), guess
            )
            if np.count_nonzero(filled) == np.count_nonzero(guess):
                break
            guess = filled
        return np.where(y == 0.0, 0.01 * self.rtol * guess, 0.0)

    def _floor(self, time: float, y: Vector, step: float) -> Vector:
        rounding = 10 * EPSILON * self._sizes(time, y, step)
        return rounding + self.start_floor + max(self.atol, 1e-280)

    def _try_step(self) -> bool:
        solver, before = self.solver, self.solver.t
        solver.step()
        if solver.status == "failed" or solver.t <= before or not math.isfinite(solver.y.sum()):
            return False
        self.dense = solver.dense_output()
        return True

    def step(self) -> None:
        solver = self.solver
        self.start_floor *= 0.9
        solver.atol = self._floor(solver.t, solver.y, solver.step_size)
        if not self._try_step():
            raise self.refusal or Stall

    def next_step(self, used: float) -> float:
        """For the next restart. A step far longer than is ever `used` would only cost digits."""
        proposed = getattr(self.solver, "h_abs", self.solver.step_size)
        return min(proposed, max(4.0 * used, 0.7 * self.solver.step_size))

    def piece(self, time: float, watched: list[bool]) -> tuple[float, Vector, Vector, list[float]]:
        """From `time` on, as much of a step as resolves the guards.

        Returns its length, the polynomials on [0, 1] of the states and of the guards, and the
        sizes of the guards' terms.
        """
        if time >= self.solver.t * (1.0 - 4.0 * EPSILON):
            time = self.solver.t
            self.step()
        assert self.dense is not None
        whole = self.solver.t - time
        length = whole if whole < 1.5 * self.piece_length else self.piece_length
        while True:
            times = time + length * NODES
            states = self.dense(times)[: self.n]
            fit = (
                self._fit_guards(times, states, watched) if any(watched) else (np.zeros((0, 0)), [])
            )
            if fit is not None:
                break
            length /= 2.0
            if length <= 2.0 * EPSILON * time or length < 1e-40 * whole:
                raise self.refusal or Stall
        self.piece_length = 2.0 * length if length < whole else math.inf
        return length, _powers(states, _chebyshev(states)), *fit

    def _fit_guards(
        self, times: Vector, states: Vector, watched: list[bool]
    ) -> tuple[Vector, list[float]] | None:
        z, rows = self.z, []
        try:
            for t, y in zip((self.t + times[::-1]).tolist(), states.T[::-1].tolist(), strict=True):
                z[: self.n] = y
                rows.append(self.formulas.residuals(t, z, watched))
            sizes = self.formulas.residual_sizes(t, z, watched)
        except OUT_OF_DOMAIN as error:
            self._note(error)
            return None
        values = np.array(rows[::-1]).T
        terms = _chebyshev(values)
        # The times themselves are rounded, which shows in a guard that is steep enough.
        blur = 8.0 * EPSILON * (abs(self.t) + times[-1]) / (times[-1] - times[0])
        for size, row in zip(sizes, np.abs(terms).tolist(), strict=True):
            allowed = (self.rtol + blur) * sum(row[1:]) + 50.0 * EPSILON * size
            if not row[-1] + row[-2] <= allowed < math.inf:
                return None
        return _powers(values, terms), sizes


def _chebyshev(values: Vector) -> Vector:
    """Of each row, less its first value, so that a small change on a large value stays exact."""
    return (values - values[:, :1]) @ TO_CHEBYSHEV


def _powers(values: Vector, terms: Vector) -> Vector:
    powers = terms @ TO_POWERS
    powers[:, 0] = values[:, 0]
    return powers


@functools.cache
def _keywords(cls: type) -> list[str]:
    """Those of our options that a solver takes, by name or by passing them on to its base."""
    names: set[str] = set()
    for base in cls.__mro__:
        parameters = inspect.signature(base.__init__).parameters.values()  # type: ignore[misc]
        names |= {parameter.name for parameter in parameters}
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
            break
    return [name for name in ("rtol", "atol", "max_step", "first_step", "jac") if name in names]

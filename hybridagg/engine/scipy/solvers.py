"""SciPy's solvers, stepped directly, with a tolerance that follows the size of each state."""

from __future__ import annotations

import functools
import inspect
import math
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate
import scipy.sparse.linalg
from scipy.integrate import DenseOutput, OdeSolver

from ..core.clock import EPSILON
from ..recording import Vector
from . import internals
from .system import OdeSystem

_EXPLICIT = (scipy.integrate.RK23, scipy.integrate.RK45, scipy.integrate.DOP853)


class Stall(Exception):
    """The flow cannot be followed any further."""

    def __init__(self, system: OdeSystem) -> None:
        self.refusal = system.refusal


class Tolerances(NamedTuple):
    rtol: float
    atol: float
    max_step: float


class Integration:
    """One solver on one flow. Its time counts from where it began, and it has taken a step."""

    def __init__(
        self,
        system: OdeSystem,
        method: str | type[OdeSolver],
        tolerances: Tolerances,
        step: float | None,
        spare: Any = None,
    ) -> None:
        """`step` is the size to try first. `spare` is a solver that is no longer needed."""
        self.solver: Any = spare  # as an OdeSolver, its last step could always be None
        self.system, self.tolerances = system, tolerances
        self.cls: Any = getattr(scipy.integrate, method) if isinstance(method, str) else method
        self.implicit = "jac" in _keywords(self.cls)  # type: ignore[arg-type]
        self.is_radau = issubclass(self.cls, scipy.integrate.Radau)
        self.is_affine = self.cls is scipy.integrate.DOP853 and bool(system.code.curve_lines)
        self._proposed = 0.0
        self._dense: DenseOutput | None = None
        self.sparse = (
            self.implicit and system.is_sparse() and not issubclass(self.cls, scipy.integrate.LSODA)
        )
        y = system.state()
        rates = system.rates(0.0, y)
        if not math.isfinite(sum(rates)):
            raise Stall(system)
        if step is None:
            pairs = zip(y.tolist(), rates, strict=True)
            times = [abs(size / rate) for size, rate in pairs if size and rate]
            step = min(0.1 * min(times, default=1e-5), 1.0)  # a rate near zero says nothing
            step = max(step, EPSILON * abs(system.t))  # nor does a state
        short = 1 / 30
        if issubclass(self.cls, (scipy.integrate.BDF, scipy.integrate.LSODA)):
            step *= math.sqrt(tolerances.rtol)  # they start at order one
            short *= 0.01 * math.sqrt(tolerances.rtol)
        for tries_left in reversed(range(8)):
            step = min(step, tolerances.max_step, 1e100)
            self.start_floor: Vector = self._start_floor(y, rates, step)
            self._open(0.0, y, step)
            if not self._try_step():
                step *= 1e-4
            elif tries_left and self.solver.t < short * step and self.start_floor.any():
                step = self.solver.t  # the floor was set for a step that proved far too long
            else:
                return
        raise Stall(system)

    def __deepcopy__(self, memo: dict[int, object]) -> Integration:
        import cloudpickle  # a solver keeps closures over itself, which deepcopy would share

        return cloudpickle.loads(cloudpickle.dumps(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if isinstance(self.solver, scipy.integrate.DOP853):
            internals.rejoin_stages(self.solver)

    def _open(self, time: float, y: Vector, step: float) -> None:
        if type(self.solver) is self.cls and self.cls in _EXPLICIT:
            internals.restart(self.solver, time, y, self.system.rates(time, y), step)
            internals.set_atol(self.solver, self._floor(time, y, step))
        else:
            self._construct(time, y, step)
        if self.cls in _EXPLICIT:
            internals.call_directly(self.solver, self.system.rates)

    def _construct(self, time: float, y: Vector, step: float) -> None:
        self._atol, self._max_step = self._floor(time, y, step), self.tolerances.max_step
        options = {
            "rtol": self.tolerances.rtol,
            "atol": self._atol,
            "max_step": self._max_step,
            "first_step": step,
            "jac": functools.partial(self.system.jacobian, sparse=self.sparse),
        }
        taken = {name: options[name] for name in _keywords(self.cls)}
        self.solver = self.cls(self.system.rates, time, y, 1e300, **taken)
        if self.sparse and isinstance(self.solver, scipy.integrate.Radau | scipy.integrate.BDF):
            internals.make_factors_copyable(self.solver)

    def _reach(self, time: float, y: Vector, step: float) -> Vector:
        """How far each rate's terms could move its state in a step, or before it relaxes."""
        sizes = self.system.rate_sizes(time, y) * step
        if self.implicit:
            return sizes / (1.0 + step * abs(self.system.jacobian(time, y, self.sparse).diagonal()))
        return sizes

    def _start_floor(self, y: Vector, rates: list[float], step: float) -> Vector:
        """A state at zero has no size of its own, so it borrows the one that it is about to get."""
        if 0.0 not in y.tolist():
            return 0.0 * y
        guess = y
        while not guess.all():
            reach = self._reach(step, guess, step)
            filled = np.where((guess == 0.0) & np.isfinite(reach), reach, guess)
            if np.count_nonzero(filled) == np.count_nonzero(guess):
                break
            guess = filled
        # A square that starts at 0 understates its terms, and a root overstates them.
        later = self._reach(step, np.where(y == 0.0, guess, y + step * np.array(rates)), step)
        is_telling = (y == 0.0) & (later > 0.0) & np.isfinite(later)
        return 0.01 * self.tolerances.rtol * np.where(is_telling, later, guess - y)

    def _floor(self, time: float, y: Vector, step: float) -> Vector:
        rounding = 10 * EPSILON * self._reach(time, y, step)
        return rounding + (self.start_floor + max(self.tolerances.atol, 1e-280))

    def step(self, longest: float) -> None:
        solver = self.solver
        own = self._max_step if self.is_radau else self.tolerances.max_step
        internals.set_max_step(solver, min(own, longest))
        if self.cls in _EXPLICIT:
            # Steps that have been shrinking will go on so, and SciPy would try each one twice.
            last, self._proposed = self._proposed, internals.proposed_step(solver)
            if self._proposed < last:
                internals.propose_step(solver, self._proposed * max(self._proposed / last, 0.5))
        self.start_floor *= 0.9
        self._atol = self._floor(solver.t, solver.y, solver.step_size)
        internals.set_atol(solver, self._atol)
        if not self._try_step():
            raise Stall(self.system)

    def _try_step(self) -> bool:
        before, y = self.solver.t, self.solver.y
        while True:
            solver = self.solver
            solver.step()
            if (
                solver.status == "failed"
                or solver.t <= before
                or not math.isfinite(sum(solver.y.tolist()))
            ):
                return False
            self._dense = None
            if not self.is_radau:
                return True
            error = self._interior_error()
            step = solver.step_size * min(0.9 * (error + 1e-9) ** -0.25, 10.0)
            if error < 10.0:
                self._max_step = min(step, self.tolerances.max_step)
                return True
            self._open(before, y, step)

    def dense(self) -> DenseOutput:
        """The dense output of the last step."""
        self._dense = self._dense or self.solver.dense_output()
        return self._dense

    def _interior_error(self) -> float:
        """Radau checks only the end of a step, and on a stiff flow that can be right by itself."""
        solver = self.solver
        step = solver.step_size
        time = solver.t - 0.6 * step
        left, y, right = self.dense()(time + step * np.array([-1e-3, 0.0, 1e-3])).T
        far_left, far_right = self.dense()(time + step * np.array([-2e-3, 2e-3])).T
        slope = (8.0 * (right - left) - (far_right - far_left)) / (12e-3 * step)
        defect = np.array(self.system.rates(time, y)) - slope
        solve = scipy.sparse.linalg.spsolve if self.sparse else np.linalg.solve
        error = abs(solve(internals.newton_matrix(solver, 4.0 / step), defect))
        allowed = self._atol + (10.0 * self.tolerances.rtol + 1e-11) * np.maximum(
            abs(y), abs(solver.y)
        )
        return float(np.nan_to_num(error / allowed, nan=1e4).max())

    def next_step(self, used: float) -> float:
        """For the next restart. A step far longer than is ever `used` would only cost digits."""
        proposed = internals.proposed_step(self.solver)
        return min(proposed, max(4.0 * used, 0.7 * self.solver.step_size))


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

"""SciPy's solvers, stepped directly, with a tolerance that follows the size of each state."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import scipy.integrate
import scipy.sparse
from scipy.integrate import DenseOutput, OdeSolver

from ..core.clock import EPSILON
from ..core.implicit.radau import NOISY
from ..core.onsets import ONSET, OUTGROWN
from ..recording import Vector
from . import internals
from .matrices import Algebra
from .poles import LEADS, leave_pole
from .probes import SPACING, blur, first_defect
from .system import OdeSystem

_EXPLICIT = (scipy.integrate.RK23, scipy.integrate.RK45, scipy.integrate.DOP853)
_SIMPLE_DENSE = (scipy.integrate.DOP853, scipy.integrate.Radau)
_FACTORING = (scipy.integrate.Radau, scipy.integrate.BDF)
_STAGE_GAPS = internals.stage_gaps(scipy.integrate.DOP853)
_PROBE = 0.4
"""The share of a step of Radau at which its defect is taken, in the widest gap between nodes."""
_AT_PROBE = np.array([[_PROBE**k, k * _PROBE ** (k - 1)] for k in (1, 2, 3)])
RESOLVED, BLURRED = 2.0, 2.5
"""In times of the fastest decay: a step inside which DOP853 is still as accurate as at its end, and
one that has to be taken again."""
LOOSE = 1e-8
"""Above this `rtol`, a state may change by a large factor in one step of DOP853."""
ROUNDING_REVIEW = 4
"""The rounding of the rates changes little over so many explicit steps."""
MOST_PASSES = 8
"""The rounding of one state is followed through so many others."""
ROUGH_GUESS = 30.0
"""A start floor may be so many times the error that its state turns out to be allowed."""
FLOOR_REVIEW = 64
"""Every so many steps, the states that are still at zero get their floor anew."""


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
        elapsed: float,
        last: Integration | None,
        briefest: float,
    ) -> None:
        """`step` is the size to try first. `last` is the one that this replaces, if any.

        After a jump, `briefest` is finite: see `core.onsets`.
        """
        spare: Any = last.solver if last else None
        self.solver: Any = spare  # as an OdeSolver, its last step could always be None
        self._tested: tuple[float, float] = last._tested if last else (0.0, 0.0)
        """The longest step that has been compared with the fastest decay, and the latest decay."""
        self.system, self.tolerances, self.elapsed = system, tolerances, elapsed
        self.cls: Any = getattr(scipy.integrate, method) if isinstance(method, str) else method
        self.implicit = "jac" in _keywords(self.cls)  # type: ignore[arg-type]
        self.is_radau = issubclass(self.cls, scipy.integrate.Radau)
        self.is_affine = self.cls in _SIMPLE_DENSE and bool(system.code.curve_lines)
        self.is_multistep = issubclass(self.cls, (scipy.integrate.BDF, scipy.integrate.LSODA))
        """If so, it oscillates about an asymptote unless its steps are far shorter than others'."""
        self._is_loose = self.cls is scipy.integrate.DOP853 and tolerances.rtol > LOOSE
        self._proposed, self._steps = 0.0, 0
        self._dense: DenseOutput | None = None
        self.sparse = (
            self.implicit and system.is_sparse() and not issubclass(self.cls, scipy.integrate.LSODA)
        )
        self._pole_floor: Vector | float = 0.0
        self.added_floor: Vector | float = 0.0
        """What its owner allows besides."""
        y = system.state()
        past = last._peaks if last and len(last._peaks) == len(y) else 0.0
        self._peaks: Vector = np.maximum(past, abs(y))
        rates = system.rates(0.0, y)
        if not math.isfinite(sum(rates)):
            if (beyond := leave_pole(system, y, tolerances.rtol)) is None:
                raise Stall(system)
            step, y, self._pole_floor = beyond
            system.skip(step)
            rates = system.rates(0.0, y)
        self._begin(y, rates, _guess_step(system.t, y, rates) if step is None else step, briefest)

    def _begin(self, y: Vector, rates: list[float], step: float, briefest: float) -> None:
        """Take the first step, again and again until it and the floors that were set for it fit."""
        system, tolerances, short, share = self.system, self.tolerances, 1 / 30, 1.0
        briefest = max(ONSET * min(step, self._longest(0.0)), briefest)
        step = min(step, briefest) if system.code.has_sizes else step
        if self.is_multistep:
            step *= math.sqrt(tolerances.rtol)  # they start at order one
            short *= 0.01 * math.sqrt(tolerances.rtol)
        for tries_left in reversed(range(20)):
            step = min(step, self._longest(0.0), 1e100)
            if not self._first_step(y, step):
                step *= 1e-4
                continue
            if tries_left and step > briefest and (share_left := self._onset(rates)) < 1.0:
                step = max(share_left * self.solver.t, briefest)
                continue
            if tries_left and self.start_floor.any() and self._proves_floor_wild(y, step):
                step = self.solver.t or step / 16.0
                continue
            earlier, share = share, self.solver.t / step
            # A start such as t**1.5 looks the same at every scale, so a shorter step is no help.
            # An implicit method's shares scatter, so only many tries can tell.
            is_alike = math.isclose(share, earlier, rel_tol=1e-3 if tries_left > 12 else 0.99)
            is_self_similar = is_alike and self.start_floor.any()
            if is_self_similar or not tries_left or share >= short:
                return
            is_floored = step * self._rounding_rate > tolerances.rtol * abs(self.solver.y)
            if share >= 1e-6 and not (self.start_floor.any() or is_floored.any()):
                return
            step = self.solver.t  # the floor was set for a step that proved far too long
        raise Stall(system)

    def __deepcopy__(self, memo: dict[int, object]) -> Integration:
        import cloudpickle  # a solver keeps closures over itself, which deepcopy would share

        return cloudpickle.loads(cloudpickle.dumps(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        if isinstance(self.solver, scipy.integrate.DOP853):
            internals.rejoin_stages(self.solver)

    def _first_step(self, y: Vector, step: float) -> bool:
        self.start_floor: Vector = self._start_floor(0.0, y, step)
        self._open(0.0, y, step)
        return self._try_step()

    def _onset(self, rates: list[float]) -> float:
        """The share of the first step in which no state outgrows its past and its first rate.

        Nothing is gained once the step's error is below the rounding of that rate.
        """
        speeds = np.abs(rates) + self._rounding_rate / (OUTGROWN * self.tolerances.rtol)
        known = self._peaks + self.solver.t * speeds + self.tolerances.atol + 1e-250
        growth = float((abs(self.solver.y) / known).max())
        return 1.0 if growth <= OUTGROWN else math.sqrt(0.1 * OUTGROWN / growth)

    def _proves_floor_wild(self, y: Vector, step: float) -> bool:
        """Whether a start floor is far too high, as a guess through exp(x) can be.

        A shorter step then has less excess. A high power of time needs its excess at every scale.
        """
        excess = self._floor_excess()
        if not (is_high := excess > ROUGH_GUESS).any():
            return False
        has_stepped = self._first_step(y, self.solver.t / 16.0)
        if has_stepped and (self._floor_excess() < 0.5 * excess)[is_high].any():
            return True
        return not self._first_step(y, step)

    def _open(self, time: float, y: Vector, step: float) -> None:
        if type(self.solver) is self.cls and self.cls in _EXPLICIT:
            internals.restart(self.solver, time, y, self.system.rates(time, y), step)
            internals.set_atol(self.solver, self._floor(time, y, step))
            internals.set_max_step(self.solver, self.tolerances.max_step)
        else:
            self._construct(time, y, step)
        if self.cls in _EXPLICIT or self.cls is scipy.integrate.Radau:
            internals.call_directly(self.solver, self.system.rates)

    def _longest(self, time: float) -> float:
        """A step that is not probed afterwards must be too short to hide a pulse."""
        if self.cls in _EXPLICIT or not self.system.code.is_opaque:
            return self.tolerances.max_step
        return min(self.tolerances.max_step, max(SPACING * (self.elapsed + time), 1e-6))

    def _construct(self, time: float, y: Vector, step: float, longest: float = math.inf) -> None:
        self._atol, self._max_step = self._floor(time, y, step), min(self._longest(time), longest)
        options = {
            "rtol": self.tolerances.rtol,
            "atol": self._atol,
            "max_step": self._max_step,
            "first_step": step,
            "jac": functools.partial(self.system.jacobian, sparse=self.sparse),
        }
        if issubclass(self.cls, _FACTORING):
            self._algebra = Algebra(self.system, self.sparse)
            options["jac"] = _placeholder(len(y), self.sparse)
        taken = {name: options[name] for name in _keywords(self.cls)}
        self.solver = self.cls(self.system.rates, time, y, 1e300, **taken)
        if issubclass(self.cls, _FACTORING):
            internals.set_algebra(self.solver, self._algebra)
        if self._is_loose:
            internals.weigh_errors_by_end(self.solver)

    def _memory(self, time: float, y: Vector, step: float, relaxes: bool) -> Vector | float:
        """For how long each state adds up its rate: for a step, or until it relaxes."""
        return step / (1.0 + step * abs(self.system.diagonal(time, y))) if relaxes else step

    def _start_floor(self, time: float, y: Vector, step: float) -> Vector:
        """A state at zero has no size of its own, so it borrows the one that it is about to get."""
        if 0.0 not in y.tolist():
            return 0.0 * y
        system, is_zero, end, rtol = self.system, y == 0.0, time + step, self.tolerances.rtol
        guess = np.where(is_zero, 0.0, y + step * np.array(system.rates(time, y)))
        for links in itertools.count():
            # Along a chain, the errors of a step too long for a decay would multiply.
            memory = self._memory(end, guess, step, self.implicit or links > 2)
            moves, reach = (
                memory * np.array(system.rates(end, guess)),
                memory * system.rate_sizes(end, guess),
            )
            is_filled = (guess == 0.0) & (reach > 0.0) & np.isfinite(reach)
            if not is_filled.any():
                break
            # A root may have a value on one side only.
            guess = np.where(is_filled, np.where(moves < 0.0, -reach, reach), guess)
        # The terms of a difference that cancels count only as far as their rounding needs.
        needed = 100.0 * abs(moves) + 1e3 * EPSILON / rtol * reach
        reach = np.where(abs(moves) > 0.0, np.minimum(reach, needed), reach)
        sizes = np.where((reach > 0.0) & np.isfinite(reach), reach, abs(guess))
        return 0.01 * rtol * np.where(is_zero, sizes, 0.0)

    def _floor_excess(self) -> Vector:
        """The start floors over what the first step shows to be due, if it shows anything."""
        time, y = self.solver.t, self.solver.y
        due = self.tolerances.rtol * abs(y)
        if (self.start_floor > ROUGH_GUESS * due).any():
            due += 10.0 * EPSILON * time * self.system.rate_sizes(time, y)
        return np.where(abs(y) < 1e-250, math.nan, self.start_floor / due)

    def _floor(self, time: float, y: Vector, step: float) -> Vector:
        if self.implicit or self._steps % ROUNDING_REVIEW == 0:
            self._rounding_rate = self._rounding_floor(time, y, step) / step
        floor = step * self._rounding_rate + self.start_floor + self.added_floor + self.system.floor
        floor += max(self.tolerances.atol, 1e-280)
        return floor + self._pole_floor if time < LEADS[0] else floor

    def _rounding_floor(self, time: float, y: Vector, step: float) -> Vector:
        """A state whose rounding nears its tolerance passes that on to the rates that read it.

        One that truly moves has left its place long before such an error has built up.
        """
        sizes, memory = self.system.rate_sizes(time, y), self._memory(time, y, step, self.implicit)
        rounding, tolerances = 10 * EPSILON * sizes * memory, NOISY * self.tolerances.rtol * abs(y)
        if not np.count_nonzero(rounding > tolerances):
            return rounding
        rates = np.array(self.system.rates(time, y))
        if not self.implicit:  # what is noisy only beside a pole is no excuse for a whole step
            ahead = 1e3 * EPSILON * step * self.system.rate_sizes(time + step, y + step * rates)
            rounding = np.where(ahead > 0.0, np.fmin(rounding, ahead), rounding)
        waits = abs(rates) <= 0.01 * sizes
        # Unequal shares, or the errors of two states would cancel in their difference.
        shares = np.copysign(1.0 + np.arange(len(y)) * 0.618 % 1.0, y)
        has_passed = np.zeros(len(y), bool)
        for _ in range(MOST_PASSES):
            if not (is_noisy := waits & ~has_passed & (rounding > tolerances)).any():
                break
            has_passed |= is_noisy
            passed = abs(self.system.rates(time, y + is_noisy * shares * rounding) - rates) * memory
            rounding += np.where(~has_passed & (passed < math.inf), passed, 0.0)
        return rounding

    def step(self, longest: float) -> None:
        solver = self.solver
        longest = min(longest * (0.1 if self.is_multistep else 1.0), self._longest(solver.t))
        internals.set_max_step(solver, min(self._max_step, longest) if self.is_radau else longest)
        if self.cls in _EXPLICIT:
            # Steps that have been shrinking will go on so, and SciPy would try each one twice.
            last, self._proposed = self._proposed, internals.proposed_step(solver)
            if self._proposed < last:
                internals.propose_step(solver, self._proposed * max(self._proposed / last, 0.5))
        if np.count_nonzero(self.start_floor):
            self._lower_start_floor()
        self._steps += 1
        self._peaks = np.maximum(self._peaks, abs(solver.y))
        if self._steps % FLOOR_REVIEW == 0:
            # The steps may be held back by a rate of 0, which jumps as its argument is rounded.
            ahead = self._start_floor(solver.t, solver.y, 10.0 * solver.step_size)
            self.start_floor = np.maximum(self.start_floor, np.fmax(ahead, self._jump_floor()))
        atol = self._floor(solver.t, solver.y, solver.step_size)
        if not isinstance(solver, scipy.integrate.LSODA):
            self._atol = atol
            internals.set_atol(solver, atol)
        elif (self._atol > 10.0 * atol + 0.01 * self.tolerances.rtol * abs(solver.y)).any() or (
            not self._max_step <= longest <= 4.0 * self._max_step
        ):
            # It reads these only when it is built.
            first = min(self.solver.step_size, longest) * math.sqrt(self.tolerances.rtol)
            self._construct(solver.t, solver.y, first, 0.5 * longest)
        if not self._try_step():
            raise Stall(self.system)

    def _lower_start_floor(self) -> None:
        """It was a guess, which a state no longer needs once it has ceased to double in a step."""
        sizes = abs(self.solver.y)
        has_settled = sizes < 2.0 * abs(self._step_start)
        own = np.where(has_settled, 0.01 * self.tolerances.rtol * sizes, math.inf)
        self.start_floor = np.minimum(0.9 * self.start_floor, own)

    def outrun_decay(self) -> float:
        """The rate of a decay that the last step of DOP853 was too long for, or else 0.

        The end of such a step may be right, but its inside is not. Two stages at one time tell
        cheaply whether a fast mode may be at work, as does a step longer than any so far. The
        Jacobian then decides.
        """
        solver = self.solver
        if self.cls is not scipy.integrate.DOP853:
            return 0.0
        gaps = _STAGE_GAPS.dot(internals.stage_rates(solver)) / (abs(solver.y) + solver.atol)
        rates, states = (math.hypot(*row) for row in gaps.tolist())
        step = solver.t - solver.t_old
        longest, decay = self._tested
        is_long = step * decay > BLURRED or (step > 1.5 * longest and self._steps > 3)
        is_faint = rates * step <= 1e-3 * self.tolerances.rtol  # no mode is there to go wrong
        if is_faint or not (is_long or rates > RESOLVED * states):
            return 0.0
        decay = self.system.decay_rate(solver.t, solver.y)
        self._tested = max(longest, step), decay
        return decay if step * decay > BLURRED else 0.0

    def _jump_floor(self) -> Vector | float:
        """A Python function may jump where only the last digit of its argument can tell, and so may
        a product whose factors have left the range of floats."""
        time, y, step = self.solver.t, self.solver.y, self.solver.step_size
        if not self.system.code.may_overflow or step > 1e-10 * (self.elapsed + time):
            return 0.0
        now = np.array(self.system.rates(time, y))
        ahead = np.abs(self.system.rates(time + 10.0 * step, y + 10.0 * step * now))
        return np.where((1e6 * abs(now) < ahead) & (ahead < math.inf), step * ahead, 0.0)

    def _try_step(self) -> bool:
        before, y = self.solver.t, self.solver.y
        self._step_start, last = y, self.solver.step_size if self._steps else None
        while True:
            solver = self.solver
            if self.is_radau:
                self._algebra.errors = self._atol + self.tolerances.rtol * abs(y)
            solver.step()
            if (
                solver.status == "failed"
                or solver.t <= before
                or not math.isfinite(sum(solver.y.tolist()))
            ):
                return False
            self._dense = None
            leaps = self.cls is scipy.integrate.DOP853 and last and self._has_leapt(last)
            if leaps or (self.cls in _EXPLICIT and self.system.code.may_kink):
                sizes = np.maximum(abs(y), abs(solver.y)) * (0.1 if leaps else 1.0)
                allowed = solver.atol + self.tolerances.rtol * sizes
                if until := first_defect(self.system, self.dense(), allowed, self.elapsed):
                    self._open(before, y, until - before)
                    continue
            if not self.is_radau:
                return True
            error = self._interior_error()
            step = solver.step_size * min(0.9 * (error + 1e-9) ** -0.25, 10.0)
            noise = self._algebra.noise = self.system.noise
            if error < 0.01:
                rounding = solver.step_size * self._rounding_rate
                self._algebra.noise = rounding if noise is None else rounding + noise
            if error < 2.0:
                self._max_step = min(step, self.tolerances.max_step)
                return True
            self._open(before, y, step)

    def _has_leapt(self, last: float) -> bool:
        """Whether the step is far longer than the last, as it is after a lucky estimate of error.

        Its own estimate then says little of its inside, unless that is tiny.
        """
        step = self.solver.step_size
        return bool(step > 1.3 * last and internals.proposed_step(self.solver) < 4.0 * step)

    def dense(self) -> DenseOutput:
        """The dense output of the last step."""
        self._dense = self._dense or self.solver.dense_output()
        return self._dense

    def _interior_error(self) -> float:
        """Radau checks only the end of a step, and on a stiff flow that can be right by itself."""
        solver, start = self.solver, self._step_start
        step = solver.step_size
        change, slope = internals.cubic_terms(self.dense()).dot(_AT_PROBE).T
        y = start + change
        defect = self.system.rates(solver.t_old + _PROBE * step, y) - slope / step
        assert self._algebra.real is not None
        error = abs(self._algebra.real.solve(defect))
        allowed = (10.0 * self.tolerances.rtol + 1e-11) * np.maximum(abs(y), abs(solver.y))
        allowed += self._atol + blur(solver.y - start, solver.t_old, solver.t)
        worst = float((error / allowed).max())
        return worst if worst < math.inf else 1e4

    def next_step(self, used: float) -> float:
        """For the next restart. A step far longer than is ever `used` would only cost digits."""
        proposed = internals.proposed_step(self.solver)
        return min(proposed, max(4.0 * used, 0.7 * self.solver.step_size))


def _guess_step(time: float, y: Vector, rates: list[float]) -> float:
    times = [
        abs(size / rate) for size, rate in zip(y.tolist(), rates, strict=True) if size and rate
    ]
    step = min(0.1 * min(times, default=1e-5), 1.0)  # a rate near zero says nothing
    return max(step, EPSILON * abs(time), 1e-100)  # nor does a state


@functools.lru_cache(16)
def _placeholder(n: int, sparse: bool) -> Any:
    """A Jacobian for a solver to be built with, before it gets its `Algebra`."""
    return scipy.sparse.eye(n, format="csc") if sparse else np.eye(n)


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

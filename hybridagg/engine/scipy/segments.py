"""Segments from SciPy, for the loop: when to restart, when a flow is stiff, and where it ends."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np

from ...program.kind import KindCode
from ..core.clock import EPSILON, NEAR
from ..core.faults import Fault
from ..core.implicit.stiffness import is_stiff
from ..core.onsets import grazes, shortest_onset
from ..core.records import Aggregate, Guard, World
from ..core.roots import IMMINENT
from ..core.segments import AT_EDGE, CLEAR, CURVES
from ..interpreted.memory import Memory
from ..recording import Vector
from .affine import CREEP, rest_of_step, state_powers
from .drying import RunsDry, with_levels
from .edges import back_inside, final_state, nears_root, reach_edge, runs_out, system_of
from .floors import WATCH, Floors
from .pieces import ANY_FIT, DEGREE, WIDEST_GAP, Piece, fit_piece, is_unresolved
from .probes import EARLIEST, SPACING
from .shallows import Overdrawn, ShallowSystem
from .solvers import RESOLVED, Integration, Stall, Tolerances

DENSE_ROUNDING = 3e-13
"""The rounding error of a solver's dense output, relative to the state."""

FAINT = 1e-4
FIRST_REVIEW, STIFF_REVIEW = 40, 64
"""Steps until the first test of stiffness, and the most between two while a flow is stiff."""
OUTRUN = 1.05
"""Steps that are cut short for a decay would never test as stiff, so each counts as this factor."""
MOST_STANDSTILLS = 300
STANDSTILL = 0.05 * EPSILON
"""Steps that stay below this fraction of the time lead nowhere."""
CRAWL = 1e-6
"""So do steps below this one, if a formula's edge keeps them too short to change a state."""
SOUNDING = 8
"""Every so many pieces, the levels under roots are looked at."""


@dataclass
class SolverProgress:
    """How far the loop has got in one aggregate's integration."""

    integration: Integration
    began: float
    began_low: float
    floors: Floors | None = None
    piece_length: float = math.inf
    piece_end: float = 0.0
    longest: float = math.inf
    first_longest: float = 0.0
    """For the next step, while a guard creeps towards its boundary; and when it began to."""
    steps: int = 0
    pieces: int = 0
    review: int = FIRST_REVIEW
    outruns: int = 0
    """Steps that were too long for a decay, and were taken again."""
    standstills: int = 0
    """Segments in a row that were too short for the clock to show."""
    faint: bool = False
    """Whether a guard left its boundary by so little that a shorter step would lose its slope."""
    is_held: bool = False
    """Whether a guard at its asymptote keeps the steps as short as the flow's decay."""
    is_clear: bool = False
    """Whether the last step was far from every boundary."""


class SolverSegments:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.progress: dict[int, SolverProgress] = {}
        self.labels: dict[int, int] = {}
        """Of the member that each slot of a population held last."""

    def solve(self, world: World, a: Aggregate, kind: KindCode) -> int:
        if kind.terms <= DEGREE:
            raise Fault  # an exact flow gets here only if its formula has no value
        if self.labels.get(a.number, a.number) != a.label:
            self.labels[a.number] = a.label
            self.progress.pop(a.number, None)
        guards = a.guards[: len(kind.conditions.guards)]
        try:
            piece = self._piece_or_retry(world, a, kind, guards)
        except RunsDry as dry:
            self.progress.pop(a.number, None)
            reach_edge(world, a, kind, guards, dry.guards)
            for i in dry.states:
                a.z[i] = 0.0
            return self._stand(world, a, kind) if dry.guards else self.solve(world, a, kind)
        except Stall as stall:
            self.progress.pop(a.number, None)
            # A run that has just stopped needs no flow, unless it is resumed.
            near = nears_root(world, a, kind, guards)
            if reach_edge(world, a, kind, guards, near) or world.stopped:
                return self._stand(world, a, kind)
            left = world.until * NEAR**2 + world.time_error - a.time
            is_last = 0.0 < left < IMMINENT * a.time
            if is_last and (final := final_state(world, a, kind, left)) is not None:
                a.unit, a.span = left, 1.0
                self._write(world, a, kind, final[:, None])
                self.memory.write(a.z, final)
                return CLEAR
            if stall.refusal:
                raise stall.refusal from stall.refusal.__cause__
            raise
        a.unit, a.span = float(piece.length), 1.0
        if kind.method == "auto" and a.number in self.progress:
            a.stiff = self.progress[a.number].integration.is_radau  # whatever the loop has judged
        self._write(world, a, kind, piece.powers)
        levels = piece.powers[len(kind.form.rates) :, 0].tolist()
        for k, level in enumerate(levels):
            guard = guards[k]
            guard.curve, guard.level, guard.scale = k * kind.terms, level, piece.sizes[k]
        for k, misfit in enumerate(piece.misfits):
            guards[k].misfit = misfit
        a.sketched = piece.is_sketch
        if a.sketched and a.traced:
            self.fill_in(world, a, kind)
        return CLEAR if piece.is_sketch else CURVES

    def _stand(self, world: World, a: Aggregate, kind: KindCode) -> int:
        a.unit, a.span = 1.0, 1.0
        self._write(world, a, kind, np.array(a.z[: len(kind.form.rates)])[:, None])
        return AT_EDGE

    def fill_in(self, world: World, a: Aggregate, kind: KindCode) -> None:
        """Replace a sketch by the polynomials of its step."""
        integration = self.progress[a.number].integration
        powers = state_powers(integration)
        if not math.isfinite(powers.sum()):
            raise Stall(integration.system)
        self._write(world, a, kind, powers)
        a.sketched = False

    def _write(self, world: World, a: Aggregate, kind: KindCode, powers: Vector) -> None:
        (count, width), n = powers.shape, len(kind.form.rates)
        a.degree = width - 1
        padded = np.zeros((count, kind.terms))
        padded[:, :width] = powers
        self.memory.write(a.series, padded[:n])
        if count > n:
            self.memory.write(world.curves, padded[n:])

    def _piece_or_retry(
        self, world: World, a: Aggregate, kind: KindCode, guards: list[Guard]
    ) -> Piece:
        """A state that a step's error has taken out of a formula's domain is put back.

        One at zero cannot pass a jump in a Python function until it is given a new floor.
        Nor can one that runs dry under a root get all the way to zero, where it may come to rest.
        """
        try:
            return self._piece(world, a, kind, guards)
        except Stall as stall:
            if isinstance(stall, Overdrawn) or nears_root(world, a, kind, guards):
                raise
            if (inside := back_inside(world, a, kind)) is not None:
                self.memory.write(a.z, inside)
                self._restart(world, a, kind, None)
                return self._piece(world, a, kind, guards)
            system = system_of(world, a, kind)
            y = system.state()
            dry = np.where(runs_out(system, IMMINENT * a.time), 0.0, y)
            if math.isfinite(sum(system.rates(0.0, dry))):
                y = dry
                self.memory.write(a.z, y[: system.n])
            if not a.time or (y.all() and not self._has_other_levels(world, a, kind)):
                raise
        self._restart(world, a, kind, 1e-9 * a.time)
        return self._piece(world, a, kind, guards)

    def _piece(self, world: World, a: Aggregate, kind: KindCode, guards: list[Guard]) -> Piece:
        last = self.progress.get(a.number)
        if last and not a.restart and last.integration.system.code.under_roots:
            last.pieces += 1
            if last.pieces % SOUNDING == 0 and self._has_other_levels(world, a, kind):
                self._go_on(world, a, kind, last, last.integration.solver.step_size)
        refusals = last.integration.system.refusals if last else 0
        progress, time = self._covering(world, a, kind)
        if kind.method == "auto" and (decay := progress.integration.outrun_decay()):
            _note_outrun(a, progress, decay)
            progress, time = self._go_on(world, a, kind, progress, RESOLVED / decay), 0.0
        for attempt in itertools.count():
            integration = progress.integration
            whole = integration.solver.t - time
            length = whole if whole < 1.5 * progress.piece_length else progress.piece_length
            if integration.system.code.has_opaque_guard:
                length = min(length, max(SPACING / WIDEST_GAP * a.time, EARLIEST * whole))
            system, dense = integration.system, integration.dense
            if isinstance(system, ShallowSystem):
                piece = system.piece(dense(), time, length, guards, world.rtol)
            else:
                piece = (
                    rest_of_step(integration, time, guards, world.rtol)
                    if integration.is_affine
                    else None
                )
                piece = piece or fit_piece(system, dense(), time, length, guards, world.rtol)
            if piece is None or attempt > 50:
                raise Stall(integration.system)
            is_first = time == integration.solver.t_old
            if is_first and piece.length < whole and system.code.pulses:
                # A short piece would not show a pulse that spoils the solver's whole step.
                seen = fit_piece(system, dense(), time, whole, guards, ANY_FIT)
                if seen and (seen.trusted < 1.0 or is_unresolved(seen.length, whole, attempt)):
                    piece = seen._replace(trusted=min(seen.trusted, 0.99))
            if piece.trusted == 1.0:
                break
            # The solver may have stepped over a pulse, so it is sent there by a shorter step.
            step = piece.length * max(0.9 * piece.trusted, 1e-6)
            progress, time = self._restart(world, a, kind, step), 0.0
        assert piece is not None
        progress.standstills = last.standstills if last else 0
        if piece.length <= STANDSTILL * a.time:
            progress.standstills += not 0.0 < 1e-3 * time < piece.length  # unless it speeds up
        elif piece.length > CRAWL * a.time:
            progress.standstills = 0
        elif attempt or integration.system.refusals > refusals:
            progress.standstills += _is_stuck(integration, time)
        progress.piece_end = time + piece.length
        if progress.standstills > MOST_STANDSTILLS:
            raise Stall(integration.system)
        progress.piece_length = 2.0 * piece.length if piece.length < whole else math.inf
        progress.is_clear, progress.faint = piece.is_sketch, False
        if piece.is_sketch:
            progress.longest = math.inf
        else:
            _watch_guards(progress, piece, integration.system.n, guards, world.rtol)
        return piece

    def _has_other_levels(self, world: World, a: Aggregate, kind: KindCode) -> bool:
        """Whether those that are shallow by now call for a new solver."""
        if (progress := self.progress.get(a.number)) is None:
            return False
        last, step = progress.integration.system, progress.integration.solver.step_size
        return not last.is_like(with_levels(world, a, system_of(world, a, kind), step, last))

    def _covering(self, world: World, a: Aggregate, kind: KindCode) -> tuple[SolverProgress, float]:
        """An integration whose last step reaches past the present, and its own time for that."""
        progress = self.progress.get(a.number)
        if progress is None:
            return self._restart(world, a, kind, None), 0.0
        integration, solver = progress.integration, progress.integration.solver
        time = (a.time - progress.began) + (a.time_low - progress.began_low)
        if a.restart:
            if kind.form.lags:  # each of its windows is a restart, and may hold only one step
                self._review(a, kind, progress)
            step = integration.next_step(solver.step_size / 4 if progress.faint else time)
            step = world.max_step if a.tentative else step
            return self._restart(world, a, kind, max(step, EPSILON * a.time)), 0.0
        integration.system.hold(a.z[integration.system.n : len(kind.defaults)])
        if abs(time - progress.piece_end) <= EPSILON**2 * a.time:
            time = progress.piece_end  # a fast transient is finer than even the loop's clock
        if time * NEAR >= solver.t:
            if progress.is_clear:
                self.memory.write(a.z, solver.y)  # the same, whether or not it was filled in
            if self._review(a, kind, progress):
                return self._go_on(world, a, kind, progress, solver.step_size), 0.0
            time = solver.t
            is_long = progress.floors or a.stiff or progress.steps >= WATCH
            if is_long and kind.method == "auto" and not (world.atol or a.shallow):
                progress.floors = progress.floors or Floors(solver.y, progress.began, a.time)
                progress.floors.follow(integration, a.time, a.guards[: a.kind.n_guards])
            integration.step(progress.longest)
        return progress, time

    def _go_on(
        self, world: World, a: Aggregate, kind: KindCode, progress: SolverProgress, step: float
    ) -> SolverProgress:
        """With a new solver, though nothing has jumped."""
        changed = self._restart(world, a, kind, step)
        changed.floors, changed.outruns = progress.floors, 0 if a.stiff else progress.outruns
        return changed

    def _restart(
        self, world: World, a: Aggregate, kind: KindCode, step: float | None
    ) -> SolverProgress:
        last = self.progress.get(a.number)
        replaced = last.integration if last else None
        system = with_levels(
            world, a, system_of(world, a, kind), step, replaced.system if replaced else None
        )
        default = "Radau" if not system.slow_down() and a.stiff else "DOP853"
        method = default if kind.method in ("auto", "taylor") else kind.method
        if a.tentative:  # a method of many steps would begin at order one in every turn
            method = "Radau" if method in ("BDF", "LSODA") else method
        was_shallow, a.shallow = a.shallow, isinstance(system, ShallowSystem)
        if isinstance(system, ShallowSystem):
            method, a.stiff = "Radau", a.stiff or kind.method == "auto"
            step = step if step and was_shallow and not a.restart else system.instant
        tolerances = Tolerances(world.rtol, world.atol, world.max_step)
        briefest = shortest_onset(world, a.time, grazes(a)) if a.restart or not last else math.inf
        integration = Integration(system, method, tolerances, step, a.time, replaced, briefest)
        a.restart = False
        progress = self.progress[a.number] = SolverProgress(integration, a.time, a.time_low)
        if last and (kind.form.lags or a.stiff):
            progress.steps, progress.review = last.steps, last.review
        return progress

    def _review(self, a: Aggregate, kind: KindCode, progress: SolverProgress) -> bool:
        """Now and then, under "auto", compare the step with the time of the fastest decay.

        Returns whether the method is to change.
        """
        progress.steps += 1
        if kind.method != "auto" or progress.steps < progress.review or a.shallow:
            return False
        progress.review += min(progress.review // 2, STIFF_REVIEW if a.stiff else 500)
        solver = progress.integration.solver
        decay = progress.integration.system.decay_rate(solver.t, solver.y)
        a.stiff = is_stiff(float(solver.step_size), decay, a.stiff) or progress.is_held
        a.was_stiff |= a.stiff
        return a.stiff != progress.integration.is_radau


def _note_outrun(a: Aggregate, progress: SolverProgress, decay: float) -> None:
    progress.outruns += 1
    wanted = float(progress.integration.solver.step_size) * OUTRUN**progress.outruns
    a.stiff = is_stiff(wanted, decay, False)
    a.was_stiff |= a.stiff


def _is_stuck(integration: Integration, time: float) -> bool:
    before, after = integration.dense()(np.array([time, integration.solver.t])).T
    return bool(np.any(integration.system.rates(time, before), where=before == after))


def _watch_guards(
    progress: SolverProgress, piece: Piece, n: int, guards: list[Guard], rtol: float
) -> None:
    """Keep the steps short enough to show how guards within the solver's error approach zero.

    Longer ones would overshoot an asymptote, and so fire x >= 1 under x' = 1 - x. Towards an
    asymptote those steps stay alike, while towards a root they shrink. A guard that has come so
    near to an asymptote that only rounding moves it is held still.
    """
    last, progress.longest, progress.is_held = progress.longest, math.inf, False
    for k, (guard, powers, size) in enumerate(
        zip(guards, piece.powers[n:].tolist(), piece.sizes, strict=True)
    ):
        gap = guard.side * sum(powers)
        if guard.on_boundary:
            change = max(map(abs, powers[1:]))
            progress.faint |= change < FAINT * size
            if change < EPSILON * size:  # its end is rounded to its start, so it would recross
                piece.powers[n + k, 1:] = 0.0
        elif guard.watched and guard.side and abs(gap) < CREEP * rtol * size:
            speed = -guard.side * sum(j * power for j, power in enumerate(powers))
            if max(abs(gap), abs(powers[0]), abs(speed)) > DENSE_ROUNDING * size:
                turns = not progress.integration.implicit and _is_turning(guard, powers, gap, speed)
                if gap > 0.0 and speed > 0.0 and not turns:
                    step = piece.length * max(1.5 * gap / speed, 0.1)
                    progress.longest = min(progress.longest, step)
            elif last >= 0.02 * progress.first_longest:
                progress.longest, piece.powers[n + k, 1:] = min(progress.longest, last), 0.0
                progress.is_held = last < math.inf
    if last == math.inf and progress.longest < math.inf:
        progress.first_longest = progress.longest


def _is_turning(guard: Guard, powers: list[float], gap: float, speed: float) -> bool:
    """Whether it nears its boundary as a parabola does its vertex, or is just about to turn.

    A short step would narrow what counts as a touch to less than the error that the state has.
    """
    bend = guard.side * sum(j * (j - 1) * power for j, power in enumerate(powers))
    is_vertex = 0.4 * speed * speed < gap * bend < 0.6 * speed * speed or 1e3 * speed < bend
    return is_vertex and not guard.curved

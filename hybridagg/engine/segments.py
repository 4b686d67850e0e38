"""Segments from SciPy, for the loop: when to restart, when a flow is stiff, and where it ends."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..program.kind import Kind
from . import namespace
from .core.clock import EPSILON, NEAR, present
from .core.faults import Fault
from .core.implicit import STIFF
from .core.records import Aggregate, World
from .core.segments import ROOTS_GIVEN
from .fitting import DEGREE, Piece, fit_piece, whole_step
from .formulas import System
from .memory import Memory
from .solvers import Integration, Stall, Tolerances

DENSE_ROUNDING = 3e-13
"""The rounding error of a solver's dense output, relative to the state."""

FAINT = 1e-4
FIRST_REVIEW = 40
MOST_STANDSTILLS = 300


@dataclass
class Progress:
    """How far the loop has got in one aggregate's integration."""

    integration: Integration
    began: float
    began_low: float
    piece_length: float = math.inf
    longest: float = math.inf
    first_longest: float = 0.0
    """For the next step, while a guard creeps towards its boundary; and when it began to."""
    steps: int = 0
    review: int = FIRST_REVIEW
    standstills: int = 0
    """Segments in a row that were too short for the clock to show."""
    faint: bool = False
    """Whether a guard left its boundary by so little that a shorter step would lose its slope."""


class SolverSegments:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.progress: dict[int, Progress] = {}

    def solve(self, world: World, a: Aggregate, kind: Kind) -> int:
        if kind.terms <= DEGREE:
            raise Fault  # an exact flow gets here only if its formula has no value
        z, guards = a.z[: len(kind.defaults)], a.guards[: len(kind.conditions.guards)]
        system = System(kind, z[:], present(world, a))
        try:
            piece = self._piece_or_retry(world, a, kind, system, guards)
        except Stall:
            last = self.progress.pop(a.number, None)
            if _reach_edge(world, a, kind, guards):
                self._write(
                    world, a, kind, Piece(1.0, np.array(a.z[: system.n]).reshape(-1, 1), [], 1.0)
                )
                return ROOTS_GIVEN
            refusal = system.refusal or (last and last.integration.system.refusal)
            raise refusal or Stall from (refusal.__cause__ if refusal else None)
        self._write(world, a, kind, piece)
        for guard, size in zip(guards, piece.sizes, strict=True):
            guard.scale = size
        return 0

    def _write(self, world: World, a: Aggregate, kind: Kind, piece: Piece) -> None:
        (count, width), n = piece.powers.shape, len(kind.form.rates)
        a.unit, a.span, a.degree = float(piece.length), 1.0, width - 1
        padded = np.zeros((count, kind.terms))
        padded[:, :width] = piece.powers
        self.memory.write(a.series, padded[:n])
        self.memory.write(world.curves, padded[n:])

    def _piece_or_retry(
        self, world: World, a: Aggregate, kind: Kind, system: System, guards: list[Any]
    ) -> Piece:
        """A state at zero cannot pass a jump in a Python function until it is given a new floor."""
        try:
            return self._piece(world, a, kind, system, guards)
        except Stall:
            system.z = a.z[: len(system.z)]
            if system.state().all() or not a.time:
                raise
        self._restart(world, a, kind, system, 1e-9 * a.time)
        return self._piece(world, a, kind, System(kind, a.z[: len(system.z)], system.t), guards)

    def _piece(
        self, world: World, a: Aggregate, kind: Kind, system: System, guards: list[Any]
    ) -> Piece:
        last = self.progress.get(a.number)
        progress, time = self._covering(world, a, kind, system)
        for attempt in itertools.count():
            integration = progress.integration
            whole = integration.solver.t - time
            length = whole if whole < 1.5 * progress.piece_length else progress.piece_length
            system_of, dense = integration.system, integration.dense
            piece = whole_step(system_of, dense, guards) if time == dense.t_old else None
            piece = piece or fit_piece(system_of, dense, time, length, guards, world.rtol)
            if piece is None or attempt > 50:
                raise Stall
            if piece.trusted == 1.0:
                break
            # The solver may have stepped over a feature, so it is sent there by a shorter step.
            system.z = a.z[: len(system.z)]
            step = piece.length * max(0.9 * piece.trusted, 1e-6)
            progress, time = self._restart(world, a, kind, system, step), 0.0
        assert piece is not None
        short = piece.length <= 4.0 * EPSILON * a.time
        progress.standstills = (last.standstills + 1 if last else 1) * short
        if progress.standstills > MOST_STANDSTILLS:
            raise Stall
        progress.piece_length = 2.0 * piece.length if piece.length < whole else math.inf
        _follow_creep(progress, piece, system.n, guards, world.rtol)
        progress.faint = any(
            guard.on_boundary and abs(powers[1:]).max() < FAINT * size
            for guard, powers, size in zip(
                guards, piece.powers[system.n :], piece.sizes, strict=True
            )
        )
        return piece

    def _covering(
        self, world: World, a: Aggregate, kind: Kind, system: System
    ) -> tuple[Progress, float]:
        """An integration whose last step reaches past the present, and its own time for that."""
        progress = self.progress.get(a.number)
        if progress is None:
            return self._restart(world, a, kind, system, None), 0.0
        integration, time = (
            progress.integration,
            (a.time - progress.began) + (a.time_low - progress.began_low),
        )
        if a.restart:
            step = integration.next_step(
                integration.solver.step_size / 4 if progress.faint else time
            )
            return self._restart(world, a, kind, system, step), 0.0
        integration.system.z = system.z[:]
        if time * NEAR >= integration.solver.t:
            if self._changes_method(a, kind, progress):
                return self._restart(world, a, kind, system, integration.solver.step_size), 0.0
            time = integration.solver.t
            integration.step(progress.longest)
        return progress, time

    def _restart(
        self, world: World, a: Aggregate, kind: Kind, system: System, step: float | None
    ) -> Progress:
        default = "Radau" if a.stiff else "DOP853"
        method = default if kind.method in ("auto", "taylor") else kind.method
        tolerances, last = (
            Tolerances(world.rtol, world.atol, world.max_step),
            self.progress.get(a.number),
        )
        integration = Integration(
            system, method, tolerances, step, last and last.integration.solver
        )
        a.restart = False
        self.progress[a.number] = Progress(integration, a.time, a.time_low)
        return self.progress[a.number]

    def _changes_method(self, a: Aggregate, kind: Kind, progress: Progress) -> bool:
        """Now and then, under "auto", compare the step with the time of the fastest decay."""
        progress.steps += 1
        if kind.method != "auto" or progress.steps < progress.review:
            return False
        progress.review += 10 if a.stiff else min(progress.review // 2, 500)
        solver = progress.integration.solver
        stiffness = solver.step_size * progress.integration.system.decay_rate(solver.t, solver.y)
        was, a.stiff = a.stiff, bool(stiffness > (0.3 if a.stiff else STIFF))
        a.was_stiff |= a.stiff
        return a.stiff != was


def _follow_creep(progress: Progress, piece: Piece, n: int, guards: list[Any], rtol: float) -> None:
    """Keep the steps short enough to show how guards within the solver's error approach zero.

    Longer ones would overshoot an asymptote, and so fire x >= 1 under x' = 1 - x. Towards an
    asymptote those steps stay alike, while towards a root they shrink. A guard that has come so
    near to an asymptote that only rounding moves it is held still.
    """
    last, progress.longest = progress.longest, math.inf
    for k, (guard, powers, size) in enumerate(
        zip(guards, piece.powers[n:].tolist(), piece.sizes, strict=True)
    ):
        gap = guard.side * sum(powers)
        if guard.watched and guard.side and not guard.on_boundary and abs(gap) < 1e4 * rtol * size:
            speed = -guard.side * sum(j * power for j, power in enumerate(powers))
            if max(abs(gap), abs(powers[0]), abs(speed)) > DENSE_ROUNDING * size:
                if gap > 0.0 and speed > 0.0:
                    step = piece.length * max(1.5 * gap / speed, 0.1)
                    progress.longest = min(progress.longest, step)
            elif last >= 0.02 * progress.first_longest:
                progress.longest, piece.powers[n + k, 1:] = min(progress.longest, last), 0.0
    if last == math.inf and progress.longest < math.inf:
        progress.first_longest = progress.longest


def _reach_edge(world: World, a: Aggregate, kind: Kind, guards: list[Any]) -> bool:
    """Where the flow ends, give a root to each guard that was about to have one."""
    system = System(kind, a.z[: len(kind.defaults)], present(world, a))
    y, back = system.state(), -1e-9 * a.time
    now = system.curves(0.0, y, guards)
    before = system.curves(back, y + back * np.array(system.rates(0.0, y)), guards)
    crossed = {memory.guards[0].number for memory in kind.conditions.crossings.values()}
    for k, guard in enumerate(guards):
        guard.root = math.inf
        near = now and before and abs(now[k]) <= guard.side * (before[k] - now[k])
        if near and guard.watched and guard.side and not guard.on_boundary:
            namespace.routines(kind.source)["land"](world, a, k)
            landed = System(kind, a.z[: len(kind.defaults)], system.t)
            rests = k not in crossed and math.isfinite(sum(landed.rates(0.0, landed.state())))
            guard.root, guard.beyond = 0.0, 0.0 if rests else -guard.side
    return any(guard.root == 0.0 for guard in guards)

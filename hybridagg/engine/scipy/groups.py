"""Segments from SciPy for a large group, whose rates and guards come from its registers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...program.lanes.groups import GroupPlan
from ..core import linked
from ..core.clock import EPSILON, NEAR
from ..core.expansion import FAINT
from ..core.groups import REVIEW
from ..core.implicit.stiffness import is_stiff
from ..core.onsets import grazes, shortest_onset
from ..core.records import Aggregate, Group, World
from ..core.roots import UNDERFLOW
from ..interpreted.memory import Memory
from ..recording import Matrix, Vector
from .affine import CREEP
from .group_system import GroupSystem, mean_by_label
from .pieces import (
    ANY_FIT,
    DEGREE,
    NODES,
    ROUGHLY,
    TO_CHEBYSHEV,
    TO_POWERS,
    is_remote,
    is_unresolved,
)
from .segments import DENSE_ROUNDING, FIRST_REVIEW, MOST_STANDSTILLS, OUTRUN, STANDSTILL
from .solvers import RESOLVED, Integration, Stall, Tolerances

ROOMY = 16.0
"""Steps reach so much further past the next event than a lone aggregate's do. That costs a digit or
two, and lets the recorded polynomials of all other members last."""


class _Integration(Integration):
    """As in the series, what is faint beside the same state in other lanes is not resolved."""

    def _floor(self, time: float, y: Vector, step: float) -> Vector:
        system: Any = self.system
        faint = FAINT * self.tolerances.rtol * mean_by_label(np.abs(y), system.state_labels)
        return super()._floor(time, y, step) + faint


@dataclass
class GroupProgress:
    """How far the loop has got in one group's integration. It outlasts restarts."""

    system: Any
    """A `GroupSystem`, which stands in for an `OdeSystem`."""
    integration: Any = None
    began: tuple[float, float] = (0.0, 0.0)
    piece_length: float = math.inf
    longest: float = math.inf
    steps: int = 0
    review: int = FIRST_REVIEW
    outruns: int = 0
    standstills: int = 0


class GroupSegments:
    def __init__(self) -> None:
        self.progress: dict[int, GroupProgress] = {}

    def solve(
        self, memory: Memory, world: World, a: Aggregate, plans: list[GroupPlan], task: int
    ) -> int:
        """Returns 1 if the flow ends here, with an event."""
        number = world.batches[world.lanes[a.lane].batch].group
        group = world.groups[number]
        if (
            number not in self.progress
            or self.progress[number].system.plan.size != plans[number].size
        ):
            self.progress[number] = GroupProgress(GroupSystem(plans[number]))
        progress = self.progress[number]
        if progress.integration:  # in a copy of the run, its solver calls a system of its own
            progress.system = progress.integration.system
        system = progress.system
        with system.attached(memory, world, group):
            if task == REVIEW:
                _review(world, group, system, group.unit * group.span)
                return 0
            try:
                _segment(world, group, progress)
            except Stall as stall:
                progress.integration = None
                if _reach_edge(world, group, system):
                    return 1
                if stall.refusal:
                    raise stall.refusal from stall.refusal.__cause__
                raise
        return 0


def _review(world: World, group: Group, system: GroupSystem, step: float) -> bool:
    """Whether the method changes, as the step compares with the time of the fastest decay."""
    if system.plan.method != "auto":
        return False
    decay = system.decay_rate(system.origin, system.state())
    was, group.stiff = group.stiff, bool(is_stiff(step, decay, group.stiff))
    for number in system.members() if group.stiff and not was else ():
        world.aggregates[number].was_stiff = True
    return group.stiff != was


def _restart(world: World, group: Group, progress: GroupProgress, step: float | None) -> None:
    system, last = progress.system, progress.integration
    method = system.plan.method
    if method in ("auto", "taylor"):
        method = "Radau" if group.stiff else "DOP853"
    tolerances = Tolerances(world.rtol, world.atol, world.max_step)
    system.origin, system.lead, system.t = 0.0, 0.0, world.t0 + group.start
    briefest = math.inf
    if group.restart or not last:
        is_grazing = any(grazes(world.aggregates[k]) for k in system.on_boundaries())
        briefest = shortest_onset(world, group.start, is_grazing)
    progress.began, group.restart = (group.start, group.start_low), False
    progress.integration = _Integration(
        system, method, tolerances, step, group.start, last, briefest
    )


def _cover(world: World, group: Group, progress: GroupProgress) -> None:
    """Have the last step of the integration reach past the present."""
    system, integration = progress.system, progress.integration
    if integration is None:
        return _restart(world, group, progress, None)
    solver = integration.solver
    last = system.origin
    system.origin = (group.start - progress.began[0]) + (group.start_low - progress.began[1])
    if last < system.origin:  # the errors of a piece that is little used would hide a near dip
        progress.piece_length = min(progress.piece_length, ROOMY * (system.origin - last))
    if not group.restart and system.origin * NEAR + EPSILON**2 * group.start < solver.t:
        return None
    progress.steps += 1
    if progress.steps >= progress.review:
        progress.review += 10 if group.stiff else min(progress.review // 2, 500)
        group.restart |= _review(world, group, system, solver.step_size)
    if group.restart:
        progress.outruns = 0
        step = integration.next_step(ROOMY * system.origin)
        step = min(step, progress.longest)
        return _restart(world, group, progress, max(step, EPSILON * group.start))
    system.origin = solver.t
    return integration.step(progress.longest)


def _segment(world: World, group: Group, progress: GroupProgress) -> None:
    _cover(world, group, progress)
    system = progress.system
    if system.plan.method == "auto" and (decay := progress.integration.outrun_decay()):
        progress.outruns += 1
        _review(
            world, group, system, progress.integration.solver.step_size * OUTRUN**progress.outruns
        )
        _restart(world, group, progress, RESOLVED / decay)
    for attempt in range(50):
        whole = progress.integration.solver.t - system.origin
        length = whole if whole < 1.5 * progress.piece_length else progress.piece_length
        length, values, terms, excess = _sample(system, progress.integration, length, world.rtol)
        is_first = system.origin == progress.integration.solver.t_old
        if is_first and length < whole and system.curves["is_pulse"].any():
            # A short piece would not show a pulse that spoils the solver's whole step.
            seen, *_, beyond = _sample(system, progress.integration, whole, ANY_FIT)
            if beyond > 1.0 or is_unresolved(seen, whole, attempt):
                length, excess = seen, max(beyond, 1.1)
        if excess <= 1.0:
            break
        # The solver may have stepped over a pulse, so it is sent there by a shorter step.
        _restart(world, group, progress, 0.8 * length / min(excess, 1e6))
    else:
        raise Stall(system)
    if length > STANDSTILL * group.start:
        progress.standstills = 0
    else:
        progress.standstills += not 0.0 < 1e-3 * system.origin < length  # unless it speeds up
    if progress.standstills > MOST_STANDSTILLS:
        raise Stall(system)
    progress.piece_length = 2.0 * length if length < whole else math.inf
    planes = system.w[: (DEGREE + 1) * group.plane].reshape(DEGREE + 1, -1)
    np.matmul(TO_POWERS.T[1:], terms, out=planes[1:])
    system.start = values[0, : group.n_states]
    group.unit, group.span, group.degree = length, 1.0, DEGREE
    creep = _slow_approaches(system, planes, values[-1], world.rtol)
    if length < DENSE_ROUNDING * group.start:
        creep = math.inf  # a guard on the time itself would seem to stand still
    progress.longest = length * min(0.8 / excess if excess else math.inf, creep)


def _sample(
    system: Any, integration: Integration, length: float, rtol: float
) -> tuple[float, Matrix, Matrix, float]:
    """A length over which the curves are resolved, all that moves at the nodes, and its fit.

    Last, how many times as far as it may in one step an exponent or a denominator moves.
    """
    time, curves = system.origin, system.curves
    shortest = max(4.0 * EPSILON * time, 1e-30 * length)
    places = np.flatnonzero(curves["is_pulse"] & ~curves["is_root"])
    pulses = curves[places]
    values, levels = np.empty((len(NODES), system.plan.plane)), np.empty((len(NODES), len(pulses)))
    while True:
        times = time + length * NODES
        states = integration.dense()(times).T
        for k in reversed(range(len(NODES))):  # so that the registers are left at the start
            values[k], levels[k] = system.values(times[k], states[k]), system.w[pulses["level"]]
            if k == DEGREE:
                last_sizes = system.w[curves["size"]]  # terms that cancel may all start from 0
        # Less the first value, so that a small change on a large value keeps its digits.
        terms = TO_CHEBYSHEV.T @ (values - values[0])
        sizes = np.abs(terms[:, curves["terms"]] * curves["factor"])
        is_still = sizes[:, places].sum(axis=0) < ROUGHLY * system.w[pulses["size"]]
        sizes[:, places[is_still | is_remote(levels, pulses["is_exponent"])]] = 0.0
        jitter = 8.0 * EPSILON * (abs(system.t) + time + length) / length
        allowed = (np.where(curves["is_pulse"], ROUGHLY, rtol) + jitter) * sizes[1:].sum(axis=0)
        allowed += 50.0 * EPSILON * np.fmax(system.w[curves["size"]], last_sizes) + UNDERFLOW
        # What has only begun to grow from 0 is held to the size of its like in other lanes.
        allowed += EPSILON * mean_by_label(sizes[1:].sum(axis=0), curves["curve"])
        is_finite = np.isfinite(terms[:, system.shown]).all() and np.isfinite(sizes).all()
        if is_finite and (length < shortest or (sizes[-1] + sizes[-2] <= allowed).all()):
            excess = 2.0 * sizes[1:, places].sum(axis=0) / system.w[pulses["size"]]
            return length, values, terms, float(np.nan_to_num(excess).max(initial=0.0))
        if length < shortest:
            raise Stall(system)
        length /= 2.0


def _slow_approaches(system: GroupSystem, planes: Matrix, last: Vector, rtol: float) -> float:
    """The longest next step, in pieces, that still shows how guards creep up to their boundaries.

    A longer one would overshoot an asymptote. A guard that only rounding moves is held still.
    """
    w, guards = system.w, system.curves[system.curves["is_guard"]]
    side, level, size = w[guards["side"]], w[guards["level"]], w[guards["size"]]
    gap = side * (level + guards["factor"] * (last[guards["terms"]] - planes[0, guards["terms"]]))
    near = (np.abs(gap) < CREEP * rtol * size) & (side != 0.0)
    if not near.any():
        return math.inf
    guards, side, level, size, gap = (x[near] for x in (guards, side, level, size, gap))
    speed = -side * guards["factor"] * (np.arange(DEGREE + 1) @ planes[:, guards["terms"]])
    is_still = np.abs([gap, level, speed]).max(axis=0) <= DENSE_ROUNDING * size
    w[guards["level"][is_still]] = (4.0 * DENSE_ROUNDING * size * side)[is_still]
    closing = ~is_still & (gap > 0.0) & (speed > 0.0)
    return 1.0 if is_still.any() else max(1.5 * (gap / speed)[closing].min(initial=math.inf), 0.1)


def _reach_edge(world: World, group: Group, system: GroupSystem) -> bool:
    """Where the flow ends, give a root to each guard that was about to have one."""
    y, back = system.state(), -1e-9 * group.start
    guards, time = system.curves[system.curves["is_guard"]], system.origin
    system.values(time + back, y + back * system.rates(time, y))
    before = system.w[guards["level"]]
    system.values(time, y)
    now, side = system.w[guards["level"]], system.w[guards["side"]]
    ending = guards[(np.abs(now) <= side * (before - now)) & (side != 0.0)]
    for lane in np.unique(ending["lane"]).tolist():
        a = world.aggregates[system.members()[lane]]
        system.call(a, linked.LOAD)
        for k in range(a.kind.n_guards):
            is_ending = k in ending["number"][ending["lane"] == lane]
            a.guards[k].root, a.guards[k].beyond = 0.0 if is_ending else math.inf, -a.guards[k].side
        system.call(a, linked.END)
    if not len(ending):
        system.blame()
    return len(ending) > 0

"""Where a solver stalls at the edge of a formula's domain, and the run may still go on."""

from __future__ import annotations

import math

import numpy as np

from ...conventions import UNRESOLVED
from ...program.algebra.pulses import TINY
from ...program.kind import KindCode
from ..core.clock import EPSILON, present
from ..core.records import Aggregate, Guard, World
from ..interpreted import namespace
from ..recording import Flags, Vector
from .system import OdeSystem

LAST_MOVE = 100.0
"""In tolerances. Under an inverse root, the clock's last digit is worth about a third of that."""


def system_of(world: World, a: Aggregate, kind: KindCode) -> OdeSystem:
    is_native = not isinstance(a, Aggregate)  # machine code shows it through ctypes
    return OdeSystem(kind, a.z[: len(kind.defaults)], present(world, a), is_native)


def back_inside(world: World, a: Aggregate, kind: KindCode) -> Vector | None:
    """The edge of the rates' domain, if only the error of the last step has passed it."""
    system = system_of(world, a, kind)

    def has_rates(y: Vector) -> bool:
        return math.isfinite(sum(system.rates(0.0, y)))

    outside = system.state()
    before = np.array([a.series[i * kind.terms] for i in range(system.n)] or [0.0])
    error = UNRESOLVED * (world.rtol * abs(outside) + world.atol)
    inside = outside + np.clip(before - outside, -error, error)
    if not a.time or has_rates(outside) or not has_rates(inside):
        return None
    for _ in range(60):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if has_rates(middle) else (inside, middle)
    return inside


def final_state(world: World, a: Aggregate, kind: KindCode, left: float) -> Vector | None:
    """Of a flow that ends just as the run does, if the time that is `left` changes nothing.

    A state that is running out, as the distance from a pole is, ends at 0 and may end it sooner.
    """
    system = system_of(world, a, kind)
    y = system.state()
    rates = np.array(system.rates(-EPSILON * abs(system.t), y))
    is_out = (abs(y) <= TINY) & (left * abs(rates) > TINY)  # a nudged pole lets it get so far past
    is_over = is_out | (-left * np.sign(y) * rates > abs(y))
    moves = abs(rates) * min(abs(y[is_over] / rates[is_over]), default=left)
    is_settled = is_over | (moves <= LAST_MOVE * world.rtol * abs(y))
    return np.where(is_over, 0.0, y)[: system.n] if is_settled.all() else None


def nears_root(world: World, a: Aggregate, kind: KindCode, guards: list[Guard]) -> list[int]:
    """The guards that are about to have one."""
    system = system_of(world, a, kind)
    y, back = system.state(), -1e-9 * a.time
    now = system.curves(0.0, y, guards)
    before = system.curves(back, y + back * np.array(system.rates(0.0, y)), guards)
    return [
        k
        for k, guard in enumerate(guards)
        if guard.watched and guard.side and not guard.on_boundary
        if now and before and abs(now[k]) <= guard.side * (before[k] - now[k])
    ]


def runs_out(system: OdeSystem, time: float) -> Flags:
    """By state, whether its present rate takes it to 0 within that time, and is no mere error."""
    y = system.state()
    falls = -np.sign(y) * system.rates(0.0, y)
    return (time * falls > abs(y)) & (falls > 1e-4 * system.rate_sizes(0.0, y))


def reach_edge(
    world: World, a: Aggregate, kind: KindCode, guards: list[Guard], near: list[int]
) -> bool:
    """Where the flow ends, give a root to each guard that was about to have one."""
    crossed = {memory.guards[0].number for memory in kind.conditions.crossings.values()}
    for k, guard in enumerate(guards):
        guard.root = math.inf
        if k in near:
            namespace.routines(kind.source)["land"](world, a, k)
            landed = system_of(world, a, kind)
            rests = k not in crossed and math.isfinite(sum(landed.rates(0.0, landed.state())))
            guard.root, guard.beyond = 0.0, 0.0 if rests else -guard.side
            guard.stale = rests  # unless its motion there says otherwise
    return any(guard.root == 0.0 for guard in guards)

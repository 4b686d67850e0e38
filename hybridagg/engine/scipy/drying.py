"""A level that is about to run dry is set to 0, and the guards that are 0 then get their roots."""

from __future__ import annotations

import numpy as np

from ..core.records import Aggregate, World
from ..core.roots import IMMINENT, UNDERFLOW
from .edges import runs_out
from .levels import emptied, sound
from .shallows import ShallowSystem
from .system import OdeSystem


class RunsDry(Exception):
    def __init__(self, states: list[int], guards: list[int]) -> None:
        self.states, self.guards = states, guards


def with_levels(
    world: World, a: Aggregate, system: OdeSystem, step: float | None, last: OdeSystem | None
) -> OdeSystem:
    """The flow, with stand-ins for its shallow levels. It has been followed as `last` so far."""
    if not system.code.under_roots:
        return system
    faint = last.unresolved(system.state()) if isinstance(last, ShallowSystem) else []
    shallows, dry = sound(system, world, a, step or 1e-6 * min(world.until, 1.0), faint)
    if shallows and not a.restart:
        dry = [i for i in dry if i not in faint]
    if dry:
        _run_dry(a, system, dry, faint)
    return ShallowSystem(system, shallows) if shallows else system


def _run_dry(a: Aggregate, system: OdeSystem, dry: list[int], faint: list[int]) -> None:
    """A level whose feed has faded away, and has not been cut off, is no nearer to an event."""
    y, (rows, columns) = system.state(), system.code.places
    arriving = [i for i in dry if (a.restart if i in faint else abs(y[i]) > UNDERFLOW)]
    moved = set(rows[np.isin(columns, arriving)].tolist()).difference(dry).union(arriving)
    guards = a.guards[: a.kind.n_guards]
    levels = system.curves(0.0, emptied(y, dry), guards) if arriving else None
    reached = [
        k
        for k, (guard, read) in enumerate(zip(guards, system.code.guard_reads, strict=True))
        if levels and guard.watched and guard.side and not guard.on_boundary
        if moved.intersection(read) and guard.side * levels[k] <= 0.0
    ]
    if reached:
        raise RunsDry(dry, reached)
    if y[dry].any():
        is_out = runs_out(system, IMMINENT * a.time)
        raise RunsDry([*dry, *(i for i in moved if is_out[i])], [])

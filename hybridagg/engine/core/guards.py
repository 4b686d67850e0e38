"""The boundary of a comparison is remembered, not recomputed from floats.

Generated code calls `disturb` before a jump and `sense` after it. The loop calls `arrive` at a
root and `depart` when time moves on.
"""

from __future__ import annotations

from ...conventions import ROUNDING
from .faults import GRAZING, fail, finite
from .records import Aggregate, Guard, World

JUST_FIRED = -1.0


def sign(value: float) -> float:
    return 1.0 if value > 0.0 else -1.0 if value < 0.0 else 0.0


def heading(slope: float, noise: float) -> float:
    """The direction that a derivative gives, or 0 if it is lost in its own error."""
    return 1.0 if slope > noise else -1.0 if slope < -noise else 0.0


def disturb(guard: Guard, residual: float) -> None:
    """A jump is about to change something that this guard's residual reads."""
    if not guard.moved:
        guard.before = residual
    guard.moved = guard.stale = True


def sense(a: Aggregate, guard: Guard, residual: float, scale: float) -> bool:
    """Look at a stale guard. Returns True if it is on its boundary, where motion must decide."""
    finite(residual)
    a.replan = guard.watched = True
    if guard.moved and abs(residual) > abs(guard.before) + ROUNDING * scale:
        guard.on_boundary = False
    if residual == 0.0 and not guard.on_boundary:
        guard.on_boundary = True
        guard.visits += 1.0
        guard.came = sign(guard.before) if guard.moved else 0.0
        guard.slack = 0.0
    guard.stale = guard.moved = False
    if not guard.on_boundary:
        guard.side, guard.came = sign(residual), 0.0
    return guard.on_boundary


def ignore(guard: Guard) -> None:
    """No event can fire on this guard for now, so its roots are not sought."""
    guard.watched = False
    guard.stale = True


def arrive(guard: Guard) -> None:
    """The flow has reached the root that was planned."""
    guard.on_boundary = True
    guard.visits += 1.0
    touch = guard.beyond == guard.side
    guard.came, guard.slack = (guard.side, guard.touch_slack) if touch else (0.0, 0.0)
    guard.side = guard.beyond


def release(guard: Guard, side: float) -> None:
    """The state ends its sliding. It leaves along a tangent, so its slope could not tell where."""
    guard.side, guard.came, guard.stale = side, 0.0, False


def depart(a: Aggregate) -> None:
    """Time has moved on: only a guard that is known to rest stays on its boundary."""
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        guard.came = guard.slack = 0.0
        guard.moved = False
        if guard.side != 0.0 or not guard.watched:
            guard.on_boundary = False


def crossed(last: float, side: float, direction: float) -> float:
    """The side that a `crossing` remembers. It stays as it was where the event is to fire."""
    if side == 0.0 or (last == -side and direction != last):
        return last
    return side


def located(world: World, guard: Guard, derivative: float) -> bool:
    """Whether the guard is on its boundary. A touch that a parameter moves has no derivative."""
    if guard.on_boundary and guard.came != 0.0 and guard.slack > 0.0 and derivative != 0.0:
        fail(world, GRAZING, 0.0)
    return guard.watched and guard.on_boundary

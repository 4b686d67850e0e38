"""The boundary of a comparison is remembered, not recomputed from floats.

Generated code calls `disturb` before a jump and `sense` after it. The loop calls `arrive` at a
root and `depart` when time moves on.
"""

from __future__ import annotations

from math import inf

from ...conventions import ROUNDING, UNRESOLVED
from .faults import GRAZING, fail, finite
from .records import Aggregate, Guard, World

JUST_FIRED = -1.0
"""Stands for a guard's `visits` in the cell of a rule that has fired, until `choose` reads them."""
STRAYED = -2.0
"""Plus its side, the `order` of a switch whose way from rest only a whole step could show."""
MOST_DOUBT = 1e-5
"""However loose `rtol` is, a value above this share of its terms is not taken for zero. Otherwise
the two thresholds of a thermostat could pass for one."""
AT_POLE = 1e6
"""So much rounding in a slope comes from a pole, and does not last once the state has left it."""


def sign(value: float) -> float:
    return 1.0 if value > 0.0 else -1.0 if value < 0.0 else 0.0


def heading(world: World, guard: Guard, slope: float, noise: float) -> float:
    """The direction that a slope with this rounding gives, or 0 if higher derivatives must decide.

    A state that comes from rest leaves along a tangent, at a time that has the error of a root.
    """
    if guard.rested:
        noise *= min(UNRESOLVED * world.rtol, MOST_DOUBT) / ROUNDING
    if not abs(slope) > noise + guard.slack:
        return 0.0
    guard.order = 1.0
    return sign(slope)


def bearing(guard: Guard, slope: float, noise: float, way: float) -> float:
    """The direction where `heading` gives none.

    `way` has the sign and the order of the first higher derivative that is resolved. Failing one,
    it is a half with the sign of the first that exceeds its rounding.
    """
    guard.drift = noise if noise < AT_POLE else 0.0
    if abs(way) < 1.0 and abs(slope) > noise + guard.slack:
        way = sign(slope)
    if way == 0.0 and guard.order < 0.0:
        return guard.order - STRAYED
    guard.order = abs(way)
    return sign(way)


def disturb(guard: Guard, residual: float) -> None:
    """A jump is about to change something that this guard's residual reads."""
    if not guard.moved:
        guard.before = residual
    guard.moved = guard.stale = True
    guard.parked, guard.order = False, 0.0


def leapt(guard: Guard, residual: float, scale: float, default: float) -> float:
    """The side of a guard that has yet to be sensed, if that will find it off its boundary."""
    near = ROUNDING * scale + (abs(guard.before) if guard.on_boundary else 0.0)
    is_unsure = not guard.stale or (guard.on_boundary and not guard.moved) or abs(residual) <= near
    return default if is_unsure else sign(residual)


def sense(
    world: World,
    a: Aggregate,
    guard: Guard,
    residual: float,
    scale: float,
    is_load: bool,
    is_steep: bool,
) -> bool:
    """Look at a stale guard. Returns True if it is on its boundary, where motion must decide.

    The load on one of several contacts may have reached its limit at the root of another's.
    A steep guard has a root in it, so its scale may be far too large for any error but rounding.
    """
    finite(residual)
    rounding = drift = ROUNDING * scale
    if a.time > 0.0 and a.span < inf:  # by the flow's error
        drift = min(UNRESOLVED * world.rtol, MOST_DOUBT) * scale
    rounding, near = drift if is_load else rounding, 0.0
    if guard.moved and abs(residual) > abs(guard.before) + rounding:
        guard.on_boundary = False
    if guard.moved and (abs(guard.before) > rounding or is_load or not guard.watched):
        near = rounding
    if not guard.watched and (is_load or (guard.parked and not guard.moved)):
        near = rounding if is_steep else drift
    if abs(residual) <= near and not guard.on_boundary:
        guard.on_boundary = True
        guard.visits += 1.0
        guard.came = sign(guard.before) if guard.moved else 0.0
        guard.slack = 0.0
    if guard.side == 0.0 or not guard.watched:
        guard.rested = True
    a.replan = guard.watched = True
    guard.stale = guard.moved = guard.is_kink = False
    if not guard.on_boundary:
        guard.side, guard.came = sign(residual), 0.0
    return guard.on_boundary


def ignore(guard: Guard) -> None:
    """No event can fire on this guard for now, so its roots are not sought."""
    guard.watched = False
    guard.stale = True
    guard.parked = guard.on_boundary


def arrive(guard: Guard) -> None:
    """The flow has reached the root that was planned."""
    guard.on_boundary = True
    guard.rested = guard.is_kink = False
    guard.visits += 1.0
    touch = guard.beyond == guard.side
    guard.came, guard.slack = (guard.side, guard.touch_slack) if touch else (0.0, 0.0)
    guard.order = 2.0 if touch else abs(guard.side)
    guard.side = guard.beyond


def switched(a: Aggregate, guard: Guard, is_kink: bool) -> None:
    """A selector has followed this guard, and the flow has turned."""
    if guard.on_boundary and guard.order == 0.0 and guard.side != 0.0:
        guard.order = STRAYED + guard.side
    if is_kink:
        # Both sides move alike, while on a stiff one the slope at a root is all error. The errors
        # of an explicit method would cross back at every step, and so never show it stiff.
        guard.stale, guard.is_kink = False, True
        a.stiff = a.was_stiff


def release(guard: Guard, side: float, slope: float) -> None:
    """The state ends its sliding. It leaves along a tangent, so its slope could not tell where."""
    guard.side, guard.came, guard.stale = side, 0.0, False
    guard.slack = 2.0 * max(-side * slope, 0.0)  # another firing may have it sensed again


def depart(a: Aggregate) -> None:
    """Time has moved on: only a guard that is known to rest stays on its boundary."""
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        guard.came = guard.slack = guard.order = 0.0
        guard.moved = guard.rested = False
        if guard.side != 0.0 or not guard.watched:
            guard.on_boundary = False


def depart_unseen(a: Aggregate) -> None:
    """A step was too short for the clock, but a fast guard may have left its boundary even so."""
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        if guard.watched and guard.side * guard.level > MOST_DOUBT * guard.scale:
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

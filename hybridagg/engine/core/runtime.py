"""Small services for generated code."""

from __future__ import annotations

from ...conventions import BENDS, EXACT, OVERFLOW, SLOPES, TAYLOR
from .records import Aggregate, World


def turn_flow(a: Aggregate) -> None:
    """A jump has changed the flow, and so perhaps the motion on each boundary."""
    a.replan = a.restart = a.fresh = True
    a.collocated = False
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        if guard.on_boundary:
            guard.stale = True


def orient(world: World, a: Aggregate, guard: int) -> None:
    """Set the side of a guard on its boundary, where the code for that is long and has waited."""
    if not a.kind.has_slopes:
        world.equip(world, a, SLOPES)
    a.kind.by_slope(world, a, guard)
    if a.guards[guard].side == 0.0:
        if not a.kind.has_bends:
            world.equip(world, a, BENDS)
        a.kind.by_bend(world, a, guard)


def exact(a: Aggregate, check: float) -> int:
    return EXACT if check - check == 0.0 else OVERFLOW


def stepped(a: Aggregate, span: float) -> int:
    if span != span:
        return OVERFLOW
    a.span = span
    return TAYLOR


def python(world: World, function: int, arguments: tuple[float, ...]) -> float:
    """The value of a function that only Python can compute."""
    for j, value in enumerate(arguments):
        world.arguments[j] = value
    world.call(world, world.aggregates[world.culprit], function)
    return world.arguments[0]

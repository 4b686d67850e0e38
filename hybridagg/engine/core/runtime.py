"""Small services for generated code."""

from __future__ import annotations

from ...program.series import OVERFLOW
from .records import Aggregate, World


def turn_flow(a: Aggregate) -> None:
    """A jump has changed the flow, and so perhaps the motion on each boundary."""
    a.replan = a.restart = True
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        if guard.on_boundary:
            guard.stale = True


def sound(check: float, method: int) -> int:
    return method if check - check == 0.0 else OVERFLOW


def python(world: World, function: int, arguments: tuple[float, ...]) -> float:
    """The value of a function that only Python can compute."""
    for j in range(len(arguments)):
        world.arguments[j] = arguments[j]
    world.call(world, world.aggregates[world.culprit], function)
    return world.arguments[0]


def floor(value: float) -> float:
    """As a float, unlike `math.floor`."""
    return value // 1.0


def inverse(value: float) -> float:
    return 1.0 / value if value != 0.0 else 0.0

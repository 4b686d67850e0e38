"""How the loop gives up. Machine code cannot build a message, so it leaves a code and a value."""

from __future__ import annotations

from .records import World

ARITHMETIC = 0
NEGATIVE_DELAY = 1
NEGATIVE_RATE = 2
BAD_PERIOD = 3
BAD_DRAW = 4
NEGATIVE_HAZARD = 5
EMPTY_POP = 6
EMPTY_FRONT = 7
COUPLED_SLIDING = 8
GRAZING = 9
STEEP_ROOT = 10
NEGATIVE_LAG = 11
NEGATIVE_WEIGHT = 12
MANY_CLASSES = 13
BAD_MEMBER = 14
HIDDEN_TWIN = 15
NO_SIDE = 16


class Fault(Exception):
    """Ends the loop. `World.fault` says why."""


def fail(world: World, fault: int, offence: float) -> None:
    world.fault = fault
    world.offence = offence
    raise Fault


def finite(value: float) -> float:
    """Stops the run before it stores an infinity or a NaN."""
    if value - value != 0.0:
        raise Fault
    return value

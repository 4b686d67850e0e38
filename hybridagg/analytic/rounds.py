"""The order of things within an instant, which is the simulator's."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

MOST_FIRINGS = 20_000
"""In one instant. Beyond that it counts as never ending."""


Who = TypeVar("Who")
Signal = TypeVar("Signal")


def run_rounds(
    due: Iterable[Who],
    pending: list[Signal],
    rank: Callable[[Signal], int | tuple[int, ...]],
    fire_next: Callable[[Who, bool], bool],
    deliver: Callable[[Signal], Iterable[Who]],
) -> list[Who]:
    """Own events, then signals in rounds until none is left, then late events, and so on.

    `fire_next(who, late)` fires the first event that is due, if any, and `deliver` yields each
    receiver in turn. Both append what is emitted to `pending`. Returns all who took part.
    """

    def fire_due(who: Who, late: bool) -> bool:
        fired = False
        while fire_next(who, late):
            fired = True
        return fired

    active, late = dict.fromkeys(due), False
    while True:
        fired = [fire_due(who, late) for who in active]
        if late and not any(fired):
            return list(active)
        while pending:
            signals, pending[:] = sorted(pending, key=rank), []
            for receiver in (who for signal in signals for who in deliver(signal)):
                active[receiver] = None
                fire_due(receiver, False)
        late = True

"""The aggregates in a binary heap, by the time at which each is next due."""

from __future__ import annotations

from ...hardware import prefetch
from .records import Aggregate, World

LARGE = 2000
"""So many aggregates no longer fit the processor's cache."""


def reschedule(world: World, a: Aggregate, due: float) -> None:
    agenda, place = world.agenda, a.place
    if agenda[place].due == due:
        return
    while place > 0 and agenda[(place - 1) >> 1].due > due:
        place = _move(world, (place - 1) >> 1, place)
    while 2 * place + 1 < world.size:
        child = 2 * place + 1
        if place > LARGE:
            prefetch(agenda, 4 * place + 4)
            prefetch(agenda, 8 * place + 8)
            prefetch(agenda, 8 * place + 12)
        # The heap ends in a spare entry that is never due, so a second child always exists.
        child += agenda[child + 1].due < agenda[child].due
        if agenda[child].due >= due:
            break
        place = _move(world, child, place)
    entry = agenda[place]
    entry.due, entry.aggregate, a.place = due, a.number, place


def expect(world: World, number: int) -> None:
    """Start fetching what an aggregate needs: in a large model, events mostly wait for memory."""
    a = world.aggregates[number]
    prefetch(a.z, 0)
    for line in range(0, min(a.kind.n_flowing * a.kind.terms, 64), 8):
        prefetch(a.series, line)
    if a.kind.n_timers > 0:
        prefetch(a.dues, 0)
    for k in range(min(a.kind.n_guards, 2)):
        prefetch(a.guards, k)
    prefetch(a.counts, 0)
    prefetch(world.ports, a.first_port)
    prefetch(world.agenda, a.place)
    prefetch(world.agenda, 2 * a.place + 1)


def look_ahead(world: World) -> None:
    """The next to be due is the first's child, and the one after that is among their children."""
    for place in range(1, 3):
        expect(world, world.agenda[place].aggregate)
        prefetch(world.aggregates[world.agenda[place].aggregate].pace, 0)
    for place in range(3, 7):
        prefetch(world.aggregates, world.agenda[place].aggregate)


def _move(world: World, origin: int, place: int) -> int:
    source, target = world.agenda[origin], world.agenda[place]
    target.due, target.aggregate = source.due, source.aggregate
    world.aggregates[source.aggregate].place = place
    return origin


def list_due(world: World, limit: float) -> int:
    """Put the aggregates that are due by `limit` in `world.active`, and return their number."""
    agenda, found = world.agenda, world.active
    if agenda[0].due > limit:
        return 0
    found[0] = agenda[0].aggregate
    count, done = 1, 0
    while done < count:
        first = 2 * world.aggregates[found[done]].place + 1
        done += 1
        if first < world.size:
            for child in (first, first + 1):
                if agenda[child].due <= limit:
                    found[count] = agenda[child].aggregate
                    count += 1
    return count

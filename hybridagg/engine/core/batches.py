"""Many runs in one call. Each starts from an image of the world, with its own cells and key."""

from __future__ import annotations

from dataclasses import dataclass

from ...words import scramble
from .buffers import copy
from .journal import SIGNAL_COLUMNS
from .loop import ADVANCE, BEGIN, OBSERVE
from .records import UNSET, Aggregate, Routine, Word, World
from .signals import enter

WAITING, FINISHED, STOPPED, FAILED = range(4)
"""The status of a run."""
SENT = len(SIGNAL_COLUMNS)


@dataclass(slots=True, eq=False, repr=False)
class Span:
    """A stretch of native memory."""

    words: list[Word] = UNSET
    count: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Image:
    """A world as it was before it began."""

    rewind: Routine = UNSET
    """Puts it back. It writes fields as bare words, so it must not be compiled into its caller."""
    spans: list[Span] = UNSET
    words: list[Word] = UNSET
    """What those held, one after another."""
    n_spans: int = 0
    served: bool = True
    """Whether Python has taken part in the run, and so may remember something of it."""


@dataclass(slots=True, eq=False, repr=False)
class Runs:
    """A batch. Its lists hold a row for each run, unless they say otherwise."""

    image: Image = UNSET
    follow: Routine = UNSET
    """Takes the present run to `World.until`, as `advance` does. A subclass can bring its own."""
    stops: list[float] = UNSET
    """The elapsed times at which every run is read. The last is its end."""
    message: list[float] = UNSET
    """The x-message of every run, as rows of the signal log."""
    places: list[int] = UNSET
    """By aggregate: where its cells begin and end in a row, and then its events."""
    keys: list[Word] = UNSET
    starts: list[float] = UNSET
    """The initial cells. Those that generated code computes or draws are filled in."""
    cells: list[float] = UNSET
    ends: list[float] = UNSET
    """These two have a row for each stop: the cells there, and the time that was reached."""
    counts: list[float] = UNSET
    firsts: list[float] = UNSET
    status: list[int] = UNSET
    work: list[int] = UNSET
    count: int = 0
    size: int = 0
    n_cells: int = 0
    n_events: int = 0
    n_stops: int = 0
    n_message: int = 0
    cost: int = 0
    """The work that a start counts as."""
    row: int = 0
    stop: int = -1
    """The run under way, and its next stop; -1 if it has not begun."""
    pauses: int = 0
    is_paused: bool = False
    """So many more runs wait for Python once they have begun, and this one does."""


@dataclass(slots=True, eq=False, repr=False)
class Samples:
    """Many values of the formula of an override."""

    store: Routine = UNSET
    """Puts one in the given cell of `a`, whose earlier cells are its scheme's parameters."""
    a: Aggregate = UNSET
    keys: list[Word] = UNSET
    bases: list[int] = UNSET
    """For each value: the key of its stream, and where in `starts` those parameters are."""
    starts: list[float] = UNSET
    values: list[float] = UNSET
    width: int = 0
    done: int = 0


def rewind(world: World, image: Image, _: int) -> int:
    first = 0
    for number in range(image.n_spans):
        span = image.spans[number]
        target, source, count = span.words, image.words, span.count
        for j in range(count):
            target[j] = source[first + j]
        first += count
    image.served = False
    return 0


def sample(world: World, samples: Samples, count: int) -> int:
    """After a fault, another call goes on with the next value."""
    a = samples.a
    while samples.done < count:
        k = samples.done
        samples.done += 1
        a.streams[0] = scramble(samples.keys[k])
        copy(samples.starts, samples.bases[k], a.z, 0, samples.width)
        samples.store(world, a, samples.width)
        samples.values[k] = a.z[samples.width]
    return 0


def advance(world: World, runs: Runs, _: int) -> int:
    return world.run(world, world, ADVANCE)


def proceed(world: World, runs: Runs, _: int) -> int:
    """Returns 1 when all runs are done, and 0 when the budget is or Python is needed."""
    while runs.row < runs.count:
        if runs.status[runs.row] == FAILED:
            runs.row += 1
            continue
        if runs.stop < 0:
            _begin(world, runs)
            runs.stop, runs.is_paused = 0, runs.pauses > 0
            if runs.is_paused:
                runs.pauses -= 1
                return 0
        while runs.stop < runs.n_stops:
            world.until, budget = runs.stops[runs.stop], world.budget
            arrived = runs.follow(world, runs, 0)
            runs.work[runs.row] += budget - world.budget
            if arrived == 0:
                return 0
            _read(world, runs)
            runs.stop += 1
        _finish(world, runs)
        runs.row, runs.stop = runs.row + 1, -1
        if runs.image.served:
            return 0
    return 1


def _begin(world: World, runs: Runs) -> None:
    budget, row = world.budget - runs.cost, runs.row * runs.n_cells
    runs.image.rewind(world, runs.image, 0)
    world.budget, world.key = budget, runs.keys[runs.row]
    for number in range(runs.size):
        first, end = runs.places[4 * number], runs.places[4 * number + 1]
        copy(runs.starts, row + first, world.aggregates[number].z, 0, end - first)
    world.run(world, world, BEGIN)
    gather(world, runs.places, runs.size, runs.starts, row)
    sent = runs.message
    for at in range(0, runs.n_message, SENT + world.width):
        copy(sent, at + SENT, world.outgoing, 0, world.width)
        enter(world, sent[at], sent[at + 1], int(sent[at + 2]))


def gather(world: World, places: list[int], size: int, target: list[float], row: int) -> None:
    for number in range(size):
        first, end = places[4 * number], places[4 * number + 1]
        copy(world.aggregates[number].z, 0, target, row + first, end - first)


def _read(world: World, runs: Runs) -> None:
    """A run that has stopped stays where it is."""
    row = runs.row * runs.n_stops + runs.stop
    world.until = runs.ends[row] = world.now if world.stopped else runs.stops[runs.stop]
    world.run(world, world, OBSERVE)
    gather(world, runs.places, runs.size, runs.cells, row * runs.n_cells)


def _finish(world: World, runs: Runs) -> None:
    runs.status[runs.row] = STOPPED if world.stopped else FINISHED
    for number in range(runs.size):
        a, first = world.aggregates[number], runs.places[4 * number + 2]
        for k in range(runs.places[4 * number + 3] - first):
            at = runs.row * runs.n_events + first + k
            runs.counts[at], runs.firsts[at] = a.counts[k], a.firsts[k]

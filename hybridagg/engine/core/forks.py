"""Gives a run another future, and follows runs that do so each time they pass a level.

A trial of multilevel splitting is a key and a list of such levels, each with a further key. It is
always run from the start, so no state is ever copied, and Python's part in a run needs no care.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from math import inf

from ...words import fraction, further, scramble, turn
from .batches import Runs
from .clock import set_due
from .loop import ADVANCE, OBSERVE, fire_due, run_instant, wake
from .records import UNSET, Aggregate, Routine, Word, World
from .runtime import turn_flow

THRESHOLD = 3
"""A row of `Fork.thresholds`: an aggregate, the cell of a threshold, and one that moves with it."""


@dataclass(slots=True, eq=False, repr=False)
class Fork:
    thresholds: list[int] = UNSET
    """Of the hazards that flow, by aggregate. The last row is of none."""
    key: Word = 0
    time: float = 0.0


@dataclass(slots=True, eq=False, repr=False)
class TrialRuns(Runs):
    fork: Fork = UNSET
    store: Routine = UNSET
    """Puts the importance in the given cell of `a`, whose earlier cells are what it reads."""
    a: Aggregate = UNSET
    reads: list[int] = UNSET
    targets: list[int] = UNSET
    """Pairs: an aggregate and its cell, which come before the time; an aggregate and its event."""
    levels: list[float] = UNSET
    fork_keys: list[Word] = UNSET
    """Rows of `depth`. The levels rise, and end in infinity."""
    passed: list[int] = UNSET
    looks: list[float] = UNSET
    """The next time at which the importance is read, unless an instant comes first."""
    scores: list[float] = UNSET
    """The highest importance so far, or infinity once a target has fired."""
    n_reads: int = 0
    n_targets: int = 0
    depth: int = 0
    gap: float = inf


def branch(world: World, fork: Fork, has_begun: int) -> int:
    """New streams, and new thresholds for the hazards, which have no memory. The rest is state."""
    world.key = scramble(turn(world.key) ^ fork.key)
    world.now, row = max(world.now, fork.time), 0
    world.until = world.now  # or noise would take steps ahead, at which no trial could look
    for number in range(world.size):
        a = world.aggregates[number]
        if a.absent:
            continue
        if a.origin != number:  # a member, whose rows are its prototype's
            world.lives[number].key, row = scramble(world.lives[number].key ^ fork.key), 0
        while 0 <= fork.thresholds[row] < a.origin:
            row += THRESHOLD
        if a.kind.noisy and has_begun > 0:  # its cells must first catch up with its path
            _wake(world, a, has_begun)
            fire_due(world, a, False)
        for k in range(a.kind.n_streams):
            a.streams[k] = scramble(turn(a.streams[k]) ^ fork.key)
        word = further(a.streams[0]) if a.kind.n_streams > 0 else fork.key
        for k in range(a.kind.n_timers):
            hazard = a.timers[k]
            if hazard.spare > 0.0:
                _wake(world, a, has_begun)
                hazard.left, hazard.spare = _threshold(word), _threshold(further(word))
                hazard.since, a.soonest, word = a.time, -1, further(further(word))
                set_due(world, a, k, a.time + hazard.left / hazard.rate if hazard.rate else inf)
        while fork.thresholds[row] == a.origin:
            _wake(world, a, has_begun)
            left, mark, new = fork.thresholds[row + 1], fork.thresholds[row + 2], _threshold(word)
            a.z[mark] += new - a.z[left]
            a.z[left], row, word = new, row + THRESHOLD, further(word)
            turn_flow(a)
    if world.n_active > 0:
        run_instant(world)
    return 0


def _wake(world: World, a: Aggregate, has_begun: int) -> None:
    """The first instant wakes all by itself."""
    if has_begun > 0 and not a.active:
        wake(world, a, 0.0)


def _threshold(word: Word) -> float:
    return -math.log(fraction(word))


def follow(world: World, trials: TrialRuns, _: int) -> int:
    """It looks only at instants and at fixed times. A step's end could give a threshold away."""
    row, end = trials.row, trials.stops[0]
    while world.budget > 0:
        budget, now, before = world.budget, world.now, world.round
        world.until, world.budget = min(trials.looks[row], end), 1
        arrived = world.run(world, world, ADVANCE)
        world.budget += budget - 1
        if arrived == 0 and world.now == now and world.round == before:
            continue
        for k in range(trials.n_targets):
            if world.aggregates[trials.targets[2 * k]].counts[trials.targets[2 * k + 1]] > 0:
                trials.scores[row], world.stopped = inf, True
        if world.stopped or (arrived == 1 and world.until >= end):
            return 1
        trials.fork.time = world.now
        if arrived == 1:
            trials.fork.time = max(world.until, world.now)
            trials.looks[row] += trials.gap
        _look(world, trials)
    return 0


def _look(world: World, trials: TrialRuns) -> None:
    row, z, count = trials.row, trials.a.z, trials.n_reads
    if trials.gap < inf:
        world.until = trials.fork.time
        world.run(world, world, OBSERVE)
    for k in range(count):
        z[k] = world.aggregates[trials.reads[2 * k]].z[trials.reads[2 * k + 1]]
    z[count] = world.t0 + trials.fork.time
    try:
        trials.store(world, trials.a, count + 1)
    except (ArithmeticError, ValueError):  # as for the logarithm of 0
        return
    importance = min(z[count + 1], 1e308)
    trials.scores[row] = max(trials.scores[row], importance)
    while importance > trials.levels[row * trials.depth + trials.passed[row]]:
        trials.fork.key = trials.fork_keys[row * trials.depth + trials.passed[row]]
        trials.passed[row] += 1
        branch(world, trials.fork, 1)

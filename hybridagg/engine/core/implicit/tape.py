"""Runs a `StageTape`. Where a formula has no value, it gives NaN."""

from __future__ import annotations

from math import copysign, inf

import numpy as np

from ....conventions import ABSOLUTE, CELL, CHOICE, EQUAL, LESS, POWER, QUOTIENT, WORDS
from ....hardware import LANES, Lanes, spread, with_lane
from ..records import Aggregate, World

FUSING = True

MIDDLE = 6
"""The lane whose Jacobian is used. It is that of a point near the middle of the step."""
HIGHEST_PRODUCT = 16.0
"""A whole power up to this is quicker as a product of all lanes."""


def load_constants(world: World, a: Aggregate) -> None:
    """Read what no step changes. What follows from it is computed only if it is new."""
    tape = a.kind.stage_tape
    words, w, is_new = tape.words, tape.registers, tape.first_constant == 0
    for at in range(0, tape.first_constant, WORDS):
        to, r = words[at + 1], words[at + 4]
        value = a.z[r] if words[at] == CELL else _function(world, a, r, 0.0, 0.0)
        if not (value == w[to][0] and copysign(1.0, value) == copysign(1.0, w[to][0])):
            w[to], is_new = spread(value), True
    if is_new:
        _run(world, a, tape.first_constant, tape.first_rate)


def find_rates(world: World, a: Aggregate) -> bool:
    """At the states and the time that the first registers hold. False if one has no value."""
    tape, check = a.kind.stage_tape, spread(0.0)
    _run(world, a, tape.first_rate, tape.first_pulse)
    for i in range(a.kind.n_flowing):
        check = check + 0.0 * tape.registers[tape.rates[i]]
    return is_finite(check)


def find_pulses(world: World, a: Aggregate) -> None:
    """Where the rates have just been found."""
    _run(world, a, a.kind.stage_tape.first_pulse, a.kind.stage_tape.first_entry)


def find_jacobian(world: World, a: Aggregate) -> None:
    """Likewise, with the pulses and the sizes."""
    tape = a.kind.stage_tape
    _run(world, a, tape.first_pulse, tape.end)
    for e in range(tape.n_entries):
        entry = tape.registers[tape.entries[e]][MIDDLE]
        tape.jacobian[e] = entry if abs(entry) < inf else 0.0


def largest(x: Lanes) -> float:
    most = float(x[0])
    for k in (1, 2, 3, 4, 5, 6, 7):
        most = max(most, float(x[k]))
    return most


def is_finite(x: Lanes) -> bool:
    return largest(np.where(abs(x) < inf, 0.0, 1.0)) == 0.0


def _run(world: World, a: Aggregate, first: int, end: int) -> None:
    words, w = a.kind.stage_tape.words, a.kind.stage_tape.registers
    for at in range(first, end, WORDS):
        code, to, p, q, r = words[at], words[at + 1], words[at + 2], words[at + 3], words[at + 4]
        if code >= 0:
            w[to] = w[code] * w[p] * w[q] + w[r]
        elif code == QUOTIENT:
            w[to] = w[p] / w[q]
        elif code == ABSOLUTE:
            w[to] = abs(w[p])
        elif code == CHOICE:
            w[to] = np.where(w[p] != 0.0, w[q], w[r])
        elif code == LESS:
            w[to] = np.where(w[p] < w[q], 1.0, 0.0)
        elif code == EQUAL:
            w[to] = np.where(w[p] == w[q], 1.0, 0.0)
        elif code == POWER and 1.0 <= w[q][0] <= HIGHEST_PRODUCT and w[q][0] == int(w[q][0]):
            w[to] = _whole_power(w[p], int(w[q][0]))
        else:
            w[to] = _by_lane(world, a, r, w[p], w[q])


def _whole_power(base: Lanes, exponent: int) -> Lanes:
    product = base
    for _ in range(1, exponent):
        product = product * base
    return product


def _by_lane(world: World, a: Aggregate, function: int, x: Lanes, y: Lanes) -> Lanes:
    values, value = x, 0.0
    for k in range(LANES):
        if k == 0 or x[k] != x[0] or y[k] != y[0]:
            value = _function(world, a, function, float(x[k]), float(y[k]))
        else:
            value = values[0]
        values = with_lane(values, k, value)
    return values


def _function(world: World, a: Aggregate, number: int, x: float, y: float) -> float:
    world.arguments[0], world.arguments[1] = x, y
    a.kind.function(world, a, number)
    return world.arguments[0]

"""The default `dt`: a hundredth of the shortest time in which the noise changes anything much.

It is also at most a tenth of any delay, period or mean wait of an event that bears on the noise.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from ..program.algebra.evaluation import evaluate
from ..program.form.actions import SetDelay, SetPhase, SetRate
from ..program.form.leaves import Leaf
from ..program.kind import Kind
from ..program.program import Program
from .recording import Matrix

TIMES = 2.0 ** np.arange(-100, 60, 0.5)[:, None]
INSTANCES = 64
"""Of each kind, about this many are looked at, and those with an extreme value in any cell."""


def default_dt(program: Program, cells: list[Matrix], t0: float, horizon: float) -> float:
    """A round number. It depends on the `horizon` only if that would hold under ten steps."""
    pairs = zip(program.kinds, cells, strict=True)
    samples = [(kind, z) for kind, rows in pairs if kind.form.noise for z in _samples(kind, rows)]
    scale = min(_first_change(kind, z, t0) for kind, z in samples)
    wait = min(_shortest_wait(kind, z, t0) for kind, z in samples)
    dt = min((1.0 if scale == math.inf else scale) / 100, wait / 10)
    dt = horizon / 100 if horizon < 10 * dt else dt
    exponent = math.floor(math.log10(dt * 1.001))
    return max(x for x in (float(f"{digit}e{exponent}") for digit in (1, 2, 5)) if x <= dt * 1.002)


def _samples(kind: Kind, rows: Matrix) -> list[dict[int, Any]]:
    """The cells of some instances, by slot, once for each mode."""
    extremes = [*np.nan_to_num(rows).argmin(axis=0), *np.nan_to_num(rows).argmax(axis=0)]
    rows = rows[np.unique([*range(0, len(rows), len(rows) // INSTANCES + 1), *extremes])]
    modes = {
        kind.cells.slots[cell]: values
        for cell, values in kind.form.selectors.items()
        if cell.role == "mode"
    }
    return [
        dict(enumerate(rows.T)) | {slot: min(k, len(values) - 1) for slot, values in modes.items()}
        for k in range(max(map(len, modes.values()), default=1))
    ]


def _value(kind: Kind, formula: Any, z: dict[int, Any], t: Any) -> Any:
    value = kind.cells.value(formula)
    callables: list[Any] = [functools.partial(_or_nan, each) for each in kind.callables]
    return evaluate(value, z.__getitem__, t, callables)


def _or_nan(function: Callable[..., float], *arguments: float) -> float:
    """A user's function is tried far from any state that the run will reach."""
    try:
        return float(function(*arguments))
    except Exception:
        return math.nan


@np.errstate(all="ignore")
def _shortest_wait(kind: Kind, z: dict[int, Any], t0: float) -> float:
    """Of the timers whose events read a noisy state, or change how one moves, while it does."""
    form = kind.form
    motion = [f for each in form.noise.values() for f in (each.drift, *each.sigmas.values())]
    read = set(form.noise).union(*(formula.free_symbols for formula in motion))
    timers = {
        rule.timer
        for rule in form.rules
        if not read.isdisjoint(rule.writes)
        or sympy.Tuple(rule.condition, *rule.jump.values(), *rule.emit.values()).has(*form.noise)
    }
    shaken = sympy.Or(*(each.active for each in form.noise.values()))
    shortest = math.inf
    for action in [*form.start, *form.upkeep]:
        if not isinstance(action, SetDelay | SetPhase | SetRate) or action.timer not in timers:
            continue
        wait = action.period if isinstance(action, SetPhase) else action.formulas[0]
        if not wait.has(Leaf):  # which is a draw
            value = _value(kind, wait, z, t0)
            counts = (_value(kind, action.condition & shaken, z, t0) > 0) & (value > 0)
            waits = np.where(counts, 1 / value if isinstance(action, SetRate) else value, math.inf)
            shortest = min(shortest, float(waits.min()))
    return shortest


@np.errstate(all="ignore")
def _first_change(kind: Kind, z: dict[int, Any], t0: float) -> float:
    """Move the states as far as they would go in each of `TIMES`, and see what changes."""
    noise, at = kind.form.noise, functools.partial(_value, kind)
    smooth = {kind.cells.slots[x]: rate for x, rate in kind.form.rates.items() if x not in noise}
    drifts = {x: at(each.drift, z, t0) for x, each in noise.items()}
    spreads = {
        x: np.sqrt(sum(at(sigma, z, t0) ** 2 for sigma in each.sigmas.values()))
        for x, each in noise.items()
    }
    reach = {x: spreads[x] * np.sqrt(TIMES) + abs(drifts[x]) * TIMES for x in noise}
    levels = [sigma for each in noise.values() for sigma in each.sigmas.values()]
    levels += [
        residual
        for residual in kind.conditions.guards
        if not residual.free_symbols.isdisjoint(noise)
    ]
    changed = np.zeros(len(TIMES), bool)
    for signs in ((1, 1), (-1, -1), (1, -1), (-1, 1)):
        slots = [kind.cells.slots[x] for x in noise]
        moved = z | {
            slot: z[slot] + signs[k % 2] * reach[x]
            for k, (x, slot) in enumerate(zip(noise, slots, strict=True))
        }
        for _ in range(2):  # twice, since a state may start at a turning point
            moved |= {
                slot: z[slot]
                + np.nan_to_num(at(rate, moved, t0 + TIMES), posinf=0, neginf=0) * TIMES
                for slot, rate in smooth.items()
            }
        changes = [
            (abs(at(each.drift, moved, t0 + TIMES) - drifts[x]) * TIMES, reach[x])
            for x, each in noise.items()
        ]
        changes += [
            (abs(at(level, moved, t0 + TIMES) - at(level, z, t0)), abs(at(level, z, t0)))
            for level in levels
        ]
        for change, size in changes:
            # At the edge of a domain one side has no value however short the time; the other tells.
            large = np.broadcast_to(
                (change > size) & (size > 0),
                np.broadcast_shapes(np.shape(change), TIMES.shape, np.shape(size)),
            )
            changed |= large.any(axis=1)
    return float(TIMES[max(int(changed.argmax()) - 1, 0), 0]) if changed.any() else math.inf

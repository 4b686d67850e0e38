"""The default `dt`: a hundredth of the shortest time in which the noise changes anything much."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..program.evaluation import evaluate
from ..program.kind import Kind
from ..program.program import Program
from .recording import Matrix

TIMES = 2.0 ** np.arange(-100, 60, 0.5)[:, None]
INSTANCES = 64
"""Of each kind, about this many are looked at, and those with an extreme value in any cell."""


def default_dt(program: Program, cells: list[Matrix], t0: float, horizon: float) -> float:
    """A round number. It depends on the `horizon` only if that would hold under ten steps."""
    pairs = zip(program.kinds, cells, strict=True)
    scale = min(_time_scale(kind, rows, t0) for kind, rows in pairs if kind.form.noise)
    dt = (1.0 if scale == math.inf else scale) / 100
    dt = horizon / 100 if horizon < 10 * dt else dt
    exponent = math.floor(math.log10(dt * 1.001))
    return max(x for x in (float(f"{digit}e{exponent}") for digit in (1, 2, 5)) if x <= dt * 1.002)


def _time_scale(kind: Kind, rows: Matrix, t0: float) -> float:
    extremes = [*np.nan_to_num(rows).argmin(axis=0), *np.nan_to_num(rows).argmax(axis=0)]
    rows = rows[np.unique([*range(0, len(rows), len(rows) // INSTANCES + 1), *extremes])]
    modes = {
        kind.cells.slots[cell]: values
        for cell, values in kind.form.selectors.items()
        if cell.role == "mode"
    }
    scales = []
    for k in range(max(map(len, modes.values()), default=1)):
        z = dict(enumerate(rows.T)) | {
            slot: min(k, len(values) - 1) for slot, values in modes.items()
        }
        scales.append(_first_change(kind, z, t0))
    return min(scales)


def _first_change(kind: Kind, z: dict[int, Any], t0: float) -> float:
    """Move the noisy states as far as they would go in each of `TIMES`, and see what changes."""
    noise, value = kind.form.noise, kind.cells.value

    def at(formula: Any, cells: dict[int, Any], t: Any) -> Any:
        return evaluate(value(formula), cells.__getitem__, t, kind.callables)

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

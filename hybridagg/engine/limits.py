"""Chooses the program for a run's values, which may make a formula 0 / 0 that was not before."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..program.program import Program, program_for
from .initial import Given, Starts
from .settings import Settings

Points = Mapping[str, NDArray[np.generic]]
"""By path of the settings, its value at each point of a sweep."""
MOST_CELLS = 1_000_000
"""That are looked at together."""


def program_for_values(
    model: Aggregate | Scheme, settings: Settings, points: Points | None = None
) -> Program:
    program = program_for(model, settings.method, settings.compiled, settings.wrt)
    if not (program.suspects and (settings.parameters or program.overrides)):
        return program
    starts, removable = Starts(program, settings), set()
    tables = {path: starts.read_all(path, values) for path, values in (points or {}).items()}
    count = max(map(len, (points or {}).values()), default=1)
    for chunk in np.array_split(
        np.arange(count), min(count * len(starts.base) // MOST_CELLS + 1, count)
    ):
        given: Given = {
            path: [table[rows[chunk]] for table, rows in steps] for path, steps in tables.items()
        }
        cells = starts.by_kind(starts.rows(chunk.astype(np.uint64), given)[0])
        for kind, suspect, slots in program.suspects:
            values = cells[kind][..., slots].reshape(-1, len(slots))
            is_declared = (values == program.kinds[kind].defaults[slots]).all()
            if not is_declared and suspect.is_removable(values):
                removable.add(suspect.formula)
    return program_for(
        model, settings.method, settings.compiled, settings.wrt, frozenset(removable)
    )

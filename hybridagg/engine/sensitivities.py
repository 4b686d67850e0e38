"""The seeds of sensitivities: the derivatives of the initial cells by what `wrt` names."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..errors import ModelError
from ..program.passes.sensitivities import not_smooth
from ..program.program import Program
from ..structure.levels import Indices
from .initial import initial_cells
from .recording import Matrix
from .settings import Settings

ONE_SIDED = {0: -3, 1: 4, 2: -1}
"""By number of steps, the weights of a difference."""


def seed_derivatives(program: Program, settings: Settings, cells: list[Matrix]) -> None:
    """Give each companion the derivative of its cell's initial value, unless code computes that."""
    catalog = program.catalog
    if settings.wrt and program.is_random:
        raise not_smooth(catalog.level.name, "is random")
    for k, path in enumerate(settings.wrt):
        found = catalog.level.locate(path)
        seeds = [np.where(np.isnan(each), np.nan, 0.0) for each in cells]
        if found.level.is_leaf:
            selections = catalog.select(path, "value")[0]
            for layout, name, leaves in selections:
                if (
                    len(selections) > len(list(catalog.by_layout(found.leaves)))
                    or name not in layout.settable()
                    or (name == "mode" and layout.modes)
                ):
                    raise ModelError(
                        f"{path!r} is not one parameter or initial state, so nothing has a "
                        "derivative by it."
                    )
                seeds[layout.kind][catalog.rows(leaves), layout.settable()[name]] = 1.0
        else:
            seeds = _through_overrides(program, settings, path, found.slots(str(found.last)))
        for kind, matrix, seed in zip(program.kinds, cells, seeds, strict=True):
            slots = kind.cells.slots
            for cell, companions in kind.form.companions.items():
                column = seed[:, slots[cell]]
                matrix[:, slots[companions[k]]] = np.where(
                    np.isnan(column), kind.defaults[slots[companions[k]]], column
                )


def _through_overrides(
    program: Program, settings: Settings, path: str, slots: Indices
) -> list[Matrix]:
    """The derivatives of the cells by a scheme's parameter, as differences of second order."""
    value = initial_cells(program, settings, 0)[1][slots]
    step = 2.0 ** math.floor(math.log2(1e-5 * (abs(value).min() or 1.0)))

    def cells_at(shift: float) -> list[Matrix]:
        others = {name: each for name, each in settings.parameters.items() if name != path}
        moved = replace(settings, parameters=others | {path: value + shift})
        return initial_cells(program, moved, 0)[0]

    # At the edge of its range a parameter can move to one side only.
    for h, weights in (step, {1: 1, -1: -1}), (step, ONE_SIDED), (-step, ONE_SIDED):
        try:
            terms = [[w * each for each in cells_at(k * h)] for k, w in weights.items()]
        except ModelError:
            continue
        return [np.sum(parts, axis=0) / (2 * h) for parts in zip(*terms, strict=True)]
    raise ModelError(f"{path!r} cannot take any value nearby, so nothing has a derivative by it.")

"""The seeds of sensitivities: the derivatives of the initial cells by what `wrt` names."""

from __future__ import annotations

import numpy as np

from ..errors import ModelError
from ..program.overrides import slope_code
from ..program.passes.sensitivities import not_smooth
from ..program.program import Program
from ..structure.levels import Indices
from ..structure.overrides import Override, read_overrides
from .core.faults import Fault
from .interpreted.namespace import load_with_python
from .recording import Matrix, Vector
from .settings import Settings


def seed_derivatives(
    program: Program, settings: Settings, shared: Vector, cells: list[Matrix], is_random: bool
) -> None:
    """Give each companion the derivative of its cell's initial value, unless code computes that."""
    catalog = program.catalog
    if is_random:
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
            _through_overrides(program, settings, shared, found.slots(str(found.last)), seeds)
        for kind, matrix, seed in zip(program.kinds, cells, seeds, strict=True):
            slots = kind.cells.slots
            for cell, companions in kind.form.companions.items():
                column = seed[:, slots[cell]]
                matrix[:, slots[companions[k]]] = np.where(
                    np.isnan(column), kind.defaults[slots[companions[k]]], column
                )


def _through_overrides(
    program: Program, settings: Settings, shared: Vector, slots: Indices, seeds: list[Matrix]
) -> None:
    """By the parameters of schemes in `slots`. It is the chain rule along `Starts`."""
    catalog = program.catalog
    given = read_overrides(catalog.level, settings.parameters, settings.initial)
    overrides = [*given, *program.overrides]
    slopes, is_set = np.zeros(len(shared)), np.zeros(len(shared), bool)
    slopes[slots] = is_set[slots] = True
    for each in overrides:
        if each.assumptions is not None:
            unset = ~is_set[each.targets]
            slopes[each.targets[unset]] = _slopes(each, shared, slopes)[unset]
            is_set[each.targets] = True
    for each in reversed(overrides):
        if each.assumptions is None:
            found = _slopes(each, shared, slopes)
            for layout, leaves in catalog.by_layout(each.targets):
                place = catalog.rows(leaves), (layout.settable() | layout.borrowed)[each.name]
                seeds[layout.kind][place] = found[each.targets.searchsorted(leaves)]


def _slopes(override: Override, shared: Vector, slopes: Vector) -> Vector:
    """Of the value for each target, given those of the schemes' parameters."""
    total, formula, bases = np.zeros(len(override.targets)), override.formula, override.bases
    for k, symbol in enumerate(formula.siblings.parameters if formula else ()):
        if formula and formula.expr.has(symbol) and slopes[bases + k].any():
            slope = load_with_python(*slope_code(formula, k))["value"]
            try:
                for i in slopes[bases + k].nonzero()[0]:
                    total[i] += slope(None, None, shared[bases[i] :]) * slopes[bases[i] + k]
            except (ArithmeticError, ValueError, Fault):
                total[:] = np.nan
    if not np.isfinite(total).all():
        raise ModelError(
            f"the formula given to {override.name!r} has no finite derivative. "
            "Move its parameters slightly."
        )
    return total

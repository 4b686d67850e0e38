"""The cells at the start of a run: defaults, then the schemes' overrides, then the run's own."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..errors import ModelError
from ..model.values import as_numbers, by_component, check_assumptions, mode_number
from ..program.overrides import Override
from ..program.passes.sensitivities import not_smooth
from ..program.program import Program
from .core.faults import Fault
from .core.streams import scramble
from .interpreted import namespace
from .recording import Matrix
from .settings import Settings

ONE_SIDED = {0: -3, 1: 4, 2: -1}
"""By number of steps, the weights of a difference."""


class BadDraw(ModelError):
    """A value drawn for an override is not allowed. Another replication may fare better."""


def initial_cells(program: Program, settings: Settings, key: int) -> tuple[list[Matrix], Matrix]:
    """For each kind the cells of its instances, and the parameters of all schemes."""
    catalog = program.catalog
    overrides = [*reversed(list(_given(program, settings))), *program.overrides]
    shared = np.full(catalog.level.n_shared, np.nan)
    for each in overrides:
        if each.assumptions is not None:
            unset = np.isnan(shared[each.targets])
            with _blaming_draws(program, each):
                values = _values(each, shared, key)[unset]
                check_assumptions(each.name, each.assumptions, values)
            shared[each.targets[unset]] = values

    cells = [
        np.tile(kind.defaults, (len(rows), 1))
        for kind, rows in zip(program.kinds, program.instances, strict=True)
    ]
    for each in reversed(overrides):
        if each.assumptions is None:
            with _blaming_draws(program, each):
                values = _values(each, shared, key)
            for layout, leaves in catalog.by_layout(each.targets):
                slot = (layout.settable() | layout.borrowed).get(each.name)
                if slot is None:
                    raise ModelError(
                        f"{each.name!r} is neither a parameter nor a state, so it takes no value."
                    )
                chosen = values[each.targets.searchsorted(leaves)]
                with _blaming_draws(program, each):
                    check_assumptions(each.name, layout.assumptions.get(each.name, {}), chosen)
                cells[layout.kind][catalog.rows(leaves), slot] = chosen
    return cells, shared


def has_drawn_overrides(program: Program) -> bool:
    return any(each.formula and each.formula.is_random for each in program.overrides)


@contextmanager
def _blaming_draws(program: Program, override: Override) -> Iterator[None]:
    """A formula without a draw may still read a parameter that was drawn."""
    try:
        yield
    except ModelError as error:
        if override.formula is None or not has_drawn_overrides(program):
            raise
        raise BadDraw(str(error)) from None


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


def _through_overrides(program: Program, settings: Settings, path: str, slots: Any) -> list[Matrix]:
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


def _given(program: Program, settings: Settings) -> Iterator[Override]:
    catalog = program.catalog
    for what, given in (("parameter", settings.parameters), ("state", settings.initial)):
        for path, value in given.items():
            found = catalog.level.locate(path)
            if found.level.is_leaf or what == "state":
                for layout, name, _ in catalog.select(path, what)[0][:1]:
                    value = (
                        mode_number(layout.modes, value)
                        if name == "mode" and layout.modes
                        else value
                    )
            for name, part in by_component(str(found.last), found.level.components, value):
                values = as_numbers(part, len(found.leaves), repr(path))
                if found.level.is_leaf:
                    yield Override(found.leaves, name, None, values)
                else:
                    yield Override(found.slots(name), name, found.level.assumptions[name], values)


def _values(override: Override, shared: Matrix, key: int) -> Any:
    formula = override.formula
    if formula is None:
        return override.values
    compute = namespace.load_with_python(formula.source, formula.callables)["value"]
    world = SimpleNamespace()
    try:
        if formula.is_random:
            pairs = zip(override.keys.tolist(), override.bases.tolist(), strict=True)
            values = np.array(
                [
                    compute(world, SimpleNamespace(streams=[scramble(own ^ key)]), shared[base:])
                    for own, base in pairs
                ]
            )
        else:
            bases, base_of = np.unique(override.bases, return_inverse=True)
            values = np.array([compute(world, None, shared[base:]) for base in bases.tolist()])[
                base_of
            ]
    except (ArithmeticError, ValueError, Fault):
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise ModelError(
            f"the formula given to {override.name!r} has no finite value. "
            "Check the parameters that it uses."
        )
    return values

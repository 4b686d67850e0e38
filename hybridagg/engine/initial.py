"""The cells at the start of a run: defaults, then the schemes' overrides, then the run's own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np

from ..errors import ModelError
from ..model.values import check_assumptions
from ..program.program import Program
from ..structure.overrides import Override, read_overrides, takes_no_value
from .core.faults import Fault
from .core.streams import scramble
from .interpreted import namespace
from .recording import Matrix
from .settings import Settings


class BadDraw(ModelError):
    """A value drawn for an override is not allowed. Another replication may fare better."""


def initial_cells(program: Program, settings: Settings, key: int) -> tuple[list[Matrix], Matrix]:
    """For each kind the cells of its instances, and the parameters of all schemes."""
    catalog = program.catalog
    given = read_overrides(catalog.level, settings.parameters, settings.initial)
    overrides = [*given, *program.overrides]
    shared = np.full(catalog.level.n_shared, np.nan)
    for each in overrides:
        if each.assumptions is not None:
            unset = np.isnan(shared[each.targets])
            with _blaming_draws(program, each):
                values = _values(program, each, shared, key)[unset]
                check_assumptions(each.name, each.assumptions, values)
            shared[each.targets[unset]] = values

    cells = [
        np.tile(kind.defaults, (len(rows), 1))
        for kind, rows in zip(program.kinds, program.instances, strict=True)
    ]
    for each in reversed(overrides):
        if each.assumptions is None:
            with _blaming_draws(program, each):
                values = _values(program, each, shared, key)
            for layout, leaves in catalog.by_layout(each.targets):
                slot = (layout.settable() | layout.borrowed).get(each.name)
                if slot is None:
                    raise takes_no_value(each.name)
                chosen = values[each.targets.searchsorted(leaves)]
                with _blaming_draws(program, each):
                    check_assumptions(each.name, layout.assumptions.get(each.name, {}), chosen)
                cells[layout.kind][catalog.rows(leaves), slot] = chosen
    return cells, shared


def has_drawn_overrides(program: Program) -> bool:
    return any(formula.is_random for formula in program.formulas)


@contextmanager
def _blaming_draws(program: Program, override: Override) -> Iterator[None]:
    """A formula without a draw may still read a parameter that was drawn."""
    try:
        yield
    except ModelError as error:
        if override.formula is None or not has_drawn_overrides(program):
            raise
        raise BadDraw(str(error)) from None


def _values(program: Program, override: Override, shared: Matrix, key: int) -> Matrix:
    formula = override.formula
    if formula is None:
        return override.values
    compute = namespace.load_with_python(*program.formulas[formula])["value"]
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

"""The values that schemes, and then a run, give to parameters and initial states."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy

from ..errors import ModelError, unknown
from ..model.draws import Draw
from ..model.symbols import ModelSymbol
from ..model.values import as_numbers, by_component, by_path, mode_number
from .levels import Indices, Level, Location, Words, name_hash, stir
from .routes import Numbers


@dataclass(frozen=True, eq=False)
class Siblings:
    """Formulas that were written together. A draw that two of them share has one value."""

    parameters: dict[ModelSymbol, sympy.Expr]
    """Of their scheme, which they may read."""
    formulas: tuple[sympy.Expr, ...]


class StartFormula(NamedTuple):
    """To be evaluated at the start of each run."""

    expr: sympy.Expr
    siblings: Siblings

    @property
    def is_random(self) -> bool:
        return bool(self.expr.has(Draw))


class Override(NamedTuple):
    """One name in some instances gets `values`, one each, or else a `formula`."""

    targets: Indices
    """Leaves or, where there are `assumptions`, slots of schemes' parameters."""
    name: str
    assumptions: dict[str, bool] | None
    values: Numbers = np.zeros(0)
    formula: StartFormula | None = None
    bases: Indices = np.zeros(0, np.int64)
    """For each target: where the parameters of the formula's scheme begin, ..."""
    keys: Words = np.zeros(0, np.uint64)
    """... and the key of its random stream."""
    path: str = ""
    """In the run's own options, if it comes from those."""


def read_overrides(
    level: Level, parameters: object, initial: object, may_draw: bool = False
) -> list[Override]:
    """A run's `parameters=` and `initial=`. As in a scheme's overrides, the first listed wins."""
    tables = {"parameter": by_path(parameters, "parameters"), "state": by_path(initial, "initial")}
    overrides = [
        override
        for what, given in tables.items()
        for path, value in given.items()
        for override in _read(level.locate(path), what, value, may_draw)
    ]
    return _with_streams(overrides[::-1])


def _read(found: Location, what: str, value: object, may_draw: bool) -> Iterator[Override]:
    level = found.level
    name = found.name(what) if level.is_leaf or what == "state" else str(found.last)
    found.check_one_value(has_draws(value))
    if what == "state" and name == "mode" and level.modes:
        value = mode_number(level.modes, value)
    for part, given in by_component(name, level.components, value):
        if not level.is_leaf:
            targets, assumptions = found.slots(part), level.assumptions[part]
        elif part in level.settable[what]:
            targets, assumptions = found.leaves, None
        elif part in level.queues:
            raise takes_no_value(part)
        else:
            raise unknown(what, name, level.settable[what], repr(level.name))
        plain = Override(targets, part, assumptions, path=found.path)
        if not (isinstance(given, sympy.Expr) and given.has(Draw)):
            yield plain._replace(values=as_numbers(given, len(targets), repr(found.path)))
        elif may_draw and not given.free_symbols:
            yield plain._replace(formula=StartFormula(given, Siblings({}, ())))
        else:
            raise ModelError(
                f"{found.path!r} is given {given}. Only simulations and their studies take a draw "
                "there, and its parameters must be numbers. Declare it in the model instead."
            )


def _with_streams(overrides: list[Override]) -> list[Override]:
    """Formulas that share a draw share a stream, so other paths leave their values alone."""
    formulas = {k: each.formula.expr for k, each in enumerate(overrides) if each.formula}
    groups: list[tuple[set[Draw], list[int]]] = []
    for k, formula in formulas.items():
        draws, members = formula.atoms(Draw), [k]
        for group in [each for each in groups if each[0] & draws]:
            groups.remove(group)
            draws, members = draws | group[0], members + group[1]
        groups.append((draws, members))
    for _, members in groups:
        siblings = Siblings({}, tuple(formulas[k] for k in members))
        key = name_hash(min(f"={overrides[k].path}={overrides[k].name}" for k in members))
        for k in members:
            positions = np.arange(len(overrides[k].targets))
            overrides[k] = overrides[k]._replace(
                formula=StartFormula(formulas[k], siblings),
                bases=np.zeros_like(positions),
                keys=stir(key + positions.astype(np.uint64)),
            )
    return overrides


def takes_no_value(name: str) -> ModelError:
    return ModelError(f"{name!r} is neither a parameter nor a state, so it takes no value.")


def has_draws(value: object) -> bool:
    """Of `parameters=` or `initial=`. A vector may have some among its components."""
    if isinstance(value, float | int | str):
        return False
    if isinstance(value, sympy.Basic | sympy.MatrixBase):
        return bool(value.has(Draw))
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    return isinstance(value, list | tuple) and any(map(has_draws, value))

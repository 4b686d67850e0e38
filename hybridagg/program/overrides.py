"""Values that a scheme gives to what is in it: numbers, or formulas for the start of each run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..model.draws import Draw
from ..model.scheme import Scheme
from ..structure.levels import Indices, Level
from .codegen.writer import Writer
from .form.cells import Cells
from .form.form import Form, Stream


class Formula(NamedTuple):
    source: str
    """Defines `value(world, a, z)`, where `z` holds the scheme's parameters."""
    callables: list[Callable[..., float]]
    is_random: bool


class Override(NamedTuple):
    targets: Indices
    """Leaves or, where there are `assumptions`, slots of schemes' parameters."""
    name: str
    assumptions: dict[str, bool] | None
    values: Any = None
    formula: Formula | None = None
    bases: Any = None
    """For each target: where the parameters of the formula's scheme begin, ..."""
    keys: Any = None
    """... and the key of its random stream."""


class Formulas:
    """Makes the overrides of one `add`. A draw that two of them share has one value."""

    def __init__(self, scheme: Scheme, formulas: Iterable[sympy.Expr]) -> None:
        self.form = Form(parameters=scheme.parameters)
        self.stream = Stream(self.form, 0, "", hoists=False)
        self.stream.bind(sympy.Tuple(*formulas))

    def override(
        self, targets: Indices, name: str, value: Any, keys: Any, holder: Level | None
    ) -> Override:
        """`holder` is the scheme whose parameter gets the value, or None for an aggregate."""
        assumptions = None if holder is None else holder.assumptions[name]
        if not isinstance(value, sympy.Expr) or value.is_number:
            return Override(targets, name, assumptions, np.array(value, float, ndmin=1))
        cells, out = Cells(self.form, {}), Writer()
        with out.function("value(world, a, z)", "An override."):
            out.statement("return {}", cells.value(self.stream.bind(value)))
        formula = Formula(out.source(), list(cells.callables.values()), value.has(Draw))
        return Override(
            targets, name, assumptions, None, formula, np.zeros(len(targets), np.int64), keys
        )

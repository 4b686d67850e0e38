"""The formulas that schemes give to what is in them, as code for the start of each run."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy

from ..structure.overrides import Override, Siblings, StartFormula
from .codegen.writer import Writer
from .form.cells import Cells
from .form.derivatives import partial
from .form.draws import Stream
from .form.form import Form


class FormulaCode(NamedTuple):
    source: str
    """Defines `value(world, a, z)`, with the scheme's parameters in `z`, and `Samples.store`."""
    callables: list[Callable[..., float]]


def lower_overrides(
    overrides: list[Override],
) -> tuple[list[Override], dict[StartFormula, FormulaCode]]:
    """The overrides with constant formulas as numbers, and the code of the other formulas."""
    lowered, codes, coder_for = [], {}, cache(_Coder)
    for each in overrides:
        if each.formula and each.formula.expr.is_number:
            values = np.full(len(each.targets), float(each.formula.expr))
            each = Override(each.targets, each.name, each.assumptions, values)
        elif each.formula:
            codes[each.formula] = coder_for(each.formula.siblings).code(each.formula.expr)
        lowered.append(each)
    return lowered, codes


def code_of(formula: StartFormula) -> FormulaCode:
    return _Coder(formula.siblings).code(formula.expr)


def slope_code(formula: StartFormula, number: int) -> FormulaCode:
    """For its derivative by that parameter of its scheme."""
    by = list(formula.siblings.parameters)[number]
    return code_of(formula._replace(expr=partial(formula.expr, by)))


class _Coder:
    def __init__(self, siblings: Siblings) -> None:
        self.form = Form(parameters=siblings.parameters)
        self.stream = Stream(self.form, 0, "", hoists=False)
        self.stream.bind(sympy.Tuple(*siblings.formulas))

    def code(self, value: sympy.Expr) -> FormulaCode:
        cells, out = Cells(self.form, {}), Writer()
        with out.function("value(world, a, z)", "An override."):
            out.statement("return {}", cells.value(self.stream.bind(value)))
        with out.function("store(world, a, cell)", "For the loop."):
            out.line("a.z[cell] = value(world, a, a.z)")
        return FormulaCode(out.source(), list(cells.callables.values()))

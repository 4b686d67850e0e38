"""Where each variable of a form is kept, and the regimes that its flow has."""

from __future__ import annotations

import itertools
import math
from collections import ChainMap
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

import sympy

from ...model.symbols import ModelSymbol, t
from ...model.sympy_internals import Boolean
from ..algebra.graph import TIME, Node, Value, all_of, any_of, compare, read, walk
from .form import Form
from .leaves import Translate
from .parts import symbols_in
from .translate import Callables, Translator

MOST_REGIMES = 32
"""With more combinations of modes and switches, one formula chooses among them as it runs."""
MOST_OPERATIONS = 1500
"""So it does among switches whose flows would be slower to compile than this many are."""
SMALL_FLOW = 16
"""Each regime repeats all the rates, so a flow of n times so many counts as n."""


class Cells:
    """Numbers the cells: flowing states, other recorded states, internal ones, parameters."""

    def __init__(self, form: Form, extra: Mapping[sympy.Basic, Value]) -> None:
        self.form = form
        still = [state for state in form.states if state not in form.rates]
        recorded = [state for state in still if state.role != "internal" or state in form.recorded]
        self.variables = [*dict.fromkeys([*form.rates, *recorded, *still]), *form.parameters]
        self.n_traced = len(form.rates) + len(recorded)
        self.slots = {variable: slot for slot, variable in enumerate(self.variables)}
        self.callables: Callables = {}
        self.leaves: dict[sympy.Basic, Value] = {
            v: read("cell", slot) for v, slot in self.slots.items()
        }
        self.leaves |= {t: TIME, **extra}
        self._translators: dict[Hashable, Translator] = {}
        self.value = self.translator()

    def translator(
        self, known: Mapping[sympy.Basic, Value] | None = None, eager: bool = False
    ) -> Translator:
        key = frozenset((known or {}).items()), eager
        if key not in self._translators:
            leaves = ChainMap(dict(known), self.leaves) if known else self.leaves
            self._translators[key] = Translator(leaves, self.callables, eager)
        return self._translators[key]


@dataclass(eq=False)
class Regime:
    """The flow for some values of the selectors."""

    condition: Value
    known: dict[ModelSymbol, float]
    """One set of values for which it holds, ..."""
    cases: list[Translator] = field(default_factory=list)
    """... and a translator that knows each such set."""

    def may_hold(self, conditions: list[Boolean]) -> bool:
        """Whether any of them can, in this regime."""
        return any(case(each) is not False for case in self.cases for each in conditions)

    def rates(self, cells: Cells, translate: Translate) -> dict[Node, Value]:
        """The derivative of each flowing cell, and last of time."""
        rates = {cells.leaves[state]: translate(rate) for state, rate in cells.form.rates.items()}
        return rates | {TIME: 1.0}


def regimes(cells: Cells, residuals: list[sympy.Expr]) -> list[Regime]:
    """One for each distinct flow. The condition of the last is True."""
    form = cells.form
    formulas = [*form.rates.values(), *residuals]
    read = set().union(*(symbols_in(formula) for formula in formulas))
    selectors = {cell: values for cell, values in form.selectors.items() if cell in read}
    size = math.prod(map(len, selectors.values())) * max(len(form.rates) // SMALL_FLOW, 1)
    if size > MOST_REGIMES and (len(selectors) > 1 or all(x.role != "mode" for x in selectors)):
        selectors = {}
    found = _by_flow(cells, formulas, selectors)
    # Each flow gets a series, and the motion of each guard along it.
    operations = sum(1 for flow in found for _ in walk(flow)) * (2 + len(residuals))
    if len(found) > 3 and operations > MOST_OPERATIONS:
        modes = {cell: values for cell, values in selectors.items() if cell.role == "mode"}
        found = _by_flow(cells, formulas, modes) if modes != selectors else found
    listed = list(found.values())
    listed[-1].condition = True
    return listed


def _by_flow(
    cells: Cells, formulas: list[sympy.Expr], selectors: dict[ModelSymbol, tuple[int, ...]]
) -> dict[tuple[Value, ...], Regime]:
    found: dict[tuple[Value, ...], Regime] = {}
    for values in itertools.product(*selectors.values()):
        known = dict(zip(selectors, map(float, values), strict=True))
        holds = all_of(compare(cells.leaves[cell], "==", value) for cell, value in known.items())
        translate = cells.translator(known)
        regime = found.setdefault(tuple(map(translate, formulas)), Regime(False, known))
        regime.cases.append(translate)
        regime.condition = any_of([regime.condition, holds])
    return found

"""The flow U of one regime, and the method that it gets."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable

from ...conventions import EXACT, ORDER, SOLVER, TAYLOR
from ...errors import ModelError
from ..algebra.functions import can_fail
from ..algebra.graph import Value, walk
from ..algebra.pulses import find_pulses, may_be_steep
from ..algebra.series import Expansion
from ..algebra.sparsity import jacobian
from .cells import Cells, Regime
from .conditions import Conditions

Method = str | type
"""A name, or a subclass of SciPy's `OdeSolver`."""
LARGEST_SERIES = 3_000_000
"""Beyond so many operations a series takes too long to generate, and "auto" leaves it to SciPy."""


class RegimeFlow:
    """Its formulas are safe to evaluate in full, whichever branches and guards are in use."""

    def __init__(
        self, cells: Cells, conditions: Conditions, regime: Regime, method: Method, compiled: bool
    ) -> None:
        self.regime = regime
        translate = cells.translator(regime.known, eager=True)
        self.rates = regime.rates(cells, translate)
        self.states = list(self.rates)[:-1]
        self.residuals: list[Value] = []
        self.watched: list[Value] = []
        for guard in conditions.guards.values():
            is_always = conditions.is_watched(cells, guard) is True
            self.watched.append(is_always or guard.field("watched"))
            alive = not can_fail(translate(guard.residual)) or self.watched[-1]
            self.residuals.append(translate(guard.residual, alive))
        self.formulas = [*self.rates.values(), *self.residuals]
        expansion = Expansion(self.rates)
        self._straight = Expansion(dict.fromkeys(self.rates, 1.0))
        used = [True] * len(self.rates) + self.watched
        self.pulses = find_pulses(zip(self.formulas, used, strict=True), expansion)

        pythons = (node for node in walk(self.formulas) if node.op == "python")
        rough = next(pythons, None) or next(iter(expansion.rough_nodes(self.formulas)), None)
        curves = self.states + self.residuals
        degree = max(map(expansion.degree, curves), default=0) if rough is None else math.inf
        own_flow = any(
            state.role != "internal" and self.rates[cells.leaves[state]] != 0.0
            for state in cells.form.rates
        )
        self.is_smooth = rough is None
        self.has_root = any(map(may_be_steep, walk(self.rates.values())))
        self.degree = int(min(degree, ORDER))
        self.series_size = self._series_size(expansion)
        if degree <= ORDER and (method in ("auto", "taylor") or not own_flow):
            self.method = EXACT
        elif method == "taylor" and rough is not None:
            what = "a function of Python or SciPy" if rough.op == "python" else repr(rough.op)
            raise ModelError(
                f"method='taylor' cannot expand {what}. It takes arithmetic, powers, exp, log, "
                "and the trigonometric and hyperbolic functions and their inverses. "
                "Use method='auto'."
            )
        elif rough is None and (
            method == "taylor"
            or (method == "auto" and compiled and self.series_size < LARGEST_SERIES)
        ):
            self.method = TAYLOR
        else:
            self.method, self.degree = SOLVER, ORDER

    def is_affine(self, formula: Value) -> bool:
        """In the states and time."""
        return self._straight.degree(formula) <= 1

    def is_opaque(self, formulas: Iterable[Value]) -> bool:
        """Whether they give a function of Python something that moves."""
        return any(node.op == "python" and self._straight.degree(node) for node in walk(formulas))

    @functools.cached_property
    def has_sizes(self) -> bool:
        """Whether a formula holds a `Size`, which is flat beyond the end of its branch."""
        return any(node.op == "size" for node in walk(self.formulas))

    def _series_size(self, expansion: Expansion) -> int:
        """Roughly, in operations. A product of moving factors is a convolution."""
        size = len(self.formulas) * (self.degree + 1) + 30 * len(self.states)
        for node in walk(self.formulas):
            terms = min(expansion.degree(node), ORDER)
            factors = sum(expansion.degree(arg) > 0 for arg in node.args)
            is_linear = node.op in ("+", "-", "neg", "select") or (node.op == "*" and factors < 2)
            size += int(terms if is_linear else terms**2) * bool(node.args)
        return size

    def jacobian(self) -> dict[tuple[int, int], Value]:
        """The derivatives of the rates by the states, where they are not zero."""
        return jacobian([*self.rates.values()], self.states)

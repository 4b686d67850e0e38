"""How the time of each firing moves with one parameter: τ = dt/dp, as a formula for each rule."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import sympy

from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..form.actions import Assign
from ..form.conditions import comparisons
from ..form.form import Form, Rule
from ..form.leaves import ELAPSED, NOW, Either, GuardOf, Leaf, Located, OnBoundary, Side
from ..form.operations import Ratio
from ..form.parts import by_text

Derivative = Callable[[sympy.Expr], sympy.Expr]


class Latest(NamedTuple):
    """The cells for the τ and the time of the last firing among some rules."""

    shift: ModelSymbol
    time: ModelSymbol

    def now(self) -> sympy.Expr:
        return Either(sympy.Eq(self.time, NOW, evaluate=False), self.shift, 0)


class Shifts:
    """A rule is due because the flow has reached one of its guards, or else because of a jump."""

    def __init__(self, form: Form, rules: list[Rule], fixed: Derivative, speed: Derivative) -> None:
        self.form, self.fixed, self.speed = form, fixed, speed
        self._writers: dict[sympy.Basic, set[Rule]] = defaultdict(set)
        for rule in rules:
            for cell in rule.writes:
                self._writers[cell].add(rule)
        self._latest: dict[frozenset[Rule], Latest] = {}
        self._arrivals: dict[sympy.Expr, list[ModelSymbol]] = {}
        self.kept_by: dict[Rule, list[Latest]] = defaultdict(list)
        """What each rule must bring up to date."""
        self.last = self._latest_of(frozenset(rules))

    def of(self, rule: Rule) -> sympy.Expr:
        """For a rule with no timer and no input."""
        causes = frozenset().union(*(self._writers[cell] for cell in rule.trigger_reads))
        shift = caused = self._latest_of(causes).now() if causes else sympy.S.Zero
        plain = {
            each: each.lhs - each.rhs
            for each in comparisons(rule.urgent)
            if self.form.moves(each) and not each.has(Side, Leaf)
        }
        residuals = {*plain.values(), *(side.args[0] for side in rule.urgent.atoms(Side))}
        residuals.update(rule.crossing[:1] if rule.crossing else ())
        moving = by_text(filter(self.form.moves, residuals))
        # On a boundary the heading decides, which any firing may have changed.
        for residual in moving:
            shift = Either(_is_on(residual), self.last.now(), shift)
        # A start on the boundary counts as an arrival from outside. A switch takes no such turn:
        # until it has settled, there is no flow to arrive with. At a kink there may be no outside.
        smooth = [g for g in moving if all(x.role != "internal" for x in g.free_symbols)]
        for residual in [] if rule.settles else smooth:
            speed = self.speed(residual)
            crosses = Either(Located(GuardOf(residual), 0), Side(residual) * speed, 0)
            found = -Ratio(self.fixed(residual), speed)
            shift = Either(sympy.Ne(crosses, 0, evaluate=False), found, shift)
        for residual in moving:
            gap, speed, time = self._arrival(residual)
            met = Located(GuardOf(residual), 0 if rule.is_kink else gap)
            arrived = Either(sympy.Eq(time, ELAPSED, evaluate=False), met, sympy.false)
            found = Ratio(gap, speed) if rule.is_kink else Either(sympy.Ne(gap, 0), gap / speed, 0)
            shift = Either(arrived, -found, shift)
        if plain and rule.urgent.has(sympy.Or) and not rule.settles:
            inside = {each: each.func(Side(g), 0) & ~_is_on(g) for each, g in plain.items()}
            shift = Either(rule.urgent.xreplace(inside), caused, shift)
        return shift

    def _latest_of(self, rules: frozenset[Rule]) -> Latest:
        if rules not in self._latest:
            self._latest[rules] = Latest(self.form.cell(), self.form.cell(-1))
            for rule in rules:
                self.kept_by[rule].append(self._latest[rules])
        return self._latest[rules]

    def _arrival(self, residual: sympy.Expr) -> list[ModelSymbol]:
        """Cells for its derivative, its speed and the time, as the flow reaches the boundary.

        Later is too late: a switch may change the flow, and where a tank runs dry both are zero.
        """
        if residual not in self._arrivals:
            cells = self._arrivals[residual] = [self.form.cell(-1) for _ in range(3)]
            is_new = sympy.Ne(cells[-1], ELAPSED, evaluate=False)
            values = self.fixed(residual), self.speed(residual), ELAPSED
            self.form.arrivals.setdefault(residual, []).extend(
                Assign(cell, value, condition=is_new)
                for cell, value in zip(cells, values, strict=True)
            )
        return self._arrivals[residual]


def _is_on(residual: sympy.Expr) -> Boolean:
    return sympy.Eq(OnBoundary(GuardOf(residual)), 1)

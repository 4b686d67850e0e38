"""Finds the formula that has ended a run, by evaluating the candidates where the run stands."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import sympy

from ..model.symbols import ModelSymbol, New, t
from ..program.algebra.evaluation import evaluate_all
from ..program.form.actions import Assign, SetDue
from ..program.form.conditions import comparisons
from ..program.form.form import Rule
from ..program.form.leaves import GuardOf, Leaf, Side, Signal
from ..program.form.operations import Clip, Whole
from ..program.form.primitives import Brink, Nudged, Size, Tidy
from ..program.form.steps import Nested
from ..program.kind import KindCode
from .core.records import World

LOOKS_AHEAD = (1e-14, 1e-12, 1e-10, 1e-8, 1e-6)
"""As shares of the elapsed time. A flow ends within about so much of what ends it."""
HUGE = 1e100
"""An affine rate is not to blame until it is as large as this."""


class Candidate(NamedTuple):
    place: str
    formula: sympy.Basic
    member: int


class Culprit(NamedTuple):
    account: str
    member: int
    """Which of the fused aggregates it is in."""


class Point(NamedTuple):
    cells: list[float]
    t: float


class Inquiry:
    """Into the aggregate that is `World.culprit`."""

    def __init__(self, kind: KindCode, world: World, time: float) -> None:
        self.kind, self.form, self.world = kind, kind.form, world
        self.a = world.aggregates[world.culprit]
        self.here = Point([self.a.z[k] for k in range(len(kind.defaults))], time)

    def formula_without_value(self) -> Culprit | None:
        rule = [self.form.rules[self.world.rule]] if self.world.rule >= 0 else []
        for place, formula, member in [*self._of_rules(rule), *self._at_rest(), *self._of_flow()]:
            if (part := self._failing(formula, self.here)) is not None:
                return Culprit(f"{place} has no finite value, since {self._fault(part)}", member)
        return None

    def end_of_flow(self) -> Culprit | None:
        if found := self.formula_without_value():
            return found
        rates = {state: self._value(rate, self.here) for state, rate in self.form.rates.items()}
        for share in LOOKS_AHEAD:
            step, cells = share * (self.a.time or 1e-100), list(self.here.cells)
            cells[: len(rates)] = (
                x + step * v for x, v in zip(cells, rates.values(), strict=False)
            )
            ahead = Point(cells, self.here.t + step)
            for place, formula, member in self._of_flow():
                part = self._failing(formula, ahead)
                if part is None:
                    part = self._pole(formula, ahead)
                if part is not None:
                    what = (
                        "blows up" if self._pole(part, ahead) else "reaches the edge of its domain"
                    )
                    return Culprit(f"{place} {what}, in {self._shown(part)}", member)
        sizes = {
            state: abs(self._value(state, self.here) / rate)
            for state, rate in rates.items()
            if abs(rate) > (HUGE if self.form.is_affine(self.form.rates[state]) else 0.0)
        }
        if not sizes:
            return None
        state = min(sizes, key=sizes.__getitem__)
        place, formula, member = self._rate(state)
        # Where a state runs out, its rate may be just as large with all of them further from 0.
        further = Point([2.0 * x for x in self.here.cells[: len(rates)]], self.here.t)
        further.cells.extend(self.here.cells[len(rates) :])
        runs_out = self._value(state, self.here) * rates[state] < 0.0
        is_bounded = runs_out and math.isclose(
            self._value(formula, further), rates[state], rel_tol=0.01
        )
        what = "has no limit at 0" if is_bounded else "blows up"
        return Culprit(f"{place} {what}, in {self._shown(formula)}", member)

    def _rate(self, state: ModelSymbol) -> Candidate:
        if state.role != "internal":
            return Candidate(f"the rate of {_name(state)}", self.form.rates[state], _member(state))
        place, member = self.form.purposes.get(state, ("a rate", 0))
        rate = self.form.rates[state]
        return Candidate(place, -rate if "event" in place else rate, member)

    def _of_flow(self) -> Iterator[Candidate]:
        yield from map(self._rate, self.form.rates)
        for rule in self.form.rules:
            place = _condition_of(rule)
            if self._value(self.form.split(_plain(rule.urgent))[0], self.here):
                residuals = [side.args[0] for side in rule.urgent.atoms(Side)]
                residuals += [rule.crossing[0]] if rule.crossing else []
                for formula in [*comparisons(rule.urgent), *residuals]:
                    yield Candidate(place, formula, rule.member)

    def _at_rest(self) -> Iterator[Candidate]:
        for cell, initial in (self.form.parameters | self.form.states).items():
            if cell.role != "internal" and math.isnan(self._value(cell, self.here)):
                yield Candidate(f"the initial value of {_name(cell)}", initial, _member(cell))
        for rule in self.form.rules:
            yield Candidate(_condition_of(rule), rule.condition, rule.member)
            if not (self.form.moves(rule.urgent) or rule.urgent.has(Side)):
                yield Candidate(_condition_of(rule), rule.urgent, rule.member)
        for action in self.form.start:
            for formula in action.formulas if self._value(action.condition, self.here) else ():
                yield Candidate("a time or a rate of an event", formula, 0)

    def _of_rules(self, rules: list[Rule]) -> Iterator[Candidate]:
        for rule in rules:
            for cell, value in rule.jump.items():
                place = "a jump" if cell.role == "internal" else f"the jump of {_name(cell)}"
                yield Candidate(place, value, rule.member)
            for value in [value for values in rule.emit.values() for value in values]:
                yield Candidate("a value to emit", value, rule.member)
            for action in rule.calls + rule.actions:
                if isinstance(action, Nested):  # of noise, where only these hold users' formulas
                    for each in action.body:
                        if isinstance(each, Assign) and each.cell in self.form.purposes:
                            place, member = self.form.purposes[each.cell]
                            yield Candidate(place, each.new, member)
                elif not isinstance(action, SetDue):
                    place = "a time, a rate or an entry of a queue"
                    yield from (Candidate(place, each, rule.member) for each in action.formulas)

    def _value(self, formula: sympy.Basic, point: Point) -> float:
        """0 for what cannot be evaluated here, such as a draw, which is then not to blame."""
        known = {each: self.world.signal[each.number] for each in formula.atoms(Signal)}
        if formula.has(GuardOf, Side, New) or formula.atoms(Leaf) - known.keys():
            return 0.0
        value = self.kind.cells.translator(known)(formula)
        try:
            cell, callables = point.cells.__getitem__, self.kind.callables
            return float(evaluate_all([value], cell, point.t, callables, mends=False)[0])
        except Exception:  # a user's function has refused
            return math.nan

    def _live(self, formula: sympy.Basic, point: Point) -> tuple[sympy.Basic, ...]:
        """Those of its arguments that are evaluated."""
        if not isinstance(formula, sympy.Piecewise):
            return tuple(arg for arg in formula.args if arg.free_symbols or arg.has(Signal))
        for k, (value, condition) in enumerate(formula.args):
            if self._value(condition, point):
                return (*(holds for _, holds in formula.args[: k + 1]), value)
        return ()

    def _failing(self, formula: sympy.Basic, point: Point) -> sympy.Basic | None:
        """The innermost part that has no value, unless its infinity cancels."""
        is_number = isinstance(formula, sympy.Expr) and not formula.atoms(Leaf, New, Side)
        fails = isinstance(formula, sympy.Expr) and not math.isfinite(self._value(formula, point))
        if is_number and not fails:
            return None
        parts = (self._failing(arg, point) for arg in self._live(formula, point))
        return next((part for part in parts if part is not None), formula if fails else None)

    def _pole(self, formula: sympy.Basic, ahead: Point) -> sympy.Basic | None:
        """A part whose denominator changes its sign."""
        below = formula.base if formula.is_Pow and formula.exp.is_negative else None
        below = sympy.cos(*formula.args) if isinstance(formula, sympy.tan) else below
        if below is not None and self._value(below, self.here) * self._value(below, ahead) < 0:
            return formula
        poles = (self._pole(arg, ahead) for arg in self._live(formula, self.here))
        return next((pole for pole in poles if pole is not None), None)

    def _fault(self, part: sympy.Basic) -> str:
        if isinstance(part, sympy.Piecewise):
            return "no branch of its Piecewise holds"
        if isinstance(part, ModelSymbol) and part.role == "internal":
            return "it reads the front of an empty queue"
        return f"there is none for {self._shown(part)}"

    def _shown(self, part: sympy.Basic) -> str:
        """In the user's symbols, with their values."""
        part = part.xreplace(self.form.meanings)
        part = part.replace(lambda x: isinstance(x, Brink | Nudged | Tidy), lambda x: x.args[0])
        part = part.replace(
            lambda each: isinstance(each, Clip | Size | Whole | sympy.Piecewise),
            lambda each: _kept((self._live(each, self.here) or [each])[-1]),
        )
        names, values = {}, []
        for symbol in sorted(part.free_symbols | part.atoms(Signal), key=str):
            value = self._value(symbol, self.here)
            if getattr(symbol, "role", "") == "internal":
                names[symbol] = sympy.Symbol(f"{value:.6g}")
            else:
                names[symbol] = sympy.Symbol(_name(symbol).strip("'"))
                values += [f"{names[symbol]} = {value:.6g}"] * (symbol is not t)
        with sympy.evaluate(False):
            text = sympy.sstr(part.xreplace(names), full_prec=False)
        return f"{text[:200]}{' at ' * bool(values)}{', '.join(values[:8])}"


def _kept(branch: sympy.Basic) -> sympy.Basic:
    """So that a logarithm of a branch that is 0 is shown as that, and not as SymPy's infinity."""
    return sympy.UnevaluatedExpr(branch) if branch.is_zero else branch


def _condition_of(rule: Rule) -> str:
    return f"the condition of {rule.label!r}" if rule.label else "a switch in the flow"


def _plain(condition: sympy.Basic) -> sympy.Basic:
    """Without what only the guards' records could tell."""
    parts = sympy.And.make_args(condition)
    return sympy.And(*(part for part in parts if not part.has(Side, GuardOf, Leaf)))


def _member(cell: ModelSymbol) -> int:
    number, dot, _ = cell.name.partition(".")
    return int(number) if dot and number.isdigit() else 0


def _name(symbol: sympy.Basic) -> str:
    if isinstance(symbol, Signal):
        return "input"
    name, star, _ = symbol.name.removeprefix(f"{_member(symbol)}.").partition("*")
    return f"the derivative of {name!r}" if star else repr(name)

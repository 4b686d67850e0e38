"""Urgent conditions and crossings, in terms of guards.

A comparison that can change between jumps is decided by the remembered side of its guard. Any
other is read as written.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

import sympy

from ...model.numbers import as_meant
from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..algebra.functions import can_fail
from ..algebra.graph import Node, Value, all_of, any_of, compare, negate, read
from .cells import Cells
from .form import Form
from .leaves import NOW, GuardOf, Leaf, Side
from .parts import by_text, find, replaced


@dataclass(eq=False)
class GuardSpec:
    """A residual whose zeros matter. Comparisons of the same two sides share one."""

    number: int
    residual: sympy.Expr
    gates: list[Boolean] = field(default_factory=list)
    """It can matter only while one of these holds. They stay constant between jumps."""

    def field(self, name: str = "") -> Node:
        """Of the engine's record of it, or with no name that record."""
        return read("guard", self.number, name)


@dataclass
class Latch:
    """What a rule keeps in a cell: a crossing's last side, or the visit on which it last fired."""

    cell: ModelSymbol
    guards: list[GuardSpec] = field(default_factory=list)
    direction: int = 0


class Conditions:
    """The guards of a form. Making it adds the cells for `Latch`, so it precedes `Cells`."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.guards: dict[sympy.Expr, GuardSpec] = {}
        self._spellings: dict[sympy.Expr, tuple[sympy.Expr, int]] = {}
        self.crossings: dict[int, Latch] = {}
        self.spent: dict[int, Latch] = {}
        self.leaves: dict[sympy.Basic, Value] = {}
        self.read_by: list[list[GuardSpec]] = []
        sides: dict[tuple[int, str], ModelSymbol] = {}
        for number, rule in enumerate(form.rules):
            rule.urgent = in_normal_form(rule.urgent)
            self.read_by.append(self._gate(rule.urgent, sympy.true))
            if any(
                self._moves(atom) and atom.rel_op in ("<=", ">=", "==")
                for atom in comparisons(rule.urgent)
            ):
                self.spent[number] = Latch(form.cell(), self.read_by[-1])
            if rule.crossing is not None:
                guard, sign = self.guard(rule.crossing[0])
                guard.gates.append(rule.urgent)
                if (rule.member, rule.label) not in sides:
                    sides[rule.member, rule.label] = form.cell()
                self.crossings[number] = Latch(
                    sides[rule.member, rule.label], [guard], sign * rule.crossing[1]
                )
            for formula in [
                rule.urgent,
                *rule.jump.values(),
                *(formula for action in rule.actions for formula in action.formulas),
            ]:
                for mention in find(formula, _names_guard):
                    guard, sign = self.guard(mention.args[0])
                    is_side = isinstance(mention, Side)
                    self.leaves[mention] = sign * guard.field("side") if is_side else guard.field()

    def guard(self, residual: sympy.Expr) -> tuple[GuardSpec, int]:
        """The guard of a residual, and -1 if the guard is its negative."""
        key, sign = canonical(residual)
        first, first_sign = self._spellings.setdefault(key, (residual, sign))
        return self.guards.setdefault(first, GuardSpec(len(self.guards), first)), sign * first_sign

    def _moves(self, condition: Boolean) -> bool:
        """Whether it holds a comparison that a guard decides. `Side` is decided already."""
        return any(self.form.moves(x) and not find(x, _is_lowered) for x in comparisons(condition))

    def _gate(self, condition: Boolean, gate: Boolean) -> list[GuardSpec]:
        """Note that the guards in `condition` matter while `gate` holds, and return them."""
        if isinstance(condition, sympy.Rel):
            residuals = by_text(side.args[0] for side in find(condition, _is_side))
            residuals += [condition.lhs - condition.rhs] * self._moves(condition)
            guards = [self.guard(residual)[0] for residual in residuals]
            for guard in guards:
                guard.gates.append(gate)
            return guards
        if isinstance(condition, sympy.And):
            gate &= self._possible(condition)
        return [guard for part in condition.args for guard in self._gate(part, gate)]

    def _possible(self, condition: Boolean) -> Boolean:
        """What must hold of all that stays constant between jumps."""
        if isinstance(condition, sympy.And | sympy.Or):
            return condition.func(*map(self._possible, condition.args))
        return sympy.true if self._moves(condition) or find(condition, _is_lowered) else condition

    def is_watched(self, cells: Cells, guard: GuardSpec) -> Value:
        return any_of(map(cells.value, guard.gates))

    def is_due(self, cells: Cells, number: int) -> Value:
        rule = self.form.rules[number]
        urgent = self._truth(cells, rule.urgent, touching=False)
        if number in self.spent:
            latch = self.spent[number]
            fresh = compare(cells.leaves[latch.cell], "!=", visits(latch))
            urgent = any_of(
                [urgent, all_of([fresh, self._truth(cells, rule.urgent, touching=True)])]
            )
        if number in self.crossings:
            latch = self.crossings[number]
            turned = cells.leaves[latch.cell] * latch.guards[0].field("side")
            urgent = all_of([urgent, compare(turned, "<", 0.0)])
        rung = rule.timer is None or compare(read("due", rule.timer), "<=", cells.value(NOW))
        return all_of([urgent, rung, cells.value(rule.condition)])

    def _truth(self, cells: Cells, condition: Boolean, touching: bool) -> Value:
        if not self._moves(condition):
            return cells.value(condition)
        if not isinstance(condition, sympy.Rel):
            parts = sorted(
                (self._truth(cells, part, touching) for part in condition.args), key=can_fail
            )
            return all_of(parts) if isinstance(condition, sympy.And) else any_of(parts)
        guard, sign = self.guard(condition.lhs - condition.rhs)
        side, came, op = guard.field("side"), guard.field("came"), condition.rel_op
        if op == "!=":
            return compare(side, "!=", 0.0)
        inward = float(sign if op.startswith(">") else -sign)
        inside = False if op == "==" else compare(side, "==", inward)
        if op in ("<", ">"):
            return inside
        rests = compare(side, "==", 0.0)
        if not touching:
            return any_of([inside, all_of([rests, negate(self._flows(cells, guard))])])
        arrived = guard.field("on_boundary") if op == "==" else compare(came, "==", -inward)
        return any_of([inside, rests, arrived])

    def _flows(self, cells: Cells, guard: GuardSpec) -> Value:
        symbols = by_text(guard.residual.free_symbols)
        return any_of(
            symbol.role == "time" or cells.value(self.form.flowing.get(symbol, sympy.false))
            for symbol in symbols
        )

    def renewals(self) -> Iterator[tuple[set[ModelSymbol], Latch, Value]]:
        """Cells whose change lets a spent rule fire again, and on what further condition."""
        for number, latch in self.spent.items():
            for atom in comparisons(self.form.rules[number].urgent):
                if not self._moves(atom):
                    yield atom.free_symbols, latch, True
                elif len(latch.guards) > 1:
                    guard = self.guard(atom.lhs - atom.rhs)[0]
                    yield atom.free_symbols, latch, negate(guard.field("on_boundary"))


def _is_side(part: sympy.Basic) -> bool:
    return isinstance(part, Side)


def _is_float(part: sympy.Basic) -> bool:
    return part.is_Float


def _names_guard(part: sympy.Basic) -> bool:
    return isinstance(part, Side | GuardOf)


def _is_lowered(part: sympy.Basic) -> bool:
    return isinstance(part, Side | GuardOf | Leaf)


@functools.lru_cache(4096)
def canonical(residual: sympy.Expr) -> tuple[sympy.Expr, int]:
    """One key for `x - 1`, `1.0 - x` and `x / 2 - 0.5`, and the sign of the residual against it."""
    key = in_decimals(residual).primitive()[1]
    return (-key, -1) if key.could_extract_minus_sign() else (key, 1)


def in_decimals(formula: sympy.Expr, spec: str = "") -> sympy.Expr:
    """With a fraction for each float: the one that was meant, or its decimal by a format `spec`."""
    floats = [x for x in find(formula, _is_float) if 1e-300 < abs(x) < 1e300]
    fractions = {x: format(float(x), spec) if spec else as_meant(float(x)) for x in floats}
    return replaced(formula, {x: sympy.Rational(y) for x, y in fractions.items()})


def visits(latch: Latch) -> Value:
    """A number that is new whenever one of the guards has come to its boundary anew."""
    return sum((guard.field("visits") for guard in latch.guards), 0.0)


def comparisons(condition: Boolean) -> list[sympy.Rel]:
    if isinstance(condition, sympy.Rel):
        return [condition]
    return [atom for part in condition.args for atom in comparisons(part)]


def in_normal_form(condition: Boolean) -> Boolean:
    """With no connective but And and Or."""
    if isinstance(condition, sympy.And | sympy.Or):
        parts = tuple(map(in_normal_form, condition.args))
        return condition if parts == condition.args else condition.func(*parts)
    is_plain = isinstance(condition, sympy.Rel) or not condition.args
    return condition if is_plain else condition.to_nnf(simplify=False)

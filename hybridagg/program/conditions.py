"""Urgent conditions and crossings, in terms of guards.

A comparison that can change between jumps is decided by the remembered side of its guard. Any
other is read as written.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import sympy
from sympy.logic.boolalg import Boolean

from ..model.symbols import Variable
from .cells import Cells
from .form import Form, Rule
from .graph import Node, Value, all_of, any_of, code, compare, negate
from .translate import can_fail


@dataclass
class Guard:
    """A residual whose zeros matter. Comparisons of the same two sides share one."""

    number: int
    residual: sympy.Expr

    def field(self, name: str) -> Node:
        return code(f"g{self.number}.{name}")


@dataclass
class Memory:
    """What a rule keeps in a cell: a crossing's last side, or the visit on which it last fired."""

    cell: Variable
    guards: list[Guard] = field(default_factory=list)
    direction: int = 0


class Conditions:
    """The guards of a form. Making it adds the cells for `Memory`, so it precedes `Cells`."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.guards: dict[sympy.Expr, Guard] = {}
        self.crossings: dict[int, Memory] = {}
        self.spent: dict[int, Memory] = {}
        sides: dict[str, Variable] = {}
        for number, rule in enumerate(form.rules):
            rule.urgent = (
                rule.urgent.to_nnf(simplify=False) if _is_compound(rule.urgent) else rule.urgent
            )
            atoms = [atom for atom in comparisons(rule.urgent) if form.moves(atom)]
            guards = [self.guard(atom.lhs - atom.rhs)[0] for atom in atoms]
            if any(atom.rel_op in ("<=", ">=", "==") for atom in atoms):
                self.spent[number] = Memory(form.cell(), guards)
            if rule.crossing is not None:
                guard, sign = self.guard(rule.crossing[0])
                if rule.label not in sides:
                    sides[rule.label] = form.cell()
                self.crossings[number] = Memory(sides[rule.label], [guard], sign * rule.crossing[1])

    def guard(self, residual: sympy.Expr) -> tuple[Guard, int]:
        """The guard of a residual, and -1 if the guard is its negative."""
        if -residual in self.guards:
            return self.guards[-residual], -1
        return self.guards.setdefault(residual, Guard(len(self.guards), residual)), 1

    def is_due(self, cells: Cells, number: int) -> Value:
        rule = self.form.rules[number]
        urgent = self._truth(cells, rule.urgent, "inside")
        if number in self.spent:
            memory = self.spent[number]
            fresh = compare(cells.leaves[memory.cell], "!=", visits(memory))
            urgent = any_of([urgent, all_of([fresh, self._truth(cells, rule.urgent, "touching")])])
        if number in self.crossings:
            memory = self.crossings[number]
            turned = cells.leaves[memory.cell] * memory.guards[0].field("side")
            urgent = all_of([urgent, compare(turned, "<", 0.0)])
        return all_of([urgent, cells.value(rule.condition)])

    def is_watched(self, cells: Cells, guard: Guard) -> Value:
        """Whether the guard can matter, given all that stays constant until the next jump."""
        gates = [self._gate(cells, rule.urgent, guard) for rule in self.form.rules]
        gates += [
            cells.value(self.form.rules[number].urgent)
            for number, memory in self.crossings.items()
            if memory.guards[0] is guard
        ]
        return any_of(gates)

    def _gate(self, cells: Cells, condition: Boolean, guard: Guard) -> Value:
        if isinstance(condition, sympy.Rel):
            return (
                self.form.moves(condition) and self.guard(condition.lhs - condition.rhs)[0] is guard
            )
        inner = any_of(self._gate(cells, part, guard) for part in condition.args)
        if inner is False or not isinstance(condition, sympy.And):
            return inner
        return all_of([self._truth(cells, condition, "possible"), inner])

    def _truth(self, cells: Cells, condition: Boolean, sense: str) -> Value:
        if not self.form.moves(condition):
            return cells.value(condition)
        if not isinstance(condition, sympy.Rel):
            parts = sorted(
                (self._truth(cells, part, sense) for part in condition.args), key=can_fail
            )
            return all_of(parts) if isinstance(condition, sympy.And) else any_of(parts)
        if sense == "possible":
            return True
        guard, sign = self.guard(condition.lhs - condition.rhs)
        side, came, op = guard.field("side"), guard.field("came"), condition.rel_op
        if op == "!=":
            return compare(side, "!=", 0.0)
        inward = float(sign if op.startswith(">") else -sign)
        inside = False if op == "==" else compare(side, "==", inward)
        if op in ("<", ">"):
            return inside
        rests = compare(side, "==", 0.0)
        if sense == "inside":
            return any_of([inside, all_of([rests, negate(self._flows(cells, guard))])])
        arrived = guard.field("on_boundary") if op == "==" else compare(came, "==", -inward)
        return any_of([inside, rests, arrived])

    def _flows(self, cells: Cells, guard: Guard) -> Value:
        symbols = sorted(guard.residual.free_symbols, key=str)
        return any_of(
            symbol.role == "time" or cells.value(self.form.flowing.get(symbol, sympy.false))
            for symbol in symbols
        )

    def renewals(self, cells: Cells, rule: Rule, new: dict[Variable, Value]) -> dict[int, Value]:
        """For each rule that may be spent, whether this jump changes something else it reads."""
        found = {}
        for number in self.spent:
            changes = []
            for atom in comparisons(self.form.rules[number].urgent):
                changed = any_of(
                    compare(new[cell], "!=", cells.leaves[cell])
                    for cell in rule.jump
                    if cell in atom.free_symbols
                )
                if self.form.moves(atom):
                    guard = self.guard(atom.lhs - atom.rhs)[0]
                    several = len(self.spent[number].guards) > 1
                    changed = all_of([several, changed, negate(guard.field("on_boundary"))])
                changes.append(changed)
            found[number] = any_of(changes)
        return {number: changed for number, changed in found.items() if changed is not False}


def visits(memory: Memory) -> Value:
    """A number that is new whenever one of the guards has come to its boundary anew."""
    return sum((guard.field("visits") for guard in memory.guards), 0.0)


def comparisons(condition: Boolean) -> list[sympy.Rel]:
    if isinstance(condition, sympy.Rel):
        return [condition]
    return [atom for part in condition.args for atom in comparisons(part)]


def _is_compound(condition: Boolean) -> bool:
    """Whether it holds any connective but And and Or."""
    if isinstance(condition, sympy.And | sympy.Or):
        return any(map(_is_compound, condition.args))
    return bool(condition.args) and not isinstance(condition, sympy.Rel)

"""A computation in several statements, as the actions of one rule, with cells for its values.

The formulas here are leaves, which SymPy does not try to simplify.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import sympy

from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..algebra.graph import AGGREGATE, WORLD, Node, Value, largest, smallest
from .actions import Action, Assign
from .form import Form
from .leaves import Leaf, Translate
from .operations import Clip

Number: TypeAlias = sympy.Expr | float


@dataclass(frozen=True)
class Nested(Action):
    """Other actions: once, or for as long as `repeats` holds."""

    body: tuple[Action, ...]
    repeats: Boolean | None

    @property
    def formulas(self) -> list[sympy.Basic]:
        return [formula for each in self.body for formula in each.formulas]

    def mapped(self, change: Callable[[sympy.Basic], sympy.Basic]) -> Self:
        return replace(self, body=tuple(each.mapped(change) for each in self.body))


class Procedure:
    """Collects `actions`, statement by statement."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.actions: list[Action] = []

    def set(self, cell: ModelSymbol, value: Number, when: Boolean = sympy.true) -> ModelSymbol:
        self.actions.append(Assign(cell, sympy.S(value), condition=when))
        return cell

    def variable(self, value: Number) -> ModelSymbol:
        return self.set(self.form.cell(), value)

    def keep(self, value: Number) -> sympy.Expr:
        """`value` as it is now."""
        formula = sympy.S(value)
        return formula if formula.is_number else self.variable(formula)

    @contextmanager
    def only_if(self, condition: Boolean, repeats: bool = False) -> Iterator[None]:
        outer, self.actions = self.actions, []
        yield
        if self.actions:
            nested = Nested(tuple(self.actions), condition if repeats else None)
            outer.append(nested if repeats else nested.provided(condition))
        self.actions = outer


def below(left: Number, right: Number) -> Boolean:
    return sympy.Lt(left, right, evaluate=False)


def root(value: Number) -> sympy.Expr:
    return sympy.sqrt(Clip(value))


def dot(left: Iterable[Number], right: Iterable[Number]) -> sympy.Expr:
    return sympy.Add(*(x * y for x, y in zip(left, right, strict=True)))


class Size(Leaf):
    """As `Abs`, and the next two as `Max` and `Min`."""

    def value(self, translate: Translate) -> Value:
        return abs(translate(self.args[0]))


class Most(Leaf):
    def value(self, translate: Translate) -> Value:
        return largest(map(translate, self.args))


class Least(Leaf):
    def value(self, translate: Translate) -> Value:
        return smallest(map(translate, self.args))


class Chance(Leaf):
    """The function of that name in `algebra.brownian`, ..."""

    def value(self, translate: Translate) -> Value:
        return Node(type(self).__name__.lower(), tuple(map(translate, self.args)))


class Bridge(Chance):
    """... and so is this."""


class Shock(Leaf):
    """This and the next four are the functions of `engine.core.noise`."""

    routine = "shock"


class Passage(Leaf):
    routine = "passage"


class SquaredBessel(Leaf):
    routine, records = "squared_bessel", (WORLD,)


class Spend(Leaf):
    routine, records = "spend", (WORLD,)


class UnseenUntil(Leaf):
    routine, records = "unseen_until", (WORLD, AGGREGATE)

"""Events: a trigger (the set Z^Y, or an input), a jump (W or V) and an output (G)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import sympy

from .contacts import Input, Item, Output, Part
from .draws import Draw
from .numbers import Formula
from .queues import Change
from .symbols import AtTrigger, ModelSymbol
from .sympy_internals import Boolean


@dataclass(frozen=True)
class When:
    condition: Boolean


@dataclass(frozen=True)
class Becomes:
    condition: Boolean
    at_start: bool
    persistent: bool


@dataclass(frozen=True)
class Crossing:
    expr: sympy.Expr
    direction: int


@dataclass(frozen=True)
class At:
    times: tuple[float | sympy.Expr, ...]


@dataclass(frozen=True)
class Every:
    period: sympy.Expr
    start: sympy.Expr | None


@dataclass(frozen=True)
class After:
    delay: sympy.Expr


@dataclass(frozen=True)
class AtRate:
    rate: sympy.Expr


@dataclass(frozen=True)
class On:
    input: Input


@dataclass(frozen=True)
class OnZeno:
    pass


Trigger = When | Becomes | Crossing | At | Every | After | AtRate | On | OnZeno


class EventOptions(TypedDict, total=False):
    """The keywords that every trigger takes.

    Parameters
    ----------
    jump
        New values of states. Every right-hand side reads the state before the jump.
    emit
        Signals to send: a value, or `{field: value}`. They read the state before the jump.
    mode
        The mode or modes in which the event can fire. By default, all.
    goto
        The mode to enter, or `ha.choice` of modes.
    only_if
        A further condition.
    delay
        The effect comes that much later, and reads the state then. `mode`, `only_if`, the delay, a
        signal and `ha.at_trigger` are read at the trigger.
    priority
        Of an aggregate's events due together, the higher fires first. The default is 0. A formula
        is read anew after each firing, and the second of a pair breaks ties.
    late
        Wait until nothing else is due at this instant.
    name
        The last step of the event's path.
    stop
        End the run after this instant.
    remove
        The member leaves its population, once its signals are sent.
    do
        Called after the jump with a `Handle` on the aggregate.
    """

    jump: Mapping[Formula, Formula]
    emit: Mapping[Output, Formula]
    mode: str | Iterable[str]
    goto: str | Draw
    only_if: Formula
    delay: Formula
    priority: Formula | tuple[Formula, Formula]
    late: bool
    name: str
    stop: bool
    remove: bool
    do: Callable[[Any], object]


@dataclass(frozen=True)
class Event:
    """A checked declaration. Modes are given by number; `modes` is None for all of them."""

    name: str
    trigger: Trigger
    jump: dict[ModelSymbol, sympy.Expr]
    changes: tuple[Change, ...]
    emit: dict[Output, Item]
    modes: tuple[int, ...] | None
    goto: sympy.Expr | None
    only_if: Boolean
    priority: float
    late: bool
    stop: bool
    remove: bool
    do: Callable[[Any], object] | None
    delay: sympy.Expr | None
    rank: tuple[sympy.Expr, sympy.Expr] | None
    """In place of a constant `priority`: a formula, and another that breaks ties."""

    @property
    def waits(self) -> bool:
        """Whether other events can fire between its trigger and its effect."""
        is_split = self.delay is not None or isinstance(self.trigger, Becomes)
        return is_split or any(formula.has(AtTrigger) for formula in self.formulas())

    @property
    def rearms(self) -> bool:
        """Whether it is a `becomes` that at once makes the sides of its strict comparison equal.

        The condition is then false, if only for an instant, and so can turn true again at once.
        """
        if not isinstance(self.trigger, Becomes) or self.delay is not None:
            return False
        jump = {x: value.replace(AtTrigger, sympy.Id) for x, value in self.jump.items()}
        parts = sympy.And.make_args(self.trigger.condition)
        gaps = [x.lhs - x.rhs for x in parts if isinstance(x, sympy.Lt | sympy.Gt)]
        return any(gap.xreplace(jump) == 0 for gap in gaps)

    def formulas(self) -> list[sympy.Basic]:
        """All that a firing evaluates."""
        changes = [formula for change in self.changes for formula in change.formulas()]
        optional = [self.goto, self.delay, *(self.rank or ())]
        sent = [value for item in self.emit.values() for value in item.values()]
        found = [self.only_if, *self.jump.values(), *sent, *changes]
        found += [each for each in optional if each is not None]
        for formula in found:  # which grows by those inside searches
            found += [x.search.formulas for x in formula.atoms(Part) if x.search]
        return found

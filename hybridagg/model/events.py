"""Events: a trigger (the set Z^Y, or an input), a jump (W or V) and an output (G)."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

import sympy
from sympy.logic.boolalg import Boolean

from .contacts import Input, Output
from .draws import Draw
from .numbers import Formula
from .symbols import Variable


@dataclass(frozen=True)
class When:
    condition: Boolean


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


Trigger = When | Crossing | At | Every | After | AtRate | On


class EventOptions(TypedDict, total=False):
    """The keywords that every trigger takes."""

    jump: Mapping[Any, Formula]
    """New values of states. Every right-hand side reads the state before the jump."""
    emit: Mapping[Output, Formula]
    """Signals to send: a value, or `{field: value}`. They read the state before the jump."""
    mode: str | Iterable[str]
    """The mode or modes in which the event can fire. By default, all."""
    goto: str | Draw
    """The mode to enter, or `ha.choice` of modes."""
    only_if: Formula
    """A further condition."""
    priority: float
    """Of an aggregate's events due together, the higher fires first. The default is 0."""
    late: bool
    """Wait until nothing else is due at this instant."""
    name: str
    """The last step of the event's path."""
    stop: bool
    """End the run after this instant."""


@dataclass(frozen=True)
class Event:
    """A checked declaration. Modes are given by number; `modes` is None for all of them."""

    name: str
    trigger: Trigger
    jump: dict[Variable, sympy.Expr]
    emit: dict[Output, tuple[sympy.Expr, ...]]
    modes: tuple[int, ...] | None
    goto: sympy.Expr | None
    only_if: Boolean
    priority: float
    late: bool
    stop: bool

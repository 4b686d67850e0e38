"""What a rule does besides its jump and its signals."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import sympy

from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..algebra.graph import AGGREGATE, WORLD, Node, Value, integer, invoke, read
from ..algebra.places import Place
from .leaves import QueueSlot, Translate


class Statement(NamedTuple):
    """`value` is stored at `target` or, with none, is a call to make."""

    value: Value
    target: Node | None = None


def outgoing(values: Iterable[Value]) -> list[Statement]:
    """Put the values of a signal, or of an entry, where the loop takes them from."""
    return [Statement(value, read("outgoing", j)) for j, value in enumerate(values)]


@dataclass(frozen=True)
class Action:
    """It is done if `condition` holds then. Its other fields are formulas, or plain data."""

    condition: Boolean = field(default=sympy.true, kw_only=True)

    def _formulas(self) -> dict[str, sympy.Basic]:
        fields = vars(self).items()
        return {k: v for k, v in fields if k != "condition" and isinstance(v, sympy.Basic)}

    @property
    def formulas(self) -> list[sympy.Basic]:
        """All that it evaluates, once its condition holds."""
        return [
            part
            for each in self._formulas().values()
            for part in (each if isinstance(each, sympy.Tuple) else [each])
        ]

    @property
    def reads(self) -> set[ModelSymbol]:
        return set().union(*(formula.free_symbols for formula in self.formulas))

    def mapped(self, change: Callable[[sympy.Basic], sympy.Basic]) -> Self:
        """With each of its formulas changed."""
        return replace(self, **{name: change(each) for name, each in self._formulas().items()})

    def provided(self, condition: Boolean) -> Self:
        return replace(self, condition=condition)

    def effects(self, value: Translate) -> list[Statement]:
        """What it writes and calls, as values of the graph, which know whether they can fail."""
        raise TypeError(f"{type(self).__name__} is only a base class")


@dataclass(frozen=True)
class Assign(Action):
    cell: ModelSymbol
    new: sympy.Expr

    def effects(self, value: Translate) -> list[Statement]:
        return [Statement(value(self.new), value(self.cell))]


@dataclass(frozen=True)
class SetTimer(Action):
    """Changes when `timer` is due, by the loop's `routine` of it and of the formulas."""

    timer: int
    routine: ClassVar[str]

    def effects(self, value: Translate) -> list[Statement]:
        arguments = WORLD, AGGREGATE, integer(self.timer), *map(value, self.formulas)
        return [Statement(invoke(self.routine, *arguments))]


@dataclass(frozen=True)
class SetDelay(SetTimer):
    """Due after `delay` + `low`, which holds the digits that `delay` rounds off."""

    delay: sympy.Expr
    low: sympy.Expr
    routine = "set_delay"


@dataclass(frozen=True)
class SetTime(SetTimer):
    time: sympy.Expr
    routine = "set_time"


@dataclass(frozen=True)
class SetPhase(SetTimer):
    """Due at the first of `start`, `start + period`, ... that is within the run."""

    start: sympy.Expr
    period: sympy.Expr
    routine = "set_phase"


@dataclass(frozen=True)
class SetRate(SetTimer):
    """Due when a hazard of this rate has used up its threshold."""

    rate: sympy.Expr
    routine = "set_rate"


@dataclass(frozen=True)
class SetThreshold(SetTimer):
    threshold: sympy.Expr
    routine = "set_threshold"


@dataclass(frozen=True)
class SetDue(SetTimer):
    """Due at an elapsed time: by default, never."""

    due: sympy.Expr = sympy.oo
    routine = "set_due"


@dataclass(frozen=True)
class SetExactly(SetTimer):
    """Due at the fraction that an elapsed time stands for; never, if that is NaN."""

    due: sympy.Expr
    routine = "set_exactly"


@dataclass(frozen=True)
class Turn(Action):
    """Steps a random stream, so that its words are new."""

    stream: int

    def effects(self, value: Translate) -> list[Statement]:
        counter = read("stream", self.stream)
        return [Statement(invoke("turn", counter), counter)]


@dataclass(frozen=True)
class QueueAction(Action):
    """One of `Rule.calls`. It is left out if `taken` is 0 before the jump."""

    taken: sympy.Expr = field(default=sympy.S.One, kw_only=True)


@dataclass(frozen=True)
class OnQueue(QueueAction):
    """Calls the loop's `routine` of a queue, some whole numbers and some formulas."""

    routine: str
    queue: int
    numbers: tuple[int, ...]
    values: sympy.Tuple

    def effects(self, value: Translate) -> list[Statement]:
        arguments = *map(integer, self.numbers), *map(value, self.values)
        return [Statement(invoke(self.routine, WORLD, read("queue", self.queue), *arguments))]


@dataclass(frozen=True)
class Push(QueueAction):
    queue: QueueSlot
    entry: sympy.Tuple
    key: sympy.Expr

    def effects(self, value: Translate) -> list[Statement]:
        push = invoke("push", WORLD, *self.queue.values(), value(self.key))
        return [*outgoing(map(value, self.entry)), Statement(push)]


@dataclass(frozen=True)
class Pop(QueueAction):
    queue: QueueSlot

    def effects(self, value: Translate) -> list[Statement]:
        return [Statement(invoke("pop", WORLD, *self.queue.values()))]


@dataclass(frozen=True)
class Release(Action):
    """Ends the sliding on a `GuardOf`, toward `side`. `speed` is that across it."""

    guard: sympy.Expr
    side: sympy.Expr
    speed: sympy.Expr

    def effects(self, value: Translate) -> list[Statement]:
        return [Statement(invoke("release", *map(value, self.formulas)))]


@dataclass(frozen=True)
class Switched(Action):
    """Tells a `GuardOf` that a selector has followed it, and if the flow is continuous there."""

    guard: sympy.Expr
    is_kink: bool

    def effects(self, value: Translate) -> list[Statement]:
        return [Statement(invoke("switched", AGGREGATE, value(self.guard), self.is_kink))]


@dataclass(frozen=True)
class Serve(Action):
    """Calls a routine that the world holds, with a number or the name of a constant."""

    routine: str
    task: int | str

    def effects(self, value: Translate) -> list[Statement]:
        task = read("name", field=self.task) if isinstance(self.task, str) else integer(self.task)
        return [Statement(invoke(Place("world", field=self.routine), WORLD, AGGREGATE, task))]


DECLINE_ZENO = Serve("inspect", "DECLINED")
"""Tells the engine that no `on_zeno` of this aggregate can fire."""
REMOVE = Serve("populate", "LEAVE")
"""The member leaves its population."""


@dataclass(frozen=True)
class Stop(Action):
    def effects(self, value: Translate) -> list[Statement]:
        return [Statement(True, read("world", field="stopped"))]


@dataclass(frozen=True)
class Fail(Action):
    """Ends the run with a fault of `engine.core.faults`, about the value `offence`."""

    fault: str
    offence: sympy.Expr = sympy.S.Zero

    def effects(self, value: Translate) -> list[Statement]:
        return [
            Statement(invoke("fail", WORLD, read("name", field=self.fault), value(self.offence)))
        ]

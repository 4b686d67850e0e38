"""Queues: states of variable length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from .contacts import PLAIN, Fields, Record, as_item
from .numbers import Formula
from .symbols import ModelSymbol, Owner


class Insertion(NamedTuple):
    item: dict[str, Formula]
    key: Formula | None


@dataclass(frozen=True)
class FrontEntry(Record):
    """The first entry of a queue that has fields."""

    name: str
    owner: Owner
    fields: Fields
    role = "front"


@dataclass(frozen=True)
class Queue:
    """A state that holds any number of entries.

    In a jump it is given a changed queue: `{q: q.push(item)}`, `{q: q.pop().push(item)}`.
    """

    name: str
    owner: Owner
    fields: Fields

    @property
    def length(self) -> Any:
        return ModelSymbol(
            f"{self.name}.length", self.owner, "state", integer=True, nonnegative=True
        )

    @property
    def front(self) -> Any:
        """The first entry. When there is none, a comparison is false and any other read a fault.

        SymPy turns `~(q.front > 0)` into `q.front <= 0`, which is then false too. To ask whether
        the queue is empty, compare its `length`.
        """
        front = FrontEntry(self.name, self.owner, self.fields)
        return front.part(PLAIN) if self.fields.plain else front

    def push(self, item: Formula = 0, key: Formula | None = None) -> Change:
        """With `item` added: last, or with `key` after all entries whose key is no greater."""
        return Change(self, ()).push(item, key)

    def pop(self) -> Change:
        """Without its front."""
        return Change(self, ()).pop()


@dataclass(frozen=True)
class Change:
    """Steps to take on a queue. None is a pop."""

    queue: Queue
    steps: tuple[Insertion | None, ...]

    def push(self, item: Formula = 0, key: Formula | None = None) -> Change:
        entry = as_item(item, self.queue.fields, f"an entry of {self.queue.name!r}")
        return Change(self.queue, (*self.steps, Insertion(entry, key)))

    def pop(self) -> Change:
        return Change(self.queue, (*self.steps, None))

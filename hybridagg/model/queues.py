"""Queues: states of variable length."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy

from ..errors import ModelError
from .contacts import PLAIN, ROW, Fields, Part, Record, Search, as_item
from .held import Held
from .numbers import Formula, as_expression
from .symbols import ModelSymbol, Owner, Role


class Insertion(NamedTuple):
    item: dict[str, Formula]
    key: Formula | None
    """Several keys are a `sympy.Tuple`."""


class Removal(NamedTuple):
    row: Part | None
    """Of the entry to take out, or None for all."""


@dataclass(frozen=True)
class Entry(Record):
    """An entry of a queue that has fields: its front, each in turn, or what a search finds."""

    name: str
    owner: Owner
    fields: Fields
    role: Role = "front"
    search: Search | None = None

    def part(self, field: str) -> Part:
        return Part(self.owner, self.role, self.name, field, self.search)


class Chosen(Held):
    """A `Change`, as a branch of a `Piecewise`."""

    __slots__ = ()


@dataclass(frozen=True)
class Queue:
    """A state that holds any number of entries.

    In a jump it is given a changed queue: `{q: q.push(item)}`, `{q: q.pop().push(item)}`, or a
    `sympy.Piecewise` of such changes and of the queue itself.

    >>> import hybridagg as ha
    >>> shelf = ha.Aggregate("shelf")
    >>> milk, sold = shelf.queue("milk", ["litres", "best"]), shelf.output("sold")
    >>> shelf.at([1, 2, 3], jump={milk: milk.push({"litres": ha.t, "best": 10 - ha.t})})
    >>> oldest = milk.first(where=milk.each["litres"] < 3, by=milk.each["best"])
    >>> shelf.at(4, jump={milk: milk.remove(oldest)}, emit={sold: oldest["litres"]})
    >>> stock = shelf.define("stock", milk.sum(milk.each["litres"]))
    >>> ha.simulate(shelf, until=5).final["stock"]
    4.0
    """

    name: str
    owner: Owner
    fields: Fields
    searches: dict[Search, None] = field(default_factory=dict, compare=False, repr=False)
    """All that have been asked of it, since they decide how it is stored."""

    @property
    def length(self) -> sympy.Symbol:
        """The number of entries."""
        return ModelSymbol(
            f"{self.name}.length", self.owner, "state", integer=True, nonnegative=True
        )

    @property
    def front(self) -> Formula:
        """The first entry. When there is none, a comparison is false and any other read a fault.

        SymPy turns `~(q.front > 0)` into `q.front <= 0`, which is then false too. To ask whether
        the queue is empty, compare its `length`.
        """
        return self._entry("front")

    @property
    def back(self) -> Formula:
        """The last entry, read like `front`."""
        return self._entry("front", self._search("back", None, ()))

    @property
    def each(self) -> Formula:
        """Any entry, in the formulas that `first`, `count` and `sum` take."""
        return self._entry("each")

    def first(self, where: Formula = None, by: Formula = ()) -> Formula:
        """The first entry that fits `where`, or the least by a formula or a tuple of formulas.

        It is read like `front`. If the formulas read only fields and parameters, it costs
        O(log n) to keep; otherwise all entries are looked at.
        """
        return self._entry("front", self._search("first", where, by))

    def count(self, where: Formula = None) -> Formula:
        """The number of entries that fit `where`."""
        return self.length if where is None else self.sum(1, where)

    def sum(self, expr: Formula, where: Formula = None) -> Formula:
        """The sum of `expr` over the entries, or over those that fit `where`."""
        return Part(self.owner, "search", self.name, PLAIN, self._search("sum", where, expr))

    def push(self, item: Formula = 0, key: Formula | None = None) -> Change:
        """With `item` added: last, or after all entries whose `key`, or tuple, is no greater."""
        return Change(self, ()).push(item, key)

    def pop(self) -> Change:
        """Without its front."""
        return Change(self, ()).pop()

    def remove(self, entry: Entry | Part) -> Change:
        """Without the entry that `first`, `front` or `back` gives before the jump."""
        return Change(self, ()).remove(entry)

    def clear(self) -> Change:
        """Without any entry."""
        return Change(self, ()).clear()

    def _sympy_(self) -> Chosen:
        return Change(self, ())._sympy_()

    def _entry(self, role: Role, search: Search | None = None) -> Formula:
        entry = Entry(self.name, self.owner, self.fields, role, search)
        return entry.part(PLAIN) if self.fields.plain else entry

    def _search(self, verb: str, where: Formula, values: Formula) -> Search:
        what = f"a search of {self.name!r}"
        if where is not None and not isinstance(where, sympy.Rel | sympy.And | sympy.Or):
            where = sympy.Ne(as_expression(where, what), 0)
        listed = values if isinstance(values, tuple) else (values,)
        search = Search(
            verb,
            sympy.true if where is None else where,
            tuple(as_expression(value, what) for value in listed),
        )
        self.searches[search] = None
        return search


@dataclass(frozen=True)
class Change:
    """Steps to take on a queue. None is a pop."""

    queue: Queue
    steps: tuple[Insertion | Removal | None, ...]
    taken: sympy.Expr = sympy.S.One
    """For a branch of a `Piecewise`: 1 where it is the one, and otherwise 0."""

    def push(self, item: Formula = 0, key: Formula | None = None) -> Change:
        entry = as_item(item, self.queue.fields, f"an entry of {self.queue.name!r}")
        return self._then(Insertion(entry, key))

    def pop(self) -> Change:
        return self._then(None)

    def remove(self, entry: Entry | Part) -> Change:
        queue, row = self.queue, None
        if isinstance(entry, Entry | Part) and entry.role == "front":
            row = entry.part(ROW) if isinstance(entry, Entry) else entry.sibling(ROW)
        if row is None or (row.owner, row.holder) != (queue.owner, queue.name):
            raise ModelError(f"remove takes an entry of {queue.name!r}, such as its first(...).")
        if self.pushes or Removal(None) in self.steps:
            raise ModelError(f"remove from {queue.name!r} before a push or a clear, not after.")
        queue._search("first", None, ())
        return self._then(Removal(row))

    def clear(self) -> Change:
        return self._then(Removal(None))

    @property
    def pushes(self) -> list[Insertion]:
        return [step for step in self.steps if isinstance(step, Insertion)]

    def formulas(self) -> Iterator[sympy.Basic]:
        yield self.taken
        rows = [step.row for step in self.steps if isinstance(step, Removal)]
        yield from (row for row in rows if row is not None)
        for push in self.pushes:
            yield from (*push.item.values(), *keys_of(push))

    def _then(self, step: Insertion | Removal | None) -> Change:
        return Change(self.queue, (*self.steps, step))

    def _sympy_(self) -> Chosen:
        return Chosen(self.queue.name, self)


def keys_of(push: Insertion) -> tuple[Formula, ...]:
    is_several = isinstance(push.key, tuple | sympy.Tuple)
    return () if push.key is None else tuple(push.key) if is_several else (push.key,)


def branches(given: object) -> list[object]:
    """The changes among which a `Piecewise` chooses, or else just what is given."""
    if not (isinstance(given, sympy.Piecewise | Chosen) and given.has(Chosen)):
        return [given]
    options = list(dict.fromkeys(x for x in sympy.preorder_traversal(given) if type(x) is Chosen))
    return [
        replace(one.value, taken=given.xreplace({x: sympy.S(int(x == one)) for x in options}))
        for one in options
    ]

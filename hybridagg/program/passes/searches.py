"""Queues that are searched, removed from or ordered by several keys; see `core/indexes.py`.

A search that reads only fields and parameters gets an order of its own. Any other is a `Scan`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import sympy

from ...model.contacts import ROW, Part, Search
from ...model.queues import Queue
from ...model.symbols import CONSTANT, roles_in
from ..form.actions import OnQueue
from ..form.form import Scan
from ..form.leaves import Column, Either, Leaf, Scanned, Stored

if TYPE_CHECKING:
    from .member import Participant

HEAP = 2
"""The columns of an order before its keys."""
FRONT = Search("first", sympy.true, ())
NONE = sympy.S.NegativeOne


class SearchedQueue:
    def __init__(self, member: Participant, queue: Queue, n_keys: int) -> None:
        self.member, self.queue, self.n_keys = member, queue, n_keys
        self.number, self.length = member.queues[queue.name], member.own[queue.length]
        self.serial = member.form.cell()
        self.orders: dict[Search, int] = {}
        self.first_field = 0
        for search in dict.fromkeys([FRONT, *queue.searches]):
            if search.verb != "sum" and roles_in(search.formulas) <= {"each", *CONSTANT}:
                self.orders[search] = self.first_field
                self.first_field += HEAP + search.is_partial + len(search.values) + n_keys + 1
        self.width = self.first_field + len(member.carried(queue.fields))

    def read(self, part: Part, formulas: sympy.Tuple) -> sympy.Expr:
        """The value of `part`, given the lowered `where` and other formulas of its search."""
        search = part.search or FRONT
        if search in self.orders:
            order = self.orders[search]
            row = Stored(self.number, order, 0)
            if search.is_partial:
                row = Either(Stored(self.number, order + HEAP, row) > 0, NONE, row)
            found = Either(self.length > 0, row, NONE)
        else:
            found = self._scanned(search, formulas)
        if search.verb == "sum" or part.field == ROW:
            return found
        return Stored(self.number, self.column(part.field), found)

    def column(self, field: str) -> int:
        return self.first_field + self.member.place(self.queue, field)

    def _scanned(self, search: Search, formulas: sympy.Tuple) -> Scanned:
        """All that it reads besides the entries is an argument, where other passes can see it."""
        outer, walk = {self.length: None}, sympy.preorder_traversal(formulas)
        for each in walk:
            if isinstance(each, Leaf | sympy.Symbol):
                outer |= {} if isinstance(each, Column) else {each: None}
                walk.skip()
        where, *values = formulas
        ties = [] if search.verb == "sum" else range(HEAP, HEAP + self.n_keys + 1)
        values += map(Column, ties)
        scan = Scan(self.number, self.width, search.verb == "sum", where, (*values,), (*outer,))
        scans = self.member.form.scans
        return Scanned(scans.setdefault(scan, len(scans)), *outer)

    def push(self, entry: sympy.Tuple, keys: list[sympy.Expr], serial: sympy.Expr) -> list[OnQueue]:
        columns = dict(enumerate(entry, self.first_field))
        known = {Column(column): value for column, value in columns.items()}
        for search, order in self.orders.items():
            where, *values = self.member.formula(search.formulas).xreplace(known)
            ties = [-key if search.verb == "back" else key for key in (*keys, serial)]
            unfit = [Either(where, 0, 1)] * search.is_partial
            columns |= enumerate([*unfit, *values, *ties], order + HEAP)
        fills = [self._call("fill_row", column, value) for column, value in columns.items()]
        return [self._call("open_row"), *fills, *self.in_each_order("enlist")]

    def in_each_order(self, routine: str, *row: sympy.Expr) -> list[OnQueue]:
        return [self._call(routine, order, *row) for order in reversed(self.orders.values())]

    def _call(self, routine: str, column: int | None = None, *values: sympy.Expr) -> OnQueue:
        numbers = (self.width,) if column is None else (self.width, column)
        return OnQueue(routine, self.number, numbers, sympy.Tuple(*values))

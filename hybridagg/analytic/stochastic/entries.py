"""Queues and times as part of a chain's state.

A queue is a tuple of entries, with only the fields that the cone reads. An exponential time forgets
how long it has run, so each that lies ahead is a hazard, whichever event waits for it.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cmp_to_key
from typing import Any

import sympy

from ...errors import NotSolvable
from ...model.queues import Change, Insertion
from ...model.symbols import t
from ..system import Instance
from .cone import Cone
from .evaluator import Absent, Evaluator, Function, plain
from .process import Reading
from .times import Span, Time, Untracked, is_ahead, time_of

Entry = tuple[Any, ...]
NEWEST = 10**6
"""Above the number of any span in a state."""


class Entries:
    def __init__(self, cone: Cone, evaluator: Evaluator, discrete: list[sympy.Symbol]) -> None:
        self.cone, self.evaluator, self._entry = cone, evaluator, ()
        self.now = {x: time_of({x: 1}) for x in cone.clocks}
        self.origins: list[Span] = []
        """For each span of the state that was last settled, what it was before that instant."""
        self._kept = {
            evaluator.slots[x]: x for x in discrete if x in cone.valued - cone.clocks.keys()
        }
        self._form, self._renamed = cache(self._read_form), cache(self._rename)
        evaluator.timers, evaluator.readers[t] = cone.timers, lambda z: self.now[t]
        for columns in cone.columns.values():
            for k, column in enumerate(columns):
                evaluator.readers[column] = lambda z, k=k: self._entry[k]  # type: ignore[misc]
        for symbol, reading in cone.readings.items():
            evaluator.readers[symbol] = self._reader(symbol.name, reading)
        self._speeds = {
            x: evaluator.compile(cone.process.flows.get(x, sympy.S.One)) for x in self.now
        }

    def _keys(self, queue: sympy.Symbol) -> int:
        """An entry begins with its keys."""
        return len(self.cone.process.keys[queue])

    def _order(self, first: Entry, second: Entry) -> Any:
        """None where that is up to chance."""
        for a, b in zip(first, second, strict=True):
            if a is not b and len(first) == 1 and is_ahead(a) and is_ahead(b):
                return None
            if a is not b and (sign := self.evaluator.sign(a - b)):
                return sign
        return 0

    def _reader(self, name: str, reading: Reading) -> Function:
        queue, column, verb, where, values = reading
        evaluator, n_keys = self.evaluator, self._keys(queue)
        slot, place = evaluator.slots[queue], column and self.cone.columns[queue].index(column)
        fits, *parts = map(evaluator.compile, (where, *values))

        def fitting(z: Sequence[Any]) -> Iterator[tuple[int, Entry]]:
            rows = range(len(z[slot]))
            for row in reversed(rows) if verb == "back" else rows:
                self._entry = entry = z[slot][row]
                if fits(z):
                    yield row, tuple([x(z) for x in parts]) if parts else entry[:n_keys]

        def read(z: Sequence[Any]) -> Any:
            if verb == "sum":
                return sum(value for _, (value,) in fitting(z))
            least: Entry = ()
            row, is_open = -1, False
            for other, key in itertools.islice(fitting(z), None if parts else 2):
                order = (
                    -1
                    if row < 0
                    else self._order(key, least)
                    if parts or any(map(is_ahead, key))
                    else 1
                )
                if order is None:
                    is_open = True
                elif order < 0 and (parts or row < 0):
                    row, least, is_open = other, key, False
            if row < 0:
                raise Absent(f"{name} is read when there is no such entry.")
            value: Any = row if column is None else z[slot][row][place]
            if is_open and value is not least[0]:
                raise Untracked(f"reads {name} before chance has decided which entry that is")
            return self.now[value.clocks[0]] + time_of({Span(NEWEST): 1}) if is_open else value

        return read

    def changer(self, instance: Instance, change: Change) -> Callable[[list[Any]], Any]:
        """Gives the queue after the change, or None if that branch is not taken."""
        process, compile = self.cone.process, self.evaluator.compile
        queue = process.queues[instance, change.queue.name]
        slot, n_keys = self.evaluator.slots[queue], self._keys(queue)
        taken = compile(process.formula(instance, change.taken))
        steps = [
            (
                step,
                [*map(compile, process.operands(instance, change, step, self.cone.columns[queue]))],
            )
            for step in change.steps
        ]

        def order(a: Entry, b: Entry) -> Any:
            """Where chance will decide, any fixed order does, and saves states."""
            found = self._order(a[:n_keys], b[:n_keys])
            return _shape(a) - _shape(b) if found is None else found

        def changed(z: list[Any]) -> Any:
            if not taken(z):
                return None
            entries, rows, key = list(z[slot]), list(range(len(z[slot]))), cmp_to_key(order)
            for step, parts in steps:
                values = [x(z) for x in parts]
                if isinstance(step, Insertion):
                    entry = self._admitted(queue, values, n_keys)
                    place = bisect.bisect(entries, key(entry), key=key) if n_keys else len(entries)
                    entries.insert(place, entry)
                    rows.insert(place, -1)
                elif step is not None and step.row is None:
                    entries, rows = [], []
                else:
                    place = 0 if step is None else rows.index(values[0])
                    del entries[place], rows[place]
            return tuple(entries)

        return changed

    def _admitted(self, queue: sympy.Symbol, values: list[Any], n_keys: int) -> Entry:
        """A ticket's order is kept only among those whose earlier keys agree, as in a class."""
        for k, x in enumerate(values):
            if type(x) is Time and (span := self._form(x)).number >= NEWEST / 2 and k < n_keys:
                span = span._replace(group=tuple(y for y in values[:k] if type(y) is not Time))
                values = [self._renamed(y, span) if y is x or y is x * -1 else y for y in values]
        return tuple(self.evaluator.discrete(x, queue) for x in values)

    def _read_form(self, value: Time) -> Span:
        """The one span that a stored time rests on. One that was read just now gets a new one."""
        clock, span = next(iter(value.clocks), None), next(iter(value.spans), None)
        others, more = value.clocks[1:], value.spans[1:]
        scale, rest = value.terms.get(clock, 1) if clock else 1, value.terms.get(None, 0)
        if clock in self.cone.counters and not (span or others):
            return Span(NEWEST + rest // scale * self.cone.clocks[clock], None, clock, ())
        if rest:
            raise Untracked(f"waits for {rest}, which is not exponential")
        if not (span or others):
            return Span(-1, None, clock)
        if span and not (others or more):
            if (
                span.rate is None
                and clock
                and value.terms[span] == -scale * self.cone.clocks[clock]
            ):
                return span
            is_positive = self.evaluator.is_positive(value.terms[span], "a time")
            if span.rate is not None and scale == 1 and is_positive:
                return span
        raise Untracked("keeps a length of time that is not plainly exponential")

    def _rename(self, value: Time, span: Span) -> Time:
        clocks = {x: value.terms[x] for x in value.clocks}
        if span.rate is None:
            return time_of(clocks | {span: -clocks[span.clock] * self.cone.clocks[span.clock]})
        rate = plain(sympy.S(span.rate) / value.terms[value.spans[0]])
        return time_of(clocks | {span._replace(rate=rate): 1})

    def _times(self, z: Sequence[Any], slots: Iterable[int]) -> list[Time]:
        rows = (z[k] if type(z[k]) is tuple else [(z[k],)] for k in slots)
        flat = itertools.chain.from_iterable
        return [x for x in dict.fromkeys(flat(flat(rows))) if type(x) is Time]

    def _replace(self, z: list[Any], new: dict[Time, Time]) -> None:
        for k in self._kept:
            is_queue = type(z[k]) is tuple
            z[k] = (
                tuple([tuple(map(new.get, x, x)) for x in z[k]])
                if is_queue
                else new.get(z[k], z[k])
            )

    def settle(self, z: list[Any]) -> None:
        """Number the spans afresh, so that states which differ only in their numbers are one."""
        spans: dict[Time, Span] = {}
        drawn: dict[Span, Time] = {}
        for k, state in self._kept.items():
            try:
                for x in self._times(z, [k]):
                    spans[x] = span = self._form(x)
                    if span.rate is not None and drawn.setdefault(span, x) is not x:
                        raise Untracked(
                            "remembers how long an exponential time is, as for a restart"
                        )
            except Untracked as reason:
                raise NotSolvable(reason.of(repr(state.name.removesuffix("*")))) from None
        ordered = {x for x in spans.values() if x.group is not None}
        self.origins = [x for x in dict.fromkeys(spans.values()) if x.group is None]
        self.origins += sorted(ordered, key=lambda x: (hash(x[1:]), x.number))
        numbered = {x: Span(k, *x[1:]) for k, x in enumerate(self.origins)}
        self._replace(z, {x: self._renamed(x, numbered[span]) for x, span in spans.items()})
        for clock in self.now.keys() - {t}:
            z[self.evaluator.slots[clock]] = self.now[clock]

    def expiries(self, z: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
        """For each time that lies ahead: its rate, and the values once it has come."""
        for time in filter(is_ahead, self._times(z, self._kept)):
            rate, after = time.rate * self._speeds[time.clocks[0]](z), list(z)
            if self.evaluator.is_positive(rate, "the rate of a time"):
                self._replace(after, {time: self.now[time.clocks[0]]})
                for k, queue in self._kept.items():
                    if queue in self.cone.columns and self._keys(queue) == 1:
                        after[k] = tuple(sorted(after[k], key=lambda entry: is_ahead(entry[0])))
                yield (float(rate) if self.evaluator.numeric else rate), after


def _shape(entry: Entry) -> int:
    return hash(tuple(x.rate or 0 if type(x) is Time else x for x in entry))

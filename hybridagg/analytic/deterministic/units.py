"""An aggregate in a run, or several that continuous links fuse: its state, jumps and outputs."""

from __future__ import annotations

import math
from functools import cmp_to_key
from typing import NamedTuple

import sympy

from ...errors import NotSolvable
from ...model.contacts import PLAIN, REST, ROW, Item, OutputField, Part
from ...model.events import On
from ...model.numbers import as_expression
from ...model.queues import Change, Insertion, keys_of
from ...model.symbols import AtTrigger, New, t
from ..system import exact
from .arithmetic import Number, mp, real
from .members import ExactInstance
from .motion import LocalMotion
from .rules import KINDS, Delayed, Effect, Timed, Watcher
from .segments import Segment
from .steps import Pace, Step
from .switches import Branches
from .values import ZERO, Ledger, State, Value

Signal = dict[str, Value]
KEY = ".key"


class Firing(NamedTuple):
    rule: Watcher
    signals: dict[str, Signal]
    """By output."""


class Unit:
    """With `digits`, the state is rounded to that many after each flow and jump.

    With a `pace`, its flows are integrated rather than solved.
    """

    def __init__(
        self,
        members: list[ExactInstance],
        ledger: Ledger,
        t0: Value,
        digits: int | None,
        pace: Pace | None,
    ) -> None:
        self.members, self.ledger, self.digits, self.pace = members, ledger, digits, pace
        rules = [
            KINDS.get(type(event.trigger), Watcher)(self, member, member.event(event))
            for member in members
            for event in member.aggregate.events.values()
        ]
        self.effects = {rule: Effect(rule) for rule in rules if rule.event.waits}
        rules = [x for rule in rules for x in (rule, self.effects.get(rule)) if x]
        self.rules = sorted(rules, key=lambda rule: (rule.event.late, -rule.event.priority))
        self.shown = {path: x for member in members for path, x in member.shown().items()}
        declared = {
            member.instance.path_of(name): (member, what, stat)
            for member in members
            for name, (what, stat) in member.aggregate.plain_measures().items()
            if not isinstance(what, OutputField)
        }
        self.measured = {
            path: member.own(as_expression(what, path))
            for path, (member, what, _) in declared.items()
        }
        self.averaged = {
            path
            for path, (_, what, stat) in declared.items()
            if isinstance(what, sympy.Expr) and stat not in ("min", "max")
        }
        """The measures that sliding blends. A condition or an extreme counts as written."""
        self.variances = {path for path, (*_, stat) in declared.items() if stat == "variance"}
        self.modes: dict[ExactInstance, int] = {}
        self.queues: dict[tuple[ExactInstance, str], list[Signal]] = {}
        self.state: State = {t: t0}
        for member in members:
            self._admit(member)
        self._search(self.state)
        self.initial = self.state
        self.segments: list[Segment] = []
        self.lags = [lag for member in members for lag in member.lags.values()]
        for lag in self.lags:
            self.state[lag.piece] = Value.of(-1)
            lag.start(self.segments, self.state, ledger)
        self.due: Value | None = None
        self.due_about = 0.0
        self.has_late = any(rule.event.late for rule in rules)
        self._motion: LocalMotion | None = None

    def _admit(self, member: ExactInstance) -> None:
        aggregate = member.aggregate
        self.state |= member.initial_state(self.ledger)
        has_modes = bool(aggregate.mode_names)
        self.modes[member] = int(self.state[member.own(aggregate.mode)].number) if has_modes else 0
        for mode in range(len(aggregate.mode_names) or 1):
            member.rates(mode)
        self.queues |= {(member, name): [] for name in aggregate.queues}

    @property
    def now(self) -> Branches:
        return Branches(self.state, self.ledger)

    @property
    def motion(self) -> LocalMotion:
        if self._motion is None:
            rates = tuple(pair for each, mode in self.modes.items() for pair in each.rates(mode))
            self._motion = LocalMotion(rates, self.state, self.ledger)
        return self._motion

    def start(self) -> None:
        for rule in self.rules:
            rule.start()
        self.become(self.state)

    def become(self, state: State, flowed: bool = False, fired: Watcher | None = None) -> None:
        """States are never changed in place, since segments keep them."""
        if self.digits and not (flowed and self.pace and self.segments[-1].reached):
            for x, value in state.items():
                is_long = getattr(value.number, "denominator", math.inf) > 10**self.digits
                if is_long and value is not self.state.get(x) and x is not t:
                    state[x] = Value(mp.mpf(real(value.number), dps=self.digits))
        self._search(state)
        for lag in self.lags:
            lag.follow(state)
        self.state, self._motion = state, None
        for rule in self.rules:
            if rule is not fired or rule.observes_own_jump:
                rule.observe(flowed)

    def advance(self, time: Value) -> None:
        """U: flow up to `time`, which is no later than `due`."""
        if not self.segments or self.state[t] is time:
            return
        segment = self.segments[-1]
        elapsed = time - segment.start
        if segment.length and not self.ledger.compare(segment.length, elapsed):
            elapsed = segment.length
        state = segment.after(elapsed, time)
        segment.confirm(state, elapsed)
        self.become(state, flowed=True)

    def plan(self, until: Value | None) -> None:
        """Begin the next segment, and find when the unit is next due."""
        motion, modes = self.motion, dict(self.modes)
        segment = Step(motion, modes, self.pace) if self.pace else Segment(motion, modes)
        self.segments.append(segment)
        for path, expr in self.measured.items():
            smooth = motion.blended if path in self.averaged else motion.branches.smooth
            segment.measured[path] = smooth(expr)
            if path in self.variances:
                segment.squared[path] = smooth(expr**2)
        times = [rule.times[0] for rule in self.rules if rule.times]
        segment.measured |= {lag.piece: motion.blended(lag.expr) for lag in self.lags}
        echoes = [x for lag in self.lags if (x := lag.next_time(self.state))]
        times += echoes
        segment.find_length(
            self._earliest(echoes if self.pace else [*times, until] if until else times)
        )
        if segment.length:
            times.append(segment.start + segment.length)
        self.due = self._earliest(times)
        self.due_about = float(self.due.number) if self.due else 0.0

    def _earliest(self, times: list[Value]) -> Value | None:
        first = None
        for time in times:
            if first is None or self.ledger.compare(time, first) < 0:
                first = time
        return first

    def step(self, late: bool) -> Firing | None:
        """W: fire the first of its own events that is due."""
        for cause, effect in self.effects.items():
            while effect.is_triggered():
                if cause.applies():
                    effect.note({}, {})
                cause.finish()
        rules = [x for x in self.rules if x not in self.effects and (late or not x.event.late)]
        if any(rule.event.rank for rule in rules):
            rules = sorted((x for x in rules if x.is_due()), key=self._rank)
        for rule in rules:
            while rule.is_due():
                if rule.applies():
                    signal, noted = rule.notes[0] if isinstance(rule, Effect) else ({}, {})
                    self.state = self.state | noted if noted else self.state
                    return self._fire(rule, signal)
                rule.finish()
        return None

    def _rank(self, rule: Watcher) -> tuple[Number, ...]:
        formulas = rule.event.rank or (exact(rule.event.priority), sympy.S.Zero)
        return rule.event.late, *(-real(self.now.value(x).number) for x in formulas)

    def receive(self, member: ExactInstance, contact: str, signal: Signal) -> Firing | None:
        """V: fire the first `on` that applies."""
        port = member.aggregate.inputs[contact]
        if port.continuous:
            self.become(self.state | {member.own(port): signal[PLAIN]})
        state, received = self.state, self._fields(member, "signal", contact, signal)
        self.state = state | received
        self._search(self.state)
        for rule in self.rules:
            mine = rule.member is member and isinstance(rule.trigger, On)
            if mine and rule.trigger.input.name == contact and rule.applies():
                if rule not in self.effects:
                    return self._fire(rule, signal)
                self.effects[rule].note(signal, received)
                break
        self.state = state
        return None

    def _fields(self, member: ExactInstance, role: str, holder: str, item: Signal) -> State:
        """The values of the symbols that read a signal, or the front of a queue."""
        return {
            own: item[field]
            for x, own in member.symbols.items()
            if x.role == role
            and getattr(x, "search", None) is None
            and getattr(x, "holder", x.name) == holder
            and (field := getattr(x, "field", PLAIN)) in item
        }

    def _search(self, state: State) -> None:
        """Put in what the searches of queues find now."""
        for member in self.members if self.queues else ():
            for x, own in list(member.symbols.items()):
                if getattr(x, "search", None):
                    try:
                        state[own] = self._found(member, x, state)
                    except KeyError:
                        state.pop(own, None)

    def _found(self, member: ExactInstance, part: Part, state: State) -> Value:
        """Raises `KeyError` if there is no such entry."""
        entries = self.queues[member, part.holder]
        verb, test, formulas = part.search or ("first", sympy.true, ())
        where, *values = map(member.own, (test, *formulas))
        views = [
            Branches(state | self._fields(member, "each", part.holder, x), self.ledger)
            for x in entries
        ]
        found = {k: [*map(x.value, values)] for k, x in enumerate(views) if x.truth(where)}
        if verb == "sum":
            return sum((x for (x,) in found.values()), ZERO)
        if not found:
            raise KeyError(part)
        order = cmp_to_key(self._order)
        row = max(found) if verb == "back" else min(found, key=lambda k: order(found[k]))
        return Value.of(row) if part.field == ROW else entries[row][part.field]

    def _order(self, first: list[Value], second: list[Value]) -> int:
        return next(filter(None, map(self.ledger.compare, first, second)), 0)

    def _row(self, member: ExactInstance, part: Part) -> int:
        return (
            int(self._found(member, part.sibling(ROW), self.state).number)
            if part.search or not self.queues[member, part.holder]
            else 0
        )

    def _fire(self, rule: Watcher, signal: Signal) -> Firing:
        event, member = rule.event, rule.member
        idle = [x for x in self.rules if isinstance(x, Timed) and not x.in_mode()]
        try:
            steps = rule.steps()
            state = self.state | {
                x: self.now.value(y.xreplace(steps)) for x, y in event.jump.items()
            }
            queues = {
                x.queue.name: self._changed(member, x, signal, steps)
                for x in event.changes
                if self.now.value(x.taken.xreplace(steps)).number
            }
            for name, entries in queues.items():
                self._show_queue(member, name, entries, state)
            if event.goto is not None:
                state[member.own(member.aggregate.mode)] = Value.of(event.goto)
            signals = {}
            for output, item in event.emit.items():
                item = {
                    name: x if x.has(New) and not x.has(AtTrigger) else x.xreplace(steps)
                    for name, x in item.items()
                }
                signals[output.name] = self._item(member, item, signal, state)
        except KeyError as error:
            raise NotSolvable(f"{rule.path!r} reads {error}, which has no value then.") from None
        self.queues |= {(member, name): entries for name, entries in queues.items()}
        if event.goto is not None:
            self.modes[member] = int(event.goto)
        rule.stopped = event.stop
        self.become(state, fired=rule)
        rule.finish()
        for other in self.rules if event.goto is not None else ():
            # A tick is lost if another tick enters its mode at that very instant.
            missed = isinstance(rule, Timed) and other in idle and not isinstance(other, Delayed)
            while missed and other.in_mode() and other.is_due():
                other.finish()
            if other.member is member:
                other.entered()
        return Firing(rule, signals)

    def _changed(
        self,
        member: ExactInstance,
        change: Change,
        signal: Signal,
        steps: dict[sympy.Expr, sympy.Expr],
    ) -> list[Signal]:
        before = self.queues[member, change.queue.name]
        entries = list(before)
        for step in change.steps:
            if isinstance(step, Insertion):
                item = {name: x.xreplace(steps) for name, x in step.item.items()}
                keys, place = (
                    [self.now.value(x.xreplace(steps)) for x in keys_of(step)],
                    len(entries),
                )
                entry = self._item(member, item, signal, self.state)
                names = [f"{KEY}{k}" for k in range(len(keys))]
                while place and self._order([entries[place - 1][x] for x in names], keys) > 0:
                    place -= 1
                entries.insert(place, entry | dict(zip(names, keys, strict=True)))
            elif step is None and not entries:
                raise NotSolvable(f"the queue {change.queue.name!r} is popped when empty.")
            elif step is None or step.row is not None:
                row = step and step.row
                gone = entries[0] if row is None else before[self._row(member, row)]
                entries = [x for x in entries if x is not gone]
            else:
                entries = []
        return entries

    def show_queues(self) -> None:
        """After their entries were changed from outside."""
        for (member, name), entries in self.queues.items():
            self._show_queue(member, name, entries, self.state)

    def _show_queue(
        self, member: ExactInstance, name: str, entries: list[Signal], state: State
    ) -> None:
        for old in self.queues[member, name][:1]:
            for x in self._fields(member, "front", name, old):
                del state[x]
        state |= self._fields(member, "front", name, entries[0] if entries else {})
        state[member.own(member.aggregate.queues[name].length)] = Value.of(len(entries))

    def _item(self, member: ExactInstance, item: Item, signal: Signal, after: State) -> Signal:
        """G, or an entry for a queue."""
        values: Signal = {}
        if (rest := item.get(REST)) is not None:
            source = (
                signal
                if rest.role == "signal"
                else self.queues[member, rest.holder][self._row(member, rest)]
            )
            values = {name: x for name, x in source.items() if not name.startswith(".")}
        for name, formula in item.items():
            if name != REST:
                news = {x: sympy.Dummy(real=True) for x in formula.atoms(New)}
                later = Branches(after, self.ledger)
                state = self.state | {y: later.value(x.args[0]) for x, y in news.items()}
                values[name] = Branches(state, self.ledger).value(formula.xreplace(news))
        return values

"""An aggregate in a run, or several that continuous links fuse: its state, jumps and outputs."""

from __future__ import annotations

import math
from functools import cmp_to_key
from typing import NamedTuple

import sympy

from ...errors import NotSolvable
from ...model.contacts import PLAIN, REST, ROW, Item, Part
from ...model.events import On
from ...model.queues import Change, Insertion, keys_of
from ...model.symbols import AtTrigger, New, t
from ..system import exact
from .arithmetic import Number, mp, real
from .lags import Lag
from .members import ExactInstance
from .motion import LocalMotion
from .rules import KINDS, Delayed, Effect, Timed, Watcher
from .segments import Segment
from .steps import Pace, Step
from .switches import Branches
from .values import ZERO, Ledger, State, Value

Signal = dict[str, Value]
Queues = dict[tuple[ExactInstance, str], list[Signal]]
KEY = ".key"
SHORTEST_DELAY = 5e-4
"""Of the longest step. A shorter one would take over 100,000 steps."""


class Firing(NamedTuple):
    rule: Watcher
    signals: dict[str, Signal]
    """By output."""


class Unit:
    """With `digits`, the state is rounded to that many after each flow and jump.

    With a `pace`, its flows are integrated rather than solved.
    """

    def __init__(self, ledger: Ledger, t0: Value, digits: int | None, pace: Pace | None) -> None:
        self.ledger, self.digits, self.pace = ledger, digits, pace
        self.modes: dict[ExactInstance, int] = {}
        """Of each member that is there."""
        self.rules: list[Watcher] = []
        self.effects: dict[Watcher, Effect] = {}
        self.queues: Queues = {}
        self.state: State = {t: t0}
        self.segments: list[Segment] = []
        self.due: Value | None = None
        self.due_about, self.has_late = 0.0, False
        self._lags: list[Lag] = []
        self._owned: dict[ExactInstance, State] = {}
        self._motion: LocalMotion | None = None

    def admit(self, member: ExactInstance, given: Signal) -> None:
        """It takes part from the next `start` on."""
        aggregate = member.aggregate
        rules = [
            KINDS.get(type(event.trigger), Watcher)(self, member, member.event(event))
            for event in aggregate.events.values()
        ]
        self.effects |= {rule: Effect(rule) for rule in rules if rule.event.waits}
        self.rules += [x for rule in rules for x in (rule, self.effects.get(rule)) if x]
        self.rules.sort(key=lambda rule: (rule.event.late, -rule.event.priority))
        self.has_late |= any(rule.event.late for rule in rules)
        self._owned[member] = member.initial_state(self.ledger, given)
        self.state = self.state | self._owned[member]
        has_modes = bool(aggregate.mode_names)
        self.modes[member] = int(self.state[member.own(aggregate.mode)].number) if has_modes else 0
        self.queues |= {(member, name): [] for name in aggregate.queues}
        # Reading its formulas finds the lags, searches and fields that the state must hold.
        _ = member.shown, member.measured, *map(member.rates, range(len(aggregate.mode_names) or 1))
        self._lags += member.lags.values()
        self._lags.sort(key=lambda lag: lag.piece.dummy_index)  # each after those that it reads

    def _dismiss(self, member: ExactInstance) -> None:
        member.last, owned = self.state, self._owned.pop(member)
        del self.modes[member]
        self.rules = [x for x in self.rules if x.member is not member]
        self.effects = {x: y for x, y in self.effects.items() if x.member is not member}
        self._lags = [x for x in self._lags if x not in member.lags.values()]
        self.become({x: value for x, value in self.state.items() if x not in owned})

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
        """Of the members that have just been admitted."""
        self._complete(self.state)
        for rule in self.rules:
            if not rule.member.first:
                rule.start()
        for member in self.modes:
            member.first = member.first or self.state
        self.become(self.state)

    def become(self, state: State, flowed: bool = False, fired: Watcher | None = None) -> None:
        """States are never changed in place, since segments keep them."""
        if self.digits and not (flowed and self.pace and self.segments[-1].reached):
            for x, value in state.items():
                is_long = getattr(value.number, "denominator", math.inf) > 10**self.digits
                if is_long and value is not self.state.get(x) and x is not t:
                    state[x] = Value(mp.mpf(real(value.number), dps=self.digits))
        self._complete(state)
        self.state, self._motion = state, None
        for lag in self._lags:
            if self.motion.moves(lag.delay):  # the way that it moves may decide which step it reads
                lag.follow(self.motion.branches)
                self._motion = None
        for rule in self.rules:
            if rule is not fired or rule.observes_own_jump:
                rule.observe(flowed)

    def _complete(self, state: State) -> None:
        self._search(state, self.queues)
        for lag in self._lags:
            lag.follow(Branches(state, self.ledger))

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
        segment, echoes = Segment(motion, modes), []
        if self.pace:
            segment = Step(motion, modes, self.pace)
            for lag in self._lags:
                lag.steps.append(segment)
                segment.measured[lag.piece] = motion.branches.smooth(lag.expr)
                if end := lag.watch(motion, SHORTEST_DELAY * float(self.pace.longest)):
                    echoes.append(end)
        self.segments.append(segment)
        for path, (expr, stat, is_blended) in (x for y in modes for x in y.measured.items()):
            smooth = motion.blended if is_blended else motion.branches.smooth
            segment.measured[path] = smooth(expr)
            if stat == "variance":
                segment.squared[path] = smooth(expr**2)
        times = [rule.times[0] for rule in self.rules if rule.times] + echoes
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
        self._search(self.state, self.queues)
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

    def _search(self, state: State, queues: Queues) -> None:
        """Put in what the searches of queues find now."""
        for member in self.modes if queues else ():
            for x, own in list(member.symbols.items()):
                if getattr(x, "search", None):
                    try:
                        state[own] = self._found(member, x, state, queues)
                    except KeyError:
                        state.pop(own, None)

    def _found(self, member: ExactInstance, part: Part, state: State, queues: Queues) -> Value:
        """Raises `KeyError` if there is no such entry."""
        entries = queues[member, part.holder]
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
            int(self._found(member, part.sibling(ROW), self.state, self.queues).number)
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
                (member, x.queue.name): self._changed(member, x, signal, steps)
                for x in event.changes
                if self.now.value(x.taken.xreplace(steps)).number
            }
            for (_, name), entries in queues.items():
                self._show_queue(member, name, entries, state)
            if any(x.has(New) for item in event.emit.values() for x in item.values()):
                self._search(state, self.queues | queues)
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
        self.queues |= queues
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
        if event.remove:
            self._dismiss(member)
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

"""An aggregate in a run, or several that continuous links fuse: its state, jumps and outputs."""

from __future__ import annotations

import math
from typing import NamedTuple

import sympy

from ...errors import NotSolvable
from ...model.contacts import PLAIN, REST, Item, OutputField
from ...model.events import On
from ...model.numbers import as_expression
from ...model.queues import Change
from ...model.symbols import New, t
from .arithmetic import mp, real
from .members import ExactInstance
from .motion import LocalMotion
from .rules import KINDS, Delayed, Timed, Watcher
from .segments import Segment
from .steps import Pace, Step
from .switches import Branches
from .values import Ledger, State, Value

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
        self.rules = sorted(rules, key=lambda rule: (rule.event.late, -rule.event.priority))
        self.shown = {path: x for member in members for path, x in member.shown().items()}
        declared = {
            member.instance.path_of(name): (member, what, stat)
            for member in members
            for name, (what, stat) in member.aggregate.measures.items()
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
        self.initial = self.state
        self.segments: list[Segment] = []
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
        segment.find_length(self._earliest([*times, until] if until else times))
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
        for rule in self.rules:
            while (late or not rule.event.late) and rule.is_due():
                if rule.applies():
                    return self._fire(rule, {})
                rule.finish()
        return None

    def receive(self, member: ExactInstance, contact: str, signal: Signal) -> Firing | None:
        """V: fire the first `on` that applies."""
        port = member.aggregate.inputs[contact]
        if port.continuous:
            self.become(self.state | {member.own(port): signal[PLAIN]})
        state = self.state
        self.state = state | self._fields(member, "signal", contact, signal)
        for rule in self.rules:
            mine = rule.member is member and isinstance(rule.trigger, On)
            if mine and rule.trigger.input.name == contact and rule.applies():
                return self._fire(rule, signal)
        self.state = state
        return None

    def _fields(self, member: ExactInstance, role: str, holder: str, item: Signal) -> State:
        """The values of the symbols that read a signal, or the front of a queue."""
        return {
            own: item[field]
            for x, own in member.symbols.items()
            if x.role == role
            and getattr(x, "holder", x.name) == holder
            and (field := getattr(x, "field", PLAIN)) in item
        }

    def _fire(self, rule: Watcher, signal: Signal) -> Firing:
        event, member = rule.event, rule.member
        idle = [x for x in self.rules if isinstance(x, Timed) and not x.in_mode()]
        try:
            steps = rule.steps()
            state = self.state | {
                x: self.now.value(y.xreplace(steps)) for x, y in event.jump.items()
            }
            queues = {x.queue.name: self._changed(member, x, signal) for x in event.changes}
            for name, entries in queues.items():
                self._show_queue(member, name, entries, state)
            if event.goto is not None:
                state[member.own(member.aggregate.mode)] = Value.of(event.goto)
            signals = {}
            for output, item in event.emit.items():
                item = {name: x if x.has(New) else x.xreplace(steps) for name, x in item.items()}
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

    def _changed(self, member: ExactInstance, change: Change, signal: Signal) -> list[Signal]:
        entries = list(self.queues[member, change.queue.name])
        for step in change.steps:
            if step is None:
                if not entries:
                    raise NotSolvable(f"the queue {change.queue.name!r} is popped when empty.")
                del entries[0]
                continue
            entry, place = self._item(member, step.item, signal, self.state), len(entries)
            if step.key is not None:
                entry[KEY] = self.now.value(step.key)
                while place and self.ledger.compare(entries[place - 1][KEY], entry[KEY]) > 0:
                    place -= 1
            entries.insert(place, entry)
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
            source = [signal] if rest.role == "signal" else self.queues[member, rest.holder]
            if not source:
                raise KeyError(rest)
            values = {name: x for name, x in source[0].items() if not name.startswith(".")}
        for name, formula in item.items():
            if name != REST:
                news = {x: sympy.Dummy(real=True) for x in formula.atoms(New)}
                later = Branches(after, self.ledger)
                state = self.state | {y: later.value(x.args[0]) for x, y in news.items()}
                values[name] = Branches(state, self.ledger).value(formula.xreplace(news))
        return values

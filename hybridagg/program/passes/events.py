"""From the events of one aggregate to rules."""

from __future__ import annotations

from collections import Counter
from math import inf

import sympy

from ...model.events import After, At, AtRate, Becomes, Crossing, Event, Every, On, OnZeno, When
from ...model.symbols import t
from ...model.sympy_internals import Boolean
from ..form.actions import DECLINE_ZENO, REMOVE, Action, SetDue, Stop
from ..form.draws import Stream
from ..form.form import FIRST, Rule
from ..form.leaves import NOW, Signal
from .hazards import lower_hazard
from .member import Participant
from .queues import change_queue
from .ranks import rank_rules
from .scripts import Scripts
from .timers import arm, lower_at, lower_every, timed
from .waiting import Waiting


class Events:
    """Lowers each event, and then adds what each owes to the others."""

    def __init__(self, member: Participant) -> None:
        self.member, self.form, self.aggregate = member, member.form, member.aggregate
        self.scripts = Scripts(member)
        self.limits: list[Rule] = []
        self.ticks: list[tuple[Event, list[Rule]]] = []
        self.delays: dict[int, list[tuple[Boolean, list[Action], Action]]] = {}
        """By mode, for each `after`: when it runs, how it starts and how it is cancelled."""
        events = self.aggregate.events.values()
        self.writers = Counter(
            member.own[x]
            for each in events
            for x in (self.aggregate.states if each.do else each.jump)
        )
        """By state, the number of events that may change it."""
        self.leaving = self.form.cell() if any(each.remove for each in events) else None
        self.rules = [rule for event in events for rule in self._rules(event)]
        rank_rules(member, self.rules)
        self._await_zeno()
        self._hold_inputs()
        self._lose_ticks_on_entry()
        for rule in self.rules:
            if member.mode in rule.touches:
                entries = self._on_entry(member.mode, None)
                entered = self.scripts.entered | (member.mode in rule.jump)
                rule.actions += [each.provided(each.condition & entered) for each in entries]
            elif member.mode in rule.jump:
                rule.actions += self._on_entry(rule.jump[member.mode], self._modes_of(rule))
        if member.shared_flows:
            member.shared_flows.follow(self.rules)
        self.form.rules += self.scripts.senders
        if self.leaving is not None:  # after the signals of a script, and before any other event
            is_due = sympy.Eq(self.leaving, 1)
            self.form.rules.append(Rule("", condition=is_due, priority=FIRST, actions=[REMOVE]))
        self.form.rules += self.rules

    def _rules(self, event: Event) -> list[Rule]:
        member = self.member
        stream = Stream(self.form, member.number, event.name)
        rule = self._effects(event, stream)
        if not event.waits or isinstance(event.trigger, OnZeno):
            return self._triggered(event, rule, stream)
        own = {member.own[state] for state in event.jump}

        def is_exposed(formula: sympy.Basic) -> bool:
            cells = [x for x in formula.free_symbols - {t} if x not in self.form.parameters]
            return any(
                x not in self.aggregate.states or self.writers[x] > (x in own) for x in cells
            )

        waiting = Waiting(member, event, rule, stream, is_exposed)
        if isinstance(event.trigger, Becomes):
            return [*waiting.on_rise(event.trigger), rule]
        return [*self._triggered(event, waiting.note, stream), rule]

    def _triggered(self, event: Event, rule: Rule, stream: Stream) -> list[Rule]:
        """The rules by which the event's trigger fires `rule`."""
        form, member = self.form, self.member
        in_mode = member.in_modes(event.modes)
        allowed = rule.copy(condition=in_mode & rule.condition)
        match event.trigger:
            case When(condition):
                rule.actions += stream.turn()
                urgent = allowed.condition & member.formula(condition)
                return [rule.copy(urgent=urgent, condition=sympy.true)]
            case Crossing(expr, direction):
                seen = {"urgent": in_mode, "crossing": (member.formula(expr), direction)}
                fired = rule.copy(**seen, actions=rule.actions + stream.turn())
                passed = rule.internal(**seen, actions=stream.turn())
                return [fired] if rule.condition == sympy.true else [fired, passed]
            case On(contact):
                return [allowed.copy(input=self.member.inputs[contact.name], offered=stream.turn())]
            case OnZeno():
                self.limits.append(allowed.copy(actions=allowed.actions + stream.turn()))
                return []
            case AtRate(rate):
                return lower_hazard(form, allowed, member.formula(rate), stream)
            case After(delay):
                timer = form.timer()
                armed = arm(form, timer, member.formula(delay), stream)
                restart = [*stream.turn(), armed]
                form.start += [each.provided(in_mode) for each in restart]
                for mode in event.modes or ():
                    self.delays.setdefault(mode, []).append((in_mode, restart, SetDue(timer)))
                return timed(rule, timer, [SetDue(timer)])
            case At(times):
                listed = [
                    time if isinstance(time, float) else member.formula(time) for time in times
                ]
                rules = lower_at(form, allowed, listed, stream)
            case Every(period, start):
                start = None if start is None else member.formula(start)
                rules = lower_every(form, allowed, member.formula(period), start, stream)
        form.clocks.append(event.name)
        self.ticks.append((event, [rule for rule in rules if rule.event >= 0]))
        return rules

    def _effects(self, event: Event, stream: Stream) -> Rule:
        """The rule without its trigger: W or V, G, and the options."""
        member = self.member
        signal = event.trigger.input if isinstance(event.trigger, On) else None

        def lowered(formula: sympy.Basic, once: bool = True) -> sympy.Basic:
            return stream.bind(member.formula(formula, signal, once))

        number = member.events[event.name] = len(self.form.events)
        self.form.events.append(event.name)
        rule = Rule(
            event.name, number, priority=event.priority, late=event.late, member=member.number
        )
        rule.condition = lowered(event.only_if, not isinstance(event.trigger, When | AtRate))
        rule.jump = {member.own[state]: lowered(value) for state, value in event.jump.items()}
        for output, item in event.emit.items():
            values = member.values(item, output.fields, signal)
            rule.emit[member.outputs[output.name]] = tuple(map(stream.bind, values))
        for change in event.changes:
            change_queue(member, rule, change, signal, stream)
        if event.goto is not None:
            rule.jump[member.mode] = lowered(event.goto)
        if event.do is not None:
            self.scripts.add(rule, event.do, signal)
        if event.remove and self.leaving is not None:
            rule.jump[self.leaving] = sympy.S.One
        if event.stop:
            done = self.form.cell()
            rule.condition &= sympy.Eq(done, 0)
            rule.jump[done] = sympy.S.One
            rule.actions.append(Stop())
        return rule

    def _await_zeno(self) -> None:
        """These rules go before all the events whose accumulation they end."""
        if self.limits:
            timer = self.form.timer()
            self.form.zeno_timers.append(timer)
            limits = sorted(self.limits, key=lambda rule: -rule.priority)
            declined = limits[0].internal(actions=[DECLINE_ZENO])
            for rule in [*limits, declined]:
                rule.timer, rule.priority = timer, FIRST
                rule.actions.insert(0, SetDue(timer))
                self.rules.append(rule)

    def _hold_inputs(self) -> None:
        """A continuous input keeps each value that it receives, whether or not an `on` takes it."""
        member = self.member
        held = {member.inputs[x.name]: x for x in self.aggregate.held if x not in member.links}
        for number, contact in held.items():
            self.rules.append(Rule(contact.name, input=number, priority=-inf, member=member.number))
        for rule in self.rules:
            if rule.input in held:
                rule.jump[member.own[held[rule.input]]] = Signal(0)

    def _modes_of(self, rule: Rule) -> tuple[int, ...] | None:
        event = self.aggregate.events[rule.label] if rule.event >= 0 else None
        return None if event is None or event.waits else event.modes

    def _on_entry(self, target: sympy.Expr, sources: tuple[int, ...] | None) -> list[Action]:
        """Entering a mode starts its delays, and cancels those of the mode that is left."""
        known = {self.member.mode: target} if target.is_number else {}
        modes = [*sources, int(target)] if sources and known else self.delays
        delays = {each[2]: each for mode in modes for each in self.delays.get(mode, ())}
        actions = []
        for in_mode, restart, cancel in delays.values():
            entered = in_mode.xreplace(known)
            actions += [action.provided(entered) for action in restart]
            actions.append(cancel.provided(~entered))
        return [action for action in actions if action.condition != sympy.false]

    def _lose_ticks_on_entry(self) -> None:
        """A tick is lost if its mode is entered by a tick at the very instant that it is due."""
        movers = [
            rule for _, rules in self.ticks for rule in rules if self.member.mode in rule.writes
        ]
        for event, rules in self.ticks:
            in_mode = self.member.in_modes(event.modes)
            others = [mover for mover in movers if mover.label != event.name]
            if others and in_mode != sympy.true:
                lost_at = self.form.cell(-1)
                for rule in rules:
                    rule.condition &= sympy.Ne(lost_at, NOW, evaluate=False)
                for mover in others:
                    mover.jump[lost_at] = sympy.Piecewise((lost_at, in_mode), (NOW, True))

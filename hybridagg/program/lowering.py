"""From an aggregate's declarations to its `Form`."""

from __future__ import annotations

from dataclasses import replace

import sympy
from sympy.logic.boolalg import Boolean

from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.events import After, At, AtRate, Crossing, Event, Every, On, When
from .form import Action, Form, Rule, Stream
from .hazards import lower_hazard
from .timers import NOW, arm, disarm, lower_at, lower_every, timed
from .translate import Code


def lower(aggregate: Aggregate) -> Form:
    form = Form(n_outputs=len(aggregate.outputs))
    _lower_variables(form, aggregate)
    _lower_flows(form, aggregate)
    _Events(form, aggregate).lower()
    return form


def _lower_variables(form: Form, aggregate: Aggregate) -> None:
    # A draw that several initial values share belongs to the stream of the first.
    codes: dict[Draw, sympy.Expr] = {}
    for declared, lowered in (
        (aggregate.parameters, form.parameters),
        (aggregate.states, form.states),
    ):
        for symbol, value in declared.items():
            stream = Stream(form, f"initial.{symbol.name}")
            for draw in sorted(value.atoms(Draw) - codes.keys(), key=lambda draw: draw.serial):
                codes[draw] = stream.bind(draw.xreplace(codes))
            lowered[symbol] = value.xreplace(codes)
    if aggregate.mode_names:
        form.states[aggregate.mode] = sympy.S.Zero
        form.selectors[aggregate.mode] = len(aggregate.mode_names)
    for contact in aggregate.inputs.values():
        for j, symbol in enumerate(contact.values):
            form.signals[symbol] = Code(f"world.signal[{j}]")
        if contact.many:
            form.signals[contact.index] = Code("world.index")


def _lower_flows(form: Form, aggregate: Aggregate) -> None:
    by_mode = [aggregate.rates(mode) for mode in range(len(aggregate.mode_names) or 1)]
    for state in aggregate.states:
        modes_of: dict[sympy.Expr, list[int]] = {}
        for mode, rates in enumerate(by_mode):
            if state in rates:
                modes_of.setdefault(rates[state], []).append(mode)
        if modes_of:
            pieces = [(rate, _in_modes(aggregate, modes)) for rate, modes in modes_of.items()]
            form.rates[state] = sympy.Piecewise(*pieces, (0, True))
            form.flowing[state] = _in_modes(
                aggregate, [m for each in modes_of.values() for m in each]
            )


def _in_modes(aggregate: Aggregate, modes: tuple[int, ...] | list[int] | None) -> Boolean:
    if modes is None or len(modes) >= len(aggregate.mode_names):
        return sympy.true
    return sympy.Or(*(sympy.Eq(aggregate.mode, mode) for mode in modes))


class _Events:
    """Lowers the events of one aggregate, and then adds what each owes to the others."""

    def __init__(self, form: Form, aggregate: Aggregate) -> None:
        self.form, self.aggregate = form, aggregate
        self.rules: list[Rule] = []
        self.ticks: list[tuple[Event, list[Rule]]] = []
        self.delays: list[tuple[Boolean, list[Action], Code]] = []
        self.rate_updates: list[Action] = []

    def lower(self) -> None:
        for event in self.aggregate.events.values():
            self.rules += self._rules(event)
        self._lose_ticks_on_entry()
        for rule in self.rules:
            if self.aggregate.mode in rule.jump:
                rule.actions += self._on_entry(rule.jump[self.aggregate.mode])
            rule.actions += [
                update
                for update in self.rate_updates
                if update not in rule.actions and not update.code.free_symbols.isdisjoint(rule.jump)
            ]
        self.form.rules += self.rules

    def _rules(self, event: Event) -> list[Rule]:
        form, stream = self.form, Stream(self.form, event.name)
        rule = self._effects(event, stream)
        in_mode = _in_modes(self.aggregate, event.modes)
        allowed = replace(rule, condition=in_mode & rule.condition)
        match event.trigger:
            case When(condition):
                rule.actions += stream.turn()
                return [replace(rule, urgent=allowed.condition & condition, condition=sympy.true)]
            case Crossing(expr, direction):
                fired = replace(rule, urgent=in_mode, crossing=(expr, direction))
                fired.actions += stream.turn()
                passed = replace(fired, event=-1, condition=sympy.true, jump={}, emit={})
                passed.actions = stream.turn()
                return [fired] if rule.condition == sympy.true else [fired, passed]
            case On(contact):
                number = list(self.aggregate.inputs).index(contact.name)
                return [replace(allowed, input=number, offered=stream.turn())]
            case AtRate(rate):
                rules, update = lower_hazard(form, allowed, rate, stream)
                self.rate_updates += [update] if update else []
                return rules
            case After(delay):
                timer = form.timer()
                code = arm(form, timer, delay, stream)
                restart = [*stream.turn(), Action(code)]
                if event.modes is None or 0 in event.modes:
                    form.start += restart
                if event.modes is not None:
                    self.delays.append((in_mode, restart, disarm(timer)))
                return timed(rule, timer, [Action(disarm(timer))])
            case At() as trigger:
                rules = lower_at(form, allowed, trigger, stream)
            case Every() as trigger:
                rules = lower_every(form, allowed, trigger, stream)
        self.ticks.append((event, [rule for rule in rules if rule.event >= 0]))
        return rules

    def _effects(self, event: Event, stream: Stream) -> Rule:
        """The rule without its trigger: W or V, G, and the options."""
        outputs = list(self.aggregate.outputs)
        rule = Rule(event.name, len(self.form.events), priority=event.priority, late=event.late)
        self.form.events.append(event.name)
        rule.condition = stream.bind(event.only_if)
        rule.jump = {state: stream.bind(value) for state, value in event.jump.items()}
        for output, values in event.emit.items():
            rule.emit[outputs.index(output.name)] = tuple(map(stream.bind, values))
        if event.goto is not None:
            rule.jump[self.aggregate.mode] = stream.bind(event.goto)
        if event.stop:
            done = self.form.cell()
            rule.condition &= sympy.Eq(done, 0)
            rule.jump[done] = sympy.S.One
            rule.actions.append(Action(Code("world.stopped = True")))
        return rule

    def _on_entry(self, target: sympy.Expr) -> list[Action]:
        """Entering a mode starts its delays, and cancels all others."""
        known = {self.aggregate.mode: target} if target.is_number else {}
        actions = []
        for in_mode, restart, cancel in self.delays:
            entered = in_mode.xreplace(known)
            actions += [replace(action, condition=entered) for action in restart]
            actions.append(Action(cancel, ~entered))
        return [action for action in actions if action.condition != sympy.false]

    def _lose_ticks_on_entry(self) -> None:
        """A tick is lost if its mode is entered by a tick at the very instant that it is due."""
        mode = self.aggregate.mode
        movers = [rule for _, rules in self.ticks for rule in rules if mode in rule.jump]
        for event, rules in self.ticks:
            in_mode = _in_modes(self.aggregate, event.modes)
            others = [mover for mover in movers if mover.label != event.name]
            if others and in_mode != sympy.true:
                lost_at = self.form.cell(-1)
                for rule in rules:
                    rule.condition &= sympy.Ne(lost_at, NOW, evaluate=False)
                for mover in others:
                    mover.jump[lost_at] = sympy.Piecewise((lost_at, in_mode), (NOW, True))

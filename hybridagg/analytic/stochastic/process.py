"""A system as one Markov process: every instance's states get symbols of their own."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import sympy

from ...errors import ModelError, NotSolvable
from ...model import events
from ...model.contacts import PLAIN, REST, ROW, TO, Input, Item, OutputField, Part
from ...model.draws import Draw
from ...model.past import Past
from ...model.queues import Change, Insertion, Removal, keys_of
from ...model.symbols import ModelSymbol, New, Owner
from ..renaming import Renaming, link
from ..system import Connection, End, Instance, System, exact
from .draws import exponential_rate, unwrapped

TriggerKind = Literal["hazard", "tick", "at", "when", "on", "other"]


def _meant(formula: sympy.Basic) -> sympy.Basic:
    """With 1/5 for the float 1 - 0.8, and the like.

    Rates that differ only by rounding would give a closed form whose terms cancel in 16 digits.
    """
    simple = {x: x.limit_denominator(10**4) for x in formula.atoms(sympy.Rational)}
    return formula.xreplace({x: y for x, y in simple.items() if abs(x - y) * 10**14 < abs(x)})


@dataclass(eq=False)
class Transition:
    """An event, with its queues' lengths and its mode among the states that it changes."""

    instance: Instance
    event: events.Event
    kind: TriggerKind
    guard: sympy.Basic
    jump: dict[sympy.Symbol, sympy.Expr]
    emit: dict[str, Item]
    timing: sympy.Expr | sympy.Tuple = sympy.S.Zero
    """A hazard, the tuple of a tick's period and start, or the tuple of the times of an `at`."""
    latch: dict[sympy.Symbol, sympy.Expr] = field(default_factory=dict)
    """What an exponential timer remembers from when it was set."""

    @property
    def path(self) -> str:
        return self.instance.path_of(self.event.name)

    @property
    def contact(self) -> End | None:
        trigger = self.event.trigger
        return End(self.instance, trigger.input.name) if isinstance(trigger, events.On) else None


class Reading(NamedTuple):
    """What a symbol asks of a queue: a column, or with None the row, of what a search finds."""

    queue: sympy.Symbol
    column: sympy.Symbol | None
    verb: str
    where: sympy.Basic
    values: tuple[sympy.Expr, ...]


class Process:
    """With `may_stop`, an event that stops the run is an ordinary one, for the caller to heed."""

    def __init__(self, system: System, may_stop: bool = False) -> None:
        system.refuse_populations()
        system.refuse_waiting()
        if any(name.startswith(TO) for each in system.channels for name in each.attach):
            raise NotSolvable("a channel has to=, which only a deterministic analysis follows.")
        system.values |= {symbol: _meant(value) for symbol, value in system.values.items()}
        self.system, self._owner = system, Owner.new(system.model.name)
        self.initial: dict[sympy.Symbol, sympy.Expr] = {}
        self.home: dict[sympy.Symbol, Instance] = {}
        self.paths: dict[str, sympy.Symbol] = {}
        """The numeric states."""
        self.own: dict[sympy.Symbol, sympy.Symbol] = {}
        """The symbol that the model has for a state."""
        self.signals: dict[sympy.Symbol, tuple[End, str]] = {}
        self.obstacles: dict[sympy.Symbol, str] = {}
        self.queues: dict[tuple[Instance, str], sympy.Symbol] = {}
        """The state that holds each one's entries."""
        self.columns: dict[tuple[sympy.Symbol, str], sympy.Symbol] = {}
        """By queue and field: that field of any entry."""
        self.keys: dict[sympy.Symbol, list[sympy.Symbol]] = {}
        self.readings: dict[sympy.Symbol, Reading] = {}
        self._may_stop = may_stop
        self.feeds: dict[End, list[Connection]] = {}
        for channel in system.channels:
            self.feeds.setdefault(channel.target, []).append(channel)
        self._renamings = {
            each: Renaming(each, self._prepared, partial(self._translate, each))
            for each in system.instances
        }
        link(system, self._renamings)
        self._tallies: dict[tuple[Instance, OutputField, int], sympy.Symbol] = {}
        for instance in system.instances:
            self._declare(instance)
        self.rules = [
            self._rule(instance, event)
            for instance in system.instances
            for event in sorted(
                instance.aggregate.events.values(), key=lambda x: (x.late, -x.priority)
            )
        ]
        self.flows: dict[sympy.Symbol, sympy.Expr] = {}
        self.noises: dict[sympy.Symbol, dict[tuple[Instance, str], sympy.Expr]] = {}
        for instance in system.instances:
            self._flows(instance)

    def formula(self, instance: Instance, formula: sympy.Basic) -> sympy.Expr:
        """One of an aggregate's formulas, in the symbols of this instance."""
        return self._renamings[instance].own(formula)

    def query(self, what: str | sympy.Basic) -> sympy.Expr:
        """A path, or a formula in the model's symbols, in the symbols of the process."""
        if isinstance(what, str):
            found, name = self.system.matching(what)
            if len(found) > 1:
                raise ModelError(f"{what!r} names {len(found)} things. Ask for one at a time.")
            symbol = found[0].aggregate.symbol(name)
            if isinstance(symbol, sympy.MatrixBase):
                raise ModelError(f"{what!r} is a vector. Ask for a component, such as {what}[0].")
            return self.formula(found[0], symbol)
        names = {}
        for symbol in what.free_symbols - self.system.values.keys():
            owner = getattr(symbol, "owner", None)
            found = [each for each in self.system.instances if each.aggregate.owner == owner]
            if len(found) > 1:
                raise ModelError(
                    f"{symbol} belongs to {len(found)} instances. Give a path, such as "
                    f"{found[0].path_of(symbol.name)!r}, or use this result's symbol(path)."
                )
            if not found and symbol not in self.initial:
                raise ModelError(f"{symbol} is no state or parameter of {self._owner.name!r}.")
            names[symbol] = self.formula(found[0], symbol) if found else symbol
        return exact(what).xreplace(names)

    def changing(self) -> list[sympy.Symbol]:
        """The model's own states that flow or jump."""
        moved = self.flows.keys() | {x for rule in self.rules for x in rule.jump}
        return [x for x in self.own if x in moved]

    def tally(self, instance: Instance, what: OutputField, power: int) -> sympy.Expr:
        """A new state that adds up a power of the values of an output's signals."""
        if (instance, what, power) not in self._tallies:
            name = what.output.name
            total = self._state(instance, f"{name}*{what.field}*{power}", sympy.S.Zero)
            for rule in self.rules:
                if rule.instance is instance and name in rule.emit:
                    rule.jump[total] = total + (
                        rule.emit[name][what.field] ** power if power else 1
                    )
            self._tallies[instance, what, power] = total
        return self._tallies[instance, what, power]

    def flag(self, name: str, rules: list[Transition]) -> sympy.Symbol:
        """A new state, which is 1 once any of these has fired."""
        flag = self._state(self.system.instances[0], name + "*", sympy.S.Zero)
        for rule in rules:
            rule.jump[flag] = sympy.S.One
        return flag

    def column(self, queue: sympy.Symbol, field: str) -> sympy.Symbol:
        return self.columns.setdefault((queue, field), sympy.Dummy(field, real=True))

    def operands(
        self,
        instance: Instance,
        change: Change,
        step: Insertion | Removal | None,
        columns: list[sympy.Symbol],
    ) -> list[sympy.Expr]:
        """What a step reads: these columns of a new entry, or the row that it takes out."""
        if not isinstance(step, Insertion):
            row = (
                Part(change.queue.owner, "front", change.queue.name, ROW)
                if step is None
                else step.row
            )
            return (
                []
                if row is None or (step is None and len(change.steps) > 1)
                else [self.formula(instance, row)]
            )
        item = step.item | {f"*{k}": key for k, key in enumerate(keys_of(step))}
        for x in columns:
            if x.name not in item and (REST not in item or x.name.startswith("*")):
                raise NotSolvable(
                    f"not all entries of {change.queue.name!r} have the same fields and keys."
                )
        given = [item[x.name] if x.name in item else item[REST].sibling(x.name) for x in columns]
        return [self.formula(instance, x) for x in given]

    def mode(self, instance: Instance) -> sympy.Expr:
        return self._renamings[instance].symbols.get(instance.aggregate.mode)

    def _state(self, instance: Instance, name: str, initial: sympy.Expr) -> sympy.Expr:
        symbol = ModelSymbol(instance.path_of(name), self._owner, "state")
        self.initial[symbol], self.home[symbol] = initial, instance
        return symbol

    def _obstacle(self, name: str, reason: str) -> sympy.Expr:
        symbol = ModelSymbol(name, self._owner, "internal")
        self.obstacles[symbol] = reason
        return symbol

    def _declare(self, instance: Instance) -> None:
        aggregate = instance.aggregate
        lengths = {queue.length: name for name, queue in aggregate.queues.items()}
        for name in aggregate.queues:
            queue = self.queues[instance, name] = self._state(instance, name + "*", sympy.S.Zero)
            changes = [
                x for y in aggregate.events.values() for x in y.changes if x.queue.name == name
            ]
            most = max((len(keys_of(push)) for x in changes for push in x.pushes), default=0)
            self.keys[queue] = [self.column(queue, f"*{k}") for k in range(most)]
        drawn = {draw for value in instance.bound.values() for draw in value.atoms(Draw)}
        uses = Counter(draw for value in instance.initial.values() for draw in value.atoms(Draw))
        for symbol, initial in (instance.initial | dict.fromkeys(lengths, sympy.S.Zero)).items():
            if symbol in aggregate.held:
                continue
            name = lengths.get(symbol) or symbol.name
            state = self._renamings[instance].symbols[symbol] = self._state(instance, name, initial)
            self.own[state] = symbol
            if symbol.role != "mode":
                self.paths[state.name] = state
            if any(draw in drawn or uses[draw] > 1 for draw in initial.atoms(Draw)):
                self.obstacles[state] = f"the initial value of {state} shares its draw"

    def _prepared(self, formula: sympy.Basic) -> sympy.Basic:
        reason = "reads the past, so the model is not Markovian"
        formula = sympy.sympify(formula)
        pasts = {x: self._obstacle(str(x), f"{x} {reason}") for x in formula.atoms(Past)}
        return unwrapped(_meant(exact(formula.xreplace(pasts))))

    def _translate(self, instance: Instance, symbol: sympy.Symbol) -> sympy.Expr:
        path = instance.path_of(symbol.name)
        if symbol in instance.bound:
            if instance.bound[symbol].has(Draw):
                return self._obstacle(path, f"the parameter {path!r} is drawn at random")
            return instance.bound[symbol]
        if symbol in instance.aggregate.held:
            return self._held(instance, symbol)
        if symbol.role in ("front", "each", "search"):
            return self._reading(instance, symbol)
        if symbol.role != "signal":
            return symbol
        name, part = (symbol.holder, symbol.field) if isinstance(symbol, Part) else (path, PLAIN)
        name = symbol.name if isinstance(symbol, Input) else name
        received = ModelSymbol(f"{instance.path_of(name)}[{part}]", self._owner, "signal")
        self.signals[received] = End(instance, name), part
        return received

    def _reading(self, instance: Instance, part: Part) -> sympy.Symbol:
        queue, own = self.queues[instance, part.holder], self._renamings[instance].own
        column = (
            None if part.field == ROW or part.role == "search" else self.column(queue, part.field)
        )
        if part.role == "each":
            return column
        verb, where, values = part.search or ("first", sympy.true, ())
        reading = Reading(queue, column, verb, own(where), tuple(map(own, values)))
        symbol = sympy.Dummy(instance.path_of(part.name), real=True)
        self.readings[symbol], self.home[symbol] = reading, instance
        return symbol

    def _after(self, inside: sympy.Expr, jump: dict[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
        if inside.free_symbols & self.readings.keys():
            return self._obstacle(str(inside), f"ha.new reads an entry of a queue, in {inside}")
        return inside.xreplace(jump)

    def _held(self, instance: Instance, contact: Input) -> sympy.Expr:
        """What a continuous input shows that no link feeds."""
        path = instance.path_of(contact.name)
        if any(each.source.instance for each in self.feeds.get(End(instance, contact.name), ())):
            return self._obstacle(path, f"{path!r} holds signals")
        return instance.initial[contact]

    def _rule(self, instance: Instance, event: events.Event) -> Transition:
        own = self._renamings[instance].own
        path, mode = instance.path_of(event.name), self.mode(instance)
        if event.do or (event.stop and not self._may_stop):
            does = "calls Python with do=" if event.do else "stops the run"
            hint = " Try first_passage." * event.stop
            raise NotSolvable(
                f"the event {path!r} {does}, which this analysis cannot follow.{hint}"
            )
        jump = {own(state): own(value) for state, value in event.jump.items()}
        for change in event.changes:
            length = after = own(change.queue.length)
            for step in change.steps:
                after = (
                    0
                    if step == Removal(None)
                    else after + (1 if isinstance(step, Insertion) else -1)
                )
            jump[length] = jump.get(length, length) + own(change.taken) * (after - length)
        if event.goto is not None:
            jump[mode] = own(event.goto)
        after_jump = partial(self._after, jump=jump)
        emit = {
            output.name: {name: own(x).replace(New, after_jump) for name, x in item.items()}
            for output, item in event.emit.items()
        }
        rule = Transition(instance, event, "other", own(event.only_if), jump, emit)
        match event.trigger:
            case events.When(condition):
                rule.kind, rule.guard = "when", own(condition) & rule.guard
            case events.On():
                rule.kind = "on"
            case events.AtRate(rate):
                rule.kind, rule.timing = "hazard", own(rate)
            case events.At(times):
                rule.kind, rule.timing = "at", sympy.Tuple(*map(own, times))
            case events.Every(time, start):
                self._timer(rule, own(time), None if start is None else own(start))
            case events.After(time):
                self._timer(rule, own(time), None)
        reads = sympy.Tuple(rule.guard, *jump.values()).free_symbols
        linked = any(self.home.get(x, instance) is not instance for x in reads)
        if linked and rule.kind != "hazard":
            rule.guard &= self._obstacle(path + "*", f"{path!r} reads a continuous link") > 0
        return rule

    def _timer(self, rule: Transition, time: sympy.Expr, start: sympy.Expr | None) -> None:
        event, rate = rule.event, exponential_rate(time)
        repeats = isinstance(event.trigger, events.Every)
        states = sorted(time.free_symbols & self.home.keys(), key=str)
        if rate is None:
            is_zero = not states and time.xreplace(self.system.values) == 0
            if (
                is_zero
                and not repeats
                and None not in (event.modes, event.goto)
                and rule.guard is sympy.true
            ):
                rule.kind, rule.guard = "when", sympy.Eq(time, 0)
            elif not states and repeats:
                rule.kind, rule.timing = "tick", sympy.Tuple(time, time if start is None else start)
            elif not states and event.modes is None:
                rule.kind, rule.timing = "at", sympy.Tuple(time)
            return
        serials = {draw.serial for x in event.formulas() for draw in x.atoms(Draw)}
        if start is not None or any(draw.serial in serials for draw in time.atoms(Draw)):
            return
        copies = {x: self._state(rule.instance, f"{event.name}*{x}", sympy.S.Zero) for x in states}
        rule.kind, rule.timing = "hazard", rate.xreplace(copies)
        rule.latch = {copy: x for x, copy in copies.items()}
        if not repeats and (None in (event.goto, event.modes) or rule.guard is not sympy.true):
            armed = self._state(rule.instance, f"{event.name}*", sympy.S.Zero)
            rule.latch[armed] = sympy.S.One
        if rule.latch and not repeats:
            rule.timing = sympy.Piecewise(
                (rule.timing, sympy.And(*(x > 0 for x, y in rule.latch.items() if y.is_number))),
                (0, True),
            )

    def _flows(self, instance: Instance) -> None:
        aggregate, mode = instance.aggregate, self.mode(instance)
        numbers = range(len(aggregate.mode_names) or 1)

        def by_mode(values: list[sympy.Expr]) -> sympy.Expr:
            *first, last = (self.formula(instance, value) for value in values)
            return sympy.Piecewise(
                *((x, sympy.Eq(mode, k)) for k, x in enumerate(first)), (last, True)
            )

        for symbol in aggregate.states:
            state = self._renamings[instance].symbols[symbol]
            terms = [aggregate.noise(k).get(symbol, {}) for k in numbers]
            if any(terms) or any(symbol in aggregate.rates(k) for k in numbers):
                self.flows[state] = by_mode([aggregate.rates(k).get(symbol, 0) for k in numbers])
                self.noises[state] = {
                    (instance, source): by_mode([each.get(source, 0) for each in terms])
                    for source in {source for each in terms for source in each}
                }

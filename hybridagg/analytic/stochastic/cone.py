"""The part of a process that can influence some states. The rest need not be solvable."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import sympy

from ...errors import NotSolvable
from ...model.contacts import INDEX, REST
from ...model.draws import Draw
from ...model.events import After
from ...model.symbols import t
from ..forms import is_whole_power
from ..system import Connection, End
from .draws import exponential_rate
from .process import Process, Transition

FINITE = ("choice", "bernoulli")


class Cone:
    """`states`, `rules`, `channels` and the `columns` of queues are all that bear on `asked`."""

    def __init__(self, process: Process, asked: Iterable[sympy.Basic]) -> None:
        self.process = process
        self._seen: set[sympy.Symbol] = set()
        self._rules: set[Transition] = set()
        self._fields: dict[tuple[Transition, str], dict[str, sympy.Expr]] = {}
        self._sources: dict[sympy.Symbol, list[sympy.Expr]] = {}
        self.columns: dict[sympy.Symbol, list[sympy.Symbol]] = {}
        self._open = list(asked)
        while self._open:
            self._follow(self._open.pop())
        self.states = [x for x in process.initial if x in self._seen]
        self.signals = {x: place for x, place in process.signals.items() if x in self._seen}
        self.rules = [self._trimmed(rule) for rule in process.rules if rule in self._rules]
        heard = {rule.contact for rule in self.rules}
        self.channels = [each for each in process.system.channels if each.target in heard]
        self.readings = {x: y for x, y in process.readings.items() if x in self._seen}
        for (queue, _), column in process.columns.items():
            if column in self._seen:
                self.columns[queue].append(column)
        self._find_times()

    def _find_times(self) -> None:
        """Times are read off clocks: `t`, a flow that runs on, or a counter of tickets."""
        process, columns = self.process, [x for each in self.columns.values() for x in each]
        stored = [value for x in columns for value in self._sources[x]]
        self.clocks: dict[sympy.Symbol, int] = {t: 1} if t in self._seen else {}
        """With the direction of each."""
        for x in (x for x in self.states if any(value.has(x) for value in stored)):
            steps = {rule.jump[x] - x for rule in self.rules if x in rule.jump}
            if x in process.flows:
                if not (steps or process.noises[x] or process.flows[x].has(*process.flows)):
                    self.clocks[x] = 1
            elif steps in ({1}, {-1}) and not any(rule.guard.has(x) for rule in self.rules):
                self.clocks |= (
                    {x: int(*steps)} if all(y in (x, -x) for y in stored if y.has(x)) else {}
                )
        self.counters = self.clocks.keys() - process.flows.keys() - {t}
        self.valued = self._fed_by({*self.clocks, *self.columns, *columns})
        """All that holds entries or times, or is made from them."""
        free = set(self.states) - self.valued if self.valued else self._seen
        values = [value for x in self._seen - free for value in self._sources[x]]
        self.timers = {
            x for value in values for x in value.atoms(Draw) if exponential_rate(x) is not None
        }
        hazards = [rule for rule in self.rules if rule.kind == "hazard"]
        rates = {rule.path: (rule.timing, rule.guard) for rule in hazards}
        rates |= {
            x.name: (process.flows[x], *process.noises[x].values())
            for x in self.states
            if x in process.flows
        }
        for name, formulas in rates.items():
            if sympy.Tuple(*formulas).has(t):
                raise NotSolvable(f"the rate of {name!r} depends on the time itself.")

    def _fed_by(self, found: set[sympy.Symbol]) -> set[sympy.Symbol]:
        while more := {
            x
            for x, values in self._sources.items()
            if x not in found and any(value.free_symbols & found for value in values)
        }:
            found |= more
        return found

    def all_but(self, state: sympy.Symbol) -> list[sympy.Symbol]:
        """What to ask for, to follow the same states and columns without this one."""
        return [x for x in self._sources if x is not state]

    def fluid(self) -> set[sympy.Symbol]:
        """The states that can take a continuum of values, or any value in one jump."""
        found = {x for x in self.states if x in self.process.flows}
        spread = {x for x, values in self._sources.items() if any(map(_spreads, values))}
        return (self._fed_by(found | spread) - self.valued | found) - self.clocks.keys()

    def control(self, *formulas: sympy.Basic) -> set[sympy.Symbol]:
        """The states that must be known exactly: those that the rest is no polynomial in."""
        process, found = self.process, set(self.valued)
        found |= {
            y
            for x in self.clocks.keys() & process.flows.keys()
            for y in process.flows[x].free_symbols
        }
        polynomials = [*formulas, *(x for values in self._sources.values() for x in values)]
        for rule in self.rules:
            found |= rule.guard.free_symbols | rule.latch.keys()
            polynomials += [rule.timing] * (rule.kind == "hazard")
        for state in self.states:
            noise = process.noises.get(state, {}).values()
            polynomials += [process.flows.get(state, sympy.S.Zero)]
            polynomials += [a * b for a in noise for b in noise]
            found |= {state} if getattr(process.own.get(state), "role", "") == "mode" else set()
        for formula in polynomials:
            found |= _beyond_polynomial(formula)
        found &= self._sources.keys()
        while more := {
            x for y in found for value in self._sources[y] for x in value.free_symbols
        } & (self._sources.keys() - found):
            found |= more
        return found & set(self.states)

    def is_tally(self, state: sympy.Symbol) -> bool:
        """Whether a state only adds things up, while nothing reads it."""
        reads = [x for rule in self.rules for x in (rule.guard, rule.timing)]
        reads += [x for y, values in self._sources.items() if y is not state for x in values]
        reads += [self.process.flows.get(x, sympy.S.Zero) for x in self.states]
        reads += [s for x in self.states for s in self.process.noises.get(x, {}).values()]
        reads += [rule.jump[state] - state for rule in self.rules if state in rule.jump]
        return not any(formula.has(state) for formula in reads)

    def _read(self, *formulas: sympy.Basic) -> None:
        self._open += [x for formula in formulas for x in sympy.ordered(formula.free_symbols)]

    def _source(self, symbol: sympy.Symbol, value: sympy.Expr) -> None:
        self._sources.setdefault(symbol, []).append(value)
        self._read(value)

    def _follow(self, symbol: sympy.Symbol) -> None:
        process = self.process
        if symbol in process.obstacles:
            raise NotSolvable(f"{process.obstacles[symbol]}.")
        if symbol in self._seen or symbol in process.system.values:
            return
        self._seen.add(symbol)
        self._sources[symbol] = []
        if symbol in process.signals:
            self._receive(symbol, *process.signals[symbol])
            return
        if symbol in process.readings:
            queue, column, _, where, values = process.readings[symbol]
            self._source(symbol, sympy.Tuple(queue, column or queue, where, *values))
        elif symbol in process.keys or symbol in process.columns.values():
            self._store(symbol)
        if symbol not in process.initial:
            return
        self._source(symbol, process.initial[symbol])
        if symbol in process.flows:
            self._read(process.flows[symbol], *process.noises[symbol].values())
        for rule in process.rules:
            for changes in (rule.jump, rule.latch):
                if changes and symbol in changes:
                    self._source(symbol, changes[symbol])
                    self._include(rule)

    def _store(self, symbol: sympy.Symbol) -> None:
        """A queue depends on all that moves its entries, and a column on what is put in it."""
        process = self.process
        queue = next((x for (x, _), column in process.columns.items() if column is symbol), symbol)
        self.columns.setdefault(queue, [])
        self._read(queue, *process.keys[queue])
        for rule, change in ((x, y) for x in process.rules for y in x.event.changes):
            who, asked = rule.instance, [] if symbol is queue else [symbol]
            if process.queues[who, change.queue.name] is queue:
                steps = change.pushes if asked else change.steps
                values = [x for step in steps for x in process.operands(who, change, step, asked)]
                moving = [process.formula(who, x) for x in (change.taken, change.queue.length)]
                for value in values if asked else values + moving:
                    self._source(symbol, value)

    def _senders(self, contact: End) -> list[tuple[Connection, Transition]]:
        return [
            (channel, rule)
            for channel in self.process.feeds.get(contact, ())
            for rule in self.process.rules
            if rule.instance is channel.source.instance and channel.source.contact in rule.emit
        ]

    def _receive(self, symbol: sympy.Symbol, contact: End, field: str) -> None:
        for channel, rule in self._senders(contact) if field != INDEX else ():
            output = channel.source.contact
            if field in channel.attach:
                continue
            if field in rule.emit[output]:
                value = rule.emit[output][field]
            else:
                item = next(x for y, x in rule.event.emit.items() if y.name == output)
                if REST not in item:
                    raise NotSolvable(f"{rule.path!r} sends no field {field!r}.")
                value = self.process.formula(rule.instance, item[REST].sibling(field))
            self._fields.setdefault((rule, output), {})[field] = value
            self._source(symbol, value)

    def _include(self, rule: Transition) -> None:
        if rule in self._rules:
            return
        if rule.kind == "other" or rule.timing.has(Draw):
            timed = hasattr(rule.event.trigger, "period") or isinstance(rule.event.trigger, After)
            reason = "has a time that is not plainly exponential" if timed else "is not Markovian"
            raise NotSolvable(f"the event {rule.path!r} {reason}.")
        self._rules.add(rule)
        self._read(rule.guard, rule.timing)
        if rule.event.modes is not None:
            self._open.append(self.process.mode(rule.instance))
        if rule.contact is None:
            return
        for channel, sender in self._senders(rule.contact):
            if channel.delay != 0:
                raise NotSolvable(f"the signals that reach {rule.path!r} are delayed.")
            self._fields.setdefault((sender, channel.source.contact), {})
            self._include(sender)
        # An earlier rule for the same input takes signals away from this one.
        for other in self.process.rules[: self.process.rules.index(rule)]:
            if other.contact == rule.contact:
                self._include(other)

    def _trimmed(self, rule: Transition) -> Transition:
        return replace(
            rule,
            jump={x: value for x, value in rule.jump.items() if x in self._seen},
            emit={x: self._fields[rule, x] for x in rule.emit if (rule, x) in self._fields},
        )


def _spreads(value: sympy.Expr) -> bool:
    if isinstance(value, Draw) and value.law not in FINITE:
        return True
    return not isinstance(value, sympy.Rel) and any(map(_spreads, value.args))


def _beyond_polynomial(formula: sympy.Basic) -> set[sympy.Symbol]:
    if formula.is_Atom:
        return set()
    parts = formula.args
    if isinstance(formula, sympy.Piecewise):
        parts = [x for pair in formula.args for x in pair]
    elif isinstance(formula, Draw) and formula.law == "choice":
        half = len(formula.parameters) // 2
        chances = sympy.Tuple(*formula.parameters[half:]).free_symbols
        return chances.union(*map(_beyond_polynomial, formula.parameters[:half]))
    elif isinstance(formula, Draw):
        if formula.law == "bernoulli":
            return formula.free_symbols
    elif not (formula.is_Add or formula.is_Mul or is_whole_power(formula)):
        return formula.free_symbols
    return set().union(*map(_beyond_polynomial, parts))

"""An instance of an aggregate in a run, with its formulas exact and its continuous links put in."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy
from sympy.utilities.iterables import connected_components

from ...errors import ModelError, NotSolvable
from ...model.contacts import REST, Item
from ...model.draws import Draw
from ...model.events import After, At, AtRate, Crossing, Event, Every, When
from ...model.held import Call
from ...model.python import Table
from ...model.queues import Push
from ...model.symbols import t
from ..system import Instance, System, exact
from .solutions import Rates
from .switches import normal


@lru_cache(20_000)
def checked(formula: Any) -> Any:
    for draw in formula.atoms(Draw):
        raise NotSolvable(
            f"the model is random: it draws {draw}. Try stationary or transient, or simulate."
        )
    for call in formula.atoms(Call):
        if not isinstance(call.args[0].value, Table):
            raise NotSolvable(f"the analysis cannot see inside the Python function in {call}.")
    return exact(formula)


class Member:
    """Members that links fuse share one state, so each has symbols of its own."""

    def __init__(self, instance: Instance, fused: bool) -> None:
        self.instance, self.aggregate, self.fused = instance, instance.aggregate, fused
        self.links: dict[Any, tuple[Member, sympy.Expr]] = {}
        self.symbols: dict[Any, Any] = {t: t}
        """What stands in the state for each symbol of the aggregate."""
        self._linking: set[Any] = set()
        self._rates: dict[int, Rates] = {}

    def own(self, formula: Any) -> Any:
        if formula in self.symbols:
            return self.symbols[formula]
        formula = checked(formula)
        for symbol in formula.free_symbols - self.symbols.keys():
            self.symbols[symbol] = self._stand_in(symbol)
        return formula.xreplace(self.symbols) if self.fused else formula

    def _stand_in(self, symbol: Any) -> Any:
        path = self.instance.path_of(symbol.name)
        if symbol not in self.links:
            return sympy.Dummy(path, real=True) if self.fused else symbol
        if symbol in self._linking:
            raise ModelError(f"the continuous input {path!r} is in an algebraic loop.")
        self._linking.add(symbol)
        source, value = self.links[symbol]
        return source.own(value)

    def rates(self, mode: int) -> Rates:
        if mode not in self._rates:
            if self.aggregate.noise(mode):
                raise NotSolvable(f"the flow of {self.aggregate.name!r} has noise, so is random.")
            declared = self.aggregate.rates(mode).items()
            self._rates[mode] = tuple((self.own(x), self.own(rate)) for x, rate in declared)
        return self._rates[mode]

    def shown(self) -> dict[str, Any]:
        """The formula of each path that a run reports, but for the mode."""
        aggregate = self.aggregate
        named = {x.name: x for x in (*aggregate.states, *aggregate.held)} | aggregate.definitions
        named |= {name: queue.length for name, queue in aggregate.queues.items()}
        named |= {name: y.value for name, y in aggregate.outputs.items() if y.value is not None}
        return {self.instance.path_of(name): self.own(x) for name, x in named.items()}

    def event(self, event: Event) -> Event:
        """In this member's symbols. The condition of a `when` takes in its `only_if`."""
        path = self.instance.path_of(event.name)
        if event.do is not None:
            raise NotSolvable(f"the analysis cannot see inside do= of {path!r}.")
        only_if, trigger = self.own(event.only_if), event.trigger
        match trigger:
            case AtRate():
                raise NotSolvable(
                    f"{path!r} fires at random. Try stationary or transient, or simulate."
                )
            case When(condition):
                trigger, only_if = When(normal(self.own(condition) & only_if)), sympy.true
            case Crossing(expr, direction):
                trigger = Crossing(self.own(expr), direction)
            case At(times):
                trigger = At(tuple(self.own(sympy.S(time)) for time in times))
            case Every(period, start):
                trigger = Every(self.own(period), None if start is None else self.own(start))
            case After(delay):
                trigger = After(self.own(delay))
        changes = [replace(x, steps=tuple(map(self._step, x.steps))) for x in event.changes]
        return replace(
            event,
            trigger=trigger,
            only_if=only_if,
            jump={self.own(x): self.own(value) for x, value in event.jump.items()},
            changes=tuple(changes),
            emit={output: self._item(item) for output, item in event.emit.items()},
            goto=None if event.goto is None else self.own(event.goto),
        )

    def _step(self, step: Push | None) -> Push | None:
        if step is None:
            return None
        return Push(self._item(step.item), None if step.key is None else self.own(step.key))

    def _item(self, item: Item) -> Item:
        return {name: x if name == REST else self.own(x) for name, x in item.items()}


def groups(system: System) -> list[list[Member]]:
    """The members, in the sets that continuous links fuse."""
    links = []
    for source, target, *_ in system.channels:
        if source.instance and target.instance:
            value = source.instance.aggregate.outputs[source.contact].value
            if value is not None:
                links.append((source.instance, target.instance, target.contact, value))
    fused = {instance for link in links for instance in link[:2]}
    members = {each: Member(each, each in fused) for each in system.instances}
    for sender, receiver, contact, value in links:
        members[receiver].links[receiver.aggregate.inputs[contact]] = members[sender], value
    place = {each: k for k, each in enumerate(system.instances)}
    sets = connected_components((system.instances, [link[:2] for link in links]))
    return [[members[each] for each in sorted(one, key=place.__getitem__)] for one in sets]

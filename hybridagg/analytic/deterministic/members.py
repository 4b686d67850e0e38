"""An instance of an aggregate in a run, with its formulas exact and its continuous links put in."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy

from ...errors import NotSolvable
from ...model.contacts import REST, Item, OutputField
from ...model.draws import Draw
from ...model.events import After, At, AtRate, Becomes, Crossing, Event, Every, When
from ...model.held import Call
from ...model.numbers import as_expression
from ...model.past import Past
from ...model.python import Table
from ...model.queues import Insertion, Removal, keys_of
from ...model.symbols import ID
from ...model.sympy_internals import connected_components
from ..renaming import Renaming, link
from ..system import Instance, System, exact
from .lags import Lag
from .solutions import Rates
from .switches import Branches, chosen, normal
from .values import ONE, Ledger, State, Value


@lru_cache(20_000)
def checked(formula: sympy.Basic) -> sympy.Basic:
    for draw in formula.atoms(Draw):
        raise NotSolvable(
            f"the model is random: it draws {draw}. Try stationary or transient, or simulate."
        )
    for call in formula.atoms(Call):
        if not isinstance(call.args[0].value, Table):
            raise NotSolvable(f"the analysis cannot see inside the Python function in {call}.")
    return exact(formula)


class Measured(NamedTuple):
    formula: sympy.Expr
    stat: str
    is_blended: bool
    """While sliding. A condition or an extreme counts as written."""


class ExactInstance(Renaming):
    """Instances that links fuse share one state, so each of those has symbols of its own."""

    def __init__(self, instance: Instance, fused: bool, integrates: bool = False) -> None:
        super().__init__(instance, checked, self._dummy if fused else lambda symbol: symbol)
        self.aggregate = instance.aggregate
        self._rates: dict[int, Rates] = {}
        self.is_fused, self._integrates = fused, integrates
        self.lags: dict[tuple[sympy.Expr, ...], Lag] = {}
        self.origin, self.id = instance, 0
        """Whose channels it has. For a member of a population, that is the prototype."""
        self.alive = sympy.Dummy(instance.path_of("*alive"))
        """In the state for as long as the instance is there."""
        self.first: State = {}
        self.last: State | None = None
        """The states of its unit as it came, and as it left."""

    def own(self, formula: sympy.Basic) -> sympy.Basic:
        found = super().own(formula)
        return found.replace(Past, self._lag) if found.args and found.has(Past) else found

    def _lag(self, *args: sympy.Expr) -> sympy.Expr:
        if not self._integrates:
            raise NotSolvable("ha.past and delayed links have no closed form. verify takes them.")
        if args not in self.lags:
            self.lags[args] = Lag(*args)
        return self.lags[args].formula

    def _dummy(self, symbol: sympy.Symbol) -> sympy.Dummy:
        return sympy.Dummy(self.instance.path_of(symbol.name), real=True)

    def initial_state(self, ledger: Ledger, given: dict[str, Value]) -> State:
        """`given` is what a birth sets, by name. Later declarations may read that."""
        known = Branches({x: Value.of(x, ledger.point) for x in ledger.values}, ledger)
        state = {self.own(x.length): Value.of(0) for x in self.aggregate.queues.values()}
        for x, formula in (self.instance.bound | self.instance.initial).items():
            if x not in self.links:
                is_given = x.name in given and x.role != "mode"
                value = given[x.name] if is_given else known.value(checked(formula))
                state[self.own(x)] = value
                if self.aggregate.is_prototype:
                    known.state[x] = value
        return state | {self.alive: ONE}

    def rates(self, mode: int) -> Rates:
        if mode not in self._rates:
            if self.aggregate.noise(mode):
                raise NotSolvable(f"the flow of {self.aggregate.name!r} has noise, so is random.")
            declared = self.aggregate.rates(mode).items()
            self._rates[mode] = tuple((self.own(x), self.own(rate)) for x, rate in declared)
        return self._rates[mode]

    @cached_property
    def shown(self) -> dict[str, sympy.Expr]:
        """The formula of each path that a run reports, but for the mode."""
        aggregate = self.aggregate
        named = {x.name: x for x in (*aggregate.states, *aggregate.held)} | aggregate.definitions
        named |= {name: queue.length for name, queue in aggregate.queues.items()}
        named |= {name: y.value for name, y in aggregate.outputs.items() if y.value is not None}
        return {self.instance.path_of(name): self.own(x) for name, x in named.items()}

    @cached_property
    def measured(self) -> dict[str, Measured]:
        """The measures over time, by path."""
        return {
            self.instance.path_of(name): Measured(
                self.own(as_expression(what, name)),
                stat,
                isinstance(what, sympy.Expr) and stat not in ("min", "max"),
            )
            for name, (what, stat) in self.aggregate.plain_measures().items()
            if not isinstance(what, OutputField)
        }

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
            case Becomes(condition):
                trigger = replace(trigger, condition=normal(self.own(condition)))
            case Crossing(expr, direction):
                trigger = Crossing(self.own(expr), direction)
            case At(times):
                trigger = At(tuple(self.own(sympy.S(time)) for time in times))
            case Every(period, start):
                trigger = Every(self.own(period), None if start is None else self.own(start))
            case After(delay):
                trigger = After(self.own(delay))
        changes = [
            replace(x, steps=tuple(map(self._step, x.steps)), taken=self.own(x.taken))
            for x in event.changes
        ]
        return replace(
            event,
            trigger=trigger,
            only_if=only_if,
            jump={self.own(x): self.own(value) for x, value in event.jump.items()},
            changes=tuple(changes),
            emit={output: self._item(item) for output, item in event.emit.items()},
            goto=None if event.goto is None else self.own(event.goto),
            delay=None if event.delay is None else self.own(event.delay),
            rank=event.rank and tuple(map(self.own, event.rank)),
        )

    def _step(self, step: Insertion | Removal | None) -> Insertion | Removal | None:
        if not isinstance(step, Insertion):
            return step
        return Insertion(self._item(step.item), sympy.Tuple(*map(self.own, keys_of(step))))

    def _item(self, item: Item) -> Item:
        return {name: x if name == REST else self.own(x) for name, x in item.items()}


class Population(ExactInstance):
    """The prototype, which never runs. In a link it stands for the sum over the living."""

    def __init__(self, instance: Instance, fused: bool, integrates: bool) -> None:
        super().__init__(instance, fused, integrates)
        self.members: list[ExactInstance] = []
        """All that ever lived, by id."""

    def own(self, formula: sympy.Basic) -> sympy.Basic:
        return chosen(f"sum({formula})", self._total, formula)

    def _total(self, branches: Branches, formula: sympy.Expr) -> sympy.Expr:
        return sympy.Add(*(x.own(formula) for x in self.members if x.alive in branches.state))

    def new_member(self) -> ExactInstance:
        number = len(self.members)
        bound = {x: sympy.S(number) if x.name == ID else y for x, y in self.instance.bound.items()}
        instance = replace(self.instance, path=f"{self.instance.path}[{number}]", bound=bound)
        member = ExactInstance(instance, self.is_fused, self._integrates)
        member.origin, member.id, member.links = self.instance, number, self.links
        self.members.append(member)
        return member


def groups(system: System, integrates: bool) -> list[list[ExactInstance]]:
    """The members, in the sets that continuous links fuse."""
    pairs = [(sender, receiver) for sender, _, receiver, _ in system.links()]
    fused = {instance for pair in pairs for instance in pair}
    members = {}
    for each in system.instances:
        kind = Population if each.aggregate.is_prototype else ExactInstance
        members[each] = kind(each, each in fused, integrates)
    link(system, members)
    place = {each: k for k, each in enumerate(system.instances)}
    sets = connected_components((system.instances, pairs))
    return [[members[each] for each in sorted(one, key=place.__getitem__)] for one in sets]

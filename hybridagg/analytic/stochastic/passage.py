"""Whether an event ever fires, and how long that takes."""

from __future__ import annotations

from typing import Any

import sympy

from ...errors import NotSolvable, unknown
from ..system import System
from .balance import leading_to, visits
from .chain import TooMany, small_or_lazy
from .cone import Cone
from .diffusion import Diffusion
from .instants import State
from .process import Process
from .results import Result

MOST_STATES = 20_000


class FirstPassage(Result):
    """Of the first firing of an event, in a run that starts at time 0 and has no `until`."""

    _title = "First passage"

    def __init__(self, system: System, event: str, deadline: float) -> None:
        super().__init__(Process(system, may_stop=True), deadline)
        process = self._process
        rules = {rule.path: rule for rule in process.rules}
        if event not in rules:
            raise unknown("event", event, rules, repr(system.model.name))
        fired = process.flag("fired", [rules[event]])
        stopped = process.flag("stopped", [rule for rule in process.rules if rule.event.stop])
        cone = Cone(process, [fired, stopped])
        is_noisy = any(process.noises.get(x) for x in cone.states)
        self._way = (Diffusion if is_noisy else _Absorption)(cone, fired, stopped)
        self.probability: sympy.Expr = self._accept((self._way.probability(), self._way.givens))
        """That the event fires at all, before another one stops the run."""

    @property
    def mean(self) -> sympy.Expr:
        """The mean time to the first firing, among the runs in which there is one."""
        if self.probability == 0:
            raise NotSolvable("the event never fires, so it has no mean time.")
        with self._timed("the mean time"):
            return self._accept((self._way.mean(), self._way.givens))

    def _summary(self) -> dict[str, sympy.Expr]:
        known = self._known(["probability", "mean"], self.__getattribute__)
        return {name: getattr(self, name) for name in known}


class _Absorption:
    """A chain that ends when either flag is set."""

    def __init__(self, cone: Cone, fired: sympy.Symbol, stopped: sympy.Symbol) -> None:
        for state in sorted(cone.fluid(), key=str):
            raise NotSolvable(
                f"the event depends on {state}, which takes a continuum of values. That is known "
                "only for one state with noise. Without chance, path gives the time."
            )
        self._fired, self._stopped = map(cone.states.index, (fired, stopped))
        self.chain = small_or_lazy(cone, set(cone.states), MOST_STATES, self._goes_on)
        self.givens = self.chain.instants.givens
        if self.chain.resets:
            raise NotSolvable(f"{self.chain.instants.ats[0].rule.path!r} has a fixed time.")
        self._ends: dict[int, Any] = {}
        try:
            self.chain.grow(self._escapes)
        except TooMany as error:
            raise NotSolvable(f"{error} It may wander off, and the event never fire.") from None

    def _goes_on(self, origin: State, _: State = ()) -> bool:
        return not origin or not (origin[self._fired] or origin[self._stopped])

    def _escapes(self) -> dict[int, float]:
        """The chance of each open state, beside that of the event, which may be far smaller."""
        chain = self.chain
        self._hits = {i for i, state in enumerate(chain.states) if state[self._fired]}
        inner = [i for i in range(len(chain.states)) if i not in chain.open]
        pairs = [(i, j) for i in inner for j, _, _ in chain.edges[i]]
        alive = leading_to(self._hits | chain.open, pairs) - self._hits - chain.open
        self._places = {i: k + 1 for k, i in enumerate(sorted(alive))}
        self._stays, self._ends = self._spread([(i, p) for i, p, _ in chain.start])
        chance = float(self.givens.number(self.probability())) if chain.open else 0.0
        return {i: float(self._ends.get(i, 0)) / chance for i in chain.open} if chance else {}

    def _spread(self, entering: list[tuple[int, Any]]) -> tuple[list[Any], dict[int, Any]]:
        """The time in each state that is alive, and what arrives at each of the others."""
        places, edges = self._places, self.chain.edges
        rates = [(k, places.get(j, 0), rate) for i, k in places.items() for j, rate, _ in edges[i]]
        rates += [(0, places.get(i, 0), weight) for i, weight in entering]
        stays = visits(len(places) + 1, rates, self.givens)
        ends: dict[int, Any] = {}
        moved = [(j, stays[k] * rate) for i, k in places.items() for j, rate, _ in edges[i]]
        for j, flux in (x for x in entering + moved if x[0] not in places):
            ends[j] = ends.get(j, 0) + flux
        return stays, ends

    def probability(self) -> sympy.Expr:
        return sympy.Add(*(x for i, x in self._ends.items() if i in self._hits))

    def mean(self) -> sympy.Expr:
        """Each moment in a state counts by the chance that the event follows it."""
        chain, chance = self.chain, self.probability()
        if self._places.keys() | self._hits >= set(range(len(chain.states))):
            total = sympy.Add(*self._stays[1:])
        else:
            ends = self._spread([(i, self._stays[k]) for i, k in self._places.items()])[1]
            total = sympy.Add(*(x for i, x in ends.items() if i in self._hits))
        if chain.period is not None:
            at_once = sum(p for i, p, _ in chain.start if i in self._hits)
            total += (chain.first_tick - chain.period) * (chance - at_once)
        return total / chance

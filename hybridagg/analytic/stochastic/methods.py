"""Which method answers a question: tried in turn, on the part of the model that bears on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from . import ages
from .chain import LARGE, SMALL, Chain, TooMany, leaving, small_or_lazy
from .cone import Cone
from .course import Course
from .density import Density
from .draws import expectation
from .givens import Givens, Unstable
from .instants import Instants, State
from .laws import BirthDeathLaw, likely_law
from .process import Process
from .steady import MomentLaw
from .times import Time

FAR = 1000
"""A count that goes further is followed in time only as far as it is likely to."""
Answer = tuple[sympy.Expr, Givens]


class Methods:
    """For the long run, or else for the course in time."""

    def __init__(self, process: Process, stationary: bool, deadline: float) -> None:
        self.process, self.stationary, self._deadline = process, stationary, deadline
        self._solved: dict[Any, Any] = {}

    def mean(self, formula: sympy.Expr) -> Answer:
        cone = self._cone(formula)

        def mean(law: Any) -> sympy.Expr:
            value = law.instants.evaluator.compile(formula)
            return law.mean(lambda state: _known(value(law.instants.values(state)), formula))

        return self._first(cone, cone.control(formula), mean)

    def growth(self, tally: Any, *others: Any) -> Answer:
        """The long-run rate of a state that only adds things up. `others` will be asked for too."""
        tallies = {tally, *others}
        whole, cone = self._cone(sympy.Tuple(*tallies)), self._cone(tally)
        if not cone.is_tally(tally):
            raise NotSolvable(f"{tally} does not only add things up.")
        flow = self.process.flows.get(tally, sympy.S.Zero)
        if whole.valued and flow == 0:
            followed = next(self._partitions(whole, whole.control() - tallies))
            if followed | tallies == set(whole.states):
                found = self._remembered(
                    whole, lambda: likely_law(small_or_lazy(whole, followed, traces=True))
                )
                return ages.growth(found, tally), found.instants.givens

        def mean(law: Any) -> sympy.Expr:
            own = law.instants
            full = Instants(cone, set(own.discrete), own.evaluator.numeric, givens=own.givens)
            slot, drift = full.evaluator.slots[tally], full.evaluator.compile(flow)

            def value(state: State) -> Any:
                gains = [rate * (after[slot] - tally) for rate, after in leaving(full, state)]
                total = expectation(_known(sum(gains, drift(full.values(state))), tally))
                own.evaluator.threshold = max(own.evaluator.threshold, full.evaluator.threshold)
                return total

            Chain(full, 0, lambda origin, state: False)  # refuses clocks that do not agree
            return law.mean(value)

        return self._first(Cone(self.process, cone.all_but(tally)), cone.control(), mean)

    def density(self, formula: sympy.Basic) -> Density:
        cone = self._cone(formula)
        discrete = set(cone.states) - cone.fluid()
        return Density(Chain(Instants(cone, discrete), SMALL))

    def _cone(self, formula: sympy.Basic) -> Cone:
        key = frozenset(formula.free_symbols)
        if t in key:
            raise NotSolvable(f"{formula} depends on the time itself.")
        if key not in self._solved:
            self._solved[key] = Cone(self.process, key)
        return self._solved[key]

    def _first(
        self, cone: Cone, control: set[sympy.Symbol], ask: Callable[[Any], sympy.Expr]
    ) -> Answer:
        reasons = []
        for discrete in self._partitions(cone, control):
            key = tuple(cone.states), frozenset(discrete | cone.valued)
            try:
                law = self._remembered(key, partial(self._law, cone, discrete))
                return ask(law), law.instants.givens
            except Unstable:
                raise
            except NotSolvable as error:
                reasons.append(str(error))
        raise NotSolvable(" Also, ".join(dict.fromkeys(reasons)))

    def _partitions(self, cone: Cone, control: set[sympy.Symbol]) -> Iterator[set[sympy.Symbol]]:
        """The states to follow by value: first as few as possible, and then all that can be."""
        fluid = cone.fluid()
        for state in sorted(control & fluid, key=str):
            raise NotSolvable(
                f"{state} takes a continuum of values, and is read in a condition or in a formula "
                "that is no polynomial."
            )
        least, most = control & set(cone.states), set(cone.states) - fluid
        yield least
        if most != least:
            for state in sorted(most - least, key=str):
                moved = any(state in rule.jump for rule in cone.rules)
                if moved and cone.is_tally(state) and (self.stationary or len(most) == 1):
                    raise NotSolvable(f"{state} only adds things up, and nothing brings it back.")
            yield most

    def _remembered(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self._solved:
            try:
                self._solved[key] = make()
            except NotSolvable as error:
                self._solved[key] = error
        if isinstance(self._solved[key], NotSolvable):
            raise self._solved[key]
        return self._solved[key]

    def _law(self, cone: Cone, discrete: set[sympy.Symbol]) -> Any:
        free = len(discrete) < len(cone.states)
        if free:
            chain = Chain(Instants(cone, discrete), SMALL)
        elif cone.valued:
            chain = small_or_lazy(cone, discrete)
        else:
            for most in (
                SMALL,
                30 * SMALL,
                LARGE,
            ):  # a count may have to go far to show its pattern
                try:
                    chain = Chain(Instants(cone, discrete, most > SMALL), most)
                    break
                except TooMany as error:
                    if most == LARGE:
                        raise
                    if self.stationary and (law := self._birth_death(cone, error.last)):
                        return law
                    if not self.stationary and most > SMALL and max(map(abs, error.last)) > FAR:
                        chain = Chain(Instants(cone, discrete, True), LARGE, lazy=True)
                        break
        if not self.stationary:
            return Course(chain, self._deadline)
        return MomentLaw(chain) if free else likely_law(chain)

    def _birth_death(self, cone: Cone, far: State) -> BirthDeathLaw | None:
        try:
            return BirthDeathLaw(Instants(cone, set(cone.states)), far)
        except Unstable:
            raise
        except NotSolvable:
            return None


def _known(value: Any, formula: sympy.Expr) -> Any:
    if type(value) is Time:
        raise NotSolvable(f"{formula} is a time or a ticket, whose value the chain does not keep.")
    return value

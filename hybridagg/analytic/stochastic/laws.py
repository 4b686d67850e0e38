"""The stationary laws of chains: finite ones, and birth-death chains without end."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import sympy

from ...errors import NotSolvable
from .balance import exact_weights, float_weights, summed
from .chain import Chain, leaving
from .evaluator import LEVEL
from .instants import Instants, State
from .levels import MOST_LEVELS, Tail

Observable = Callable[[State], Any]


class FiniteLaw:
    """`members` are the numbers of the states of the closed class, and `weights` go with them."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.instants = chain, chain.instants
        if chain.resets:
            raise NotSolvable(f"{self.instants.ats[0].rule.path!r} is timed. Use transient().")
        self.members = chain.closed_class()
        place = {i: k for k, i in enumerate(self.members)}
        rates = summed(
            (k, place[j], rate) for i, k in place.items() for j, rate, _ in chain.edges[i]
        )
        if self.instants.evaluator.numeric:
            self.weights = float_weights(len(place), rates).tolist()
        else:
            self.weights = exact_weights(len(place), rates, self.instants.givens)

    def weighted(self, value: Observable) -> sympy.Expr:
        states = self.chain.states
        terms = [value(states[i]) * w for i, w in zip(self.members, self.weights, strict=True)]
        return sympy.sympify(sum(terms)) if self.instants.evaluator.numeric else sympy.Add(*terms)

    def mean(self, value: Observable) -> sympy.Expr:
        return self.weighted(value) / self.weighted(lambda state: 1)


def likely_law(chain: Chain) -> FiniteLaw:
    """Without the states of a lazy chain that are too rare to matter."""

    def chances() -> dict[int, float]:
        with contextlib.suppress(NotSolvable):  # classes that seem apart may join further on
            law = FiniteLaw(chain)
            return dict(zip(law.members, law.weights, strict=True))
        return {}

    if chain.open:
        chain.grow(chances)
    return FiniteLaw(chain)


class BirthDeathLaw:
    """A chain that, above some level of one count, only moves that count up and down by one.

    The finite part below may have any shape. Cutting off the rest leaves its weights as they are,
    since every excursion comes back to the state that it left from. A count that has no lower
    bound, instead of no upper one, has its negative for its level.
    """

    def __init__(self, instants: Instants, far: State) -> None:
        self.instants, self._far = instants, far
        self._slot = slot = max(range(len(far)), key=lambda k: abs(far[k]))
        self._way = way = -1 if far[slot] < 0 else 1
        name = repr(instants.discrete[slot].name)
        refusal = NotSolvable(f"{name} is not the count of a birth-death chain.")
        instants.evaluator.threshold = 0
        rates = dict.fromkeys((1, 0, -1), sympy.S.Zero)
        for rate, after in leaving(instants, self._at(LEVEL)):
            step = way * after[slot] - LEVEL
            if step not in rates or after[: len(far)] != self._at(way * after[slot]):
                raise refusal
            self._stays_positive(sympy.sympify(rate), refusal)
            rates[step] += rate
        top = instants.evaluator.threshold + 1
        if rates[1] == 0 or top > MOST_LEVELS or far[slot] != int(far[slot]):
            raise refusal
        top = max(top, *(int(way * state[slot]) for _, state in instants.starts()))

        def keep(origin: State, state: State) -> bool:
            if way * state[slot] > top and origin != self._at(top):
                raise refusal
            return way * state[slot] <= top

        # The head may still be settling into the tail's pattern just above the threshold.
        for attempt in range(4):
            try:
                head = Chain(instants, 2 * MOST_LEVELS, keep)
                break
            except NotSolvable as error:
                if error is not refusal or attempt == 3:
                    raise
                top += 1
        if self._at(top) not in head.states:
            raise refusal
        if rates[-1] == 0:
            raise NotSolvable(
                f"{name} only {'grows' if way > 0 else 'falls'}, so it has no stationary law."
            )
        self._head = FiniteLaw(head)
        self._joint = self._head.weighted(lambda state: int(state == self._at(top)))
        if self._joint == 0:
            raise NotSolvable(f"{name} is absorbed, or else may grow for ever.")
        ratio = (rates[1] / rates[-1].subs(LEVEL, LEVEL + 1)).xreplace(instants.givens.pins)
        self._tail = Tail(top, ratio, instants.givens, name)

    def mean(self, value: Observable) -> sympy.Expr:
        return self._weighted(value) / self._weighted(lambda state: 1)

    def _weighted(self, value: Observable) -> sympy.Expr:
        tail = self._tail.total(lambda level: value(self._at(level)), self.instants.evaluator)
        shared = value(self._at(self._tail.first))
        return self._head.weighted(value) + self._joint * (tail - shared)

    def _at(self, level: Any) -> State:
        return (*self._far[: self._slot], self._way * level, *self._far[self._slot + 1 :])

    def _stays_positive(self, rate: sympy.Expr, refusal: NotSolvable) -> None:
        """Raise the threshold beyond the zeros of a rate."""
        givens, evaluator = self.instants.givens, self.instants.evaluator
        if not rate.is_rational_function(LEVEL):
            raise refusal
        for part in sympy.fraction(sympy.together(rate)):
            coefficients = sympy.Poly(part, LEVEL).shift(evaluator.threshold).all_coeffs()
            if len({givens.peek(x) for x in coefficients} - {0}) > 1:
                part = sympy.factor(part).as_independent(LEVEL, as_Add=False)[1]
                evaluator.sign(part)
            else:
                for coefficient in coefficients:
                    givens.sign(coefficient)
        if givens.peek(rate.subs(LEVEL, evaluator.threshold + 1)) <= 0:
            raise refusal

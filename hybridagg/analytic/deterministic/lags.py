"""`ha.past`, by the method of steps."""

from __future__ import annotations

import bisect
import weakref
from fractions import Fraction
from functools import lru_cache
from typing import TYPE_CHECKING

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from .arithmetic import Number
from .motion import LocalMotion
from .switches import Branches, chosen
from .values import Value, derive

if TYPE_CHECKING:
    from .steps import Step

PIECE = "*piece"


class Lag:
    """Each step reads one earlier step, whose number is in the state; -1 is before the run.

    So a step ends wherever the one that it reads did, and every kink is met again.
    """

    def __init__(self, expr: sympy.Expr, delay: sympy.Expr, before: sympy.Expr = None) -> None:
        self.expr, self.delay = expr, delay
        self.steps: list[Step] = []
        self.piece, self._from, self._to, self._first = (sympy.Dummy(PIECE) for _ in range(4))
        self._before = self._first if before is None else before.xreplace({t: t - delay})
        self._recall = lru_cache(200)(self._derivative)
        members = {
            "is_real": True,
            "numeric": weakref.proxy(self._recall),  # SymPy's caches would keep the run alive
            "fdiff": lambda echo, _: echo.func(echo.args[0] + 1, *echo.args[1:]),
        }
        self._echo = type("past", (sympy.Function,), members)(0, self.piece, t - delay)
        self.formula = chosen(f"past({expr})", self._branch)

    def follow(self, branches: Branches) -> None:
        """Put into the state which step is read from now on, and the times that it spans."""
        state, compare = branches.state, branches.ledger.compare
        if self._first not in state:
            state[self._first] = branches.value(self.expr)
        then = branches.smooth(t - self.delay)
        time = derive(then, state)
        begun = bisect.bisect(self.steps, 0, key=lambda step: compare(step.start, time))
        for k in (begun, begun - 1):  # the earlier one, if a growing delay turns back at their join
            state[self.piece] = Value(Fraction(k - 1))
            state[self._from] = self.steps[k - 1].start if k else time
            state[self._to] = self.steps[k].start if k < len(self.steps) else state[t]
            if not k or branches.side(then - self._from) >= 0:
                break

    def watch(self, motion: LocalMotion, shortest: float) -> Value | None:
        """For the end of the step that is read. Returns its time, if the delay does not flow."""
        delay, state = motion.branches.smooth(self.delay), motion.state
        if not motion.side(delay):
            return None
        length = derive(delay, state)
        if float(length.number) < shortest:
            raise NotSolvable(
                f"the delay of ha.past is {float(length.number):.3g} at t = "
                f"{float(state[t].number):g}. That is too short for the reference, whose steps "
                "are no longer than the delay."
            )
        if not motion.moves(delay):
            return state[self._to] + length
        for end in (self._to, self._from)[: 1 + (state[self.piece].number >= 0)]:
            motion.side(t - delay - end)
        return None

    def _branch(self, branches: Branches) -> sympy.Expr:
        if not branches.side(branches.smooth(self.delay)):
            return self.expr
        return self._before if branches.state[self.piece].number < 0 else self._echo

    def _derivative(self, order: Number, piece: Number, time: Number) -> Number:
        return self.steps[int(piece)].recall(self.piece, int(order), Value(time))

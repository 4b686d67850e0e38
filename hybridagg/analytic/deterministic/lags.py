"""`ha.past` with a constant delay, by the method of steps."""

from __future__ import annotations

import weakref
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from .arithmetic import Number, real
from .switches import Branches
from .values import Ledger, State, Value, derive

PIECE = "*piece"


class Lag:
    """Each step reads one earlier step, whose number is in the state; -1 is before the run.

    So a step ends wherever the one that it reads did, and every kink is met again.
    """

    def __init__(self, expr: sympy.Expr, delay: sympy.Expr, before: sympy.Expr = None) -> None:
        self.expr, self._delay, self._before = expr, delay, before
        self.piece, self._recall = sympy.Dummy(PIECE), lru_cache(200)(self._value)
        members = {
            "is_real": True,
            "numeric": weakref.proxy(self._recall),  # SymPy's caches would keep the run alive
            "fdiff": lambda echo, _: echo.func(echo.args[0] + 1, *echo.args[1:]),
        }
        self.formula = type("past", (sympy.Function,), members)(0, self.piece, t)

    def start(self, steps: list[Any], state: State, ledger: Ledger) -> None:
        self._steps, self._initial, self._ledger = steps, state, ledger
        self.delay = Branches(state, ledger).value(self._delay)
        if self.delay.number <= 0:
            raise NotSolvable(f"the delay {self._delay} of ha.past is not positive.")

    def next_time(self, state: State) -> Value | None:
        following = int(state[self.piece].number) + 1
        return self._steps[following].start + self.delay if self._steps[following:] else None

    def follow(self, state: State) -> None:
        while (time := self.next_time(state)) and self._ledger.compare(time, state[t]) <= 0:
            state[self.piece] = Value(state[self.piece].number + Fraction(1))

    def _value(self, order: Number, piece: Number, time: Number) -> Number:
        """Of a derivative."""
        then = Value(time) - self.delay
        if piece >= 0:
            return self._steps[int(piece)].recall(self.piece, int(order), then)
        if self._before is None:
            return real(
                Branches(self._initial, self._ledger).value(self.expr).number * (order == 0)
            )
        return real(derive(self._before.diff(t, int(order)), self._initial | {t: then}).number)

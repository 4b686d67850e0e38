"""The stretch of a trajectory from one special moment to the next."""

from __future__ import annotations

from functools import cached_property, lru_cache

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from .exponentials import NIL, S
from .members import ExactInstance
from .motion import LocalMotion
from .roots import NoClosedZero, bracketed_zero, closed_zero, unknown_form
from .solutions import Solution, edges_of, solve
from .values import State, Value, derive


@lru_cache(20_000)
def along(expr: sympy.Expr, solution: Solution) -> sympy.Expr:
    """As a function of the elapsed time."""
    return expr.xreplace(solution.states | {t: t + S})


@lru_cache(20_000)
def _poles(expr: sympy.Expr, solution: Solution) -> list[sympy.Expr]:
    return [x for x in edges_of(along(expr, solution)) if x not in solution.edges]


@lru_cache(20_000)
def _pin(expr: sympy.Expr, solution: Solution) -> tuple[sympy.Symbol, sympy.Expr] | None:
    """A state that is known from the others where `expr` is zero, and its formula."""
    for x in solution.states:
        slope = expr.diff(x)
        if slope.is_number and not slope.is_zero:
            return x, sympy.expand_mul(-expr.xreplace({x: NIL}) / slope)
    return None


class Segment:
    def __init__(self, motion: LocalMotion, modes: dict[ExactInstance, int]) -> None:
        self.motion, self.modes = motion, modes
        self.state, self.ledger = motion.state, motion.ledger
        self.start = self.state[t]
        self.measured: dict[str | sympy.Symbol, sympy.Expr] = {}
        """The formula that each measure has here, ..."""
        self.squared: dict[str, sympy.Expr] = {}
        """... and for a variance, that of its square."""
        self.length: Value | None = None
        """The time until a watched residual is zero."""
        self.reached: list[sympy.Expr] = []

    @cached_property
    def solution(self) -> Solution:
        return solve(self.motion.rates, self.state, self.ledger)

    def find_length(self, horizon: Value | None) -> None:
        """`horizon` is a time beyond which zeros that must be searched for do not matter."""
        solution, searched = self.solution, []
        targets = [(None, edge) for edge in dict.fromkeys(solution.edges)]
        targets += [(None, edge) for x in self.motion.watched for edge in _poles(x, solution)]
        targets += [(x, along(x, solution)) for x in self.motion.watched]
        for residual, expr in targets:
            try:
                self._note(residual, closed_zero(expr, self.state, self.ledger))
            except NoClosedZero:
                searched.append((residual, expr))
        for residual, expr in searched:
            limit = None if horizon is None else horizon - self.start
            if self.length and (limit is None or (self.length - limit).number < 0):
                limit = self.length
            self.ledger.require(unknown_form(1, expr, self.state), ">")
            self._note(residual, bracketed_zero(expr, self.state, limit))

    def _note(self, residual: sympy.Expr | None, zero: Value | None) -> None:
        if zero is None:
            return
        order = -1 if self.length is None else self.ledger.compare(zero, self.length)
        if order < 0:
            self.length, self.reached = zero, []
        if order <= 0 and residual is not None:
            self.reached.append(residual)

    def after(self, elapsed: Value, time: Value) -> State:
        """The state that much later. At the end, it is exactly on the boundary that it reached."""
        start = self.state | {S: elapsed}
        state = self.state | {x: derive(y, start) for x, y in self.solution.states.items()}
        state[t] = time
        for residual in self.reached if elapsed is self.length else ():
            if pin := _pin(residual, self.solution):
                state[pin[0]] = derive(pin[1], state)
        return state

    def confirm(self, state: State, elapsed: Value) -> None:
        """Refuse a state that has crept so near to a boundary that it seems to be on it."""
        for residual in self.motion.watched:
            reached = elapsed is self.length and residual in self.reached
            if not reached and not derive(residual, state).number:
                raise NotSolvable(
                    f"by t = {float(state[t].number):g}, {residual} is too near to zero to tell."
                )

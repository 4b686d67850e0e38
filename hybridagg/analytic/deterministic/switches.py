"""A formula with `Piecewise`, `Abs`, `floor` and the like, as the branch that holds now."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import sympy

from ...errors import NotSolvable
from ...model.held import Call, Held
from ...model.numbers import STEPS
from ...model.python import Table
from ...model.symbols import Duration, t
from ..system import exact
from .arithmetic import mp, sign_of
from .values import Ledger, State, Value, derive


class Chosen(sympy.Function):
    """A switch of our own, made by `chosen`. It has `t` for an argument, since it may move."""

    is_real = True


def chosen(name: str, method: Callable[..., sympy.Expr], *args: object) -> Chosen:
    """It stands for the formula that `method(branches, *args)` returns at each moment."""
    choose = weakref.WeakMethod(method)  # SymPy's caches would keep the run alive
    return Chosen(Held(name, (choose, args)), t)


SWITCHES = (*STEPS, sympy.Piecewise, sympy.Abs, sympy.Min, sympy.Max, Call, Duration, Chosen)
HOLDS = {"<": (-1,), "<=": (-1, 0), "==": (0,), "!=": (-1, 1), ">=": (0, 1), ">": (1,)}
"""The signs of `lhs - rhs` for which a comparison is true."""


@lru_cache(20_000)
def has_switch(expr: sympy.Basic) -> bool:
    return expr.has(*SWITCHES)


@lru_cache(20_000)
def residual(comparison: sympy.Rel) -> sympy.Expr:
    return comparison.lhs - comparison.rhs


@lru_cache(5000)
def normal(condition: sympy.Basic) -> sympy.Basic:
    """With no connective but And and Or."""
    if isinstance(condition, sympy.And | sympy.Or):
        return condition.func(*map(normal, condition.args))
    simple = condition.is_Relational or not condition.args
    return condition if simple else condition.to_nnf(simplify=False)


def holds(condition: sympy.Basic, compare: Callable[[sympy.Rel], bool]) -> bool:
    """Of a condition in normal form. A comparison on the front of an empty queue is false."""
    if condition.is_Relational:
        try:
            return compare(condition)
        except KeyError:
            return False
    if not condition.args:
        return bool(condition)
    parts = (holds(part, compare) for part in condition.args)
    return all(parts) if isinstance(condition, sympy.And) else any(parts)


class Branches:
    """`side` gives the sign that a residual counts as having; by default, that of its value."""

    def __init__(
        self, state: State, ledger: Ledger, side: Callable[[sympy.Expr], int] | None = None
    ) -> None:
        self.state, self.ledger, self._side = state, ledger, side

    def side(self, expr: sympy.Expr) -> int:
        return self._side(expr) if self._side else self.ledger.sign(derive(expr, self.state))

    def value(self, expr: sympy.Expr) -> Value:
        return derive(self.smooth(expr), self.state)

    def truth(self, condition: sympy.Basic) -> bool:
        return holds(
            normal(condition), lambda x: self.side(self.smooth(residual(x))) in HOLDS[x.rel_op]
        )

    def smooth(self, expr: sympy.Expr) -> sympy.Expr:
        if not has_switch(expr):
            return expr
        if isinstance(expr, Chosen):
            choose, given = expr.args[0].value
            return self.smooth(choose()(self, *given))
        if isinstance(expr, sympy.Piecewise):
            for branch, condition in expr.args:
                if self.truth(condition):
                    return self.smooth(branch)
            raise NotSolvable(f"no branch of {expr} applies.")
        args = [self.smooth(arg) for arg in expr.args]
        return self._branch(expr, *args) if isinstance(expr, SWITCHES) else expr.func(*args)

    def _branch(self, expr: sympy.Expr, x: sympy.Expr, *rest: sympy.Expr) -> sympy.Expr:
        if isinstance(expr, sympy.Min | sympy.Max):
            for other in rest:
                if self.side(other - x) == (1 if isinstance(expr, sympy.Max) else -1):
                    x = other
            return x
        if isinstance(expr, sympy.floor | sympy.ceiling):
            return self._floor(x) if isinstance(expr, sympy.floor) else -self._floor(-x)
        if isinstance(expr, sympy.Mod | sympy.frac):
            divisor = rest[0] if rest else 1
            return x - divisor * self._floor(x / divisor)
        if isinstance(expr, Call):
            return self._row(x.value, rest[0])
        if isinstance(expr, Duration):
            if sign_of(derive(x, self.state).number) < 0:
                raise NotSolvable(f"the duration {x} is negative.")
            return x
        side = self.side(x)
        if isinstance(expr, sympy.Heaviside):
            return sympy.Integer(int(side > 0)) if side else rest[0]
        return (side or 1) * x if isinstance(expr, sympy.Abs) else sympy.Integer(side)

    def _floor(self, x: sympy.Expr) -> sympy.Expr:
        number = derive(x, self.state).number
        n = round(number) if type(number) is Fraction else int(mp.nint(number))
        n -= self.side(x - n) < 0
        self.side(x - n), self.side(x - n - 1)
        return sympy.Integer(n)

    def _row(self, table: Table, x: sympy.Expr) -> sympy.Expr:
        """The piece of a table. Floats find the place, and the exact sides confirm it."""
        last = len(table.xs) - 1
        k = int(table.xs.searchsorted(float(derive(x, self.state).number), "right")) - 1
        while k >= 0 and self.side(x - exact(table.xs[k])) < 0:
            k -= 1
        while k < last and self.side(x - exact(table.xs[k + 1])) >= 0:
            k += 1
        if table.kind == "step" or k in (-1, last):
            return exact(table.ys[max(k, 0)])
        x0, x1, y0, y1 = map(exact, (*table.xs[k : k + 2], *table.ys[k : k + 2]))
        return y0 + (y1 - y0) * (x - x0) / (x1 - x0)

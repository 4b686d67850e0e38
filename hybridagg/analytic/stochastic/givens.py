"""The conditions on the parameters that a derivation has relied on."""

from __future__ import annotations

from collections.abc import Mapping

import sympy

from ...errors import NotSolvable
from ..assumed import pinned, sides


class Unstable(NotSolvable):
    """A queue that grows for ever, so that the model as a whole has no stationary law."""


class Givens:
    """A derivation branches as the parameters' own values do, and notes here what it assumed.

    A parameter that shapes the problem, such as a number of servers, is pinned to its value.
    """

    def __init__(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> None:
        self.values = values
        self.pins: dict[sympy.Symbol, sympy.Expr] = {}
        self._signs: dict[sympy.Expr, int] = {}
        self._nonzero: set[sympy.Expr] = set()

    def copy(self) -> Givens:
        other = Givens(self.values)
        other.pins, other._signs = dict(self.pins), dict(self._signs)
        other._nonzero = set(self._nonzero)
        return other

    def number(self, expr: sympy.Expr) -> sympy.Expr:
        """With the values put in, and nothing noted."""
        return sympy.sympify(expr).xreplace(self.values)

    def pin(self, expr: sympy.Expr) -> sympy.Expr:
        """With the values put in, which the result then depends on."""
        expr = sympy.sympify(expr)
        self.pins |= {x: self.values[x] for x in expr.free_symbols if x in self.values}
        return expr.xreplace(self.pins)

    def peek(self, expr: sympy.Expr) -> int:
        """The sign of `expr`, with nothing noted."""
        number = self.number(expr)
        if not (number.is_number and number.is_real):
            raise NotSolvable(f"the sign of {expr} cannot be established.")
        return 0 if number.is_zero else 1 if number > 0 else -1

    def sign(self, expr: sympy.Expr) -> int:
        """The sign of `expr`, which the result then depends on."""
        if expr not in self._signs:
            self._signs[sympy.sympify(expr)] = self.peek(expr)
        return self._signs[sympy.sympify(expr)]

    def differs(self, expr: sympy.Expr) -> None:
        """Note that `expr` is not zero."""
        self._nonzero.add(expr)

    def conditions(self) -> list[sympy.Basic]:
        found = pinned(self.pins, self.values)
        for expr, sign in self._signs.items():
            factors = self._factors(expr)
            if sign == 0:
                found += [sympy.Eq(*_sides(x)) for x in factors if self.peek(x) == 0][:1]
                continue
            for factor in factors:
                found += self._keeps_sign(factor)
        for factor in (x for expr in self._nonzero for x in self._factors(expr)):
            plain = self._signed(factor).is_nonzero
            found += self._keeps_sign(factor) if plain else [sympy.Ne(*_sides(factor)).canonical]
        return [each for each in dict.fromkeys(found) if each is not sympy.true]

    def _factors(self, expr: sympy.Expr) -> list[sympy.Expr]:
        parts = sympy.Mul.make_args(sympy.factor(expr.xreplace(self.pins)))
        return [x.base if x.is_Pow and x.exp.is_Integer else x for x in parts if x.free_symbols]

    def _signed(self, expr: sympy.Expr) -> sympy.Expr:
        """With each parameter assumed to have the sign of its value."""
        return expr.xreplace(
            {x: self.peek(x) * sympy.Dummy(positive=True) for x in expr.free_symbols}
        )

    def _keeps_sign(self, factor: sympy.Expr) -> list[sympy.Basic]:
        if factor.is_positive or factor.is_negative:
            return []
        symbols = sorted(factor.free_symbols, key=str)
        if self._signed(factor).is_nonzero and all(map(self.peek, symbols)):
            return [x > 0 if self.peek(x) > 0 else x < 0 for x in symbols]
        more, less = _sides(self.peek(factor) * factor)
        return [more > less if less.is_number else less < more]


def _sides(expr: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    added, taken = sides(expr)
    return sympy.expand(added), taken

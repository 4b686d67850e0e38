"""The conditions on the parameters that a derivation has relied on."""

from __future__ import annotations

from collections.abc import Mapping

import sympy

from ...errors import NotSolvable
from ..parameters import Parameters


class Unstable(NotSolvable):
    """A queue that grows for ever, so that the model as a whole has no stationary law."""


class Givens(Parameters):
    """A derivation branches as the parameters' own values do, and notes here what it assumed.

    A parameter that shapes the problem, such as a number of servers, is pinned to its value.
    """

    def __init__(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> None:
        super().__init__(values)
        self.pins: dict[sympy.Symbol, sympy.Expr] = {}
        self._signs: dict[sympy.Expr, int] = {}
        self._nonzero: dict[sympy.Expr, None] = {}

    def pin(self, expr: sympy.Expr) -> sympy.Expr:
        """With the values put in, which the result then depends on."""
        expr = sympy.sympify(expr)
        self.pins |= {x: self.values[x] for x in expr.free_symbols if x in self.values}
        return expr.xreplace(self.pins)

    def peek(self, expr: sympy.Expr) -> int:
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
        self._nonzero[expr] = None

    def conditions(self) -> list[sympy.Basic]:
        facts = [(x, ">" if sign else "==") for x, sign in self._signs.items()]
        facts += [(x, "!=") for x in self._nonzero]
        split = [fact for x, how in facts for fact in self.split(x.xreplace(self.pins), how)]
        return self.relations(split, self.pins)

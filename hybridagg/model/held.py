"""Python objects inside formulas."""

from __future__ import annotations

import math
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import sympy

from .sympy_internals import LatexPrinter, StrPrinter


class Held(sympy.AtomicExpr):
    """Any object, which SymPy carries along without looking at it."""

    __slots__ = ("name", "token", "value")
    is_commutative = True
    is_number = False

    def __new__(cls, name: str, value: Any, token: str | None = None) -> Self:
        self = super().__new__(cls)
        self.name, self.value, self.token = name, value, token or uuid.uuid4().hex
        return self

    def __getnewargs__(self) -> tuple[object, ...]:
        return self.name, self.value, self.token

    def _hashable_content(self) -> tuple[object, ...]:
        return self.name, self.token

    def _sympystr(self, printer: StrPrinter) -> str:
        return self.name

    def _latex(self, printer: LatexPrinter) -> str:
        return printer._print(sympy.Symbol(self.name))


class Slope(NamedTuple):
    """Of a Python function by one argument, as a central difference."""

    function: Callable[..., float]
    by: int

    def __call__(self, *args: float) -> float:
        # A step of a millionth balances rounding against the error of the difference.
        # Near 0 a step in proportion may be lost in rounding. So a fixed one is used, unless the
        # function bends within it, as it does where the argument's unit is tiny.
        step = 1e-6 * abs(args[self.by])
        if 0.0 < step < 1e-12:
            with suppress(ArithmeticError, ValueError, TypeError):  # it left the domain
                slope = self._over(1e-12, args)
                if slope and math.isclose(slope, self._over(2e-12, args), rel_tol=1e-3):
                    return slope
        return self._over(step or 1e-12, args)

    def _over(self, step: float, args: tuple[float, ...]) -> float:
        before, (x, *after) = args[: self.by], args[self.by :]
        above, below = (self.function(*before, x + d, *after) for d in (step, -step))
        return (above - below) / (2 * step)


class RunTimeValue(sympy.Expr):
    """A real number that only a run knows, so SymPy must not evaluate it."""

    is_real = True
    is_commutative = True
    is_number = False

    def _eval_evalf(self, precision: int) -> None:
        return None


class Call(RunTimeValue):
    """The value of a Python function, which is the first argument, at the other arguments."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        held, *args = self.args
        total = sympy.S.Zero
        for i, arg in enumerate(args):
            slope = Held(held.name, Slope(held.value, i), f"{held.token}'{i}")
            total += Call(slope, *args) * arg.diff(symbol)
        return total

    def _sympystr(self, printer: StrPrinter) -> str:
        function, *args = map(printer.doprint, self.args)
        return f"{function}({', '.join(args)})"

    def _latex(self, printer: LatexPrinter) -> str:
        function, *args = map(printer._print, self.args)
        return rf"{function}\left({', '.join(args)}\right)"

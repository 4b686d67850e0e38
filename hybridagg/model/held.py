"""Python objects inside formulas."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import sympy

from .sympy_internals import LatexPrinter, StrPrinter

FINEST = 1e-33
"""The first step of a difference at 0, which is within any unit in use."""
WIDENING = 100.0 * 2.0**0.5
"""It is no fraction, or differences of a few last digits could agree by chance."""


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


@dataclass(frozen=True)
class Slope:
    """Of a Python function by one argument, as a central difference."""

    function: Callable[..., float]
    by: int

    def __call__(self, *args: float) -> float:
        """A step of a millionth of the argument balances rounding against curvature.

        But a small argument may be near 0 rather than in a tiny unit, and such a step is then lost
        in rounding. So it is widened for as long as the slopes come to agree better.
        """
        size = abs(args[self.by])
        if isinstance(self.function, Slope):
            return self._over(1e-4 * size or 1e-6, args)
        step, least = 1e-6 * size or FINEST, 1.0
        best = slope = self._over(step, args)
        with suppress(ArithmeticError, ValueError, TypeError):  # it left the domain
            while step < 1e-8 and least > 1e-6:
                step = max(WIDENING * step, FINEST)
                wider = self._over(step, args)
                if slope and (gap := abs(wider / slope - 1.0)) < least:
                    best, least = slope, gap
                elif least < 1e-2:
                    break
                slope = wider
        return best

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

"""Python objects inside formulas."""

from __future__ import annotations

import uuid
from typing import Any

import sympy

from .sympy_internals import LatexPrinter, StrPrinter


class Held(sympy.AtomicExpr):
    """Any object, which SymPy carries along without looking at it."""

    __slots__ = ("name", "token", "value")
    is_commutative = True
    is_number = False

    def __new__(cls, name: str, value: Any, token: str | None = None) -> Any:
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


class Call(sympy.Expr):
    """The value of a Python function, which is the first argument, at the other arguments."""

    is_real = True
    is_commutative = True
    is_number = False

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        """By central differences."""
        total = sympy.S.Zero
        for i, arg in list(enumerate(self.args))[1:]:
            if arg.has(symbol):
                step = sympy.sqrt(1e-12 * arg**2 + 1e-24)
                above, below = (
                    Call(*self.args[:i], arg + d, *self.args[i + 1 :]) for d in (step, -step)
                )
                total += (above - below) / (2 * step) * arg.diff(symbol)
        return total

    def _eval_evalf(self, precision: int) -> None:
        return None

    def _sympystr(self, printer: StrPrinter) -> str:
        function, *args = map(printer.doprint, self.args)
        return f"{function}({', '.join(args)})"

    def _latex(self, printer: LatexPrinter) -> str:
        function, *args = map(printer._print, self.args)
        return rf"{function}\left({', '.join(args)}\right)"

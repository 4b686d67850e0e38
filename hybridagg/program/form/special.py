"""The functions of SymPy that the graph does not have, as functions of Python."""

from __future__ import annotations

import math
import warnings

import sympy

PROBES = (0.4, 2.0)
"""Most special functions are real at one of these."""


class SpecialFunction:
    """By SciPy if that has it, and otherwise by SymPy. It is NaN where it is not real."""

    def __init__(self, function: type, arity: int) -> None:
        self.function, dummies = function, sympy.symbols(f"x:{arity}")
        try:
            self.quick = sympy.lambdify(dummies, function(*dummies), "scipy")
            # SciPy gives some of the names to other functions.
            probes = [[2.0] * (arity - 1) + [last] for last in PROBES]
            with warnings.catch_warnings(action="ignore"):
                pairs = [(self(*probe), self._exactly(*probe)) for probe in probes]
            agrees = all(math.isclose(*pair, abs_tol=1e-12) for pair in pairs if pair[1] == pair[1])
        except (NameError, NotImplementedError, RecursionError, TypeError, ValueError):
            agrees = False
        if not agrees:
            self.quick = self._exactly

    def __call__(self, *arguments: float) -> float:
        value = complex(self.quick(*arguments))
        return value.real if value.imag == 0.0 else math.nan

    def widely(self, *arguments: float) -> sympy.Float | float:
        """Beyond the range of floats too."""
        value = self(*arguments)
        is_extreme = math.isinf(value) or abs(value) < 1e-290
        return self._exactly(*arguments) if is_extreme and max(map(abs, arguments)) < 1e6 else value

    def _exactly(self, *arguments: float) -> sympy.Float | float:
        numbers = (sympy.Integer(x) if x % 1 == 0 else sympy.Float(x) for x in arguments)
        value = self.function(*numbers).evalf()
        return value if value.is_Number else math.nan

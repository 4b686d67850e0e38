"""What users may write for a value, turned into SymPy."""

from __future__ import annotations

import numbers
from typing import Any, TypeAlias

import numpy as np
import sympy

from ..errors import ModelError
from .symbols import USE_EQ, Sameness

Formula: TypeAlias = Any
"""A number or a SymPy expression."""

NOT_FINITE = (sympy.nan, sympy.oo, -sympy.oo, sympy.zoo)


def as_expression(value: Formula, what: str) -> sympy.Expr:
    """`value` as a real, finite expression. A condition counts as 1 or 0; text is never parsed."""
    if isinstance(value, Sameness):
        raise ModelError(f"{what} uses == or !=. {USE_EQ}")
    if isinstance(value, bool | np.bool_):
        value = int(value)
    if isinstance(value, numbers.Real):
        value = sympy.sympify(value)
    if isinstance(value, sympy.logic.boolalg.Boolean) and not isinstance(value, sympy.Expr):
        value = sympy.Piecewise((1, value), (0, True))
    if not isinstance(value, sympy.Expr) or value.is_Matrix:
        raise ModelError(f"{what} must be a number or a SymPy expression, not {value!r}.")
    if value.has(*NOT_FINITE, sympy.I):
        raise ModelError(f"{what} is {value}; it must be real and finite.")
    return value

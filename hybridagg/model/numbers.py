"""What users may write for a value, turned into SymPy or into a float."""

from __future__ import annotations

import datetime
import math
import numbers
from collections.abc import Collection, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ..conventions import ROUNDING
from ..errors import ModelError
from .matrices import BY_ELEMENT
from .sizes import COMPONENTS, ENTRIES, Limit
from .symbols import USE_EQ, Sameness
from .sympy_internals import Boolean, settled

Formula: TypeAlias = Any
"""A number or a SymPy expression."""

STEPS = (sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling, sympy.frac, sympy.Mod)
NOT_FINITE = (sympy.nan, sympy.oo, -sympy.oo, sympy.zoo)
DATES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def refuse_dates(value: object, what: str) -> None:
    """In one value or an array. NumPy would turn them into counts of nanoseconds, or of days."""
    if isinstance(value, float | int | sympy.Basic):
        return
    array = np.asarray(value, None if hasattr(value, "dtype") else object)
    types = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if any(issubclass(each, DATES) or each.__name__ == "Period" for each in types):
        raise ModelError(
            f"{what} holds dates or durations. Give numbers in the model's unit, such as "
            "(t - start) / pandas.Timedelta(hours=1)."
        )


def as_expression(value: Formula, what: str) -> sympy.Expr:
    """`value` as a real, finite expression. A condition counts as 1 or 0; text is never parsed."""
    if not isinstance(value, Collection):
        refuse_dates(value, what)
    if isinstance(value, Sameness):
        raise ModelError(f"{what} uses == or !=. {USE_EQ}")
    if isinstance(value, str):
        raise ModelError(
            f"{what} must be a number or a SymPy expression, not the text {value!r}. Write "
            "formulas in the symbols that state() returns, and declare named states with modes()."
        )
    if callable(value) and not isinstance(value, sympy.Basic):
        raise ModelError(
            f"{what} must be a number or a SymPy expression, not a function. Write the formula "
            "itself, a draw such as ha.exponential(rate), or a call such as ha.function(f)(x)."
        )
    if isinstance(value, bool | np.bool_):
        value = int(value)
    if isinstance(value, numbers.Real):
        value = sympy.sympify(value)
    if isinstance(value, Boolean) and not isinstance(value, sympy.Expr):
        value = sympy.Piecewise((1, settled(value)), (0, True))
    if not isinstance(value, sympy.Expr) or value.is_Matrix:
        raise ModelError(f"{what} must be a number or a SymPy expression, not {value!r}.")
    if value.has(sympy.ImmutableMatrix):
        raise ModelError(f"{what} applies a function to a whole vector. {BY_ELEMENT}")
    if value.has(*NOT_FINITE, sympy.I):
        raise ModelError(f"{what} is {value}; it must be real and finite.")
    return value


def as_array(value: Formula, what: str) -> NDArray[np.object_]:
    """A formula as an array without dimensions, a vector with one, and a matrix with two."""
    if isinstance(value, sympy.MatrixBase):
        value = list(value) if value.cols == 1 else value.tolist()
    if isinstance(value, sympy.Basic | str | Mapping) or not isinstance(value, Collection):
        single = np.empty((), object)
        single[()] = value
        return single
    COMPONENTS.check_length(value, what)
    refuse_dates(value, what)
    array = np.array(value, object)
    if array.ndim > 2 or array.size == 0:
        raise ModelError(
            f"{what} must be a number, a vector or a matrix, not of shape {array.shape}."
        )
    return array


def as_floats(values: ArrayLike, what: str, limit: Limit = ENTRIES) -> NDArray[np.float64]:
    limit.check_length(values, what)
    refuse_dates(values, what)
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise ModelError(f"{what} must be numbers: {error}.") from None


def _as_float(value: Any, name: str) -> float:
    if type(value) is float or (type(value) is int and abs(value) < 2**1000):
        return value
    if not isinstance(value, Collection):
        refuse_dates(value, name)
    try:
        return math.nan if isinstance(value, str) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def as_finite(value: Any, name: str) -> float:
    if not math.isfinite(_as_float(value, name)):
        raise ModelError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def as_within(value: Any, name: str, low: float, high: float) -> float:
    if not low <= _as_float(value, name) <= high:
        raise ModelError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")
    return float(value)


def as_count(
    value: Any, name: str, least: int, most: float = math.inf, what: str = "allowed"
) -> int:
    if not (isinstance(value, numbers.Integral) and least <= int(value) <= most):
        limit = f", and at most the {most:,} {what}" * (most < math.inf)
        raise ModelError(f"{name} must be a whole number, {least} or more{limit}, not {value!r}.")
    return int(value)


def as_typed(cell: object) -> object:
    """Of a table. Text that is blank is nothing, and text that spells a number is that number."""
    if not isinstance(cell, str):
        return cell
    try:
        return float(cell) if math.isfinite(float(cell)) else cell
    except ValueError:
        return cell.strip() or None


def as_meant(number: float) -> Fraction:
    """The simple fraction or short decimal that it was rounded from, as 1 / 0.3 is from 10 / 3."""
    short = Fraction(f"{number:.13g}")
    if float(short) == number:
        return short
    decade = Fraction(10) ** math.floor(math.log10(abs(number)))
    simple = (Fraction(number) / decade).limit_denominator(10**5) * decade
    near = (x for x in (simple, short) if abs(x - number) <= ROUNDING * abs(number))
    return next(near, Fraction(repr(number)))

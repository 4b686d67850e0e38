"""The times and the x-message that a user gives, as exact values."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from typing import SupportsFloat

import sympy

from ...errors import ModelError
from ...model.numbers import refuse_dates
from ...structure.message import read_message
from ..system import End, System, exact
from .units import Signal
from .values import Value


def as_value(given: object, what: str) -> Value:
    refuse_dates(given, what)
    try:
        number = exact(sympy.sympify(given, strict=True))
    except sympy.SympifyError:
        number = sympy.nan
    if not (isinstance(number, sympy.Expr) and number.is_number and number.is_real):
        raise ModelError(f"{what} must be a finite number, not {given!r}.")
    return Value.of(number)


def read_inputs(system: System, inputs: object, t0: Value) -> Iterator[tuple[End, Value, Signal]]:
    for contact, time, values in read_message(system.level, inputs, float(t0.number)):
        yield End(None, contact), _value(time), {x: _value(y) for x, y in values.items()}


def _value(number: SupportsFloat) -> Value:
    return Value.of(exact(number if isinstance(number, sympy.Expr | Fraction) else float(number)))

"""The times and the x-message that a user gives, as exact values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import sympy

from ...errors import ModelError, unknown
from ...model.contacts import PLAIN
from ..system import End, Model, exact
from .units import Signal
from .values import Value


def as_value(given: Any, what: str) -> Value:
    try:
        number = exact(sympy.sympify(given, strict=True))
    except sympy.SympifyError:
        number = sympy.nan
    if not (isinstance(number, sympy.Expr) and number.is_number and number.is_real):
        raise ModelError(f"{what} must be a finite number, not {given!r}.")
    return Value.of(number)


def read_inputs(model: Model, inputs: Any, t0: Value) -> Iterator[tuple[End, Value, Signal]]:
    for given, contact, value in _rows(inputs):
        if contact not in model.inputs:
            raise unknown("input", contact, model.inputs, repr(model.name))
        time = as_value(given, f"the time of a signal for {contact!r}")
        if (time - t0).number < 0:
            raise ModelError(f"the signal for {contact!r} at t={given} is before the start.")
        fields = model.inputs[contact].fields.names
        if not isinstance(value, Mapping):
            value = {PLAIN: value}
        if not set(fields or [PLAIN]) <= value.keys():
            wanted = f"a dict with the fields {list(fields)}" if fields else "a number"
            raise ModelError(f"the value for {contact!r} at t={given} must be {wanted}.")
        signal = {x: as_value(value[x], f"the value for {contact!r}") for x in fields or [PLAIN]}
        yield End(None, contact), time, signal


def _rows(inputs: Any) -> Iterator[tuple[Any, str, Any]]:
    if inputs is None or isinstance(inputs, Mapping):
        for contact, signals in (inputs or {}).items():
            for signal in signals:
                if not hasattr(signal, "__len__") or len(signal) != 2:
                    raise ModelError(
                        f"each signal for {contact!r} is a pair (t, value), not {signal!r}."
                    )
                yield signal[0], contact, signal[1]
    elif {"t", "contact"} <= set(getattr(inputs, "columns", ())):
        for row in inputs.to_dict("records"):
            value = row.get(PLAIN)
            yield row["t"], row["contact"], value if isinstance(value, Mapping) else row
    else:
        raise ModelError(
            "inputs takes a dict, {contact: [(t, value), ...]}, "
            "or a DataFrame with the columns t, contact and value."
        )

"""The x-message as users give it, checked."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, SupportsFloat

from ..errors import ModelError, unknown
from ..model.contacts import PLAIN
from ..model.numbers import as_finite
from .levels import Level

Row = tuple[str, Any, Any, Any]
"""Where a signal stands in the user's message, and its time, contact and value, unchecked."""


class Arrival(NamedTuple):
    """A signal from A0. Its numbers are finite, and as given, so that exact ones stay exact."""

    contact: str
    time: SupportsFloat
    values: dict[str, SupportsFloat]
    """By field, in the contact's order."""


def read_message(level: Level, inputs: object, t0: float) -> Iterator[Arrival]:
    """Signals at one time stay in the order given."""
    if inputs is None:
        return
    rows = _listed(inputs) if isinstance(inputs, Mapping) else _tabled(level, inputs)
    for where, time, contact, value in rows:
        try:
            arrival = read_signal(level, contact, time, value)
            if (t := float(time)) < t0:
                raise ModelError(
                    f"t={t:g} is before the run starts, at {t0:g}. Leave it out, or set t0."
                )
        except ModelError as error:
            raise ModelError(f"in {where}: {error}") from None
        yield arrival


def read_signal(level: Level, contact: str, time: SupportsFloat, value: Any) -> Arrival:
    if contact not in level.input_names():
        raise unknown("input", contact, level.input_names(), repr(level.name))
    as_finite(time, "the time")
    fields, what = level.sockets[contact].fields, f"the value for {contact!r}"
    if not fields.names:
        as_finite(value, what)
        return Arrival(contact, time, {PLAIN: value})
    if not isinstance(value, Mapping) or set(value) != set(fields.names):
        raise ModelError(f"{what} must be a dict with the fields {fields}, not {value!r}.")
    for field in fields.names:
        as_finite(value[field], f"the field {field!r} of {what}")
    return Arrival(contact, time, {field: value[field] for field in fields.names})


def _listed(inputs: Mapping[str, Any]) -> Iterator[Row]:
    for contact, signals in inputs.items():
        pairs = signals.items() if hasattr(signals, "items") else signals  # a Series by time
        for number, signal in enumerate(pairs):
            if not hasattr(signal, "__len__") or len(signal) != 2:
                raise ModelError(
                    f"each signal for {contact!r} is a pair (t, value), not {signal!r}."
                )
            yield f"inputs[{contact!r}][{number}]", signal[0], contact, signal[1]


def _tabled(level: Level, table: object) -> Iterator[Row]:
    """A contact with fields takes a dict as its value, or a column for each field."""
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise ModelError("inputs takes a dict, {contact: [(t, value), ...]}, or a DataFrame.")
    if _folded(table.index.name) == "t" and "t" not in map(_folded, table.columns):
        table = table.assign(t=table.index)
    headers = [_folded(column) for column in table.columns]
    for name in ("t", "contact"):
        if name not in headers:
            raise unknown("column", name, map(str, table.columns), "the table of inputs")
    for name in headers:
        if headers.count(name) > 1:
            raise ModelError(f"the table of inputs has two columns called {name!r}. Keep one.")
    sockets = level.sockets
    spellings = [_folded(name) for name in sockets]
    by_spelling = {
        key: name for key, name in zip(spellings, sockets, strict=True) if spellings.count(key) == 1
    }
    for label, *cells in table.astype(object).where(table.notna(), None).itertuples(name=None):
        row = {header: _cleaned(cell) for header, cell in zip(headers, cells, strict=True)}
        if all(cell is None for cell in row.values()):
            continue
        given = cells[headers.index("contact")]
        contact = given if given in sockets else by_spelling.get(_folded(given), given)
        value = row.get(PLAIN)
        fields = sockets[contact].fields.names if contact in sockets else ()
        if fields and not isinstance(value, Mapping):
            value = {field: row.get(_folded(field)) for field in fields}
        elif PLAIN not in row:
            raise unknown("column", PLAIN, map(str, table.columns), "the table of inputs")
        yield f"row {label!r} of the inputs", row["t"], contact, value


def _folded(text: object) -> str:
    return str(text).strip().casefold()


def _cleaned(cell: object) -> object:
    """Text that is blank is nothing, and text that spells a number is that number."""
    if not isinstance(cell, str):
        return cell
    try:
        return float(cell) if math.isfinite(float(cell)) else cell
    except ValueError:
        return cell.strip() or None

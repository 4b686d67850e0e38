"""The x-message as users give it, checked."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, SupportsFloat

from ..errors import ModelError, unknown
from ..lazy import pd
from ..model.contacts import PLAIN
from ..model.numbers import as_finite, as_typed
from ..model.sizes import ENTRIES
from .levels import Level

OWN_COLUMNS = ("t", "contact", PLAIN)
READING = (
    "If it comes from a file, pandas.read_csv takes skiprows= for a title or a row of units, "
    "sep= for another separator, and decimal= for a decimal comma."
)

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
    rows = _listed(level, inputs) if isinstance(inputs, Mapping) else _tabled(level, inputs)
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


def column_of(field: str) -> str:
    """In a table of signals."""
    return f"{PLAIN}.{field}" if field in OWN_COLUMNS else field


def _listed(level: Level, inputs: Mapping[str, Any]) -> Iterator[Row]:
    for contact, signals in inputs.items():
        what = f"inputs[{contact!r}]"
        if hasattr(signals, "columns"):
            yield from _tabled(level, signals, what, contact)
            continue
        pairs = signals.items() if hasattr(signals, "items") else signals  # a Series by time
        if not isinstance(pairs, Iterable):
            raise ModelError(f"{what} must be a list of pairs (t, value), not {signals!r}.")
        for number, signal in enumerate(ENTRIES.listed(pairs, what)):
            if not hasattr(signal, "__len__") or len(signal) != 2:
                raise ModelError(
                    f"each signal for {contact!r} is a pair (t, value), not {signal!r}."
                )
            yield f"{what}[{number}]", signal[0], contact, signal[1]


def _tabled(
    level: Level, table: object, what: str = "the inputs", only: str | None = None
) -> Iterator[Row]:
    """A contact with fields takes a dict as its value, or a column for each field.

    With `only`, the table is that contact's own, and needs no column that names it.
    """
    headers, rows = _cells(table, what)
    names = level.input_names()

    def place(name: str, taken: Collection[str], needed: bool = True) -> int | None:
        found = _spellings(name, headers, taken)
        if len(found) > 1:
            raise ModelError(f"the table of {what} has two columns called {name!r}. Keep one.")
        if needed and not found:
            error = unknown("column", name, headers, f"the table of {what}")
            raise ModelError(f"{error} {READING}")
        return found[0] if found else None

    @functools.cache
    def input_for(given: str) -> str:
        found = _spellings(given, names, ())
        return names[found[0]] if len(found) == 1 else given

    named = None if only else place("contact", ())
    contacts = [only or input_for(str(row[named])) for _, row in rows]
    fields = {name: level.sockets[name].fields.names for name in {*contacts} & {*names}}
    taken = {*OWN_COLUMNS, *(column_of(field) for each in fields.values() for field in each)}
    time, plain = place("t", taken), place(PLAIN, taken, () in fields.values())
    places = {
        field: place(
            column_of(field) if column_of(field) in headers else field, taken, plain is None
        )
        for each in fields.values()
        for field in each
    }
    for (label, cells), contact in zip(rows, contacts, strict=True):
        row = {k: as_typed(cell) for k, cell in cells.items()}
        where, value = f"row {label!r} of {what}", row.get(plain)
        if isinstance(row[time], str):
            raise ModelError(f"in {where}: the time {row[time]!r} is not a number. {READING}")
        if own := fields.get(contact):
            apart = {field: row.get(places[field]) for field in own}
            value = _fields_of(value, apart, where)
        yield where, row[time], contact, value


def _fields_of(value: object, apart: dict[str, object], where: str) -> object:
    """A run's table holds each field twice, and a user may have changed either."""
    if not isinstance(value, Mapping):
        return apart
    for field, cell in apart.items():
        if field not in OWN_COLUMNS and cell is not None and cell != value.get(field):
            raise ModelError(
                f"in {where}: {field!r} is {cell!r} in its column, but {value.get(field)!r} in "
                f"the column {PLAIN!r}. Drop one of the two columns."
            )
    return value


def _cells(table: object, what: str) -> tuple[list[str], list[tuple[object, dict[Any, Any]]]]:
    """The headers, and each row that is not empty: its label, and its cells by position.

    A named index counts as a column, unless there is one of that name.
    """
    if not isinstance(table, pd.DataFrame):
        raise ModelError("inputs takes a dict, {contact: [(t, value), ...]}, or a DataFrame.")
    indices = [name for name in table.index.names if name is not None and name not in table.columns]
    labels, table = table.index, table.reset_index(indices)
    cells = table.astype(object).where(table.notna(), None).to_numpy()
    rows = [(label, dict(enumerate(row))) for label, row in zip(labels, cells, strict=True)]
    filled = [each for each in rows if any(as_typed(x) is not None for x in each[1].values())]
    return [*map(str, table.columns)], filled


def _spellings(name: str, given: list[str], taken: Collection[str]) -> list[int]:
    """Where `name` stands. Letter case is ignored as a last resort, and not in a name `taken`."""
    exact = [k for k, each in enumerate(given) if each == name]
    stripped = [k for k, each in enumerate(given) if each.strip() == name.strip()]
    folded = [
        k
        for k, each in enumerate(given)
        if each.strip().casefold() == name.strip().casefold() and each.strip() not in taken
    ]
    return exact or stripped or folded

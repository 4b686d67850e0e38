"""The x-message as users give it, checked."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import ModelError, unknown
from ..program.catalog import Catalog
from .settings import as_finite


def read_message(
    catalog: Catalog, inputs: Any, t0: float
) -> Iterator[tuple[int, float, list[float]]]:
    """The port, time and values of each signal. Those at one time stay in the order given."""
    if inputs is None:
        return
    if not isinstance(inputs, Mapping):
        raise ModelError("inputs takes a dict, {contact: [(t, value), ...]}.")
    for contact, signals in inputs.items():
        port = entry_port(catalog, contact)
        for signal in signals:
            if not hasattr(signal, "__len__") or len(signal) != 2:
                raise ModelError(
                    f"each signal for {contact!r} is a pair (t, value), not {signal!r}."
                )
            t = as_finite(signal[0], f"the time of a signal for {contact!r}")
            if t < t0:
                raise ModelError(
                    f"a signal for {contact!r} comes at t={t:g}, before the run starts at {t0:g}. "
                    "Leave it out, or set t0."
                )
            yield (
                port,
                t,
                signal_values(
                    catalog, contact, signal[1], f"the signal for {contact!r} at t={t:g}"
                ),
            )


def entry_port(catalog: Catalog, contact: Any) -> int:
    """The engine's port for an input of the whole model. They are the last of its ports."""
    names = [name for name, socket in catalog.level.sockets.items() if not socket.is_output]
    if contact not in names:
        raise unknown("input", contact, names, repr(catalog.level.name))
    return len(catalog.senders) - len(names) + names.index(contact)


def signal_values(catalog: Catalog, contact: str, value: Any, what: str) -> list[float]:
    fields = catalog.level.sockets[contact].fields
    if fields is None:
        return [as_finite(value, what)]
    if not isinstance(value, Mapping) or set(value) != set(fields):
        raise ModelError(f"{what} must be a dict with the fields {fields}, not {value!r}.")
    return [as_finite(value[field], f"the field {field!r} of {what}") for field in fields]

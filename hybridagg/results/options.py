"""The options of a run, as plain data that later changes to the arguments do not reach."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

from ..engine.options import Options
from ..engine.settings import Settings
from ..program.catalog import Catalog
from ..structure.message import Signal, entry_port


def options_of(settings: Settings, catalog: Catalog, message: list[Signal]) -> dict[str, Any]:
    """Every keyword of `simulate`. `message` is the x-message, as it was read."""
    names = [name for name in Options.__annotations__ if name != "inputs"]
    options = {name: plain(getattr(settings, name)) for name in names}
    return options | {"atol": settings.atol or None, "inputs": _inputs(catalog, message)}


def _inputs(catalog: Catalog, message: list[Signal]) -> dict[str, list[Any]]:
    contacts = {
        entry_port(catalog, name): (name, socket.fields.names)
        for name, socket in catalog.level.sockets.items()
        if message and not socket.is_output
    }
    inputs: dict[str, list[Any]] = {}
    for port, t, values in message:
        name, fields = contacts[port]
        value = dict(zip(fields, values, strict=True)) if fields else values[0]
        inputs.setdefault(name, []).append((t, value))
    return inputs


def plain(value: Any) -> Any:
    """Arrays become lists. A formula or a solver's class stays as it is."""
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, type):
        return value
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        items = [plain(each) for each in value]
        return tuple(items) if isinstance(value, tuple) else items
    return float(value) if isinstance(value, numbers.Real) else value

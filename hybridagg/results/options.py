"""The options of a run, as plain data that later changes to the arguments do not reach."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

from ..engine.settings import Settings
from ..model.contacts import PLAIN
from ..program.catalog import Catalog
from ..structure.message import Arrival

_PLAIN = {type(None), bool, int, float, str}


def options_of(settings: Settings, catalog: Catalog, message: list[Arrival]) -> dict[str, Any]:
    """Every keyword of `simulate`. `message` is the x-message, as it was read."""
    options = vars(settings).copy()
    del options["horizon"], options["wrt"]
    for name in ("parameters", "initial", "method", "record"):
        if type(options[name]) not in _PLAIN:
            options[name] = plain(options[name])
    options["atol"], options["inputs"] = settings.atol or None, inputs_of(catalog, message)
    return options


def inputs_of(catalog: Catalog, message: list[Arrival]) -> dict[str, list[Any]]:
    inputs: dict[str, list[Any]] = {}
    for contact, time, values in message:
        fields = {name: float(each) for name, each in values.items()}
        value = fields if catalog.level.sockets[contact].fields.names else fields[PLAIN]
        inputs.setdefault(contact, []).append((float(time), value))
    return inputs


def plain(value: Any) -> Any:
    """Arrays become lists. A formula or a solver's class stays as it is."""
    if type(value) in _PLAIN or isinstance(value, type):
        return value
    if isinstance(value, dict | Mapping):
        return {key: x if type(x) in _PLAIN else plain(x) for key, x in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        items = [plain(each) for each in value]
        return tuple(items) if isinstance(value, tuple) else items
    return float(value) if isinstance(value, numbers.Real) else value

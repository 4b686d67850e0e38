"""Python's plain data as strict JSON. What JSON lacks is an object with one key, its type."""

from __future__ import annotations

import math
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

from .archive import Arrays

COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset, "deque": deque}
MAPPINGS: dict[type, str] = {
    dict: "dict",
    OrderedDict: "dict",
    defaultdict: "dict",
    Counter: "counter",
}


class NotData(Exception):
    """An object that only code could rebuild."""


def write_data(value: Any, arrays: Arrays, describe: bool = False) -> Any:
    """With `describe`, an object that is not data is written as its text."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if kind is np.ndarray and value.dtype.kind in "biufcU":
        return {"array": arrays.put(value, value.dtype)}
    if kind is list or kind in COLLECTIONS.values():
        items = [write_data(item, arrays, describe) for item in value]
        return items if kind is list else {kind.__name__: items}
    if kind in MAPPINGS:
        pairs = [[write_data(part, arrays, describe) for part in pair] for pair in value.items()]
        return {MAPPINGS[kind]: pairs}
    if describe:
        return str(value)
    raise NotData(f"an object of type {kind.__name__}")


def read_data(stored: Any, arrays: Arrays) -> Any:
    if isinstance(stored, list):
        return [read_data(item, arrays) for item in stored]
    if not isinstance(stored, dict):
        return stored
    ((tag, inner),) = stored.items()
    match tag:
        case "float":
            return float(inner)
        case "array":
            return arrays.named[inner]
        case "dict":
            return dict(read_data(inner, arrays))
        case "counter":
            return Counter(dict(read_data(inner, arrays)))
    return COLLECTIONS[tag](read_data(inner, arrays))

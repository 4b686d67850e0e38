"""The records of `core.records` as C structures, for NumPy and ctypes."""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from ...hardware import LANES, Int32, Lanes
from ..core.records import Routine, Word, World

SCALARS: dict[Any, Any] = {
    float: ctypes.c_double,
    int: ctypes.c_int64,
    Int32: ctypes.c_int32,
    Word: ctypes.c_uint64,
    bool: ctypes.c_bool,
    Lanes: ctypes.c_double * LANES,
}


@functools.cache
def field_types(cls: type) -> dict[str, Any]:
    hints = typing.get_type_hints(cls, localns={"World": World}, include_extras=True)
    return {
        name: Routine if typing.get_origin(hint) is Callable else hint
        for name, hint in hints.items()
    }


def target(hint: Any) -> Any:
    """What a reference points to: the items of a list, or the record itself."""
    return typing.get_args(hint)[0] if typing.get_origin(hint) is list else hint


def _pointee(pointer: str, record: Any) -> Any:
    return getattr(record, pointer)[0]


@functools.cache
def structure(cls: type) -> Any:
    """A ctypes class whose instances are spelled as the record is: `world.aggregates[i].z[0]`."""
    fields: list[tuple[str, Any]] = []
    members: dict[str, Any] = {"_fields_": fields}
    for name, hint in field_types(cls).items():
        if hint in SCALARS:
            fields.append((name, SCALARS[hint]))
        elif hint is Routine:
            fields.append((name, ctypes.c_void_p))
        elif target(hint) is not hint:
            fields.append(
                (name, ctypes.POINTER(SCALARS.get(target(hint)) or structure(target(hint))))
            )
        else:
            fields.append((f"_{name}", ctypes.POINTER(structure(hint))))
            members[name] = property(functools.partial(_pointee, f"_{name}"))
    return type(cls.__name__, (ctypes.Structure,), members)


@functools.cache
def dtype(cls: type) -> np.dtype[Any]:
    """The same layout, with each reference as an address."""
    formats = [
        (name, SCALARS.get(hint, ctypes.c_uint64)) for name, hint in field_types(cls).items()
    ]
    return np.dtype(formats, align=True)


@functools.cache
def offset(cls: type, name: str) -> int:
    return dtype(cls).fields[name][1]  # type: ignore[index]


def size(item: Any) -> int:
    """Of an item of a list."""
    return ctypes.sizeof(SCALARS[item]) if item in SCALARS else dtype(item).itemsize


@functools.cache
def blank(cls: type) -> Any:
    """A record that holds its defaults, as opaque bytes, which are the quickest to copy."""
    defaults = tuple(field.default or 0 for field in dataclasses.fields(cls))
    return np.array([defaults], dtype(cls)).view(f"V{dtype(cls).itemsize}")


@functools.cache
def pointers(cls: type) -> list[str]:
    """The fields that hold the address of data."""
    return [
        name
        for name, hint in field_types(cls).items()
        if hint not in SCALARS and hint is not Routine
    ]

"""Where the records of a run live when CPython runs the loop: in lists and slotted objects.

`compiled.memory.NativeMemory` has the same methods.
"""

from __future__ import annotations

import array
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..core import implicit, loop, signals
from ..core.records import Buffer, Kind, World
from . import namespace

Reference = Any
"""What a record's field holds: here the object itself, and in native memory an address."""
References = NDArray[Any]
Record = TypeVar("Record")


def _references(items: list[Any]) -> References:
    return np.fromiter(items, object, len(items))


class Memory:
    def numbers(self, rows: NDArray[Any]) -> References:
        """A reference to each row."""
        return _references(rows.tolist())

    def records(self, cls: type, rows: int, width: int, **columns: object) -> References:
        """`rows` lists of `width` records. A column is one value, or an array of one each."""
        made = [cls() for _ in range(rows * width)]
        for name, column in columns.items():
            values = column.tolist() if isinstance(column, np.ndarray) else [column] * len(made)
            for record, value in zip(made, values, strict=True):
                setattr(record, name, value)
        return _references([made[row * width : (row + 1) * width] for row in range(rows)])

    def singles(self, cls: type, count: int) -> References:
        """So many records, each to be referred to by itself."""
        return _references([cls() for _ in range(count)])

    def record(self, cls: type, **fields: object) -> Reference:
        return cls(**fields)

    def references(self, count: int) -> References:
        return np.empty(count, object)

    def view(self, cls: type[Record], reference: Reference) -> Record:
        """The record, for Python to read and write."""
        return reference

    def read(self, rows: References) -> NDArray[Any]:
        """What the rows that `numbers` made hold now."""
        return np.array(rows.tolist())

    def write(self, target: list[float], values: NDArray[np.float64]) -> None:
        target[: values.size] = values.ravel().tolist()

    def resize(self, buffer: Buffer, capacity: int) -> None:
        if buffer.data is None:
            buffer.data = array.array("d")
        buffer.data.frombytes(bytes(8 * (capacity - buffer.capacity)))  # type: ignore[attr-defined]
        buffer.capacity = capacity

    def contents(self, buffer: Buffer) -> NDArray[np.float64]:
        return np.array(buffer.data[: buffer.size] if buffer.size else [], float)

    def bind_loop(self, world: World) -> None:
        world.emit = signals.emit

    def bind_kind(self, kind: Kind, source: str) -> None:
        for name, routine in namespace.routines(source).items():
            setattr(kind, name, routine)

    def bind_implicit(self, world: World, kind: Kind, source: str) -> None:
        world.collocate, loaded = implicit.implicit_segment, namespace.load(source)
        for name in namespace.IMPLICIT_ROUTINES:
            setattr(kind, name, loaded[name])

    def bind_service(self, world: World, name: str, cls: type, service: Callable[..., int]) -> None:
        setattr(world, name, service)

    def keep_state(self) -> None:
        """Remember what every record holds now, for `restore_state`, if this memory can."""

    def restore_state(self) -> bool:
        return False

    def run(self, world: World, task: int) -> int:
        return loop.run(world, world, task)

    def can_raise(self) -> bool:
        """Whether an exception raised right now, by a signal handler, would reach the driver."""
        return True

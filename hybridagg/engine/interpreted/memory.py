"""Where the records of a run live when CPython runs the loop: in lists and slotted objects.

`compiled.memory.NativeMemory` has the same methods.
"""

from __future__ import annotations

import array
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...hardware import spread
from ..core.records import Buffer, World

Reference = Any
"""What a record's field holds: here the object itself, and in native memory an address."""
References = NDArray[Any]
Record = TypeVar("Record")
Routines = dict[str, Any]
"""Functions, by the name of the field that is to hold each."""


def _references(items: list[Any]) -> References:
    return np.fromiter(items, object, len(items))


class Memory:
    def numbers(self, rows: NDArray[Any]) -> References:
        """A reference to each row."""
        return _references(rows.tolist())

    def lanes(self, values: NDArray[np.float64]) -> Reference:
        """A list of `Lanes`, each filled with one of the values."""
        return [*map(spread, values.tolist())]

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

    def attach(self, record: object, name: str, reference: Reference) -> None:
        """Have a field refer to another record."""
        setattr(record, name, reference)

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

    def array(self, buffer: Buffer) -> NDArray[np.float64]:
        """Its numbers themselves, to read and write. It must not grow meanwhile."""
        return np.frombuffer(buffer.data)  # type: ignore[call-overload]

    def bind(self, record: object, routines: Routines) -> None:
        """Give a record these functions of the core, or of generated code."""
        for name, routine in routines.items():
            setattr(record, name, routine)

    def serve(self, world: World, services: Routines) -> None:
        """Give the world these functions, which only Python can run."""
        self.bind(world, services)

    def keep_state(self) -> None:
        """Remember what every record holds now, for `restore_state`, if this memory can."""

    def forget_state(self) -> None:
        """What was kept is out of date."""

    def restore_state(self) -> bool:
        return False

    def run(self, world: World, task: int) -> int:
        return self.call(world.run, world, world, task)

    def call(self, routine: Any, world: World, record: object, number: int) -> int:
        return routine(world, record, number)

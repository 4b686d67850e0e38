"""Where the records of a run live when CPython runs the loop: in lists and slotted objects.

`compiled.memory.NativeMemory` has the same methods. A **table** is one list of records.
"""

from __future__ import annotations

import array
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...hardware import spread
from ...structure.levels import Indices
from ..core.batches import Image
from ..core.records import UNSET, Buffer, Kind, Routine, World

Reference = Any
"""What a record's field holds: here the object itself, and in native memory an address."""
References = NDArray[Any]
Column = Sequence[object] | NDArray[Any]
Record = TypeVar("Record")
LARGE = 2**20
"""Numbers in a buffer. A run that fills more takes far longer than building a world does."""
LONG_LOG = 2**17
"""Numbers. A longer log grows by a quarter at a time, and so wastes little."""
Routines = Mapping[str, Routine]
"""Functions, by the name of the field that is to hold each."""
LASTING: dict[type, set[str]] = {
    Buffer: {"data", "capacity"},
    Kind: set(Kind.__annotations__),
    World: {"server", *(x.name for x in dataclasses.fields(World) if x.type == "Routine")},
}
"""The fields that `rewind` leaves as they are. They may refer to what is made during a run."""


def _references(items: list[Any]) -> References:
    return np.fromiter(items, object, len(items))


class Memory:
    image: Image = UNSET
    image_reference: Reference = UNSET
    """These are set by `keep_image`. A copy of the memory has neither."""
    is_large = False
    """Whether a buffer has grown so much that the memory is not to be kept for another run."""

    def __getstate__(self) -> object:
        return None

    def share(self, numbers: NDArray[Any]) -> Reference:
        """To a contiguous array itself, as one list. The caller keeps the array alive."""
        return numbers.reshape(-1).data

    def numbers(self, rows: NDArray[Any]) -> References:
        """A reference to each row."""
        return _references(rows.tolist())

    def vector(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Reference:
        """One list, with a copy of these numbers."""
        return self.numbers(np.array(values, dtype)[None])[0]

    def lanes(self, values: NDArray[np.float64]) -> Reference:
        """A list of `Lanes`, each filled with one of the values."""
        return [*map(spread, values.tolist())]

    def records(self, cls: type, rows: int, width: int, /, **columns: object) -> References:
        """`rows` lists of `width` records. A column is one value, or an array of one each."""
        made = [cls() for _ in range(rows * width)]
        for name, column in columns.items():
            values = column.tolist() if isinstance(column, np.ndarray) else [column] * len(made)
            for record, value in zip(made, values, strict=True):
                setattr(record, name, value)
        return _references([made[row * width : (row + 1) * width] for row in range(rows)])

    def table(self, cls: type, count: int, /, **columns: object) -> Reference:
        return self.records(cls, 1, count, **columns)[0]

    def table_of(self, cls: type, rows: Sequence[Mapping[str, object]]) -> Reference:
        """From the fields of each record."""
        table = self.table(cls, len(rows))
        for name in rows[0] if rows else ():
            self.assign(table, name, np.arange(len(rows)), [row[name] for row in rows])
        return table

    def assign(self, table: Reference, name: str, places: Indices, values: Column) -> None:
        """Set a field in some records of a table, to a value for each or to one for all."""
        for place, value in zip(places.tolist(), itertools.cycle(values), strict=False):
            setattr(table[place], name, value.item() if isinstance(value, np.generic) else value)

    def singles(self, cls: type, count: int) -> References:
        """So many records, each to be referred to by itself."""
        return _references([cls() for _ in range(count)])

    def record(self, cls: type, /, **fields: object) -> Reference:
        return cls(**fields)

    def references(self, count: int) -> References:
        return np.empty(count, object)

    def view(self, cls: type[Record], reference: Reference) -> Record:
        """The record, for Python to read and write."""
        return reference

    def attach(self, record: object, name: str, reference: Reference) -> None:
        """Have a field refer to another record or list."""
        setattr(record, name, reference)

    def reference(self, record: object, name: str) -> Reference:
        """What a field refers to."""
        return getattr(record, name)

    def extend(self, record: object, name: str, more: Reference) -> int:
        """Have a field refer to a longer copy of its list. Returns the length that it had."""
        items = getattr(record, name)
        setattr(record, name, items + more)
        return len(items)

    @contextmanager
    def until_rewound(self) -> Iterator[None]:
        """What is made meanwhile serves only this run, so `forget_growth` may free it."""
        yield

    def forget_growth(self) -> None:
        """After `rewind`."""

    def read(self, rows: References) -> NDArray[Any]:
        """What the rows that `numbers` made hold now."""
        return np.array(rows.tolist())

    def fill(self, rows: References, values: NDArray[np.float64]) -> None:
        """The reverse."""
        for row, own in zip(rows, values.tolist(), strict=True):
            row[:] = own

    def write(self, target: list[float], values: NDArray[np.float64]) -> None:
        target[: values.size] = values.ravel().tolist()

    def resize(self, buffer: Buffer, capacity: int) -> None:
        if buffer.data is None:
            buffer.data = array.array("d")
        buffer.data.frombytes(bytes(8 * (capacity - buffer.capacity)))  # type: ignore[attr-defined]
        buffer.capacity = capacity
        self.is_large |= capacity > LARGE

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

    def routine(self, function: Routine) -> Reference:
        """What `call` takes for a function of the core."""
        return function

    def keep_image(self, world: World) -> None:
        """Remember all that the world refers to, for `rewind`."""
        steps: list[Callable[[], object]] = []
        seen: set[int] = set()
        waiting: list[Any] = [world]
        while waiting:
            item = waiting.pop()
            if id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, list | array.array) and item:
                steps.append(partial(item.__setitem__, slice(len(item)), item[:]))
                waiting += [] if isinstance(item[0], int | float) else item
            elif dataclasses.is_dataclass(item):
                fields = {x.name: getattr(item, x.name) for x in dataclasses.fields(item)}
                waiting += fields.values()
                if lasting := LASTING.get(type(item)):
                    steps += [partial(setattr, item, x, fields[x]) for x in fields.keys() - lasting]
                else:
                    steps.append(partial(type(item).__init__, item, *fields.values()))

        def rewind(*_: object) -> int:
            for step in steps:
                step()
            return 0

        self.image = self.image_reference = Image(rewind)

    def rewind(self, world: World) -> None:
        self.call(self.image.rewind, world, self.image, 0)

    def run(self, world: World, task: int) -> int:
        return self.call(world.run, world, world, task)

    def call(self, routine: Routine, world: World, record: object, number: int) -> int:
        return routine(world, record, number)

"""Where the records of a run live when machine code runs the loop: in NumPy arrays."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ...hardware import LANES
from ...structure.levels import Indices
from ..core import batches
from ..core.batches import Image
from ..core.faults import Fault
from ..core.records import Aggregate, Buffer, Routine
from ..interpreted.memory import (
    LARGE,
    LASTING,
    LONG_LOG,
    Column,
    Memory,
    Record,
    Reference,
    References,
    Routines,
)
from . import crossing, machine, structs
from .translator.assembly import RAISED

Blocks = dict[int, tuple[NDArray[Any], type | None]]
"""By address: an array, and the class of its records if it holds any."""


@functools.cache
def _rewound(cls: type) -> NDArray[np.bool_]:
    """By word of a record: whether its image holds it."""
    kept = np.ones(structs.size(cls) // 8, bool)
    for name, hint in structs.field_types(cls).items():
        if hint is Routine or name in LASTING.get(cls, ()):
            kept[structs.offset(cls, name) // 8] = False
    return kept


RESERVE = 6
"""More would spare little copying, and many kept runs would pass a limit on addresses."""


def _address(buffer: Any) -> int:
    return ctypes.addressof(buffer.data.contents)


def _pointer(record: Any, name: str) -> ctypes.c_uint64:
    field = getattr(type(record), f"_{name}", None) or getattr(type(record), name)
    return ctypes.c_uint64.from_address(ctypes.addressof(record) + field.offset)


class NativeMemory(Memory):
    def __init__(self, may_fuse: bool = False) -> None:
        self.may_fuse = may_fuse
        self._blocks: Blocks = {}
        self._grown: set[int] = set()
        """The blocks that were made `until_rewound`."""
        self._is_growing = False
        self._moves: tuple[References, References] | None = None
        self._enter = crossing.Enter(machine.border()["enter"])

    def __getstate__(self) -> tuple[bool, Blocks]:
        return self.may_fuse, self._blocks

    def __setstate__(self, state: tuple[bool, Blocks]) -> None:
        """A copy lies elsewhere, so each address moves with the block that it points into."""
        NativeMemory.__init__(self, state[0])
        blocks = state[1]
        old = sorted(blocks)
        new = [self._keep(blocks[address][0].copy(), blocks[address][1]) for address in old]
        self._moves = np.array([0, *old], np.uint64), np.array([0, *new], np.uint64)
        for block, cls in self._blocks.values():
            for name in structs.pointers(cls) if cls else ():
                block[name] = self.moved(block[name])

    def moved(self, references: Any) -> Any:
        assert self._moves is not None
        old, new = self._moves
        block = np.searchsorted(old, references, "right") - 1
        return references - old[block] + new[block]

    def _keep(self, block: NDArray[Any], cls: type | None = None) -> int:
        address = block.ctypes.data
        self._blocks[address] = block, cls
        (self._grown.add if self._is_growing else self._grown.discard)(address)
        return address

    def _rows(self, block: NDArray[Any], cls: type | None, rows: int) -> References:
        first = self._keep(block, cls)
        if rows <= 1 or not block.size:
            return np.array([first], np.uint64).repeat(rows)
        return np.arange(first, first + block.nbytes, block.nbytes // rows, dtype=np.uint64)

    def numbers(self, rows: NDArray[Any]) -> References:
        return self._rows(np.ascontiguousarray(rows), None, len(rows))

    def lanes(self, values: NDArray[np.float64]) -> Reference:
        """Each lies in one line of the cache."""
        room = np.empty(LANES * (len(values) + 1))
        first = -room.ctypes.data // room.itemsize % LANES
        block = room[first : first + LANES * len(values)].reshape(-1, LANES)
        block[:] = values[:, None]
        return np.uint64(self._keep(block))

    def records(self, cls: type, rows: int, width: int, /, **columns: object) -> References:
        return self._rows(self._block(cls, rows * width, columns), cls, rows)

    def assign(self, table: Reference, name: str, places: Indices, values: Column) -> None:
        self._blocks[int(table)][0][name][places] = values

    def singles(self, cls: type, count: int) -> References:
        return self.records(cls, count, 1)

    def record(self, cls: type, /, **fields: object) -> Reference:
        return np.uint64(self._keep(self._block(cls, 1, fields), cls))

    def _block(self, cls: type, count: int, columns: dict[str, object]) -> NDArray[Any]:
        block = structs.blank(cls).repeat(count).view(structs.dtype(cls))
        for name, column in columns.items():
            block[name] = column
        return block

    def references(self, count: int) -> References:
        return np.zeros(count, np.uint64)

    def view(self, cls: type[Record], reference: Reference) -> Record:
        return structs.structure(cls).from_address(int(reference))  # type: ignore[arg-type]

    def attach(self, record: Any, name: str, reference: Reference) -> None:
        _pointer(record, name).value = int(reference)

    def reference(self, record: Any, name: str) -> Reference:
        return np.uint64(_pointer(record, name).value)

    def extend(self, record: Any, name: str, more: Reference) -> int:
        address = _pointer(record, name).value
        is_imaged = self.image is not None and address not in self._grown
        block, cls = self._blocks[address] if is_imaged else self._blocks.pop(address)
        added, size = self._blocks.pop(int(more))[0].reshape(-1), block.size
        block = block.copy() if is_imaged or not block.flags.owndata else block
        block.resize(size + len(added), refcheck=False)  # in place, if it is large
        block[size:].view(np.uint8)[:] = added.view(np.uint8)
        self.attach(record, name, self._keep(block, cls))
        self.is_large |= block.nbytes > 8 * LARGE
        return size

    @contextmanager
    def until_rewound(self) -> Iterator[None]:
        self._is_growing = True
        try:
            yield
        finally:
            self._is_growing = False

    def forget_growth(self) -> None:
        for block, cls in [self._blocks.pop(x) for x in self._grown & self._blocks.keys()]:
            for address in block["data"][block["capacity"] > 0].tolist() if cls is Buffer else ():
                self._blocks.pop(address, None)
        self._grown.clear()

    def read(self, rows: References) -> NDArray[Any]:
        return self._blocks[rows.item(0)][0].copy()

    def fill(self, rows: References, values: NDArray[np.float64]) -> None:
        self._blocks[rows.item(0)][0][...] = values

    def share(self, numbers: NDArray[Any]) -> Reference:
        return np.uint64(numbers.ctypes.data)

    def write(self, target: Any, values: NDArray[np.float64]) -> None:
        ctypes.memmove(target, values.tobytes(), values.nbytes)

    def resize(self, buffer: Any, capacity: int) -> None:
        """A long log reserves addresses, which cost nothing until written, so it rarely moves."""
        self.is_large |= capacity > LARGE
        before = _address(buffer) if buffer.capacity else 0
        block = self._blocks.pop(before)[0] if before else np.zeros(0)
        room = block.base
        if room is None or len(room) < capacity:
            room = np.zeros(capacity * (RESERVE if buffer.is_log and capacity > LONG_LOG else 1))
            room[: len(block)] = block
        buffer.data = ctypes.cast(self._keep(room[:capacity]), ctypes.POINTER(ctypes.c_double))
        buffer.capacity = capacity
        if self.image is not None:
            self._spans[self._spans[:, 0] == before, 0] = _address(buffer)

    def contents(self, buffer: Any) -> NDArray[np.float64]:
        if not buffer.size:
            return np.zeros(0)
        # Rows of a log change only in a later run, which a large memory never has.
        rows = self._blocks[_address(buffer)][0][: buffer.size]
        return rows if self.is_large or self.image is None else rows.copy()

    def array(self, buffer: Any) -> NDArray[np.float64]:
        return self._blocks[_address(buffer)][0]

    def bind(self, record: object, routines: Routines, constants: machine.Constants = ()) -> None:
        functions = cast(tuple[FunctionType, ...], tuple(routines.values()))
        addresses = machine.routines(functions, self.may_fuse, constants)
        for name, address in zip(routines, addresses, strict=True):
            setattr(record, name, address)

    def serve(self, world: Any, services: Routines) -> None:
        handlers: list[Any] = [services.get(name) for name in crossing.SERVICES]
        records = [Buffer if name == "grow" else Aggregate for name in crossing.SERVICES]
        views = [structs.structure(cls).from_address for cls in records]

        def server(service: int, record: int, number: int) -> int:
            if self.image is not None:
                self.image.served = True
            return handlers[service](world, views[service](record), number)

        self._server, world.server = server, id(server)
        for name in services:
            setattr(world, name, machine.border()[name])

    def routine(self, function: Any) -> Reference:
        return machine.routines((function,), False)[0]

    def keep_image(self, world: Any) -> None:
        """Routines stay as they are bound, so it holds when the code is compiled anew."""
        spans, words = [], []
        for address, (block, cls) in self._blocks.items():
            held = block.reshape(-1).view(np.uint64)
            kept = np.tile(_rewound(cls), block.size) if cls else np.ones(len(held), bool)
            edges = np.flatnonzero(np.diff(kept, prepend=False, append=False))
            spans.append(np.column_stack([address + 8 * edges[::2], edges[1::2] - edges[::2]]))
            words.append(held[kept])
        self._own = own = NativeMemory()  # which keeps the image out of copies of the world
        self._spans = np.concatenate(spans)
        self.image_reference = own.record(
            Image,
            rewind=self.routine(batches.rewind),
            spans=own.share(self._spans),
            words=own.numbers(np.concatenate(words)[None])[0],
            n_spans=len(self._spans),
            served=True,
        )
        self.image = own.view(Image, self.image_reference)

    def call(self, routine: Any, world: Any, record: Any, number: int) -> int:
        result = self._enter(routine, ctypes.addressof(world), ctypes.addressof(record), number)
        if result <= RAISED:  # and Python has no exception of its own pending
            raise Fault
        return result

    def adopt(self, record: Any, original: object, seen: set[int]) -> None:
        """Give a record all that CPython's copy of it holds, and so for what it refers to."""
        seen.add(id(original))
        if isinstance(original, Buffer) and original.capacity:
            self.resize(record, original.capacity)
        cls: type = type(original)
        for name, hint in structs.field_types(cls).items():
            given, item = getattr(original, name), structs.target(hint)
            if hint in structs.SCALARS:
                setattr(record, name, given)
            elif hint is Routine or not given:
                continue
            elif item in structs.SCALARS:
                numbers = np.array(given, np.dtype(structs.SCALARS[item]).base)
                self.write(getattr(record, name), numbers)
            elif item is not hint:
                for k, each in enumerate(given):
                    self.adopt(getattr(record, name)[k], each, seen)
            elif id(given) not in seen:
                self.adopt(getattr(record, name), given, seen)


def side_memory(is_native: bool) -> Memory:
    """For records that are no part of a world, and so of its image."""
    return NativeMemory() if is_native else Memory()

"""Where the records of a run live when machine code runs the loop: in NumPy arrays."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.faults import Fault
from ..core.records import Buffer, Kind, World
from ..interpreted import namespace
from ..interpreted.memory import Memory, Record, Reference, References
from . import structs

# Numba's calling convention: the result and any exception go through the first two arguments,
# and what is returned is 0 unless there is an exception.
Function = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4, ctypes.c_int64)

Blocks = dict[int, tuple[NDArray[Any], type | None]]
"""By address: an array, and the class of its records if it holds any."""

LONG_LOG = 2**17
"""Numbers."""


def _bytes(block: NDArray[Any]) -> memoryview:
    return block.reshape(-1).view(np.uint8).data


class NativeMemory(Memory):
    def __init__(self) -> None:
        self._blocks: Blocks = {}
        self._callbacks: list[Any] = []
        self._error: BaseException | None = None
        self._serving = self._grown = False
        self._entry: Any = None
        self._result = (ctypes.c_int64 * 2)()
        self._moves: tuple[References, References] | None = None

    def __getstate__(self) -> Blocks:
        return self._blocks

    def __setstate__(self, blocks: Blocks) -> None:
        """A copy lies elsewhere, so each address moves with the block that it points into."""
        NativeMemory.__init__(self)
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
        return address

    def _rows(self, block: NDArray[Any], cls: type | None, rows: int) -> References:
        first = self._keep(block, cls)
        if rows <= 1 or not block.size:
            return np.array([first], np.uint64).repeat(rows)
        return np.arange(first, first + block.nbytes, block.nbytes // rows, dtype=np.uint64)

    def numbers(self, rows: NDArray[Any]) -> References:
        return self._rows(np.ascontiguousarray(rows), None, len(rows))

    def records(self, cls: type, rows: int, width: int, **columns: object) -> References:
        return self._rows(self._table(cls, rows * width, columns), cls, rows)

    def singles(self, cls: type, count: int) -> References:
        return self.records(cls, count, 1)

    def record(self, cls: type, **fields: object) -> Reference:
        return np.uint64(self._keep(self._table(cls, 1, fields), cls))

    def _table(self, cls: type, count: int, columns: dict[str, Any]) -> NDArray[Any]:
        block = structs.blank(cls).repeat(count).view(structs.dtype(cls))
        for name, column in columns.items():
            block[name] = column
        return block

    def references(self, count: int) -> References:
        return np.zeros(count, np.uint64)

    def view(self, cls: type[Record], reference: Reference) -> Record:
        return structs.structure(cls).from_address(int(reference))  # type: ignore[arg-type]

    def read(self, rows: References) -> NDArray[Any]:
        return self._blocks[int(rows[0])][0].copy()

    def write(self, target: Any, values: NDArray[np.float64]) -> None:
        ctypes.memmove(target, values.tobytes(), values.nbytes)

    def resize(self, buffer: Any, capacity: int) -> None:
        """A long log reserves addresses, which cost nothing until written, so it rarely moves."""
        old, self._grown = np.zeros(0), True
        if buffer.capacity:
            old, _ = self._blocks.pop(ctypes.addressof(buffer.data.contents))
        room = old.base
        if room is None or len(room) < capacity:
            is_long = buffer.is_log and capacity > LONG_LOG
            room = np.empty(capacity + is_long * min(63 * capacity, 2**27))
            room[: buffer.size] = old[: buffer.size]
        buffer.data = ctypes.cast(self._keep(room[:capacity]), ctypes.POINTER(ctypes.c_double))
        buffer.capacity = capacity

    def contents(self, buffer: Any) -> NDArray[np.float64]:
        if not buffer.size:
            return np.zeros(0)
        # Rows of a log never change, even when it moves on to a larger block.
        return self._blocks[ctypes.addressof(buffer.data.contents)][0][: buffer.size]

    def bind_loop(self, world: Any) -> None:
        from . import machine

        entries = machine.loop_entries()
        self._entry, world.emit = Function(entries["run"]), entries["emit"]

    def bind_kind(self, kind: Kind, source: str) -> None:
        from . import machine

        for name, address in machine.routines(source, namespace.ROUTINES).items():
            setattr(kind, name, address)

    def bind_implicit(self, world: Any, kind: Kind, source: str) -> None:
        from . import machine

        world.collocate = machine.implicit_entry()
        for name, address in machine.routines(source, namespace.IMPLICIT_ROUTINES).items():
            setattr(kind, name, address)

    def bind_service(self, world: World, name: str, cls: type, service: Callable[..., int]) -> None:
        at, answer = structs.structure(cls).from_address, ctypes.c_int64.from_address

        def serve(result: int, _exception: int, _world: int, record: int, number: int) -> int:
            try:
                self._serving = True
                answer(result).value = service(world, at(record), number)
                self._serving = False
            except BaseException as error:  # it cannot pass through machine code, so it waits
                self._serving, self._error = False, error
                return 1
            return 0

        self._callbacks.append(Function(serve))
        setattr(world, name, ctypes.cast(self._callbacks[-1], ctypes.c_void_p))

    def keep_state(self) -> None:
        self._kept = [
            (block, block.copy(), cls) for block, cls in self._blocks.values() if block.size
        ]
        self._bytes = [(_bytes(block), _bytes(copy)) for block, copy, _ in self._kept]

    def restore_state(self) -> bool:
        """Buffers are emptied, but stay as large as they have grown."""
        for block, copy, cls in self._kept if self._grown else ():
            if cls is Buffer:
                copy["data"], copy["capacity"] = block["data"], block["capacity"]
        self._grown = False
        for now, before in self._bytes:
            now[:] = before
        return True

    def run(self, world: Any, task: int) -> int:
        out, address = ctypes.addressof(self._result), ctypes.addressof(world)
        if self._entry(out, out + 8, address, address, task):
            error, self._error = self._error, None
            raise error or Fault
        return self._result[0]

    def can_raise(self) -> bool:
        return self._serving

"""Long formulas as machine code, for SciPy to call. They give the bits that CPython would."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

import numpy as np

from ...program.algebra.graph import Value, walk
from ...program.codegen.solvers import stored_source
from ..compiled import machine
from ..compiled.translator.module import Module
from ..interpreted.namespace import load
from ..recording import Vector

SHORTEST = 40
"""Operations. CPython is through fewer before a call of machine code has returned."""
_Function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p)


def source_of(values: list[Value]) -> str | None:
    """None where nothing would be gained."""
    ops = [node.op for node in walk(values)]
    is_pure = {"python", "check", "call"}.isdisjoint(ops)
    return stored_source(values) if len(ops) >= SHORTEST and is_pure else None


class NativeCells:
    """The cells of one flow, which begin with `n` states, and room for the values of formulas."""

    def __init__(self, z: list[float], n: int, room: int) -> None:
        self.room, self._cells, self._values = room, np.array(z), np.zeros(room)
        self._states = self._cells[:n]
        self._addresses = self._cells.ctypes.data, self._values.ctypes.data

    def __reduce__(self) -> tuple[object, ...]:
        return NativeCells, (self._cells.tolist(), len(self._states), self.room)

    def values(self, source: str, count: int, t: float, y: Vector) -> Vector | None:
        """None if a formula has no value."""
        self._states[:] = y
        return None if _compiled(source)(t, *self._addresses) else self._values[:count].copy()


@functools.cache
def _compiled(source: str) -> Callable[[float, int, int], int]:
    module = Module()
    module.export("store", load(source)["store"], [float, list[float], list[float]])
    return _Function(*machine.load(module.text(), ["store"]))

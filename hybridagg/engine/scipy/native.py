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
    """The cells of one flow, followed by room for the values of formulas."""

    def __init__(self, z: list[float], room: int) -> None:
        self.z, self.room, self._numbers = z, room, np.zeros(len(z) + room)
        self._numbers[: len(z)], first = z, self._numbers.ctypes.data
        self._addresses = first, first + 8 * len(z)

    def __reduce__(self) -> tuple[object, ...]:
        return NativeCells, (self.z, self.room)

    def values(self, source: str, count: int, t: float, y: Vector) -> Vector | None:
        """With the states `y` in the first cells. None if a formula has no value."""
        self._numbers[: len(y)] = y
        if _compiled(source)(t, *self._addresses):
            return None
        return self._numbers[len(self.z) : len(self.z) + count].copy()


@functools.cache
def _compiled(source: str) -> Callable[[float, int, int], int]:
    module = Module()
    module.export("store", load(source)["store"], [float, list[float], list[float]])
    return _Function(*machine.load(module.text(), ["store"]))

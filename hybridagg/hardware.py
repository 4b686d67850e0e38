"""What the processor does in an instruction or two, and Python only in a roundabout way.

Each function gives the same bits as the machine code that stands for it, which is in
`engine.compiled.translator.primitives`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., object])

Int32 = Annotated[int, "32 bits"]
"""For a record's field that stays small, such as an aggregate's number. It is read as an `int`."""

LANES = 8
Lanes = Annotated[NDArray[Any], "lanes"]
"""So many floats, which machine code holds in one register. They are never changed in place.

They take arithmetic, comparisons, `abs`, `np.where` and an index or a constant array of indices,
with NumPy's meaning: a division by zero does not raise.
"""


def fusing(function: Function) -> Function:
    """Allows `compiled=True` to round a product and a sum once, as one instruction.

    `FUSING = True` in a module allows it for all the functions there.
    """
    vars(function)["fuses"] = True
    return function


def per_kind(function: Function) -> Function:
    """For a function of `(world, a, ...)` that reads no kind but `a`'s.

    Where the loop is compiled for one program, each kind then gets a copy that knows its numbers.
    """
    vars(function)["per_kind"] = True
    return function


def fuses(function: Callable[..., object]) -> bool:
    return "fuses" in vars(function) or "FUSING" in function.__globals__


def _overflowing(function: Callable[[float], float]) -> Callable[[float], float]:
    """`math` raises where the processor gives infinity, which 1 / (1 + exp(x)) relies on."""

    def total(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.copysign(math.inf, function(math.copysign(1.0, x)))

    return total


exp, sinh, cosh = map(_overflowing, (math.exp, math.sinh, math.cosh))


def divide(above: float, below: float) -> float:
    """Infinite or NaN where Python would raise."""
    return above / below if below != 0.0 else above * math.copysign(math.inf, below)


def rough_log2(value: float) -> float:
    """Of the absolute value, to within 0.09: its bits, read as a number."""
    size = abs(value)
    if size < 2.0**-1022:
        return size * 2.0**1022 - 1023.0
    if not size < math.inf:
        return 1024.0 if size == math.inf else 1024.5
    mantissa, exponent = math.frexp(size)
    return ((exponent + 1022) + (2.0 * mantissa - 1.0)) - 1023.0


def rough_exp2(value: float) -> float:
    """The inverse of that, which is up to 6% too large, so it is taken of a little less."""
    whole, part = divmod(min(1000.0, max(-1000.0, value)) + 1022.95, 1.0)
    return math.ldexp(1.0 + part, int(whole) - 1023)


def spread(value: float) -> Lanes:
    lanes = np.empty(LANES)
    lanes.fill(value)
    return lanes


def with_lane(lanes: Lanes, number: int, value: float) -> Lanes:
    changed = lanes.copy()
    changed[number] = value
    return changed


def mix(columns: NDArray[Any], lanes: Lanes) -> Lanes:
    """The sum, in order, of each of the constant `columns` times the lane of its number."""
    return np.add.accumulate(columns * lanes[: len(columns), None])[-1]


def copy_numbers(source: object, target: object) -> None:
    """From one record to another: all fields but those that refer to something."""
    for name in source.__slots__:  # type: ignore[attr-defined]
        if isinstance(value := getattr(source, name), int | float):
            setattr(target, name, value)


def prefetch(items: object, index: int) -> None:
    """A hint that `items[index]` is wanted soon. Only machine code takes it."""


def first_least(values: list[float], first: int, count: int) -> int:
    """The place of the first of the least of some values. `count` must be a constant."""
    return values.index(min(values[first : first + count]), first)

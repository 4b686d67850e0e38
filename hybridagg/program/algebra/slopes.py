"""The derivatives of users' functions have numbers too, so that a graph calls them alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...model.held import Slope

SLOPED = 2**20
"""Functions have numbers below this. Above it, each digit names an argument, counted from 1."""


def slope_number(number: int, by: int, arity: int) -> int:
    digits, function = divmod(number, SLOPED)
    return (digits * (arity + 1) + by + 1) * SLOPED + function


def numbered(
    callables: Sequence[Callable[..., float]], number: int, arity: int
) -> Callable[..., float]:
    digits, place = divmod(number, SLOPED)
    function = callables[place]
    while digits:
        digits, by = divmod(digits, arity + 1)
        function = Slope(function, by - 1)
    return function

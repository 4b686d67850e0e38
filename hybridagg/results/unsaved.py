"""What stands in a loaded run for the Python that a file cannot hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..errors import ModelError
from ..program.algebra.graph import Value, walk


class UnsavedFunction:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, *args: float) -> float:
        raise ModelError(f"the Python function {self.__name__!r} is not part of a saved run.")


class UnsavedMemory(NamedTuple):
    held: str
    """What kept it out of the file, in words."""


def unsaved_call(formula: Value, callables: list[Callable[..., float]]) -> str | None:
    """The name of a function that the formula needs, and that is gone."""
    if any(isinstance(each, UnsavedFunction) for each in callables):
        for node in walk([formula]):
            if node.op == "python" and isinstance(callables[node.detail], UnsavedFunction):
                return callables[node.detail].__name__
    return None

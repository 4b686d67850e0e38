"""Evaluates a definition over arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .functions import FUNCTIONS
from .graph import ELAPSED, TIME, Node, Value, slot_of, walk

OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": np.divide,
    "neg": operator.neg,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "not": np.logical_not,
    "and": lambda *parts: functools.reduce(np.logical_and, parts),
    "or": lambda *parts: functools.reduce(np.logical_or, parts),
    "select": np.where,
    **{name: function.array for name, function in FUNCTIONS.items()},
}


@functools.lru_cache(64)
def nodes_of(*values: Value) -> list[Node]:
    """As `walk`. A fit or a study reads the same formulas after each of its runs."""
    return list(walk(values))


def evaluate(
    value: Value,
    cell: Callable[[int], Any],
    t: Any,
    callables: list[Callable[..., float]],
    elapsed: Any = 0.0,
) -> NDArray[np.float64]:
    """`cell(slot)` gives the values of a cell. Outside its domain a formula is NaN."""
    return evaluate_all([value], cell, t, callables, elapsed)[0]


def evaluate_all(
    values: list[Value],
    cell: Callable[[int], Any],
    t: Any,
    callables: list[Callable[..., float]],
    elapsed: Any = 0.0,
) -> list[NDArray[np.float64]]:
    """What they share is computed once."""
    known: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in nodes_of(*values):
            args = [known.get(arg, arg) for arg in node.args]
            if node.op in OPERATIONS:
                known[node] = OPERATIONS[node.op](*args)
            elif node.op == "python":
                known[node] = np.vectorize(callables[node.detail], otypes=[float])(*args)
            elif node.op == "check":
                known[node] = args[-1]
            elif (slot := slot_of(node)) is not None:
                known[node] = cell(slot)
            else:
                known[node] = {TIME: t, ELAPSED: elapsed}.get(node, np.nan)
    return [np.asarray(known.get(value, value), float) for value in values]

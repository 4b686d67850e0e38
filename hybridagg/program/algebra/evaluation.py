"""Evaluates a definition over arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .functions import FUNCTIONS
from .graph import ELAPSED, OPERATORS, TIME, Node, Value, slot_of, walk
from .slopes import numbered
from .wide import evaluate_widely

OPERATIONS: dict[str, Callable[..., Any]] = {
    **OPERATORS,
    "/": np.divide,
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
    mends: bool = True,
) -> list[NDArray[np.float64]]:
    """What they share is computed once. Unless it `mends` an overflow, it fails as a jump does."""
    known: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in nodes_of(*values):
            args = [known.get(arg, arg) for arg in node.args]
            if node.op in OPERATIONS:
                known[node] = OPERATIONS[node.op](*args)
            elif node.op == "python":
                function = numbered(callables, node.detail, len(args))
                known[node] = np.vectorize(function, otypes=[float])(*args)
            elif node.op == "check":
                known[node] = args[-1]
            elif (slot := slot_of(node)) is not None:
                known[node] = cell(slot)
            else:
                known[node] = {TIME: t, ELAPSED: elapsed}.get(node, np.nan)
    found = [np.asarray(known.get(value, value), float) for value in values]
    for k, value in enumerate(
        values if mends and any(node.op == "spoil" for node in known) else ()
    ):
        if not np.isfinite(found[k]).all():
            found[k] = _mended(found[k], value, known, callables)
    return found


def _mended(
    found: NDArray[np.float64],
    value: Value,
    known: dict[Node, Any],
    callables: list[Callable[..., float]],
) -> NDArray[np.float64]:
    """With a second try at each point at which a factor may only have overflowed."""
    nodes, found = nodes_of(value), found.copy()
    reads = {x: np.broadcast_to(known[x], found.shape) for x in nodes if x.op == "read"}
    for at in np.argwhere(~np.isfinite(found)) if any(x.op == "spoil" for x in nodes) else ():
        point = {x: float(each[*at]) for x, each in reads.items()}
        found[*at] = float(evaluate_widely([value], point.__getitem__, callables)[0])
    return found

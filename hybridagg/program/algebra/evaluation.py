"""Evaluates a definition over arrays."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .graph import Node, Value, walk

_OPERATIONS: dict[str, Callable[..., Any]] = {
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
    "inverse": lambda u: np.where(u == 0, 0.0, np.divide(1.0, u)),
    "clip": lambda u: np.maximum(u, 0.0),
    "select": np.where,
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "erf": np.vectorize(math.erf, otypes=[float]),
}


def evaluate(
    value: Value,
    cell: Callable[[int], Any],
    t: Any,
    callables: list[Callable[..., float]],
    elapsed: Any = 0.0,
) -> NDArray[np.float64]:
    """`cell(slot)` gives the values of a cell. Outside its domain a formula is NaN."""
    known: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in walk([value]):
            args = [known.get(arg, arg) for arg in node.args]
            if node.op == "python":
                known[node] = np.vectorize(callables[int(node.text)], otypes=[float])(*args)
            elif node.op != "code":
                known[node] = (_OPERATIONS.get(node.op) or getattr(np, node.op))(*args)
            elif node.text.startswith("z["):
                known[node] = cell(int(node.text[2:-1]))
            else:
                known[node] = {"t": t, "a.time": elapsed}.get(
                    node.text, args[0] if args else np.nan
                )
    return np.asarray(known.get(value, value), float)

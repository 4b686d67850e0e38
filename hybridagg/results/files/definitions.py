"""Definitions and measures as lists of steps, in a closed vocabulary, and what they call."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...model.python import Table
from ...program.algebra.evaluation import OPERATIONS
from ...program.algebra.graph import ELAPSED, TIME, Node, Value, read, slot_of, walk
from ..unsaved import UnsavedFunction
from .archive import Arrays, Json, require

CLOCKS = {"time": TIME, "elapsed": ELAPSED}


def write_formula(formula: Value) -> list[list[Any]]:
    """A step names earlier ones by their positions, and the last is the result."""
    steps: list[list[Any]] = []
    positions: dict[Node, int] = {}

    def position(value: Value) -> int:
        if isinstance(value, Node):
            return positions[value]
        steps.append(["number", repr(float(value))])
        return len(steps) - 1

    for node in walk([formula]):
        steps.append(_step(node, [position(arg) for arg in node.args]))
        positions[node] = len(steps) - 1
    position(formula)
    return steps


def _step(node: Node, args: list[int]) -> list[Any]:
    if node.op in OPERATIONS:
        return [node.op, *args]
    if node.op == "python":
        return ["call", node.detail, *args]
    if node.op == "check":  # which `evaluate` passes over in the same way
        return ["same", args[-1]]
    require(node.op == "read", f"the file format has no operation {node.op!r}")
    if (slot := slot_of(node)) is not None:
        return ["cell", slot]
    return [name for name, clock in CLOCKS.items() if node is clock] or ["number", repr(math.nan)]


def read_formula(steps: list[list[Any]], n_cells: int, n_functions: int) -> Value:
    values: list[Value] = []
    for step in steps:
        match step:
            case ["number", str(text)]:
                values.append(float(text))
            case ["cell", int(slot)] if 0 <= slot < n_cells:
                values.append(read("cell", slot))
            case [name] if name in CLOCKS:
                values.append(CLOCKS[name])
            case ["same", int(earlier)]:
                values.append(values[earlier])
            case ["call", int(number), *args] if 0 <= number < n_functions:
                values.append(Node("python", tuple(values[k] for k in args), number))
            case [name, *args] if name in OPERATIONS and args:
                values.append(Node(name, tuple(values[k] for k in args)))
            case _:
                raise ValueError(f"a formula has the unknown step {step!r}")
    return values[-1]


def write_function(function: Callable[..., float], arrays: Arrays) -> Json:
    if isinstance(function, Table):
        return {"table": function.kind, "x": arrays.put(function.xs), "y": arrays.put(function.ys)}
    return {"python": str(getattr(function, "__name__", type(function).__name__))}


def read_function(stored: Json, arrays: Arrays) -> Callable[..., float]:
    if "python" in stored:
        return UnsavedFunction(stored["python"])
    require(stored["table"] in ("linear", "step"), "a table is of an unknown kind")
    xs = arrays.get(stored["x"], float, None)
    return Table(xs, arrays.get(stored["y"], float, len(xs)), stored["table"])

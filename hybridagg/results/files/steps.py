"""Definitions and measures as lists of steps, in a closed vocabulary, and what they call."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...model.python import Table
from ...program.algebra.graph import Node, Value, code, walk
from ..unsaved import UnsavedFunction
from .archive import Arrays, Json, require

OPERATIONS = {
    *("+", "-", "*", "/", "neg", "abs", "pow", "inverse", "clip", "floor", "sqrt"),
    *("<", "<=", "==", "!=", "not", "and", "or", "select"),
    *("exp", "log", "erf", "erfc", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
}
"""`evaluate` looks a name up in NumPy, so no other may come from a file."""
CLOCKS = {"time": "t", "elapsed": "a.time"}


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
    if node.op == "python":
        return ["call", int(node.text), *args]
    if node.op != "code":
        require(node.op in OPERATIONS, f"the file format has no operation {node.op!r}")
        return [node.op, *args]
    if node.text.startswith("z["):
        return ["cell", int(node.text[2:-1])]
    for name, text in CLOCKS.items():
        if node.text == text:
            return [name]
    # The rest are the engine's checks, which `evaluate` passes over in the same way.
    return ["same", args[0]] if args else ["number", repr(math.nan)]


def read_formula(steps: list[list[Any]], n_cells: int, n_functions: int) -> Value:
    values: list[Value] = []
    for step in steps:
        match step:
            case ["number", str(text)]:
                values.append(float(text))
            case ["cell", int(slot)] if 0 <= slot < n_cells:
                values.append(code(f"z[{slot}]"))
            case [name] if name in CLOCKS:
                values.append(code(CLOCKS[name]))
            case ["same", int(earlier)]:
                values.append(values[earlier])
            case ["call", int(number), *args] if 0 <= number < n_functions:
                values.append(Node("python", tuple(values[k] for k in args), str(number)))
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

"""The functions that generated code can call, and what is known of each."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from .graph import Value, call, compare, select

Divide = Callable[[Value, Value], Value]


class Function(NamedTuple):
    slope: Callable[[Value, Value, Divide], Value]
    """The derivative, given the argument, the function's value and a way to divide."""
    safe: float | None = None
    """For a function that is not defined everywhere, an argument for which it is."""
    taylor: bool = True


FUNCTIONS = {
    "exp": Function(lambda u, f, divide: f),
    "log": Function(lambda u, f, divide: divide(1.0, u), 1.0),
    "sqrt": Function(lambda u, f, divide: divide(0.5, f), 1.0),
    "sin": Function(lambda u, f, divide: call("cos", u)),
    "cos": Function(lambda u, f, divide: -call("sin", u)),
    "tan": Function(lambda u, f, divide: 1.0 + f * f),
    "sinh": Function(lambda u, f, divide: call("cosh", u)),
    "cosh": Function(lambda u, f, divide: call("sinh", u)),
    "tanh": Function(lambda u, f, divide: 1.0 - f * f),
    "asin": Function(lambda u, f, divide: divide(1.0, call("sqrt", 1.0 - u * u)), 0.0),
    "acos": Function(lambda u, f, divide: divide(-1.0, call("sqrt", 1.0 - u * u)), 0.0),
    "atan": Function(lambda u, f, divide: 1.0 / (1.0 + u * u)),
    "asinh": Function(lambda u, f, divide: 1.0 / call("sqrt", u * u + 1.0)),
    "acosh": Function(lambda u, f, divide: divide(1.0, call("sqrt", u * u - 1.0)), 2.0),
    "atanh": Function(lambda u, f, divide: divide(1.0, 1.0 - u * u), 0.0),
    "erf": Function(
        lambda u, f, divide: call("exp", -u * u) * (2 / math.sqrt(math.pi)), None, False
    ),
    "erfc": Function(
        lambda u, f, divide: call("exp", -u * u) * (-2 / math.sqrt(math.pi)), None, False
    ),
    "inverse": Function(lambda u, f, divide: -f * f),  # 1 / u, but 0 at 0
    "clip": Function(lambda u, f, divide: select(compare(0.0, "<", u), 1.0, 0.0)),  # max(u, 0)
    "floor": Function(lambda u, f, divide: 0.0, None, False),
}

PARTIAL = {"pow", *(name for name, function in FUNCTIONS.items() if function.safe is not None)}
"""The functions that have arguments outside their domain."""

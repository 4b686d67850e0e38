"""Evaluates formulas with exponents of any size, for the points at which floats overflow.

A factor may do so where its product does not, as in exp(u**2) * erfc(u).
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from typing import Any

import mpmath

from .functions import FUNCTIONS
from .graph import OPERATORS, TRUTHS, Node, Value, walk
from .slopes import numbered

Wide = Any
"""An `mpf`, which has no stub."""
mp = mpmath.MPContext()
STEEP = {"exp", "expm1", "sinh", "cosh", "sech", "erfc", "logistic", "fade", "pow", "python"}
"""The operations that can take a modest argument out of the range of floats."""
VAST = 1e15
"""The exponential of more counts as infinite, since mpmath would take ever longer to find it."""

_OPERATIONS: dict[str, Callable[..., Wide]] = {
    **OPERATORS,
    **{
        name: FUNCTIONS[name].scalar
        for name in ("abs", "clip", "size", "gap", "brink", "scale", "step")
    },
    **{name: getattr(mp, name) for name in ("log", "log1p", "sqrt", "asinh", "acosh")},
    "/": lambda u, v: u / v if v else u * mp.inf,
    "pow": lambda u, v: u**v if abs(v) < VAST else mp.nan,
    "select": lambda holds, u, v: u if holds else v,
    "not": operator.not_,
    "and": lambda *parts: all(parts),
    "or": lambda *parts: any(parts),
    "spoil": lambda *_: 0,
    "check": lambda *args: args[-1],
}
_EXPONENTIALS: dict[str, Callable[..., Wide]] = {
    **{name: getattr(mp, name) for name in ("exp", "expm1", "sinh", "cosh", "sech", "erfc")},
    "logistic": lambda u: 1 / (1 + mp.exp(-u)),
    "fade": lambda u, k: mp.exp((k - (u > 0)) * u),
}


def evaluate_widely(
    values: list[Value], read: Callable[[Node], float], callables: list[Any]
) -> list[Wide]:
    """Outside its domain a formula is NaN."""
    known: dict[Node, Wide] = {}
    for node in walk(values):
        args = [known[x] if isinstance(x, Node) else mp.mpf(x) for x in node.args]
        try:
            found = read(node) if node.op == "read" else _apply(node, args, callables)
            known[node] = found if node.op in TRUTHS else mp.mpf(found)
        except (ArithmeticError, ValueError, TypeError):  # the last is for a complex number
            known[node] = mp.nan
    return [mp.mpf(known.get(value, value)) for value in values]


def _apply(node: Node, args: list[Wide], callables: list[Any]) -> Wide:
    if node.op in _OPERATIONS:
        return _OPERATIONS[node.op](*args)
    if node.op in _EXPONENTIALS and abs(args[0]) < VAST:
        return _EXPONENTIALS[node.op](*args)
    if node.op == "python":
        function = numbered(callables, node.detail, len(args))
        return getattr(function, "widely", function)(*map(float, args))
    return FUNCTIONS[node.op].scalar(*map(float, args)) if node.op in FUNCTIONS else math.nan


def may_overflow(formulas: Iterable[Value]) -> bool:
    return any(node.op in STEEP for node in walk(formulas))

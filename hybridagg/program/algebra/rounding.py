"""The size of a formula's terms, which sets its rounding error."""

from __future__ import annotations

from math import inf

from ...conventions import ROUNDING
from .functions import FUNCTIONS, call, partial_derivative
from .graph import Node, Value, compare, ratio, select, total, walk

CLEARLY = 100.0 * ROUNDING
"""What is this share of its terms below zero is clipped to exactly 0."""
MOST_TURNED = 1e6
"""The most by which an angle is taken to magnify the rounding of its sides."""
_OPAQUE = ("read", "call", "check", "python", "inverse", "floor", "step", "scale", "spoil")
_OVERFLOWING = ("exp", "expm1", "sinh", "cosh")
_CANCELLING = {"+", "-", *(name for name, function in FUNCTIONS.items() if function.cancels)}


class Magnitudes:
    """Gives the `magnitude` of many values, and works out what they share only once."""

    def __init__(self) -> None:
        self.known: dict[Node, Value] = {}
        self._inexact: set[Value] = set()
        """Those whose error may far exceed ε times their value."""

    def __call__(self, value: Value) -> Value:
        known, inexact = self.known, self._inexact
        if not isinstance(value, Node):
            return abs(value)
        for f in walk([value], known.__contains__):
            if f.op in _OPAQUE:
                known[f] = abs(f)
                continue
            if f.op in _CANCELLING or not inexact.isdisjoint(f.args):
                inexact.add(f)
            known[f] = _size(f, [known[x] if x in known else abs(x) for x in f.args], inexact)
        return known[value]


def magnitude(value: Value) -> Value:
    """The size of the terms of `value`. Its rounding error is a small multiple of ε times this."""
    return Magnitudes()(value)


def _size(f: Node, sizes: list[Value], inexact: set[Value]) -> Value:
    """From those of its arguments."""
    u, v = f.args[0], f.args[-1]
    match f.op:
        case "clip" | "size" if f in inexact:
            return select(compare(u, "<", -CLEARLY * sizes[0]), 0.0, sizes[0])
        case "+" | "-" | "neg" | "abs" | "clip" | "size":
            return total(sizes)
        case "log" if u in inexact:  # it is off by little more than 1 where u is all rounding
            return abs(f) + ratio(sizes[0], abs(u) + ROUNDING * sizes[0])
        case "share":
            return abs(f) + ratio(sizes[0], abs(v))
        case "*" if u in inexact and v in inexact:
            return sizes[0] * abs(v) + abs(u) * sizes[1] + ROUNDING * (sizes[0] * sizes[1])
        case "*":
            return sizes[0] * sizes[1]
        case "/" if v in inexact:  # it is off by little more than itself where v is all rounding
            return ratio(sizes[0], abs(v)) + ratio(abs(f) * sizes[1], abs(v) + ROUNDING * sizes[1])
        case "/":
            return ratio(sizes[0], abs(v))
        case "select":
            return select(u, *(0.0 if size == inf else size for size in sizes[1:]))  # see `ratio`
        case "asin" | "acos" | "sqrt" if f in inexact:
            # At the edge of their domain these keep only half the digits.
            room = abs(u if f.op == "sqrt" else 1.0 - u * u) + ROUNDING * sizes[0]
            return abs(f) + ratio(sizes[0], call("sqrt", room))
        case "atan2" if f in inexact:  # at the origin it has any value, but is no nearer to 0
            radius = abs(u) + abs(v) + total(sizes) / MOST_TURNED
            return abs(f) + ratio(total(sizes), radius)
    if f not in inexact or f.op not in FUNCTIONS:
        return abs(f)
    slope = abs(partial_derivative(f, 0, ratio))
    if FUNCTIONS[f.op].pulse and any(x.op in _OVERFLOWING for x in walk([u])):
        return abs(f) + select(compare(0.0, "<", slope), slope * sizes[0], 0.0)  # u may overflow
    return abs(f) + slope * sizes[0]

"""Taylor coefficients of formulas along a flow."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from math import inf

from ...conventions import ORDER
from .functions import FUNCTIONS, Divide, partial_derivative
from .graph import Node, Value, bundle, lane, ratio, select, walk

FEW_STATES = 5
"""With no more, time among them, terms are arranged so that each waits least for the last."""

_LINEAR = ("+", "-", "neg", "lane", "bundle")
_LINEAR_IF_FIXED = {"/": 1, "share": 1, "select": 0}
"""Operations that are linear while the argument with this number does not move."""


class Expansion:
    """The coefficients of any value, as a series in s, where time advances by `unit` * s.

    `rates` gives the derivative of each leaf that moves, time among them. Leaves in `given` have
    those terms instead.
    """

    def __init__(
        self,
        rates: Mapping[Node, Value],
        unit: Value = 1.0,
        divide: Divide = operator.truediv,
        given: Mapping[Node, list[Value]] | None = None,
    ) -> None:
        self.given = given or {}
        self.rates, self.unit, self.divide = rates, unit, divide
        self._terms: dict[tuple[Node, int], Value] = {}
        self._splits: dict[tuple[Node, int], tuple[dict[Node, Value], Value]] = {}
        self._degrees: dict[Node, float] = {}

    def series(self, values: Iterable[Value], order: int) -> list[list[Value]]:
        """The terms of each value, found order by order so that recursion stays shallow."""
        values = list(values)
        columns = [[self.term(value, k) for value in values] for k in range(order + 1)]
        return [list(row) for row in zip(*columns, strict=True)]

    def degree(self, value: Value) -> float:
        """As a polynomial in time; infinite if it is none."""
        if not isinstance(value, Node):
            return 0
        if value not in self._degrees:
            for node in walk([value], self._degrees.__contains__, self.rates):
                self._degrees[node] = self._degree(node)
        return self._degrees[value]

    def rough_nodes(self, values: Iterable[Value]) -> Iterable[Node]:
        """Those that the Taylor method cannot expand."""
        for node in walk(values):
            smooth = node.op in ("+", "-", "*", "/", "neg", "select") or (
                node.op in FUNCTIONS and FUNCTIONS[node.op].has_series
            )
            if not smooth and any(self.degree(arg) > 0 for arg in node.args):
                yield node

    def _degree(self, f: Node) -> float:
        """From those of its arguments. One that has none yet is in a cycle, which has no limit."""
        args = [self.rates[f]] if f in self.rates else f.args
        parts = [self._degrees.get(arg, inf) if isinstance(arg, Node) else 0 for arg in args]
        if f in self.rates:
            return 0 if args[0] == 0.0 else parts[0] + 1 if parts[0] < ORDER else inf
        if f.op == "*":
            return sum(parts)
        fixed = _LINEAR_IF_FIXED.get(f.op)
        if f.op in _LINEAR or (fixed is not None and parts[fixed] == 0):
            return max(parts)
        return inf if any(parts) else 0

    def term(self, value: Value, k: int) -> Value:
        if k == 0:
            return value
        if k > self.degree(value):
            return 0.0
        if (value, k) not in self._terms:
            self._terms[value, k] = self._recur(value, k)
        return self._terms[value, k]

    def _recur(self, f: Node, k: int) -> Value:
        term = self.term
        if f in self.given:
            return self.given[f][k] if k < len(self.given[f]) else 0.0
        if f in self.rates:
            if not isinstance(self.unit, Node):
                return term(self.rates[f], k - 1) / k
            step = self.unit * (1 / k)
            if k == 1 or len(self.rates) > FEW_STATES:
                return term(self.rates[f], k - 1) * step
            slopes, rest = self._split(self.rates[f], k - 1)
            leaves = sorted(slopes, key=lambda leaf: leaf is f)
            return sum(((slopes[leaf] * step) * term(leaf, k - 1) for leaf in leaves), rest * step)
        u, v = f.args[0], f.args[-1]
        match f.op:
            case "+":
                return term(u, k) + term(v, k)
            case "-":
                return term(u, k) - term(v, k)
            case "neg":
                return -term(u, k)
            case "select":
                return select(u, term(f.args[1], k), term(v, k))
            case "lane":
                return lane(term(u, k), f.detail)
            case "bundle":
                return bundle([term(arg, k) for arg in f.args])
        return sum((slope * term(arg, k) for arg, slope in self._slopes(f)), self._older(f, k))

    def _slopes(self, f: Node) -> list[tuple[Value, Value]]:
        """Each argument that moves, with the derivative by it."""
        u, v = f.args[0], f.args[-1]
        if f.op == "*" and u is v:
            return [(u, 2.0 * u)]
        if f.op == "share" and self.degree(v) == 0:
            return [(u, ratio(1.0, v))]
        moving = [(i, arg) for i, arg in enumerate(f.args) if self.degree(arg) > 0]
        return [(arg, partial_derivative(f, i, self.divide)) for i, arg in moving]

    def _older(self, f: Node, k: int) -> Value:
        """The part of term k that needs no term k of an argument."""
        term, earlier = self.term, range(1, k)
        u, v = f.args[0], f.args[-1]
        match f.op:
            case "+" | "-" | "neg":
                return 0.0
            case "*" if u is v:
                return self._square(u, k)
            case "*":
                return _fold([term(u, j) * term(v, k - j) for j in earlier])
            case "/" | "share" if self.degree(v) > 0:
                return _fold([term(f, j) * term(v, k - j) for j in earlier]) * -self.divide(1.0, v)
            case "/" | "share":
                return 0.0
            case "log" | "log1p":  # the chain rule would square 1 / u, which can underflow
                parts = [term(f, j) * (-j / k) * term(u, k - j) for j in earlier]
                return _fold(parts) * partial_derivative(f, 0, self.divide)
            case "sqrt":
                return self._square(f, k) * -self.divide(0.5, f)
            case "pow" if self.degree(v) == 0:
                parts = [(v * (j / k) - (k - j) / k) * term(f, k - j) * term(u, j) for j in earlier]
                return _fold(parts) * self.divide(1.0, u)
        # The chain rule: f' is the sum of each partial derivative times its argument's.
        parts = [
            term(arg, j) * j * term(slope, k - j) for arg, slope in self._slopes(f) for j in earlier
        ]
        return _fold(parts) * (1 / k)

    def _split(self, f: Value, k: int) -> tuple[dict[Node, Value], Value]:
        """Term k as a multiple of each state's own term k, and a rest that is ready sooner.

        In a small system, speed is set by how long each order must wait for the one before.
        """
        if k > self.degree(f):
            return {}, 0.0
        if f in self.rates:
            # An overflow in the slope of a polynomial would not show in the last term.
            return ({f: 1.0}, 0.0) if self.degree(f) > ORDER else ({}, self.term(f, k))
        if f.op in ("select", "lane", "bundle"):
            return {}, self.term(f, k)
        if (f, k) not in self._splits:
            slopes: dict[Node, Value] = {}
            rest = self._older(f, k)
            for part, factor in self._slopes(f):
                inner, more = self._split(part, k)
                rest = rest + factor * more
                for leaf, slope in inner.items():
                    slopes[leaf] = slopes.get(leaf, 0.0) + factor * slope
            self._splits[f, k] = slopes, rest
        return self._splits[f, k]

    def _square(self, u: Value, k: int) -> Value:
        """Term k of u * u, without the product of its terms 0 and k."""
        pairs = [self.term(u, j) * self.term(u, k - j) for j in range(2, (k + 1) // 2)]
        middle = self.term(u, k // 2) * self.term(u, k // 2) if k % 2 == 0 else 0.0
        newest = (2.0 * self.term(u, 1)) * self.term(u, k - 1) if k > 2 else 0.0
        return (2.0 * sum(reversed(pairs), 0.0) + middle) + newest


def _fold(parts: list[Value]) -> Value:
    """Sum a convolution from its middle outward: its ends hold the terms that are ready last."""
    order = sorted(range(len(parts)), key=lambda j: abs(2 * j + 1 - len(parts)))
    return sum((parts[j] for j in order), 0.0)

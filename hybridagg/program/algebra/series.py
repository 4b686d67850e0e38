"""Taylor coefficients of formulas along a flow."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping
from math import inf

from ...conventions import ORDER
from .functions import FUNCTIONS, Divide, partial_derivative
from .graph import Node, Value, bundle, lane, ratio, select, walk

FEW_STATES = 5

_LINEAR = ("+", "-", "neg", "lane", "bundle")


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
        if not self._degrees:
            self._settle_degrees()
        return self._degree(value, self._degrees)

    def rough_nodes(self, values: Iterable[Value]) -> Iterable[Node]:
        """Those that the Taylor method cannot expand."""
        for node in walk(values):
            smooth = node.op in ("+", "-", "*", "/", "neg", "select") or (
                node.op in FUNCTIONS and FUNCTIONS[node.op].has_series
            )
            if not smooth and any(self.degree(arg) > 0 for arg in node.args):
                yield node

    def _settle_degrees(self) -> None:
        """Raise the states' degrees until they hold. Those in a cycle pass any limit."""
        degrees: dict[Node, float] = dict.fromkeys(self.rates, 0)
        while True:
            known = dict(degrees)
            raised = {
                leaf: 0 if rate == 0.0 else self._degree(rate, known) + 1
                for leaf, rate in self.rates.items()
            }
            raised = {leaf: inf if degree > ORDER else degree for leaf, degree in raised.items()}
            if raised == degrees:
                self._degrees = known
                return
            degrees = raised

    def _degree(self, value: Value, known: dict[Node, float]) -> float:
        if not isinstance(value, Node):
            return 0
        if value not in known:
            parts = [self._degree(arg, known) for arg in value.args]
            fixed = {"/": 1, "share": 1, "select": 0}.get(value.op)
            if value.op == "*":
                known[value] = sum(parts)
            elif value.op in _LINEAR or (fixed is not None and parts[fixed] == 0):
                known[value] = max(parts)
            else:
                known[value] = inf if any(parts) else 0
        return known[value]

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
        if f.op in ("+", "-", "neg"):
            slopes: list[Value] = [-1.0] if f.op == "neg" else [1.0, 1.0 if f.op == "+" else -1.0]
        elif f.op == "*":
            return [(u, 2.0 * u)] if u is v else [(u, v), (v, u)]
        elif f.op == "share" and self.degree(v) == 0:
            slopes = [ratio(1.0, v), 0.0]
        elif f.op == "/":
            slopes = [self.divide(1.0, v), -(f * self.divide(1.0, v))]
        else:
            slopes = [
                self.degree(arg) > 0 and partial_derivative(f, i, self.divide)
                for i, arg in enumerate(f.args)
            ]
        return [pair for pair in zip(f.args, slopes, strict=True) if self.degree(pair[0]) > 0]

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

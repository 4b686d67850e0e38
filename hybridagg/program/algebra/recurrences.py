"""Taylor recurrences as a short list of steps, each of which holds for every order and lane.

Term 0 of every register comes from its formula. A later term of one that moves is a sum of
`Convolution`s. Sums and constant factors take no register, since they fold into those steps.
`series.Expansion` writes out each order apart, so its code is quicker but serves only one instance.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from ...conventions import CHAIN, ORDER, PRODUCT, SCALE
from .functions import partial_derivative
from .graph import TRUTHS, Node, Value, select


class Register(NamedTuple):
    """A value in each lane: with all its terms if it `moves`. `use` keeps equal values apart."""

    value: Value
    moves: bool
    use: object = None


ONES = Register(1.0, False)


class Convolution(NamedTuple):
    """One step. It is added `factor` times, and its `sort` is explained in `conventions`."""

    sort: int
    left: Register
    right: Register
    factor: float = 1.0


class Recurrences:
    def __init__(self, leaves: Iterable[Node]) -> None:
        """`leaves` are those that move."""
        self._moves: dict[Node, bool] = dict.fromkeys(leaves, True)
        self._parts: dict[Node, dict[Node, Value]] = {}

    def moves(self, value: Value) -> bool:
        if not isinstance(value, Node) or value.op in TRUTHS:
            return False
        if value not in self._moves:
            self._moves[value] = any(map(self.moves, value.args))
        return self._moves[value]

    def curve(self, value: Value) -> tuple[Register, float]:
        """A register, and a factor that makes its later terms those of `value`."""
        parts = list(self._linear(value).items())
        if len(parts) == 1 and not isinstance(parts[0][1], Node):
            return Register(parts[0][0], True), parts[0][1]
        return Register(value, True), 1.0

    def steps(
        self, wanted: Iterable[Register], known: set[Register]
    ) -> dict[Register, list[Convolution]]:
        """For these registers and all that they need beyond the `known`, in a working order."""
        found: dict[Register, list[Convolution]] = {}
        # The chain rule reads only earlier terms of a slope, which can therefore come afterwards.
        waiting = deque((register, 0) for register in wanted)

        def add(register: Register, depth: int) -> None:
            if register not in found and register not in known:
                steps = self._steps(register) if register.moves and depth < ORDER else []
                for step in steps:
                    add(step.right, depth)
                    if step.sort == CHAIN:
                        waiting.append((step.left, depth + 1))
                    else:
                        add(step.left, depth)
                found[register] = steps

        while waiting:
            add(*waiting.popleft())
        return found

    def _steps(self, register: Register) -> list[Convolution]:
        f, parts = register.value, self._linear(register.value)
        if f not in parts or register.use is not None:
            return [_scaled(factor, part) for part, factor in parts.items()]
        if f.op == "*":
            (left, x), (right, y) = map(_multiple, f.args)
            return [Convolution(PRODUCT, left, right, x * y)]
        steps = []
        for i, arg in enumerate(f.args):
            if self.moves(arg):
                slope, (right, factor) = partial_derivative(f, i, _divide), self.curve(arg)
                if self.moves(slope) and f.op != "python":
                    left, more = _multiple(slope)
                    steps.append(Convolution(CHAIN, left, right, factor * more))
                else:
                    steps.append(_scaled(slope * factor, right.value))
        return steps

    def _linear(self, value: Value) -> dict[Node, Value]:
        """Its later terms, as multiples of those of leaves and of nonlinear operations."""
        if not self.moves(value):
            return {}
        if value not in self._parts:
            parts = self._split(value).items()
            self._parts[value] = {part: factor for part, factor in parts if factor != 0.0}
        return self._parts[value]

    def _split(self, f: Node) -> dict[Node, Value]:
        if f.op in ("+", "-", "select"):
            x, y = map(self._linear, f.args[-2:])
            pairs = {part: (x.get(part, 0.0), y.get(part, 0.0)) for part in x | y}
            if f.op == "select":
                return {part: select(f.args[0], *pair) for part, pair in pairs.items()}
            join = operator.add if f.op == "+" else operator.sub
            return {part: join(*pair) for part, pair in pairs.items()}
        if f.op == "neg":
            return {part: -factor for part, factor in self._linear(f.args[0]).items()}
        if f.op == "/" and not self.moves(f.args[1]) and f.args[1] != 0.0:
            return {part: x / f.args[1] for part, x in self._linear(f.args[0]).items()}
        if f.op == "*" and not all(map(self.moves, f.args)):
            still, moving = sorted(f.args, key=self.moves)
            return {part: factor * still for part, factor in self._linear(moving).items()}
        return {f: 1.0}


def _divide(above: Value, below: Value) -> Value:
    """A constant 0 below is a fault only if it is ever evaluated."""
    return Node("/", (above, below)) if below == 0.0 else above / below


def _multiple(value: Node) -> tuple[Register, float]:
    """A register, and a factor that makes all its terms those of `value`."""
    if value.op == "neg" or (value.op == "*" and not isinstance(value.args[0], Node)):
        return Register(value.args[-1], True), -1.0 if value.op == "neg" else value.args[0]
    return Register(value, True), 1.0


def _scaled(factor: Value, part: Node) -> Convolution:
    if isinstance(factor, Node):
        return Convolution(SCALE, Register(factor, False), Register(part, True))
    return Convolution(SCALE, ONES, Register(part, True), factor)

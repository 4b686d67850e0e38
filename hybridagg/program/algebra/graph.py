"""Formulas as a graph of primitive operations, in which equal subexpressions are one node.

SymPy is too slow for the thousands of terms in a Taylor series. Constants are plain floats and
bools, and fold as they meet, which is how a series is seen to end.
"""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from .places import Place, Store

Value: TypeAlias = Any
"""A `Node`, a float or a bool."""
TRUTHS = ("<", "<=", "==", "!=", "not", "and", "or")
"""The operations that give a bool."""
OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "neg": operator.neg,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
"""Those that mean the same for floats, arrays and mpmath's numbers."""


class Node:
    """An operation on values.

    `op` is an operator, "select", a function of `functions.FUNCTIONS`, or one of these:

    | `op` | is | `detail` |
    |---|---|---|
    | "read" | what the loop keeps | a `Place` |
    | "integer" | a whole number that must not become a float | it |
    | "call" | the result of a function of the loop, which may fail | its name or `Place` |
    | "check" | its last argument, unless such a function refuses that | its name |
    | "python" | the value of a user's function, or of its slope | its number, as in `slopes` |
    | "bundle", "lane" | see those functions | the lane's number |
    """

    __slots__ = ("__weakref__", "args", "detail", "op")
    op: str
    args: tuple[Value, ...]
    detail: Any
    _made: ClassVar[weakref.WeakValueDictionary[Hashable, Node]] = weakref.WeakValueDictionary()

    def __new__(cls, op: str, args: tuple[Value, ...] = (), detail: Hashable = None) -> Node:
        node = cls._made.get((op, args, detail))
        if node is None:
            node = cls._made[op, args, detail] = super().__new__(cls)
            node.op, node.args, node.detail = op, args, detail
        return node

    def __reduce__(self) -> tuple[object, ...]:
        return Node, (self.op, self.args, self.detail)

    def __add__(self, other: Value) -> Value:
        if isinstance(other, Node):
            return self - other.args[0] if other.op == "neg" else Node("+", (self, other))
        return self if other == 0 else Node("+" if other > 0 else "-", (self, abs(float(other))))

    __radd__ = __add__

    def __sub__(self, other: Value) -> Value:
        if isinstance(other, Node):
            return 0.0 if other is self else Node("-", (self, other))
        return self + -other

    def __rsub__(self, other: float) -> Value:
        return -self if other == 0 else Node("-", (float(other), self))

    def __neg__(self) -> Value:
        return self.args[0] if self.op == "neg" else Node("neg", (self,))

    def __mul__(self, other: Value) -> Value:
        if isinstance(other, Node):
            return Node("*", (self, other))
        if other in (0, 1, -1):
            return 0.0 if other == 0 else self if other == 1 else -self
        return Node("*", (float(other), self))

    __rmul__ = __mul__

    def __truediv__(self, other: Value) -> Value:
        if isinstance(other, Node):
            return Node("/", (self, other))
        exact = abs(math.frexp(other)[0]) == 0.5
        return self * (1 / other) if exact else Node("/", (self, float(other)))

    def __rtruediv__(self, other: float) -> Value:
        return 0.0 if other == 0 else Node("/", (float(other), self))

    def __abs__(self) -> Value:
        return abs(self.args[0]) if self.op in ("neg", "abs") else Node("abs", (self,))


def read(store: Store, number: int | None = None, field: str = "") -> Node:
    return Node("read", (), Place(store, number, field))


WORLD, AGGREGATE, TIME = read("world"), read("aggregate"), read("time")
ELAPSED = read("aggregate", field="time")


def integer(number: int) -> Node:
    return Node("integer", (), int(number))


def invoke(routine: str | Place, *args: Value) -> Node:
    return Node("call", args, routine)


def check(routine: str, *args: Value) -> Node:
    return Node("check", args, routine)


def slot_of(node: Node) -> int | None:
    """Of a cell. None for any other node."""
    return node.detail.number if node.op == "read" and node.detail.store == "cell" else None


def compare(left: Value, op: str, right: Value) -> Value:
    if isinstance(left, Node) or isinstance(right, Node):
        return Node(op, (left, right))
    return OPERATORS[op](left, right)


def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
    if not isinstance(condition, Node):
        return chosen if condition else otherwise
    return chosen if chosen == otherwise else Node("select", (condition, chosen, otherwise))


def negate(condition: Value) -> Value:
    return Node("not", (condition,)) if isinstance(condition, Node) else not condition


def all_of(conditions: Iterable[Value]) -> Value:
    return _junction("and", conditions, True)


def any_of(conditions: Iterable[Value]) -> Value:
    return _junction("or", conditions, False)


def _junction(op: str, conditions: Iterable[Value], neutral: bool) -> Value:
    kept = tuple(part for part in dict.fromkeys(conditions) if part is not neutral)
    if not all(isinstance(part, Node) for part in kept):
        return not neutral
    return Node(op, kept) if len(kept) > 1 else kept[0] if kept else neutral


def total(terms: Sequence[Value]) -> Value:
    """The sum, as a tree that stays shallow however many terms there are."""
    if len(terms) <= 4:
        return sum(terms, 0.0)
    half = len(terms) // 2
    return total(terms[:half]) + total(terms[half:])


def smallest(values: Iterable[Value]) -> Value:
    """Like `min`, it passes over any NaN but the first value."""
    return functools.reduce(lambda x, y: select(compare(y, "<", x), y, x), values)


def largest(values: Iterable[Value]) -> Value:
    return functools.reduce(lambda x, y: select(compare(x, "<", y), y, x), values)


def ratio(numerator: Value, denominator: Value) -> Value:
    """A quotient that is 0 where the denominator is."""
    return numerator / select(compare(denominator, "==", 0.0), math.inf, denominator)


def bundle(lanes: Sequence[Value]) -> Value:
    """Values side by side. An operation on bundles acts on each lane; a plain value fills all."""
    return lanes[0] if all(each == lanes[0] for each in lanes) else Node("bundle", tuple(lanes))


def lane(whole: Value, number: int) -> Value:
    return Node("lane", (whole,), number) if isinstance(whole, Node) else whole


def walk(
    values: Iterable[Value],
    skip: Callable[[Node], bool] | None = None,
    rates: Mapping[Node, Value] | None = None,
) -> Iterator[Node]:
    """Every node that `values` need, once, and each after its arguments.

    With `rates`, a state needs its rate, and comes after that unless they form a cycle.
    """
    seen: set[Node] = set()
    stack: list[tuple[Value, Iterator[Value]]] = [(None, iter(values))]
    while True:
        for arg in stack[-1][1]:
            if type(arg) is Node and arg not in seen and not (skip and skip(arg)):
                seen.add(arg)
                stack.append((arg, iter([rates[arg]] if rates and arg in rates else arg.args)))
                break
        else:
            node = stack.pop()[0]
            if not stack:
                return
            yield node

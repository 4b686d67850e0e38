"""A value is a number, which decides what happens, and a formula, which is built when asked for."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache

import sympy

from ..forms import compact, size
from ..parameters import Fact, Parameters
from . import arithmetic
from .arithmetic import Number, add, as_sympy, multiply, number_of, power, sign_of

LARGEST, DEEPEST = 200, 60
"""A formula is given up beyond this many nodes, or this many steps from the parameters."""

_INVERSE = Fraction(-1)


class Value:
    """`make` builds the formula from those of `parents`. Without it, there is only the number."""

    __slots__ = ("_formula", "depth", "make", "number", "parents", "varies")

    def __init__(
        self, number: Number, make: Callable[..., sympy.Expr] | None = None, *parents: Value
    ) -> None:
        depth, varies = 0, False
        for parent in parents:
            depth = max(depth, parent.depth + 1)
            varies = varies or parent.varies
        self.number = number
        self.varies: bool = varies
        """Whether it depends on a symbol."""
        self._formula: sympy.Expr = None
        if not varies and type(number) is Fraction:
            make, parents, depth = lambda: as_sympy(number), (), 0
        elif make is None or depth > DEEPEST:
            make, parents, depth = None, (), DEEPEST
        self.make, self.parents = make, parents
        self.depth: int = depth

    @classmethod
    def of(cls, formula: sympy.Basic, point: Mapping[sympy.Symbol, Number] | None = None) -> Value:
        formula = sympy.S(formula)
        value = cls(number_of(formula, point or {}), lambda: formula)
        value._formula, value.make, value.varies = formula, None, bool(formula.free_symbols)
        return value

    @property
    def formula(self) -> sympy.Expr:
        """None where there is no small closed form."""
        return self.build(lambda large: None)

    def build(self, shrink: Callable[[sympy.Expr], sympy.Expr]) -> sympy.Expr:
        """The formula. One that is not built yet goes through `shrink` wherever it gets large."""
        if self.make is not None:
            deepest_first = sorted(self.parents, key=lambda each: -each.depth)
            if all(parent.build(shrink) is not None for parent in deepest_first):
                made = compact(self.make(*(parent.formula for parent in self.parents)))
                self._formula = made if size(made) <= LARGEST else shrink(made)
            self.make, self.parents = None, ()
        return self._formula

    def __add__(self, other: Value) -> Value:
        return Value(add(self.number, other.number), operator.add, self, other)

    def __sub__(self, other: Value) -> Value:
        if other is ZERO or other is self:
            return self if other is ZERO else ZERO
        return Value(add(self.number, -other.number), operator.sub, self, other)

    def __neg__(self) -> Value:
        return Value(-self.number, operator.neg, self)

    def __mul__(self, other: Value) -> Value:
        return Value(multiply(self.number, other.number), operator.mul, self, other)

    def __truediv__(self, other: Value) -> Value:
        number = multiply(self.number, power(other.number, _INVERSE))
        return Value(number, operator.truediv, self, other)


State = dict[sympy.Symbol, Value]
"""By symbol: states, parameters and time."""
ZERO, ONE, TWO = map(Value.of, range(3))


def call(function: sympy.FunctionClass, *args: Value) -> Value:
    return Value(arithmetic.call(function, *(x.number for x in args)), function, *args)


@lru_cache(20_000)
def symbols_of(expr: sympy.Basic) -> tuple[sympy.Symbol, ...]:
    return tuple(expr.free_symbols)


_constant = lru_cache(1000)(Value.of)


def derive(expr: sympy.Expr, state: State) -> Value:
    """The value of a formula without switches. A symbol that has no value raises `KeyError`."""
    if expr.is_Symbol:
        return state[expr]
    symbols = symbols_of(expr)
    if not symbols:
        return _constant(expr)
    parents = [state[symbol] for symbol in symbols]
    number = number_of(expr, {x: y.number for x, y in zip(symbols, parents, strict=True)})
    return Value(
        number, lambda *formulas: expr.xreplace(dict(zip(symbols, formulas, strict=True))), *parents
    )


class Ledger(Parameters):
    """Makes every decision that depends on the numbers, and so knows where the formulas hold."""

    def __init__(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> None:
        super().__init__(values)
        self.point = {symbol: number_of(value, {}) for symbol, value in values.items()}
        self.decisions: list[tuple[Value, str]] = []
        """Each value with its relation to zero."""
        self.positive: set[sympy.Expr] = set()
        """What was taken out of square roots."""

    def peek(self, expr: sympy.Expr) -> int:
        return sign_of(number_of(expr, self.point))

    def require(self, value: Value, relation: str) -> None:
        if value.varies:
            self.decisions.append((value, relation))

    def sign(self, value: Value) -> int:
        sign = sign_of(value.number)
        self.require(value, ("==", ">", "<")[sign])
        return sign

    def is_zero(self, value: Value) -> bool:
        self.require(value, "!=" if value.number else "==")
        return not value.number

    def compare(self, a: Value, b: Value) -> int:
        return 0 if a is b else self.sign(a - b)

    def sqrt(self, value: Value) -> Value:
        """With each factor on its own, so that the root of `v**2` is `v` or `-v`."""

        def make(formula: sympy.Expr) -> sympy.Expr:
            if not value.number:
                return sympy.sqrt(formula)
            root = sympy.S.One
            for base, exponent in self.factors(formula):
                self.positive.add(base)
                root *= base ** (exponent / 2)
            return root

        return Value(power(value.number, Fraction(1, 2)), make, value)

    def shown(self, value: Value) -> sympy.Expr:
        """As a result gives it: the formula, or else the number."""
        return as_sympy(value.number) if value.formula is None else self.tidy(value.formula)

    def facts(self) -> list[Fact] | None:
        """One for each factor of each decision. None if any of them has no closed form."""
        if any(value.formula is None for value, _ in reversed(self.decisions)):
            return None
        decided = dict.fromkeys((x.formula, relation) for x, relation in self.decisions)
        found = [fact for each in decided for fact in self.split(*each)]
        return found + [(base, ">") for base in sorted(self.positive, key=str)]

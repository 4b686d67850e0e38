"""Formulas as Python functions of a list of values, each an exact number or an expression.

Exploring a chain evaluates the same few formulas in many states, which `subs` is too slow for.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, TypeVar

import sympy

from ...errors import NotSolvable
from ...model.draws import Draw
from ...model.held import Call
from ..system import exact
from .draws import exponential_rate
from .givens import Givens
from .times import Span, Time, time_of

Function = Callable[[Sequence[Any]], Any]
T = TypeVar("T")

LEVEL = sympy.Dummy("n", positive=True, integer=True)
"""Stands for every large value of a count."""
MOST_CHOICES = 200

_TESTS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


class Absent(NotSolvable):
    """An entry of a queue is read that is not there. That makes a comparison false."""


def plain(value: Any) -> Any:
    """A rational as a Python number."""
    if isinstance(value, sympy.Rational):
        return value.p if value.q == 1 else Fraction(value.p, value.q)
    return value


class Evaluator:
    """With `numeric`, every parameter is pinned. Otherwise only those that a comparison reads are.

    A comparison on `LEVEL` is decided as for large values, which are those above `threshold`.
    """

    def __init__(
        self, symbols: Iterable[sympy.Symbol], givens: Givens, numeric: bool = False
    ) -> None:
        self.slots = {symbol: k for k, symbol in enumerate(symbols)}
        self.givens, self.numeric, self.threshold = givens, numeric, 0
        self.drawn: dict[Draw, Any] = {}
        """The draws of the event that is firing."""
        self.readers: dict[sympy.Symbol, Function] = {}
        """For the symbols that have no slot."""
        self.timers: set[Draw] = set()
        """The exponential draws that are kept as times."""
        self._script: list[int] = []
        self._others: list[list[int]] = []
        self._made, self._chance, self._serial = 0, 1, 0

    def outcomes(self, act: Callable[..., T], *args: Any) -> Iterator[tuple[Any, T]]:
        """Each way that the choices in `act` can fall: its probability, and what `act` returns."""
        scripts: list[list[int]] = [[]]
        while scripts:
            self._script, self._others, self._made, self._chance = scripts.pop(), scripts, 0, 1
            self.drawn.clear()
            result = act(*args)
            yield self._chance, result

    def is_positive(self, weight: Any, what: str) -> bool:
        """For a rate or a probability. One that reads free states is taken to be positive."""
        if isinstance(weight, sympy.Basic):
            if weight.free_symbols - self.givens.values.keys() or weight.has(Draw):
                return True
            weight = self.givens.sign(weight)
        if weight < 0:
            raise NotSolvable(f"{what} is negative in a state that the model reaches.")
        return weight > 0

    def compile(self, formula: sympy.Basic) -> Function:
        if formula in self.slots:
            return operator.itemgetter(self.slots[formula])
        if formula in self.readers:
            return self.readers[formula]
        if formula is sympy.true or formula is sympy.false:
            truth = bool(formula)
            return lambda z: truth
        varies = any(x in self.slots or x in self.readers for x in formula.free_symbols)
        if not (varies or formula.has(Draw, Call, sympy.Rel)):
            constant = plain(self.givens.pin(formula) if self.numeric else formula)
            return lambda z: constant
        if isinstance(formula, Draw):
            return self._draw(formula)
        if isinstance(formula, sympy.Rel):
            return self._comparison(formula)
        if isinstance(formula, sympy.Abs | sympy.sign | sympy.Heaviside):
            x = sympy.Dummy(real=True)
            pieces = formula.func(x, *formula.args[1:]).rewrite(sympy.Piecewise)
            return self.compile(pieces.xreplace({x: formula.args[0]}))
        if isinstance(formula, sympy.Piecewise):
            pairs = [(self.compile(value), self.compile(test)) for value, test in formula.args]
            return lambda z: next((value(z) for value, test in pairs if test(z)), sympy.nan)
        if isinstance(formula, Call):
            f, parts = formula.args[0].value, list(map(self.compile, formula.args[1:]))
            return lambda z: plain(exact(float(f(*(float(self._known(x(z))) for x in parts)))))
        parts = list(map(self.compile, formula.args))
        if formula.func in _JOINS:
            return reduce(_JOINS[formula.func], parts)
        if isinstance(formula, sympy.Min | sympy.Max):
            side = 1 if isinstance(formula, sympy.Max) else -1
            return lambda z: reduce(
                lambda a, b: a if side * self.sign(a - b) >= 0 else b, [x(z) for x in parts]
            )
        return _remembered(formula.func, parts)

    def discrete(self, value: Any, state: sympy.Symbol) -> Any:
        """As a state keeps it."""
        if isinstance(value, sympy.Basic):
            value = self.givens.pin(value)
            if not (value.is_number and value.is_real) and not value.has(LEVEL):
                raise NotSolvable(f"{state.name} gets {value}, which is not discrete.")
        return plain(value)

    def _known(self, value: Any) -> Any:
        if type(value) is Time:
            value.refuse()
        if isinstance(value, sympy.Basic):
            value = self.givens.pin(value)
            if not value.is_number:
                raise NotSolvable(f"{value} is compared or looked up, but is not discrete.")
        return value

    def sign(self, value: Any) -> Any:
        """A number with the sign of `value`."""
        if not isinstance(value, sympy.Basic):
            return value.sign(self.sign) if type(value) is Time else value
        if value.has(LEVEL):
            value = sympy.prod(sympy.fraction(sympy.together(self.givens.pin(value))))
            if value.free_symbols - {LEVEL} or not value.is_polynomial(LEVEL):
                raise NotSolvable(f"the sign of {value} for large counts is not established.")
            polynomial = sympy.Poly(value, LEVEL)
            roots = polynomial.real_roots() if polynomial.degree() > 0 else []
            self.threshold = max([self.threshold, *map(math.floor, roots)])
            value = polynomial.LC()
        return self.givens.peek(self._known(value))

    def _comparison(self, formula: sympy.Basic) -> Function:
        test, gap = _TESTS[formula.rel_op], formula.lhs - formula.rhs
        uniform = [draw for draw in gap.atoms(Draw) if draw.law == "uniform"]
        if len(uniform) == 1 and formula.rel_op not in ("==", "!="):
            (draw,), u = uniform, sympy.Dummy()
            low, high = draw.parameters
            line = gap.xreplace({draw: low + (high - low) * u})
            if not line.diff(u).has(u):
                return self._lottery(draw, test, line.xreplace({u: sympy.S.Zero}), line.diff(u))
        left, right = self.compile(formula.lhs), self.compile(formula.rhs)

        def compare(z: Sequence[Any]) -> bool:
            try:
                gap = left(z) - right(z)
            except Absent:
                return False
            return test(gap if type(gap) is int else self.sign(gap), 0)

        return compare

    def _lottery(self, draw: Draw, test: Any, *line: sympy.Expr) -> Function:
        """A comparison of `start + slope * u` with zero, where u is uniform on (0, 1)."""
        start, slope = map(self.compile, line)

        def compare(z: Sequence[Any]) -> bool:
            if draw in self.drawn:
                raise NotSolvable(f"one event both compares {draw} and reads it again.")
            self.drawn[draw] = None
            a, b = sympy.sympify(start(z)), sympy.sympify(slope(z))
            direction = self.givens.sign(b)
            if direction == 0:
                return test(self.sign(a), 0)
            below = -a / b
            if not below.has(LEVEL) and not self.givens.peek(below * (1 - below)) >= 0:
                below = sympy.S(int(self.sign(below) > 0))
            return test(direction * (2 * self._choose([plain(below), plain(1 - below)]) - 1), 0)

        return compare

    def _draw(self, draw: Draw) -> Function:
        parts = list(map(self.compile, draw.parameters))
        half = len(parts) // 2
        rate = self.compile(exponential_rate(draw)) if draw in self.timers else None

        def make(z: Sequence[Any]) -> Any:
            self._serial += 1
            if rate:
                return time_of({Span(-self._serial, rate(z)): 1})
            if draw.law == "choice":
                return parts[self._choose([x(z) for x in parts[half:]])](z)
            given = [x(z) for x in parts]
            if draw.law == "bernoulli":
                return self._choose([1 - given[0], given[0]])
            return Draw(draw.args[0], sympy.Integer(self._serial), *map(sympy.sympify, given))

        def read(z: Sequence[Any]) -> Any:
            if draw not in self.drawn:
                self.drawn[draw] = make(z)
            if self.drawn[draw] is None:
                raise NotSolvable(f"one event both compares {draw} and reads it again.")
            return self.drawn[draw]

        return read

    def _choose(self, chances: list[Any]) -> int:
        if self._made == len(self._script):
            if self._made > MOST_CHOICES:
                raise NotSolvable("one instant can hold any number of random choices.")
            possible = [k for k, p in enumerate(chances) if self.is_positive(p, "a probability")]
            self._others += [[*self._script, k] for k in possible[1:]]
            self._script.append(possible[0])
        k = self._script[self._made]
        self._made, self._chance = self._made + 1, self._chance * chances[k]
        return k


def _remembered(function: Any, parts: list[Function]) -> Function:
    known: dict[tuple[Any, ...], Any] = {}

    def apply(z: Sequence[Any]) -> Any:
        given = tuple(x(z) for x in parts)
        if given not in known:
            for time in (x for x in given if type(x) is Time):
                time.refuse()
            known[given] = plain(function(*map(sympy.sympify, given)))
        return known[given]

    return apply


_JOINS: dict[Any, Callable[[Function, Function], Function]] = {
    sympy.Add: lambda a, b: lambda z: a(z) + b(z),
    sympy.Mul: lambda a, b: lambda z: a(z) * b(z),
    sympy.And: lambda a, b: lambda z: a(z) and b(z),
    sympy.Or: lambda a, b: lambda z: a(z) or b(z),
}

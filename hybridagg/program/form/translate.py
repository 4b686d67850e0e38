"""From SymPy's expressions to the graph."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Hashable, Mapping

import sympy

from ...conventions import ROUNDING
from ...errors import ModelError
from ...model.held import Call
from ...model.symbols import Duration
from ...model.sympy_internals import Application, Boolean, BooleanAtom
from ..algebra import graph
from ..algebra.functions import FUNCTIONS, LEAST, PARTIAL, call, can_fail
from ..algebra.graph import Node, Value, all_of, any_of, compare, negate, select, walk
from ..algebra.pulses import TINY
from ..algebra.rounding import magnitude
from ..algebra.wide import STEEP
from .leaves import Leaf
from .operations import Clip, Ratio, Share, Whole, is_gate
from .primitives import LogSum, Nudged, Primitive, Snapped
from .special import SpecialFunction
from .stable import nudged, stable_form

RECIPROCALS = {"cot": "tan", "sec": "cos", "csc": "sin", "coth": "tanh", "csch": "sinh"}
INVERTED = RECIPROCALS | {"sech": "cosh"}
MODEST = 1e4
"""A greater or smaller factor of an exponential may have come out of its exponent."""
Callables = dict[tuple[Hashable, int], Callable[..., float]]
"""The functions of Python that formulas call, by what each stands for and by its arity."""


def _has_minus(term: sympy.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0].is_extended_negative)


def _constant(number: sympy.Expr) -> Value:
    """One that is beyond the range of floats stays an operation, for `algebra.wide`."""
    value = float(number)
    if LEAST <= abs(value) < math.inf or not (number.is_positive or number.is_negative):
        return value
    return float(sympy.sign(number)) * Node("exp", (float(sympy.log(abs(number).evalf(20))),))


def _out_of_range(above: list[Value], below: list[Value], product: Value) -> Value:
    """NaN if steep factors have taken a product's digits by leaving the range of floats, else 0."""
    steep = [x for x in above if isinstance(x, Node) and x.op in STEEP]
    divisors = [x for x in below if any(part.op in STEEP - {"pow"} for part in walk([x]))]
    if not steep or len(steep + divisors) < 2 or all(x.op == "pow" for x in steep + divisors):
        return 0.0
    pairs = [(product, x) for x in steep] + [(x, math.inf) for x in divisors]
    return graph.total([call("spoil", *pair) for pair in pairs])


class Translator:
    """Translates formulas, given the value of each symbol.

    Where all branches are evaluated (`eager`), one that is not taken gets harmless arguments, so
    that `Piecewise((log(x), x > 0), ...)` does not fail on the other side.
    """

    def __init__(
        self,
        symbols: Mapping[sympy.Basic, Value],
        callables: Callables,
        eager: bool = False,
    ) -> None:
        self.symbols = symbols
        self.callables = callables
        self.eager = eager
        self._done: dict[tuple[sympy.Basic, Value], Value] = {}

    def __call__(self, formula: sympy.Basic, alive: Value = True) -> Value:
        key = (formula, alive if self.eager else True)
        if key not in self._done:
            self._done[key] = self._translate(*key)
        return self._done[key]

    def _translate(self, formula: sympy.Basic, alive: Value) -> Value:
        if formula in self.symbols:
            return self.symbols[formula]
        if isinstance(formula, Boolean):
            return self._condition(formula, alive)
        if formula.is_number:
            if not formula.is_extended_real and formula is not sympy.nan:
                raise ModelError(f"a formula holds {formula}, which is not a real number.")
            return _constant(formula)
        if (better := stable_form(formula)) is not None:
            return self(better, alive)
        if isinstance(formula, Primitive | Clip):
            return self._primitive(formula, alive)
        if isinstance(formula, Whole):
            return self(formula.args[0], alive)
        if isinstance(formula, Duration):
            return graph.check("duration", graph.WORLD, self(formula.args[0], alive))
        if isinstance(formula, Ratio | Share):
            above, below = (self(arg, alive) for arg in formula.args)
            is_share = isinstance(formula, Share)
            if not isinstance(below, Node):
                return above / below if below else 0.5 * is_share
            return Node("share", (above, below)) if is_share else above * Node("inverse", (below,))
        if isinstance(formula, Call):
            held, *args = formula.args
            self.callables.setdefault((held, len(args)), held.value)
            return self._python(held, [self(arg, alive) for arg in args])
        if isinstance(formula, Leaf):
            return formula.value(lambda arg: self(arg, alive))
        if formula.is_Add:
            less, more = sympy.sift(formula.args, _has_minus, binary=True)
            return graph.total([self(x, alive) for x in more] + [-self(-x, alive) for x in less])
        if formula.is_Mul or formula.is_Pow:
            return self._product(formula, alive)
        if isinstance(formula, sympy.Piecewise):
            return self._piecewise(formula.args, alive)
        return self._function(formula, alive)

    def _primitive(self, formula: Primitive | Clip, alive: Value) -> Value:
        u, *more = (self(arg, alive) for arg in formula.args)
        if isinstance(formula, Nudged):
            return u + TINY
        if isinstance(formula, Snapped):
            size = graph.total([magnitude(each) for each in (u, *more)])
            return select(compare(abs(u), "<", ROUNDING * size), 0.0, u)
        if isinstance(formula, LogSum):
            return u + self._call("softplus", alive, more[0] - u)
        return self._call(type(formula).__name__.lower(), alive, u, *more)

    def _product(self, product: sympy.Expr, alive: Value) -> Value:
        coefficient, rest = product.as_coeff_Mul()
        powers, others = sympy.sift(
            sympy.Mul.make_args(rest), lambda each: isinstance(each, sympy.exp), binary=True
        )
        if powers and coefficient.is_Float and not 1 / MODEST < abs(coefficient) < MODEST:
            # SymPy splits exp(k * (t - 7.0)) into two factors, either of which may overflow.
            exponent = graph.total([self(nudged(each.args[0]), alive) for each in powers])
            whole = call("exp", exponent + float(sympy.log(abs(coefficient))))
            return whole * self(sympy.Mul(sympy.sign(coefficient), *others), alive)
        is_multiple = coefficient is not sympy.S.One and (
            coefficient.is_Float or coefficient.q == 1
        )
        if is_multiple and any(x.is_Pow and x.base.is_Add for x in sympy.Mul.make_args(rest)):
            return float(coefficient) * self(rest, alive)  # rates share a law in any multiple
        above, below = [1.0], [1.0]
        for factor in sympy.Mul.make_args(product):
            if factor.is_Rational and max(abs(factor.p), factor.q) < 2**53:
                above.append(float(factor.p))
                below.append(float(factor.q))
            elif factor.is_Pow and factor.exp.is_Number and factor.exp < 0:
                below.append(self._power(factor.base, -factor.exp, alive))
            elif factor.is_Pow:
                above.append(self._power(factor.base, factor.exp, alive))
            else:
                above.append(self(factor, alive))
        numerator, denominator = (functools.reduce(operator.mul, part) for part in (above, below))
        value = self._divide(numerator, denominator, alive)
        value += _out_of_range(above, below, value)
        gates = [] if self.eager else [*filter(is_gate, sympy.Mul.make_args(product))]
        if gates and can_fail(value):  # in a flow, `passes.shapes.as_branches` has seen to this
            return select(any_of(compare(self(x), "==", 0.0) for x in gates), 0.0, value)
        return value

    def _divide(self, numerator: Value, denominator: Value, alive: Value) -> Value:
        if isinstance(denominator, Node):
            denominator = select(alive, denominator, 1.0)
        elif denominator == 0.0:
            return Node("/", (numerator, 0.0))  # a fault, but only if it is ever evaluated
        return numerator / denominator

    def _power(self, base: sympy.Expr, exponent: sympy.Expr, alive: Value) -> Value:
        u, p = self(base, alive), self(exponent, alive)
        if p == 0.5:
            return self._call("sqrt", alive, u)
        if isinstance(p, Node) or p != int(p) or not 0 <= p <= 64:
            return call("pow", select(alive, u, 1.0) if isinstance(u, Node) else u, p)
        result = 1.0
        for bit in bin(int(p))[2:]:
            result = result * result * u if bit == "1" else result * result
        return result

    def _piecewise(self, pieces: tuple[sympy.Basic, ...], alive: Value) -> Value:
        if not pieces:
            return select(alive, math.nan if self.eager else graph.check("finite", math.nan), 0.0)
        (value, condition), *rest = pieces
        holds = self(condition, alive)
        if not isinstance(holds, Node):
            return self(value, alive) if holds else self._piecewise(tuple(rest), alive)
        taken, passed = all_of([alive, holds]), all_of([alive, negate(holds)])
        return select(holds, self(value, taken), self._piecewise(tuple(rest), passed))

    def _call(self, name: str, alive: Value, u: Value, *more: Value) -> Value:
        if name in PARTIAL and isinstance(u, Node):
            u = select(alive, u, FUNCTIONS[name].safe)
        return call(name, u, *more)

    def _function(self, formula: sympy.Expr, alive: Value) -> Value:
        name = type(formula).__name__ if type(formula).__module__.startswith("sympy.") else ""
        if not isinstance(formula, Application):
            raise ModelError(f"{formula} cannot be evaluated. Write it with ordinary functions.")
        if name in ("Min", "Max"):
            way, extreme = (1.0, graph.smallest) if name == "Min" else (-1.0, graph.largest)
            return extreme(self._capped(arg, way, alive) for arg in formula.args)
        args = [self(arg, alive) for arg in formula.args]
        u = args[0] if args else 0.0
        if name in FUNCTIONS:
            return self._call(name, alive, *args)
        if name in RECIPROCALS:
            return self._divide(1.0, self._call(RECIPROCALS[name], alive, u), alive)
        if name.startswith("a") and name[1:] in INVERTED:
            below = u + TINY if name == "acot" else u
            return self._call("a" + INVERTED[name[1:]], alive, self._divide(1.0, below, alive))
        match name:
            case "Abs":
                return abs(u)
            case "sign" | "Heaviside":
                low, middle = (-1.0, 0.0) if name == "sign" else (0.0, args[1])
                return select(compare(u, "<", 0.0), low, select(compare(0.0, "<", u), 1.0, middle))
            case "ceiling":
                return -call("floor", -u)
            case "frac":
                return u - call("floor", u)
            case "Mod":
                period = select(alive, args[1], 1.0) if isinstance(args[1], Node) else args[1]
                return self._call("mod", alive, u, period)
        if (formula.func, len(args)) not in self.callables:
            self.callables[formula.func, len(args)] = SpecialFunction(formula.func, len(args))
        return graph.check("finite", self._python(formula.func, args))

    def _capped(self, formula: sympy.Expr, way: float, alive: Value) -> Value:
        """An argument of `Min` or `Max`, which may be infinite in the `way` that is cut off."""
        factors = sympy.Mul.make_args(formula) if stable_form(formula) is None else ()
        poles = [x for x in factors if x.is_Pow and x.exp.is_negative and not x.is_number]
        cuts = []
        for pole in poles:
            signs = sympy.Mul(*(1 / x if x in poles else x for x in factors if x is not pole))
            is_zero = compare(self(pole.base, alive), "==", 0.0)
            cuts.append(all_of([is_zero, compare(0.0, "<=", way * self(signs, alive))]))
        if way < 0.0 and isinstance(formula, sympy.log):
            cuts.append(compare(self(formula.args[0], alive), "==", 0.0))
        is_cut = any_of(cuts)
        return select(is_cut, way * math.inf, self(formula, all_of([alive, negate(is_cut)])))

    def _python(self, function: Hashable, args: list[Value]) -> Node:
        number = list(self.callables).index((function, len(args)))
        return Node("python", tuple(args) or (0.0,), number)

    def _condition(self, condition: sympy.Basic, alive: Value) -> Value:
        if isinstance(condition, BooleanAtom):
            return bool(condition)
        if isinstance(condition, sympy.Rel):
            if condition.rel_op in (">", ">="):
                condition = condition.reversed
            return compare(self(condition.lhs, alive), condition.rel_op, self(condition.rhs, alive))
        if isinstance(condition, sympy.Not):
            return negate(self(condition.args[0], alive))
        if not isinstance(condition, sympy.And | sympy.Or):
            return self(condition.to_nnf(simplify=False), alive)
        parts = sorted((self(part, alive) for part in condition.args), key=can_fail)
        return all_of(parts) if isinstance(condition, sympy.And) else any_of(parts)

"""A removable 0 / 0 that has no stable form, such as (x - sin(x)) / x**3, gets many digits.

Floats would give it any value near that point, and no solver could tell. It is found by trying
the formula near each zero of a denominator, with the declared values of the parameters.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import mpmath
import sympy

from ...model.held import Call, Held
from ..form.exponentials import Pair
from ..form.leaves import Leaf
from ..form.zeros import varying, with_langevin, without_zeros

DIGITS, HAIR = 250, 1e-50
"""Enough for a zero of the fourth order, at that distance from it."""
DETOUR = 1e-7
"""Constants are rounded, so two zeros meet only nearly. The formula is taken so far off the real
axis, relative to its argument, where that does not show and the detour itself hardly does."""

_ANALYTIC = (
    *(sympy.exp, sympy.log, sympy.sin, sympy.cos, sympy.tan, sympy.cot, sympy.asin, sympy.atan),
    *(sympy.sinh, sympy.cosh, sympy.tanh, sympy.coth, sympy.asinh, sympy.erf),
)
Values = Mapping[sympy.Basic, sympy.Expr]


class Precise:
    """A formula as a function of its symbols, which is 0 / 0 for some value of the first."""

    def __init__(self, formula: sympy.Expr, symbols: list[sympy.Basic]) -> None:
        self.symbols = sympy.symbols(f"x:{len(symbols)}")
        self.formula = formula.xreplace(dict(zip(symbols, self.symbols, strict=True)))
        self.function = sympy.lambdify(self.symbols, self.formula, "mpmath")

    def __call__(self, x: float, *others: float) -> float:
        with mpmath.workdps(DIGITS):
            rest = [*map(mpmath.mpf, others)]
            near = mpmath.mpf(x) + HAIR
            if isinstance(self.function(near, *rest), mpmath.mpc):
                return math.nan
            return float(self.function(mpmath.mpc(near, DETOUR * x), *rest).real)

    def call(self, *args: sympy.Basic) -> PreciseCall:
        return PreciseCall(Held("limit", self, str(self.formula)), *args)


class PreciseCall(Call):
    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        own, args = self.args[0].value, self.args[1:]
        return sympy.Add(
            *(
                Precise(own.formula.diff(by), own.symbols).call(*args) * arg.diff(symbol)
                for by, arg in zip(own.symbols, args, strict=True)
                if arg.has(symbol)
            )
        )


def with_limits(formula: sympy.Basic, parameters: Values) -> sympy.Basic:
    if formula.is_Atom or not formula.has(sympy.Pow):
        return formula
    args = tuple(with_limits(arg, parameters) for arg in formula.args)
    formula = formula if args == formula.args else formula.func(*args)
    if not (formula.is_Mul or formula.is_Add):
        return formula
    fractions = [formula] if formula.is_Mul else formula.args
    poles = [[*_denominators(each)] for each in fractions]
    for below, x in dict.fromkeys(pole for own in poles for pole in own):
        if formula.is_Mul:
            parts = [f for f in formula.args if f.has(x) and not isinstance(f, sympy.exp)]
            may_cancel = any(
                b.is_Add and n.is_positive for b, n in (f.as_base_exp() for f in parts)
            )
        else:
            parts = [f for f, own in zip(fractions, poles, strict=True) if x in dict(own).values()]
            may_cancel = len(parts) > 1
        if may_cancel and (found := _limit(formula.func(*parts), below, x, parameters)):
            return formula.func(found, *(arg for arg in formula.args if arg not in parts))
    return formula


def _denominators(product: sympy.Expr) -> list[tuple[sympy.Expr, sympy.Basic]]:
    """Those in one variable, each with it. One that reads parameters alone counts likewise."""
    found = []
    for factor in sympy.Mul.make_args(product):
        if factor.is_Pow and factor.exp.is_Integer and factor.exp < 0:
            symbols = varying(factor.base) or factor.base.free_symbols
            found += [(factor.base, *symbols)] * (len(symbols) == 1)
    return found


def _limit(
    formula: sympy.Expr, below: sympy.Expr, x: sympy.Basic, parameters: Values
) -> sympy.Expr | None:
    """The call that evaluates it, if it stays finite where `below` is 0 and has no stable form."""
    symbols = [x, *sorted(formula.free_symbols - {x}, key=str)]
    values = {each: parameters.get(each, each) for each in symbols[1:]}
    values = {  # any value serves for the others, unless it is special
        each: value if value.is_number else sympy.Float(0.37 + 0.11 * k)
        for k, (each, value) in enumerate(values.items())
    }
    zero = _zero_of(below.xreplace(values), x)
    if zero is None or not _is_analytic(formula):
        return None
    declared = parameters.get(x, x)
    if not varying(x) and not (declared.is_number and abs(declared - zero) < 1e-6):
        return None  # a width is not meant to be 0, though a pulse would vanish with it
    plain = formula.xreplace(values)
    near, nearer = (
        abs(plain.xreplace({x: sympy.Float(zero + share * (abs(zero) or 1), 60)}).evalf())
        for share in (1e-6, 1e-8)
    )
    if not (near.is_Float and nearer.is_Float and nearer < 3 * near) or _is_stable(formula):
        return None
    return Precise(formula, symbols).call(*symbols)


def _zero_of(below: sympy.Expr, x: sympy.Basic) -> float | None:
    line = pair.gap if (pair := Pair.of(below)) and pair.vanishes else below
    if line.is_polynomial(x) and (slope := line.diff(x)).is_number and not slope.is_zero:
        return float(-line.xreplace({x: sympy.S.Zero}) / slope)
    return next((at for at in (0.0, 1.0) if below.xreplace({x: sympy.S(at)}).is_zero), None)


def _is_analytic(formula: sympy.Expr) -> bool:
    functions = formula.atoms(sympy.Function, sympy.Min, sympy.Max, Call, Leaf)
    return all(isinstance(each, _ANALYTIC) for each in functions)


def _is_stable(formula: sympy.Expr) -> bool:
    if not formula.is_Add:
        return formula.is_Mul and without_zeros(formula) is not None
    return with_langevin(formula) is not None or all(map(_is_stable, formula.args))

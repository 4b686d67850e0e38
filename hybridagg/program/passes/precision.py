"""A removable 0 / 0 that has no stable form, such as (x - sin(x)) / x**3, gets many digits.

Floats would give it any value near that point, and no solver could tell. It is found by trying
the formula near each zero of a denominator, with the declared values of the parameters.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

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


class Pole(NamedTuple):
    x: sympy.Basic
    at: float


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


def with_limits(
    formula: sympy.Basic, parameters: Values, done: dict[sympy.Basic, sympy.Basic]
) -> sympy.Basic:
    """`done` remembers the parts that have been seen, since a model's formulas share many."""
    if formula.args and formula not in done:
        args = tuple(with_limits(arg, parameters, done) for arg in formula.args)
        inner = formula if args == formula.args else formula.func(*args)
        done[formula] = _with_outer_limit(inner, parameters)
    return done.get(formula, formula)


def _with_outer_limit(formula: sympy.Basic, parameters: Values) -> sympy.Basic:
    if not (formula.is_Mul or formula.is_Add):
        return formula
    fractions = [formula] if formula.is_Mul else formula.args
    poles: dict[Pole, list[sympy.Expr]] = {}
    for fraction in fractions if formula.is_Add or any(map(_is_sum, formula.args)) else ():
        for pole in dict.fromkeys(_poles(fraction, parameters)):
            poles.setdefault(pole, []).append(fraction)
    for pole, parts in poles.items():
        if formula.is_Mul:
            parts = [f for f in formula.args if f.has(pole.x) and not isinstance(f, sympy.exp)]
        may_cancel = any(map(_is_sum, parts)) if formula.is_Mul else len(parts) > 1
        if may_cancel and (found := _limit(formula.func(*parts), pole, parameters)):
            return formula.func(found, *(arg for arg in formula.args if arg not in parts))
    return formula


def _is_sum(factor: sympy.Expr) -> bool:
    base, power = factor.as_base_exp()
    return base.is_Add and bool(power.is_positive)


def _in_one_variable(formula: sympy.Expr, x: sympy.Basic, parameters: Values) -> sympy.Expr:
    """A symbol without a declared number gets an arbitrary one."""
    values = {each: parameters.get(each, each) for each in sorted(formula.free_symbols, key=str)}
    return formula.xreplace(
        {
            each: value if value.is_number else sympy.Float(0.37 + 0.11 * k)
            for k, (each, value) in enumerate(values.items())
            if each != x
        }
    )


def _poles(product: sympy.Expr, parameters: Values) -> Iterator[Pole]:
    """The zeros of its denominators in one variable, and those that a parameter is declared at."""
    for factor in sympy.Mul.make_args(product):
        if not (factor.is_Pow and factor.exp.is_Integer and factor.exp.is_negative):
            continue
        x, *others = varying(factor.base) or factor.base.free_symbols or [None]
        if others or x is None:
            continue
        declared = parameters.get(x)
        at = 0.0 if factor.base is x else _zero_of(_in_one_variable(factor.base, x, parameters), x)
        if at is not None and (
            varying(x) or (declared is not None and declared.is_Number and float(declared) == at)
        ):
            yield Pole(x, float(f"{at:.12g}"))


@functools.lru_cache(1024)
def _zero_of(below: sympy.Expr, x: sympy.Basic) -> float | None:
    line = pair.gap if (pair := Pair.of(below)) and pair.vanishes else below
    terms = sympy.expand_mul(line).as_coefficients_dict(x) if line.is_polynomial(x) else {}
    if x in terms and terms.keys() <= {x, 1}:
        return float(-terms[sympy.S.One] / terms[x])
    return next((at for at in (0.0, 1.0) if below.xreplace({x: sympy.S(at)}).is_zero), None)


def _limit(formula: sympy.Expr, pole: Pole, parameters: Values) -> sympy.Expr | None:
    """The call that evaluates it, if it stays finite at the pole and has no stable form."""
    if not _is_analytic(formula) or _is_stable(formula):
        return None
    if not _is_bounded(formula, pole, parameters):
        return None
    if formula.is_Add and all(_is_bounded(term, pole, parameters) for term in formula.args):
        return None  # so nothing cancels
    symbols = [pole.x, *sorted(formula.free_symbols - {pole.x}, key=str)]
    return Precise(formula, symbols).call(*symbols)


def _is_bounded(formula: sympy.Expr, pole: Pole, parameters: Values) -> bool:
    x, at = pole
    plain = _in_one_variable(formula, x, parameters)
    near, nearer = (
        abs(plain.xreplace({x: sympy.Float(at + share * (abs(at) or 1), 60)}).evalf())
        for share in (1e-6, 1e-8)
    )
    return bool(near.is_Float and nearer.is_Float and nearer < 3 * near)


def _is_analytic(formula: sympy.Expr) -> bool:
    functions = formula.atoms(sympy.Function, sympy.Min, sympy.Max, Call, Leaf)
    return all(isinstance(each, _ANALYTIC) for each in functions)


def _is_stable(formula: sympy.Expr) -> bool:
    if not formula.is_Add:
        return formula.is_Mul and without_zeros(formula) is not None
    return with_langevin(formula) is not None or all(map(_is_stable, formula.args))

"""A switch on `v * Abs(v)` or `u - sin(u)` is one on v or u.

As written it has no slope at its zero, so no speed across it would show when the state leaves.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import mpmath
import sympy

from ...model.sympy_internals import Boolean
from ..form.conditions import canonical, in_decimals, in_normal_form
from ..form.form import Form
from ..form.parts import find, replaced
from .precision import ANALYTIC
from .shapes import is_comparison
from .spellings import KEEP_SIGN, is_step

MOST_DEGREE = 9
"""Of a polynomial that is searched for repeated roots."""
TERMS = 14
"""Of the series that shows how flat the zero of any other formula is."""
NEAR = 0.1
"""Within this share of the distance at which a later term matches it, the first gives the sign."""


class _Sign(NamedTuple):
    """That of `factor * base**power`, with a factor of 1 or -1 and a power of 1 or 2."""

    base: sympy.Expr
    power: int
    factor: int


class _Line(NamedTuple):
    """A residual with a slope, and when it has the sign of the one that was written."""

    residual: sympy.Expr
    holds: Boolean


def steepen_zeros(form: Form) -> None:
    changes = {}
    for each in find(sympy.Tuple(*form.rates.values()), _is_switch):
        residual = each.args[0] if is_step(each) else each.lhs - each.rhs
        if not form.moves(residual):
            continue
        steep = _steep(form, residual)
        if steep != residual:
            changes[each] = _switched_on(each, steep)
        if line := _line_of_like_terms(form, steep) or _line_near_zero(form, steep):
            plain, other = _switched_on(each, line.residual), changes.get(each, each)
            changes[each] = (
                sympy.Piecewise((plain, line.holds), (other, True))
                if is_step(each)
                else (line.holds & plain) | (in_normal_form(~line.holds) & other)
            )
    form.rates = {state: replaced(rate, changes) for state, rate in form.rates.items()}


def _switched_on(switch: sympy.Basic, residual: sympy.Expr) -> sympy.Basic:
    return switch.func(residual, *(switch.args[1:] if is_step(switch) else [0]))


def _steep(form: Form, residual: sympy.Expr) -> sympy.Expr:
    """With the same sign, and one factor for each base."""
    residual, by_base = _with_repeated_roots(form, residual), defaultdict(list)
    for factor in sympy.Mul.make_args(residual):
        by_base[_sign(factor).base if form.moves(factor) else None].append(factor)
    factors = by_base.pop(None, [])
    for found in by_base.values():
        base, power, sign = _sign(whole := sympy.Mul(*found))
        is_flat = len(found) > 1 or (whole.is_Add and base != canonical(whole)[0])
        factors.append(sign * base**power if is_flat else whole)
    return sympy.Mul(*factors) if residual.is_Mul else factors[0]


def _with_repeated_roots(form: Form, residual: sympy.Expr) -> sympy.Expr:
    """As a product, if it is a polynomial in one moving value that has any."""
    x, *others = form.moving_in(residual)
    if others or not (residual.is_Add and residual.is_polynomial()):
        return residual
    if not 3 <= sympy.degree(residual, x) <= MOST_DEGREE:
        return residual
    factored = sympy.sqf(in_decimals(residual), x)
    is_repeated = any(each.is_Pow and each.has(x) for each in sympy.Mul.make_args(factored))
    return factored if is_repeated else residual


def _line_of_like_terms(form: Form, residual: sympy.Expr) -> _Line | None:
    """A sum such as `a * v * Abs(v) + b * v` has the sign of v, if the weights agree in theirs."""
    if not residual.is_Add or residual.is_polynomial():
        return None
    terms = (each.as_independent(*form.moving_in(residual), as_Add=False) for each in residual.args)
    weights, parts = zip(*terms, strict=True)
    signs = {_sign(x.as_coeff_Mul()[0] * y) for x, y in zip(weights, parts, strict=True)}
    base, power, factor = signs.pop()
    if signs or power != 1 or not form.moves(base):
        return None
    sizes = [each.as_coeff_Mul()[1] for each in weights]
    agree = sympy.And(*(x >= 0 for x in sizes)) | sympy.And(*(x <= 0 for x in sizes))
    return _Line(factor * sympy.Add(*sizes) * base, agree)


def _line_near_zero(form: Form, residual: sympy.Expr) -> _Line | None:
    """If it is a function of some u that passes 0 without a slope, it is u itself near there.

    Where that depends on parameters, it holds for their declared values.
    """
    functions = [each for each in residual.atoms(sympy.Function) if form.moves(each)]
    if not functions or not all(isinstance(each, (*ANALYTIC, sympy.Abs)) for each in functions):
        return None
    exact, d = in_decimals(residual), sympy.Dummy(real=True)
    inner = {in_decimals(each.args[0]).as_base_exp()[0] for each in functions}
    inner |= {x.as_base_exp()[0] for each in inner for x in sympy.Add.make_args(each)}
    for u in sorted(filter(form.moves, inner), key=sympy.default_sort_key):
        x = min(form.moving_in(u), key=str)
        if not (slope := u.diff(x)).is_rational_function() or slope == 0 or form.moves(slope):
            continue
        whole = exact.xreplace({x: x + (d - u) / slope}).expand(log=False, power_exp=False)
        scale, shape = sympy.factor_terms(whole).as_independent(d, as_Add=False)
        named = shape.free_symbols & form.parameters.keys()
        declared = {p: form.parameters[p] for p in named if form.parameters[p].is_Number}
        shape = in_decimals(shape.xreplace(declared))
        if shape.free_symbols == {d} and not form.moves(scale) and (start := _flat_start(shape, d)):
            sign, reach = start
            holds = sympy.And(
                *(sympy.Eq(*each) for each in declared.items()), u > -reach, u < reach
            )
            return _Line(sign * scale * u, holds)
    return None


def _flat_start(shape: sympy.Expr, d: sympy.Symbol) -> tuple[int, float] | None:
    """Its sign just above 0, if it passes 0 without a slope, and how far its first term leads."""
    distance, signs, reach = sympy.Dummy(positive=True), [], math.inf
    for side in (shape.subs(d, distance), shape.subs(d, -distance)):
        if side.has(sympy.Abs) or side.subs(distance, 0) != 0:
            return None
        if side.diff(distance).subs(distance, 0) != 0:
            return None
        with mpmath.workdps(40):
            terms = mpmath.taylor(sympy.lambdify(distance, side, "mpmath"), 0, TERMS)
        (order, first), *later = [(k, term) for k, term in enumerate(terms) if term] or [(0, 0)]
        if not first or any(term.imag for term in terms):
            return None
        signs.append(int(mpmath.sign(first)))
        reach = min([reach, *(abs(first / term) ** (1 / (k - order)) for k, term in later)])
    return (signs[0], NEAR * float(reach)) if signs[0] != signs[1] else None


def _sign(value: sympy.Expr) -> _Sign:
    if isinstance(value, (*KEEP_SIGN, sympy.sign)):
        return _sign(value.args[0])
    if isinstance(size := value.as_base_exp()[0], sympy.Abs):
        return _Sign(_sign(size.args[0]).base, 2, 1)
    if value.is_Pow and value.exp.is_Number and value.exp > 0:
        inner, parity = _sign(value.base), float(value.exp) % 2
        if parity == 0 or inner[1:] == (2, 1):
            return _Sign(inner.base, 2, 1)
        if parity == 1:
            return inner
    if value.is_Mul:
        number, rest = value.as_coeff_Mul()
        bases, powers, factors = zip(*map(_sign, sympy.Mul.make_args(rest)), strict=True)
        if len(set(bases)) == 1:
            return _Sign(bases[0], 2 - sum(powers) % 2, sympy.sign(number) * sympy.prod(factors))
    is_sum = value.is_Add and not any(term.is_number for term in value.args)
    if is_sum and len(signs := set(map(_sign, value.args))) == 1:
        return signs.pop()
    base, factor = canonical(value)
    return _Sign(base, 1, factor)


def _is_switch(part: sympy.Basic) -> bool:
    return is_comparison(part) or is_step(part)

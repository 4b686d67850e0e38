"""A switch on `v * Abs(v)` or `u - sin(u)` is one on v or u.

As written it has no slope at its zero, so no speed across it would show when the state leaves.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import mpmath
import sympy

from ..form.conditions import canonical, in_decimals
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


def steepen_zeros(form: Form) -> None:
    changes = {}
    for each in find(sympy.Tuple(*form.rates.values()), _is_switch):
        residual = each.args[0] if is_step(each) else each.lhs - each.rhs
        if not form.moves(residual):
            continue
        if (steep := _with_line_near_zero(form, _steep(form, residual))) != residual:
            changes[each] = each.func(steep, *(each.args[1:] if is_step(each) else [0]))
    form.rates = {state: replaced(rate, changes) for state, rate in form.rates.items()}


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


def _with_line_near_zero(form: Form, residual: sympy.Expr) -> sympy.Expr:
    """If it is a function of some u that starts as an odd power, it is u itself near there."""
    scale, moving = residual.as_independent(*form.moving_in(residual), as_Add=False)
    functions = moving.atoms(sympy.Function)
    if not functions or not all(isinstance(each, ANALYTIC) for each in functions):
        return residual
    moving, d = in_decimals(moving), sympy.Dummy()
    inner = {each.args[0].as_base_exp()[0] for each in moving.atoms(sympy.Function)}
    inner |= {x.as_base_exp()[0] for each in inner for x in sympy.Add.make_args(each)}
    for u in sorted(filter(form.moves, inner), key=sympy.default_sort_key):
        x = min(form.moving_in(u), key=str)
        if (slope := u.diff(x)).is_Rational and slope:
            shape = moving.xreplace({x: x + (d - u) / slope}).expand(log=False, power_exp=False)
            if shape.free_symbols == {d} and (start := _odd_start(shape, d)):
                sign, reach = start
                line = sympy.Piecewise((sign * u, (u > -reach) & (u < reach)), (moving, True))
                return scale * line
    return residual


def _odd_start(shape: sympy.Expr, d: sympy.Symbol) -> tuple[int, float] | None:
    """The sign of its first term, if that is a cube or a higher odd power, and how far it leads."""
    if shape.subs(d, 0) != 0 or shape.diff(d).subs(d, 0) != 0:
        return None
    with mpmath.workdps(40):
        terms = mpmath.taylor(sympy.lambdify(d, shape, "mpmath"), 0, TERMS)
    (order, first), *later = [(k, term) for k, term in enumerate(terms) if term] or [(0, 0)]
    if order % 2 == 0 or not later or any(term.imag for term in terms):
        return None
    reach = min(abs(first / term) ** (1 / (k - order)) for k, term in later)
    return int(mpmath.sign(first)), NEAR * float(reach)


def _sign(value: sympy.Expr) -> _Sign:
    if isinstance(value, (*KEEP_SIGN, sympy.sign)):
        return _sign(value.args[0])
    if isinstance(value, sympy.Abs):
        return _Sign(_sign(value.args[0]).base, 2, 1)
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

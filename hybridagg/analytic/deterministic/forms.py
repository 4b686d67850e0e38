"""The forms of a formula: compact to work with, and tidy to print."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache

import sympy

from ..system import stand_ins
from .arithmetic import Number, number_of, sign_of

Point = Mapping[sympy.Symbol, Number]


@lru_cache(20_000)
def size(expr: sympy.Basic) -> int:
    if expr.is_Rational:
        return 1 + (expr.p.bit_length() + expr.q.bit_length()) // 8
    return 1 + sum(map(size, expr.args))


def compact(expr: sympy.Expr) -> sympy.Expr:
    """Multiplied out, so that like terms meet, unless that makes it much longer."""
    if expr.is_Atom or size(expr) > 600:
        return expr
    hidden = stand_ins(filter(_is_kernel, expr.atoms(sympy.Function, sympy.Pow)))
    opened = sympy.expand_mul(sympy.expand_multinomial(expr.xreplace(hidden)))
    opened = opened.xreplace({dummy: x for x, dummy in hidden.items()})
    return opened if size(opened) <= 1.5 * size(expr) else expr


def _is_kernel(expr: sympy.Expr) -> bool:
    return not expr.is_Pow or (expr.base.is_Add and not (expr.exp.is_Integer and expr.exp > 0))


@lru_cache(5000)
def factored(expr: sympy.Expr) -> sympy.Expr:
    """`factor`, which leaves functions and roots whole: it would turn `exp(-x)` into `1/exp(x)`."""
    if expr.has(sympy.Float):  # factoring would cost it digits
        return expr
    hidden = stand_ins(filter(_is_whole, expr.atoms(sympy.Function, sympy.Pow)))
    return sympy.factor(expr.xreplace(hidden)).xreplace({y: x for x, y in hidden.items()})


def _is_whole(expr: sympy.Expr) -> bool:
    return not expr.is_Pow or not (
        expr.exp.is_Integer or (expr.base.is_Atom and expr.exp.is_Rational)
    )


def factor_signs(expr: sympy.Expr, point: Point) -> list[tuple[sympy.Expr, sympy.Expr]]:
    """The bases, each positive at `point`, and the exponents whose product is `abs(expr)`."""
    pairs = [
        (x, sympy.S.One) if isinstance(x, sympy.exp) else x.as_base_exp()
        for x in sympy.Mul.make_args(factored(expr))
    ]
    return [(base * (sign_of(number_of(base, point)) or 1), k) for base, k in pairs]


def tidy(expr: sympy.Expr, point: Point) -> sympy.Expr:
    """The shortest of a few equal forms, with `1 - e` for `e - 1` where that is positive."""
    if expr.is_Atom or size(expr) > 400:
        return expr
    expr = expr.replace(
        lambda x: isinstance(x, sympy.log | sympy.exp), lambda x: x.func(tidy(x.args[0], point))
    )
    forms = [expr]
    if len(expr.atoms(sympy.Symbol, sympy.Function)) <= 10:
        forms.insert(0, factored(expr))
    if expr.is_Add and len(expr.args) > 2 and expr.has(sympy.exp, sympy.sin, sympy.cos):
        # Left to itself, collect takes one exponential for a high power of another.
        hidden = stand_ins(expr.atoms(sympy.Function))
        collected = sympy.collect(expr.xreplace(hidden), list(hidden.values()), factored)
        forms.append(collected.xreplace({y: x for x, y in hidden.items()}))
    return min((_upright(form, point) for form in forms), key=sympy.count_ops)


def _upright(expr: sympy.Expr, point: Point) -> sympy.Expr:
    if not expr.is_Mul:
        return _upright_terms(expr, point)
    factors, flips = [], 0
    for factor in expr.args:
        base, exponent = factor.as_base_exp()
        known = base.is_Add and exponent.is_Integer and base.free_symbols <= point.keys()
        if known and number_of(base, point) < 0:
            factor, flips = (-base) ** exponent, flips + exponent
        factors.append(factor)
    return sympy.Mul((-1) ** flips, *factors)


def _upright_terms(expr: sympy.Expr, point: Point) -> sympy.Expr:
    return sympy.Add(*(_upright(x, point) for x in expr.args)) if expr.is_Add else expr

"""Results in the form that a textbook would print."""

from __future__ import annotations

import math
from functools import lru_cache

import sympy

from ...model.symbols import t
from ..system import stand_ins

LONGEST = 1500
MOST_TERMS = 100
"""Of a common denominator. Factoring over a longer one takes minutes, and shortens nothing."""
MOST_SYMBOLS = 6
"""In more, SymPy's factoring, which guesses at random, now and then takes minutes too."""


@lru_cache(1000)
def factored(expr: sympy.Expr) -> sympy.Expr:
    """But not a sum in many symbols, or of a high degree in several: SymPy takes seconds."""
    for part in expr.atoms(sympy.Add):
        is_high = any(x.exp.is_Integer and x.exp > 10 for x in part.atoms(sympy.Pow))
        if len(part.free_symbols) > (1 if is_high else MOST_SYMBOLS):
            return sympy.factor_terms(expr)
    return sympy.factor(expr)


@lru_cache(1000, typed=True)
def tidy(expr: sympy.Expr) -> sympy.Expr:
    expr = sympy.sympify(expr)
    if expr.has(sympy.Piecewise):
        expr = sympy.piecewise_fold(expr)
        return sympy.Piecewise(*((tidy(x), when) for x, when in expr.args))
    if expr.has(sympy.Float, sympy.Integral) or sympy.count_ops(expr) > LONGEST:
        return expr
    below = [x for x in expr.atoms(sympy.Pow) if x.base.is_Add and x.exp.is_negative]
    if math.prod(len(base.args) for base in {x.base for x in below}) > MOST_TERMS:
        return _signs(expr)
    # Factoring would turn exp(-x) into a denominator.
    hidden = stand_ins(
        x
        for x in expr.atoms(sympy.Function, sympy.Pow)
        if (x.has(t) and not x.is_Pow) or (x.is_Pow and x.exp.has(t))
    )
    back = {y: x for x, y in hidden.items()}
    plain = expr.xreplace(hidden)
    forms = [factored(plain), plain]
    if hidden:
        forms[1] = sympy.collect(sympy.expand(plain), list(back), sympy.factor)
        if len(hidden) > 1 and not plain.is_Mul:
            del forms[0]  # one term for each exponential
    elif expr.is_Add:
        forms[1] = sympy.Add(*map(factored, expr.args))
    return min((_signs(form.xreplace(back)) for form in forms), key=sympy.count_ops)


def _signs(expr: sympy.Expr) -> sympy.Expr:
    """λ/(μ - λ) for -λ/(λ - μ)."""
    if expr.is_Add:
        return sympy.Add(*map(_signs, expr.args))
    if expr.is_Mul and expr.as_coeff_Mul()[0] < 0:
        for factor in sorted(expr.args, key=sympy.count_ops):
            base, power = factor.as_base_exp()
            if (
                base.is_Add
                and power.is_odd
                and any(x.could_extract_minus_sign() for x in base.args)
            ):
                return -expr / factor * (-base) ** power
    return expr

"""The forms of a formula: compact to work with, and tidy to print."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import lru_cache

import sympy

from ..model.symbols import t

LONGEST = 3000
"""The size beyond which a formula is printed as it is."""
MOST_TERMS = 100
"""Of a common denominator. Factoring over a longer one takes minutes, and shortens nothing."""
MOST_SYMBOLS = 6
"""In more, SymPy's factoring, which guesses at random, now and then takes minutes too."""


def stand_ins(parts: Iterable[sympy.Basic], **assumptions: bool) -> dict[sympy.Basic, sympy.Dummy]:
    """A new symbol for each. SymPy's forms follow their order, so that must not be a set's."""
    return {x: sympy.Dummy(**assumptions) for x in sorted(parts, key=sympy.default_sort_key)}


def hiding(
    expr: sympy.Expr,
    is_hidden: Callable[[sympy.Expr], bool],
    rewrite: Callable[[sympy.Expr], sympy.Expr],
    **assumptions: bool,
) -> sympy.Expr:
    """Rewritten while symbols stand for some of its functions and powers."""
    hidden = stand_ins(filter(is_hidden, expr.atoms(sympy.Function, sympy.Pow)), **assumptions)
    return rewrite(expr.xreplace(hidden)).xreplace({y: x for x, y in hidden.items()})


def is_whole_power(expr: sympy.Basic) -> bool:
    return bool(expr.is_Pow and expr.exp.is_Integer and expr.exp > 0)


@lru_cache(20_000)
def size(expr: sympy.Basic) -> int:
    if expr.is_Rational:
        return 1 + (expr.p.bit_length() + expr.q.bit_length()) // 8
    return 1 + sum(map(size, expr.args))


def compact(expr: sympy.Expr) -> sympy.Expr:
    """Multiplied out, so that like terms meet, unless that makes it much longer."""
    if expr.is_Atom or size(expr) > 600:
        return expr
    opened = hiding(expr, _is_kernel, lambda x: sympy.expand_mul(sympy.expand_multinomial(x)))
    return opened if size(opened) <= 1.5 * size(expr) else expr


def _is_kernel(expr: sympy.Expr) -> bool:
    return not expr.is_Pow or (expr.base.is_Add and not is_whole_power(expr))


@lru_cache(5000)
def factored(expr: sympy.Expr) -> sympy.Expr:
    """`factor`, which leaves functions and roots whole: it would turn `exp(-x)` into `1/exp(x)`."""
    if expr.has(sympy.Float):  # factoring would cost it digits
        return expr
    return hiding(expr, _is_whole, sympy.factor)


def _is_whole(expr: sympy.Expr) -> bool:
    return not expr.is_Pow or not (
        expr.exp.is_Integer or (expr.base.is_Atom and expr.exp.is_Rational)
    )


def shortened(expr: sympy.Expr) -> sympy.Expr:
    """Factored, but not a sum in many symbols, or of a high degree in several."""
    for part in expr.atoms(sympy.Add):
        is_high = any(x.exp.is_Integer and x.exp > 10 for x in part.atoms(sympy.Pow))
        if len(part.free_symbols) > (1 if is_high else MOST_SYMBOLS):
            return hiding(expr, _is_whole, sympy.factor_terms)
    return factored(expr)


@lru_cache(1000)
def plain_forms(expr: sympy.Expr) -> list[sympy.Expr]:
    """The equal forms that a textbook might print."""
    below = {x.base for x in expr.atoms(sympy.Pow) if x.base.is_Add and x.exp.is_negative}
    if size(expr) > LONGEST or math.prod(len(base.args) for base in below) > MOST_TERMS:
        return [expr]
    if courses := [x for x in expr.atoms(sympy.Function, sympy.Pow) if _is_whole(x) and x.has(t)]:
        terms = hiding(expr, courses.__contains__, lambda x: _collected(sympy.expand(x), expr))
        return [terms] if len(courses) > 1 and not expr.is_Mul else [shortened(expr), terms]
    forms = [shortened(expr), sympy.Add(*map(shortened, expr.args)) if expr.is_Add else expr]
    if expr.is_Add and len(expr.args) > 2 and expr.has(sympy.exp, sympy.sin, sympy.cos):
        forms.append(hiding(expr, lambda x: x.is_Function, lambda x: _collected(x, expr)))
    return forms


def _collected(expr: sympy.Expr, original: sympy.Expr) -> sympy.Expr:
    """A term for each hidden part. Unhidden, one exponential would pass for a power of another."""
    hidden = sorted(expr.atoms(sympy.Dummy) - original.free_symbols, key=sympy.default_sort_key)
    return sympy.collect(expr, hidden, shortened)

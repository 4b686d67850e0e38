"""Sums of terms c·s^k·exp(λs), in which linear flows are solved. `S` is the elapsed time s."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

import sympy

from ..forms import is_whole_power

S = sympy.Dummy("s", real=True)
NIL, UNIT = sympy.S.Zero, sympy.S.One


@dataclass(frozen=True)
class Complex:
    """Kept in parts, since SymPy cannot tell that a square root in them is real."""

    re: sympy.Expr = NIL
    im: sympy.Expr = NIL

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.re + other.re, self.im + other.im)

    def __neg__(self) -> Complex:
        return Complex(-self.re, -self.im)

    def __mul__(self, other: Complex) -> Complex:
        a, b, c, d = self.re, self.im, other.re, other.im
        return Complex(a * c - b * d, a * d + b * c)

    def inverse(self) -> Complex:
        if self.im is NIL:
            return Complex(1 / self.re)
        if self.re is NIL:
            return Complex(NIL, -1 / self.im)
        norm = sympy.expand(self.re**2 + self.im**2)
        return Complex(self.re / norm, -self.im / norm)


Terms = dict[tuple[Complex, int], Complex]
"""The coefficient c by the rate λ and the power k."""
IsZero = Callable[[sympy.Expr], bool]


def total(pairs: Iterable[tuple[tuple[Complex, int], Complex]]) -> Terms:
    terms: Terms = {}
    for key, c in pairs:
        terms[key] = terms[key] + c if key in terms else c
    return {key: c for key, c in terms.items() if c != Complex()}


def _product(first: Terms, second: Terms) -> Terms:
    return total(
        ((a + b, j + k), c * d) for (a, j), c in first.items() for (b, k), d in second.items()
    )


def as_terms(expr: sympy.Expr) -> Terms | None:
    """None if it is not such a sum."""
    if not expr.has(S):
        return total([((Complex(), 0), Complex(expr))])
    if expr is S:
        return {(Complex(), 1): Complex(UNIT)}
    whole_power = is_whole_power(expr)
    if expr.is_Add or expr.is_Mul or whole_power:
        args = [expr.base] * int(expr.exp) if whole_power else expr.args
        parts = [part for part in map(as_terms, args) if part is not None]
        if len(parts) < len(args):
            return None
        if expr.is_Add:
            return total(pair for part in parts for pair in part.items())
        return reduce(_product, parts)
    if isinstance(expr, sympy.sinh | sympy.cosh):
        return as_terms(expr.rewrite(sympy.exp))
    if expr.is_Pow and not expr.base.has(S):
        return _of_line(sympy.exp, expr.exp * sympy.log(expr.base))
    if isinstance(expr, sympy.exp | sympy.sin | sympy.cos):
        return _of_line(expr.func, expr.args[0])
    return None


def _of_line(function: sympy.FunctionClass, line: sympy.Expr) -> Terms | None:
    slope, start = sympy.expand_mul(line.diff(S)), line.xreplace({S: NIL})
    if slope.has(S):
        return None
    if function is sympy.exp:
        return {(Complex(slope), 0): Complex(sympy.exp(start))}
    cos, sin = sympy.cos(start) / 2, sympy.sin(start) / 2
    p, q = (cos, sin) if function is sympy.cos else (sin, -cos)
    return {(Complex(NIL, slope), 0): Complex(p, q), (Complex(NIL, -slope), 0): Complex(p, -q)}


def respond(rate: Complex, start: Complex, forcing: Terms, is_zero: IsZero) -> Terms:
    """The solution of y' = rate·y + forcing with y(0) = start."""
    pairs = [((rate, 0), start)]
    for (own, k), c in forcing.items():
        gap = own + -rate
        if is_zero(gap.im) and is_zero(gap.re):
            pairs.append(((rate, k + 1), c * Complex(UNIT / (k + 1))))
            continue
        for j in range(k + 1):
            c = c * gap.inverse()
            term = c * Complex(sympy.Integer((-1) ** j * math.perm(k, j)))
            pairs.append(((own, k - j), term))
        pairs.append(((rate, 0), -term))
    return total(pairs)


def real_terms(terms: Terms) -> Terms:
    """With each conjugate pair as one term, whose real part is meant."""
    return total(
        ((Complex(rate.re, -rate.im), k), Complex(c.re, -c.im))
        if rate.im.could_extract_minus_sign()
        else ((rate, k), Complex(c.re) if rate.im is NIL else c)
        for (rate, k), c in terms.items()
    )


def as_formula(
    terms: Terms, simplify: Callable[[sympy.Expr], sympy.Expr] = lambda x: x
) -> sympy.Expr:
    groups: dict[sympy.Expr, sympy.Expr] = {}
    for (rate, k), c in real_terms(terms).items():
        wave = simplify(c.re) * sympy.cos(rate.im * S) + simplify(-c.im) * sympy.sin(rate.im * S)
        groups[rate.re] = groups.get(rate.re, NIL) + wave * S**k
    return sympy.Add(*(sympy.exp(rate * S) * group for rate, group in groups.items()))

"""One equation x' = f(x, s) that is not linear with constant coefficients."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

import sympy

from ...errors import NotSolvable
from ..forms import factored
from .exponentials import NIL, UNIT, Complex, S, as_formula, as_terms, respond
from .values import Ledger, State, derive

T = TypeVar("T")


class Oracle:
    """Answers a solver's questions from the present state, and remembers the answers."""

    def __init__(self, state: State, ledger: Ledger) -> None:
        self.state, self.ledger = state, ledger
        self.answers: dict[tuple[str, sympy.Expr], int] = {}

    def sign(self, expr: sympy.Expr) -> int:
        return self._ask("sign", expr)

    def is_zero(self, expr: sympy.Expr) -> bool:
        return expr is NIL or bool(self._ask("is_zero", expr))

    def solved(self, problem: Hashable, solve: Callable[[], T]) -> T:
        """Each case of a problem is solved once: no resonance, say, or complex eigenvalues."""
        for answers, known in _cases(problem):
            if all(self._ask(*question) == answer for question, answer in answers.items()):
                return known
        self.answers = {}
        _cases(problem).append((self.answers, known := solve()))
        return known

    def sqrt(self, expr: sympy.Expr) -> sympy.Expr:
        """With the squares taken out."""
        outside, inside = UNIT, UNIT
        for factor in sympy.Mul.make_args(factored(expr)):
            base, exponent = factor.as_base_exp()
            if exponent.is_even:
                outside *= (self.sign(base) * base) ** (exponent / 2)
            else:
                inside *= factor
        return outside * sympy.sqrt(inside)

    def _ask(self, question: str, expr: sympy.Expr) -> int:
        answer = getattr(self.ledger, question)(derive(expr, self.state))
        if expr.free_symbols:
            self.answers[question, expr] = answer
        return answer


@lru_cache(2000)
def _cases(problem: Hashable) -> list[tuple[dict[tuple[str, sympy.Expr], int], Any]]:
    return []


def solve_scalar(
    x: sympy.Symbol, rate: sympy.Expr, oracle: Oracle, edges: list[sympy.Expr]
) -> dict[sympy.Symbol, sympy.Expr] | None:
    """Adds to `edges` what the solution's own form does not show."""
    powers: dict[sympy.Expr, sympy.Expr] = {}
    for term in sympy.Add.make_args(sympy.expand_mul(sympy.expand_multinomial(rate))):
        c, rest = term.as_independent(x, as_Add=False)
        k = rest.exp if rest.is_Pow and rest.base == x else {UNIT: NIL, x: UNIT}.get(rest)
        k = None if k is None or k.has(x, S) else k
        powers[k] = powers.get(k, NIL) + c
    a, others = powers.get(UNIT, NIL), powers.keys() - {UNIT}
    if others <= {NIL}:
        found = first_order(a, powers.get(NIL, NIL), x, oracle)
    elif not rate.has(S) and oracle.is_zero(rate):
        found = x
    elif len(others) == 1 and None not in others:
        (n,) = others
        found = _bernoulli(x, a, powers[n], n, oracle, edges)
    elif others == {NIL, sympy.Integer(2)} and not rate.has(S):
        found = _riccati(x, powers[sympy.Integer(2)], a, powers[NIL], oracle)
    else:
        found = _separable(x, rate, oracle)
    return None if found is None else {x: found}


def first_order(
    a: sympy.Expr, b: sympy.Expr, start: sympy.Expr, oracle: Oracle
) -> sympy.Expr | None:
    """y' = a(s)·y + b(s)."""
    if not a.has(S) and (forcing := as_terms(b)) is not None:
        return as_formula(respond(Complex(a), Complex(start), forcing, oracle.is_zero))
    growth = integral(a, oracle)
    gain = None if growth is None else integral(sympy.powsimp(b * sympy.exp(-growth)), oracle)
    return None if gain is None else sympy.exp(growth) * (start + gain)


def integral(expr: sympy.Expr, oracle: Oracle) -> sympy.Expr | None:
    """From 0 to `S`."""
    if (terms := as_terms(expr)) is not None:
        return as_formula(respond(Complex(), Complex(), terms, oracle.is_zero))
    if (found := _logarithm(expr)) is not None:
        return found
    found = _antiderivative(expr, S, oracle)
    # One that is right on both sides of a jump would pass the check by substitution.
    if found is None or (found.has(sympy.atan) and found.has(sympy.tan)):
        return None
    return found - found.xreplace({S: NIL})


def _logarithm(expr: sympy.Expr) -> sympy.Expr | None:
    """The integral of a·D'/D + b, with D a sum of exponentials: of a Riccati solution, say."""
    expr = expr.replace(sympy.tanh, lambda x: sympy.sinh(x) / sympy.cosh(x))
    expr = expr.replace(sympy.tan, lambda x: sympy.sin(x) / sympy.cos(x))
    top, bottom = sympy.together(expr).as_numer_denom()
    if as_terms(top) is None or as_terms(bottom) is None:
        return None
    n, dn, d, dd, ddd = (
        x.diff(S, k).xreplace({S: NIL}) for x, most in ((top, 2), (bottom, 3)) for k in range(most)
    )
    if d == 0 or (determinant := factored(ddd * d - dd**2)) == 0:
        return None
    a = factored((dn * d - n * dd) / determinant)
    b = factored((n - a * dd) / d)
    rest = as_terms(top - a * bottom.diff(S) - b * bottom)
    if rest is None or any(factored(c.re) != 0 or factored(c.im) != 0 for c in rest.values()):
        return None
    return a * sympy.log(sympy.expand_mul(bottom / d)) + b * S


def _antiderivative(expr: sympy.Expr, x: sympy.Symbol, oracle: Oracle) -> sympy.Expr | None:
    """With each logarithm real at the start."""
    expr = expr.rewrite([sympy.sinh, sympy.cosh, sympy.tanh], sympy.exp)
    try:  # what the heuristic method finds differs from one process to the next
        found = sympy.integrate(expr, x, conds="none", meijerg=False, heurisch=False)
    except (sympy.PolynomialError, TypeError, ValueError):
        return None
    if found.has(sympy.Integral, sympy.Piecewise, sympy.I, sympy.RootSum):
        return None
    try:
        return found.replace(
            sympy.log, lambda arg: sympy.log(oracle.sign(arg.xreplace({S: NIL})) * arg)
        )
    except NotSolvable:  # this form of it has no value at the start
        return None


def _bernoulli(
    x: sympy.Symbol,
    a: sympy.Expr,
    b: sympy.Expr,
    n: sympy.Expr,
    oracle: Oracle,
    edges: list[sympy.Expr],
) -> sympy.Expr | None:
    """x' = ax + bx^n, which is linear in x^(1 - n): the logistic law, and Torricelli's."""
    if oracle.is_zero(m := 1 - n):
        return first_order(a + b, NIL, x, oracle)
    if n.is_Integer and n > 0:
        scale, u = x, first_order(m * a, m * b * x**-m, UNIT, oracle)
    else:
        side = oracle.sign(x) or 1
        scale, u = side, first_order(m * a, m * b * side ** (n - 1), (side * x) ** m, oracle)
    if u is None:
        return None
    edges.append(u)
    return scale * u ** (1 / m)


def _riccati(
    x: sympy.Symbol, a: sympy.Expr, b: sympy.Expr, c: sympy.Expr, oracle: Oracle
) -> sympy.Expr:
    """x' = ax² + bx + c, as the ratio of two solutions of a linear system."""
    square = b**2 / 4 - a * c
    sign = oracle.sign(square)
    w = oracle.sqrt(sign * square)
    even, odd = (sympy.cosh, sympy.sinh) if sign > 0 else (sympy.cos, sympy.sin)
    cos, sin = (even(w * S), odd(w * S) / w) if sign else (UNIT, S)
    return (x * cos + (b * x / 2 + c) * sin) / (cos - (a * x + b / 2) * sin)


def _separable(x: sympy.Symbol, rate: sympy.Expr, oracle: Oracle) -> sympy.Expr | None:
    """x' = f(x)·g(s). Of the branches that SymPy offers, the one through the initial state."""
    g, f = sympy.factor_terms(rate).as_independent(x, as_Add=False)
    if f.has(S):
        return None
    if oracle.is_zero(f):
        return x
    left, right = _antiderivative(1 / f, x, oracle), integral(g, oracle)
    if left is None or right is None:
        return None
    y, level = sympy.Dummy(real=True), sympy.Dummy(real=True)
    try:
        branches = sympy.solve(left.xreplace({x: y}) - level, y, check=False)
    except Exception:  # SymPy has several ways to say that it knows no method
        return None
    for branch in branches:
        try:
            if oracle.is_zero(branch.xreplace({level: left}) - x):
                return branch.xreplace({level: left + right})
        except NotSolvable:
            continue
    return None

"""The next special moment: the first zero of a residual along a solution."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import sympy

from .arithmetic import add, mp, real
from .brackets import Search
from .exponentials import NIL, S, as_formula, as_terms, real_terms
from .solutions import shorter
from .values import ONE, TWO, ZERO, Ledger, State, Value, call, derive, symbols_of

PI = Value.of(sympy.pi)


class Term(NamedTuple):
    """s^power·exp(rate·s)·(cos·cos(turn·s) + sin·sin(turn·s))"""

    power: int
    rate: Value
    turn: Value
    cos: Value
    sin: Value


class NoClosedZero(Exception):
    pass


@lru_cache(5000)
def _prepared(expr: sympy.Expr) -> tuple[sympy.Expr, list[tuple[Any, ...]] | None]:
    """A formula with the same zeros, and its terms if it is a sum of exponentials."""
    terms = as_terms(expr)
    if terms is None:
        terms = as_terms(sympy.numer(sympy.together(expr)))
    if terms is None:
        return expr, None
    terms = {key: type(c)(shorter(c.re), shorter(c.im)) for key, c in real_terms(terms).items()}
    return as_formula(terms), [(k, z.re, z.im, c.re, -c.im) for (z, k), c in terms.items()]


def closed_zero(expr: sympy.Expr, state: State, ledger: Ledger) -> Value | None:
    """The least s > 0 at which `expr` is zero, unless it always is. May raise `NoClosedZero`."""
    terms = _prepared(expr)[1]
    if terms is None:
        raise NoClosedZero
    groups: list[list[Term]] = []
    for k, *parts in terms:
        term = Term(k, *(ZERO if x is NIL else derive(x, state) for x in parts))
        for group in groups:
            if ledger.is_zero(group[0].rate - term.rate) and ledger.is_zero(
                group[0].turn - term.turn
            ):
                group.append(term)
                break
        else:
            groups.append([term])
    kept = [(group[0], _coefficients(group, ledger)) for group in groups]
    kept = [(term, c) for term, c in kept if c]
    waves = [pair for pair in kept if not ledger.is_zero(pair[0].turn)]
    if not waves and len(kept) <= 1:
        return _of_polynomial([c for c, _ in kept[0][1]], ledger) if kept else None
    if len(kept) <= 2 and all(len(c) == 1 for _, c in kept):
        if not waves:
            (first, [(a, _)]), (second, [(b, _)]) = kept
            return _of_exponentials(a, b, first.rate - second.rate, ledger)
        ((wave, [(a, b)]), *more) = waves
        if not more and all(ledger.is_zero(term.rate - wave.rate) for term, _ in kept):
            level = next((c[0][0] for term, c in kept if term is not wave), ZERO)
            return _of_wave(a, b, level, wave.turn, ledger)
    if not waves and len({ledger.sign(c) for _, cs in kept for c, _ in cs} - {0}) == 1:
        return None
    raise NoClosedZero


def bracketed_zero(expr: sympy.Expr, state: State, horizon: Value | None) -> Value | None:
    """As `closed_zero`, up to `horizon`, and only as a number."""
    expr = _prepared(expr)[0]
    point = {x: state[x].number for x in symbols_of(expr) if x is not S}
    # A little beyond it, so that a zero at the horizon is found however it was rounded.
    end = None if horizon is None else real(horizon.number) * (1 + mp.mpf(1e-45))
    zero = Search(expr, point).first(end)
    if zero is not None and horizon is not None and not add(zero, -horizon.number):
        zero = horizon.number
    return None if zero is None else unknown_form(zero, expr, state)


def unknown_form(number: object, expr: sympy.Expr, state: State) -> Value:
    """A number that depends on all that `expr` reads, by no formula."""
    return Value(number, None, *(state[x] for x in symbols_of(expr) if x is not S))


def _coefficients(group: list[Term], ledger: Ledger) -> list[tuple[Value, Value]]:
    """Of the cosine and the sine, by power, up to the last that is not zero."""
    found = [(ZERO, ZERO)] * (1 + max(term.power for term in group))
    for term in group:
        cos, sin = found[term.power]
        first = cos is ZERO and sin is ZERO
        found[term.power] = (term.cos, term.sin) if first else (cos + term.cos, sin + term.sin)
    while found and not any(x.number for x in found[-1]):
        for x in found.pop():
            ledger.is_zero(x)
    return found


def _of_polynomial(c: list[Value], ledger: Ledger) -> Value | None:
    while ledger.is_zero(c[0]):
        c = c[1:]
    if len(c) == 1:
        return None
    if len(c) == 2:
        return -c[0] / c[1] if ledger.sign(c[0]) != ledger.sign(c[1]) else None
    if len(c) > 3:
        if len({ledger.sign(x) for x in c} - {0}) == 1:
            return None
        raise NoClosedZero
    lead, start = ledger.sign(c[2]), ledger.sign(c[0])
    square = c[1] * c[1] - TWO * TWO * c[2] * c[0]
    if lead == start and (ledger.sign(c[1]) != -lead or ledger.sign(square) < 0):
        return None
    root = ledger.sqrt(square)
    return (-c[1] - root if start > 0 else root - c[1]) / (TWO * c[2])


def _of_exponentials(a: Value, b: Value, gap: Value, ledger: Ledger) -> Value | None:
    """a·exp(gap·s) + b"""
    if ledger.sign(gap) < 0:
        a, b, gap = b, a, -gap
    if ledger.sign(a) * ledger.sign(a + b) >= 0:
        return None
    return call(sympy.log, -b / a) / gap


def _of_wave(a: Value, b: Value, level: Value, turn: Value, ledger: Ledger) -> Value | None:
    """a·cos(turn·s) + b·sin(turn·s) + level, which is a quadratic in tan(turn·s/2)."""
    if ledger.sign(turn) < 0:
        turn, b = -turn, -b
    start, lead = level + a, level - a
    if ledger.is_zero(start):
        if ledger.is_zero(a):
            return PI / turn
        side = ledger.sign(b)
        half = call(sympy.atan2, b if side > 0 else -b, a if side > 0 else -a) if side else PI
        return TWO * half / turn
    square = b * b - lead * start
    if ledger.sign(square) < 0:
        return None
    # The cotangent falls from infinity, so the first zero is its larger root.
    root = ledger.sqrt(square)
    cotangent = ((root if ledger.sign(start) > 0 else -root) - b) / start
    return (PI - TWO * call(sympy.atan, cotangent)) * (ONE / turn)

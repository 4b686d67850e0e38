"""One step of a flow as Chebyshev series, by collocation in decimals of 60 digits.

The method is implicit, so it takes stiff flows too. Floats only propose Newton's corrections; what
is corrected, and the equations that judge it, have all their digits.
"""

from __future__ import annotations

import decimal
from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache, partial, reduce
from typing import Any

import numpy as np
import sympy

from ...model.symbols import t
from .arithmetic import Number, function_of, mp, number_of, real
from .solutions import Rates
from .values import symbols_of

DEGREE = 24
SETTLED = Decimal("1e-30")
"""A correction of this share leaves 46 digits, so what is exactly on a boundary is seen to be."""
APPROACH = Decimal("1e-22"), Decimal("1e-26")
"""So near to a 0/0 a formula is at its limit, and has not yet lost all its digits."""
CONTEXT = decimal.Context(prec=mp.dps, traps=[])
"""Without traps, a value outside a formula's domain is NaN, and only fails the step."""

Decimals = Any
"""A `Decimal`, or an array of them, which NumPy's types cannot describe."""
Known = dict[sympy.Basic, Decimals]


def to_decimal(x: Number) -> Decimal:
    x = real(x)
    if not (isinstance(x, mp.mpf) and mp.isfinite(x)):
        return Decimal("NaN")
    sign, mantissa, exponent, _ = x._mpf_
    return CONTEXT.multiply(int(-mantissa if sign else mantissa), CONTEXT.power(2, exponent))


def to_number(x: Decimal) -> Number:
    return mp.mpf(str(x).lower().removesuffix("inity"))


@cache
def tables() -> tuple[Decimals, Decimals, Decimals]:
    """The nodes in [0, 1], and what takes values there to coefficients, and to slopes."""
    orders, convert = range(DEGREE + 1), np.frompyfunc(to_decimal, 1, 1)
    waves: Decimals = convert(
        [[(-1) ** k * mp.cospi(mp.mpf(j * k) / DEGREE) for k in orders] for j in orders]
    )
    weights = np.array([Decimal(1 if 0 < k < DEGREE else "0.5") for k in orders])
    series = 2 * np.outer(weights, weights) * waves.T / DEGREE
    return (
        (waves[:, 1] + 1) / 2,
        series,
        2 * waves[:, :-1] @ np.polynomial.chebyshev.chebder(series),
    )


def evaluate(expr: sympy.Basic, known: Known) -> Decimals:
    """`known` has the values of the symbols, and collects those of the parts."""
    if expr not in known:
        args = [evaluate(arg, known) for arg in expr.args]
        if not args:
            known[expr] = _constant(expr)
        elif expr.is_Add or expr.is_Mul:
            known[expr] = reduce(np.add if expr.is_Add else np.multiply, args)
        elif expr.is_Pow and expr.exp.is_Integer:
            known[expr] = args[0] ** int(expr.exp)
        else:
            function = mp.power if expr.is_Pow else function_of(expr.func)
            with np.errstate(all="ignore"):  # mpmath's estimates in floats may overflow
                known[expr] = np.frompyfunc(partial(_call, function), len(args), 1)(*args)
    return known[expr]


def _limit(expr: sympy.Expr, known: Known) -> Decimals:
    """As `evaluate`, but a 0/0 is approached from above. It is 0 if it keeps falling."""
    found = evaluate(expr, known)
    if np.all(found == found):
        return found
    near, nearer = (
        evaluate(expr, {x: known[x] + gap for x in symbols_of(expr)}) for gap in APPROACH
    )
    return np.where(found == found, found, np.where(abs(nearer) < abs(near) / 9, 0, nearer))


@lru_cache(5000)
def _constant(expr: sympy.Expr) -> Decimal:
    return to_decimal(number_of(expr, {}))


def _call(function: Callable[..., Number], *args: Decimal) -> Decimal:
    try:
        return to_decimal(function(*map(to_number, args)))
    except (ArithmeticError, ValueError):
        return Decimal("NaN")


@lru_cache(1000)
def _jacobian(rates: Rates) -> list[tuple[int, int, sympy.Expr]]:
    place = {x: k for k, (x, _) in enumerate(rates)}
    return [(place[x], place[y], f.diff(y)) for x, f in rates for y in symbols_of(f) if y in place]


def collocate(rates: Rates, start: Known, length: Decimal, floors: Decimals) -> Decimals | None:
    """How far each state has moved at each node; or None, if Newton's method does not settle."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    nodes, _, slopes = tables()
    first = np.array([start[x] for x, _ in rates], object)[:, None]
    moves = np.full((len(rates), DEGREE + 1), Decimal(0))
    entries, ones, size = _jacobian(rates), np.ones(DEGREE), len(rates) * DEGREE
    place = np.arange(size).reshape(-1, DEGREE)
    rows = np.concatenate([place.repeat(DEGREE, 1), place[[i for i, _, _ in entries]]], None)
    columns = np.concatenate([place.repeat(DEGREE, 0), place[[j for _, j, _ in entries]]], None)
    blocks = np.tile(slopes[1:, 1:].astype(float).ravel(), len(rates))
    change = Decimal(1)
    for _ in range(12):
        known = start | dict(zip(dict(rates), first + moves[:, 1:], strict=True))
        known[t] = start[t] + length * nodes[1:]
        misses = moves @ slopes[1:].T
        for row, (_, rate) in zip(misses, rates, strict=True):
            row -= length * _limit(rate, known)
        if change > 1e-12:
            pulls = np.array(
                [ones * np.asarray(length * evaluate(x, known), float) for _, _, x in entries]
            )
            values = np.concatenate([blocks, -np.nan_to_num(pulls, posinf=0, neginf=0)], None)
            try:
                factors = splu(sparse.csc_array((values, (rows, columns)), (size, size)))
            except RuntimeError:  # it is singular
                return None
        correction = factors.solve(misses.astype(float).ravel()).reshape(-1, DEGREE)
        if not np.isfinite(correction).all():
            return None
        moves[:, 1:] -= np.frompyfunc(Decimal, 1, 1)(correction)
        sizes = abs(first + moves).max(axis=1) + floors
        gaps = zip(map(Decimal, abs(correction).max(axis=1)), sizes, strict=True)
        change = max(gap and gap / own for gap, own in gaps)
        if change < SETTLED:
            return moves
    return None

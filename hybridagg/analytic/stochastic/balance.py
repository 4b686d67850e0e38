"""The stationary probabilities of an irreducible finite chain."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy
from sympy import sfield

from ...errors import NotSolvable
from ..forms import shortened
from .givens import Givens

Rates = Mapping[tuple[int, int], Any]

MOST_TERMS = 130
"""A formula with more is of no use to a reader, and slow to find."""
CHEAP_BITS = 2000
"""SymPy cancels a fraction through one long integer, at a cost that is its length squared."""
MOST_WORK = 25_000
MOST_EXACT = 1000
MOST_BANDED = 2e10


class _TooLong(Exception):
    pass


def exact_weights(
    size: int, rates: Rates, givens: Givens, rough: Callable[[int, Rates], Any] | None = None
) -> list[sympy.Expr]:
    """Proportional to the probabilities: formulas where they are short, and else exact numbers."""
    try:
        return _eliminate(size, rates)
    except _TooLong:
        numbers = {pair: givens.pin(rate) for pair, rate in rates.items()}
    try:
        return _eliminate(size, numbers)
    except _TooLong:
        return list(map(sympy.Float, (rough or float_weights)(size, numbers).tolist()))


def summed(edges: Iterable[tuple[int, int, Any]]) -> Rates:
    rates: dict[tuple[int, int], Any] = {}
    for i, j, rate in edges:
        if i != j:
            rates[i, j] = rates[i, j] + rate if (i, j) in rates else rate
    return rates


def visits(size: int, edges: Iterable[tuple[int, int, Any]], givens: Givens) -> list[Any]:
    """The mean time in each state, for what enters from state 0 and until it is back there."""
    rates = summed(edges)
    if len(leading_to([0], rates)) < size:
        raise NotSolvable("a time is carried for ever, so its mean age has no limit.")
    if not any(i == 0 for i, _ in rates):
        return [1, *[0] * (size - 1)]
    if size > MOST_EXACT or any(isinstance(x, float) for x in rates.values()):
        numbers = {x: givens.pin(y) if isinstance(y, sympy.Basic) else y for x, y in rates.items()}
        return _float_visits(size, numbers).tolist()
    return exact_weights(size, rates, givens, _float_visits)


def leading_to(ends: Iterable[int], pairs: Iterable[tuple[int, int]]) -> set[int]:
    before: dict[int, list[int]] = {}
    for i, j in pairs:
        before.setdefault(j, []).append(i)
    found = layer = set(ends)
    while layer := {i for j in layer for i in before.get(j, ())} - found:
        found |= layer
    return found


def float_generator(size: int, rates: Rates) -> Any:
    """The sparse matrix that takes the probabilities to their rates of change."""
    from scipy import sparse

    origins, targets = np.array(list(rates), int).reshape(-1, 2).T
    flows = sparse.csc_array(([*map(float, rates.values())], (targets, origins)), (size, size))
    return sparse.csc_array(flows - sparse.diags_array(flows.sum(axis=0)))


def _float_visits(size: int, rates: Rates) -> Any:
    from scipy.sparse.linalg import spsolve

    matrix = float_generator(size, rates)
    entering = matrix[1:, [0]].toarray().ravel()
    found = np.append(1.0, spsolve(matrix[1:, 1:], -entering))
    if not abs((matrix @ found)[0]) <= 1e-7 * abs(entering).sum():  # what leaves, less what enters
        raise NotSolvable("the chain stays for longer than floats can resolve.")
    return found


def _eliminate(size: int, rates: Rates) -> list[sympy.Expr]:
    """Remove states from the last on, passing their rates to the others (Grassmann's method)."""
    if size == 1:
        return [sympy.S.One]
    distinct = list(dict.fromkeys(map(sympy.sympify, rates.values())))
    if all(rate.is_Rational for rate in distinct):
        elements, formula = [sympy.QQ.convert(rate) for rate in distinct], sympy.QQ.to_sympy
    else:
        elements, formula = sfield(distinct)[1], lambda x: shortened(x.as_expr())
    known, work = dict(zip(distinct, elements, strict=True)), 0

    def short(x: Any) -> Any:
        nonlocal work
        terms = len(x.numer) + len(x.denom) if hasattr(x, "field") else 0
        work += terms * 2 + 0.05  # type: ignore[assignment]
        if terms and len(x.denom) > 1:
            bits = int(x.denom.max_norm()).bit_length() * math.prod(filter(None, x.denom.degrees()))
            work += (bits // CHEAP_BITS) ** 2
        if terms > MOST_TERMS or work > MOST_WORK:
            raise _TooLong
        return x

    def added(terms: Iterable[Any]) -> Any:
        """A sum of a few short fractions can take minutes, so it is checked on the way."""
        return reduce(lambda a, b: short(a + b), terms, elements[0] * 0)

    out: list[dict[int, Any]] = [{} for _ in range(size)]
    for (i, j), rate in rates.items():
        out[i][j] = known[sympy.sympify(rate)]
    inflow: list[dict[int, Any]] = [{} for _ in range(size)]
    for k in range(size - 1, 0, -1):
        total = added(out[k].values())
        for i in range(k):
            if k in out[i]:
                share = inflow[k][i] = short(out[i].pop(k) / total)
                for j, rate in out[k].items():
                    if j != i:
                        out[i][j] = short(out[i].get(j, 0) + share * rate)
    weights = [elements[0] ** 0]
    for k in range(1, size):
        weights.append(added(weights[i] * share for i, share in inflow[k].items()))
    added(weights)  # they will be divided by their sum
    return list(map(formula, weights))


def float_weights(size: int, rates: Rates) -> Any:
    """By sparse algebra. The answer counts only if two different starts lead to it."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    if size == 1:
        return np.ones(1)
    origins, targets = np.array(list(rates)).T
    values = np.array([float(rate) for rate in rates.values()])
    leaving = np.bincount(origins, values, size)
    # The chain of jumps alone has the same scale in every state, however stiff the rates are.
    jumps = sparse.csc_array((values / leaving[origins], (targets, origins)), shape=(size, size))
    # A few states that every other leads to, as after a reset, do not widen the band.
    ordinary = np.bincount(targets, minlength=size)[targets] ** 2 < 10 * size
    if size * float(np.abs(origins - targets)[ordinary].max(initial=0)) ** 2 < MOST_BANDED:
        shifted = sparse.csc_array(sparse.eye_array(size) * (1 + 1e-13) - jumps)
        # Transposed, such states are full columns, which COLAMD puts last.
        factors: Any = splu(
            shifted.T.tocsc(), "MMD_AT_PLUS_A" if ordinary.all() else "COLAMD", diag_pivot_thresh=0
        )
        step, rounds = (lambda x: factors.solve(x, "T")), 30
    else:
        # A factorization would fill in, and could not be interrupted.
        step, rounds = (lambda x: x / 8 + jumps @ x), 10**6
    visits = np.zeros((size, 2))
    visits[0, 0], visits[:, 1] = 1, 1
    for _ in range(rounds):
        visits = step(visits)
        visits /= visits.sum(axis=0)
        times = visits / leaving[:, None]
        times /= times.sum(axis=0)
        if np.abs(times[:, 0] - times[:, 1]).sum() < 1e-12:
            return times[:, 0]
    raise NotSolvable("the chain nearly falls apart into classes, beyond what floats can resolve.")

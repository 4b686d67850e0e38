"""U in closed form: the state after the time `S`, in terms of the state and `t` at the start."""

from __future__ import annotations

from dataclasses import dataclass, field

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from ...model.sympy_internals import strongly_connected_components
from ..forms import factored, is_whole_power, size, stand_ins
from .arithmetic import Point, Root, add, mp, number_of, real
from .exponentials import NIL, UNIT, Complex, S, as_formula, as_terms, respond, total
from .scalar import Oracle, solve_scalar
from .values import Ledger, State, symbols_of

Rates = tuple[tuple[sympy.Symbol, sympy.Expr], ...]


@dataclass(eq=False)
class Solution:
    states: dict[sympy.Symbol, sympy.Expr] = field(default_factory=dict)
    edges: list[sympy.Expr] = field(default_factory=list)
    """It holds until one of these is zero."""


def solve(rates: Rates, state: State, ledger: Ledger) -> Solution:
    oracle = Oracle(state, ledger)
    return oracle.solved(rates, lambda: _solve(rates, oracle))


def _solve(rates: Rates, oracle: Oracle) -> Solution:
    solution, by_state = Solution(), dict(rates)
    reads = [(x, y) for x, rate in rates for y in by_state if rate.has(y)]
    for block in strongly_connected_components((list(by_state), reads)):
        earlier = solution.states | {t: t + S}
        own = {x: by_state[x].xreplace(earlier) for x in by_state if x in block}
        found = _linear(own, oracle)
        if found is None and len(own) == 1:
            found = solve_scalar(*own.popitem(), oracle, solution.edges)
        if found is None:
            listed = ", ".join(f"{x.name}' = {by_state[x]}" for x in by_state if x in block)
            raise NotSolvable(f"no closed form is known for the flow {listed}.")
        solution.states |= found
    solution.edges += [edge for x in solution.states.values() for edge in edges_of(x)]
    _check(solution, by_state, oracle.state)
    return solution


def edges_of(expr: sympy.Expr) -> list[sympy.Expr]:
    """What must not pass through zero, for a formula in `S` to stay smooth."""
    powers = [x for x in expr.atoms(sympy.Pow) if not is_whole_power(x)]
    found = [x.base for x in powers] + [x.args[0] for x in expr.atoms(sympy.log)]
    found += [sympy.cos(x.args[0]) for x in expr.atoms(sympy.tan)]
    return sorted((x for x in found if x.has(S)), key=str)


def _linear(
    rates: dict[sympy.Symbol, sympy.Expr], oracle: Oracle
) -> dict[sympy.Symbol, sympy.Expr] | None:
    """x' = Ax + f(s), by Putzer's method, which needs the eigenvalues of A and nothing more."""
    states = list(rates)
    matrix = sympy.Matrix(list(rates.values())).jacobian(states)
    if matrix.has(S, *states):
        return None
    forcing = [as_terms(rate.xreplace(dict.fromkeys(states, NIL))) for rate in rates.values()]
    chain = [terms for terms in forcing if terms is not None]
    if len(chain) < len(states):
        return None
    re, im = sympy.eye(len(states)), sympy.zeros(len(states))
    starts = [Complex(x) for x in states]
    pairs: list[list[tuple[tuple[Complex, int], Complex]]] = [[] for _ in states]
    for rate in _eigenvalues(matrix, oracle):
        chain = [respond(rate, x, f, oracle.is_zero) for x, f in zip(starts, chain, strict=True)]
        starts = [Complex()] * len(states)
        for i, row in enumerate(pairs):
            for j, terms in enumerate(chain):
                row += [(key, Complex(re[i, j], im[i, j]) * c) for key, c in terms.items()]
        shifted = matrix - rate.re * sympy.eye(len(states))
        re, im = shifted * re + rate.im * im, shifted * im - rate.im * re
    return {x: as_formula(total(row), shorter) for x, row in zip(states, pairs, strict=True)}


def shorter(expr: sympy.Expr) -> sympy.Expr:
    if size(expr) > 300 or expr.has(Root):
        return expr
    return min(factored(expr), sympy.expand_mul(expr), expr, key=size)


def _eigenvalues(matrix: sympy.Matrix, oracle: Oracle) -> list[Complex]:
    if matrix.rows == 1:
        return [Complex(matrix[0])]
    z, found = sympy.Dummy("z"), []
    hidden = stand_ins(matrix.atoms(sympy.Function, sympy.Pow))
    hidden = {x: y for x, y in hidden.items() if not (x.is_Pow and x.exp.is_Integer)}
    characteristic = matrix.xreplace(hidden).charpoly(z)
    z, back = characteristic.gen, {y: x for x, y in hidden.items()}
    for factor, times in sympy.factor_list(sympy.numer(characteristic.as_expr().together()))[1]:
        if factor.has(z):
            lead, *rest = sympy.Poly(factor, z).all_coeffs()
            found += _roots([(c / lead).xreplace(back) for c in rest], oracle) * times
    return found


def _roots(c: list[sympy.Expr], oracle: Oracle) -> list[Complex]:
    """Of the monic polynomial with these further coefficients."""
    if len(c) == 1:
        return [Complex(-c[0])]
    if len(c) == 2:
        middle, square = -c[0] / 2, shorter(c[0] ** 2 / 4 - c[1])
        sign = oracle.sign(square)
        half = oracle.sqrt(sign * square)
        if sign < 0:
            return [Complex(middle, half), Complex(middle, -half)]
        return [Complex(middle + half), Complex(middle - half)]
    found: list[Complex] = []
    for k in range(len(c)):
        re, im = Root(k, 0, UNIT, *c), Root(k, 1, UNIT, *c)
        if (sign := oracle.sign(im)) >= 0:
            found += [Complex(re, im), Complex(re, -im)] if sign else [Complex(re)]
    return found


def _check(solution: Solution, rates: dict[sympy.Symbol, sympy.Expr], state: State) -> None:
    """Substitute the solution into the flow, at the start and at times near it."""
    point = {x: value.number for x, value in state.items()} | {S: add()}
    for x, formula in solution.states.items():
        sides = [(formula, x, add())]
        rate = rates[x].xreplace(solution.states | {t: t + S})
        sides += [(formula.diff(S), rate, mp.pi / 10**k) for k in (1, 3, 6, 12)]
        agreed = []
        for left, right, s in sides:
            at = point | {S: s}
            try:
                if any(_has_passed(edge, point, at) for edge in solution.edges):
                    continue
                a, b = real(number_of(left, at)), real(number_of(right, at))
            except NotSolvable:
                continue
            scale = abs(a) + max((abs(real(at[y])) for y in symbols_of(left)), default=0)
            agreed.append(abs(a - b) <= 1e-30 * scale)
        if len(agreed) < 2 or not all(agreed):
            raise NotSolvable(f"no solution of {x.name}' = {rates[x]} stands up to substitution.")


def _has_passed(edge: sympy.Expr, start: Point, end: Point) -> bool:
    """Also if it has changed by half, since it may have passed zero and come back."""
    first, last = real(number_of(edge, start)), real(number_of(edge, end))
    return bool(first) and abs(last - first) > abs(first) / 2

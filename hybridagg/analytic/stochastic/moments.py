"""Moment equations: the generator on monomials of the free states, in each discrete state."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import sympy

from ...errors import NotSolvable
from .chain import Chain, Edge
from .draws import expectation, lowest

Moment = tuple[int, tuple[int, ...]]
"""The mean of a monomial, given by its powers, times the indicator of a discrete state."""
Row = dict[Moment, sympy.Expr]

MOST_MOMENTS = 3000


class Generator:
    def __init__(self, chain: Chain) -> None:
        self.chain, instants = chain, chain.instants
        process, compile = instants.cone.process, instants.evaluator.compile
        self.free = instants.free
        self.one = (0,) * len(self.free)
        self._flows = [compile(process.flows.get(x, sympy.S.Zero)) for x in self.free]
        noises = [process.noises.get(x, {}) for x in self.free]
        self._covariances = {
            (i, j): compile(sympy.Add(*(a[w] * b[w] for w in a.keys() & b.keys())))
            for i, a in enumerate(noises)
            for j, b in enumerate(noises)
            if a.keys() & b.keys()
        }
        self._arrivals: dict[int, list[tuple[int, Any, Any]]] = {}
        for i, edges in enumerate(chain.edges):
            for j, rate, after in edges:
                self._arrivals.setdefault(j, []).append((i, rate, after))
                if i != j and self.free and sympy.sympify(rate).has(*self.free):
                    raise NotSolvable(
                        f"the moment equations do not close: the discrete states switch at the "
                        f"rate {rate}."
                    )
        self.known: dict[sympy.Symbol, sympy.Expr] = {}
        """The free states that a conservation law gives in terms of the others."""

    def terms(self, state: int, polynomial: Any) -> Row:
        """A polynomial in the free states, as a sum of moments."""
        if not self.free or not isinstance(polynomial, sympy.Basic):
            return {(state, self.one): polynomial} if polynomial != 0 else {}
        polynomial = expectation(polynomial).xreplace(self.known)
        if not polynomial.is_polynomial(*self.free):
            raise NotSolvable(f"the moment equations do not close, because of {polynomial}.")
        pairs = sympy.Poly(polynomial, *self.free).terms()
        return {(state, powers): c for powers, c in pairs if c != 0}

    def monomial(self, powers: Sequence[int], values: Sequence[Any]) -> Any:
        return sympy.prod(x**k for x, k in zip(values, powers, strict=True) if k)

    def derivative(self, moment: Moment) -> Row:
        j, powers = moment
        own = self.monomial(powers, self.free)
        change = -own * sum(rate for _, rate, _ in self.chain.edges[j])
        if any(powers):
            z, x = self.chain.instants.values(self.chain.states[j]), self.free
            change += sum(flow(z) * own.diff(y) for flow, y in zip(self._flows, x, strict=True))
            for (a, b), covariance in self._covariances.items():
                change += covariance(z) * own.diff(x[a], x[b]) / 2
        parts = {j: change}
        for i, rate, after in self._arrivals.get(j, ()):
            parts[i] = parts.get(i, 0) + rate * self.monomial(powers, after)
        return {key: c for i, part in parts.items() for key, c in self.terms(i, part).items()}

    def after_reset(self, moment: Moment, edges: list[list[Edge]]) -> Row:
        row: Row = {}
        for i, leaving in enumerate(edges):
            parts = [
                p * self.monomial(moment[1], after) for j, p, after in leaving if j == moment[0]
            ]
            row |= self.terms(i, sum(parts))
        return row

    def initial(self, moment: Moment) -> sympy.Expr:
        j, powers = moment
        return expectation(
            sum(p * self.monomial(powers, x) for i, p, x in self.chain.start if i == j)
        )

    def equations(self, wanted: Iterable[Moment], among: Any = None) -> dict[Moment, Row]:
        """For the wanted moments and all that they lead to, in the discrete states `among`."""
        rows: dict[Moment, Row] = {moment: {} for moment in wanted}
        order = list(rows)
        # Where one state drives another through a power, the degree rises before it closes.
        highest = 4 * max([1, *(sum(powers) for _, powers in order)]) + 2
        for moment in order:
            if sum(moment[1]) > highest or (self.free and len(order) > MOST_MOMENTS):
                names = ", ".join(x.name for x in self.free)
                raise NotSolvable(f"the moment equations of {names} do not close.")
            row = self.derivative(moment)
            rows[moment] = {x: c for x, c in row.items() if among is None or x[0] in among}
            resets = [x for _, edges in self.chain.resets for x in self.after_reset(moment, edges)]
            for other in [*rows[moment], *resets]:
                if other not in rows:
                    rows[other] = {}
                    order.append(other)
        return rows

    def conserve(self) -> None:
        """Find the sums of free states that nothing changes, and eliminate a state with each."""
        z = [self.chain.instants.values(state) for state in self.chain.states]
        changes = [[flow(values) for flow in self._flows] for values in z] + self._increments()
        changes += [[int(k == i) for k in range(len(self.free))] for i, _ in self._covariances]
        rows = set()
        for change in changes:
            parts = [sympy.expand(x).as_coefficients_dict() for x in change]
            rows |= {tuple(part.get(key, 0) for part in parts) for each in parts for key in each}
        for vector in sympy.Matrix(list(rows)).nullspace():
            totals = {vector.dot(list(after)) for _, _, after in self.chain.start}
            pivot = self.free[max(k for k, x in enumerate(vector) if x != 0)]
            total = totals.pop()
            if totals or expectation(total) != total:
                raise NotSolvable(f"the long run of {pivot} depends on its random initial value.")
            self.known[pivot] = total - vector.dot(self.free) + pivot

    def witnesses(self, degree: int) -> list[tuple[int, ...]]:
        """Monomials whose settling shows that the moments up to `degree` exist.

        Where chance scales a state, positive and negative values can cancel in a mean that settles
        while the state itself spreads for ever. Even powers cannot cancel.
        """
        z = [self.chain.instants.values(state) for state in self.chain.states]
        edges = [edge for edges in self.chain.edges for edge in edges]
        flows = [[flow(values) for flow in self._flows] for values in z]
        slopes = {sympy.ImmutableMatrix(each).jacobian(self.free) for each in flows}
        spreads = [c(values) for c in self._covariances.values() for values in z]
        moving = [
            [edge for edge in edges if edge[2] != tuple(self.free)] for edges in self.chain.edges
        ]
        hazards = {
            tuple(
                (sympy.diff(rate, x), after)
                for _, rate, after in each
                for x in self.free
                if sympy.diff(rate, x) != 0
            )
            for each in moving
        }
        additive = (
            len(slopes) == len(hazards) == 1
            and all(self._degree(x) == 0 for each in self._increments() for x in each)
            and all(self._degree(x) <= 1 for x in [*spreads, *flows[0], *(e[1] for e in edges)])
        )
        if not additive and len(self.free) == 1:
            factors = [lowest(sympy.diff(after[0], self.free[0])) for _, _, after in edges]
            if all(not x.has(*self.free) and self._not_negative(x) for x in factors):
                return [(degree,)]
        power = 1 if additive else degree + degree % 2
        return [
            tuple(power * (x is y) for y in self.free) for x in self.free if x not in self.known
        ]

    def _not_negative(self, factor: sympy.Expr) -> bool:
        givens = self.chain.instants.givens
        return bool(factor.is_finite) and givens.peek(factor) >= 0 and givens.sign(factor) >= 0

    def _degree(self, expr: sympy.Expr) -> float:
        expr = sympy.expand(expr)
        if not expr.has(*self.free):
            return 0
        plain = expr.is_polynomial(*self.free)
        return sympy.Poly(expr, *self.free).total_degree() if plain else float("inf")

    def _increments(self) -> list[list[Any]]:
        afters = {after for edges in self.chain.edges for _, _, after in edges}
        return [[new - old for new, old in zip(x, self.free, strict=True)] for x in afters]

"""The orbit of a return map: its fixed point, and the proof that every lap takes one course."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import sympy

from ...errors import NotSolvable
from ..forms import factored
from ..parameters import Fact
from .arithmetic import as_sympy, mp, number_of, real, sign_of
from .brackets import Search, enclose, iv
from .exponentials import S
from .returns import NotYet
from .values import Ledger

Substitution = dict[sympy.Symbol, sympy.Expr]


class MapOrbit:
    """`step` is the map and `first` the first point, both by symbol."""

    def __init__(self, step: Substitution, first: Substitution, ledger: Ledger) -> None:
        self.step, self.first, self.ledger = step, first, ledger
        self.facts: list[Fact] = []
        """On the parameters alone."""
        self.pinned: set[sympy.Symbol] = set()
        """The parameters of what was shown only for their present values."""
        self._fixed: dict[tuple[sympy.Symbol, ...], Substitution] = {}

    def sign(self, expr: sympy.Expr, or_zero: bool = False) -> int:
        """Of a formula in the parameters. It becomes a condition."""
        sign = self.ledger.peek(expr)
        relation = ">" if sign else ">=" if or_zero else "=="
        self.facts += self.ledger.split(expr, relation)
        return sign

    def reads(self, formulas: Iterable[sympy.Expr]) -> list[sympy.Symbol]:
        """The coordinates on which these depend, now or through later laps."""
        found = {x for formula in formulas for x in formula.free_symbols if x in self.step}
        for _ in self.step:
            found |= {y for x in found for y in self.step[x].free_symbols if y in self.step}
        return [x for x in self.step if x in found]

    def jacobian(self, symbols: list[sympy.Symbol]) -> sympy.Matrix:
        rows = [[factored(self.step[x].diff(y)) for y in symbols] for x in symbols]
        return sympy.Matrix(rows)

    def at_fixed_point(self, expr: sympy.Expr) -> sympy.Expr:
        return expr.xreplace(self.fixed_point(self.reads([expr])))

    def fixed_point(self, symbols: list[sympy.Symbol]) -> Substitution:
        if tuple(symbols) not in self._fixed:
            self._fixed[tuple(symbols)] = self._solve(symbols) if symbols else {}
        return self._fixed[tuple(symbols)]

    def _solve(self, symbols: list[sympy.Symbol]) -> Substitution:
        point, names = self.ledger.point, ", ".join(x.name for x in symbols)
        gaps = sympy.Matrix([self.step[x] - x for x in symbols])
        slopes = self.jacobian(symbols) - sympy.eye(len(symbols))
        if not slopes.has(*symbols):
            determinant = slopes.det(method="berkowitz")
            if number_of(determinant, point) and not self._is_rounded_singular(slopes):
                self.facts += self.ledger.split(determinant, "!=")
                offset = gaps.xreplace(dict.fromkeys(symbols, sympy.S.Zero))
                solved = -slopes.adjugate(method="berkowitz") * offset / determinant
                return dict(zip(symbols, solved, strict=True))
        if not any(number_of(gap, point) for gap in gaps):
            for gap in gaps:
                self.sign(gap.xreplace(self.first))
            return {x: self.first[x] for x in symbols}
        if not slopes.has(*symbols):
            raise NotSolvable(f"the map has no fixed point: {names} never comes back.")
        if len(symbols) > 1:
            raise NotSolvable(f"no closed form is known for the fixed point of {names}.")
        return {symbols[0]: self._next_root(symbols[0], gaps[0])}

    def _is_rounded_singular(self, matrix: sympy.Matrix) -> bool:
        """Rounded coefficients hide a multiplier of exactly 1, such as a conserved sum has."""
        return matrix.has(sympy.Float) and min(map(abs, self.eigenvalues(matrix))) < 1e-25

    def _next_root(self, x: sympy.Symbol, gap: sympy.Expr) -> sympy.Expr:
        """The nearest fixed point in the direction of the first step."""
        point, found = self.ledger.point, []
        try:
            roots = sympy.solve(gap, x, check=False)
        except Exception:  # SymPy has several ways to say that it knows no method
            roots = []
        for root in roots:
            try:
                number = number_of(root, point)
                way = (real(number) - real(point[x])) * sign_of(number_of(gap, point))
                if way > 0 and not number_of(gap, {**point, x: number}):
                    found.append((way, root))
            except NotSolvable:
                continue
        if not found:
            raise NotSolvable(f"no closed form is known for the fixed point of {x.name}.")
        return min(found, key=lambda pair: pair[0])[1]

    def contracts(self, symbols: list[sympy.Symbol]) -> bool:
        """Whether the map of these is affine, and draws every point to the fixed one."""
        matrix = self.jacobian(symbols)
        if matrix.has(*symbols):
            return False
        if matrix.is_lower or matrix.is_upper:
            return all(self.sign(1 - a) > 0 and self.sign(1 + a) > 0 for a in matrix.diagonal())
        return max(map(abs, self.eigenvalues(matrix))) < 1 - sympy.Rational(1, 10**28)

    def eigenvalues(self, matrix: sympy.Matrix) -> list[sympy.Expr]:
        """As numbers."""
        self._pin(matrix)
        found = [mp.chop(z) for z in mp.eig(self._numbers(matrix), right=False)]
        return [as_sympy(z.real) + sympy.I * as_sympy(z.imag) for z in found]

    def establish(self, expr: sympy.Expr, relation: str) -> None:
        """Show that a fact of the first lap is one of all laps."""
        symbols = self.reads([expr])
        if all(self.step[x] == x for x in symbols):
            self.facts += self.ledger.split(expr.xreplace(self.first), relation)
        elif not any(number_of(self.step[x] - x, self.ledger.point) for x in symbols):
            self.facts += self.ledger.split(expr.xreplace(self.fixed_point(symbols)), relation)
        elif relation == "==" or not (
            self._along_line(expr, symbols[0]) if len(symbols) == 1 else self._in_box(expr, symbols)
        ):
            raise NotYet(
                "the events do not keep one order from lap to lap, or it could not be shown: "
                f"that needs {sympy.Rel(expr, 0, relation)} each time."
            )

    def _along_line(self, expr: sympy.Expr, x: sympy.Symbol) -> bool:
        """The orbit of one coordinate stays between its start and a limit, or goes one way."""
        start, slope = self.first[x], factored(self.step[x].diff(x))
        second = self.step[x].xreplace({x: start})
        affine = not slope.has(x)
        if self.sign(slope.xreplace({x: start}), or_zero=True) < 0:
            third = self.step[x].xreplace({x: second})
            if self.sign((third - start) * (second - start), or_zero=True) < 0:
                return False
            end, closed = second, True
        elif affine and self.sign(1 - slope) <= 0:
            way = self.sign(second - start)
            if not (rise := expr.diff(x)).has(x):
                return self.sign(expr.xreplace({x: start})) > 0 and self.sign(way * rise) > 0
            return self._is_clear(expr.xreplace({x: start + way * S}), None)
        else:
            end, closed = self.fixed_point([x])[x], False
        line = {x: start + (end - start) * S}
        if not affine and not self._is_clear(slope.xreplace(line), closed):
            return False
        if not (affine or closed or self._is_clear((self.step[x] - x).xreplace(line), False)):
            return False
        if expr.diff(x).has(x):
            return self._is_clear(expr.xreplace(line), closed)
        at_end = self.sign(factored(expr.xreplace({x: end})), or_zero=not closed)
        return self.sign(expr.xreplace({x: start})) > 0 and at_end >= closed

    def _is_clear(self, expr: sympy.Expr, closed: bool | None) -> bool:
        """Whether it has no zero for `S` in (0, 1], in (0, 1) or, for None, above 0."""
        self._pin(expr)
        try:
            zero = Search(expr, self.ledger.point).first(None if closed is None else mp.one)
        except NotSolvable:
            return False
        return zero is None or (closed is False and zero > 1 - mp.mpf(1e-40))

    def _in_box(self, expr: sympy.Expr, symbols: list[sympy.Symbol]) -> bool:
        """Once a power of the matrix shrinks every vector, the orbit has been at its farthest."""
        if not self.contracts(symbols):
            return False
        centre = sympy.Matrix(list(self.fixed_point(symbols).values()))
        start = sympy.Matrix([self.first[x] for x in symbols])
        matrix = self.jacobian(symbols)
        self._pin(expr, centre, start, matrix)
        middle, step = self._numbers(centre), self._numbers(matrix)
        away, power, radius = self._numbers(start) - middle, step, mp.zero
        while True:
            radius = max(radius, mp.norm(away, mp.inf))
            if mp.mnorm(power, mp.inf) < 1:
                break
            away, power = step * away, step * power
        box = {x: iv.mpf([c - radius, c + radius]) for x, c in zip(symbols, middle, strict=True)}
        point = {x: y for x, y in self.ledger.point.items() if x not in box}
        return bool(enclose(expr, box, point).a > 0)

    def _numbers(self, matrix: sympy.Matrix) -> Any:
        point = self.ledger.point
        return mp.matrix([[real(number_of(x, point)) for x in row] for row in matrix.tolist()])

    def _pin(self, *formulas: sympy.Basic) -> None:
        self.pinned |= {x for formula in formulas for x in formula.free_symbols}

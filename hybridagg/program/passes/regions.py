"""A condition on noisy states, in terms of regions that have one boundary each.

`abs(x) >= 1` and `x**2 >= 1` both become `(1 - x <= 0) | (1 + x <= 0)`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import sympy

from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..form.conditions import canonical
from ..form.operations import Ratio

KINKS = (sympy.Abs, sympy.Max, sympy.Min)
MOST_KINKS = 3
"""Each kink in a sum doubles its boundaries, so a longer sum is left as one curved boundary."""


class Region(NamedTuple):
    """Where `residual` is below zero, or also at zero unless it is `strict`."""

    residual: sympy.Expr
    strict: bool

    def holds(self, point: dict[ModelSymbol, sympy.Expr]) -> Boolean:
        relation = sympy.Lt if self.strict else sympy.Le
        return relation(self.residual.xreplace(point), 0, evaluate=False)

    def faces(self, other: Region) -> bool:
        """Whether the two lie on opposite sides of one boundary."""
        key, sign = canonical(self.residual)
        return canonical(other.residual) == (key, -sign)


class Largest(NamedTuple):
    """The formula `factor * Max(*options) + rest`, where no noise moves the factor."""

    factor: sympy.Expr
    options: list[sympy.Expr]
    rest: sympy.Expr


class Regions:
    """`condition` is the given one, with a symbol of `names` for each region."""

    def __init__(self, condition: Boolean, noisy: Iterable[ModelSymbol]) -> None:
        self.noisy = list(noisy)
        self.names: dict[Region, sympy.Symbol] = {}
        self.condition = self._split(condition)

    def on_boundary(self, met: Region, point: dict[ModelSymbol, sympy.Expr]) -> Boolean:
        """The condition at a `point` where the path enters `met`."""
        truths = {
            name: sympy.S(not each.strict) if each.faces(met) else each.holds(point)
            for each, name in self.names.items()
        }
        return self.condition.xreplace(point | truths | {self.names[met]: sympy.true})

    def _split(self, condition: Boolean) -> Boolean:
        if not condition.has(*self.noisy):
            return condition
        if not isinstance(condition, sympy.Rel):
            return condition.func(*map(self._split, condition.args))
        residual, op = condition.lhs - condition.rhs, condition.rel_op
        if op == "!=":
            return condition
        if op == "==":
            return self._below(residual, False) & self._below(-residual, False)
        return self._below(residual if op[0] == "<" else -residual, "=" not in op)

    def _below(self, residual: sympy.Expr, strict: bool) -> Boolean:
        if not residual.has(*self.noisy):
            return residual < 0 if strict else residual <= 0
        found = self._as_kink(residual) or self._as_even_power(residual)
        if found is None:
            name = sympy.Symbol(f"region {len(self.names):05}")
            return self.names.setdefault(Region(residual, strict), name)
        factor, options, rest = found
        parts = [self._below(factor * option + rest, strict) for option in options]
        return sympy.And(factor >= 0, *parts) | ((factor < 0) & sympy.Or(*parts))

    def _as_kink(self, residual: sympy.Expr) -> Largest | None:
        found = []
        for term in sympy.Add.make_args(residual):
            factor, kink = term.as_independent(*self.noisy, as_Add=False)
            if isinstance(kink, KINKS):
                sign = -1 if isinstance(kink, sympy.Min) else 1
                options = [sign * each for each in kink.args]
                options += [-options[0]] * isinstance(kink, sympy.Abs)
                found.append(Largest(sign * factor, options, residual - term))
        return found[0] if 0 < len(found) <= MOST_KINKS else None

    def _as_even_power(self, residual: sympy.Expr) -> Largest | None:
        """Of the same sign as a residual that is an even power, or quadratic in one state."""
        rest, term = residual.as_independent(*self.noisy, as_Add=True)
        factor, power = term.as_independent(*self.noisy, as_Add=False)
        base, exponent = power.as_base_exp()
        if not (exponent.is_Integer and exponent.is_even and exponent > 0):
            x, *others = (x for x in self.noisy if residual.has(x))
            if others or not residual.is_polynomial(x):
                return None
            factor = residual.diff(x, 2) / 2
            if factor.is_zero or factor.has(x):
                return None
            constant, slope = (
                each.xreplace({x: sympy.S.Zero}) for each in (residual, residual.diff(x))
            )
            shift = Ratio(slope, 2 * factor)
            base, exponent, rest = x + shift, sympy.S(2), constant - slope * shift / 2
        level = Ratio(-rest, factor)
        radius = sympy.sign(level) * abs(level) ** (1 / exponent)
        return Largest(factor, [base, -base], -factor * radius)

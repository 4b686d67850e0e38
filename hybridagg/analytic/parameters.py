"""The values of the parameters choose how a derivation branches, and how its results read."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

import sympy

from ..errors import ModelError, NotSolvable
from ..model.draws import Draw
from .forms import factored, plain_forms, shortened

Fact = tuple[sympy.Expr, str]
"""A formula, and its relation to zero: ">", "<", ">=", "==" or "!="."""


def as_float(number: sympy.Expr, expr: sympy.Expr) -> float:
    """`number` is `expr` with values put in for the parameters."""
    if number.free_symbols or number.has(Draw):
        raise ModelError(f"{number} has no one value. Put in what is left with subs().")
    result = sympy.N(number, 30)
    is_nearly_real = result.is_finite and abs(sympy.im(result)) < 1e-12 * abs(result)
    if not (result.is_extended_real or is_nearly_real):
        raise NotSolvable(f"{expr} does not hold for these values of the parameters.")
    return float(sympy.re(result))


def _is_taken(term: sympy.Expr) -> bool:
    return bool(term.could_extract_minus_sign())


class Parameters(ABC):
    def __init__(self, values: Mapping[sympy.Symbol, sympy.Expr]) -> None:
        self.values = values

    @abstractmethod
    def peek(self, expr: sympy.Expr) -> int:
        """The sign of `expr`, with nothing noted."""

    def number(self, expr: sympy.Expr) -> sympy.Expr:
        """With the values put in, and nothing noted."""
        return sympy.sympify(expr).xreplace(self.values)

    def numeric(self, expr: sympy.Expr) -> float:
        return as_float(self.number(expr), expr)

    def tidy(self, expr: sympy.Expr) -> sympy.Expr:
        """The shortest of a few equal forms, with `1 - e` for `e - 1` where that is positive."""
        expr = sympy.sympify(expr)
        if expr.has(sympy.Piecewise):
            folded = sympy.piecewise_fold(expr)
            return sympy.Piecewise(*((self.tidy(x), when) for x, when in folded.args))
        if expr.is_Atom or expr.has(sympy.Float, sympy.Integral):
            return expr
        expr = expr.replace(
            lambda x: isinstance(x, sympy.log | sympy.exp), lambda x: x.func(self.tidy(x.args[0]))
        )
        return min(map(self._upright, plain_forms(expr)), key=sympy.count_ops)

    def _upright(self, expr: sympy.Expr) -> sympy.Expr:
        if not expr.is_Mul:
            return sympy.Add(*map(self._upright, expr.args)) if expr.is_Add else expr
        sign, factors = -1 if _is_taken(expr) else 1, []
        # A sum that reads the time or a state comes last, and is turned to take up a minus sign.
        for factor in sorted(expr.args, key=lambda x: not x.free_symbols <= self.values.keys()):
            base, power = factor.as_base_exp()
            if base.is_Add and power.is_Integer:
                number, has_minus = self.number(base), any(map(_is_taken, base.args))
                if number.evalf().is_negative if number.is_number else sign < 0 and has_minus:
                    factor, sign = (-base) ** power, sign * (-1) ** power
            factors.append(factor)
        return sympy.Mul(-sign if _is_taken(expr) else sign, *factors)

    def factors(self, expr: sympy.Expr) -> list[tuple[sympy.Expr, sympy.Expr]]:
        """The bases, none of them negative, and the exponents whose product is `abs(expr)`."""
        pairs = [
            (x, sympy.S.One) if isinstance(x, sympy.exp) else x.as_base_exp()
            for x in sympy.Mul.make_args(shortened(expr))
        ]
        return [(base * (self.peek(base) or 1), k) for base, k in pairs]

    def split(self, formula: sympy.Expr, relation: str) -> list[Fact]:
        """A fact for each factor."""
        found = []
        for base, exponent in [] if formula.is_number else self.factors(formula):
            if isinstance(base, sympy.exp) or base.is_number:
                continue
            if not self.peek(base):
                found.append((base, ">=" if relation == ">=" else "=="))
            elif not exponent.is_Integer and base.is_Add:
                found += self.split(base, ">")
            elif relation != "==":
                found += self._simpler(base, "!=" if relation == "!=" or exponent.is_even else ">")
        return found

    def _simpler(self, base: sympy.Expr, relation: str) -> list[Fact]:
        """A logarithm has the sign of its argument less 1, and `exp(x) - 1` that of x."""
        for x in (base, -base):
            if isinstance(x, sympy.log):
                return self.split(x.args[0] - 1, relation)
            if isinstance(x + 1, sympy.exp):
                return self.split((x + 1).args[0], relation)
        return [(base, relation)]

    def relations(
        self, facts: list[Fact] | None, pinned: Iterable[sympy.Symbol] = ()
    ) -> list[sympy.Basic]:
        """That `pinned` have their values, and the facts that the signs of the rest do not imply.

        Where the facts are not known, every parameter is pinned.
        """
        positive = {x for x, relation in facts or () if relation == ">"}
        signed = {
            symbol: sign * sympy.Dummy(positive=True)
            for symbol in self.values
            for sign in (1, -1)
            if sign * symbol in positive
        }
        fixed = self.values.keys() & (self.values if facts is None else pinned)
        kept = [sympy.Eq(x, self.values[x]) for x in sorted(fixed, key=str)]
        for x, relation in dict.fromkeys(facts or ()):
            given = x.xreplace(signed)
            is_implied = sympy.Rel(given, 0, relation) is sympy.true and not {x, -x} & signed.keys()
            is_weaker = relation in ("!=", ">=") and x in positive
            is_identity = relation == "==" and factored(sympy.expand(given)) is sympy.S.Zero
            kept += [] if is_implied or is_weaker or is_identity else [self._sides(x, relation)]
        return [each for each in dict.fromkeys(kept) if each is not sympy.true]

    def _sides(self, expr: sympy.Expr, relation: str) -> sympy.Basic:
        """`e < 1` for `1 - e > 0`."""
        taken = -sympy.Add(*filter(_is_taken, sympy.Add.make_args(expr)))
        made = sympy.Rel(self.tidy(expr + taken), self.tidy(taken), relation)
        return made if taken.is_number or not made.is_Relational else made.reversed

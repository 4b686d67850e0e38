"""The decisions of an analysis, as conditions on the parameters."""

from __future__ import annotations

from collections.abc import Iterable

import sympy

from ..assumed import pinned, sides
from .arithmetic import number_of
from .forms import factor_signs, factored, tidy
from .values import Ledger, Value

Fact = tuple[sympy.Expr, str]
"""A formula, and its relation to zero: ">", ">=", "==" or "!="."""


def facts(decisions: Iterable[tuple[Value, str]], ledger: Ledger) -> list[Fact] | None:
    """One for each factor of each decision. None if any of them has no closed form."""
    decisions = list(decisions)
    if any(value.formula is None for value, _ in reversed(decisions)):
        return None
    found: list[Fact] = []
    for formula, relation in dict.fromkeys((x.formula, relation) for x, relation in decisions):
        found += split(formula, relation, ledger)
    return found + [(base, ">") for base in sorted(ledger.positive, key=str)]


def split(formula: sympy.Expr, relation: str, ledger: Ledger) -> list[Fact]:
    if formula.is_number:
        return []
    found = []
    for base, exponent in factor_signs(formula, ledger.point):
        if isinstance(base, sympy.exp) or base.is_number:
            continue
        if not number_of(base, ledger.point):
            found.append((base, ">=" if relation == ">=" else "=="))
        elif not exponent.is_Integer and base.is_Add:
            found += split(base, ">", ledger)
        elif relation != "==":
            either = relation == "!=" or exponent.is_even
            found += _simpler(base, "!=" if either else ">", ledger)
    return found


def _simpler(base: sympy.Expr, relation: str, ledger: Ledger) -> list[Fact]:
    """A logarithm has the sign of its argument less 1, and `exp(x) - 1` that of x."""
    for x in (base, -base):
        if isinstance(x, sympy.log):
            return split(x.args[0] - 1, relation, ledger)
        if isinstance(x + 1, sympy.exp):
            return split((x + 1).args[0], relation, ledger)
    return [(base, relation)]


def relations(found: list[Fact] | None, ledger: Ledger) -> list[sympy.Basic]:
    """Without those that the signs of the parameters imply."""
    if found is None:
        return pinned(ledger.values, ledger.values)
    positive = {x for x, relation in found if relation == ">"}
    signed = {
        symbol: sign * sympy.Dummy(positive=True)
        for symbol in ledger.values
        for sign in (1, -1)
        if sign * symbol in positive
    }
    kept = []
    for x, relation in dict.fromkeys(found):
        implied = sympy.Rel(x.xreplace(signed), 0, relation) is sympy.true
        if (implied and x not in signed and -x not in signed) or (
            relation in ("!=", ">=") and x in positive
        ):
            continue
        if relation != "==" or not _is_identity(x, signed):
            kept.append(_sides(x, relation, ledger))
    return [each for each in dict.fromkeys(kept) if each is not sympy.true]


def _is_identity(expr: sympy.Expr, signed: dict[sympy.Symbol, sympy.Expr]) -> bool:
    return factored(sympy.expand(expr.xreplace(signed))) is sympy.S.Zero


def _sides(expr: sympy.Expr, relation: str, ledger: Ledger) -> sympy.Basic:
    """`e < 1` for `1 - e > 0`."""
    left, right = (tidy(side, ledger.point) for side in sides(expr))
    made = sympy.Rel(left, right, relation)
    return made.reversed if left.is_number and made.is_Relational else made

"""How what a derivation assumed of the parameters is written as conditions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import sympy


def pinned(
    symbols: Iterable[sympy.Symbol], values: Mapping[sympy.Symbol, sympy.Expr]
) -> list[sympy.Eq]:
    """That those of these symbols which are parameters have their present values."""
    return [sympy.Eq(x, values[x]) for x in sorted(symbols, key=str) if x in values]


def sides(expr: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """What `expr` adds, and what it takes away."""
    taken = -sympy.Add(*(x for x in sympy.Add.make_args(expr) if x.could_extract_minus_sign()))
    return expr + taken, taken

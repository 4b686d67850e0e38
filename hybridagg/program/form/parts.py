"""Searches in formulas that visit a shared part once. SymPy's own walk the whole tree each time.

In a network of reactions each law stands in many rates, and each pass asks of all of them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

import sympy

Parts = frozenset[sympy.Basic]


@functools.lru_cache(2**17)
def find(formula: sympy.Basic, test: Callable[[sympy.Basic], bool]) -> Parts:
    """The parts that pass `test`, which must be a function that outlives the call."""
    found = frozenset().union(*[find(arg, test) for arg in formula.args])
    return found | {formula} if test(formula) else found


def symbols_in(formula: sympy.Basic) -> Parts:
    return find(formula, _is_symbol)


def replaced(formula: sympy.Basic, values: Mapping[sympy.Basic, sympy.Basic]) -> sympy.Basic:
    """As `xreplace`."""

    @functools.cache
    def new(part: sympy.Basic) -> sympy.Basic:
        args = tuple(map(new, part.args))
        return values.get(part, part) if args == part.args or part in values else part.func(*args)

    return new(formula)


def _is_symbol(part: sympy.Basic) -> bool:
    return part.is_Symbol

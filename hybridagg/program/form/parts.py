"""Searches in formulas that visit a shared part once. SymPy's own walk the whole tree each time.

In a network of reactions each law stands in many rates, and each pass asks of all of them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

import sympy

Parts = frozenset[sympy.Basic]


@functools.lru_cache(2**17)
def find(formula: sympy.Basic, test: Callable[[sympy.Basic], bool]) -> Parts:
    """The parts that pass `test`, which must be a function that outlives the call."""
    found = frozenset().union(*[find(arg, test) for arg in formula.args])
    return found | {formula} if test(formula) else found


def symbols_in(formula: sympy.Basic) -> Parts:
    return find(formula, _is_symbol)


def _is_symbol(part: sympy.Basic) -> bool:
    return part.is_Symbol

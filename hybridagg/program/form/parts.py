"""Searches in formulas that visit a shared part once. SymPy's own walk the whole tree each time.

In a network of reactions each law stands in many rates, and each pass asks of all of them.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

import sympy

from ...model.symbols import CONSTANT

LONG = 100
"""Symbols and operations in a formula."""
Parts = frozenset[sympy.Basic]
Item = TypeVar("Item", bound=Hashable)


@functools.lru_cache(2**17)
def find(formula: sympy.Basic, test: Callable[[sympy.Basic], bool]) -> Parts:
    """The parts that pass `test`, which must be a function that outlives the call."""
    found = frozenset().union(*[find(arg, test) for arg in formula.args])
    return found | {formula} if test(formula) else found


def symbols_in(formula: sympy.Basic) -> Parts:
    return find(formula, _is_symbol)


def varying(formula: sympy.Basic) -> set[sympy.Basic]:
    """The symbols in it that are no parameters."""
    return {each for each in symbols_in(formula) if getattr(each, "role", "") not in CONSTANT}


def replaced(formula: sympy.Basic, values: Mapping[sympy.Basic, sympy.Basic]) -> sympy.Basic:
    """As `xreplace`."""

    @functools.cache
    def new(part: sympy.Basic) -> sympy.Basic:
        args = tuple(map(new, part.args))
        return values.get(part, part) if args == part.args or part in values else part.func(*args)

    return new(formula) if values else formula


def by_text(formulas: Iterable[sympy.Basic]) -> list[sympy.Basic]:
    """In an order that is the same in every process. Printing is slow, and one needs none."""
    listed = list(formulas)
    return sorted(listed, key=str) if len(listed) > 1 else listed


def reach(start: Iterable[Item], onward: Callable[[Item], Iterable[Item]]) -> set[Item]:
    """These, and all to which `onward` leads from them in any number of steps."""
    found, waiting = set[Item](), list(start)
    for each in waiting:
        if each not in found:
            found.add(each)
            waiting += onward(each)
    return found


def _is_symbol(part: sympy.Basic) -> bool:
    return part.is_Symbol


def is_long(formula: sympy.Basic) -> bool:
    """Whether multiplying it out might take very long."""
    return any(True for _ in itertools.islice(sympy.preorder_traversal(formula), LONG, None))


def is_real(formula: sympy.Basic) -> bool:
    """Whether all numbers in it are real and finite."""
    return all(part.is_real for part in sympy.preorder_traversal(formula) if part.is_number)

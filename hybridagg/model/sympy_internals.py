"""All that the package takes from SymPy beyond its top-level names, so one file meets a change."""

from __future__ import annotations

from typing import TypeVar

import sympy
from sympy.core.function import Application, AppliedUndef
from sympy.core.symbol import Str
from sympy.functions.combinatorial.numbers import stirling
from sympy.logic.boolalg import Boolean, BooleanAtom, BooleanFunction
from sympy.polys.matrices import DomainMatrix
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter
from sympy.utilities.iterables import connected_components, strongly_connected_components

__all__ = [
    "Application",
    "AppliedUndef",
    "Boolean",
    "BooleanAtom",
    "BooleanFunction",
    "DomainMatrix",
    "LatexPrinter",
    "Str",
    "StrPrinter",
    "connected_components",
    "declared_assumptions",
    "settled",
    "stirling",
    "strongly_connected_components",
    "substituted",
    "uncached_symbol",
]

AnySymbol = TypeVar("AnySymbol", bound=sympy.Symbol)


def uncached_symbol(cls: type[AnySymbol], name: str, **assumptions: bool) -> AnySymbol:
    """A new object. `Symbol.__new__` is cached by name, which would merge two models' symbols."""
    return sympy.Symbol.__xnew__(cls, name, **assumptions)


def declared_assumptions(symbol: sympy.Symbol) -> dict[str, bool]:
    """Those that it was made with, without all that follows from them."""
    return symbol._assumptions_orig


def settled(condition: Boolean) -> Boolean:
    """Inside a `Piecewise`, SymPy would turn x - q >= q - t round for ever. It gets a side of 0."""
    both_sums = (x for x in condition.atoms(sympy.Rel) if x.lhs.is_Add and x.rhs.is_Add)
    endless = [x for x in both_sums if x.canonical.canonical != x.canonical]
    return condition.xreplace({x: x.func(x.lhs - x.rhs, 0, evaluate=False) for x in endless})


def substituted(expr: sympy.Basic, old: sympy.Basic, new: sympy.Basic) -> sympy.Basic:
    """One step of `subs`, as an `_eval_subs` hook has to take for its arguments."""
    return expr._subs(old, new)

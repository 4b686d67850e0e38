"""Instances share their aggregate's symbols, so an analysis of several gives each its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import sympy

from ..errors import ModelError
from ..model.symbols import t
from .system import Instance, System

Rewrite = Callable[[sympy.Basic], sympy.Basic]


class Renaming:
    """`prepare` rewrites each formula first, and `stand_in` is asked once for each symbol.

    A linked input becomes the sum of the formulas that feed it.
    """

    def __init__(self, instance: Instance, prepare: Rewrite, stand_in: Rewrite) -> None:
        self.instance, self._prepare, self._stand_in = instance, prepare, stand_in
        self.symbols: dict[sympy.Symbol, sympy.Expr] = {t: t}
        self.links: dict[sympy.Symbol, list[tuple[Renaming, sympy.Expr]]] = {}
        self._renamed: dict[sympy.Basic, sympy.Basic] = {}
        self._linking: set[sympy.Symbol] = set()

    def own(self, formula: sympy.Basic) -> sympy.Basic:
        if formula in self.symbols:
            return self.symbols[formula]
        if formula not in self._renamed:
            prepared = self._prepare(formula)
            for symbol in prepared.free_symbols - self.symbols.keys():
                linked = symbol in self.links
                self.symbols[symbol] = self._follow(symbol) if linked else self._stand_in(symbol)
            self._renamed[formula] = prepared.xreplace(self.symbols)
        return self._renamed[formula]

    def _follow(self, symbol: sympy.Symbol) -> sympy.Expr:
        if symbol in self._linking:
            path = self.instance.path_of(symbol.name)
            raise ModelError(f"the continuous input {path!r} is in an algebraic loop.")
        self._linking.add(symbol)
        return sympy.Add(*(sender.own(value) for sender, value in self.links[symbol]))


def link(system: System, renamings: Mapping[Instance, Renaming]) -> None:
    for sender, value, receiver, contact in system.links():
        renamings[receiver].links.setdefault(contact, []).append((renamings[sender], value))

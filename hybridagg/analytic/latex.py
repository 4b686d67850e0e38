"""Results as a notebook shows them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import sympy

from ..model.latex import escape

Shown: TypeAlias = "sympy.Basic | str | list[Shown]"


def latex_table(rows: Iterable[tuple[str, Shown]], conditions: Iterable[sympy.Basic]) -> str:
    """Lines `name = formula`, and below them the conditions."""

    def latex(shown: Shown) -> str:
        if isinstance(shown, str):
            return escape(shown)
        if isinstance(shown, list):
            return r",\; ".join(map(latex, shown)) or escape("none")
        odd = [x for x in shown.atoms(sympy.Symbol) if not all(map(str.isalnum, x.name.split("_")))]
        return sympy.latex(shown, symbol_names={x: escape(x.name) for x in odd})

    lines = [f"{escape(label)} &= {latex(formula)}" for label, formula in rows]
    if listed := list(conditions):
        lines.append(rf"&\text{{if }} {latex(listed)}")
    return r"$$\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}$$"

"""Names and formulas, as text and as LaTeX. A user's name is never read as markup."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import sympy

from ..model.contacts import REST, Part
from ..model.draws import Draw
from ..model.latex import escape, visible
from ..model.sympy_internals import LatexPrinter, Str, StrPrinter

MOST_LINES = 30
"""Of one list, so that the description of a large model still fits a screen."""


class Phrase(NamedTuple):
    """The same thing said in both notations."""

    text: str
    latex: str


Piece: TypeAlias = Phrase | sympy.Basic | str | float


def phrase(*pieces: Piece) -> Phrase:
    """Words, numbers, formulas and phrases, one after another."""
    parts = [_phrase(piece) for piece in pieces]
    return Phrase("".join(each.text for each in parts), "".join(each.latex for each in parts))


def joined(items: Iterable[Piece], separator: str = ", ", limit: int | None = None) -> Phrase:
    """With `limit`, the middle of a longer list is left out."""
    listed = list(items)
    if limit is not None and len(listed) > limit:
        listed = [*listed[: limit - 2], "…", listed[-1]]
    return phrase(*[piece for item in listed for piece in (separator, item)][1:])


def abridged(lines: list[Phrase]) -> list[Phrase]:
    if len(lines) <= MOST_LINES:
        return lines
    return [*lines[: MOST_LINES - 1], phrase(f"… and {len(lines) - MOST_LINES + 1:,} more")]


def number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _phrase(piece: Piece) -> Phrase:
    if isinstance(piece, Phrase):
        return piece
    if isinstance(piece, sympy.Basic):
        return Phrase(_Text().doprint(piece), f"{{{_Latex().doprint(piece)}}}")
    text = piece if isinstance(piece, str) else number(piece)
    return Phrase(visible(text), escape(text))


def _name(symbol: sympy.Symbol | Str) -> str:
    if isinstance(symbol, Part) and symbol.field == REST:
        return symbol.name.removesuffix(f"[{REST}]")
    return symbol.name


def _draw(draw: Draw) -> Phrase:
    values = draw.parameters
    if draw.law == "draw":
        law = values[0].value
        arguments = [*map(str, law.args), *(f"{key}={each}" for key, each in law.kwds.items())]
        return phrase(values[0].name, "(", joined(arguments), ")")
    if draw.law == "choice":
        options, weights = (joined(each, limit=12) for each in zip(*draw.options, strict=True))
        return phrase("choice([", options, "], p=[", weights, "])")
    return phrase(draw.law, "(", joined(values), ")")


def _sides(relation: sympy.Rel) -> list[sympy.Basic]:
    """The mode stands on the left, wherever SymPy has sorted it to."""
    return sorted(relation.args, key=lambda side: getattr(side, "role", None) != "mode")


class _Text(StrPrinter):
    def _print(self, expr: sympy.Basic, **options: object) -> str:
        if isinstance(expr, sympy.Symbol | Str):
            return visible(_name(expr))
        if isinstance(expr, sympy.Float):
            return number(expr)
        if isinstance(expr, Draw):
            return _draw(expr).text
        if isinstance(expr, sympy.Eq | sympy.Ne):
            sign = " = " if isinstance(expr, sympy.Eq) else " != "
            return sign.join(map(self._print, _sides(expr)))
        return super()._print(expr, **options)

    def parenthesize(self, item: sympy.Basic, level: int, strict: bool = False) -> str:
        if isinstance(item, sympy.Rel):
            return f"({self._print(item)})"
        return super().parenthesize(item, level, strict)


class _Latex(LatexPrinter):
    def _print(self, expr: sympy.Basic, **options: object) -> str:
        if isinstance(expr, sympy.Symbol | Str):
            name = _name(expr)
            return name if re.fullmatch("[A-Za-z]", name) else f"{{{escape(name)}}}"
        if isinstance(expr, Draw):
            return f"{{{_draw(expr).latex}}}"
        if isinstance(expr, sympy.Eq | sympy.Ne):
            sign = " = " if isinstance(expr, sympy.Eq) else r" \neq "
            return sign.join(map(self._print, _sides(expr)))
        return super()._print(expr, **options)

    def _print_Pow(self, expr: sympy.Pow) -> str:
        # SymPy hands the exponent to a function's own method, which ours do not take.
        if hasattr(expr.base, "_latex") and not expr.exp.is_negative:
            return rf"{{{self._print(expr.base)}}}^{{{self._print(expr.exp)}}}"
        return super()._print_Pow(expr)

    def _print_Mul(self, expr: sympy.Expr) -> str:
        # Side by side, two words would read as one name.
        words = any(len(symbol.name) > 1 for symbol in expr.free_symbols) or expr.has(Draw)
        printer = _Latex({"mul_symbol": "dot" if words else None})
        return LatexPrinter._print_Mul(printer, expr)

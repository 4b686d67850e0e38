"""A description, laid out as text and as LaTeX."""

from __future__ import annotations

import locale
import sys
from dataclasses import dataclass
from typing import NamedTuple

from .printing import Phrase

SPELLED = {
    "⟨": "<",
    "⟩": ">",
    "∈": "in",
    "ℝ": "R",
    "∅": "{}",
    "←": "<-",
    "ξ": "xi",
    "×": "x",
    "…": "...",
}


def _printable(text: str) -> str:
    """With each sign spelled out that standard output or a new file lacks, as on Windows."""
    for encoding in (
        getattr(sys.stdout, "encoding", None) or "utf-8",
        locale.getpreferredencoding(),
    ):
        lacking = {x: word for x, word in SPELLED.items() if not x.encode(encoding, "ignore")}
        text = text.translate(str.maketrans(lacking))
        text = text.encode(encoding, "backslashreplace").decode(encoding)
    return text


class Listing(NamedTuple):
    """One model: a title, and the lines that stand beside each letter of its tuple."""

    title: Phrase
    sections: list[tuple[Phrase, list[Phrase]]]

    def _rows(self) -> list[tuple[Phrase, Phrase]]:
        """A letter stands beside the first of its lines only."""
        return [
            (Phrase("", "") if k else label, line)
            for label, lines in self.sections
            for k, line in enumerate(lines)
        ]

    def text(self) -> str:
        width = max(len(label.text) for label, _ in self.sections)
        rows = [f"  {label.text:{width}}  {line.text}" for label, line in self._rows()]
        return "\n".join([self.title.text, *rows])

    def latex(self) -> str:
        rows = [f"{label.latex} & {line.latex}" for label, line in self._rows()]
        return " \\\\\n".join([f" & {self.title.latex}", *rows])


@dataclass(frozen=True, repr=False)
class Description:
    """The mathematical description of a model. It prints as text; a notebook shows `latex`.

    >>> import hybridagg as ha
    >>> ha.parts.sink().describe().latex.splitlines()[0]
    '\\\\begin{array}{ll}'
    """

    listings: list[Listing]

    @property
    def latex(self) -> str:
        """An `array`, to stand in math mode. It needs the packages amsmath and amssymb."""
        body = " \\\\[2ex]\n".join(listing.latex() for listing in self.listings)
        return f"\\begin{{array}}{{ll}}\n{body}\n\\end{{array}}"

    def __repr__(self) -> str:
        return _printable("\n\n".join(listing.text() for listing in self.listings))

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"

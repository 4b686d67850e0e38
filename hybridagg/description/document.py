"""A description, laid out as text and as LaTeX."""

from __future__ import annotations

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
    """With each sign spelled out that `print` could not encode, as in a Windows pipe."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {sign: word for sign, word in SPELLED.items() if not sign.encode(encoding, "ignore")}
    text = text.translate(str.maketrans(lacking))
    return text.encode(encoding, "backslashreplace").decode(encoding)


class Block(NamedTuple):
    """One model: a title, and the lines that stand beside each letter of its tuple."""

    title: Phrase
    sections: list[tuple[Phrase, list[Phrase]]]

    def text(self) -> str:
        width = max(len(label.text) for label, _ in self.sections)
        rows = [
            f"  {'' if k else label.text:{width}}  {line.text}"
            for label, lines in self.sections
            for k, line in enumerate(lines)
        ]
        return "\n".join([self.title.text, *rows])

    def latex(self) -> str:
        rows = [
            f"{'' if k else label.latex} & {line.latex}"
            for label, lines in self.sections
            for k, line in enumerate(lines)
        ]
        return " \\\\\n".join([f" & {self.title.latex}", *rows])


@dataclass(frozen=True, repr=False)
class Description:
    """The mathematical description of a model. It prints as text; a notebook shows `latex`.

    >>> import hybridagg as ha
    >>> ha.parts.sink().describe().latex.splitlines()[0]
    '\\\\begin{array}{ll}'
    """

    blocks: list[Block]

    @property
    def latex(self) -> str:
        """An `array`, to stand in math mode. It needs the packages amsmath and amssymb."""
        body = " \\\\[2ex]\n".join(block.latex() for block in self.blocks)
        return f"\\begin{{array}}{{ll}}\n{body}\n\\end{{array}}"

    def __repr__(self) -> str:
        return _printable("\n\n".join(block.text() for block in self.blocks))

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"

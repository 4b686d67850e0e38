"""Gives each draw of a formula its place in a random stream."""

from __future__ import annotations

import sympy

from ...model.draws import Draw
from ...model.held import Call, Held
from .actions import Action, Turn
from .form import Form
from .leaves import LAWS, Fraction, Sample, Word


class Stream:
    """The random stream of one event or initial value. It exists once a draw needs it.

    If it `hoists`, the numbers in its laws become hidden parameters; see `Form.datum`.
    """

    def __init__(self, form: Form, member: int, name: str, hoists: bool = True) -> None:
        self.hoists = hoists
        self.form, self.label = form, (member, name)
        self._sites: dict[int, int] = {}
        self._leaves: dict[Draw, sympy.Expr] = {}

    def word(self, site: int) -> Word:
        return Word(self.form.streams.setdefault(self.label, len(self.form.streams)), site)

    def turn(self) -> list[Action]:
        """Steps the stream, so that the next firing has other values."""
        return [Turn(self.form.streams[self.label])] if self.label in self.form.streams else []

    def threshold(self) -> Sample:
        """The Exp(1) threshold of a hazard."""
        return Sample(LAWS.index("exponential"), self.word(-1), 1)

    def bind(self, formula: sympy.Basic) -> sympy.Basic:
        """`formula`, with each draw replaced by the leaf that makes it."""
        draws = sorted(formula.atoms(Draw), key=lambda draw: draw.serial)
        for draw in draws:
            self._sites.setdefault(draw.serial, len(self._sites))
        for draw in draws:
            if draw not in self._leaves:
                self._leaves[draw] = self._leaf(draw)
        return formula.xreplace({draw: self._leaves[draw] for draw in draws})

    def _leaf(self, draw: Draw) -> sympy.Expr:
        word = self.word(self._sites[draw.serial])
        if draw.law == "draw":
            law = draw.parameters[0]
            return Call(Held(law.name, law.value.ppf), Fraction(word))
        values = [self.bind(value) for value in draw.parameters]
        if draw.law != "choice":
            values = [
                self.form.datum(value) if value.is_number and self.hoists else value
                for value in values
            ]
            return Sample(LAWS.index(draw.law), word, *values)
        options, weights = values[: len(values) // 2], values[len(values) // 2 :]
        unknown = [weight for weight in weights if not weight.is_number]
        least = sympy.Min(*unknown, evaluate=False) if unknown else 0
        ticket = Sample(LAWS.index("lottery"), word, sympy.Add(*weights), least)
        return _pick(ticket, options, weights, sympy.S.Zero)


def _pick(
    ticket: Sample, options: list[sympy.Basic], weights: list[sympy.Basic], passed: sympy.Expr
) -> sympy.Expr:
    """The option in whose share of the weights the ticket falls, found by halving."""
    if len(options) == 1:
        return options[0]
    half = len(options) // 2
    middle = passed + sympy.Add(*weights[:half])
    return sympy.Piecewise(
        (
            _pick(ticket, options[:half], weights[:half], passed),
            sympy.Lt(ticket, middle, evaluate=False),
        ),
        (_pick(ticket, options[half:], weights[half:], middle), True),
        evaluate=False,
    )

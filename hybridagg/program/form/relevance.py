"""Which cells can decide what fires next. An instant is endless once those repeat."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import sympy

from .actions import SetDelay
from .cells import Cells
from .form import Rule
from .leaves import Signal, Word
from .parts import reach, symbols_in


class Relevant(NamedTuple):
    slots: list[int]
    is_hidden: bool
    """Whether something outside the cells decides too: a draw, a queue's entries, or a script."""
    reads_signal: bool


class Relevance:
    def __init__(self, cells: Cells, shown: Iterable[sympy.Expr] = ()) -> None:
        """`shown` are outputs that the triggers of others may read."""
        self.cells, rules = cells, cells.form.rules
        triggers = [
            formula
            for rule in rules
            for formula in (rule.urgent, rule.condition, *(rule.crossing or ())[:1], *_timing(rule))
        ]
        triggers += [formula for rule in rules for formula in rule.rank]
        triggers += shown
        self.own = self._closure(triggers)
        self.with_signals = self._closure(triggers + [x for rule in rules for x in rule.sent])
        """For when the values that it sends matter too."""
        self.heeds_signals = self.own.reads_signal or self.own.is_hidden

    def _closure(self, formulas: list[sympy.Basic]) -> Relevant:
        form = self.cells.form
        sources = {cell: [rate] for cell, rate in form.rates.items()}
        for rule in form.rules:
            for cell, value in rule.jump.items():
                sources.setdefault(cell, []).append(value)
        cells = reach(
            symbols_in(sympy.Tuple(*formulas)),
            lambda cell: symbols_in(sympy.Tuple(*sources.get(cell, ()))),
        )
        read = sympy.Tuple(*formulas, *(value for cell in cells for value in sources.get(cell, ())))
        hidden = read.has(Word) or any(not cells.isdisjoint(rule.touches) for rule in form.rules)
        slots = sorted(self.cells.slots[cell] for cell in cells if cell in self.cells.slots)
        return Relevant(slots, hidden, read.has(Signal))


def _timing(rule: Rule) -> list[sympy.Basic]:
    """A delay decides whether its timer is due at once."""
    return [action.delay for action in rule.actions if isinstance(action, SetDelay)]

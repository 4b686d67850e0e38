"""What a form knows of its own past. `engine.core.history` says how the loop keeps that."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import sympy

from ...conventions import LAG_DEGREE
from ...model.symbols import ModelSymbol
from .actions import Assign

if TYPE_CHECKING:
    from .form import Form, Rule


class TapSpec(NamedTuple):
    """A cell that follows the past of another."""

    cell: ModelSymbol
    slopes: list[ModelSymbol]
    """If it flows, the coefficients of its rate as a polynomial in `LagSpec.age`."""
    is_ahead: bool = False
    """Whether it takes the value at a break as soon as that is awaited."""


@dataclass(eq=False)
class LagSpec:
    """All that is read at one delay."""

    delay: sympy.Expr
    rule: Rule
    """Fires when a break comes back."""
    queue: int
    length: ModelSymbol
    """Holds the delay, and flows if that does."""
    early: ModelSymbol
    """1 while the delay reaches back to before the run."""
    cells: list[ModelSymbol]
    """Those that `conventions` lists, from `MARK` on."""
    age: ModelSymbol | None = None
    """The time since the window began. All lags of a form share it."""
    window: list[ModelSymbol] = field(default_factory=list)
    taps: dict[ModelSymbol, TapSpec] = field(default_factory=dict)
    """By the cell that each follows."""

    def tap(self, form: Form, source: ModelSymbol, flows: bool) -> ModelSymbol:
        if source not in self.taps:
            tap = TapSpec(form.cell(), [form.cell() for _ in range(LAG_DEGREE * flows)])
            self.taps[source] = tap
            form.start.append(Assign(tap.cell, source))
            self.rule.touches |= {tap.cell, *tap.slopes}
            self.rule.mirrors[tap.cell] = tap.cell
            if flows:
                age, rate = self.open_window(form), tap.slopes[-1]
                for slope in reversed(tap.slopes[:-1]):
                    rate = slope + age * rate
                form.flow(tap.cell, rate)
        return self.taps[source].cell

    def open_window(self, form: Form) -> ModelSymbol:
        """Returns `age`."""
        first = form.lags[0]
        if first.age is None:
            first.age, first.window = form.cell(), [form.cell(), form.cell()]
            form.flow(first.age, sympy.S.One)
        return first.age

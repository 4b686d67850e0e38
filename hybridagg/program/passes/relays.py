"""A relay sends its signals at once, dated ahead. Unlike a queue, that has sensitivities."""

from __future__ import annotations

from dataclasses import dataclass

import sympy

from ...model.relays import Relay
from ..algebra.graph import AGGREGATE, WORLD, integer, invoke
from ..form.actions import Action, Statement, outgoing
from ..form.leaves import Residue, Translate
from .member import Participant
from .sensitivities import Differentiation


@dataclass(frozen=True)
class EmitLater(Action):
    output: int
    values: sympy.Tuple
    delay: sympy.Expr
    low: sympy.Expr

    def effects(self, value: Translate) -> list[Statement]:
        wait = value(self.delay), value(self.low)
        call = invoke("emit_later", WORLD, AGGREGATE, integer(self.output), *wait)
        return [*outgoing(map(value, self.values)), Statement(call)]


def date_ahead(member: Participant, differentiation: Differentiation) -> None:
    if isinstance(member.aggregate, Relay) and member.aggregate.events:
        form, delay = member.form, member.aggregate.symbol("delay")
        rule = next(rule for rule in form.rules if rule.emit)
        output, (*values,) = rule.emit.popitem()
        for k, slope in enumerate(form.companions.get(delay, ())):
            values[differentiation.place(k)] += slope
        rule.actions.append(
            EmitLater(output, sympy.Tuple(*values), delay, form.cell(Residue(delay)))
        )

"""Priorities that are formulas. If one event has such a rank, all of its aggregate vie by rank."""

from __future__ import annotations

import sympy

from ..form.draws import Stream
from ..form.form import FIRST, Rule
from .member import Participant


def rank_rules(member: Participant, rules: list[Rule]) -> None:
    """A draw in a rank is made anew after each firing, whichever event has won."""
    form, events = member.form, member.aggregate.events
    if not any(event.rank for event in events.values()):
        return
    form.ballot = form.ballot or [form.cell() for _ in range(3)]
    stream = Stream(form, member.number, "*priority")
    rivals = [rule for rule in rules if rule.input is None and abs(rule.priority) != FIRST]
    for rule in rivals:
        rank = events[rule.label].rank or sympy.Tuple(rule.priority, 0)
        rule.rank, rule.priority = tuple(stream.bind(member.formula(x)) for x in rank), 0.0
    for rule in rivals:
        rule.actions = [*rule.actions, *stream.turn()]

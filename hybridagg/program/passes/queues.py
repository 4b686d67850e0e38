"""Queues. The entries are in a buffer; the length and the front are mirrored in cells."""

from __future__ import annotations

import sympy

from ...model.contacts import Input
from ...model.queues import Change
from ..form.actions import (
    Pop,
    Push,
)
from ..form.draws import Stream
from ..form.form import Rule
from ..form.leaves import (
    Front,
    Present,
    QueueSlot,
)
from .member import Participant


def _slot(member: Participant, name: str) -> QueueSlot:
    queue = member.aggregate.queues[name]
    changes = [each for event in member.aggregate.events.values() for each in event.changes]
    keyed = any(
        step and step.key is not None
        for each in changes
        if each.queue == queue
        for step in each.steps
    )
    return QueueSlot(member.queues[name], max(len(member.carried(queue.fields)), 1), keyed)


def change_queue(
    member: Participant, rule: Rule, change: Change, signal: Input | None, stream: Stream
) -> None:
    queue, slot = change.queue, _slot(member, change.queue.name)
    length = member.own[queue.length]
    rule.jump[length] = length + sum(-1 if step is None else 1 for step in change.steps)
    for step in change.steps:
        if step is None:
            rule.calls.append(Pop(slot))
            continue
        entry = sympy.Tuple(*map(stream.bind, member.values(step.item, queue.fields, signal)))
        key = sympy.S.Zero if step.key is None else stream.bind(member.formula(step.key, signal))
        rule.calls.append(Push(slot, entry, key))


def mirror_fronts(member: Participant, rules: list[Rule]) -> None:
    """Refresh the mirrors after each change, and make it a fault to read an empty one.

    It comes once every formula has been read, since any may read the front of a queue.
    """
    checked = {cell: Present(cell) for cell in member.fronts.values()}

    def check(formula: sympy.Basic) -> sympy.Basic:
        spared = {comparison: comparison for comparison in formula.atoms(sympy.Rel)}
        return formula.xreplace(checked | spared) if checked else formula

    for rule in rules:
        rule.jump = {cell: check(value) for cell, value in rule.jump.items()}
        rule.emit = {output: tuple(map(check, values)) for output, values in rule.emit.items()}
        rule.calls = [call.mapped(check) for call in rule.calls]
        rule.actions = [action.mapped(check) for action in rule.actions]
        for part, cell in member.fronts.items():
            queue = member.aggregate.queues[part.holder]
            if member.own[queue.length] in rule.jump:
                field = member.carried(queue.fields).index(part.field)
                rule.mirrors[cell] = Front(*map(int, _slot(member, queue.name)), field)
                rule.touches.add(cell)

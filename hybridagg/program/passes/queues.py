"""Queues. The entries are in a buffer; the length and the front are mirrored in cells."""

from __future__ import annotations

from typing import Any

import sympy

from ...model.contacts import Input
from ...model.queues import Change
from ..form.form import Action, Rule, Stream
from ..form.translate import Code
from .member import Participant


def _place(member: Participant, name: str) -> str:
    """The arguments by which the engine knows a queue: it, its width, and whether it has keys."""
    queue = member.aggregate.queues[name]
    changes = [each for event in member.aggregate.events.values() for each in event.changes]
    keyed = any(
        step and step.key is not None
        for each in changes
        if each.queue == queue
        for step in each.steps
    )
    return f"a.queues[{member.queues[name]}], {max(len(member.carried(queue.fields)), 1)}, {keyed}"


def change_queue(
    member: Participant, rule: Rule, change: Change, signal: Input | None, stream: Stream
) -> None:
    queue, place = change.queue, _place(member, change.queue.name)
    length = member.own[queue.length]
    rule.jump[length] = length + sum(-1 if step is None else 1 for step in change.steps)
    for step in change.steps:
        if step is None:
            rule.calls.append(Code(f"pop(world, {place})"))
            continue
        for j, value in enumerate(member.values(step.item, queue.fields, signal)):
            rule.calls.append(Code(f"world.outgoing[{j}] = {{}}", stream.bind(value)))
        key = 0 if step.key is None else stream.bind(member.formula(step.key, signal))
        rule.calls.append(Code(f"push(world, {place}, {{}})", key))


def mirror_fronts(member: Participant, rules: list[Rule]) -> None:
    """Refresh the mirrors after each change, and make it a fault to read an empty one."""
    checked = {cell: Code("present_entry(world, {})", cell) for cell in member.fronts.values()}

    def check(formula: Any) -> Any:
        spared = {comparison: comparison for comparison in formula.atoms(sympy.Rel)}
        return formula.xreplace(checked | spared) if checked else formula

    for rule in rules:
        rule.jump = {cell: check(value) for cell, value in rule.jump.items()}
        rule.emit = {output: tuple(map(check, values)) for output, values in rule.emit.items()}
        rule.calls = [*map(check, rule.calls)]
        rule.actions = [Action(check(action.code), action.condition) for action in rule.actions]
        for part, cell in member.fronts.items():
            queue = member.aggregate.queues[part.holder]
            if member.own[queue.length] in rule.jump:
                field = member.carried(queue.fields).index(part.field)
                rule.mirrors[cell] = Code(f"peek({_place(member, queue.name)}, {field})")
                rule.touches.add(cell)

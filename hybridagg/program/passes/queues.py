"""Queues. The entries are in a buffer; the length and the front are mirrored in cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import sympy

from ...model.contacts import ROW, Input
from ...model.queues import Change, Insertion, keys_of
from ..form.actions import Assign, OnQueue, Pop, Push, QueueAction
from ..form.draws import Stream
from ..form.form import Rule
from ..form.leaves import Either, Front, Present, QueueSlot
from .member import Participant


def _slot(member: Participant, name: str) -> QueueSlot:
    queue = member.aggregate.queues[name]
    keyed = member.aggregate.n_keys(queue) > 0
    return QueueSlot(member.queues[name], max(len(member.carried(queue.fields)), 1), keyed)


def change_queue(
    member: Participant, rule: Rule, change: Change, signal: Input | None, stream: Stream
) -> None:
    def lowered(formula: sympy.Basic) -> sympy.Basic:
        return stream.bind(member.formula(formula, signal, once=True))

    queue, slot = change.queue, _slot(member, change.queue.name)
    searched, taken = member.searched.get(queue.name), lowered(change.taken)
    length = member.own[queue.length]
    after: sympy.Expr = length
    calls: list[QueueAction] = []
    for step in change.steps:
        after += 1 if isinstance(step, Insertion) else -1
        if isinstance(step, Insertion):
            entry = sympy.Tuple(*map(stream.bind, member.values(step.item, queue.fields, signal)))
            keys = [*map(lowered, keys_of(step))]
            if searched:
                serial = rule.jump.get(searched.serial, searched.serial)
                rule.jump[searched.serial] = serial + 1
                calls += searched.push(entry, keys, serial)
            else:
                calls.append(Push(slot, entry, keys[0] if keys else sympy.S.Zero))
        elif step is None:
            calls += searched.in_each_order("delist_front") if searched else [Pop(slot)]
        elif step.row is None:
            after = sympy.S.Zero
            calls.append(OnQueue("clear", slot.number, (), sympy.Tuple()))
        else:
            calls += member.searched[queue.name].in_each_order("delist", lowered(step.row))
    if taken is not sympy.S.One:
        after = Either(taken > 0, after, rule.jump.get(length, length))
        calls = [replace(call.mapped(_only_if(taken > 0)), taken=taken) for call in calls]
    rule.jump[length] = after
    rule.calls += calls
    if searched:
        rule.touches.add(length)


def _only_if(holds: sympy.Basic) -> Callable[[sympy.Basic], sympy.Basic]:
    """A branch that is not taken may read what is not there."""

    def guarded(formula: sympy.Basic) -> sympy.Basic:
        if isinstance(formula, sympy.Tuple):
            return sympy.Tuple(*map(guarded, formula))
        return Either(holds, formula, 0)

    return guarded


def mirror_fronts(member: Participant, rules: list[Rule]) -> None:
    """Refresh the mirrors after each change, and make it a fault to read an empty one.

    It comes once every formula has been read, since any may read the front of a queue.
    """
    checked = {
        value: Present(value)
        for value, part in member.entries.items()
        if part.role == "front" and part.field != ROW
    }

    def check(formula: sympy.Basic) -> sympy.Basic:
        spared = {comparison: comparison for comparison in formula.atoms(sympy.Rel)}
        return formula.xreplace(checked | spared)

    for rule in rules if member.entries else ():
        rule.rewrite_effects(check)
        rule.actions = [action.mapped(check) for action in rule.actions]
        for part, (cell, source) in member.mirrors.items():
            queue = member.aggregate.queues[part.holder]
            reads = {member.own[queue.length]} if source is None else source.free_symbols
            if reads.isdisjoint(rule.writes):
                continue
            if source is None:
                source = Front(
                    *map(int, _slot(member, queue.name)), member.place(queue, part.field)
                )
            elif rule.event >= 0 and member.aggregate.events[rule.label].do:  # it may write states
                rule.actions.append(Assign(cell, source))
            rule.mirrors[cell] = source
            rule.touches.add(cell)

"""From aggregates to a `Form`: the rewrites, in their order."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import sympy

from ...errors import ModelError
from ...model.aggregate import Aggregate
from ...model.symbols import New
from ..form.conditions import comparisons, in_normal_form
from ..form.form import Form, Rule
from .events import Events
from .measures import MeasureCells
from .member import Participant
from .noise import lower_noise
from .sensitivities import Differentiation, add_sensitivities
from .sliding import add_sliding
from .switches import STEPS, Switches


class Link(NamedTuple):
    """A continuous input of one member, and the continuous output of another that feeds it."""

    receiver: int
    input: str
    sender: int
    output: str


class Recipe(NamedTuple):
    """What makes a kind. Each member is an aggregate, with the fields that it passes on."""

    members: tuple[tuple[Aggregate, tuple[str, ...]], ...]
    links: tuple[Link, ...]
    method: Any


def lower(
    recipe: Recipe, paths: list[str], differentiation: Differentiation
) -> tuple[Form, list[Participant]]:
    """`paths` are those of one instance of the members, for messages."""
    form = Form()
    members = [
        Participant(form, aggregate, k, passed)
        for k, (aggregate, passed) in enumerate(recipe.members)
    ]
    for link in recipe.links:
        _follow(link, recipe.links, members, paths, [])
    for member in members:
        member.declare_cells()
        member.declare_flows()
        form.recorded.update(*(expr.free_symbols for expr in member.definitions.values()))
    events = [Events(member) for member in members]
    for rule in form.rules:
        rule.urgent = in_normal_form(rule.urgent)
    if form.noise:
        lower_noise(form)

    switches = Switches(form)
    for state, rate in list(form.rates.items()):
        form.rates[state] = switches.rewrite(rate, "", 0, literal=False)
    for rule in [rule for rule in form.rules if not rule.settles]:
        _smooth_guards(form, rule, switches)
    for member in members:
        if member.aggregate.measures:
            MeasureCells(member, switches)
    switches.finish()
    add_sliding(form, list(switches.surfaces.values()))
    _substitute(form, members, {each.literal: each.selector for each in switches.surfaces.values()})

    for each in events:
        each.finish()
    if differentiation.directions:
        add_sensitivities(form, members, differentiation)
    _add_upkeep(form)
    form.rules.sort(key=lambda rule: (rule.late, -rule.priority))
    return form, members


def _follow(
    link: Link,
    links: tuple[Link, ...],
    members: list[Participant],
    paths: list[str],
    trail: list[Link],
) -> None:
    """Give a linked input the formula of its source, once that source's own inputs have theirs."""
    receiver, sender = members[link.receiver], members[link.sender]
    contact, shown = (
        receiver.aggregate.inputs[link.input],
        sender.aggregate.outputs[link.output].value,
    )
    if contact in receiver.links or shown is None:
        return
    if link in trail:
        loop = [
            f"{paths[each.sender]}.{each.output} → {paths[each.receiver]}.{each.input}"
            for each in trail[trail.index(link) :]
        ]
        raise ModelError(
            f"the continuous links {', '.join(reversed(loop))} form an algebraic loop: each output "
            "depends directly on an input that the next feeds. Put a state in it, such as a lag."
        )
    for other in links:
        if other.receiver == link.sender and shown.has(sender.aggregate.inputs[other.input]):
            _follow(other, links, members, paths, [*trail, link])
    receiver.links[contact] = sender.formula(shown)


def _smooth_guards(form: Form, rule: Rule, switches: Switches) -> None:
    steady = form.split(rule.urgent)[0]

    def smooth(expr: sympy.Expr) -> sympy.Expr:
        return switches.rewrite(expr, rule.label, rule.member, True, steady)

    changed = {}
    for atom in comparisons(rule.urgent):
        sides = tuple(map(smooth, atom.args))
        if sides != atom.args:
            changed[atom] = atom.func(*sides, evaluate=False)
    # A step that has just made the condition true is past for the jump and the signals too.
    plain = [atom for atom in changed if not atom.has(sympy.Piecewise)]
    steps = {step: smooth(step) for atom in plain for step in sorted(atom.atoms(*STEPS), key=str)}
    rule.jump = {cell: value.xreplace(steps) for cell, value in rule.jump.items()}
    _replace_in_signals(rule, steps)
    rule.urgent = rule.urgent.xreplace(changed)
    if rule.crossing is not None:
        rule.crossing = smooth(rule.crossing[0]), rule.crossing[1]


def _replace_in_signals(rule: Rule, changes: dict[Any, Any]) -> None:
    rule.emit = {
        output: tuple(value if value.has(New) else value.xreplace(changes) for value in values)
        for output, values in rule.emit.items()
    }


def _substitute(form: Form, members: list[Participant], changes: dict[Any, Any]) -> None:
    if not changes:
        return
    replaced = operator.methodcaller("xreplace", changes)
    tables: list[dict[Any, Any]] = [
        form.rates,
        *(member.measures for member in members),
        *(jump for _, jump in form.joint_jumps),
    ]
    for table in [*tables, *(rule.jump for rule in form.rules)]:
        table.update({key: value.xreplace(changes) for key, value in table.items()})
    form.joint_jumps = [
        ({changes.get(cell, cell) for cell in cells}, jump) for cells, jump in form.joint_jumps
    ]
    form.upkeep = [action.mapped(replaced) for action in form.upkeep]
    for rule in form.rules:
        _replace_in_signals(rule, changes)
        rule.urgent = rule.urgent.xreplace(changes)
        rule.actions = [action.mapped(replaced) for action in rule.actions]
        rule.crossing = rule.crossing and (rule.crossing[0].xreplace(changes), rule.crossing[1])


def _add_upkeep(form: Form) -> None:
    """Let each rule do what others need done whenever it changes what they read."""
    form.start += form.upkeep
    for rule in form.rules:
        writes = rule.writes
        for cells, jump in form.joint_jumps:
            if not cells.isdisjoint(writes):
                rule.jump = jump | rule.jump
        rule.actions += [
            action
            for action in form.upkeep
            if action not in rule.actions and not action.reads.isdisjoint(writes)
        ]

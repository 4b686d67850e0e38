"""Puts the selectors of `switches` into the flows, the guards and all else that reads them."""

from __future__ import annotations

import functools

import sympy

from ...model.symbols import New
from ..form.conditions import comparisons
from ..form.form import Form, Rule
from ..form.parts import replaced
from .member import Participant
from .surfaces import Surfaces
from .switches import STEPS, Switches


def smooth_flows_and_guards(form: Form, switches: Switches) -> None:
    for state, rate in list(form.rates.items()):
        form.rates[state] = switches.rewrite(rate, "", 0, literal=False)
    for rule in [rule for rule in form.rules if not rule.settles]:
        _smooth_guards(form, rule, switches)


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


def _replace_in_signals(rule: Rule, changes: dict[sympy.Basic, sympy.Basic]) -> None:
    rule.emit = {
        output: tuple(value if value.has(New) else value.xreplace(changes) for value in values)
        for output, values in rule.emit.items()
    }


def read_selectors_as_written(form: Form, members: list[Participant], surfaces: Surfaces) -> None:
    """Once sliding has blended what it may, a surface's `literal` is just its selector."""
    changes = {each.literal: each.selector for each in surfaces.all.values()}
    if not changes:
        return
    plain = functools.partial(replaced, values=changes)
    tables: list[dict[sympy.Basic, sympy.Basic]] = [
        form.rates,
        form.reports,
        *(member.measures for member in members),
        *(jump for _, jump in form.joint_jumps),
    ]
    for table in [*tables, *(rule.jump for rule in form.rules)]:
        table.update({key: plain(value) for key, value in table.items()})
    form.joint_jumps = [
        ({changes.get(cell, cell) for cell in cells}, jump) for cells, jump in form.joint_jumps
    ]
    form.upkeep = [action.mapped(plain) for action in form.upkeep]
    for lag in form.lags:
        lag.delay = plain(lag.delay)
    for rule in form.rules:
        _replace_in_signals(rule, changes)
        rule.urgent, rule.condition = plain(rule.urgent), plain(rule.condition)
        rule.actions = [action.mapped(plain) for action in rule.actions]
        rule.crossing = rule.crossing and (rule.crossing[0].xreplace(changes), rule.crossing[1])

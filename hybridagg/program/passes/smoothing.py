"""Puts the selectors of `switches` into the flows, the guards and all else that reads them."""

from __future__ import annotations

import functools
from collections.abc import Callable

import sympy

from ...model.numbers import STEPS
from ...model.symbols import New
from ..form.conditions import comparisons
from ..form.form import Form, Rule
from ..form.parts import replaced
from .member import Participant
from .surfaces import Surfaces
from .switches import Switches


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
    rule.emit = {
        output: tuple(value if value.has(New) else value.xreplace(steps) for value in values)
        for output, values in rule.emit.items()
    }
    rule.urgent = rule.urgent.xreplace(changed)
    if rule.crossing is not None:
        rule.crossing = smooth(rule.crossing[0]), rule.crossing[1]


def read_selectors_as_written(form: Form, members: list[Participant], surfaces: Surfaces) -> None:
    """Once sliding has blended what it may, a surface's `literal` is just its selector."""
    changes = {each.literal: each.selector for each in surfaces.all.values()}
    if not changes:
        return
    form.joint_jumps = [
        ({changes.get(cell, cell) for cell in cells}, jump) for cells, jump in form.joint_jumps
    ]
    rewrite_formulas(form, members, functools.partial(replaced, values=changes))


def rewrite_formulas(
    form: Form, members: list[Participant], change: Callable[[sympy.Basic], sympy.Basic]
) -> None:
    """All that a run evaluates after its start."""
    tables: list[dict[sympy.Basic, sympy.Basic]] = [
        form.rates,
        form.reports,
        *(member.measures for member in members),
        *(jump for _, jump in form.joint_jumps),
    ]
    for table in tables:
        table.update({key: change(value) for key, value in table.items()})
    form.upkeep = [action.mapped(change) for action in form.upkeep]
    form.arrivals = {
        change(residual): [action.mapped(change) for action in actions]
        for residual, actions in form.arrivals.items()
    }
    for lag in form.lags:
        lag.delay = change(lag.delay)
    for rule in form.rules:
        rule.rewrite_effects(change)
        rule.urgent, rule.condition = change(rule.urgent), change(rule.condition)
        rule.actions = [action.mapped(change) for action in rule.actions]
        rule.crossing = rule.crossing and (change(rule.crossing[0]), rule.crossing[1])

"""Puts the rules in the order in which they go, and lets one search among times find the next."""

from __future__ import annotations

import math
from dataclasses import replace

import sympy

from ..form.actions import Action, SetDue, SetTimer
from ..form.form import Form, Rule
from ..form.leaves import ELAPSED, Either, TimerDue

MANY = 24
"""With more conditions than this that only jumps change, asking each after each jump is slow."""


def order_rules(form: Form) -> None:
    form.rules.sort(key=lambda rule: (rule.late, -rule.priority))
    steady = [rule for rule in form.rules if _is_steady(form, rule)]
    for rule in steady if len(steady) > MANY else ():
        # Its timer is due for as long as its condition holds, and only what that reads sets it.
        rule.timer, holds = form.timer(), rule.urgent & rule.condition
        rule.urgent = rule.condition = sympy.true
        form.upkeep.append(SetDue(rule.timer, Either(holds, ELAPSED, math.inf)))
    timers = dict.fromkeys(rule.timer for rule in form.rules if rule.timer is not None)
    if list(timers) != list(range(form.n_timers)):
        _renumber(form, {old: new for new, old in enumerate(timers)})


def _is_steady(form: Form, rule: Rule) -> bool:
    """Whether it is a `when` on cells that only jumps change, and that has a value for any."""
    holds = sympy.Tuple(rule.urgent, rule.condition)
    if rule.event < 0 or (rule.timer, rule.input, rule.crossing) != (None, None, None):
        return False
    whole_powers = all(each.exp.is_Integer and each.exp > 0 for each in holds.atoms(sympy.Pow))
    is_plain = all(
        isinstance(part, sympy.Add | sympy.Mul | sympy.Pow) or part.is_Atom
        for part in holds.atoms(sympy.Expr)
    )
    return whole_powers and is_plain and not (form.moves(holds) or form.noise)


def _renumber(form: Form, numbers: dict[int, int]) -> None:
    dues = {TimerDue(old): TimerDue(new) for old, new in numbers.items() if form.companions}

    def renumbered(actions: list[Action]) -> list[Action]:
        actions = [each.mapped(lambda formula: formula.xreplace(dues)) for each in actions]
        return [
            replace(each, timer=numbers[each.timer]) if isinstance(each, SetTimer) else each
            for each in actions
        ]

    form.start, form.upkeep = renumbered(form.start), renumbered(form.upkeep)
    form.zeno_timers = [numbers[timer] for timer in form.zeno_timers]
    for rule in form.rules:
        rule.timer = None if rule.timer is None else numbers[rule.timer]
        rule.actions = renumbered(rule.actions)

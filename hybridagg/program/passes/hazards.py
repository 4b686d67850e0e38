"""`at_rate`: an event fires when its hazard has added up to an Exp(1) threshold."""

from __future__ import annotations

import sympy

from ...model.symbols import t
from ...model.sympy_internals import Boolean
from ..form.actions import Fail, SetRate, SetThreshold
from ..form.draws import Stream
from ..form.form import Form, Rule
from ..form.leaves import Leaf
from ..form.operations import is_root
from .timers import timed

DEFICIT = 1e-6
"""So much accumulated hazard below zero is a negative rate, and no longer the solver's error."""


def lower_hazard(form: Form, rule: Rule, rate: sympy.Expr, stream: Stream) -> list[Rule]:
    """The hazard pauses while a condition that only jumps change is false. Others thin it."""
    parts = set(sympy.And.make_args(rule.condition))
    thinning = {part for part in parts if form.moves(part) or part.has(Leaf)}
    steady, rule = sympy.And(*(parts - thinning)), rule.copy(condition=sympy.And(*thinning))
    if form.moves(rate):
        return _integrated(form, rule, rate, steady, stream)
    timer = form.timer()
    update = SetRate(timer, sympy.Piecewise((rate, steady), (0, True)))
    renew = [SetThreshold(timer, stream.threshold()), *stream.turn()]
    form.start += renew * 2
    form.upkeep.append(update)
    return timed(rule, timer, [*renew, update])


def _integrated(
    form: Form, rule: Rule, rate: sympy.Expr, steady: Boolean, stream: Stream
) -> list[Rule]:
    """A rate that flows makes what is left of the threshold one more state."""
    left = form.cell(stream.threshold())
    form.start += stream.turn()
    form.flow(left, sympy.Piecewise((-rate, steady), (0, True)))
    form.purposes[left] = f"the rate of the event {rule.label!r}", rule.member
    renew, checks, form.thresholds[left] = {left: stream.threshold()}, [], left
    # Roots have no say in its sign, and a guard could not start from their poles.
    signed = sympy.Mul(*(factor for factor in sympy.Mul.make_args(rate) if not is_root(factor)))
    if (possible := _may_be_negative(form, signed)) != sympy.false:
        negative, mark, since = form.cell(), form.cell(), form.cell()
        renew[negative], form.thresholds[left] = sympy.S.Zero, mark
        marked = sympy.Eq(negative, 1)
        fault = Fail("NEGATIVE_HAZARD", since)
        checks = [
            rule.internal(
                urgent=steady & sympy.Eq(negative, 0) & possible & (signed < 0),
                jump={negative: sympy.S.One, mark: left, since: t},
            ),
            rule.internal(urgent=steady & marked & (signed > 0), jump={negative: sympy.S.Zero}),
            rule.internal(urgent=marked & (left > mark + DEFICIT), actions=[fault]),
        ]
    used_up = steady & (left <= 0)
    fired = rule.copy(urgent=used_up, jump=rule.jump | renew, actions=rule.actions + stream.turn())
    thinned = rule.internal(urgent=used_up, jump=dict(renew), actions=stream.turn())
    return [fired, *([] if rule.condition == sympy.true else [thinned]), *checks]


def _may_be_negative(form: Form, formula: sympy.Expr) -> Boolean:
    """A condition that only jumps change, without which it cannot."""
    if formula.is_nonnegative or is_root(formula) or isinstance(formula, sympy.erfc):
        return sympy.false
    if formula.is_Symbol and not form.moves(formula):
        return formula < 0
    if formula.is_Add or formula.is_Mul or formula.is_Pow:
        parts = formula.args[:1] if formula.is_Pow else formula.args
        return sympy.Or(*(_may_be_negative(form, part) for part in parts))
    return sympy.true

"""`at_rate`: an event fires when its hazard has added up to an Exp(1) threshold."""

from __future__ import annotations

from dataclasses import replace

import sympy
from sympy.logic.boolalg import Boolean

from ..model.symbols import t
from .form import Action, Form, Rule, Stream
from .timers import timed
from .translate import Code

DEFICIT = 1e-6
"""So much accumulated hazard below zero is a negative rate, and no longer the solver's error."""


def lower_hazard(
    form: Form, rule: Rule, rate: sympy.Expr, stream: Stream
) -> tuple[list[Rule], Action | None]:
    """The rules and, for a timer, the action that must follow every change of the rate.

    The hazard pauses while a condition that only jumps change is false. Any other condition
    thins the firings.
    """
    parts = sympy.And.make_args(rule.condition)
    steady = sympy.And(*(part for part in parts if not (form.moves(part) or part.has(Code))))
    rule = replace(
        rule, condition=sympy.And(*(part for part in parts if form.moves(part) or part.has(Code)))
    )
    if form.moves(rate):
        return _integrated(form, rule, rate, steady, stream), None
    timer = form.timer()
    gated = sympy.Piecewise((rate, steady), (0, True))
    update = Action(Code(f"set_rate(world, a, {timer}, {{}})", gated))
    renew = [
        Action(Code(f"set_threshold({timer}, {{}})", stream.threshold())),
        *stream.turn(),
        update,
    ]
    form.start += renew
    return timed(rule, timer, renew), update


def _integrated(
    form: Form, rule: Rule, rate: sympy.Expr, steady: Boolean, stream: Stream
) -> list[Rule]:
    """A rate that flows makes what is left of the threshold one more state."""
    left = form.cell(stream.threshold())
    form.start += stream.turn()
    form.rates[left] = sympy.Piecewise((-rate, steady), (0, True))
    form.flowing[left] = sympy.true
    renew = {left: stream.threshold()}
    checks = []
    if not rate.is_nonnegative:
        negative, mark, since = form.cell(), form.cell(), form.cell()
        renew[negative] = sympy.S.Zero
        fault = Action(Code("fail(world, NEGATIVE_HAZARD, {})", since))
        checks = [
            Rule(
                rule.label,
                urgent=steady & sympy.Eq(negative, 0) & (rate < 0),
                jump={negative: sympy.S.One, mark: left, since: t},
            ),
            Rule(
                rule.label,
                urgent=steady & sympy.Eq(negative, 1) & (rate > 0),
                jump={negative: sympy.S.Zero},
            ),
            Rule(
                rule.label,
                urgent=sympy.Eq(negative, 1) & (left > mark + DEFICIT),
                actions=[fault],
            ),
        ]
    used_up = steady & (left <= 0)
    fired = replace(
        rule, urgent=used_up, jump=rule.jump | renew, actions=rule.actions + stream.turn()
    )
    thinned = Rule(rule.label, urgent=used_up, jump=dict(renew), actions=stream.turn())
    thinned.priority, thinned.late = rule.priority, rule.late
    return [fired, *([] if rule.condition == sympy.true else [thinned]), *checks]

"""`at`, `every` and `after`, as rules on timers."""

from __future__ import annotations

import math

import sympy

from ...model.draws import Draw
from ..form.actions import Action, SetDelay, SetDue, SetPhase, SetTime
from ..form.draws import Stream
from ..form.form import Form, Rule
from ..form.leaves import FirstAhead, Listed, Residue


def timed(rule: Rule, timer: int, rearm: list[Action]) -> list[Rule]:
    """The rule for a due timer, and one that lets the tick go where the first is refused."""
    fired = rule.copy(timer=timer, actions=rule.actions + rearm)
    if rule.condition == sympy.true:
        return [fired]
    return [fired, rule.internal(timer=timer, actions=list(rearm))]


def arm(form: Form, timer: int, delay: sympy.Expr, stream: Stream) -> SetDelay:
    """Sets `timer` for `delay` from now, reading the delay as a fraction."""
    bound = stream.bind(delay)
    if any(draw.law != "choice" for draw in delay.atoms(Draw)):
        low = sympy.S.Zero
    elif delay.has(Draw) or any(symbol not in form.parameters for symbol in delay.free_symbols):
        low = Residue(bound)
    else:
        low = form.cell(Residue(bound))
    return SetDelay(timer, bound, low)


def lower_every(
    form: Form, rule: Rule, period: sympy.Expr, start: sympy.Expr | None, stream: Stream
) -> list[Rule]:
    timer = form.timer()
    rearm: list[Action] = [arm(form, timer, period, stream)]
    if start is None:
        form.start += rearm
    else:
        start, period = stream.bind(start), stream.bind(period)
        form.start.append(SetPhase(timer, start, period))
    form.start += stream.turn()
    return timed(rule, timer, rearm + stream.turn())


def lower_at(form: Form, rule: Rule, times: list[sympy.Basic], stream: Stream) -> list[Rule]:
    """Numbers share one timer, which walks along them. Each formula has a timer of its own."""
    formulas = [stream.bind(time) for time in times if not isinstance(time, float)]
    numbers = sorted(time for time in times if isinstance(time, float))
    rules = []
    for time in formulas:
        timer = form.timer()
        form.start.append(SetTime(timer, time))
        rules += timed(rule, timer, [SetDue(timer), *stream.turn()])
    if numbers:
        timer = form.timer()
        cursor = form.cell(FirstAhead(len(form.constants)))
        form.constants += [*numbers, math.inf]
        point = SetTime(timer, Listed(cursor))
        form.start.append(point)
        for each in timed(rule, timer, [point, *stream.turn()]):
            rules.append(each.copy(jump=each.jump | {cursor: cursor + 1}))
    return rules

"""A step table of time with a period: a cell that a timer keeps, in place of six guards."""

from __future__ import annotations

import bisect
import math
from fractions import Fraction

import sympy

from ...model.held import Call, Held
from ...model.python import Table
from ...model.symbols import ModelSymbol, t
from ..form.actions import SetTime
from ..form.form import FIRST, Form, Rule


def is_timetable(call: sympy.Basic) -> bool:
    table = call.args[0].value if isinstance(call, Call) else None
    if not isinstance(table, Table) or table.kind != "step" or table.period is None:
        return False
    return bool(call.args[1] == table.phase(t))


def follow_timetable(form: Form, call: Call, member: int) -> ModelSymbol:
    held, timer = call.args[0], form.timer()
    steps = _Steps(held.value)

    def of(name: str, x: sympy.Expr) -> Call:
        return Call(Held(name, getattr(steps, name), held.token + name), x)

    step, value = form.cell(of("number", t)), form.cell(of("value", of("number", t)))
    rearm = SetTime(timer, of("time", step + 1))
    jump = {step: step + 1, value: of("value", step + 1)}
    form.start.append(rearm)
    form.rules.append(
        Rule("", timer=timer, jump=jump, actions=[rearm], priority=FIRST, member=member)
    )
    return value


class _Steps:
    """The knots of all periods, numbered from the table's first. Their times add as decimals."""

    def __init__(self, table: Table) -> None:
        self.knots, self.values = [Fraction(str(x)) for x in table.xs], table.ys
        self.period = Fraction(str(table.period))

    def time(self, number: float) -> float:
        laps, k = divmod(int(number), len(self.knots))
        return float(self.knots[k] + laps * self.period)

    def value(self, number: float) -> float:
        return self.values[int(number) % len(self.knots)]

    def number(self, time: float) -> float:
        first = (math.floor((time - self.knots[0]) / self.period) - 1) * len(self.knots)
        nearby = range(first, first + 3 * len(self.knots))
        return first + bisect.bisect_right(nearby, time, key=self.time) - 1

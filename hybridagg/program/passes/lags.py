"""`ha.past`: a formula is read from taps, which are cells that follow the past of its own cells.

A tap of a flowing state flows too, along a polynomial that the loop fits to the history. So guards,
hazards and measures need know nothing of it. A jump or a kink leaves a break in the history, and an
internal rule fires when that comes back.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Set

import sympy

from ...conventions import AWAITED, LONGEST, LOW, MARK, REMEMBER, TARGET
from ...errors import ModelError
from ...model.past import Past
from ...model.symbols import CONSTANT, ModelSymbol, roles_in, t
from ..form.actions import Assign, Fail, Serve, SetDue
from ..form.form import FIRST, Form, Rule
from ..form.lags import LagSpec
from ..form.leaves import ELAPSED, T0, Residue
from ..form.parts import reach, symbols_in
from .member import Participant, flowing_states
from .switches import Switches


class Lags:
    """Takes `Past` out of the members' formulas, from when it is made."""

    def __init__(self, form: Form, members: list[Participant]) -> None:
        self.form, self._by_delay = form, dict[sympy.Expr, LagSpec]()
        self.members = members
        for member in members:
            member.recall = self._lower

    @functools.cached_property
    def _flowing(self) -> set[ModelSymbol]:
        """A formula may be lowered before the flows are."""
        return {member.own[x] for member in self.members for x in flowing_states(member.aggregate)}

    def _lower(self, member: Participant, past: Past) -> sympy.Expr:
        form, (expr, delay, *before) = self.form, map(member.formula, past.args)
        if delay not in self._by_delay:
            self._by_delay[delay] = self._new_lag(delay, member.number)
        lag = self._by_delay[delay]
        then = {
            cell: lag.tap(form, cell, cell in self._flowing or cell in form.rates)
            for cell in sorted(expr.free_symbols - {t}, key=str)
            if cell.role not in CONSTANT
        }
        value = expr.xreplace(then | {t: t - delay})
        if before:
            earlier = before[0].xreplace({t: t - delay})
        else:
            earlier = expr.xreplace(then | {t: form.cell(T0)}) if expr.has(t) else value
        return sympy.Piecewise((earlier, lag.early > 0), (value, True))

    def _new_lag(self, delay: sympy.Expr, member: int) -> LagSpec:
        form, timer = self.form, self.form.timer()
        rule = Rule("past", timer=timer, priority=FIRST, member=member)
        cells = [form.cell() for _ in range(LOW + 1)]
        lag = LagSpec(delay, rule, form.n_queues, form.cell(), form.cell(1), cells)
        rule.calls, rule.actions = [Serve("recall", len(form.lags))], [SetDue(timer)]
        rule.touches.add(lag.early)
        form.n_queues += 1
        form.lags.append(lag)
        form.rules.append(rule)
        return lag

    def watch(self, switches: Switches, noisy: Set[ModelSymbol]) -> None:
        """Give each delay a cell. Until `finish`, one that flows has the delay as its rate."""
        form = self.form
        for lag in form.lags:
            for state in sorted(noisy & {*lag.taps, *lag.delay.free_symbols}, key=str):
                name = re.sub(r"^\d+\.", "", state.name)  # without its number in a linked group
                raise ModelError(
                    f"ha.past or a delayed link reads {name!r}, which noise reaches, and a "
                    "noisy path is not kept. Sample it into a state with every(...), and read that."
                )
            delay = switches.rewrite(lag.delay, "past", lag.rule.member, True)
            if form.moves(delay):
                lag.open_window(form)
                form.flow(lag.length, delay)
            if not delay.is_number:
                refusal = lag.rule.internal(actions=[Fail("NEGATIVE_LAG")])
                refusal.urgent = sympy.Lt(delay, 0, evaluate=False)
                form.rules.append(refusal)
            lag.delay, bound = delay, _bound(lag.delay)
            form.start.append(Assign(lag.cells[LONGEST], bound))

    def finish(self) -> None:
        """Comes once the flows and the rules are complete."""
        form = self.form
        for lag in form.lags:
            if lag.length in form.rates:
                lag.delay = form.rates[lag.length]
                form.rates[lag.length] = form.derivative(lag.delay)
            renewal = [Assign(lag.length, lag.delay), Assign(lag.cells[LOW], Residue(lag.delay))]
            form.start += renewal
            for rule in form.rules:
                if not rule.writes.isdisjoint(lag.delay.free_symbols):  # so the taps jump too
                    rule.touches.add(lag.length)
                    rule.jump |= {lag.cells[TARGET]: sympy.S.NegativeOne}
                    rule.actions += [*renewal, SetDue(lag.rule.timer or 0, ELAPSED)]
            self._mark_breaks(lag)
        form.start += [Serve("recall", REMEMBER)] * bool(form.lags)

    def _mark_breaks(self, lag: LagSpec) -> None:
        """A break has the order of the lowest derivative that may jump in a cell that is tapped."""
        form, mark = self.form, lag.cells[MARK]
        known = reach(lag.taps, lambda x: symbols_in(form.rates.get(x, sympy.S.Zero)))
        orders = {each.rule: each.cells[AWAITED] for each in form.lags}
        for rule in form.rules:
            if not known.isdisjoint(rule.writes):
                order = orders.get(rule, sympy.S.Zero) + int(rule.writes.isdisjoint(lag.taps))
                rule.jump[mark] = sympy.Min(mark, order, evaluate=False)


def _bound(delay: sympy.Expr, is_whole: bool = True) -> sympy.Expr:
    """On its size throughout a run, which may be infinite. Older history can be forgotten."""
    if roles_in(delay) <= CONSTANT:
        return abs(delay)
    if isinstance(delay, sympy.sin | sympy.cos | sympy.tanh | sympy.sign | sympy.Heaviside):
        return sympy.S.One
    if isinstance(delay, sympy.Mod | sympy.Abs):
        return _bound(delay.args[-1], False)
    if isinstance(delay, sympy.Piecewise):
        return sympy.Max(*(_bound(value, is_whole) for value, _ in delay.args))
    if isinstance(delay, sympy.Min) and is_whole:  # none of its arguments is negative
        return sympy.Min(*map(_bound, delay.args))
    grows = delay.is_Pow and delay.exp.is_positive and roles_in(delay.exp) <= CONSTANT
    if delay.is_Add or delay.is_Mul or grows:
        parts = [_bound(part, False) for part in delay.args]
        return sympy.oo if any(part.has(sympy.oo) for part in parts) else delay.func(*parts)
    return sympy.oo

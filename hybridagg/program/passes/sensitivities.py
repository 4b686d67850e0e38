"""Derivatives by parameters, as more states: the variational equations and their jump conditions.

Each state x gets a companion s = ∂x/∂p, with s' = f_x s + f_p. An event moves in time by τ = dt/dp,
which its guard, its timer or its signal gives. Then s + f τ is what goes through the jump.
"""

from __future__ import annotations

from typing import NamedTuple

import sympy

from ...errors import ModelError
from ...model.symbols import ModelSymbol, New, t
from ..form.actions import (
    Action,
    Assign,
    SetDelay,
    SetPhase,
    SetTime,
)
from ..form.conditions import comparisons
from ..form.form import Form, Rule
from ..form.leaves import (
    NOW,
    T0,
    Either,
    GuardOf,
    Leaf,
    Located,
    Side,
    Signal,
    TimerDue,
)
from ..form.operations import Ratio, Whole
from ..form.stable import stabilised
from .member import Participant


class Differentiation(NamedTuple):
    """What a program is to differentiate by."""

    directions: int = 0
    names: frozenset[str] = frozenset()
    """Of the parameters that may vary. Those given by a formula always may."""
    width: int = 0
    """A signal's own values take so many places. Then come the τ, and the values' derivatives."""

    def place(self, k: int, field: int = -1) -> int:
        """In a signal: of τ for direction `k`, or of the derivative of a value."""
        return self.width + (field + 1) * self.directions + k


def not_smooth(name: str, reason: str) -> ModelError:
    return ModelError(
        f"{name!r} {reason}, so its run is no smooth function of the parameters. "
        "Compare runs with ha.sweep instead."
    )


def add_sensitivities(
    form: Form, members: list[Participant], differentiation: Differentiation
) -> None:
    if not differentiation.directions:
        return
    for what, found in (
        ("is random", form.streams and not form.scripts),
        ("has a queue", form.n_queues),
        ("has do=", form.scripts),
    ):
        if found:
            raise not_smooth(members[0].aggregate.name, what)
    varying = [state for state in form.states if state.role == "state"]
    for member in members:
        own, aggregate = member.own, member.aggregate
        varying += [own[symbol] for symbol in aggregate.borrowed]
        varying += [
            own[p]
            for p, value in aggregate.parameters.items()
            if p.name in differentiation.names or not value.is_number
        ]
    rates = dict(form.rates)
    originals = [rule.copy(emit=dict(rule.emit)) for rule in form.rules]
    start = list(form.start)
    for k in range(differentiation.directions):
        direction = _Direction(form, rates, varying, differentiation, k)
        form.start += direction.timings(start, sympy.S.Zero)
        for rule, original in zip(form.rules, originals, strict=True):
            direction.add_jump(rule, original)
        for member in members:
            direction.report(member)


class _Power(sympy.Function):
    """SymPy's own derivatives of b**e, which are e b**e / b and b**e log b, fail at b = 0."""

    is_real = True

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        base, exponent = self.args
        if argindex == 1:
            return exponent * base ** (exponent - 1)
        return base**exponent * sympy.log(base + 1e-150)


def _partial(formula: sympy.Expr, by: sympy.Expr | float) -> sympy.Expr:
    """A step in a jump's formula has no slope on either side."""
    dummy = sympy.Dummy(real=True)
    plain = (
        stabilised(formula)
        .xreplace({by: dummy})
        .replace(sympy.Mod, lambda u, period: u - period * sympy.floor(u / period))
        .replace(sympy.frac, lambda u: u - sympy.floor(u))
        .replace(lambda e: e.is_Pow and not e.exp.is_Integer, lambda e: _Power(*e.args))
    )
    slope = plain.diff(dummy).replace(_Power, sympy.Pow)
    steps = slope.atoms(sympy.DiracDelta, sympy.Subs, sympy.Derivative)
    return slope.xreplace(dict.fromkeys(steps, sympy.S.Zero)).xreplace({dummy: by})


class _Direction:
    def __init__(
        self,
        form: Form,
        rates: dict[ModelSymbol, sympy.Expr],
        varying: list[ModelSymbol],
        differentiation: Differentiation,
        k: int,
    ) -> None:
        self.form, self.rates, self.differentiation, self.k = form, rates, differentiation, k
        self.companions = {
            cell: ModelSymbol(
                f"{cell.name}*{k}", form.owner, "state" if cell in form.states else "parameter"
            )
            for cell in varying
        }
        for cell, companion in self.companions.items():
            declared = form.states if cell in form.states else form.parameters
            declared[companion] = self.fixed(declared[cell])
            form.companions.setdefault(cell, []).append(companion)
            if cell in rates:
                form.rates[companion], form.flowing[companion] = (
                    self.fixed(rates[cell]),
                    form.flowing[cell],
                )
        self.shift, self.stamp = form.cell(), form.cell(-1)
        """The τ of the aggregate's last firing, and its time."""
        self.timers = [form.cell() for _ in range(form.n_timers)]
        self.events = [form.cell() for _ in form.events]
        form.recorded.update(self.events)

    def fixed(self, formula: sympy.Expr) -> sympy.Expr:
        """The derivative at a fixed time."""
        cells = formula.free_symbols & self.companions.keys()
        terms = [_partial(formula, cell) * self.companions[cell] for cell in cells]
        for signal in formula.atoms(Signal):
            place = self.differentiation.place(self.k, signal.number)
            terms.append(_partial(formula, signal) * Signal(place))
        return sympy.Add(*terms)

    def speed(self, formula: sympy.Expr) -> sympy.Expr:
        rates = self.rates | {t: 1}
        return sympy.Add(
            *(_partial(formula, x) * rates[x] for x in formula.free_symbols if x in rates)
        )

    def total(self, formula: sympy.Expr, shift: sympy.Expr) -> sympy.Expr:
        """The derivative at the time of an event."""
        return self.fixed(formula) + self.speed(formula) * shift

    def _shift(self, rule: Rule) -> sympy.Expr:
        if rule.input is not None:
            return Signal(self.differentiation.place(self.k))
        if rule.timer is not None:
            # A Zeno limit moves as the last of the events that lead up to it.
            return self.shift if rule.timer in self.form.zeno_timers else self.timers[rule.timer]
        shift = sympy.Piecewise((self.shift, sympy.Eq(self.stamp, NOW, evaluate=False)), (0, True))
        if rule.is_kink:
            return shift
        residuals = [side.args[0] for side in rule.urgent.atoms(Side)]
        residuals += [rule.crossing[0]] if rule.crossing else []
        residuals += [
            each.lhs - each.rhs for each in comparisons(rule.urgent) if not each.has(Side, Leaf)
        ]
        for residual in sorted(filter(self.form.moves, residuals), key=str):
            speed = self.speed(residual)
            met = Located(GuardOf(residual), speed)
            shift = Either(met, -Ratio(self.fixed(residual), speed), shift)
        return shift

    def add_jump(self, rule: Rule, original: Rule) -> None:
        shift, jump = Whole(self._shift(original)), original.jump
        rule.jump |= {self.shift: shift, self.stamp: NOW}
        if rule.event >= 0:
            rule.jump[self.events[rule.event]] = shift
        for state, companion in self.companions.items():
            rate = self.rates.get(state, sympy.S.Zero)
            if state in jump or not rate.free_symbols.isdisjoint(jump):
                rule.jump[companion] = self.total(jump.get(state, state), shift)
                back = Assign(companion, companion - rate * self.shift)
                rule.actions[:0] = [back] if state in self.rates else []
        for output, values in original.emit.items():
            sent = dict(enumerate(rule.emit[output])) | {self.differentiation.place(self.k): shift}
            for j, value in enumerate(values):
                plain = value.xreplace(
                    {new: new.args[0].xreplace(jump) for new in value.atoms(New)}
                )
                sent[self.differentiation.place(self.k, j)] = self.total(plain, shift)
            rule.emit[output] = tuple(sent.get(j, sympy.S.Zero) for j in range(max(sent) + 1))
        rule.actions += self.timings(original.actions, self.shift)

    def timings(self, actions: list[Action], shift: sympy.Expr) -> list[Action]:
        """For each action that sets a timer, one that sets its τ."""
        found: list[Action] = []
        for action in actions:
            match action:
                case SetDelay(timer, delay):
                    moved = self.total(delay, shift) + shift
                case SetTime(timer, time):
                    moved = self.total(time, shift)
                case SetPhase(timer, start, period):  # it may have skipped some periods
                    skipped = (TimerDue(timer) + T0 - start) / period
                    moved = self.total(start, shift) + skipped * self.fixed(period)
                case _:
                    continue
            found.append(Assign(self.timers[timer], moved, condition=action.condition))
        return found

    def report(self, member: Participant) -> None:
        """Definitions that give the derivatives. No user's name holds a `*`."""
        named = {
            symbol.name: own
            for symbol, own in member.own.items()
            if own in self.companions and own in self.form.states
        }
        named |= {name: expr for name, expr in member.definitions.items() if "*" not in name}
        for name, formula in named.items():
            member.definitions[f"{name}*{self.k}"] = self.fixed(formula)
            member.definitions[f"{name}*speed"] = self.speed(formula)
        for name, event in member.events.items():
            member.definitions[f"{name}*shift{self.k}"] = self.events[event]
            if member.aggregate.events[name].stop:
                member.definitions[f"{name}*stop"] = sympy.S.One

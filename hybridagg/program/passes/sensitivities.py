"""Derivatives by parameters, as more states: the variational equations and their jump conditions.

Each state x gets a companion s = ∂x/∂p, with s' = f_x s + f_p. An event moves in time by τ = dt/dp,
which its guard, its timer or its signal gives. Then s + f τ is what goes through the jump.

After a jump, the flow is known only when the switches have settled. So where f has switches, the
companion stays s + f τ until then, and a rule of this pass takes it back to s.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Collection
from typing import NamedTuple

import sympy

from ...errors import ModelError
from ...model.symbols import ModelSymbol, New, t
from ...model.sympy_internals import Boolean
from ..form.actions import Action, Assign, Fail, Push, SetDelay, SetPhase, SetTime
from ..form.derivatives import partial
from ..form.essentials import essentials
from ..form.form import FIRST, Form, Rule
from ..form.leaves import NOW, T0, Either, Signal, TimerDue
from ..form.operations import Clip, Ratio, Whole, is_root
from ..form.parts import is_real
from .lag_slopes import LagSlopes, check_lags
from .member import Participant
from .shifts import Shifts
from .surfaces import Surface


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
    form: Form,
    members: list[Participant],
    surfaces: list[Surface],
    differentiation: Differentiation,
) -> None:
    if not differentiation.directions:
        return
    queued = any(isinstance(call, Push) for rule in form.rules for call in rule.calls)
    for what, found in (
        ("is random", form.streams and not form.scripts),
        (
            "has a queue, or effects of delay= that overlap",
            any(x.queues for x in members) or queued,
        ),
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
    check_lags(form, members[0].aggregate.name)
    original, start = _Original(form), list(form.start)
    for k in range(differentiation.directions):
        direction = _Direction(form, original, varying, differentiation, k)
        form.start += direction.timings(start, sympy.S.Zero, ())
        direction.add_jumps()
        direction.add_settling(surfaces)
        for member in members:
            direction.report(member)


class _Original:
    """The form as it was before any derivative, and the rules that follow each settling."""

    def __init__(self, form: Form) -> None:
        self.rates = dict(form.rates)
        self.rules = {rule: rule.copy(emit=dict(rule.emit)) for rule in essentials(form).rules}
        switches = [rule for rule in self.rules if rule.settles]
        selectors = set().union(*(rule.writes for rule in switches))
        self.switched = {
            state: rate
            for state, rate in self.rates.items()
            if state.role == "state" and rate.free_symbols & selectors
        }
        """The rates that are not known while switches settle."""
        self.unsettling = set(self.switched).union(
            *(rule.trigger_reads for rule in switches if self.switched),
            *(rate.free_symbols for rate in self.switched.values()),
        )
        flows = sympy.Tuple(*(rate for x, rate in self.rates.items() if x.role == "state"))
        self.roots = {
            root: dict.fromkeys(root.free_symbols & selectors & form.selectors.keys(), sympy.S.One)
            for root in sorted(flows.find(is_root), key=str)
            if form.moves(root) and not (root.exp.is_negative or (root.exp - 1).is_positive)
        }
        """Those that may be steep at 0, each with the upper side of the switches in its base."""
        self.is_unsettled = form.cell(1)
        self.settled = Rule("", condition=self.is_unsettled > 0, priority=FIRST)
        self.settled.jump[self.is_unsettled] = sympy.S.NegativeOne
        # Late, since the events of an instant find a neighbouring run still beside the surface.
        self.drawn = Rule("", condition=self.is_unsettled < 0, priority=-FIRST, late=True)
        self.drawn.jump[self.is_unsettled] = sympy.S.Zero
        if self.switched or self.roots:
            form.rules[:] = [self.settled, *form.rules, self.drawn]


def _is_zero(value: sympy.Expr) -> Boolean:
    return sympy.Eq(value, 0, evaluate=False)


class _Direction:
    def __init__(
        self,
        form: Form,
        original: _Original,
        varying: list[ModelSymbol],
        differentiation: Differentiation,
        k: int,
    ) -> None:
        self.form, self.original, self.differentiation, self.k = form, original, differentiation, k
        self.rates = rates = original.rates
        self.companions = {
            cell: ModelSymbol(
                f"{cell.name}*{k}", form.owner, "state" if cell in form.states else "parameter"
            )
            for cell in varying
        }
        self.lags = LagSlopes(form, self.companions, rates)
        for cell, companion in self.companions.items():
            declared = form.states if cell in form.states else form.parameters
            declared[companion] = self.fixed(declared[cell])
            form.companions.setdefault(cell, []).append(companion)
            if cell in rates:
                form.flow(companion, self.fixed(rates[cell]), form.flowing[cell])
        self.excess, self.ahead = form.cell(), form.cell()
        """The τ that the companions of switched rates hold while the switches settle."""
        self.timers = [form.cell() for _ in range(form.n_timers)]
        for rule in [rule for rule in original.rules if rule.timer is not None]:
            form.timer_shifts.setdefault(rule, []).append(self.timers[rule.timer or 0])
        self.events = [form.cell() for _ in form.events]
        form.recorded.update(self.events)

    def fixed(self, formula: sympy.Expr) -> sympy.Expr:
        """The derivative at a fixed time."""
        known = ChainMap(self.companions, self.lags.slopes)
        terms = [partial(formula, x) * known[x] for x in formula.free_symbols if x in known]
        for signal in formula.atoms(Signal):
            place = self.differentiation.place(self.k, signal.number)
            terms.append(partial(formula, signal) * Signal(place))
        return sympy.Add(*terms)

    def speed(self, formula: sympy.Expr, still: Collection[ModelSymbol] = ()) -> sympy.Expr:
        rates = self.rates | {t: 1}
        moving = [x for x in formula.free_symbols if x in rates and x not in still]
        return sympy.Add(*(partial(formula, x) * rates[x] for x in moving))

    def total(
        self, formula: sympy.Expr, shift: sympy.Expr, ahead: Collection[ModelSymbol] = ()
    ) -> sympy.Expr:
        """The derivative at the time of an event. The companions of `ahead` are at that time."""
        return self.fixed(formula) + self.speed(formula, ahead) * shift

    def add_jumps(self) -> None:
        rules = self.original.rules
        shifts = Shifts(self.form, [*rules.values()], self.fixed, self.speed)
        found = {rule: Whole(self._shift(each, shifts)) for rule, each in rules.items()}
        for rule, shift in found.items():
            for latest in shifts.kept_by[rules[rule]]:
                rule.jump |= {latest.shift: shift, latest.time: NOW}
            self.lags.keep_shift(rule, shift)
            if not rule.settles:
                self._add_jump(rule, shift, shifts.last.shift)
            elif not rule.is_kink:
                self._add_switch(rule, shift)

    def _shift(self, rule: Rule, shifts: Shifts) -> sympy.Expr:
        if rule.input is not None:
            return Signal(self.differentiation.place(self.k))
        if rule.timer in self.lags.shifts:
            return self.lags.shifts[rule.timer]
        if rule.timer in self.form.zeno_timers:
            return shifts.last.shift  # a limit moves as the last of the events that lead up to it
        return shifts.of(rule) if rule.timer is None else self.timers[rule.timer]

    def _add_switch(self, rule: Rule, shift: sympy.Expr) -> None:
        """One that only follows another firing reads no rate, since some may have no value yet."""
        rule.jump |= {self.ahead: shift, self.original.is_unsettled: sympy.S.One}
        is_own = sympy.Ne(shift, self.ahead, evaluate=False)
        for state, rate in self.original.switched.items():
            companion = self.companions[state]
            rule.jump[companion] = companion + Either(is_own, rate * (shift - self.ahead), 0)

    def add_settling(self, surfaces: list[Surface]) -> None:
        """Back to a fixed time, and onto each surface that holds the state, however it got there.

        A neighbouring run is drawn onto it at once, along the difference of the two flows.
        """
        settled, switched = self.original.settled, self.original.switched
        settled.jump[self.ahead] = sympy.S.Zero
        for state, rate in switched.items():
            settled.jump[self.companions[state]] = self.companions[state] - rate * self.ahead
        for surface in [each for each in surfaces if each.jumps]:
            above, below = ({surface.selector: sympy.Integer(side)} for side in (1, -1))
            steps = {
                state: rate.xreplace(above) - rate.xreplace(below)
                for state, rate in switched.items()
                if rate.has(surface.selector)
            }
            self._draw_in(surface.residual, steps, sympy.Eq(surface.selector, 0) & surface.relevant)
        for root, above in self.original.roots.items():
            self._add_root(root, above)

    def _add_root(self, root: sympy.Pow, above: dict[ModelSymbol, sympy.Expr]) -> None:
        """For a state at rest at its zero, the infinite slope of a root acts as a step does."""
        base, excess = root.base.xreplace(above).replace(Clip, lambda u: u), self.excess
        if not base.is_polynomial():
            return  # it might have no value outside the branch that it stands in
        steps = {
            x: partial(rate.xreplace({root: excess} | above), excess).xreplace({excess: 0})
            for x, rate in self.rates.items()
            if x in self.companions and rate.has(root)
        }
        if not all(map(is_real, steps.values())):
            return  # no state rests where its rate has no value
        motion = sum(abs(Whole(each)) for each in (base, self.speed(base), *above))
        rests = _is_zero(motion) & (root.exp < 1)
        self._draw_in(base, steps, rests)
        felt = Whole(self.fixed(base) * sum(abs(Whole(step)) for step in steps.values()))
        left = Either(rests & _is_zero(NOW) & _is_zero(excess), felt, 0)
        self.original.drawn.actions.append(Fail("STEEP_ROOT", condition=~_is_zero(left)))

    def _draw_in(
        self, residual: sympy.Expr, steps: dict[ModelSymbol, sympy.Expr], rests: Boolean
    ) -> None:
        """`steps` are by how much the rates are greater above the surface."""
        across = [x for x in residual.free_symbols if x in steps]
        pull = Whole(sympy.Add(*(partial(residual, x) * steps[x] for x in across)))
        away = Either(sympy.Lt(pull, 0, evaluate=False), Ratio(self.fixed(residual), pull), 0)
        changes = {self.excess: away}
        for state, step in steps.items() if pull != 0 else ():
            changes[self.companions[state]] = self.companions[state] - step * self.excess
        self.original.drawn.actions += [
            Assign(cell, value, condition=rests) for cell, value in changes.items()
        ]

    def _add_jump(self, rule: Rule, shift: sympy.Expr, kept: ModelSymbol) -> None:
        """`kept` holds `shift` after the jump."""
        original = self.original.rules[rule]
        jump = original.jump
        ahead = () if self.original.unsettling.isdisjoint(jump) else self.original.switched
        if ahead:
            rule.jump |= {self.ahead: shift, self.original.is_unsettled: sympy.S.One}
        if rule.event >= 0:
            rule.jump[self.events[rule.event]] = shift
        self._refuse_steep_roots(rule, shift)
        for state, companion in self.companions.items():
            rate = self.rates.get(state, sympy.S.Zero)
            if state in jump or state in ahead or not rate.free_symbols.isdisjoint(jump):
                rule.jump[companion] = self.total(jump.get(state, state), shift)
                if state in self.rates and state not in ahead:
                    rule.actions.insert(0, Assign(companion, companion - rate * kept))
        for output, values in original.emit.items():
            sent = dict(enumerate(rule.emit[output])) | {self.differentiation.place(self.k): shift}
            for j, value in enumerate(values):
                plain = value.xreplace(
                    {new: new.args[0].xreplace(jump) for new in value.atoms(New)}
                )
                sent[self.differentiation.place(self.k, j)] = self.total(plain, shift)
            rule.emit[output] = tuple(sent.get(j, sympy.S.Zero) for j in range(max(sent) + 1))
        rule.actions += self.timings(original.actions, kept, ahead)

    def _refuse_steep_roots(self, rule: Rule, shift: sympy.Expr) -> None:
        """A jump that takes the root of a zero which moves has an infinite slope."""
        felt = [
            Either(_is_zero(root.base) & (root.exp < 1), abs(Whole(outer * inner)), 0)
            for value in self.original.rules[rule].jump.values()
            for root in sorted(value.find(is_root), key=str)
            for outer in [partial(value.xreplace({root: self.excess}), self.excess)]
            if root.base.is_polynomial() and not outer.has(self.excess)
            for inner in [self.total(root.base, shift)]
        ]
        if felt:
            rule.jump[self.excess] = sympy.Add(*felt)
            rule.actions.append(Fail("STEEP_ROOT", condition=~_is_zero(self.excess)))

    def timings(
        self, actions: list[Action], shift: sympy.Expr, ahead: Collection[ModelSymbol]
    ) -> list[Action]:
        """For each action that sets a timer, one that sets its τ."""
        found: list[Action] = []
        for action in actions:
            match action:
                case SetDelay(timer, delay):
                    moved = self.total(delay, shift, ahead) + shift
                case SetTime(timer, time):
                    moved = self.total(time, shift, ahead)
                case SetPhase(timer, start, period):  # it may have skipped some periods
                    skipped = (TimerDue(timer) + T0 - start) / period
                    moved = self.total(start, shift, ahead) + skipped * self.fixed(period)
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

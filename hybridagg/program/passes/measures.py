"""Measures, as more cells that rules and flows keep up. Each ends as a formula for the result."""

from __future__ import annotations

import sympy

from ...model.contacts import OutputField
from ...model.symbols import ModelSymbol
from ..form.actions import (
    Assign,
    SetDue,
    SetExactly,
)
from ..form.form import FIRST, Rule
from ..form.leaves import (
    ELAPSED,
    WARMUP,
    Outgoing,
)
from ..form.operations import is_root
from .member import Participant
from .noise import Noise
from .switches import Switches


def add_measures(member: Participant, switches: Switches, noise: Noise | None) -> None:
    if member.aggregate.measures:
        _MeasureCells(member, switches, noise)


class _MeasureCells:
    def __init__(self, member: Participant, switches: Switches, noise: Noise | None) -> None:
        self.member, self.form, self.switches = member, member.form, switches
        self.noise = noise
        form, timer = self.form, self.form.timer()
        self.began = form.cell(sympy.nan)
        self.counts: dict[int, ModelSymbol] = {}
        self.span = ELAPSED - self.began
        self.reset = Rule("warmup", timer=timer, priority=FIRST, member=member.number)
        self.reset.jump, self.reset.actions = {self.began: ELAPSED}, [SetDue(timer)]
        form.start.append(SetExactly(timer, WARMUP))
        for name, (what, stat) in member.aggregate.measures.items():
            if isinstance(what, OutputField):
                result = self._of_signals(what, stat)
            elif not isinstance(what, sympy.Expr):
                result = self._over_time(
                    name, sympy.Piecewise((1, member.formula(what)), (0, True)), stat, True
                )
            else:
                result = self._over_time(name, member.formula(what), stat, False)
            # NaN until the warm-up is over.
            member.measures[name] = sympy.Piecewise(
                (result, self.began <= ELAPSED), (sympy.nan, True), evaluate=False
            )
        form.rules.insert(0, self.reset)

    def _cell(self, value: sympy.Expr | float = 0) -> ModelSymbol:
        """One that takes `value` when the warm-up ends."""
        cell = self.form.cell()
        self.reset.jump[cell] = sympy.S(value)
        return cell

    def _of_signals(self, what: OutputField, stat: str) -> sympy.Expr:
        member = self.member
        output = member.first_output + list(member.aggregate.outputs).index(what.output.name)
        tally = self.form.tallies.setdefault(output, {})
        if output not in self.counts:
            self.counts[output] = self._cell()
        count = self.counts[output]
        tally[count] = count + 1
        if stat == "rate":
            return count / self.span
        x = Outgoing(member.carried(what.output.fields).index(what.field))
        kept = self._cell()
        if stat in ("sum", "mean"):
            tally[kept] = kept + x
            return kept / (count if stat == "mean" else 1)
        if stat == "variance":  # by Welford's update
            mean = self._cell()
            tally[mean] = mean + (x - mean) / (count + 1)
            tally[kept] = kept + (x - mean) ** 2 * count / (count + 1)
            return kept / count
        better = x < kept if stat == "min" else x > kept
        tally[kept] = sympy.Piecewise((x, sympy.Eq(count, 0) | better), (kept, True))
        return sympy.Piecewise((kept, count > 0), (sympy.nan, True))

    def _over_time(self, name: str, expr: sympy.Expr, stat: str, is_condition: bool) -> sympy.Expr:
        if stat == "rate":
            return (expr - self._cell(expr)) / self.span
        if self.noise and self.noise.reaches(expr):
            return self._with_noise(self.noise, name, expr, stat)
        smooth = self.switches.rewrite(
            expr, name, self.member.number, is_condition or stat in ("min", "max")
        )
        if stat in ("min", "max"):
            return self._extreme(name, smooth, sympy.Min if stat == "min" else sympy.Max)
        if stat == "variance":
            deviation = smooth - self._cell(smooth)  # keeps the two moments from cancelling
            return (
                self._integral(deviation**2) / self.span
                - (self._integral(deviation) / self.span) ** 2
            )
        return self._integral(smooth) / (self.span if stat == "mean" else 1)

    def _with_noise(self, noise: Noise, name: str, expr: sympy.Expr, stat: str) -> sympy.Expr:
        """Its steps measure the time in which noise is on, and the flow the rest."""

        def calm(formula: sympy.Expr) -> sympy.Expr:
            return self.switches.rewrite(formula, name, self.member.number, True)

        def integral(formula: sympy.Expr) -> sympy.Expr:
            total = noise.integral(formula)
            return total - self._cell(total) + self._integral(calm(noise.while_calm(formula)))

        if stat in ("min", "max"):
            sign, best_of = (1, sympy.Min) if stat == "min" else (-1, sympy.Max)
            least = noise.minimum(sign * expr)
            self.reset.jump[least] = self.form.states[least]
            return best_of(sign * least, self._extreme(name, calm(expr), best_of), evaluate=False)
        if stat == "variance":
            deviation = expr - self._cell(expr)
            return integral(deviation**2) / self.span - (integral(deviation) / self.span) ** 2
        return integral(expr) / (self.span if stat == "mean" else 1)

    def _integral(self, expr: sympy.Expr) -> sympy.Expr:
        """From the end of the warm-up. Where only jumps change `expr`, they add it up."""
        form = self.form
        if form.moves(expr) or self.switches.may_slide(expr):
            total = form.cell()
            form.rates[total], form.flowing[total] = expr, sympy.true
            form.purposes[total] = "the formula of a measure", self.member.number
            return total - self._cell(total)
        total, since = self._cell(), self._cell(ELAPSED)
        so_far = total + sympy.Piecewise((expr * (ELAPSED - since), since < ELAPSED), (0, True))
        form.joint_jumps.append((expr.free_symbols, {total: so_far, since: ELAPSED}))
        return so_far

    def _extreme(self, name: str, expr: sympy.Expr, best_of: type) -> sympy.Expr:
        """A value that is held for no time, between two jumps of one instant, does not count."""
        form = self.form
        worst = 1e308 if best_of is sympy.Min else -1e308
        best, since, first = self._cell(worst), self._cell(ELAPSED), form.cell()
        so_far = best_of(best, first, expr, evaluate=False)
        update = {best: sympy.Piecewise((so_far, since < ELAPSED), (best, True)), since: ELAPSED}
        slope = form.derivative(expr)
        form.joint_jumps.append((expr.free_symbols | slope.free_symbols, update))
        if self.switches.surfaces.read_by(expr, literally=True):  # which have to settle first
            is_old = self._cell(1)
            form.states[is_old] = update[is_old] = sympy.S.One
            renewal = {first: expr, is_old: sympy.S.Zero}
            form.rules.insert(0, self.reset.internal(condition=is_old > 0, jump=renewal))
        else:
            form.upkeep.append(Assign(first, expr))
            self.reset.actions.append(Assign(first, expr))
        if expr.find(is_root):  # only its sign matters, and a norm's slope is 0 / 0 at zero
            factors = sympy.Mul.make_args(sympy.together(slope))
            slope = sympy.Mul(*(factor for factor in factors if not is_root(factor)))
        if form.moves(slope):
            turn = (
                self.switches.rewrite(slope, name, self.member.number, True),
                1 if best_of is sympy.Min else -1,
            )
            form.rules.append(
                Rule(
                    name,
                    crossing=turn,
                    jump={best: so_far},
                    priority=FIRST,
                    member=self.member.number,
                )
            )
        return so_far

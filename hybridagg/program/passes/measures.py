"""Measures, as more cells that rules and flows keep up. Each ends as a formula for the result."""

from __future__ import annotations

from typing import get_args

import sympy

from ...errors import ModelError
from ...model.contacts import OutputField
from ...model.measures import Measure, Named, Quantile, Statistic
from ...model.symbols import ModelSymbol, t
from ..form.actions import Assign, SetDue, SetExactly
from ..form.form import FIRST, Rule
from ..form.leaves import ELAPSED, T0, UNTIL, WARMUP, Either, Leaf, Outgoing, Summary, Tallied
from ..form.operations import is_root
from ..form.parts import find
from ..form.stable import stabilised
from ..form.steps import Least, Most
from .member import Participant
from .noise import Noise
from .shapes import is_partial
from .switches import Switches

ONE = sympy.S.One
MOST_CHOICES = 4
"""Of the branches in a formula, so many in a row are taken apart to find its turning points."""
BAND = 0.004
"""With the width of a bin, it keeps a quantile over time within 1%."""


def _code(stat: Statistic) -> int:
    """As `core/tallies.py` numbers them."""
    return get_args(Named).index(stat) if isinstance(stat, str) else len(get_args(Named))


def measured(member: Participant) -> list[sympy.Basic]:
    """What its measures over time read, in the form's symbols."""
    measures = member.aggregate.measures.values()
    return [x.what.xreplace(member.own | member.links) for x in measures if x.output is None]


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
        self.follows: dict[sympy.Expr, set[ModelSymbol]] = {}
        """For each `_level`, the cells that change with it."""
        self.span = ELAPSED - self.began
        self.reset = Rule("warmup", timer=timer, priority=FIRST, member=member.number)
        self.reset.jump, self.reset.actions = {self.began: ELAPSED}, [SetDue(timer)]
        form.start.append(SetExactly(timer, WARMUP))
        for name, measure in member.aggregate.measures.items():
            result = self._result(name, measure)
            if measure.by is None:  # NaN until the warm-up is over
                member.measures[name] = sympy.Piecewise(
                    (result, self.began <= ELAPSED), (sympy.nan, True), evaluate=False
                )
        form.rules.insert(0, self.reset)

    def _result(self, name: str, measure: Measure) -> sympy.Expr:
        member, (what, stat, output, by, weight) = self.member, measure
        is_condition = not isinstance(what, sympy.Expr)
        what = sympy.Piecewise((1, what), (0, True)) if is_condition else what
        if output is not None and stat == "rate":  # it counts signals, or those that fit
            what, weight = ONE, weight * (what if is_condition else 1)
        formulas = member.formula(sympy.Tuple(what, weight, 0 if by is None else by))
        sent = {x: Outgoing(member.place(x.output, x.field)) for x in formulas.atoms(OutputField)}
        x, weight, group = formulas.xreplace(sent)
        port = -1 if output is None else member.outputs[output.name]

        def total(value: sympy.Expr, stat: str = "sum") -> sympy.Expr:
            if output is None:
                return self._over_time(name, value, stat, is_condition)
            return self._of_signals(port, value, stat)

        if by is None and weight is ONE and isinstance(stat, str):
            return total(x, stat)
        if by is None and stat in ("sum", "mean", "rate"):
            over = 1 if stat == "sum" else total(weight) if stat == "mean" else self.span
            return total(weight * x) / over
        table = self.form.n_queues
        self.form.n_queues += 2  # the second takes the results
        if output is not None and (stat != "rate" or group.has(Outgoing)):
            counted = Either(self.began <= ELAPSED, weight, 0)
            tally = Tallied(table, _code(stat), group, x, counted)
            self.form.tallies.setdefault(port, {})[self.form.cell()] = tally
            pending = 0, 0, 0
        elif stat == "rate":  # in the time that each class has lasted
            change = total(weight) if output else x - self._cell(x)
            pending, stat = self._stretches(name, table, "mean", group, change, self.span), "mean"
        else:
            if stat in ("sum", "mean"):
                x = total(weight * x)
            else:
                x = self._level(name, x, isinstance(stat, Quantile))
            pending = self._stretches(name, table, stat, group, x, total(weight))
        if by is not None:
            member.classes[name] = table + 1
        number = stat.p if isinstance(stat, Quantile) else self.span
        summary, result = Summary(table, _code(stat), number, *pending), self.form.cell()
        self.form.reports[result] = summary.xreplace({ELAPSED: UNTIL, t: T0 + UNTIL})
        return result

    def _level(self, name: str, expr: sympy.Expr, may_lag: bool) -> ModelSymbol:
        """A cell that follows `expr`. If that flows, it does so in steps of `BAND`."""
        form, level = self.form, self.form.cell()
        expr = self.switches.rewrite(expr, name, self.member.number, True)
        if not form.moves(expr):
            form.upkeep.append(Assign(level, expr))
            self.follows[level] = expr.free_symbols
            return level
        if not may_lag:
            raise ModelError(
                f"in the measure {name!r}, {expr} flows. So it cannot be by=, nor have a variance "
                "or an extreme by class or with a weight. Make steps of it with sympy.floor."
            )
        # Near zero the steps would never end, so they are bounded by the peak and by the clock.
        peak, soonest = form.cell(), form.cell(-1e100)
        gap = BAND * sympy.Max(abs(level), peak / 1000)
        moved = ((expr > level + gap) | (expr < level - gap)) & (t > soonest)
        step = {level: expr, peak: sympy.Max(peak, abs(expr)), soonest: t + 1e-12 * abs(t) + 1e-15}
        form.rules.append(self.reset.internal(urgent=moved, jump=step))
        self.follows[level] = {level}
        return level

    def _stretches(
        self,
        name: str,
        table: int,
        stat: Statistic,
        by: sympy.Expr,
        x: sympy.Expr,
        span: sympy.Expr,
    ) -> tuple[sympy.Expr, ...]:
        """Tally each stretch of time as it ends, and return the last's class, value and weight.

        `span` is the weight so far, and `x` a `_level` or else the weighted sum so far.
        """
        group, mark = self._level(name, by, False), self._cell()
        weight = Either(self.began <= ELAPSED, span - mark, 0)
        ends = self.follows[group] | self.follows.get(x, set())
        marks = {mark: Either(weight > 0, span, mark)}
        if x not in self.follows:
            before = self._cell()
            marks[before] = Either(weight > 0, x, before)
            x = Either(weight > 0, (x - before) / weight, 0)
        marks[self.form.cell()] = Tallied(table, _code(stat), group, x, weight)
        self.form.joint_jumps.append((ends, marks))
        return group, x, weight

    def _cell(self, value: sympy.Expr | float = 0) -> ModelSymbol:
        """One that takes `value` when the warm-up ends."""
        cell = self.form.cell()
        self.reset.jump[cell] = sympy.S(value)
        return cell

    def _of_signals(self, output: int, x: sympy.Expr, stat: str) -> sympy.Expr:
        tally = self.form.tallies.setdefault(output, {})
        if output not in self.counts:
            self.counts[output] = self._cell()
        count = self.counts[output]
        tally[count] = count + 1
        if stat == "rate":
            return count / self.span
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
        noise = self.noise if self.noise and self.noise.reaches(expr) else None
        is_literal = is_condition or stat in ("min", "max") or noise is not None

        def smooth(formula: sympy.Expr) -> sympy.Expr:
            return self.switches.rewrite(formula, name, self.member.number, is_literal)

        def integral(formula: sympy.Expr) -> sympy.Expr:
            """The steps of noise measure the time in which that is on, and the flow the rest."""
            if noise is None:
                return self._integral(formula)
            total = noise.integral(formula)
            return total - self._cell(total) + self._integral(smooth(noise.while_calm(formula)))

        expr = expr if noise else smooth(expr)
        if stat in ("min", "max"):
            sign, best_of = (1, Least) if stat == "min" else (-1, Most)
            if noise is None:
                return self._extreme(name, expr, best_of, sign)
            least = noise.minimum(sign * expr)
            self.reset.jump[least] = self.form.states[least]
            return best_of(sign * least, self._extreme(name, smooth(expr), best_of, sign))
        if stat == "variance":
            deviation = expr - self._cell(expr)  # keeps the two moments from cancelling
            return integral(deviation**2) / self.span - (integral(deviation) / self.span) ** 2
        return integral(expr) / (self.span if stat == "mean" else 1)

    def _integral(self, expr: sympy.Expr) -> sympy.Expr:
        """From the end of the warm-up. Where only jumps change `expr`, they add it up."""
        form = self.form
        if form.moves(expr) or self.switches.may_slide(expr):
            total = form.cell()
            form.flow(total, expr)
            form.purposes[total] = "the formula of a measure", self.member.number
            return total - self._cell(total)
        total, since = self._cell(), self._cell(ELAPSED)
        so_far = total + sympy.Piecewise((expr * (ELAPSED - since), since < ELAPSED), (0, True))
        form.joint_jumps.append((expr.free_symbols, {total: so_far, since: ELAPSED}))
        return so_far

    def _extreme(self, name: str, expr: sympy.Expr, best_of: type[Leaf], sign: int) -> sympy.Expr:
        """A value that is held for no time, between two jumps of one instant, does not count."""
        form = self.form
        best, since, first = self._cell(sign * 1e308), self._cell(ELAPSED), form.cell()
        so_far = best_of(best, first, expr)
        update = {best: sympy.Piecewise((so_far, since < ELAPSED), (best, True)), since: ELAPSED}
        stable = stabilised(expr)  # or the parts of its slope might overflow
        slope = form.derivative(stable)
        form.joint_jumps.append((expr.free_symbols | slope.free_symbols, update))
        if self.switches.surfaces.read_by(expr, literally=True):  # which have to settle first
            is_old = self._cell(1)
            form.states[is_old] = update[is_old] = sympy.S.One
            renewal = {first: expr, is_old: sympy.S.Zero}
            form.rules.insert(0, self.reset.internal(condition=is_old > 0, jump=renewal))
        else:
            form.upkeep.append(Assign(first, expr))
            self.reset.actions.append(Assign(first, expr))
        if find(stable, is_partial) or stable.has(sympy.exp):
            slope = self._trend(stable, MOST_CHOICES)
        if form.moves(slope):
            turn = self.switches.rewrite(slope, name, self.member.number, True), sign
            form.rules.append(self.reset.internal(crossing=turn, jump={best: so_far}))
            form.rules[-1].label = name
        return so_far

    def _trend(self, expr: sympy.Expr, choices: int) -> sympy.Expr:
        """What has the sign of its slope, even where that is infinite, 0 / 0 or underflows."""
        choice = next((x for x in sympy.preorder_traversal(expr) if x.is_Piecewise), None)
        if choice is not None and choices:
            faces = ((expr.xreplace({choice: value}), holds) for value, holds in choice.args)
            return sympy.Piecewise(*((self._trend(x, choices - 1), holds) for x, holds in faces))
        if expr.has(sympy.nan, sympy.zoo):
            return sympy.S.Zero
        signs = []
        for factor in sympy.Mul.make_args(sympy.together(self.form.derivative(expr))):
            base, power = factor.as_base_exp()
            if power.is_Integer and power < 0:
                signs.append(base if power.is_odd and not base.is_nonnegative else 1)
            elif not (is_root(factor) or isinstance(factor, sympy.exp)):
                signs.append(factor)
        return sympy.Mul(*signs)

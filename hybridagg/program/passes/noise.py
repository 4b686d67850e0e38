"""Itô diffusion, as rules that plan a step, end it, or cut it short.

While noise is on, the states that it reaches do not flow. Their cells hold, a plan draws the whole
next step, and their paths are formulas of time and of that plan. Whatever wakes the aggregate
inside the step first brings the cells to those formulas. The rest of the plan is then dropped,
which no law can tell. `diffusion` has the step, and `bridges` what it meets.
"""

from __future__ import annotations

from collections.abc import Callable

import sympy

from ...model.symbols import ModelSymbol, New, t
from ...model.sympy_internals import Boolean
from ..form.actions import SetDue
from ..form.conditions import canonical
from ..form.form import SETTLING, Form, Rule
from ..form.leaves import DT, ELAPSED, NOISE_TOL, T0, Either, Fraction, Leaf
from ..form.operations import Ratio, Whole
from ..form.parts import by_text, reach, symbols_in
from ..form.steps import Chance, Least, Most, Spend, UnseenUntil, below, root
from .bridges import FAR, Boundary, Encounter, Gauge, lowest
from .diffusion import ZERO, NoiseStep, Point, clipped, probe
from .member import Participant
from .switches import Switches

FIRST_GAP = 2.0**-6
"""A model may have no scale of time. Then the steps follow the time since a noisy state last
jumped, and the gap before that, which is this at the start."""
Update = Callable[[Point, sympy.Expr], sympy.Expr]
"""The value of a measure's cell, given the point after a share of the step."""


class Noise:
    """Making it takes the states out of the flow. `finish` follows the measures."""

    def __init__(self, form: Form, switches: Switches) -> None:
        self.form, self.switches = form, switches
        self.active = sympy.Or(*(each.active for each in form.noise.values()))
        self.states = reach(
            form.noise, lambda x: [y for y, f in form.rates.items() if x in symbols_in(f)]
        )
        self.boundaries: dict[sympy.Expr, Boundary] = {}
        self.integrals: Point = {}
        self.minima: Point = {}
        self.drifts = {x: self._own(f) for x, f in form.rates.items() if x in self.states}
        for x, each in form.noise.items():
            self.drifts[x] += self._own(each.drift)
        self.sigmas = {
            x: {w: self._own(sigma) for w, sigma in each.sigmas.items()}
            for x, each in form.noise.items()
        }
        sigmas = (sigma for each in self.sigmas.values() for sigma in each.values())
        self.motion = sympy.Tuple(*self.drifts.values(), *sigmas)
        poles = [each.base for each in self.motion.atoms(sympy.Pow) if each.exp.is_negative]
        for base in by_text([*poles, *(each.args[0] for each in self.motion.atoms(sympy.log))]):
            if self.reaches(base) and not base.is_positive:
                self._boundary(base, sympy.true)
        self.jumped, self.gap = form.cell(), form.cell(FIRST_GAP)
        age = ELAPSED - self.jumped
        gap = Either(below(0, age), Most(age, self.gap / 2), self.gap)
        for rule in [rule for rule in form.rules if not rule.settles]:
            self._watch(rule)
            if not rule.writes.isdisjoint(form.noise):
                rule.jump |= {self.jumped: ELAPSED, self.gap: gap}
        form.rates |= {x: self.while_calm(form.rates[x]) for x in self.drifts}

    def reaches(self, formula: sympy.Basic) -> bool:
        return not self.states.isdisjoint(formula.free_symbols)

    def while_calm(self, formula: sympy.Expr) -> sympy.Expr:
        return sympy.Piecewise((0, self.active), (formula, True))

    def integral(self, formula: sympy.Expr) -> ModelSymbol:
        """A cell that adds it up while noise is on."""
        self.integrals[total := self.form.cell()] = self._own(formula)
        return total

    def minimum(self, formula: sympy.Expr) -> ModelSymbol:
        """A cell that keeps its least value while noise is on."""
        self.minima[least := self.form.cell(1e308)] = self._own(formula)
        return least

    def _own(self, formula: sympy.Basic) -> sympy.Basic:
        """The switches that noise does not reach become events as ever, which cut a step short."""
        if not self.form.moves(formula) or not formula.args:
            return formula
        if self.reaches(formula) or not isinstance(formula, sympy.Expr | Boolean):
            return clipped(formula.func(*map(self._own, formula.args)))
        if isinstance(formula, Boolean):
            return self._own(sympy.Piecewise((1, formula), (0, True))) > 0
        return self.switches.rewrite(formula, "noise", 0, True, self.active)

    def _boundary(self, residual: sympy.Expr, gate: Boolean) -> tuple[Boundary, int]:
        """And -1 if its residual has the other sign."""
        key, sign = canonical(residual)
        boundary = self.boundaries.setdefault(key, Boundary(residual))
        boundary.gate |= gate
        return boundary, sign * canonical(boundary.residual)[1]

    def _avoid(self, formula: sympy.Basic, gate: Boolean) -> bool:
        """Note the surfaces at which it jumps, and return whether there are any."""
        found = [each.lhs - each.rhs for each in formula.atoms(sympy.Rel)]
        found += [each.args[0] for each in formula.atoms(sympy.sign, sympy.Heaviside)]
        whole = [each.args[0] for each in formula.atoms(sympy.floor, sympy.ceiling, sympy.frac)]
        whole += [each.args[0] / each.args[1] for each in formula.atoms(sympy.Mod)]
        found = [*filter(self.reaches, [*found, *(sympy.sin(sympy.pi * u) for u in whole)])]
        for residual in by_text(found):
            self._boundary(residual, gate)
        return bool(found)

    def _watch(self, rule: Rule) -> None:
        if rule.crossing is not None:
            residual = self._as_met(rule.crossing[0], rule.urgent, 1)
            rule.crossing = residual, rule.crossing[1]
        if self.reaches(rule.urgent):
            rule.urgent = self._watched(rule, rule.urgent, sympy.true)

    def _watched(self, rule: Rule, condition: Boolean, gate: Boolean) -> Boolean:
        if not self.reaches(condition):
            return condition
        if not isinstance(condition, sympy.Rel):
            gate &= self.form.split(condition)[0]
            return condition.func(*(self._watched(rule, part, gate) for part in condition.args))
        residual, op = condition.lhs - condition.rhs, condition.rel_op
        met = self._as_met(residual, gate, 0 if op == "==" else 1)
        if met != residual and op[0] in "<>" and self._may_be_wall(rule, residual):
            boundary, sign = self._boundary(residual, gate)
            boundary.walls.append((rule, sign if op[0] == "<" else -sign))
        return condition.func(met, 0, evaluate=False)

    def _as_met(self, residual: sympy.Expr, gate: Boolean, beyond: int) -> sympy.Expr:
        """Where a step has ended on its boundary, it counts as `beyond` that by so much."""
        if not self.reaches(residual) or self._avoid(residual, gate):
            return residual
        boundary, sign = self._boundary(residual, gate)
        met = boundary.met = boundary.met or self.form.cell()
        return residual * (1 - met**2) + beyond * sign * met

    def _may_be_wall(self, rule: Rule, residual: sympy.Expr) -> bool:
        """Whether the rule moves a noisy state, and changes nothing else that bears on that."""
        moved = rule.jump.keys() & self.sigmas.keys() & residual.free_symbols
        moving = self.form.split(rule.urgent)[1]
        if not moved or moving.has(sympy.And) or any(rule.jump[x].has(Leaf) for x in moved):
            return False
        motion = [f for x in moved for f in (self.drifts[x], *self.sigmas[x].values())]
        read = sympy.Tuple(rule.urgent, self.active, *motion).free_symbols
        return read.isdisjoint(rule.writes - self.sigmas.keys())

    def finish(self, members: list[Participant]) -> list[Rule]:
        """Returns the rules that must go before all others: until they fire, cells are behind."""
        form, boundaries = self.form, list(self.boundaries.values())
        step = self.step = NoiseStep(form, self.drifts, self.sigmas)
        self.encounter = Encounter(
            step, boundaries, bool(self.integrals) or self.states > {*self.sigmas}
        )
        self.planned, self.due, self.timer = form.cell(), form.cell(), form.timer()
        self.updates: dict[ModelSymbol, Update] = {}
        self._add_plan()
        watched = [formula for each in boundaries for formula in (each.residual, each.gate)]
        read = sympy.Tuple(self.motion, self.active, *self.states, *watched, *self.minima)
        read += (*self.integrals.values(), *self.minima.values())
        upstream = (f for x, f in form.rates.items() if x not in self.states)
        cells = sympy.Tuple(*read, *upstream).free_symbols
        form.joint_jumps.append((cells, {self.planned: ZERO}))
        self._show(members)
        return self._ends()

    def _add_plan(self) -> None:
        """Try steps until one is short enough, and go on for as long as nothing can see them."""
        form, step, code = self.form, self.step, self.step.code
        wanted, horizon, going = form.cell(FAR), form.cell(), form.cell()
        age = Whole(step.since - self.jumped)
        longest = Either(below(DT, FAR), DT, age + self.gap)
        if self.integrals:  # a measured formula may change on any scale
            longest = Least(longest, step.fine * age + 2 * NOISE_TOL * self.gap)
        error, trial = self._error(step.h / Least(DT, age + self.gap)), code.actions
        code.actions = []
        for x, start in step.start.items():
            code.set(start, x)
        code.set(step.since, ELAPSED)
        code.set(step.fine, root(NOISE_TOL))
        code.actions.append(SetDue(self.timer))
        code.set(horizon, UnseenUntil() if self._may_run_ahead() else 0)
        code.set(going, 1)
        with code.only_if(below(0, going), repeats=True):
            shortest = 1e-15 * step.since + 1e-300
            code.set(step.h, Most(Least(wanted, longest), shortest))
            code.actions += trial
            is_fit = sympy.Le(error, 1, evaluate=False)
            with code.only_if(below(Either(is_fit, error, 0), 0.25)):
                code.set(wanted, step.h * Most(0.05, 0.5 / Most(error, 0.125)))  # 0.05 for NaN
            with code.only_if(is_fit | ~below(shortest, step.h)):
                self._take(going, is_fit & below(self.due, horizon))
        if not self.integrals:
            self.encounter.prepare_inside()
        code.actions.append(SetDue(self.timer, self.due))
        mark = code.variable(word := Fraction(step.word()))
        is_forked = sympy.Eq(self.planned, 1) & sympy.Ne(mark, word, evaluate=False)
        drop = Rule("noise", condition=is_forked, jump={self.planned: ZERO}, priority=-SETTLING)
        waits = self.active & sympy.Eq(self.planned, 0)
        plan = Rule("noise", condition=waits, jump={self.planned: sympy.S.One}, priority=-SETTLING)
        plan.actions = code.actions
        form.rules += [drop, plan, Rule("noise", timer=self.timer, actions=[SetDue(self.timer)])]

    def _error(self, cap: sympy.Expr) -> sympy.Expr:
        step, encounter = self.step, self.encounter
        self.gauges = {least: Gauge(step, f) for least, f in self.minima.items()}
        errors, needs = [step.drift_error], []
        for x, error in step.sigma_errors.items():
            if any(edge.x == x for edge in step.edges):  # whose law only needs a steady drift
                needs.append(Least(error, Most(step.drift_error / 16, cap) / NOISE_TOL))
            else:
                (needs if step.jumps(*self.sigmas[x].values()) else errors).append(error)
        errors += [Least(edge.error, cap / NOISE_TOL**3) for edge in step.edges]
        for least, gauge in self.gauges.items():
            if gauge.noisy:  # a new extreme is drawn as if no boundary were near
                closeness = gauge.closeness(gauge.level - least, 1)
                needs.append(Least(closeness, Most(gauge.bend, gauge.tilt, encounter.first)))
        if not (needs or self.boundaries):
            return step.code.keep(Most(*errors))
        return step.code.keep(encounter.error(Most(cap / 4, *errors), Most(0, *needs)))

    def _may_run_ahead(self) -> bool:
        """Not if anything else flows, or may still fire in the instant of the plan."""
        rules = self.form.rules
        waits = any(rule.late or t in rule.trigger_reads for rule in rules)
        return self.form.rates.keys() == self.states and not waits

    def _take(self, going: ModelSymbol, is_unseen: Boolean) -> None:
        step, encounter, code = self.step, self.encounter, self.step.code
        code.set(step.key, Fraction(step.word()))
        step.draw(encounter.tested)
        encounter.meet()
        code.actions += [action for stream in step.streams.values() for action in stream.turn()]
        if self.integrals:
            encounter.prepare_inside()
        for total, formula in self.integrals.items():
            self._add_integral(total, formula)
        for least, gauge in self.gauges.items():
            self._add_minimum(least, gauge)
        code.set(self.due, step.since + step.h * encounter.share)
        self.ends = {
            cell: update(encounter.end, encounter.share) for cell, update in self.updates.items()
        }
        is_unseen &= encounter.is_quiet()
        code.set(going, 0)
        with code.only_if(is_unseen):
            code.set(going, Spend())
            with code.only_if(below(0, going)):
                ends = {step.start[x]: end for x, end in encounter.end.items()}
                for cell, value in (self.ends | ends | {step.since: self.due}).items():
                    code.set(cell, value)

    def _after(self, formula: sympy.Expr, point: Point, share: sympy.Expr) -> sympy.Expr:
        return probe(formula, point | {t: T0 + (self.step.since + self.step.h * share)})

    def _add_integral(self, total: ModelSymbol, formula: sympy.Expr) -> None:
        """By the trapezoid rule; but by Simpson's where a boundary makes the path bulge."""
        encounter, code, share = self.encounter, self.step.code, self.encounter.share
        first, bulge = code.keep(formula.xreplace(self.step.here)), ZERO
        if encounter.sign != 0:
            bulge = code.variable(0)
            with code.only_if(below(1, encounter.first) & sympy.Ne(encounter.sign, 0)):
                middle = {x: code.keep(f) for x, f in encounter.inside(share / 2).items()}
                chord = (first + self._after(formula, encounter.end, share)) / 2
                code.set(bulge, (self._after(formula, middle, share / 2) - chord) * 2 / 3)

        def update(point: Point, u: sympy.Expr) -> sympy.Expr:
            mean = (first + self._after(formula, point, u)) / 2 + bulge * Ratio(u, share)
            return total + Whole(mean) * self.step.h * u

        self.updates[total] = update

    def _add_minimum(self, least: ModelSymbol, gauge: Gauge) -> None:
        bound = self.step.code.keep(self.encounter.bound(gauge))
        chance = Chance(self.step.key, self.step.site())

        def update(point: Point, u: sympy.Expr) -> sympy.Expr:
            last = self._after(gauge.residual, point, u)
            # A path that keeps clear of a boundary cannot have taken the lowest of its chances.
            room = Most(0, Whole(gauge.level - bound) * Whole(last - bound))
            odds = sympy.exp(-2 * Ratio(room, gauge.variance * u))
            barred = Either(below(0, self.encounter.sign), odds, 0)
            low = lowest(barred + (1 - barred) * chance, gauge.level, last, gauge.variance * u)
            return Least(least, last, Most(low, bound))

        self.updates[least] = update

    def _inside(self, now: sympy.Expr, since: sympy.Expr) -> Point:
        """The states and the measures' cells, at a time within the step."""
        u = Least(Most(Ratio(now - since, self.step.h), 0), self.encounter.share)
        point = self.encounter.inside(u)
        return point | {cell: update(point, u) for cell, update in self.updates.items()}

    def _ends(self) -> list[Rule]:
        encounter = self.encounter
        is_planned, is_over = sympy.Eq(self.planned, 1), ~below(ELAPSED, self.due)
        end = Rule("noise", condition=is_planned & is_over, jump=encounter.end | self.ends)
        cut = Rule("noise", condition=is_planned & below(self.step.since, ELAPSED))
        cut.jump = self._inside(ELAPSED, self.step.since)
        for rule in end, cut:
            rule.priority, rule.actions = SETTLING, [SetDue(self.timer)]
        for number, each in enumerate(self.boundaries.values()):
            if each.met is not None:
                end.jump[each.met] = Either(
                    sympy.Eq(encounter.nearest, number), encounter.heading, 0
                )
                self._forget(each, each.met)
        walls = {rule: None for each in self.boundaries.values() for rule, _ in each.walls}
        for rule in walls:
            self._read_beyond(rule)
        return [end, cut]

    def _forget(self, boundary: Boundary, met: ModelSymbol) -> None:
        """The path no longer heads across once a jump has changed that, or the noise is off."""
        cells = boundary.residual.free_symbols
        if cells.isdisjoint(self.sigmas):
            cells = cells.union(*(self.drifts[x].free_symbols for x in cells & self.states))
        self.form.joint_jumps.append((cells, {met: ZERO}))
        if self.active != sympy.true:
            is_calm = ~self.active & sympy.Ne(met, 0)
            self.form.rules.append(
                Rule("noise", condition=is_calm, jump={met: ZERO}, priority=-SETTLING)
            )

    def _read_beyond(self, rule: Rule) -> None:
        """A wall leaves alone a state that it has pushed, and reads it as far in as it went.

        So `jump={x: 0, lost: lost - x}` adds up the pushes.
        """
        encounter = self.encounter
        own = [each for each in self.boundaries.values() if rule in dict(each.walls)]
        is_pushed = sympy.Or(*(sympy.Ne(each.met, 0) for each in own)) & below(encounter.sign, 0)
        moved = rule.jump.keys() & self.sigmas.keys()
        places = {x: encounter.deepest(x) for x in moved}
        beyond = {x: Either(is_pushed, place, x) for x, place in places.items()}
        beyond |= {new: new for value in rule.sent for new in value.atoms(New)}
        rule.emit = {
            k: tuple(v.xreplace(beyond) for v in values) for k, values in rule.emit.items()
        }
        held = {x for x in moved if any(each.residual.has(x) for each in own)}
        held |= {self.jumped, self.gap}
        rule.jump = {
            x: Either(is_pushed, x, value) if x in held else value.xreplace(beyond)
            for x, value in rule.jump.items()
        }

    def _show(self, members: list[Participant]) -> None:
        """Results read the states, and all that is made of them, on the planned path."""
        form, step, is_planned = self.form, self.step, sympy.Eq(self.planned, 1)

        def paths(now: sympy.Expr, since: sympy.Expr, due: sympy.Expr) -> Point:
            ends = self.encounter.end | self.ends
            return {
                x: Either(is_planned, Either(below(now, due), value, ends[x]), x)
                for x, value in self._inside(now, since).items()
            }

        since, due = form.cell(), form.cell()
        step.code.set(since, T0 + step.since)  # the last actions of the plan
        step.code.set(due, T0 + self.due)
        by_time, by_elapsed = paths(t, since, due), paths(ELAPSED, step.since, self.due)
        for member in members:
            own = {x.name: member.own[x] for x in member.aggregate.states}
            named = {name: x for name, x in own.items() if x in self.states} | member.definitions
            member.definitions = {name: f.xreplace(by_time) for name, f in named.items()}
            member.measures = {name: f.xreplace(by_elapsed) for name, f in member.measures.items()}
            form.recorded.update(*(f.free_symbols for f in member.definitions.values()))

"""Itô diffusion, as a jump on a grid of times.

The drift is stepped by Heun's method and the noise by Euler and Maruyama's. Between two points
the path is a Brownian bridge, which may reach a boundary that neither point is beyond.
"""

from __future__ import annotations

from typing import Any

import sympy

from ..model.symbols import ModelSymbol, t
from .conditions import comparisons
from .form import FIRST, Action, Diffusion, Form, Rule, Stream
from .timers import disarm, is_due
from .translate import Clip, Code, Ratio, Whole, is_root

DT = Code("world.dt")


def lower_noise(form: Form) -> None:
    # A step may end just below zero where the process itself cannot, as in sqrt(x) dW.
    for x, (active, drift, sigmas) in form.noise.items():
        form.noise[x] = Diffusion(
            active, _clipped(drift), {w: _clipped(each) for w, each in sigmas.items()}
        )
    timer = form.timer()
    rearm = Action(Code(f"set_delay(world, a, {timer}, world.dt, world.dt_low)"))
    opening = form.timer()  # the default dt is chosen from the initial state, so after the start
    form.start.append(Action(Code(f"{opening}.due = 0.0")))
    form.rules.append(
        Rule("noise", condition=is_due(opening), actions=[Action(disarm(opening)), rearm])
    )
    tick = Rule("noise", condition=is_due(timer), actions=[rearm], priority=FIRST)
    kicks = {}
    for member, name in sorted({source for each in form.noise.values() for source in each.sigmas}):
        stream = Stream(form, member, f"noise.{name}")
        kicks[member, name] = Whole(sympy.sqrt(DT) * Code(f"gauss({stream.word(0)})"))
        tick.actions += stream.turn()

    earlier = {t: t - DT}
    shaken = {
        x: x + sympy.Add(*(sigma * kicks[source] for source, sigma in each.sigmas.items()))
        for x, each in form.noise.items()
    }
    drifts = {x: each.drift.xreplace(earlier) for x, each in form.noise.items()}
    guess = {x: Whole(shaken[x] + drifts[x] * DT) for x in form.noise}
    ends = {
        x: Whole(shaken[x] + (drifts[x] + each.drift.xreplace(guess)) * DT / 2)
        for x, each in form.noise.items()
    }
    tick.jump = dict(ends)
    for rule in list(form.rules):
        if rule.input is None:
            _Bridge(form, tick, rule, ends).test()
    form.rules.append(tick)


def _clipped(formula: sympy.Expr) -> sympy.Expr:
    return formula.replace(is_root, lambda root: Clip(root.base) ** root.exp)


class _Bridge:
    """Makes one rule fire if the path met its boundary within the step."""

    def __init__(self, form: Form, tick: Rule, rule: Rule, ends: dict[ModelSymbol, Any]) -> None:
        self.form, self.tick, self.rule, self.ends = form, tick, rule, ends
        self.stream = Stream(form, rule.member, f"bridge.{rule.label}")

    def test(self) -> None:
        if self.rule.crossing is not None:
            self._test_crossing(self.rule.crossing[0])
        else:
            for site, atom in enumerate(dict.fromkeys(comparisons(self.rule.urgent))):
                if atom.rel_op != "!=" and self._is_noisy(atom):
                    self._test_comparison(atom, site)
        self.tick.actions += [each for each in self.stream.turn() if each not in self.tick.actions]

    def _is_noisy(self, formula: sympy.Basic) -> bool:
        return not formula.free_symbols.isdisjoint(self.form.noise)

    def _bridge(
        self, residual: sympy.Expr, site: int
    ) -> tuple[Any, Any, Any, dict[ModelSymbol, Any]]:
        """The residual at its ends, a way to ask about the path, and the shortest way to zero."""
        noise = self.form.noise
        slopes = {x: residual.diff(x) for x in noise if residual.has(x)}
        sources = sorted({source for x in slopes for source in noise[x].sigmas})
        exposure = {
            w: sympy.Add(*(slope * noise[x].sigmas.get(w, 0) for x, slope in slopes.items()))
            for w in sources
        }
        variance = sympy.Add(*(each**2 for each in exposure.values()))
        before, after = Whole(residual), Whole(residual.xreplace(self.ends))

        def ask(function: str) -> Code:
            return Code(
                f"{function}({self.stream.word(site)}, {{}}, {{}}, {{}})",
                before,
                after,
                variance * DT,
            )

        ways = {
            x: Ratio(sympy.Add(*(each.sigmas.get(w, 0) * exposure[w] for w in sources)), variance)
            for x, each in noise.items()
        }
        return before, after, ask, {x: way for x, way in ways.items() if not way.is_zero}

    def _test_comparison(self, atom: sympy.Rel, site: int) -> None:
        """The state is put on the boundary, as it was when it met it, and a flag fires the rule.

        A rule that only holds the state on its boundary is a reflecting wall. The step is then
        pushed back by as far as its path went in, which is exact.
        """
        rule, tick = self.rule, self.tick
        residual = atom.rhs - atom.lhs if atom.rel_op.startswith(">") else atom.lhs - atom.rhs
        before, after, ask, ways = self._bridge(residual, site)
        others = {each: each.xreplace(self.ends) for each in comparisons(rule.urgent)}
        decisive = rule.urgent.xreplace(others | {atom: sympy.true})
        flag = self.form.cell()
        keeps_going = (rule.jump.keys() - ways.keys()).isdisjoint(rule.urgent.free_symbols)
        if keeps_going and atom.rel_op != "==" and residual.xreplace(rule.jump).expand().is_zero:
            excess = ask("bridge_minimum")
            hit = decisive & sympy.Lt(excess, 0, evaluate=False)
            for x in rule.jump.keys() & ways:
                rule.jump[x] = sympy.Piecewise((x, sympy.Eq(flag, 1)), (rule.jump[x], True))
        else:
            outside = sympy.true if atom.rel_op == "==" else sympy.Ge(before, 0, evaluate=False)
            excess, hit = (
                after,
                sympy.And(decisive, outside, sympy.Eq(ask("bridge_met"), 1, evaluate=False)),
            )
        tick.jump[flag] = sympy.Piecewise((1, hit), (0, True), evaluate=False)
        for x, way in ways.items():
            tick.jump[x] = sympy.Piecewise(
                (self.ends[x] - excess * way, hit), (tick.jump[x], True), evaluate=False
            )
        rule.urgent = rule.urgent.xreplace({atom: atom | sympy.Eq(flag, 1)})
        for other in self.form.rules:
            if other is rule or not other.writes.isdisjoint(rule.urgent.free_symbols):
                other.jump[flag] = sympy.S.Zero

    def _test_crossing(self, residual: sympy.Expr) -> None:
        """A path that went across and came back has crossed, whichever way the rule asks for."""
        if not self._is_noisy(residual) or self.rule.event < 0:
            return
        before, after, ask, _ = self._bridge(residual, 0)
        met = sympy.Eq(ask("bridge_met"), 1, evaluate=False)
        hit = sympy.And(self.rule.urgent, sympy.Gt(before * after, 0, evaluate=False), met)
        flag = self.form.cell()
        self.tick.jump[flag] = sympy.Piecewise((1, hit), (0, True), evaluate=False)
        twin = self.rule.copy(crossing=None, condition=self.rule.condition & sympy.Eq(flag, 1))
        passed = self.rule.internal(condition=sympy.Eq(flag, 1))
        twin.jump[flag] = passed.jump[flag] = sympy.S.Zero
        place = self.form.rules.index(self.rule)
        self.form.rules[place:place] = [twin, passed]

"""Between two points of the grid, a noisy path may meet a boundary that neither point is beyond.

The path is a Brownian bridge, and the farthest that it goes toward each boundary is drawn from its
law. A step then takes two rules. The tick works out, in scratch cells, where the step would end and
what it meets on the way. The move ends it on the first boundary, and flags the rules that are due.
Internal rules are left out, since they must not disturb the path.
"""

from __future__ import annotations

import sympy

from ...model.symbols import ModelSymbol, New, t
from ...model.sympy_internals import Boolean
from ..form.actions import (
    Assign,
)
from ..form.draws import Stream
from ..form.form import FIRST, Form, Rule
from ..form.leaves import (
    DT,
    BridgeMinimum,
    Clamp,
    Either,
)
from ..form.operations import Ratio
from .regions import Region, Regions

NEVER = 2
"""A `share` of the path that is beyond its end."""
REFINEMENTS = 8
"""Steps of false position toward a curved boundary. At a sound `dt`, each gains a digit."""

Point = dict[ModelSymbol, sympy.Expr]


def add_bridges(form: Form, tick: Rule) -> None:
    """`tick` jumps to the end of a free step."""
    events = [rule for rule in form.rules if rule.event >= 0 and _trigger(rule).has(*form.noise)]
    if not events:
        return
    step = _Step(form, tick)
    found = {rule: step.boundaries(rule) for rule in events}
    stops = [each for rule in events if rule.crossing is None for each in found[rule]]
    for boundary in stops:
        step.stop_at(boundary)
    for rule, boundaries in found.items():
        if boundaries:
            (_flag_when if rule.crossing is None else _flag_crossing)(step, rule, boundaries)
    tick.actions += [action for stream in step.streams.values() for action in stream.turn()]
    form.rules.append(step.move)


def _trigger(rule: Rule) -> Boolean:
    if rule.crossing is None:
        return rule.urgent
    return rule.urgent & sympy.Eq(rule.crossing[0], 0, evaluate=False)


def _choice(
    condition: Boolean, chosen: sympy.Expr | float, otherwise: sympy.Expr | float
) -> sympy.Expr:
    return sympy.Piecewise((chosen, condition), (otherwise, True), evaluate=False)


class _Step:
    def __init__(self, form: Form, tick: Rule) -> None:
        self.form, self.tick = form, tick
        self.ends = {x: form.cell() for x in form.noise}
        self.soonest = {x: form.cell() for x in form.noise}
        """The `share` of the first boundary that moves each state."""
        self.streams: dict[tuple[int, str], Stream] = {}
        ready = form.cell()
        tick.jump = {self.ends[x]: end for x, end in tick.jump.items()} | {ready: sympy.S.One}
        tick.jump |= dict.fromkeys(self.soonest.values(), sympy.S.One)
        self.move = Rule("noise", condition=sympy.Eq(ready, 1), priority=FIRST)
        self.move.jump = self.ends | {ready: sympy.S.Zero}

    def assign(
        self, cell: ModelSymbol, value: sympy.Expr | float, condition: Boolean = sympy.true
    ) -> ModelSymbol:
        self.tick.actions.append(Assign(cell, sympy.S(value), condition=condition))
        return cell

    def keep(self, value: sympy.Expr, condition: Boolean) -> sympy.Expr:
        """`value`, computed once and only under `condition`."""
        return value if value.is_Atom else self.assign(self.form.cell(), value, condition)

    def stream(self, sources: list[tuple[int, str]]) -> Stream:
        """Boundaries that the same sources shake are met by one path, so they share its draws."""
        label = sources[0][0], "bridge." + "+".join(name for _, name in sources)
        return self.streams.setdefault(label, Stream(self.form, *label))

    def boundaries(self, rule: Rule) -> list[_Boundary]:
        steady, moving = self.form.split(_trigger(rule))
        regions = Regions(moving, self.form.noise)
        return [_Boundary(self, rule, steady, regions, region) for region in regions.names]

    def stop_at(self, boundary: _Boundary) -> None:
        for x, value in boundary.outcome.items():
            soonest = self.soonest[x]
            self.assign(soonest, boundary.share, boundary.share < soonest)
            self.move.jump[x] = _choice(boundary.is_first, value, self.move.jump[x])


class _Boundary:
    """The path's way to one region. It is measured by a `level`, which is linear in the states.

    The level is the residual at the start of the step, and all the way if the boundary is flat.
    """

    def __init__(
        self, step: _Step, rule: Rule, steady: Boolean, regions: Regions, region: Region
    ) -> None:
        self.step, self.rule, self.residual = step, rule, region.residual
        self.states = [x for x in step.form.noise if self.residual.has(x)]
        self.is_flat = self.residual.is_polynomial(*self.states) and not any(
            self.residual.diff(x).has(*self.states) for x in self.states
        )
        self.before = step.keep(self.residual, steady)
        self.slopes = {x: step.keep(self._slope(x), steady) for x in self.states}
        self.after = self.before + sum(k * (step.ends[x] - x) for x, k in self.slopes.items())
        self._draw_path(steady)
        self.is_wall = not any(map(region.faces, regions.names)) and self._holds_state()

        # A path that starts on the boundary has not met it anew, but a wall holds it all the same.
        margin = 0 if self.is_wall else 1e-9 * (self.before - self.least)
        outside = (sympy.Ge if self.is_wall else sympy.Gt)(self.before, margin, evaluate=False)
        met = steady & outside & (self.depth < 0)
        level = sympy.S.Zero if self.is_flat else self._root(met)
        place = self._point(level) | self._threshold()
        # Even a number goes in a cell, or SymPy would work out log(x) at a boundary x = 0.
        place = {x: step.assign(step.form.cell(), value, met) for x, value in place.items()}
        self.outcome = self._push(place, met) if self.is_wall else place
        """Where the step ends if this boundary is its first."""
        self.share = step.assign(step.form.cell(), NEVER)
        """How much of the way to its farthest point the path has gone when the rule is due."""
        due = regions.on_boundary(region, step.ends | place | {t: t - DT / 2})
        share = Ratio(self.before - level, self.before - self.least)
        step.assign(self.share, Either(due, share, NEVER), met)
        self.is_first = sympy.And(*(self.share <= step.soonest[x] for x in self.outcome))

    def _slope(self, x: ModelSymbol) -> sympy.Expr:
        """Along a chord where the boundary is curved, since it may have no derivative."""
        if self.is_flat:
            return self.residual.diff(x)
        end = self.step.ends[x]
        return Ratio(self.residual.xreplace({x: end}) - self.before, end - x)

    def _draw_path(self, steady: Boolean) -> None:
        """Find the `least` level, the residual there, and the `ways` that states move with it."""
        step, noise = self.step, self.step.form.noise
        sources = sorted({source for x in self.states for source in noise[x].sigmas})
        exposure = {
            w: step.keep(sum(k * noise[x].sigmas.get(w, 0) for x, k in self.slopes.items()), steady)
            for w in sources
        }
        variance = sum(each**2 for each in exposure.values())
        self.ways = {
            x: Ratio(sum(each.sigmas.get(w, 0) * exposure[w] for w in sources), variance)
            for x, each in noise.items()
            if not each.sigmas.keys().isdisjoint(sources)
        }
        if len(self.states) == 1:  # this holds even where the noise vanishes
            self.ways |= {x: Ratio(1, k) for x, k in self.slopes.items()}
        low, high = map(step.stream(sources).word, (0, 1))
        word = Either(sympy.Gt(sum(exposure.values()), 0, evaluate=False), low, high)
        least = BridgeMinimum(word, self.before, self.after, variance * DT)
        self.least = step.keep(least, steady)
        self.depth = step.keep(self._residual_at(self.least), steady)

    def _point(self, level: sympy.Expr) -> Point:
        return {x: self.step.ends[x] + (level - self.after) * way for x, way in self.ways.items()}

    def _residual_at(self, level: sympy.Expr) -> sympy.Expr:
        return level if self.is_flat else self.residual.xreplace(self._point(level))

    def _root(self, met: Boolean) -> sympy.Expr:
        """The level of a curved boundary."""
        level = self.step.assign(self.step.form.cell(), self.before, met)
        part = Ratio(self.depth, self.depth - self._residual_at(level))
        better = self.least + (level - self.least) * part
        for _ in range(REFINEMENTS):
            within = Clamp(better, self.least, self.before)
            self.step.assign(level, within, met)
        return level

    def _threshold(self) -> Point:
        """The value at which one state alone meets a flat boundary, free of rounding."""
        if not self.is_flat or len(self.states) > 1:
            return {}
        (x,) = self.states
        return {x: Ratio(-self.residual.xreplace({x: sympy.S.Zero}), self.residual.diff(x))}

    def _holds_state(self) -> bool:
        """Whether the rule only keeps the state from passing, and so is a reflecting wall."""
        rule, noise = self.rule, self.step.form.noise
        if rule.crossing is not None or rule.jump.keys().isdisjoint(self.states):
            return False
        changed = rule.jump.keys() - noise.keys()
        motion = [f for x in self.states for f in (noise[x].drift, *noise[x].sigmas.values())]
        if any(formula.has(*changed) for formula in [rule.urgent, *motion]):
            return False
        jumped = self.residual.xreplace(rule.jump)
        return bool(jumped.xreplace(self._threshold()).expand().is_zero)

    def _push(self, place: Point, met: Boolean) -> Point:
        """A wall pushes the step back by as far as its path went in, which is exact."""
        step, jump = self.step, self.rule.jump
        farthest = self._point(self.least)
        self.farthest = {x: step.keep(farthest[x], met) for x in self.states}
        if len(self.states) > 1:  # the jump tells in which direction
            place = {x: jump[x].xreplace(step.ends | self.farthest) for x in jump}
        return {
            x: step.keep(step.ends[x] + (place[x] - self.farthest[x]), met)
            for x in self.states
            if x in jump
        }


def _flag_when(step: _Step, rule: Rule, boundaries: list[_Boundary]) -> None:
    """The flag fires the rule, unless another first changes what its condition reads."""
    form = step.form
    flag = form.cell()
    step.move.jump[flag] = _choice(sympy.Or(*(each.is_first for each in boundaries)), 1, 0)
    marks = [flag, *_read_beyond_walls(step, rule, [each for each in boundaries if each.is_wall])]
    for other in form.rules:
        if other is rule or not other.writes.isdisjoint(rule.urgent.free_symbols):
            other.jump |= dict.fromkeys(marks, sympy.S.Zero)
    steady, moving = form.split(rule.urgent)
    rule.urgent = steady & (moving | sympy.Eq(flag, 1))


def _read_beyond_walls(step: _Step, rule: Rule, walls: list[_Boundary]) -> list[ModelSymbol]:
    """The rule leaves a state that was pushed alone, and reads it where it would have got to.

    So `jump={x: 0, lost: lost - x}` adds up the pushes. Returns the cells of the differences.
    """
    offsets = {x: step.form.cell() for x in step.ends if any(x in each.outcome for each in walls)}
    for wall in walls:
        for x, value in wall.outcome.items():
            otherwise = step.move.jump.get(offsets[x], 0)
            step.move.jump[offsets[x]] = _choice(wall.is_first, wall.farthest[x] - value, otherwise)
    beyond = {x: x + offset for x, offset in offsets.items()}
    beyond |= {new: new for values in rule.emit.values() for v in values for new in v.atoms(New)}
    rule.emit = {k: tuple(v.xreplace(beyond) for v in values) for k, values in rule.emit.items()}
    rule.jump = {
        x: _choice(sympy.Eq(offsets[x], 0), value, x) if x in offsets else value.xreplace(beyond)
        for x, value in rule.jump.items()
    }
    return list(offsets.values())


def _flag_crossing(step: _Step, rule: Rule, boundaries: list[_Boundary]) -> None:
    """A path that went across and came back has crossed, whichever way the rule asks for."""
    assert rule.crossing is not None
    form, residual = step.form, rule.crossing[0]
    flag, met = form.cell(), sympy.Or(*(each.is_first for each in boundaries))
    after = residual.xreplace({x: step.move.jump[x] for x in form.noise})
    came_back = Either(sympy.Ge(residual * after, 0, evaluate=False), 1, 0)
    step.move.jump[flag] = _choice(met, came_back, 0)
    twin = rule.copy(crossing=None, condition=rule.condition & sympy.Eq(flag, 1))
    passed = rule.internal(condition=sympy.Eq(flag, 1))
    twin.jump[flag] = passed.jump[flag] = sympy.S.Zero
    place = form.rules.index(rule)
    form.rules[place:place] = [twin, passed]

"""What a noisy path meets inside a step.

The step is kept so short that only the nearest boundary is within its reach, and that this one is
nearly flat. The distance to it is then a Brownian bridge, whose least value, time of first passage
and course until then all have known laws.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import sympy

from ...model.symbols import ModelSymbol, t
from ...model.sympy_internals import Boolean
from ..form.form import Rule
from ..form.leaves import NOISE_TOL, Either
from ..form.operations import Ratio, Whole
from ..form.primitives import Snapped
from ..form.steps import Bridge, Chance, Least, Most, Number, Passage, Size, below, dot, root
from .diffusion import REACH, ZERO, NoiseStep, Point, probe

FAR = 1e100
"""Stands for infinity, and can still be squared."""
UNLIKELY = 15
"""A bridge meets zero with the chance exp(-2 ab / variance), where a and b are its ends. Beyond
this ratio that is under 1e-13, and the logarithm can be spared."""
REFINEMENTS = 12
"""Of a point on a curved boundary, by the secant method."""


@dataclass
class Boundary:
    """The zeros of a residual, which matter while `gate` holds."""

    residual: sympy.Expr
    gate: Boolean = sympy.false
    met: ModelSymbol | None = None
    """The side for which the path heads, once a step has ended here. Without this cell the
    boundary is a switch or a pole: no step ends on it, and those near to it are short."""
    walls: list[tuple[Rule, int]] = field(default_factory=list)
    """Rules that may do no more than hold the path back, each with the side that it allows."""


def lowest(chance: sympy.Expr, before: Number, after: Number, variance: Number) -> sympy.Expr:
    """The least value of a Brownian bridge."""
    return (before + after - root((before - after) ** 2 - 2 * variance * sympy.log(chance))) / 2


class Gauge:
    """How a residual would move in the step, as seen from its start."""

    def __init__(self, step: NoiseStep, residual: sympy.Expr) -> None:
        self.step, self.residual, keep = step, residual, step.code.keep
        self.states = [x for x in step.drifts if residual.has(x)]
        self.noisy = [x for x in self.states if x in step.sigmas]
        self.is_flat = step.form.is_affine(residual)
        self.level = keep(self.at(step.here))
        centre = keep(self.at(step.centre))
        self.move, self.spreads, curve = centre - self.level, {}, ZERO
        for w in step.sources:
            shifts = {x: c[w] for x in self.noisy or self.states if w in (c := step.spreads[x])}
            if shifts and self.is_flat:
                self.spreads[w] = keep(dot(map(residual.diff, shifts), shifts.values()))
            elif shifts:
                points = (
                    step.centre | {x: step.centre[x] + k * c for x, c in shifts.items()}
                    for k in (1, -1, REACH, -REACH)
                )
                up, down, top, bottom = (keep(self.at(point)) for point in points)
                self.spreads[w] = keep((up - down) / 2)
                line = REACH * self.spreads[w]
                curve += Most(Size(top - centre - line), Size(bottom - centre + line))
        squares = [each**2 for each in self.spreads.values()]
        self.sd = keep(Size(*self.spreads.values()) if len(squares) == 1 else root(sum(squares)))
        self.variance = self.sd**2 if self.noisy else ZERO
        sag = ZERO
        if not (self.is_flat and step.form.moving_in(residual) <= {t, *self.states}):
            sag = keep(Size(self.at(step.ahead(0.5)) - (self.level + centre) / 2))
        self.reach = REACH * (self.sd + sag) + curve
        size = step.fine / 4 * (self.sd + Least(Size(self.move), Size(self.level))) + 1e-300
        if self.noisy:
            bend = Least(curve / (2 * REACH**2 * step.fine * self.sd + 1e-300), FAR) ** 2
        else:  # it must be as good as straight
            bend = Least((self.sd + curve) / (step.fine / 4 * Size(self.move) + 1e-300), FAR) ** 2
        self.bend = Most(bend, sag / size)
        self.tilt = Most(0, *(step.sigma_errors[x] / (8 * step.fine) for x in self.noisy))
        """The errors of taking it for a Brownian bridge: from its shape, and from its noise."""

    def at(self, point: Point) -> sympy.Expr:
        return probe(self.residual, point)

    def closeness(self, distance: sympy.Expr, side: Number) -> sympy.Expr:
        """Above 1 where the step may cover the distance. It is in proportion to the step."""
        reach = self.step.code.keep(self.reach + Most(0, -side * self.move))
        share = Either(
            below(0, distance), Least(Ratio(reach, distance), FAR), Least(reach * FAR**3, FAR)
        )
        return self.step.code.keep(share) ** (2 if self.noisy else 1)


class Encounter:
    """The step's dealings with the nearest boundary, whose distance is measured to be positive."""

    def __init__(self, step: NoiseStep, boundaries: list[Boundary], integrates: bool) -> None:
        self.step, self.boundaries, code = step, boundaries, step.code
        self.integrates = integrates
        """Whether anything adds up the path, and so depends on its shape near a boundary."""
        self.first, self.second, self.nearest, self.bend, self.need, self.pace = (
            code.variable(0) if boundaries else ZERO for _ in range(6)
        )
        """The closeness of the two nearest; and of the nearest its number, two errors that it adds,
        and the step against the time in which the drift outruns the noise."""
        self.tested = below(0.5, self.first) & below(self.first, FAR) if boundaries else sympy.false
        self.gauges: list[tuple[Gauge, sympy.Expr, sympy.Expr]] = []
        for number, boundary in enumerate(boundaries):
            with code.only_if(boundary.gate):
                self._approach(number, boundary)

    def _approach(self, number: int, boundary: Boundary) -> None:
        step, code = self.step, self.step.code
        gauge = Gauge(step, boundary.residual)
        is_snapped = not (gauge.is_flat and len(gauge.residual.free_symbols) == 1)
        level = code.keep(Snapped(gauge.at(step.here))) if is_snapped else gauge.level
        side = code.variable(Either(below(level, 0), -1, 1))
        holder = code.variable(-1) if boundary.walls else sympy.S.NegativeOne
        is_near = below(0, gauge.sd) & below(Size(level), 2 * (gauge.reach + Size(gauge.move)))
        for k, (rule, allowed) in enumerate(boundary.walls):
            with code.only_if(is_near & step.form.split(rule.urgent)[0]), self._holds(rule, gauge):
                code.set(holder, k)
                code.set(side, allowed)
        distance = side * level * (1 - (boundary.met or 0) ** 2)
        if boundary.walls:
            distance = Either(below(holder, 0), distance, Most(distance, 1e-30 * gauge.sd))
        closeness = gauge.closeness(code.keep(distance), side)
        self.gauges.append((gauge, side, holder))
        code.set(self.second, Most(self.second, Least(self.first, closeness)))
        with code.only_if(below(self.first, closeness)):
            code.set(self.first, closeness)
            code.set(self.nearest, number)
            with code.only_if(below(0.25, self.first)):
                code.set(self.pace, Ratio(gauge.move**2, gauge.variance))
                bend, need = gauge.bend, gauge.tilt if boundary.met else FAR
                if self.integrates:
                    need = Most(need, self.pace / step.fine)
                if boundary.walls:  # a push is exact only where the drift is constant
                    others = FAR * (len(step.drifts) > len(step.sigmas))
                    wall = Most(step.drift_error / (4 * step.fine), others)
                    need = Most(need, Either(below(holder, 0), 0, wall))
                code.set(self.bend, Least(2 * self.first, bend))
                code.set(self.need, Either(below(self.first, FAR), Least(self.first, need), FAR))

    @contextmanager
    def _holds(self, rule: Rule, gauge: Gauge) -> Iterator[None]:
        """A branch for when the rule is a wall: its jump leaves a point of the boundary there."""

        def after(point: Point) -> sympy.Expr:
            return Size(gauge.at(point | {x: f.xreplace(point) for x, f in rule.jump.items()}))

        code, near = self.step.code, 1e-6 * gauge.sd
        usual = 2 * (Size(gauge.level) + Size(gauge.move)) + near
        with (
            code.only_if(below(after(self.step.centre), usual)),  # which spares most the landing
            code.only_if(below(after(self._landing(gauge)), near)),
        ):
            yield

    def _ways(self, gauge: Gauge) -> Point:
        """How far the noise moves each state as it moves the residual by 1."""
        spreads = self.step.spreads
        return {
            x: Ratio(
                sum(e * spreads[x].get(w, 0) for w, e in gauge.spreads.items()), gauge.variance
            )
            for x in spreads
        }

    def _project(self, gauge: Gauge, point: Point, ways: Point) -> Point:
        """Move the cells of `point` along `ways`, which raise the residual by 1, to its zero."""
        code, (x, *others) = self.step.code, gauge.states
        if others or len(ways) > 1 or not gauge.is_flat:
            count, left, slope = map(code.variable, (0, gauge.at(point), 1))
            goes_on = below(count, 1 if gauge.is_flat else REFINEMENTS) & below(0, Size(left))
            with code.only_if(goes_on, repeats=True):
                code.set(count, count + 1)
                last, move = code.keep(left), code.keep(Ratio(left, slope))
                for y, way in ways.items():
                    code.set(point[y], point[y] - way * move)
                code.set(slope, Ratio(last - code.set(left, gauge.at(point)), move))
        if gauge.is_flat and not others:  # which is free of rounding
            code.set(point[x], Ratio(-gauge.at(point | {x: ZERO}), gauge.residual.diff(x)))
        return point

    def _landing(self, gauge: Gauge) -> Point:
        """The point of the boundary to which the noise would most likely lead."""
        point = {x: self.step.code.variable(value) for x, value in self.step.start.items()}
        return self._project(gauge, self.step.here | point, self._ways(gauge))

    def meet(self) -> None:
        """Find the `share` of the step that is taken, and its `end`."""
        step, code, cell = self.step, self.step.code, self.step.form.cell
        self.share, self.end, self.sign = sympy.S.One, step.free, ZERO
        testable = [k for k, each in enumerate(self.boundaries) if each.met]
        if not testable:
            return
        self.share, self.sign, self.push = code.variable(1), code.variable(0), code.variable(0)
        """`sign` is 1 if the path is kept clear of a boundary, and -1 if a wall pushes it."""
        self.before, self.after, self.variance, self.chance = cell(), cell(), cell(), cell(1)
        self.along, self.across = cell(), cell()
        self.end = {x: code.variable(value) for x, value in step.free.items()}
        self.ways, self.spreads = {x: cell() for x in step.start}, {w: cell() for w in step.sources}
        self.heading, self.site = code.variable(0), [step.site() for _ in range(5)]
        for k in testable:
            with code.only_if(self.tested & sympy.Eq(self.nearest, k)):
                self._test(self.boundaries[k], *self.gauges[k])

    def _test(self, boundary: Boundary, gauge: Gauge, side: sympy.Expr, holder: sympy.Expr) -> None:
        step, code, before, after = self.step, self.step.code, self.before, self.after
        code.set(before, side * gauge.level)
        code.set(after, side * gauge.at(step.free | step.outside(1)))
        code.set(self.variance, gauge.variance)
        with code.only_if(below(before * after, 2 * UNLIKELY * self.variance)):
            code.set(self.variance, self._variance(gauge))
        for w, cell in self.spreads.items():
            code.set(cell, side * gauge.spreads.get(w, 0) if gauge.noisy else 0)
        for x, way in self._ways(gauge).items():
            chord = Ratio(step.free[x] - step.start[x], after - before) * int(x in gauge.states)
            code.set(self.ways[x], Either(below(0, gauge.variance), side * way, chord))
        if gauge.noisy and not gauge.is_flat:
            # If the residual has turned to rise, the end lies beyond a narrow region.
            kick = sum(e * step.shocks[w] for w, e in gauge.spreads.items())
            line = code.keep(before + side * (gauge.move + kick))
            onward = {x: step.free[x] - way * gauge.sd / 100 for x, way in self.ways.items()}
            with code.only_if(below(line, 0) & below(0, after)):
                code.set(after, line, below(after, side * gauge.at(onward | step.outside(1))))
        code.set(self.chance, Chance(step.key, self.site[0]))
        code.set(self.sign, 1)
        for k, (rule, _) in enumerate(boundary.walls):
            with code.only_if(sympy.Eq(holder, k)):
                self._reflect(rule, gauge, side)
        may_hit = below(0, self.sign) & ~below(UNLIKELY * self.variance, before * after)
        hits = ~below(-sympy.log(self.chance) * self.variance / 2, before * after)
        with code.only_if(may_hit), code.only_if(hits):
            code.set(self.heading, -side)
            share = Passage(step.word(), before, after, self.variance)
            code.set(self.share, Least(share, step.arrival))
            self._land(gauge, side)

    def _variance(self, gauge: Gauge) -> sympy.Expr:
        """Where the noise varies, by its values here and on the boundary, where it may vanish."""
        step = self.step
        if not any(step.sigma_errors[x] != 0 or not gauge.is_flat for x in gauge.noisy):
            return gauge.variance
        point, total = self._landing(gauge), ZERO
        for w, spread in gauge.spreads.items():
            shifts = {
                x: probe(step.sigmas[x].get(w, ZERO), point) * step.root_h for x in gauge.noisy
            }
            up, down = (
                gauge.at(point | {x: point[x] + k * c for x, c in shifts.items()}) for k in (1, -1)
            )
            total += spread * (up - down) / 2
        return Most(total, 0)

    def _land(self, gauge: Gauge, side: sympy.Expr) -> None:
        step = self.step
        if len(self.end) > 1 or not gauge.is_flat:
            for x, value in step.within(step.inside(self.share)).items():
                step.code.set(self.end[x], value - self.ways[x] * self._free(self.share))
        ways = {x: side * way for x, way in self.ways.items()}
        self._project(gauge, self.end | step.outside(self.share), ways)

    def _reflect(self, rule: Rule, gauge: Gauge, side: sympy.Expr) -> None:
        """A wall pushes the step back by as far as its path went in, the way that its jump does."""
        step, code = self.step, self.step.code
        depth = self.before + gauge.sd
        beyond = step.here | {x: code.keep(step.start[x] - depth * k) for x, k in self.ways.items()}
        back = beyond | {x: rule.jump[x].xreplace(beyond) for x in gauge.states if x in rule.jump}
        gain = code.keep(side * (gauge.at(back) - gauge.at(beyond)))
        code.set(self.sign, -1)
        code.set(self.push, Most(0, -lowest(self.chance, self.before, self.after, self.variance)))
        code.set(self.heading, -side, below(0, self.push))
        for x, way in self.ways.items():
            code.set(way, Ratio(back[x] - beyond[x], gain))
            code.set(self.end[x], step.free[x] + way * self.push)

    def deepest(self, x: ModelSymbol) -> sympy.Expr:
        """How far a state that a wall has pushed would have gone in."""
        return self.step.free[x] - self.ways[x] * (self.after + self.push)

    def is_quiet(self) -> Boolean:
        """Whether the end of the step can make no rule due."""
        code, end = self.step.code, self.end | self.step.outside(1)
        noticed = (
            code.variable(0 if self.sign == 0 else Size(self.heading)) if self.gauges else ZERO
        )
        for boundary, (gauge, _, _) in zip(self.boundaries, self.gauges, strict=True):
            with code.only_if(boundary.gate):
                code.set(noticed, 1, ~below(0, gauge.level * gauge.at(end)))
        return sympy.Eq(noticed, 0)

    def prepare_inside(self) -> None:
        """A bridge that keeps clear of zero is the length of one in three dimensions, whose end
        has a direction with the law of von Mises and Fisher."""
        if self.sign != 0:
            code, chance = self.step.code, Chance(self.step.key, self.site[1])
            with code.only_if(below(0, self.sign)):
                last = code.keep(Either(sympy.Eq(self.heading, 0), self.after, 0))
                width = code.keep(Ratio(self.variance, self.before * last))
                spread = sympy.log(chance + (1 - chance) * sympy.exp(-2 * Ratio(1, width)))
                code.set(self.along, last * (1 + width * spread))
                code.set(self.across, root(last**2 - self.along**2))

    def _free(self, u: sympy.Expr) -> sympy.Expr:
        """The distance to the boundary on the free path."""
        noise = sum(e * self.step.bridge(w, u) for w, e in self.spreads.items())
        return Whole(self.before + u * (self.after - self.before) + noise)

    def inside(self, u: sympy.Expr) -> Point:
        """The path after a share `u` of the whole step."""
        step, point = self.step, self.step.inside(u)
        if self.sign == 0:
            return step.within(point)
        before, v = self.before, Least(Ratio(u, self.share), 1)
        free = self._free(u)
        line = [before + v * (self.along - before), v * self.across, 0]
        sd = root(self.variance * self.share)
        parts = [x + sd * Bridge(step.key, k, v) for x, k in zip(line, self.site[2:], strict=True)]
        shift = Either(below(0, self.sign), root(dot(parts, parts)) - free, 0)
        if any(each.walls for each in self.boundaries):
            push = Most(0, -lowest(self.chance, before, free, self.variance * u))
            shift = Either(below(self.sign, 0), push, shift)
        return step.within({x: value + self.ways[x] * shift for x, value in point.items()})

    def error(self, rest: sympy.Expr, need: sympy.Expr) -> sympy.Expr:
        """Given the other errors, and those that no step is short enough for at a boundary.

        A path comes back to a boundary without end, so these count only down to a tiny share of
        the step that all else allows.
        """
        shape = Most(Either(below(self.second, FAR), 2 * self.second, 0), self.bend)
        rest = self.step.code.keep(Most(rest, Least(shape, rest / NOISE_TOL**4)))
        return Most(rest, Least(Most(need, self.need), Most(rest, self.pace / 4) / NOISE_TOL))

    def bound(self, gauge: Gauge) -> sympy.Expr:
        """The least that a residual can be, if its noise is that of the boundary in reach."""
        if self.sign == 0:
            return sympy.S(-FAR)
        covariance = self.step.code.keep(sum(e * self.spreads[w] for w, e in gauge.spreads.items()))
        variance = dot(self.spreads.values(), self.spreads.values())
        is_alike = below(0.999 * gauge.sd * root(variance), covariance) & sympy.Ne(self.sign, 0)
        return Either(is_alike, gauge.level - self.before * Ratio(covariance, variance), -FAR)

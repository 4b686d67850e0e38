"""One step of an Itô equation: how wrong it would be, where it ends, and the path inside it.

The scheme is Platen's explicit one of weak order two. Its support values, a standard deviation to
either side, also tell how much the coefficients change over the step, before anything is drawn.
An `error` here is in proportion to the step, and may be up to 1.
"""

from __future__ import annotations

import itertools

import sympy

from ...model.numbers import STEPS
from ...model.symbols import ModelSymbol, t
from ..form.draws import Stream
from ..form.form import Form
from ..form.leaves import NOISE_TOL, T0, Either
from ..form.operations import Clip, Ratio, is_root
from ..form.parts import by_text
from ..form.primitives import Exprel
from ..form.steps import (
    Bridge,
    Least,
    Most,
    Number,
    Procedure,
    Shock,
    Size,
    SquaredBessel,
    below,
    dot,
    root,
)

Point = dict[ModelSymbol, sympy.Expr]
Source = tuple[int, str]
ZERO = sympy.S.Zero
REACH = 4
"""Of a step, in standard deviations. Most steps are chosen shorter than that allows."""
NEAR_EDGE = 12
"""Nearer than this, in units of gain × step, a root's zero is too near for the scheme."""


def clipped(formula: sympy.Expr) -> sympy.Expr:
    return formula.replace(is_root, lambda each: Clip(each.base) ** each.exp)


def probe(formula: sympy.Expr, point: Point) -> sympy.Expr:
    """At a point that the path need not reach, and that may lie outside the formula's domain."""
    return clipped(formula).replace(sympy.log, lambda u: sympy.log(Most(u, 1e-300))).xreplace(point)


class NoiseStep:
    """From `start` at the elapsed time `since`, over `h`. Making it writes the support values."""

    def __init__(
        self, form: Form, drifts: Point, sigmas: dict[ModelSymbol, dict[Source, sympy.Expr]]
    ) -> None:
        self.form, self.code, self.drifts, self.sigmas = form, Procedure(form), drifts, sigmas
        self.sources = sorted({w for each in sigmas.values() for w in each})
        self.streams = {w: Stream(form, w[0], f"noise.{w[1]}") for w in self.sources}
        self.since, self.h, self.key, self.fine = (form.cell() for _ in range(4))
        """`fine` is the share by which a coefficient may change: the root of the tolerance."""
        self.start = {x: form.cell() for x in drifts}
        self.here = self.start | {t: T0 + self.since}
        self._sites = itertools.count(len(self.sources))
        keep = self.code.keep
        self.root_h = keep(root(self.h))
        self.rates = {x: keep(f.xreplace(self.here)) for x, f in drifts.items()}
        self.spreads = {
            x: {w: keep(sigma.xreplace(self.here) * self.root_h) for w, sigma in each.items()}
            for x, each in sigmas.items()
        }
        """By state and source. For a state without noise, what reaches it through its rate."""
        for x, start in self.start.items():
            form.meanings[start] = x
            for cell in (self.rates[x], *self.spreads.get(x, {}).values()):
                form.purposes[cell] = form.purposes.get(x, ("the drift or the noise of a state", 0))
        self.centre = self.ahead(1)
        self.curves: Point = {}
        self.drift_error = keep(Most(*map(self._drift_error, drifts)))
        self.supports = {
            (x, w, v): self._around(sigma, v, self.centre if v == w else self.here)
            for x, each in sigmas.items()
            for w, sigma in each.items()
            for v in self.sources
            if (v == w and form.moves(sigma)) or sigma.has(*self.shaken(v))
        }
        self.sigma_errors = {x: keep(self._sigma_error(x)) for x in sigmas}
        self.edges = [_Edge(self, x, level) for x in sigmas for level in self._zeros(x)]

    def site(self) -> int:
        """For one more draw from `key`."""
        return next(self._sites)

    def word(self) -> sympy.Expr:
        return self.streams[self.sources[0]].word(self.site() + 2)

    def shaken(self, w: Source) -> list[ModelSymbol]:
        return [x for x, each in self.sigmas.items() if w in each]

    def outside(self, share: Number) -> Point:
        """Time, and the states that noise does not reach, after a share of the step."""
        h = self.h * share
        rates = {x: f for x, f in self.form.rates.items() if x not in self.drifts}
        half = {x: x + f * h / 2 for x, f in rates.items()} | {t: T0 + self.since + h / 2}
        later = {x: x + probe(f, half) * h for x, f in rates.items()}
        return later | {t: T0 + (self.since + h)}

    def ahead(self, share: Number) -> Point:
        """Where the drift alone would lead."""
        moved = {x: self.start[x] + rate * self.h * share for x, rate in self.rates.items()}
        return moved | self.outside(share)

    def shifted(self, point: Point, w: Source, by: Number) -> Point:
        return point | {x: point[x] + by * self.spreads[x][w] for x in self.shaken(w)}

    def _around(self, formula: sympy.Expr, w: Source, point: Point) -> tuple[sympy.Expr, ...]:
        """The even and the odd part of its change, at a deviation to either side of `point`."""
        keep = self.code.keep
        up, down = (keep(probe(formula, self.shifted(point, w, k))) for k in (1, -1))
        return (up + down) / 2 - formula.xreplace(self.here), (up - down) / 2

    def jumps(self, *formulas: sympy.Expr) -> bool:
        parts = sympy.Tuple(*formulas).atoms(sympy.Rel, *STEPS)
        return any(part.has(*self.drifts) for part in parts)

    def _leap(self, formula: sympy.Expr) -> sympy.Expr:
        """Its change over the whole reach of the step, if it may jump there."""
        sources = [w for w in self.sources if self.jumps(formula) and formula.has(*self.shaken(w))]
        ends = ([self.shifted(self.centre, w, k) for k in (REACH, -REACH)] for w in sources)
        return sum(Size(probe(formula, up) - probe(formula, down)) / 2 for up, down in ends)

    def _drift_error(self, x: ModelSymbol) -> sympy.Expr:
        """The change of the drift, against the move that the step makes."""
        f, h, keep = self.drifts[x], self.h, self.code.keep
        parts = {w: self._around(f, w, self.centre) for w in self.sources if f.has(*self.shaken(w))}
        evens = [even for even, _ in parts.values()]
        if len(evens) != 1:  # each holds the change along the drift, which is to count once
            evens.append((1 - len(evens)) * (probe(f, self.centre) - self.rates[x]))
        self.curves[x] = keep(sum(evens) * h / 2)
        change = 2 * Size(self.curves[x])
        spread = sympy.Add(*map(Size, self.spreads.get(x, {}).values()))
        allowed = spread + Size(self.rates[x]) * h
        if self._may_curve(f):  # which matters where it turns, and so hardly changes
            ends = (self.rates[x] + probe(f, self.centre)) / 2
            change += h * Size(probe(f, self.ahead(0.5)) - ends) / self.fine
        if x in self.sigmas:
            change += h * (sum(Size(odd) for _, odd in parts.values()) + self._leap(f))
        else:
            self.spreads[x] = {w: keep(odd * h / 2) for w, (_, odd) in parts.items()}
        if not any(each.is_nonzero for each in self.sigmas.get(x, {}).values()):
            # Without noise a state comes to a halt whenever it turns, so its range must count.
            allowed += Either(below(0, spread), 0, self.fine / 2 * self._range(x))
        error = Ratio(change, 1.5 * self.fine * allowed)
        if x in self.sigmas or not f.has(x) or self.jumps(f) or f.find(is_root):
            return error
        # A fast state that follows noise may stay near its rest, and so seem to change little.
        move = keep(self.rates[x] * h + sum(self.spreads[x].values()))
        pull = probe(f, self.here | {x: self.start[x] + move}) - self.rates[x]
        is_resolved = below(1e-9 * Size(self.start[x]), Size(move))
        return Most(
            error, Either(is_resolved, Ratio(Size(pull) * h, 2 * self.fine * Size(move)), 0)
        )

    def _may_curve(self, f: sympy.Expr) -> bool:
        is_straight = self.form.is_affine(f) and self.form.moving_in(f) <= {t, *self.drifts}
        return not (self.jumps(f) or is_straight)

    def _range(self, x: ModelSymbol) -> sympy.Expr:
        low, high = self.form.cell(1e308), self.form.cell(-1e308)
        self.code.set(low, Least(low, self.start[x]))
        return self.code.set(high, Most(high, self.start[x])) - low

    def _sigma_error(self, x: ModelSymbol) -> sympy.Expr:
        own = [each for (y, _, _), each in self.supports.items() if y == x]
        if not own:
            return ZERO
        size = sum(map(Size, self.spreads[x].values())) + Size(self.rates[x]) * self.h
        # The range lets a noise pass through zero as time or another state goes by.
        is_own = not sympy.Tuple(*self.sigmas[x].values()).has(*self.drifts.keys() - {x})
        extent = self._range(x)
        size = self.code.keep(size + (0 if is_own else self.fine * extent))
        odd = Ratio(sum(odd**2 for _, odd in own) * self.h, size**2)
        leaps = sum(map(self._leap, self.sigmas[x].values()))
        even = (sum(Size(even) for even, _ in own) + leaps) * self.root_h
        return (2 * odd + Ratio(even, size + NOISE_TOL**2 * extent)) / self.fine

    def _zeros(self, x: ModelSymbol) -> list[sympy.Expr]:
        """The levels at which a root takes all the noise of a state away."""
        sigmas = sympy.Tuple(*self.sigmas[x].values()).replace(Clip, sympy.Id)
        bases = [each.base for each in sigmas.find(is_root) if each.base.has(x)]
        lines = {f.as_base_exp()[0] for each in bases for f in sympy.Mul.make_args(each.factor())}
        levels = {-f.subs(x, 0) / f.diff(x) for f in lines if f.has(x) and not f.diff(x).has(x)}
        return by_text(
            level
            for level in levels
            if not self.form.moves(level)
            and all(sigma.subs(x, level).simplify().is_zero for sigma in sigmas)
        )

    def draw(self, stops: sympy.Basic) -> None:
        """Find the `free` end, which heeds no boundary. If it `stops`, an edge holds the path."""
        keep, h = self.code.keep, self.h
        self.shocks = {w: keep(Shock(each.word(0))) for w, each in self.streams.items()}
        kicks = {
            x: sum(c * self.shocks[w] for w, c in self.spreads[x].items()) for x in self.sigmas
        }
        guess = self.centre | {x: keep(self.centre[x] + kick) for x, kick in kicks.items()}
        self.loose: Point = {}
        """The part of an integral of noise that the noise's end does not tell."""
        self.free = {}
        for x, f in self.drifts.items():
            if x not in self.sigmas:
                areas = (c * Shock(self.streams[w].word(1)) for w, c in self.spreads[x].items())
                kicks[x] = self.loose[x] = keep(sum(areas) / 3**0.5)
            end = self.start[x] + (self.rates[x] + probe(f, guess)) * h / 2 + kicks[x]
            self.free[x] = self.code.variable(self._exact(x, kicks[x]) or end + self._varying(x))
        self.arrival: sympy.Expr = self.code.variable(1) if self.edges else sympy.S.One
        """The share of the step at which an edge holds the path."""
        for edge in self.edges:
            edge.draw(stops)

    def _varying(self, x: ModelSymbol) -> sympy.Expr:
        """What the changes of the noise within the step add."""
        total, z = ZERO, self.shocks
        for (y, w, v), (even, odd) in self.supports.items():
            if y == x:
                twist = 1
                if v != w:  # a sign, which stands for Lévy's area
                    first, second = sorted((v, w))
                    coin = Shock(self.streams[first].word(-1 - self.sources.index(second)))
                    twist = Either(below(coin, 0), 1, -1) * (1 if v < w else -1)
                total += even * z[w] + odd * (z[w] * z[v] - twist)
        return total * self.root_h / 2

    def _exact(self, x: ModelSymbol, kick: sympy.Expr) -> sympy.Expr | None:
        """The end of a linear equation in one state."""
        f, sigmas, code = self.drifts[x], self.sigmas.get(x, {}).values(), self.code
        moves, start = self.form.moves, self.start[x]
        if not sigmas or self.jumps(f, *sigmas):
            return None
        slope, constant = f.diff(x), f.xreplace({x: ZERO})
        if moves(slope) or moves(constant):
            return None
        if not any(map(moves, sigmas)):
            known, mean, sd = self.form.cell(), self.form.cell(1), self.form.cell(1)
            with code.only_if(sympy.Ne(known, slope * self.h, evaluate=False)):
                code.set(mean, Exprel(code.set(known, slope * self.h), 0))
                code.set(sd, root(Exprel(2 * known, 0)))
            return start + self.rates[x] * self.h * mean + kick * sd
        if constant.is_zero and not any(moves(each / x) for each in sigmas):
            growth = (slope - sum((each / x) ** 2 for each in sigmas) / 2) * self.h
            return start * sympy.exp(growth + Ratio(kick, start))
        return None

    def bridge(self, w: Source, u: sympy.Expr) -> sympy.Expr:
        return Bridge(self.key, self.sources.index(w), u)

    def inside(self, u: sympy.Expr) -> Point:
        """The free path after a share of the step. Each value has its law to the same order."""
        point = {}
        for x, start in self.start.items():
            spreads, move = self.spreads[x], self.free[x] - start
            noise = dot(spreads.values(), (self.bridge(w, u) for w in spreads))
            if x in self.sigmas:
                point[x] = start + u * move + u * (u - 1) * self.curves[x] + noise
            else:
                first, loose = self.rates[x] * self.h, self.loose[x]
                point[x] = start + u * (
                    first + u * (move - first - loose) + root(u) * loose + noise
                )
        for (x, w, v), (_, odd) in self.supports.items():
            walks = [u * self.shocks[k] + self.bridge(k, u) for k in (w, v)]
            square = walks[0] * walks[1] - u * self.shocks[w] * self.shocks[v]
            point[x] += odd * self.root_h / 2 * square
        return point

    def within(self, point: Point) -> Point:
        """Mirrored in any edge that it is beyond, which only a step very near to that can be."""
        for edge in self.edges:
            x, level = edge.x, edge.level
            is_out = below((point[x] - level) * (self.start[x] + self.free[x] - 2 * level), 0)
            point = point | {x: Either(is_out, 2 * level - point[x], point[x])}
        return point


class _Edge:
    """Near the zero of a root, the distance to it is a squared Bessel process, of known law."""

    def __init__(self, step: NoiseStep, x: ModelSymbol, level: sympy.Expr) -> None:
        self.step, self.x, self.level = step, x, level
        keep, offset, push = step.code.keep, step.start[x] - level, step.rates[x] * step.h
        lead = keep(Either(sympy.Eq(offset, 0, evaluate=False), push, offset))
        self.side, self.distance = keep(Either(below(lead, 0), -1, 1)), Size(offset)
        self.inner = step.here | {x: level + lead}
        self.gain = keep(self._gain(self.inner))
        further = self._gain(step.here | {x: level + lead + self.side * self.gain})
        change = Ratio(Size(further - self.gain), self.gain * step.fine)
        self.error = keep(Either(below(self.distance, NEAR_EDGE * self.gain), change, 0))

    def _covariance(self, y: ModelSymbol, point: Point) -> sympy.Expr:
        sigmas = self.step.sigmas
        products = (sigma * sigmas[y].get(w, 0) for w, sigma in sigmas[self.x].items())
        return sympy.Add(*products).xreplace(point)

    def _gain(self, point: Point) -> sympy.Expr:
        variance = self._covariance(self.x, point) * self.step.h
        return Ratio(variance, Size(point[self.x] - self.level))

    def draw(self, stops: sympy.Basic) -> None:
        step, x = self.step, self.x
        with step.code.only_if(below(self.distance, NEAR_EDGE * self.gain)):
            push = self.side * (step.rates[x] * step.h + step.curves[x])
            law = step.code.keep(SquaredBessel(step.word(), self.distance, push, self.gain, stops))
            step.code.set(step.arrival, -law, below(law, 0))
            end = self.level + self.side * Most(law, 0)
            for y in step.sigmas:  # those that share its noise go with it
                way = Ratio(self._covariance(y, self.inner), self._covariance(x, self.inner))
                if y != x and way != 0:
                    step.code.set(step.free[y], step.free[y] + way * (end - step.free[x]))
            step.code.set(step.free[x], end)

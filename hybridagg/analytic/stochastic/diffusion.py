"""The first passage of one state with noise, from its scale and speed densities.

With constant coefficients, in the state or in its logarithm, the integrals are formulas. Otherwise
they are taken by quadrature.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import sympy

from ...errors import NotSolvable
from .cone import Cone
from .givens import Givens

Curve = Callable[[Any], Any]


class Edge(NamedTuple):
    """An end of the state's range. It is "fired", "stopped", or a "wall" that it never passes."""

    place: sympy.Expr
    outcome: str


class Diffusion:
    def __init__(self, cone: Cone, fired: sympy.Symbol, stopped: sympy.Symbol) -> None:
        process, states = cone.process, [x for x in cone.states if x not in (fired, stopped)]
        if len(states) > 1:
            names = ", ".join(x.name for x in states)
            raise NotSolvable(
                f"the event depends on {names}. With noise, it may on one state only."
            )
        self.givens = givens = Givens(process.system.values)
        (self.x,), self.rules, self._fired = states, cone.rules, fired
        x, self.start = self.x, process.initial[self.x]
        for rule in (rule for rule in cone.rules if rule.kind != "when"):
            raise NotSolvable(f"{rule.path!r} bears on a state with noise, and is no `when`.")
        if not givens.number(self.start).is_number:
            raise NotSolvable(f"the initial value of {x} is drawn at random.")
        self.drift = process.flows[x]
        self.spread = sympy.Add(*(sigma**2 for sigma in process.noises[x].values()))
        if givens.sign(self.spread.subs(x, self.start)) == 0:
            raise NotSolvable(f"{x} starts where it has no noise.")
        self.edges = [self._edge(side) for side in (-1, 1)]

    def _outcome(self, place: sympy.Expr, level: sympy.Expr) -> str | None:
        """Of being at `level`, which is just beyond `place`."""
        rules = [x for x in self.rules if self.givens.number(x.guard).subs(self.x, level)]
        if rules and self._fired in rules[0].jump:
            return "fired"
        if rules and rules[0].event.stop:
            return "fired" if any(self._fired in x.jump for x in rules) else "stopped"
        if rules and sympy.expand(rules[0].jump[self.x] - place) != 0:
            raise NotSolvable(f"{rules[0].path!r} makes {self.x} jump, and is no reflecting wall.")
        return "wall" if rules else None

    def _edge(self, side: int) -> Edge:
        """The nearest level at which an event fires or the noise vanishes."""
        x, givens, number = self.x, self.givens, self.givens.number
        gaps = [y.lhs - y.rhs for rule in self.rules for y in rule.guard.atoms(sympy.Rel)]
        try:
            places = [y for gap in (*gaps, self.spread) for y in sympy.solve(gap, x)]
        except NotImplementedError:
            raise NotSolvable(f"the levels of {x} at which events fire are not known.") from None
        places = [
            y
            for y in map(self._chosen, places)
            if number(y).is_real and side * givens.sign(y - self.start) >= 0
        ]
        hair, start = side * sympy.Rational(1, 10**30), number(self.start)
        if all(self._holds(start + k * hair) for k in (1, -1)):
            places = [self.start]
        for place in sorted(places, key=lambda y: side * number(y)):
            if outcome := self._outcome(place, number(place) + hair):
                return Edge(place, outcome)
            if number(self.spread.subs(x, place)) == 0:
                return self._far_edge(place, side)
        return self._far_edge(side * sympy.oo, side)

    def _chosen(self, place: sympy.Expr) -> sympy.Expr:
        """SymPy gives a root that only some values have as a Piecewise."""
        pieces = place.args if isinstance(place, sympy.Piecewise) else [(place, sympy.true)]
        return next(x for x, condition in pieces if self.givens.number(condition))

    def _holds(self, level: sympy.Expr) -> bool:
        return any(self.givens.number(x.guard).subs(self.x, level) for x in self.rules)

    def _far_edge(self, place: sympy.Expr, side: int) -> Edge:
        """Near it the scale density is a power, which says whether the state can end up there."""
        x, number, is_near = self.x, self.givens.number, place.is_finite is not False
        push = side * self.givens.sign(self.drift.subs(x, place)) if is_near else 0
        if push > 0:
            raise NotSolvable(f"{x} drifts past {place}, where it has no noise.")
        pull = sympy.factor(2 * self.drift / self.spread * (x - place if is_near else x))
        power = sympy.limit(number(pull), x, number(place), "-" if side > 0 else "+")
        if not (power.is_extended_real and power.is_number):
            raise NotSolvable(f"it is not known whether {x} can tend to {place}.")
        attracts = (power < 1 and not push) if is_near else power > 1
        return Edge(place, "stopped" if attracts else "wall")

    def probability(self) -> sympy.Expr:
        self._choose_calculus()
        return self._result(self._chance(self.ends[1]))

    def mean(self) -> sympy.Expr:
        """The time at each level, by Green's function, times the chance that the event follows."""
        (low, start, high), scale = self.ends, self._scale
        below, above = (edge.outcome == "wall" for edge in self.edges)

        def green(y: Any, first: Any, last: Any) -> Any:
            """Beside a wall, the scale up to any level counts as the whole."""
            lower, upper = (
                1 if below else scale(low, first, y),
                1 if above else scale(last, high, y),
            )
            whole = 1 if below or above else scale(low, high, y)
            return 2 * lower * (upper / whole) * self._chance(y) / self._spread(y)

        total = self._integral(lambda y: green(y, y, start), low, start)
        total += self._integral(lambda y: green(y, start, y), start, high)
        return self._result(total / self._chance(start))

    def _scale(self, a: Any, b: Any, y: Any) -> Any:
        """The integral of the scale density, which is taken to be 1 at `y`."""
        level = self._potential(y)
        return self._integral(lambda z: self._exp(level - self._potential(z)), a, b)

    def _chance(self, y: Any) -> Any:
        (low, start, high), outcomes = self.ends, [edge.outcome for edge in self.edges]
        if sorted(outcomes) != ["fired", "stopped"]:
            return int("fired" in outcomes)
        a, b = (low, y) if outcomes[1] == "fired" else (y, high)
        return self._scale(a, b, start) / self._whole

    @cached_property
    def _whole(self) -> Any:
        return self._scale(self.ends[0], self.ends[2], self.ends[1])

    def _choose_calculus(self) -> None:
        x, givens, drift, spread = self.x, self.givens, self.drift, self.spread
        ends = [self.edges[0].place, self.start, self.edges[1].place]
        scaled = [sympy.cancel(drift / x), sympy.cancel(spread / x**2)]
        if not sympy.Tuple(*scaled).has(x) and givens.sign(self.start) > 0:
            drift, spread = scaled[0] - scaled[1] / 2, scaled[1]
            ends = [-sympy.oo if y == 0 else sympy.log(y) for y in ends]
        if not (drift + spread).has(x):
            return self._use_formulas(drift, spread, ends)
        slope = givens.pin(2 * drift / spread)
        potential = sympy.integrate(slope, x, heurisch=False, meijerg=False)
        self.ends, self._exp, self._integral = [float(givens.pin(y)) for y in ends], math.exp, _quad
        self._spread, pull = (sympy.lambdify(x, y, "math") for y in (givens.pin(spread), slope))
        self._potential: Curve = partial(_quad, pull, self.ends[1])
        if not potential.has(sympy.Integral, sympy.I, sympy.Piecewise, sympy.RootSum, sympy.tan):
            real = potential.replace(sympy.log, lambda y: sympy.log(abs(y)))
            self._potential = sympy.lambdify(x, real, ["math", "scipy"])
        self._result = sympy.S

    def _use_formulas(self, drift: sympy.Expr, spread: sympy.Expr, ends: list[Any]) -> None:
        """In symbols whose signs SymPy knows."""
        back = {}

        def signed(value: sympy.Expr) -> sympy.Expr:
            if value.is_infinite or not (sign := self.givens.sign(value)):
                return value if value.is_infinite else sympy.S.Zero
            back[size := sympy.Dummy(positive=True)] = sign * value
            return sign * size

        def integral(f: Curve, a: Any, b: Any) -> Any:
            y = sympy.Dummy(real=True)
            terms = sympy.Add.make_args(sympy.expand(f(y)))
            return sympy.factor(sum(sympy.integrate(x, (y, a, b), meijerg=False) for x in terms))

        slope, level = signed(2 * drift / spread), signed(spread)
        self.ends = [signed(y if y.is_infinite else y - ends[1]) for y in ends]
        self._potential, self._spread = lambda y: slope * y, lambda y: level
        self._exp, self._integral = sympy.exp, integral

        def result(found: sympy.Expr) -> sympy.Expr:
            found = sympy.factor(found).xreplace(back)
            return found.evalf() if found.is_number and found.has(sympy.exp) else found

        self._result = result


def _quad(f: Curve, a: float, b: float) -> float:
    from scipy.integrate import quad

    try:
        value, error, *_ = quad(f, a, b, epsabs=0, epsrel=1e-10, limit=200, full_output=True)
    except (ArithmeticError, ValueError):
        value, error = 0.0, math.inf
    if not error <= 1e-7 * abs(value):
        raise NotSolvable("an integral of the passage is infinite, or beyond what floats resolve.")
    return value

"""The stationary density of one flowing state."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import mpmath
import sympy

from ...errors import NotSolvable
from ..forms import is_whole_power
from .chain import Chain


class Density:
    """`formula` holds between `low` and `high`, and the density is zero elsewhere."""

    def __init__(self, chain: Chain) -> None:
        self.instants = instants = chain.instants
        self._givens, members = instants.givens, chain.closed_class()
        self._below: Callable[[sympy.Expr], sympy.Expr] | None = None
        process, compile = instants.cone.process, instants.evaluator.compile
        if len(instants.free) != 1 or instants.free[0] not in process.flows or chain.resets:
            raise NotSolvable("a density is known for one flowing state, with no timed events.")
        (self.x,) = (x,) = instants.free
        if any(after != (x,) for i in members for _, _, after in chain.edges[i]):
            raise NotSolvable(f"{x} jumps, and its density is known only where it does not.")
        self.states = [chain.states[i] for i in members]
        noise = sympy.Add(*(sigma**2 for sigma in process.noises[x].values()))
        flows, spreads = (
            [sympy.S(compile(f)(instants.values(state))) for state in self.states]
            for f in (process.flows[x], noise)
        )
        if len(members) == 1 and spreads != [0]:
            self._normal(flows[0], spreads[0])
        elif spreads == [0, 0]:
            rates = [sympy.S(sum(r for j, r, _ in chain.edges[i] if j != i)) for i in members]
            starts = [after[0] for _, _, after in chain.start] if len(chain.states) == 2 else None
            self._switched(flows, rates, starts)
        else:
            raise NotSolvable(f"the density of {x} is known for two modes, or for noise alone.")
        self.formula = sympy.powsimp(
            self._shape * sympy.factor(sympy.Add(*self._shares)), combine="exp"
        )

    def mean(self, formula: sympy.Expr) -> sympy.Expr:
        """As an integral: of an indicator, or of a formula that is bounded on the support."""
        if isinstance(formula, sympy.Piecewise) and [x for x, _ in formula.args] == [1, 0]:
            return self._probability(formula.args[0].cond)
        if (self.high - self.low).is_infinite or not _is_entire(formula):
            raise NotSolvable(f"the mean of {formula} is not known to exist.")
        value = self.instants.evaluator.compile(formula)
        pairs = zip(map(self.instants.values, self.states), self._shares, strict=True)
        return self.integral(
            sympy.Add(*(value(z) * share for z, share in pairs)), self.low, self.high
        )

    def integral(self, factor: sympy.Expr, low: sympy.Expr, high: sympy.Expr) -> sympy.Expr:
        x = sympy.Dummy(self.x.name, real=True)
        integrand = sympy.powsimp(self._shape * sympy.factor(factor)).xreplace({self.x: x})
        constant, rest = integrand.as_independent(x, as_Add=False)
        return constant * sympy.Integral(rest, (x, low, high))

    def _probability(self, condition: sympy.Basic) -> sympy.Expr:
        """Of a condition whose comparisons are linear in the state."""
        givens, x, cuts = self._givens, self.x, {}
        for gap in (each.lhs - each.rhs for each in condition.atoms(sympy.Rel) if each.has(x)):
            if gap.diff(x).has(x) or gap.free_symbols - {x} - givens.values.keys():
                raise NotSolvable(f"{condition} is not linear in {x} alone.")
            cut = x - sympy.expand(gap / gap.diff(x))
            ends = [
                (end, side) for end, side in ((self.low, 1), (self.high, -1)) if not end.is_infinite
            ]
            if all(givens.sign(cut - end) == side for end, side in ends):
                cuts[givens.number(cut)] = cut
        points = [self.low, *(cuts[key] for key in sorted(cuts)), self.high]
        total = sympy.S.Zero
        for low, high in itertools.pairwise(points):
            a, b = givens.number(low), givens.number(high)
            inside = (a + b) / 2 if (b - a).is_finite else sympy.Min(sympy.Max(0, a + 1), b - 1)
            if not (high - low).is_infinite:
                givens.sign(high - low)
            holds = self.instants.evaluator.compile(givens.number(condition).subs(x, inside))
            pairs = zip(self.states, self._shares, strict=True)
            share = sympy.Add(*(each for state, each in pairs if holds(state)))
            if share != 0 and self._below:
                total += self._below(high) - self._below(low)
            elif share != 0:
                total += self.integral(share, low, high)
        return total

    def _normal(self, flow: sympy.Expr, spread: sympy.Expr) -> None:
        x, pull = self.x, -flow.diff(self.x)
        if pull.has(x) or spread.has(x) or self._givens.sign(pull) <= 0:
            raise NotSolvable(f"{x} is not pulled back linearly against a constant noise.")
        self._givens.differs(spread)
        self.low, self.high, self._shares = -sympy.oo, sympy.oo, [sympy.S.One]
        centre, scale = flow.subs(x, 0) / pull, sympy.sqrt(spread / pull)
        self._below = lambda y: (
            (1 + (sympy.erf((y - centre) / scale) if not y.is_infinite else sympy.sign(y))) / 2
        )
        exponent = -pull * (x - centre) ** 2 / spread
        self._shape = sympy.sqrt(pull / (sympy.pi * spread)) * sympy.exp(exponent)

    def _switched(self, flows: list[sympy.Expr], rates: list[sympy.Expr], starts: Any) -> None:
        """No probability passes a point, so each mode's density is one flux over its speed."""
        x, givens = self.x, self._givens
        if not all(f.is_polynomial(x) and f != 0 for f in [*flows, *rates]):
            raise NotSolvable(f"the flows and the switching rates are not polynomials in {x}.")
        self.low, self.high, inside = self._trap(flows, starts)
        for rate in rates:
            if rate.has(x) and not self._positive_inside(givens.pin(rate), inside):
                raise NotSolvable(f"the switching rate {rate} is not positive for every {x}.")
        flux = sympy.S.One
        powers: dict[sympy.Expr, sympy.Expr] = {}
        for flow, rate in zip(flows, rates, strict=True):
            whole = sympy.Poly(sympy.div(rate, flow, x)[0], x).integrate().as_expr()
            flux *= sympy.exp(-whole)
            for root in sympy.roots(flow, x):
                powers[root] = powers.get(root, 0) - sympy.factor(
                    (rate / flow.diff(x)).subs(x, root)
                )
        width, ends = self.high - self.low, [e for e in (self.low, self.high) if not e.is_infinite]
        if any(givens.sign(powers[end]) <= 0 for end in ends):
            raise NotSolvable(f"{x} is absorbed at an end of its range.")
        exponent = sympy.factor(sympy.expand_log(sympy.log(sympy.powsimp(flux)), force=True))
        flux = sympy.exp(exponent) * sympy.prod(
            (givens.peek(inside - root) * (x - root)) ** k for root, k in powers.items()
        )
        speeds = [sympy.factor(givens.peek(f.subs(x, inside)) * f) for f in flows]
        self._shape, self._shares = flux, [1 / speed for speed in speeds]
        simple = all(sympy.degree(f, x) <= 1 for f in flows) and not any(r.has(x) for r in rates)
        pulls = [-f.diff(x) for f in flows]
        if simple and len(ends) == 2:
            a, b = (powers[end] for end in ends)
            beta = sympy.gamma(a) * sympy.gamma(b) / sympy.gamma(a + b)
            mass = width ** (a + b) * beta * sympy.factor(sum(rates) / sympy.prod(pulls) / (a + b))
        elif simple and 0 in pulls:
            k, decay = powers[ends[0]], exponent.diff(x) * givens.peek(ends[0] - inside)
            givens.sign(decay)
            mass = sympy.gamma(k) / decay**k * sympy.exp(exponent.subs(x, ends[0]))
            mass *= sympy.factor(sum(rates) / sum(pulls) / rates[pulls.index(0)])
        elif len(ends) == 2:
            mass = self.integral(sympy.Add(*self._shares), self.low, self.high)
        else:
            raise NotSolvable(f"the density of {x} is not known to have a finite integral.")
        self._shape = flux / mass

    def _trap(self, flows: list[sympy.Expr], starts: Any) -> tuple[Any, Any, Any]:
        """The interval that neither flow leaves, and a point inside."""
        x, givens = self.x, self._givens
        zeros: dict[sympy.Expr, sympy.Expr] = {}
        for flow in flows:
            roots = sympy.roots(flow, x)
            real = all(givens.number(root).is_real for root in roots)
            if len(roots) != sympy.degree(flow, x) or not real:
                raise NotSolvable(f"the rest points of {flow} are not all real and simple.")
            givens.sign(sympy.LC(flow, x))
            zeros |= {root: givens.number(root) for root in roots}
        points = sorted(zeros, key=zeros.__getitem__)
        for a, b in itertools.pairwise(points):
            givens.sign(b - a)
        traps = []
        for low, high in itertools.pairwise([-sympy.oo, *points, sympy.oo]) if points else ():
            inside = (
                high - 1 if low.is_infinite else low + 1 if high.is_infinite else (low + high) / 2
            )
            signs = [givens.peek(f.subs(x, inside)) for f in flows]
            ends = [(end, side) for end, side in ((low, 1), (high, -1)) if not end.is_infinite]
            speeds = [[side * givens.peek(f.subs(x, end)) for f in flows] for end, side in ends]
            if signs[0] != signs[1] and all(sorted(each) == [0, 1] for each in speeds):
                traps.append((low, high, inside))
        attracts = all(not f.diff(x).has(x) and givens.peek(f.diff(x)) <= 0 for f in flows)
        for low, high, inside in traps:
            ends = [(end, side) for end, side in ((low, 1), (high, -1)) if not end.is_infinite]
            if attracts or (
                starts
                and all(side * givens.sign(z - end) >= 0 for z in starts for end, side in ends)
            ):
                return low, high, inside
        raise NotSolvable(f"{x} is not known to stay between rest points of its two flows.")

    def _positive_inside(self, rate: sympy.Expr, inside: sympy.Expr) -> bool:
        low, high, middle = map(self._givens.pin, (self.low, self.high, inside))
        roots = sympy.Poly(rate, self.x).real_roots()
        return bool(rate.subs(self.x, middle) > 0) and not any(low < x < high for x in roots)


def _is_entire(formula: sympy.Expr) -> bool:
    power = is_whole_power(formula)
    smooth = isinstance(formula, sympy.Add | sympy.Mul | sympy.exp | sympy.sin | sympy.cos)
    return formula.is_Atom or ((power or smooth) and all(map(_is_entire, formula.args)))


def quadrature(integral: sympy.Integral) -> sympy.Expr:
    """The value of an integral without parameters. SymPy's own takes seconds."""
    ((x, *ends),), y = integral.limits, sympy.Dummy()
    # So many digits let the nodes come near enough to a pole at an end.
    with mpmath.workdps(100):
        f = sympy.lambdify(y, integral.function.xreplace({x: y}), "mpmath")
        low, high = (mpmath.mpf(float(end) if end.is_infinite else end.evalf(110)) for end in ends)
        edge = mpmath.mpf(10) ** -95
        value, error = mpmath.quad(
            lambda u: f(u) if low + edge < u < high - edge else 0,
            [low, high],
            error=True,
            maxdegree=6,
        )
        if not error <= 1e-9 * abs(value):
            raise NotSolvable(f"{integral} could not be evaluated.")
        return sympy.Float(mpmath.re(value), 20)

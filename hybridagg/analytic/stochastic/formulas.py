"""What a station does with Poisson arrivals."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import sympy

from ...errors import NotSolvable
from ...model.draws import Draw
from ...model.sympy_internals import stirling
from ..forms import shortened
from .draws import expectation, exponential_rate, rough_expectation
from .evaluator import LEVEL, Evaluator
from .givens import Givens, Unstable
from .levels import Tail
from .nodes import NetworkNode

LOAD = sympy.Dummy("load", positive=True)
"""Sums are simplified in this one symbol, since a network's loads are long formulas."""


class StationLaw:
    """M/M/c/K; M/G/c/c and M/G/∞, where only the mean service counts; or M/G/1."""

    def __init__(self, node: NetworkNode, rate: sympy.Expr, givens: Givens) -> None:
        self.node, self.rate, self._givens = node, rate, givens
        c, limit = node.servers, node.capacity
        self.load = load = sympy.factor(rate * self.service(1))
        markov = exponential_rate(node.service) is not None
        self.reversible = limit is sympy.oo and (markov or c is sympy.oo)
        """Whether its departures are Poisson, and leave no trace in its present state."""
        self._general = not (markov or c == limit)
        if limit is sympy.oo and c is not sympy.oo and givens.sign(c - load) <= 0:
            raise Unstable(
                f"{node.name} is unstable: its load per server is "
                f"{float(givens.number(load / c)):.4g}, and must be below 1."
            )
        if self._general and (c != 1 or limit is not sympy.oo):
            kind = f"M/G/{c}" + (f"/{limit}" if limit is not sympy.oo else "")
            raise NotSolvable(f"{node.name} is an {kind} station, for which no formula is known.")
        size = limit + 1 if limit is not sympy.oo else c if c is not sympy.oo else 0
        self._load = LOAD if self.reversible and len(load.free_symbols) > 2 else load
        self._weights = [self._weight(n) for n in range(size)]
        self._tail = None
        if self.reversible and givens.sign(load) > 0:
            ratio = self._load / (LEVEL + 1 if c is sympy.oo else c)
            own = Givens({LOAD: givens.number(load)}) if self._load is LOAD else givens
            self._tail = Tail(size, ratio, own, node.name)
        self._weights = self._weights or [sympy.S.One] * (self._tail is None)
        self._total = 1 if self._general else self._sum(lambda n: 1, Evaluator([], givens))
        self.loss = sympy.S.Zero if limit is sympy.oo else self._weights[-1] / self._total

    def service(self, power: int) -> sympy.Expr:
        time = self.node.service
        if not (time.has(sympy.Integral) or any(x.has(Draw) for x in time.atoms(sympy.log))):
            return expectation(time**power)
        return rough_expectation(self._givens.pin(time) ** power)

    def wait(self, power: int) -> sympy.Expr:
        """A moment of the wait of a job that is admitted."""
        node, c = self.node, self.node.servers
        if power == 0 or c == node.capacity:
            return sympy.S(int(power == 0))
        if self._general:  # Takács's recursion, of which the first step is Pollaczek–Khinchine
            terms = [
                sympy.binomial(power, i) * self.service(i + 1) / (i + 1) * self.wait(power - i)
                for i in range(1, power + 1)
            ]
            return self.rate / (1 - self.load) * sympy.Add(*terms)
        # If all are busy, a job waits for one more departure than there are jobs waiting.
        has_room = node.capacity is sympy.oo or node.waiting < node.capacity - c
        waits = (node.serving >= c) & has_room
        ahead = sympy.Piecewise((sympy.rf(node.waiting + 1, power), waits), (0, True))
        return self.mean(ahead) / (1 - self.loss) * (self.service(1) / c) ** power

    def mean(self, formula: sympy.Expr) -> sympy.Expr:
        """Of a formula in the numbers waiting and being served."""
        node = self.node
        evaluator = Evaluator([node.waiting, node.serving], self._givens)
        function, c = evaluator.compile(formula), node.servers

        @cache
        def value(n: Any) -> Any:
            full = c is not sympy.oo and (n is LEVEL or n > c)
            return function((n - c, c) if full else (0, n))

        if not self._general:
            mean = self._sum(value, evaluator) / self._total
            return shortened(mean).xreplace({LOAD: self.load}) if self._load is LOAD else mean
        busy = sympy.sympify(value(LEVEL)).subs(LEVEL, LEVEL + 1)
        near = [value(n + 1) - busy.subs(LEVEL, n) for n in range(evaluator.threshold)]
        if not busy.is_polynomial(LEVEL) or any(x != 0 for x in near):
            raise NotSolvable(f"of the number at {node.name}, only the moments are known.")
        total = (1 - self.load) * (value(0) - busy.subs(LEVEL, 0))
        for (k,), coefficient in sympy.Poly(busy, LEVEL).terms():
            falling = [stirling(k, i) * self.rate**i * self.wait(i) for i in range(k + 1)]
            total += coefficient * sympy.Add(*falling)
        return total

    def _weight(self, n: int) -> sympy.Expr:
        busy = min(n, self.node.servers)
        return self._load**n / sympy.factorial(busy) / sympy.S(busy or 1) ** (n - busy)

    def _sum(self, value: Callable[[Any], Any], evaluator: Evaluator) -> sympy.Expr:
        total = sympy.Add(*(value(n) * weight for n, weight in enumerate(self._weights)))
        if self._tail is not None:
            total += self._weight(self._tail.first) * self._tail.total(value, evaluator)
        return total

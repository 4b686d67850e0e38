"""Single aggregates of other shapes. Both sides are built from one description of each.

The right answer is heyoka's at a tolerance of 1e-15.
"""

from collections.abc import Callable
from dataclasses import dataclass

import heyoka as hy
import numpy as np
import sympy

import hybridagg as ha

from ..contenders import heyoka, ours
from ..harness import Exact, Match


@dataclass(frozen=True)
class Shape:
    """``jump(y)``, new values by index, follows whenever ``y[0]`` rises through one of ``levels``.

    ``rates(y, library)`` takes its functions from SymPy or from heyoka.
    """

    label: str
    initial: list[float]
    rates: Callable
    levels: list[float]
    jump: Callable
    until: float
    starts: tuple[float, float]
    """Where our search for a tolerance begins, and where heyoka's does."""
    max_delta_t: float = np.inf

    def model(self):
        a = ha.Aggregate("shape")
        y = [a.state(f"y{i}", value) for i, value in enumerate(self.initial)]
        a.flow(dict(zip(y, self.rates(y, sympy), strict=True)))
        for level in self.levels:
            a.crossing(y[0] - level, 1, jump={y[i]: new for i, new in self.jump(y).items()})
        return a

    def for_heyoka(self, **options):
        events, jump = 0, self.jump

        def fire(integrator, sign):
            nonlocal events
            events += 1
            for i, new in jump(state).items():
                state[i] = new
            return True

        def restart():
            nonlocal events
            events = 0

        y = hy.make_vars(*(f"y{i}" for i in range(len(self.initial))))
        rising = hy.event_direction.positive
        integrator = hy.taylor_adaptive(
            list(zip(y, self.rates(y, hy), strict=True)),
            self.initial,
            t_events=[hy.t_event(y[0] - c, callback=fire, direction=rising) for c in self.levels],
            compact_mode=len(y) >= 100,
            **options,
        )
        state = memoryview(integrator.state)
        return integrator, restart, lambda: events

    def matches(self):
        right = heyoka(self.for_heyoka, self.until).prepare(1e-15)(True)
        compiled = ours("compiled", self.model, self.until, start=self.starts[0])
        peer = heyoka(
            self.for_heyoka, self.until, start=self.starts[1], max_delta_t=self.max_delta_t
        )
        return [Match(self.label, Exact(right.events, right.last), compiled, peer, target=2)]


def adapting_cell(y, library):
    v, w = y
    return [2.0 - v / (1.0 + w * w) + library.exp(v - 2.0) + 0.5 * library.sin(w), 0.1 * (v - w)]


def heated_ring(y, library):
    n = len(y)
    return [y[i - 1] + y[(i + 1) % n] + 1.0 - y[i] * (2.0 + 0.1 * y[i]) for i in range(n)]


FUNCTIONS = Shape(
    "exp, sin, division", [0.0, 0.0], adapting_cell, [3.0], lambda y: {0: 0.0}, 5000, (1e-9, 1e-8)
)
GUARDS = Shape(
    "50 guards",
    [-1.5, 0.0],
    lambda y, library: [y[1], -y[0] - 0.01 * y[1]],
    np.linspace(-0.5, 0.5, 50).tolist(),
    lambda y: {1: y[1] + 0.001},
    until=2000,
    starts=(1e-7, 1e-3),
    max_delta_t=0.1,
)
CHAIN = Shape("200 states", [0.0] * 200, heated_ring, [2.0], lambda y: {0: 0.0}, 1000, (1e-8, 1e-7))

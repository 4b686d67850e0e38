"""Delay equations with jumps, against the method of steps in `solve_ivp`."""

import bisect
import itertools
import math

import numpy as np
import sympy
from scipy.integrate import solve_ivp

import hybridagg as ha

UNTIL = 4.0
SHAPES = [
    (lambda u: u, lambda u: u),
    (sympy.sin, math.sin),
    (lambda u: u / (1 + u**2), lambda u: u / (1 + u * u)),
    (sympy.tanh, math.tanh),
]


class Problem:
    """Each state decays, and is driven by a function of the past of one. One of them is kicked."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.n = n = int(rng.integers(1, 4))
        self.start, self.decay = rng.uniform(-1, 1, n), rng.uniform(0, 2, n)
        self.gain, self.source = rng.uniform(-2, 2, n), rng.integers(n, size=n)
        self.shape = [SHAPES[k] for k in rng.integers(len(SHAPES), size=n)]
        self.delay = rng.choice(rng.uniform(0.5, 1.8, 2).round(int(rng.choice([1, 9]))), n)
        self.sway = 0.2 * (rng.random() < 0.3)
        self.before = rng.uniform(-1, 1, n) if rng.random() < 0.5 else None
        self.kick_at, self.kick = round(rng.uniform(0.1, 2), 1), rng.uniform(-1, 1)
        self.method = str(rng.choice(["auto", "auto", "taylor", "RK45"]))

    def model(self):
        model = ha.Aggregate("delayed")
        x = model.state("x", self.start)
        for i, j in enumerate(self.source):
            delay = model.parameter(f"delay{i}", self.delay[i]) + self.sway * sympy.sin(ha.t)
            before = None if self.before is None else self.before[j] * sympy.cos(ha.t)
            drive = self.shape[i][0](ha.past(x[j], delay, before))
            model.flow({x[i]: self.gain[i] * drive - self.decay[i] * x[i]})
        model.at(self.kick_at, jump={x[0]: x[0] + self.kick})
        return model

    def breaks(self):
        """Where a jump, or a kink of the first few orders, comes back."""
        found = newest = {0.0, self.kick_at}
        for _ in range(5):
            later = set()
            for then, delay in itertools.product(newest, set(self.delay)):
                now = then + delay
                for _ in range(30):
                    now = then + delay + self.sway * math.sin(now)
                later.add(now)
            newest = {each for each in later if each < UNTIL}
            found = found | newest
        return found

    def reference(self):
        """No step is longer than a delay, so each reads only those before it."""
        ends = sorted({*self.breaks(), *np.arange(0, UNTIL, 0.29), UNTIL})
        starts, pieces, y = [], [], self.start

        def earlier(j, then, near):
            if near < 0:
                return self.start[j] if self.before is None else self.before[j] * math.cos(then)
            return pieces[bisect.bisect(starts, near) - 1](then)[j]

        def rates(t, y, middle):
            slopes = -self.decay * y
            for i, j in enumerate(self.source):
                then, inner = (s - self.delay[i] - self.sway * math.sin(s) for s in (t, middle))
                near = then + 1e-4 * (inner - then)  # on this step's side of a jump
                slopes[i] += self.gain[i] * self.shape[i][1](earlier(j, then, near))
            return slopes

        for low, high in itertools.pairwise(ends):
            y = y + self.kick * (low == self.kick_at) * np.eye(self.n)[0]
            if high - low > 1e-11:
                options = {"rtol": 1e-11, "atol": 1e-12, "dense_output": True}
                step = solve_ivp(
                    rates, (low, high), y, "DOP853", args=((low + high) / 2,), **options
                )
                starts.append(low)
                pieces.append(step.sol)
                y = step.y[:, -1]
        return y


def check(seed, compiled=False):
    problem = Problem(seed)
    run = ha.simulate(problem.model(), UNTIL, method=problem.method, compiled=compiled)
    np.testing.assert_allclose(run.final["x"], problem.reference(), rtol=1e-7, atol=1e-7)

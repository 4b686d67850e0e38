"""Guards of awkward shapes, on flows with a closed form, against bisection on a fine grid.

Each shape is written as a user would, for SymPy, and again for NumPy in a form that is safe.
"""

import random

import numpy as np
import pytest
import sympy
from scipy import optimize, special
from sympy import exp, log, sin, sqrt

import hybridagg as ha

UNTIL = 5
GRID = np.linspace(0, UNTIL, 50_001)

SHAPES = [
    # Of an argument u and a steepness k, from 1 to 300.
    (lambda u, k: u**3 - u / k, None),
    (lambda u, k: (u - 0.3) * (u - 0.3 - 1 / k) * (u + 0.5), None),
    (lambda u, k: 1 / (1 + (k * u) ** 2), None),
    (lambda u, k: abs(abs(u) - 1 / k), None),
    (lambda u, k: sin(k**0.5 * u), lambda u, k: np.sin(k**0.5 * u)),
    (lambda u, k: exp(-((k * u) ** 2)), lambda u, k: np.exp(-((k * u) ** 2))),
    (lambda u, k: sympy.tanh(k * u), lambda u, k: np.tanh(k * u)),
    (lambda u, k: sympy.atan(k * u) - u, lambda u, k: np.arctan(k * u) - u),
    (lambda u, k: 1 / (1 + exp(-9 * k * u)), lambda u, k: special.expit(9 * k * u)),
    (lambda u, k: log(1 + exp(9 * k * u)) / k, lambda u, k: np.logaddexp(0, 9 * k * u) / k),
    (lambda u, k: u / (1 - exp(-k * u)), lambda u, k: 1 / (k * special.exprel(-k * u))),
    (lambda u, k: sin(k**0.5 * u) / u, lambda u, k: k**0.5 * np.sinc(k**0.5 * u / np.pi)),
    (lambda u, k: 1 / (1 + (0.5 / u) ** 4), lambda u, k: u**4 / (u**4 + 0.5**4)),
    (lambda u, k: exp(-1 / (k * u**2)), lambda u, k: np.exp(-1 / (k * u**2))),
    (lambda u, k: sqrt(u**2 + k**-2), lambda u, k: np.hypot(u, 1 / k)),
    (lambda u, k: sqrt(u**2 + sin(u) ** 2), lambda u, k: np.hypot(u, np.sin(u))),
    (lambda u, k: sqrt(abs(u)), lambda u, k: np.sqrt(abs(u))),
    (lambda u, k: log(u**2 + k**-2), lambda u, k: np.log(u**2 + k**-2)),
    (lambda u, k: 1 / sympy.cosh(k * u) ** 2, lambda u, k: 1 - np.tanh(k * u) ** 2),
    (lambda u, k: sympy.Min(k * u, 1 - u), lambda u, k: np.minimum(k * u, 1 - u)),
    (lambda u, k: sympy.erf(k * u), lambda u, k: special.erf(k * u)),
    (lambda u, k: sympy.besselj(1, 4 * u), lambda u, k: special.j1(4 * u)),
]


def _flow(rng, a):
    """Declares one, and returns its state and the solution for it."""
    w, d = rng.uniform(0.5, 3), rng.uniform(0.05, 0.4)
    sort = rng.choice(["swing", "growth", "ramp", "decay"])
    x = a.state("x", {"swing": 1, "growth": d, "ramp": -1, "decay": 1}[sort])
    if sort == "swing":
        y = a.state("y", 0)
        a.flow({x: -d * x - w * y, y: w * x - d * y})
        return x, lambda t: np.exp(-d * t) * np.cos(w * t)
    if sort == "growth":
        a.flow({x: w * x * (1 - x)})
        return x, lambda t: 1 / (1 + (1 / d - 1) * np.exp(-w * t))
    if sort == "ramp":
        a.flow({x: 2 * d})
        return x, lambda t: 2 * d * t - 1
    a.flow({x: -w * x**2})
    return x, lambda t: 1 / (1 + w * t)


def _level(rng, values):
    """One that is crossed cleanly: well away from each turning point and each plateau."""
    steps = np.diff(values)
    turns = np.append(values[1:-1][steps[:-1] * steps[1:] <= 0], values[[0, -1]])
    spread = np.ptp(values)
    for _ in range(20):
        near = rng.choice([values.min(), values.max()])
        level = near + (values.min() + spread * rng.random() - near) * 10 ** rng.uniform(-2, 0)
        if abs(turns - level).min() > 2e-3 * spread > 1e-6:
            return level
    return None


def check(seed, compiled=False):
    """Make the model of this seed, and raise unless its events come at the roots of its guard."""
    rng = random.Random(seed)
    level = None
    while level is None:
        a = ha.Aggregate("a")
        x, solution = _flow(rng, a)
        (shape, safe), k = rng.choice(SHAPES), 10 ** rng.uniform(0, 2.5)
        drift, centre = rng.choice([0, 0, 0.3]), rng.uniform(0, UNTIL)
        offset = solution(centre) + drift * centre

        def exact(t, shape=safe or shape, k=k, solution=solution, drift=drift, offset=offset):
            return shape(solution(t) + drift * t - offset, k)

        with np.errstate(all="ignore"):
            values = exact(GRID)
        level = _level(rng, values) if np.isfinite(values).all() else None
    brackets = np.flatnonzero(np.diff(np.sign(values - level)))
    roots = [
        optimize.brentq(lambda t: exact(t) - level, *GRID[i : i + 2], xtol=1e-14) for i in brackets
    ]
    size = rng.choice([1, -1, 1e-9, 1e7])
    guard = size * (shape(x + drift * ha.t - offset, k) - level)
    if rng.random() < 0.6:
        a.crossing(guard, name="root")
    else:
        outside = size * (values[0] - level) > 0
        a.when(guard <= 0 if outside else guard > 0, stop=True, name="root")
        roots = roots[:1]
    method = rng.choice(["auto"] * 6 + ["RK45", "Radau"])
    times = ha.simulate(a, UNTIL, method=method, compiled=compiled).event_times("root")
    # A root is as uncertain as the state is, over the speed of the argument.
    speeds = [abs((solution(t + 1e-6) - solution(t)) * 1e6 + drift) for t in roots]
    assert len(times) == len(roots), (seed, guard, list(times), roots)
    for time, root, speed in zip(times, roots, speeds, strict=True):
        assert time == pytest.approx(root, abs=1e-7 + 1e-7 / speed), (seed, guard)

"""Flows that are built around a chosen solution, so that the error of the solver can be seen.

Each state has a unit of its own, and is drawn to its solution by a damping from the faintest to the
stiffest. In proportion to its size, it also feels the errors of the states before it.
"""

import random

import numpy as np
import sympy
from sympy import atan, cos, exp, sin, tanh

import hybridagg as ha

SHAPES = [
    # Of a time s from 0 to 1, and a pace w from 1 to 100. Their peaks are near 1.
    lambda s, w: sin(w * s),
    lambda s, w: 1 - cos(w * s),
    lambda s, w: 1 + sin(w * s**2),
    lambda s, w: s**3 * cos(w * s),
    lambda s, w: exp(-3 * s) * cos(w * s),
    lambda s, w: exp(-w * s),
    lambda s, w: exp(w * (s - 1)),
    lambda s, w: 1 - exp(-w * s),
    lambda s, w: exp(-((w * (s - 0.6)) ** 2)),
    lambda s, w: tanh(w * (s - 0.4)),
    lambda s, w: 1 / (1 + (w * s) ** 2),
    lambda s, w: s,
    lambda s, w: sympy.S.One,
]
RISING = [lambda u: u, tanh, atan, lambda u: u**3, lambda u: u + u**3, exp]


def check(seed, compiled=False):
    rng = random.Random(seed)
    length, t0 = 10 ** rng.uniform(-6, 6), rng.choice([0, 0, -0.5, 3])
    a, s = ha.Aggregate("a"), sympy.Symbol("s")
    now, solutions, units, errors = ha.t / length - t0, [], [], []
    for k in range(rng.randint(1, 4)):
        first, second = (rng.choice(SHAPES)(s, 10 ** rng.uniform(0, 2)) for _ in range(2))
        solution = first + rng.choice([0, 0, 1e-4]) * second
        unit = rng.choice([1, 1, -1, 10 ** rng.uniform(-20, 20)])
        x = a.state(f"x{k}", unit * float(solution.subs(s, 0)))
        law, damping = rng.choice(RISING), rng.choice([0, 1, 1e5, 10 ** rng.uniform(-20, 6)])
        rate = solution.diff(s) - damping * (law(x / unit) - law(solution))
        rate += solution * sum(rng.choice([0, 1, -1, 1e-9]) * error for error in errors)
        a.flow({x: rate.subs(s, now) * unit / length})
        solutions.append(solution)
        units.append(unit)
        errors.append(x / unit - solution)

    run = ha.simulate(a, (t0 + 1) * length, t0=t0 * length, compiled=compiled)
    times = [*sorted(rng.random() for _ in range(5)), 1]
    expected = [[float(each.subs(s, time)) for each in solutions] for time in times]
    found = run.at([(t0 + time) * length for time in times]).to_numpy() / units
    assert np.allclose(found, expected, rtol=0, atol=1e-6), abs(found - expected).max(axis=0)

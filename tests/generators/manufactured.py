"""Flows that are built around a chosen solution, so that the error of the solver can be seen.

Each state has a unit of its own, and is drawn to its solution by a damping from the faintest to the
stiffest. In proportion to its size, it also feels the errors of the states before it.

A jump may start the solution over, and two copies may pass each other their errors by links.
"""

import random
from unittest import mock

import numpy as np
import sympy
from sympy import atan, cos, exp, sin, tanh

import hybridagg as ha
from hybridagg.program.lanes import choice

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
    rounds, is_linked = rng.choice([1, 1, 2]), rng.random() < 0.25
    a, s = ha.Aggregate("a"), sympy.Symbol("s")
    errors = [a.input("in", continuous=True)] if is_linked else []
    solutions, units, starts, rates = [], [], {}, {}
    for k in range(rng.randint(1, 4)):
        paces = [10 ** rng.uniform(0, 1 if is_linked else 2) for _ in range(2)]
        first, second = (rng.choice(SHAPES)(s, pace) for pace in paces)
        solution = first + rng.choice([0, 0, 1e-4]) * second
        unit = rng.choice([1, 1, -1, 10 ** rng.uniform(-20, 20)])
        start = unit * float(solution.subs(s, 0))
        x = a.state(f"x{k}", start)
        law, damping = rng.choice(RISING), rng.choice([0, 1, 1e5, 10 ** rng.uniform(-20, 6)])
        rate = solution.diff(s) - damping * (law(x / unit) - law(solution))
        rate += solution * sum(rng.choice([0, 1, -1, 1e-9]) * error for error in errors)
        starts[x], rates[x] = start, rate * unit / length
        solutions.append(solution)
        units.append(unit)
        errors.append(x / unit - solution)

    done = a.state("done", 0) if rounds > 1 else 0
    now = ha.t / length - t0 - done
    a.flow({x: rate.subs(s, now) for x, rate in rates.items()})
    if rounds > 1:
        a.at((t0 + 1) * length, jump=starts | {done: 1})
    if is_linked:
        a.output("out", value=errors[-1].subs(s, now))
    model = ring(a) if is_linked else a
    with mock.patch.object(choice, "FEWEST", 1):
        run = ha.simulate(model, (t0 + rounds) * length, t0=t0 * length, compiled=compiled)

    times = [*sorted(rng.random() for _ in range(5)), 1]
    expected = [[float(each.subs(s, time)) for each in solutions] for time in times]
    table = run.at([(t0 + rounds - 1 + time) * length for time in times])
    found = table[[f"{'a[0].' * is_linked}x{k}" for k in range(len(units))]].to_numpy() / units
    assert np.allclose(found, expected, rtol=0, atol=1e-6), abs(found - expected).max(axis=0)


def ring(aggregate):
    scheme = ha.Scheme("ring")
    copies = scheme.add_many(aggregate, 2, "a")
    scheme.connect_many(copies["out"], copies["in"], [0, 1], [1, 0])
    return scheme

"""Random models that slide, against a time-stepping integration that knows no events.

Each relay's value is an unknown in [-1, 1]. An implicit Euler step must end with the relay's
argument at zero, or else with the value at the bound of that argument's sign (Moreau's method).
"""

import itertools
import random
from typing import NamedTuple

import numpy as np
import sympy

import hybridagg as ha

UNTIL, STEPS = 4, 4000
TOLERANCE = 0.02
"""The reference is of first order."""


class Relays(NamedTuple):
    """x' = A x + b + c sin(w t) - B sign(C x - d)."""

    A: np.ndarray
    b: np.ndarray
    c: np.ndarray
    B: np.ndarray
    C: np.ndarray
    d: np.ndarray


def check(seed, compiled=False):
    rng = random.Random(seed)
    relays = rng.choice([blocks, blocks, buffers, steps, controls])(rng)
    start, pace = numbers(rng, len(relays.b), 2), rng.choice([1, 2, 3])
    kick = rng.choice([None, rng.randrange(len(start))])
    model = ha.Aggregate("model")
    states = [model.state(f"x{i}", value) for i, value in enumerate(start)]
    signs = [
        spelt(rng, dot(row, states) - level) for row, level in zip(relays.C, relays.d, strict=True)
    ]
    if len(signs) == 1 and seed % 2:  # among several, switches must not multiply each other
        signs[0] = nested(dot(relays.C[0], states) - relays.d[0])
    for i, x in enumerate(states):
        drive = relays.b[i] + relays.c[i] * sympy.sin(pace * ha.t)
        model.flow({x: dot(relays.A[i], states) + drive - dot(relays.B[i], signs)})
    if kick is not None:
        model.at(UNTIL / 2, jump={states[kick]: states[kick] + 1})
    expected = reference(relays, start, pace, kick)
    times = [k * UNTIL / STEPS for k in expected]
    found = ha.simulate(model, UNTIL, compiled=compiled).at(times).to_numpy()
    error = abs(found - np.array(list(expected.values()))).max()
    assert error < TOLERANCE * max(1, abs(found).max()), f"off by {error:.3g}"


def numbers(rng, count, size):
    """Many are zero or whole, so that states start on surfaces and forces tie."""
    return np.array(
        [
            rng.choice([0, rng.randint(-size, size), round(rng.uniform(-size, size), 2)])
            for _ in range(count)
        ],
        float,
    )


def dot(row, formulas):
    return sum(float(weight) * each for weight, each in zip(row, formulas, strict=True) if weight)


def spelt(rng, u):
    return rng.choice(
        [
            sympy.sign(u),
            sympy.sign(u),
            2 * sympy.Heaviside(u) - 1,
            sympy.Piecewise((1, u > 0), (-1, True)),
            sympy.Piecewise((-1, u < 0), (1, u > 0), (0, True)),
        ]
    )


def nested(u):
    """Its sign, with a switch inside one branch that always goes the same way."""
    above = sympy.Piecewise((1, sympy.log(2 + u**2) > 0.3), (-3, True))
    return sympy.Piecewise((above, u > 0), (-1, True))


def blocks(rng):
    """They rub on each other and on belts, in a stack or in loops. The first is on a spring."""
    n = rng.randint(1, 3)
    pairs = list(itertools.combinations(range(-1, n), 2))
    stack = [(i - 1, i) for i in range(n)]
    contacts = rng.choice([stack, rng.sample(pairs, min(len(pairs), rng.randint(2, 4)))])
    C = np.array([[(k == j) - (k == i) for k in range(n + 1)] for i, j in contacts], float)
    lightness = np.array([1 / rng.choice([1, 1, 2, 0.7]) for _ in range(n)] + [0])
    forces = np.array([rng.choice([1, 2, 0.6, 1.3]) for _ in contacts])
    A = np.zeros((n + 1, n + 1))
    A[n, 0], A[0, n] = 1, -rng.choice([0, 1, 2])
    belts = np.array([rng.choice([0, 0, 0.5]) * (i < 0) for i, _ in contacts])
    b, c = (numbers(rng, n + 1, size) * lightness for size in (1, 3))
    return Relays(A, b, c, lightness[:, None] * C.T * forces, C, belts)


def buffers(rng):
    """In a line. Each is served at its own rate while it is not empty, and feeds the next."""
    n = rng.randint(2, 4)
    halves = np.array([rng.choice([0.5, 1, 0.8, 1.4]) for _ in range(n)])
    B = (np.eye(n) - np.eye(n, k=-1)) * halves
    inflow = np.eye(n)[0] * rng.choice([0.5, 0.9, 1.5])
    return Relays(np.zeros((n, n)), inflow - B.sum(axis=1), 0.9 * inflow, B, np.eye(n), np.zeros(n))


def steps(rng):
    """One value under several relays, whose levels are apart or follow a second value."""
    count = rng.randint(2, 6)
    C = np.array([[1, rng.choice([0, 0, 1]) * (k == 0)] for k in range(count)], float)
    B = np.array([[rng.choice([0.3, 0.5, 1]) for _ in range(count)], [0] * count])
    levels = np.array(rng.sample([-1.5, -1, -0.4, 0, 0.3, 1, 2], count))
    return Relays(np.diag([0.0, -1]), numbers(rng, 2, 1), numbers(rng, 2, 3), B, C, levels)


def controls(rng):
    """Relays that act on each other's surfaces, but most on their own, so the motion is unique."""
    n = rng.randint(2, 3)
    across = numbers(rng, n * n, 1).reshape(n, n) * (1 - np.eye(n))
    C = np.eye(n) + np.triu(numbers(rng, n * n, 1).reshape(n, n), 1)
    B = np.linalg.solve(C, across + np.diag([rng.choice([2.25, 3]) for _ in range(n)])).round(3)
    A = numbers(rng, n * n, 1).reshape(n, n) / 2
    return Relays(A, numbers(rng, n, 1), numbers(rng, n, 4), B, C, numbers(rng, n, 1))


def reference(relays, start, pace, kick):
    """The state after some of the steps, by their number."""
    A, b, c, B, C, d = relays
    h, x, values, found = UNTIL / STEPS, start.copy(), [0.0] * len(d), {}
    effects = (h * C @ B).tolist()
    for k in range(1, STEPS + 1):
        x = x + h * (A @ x + b + c * np.sin(pace * (k - 0.5) * h))
        values = relay_values(effects, (C @ x - d).tolist(), values)
        x -= h * (B @ values)
        if k == STEPS // 2 and kick is not None:
            x[kick] += 1
        if k % (STEPS // 5) == 0:
            found[k] = x
    return found


def relay_values(effects, arguments, values):
    """By projected Gauss-Seidel sweeps, from the values of the last step."""
    for _ in range(100):
        change = 0.0
        for i, row in enumerate(effects):
            left = arguments[i] - sum(map(float.__mul__, row, values))
            new = max(-1.0, min(1.0, values[i] + left / row[i]))
            change, values[i] = max(change, abs(new - values[i])), new
        if change < 1e-2:
            break
    return values

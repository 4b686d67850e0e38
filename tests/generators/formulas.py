"""Smooth formulas of the shapes that are rewritten before they are evaluated.

Their parts repeat, and their numbers are of any size. The reference is mpmath, on the formula as it
is written: for its value in a jump and a definition, its integral, and that by a parameter.
"""

import random

import mpmath
import numpy as np
import sympy
from sympy import atan, cos, cosh, erf, erfc, exp, log, sin, sinh, sqrt, tanh

import hybridagg as ha

COUNT, LENGTH = 4, 0.25
NUMBERS = [1, 1, 1, 2, 3, 0.5, 1.0, 0.3, 2.5, sympy.Rational(1, 3)]
SCALES = [1, 1, -1, 3e4, 6.02e23, 7e-19, -2e-5, 10**6]
POSITIVE = [
    # Of any u, a positive v and a positive number k.
    lambda u, v, k: exp(k * u),
    lambda u, v, k: exp(-k * v),
    lambda u, v, k: k + v,
    lambda u, v, k: 1 + v,
    lambda u, v, k: k + u**2,
    lambda u, v, k: 1 / v,
    lambda u, v, k: v**k,
    lambda u, v, k: sqrt(v),
    lambda u, v, k: v * exp(u),
    lambda u, v, k: k + exp(u),
    lambda u, v, k: 1 - exp(-v),
    lambda u, v, k: exp(v) - 1,
    lambda u, v, k: exp(u) + k * exp(-u) + v,
    lambda u, v, k: exp(-k * (u - 7.0)) / 100,
    lambda u, v, k: 10 ** (u / 4),
    lambda u, v, k: cosh(u),
    lambda u, v, k: 1 - tanh(u),
    lambda u, v, k: 1 + erf(u),
    lambda u, v, k: erfc(u),
    lambda u, v, k: log(1 + v),
    lambda u, v, k: 1 / (1 + (k / v) ** 2),
    lambda u, v, k: v / (k + v),
    lambda u, v, k: (1 + v) ** k - 1,
    lambda u, v, k: 1 - (1 + v) ** -k,
    lambda u, v, k: sqrt(u**2 + v) - u,
    lambda u, v, k: (1 + v**-k) ** -0.4,
    lambda u, v, k: sympy.coth(v) - 1 / v,
]
SIGNED = [
    lambda u, v, k: u - k * v,
    lambda u, v, k: u * v,
    lambda u, v, k: u / v,
    lambda u, v, k: -u,
    lambda u, v, k: v * log(v),
    lambda u, v, k: log(k * v),
    lambda u, v, k: sin(k * u) / v,
    lambda u, v, k: sinh(v) / v,
    lambda u, v, k: k - k * cos(u),
    lambda u, v, k: 1 + sin(u) - sqrt(v),
    lambda u, v, k: 1 - tanh(u) ** 2,
    lambda u, v, k: tanh(k * v) / v,
    lambda u, v, k: atan(u / v),
    lambda u, v, k: v / (1 - exp(-k * v)),
    lambda u, v, k: exp(u) * (k - exp(u)),
    lambda u, v, k: exp(u) - exp(v),
    lambda u, v, k: 1 - (1 - u) ** 3,
    lambda u, v, k: (k + v) ** 2 - k**2,
]


def formula(rng, point):
    """Its parts stay moderate at both ends of the run, so that it is well conditioned."""
    x, y, p = point
    positive, signed = [x, p, x + p, x * p], [y, x, x - y, p * y]
    ends = [point, point | {x: point[x] + LENGTH, y: point[y] - LENGTH}]
    for _ in range(rng.randint(2, 7)):
        shapes, pool = rng.choice([(POSITIVE, positive)] * 2 + [(SIGNED, signed)])
        u, v = rng.choice(signed[-4:] + positive[-2:]), rng.choice(positive[-4:])
        part = rng.choice(shapes)(u, v, rng.choice(NUMBERS))
        if part.free_symbols and all(0.02 < abs(part.evalf(subs=end)) < 9 for end in ends):
            pool.append(part)
    parts = [rng.choice(positive[-3:]) ** rng.choice([1, 1, -1, -1, 2]) for _ in range(2)]
    return sympy.Mul(rng.choice(SCALES), rng.choice([1, 1, signed[-1]]), *parts)


def check(seed, compiled=False):
    rng = random.Random(seed)
    start = [round(rng.uniform(*span), 2) for span in ((0.3, 2), (-1.5, 1.5), (0.3, 2))]
    a = ha.Aggregate("a")
    x, y, p = a.state("x", start[0]), a.state("y", start[1]), a.parameter("p", start[2])
    a.flow({x: 1, y: -1})
    formulas = [formula(rng, dict(zip((x, y, p), start, strict=True))) for _ in range(COUNT)]
    for k, each in enumerate(formulas):
        a.flow({a.state(f"q{k}", 0): a.define(f"f{k}", each)})
        a.at(0, jump={a.state(f"seen{k}", 0): each})
    final = ha.simulate(a, LENGTH, compiled=compiled).final
    slopes = ha.sensitivity(a, LENGTH, "p", compiled=compiled).final["p"]

    nodes, weights = np.polynomial.legendre.leggauss(50)
    times = [0.0, LENGTH, *(LENGTH * (nodes + 1) / 2)]
    for k, each in enumerate(formulas):
        f = sympy.lambdify((x, y, p), each, "mpmath")
        with mpmath.workdps(40):
            x0, y0, p0 = map(mpmath.mpf, start)
            values, moved = (
                np.array([f(x0 + time, y0 - time, p0 + gap).real for time in times], object)
                for gap in (0, 1e-20)
            )
            by_p = np.array((moved - values) * 1e20, float)
        values = values.astype(float)
        found = [final[f"seen{k}"], final[f"f{k}"], final[f"q{k}"], slopes[f"q{k}"]]
        expected = [*values[:2], *(LENGTH / 2 * weights @ row[2:] for row in (values, by_p))]
        size = max(abs(values).max(), abs(by_p).max())
        assert np.allclose(found, expected, rtol=0, atol=1e-7 * size), (
            f"{each}: {np.divide(found, expected)}"
        )

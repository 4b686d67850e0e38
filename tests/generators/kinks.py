"""Laws that are finite but singular where their argument is 0, which it starts at or passes.

The reference is quadrature, between the zeros of the argument, of the law as it is written.
"""

import itertools
import math
import random

import mpmath
import numpy as np
import sympy
from scipy.integrate import quad
from sympy import Abs, Max, Min, Piecewise, atan, erf, exp, log, sign, sqrt, tanh

import hybridagg as ha

SIZES = [
    Abs,
    Abs,
    lambda u: Abs(u) / 3,
    lambda u: sqrt(u**2),
    lambda u: u**2,
    lambda u: Max(u, -u),
    lambda u: Max(u, -2 * u),
    lambda u: Abs(u) + 1e-12,
    lambda u: Max(Abs(u), 1e-9),
    lambda u: Abs(u) + u**2,
    lambda u: Abs(u) ** 1.5,
    lambda u: sqrt(Abs(u)),
    lambda u: Abs(u) + Abs(u) ** 3,
    lambda u: Abs(u) * (1 + u**2),
    lambda u: Abs(tanh(u)),
    lambda u: 1 - sympy.cos(u),
]
LAWS = [
    # Of a size s, which is not negative, and a positive number k.
    lambda s, k: exp(-k / s),
    lambda s, k: s**2 * exp(-k / s),
    lambda s, k: exp(-((k / s) ** 2)),
    lambda s, k: 1 - exp(-k / s),
    lambda s, k: tanh(k / s),
    lambda s, k: atan(k / s),
    lambda s, k: erf(k / sqrt(s)),
    lambda s, k: 1 / (1 + exp(k / s)),
    lambda s, k: 1 / (1 + k / s),
    lambda s, k: 1 / (1 + (k / s) ** 1.7),
    lambda s, k: (1 - exp(-k * s)) / s,
    lambda s, k: s / (exp(k * s) - 1),
    lambda s, k: tanh(k * s) / s,
    lambda s, k: sympy.sin(k * s) / s,
    lambda s, k: log(1 + k * s) / s,
    lambda s, k: s * log(s),
    lambda s, k: s * log(1 + k / s),
    lambda s, k: Min(1, k / s),
    lambda s, k: s**0.3,
]
SIDES = [
    lambda u, law: law,
    lambda u, law: law,
    lambda u, law: sign(u) * law,
    lambda u, law: u * law,
    lambda u, law: sympy.Heaviside(u) * law,
    lambda u, law: Piecewise((law, u > 0), (-0.3, True)),
]


def check(seed, compiled=False):
    rng = random.Random(seed)
    a = ha.Aggregate("a")
    number, level = rng.choice([0.05, 0.4, 1, 2.5]), rng.choice([0, 0, 1, 0.7])
    k = a.parameter("k", number)
    delay, pace = rng.choice([0, 0, 0.5, 0.83]), rng.choice([1, -1, 2.3])
    if rng.random() < 0.5:
        x, zeros = a.state("x", level - pace * delay), [delay]
        a.flow({x: pace})

        def course(t):
            return pace * (t - delay)
    else:
        x = a.state("x", level - math.sin(pace * delay))
        v = a.state("v", pace * math.cos(pace * delay))
        a.flow({x: v, v: pace**2 * (level - x)})
        zeros = [delay + n * math.pi / abs(pace) for n in range(3)]

        def course(t):
            return mpmath.sin(pace * (t - delay))

    u = sympy.Symbol("u", real=True)
    law = rng.choice(SIDES)(u, rng.choice(LAWS)(rng.choice(SIZES)(u), rng.choice([k, number])))
    a.flow({a.state("q", 0): law.xreplace({u: x - level})})
    found = ha.simulate(a, 2.5, compiled=compiled).final["q"]

    value = sympy.lambdify(u, law.xreplace({k: number}), "mpmath")
    # The second try is for a kink that lies outside the outermost node of a part.
    for parts in (1, 7):
        ends = sorted({*np.linspace(0, 2.5, parts + 1), *(zero for zero in zeros if zero < 2.5)})
        expected = sum(
            quad(lambda t: float(value(mpmath.mpf(course(t)))), *span, epsabs=1e-10, limit=400)[0]
            for span in itertools.pairwise(ends)
        )
        if math.isclose(found, expected, rel_tol=1e-6, abs_tol=1e-6):
            return
    raise AssertionError(f"{law}: {found} is not {expected}")

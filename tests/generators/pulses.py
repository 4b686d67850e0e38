"""A narrow pulse in a flow that is otherwise so calm that its steps are long.

The pulse feeds a state that may leak, and the reference is quadrature about its centre.
"""

import math
import random
from unittest import mock

import mpmath
import sympy
from scipy.integrate import quad
from sympy import Abs, Max, Piecewise, atan, cosh, erf, exp, sqrt, tanh

import hybridagg as ha
from hybridagg.program.lanes import choice
from tests.generators.manufactured import ring

SHAPES = [
    # Of the distance u from the centre, in widths.
    lambda u: exp(-(u**2)),
    lambda u: exp(-(u**4)),
    lambda u: exp(-Abs(u)),
    lambda u: exp(-sqrt(1 + u**2)),
    lambda u: exp(-cosh(u)),
    lambda u: exp(u - exp(u)),
    lambda u: 2 ** -(u**2),
    lambda u: u**2 * exp(-(u**2)),
    lambda u: sympy.cos(u) * exp(-(u**2)),
    lambda u: 1 / cosh(u) ** 2,
    lambda u: 1 / (1 + u**2),
    lambda u: 1 / (1 + u**8),
    lambda u: (1 + u**2) ** -1.5,
    lambda u: tanh(u + 1) - tanh(u - 1),
    lambda u: erf(u + 1) - erf(u - 1),
    lambda u: atan(u + 1) - atan(u - 1),
    lambda u: 1 - tanh(u**2),
    lambda u: 1 / (1 + exp(u**2 - 2)),
    lambda u: 1 / (1 + exp(-u - 2)) / (1 + exp(u - 2)),
    lambda u: Max(0, 1 - u**2),
    lambda u: exp(-1 / Max(1e-300, 1 - u**2)),
    lambda u: Piecewise((exp(-1 / (1 - u**2)), u**2 < 1), (0, True)),
    lambda u: Piecewise((0, Abs(u) >= 1), (exp(1 / (u**2 - 1)), True)),
]
BACKGROUNDS = [lambda y: 0, lambda y: 0, lambda y: 1, lambda y: -y, lambda y: -1e5 * (y - 2)]


def check(seed, compiled=False):
    rng = random.Random(seed)
    length, t0 = rng.choice([1, 10 ** rng.uniform(-9, 9)]), rng.choice([0, 0, -0.5, 3])
    centre, width = rng.uniform(0.02, 0.98), 10 ** rng.uniform(-5, -1.5)
    shape, leak, start = rng.choice(SHAPES), rng.choice([0, 0, 1]), rng.choice([0, 0, 1])

    a = ha.Aggregate("a")
    now = ha.t / length - t0
    if rng.random() < 0.4:
        now = a.state("clock", 0)
        a.flow({now: 1 / length})
    q, y = a.state("q", start), a.state("y", 1)
    pulse = shape((now - rng.choice([centre, a.parameter("centre", centre)])) / width) / width
    background = rng.choice(BACKGROUNDS)
    a.flow({q: (pulse - leak * q) / length, y: background(y) / length})
    if rng.random() < 0.3:
        a.at((t0 + rng.random()) * length, jump={y: 1})

    model, name = a, "q"
    # In a stiff group, it takes a minute to follow an exponential from 0 through all its decades.
    if rng.random() < 0.3 and (start or background is not BACKGROUNDS[-1]):
        a.flow({a.state("sum", 0): a.input("in", continuous=True) / length})
        a.output("out", value=q)
        model, name = ring(a), "a[0].q"
    with mock.patch.object(choice, "FEWEST", 1):
        run = ha.simulate(model, (t0 + 1) * length, t0=t0 * length, compiled=compiled)

    expected = start * math.exp(-leak) + area(shape, centre, width, leak)
    assert math.isclose(run.final[name], expected, abs_tol=1e-6), (
        f"{pulse}: {run.final[name]} is not {expected}"
    )


def area(shape, centre, width, leak):
    """What is left of the pulse at the time 1."""
    u = sympy.Symbol("u", real=True)
    height = sympy.lambdify(u, shape(u), "mpmath")
    reach = 200 if shape(u).has(cosh, exp) else math.inf  # beyond, mpmath would labour for a 0

    def left(at):
        kept = math.exp(leak * (centre + width * at - 1))
        return kept * float(height(mpmath.mpf(at))) if abs(at) < reach else 0.0

    first, last = -centre / width, (1 - centre) / width
    marks = [0, *(side * 3**k for k in range(11) for side in (1, -1))]
    inside = [mark for mark in marks if first < mark < last]
    return quad(left, first, last, points=inside, epsabs=1e-10, limit=400)[0]

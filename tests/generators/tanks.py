"""Tanks under Torricelli's law that run dry, level out and refill, in the usual spellings.

The reference takes turns among the outlets, each of which alone has an exact solution (Strang).
What docs/limits.md names as refused is left out: a pipe between tanks that refill from empty, and
a feed below 1e-50.
"""

import math
import random

import numpy as np
import sympy
from sympy import Abs, Max, Piecewise, sign, sqrt

import hybridagg as ha

UNTIL, DOSE, STEP = 12, 9.3, 1e-3
OUTLETS = [
    sqrt,
    lambda d: sqrt(Max(d, 0)),
    lambda d: Piecewise((sqrt(d), d > 0), (0, True)),
    lambda d: sqrt(19.62 * d) / math.sqrt(19.62),
    lambda d: sympy.Heaviside(d) * d**0.5,
]


def inflows(at):
    """Each as a formula and as a function. All but the first two refill tanks that are empty."""
    t = ha.t
    return [
        (0, lambda t: 0),
        (sympy.exp(-3 * t), lambda t: math.exp(-3 * t)),
        (sympy.Heaviside(t - at), lambda t: t > at),
        (2 * sympy.exp(-((t - at) ** 2)), lambda t: 2 * math.exp(-((t - at) ** 2))),
        (1 / (1 + sympy.exp(9 * (at - t))), lambda t: 1 / (1 + math.exp(9 * (at - t)))),
        (Max(t - at, 0) ** 2 / 20, lambda t: max(t - at, 0) ** 2 / 20),
        (Max(sympy.sin(t - at), 0), lambda t: max(math.sin(t - at), 0)),
        ((1 - sympy.cos(t)) / 2, lambda t: (1 - math.cos(t)) / 2),
    ]


def check(seed, compiled=False):
    rng = random.Random(seed)
    n, unit = rng.randint(1, 3), rng.choice([1, 1, 1e-3, 100])
    heights = [rng.choice([0, 1, 0.3]) for _ in range(n)]
    widths = [rng.choice([1, 0.6, 2]) for _ in range(n)]
    start = [height + rng.choice([0, 1, round(rng.uniform(0, 3), 2)]) for height in heights]
    is_piped = [i + 1 < n and heights[i] == heights[i + 1] and rng.random() < 0.5 for i in range(n)]
    feeds = inflows(round(rng.uniform(5, 9), 2))
    formula, inflow = rng.choice(feeds[:2] if any(is_piped) else feeds)
    dosed, dose = rng.randrange(n), rng.choice([0, 0, 0.5])

    model = ha.Aggregate("tanks")
    levels = [model.state(f"h{i}", unit * value) for i, value in enumerate(start)]
    for i, h in enumerate(levels):
        if is_piped[i]:
            out = sign(h - levels[i + 1]) * sqrt(Abs(h - levels[i + 1]))
        else:
            out = rng.choice(OUTLETS[i > 0 and is_piped[i - 1] :])(h - unit * heights[i])
        out *= widths[i] / math.sqrt(unit)
        model.flow({h: unit * (formula - out)})
        model.define(f"out{i}", out)
        formula = out
    model.at(DOSE, jump={levels[dosed]: levels[dosed] + unit * dose})

    def drain(y, i):
        """For half a step, in which the root of the head falls steadily."""
        head, sharing = y[i] - (y[i + 1] if is_piped[i] else heights[i]), 1 + is_piped[i]
        if head > 0 or is_piped[i]:
            root = max(math.sqrt(abs(head)) - sharing * widths[i] * STEP / 4, 0)
            moved = (head - math.copysign(root**2, head)) / sharing
            y[i], y[i + 1] = y[i] - moved, y[i + 1] + moved

    y, expected = [*start, 0], []
    for k in range(round(UNTIL / STEP)):
        y[dosed] += dose * (k == round(DOSE / STEP))
        for i in reversed(range(n)):
            drain(y, i)
        y[0] += STEP * inflow((k + 0.5) * STEP)
        for i in range(n):
            drain(y, i)
        expected += [y[:n]] * ((k + 1) % round(4 / STEP) == 0)
    found = ha.simulate(model, UNTIL, compiled=compiled).at([4, 8, UNTIL])
    assert np.isfinite(found.to_numpy()).all(), found
    errors = abs(found[[f"h{i}" for i in range(n)]].to_numpy() / unit - expected)
    assert errors.max() < 1e-5, f"off by {errors.max():.3g}"

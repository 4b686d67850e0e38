"""Tanks under a root, as in Torricelli's law, that run dry, level out and refill.

The reference takes turns among the outlets, each of which alone has an exact solution (Strang).
"""

import math
import random

import numpy as np
import sympy
from sympy import Abs, Max, Piecewise, sign

import hybridagg as ha

UNTIL, DOSE = 12, 9.3
OUTLETS = [
    lambda d, power: d**power,
    lambda d, power: Max(d, 0) ** power,
    lambda d, power: Piecewise((d**power, d > 0), (0, True)),
    lambda d, power: (19.62 * d) ** power / 19.62**power,
    lambda d, power: sympy.Heaviside(d) * d ** float(power),
]
POWERS = [sympy.S.Half] * 3 + [sympy.Rational(2, 5), sympy.Rational(2, 3)]


def inflows(t, at):
    """Each as a formula and as a function."""
    return [
        (0, lambda t: 0),
        (sympy.exp(-3 * t), lambda t: math.exp(-3 * t)),
        (sympy.Heaviside(t - at), lambda t: t > at),
        (2 * sympy.exp(-((t - at) ** 2)), lambda t: 2 * math.exp(-((t - at) ** 2))),
        (1 / (1 + sympy.exp(9 * (at - t))), lambda t: 1 / (1 + math.exp(9 * (at - t)))),
        (3 * sympy.exp(-30 * (t - at) ** 2), lambda t: 3 * math.exp(-30 * (t - at) ** 2)),
        (
            sympy.exp(-20 * t**2) + sympy.exp(-20 * (t - at) ** 2),
            lambda t: math.exp(-20 * t**2) + math.exp(-20 * (t - at) ** 2),
        ),
        (Max(t - at, 0) ** 2 / 20, lambda t: max(t - at, 0) ** 2 / 20),
        (Max(sympy.sin(t - at), 0), lambda t: max(math.sin(t - at), 0)),
        ((1 - sympy.cos(t)) / 2, lambda t: (1 - math.cos(t)) / 2),
    ]


def check(seed, compiled=False):
    rng = random.Random(seed)
    n, unit = rng.randint(1, 3), rng.choice([1, 1, 1e-3, 100])
    pace, powers = rng.choice([1, 1, 1e-4, 3600]), [rng.choice(POWERS) for _ in range(n)]
    heights = [rng.choice([0, 1, 0.3]) for _ in range(n)]
    widths = [rng.choice([1, 0.6, 2]) for _ in range(n)]
    start = [height + rng.choice([0, 1, round(rng.uniform(0, 3), 2)]) for height in heights]
    is_piped = [i + 1 < n and heights[i] == heights[i + 1] and rng.random() < 0.5 for i in range(n)]
    formula, inflow = rng.choice(inflows(ha.t / pace, round(rng.uniform(5, 9), 2)))
    dosed, dose = rng.randrange(n), rng.choice([0, 0, 0.5])

    model = ha.Aggregate("tanks")
    levels = [model.state(f"h{i}", unit * value) for i, value in enumerate(start)]
    for i, h in enumerate(levels):
        if is_piped[i]:
            out = sign(h - levels[i + 1]) * Abs(h - levels[i + 1]) ** powers[i]
        else:
            out = rng.choice(OUTLETS[i > 0 and is_piped[i - 1] :])(h - unit * heights[i], powers[i])
        out *= widths[i] / unit ** float(powers[i])
        model.flow({h: unit / pace * (formula - out)})
        model.define(f"out{i}", out)
        formula = out
    model.at(DOSE * pace, jump={levels[dosed]: levels[dosed] + unit * dose})

    rests = [1 - float(power) for power in powers]

    def drain(y, i, time):
        """A power of the head falls steadily."""
        head, sharing = y[i] - (y[i + 1] if is_piped[i] else heights[i]), 1 + is_piped[i]
        if head > 0 or is_piped[i]:
            root = max(abs(head) ** rests[i] - sharing * widths[i] * rests[i] * time, 0)
            moved = (head - math.copysign(root ** (1 / rests[i]), head)) / sharing
            y[i], y[i + 1] = y[i] - moved, y[i + 1] + moved

    def error(step):
        y, expected = [*start, 0], []
        for k in range(round(UNTIL / step)):
            y[dosed] += dose * (k == round(DOSE / step))
            for i in reversed(range(n)):
                drain(y, i, step / 2)
            y[0] += step * inflow((k + 0.5) * step)
            for i in range(n):
                drain(y, i, step / 2)
            expected += [y[:n]] * ((k + 1) % round(4 / step) == 0)
        return abs(found[[f"h{i}" for i in range(n)]].to_numpy() / unit - expected).max()

    run = ha.simulate(model, UNTIL * pace, compiled=compiled)
    found = run.at([4 * pace, 8 * pace, UNTIL * pace])
    assert np.isfinite(found.to_numpy()).all(), found
    # The reference loses its order where a tank runs dry, so it may need the finer step.
    assert error(1e-3) < 1e-5 or error(1e-4) < 1e-6, f"off by {error(1e-3):.3g}"

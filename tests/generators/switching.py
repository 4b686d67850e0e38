"""Random flows with nested switches, against a plain integration of the formulas as written.

The formulas are built twice, for SymPy and as Python functions. None of them can slide: a state's
rate is continuous in that state and in all that it drives. SciPy's error control finds the kinks.
"""

import math
import operator
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy
from scipy.integrate import solve_ivp
from sympy import Abs, Heaviside, Max, Min, Piecewise

import hybridagg as ha

UNTIL = 4


class Formula(NamedTuple):
    symbolic: sympy.Expr
    plain: Callable


def apply(symbolic, plain, *parts):
    return Formula(
        symbolic(*(part.symbolic for part in parts)),
        lambda values: plain(*[part.plain(values) for part in parts]),
    )


def bounded(part):
    """So that no state blows up."""
    return apply(lambda u: 3 * sympy.atan(u / 3), lambda u: 3 * math.atan(u / 3), part)


def clip(u, a):
    return Max(-a, Min(a, u))


def kinks(a):
    """Continuous functions of one value, each as a pair."""
    return [
        (Abs, abs),
        (lambda u: clip(u, a), lambda u: max(-a, min(a, u))),
        (
            lambda u: Piecewise((u - a, u > a), (u + a, u < -a), (0, True)),
            lambda u: u - max(-a, min(a, u)),
        ),
        (lambda u: 3 * u * Heaviside(u), lambda u: 3 * max(u, 0)),
        (
            lambda u: sympy.sign(u) * Piecewise(((Abs(u) - a) ** 1.5, Abs(u) > a), (0, True)),
            lambda u: math.copysign(max(abs(u) - a, 0) ** 1.5, u),
        ),
        (lambda u: Min(1, a / Max(u, a / 4)), lambda u: min(1, a / max(u, a / 4))),
        (
            lambda u: Piecewise((sympy.log(u / a), u > a), (0, True)),
            lambda u: math.log(max(u / a, 1)),
        ),
        (
            lambda u: Piecewise(((a * a - u * u) ** 1.5, Abs(u) < a), (0, True)),
            lambda u: max(a * a - u * u, 0) ** 1.5,
        ),
        (
            lambda u: Piecewise(
                *((abs(k) * a, u < k * a) for k in (-2,)),
                *((s * u, u < k * a) for s, k in ((-1, 0), (1, 1))),
                (2 * a - u, u < 2 * a),
                (0, True),
            ),
            lambda u: np.interp(u / a, [-2, 0, 1, 2], [2 * a, 0, a, 0]),
        ),
    ]


def jumps(a):
    """Discontinuous ones."""
    return [
        (lambda u: sympy.sign(u - a), lambda u: np.sign(u - a)),
        (lambda u: sympy.floor(u / a + 0.123) / 2, lambda u: math.floor(u / a + 0.123) / 2),
        (lambda u: Piecewise((0, sympy.Ne(u, clip(u, a))), (1, True)), lambda u: abs(u) <= a),
        (
            lambda u: Piecewise((1, Abs(clip(u, a)) >= a), (-1, True)),
            lambda u: 2 * (abs(u) >= a) - 1,
        ),
        (lambda u: sympy.sign(Max(u - a, 0)), lambda u: u > a),
        (
            lambda u: Piecewise((1 / u, (u > a) & (sympy.log(u) < 0.4)), (0, True)),
            lambda u: 1 / u if u > a and math.log(u) < 0.4 else 0,
        ),
        (lambda u: Heaviside(u - a) * sympy.log(u), lambda u: math.log(u) if u > a else 0),
    ]


def beside_idle_branch(part, level, off, seed):
    """The same value. A branch that never holds switches where those who read the value do."""
    idle, _ = random.Random(seed).choice(jumps(level) + kinks(level)[:4])
    return apply(lambda u: Piecewise((u, off < 1), (u + idle(u), True)), lambda u: u, part)


def formula(rng, leaves, depth):
    if depth == 0:
        first, second = rng.choice(leaves), rng.choice(leaves)
        weight = rng.choice([0, 0, 0.5, -2])
        return apply(*[lambda u, v: u + weight * v] * 2, first, second)
    if rng.random() < 0.3:
        pair = rng.choice([(Min, min), (Max, max), (operator.sub, operator.sub)])
        return apply(*pair, formula(rng, leaves, depth - 1), formula(rng, leaves, 0))
    return apply(*rng.choice(kinks(rng.choice([0.5, 1, 0.3]))), formula(rng, leaves, depth - 1))


def check(seed, compiled=False):
    rng = random.Random(seed)
    model, pace = ha.Aggregate("model"), rng.choice([1, 2, 3])
    start = [rng.choice([0, 0, 1, -0.5, round(rng.uniform(-2, 2), 2)]) for _ in range(3)]
    states = [model.state(name, value) for name, value in zip("xyz", start, strict=True)]
    x, y, z = (Formula(state, operator.itemgetter(i)) for i, state in enumerate(states))
    wave = Formula(2 * sympy.sin(pace * ha.t), lambda values: 2 * math.sin(pace * values[3]))
    pull = bounded(formula(rng, [x, y, wave], rng.randint(1, 2)))
    # The wave keeps the argument of a jump from lying on that jump, where rounding would decide.
    depth = rng.randint(0, 1)
    argument = apply(operator.add, operator.add, wave, formula(rng, [x, y], depth))
    level = rng.choice([0.45, 1.1, 0.7])
    if depth == 0 and seed % 2:  # SymPy would multiply out the conditions of a deeper one
        argument = beside_idle_branch(argument, level, model.parameter("idle", 0), seed)
    step = apply(*rng.choice(jumps(level)), argument)
    rates = [
        apply(operator.sub, operator.sub, y, x),
        apply(*[lambda w, p, x, y: w - p / 2 - x - y] * 2, wave, pull, x, y),
        apply(operator.sub, operator.sub, step, bounded(formula(rng, [z], rng.randint(0, 1)))),
    ]
    model.flow({state: rate.symbolic for state, rate in zip(states, rates, strict=True)})
    leap = {i: rng.choice([0, 0, 1, -1, 0.5]) for i in rng.sample(range(3), rng.randint(1, 2))}
    model.at(UNTIL / 2, jump={states[i]: value for i, value in leap.items()})
    found = ha.simulate(model, UNTIL, compiled=compiled).at(UNTIL).to_numpy(float)
    # The second try is for a pulse that the reference has stepped over.
    for longest in (0.02, 0.0005):
        expected = reference(rates, start, leap, longest)
        if np.allclose(found, expected, rtol=1e-4, atol=1e-4):
            return
    raise AssertionError(f"{found} is not {expected}")


def reference(rates, start, leap, longest):
    def flow(t, state):
        values = [*state.tolist(), t]
        return [rate.plain(values) for rate in rates]

    options = {"rtol": 1e-9, "atol": 1e-9, "max_step": longest}
    state = solve_ivp(flow, (0, UNTIL / 2), start, **options).y[:, -1]
    state[list(leap)] = list(leap.values())
    return solve_ivp(flow, (UNTIL / 2, UNTIL), state, **options).y[:, -1]

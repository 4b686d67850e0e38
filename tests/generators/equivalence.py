"""One model, written in two ways that mean the same. Both must give the same answer.

The ways differ in units, in the origin of time, in spelling, and in parts that do nothing.
Every term is bounded and every state decays, so small errors stay small.
"""

import random

import pytest
import sympy
from sympy import Heaviside, Max, Min, Piecewise, exp, log, sign, sin, sqrt, tanh

import hybridagg as ha

UNTIL = 3

SPELLINGS = [
    # Of an argument u, and a steepness k from 1 to 1,000.
    [
        lambda u, k: Min(Max(u, 0), 1),
        lambda u, k: Piecewise((0, u < 0), (u, u < 1), (1, True)),
        lambda u, k: (abs(u) - abs(u - 1) + 1) / 2,
    ],
    [
        lambda u, k: 1 / (1 + exp(-k * u)),
        lambda u, k: exp(k * u) / (1 + exp(k * u)),
        lambda u, k: (1 + tanh(k * u / 2)) / 2,
        lambda u, k: 1 - 1 / (1 + 2 ** (k * u / log(2))),
    ],
    [
        lambda u, k: tanh(k * u),
        lambda u, k: (exp(2 * k * u) - 1) / (exp(2 * k * u) + 1),
        lambda u, k: sympy.sinh(k * u) / sympy.cosh(k * u),
    ],
    [
        lambda u, k: sin(log(1 + exp(k * u)) / k),
        lambda u, k: sin(u + log(1 + exp(-k * u)) / k),
        lambda u, k: sin(u / 2 + log(2 * sympy.cosh(k * u / 2)) / k),
    ],
    [
        lambda u, k: sin(u / (1 - exp(-k * u))),
        lambda u, k: sin(u * exp(k * u) / (exp(k * u) - 1)),
        lambda u, k: sin(u + u / (exp(k * u) - 1)),
        lambda u, k: sin(u / 2 * (1 + 1 / tanh(k * u / 2))),
    ],
    [
        lambda u, k: u**2 / (u**2 + 0.25),
        lambda u, k: 1 / (1 + (0.5 / u) ** 2),
        lambda u, k: 1 - 1 / (1 + 4 * u**2),
    ],
    [
        lambda u, k: Max(u, 0) ** 1.5 / (1 + Max(u, 0) ** 1.5),
        lambda u, k: Piecewise((1 / (1 + u**-1.5), u > 0), (0, True)),
    ],
    [lambda u, k: sin(3 * u) / u, lambda u, k: 3 * sympy.sinc(3 * u)],
    [
        lambda u, k: abs(sin(u)),
        lambda u, k: sin(u) * sign(sin(u)),
        lambda u, k: sqrt((1 - sympy.cos(2 * u)) / 2),
    ],
    [lambda u, k: 1 / sympy.cosh(k * u) ** 2, lambda u, k: 1 - tanh(k * u) ** 2],
]
OF_TIME = [
    [
        lambda u: Heaviside(u),
        lambda u: Piecewise((1, u > 0), (0, True)),
        lambda u: (1 + sign(u)) / 2,
    ],
    [lambda u: sympy.Mod(u, 1), lambda u: u - sympy.floor(u), lambda u: sympy.frac(u)],
    [lambda u: sin(2 * u), lambda u: 2 * sin(u) * sympy.cos(u)],
    [
        lambda u: Piecewise((0.3 / sqrt(u), u > 0), (0, True)),
        lambda u: Piecewise((0, u <= 0), (0.6 * (4 * u) ** -0.5, True)),
    ],
]
ABOVE = [
    # Of a positive value and a positive level.
    lambda u, c: u > c,
    lambda u, c: u / c >= 1,
    lambda u, c: c / u < 1,
    lambda u, c: u**2 > c**2,
    lambda u, c: sqrt(u) > sqrt(c),
    lambda u, c: log(u / c) > 0,
    lambda u, c: exp(-u) < exp(-c),
    lambda u, c: c * (u - c) > 0,
    lambda u, c: (u - c) * (u + 1) > 0,
    lambda u, c: u * exp(ha.t) > c * exp(ha.t),
    lambda u, c: abs(u) > c,
    lambda u, c: (u - c) * abs(u - c) > 0,
    lambda u, c: tanh(u - c) > 0,
]


def answer(seed, way, compiled):
    """The final states and the times of the events, in the units of the plain way, which is 0."""
    rng, style = random.Random(seed), random.Random(f"{seed} {way}")

    def either(plain, *others):
        return style.choice([plain, *others]) if way else plain

    second, t0 = either(1, 1e-6, 3600), either(0, -7.3, 100)
    a, time = ha.Aggregate("a"), ha.t / second - t0
    units = {name: either(1, 1e-9, -3, 1e8) for name in ("x", "y", "phase")}
    states = {name: a.state(name, unit * rng.choice([0, 0.4])) for name, unit in units.items()}
    x, y, phase = (states[name] / unit for name, unit in units.items())

    def term():
        u = rng.choice([x, y, x - y, phase]) - rng.choice([0, 0.4, round(rng.random(), 2)])
        spelling = either(*rng.choice(SPELLINGS))
        return rng.choice([-1, 1]) * spelling(u, rng.choice([1, 10, 1000.0]))

    drive = either(*rng.choice(OF_TIME))(time - rng.choice([0, 0.37]))
    rates = {"x": drive - x + term(), "y": x - 2 * y + term(), "phase": 1 + sin(y) / 2}
    flow = {states[name]: rate * units[name] / second for name, rate in rates.items()}
    if either(False, True):
        a.modes("this", "that")
        a.every(0.7 * second, goto="that")
        a.every(1.1 * second, goto="this")
        a.flow(flow, mode="that")
    a.flow(flow)
    if stat := either(None, "mean", "max", "variance"):
        a.measure("idle", x * y, stat)
    jump = {states["phase"]: 0, states["y"]: units["y"] * (y + term()) / 2}
    a.when(either(phase >= 1.2, phase - 1.2 > 0, phase**3 >= 1.728), jump=jump, name="turn")
    run = ha.simulate(a, (t0 + UNTIL) * second, t0=t0 * second, compiled=compiled)
    finals = [run.final[name] / unit for name, unit in units.items()]
    return [*finals, *(run.event_times("turn") / second - t0)]


def duty(seed, way, compiled):
    """A relay holds a state at a level until a wave tears it off. Another state reads the relay."""
    rng, style = random.Random(seed), random.Random(f"{seed} {way}")
    unit = style.choice([1, 1e-9, -3, 1e8]) if way else 1
    a, level = ha.Aggregate("a"), round(rng.uniform(1, 3), rng.randint(0, 3))
    held, on = a.state("held", unit * (level + rng.choice([0, 0.4]))), a.state("on", 0)
    named = [level, a.parameter("p", level), a.parameter("q", level), a.state("set", level)]
    level, its_level = style.choices(named if way else [level], k=2)
    first, second = (style.choice(ABOVE) if way else ABOVE[0] for _ in range(2))
    push = rng.choice([0.5, 1.3]) * sin(2 * ha.t)
    a.flow({held: unit * (push + Piecewise((-1, first(held / unit, level)), (1, True)))})
    a.flow({on: Piecewise((1, second(held / unit, its_level)), (0, True)) - on})
    final = ha.simulate(a, UNTIL, compiled=compiled).final
    return [final["held"] / unit, final["on"]]


def check(seed, compiled=False):
    """Make the model of this seed in two ways, and raise if their answers differ."""
    for model in (answer, duty):
        plain, other = (model(seed, way, compiled) for way in (0, 1))
        assert other == pytest.approx(plain, rel=1e-5, abs=1e-5), (seed, plain, other)

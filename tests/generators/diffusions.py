"""A random diffusion in a random interval. Its mean time to leave is a double integral."""

import numpy as np
import sympy
from scipy.integrate import cumulative_simpson

import hybridagg as ha

PASSAGES = 1000


def mean_exit(drift, sigma, low, start, high, reflects):
    """The solution of drift T′ + sigma² T″ / 2 = -1, with T = 0 at an end, or T′ = 0 at a wall."""
    x = np.linspace(low, high, 4001)
    variance = sigma(x) ** 2 + 0 * x

    def integral(values):
        return cumulative_simpson(values, x=x, initial=0)

    density = np.exp(integral(2 * drift(x) / variance))
    scale, forced = integral(1 / density), integral(integral(2 * density / variance) / density)
    time = forced[-1] - forced if reflects else scale * forced[-1] / scale[-1] - forced
    return np.interp(start, x, time)


def check(seed, compiled=False):
    rng, model = np.random.default_rng(seed), ha.Aggregate("diffusion")
    low, high, (a, b, c) = -rng.uniform(0.3, 1), rng.uniform(0.3, 1), rng.uniform(-0.8, 0.8, 3)
    length, time = 10.0 ** rng.integers(-4, 5, 2)  # the units must not matter
    u, x = sympy.Symbol("u"), model.state("x", 0)
    drift = [a + b * u, a - u**3, a + b * sympy.sin(3 * u), b * abs(u - c), a * sympy.exp(u)]
    sigma = [sympy.S.One, 1 + c * u / 2, sympy.sqrt(1 + u * u), sympy.exp(c * u / 2)]
    drift, sigma = drift[rng.integers(len(drift))], sigma[rng.integers(len(sigma))]
    y, reflects = x / length, rng.random() < 0.3
    model.flow(
        {x: drift.subs(u, y) * length / time}, noise={x: sigma.subs(u, y) * length / time**0.5}
    )
    if reflects:
        model.when(y <= low, jump={x: low * length})
    above = [y >= high, sympy.exp(y) > np.exp(high), y + y**3 >= high + high**3][rng.integers(3)]
    since, took = model.state("since", 0), model.output("took")
    leaves = above if reflects else above | (y <= low)
    model.when(leaves, jump={x: 0, since: ha.t}, emit={took: (ha.t - since) / time}, name="exit")
    if rng.random() < 0.3:  # which cuts steps short
        model.at_rate(5 / time)
    model.measure("mean", took)
    model.measure("variance", took, "variance")

    exact = mean_exit(*(sympy.lambdify(u, f) for f in (drift, sigma)), low, 0, high, reflects)
    options = {"seed": seed, "record": False, "compiled": compiled or "auto"}
    run = ha.simulate(model, PASSAGES * exact * time, **options)
    error = np.sqrt(run.measures["variance"] / run.counts["exit"])
    assert abs(run.measures["mean"] - exact) < 5.5 * error, (run.measures["mean"], exact, error)

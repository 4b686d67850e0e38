"""Noise, against Euler loops in Numba: a first passage to a bias of 0.2%, and one step."""

import math

import numba
import numpy as np

import hybridagg as ha
from tests.noise_laws import LAWS

from ..contenders import simulate
from ..harness import Figure, best_time, require

PASSAGES = 200_000
EULER_STEP = 0.002
"""Euler's mean passage is short by 0.2% there, as the integral equation of its chain shows."""
WELL_STEP, WELL_LENGTH = 0.02, 200_000


@numba.njit(fastmath=True)
def euler_passages(rng, count, dt):
    """The mean time for dx = -x dt + dW to reach 1, with the bridge test where it can matter."""
    sd, steps = math.sqrt(dt), 0
    for _ in range(count):
        x = 0.0
        while True:
            after = x - x * dt + sd * rng.standard_normal()
            steps += 1
            room = 2 * (1 - x) * (1 - after) / dt
            if room < 20 and room < rng.standard_exponential():
                break
            x = after
    return (steps / count - 0.5) * dt


@numba.njit(fastmath=True)
def euler_well(rng, steps, dt):
    x, total, sd = 1.0, 0.0, 0.7 * math.sqrt(dt)
    for _ in range(steps):
        x += (x - x * x * x) * dt + sd * rng.standard_normal()
        total += x * x
    return total / steps


def generator():
    return np.random.Generator(np.random.SFC64(1))


def passage():
    law = LAWS["spring_passage"]
    model = law.model()
    run, ours = best_time(lambda: simulate(model, PASSAGES * law.exact))
    mean, peer = best_time(lambda: euler_passages(generator(), PASSAGES, EULER_STEP))
    for value in (run.measures["value"], mean):  # the standard error is 0.24%
        require(abs(value / law.exact - 1) < 0.012, f"a mean passage of {value}")
    costs = 1e6 * ours / run.n_events, 1e6 * peer / PASSAGES
    label = "noise, µs/passage: Euler's {1:.3g} over our {0:.3g}".format(*costs)
    yield Figure(label, costs[1] / costs[0], target=2, at_least=True)


def step():
    """Ours chooses its own steps, and they are counted."""
    law = LAWS["double_well"]
    model, count = law.model(), round(WELL_LENGTH / WELL_STEP)

    def advanced():
        simulation = ha.Simulation(model, seed=1, compiled=True, record=False, progress=False)
        simulation.advance(WELL_LENGTH)
        return simulation

    simulation, ours = best_time(advanced)
    mean, peer = best_time(lambda: euler_well(generator(), count, WELL_STEP))
    for value in (simulation.result().measures["value"], mean):
        require(abs(value / law.exact - 1) < 0.02, f"a mean square of {value}")
    costs = 1e9 * ours / simulation.work, 1e9 * peer / count
    label = "noise, ns/step of the double well: Euler's {1:.3g} over our {0:.3g}".format(*costs)
    yield Figure(label, costs[1] / costs[0], target=0.25, at_least=True)

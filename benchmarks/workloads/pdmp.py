"""A piecewise-deterministic Markov process: a random switch whose hazard follows the state."""

import math
import random

from scipy.integrate import quad

import hybridagg as ha

from ..contenders import heyoka, ours, restart_loop
from ..harness import Expected, Match

UNTIL = 20_000.0


def model():
    gene = ha.Aggregate("gene")
    x = gene.state("x", 0)
    gene.modes("off", "on")
    gene.flow({x: -x}, mode="off")
    gene.flow({x: 10 - x}, mode="on")
    gene.at_rate(1 + x / 2, mode="off", goto="on", name="switch_on")
    gene.at_rate(2, mode="on", goto="off", name="switch_off")
    return gene


# The peers integrate the hazard up from minus an Exp(1) draw, and switch when it reaches zero.


def for_heyoka(**options):
    import heyoka as hy

    switches = 0
    rng = random.Random()
    uniform, log = rng.random, math.log

    def switch(integrator, sign):
        nonlocal switches
        switches += 1
        pars[0] = 1.0 - pars[0]
        state[1] = log(1.0 - uniform())
        return True

    def restart():
        nonlocal switches
        switches = 0
        rng.seed(1)
        state[1] = log(1.0 - uniform())

    x, hazard = hy.make_vars("x", "hazard")
    on = hy.par[0]
    system = [(x, 10.0 * on - x), (hazard, (1.0 + on) + 0.5 * (1.0 - on) * x)]
    # The automatic cool-down would silently lose a switch that follows another closely.
    due = hy.t_event(hazard, callback=switch, direction=hy.event_direction.positive, cooldown=0.0)
    integrator = hy.taylor_adaptive(system, [0.0, 0.0], pars=[0.0], t_events=[due], **options)
    state, pars = memoryview(integrator.state), memoryview(integrator.pars)
    return integrator, restart, lambda: switches


def for_scipy():
    on = False
    rng = random.Random(1)

    def flow(t, y):
        x = y[0]
        return (10.0 - x, 2.0) if on else (-x, 1.0 + 0.5 * x)

    def switch(y):
        nonlocal on
        on = not on
        y[1] = -rng.expovariate(1.0)
        return 1

    return [0.0, -rng.expovariate(1.0)], flow, [lambda t, y: y[1]], switch


def event_rate():
    """Twice the stationary rate of switching off, which is 2·P(on).

    At rest the fluxes through each x cancel: (10 − x)·p_on = x·p_off = φ. The forward equation then
    gives φ′/φ = (1 + x/2)/x − 2/(10 − x), so that φ ∝ x·exp(x/2)·(10 − x)².
    """
    on, _ = quad(lambda x: x * math.exp(x / 2) * (10 - x), 0, 10)
    off, _ = quad(lambda x: math.exp(x / 2) * (10 - x) ** 2, 0, 10)
    return 4 * on / (on + off)


def matches():
    # The count's standard deviation is about 0.5% of its mean.
    expected = Expected(event_rate() * UNTIL, within=0.02)
    scipy = restart_loop(for_scipy, UNTIL, "DOP853", first_step=0.5)
    return [
        Match(
            "pdmp", expected, ours("compiled", model, UNTIL), heyoka(for_heyoka, UNTIL), target=3
        ),
        Match("pdmp", expected, ours("default", model, UNTIL), scipy, target=1),
    ]

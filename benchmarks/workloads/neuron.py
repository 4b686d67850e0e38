"""Izhikevich's neuron: a nonlinear flow between spikes, so the solver is most of the work."""

import hybridagg as ha

from ..contenders import heyoka, ours, restart_loop
from ..harness import Exact, Match

CURRENT = 10.0
V0, U0 = -65.0, -13.0
PEAK, RESET, RECOVERY = 30.0, -65.0, 8.0
UNTIL = 50_000.0

# Agrees with heyoka in extended precision.
ANSWER = Exact(events=1117, last=49992.0859235866)


def rates(v, u, current):
    """Return v′ and u′, for numbers, arrays or either library's expressions."""
    return (0.04 * v + 5.0) * v + (140.0 + current) - u, 0.02 * (0.2 * v - u)


def model():
    cell = ha.Aggregate("neuron")
    v, u = cell.state("v", V0), cell.state("u", U0)
    dv, du = rates(v, u, cell.parameter("I", CURRENT))
    cell.flow({v: dv, u: du})
    cell.when(v >= PEAK, jump={v: RESET, u: u + RECOVERY}, name="fire")
    return cell


def for_heyoka(**options):
    import heyoka as hy

    spikes = 0

    def fire(integrator, sign):
        nonlocal spikes
        spikes += 1
        state[0] = RESET
        state[1] += RECOVERY
        return True

    def restart():
        nonlocal spikes
        spikes = 0

    v, u = hy.make_vars("v", "u")
    dv, du = rates(v, u, CURRENT)
    peak = hy.t_event(v - PEAK, callback=fire, direction=hy.event_direction.positive)
    integrator = hy.taylor_adaptive([(v, dv), (u, du)], [V0, U0], t_events=[peak], **options)
    state = memoryview(integrator.state)
    return integrator, restart, lambda: spikes


def for_scipy():
    def flow(t, y):
        v, u = y.tolist()
        return rates(v, u, CURRENT)

    def fire(y):
        y[:] = RESET, y[1] + RECOVERY
        return 1

    return [V0, U0], flow, [lambda t, y: y[0] - PEAK], fire


def matches():
    compiled = ours("compiled", model, UNTIL, start=1e-10)
    scipy = restart_loop(for_scipy, UNTIL, "DOP853", start=1e-10)
    return [
        Match("neuron", ANSWER, compiled, heyoka(for_heyoka, UNTIL, start=1e-9), target=2),
        Match("neuron", ANSWER, ours("default", model, UNTIL, start=1e-10), scipy, target=1),
        Match("neuron", ANSWER, ours("taylor", model, UNTIL, start=1e-10), scipy, target=5),
    ]

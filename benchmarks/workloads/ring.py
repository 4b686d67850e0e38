"""A ring of neurons, where each spike kicks the next one: signals cut the steps short."""

import heyoka as hy
import numpy as np

import hybridagg as ha

from ..contenders import heyoka, ours, restart_loop
from ..harness import Exact, Match
from .neuron import CURRENT, PEAK, RECOVERY, RESET, U0, V0, rates

N = 1000
CURRENTS = CURRENT + 2 * np.arange(N) / N
KICK = 0.5
UNTIL = 200.0

# Agrees with heyoka at a tolerance of 1e-15.
ANSWER = Exact(events=5889, last=199.975441405717)


def model():
    cell = ha.Aggregate("neuron")
    v, u = cell.state("v", V0), cell.state("u", U0)
    spike, kick = cell.output("spike"), cell.input("kick")
    dv, du = rates(v, u, cell.parameter("I", CURRENT))
    cell.flow({v: dv, u: du})
    cell.when(v >= PEAK, jump={v: RESET, u: u + RECOVERY}, emit={spike: KICK}, name="fire")
    cell.on(kick, jump={v: v + kick}, name="kicked")

    ring = ha.Scheme("ring")
    cells = list(ring.add_many(cell, N, "cell", I=CURRENTS))
    for i in range(N):
        ring.connect(cells[i]["spike"], cells[(i + 1) % N]["kick"])
    return ring


def fire(y, i):
    """Fire neuron i, and those that a kick lifts over the peak; y is every v, then every u."""
    spikes = 0
    while spikes == 0 or y[i] >= PEAK:
        spikes += 1
        y[i] = RESET
        y[N + i] += RECOVERY
        i = (i + 1) % N
        y[i] += KICK
    return spikes


def for_heyoka(**options):
    spikes = 0

    def peak(i):
        def callback(integrator, sign):
            nonlocal spikes
            spikes += fire(state, i)
            return True

        return hy.t_event(v[i] - PEAK, callback=callback, direction=hy.event_direction.positive)

    def restart():
        nonlocal spikes
        spikes = 0

    v, u = (hy.make_vars(*(f"{name}{i}" for i in range(N))) for name in "vu")
    dv, du = zip(*map(rates, v, u, CURRENTS.tolist()), strict=True)
    integrator = hy.taylor_adaptive(
        list(zip([*v, *u], [*dv, *du], strict=True)),
        [V0] * N + [U0] * N,
        t_events=[peak(i) for i in range(N)],
        compact_mode=True,
        **options,
    )
    state = memoryview(integrator.state)
    return integrator, restart, lambda: spikes


def for_scipy():
    def flow(t, y):
        return np.concatenate(rates(y[:N], y[N:], CURRENTS))

    def fire_highest(y):
        spikes = fire(y, y[:N].argmax())
        while y[:N].max() >= PEAK:
            spikes += fire(y, y[:N].argmax())
        return spikes

    return np.repeat([V0, U0], N), flow, [lambda t, y: y[:N].max() - PEAK], fire_highest


def matches():
    compiled = ours("compiled", model, UNTIL, start=1e-8)
    peer = heyoka(for_heyoka, UNTIL, start=1e-5, max_delta_t=0.05)
    scipy = restart_loop(for_scipy, UNTIL, "DOP853", start=1e-6)
    return [
        Match("ring-1000", ANSWER, compiled, peer, target=20),
        Match("ring-1000", ANSWER, ours("default", model, UNTIL, start=1e-7), scipy, target=0.3),
        Match("ring-1000", ANSWER, ours("taylor", model, UNTIL, start=1e-8), scipy, target=2),
    ]

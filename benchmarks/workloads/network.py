"""Ten thousand neurons and a million channels, each with its own delay and weight.

The neurons integrate a constant drive without a leak, so the flow is a polynomial and the time goes
into delivering signals. A loop written for this one model checks every neuron's spikes and state.
"""

import heapq
import time

import numba
import numpy as np

import hybridagg as ha

from ..harness import Failed, Figure

N, FAN_OUT, EXCITATORY = 10_000, 100, 8_000
SHORTEST, LONGEST = 1.0, 5.0
UNTIL = 500.0


def wiring():
    """Drives, initial potentials, and a row for each neuron of its targets, delays and weights."""
    rng = np.random.default_rng(1)
    steps = np.array([1 + rng.choice(N - 1, FAN_OUT, replace=False) for _ in range(N)])
    senders = np.arange(N)[:, None]
    delays = np.sort(rng.uniform(SHORTEST, LONGEST, steps.shape))
    weights = np.where(senders < EXCITATORY, 0.01, -0.04) * rng.uniform(0.5, 1.5, steps.shape)
    return rng.uniform(0.015, 0.025, N), rng.random(N), (senders + steps) % N, delays, weights


def model(drives, potentials, targets, delays, weights):
    cell = ha.Aggregate("neuron")
    v, synapse = cell.state("v", 0), cell.input("synapse", ["weight"], many=True)
    cell.flow({v: cell.parameter("drive", 0.02)})
    cell.when(v >= 1, jump={v: 0}, emit={cell.output("spike"): 1}, name="fire")
    cell.on(synapse, jump={v: v + synapse["weight"]}, name="receive")

    network = ha.Scheme("network")
    cells = network.add_many(cell, N, "cell", drive=drives, v=potentials)
    network.connect_many(
        cells["spike"],
        cells["synapse"],
        np.repeat(np.arange(N), FAN_OUT),
        targets.ravel(),
        delay=delays.ravel(),
        attach={"weight": weights.ravel()},
    )
    return network


@numba.njit
def reference(drives, potentials, targets, delays, weights):
    """Return each neuron's spikes, deliveries and last potential.

    A neuron is brought up to date when a signal reaches it, and all are once in each shortest
    delay, so a spike is known before it arrives anywhere. The heap holds each spike's next arrival.
    """
    v, updated = potentials.copy(), np.zeros(N)
    spikes, deliveries = np.zeros(N, np.int64), np.zeros(N, np.int64)
    heap = [(np.inf, 0.0, 0, 0)]

    def fire(i, t):
        v[i], updated[i] = 0.0, t
        spikes[i] += 1
        heapq.heappush(heap, (t + delays[i, 0], t, i, 0))

    def update(i, t):
        due = updated[i] + (1 - v[i]) / drives[i]
        if due <= t:
            fire(i, due)
        v[i] += drives[i] * (t - updated[i])
        updated[i] = t

    end = 0.0
    while end < UNTIL:
        end = min(end + SHORTEST, UNTIL)
        while heap[0][0] <= end:
            t, sent, i, k = heapq.heappop(heap)
            if k + 1 < FAN_OUT:
                heapq.heappush(heap, (sent + delays[i, k + 1], sent, i, k + 1))
            j = targets[i, k]
            update(j, t)
            v[j] += weights[i, k]
            deliveries[j] += 1
            if v[j] >= 1:
                fire(j, t)
        for i in range(N):
            update(i, end)
    return spikes, deliveries, v


def figures():
    arrays = wiring()
    options = {"compiled": True, "record": False, "progress": False}
    ha.simulate(model(*arrays), LONGEST, **options)  # Compiling is not timed.

    begun = time.perf_counter()
    simulation = ha.Simulation(model(*arrays), **options)
    built = time.perf_counter()
    simulation.advance(UNTIL)
    ended = time.perf_counter()

    run = simulation.result()
    spikes, deliveries, potentials = reference(*arrays)
    for name, found, right in [
        ("spikes", run.counts["cell[*].fire"], spikes),
        ("deliveries", run.counts["cell[*].receive"], deliveries),
        ("potential", run.final["cell[*].v"], potentials),
    ]:
        if wrong := np.count_nonzero(~np.isclose(found, right, rtol=0, atol=1e-6)):
            raise Failed(f"{wrong} neurons have the wrong {name}")
    millions = deliveries.sum() / 1e6
    label = f"million deliveries a second, over {millions:.1f} million"
    return [
        Figure("seconds to build and start", built - begun, target=3),
        Figure(label, millions / (ended - built), target=10, at_least=True),
    ]

"""CUBA: 4,000 leaky neurons with decaying synaptic currents. Its "events" are spikes.

Brian2 steps on a clock of 0.1 ms, and our spike times lie on no grid. The network is chaotic, so
the two agree only in the mean rate. Ours are also checked against the closed form of the potential.

``BRIAN2_PYTHON`` may name another interpreter for Brian2, since its 2.9 needs a NumPy before 2.4.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import hybridagg as ha

from ..contenders import ours, simulate
from ..harness import Answer, Contender, Expected, Match, require

N, EXCITATORY, DENSITY, EXCITATION, INHIBITION = 4000, 3200, 0.02, 1.62, -9.0
REST, THRESHOLD, RESET = -49.0, -50.0, -60.0  # mV
TAU, TAU_E, TAU_I, HELD, DELAY, UNTIL = 20.0, 5.0, 10.0, 5.0, 0.1, 1000.0  # ms
HERTZ = 5.3
FOLDER = Path(__file__).parents[2] / "build" / "cuba"
"""Brian2's C++ project is kept, so that only the first run waits for its compiler."""

BY_BRIAN = f"""
import numpy as np
from brian2 import *
set_device("cpp_standalone", build_on_run=False)
defaultclock.dt = 0.1 * ms
potentials, pre, post = np.load("wiring.npz").values()
equations = '''
dv/dt = (ge + gi - v + {REST}) / ({TAU} * ms) : 1 (unless refractory)
dge/dt = -ge / ({TAU_E} * ms) : 1
dgi/dt = -gi / ({TAU_I} * ms) : 1
'''
cells = NeuronGroup({N}, equations, threshold="v > {THRESHOLD}", reset="v = {RESET}",
                    refractory={HELD} * ms, method="exact")
cells.v = potentials
excite = Synapses(cells, cells, on_pre="ge += {EXCITATION}", delay={DELAY} * ms)
inhibit = Synapses(cells, cells, on_pre="gi += {INHIBITION}", delay={DELAY} * ms)
excite.connect(i=pre[pre < {EXCITATORY}], j=post[pre < {EXCITATORY}])
inhibit.connect(i=pre[pre >= {EXCITATORY}], j=post[pre >= {EXCITATORY}])
spikes = SpikeMonitor(cells, record=False)
run({UNTIL} * ms)
device.build(directory="project", run=False)
timings = []
for _ in range(10):
    device.run(with_output=False)
    timings.append(device._last_run_time)
print(spikes.num_spikes, min(timings))
"""


def wiring():
    """Initial potentials, and the two ends of each synapse."""
    rng = np.random.default_rng(1)
    return rng.uniform(RESET, THRESHOLD, N), *np.nonzero(rng.random((N, N)) < DENSITY)


def model():
    cell = ha.Aggregate("neuron")
    v, ge, gi = cell.state("v", RESET), cell.state("ge", 0), cell.state("gi", 0)
    cell.modes("free", "held")
    currents = {ge: -ge / TAU_E, gi: -gi / TAU_I}
    cell.flow({v: (ge + gi - v + REST) / TAU, **currents}, mode="free")
    cell.flow(currents, mode="held")
    spike = {cell.output("spike"): 1}
    cell.when(v >= THRESHOLD, mode="free", jump={v: RESET}, emit=spike, goto="held", name="fire")
    cell.after(HELD, mode="held", goto="free", name="recover")
    cell.on(cell.input("excite", many=True), jump={ge: ge + EXCITATION})
    cell.on(cell.input("inhibit", many=True), jump={gi: gi + INHIBITION})

    potentials, pre, post = wiring()
    network = ha.Scheme("network")
    cells = network.add_many(cell, N, "cell", v=potentials)
    for port, chosen in ("excite", pre < EXCITATORY), ("inhibit", pre >= EXCITATORY):
        network.connect_many(cells["spike"], cells[port], pre[chosen], post[chosen], delay=DELAY)
    return network


def potential(t, freed, start, arrivals, excites):
    """At `t`, of a neuron that has been free since `freed`, when its potential was `start`."""
    tau, weight = np.where(excites, TAU_E, TAU_I), np.where(excites, EXCITATION, INHIBITION)
    since = np.maximum(arrivals, freed)
    current, span = weight * np.exp((arrivals - since) / tau), np.maximum(t - since, 0)
    responses = current * tau / (tau - TAU) * (np.exp(-span / tau) - np.exp(-span / TAU))
    return REST + (start - REST) * np.exp((freed - t) / TAU) + responses.sum()


def checked_model():
    """In a short run, the spikes that reach a neuron must put it on the threshold at its own."""
    network, (potentials, pre, post) = model(), wiring()
    run = simulate(network, 50, rtol=1e-7, record="events")
    fired = run.events[run.events["event"] == "fire"]
    times = fired["t"].to_numpy()
    owners = fired["aggregate"].str.extract(r"(\d+)")[0].to_numpy(int)
    require(len(times) > 0, "no neuron fires")
    for cell in np.unique(owners):
        heard = np.isin(owners, pre[post == cell])
        freed, start = 0.0, potentials[cell]
        for t in times[owners == cell]:
            v = potential(t, freed, start, times[heard] + DELAY, owners[heard] < EXCITATORY)
            require(abs(v - THRESHOLD) < 1e-4, f"neuron {cell} fires at {t}, at {v} mV")
            freed, start = t + HELD, RESET
    return network


def for_brian(tolerance):
    """Only the simulation loop counts, by Brian2's own clock, at the best of ten runs."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    np.savez(FOLDER / "wiring.npz", *wiring())
    command = [os.environ.get("BRIAN2_PYTHON", sys.executable), "-c", BY_BRIAN]
    process = subprocess.run(command, cwd=FOLDER, capture_output=True, text=True)
    require(process.returncode == 0, f"Brian2 failed; see BRIAN2_PYTHON.\n{process.stderr}")
    spikes, seconds = process.stdout.split()[-2:]
    return lambda trace: Answer(int(spikes), seconds=float(seconds))


def answer(run):
    return Answer(int(run.counts["cell[*].fire"].sum()))


def matches():
    expected = Expected(HERTZ * N * UNTIL / 1000, within=0.15)
    compiled = ours("compiled", checked_model, UNTIL, answer=answer)
    return [Match("CUBA", expected, compiled, Contender("Brian2, C++", for_brian), target=0.4)]

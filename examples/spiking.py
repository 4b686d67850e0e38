"""A network of leaky integrate-and-fire neurons, with weighted and delayed synapses.

A neuron's potential relaxes towards its drive. At 1 it spikes, and is deaf for 2 ms. Each synapse
is a channel with its own delay, which attaches its own weight to the spike. One neuron in five
inhibits. Spike times lie on no grid.
"""

import matplotlib.pyplot as plt
import numpy as np

import hybridagg as ha

N, EXCITATORY, TAU, REFRACTORY, DURATION = 40, 32, 20, 2, 250  # times in ms

neuron = ha.Aggregate("neuron")
drive, v = neuron.parameter("drive", 1.2), neuron.state("v", 0)
spike, synapse = neuron.output("spike"), neuron.input("synapse", ["weight"], many=True)
neuron.modes("listening", "refractory")
neuron.flow({v: (drive - v) / TAU}, mode="listening")
neuron.when(v >= 1, jump={v: 0}, emit={spike: 1}, goto="refractory", name="fire")
neuron.after(REFRACTORY, mode="refractory", goto="listening", name="recover")
neuron.on(synapse, mode="listening", jump={v: v + synapse["weight"]}, name="receive")

rng = np.random.default_rng(1)
drives, potentials = rng.uniform(1.1, 1.3, N), rng.uniform(0, 1, N)
pre, post = np.nonzero((rng.random((N, N)) < 0.2) & ~np.eye(N, dtype=bool))
weights = np.where(pre < EXCITATORY, 0.06, -0.12) * rng.uniform(0.5, 1.5, len(pre))
delays = rng.uniform(1, 3, len(pre))

network = ha.Scheme("network")
cells = network.add_many(neuron, N, "cell", drive=drives, v=potentials)
network.connect_many(
    cells["spike"], cells["synapse"], pre, post, delay=delays, attach={"weight": weights}
)

run = ha.simulate(network, until=DURATION, method="taylor")

trains = [run.event_times(f"cell[{i}].fire") for i in range(N)]
rate = 1000 * sum(map(len, trains)) / (N * DURATION)
alone = 1000 / (REFRACTORY + TAU * np.log(drives / (drives - 1)))
print(f"{len(pre)} synapses; mean rate {rate:.1f} Hz, against {alone.mean():.1f} Hz without them")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 6), layout="constrained")
top.eventplot(trains, colors=["C0" if i < EXCITATORY else "C3" for i in range(N)])
top.set(ylabel="neuron (red: inhibitory)")
run.plot("cell[0].v", events="cell[0].fire", ax=bottom)
figure.savefig("spiking.png")
print("wrote spiking.png")

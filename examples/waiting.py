"""A sweep of the M/D/1 queue over its load, against the formula of Pollaczek and Khinchine.

Jobs arrive at random, and each takes one unit of time. At load ρ the mean wait is ρ/(2 − 2ρ).
Each replication has the same draws at every load, so the points err together.
"""

import matplotlib.pyplot as plt
import numpy as np

import hybridagg as ha

LOADS = [0.2, 0.35, 0.5, 0.6, 0.7, 0.8]

shop = ha.Scheme("M/D/1 queue")
load = shop.parameter("load", 0.5, positive=True)
door = shop.add(ha.parts.source(ha.exponential(load)), "door")
till = shop.add(ha.parts.server(1), "till")
shop.connect(door["out"], till["in"])

# compiled=True makes far longer runs cheap, and n_jobs= shares them out.
sweep = ha.sweep(shop, {"load": LOADS}, until=400, n=10, warmup=50, seed=1)


def exact(load):
    return load / (2 * (1 - load))


waits = sweep.summary().loc["till.wait", ["mean", "low", "high"]]
print(waits.assign(exact=exact(waits.index)).round(3))

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
sweep.plot("till.wait", ax=ax)
grid = np.linspace(0.15, 0.83, 200)
ax.plot(grid, exact(grid), "k--", linewidth=1, label="Pollaczek–Khinchine")
ax.legend()
figure.savefig("waiting.png")
print("wrote waiting.png")

"""A Jackson network with feedback, from ready parts.

Pieces are machined and then inspected. One in five fails, is reworked, and is machined again. By
Jackson's theorem each station behaves as an M/M/1 queue at the rate of its total traffic.
"""

import matplotlib.pyplot as plt
import numpy as np

import hybridagg as ha

ARRIVAL_RATE, FAILING = 1, 0.2
SERVICE_RATES = {"machine": 2.5, "inspect": 3, "rework": 0.75}

shop = ha.Scheme("workshop")
door = shop.add(ha.parts.source(ha.exponential(ARRIVAL_RATE)), "door")
machine, inspect, rework = (
    shop.add(ha.parts.server(ha.exponential(rate)), name) for name, rate in SERVICE_RATES.items()
)
verdict = shop.add(ha.parts.router([1 - FAILING, FAILING]), "verdict")
store = shop.add(ha.parts.sink(), "store")
shop.connect(door["out"], machine["in"])
shop.connect(machine["out"], inspect["in"])
shop.connect(inspect["out"], verdict["in"])
shop.connect(verdict["out0"], store["in"])
shop.connect(verdict["out1"], rework["in"])
shop.connect(rework["out"], machine["in"])

run = ha.simulate(shop, until=200_000, warmup=50, seed=1, record=False)

traffic = ARRIVAL_RATE / (1 - FAILING) * np.array([1, 1, FAILING])
exact = traffic / (np.array([*SERVICE_RATES.values()]) - traffic)
present = [run.measures[f"{name}.L"] for name in SERVICE_RATES]
for name, mean, theory in zip(SERVICE_RATES, present, exact, strict=True):
    print(f"pieces at {name}: {mean:.3f} (exact {theory:.3f})")
print(f"sojourn: {run.measures['store.sojourn']:.3f} (exact {exact.sum() / ARRIVAL_RATE:.3f})")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
ha.simulate(shop, until=12, seed=1).plot("machine.present", events=False, ax=left)
right.bar(list(SERVICE_RATES), present, alpha=0.5, label="simulated")
right.plot(list(SERVICE_RATES), exact, "k_", markersize=40, label="Jackson's theorem")
right.set(ylabel="mean number of pieces")
right.legend(markerscale=0.4)
figure.savefig("jackson.png")
print("wrote jackson.png")

"""A production line with small buffers, machines that break down, and one crew to mend them.

Twelve pallets go round, so the saw always has work. A machine that cannot hand on its piece is
blocked, and so a breakdown spreads both ways.
"""

import itertools

import matplotlib.pyplot as plt
import pandas as pd

import hybridagg as ha

TIMES = {"saw": 0.9, "drill": 1.0, "polish": 0.8}

line = ha.Scheme("line")
pallets = line.add(ha.parts.source(0, limit=12), "pallets")
breakdowns = {"fails": ha.weibull(2, 40), "repair": ha.exponential(1 / 4), "crew": True}
machines = [
    line.add(ha.parts.server(ha.gamma(4, time / 4), blocking=name != "polish", **breakdowns), name)
    for name, time in TIMES.items()
]
line.connect(pallets["out"], machines[0]["in"])
for machine, following in itertools.pairwise(machines):
    ha.parts.block(line, machine, following, capacity=3)
line.connect(machines[-1]["out"], machines[0]["in"])
ha.parts.share(line, machines, units=1, name="crew")
line.measure("throughput", machines[-1]["out"], "rate")

summary = ha.steady_state(line, until=30_000, seed=1)
print(f"after a warm-up of {summary.warmup:g}:")
print(summary.loc[["throughput", "crew.utilization"], ["mean", "low", "high"]].round(3))

uses = {"working": "utilization", "down": "down", "blocked": "blocked"}
shares = pd.DataFrame(
    {use: [summary["mean"].get(f"{x}.{y}", 0) for x in TIMES] for use, y in uses.items()}, [*TIMES]
)
shares["starved"] = (1 - shares.sum(axis=1)).clip(0)
figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4), width_ratios=[3, 2], layout="constrained"
)
ha.simulate(line, until=60, seed=1).plot("drill.present", "drill.broken", events=False, ax=left)
shares[::-1].plot.barh(stacked=True, xlabel="share of the time", xlim=(0, 1), ax=right)
right.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
figure.savefig("line.png")
print("wrote line.png")

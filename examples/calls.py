"""A call centre with a daily pattern, urgent calls, callers who hang up, and three shifts.

How many agents does the day shift need, for 80% of answers to come within 20 seconds? Times are in
minutes.
"""

import matplotlib.pyplot as plt
import sympy

import hybridagg as ha

DAY = 24 * 60
demand = ha.table([0, 360, 600, 780, 900, 1200], [0.3, 0.4, 3, 2.2, 2.8, 0.8], period=DAY)
daytime = ha.table([8 * 60, 18 * 60], [1, 0], "step", period=DAY)
others = ha.table([0, 6 * 60, 8 * 60, 18 * 60, 21 * 60], [3, 6, 0, 7, 4], "step", period=DAY)

centre = ha.Scheme("centre")
staff = centre.parameter("day staff", 10)
calls = centre.add(ha.parts.source(rate=demand(ha.t), fields={"urgent": ha.bernoulli(0.2)}))
desk = ha.parts.server(
    ha.gamma(2, 2),
    servers=staff * daytime(ha.t) + others(ha.t),
    priority=lambda call: call["urgent"],
    patience=ha.exponential(1 / 3),
)
agents = centre.add(desk, "agents")
centre.connect(calls["out"], agents["in"])
answered, hour = agents["started"], sympy.floor(ha.t % DAY / 60)
centre.measure("in time", answered["wait"] <= 1 / 3)
centre.measure("90th percentile", answered["wait"], ha.quantile(0.9), by=answered["urgent"])
centre.measure("offered", calls["out"], "rate", by=hour)
centre.measure("hung up", agents["reneged"], "rate", by=hour)

run = ha.simulate(centre, until=20 * DAY, seed=1, record=False)
ordinary, urgent = run.measures["90th percentile"]
print(f"90% of answered calls wait under {urgent:.2f} if urgent, and {ordinary:.2f} if not")
study = ha.sweep(centre, {"day staff": range(9, 16)}, until=2 * DAY, n=5, seed=1)
level = study.summary().loc["in time"]
needed = level.index[level["low"] > 0.8].min()
print(f"the day shift needs {needed:g} agents")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for name in ("offered", "hung up"):
    left.bar(run.measures[name].index, run.measures[name], align="edge", width=0.9, label=name)
left.set(xlabel="hour", ylabel="calls a minute", title="With 10 agents by day")
left.legend()
study.plot("in time", ax=right).axhline(0.8, color="gray", linestyle=":")
right.set(ylabel="share of answers within 20 s")
figure.savefig("calls.png")
print("wrote calls.png")

"""Aldemir's heated hold-up tank: how likely is it to run dry, even within a few hours?

Two pumps and a valve keep the level between 6 and 8. Each can stick, on or off, at a rate that
depends on the temperature. To run dry, all three must stick the wrong way. Plain replications see
that over a thousand hours; over ten it takes splitting, by the number that have stuck so.
"""

import matplotlib.pyplot as plt
import numpy as np
from sympy import Eq, Piecewise, exp

import hybridagg as ha

RATES = {"a": 2.2831e-3, "b": 2.8571e-3, "c": 1.5625e-3}

tank = ha.Aggregate("tank")
h, theta = tank.state("h", 7), tank.state("theta", 30.9261)
a, b, c = units = [tank.state(name, on) for name, on in zip(RATES, (1, 0, 1), strict=True)]
stuck = {unit: tank.state(f"{unit}_stuck", 0) for unit in units}
tank.flow({h: 1.5 * (a + b - c), theta: (1.5 * (a + b) * (15 - theta) + 23.88915) / h})
for level, way, orders in (6, -1, (1, 1, 0)), (8, +1, (0, 0, 1)):
    pairs = zip(units, orders, strict=True)
    jump = {unit: Piecewise((order, Eq(stuck[unit], 0)), (unit, True)) for unit, order in pairs}
    tank.crossing(h - level, way, jump=jump, name=f"at {level}")
strain = (3.0295 * exp(0.05756 * (theta - 20)) + 0.7578 * exp(-0.2301 * (theta - 20))) / 3.7873
for unit, rate in zip(units, RATES.values(), strict=True):
    jump = {unit: ha.bernoulli(0.5), stuck[unit]: 1}
    tank.at_rate(2 * rate * strain, only_if=Eq(stuck[unit], 0), jump=jump, name=f"{unit} sticks")
FAILURES = {"overflow": h >= 10, "overheat": theta >= 100, "dry": h <= 4}
for name, condition in FAILURES.items():
    tank.when(condition, stop=True, name=name)

options = {"seed": 1, "rtol": 1e-6, "compiled": True}
plain = ha.replicate(tank, 10_000, until=1000, **options)
print("overflow by t = 1000:", plain.probability("overflow").round(3).to_dict())

wrong = stuck[a] * (1 - a) + stuck[b] * (1 - b) + stuck[c] * c
rare = {
    until: ha.rare_event(tank, "dry", until, importance=wrong, precision=0.3, **options)
    for until in (5, 10, 20, 40)
}
print(*(f"dry by t = {until}: {found}" for until, found in rare.items()), sep="\n")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
dry = plain.frame.query("dry > 0 and t_end < 50")
plain.run(dry["at 8"].idxmax()).plot("h", events=[f"{x} sticks" for x in RATES], ax=left)
for name in FAILURES:
    times = np.sort(plain.frame.query(f"{name} > 0")["t_end"])
    right.step(times, np.arange(1, len(times) + 1) / len(plain), where="post", label=name)
p, low, high = np.array([(each.p, each.low, each.high) for each in rare.values()]).T
right.errorbar(list(rare), p, [p - low, high - p], fmt="o", color="C2", label="dry, by splitting")
right.set(xscale="log", yscale="log", xlabel="t", ylabel="probability by t")
right.legend()
figure.savefig("tank.png")
print("wrote tank.png")

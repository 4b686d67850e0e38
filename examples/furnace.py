"""Ingots queue for a furnace, and heat in it: a queue whose service is a differential equation.

Ingots come at random, each with its own temperature. The furnace takes one at a time, and lets it
go at 1,000 °C. This is an M/G/1 queue, so the Pollaczek–Khinchine formula gives the mean wait.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import hybridagg as ha

ARRIVAL_RATE, HEATING_RATE = 0.7, 2  # per hour
COLDEST, HOTTEST, READY, WALLS = 20, 800, 1000, 1200  # °C

furnace = ha.Aggregate("furnace")
ingot, out = furnace.input("in", ["born", "T"]), furnace.output("out", ["born"])
yard, waited = furnace.queue("yard", ["born", "T"]), furnace.output("waited")
T, born = furnace.state("T", 0), furnace.state("born", 0)  # of the ingot inside
furnace.modes("empty", "heating")
furnace.flow({T: HEATING_RATE * (WALLS - T)}, mode="heating")
furnace.on(ingot, jump={yard: yard.push(ingot)}, name="arrive")
furnace.when(
    yard.length > 0,
    mode="empty",
    goto="heating",
    jump={T: yard.front["T"], born: yard.front["born"], yard: yard.pop()},
    emit={waited: ha.t - yard.front["born"]},
    name="load",
)
furnace.when(
    T >= READY, mode="heating", goto="empty", jump={T: 0}, emit={out: {"born": born}}, name="unload"
)
furnace.measure("wait", waited)
furnace.measure("utilization", furnace.in_mode("heating"))

shop = ha.Scheme("furnace shop")
ingots = ha.parts.source(ha.exponential(ARRIVAL_RATE), {"T": ha.uniform(COLDEST, HOTTEST)})
caster, oven, mill = (
    shop.add(ingots, "caster"),
    shop.add(furnace),
    shop.add(ha.parts.sink(), "mill"),
)
shop.connect(caster["out"], oven["in"])
shop.connect(oven["out"], mill["in"])

# The mean wait of these 1,400 ingots has a standard error of about 10%.
run = ha.simulate(shop, until=2000, seed=1, method="taylor")


def heating_time(start):
    return np.log((WALLS - start) / (WALLS - READY)) / HEATING_RATE


law = stats.uniform(COLDEST, HOTTEST - COLDEST)
load = ARRIVAL_RATE * law.expect(heating_time)
wait = ARRIVAL_RATE * law.expect(lambda start: heating_time(start) ** 2) / (2 * (1 - load))
print(f"utilization: {run.measures['furnace.utilization']:.3f} (exact {load:.3f})")
print(f"mean wait: {run.measures['furnace.wait']:.3f} h (exact {wait:.3f})")

day = ha.simulate(shop, until=24, seed=1)
figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
day.plot("furnace.T", ax=top)
day.plot("furnace.yard", ax=bottom)
figure.savefig("furnace.png")
print("wrote furnace.png")

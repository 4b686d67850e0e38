"""Ingots cool in a yard until a soaking pit has room, and then heat together.

The ingots inside are a population. Each draws heat from the pit, so a cold one slows the others.
"""

import matplotlib.pyplot as plt
import sympy

import hybridagg as ha

ROOM, READY, COOLING = 4, 2200, 0.02

ingot = ha.Aggregate("ingot")
T, C, born = ingot.state("T", 400), ingot.parameter("C", 0.15), ingot.parameter("born", 0)
uptake = C * (ingot.input("F", continuous=True) - T)
ingot.flow({T: uptake})
ingot.output("uptake", value=uptake)
ingot.when(T >= READY, emit={ingot.output("out", ["born"]): {"born": born}}, remove=True)

pit = ha.Aggregate("pit")
F, load = pit.state("F", 2400), pit.input("load", continuous=True, many=True)
pit.flow({F: 0.2 * (2600 - F) - 0.05 * load})
pit.output("F", value=F)

yard = ha.Aggregate("yard")
row, cast = yard.queue("row", ["born"]), yard.input("in", ["born"])
free, charge = yard.state("free", ROOM), yard.output("charge", ["born", "T"])
cooled = {**row.front, "T": 900 * sympy.exp(-COOLING * (ha.t - row.front["born"]))}
yard.on(cast, jump={row: row.push(cast)})
yard.on(yard.input("done", ["born"]), jump={free: free + 1})
yard.when(
    (row.length > 0) & (free > 0), jump={row: row.pop(), free: free - 1}, emit={charge: cooled}
)

shop = ha.Scheme("shop")
caster, mill = shop.add(ha.parts.source(rate=0.25), "caster"), shop.add(ha.parts.sink(), "mill")
store, furnace = shop.add(yard), shop.add(pit)
ingots = shop.add_population(ingot, C=ha.uniform(0.1, 0.2))
shop.connect(caster["out"], store["in"])
shop.connect(store["charge"], ingots.new)
shop.connect(furnace["F"], ingots["F"])
shop.connect(ingots["uptake"], furnace["load"])
shop.connect(ingots["out"], store["done"])
shop.connect(ingots["out"], mill["in"])

run = ha.simulate(shop, until=100, seed=3)
print(f"{len(run.members('ingot'))} ingots, {run.measures['mill.sojourn']:.1f} from caster to mill")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
run.plot("pit.F", "ingot[*].T", ax=top, events=False)
run.plot("ingot.count", "yard.row", ax=bottom, events=False)
figure.savefig("soaking.png")
print("wrote soaking.png")

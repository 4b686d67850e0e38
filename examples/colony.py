"""Cells grow on a shared nutrient by Monod's law, divide in two, and sometimes die.

A dead cell gives its mass back, so nutrient and cells together keep theirs.
"""

import matplotlib.pyplot as plt

import hybridagg as ha

NUTRIENT = 60

cell = ha.Aggregate("cell")
m, food = cell.state("m", 1), cell.input("food", continuous=True)
growth = cell.parameter("k", 1) * m * food / (20 + food)
daughter, remains = cell.output("daughter", ["m"]), cell.output("remains")
part = ha.uniform(0.4, 0.6)
cell.flow({m: growth})
cell.output("uptake", value=growth)
cell.when(m >= 2, jump={m: part * m}, emit={daughter: {"m": (1 - part) * m}}, name="divide")
cell.at_rate(0.05, emit={remains: m}, remove=True, name="die")

broth = ha.Aggregate("broth")
S, returned = broth.state("S", NUTRIENT), broth.input("returned", many=True)
broth.flow({S: -broth.input("uptake", continuous=True, many=True)})
broth.on(returned, jump={S: S + returned})
broth.output("S", value=S)

dish = ha.Scheme("dish")
cells, medium = dish.add_population(cell, 1, k=ha.uniform(0.7, 1.3)), dish.add(broth)
dish.connect(cells["daughter"], cells.new)
dish.connect(medium["S"], cells["food"])
dish.connect(cells["uptake"], medium["uptake"])
dish.connect(cells["remains"], medium["returned"])

run = ha.simulate(dish, until=10, seed=1)
mass = run.final["broth.S"] + run.final["cell[*].m"].sum()
print(f"{run.final['cell.count']:.0f} cells are alive, and the whole mass is {mass:.6f}")

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
run.plot_lineage("cell", ax=top)
run.plot("cell.count", "broth.S", ax=bottom, events=False)
figure.savefig("colony.png")
print("wrote colony.png")

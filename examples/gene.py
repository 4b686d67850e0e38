"""The telegraph gene: a deterministic flow whose mode switches at random.

The gene turns on at rate a and off at rate b. Its protein follows x' = 1 - x while it is on, and
x' = -x while it is off. In the long run x has the Beta(a, b) distribution.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import hybridagg as ha

ON_RATE, OFF_RATE, DURATION = 2, 3, 1500

gene = ha.Aggregate("gene")
a, b = gene.parameter("a", ON_RATE), gene.parameter("b", OFF_RATE)
x = gene.state("x", 0)
gene.modes("off", "on")
gene.flow({x: -x}, mode="off")
gene.flow({x: 1 - x}, mode="on")
gene.at_rate(a, mode="off", goto="on", name="activate")
gene.at_rate(b, mode="on", goto="off", name="silence")

run = ha.simulate(gene, until=DURATION, seed=1)

# The law is that of x at a time picked blindly, so sample on a grid and not at the events.
levels = run.at(np.arange(10, DURATION, 0.1))["x"]
law = stats.beta(ON_RATE, OFF_RATE)
print(f"mean: {levels.mean():.4f} (exact {law.mean():.4f})")
print(f"variance: {levels.var():.4f} (exact {law.var():.4f})")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
ha.simulate(gene, until=15, seed=1).plot("x", ax=left)
grid = np.linspace(0, 1, 200)
right.hist(levels, bins=25, range=(0, 1), density=True, alpha=0.5, label="simulated")
right.plot(grid, law.pdf(grid), label=f"Beta({ON_RATE}, {OFF_RATE})")
right.set(xlabel="x", ylabel="density")
right.legend()
figure.savefig("gene.png")
print("wrote gene.png")

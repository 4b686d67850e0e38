"""A first-passage study: how long until a crack that grows with noise reaches a critical depth?

The depth follows dx = μ dt + σ dW, so the time to reach a has the inverse Gaussian law, with mean
a/μ. The study ends before every part has broken. Those that are still whole count as censored.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import hybridagg as ha

GROWTH, NOISE, CRITICAL, DURATION, PARTS = 1, 0.8, 2, 3, 300

crack = ha.Aggregate("crack")
depth = crack.state("depth", 0)
crack.flow({depth: GROWTH}, noise={depth: NOISE})
crack.when(depth >= CRITICAL, stop=True, name="fracture")

ensemble = ha.replicate(crack, PARTS, until=DURATION, seed=1)

shape = (CRITICAL / NOISE) ** 2
law = stats.invgauss(CRITICAL / GROWTH / shape, scale=shape)
passage, survival = ensemble.first_passage("fracture"), ensemble.survival("fracture")
print(f"still whole: {passage['censored'].mean():.3f} (exact {law.sf(DURATION):.3f})")
print(f"median life: {survival.index[survival <= 0.5][0]:.3f} (exact {law.median():.3f})")

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for i in range(6):
    run = ensemble.run(i)
    left.plot(run.trajectory("depth"), linewidth=0.7)
left.axhline(CRITICAL, color="k", linestyle=":")
left.set(xlabel="t", ylabel="depth", title="six of the replications")
ensemble.plot_survival("fracture", ax=right)
grid = np.linspace(0, DURATION, 200)
right.plot(grid, law.sf(grid), "k--", linewidth=1, label="inverse Gaussian")
right.legend()
figure.savefig("crack.png")
print("wrote crack.png")

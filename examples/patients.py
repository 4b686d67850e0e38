"""A virtual population: who stays within the therapeutic window under one dosing schedule?

Clearance and volume are drawn for each patient, and both grow with a shared body size. The frame
holds each patient's draws beside the outcome, so it shows which patients are at risk.
"""

import matplotlib.pyplot as plt
import numpy as np
import sympy

import hybridagg as ha

KA, DOSE, INTERVAL, TOXIC, UNTIL = 1.0, 100, 12, 8, 72

body = ha.Aggregate("patients")
CL, V = body.parameter("CL", 2, positive=True), body.parameter("V", 30, positive=True)
gut, C = body.state("gut", 0), body.state("C", 0)
body.flow({gut: -KA * gut, C: (KA * gut - CL * C) / V})
body.every(INTERVAL, start=0, jump={gut: gut + DOSE}, name="dose")
body.crossing(C - TOXIC, +1, name="toxic")

size = ha.normal(0, 0.2)
draws = {"CL": 2 * sympy.exp(0.75 * size + ha.normal(0, 0.3)), "V": 30 * sympy.exp(size)}
times = np.linspace(0, UNTIL, 289)
patients = ha.replicate(body, 2000, UNTIL, parameters=draws, t_eval=times, seed=1, compiled=True)

risk = patients.probability("toxic")
print(f"ever above {TOXIC}: {risk['p']:.3f}, from {risk['low']:.3f} to {risk['high']:.3f}")
print(patients.at(UNTIL)["C"].quantile([0.05, 0.5, 0.95]))

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4), width_ratios=[3, 2], layout="constrained"
)
patients.plot("C", quantiles=(0.05, 0.25, 0.75, 0.95), ax=left)
left.axhline(TOXIC, color="k", linestyle=":")
frame = patients.frame
for label, group in frame.groupby(np.where(frame["toxic"] > 0, "toxic", "safe")):
    right.plot(group["CL"], group["V"], ".", markersize=3, label=label)
right.set(xlabel="CL", ylabel="V", title="what was drawn")
right.legend(markerscale=3)
figure.savefig("patients.png")
print("wrote patients.png")

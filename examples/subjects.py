"""One fit to six subjects, each with its own doses and its own volume, and a profile.

The rates of absorption and elimination are shared. Few samples fall while the drug is absorbed, so
the likelihood of that rate is skewed, and its profile says more than its standard error.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import hybridagg as ha

KA, KE, VOLUMES = 2.0, 0.15, [8, 10, 11, 12, 14, 17]
TIMES = np.array([1, 2, 4, 7, 11, 14, 18, 24])

body = ha.Aggregate("subjects")
ka, ke, V = (body.parameter(name, 1, positive=True) for name in ("ka", "ke", "V"))
gut, blood, dose = body.state("gut", 0), body.state("blood", 0), body.input("dose")
body.flow({gut: -ka * gut, blood: ka * gut - ke * blood})
body.on(dose, jump={gut: gut + dose})
body.define("C", blood / V)

rng, doses, samples = np.random.default_rng(1), [], []
for subject, volume in enumerate(VOLUMES, 1):
    amount, when = (100, [0, 12]) if subject % 2 else (200, [0])
    since = np.maximum(TIMES[:, None] - when, 0)
    level = amount / volume * KA / (KA - KE) * (np.exp(-KE * since) - np.exp(-KA * since)).sum(1)
    doses += [(subject, t, "dose", amount) for t in when]
    samples += [(subject, t, C) for t, C in zip(TIMES, rng.normal(level, level / 10), strict=True)]

fit = ha.fit(
    body,
    pd.DataFrame(samples, columns=["subject", "t", "C"]),
    {"ka": 1, "ke": 0.1, "V": 10},
    by="subject",
    each=["V"],
    inputs=pd.DataFrame(doses, columns=["subject", "t", "contact", "value"]),
    error="proportional",
    compiled=True,
)
profile = fit.profile("ka")
print(fit.individual, profile, f"against the true ka = {KA}", sep="\n")

figure, (left, right) = plt.subplots(
    1, 2, figsize=(11, 4.5), width_ratios=[3, 2], layout="constrained"
)
fit.plot(ax=left)
profile.plot(ax=right)
figure.savefig("subjects.png")
print("wrote subjects.png")

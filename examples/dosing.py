"""Fit a model of repeated oral dosing to noisy blood samples.

Each dose enters the gut, passes into the blood at the rate ka, and is eliminated at the rate ke.
The samples are made up from the closed form, so the fit can be set beside the true rates.
"""

import numpy as np
import pandas as pd

import hybridagg as ha

KA, KE, DOSE, INTERVAL = 1.2, 0.2, 100, 8

body = ha.Aggregate("body")
ka, ke = body.parameter("ka", 1, positive=True), body.parameter("ke", 1, positive=True)
gut, blood = body.state("gut", 0), body.state("blood", 0)
body.flow({gut: -ka * gut, blood: ka * gut - ke * blood})
body.every(INTERVAL, start=0, jump={gut: gut + DOSE}, name="dose")

times = np.linspace(0.5, 39.5, 50)
since = np.maximum(times[:, None] - np.arange(0, 40, INTERVAL), 0)
level = DOSE * KA / (KA - KE) * (np.exp(-KE * since) - np.exp(-KA * since)).sum(axis=1)
samples = pd.DataFrame({"t": times, "blood": np.random.default_rng(1).normal(level, 3)})

fit = ha.fit(body, samples, parameters={"ka": 0.6, "ke": 0.1})
print(fit, f"against the true ka = {KA}, ke = {KE}")
fit.plot().figure.savefig("dosing.png")
print("wrote dosing.png")

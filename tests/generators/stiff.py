"""Stiff networks of reactions, mostly from zero, with a dose and a threshold.

The reference is LSODA at a far tighter tolerance, restarted at the dose.
"""

import numpy as np
from scipy.integrate import solve_ivp

import hybridagg as ha

RTOL = 1e-6


def check(seed, compiled=False):
    rng = np.random.default_rng(seed)
    n, unit = int(rng.integers(2, 12)), 10.0 ** rng.integers(-20, 20)
    start = np.where(rng.random(n) < 0.3, rng.uniform(0.1, 2, n), 0.0)
    start[0] = 1.0
    pairs = [(i, i + 1) for i in range(n - 1)] + [rng.choice(n, 2, False) for _ in range(n // 2)]
    reactions = [
        (int(i), int(j), int(rng.integers(j or 1)), rng.integers(3), 10 ** rng.uniform(-1, 4))
        for i, j in pairs
    ]

    def rates(x):
        """In the unit. A reaction turns one species into another, perhaps with a third's help."""
        total = [0.3 - 0.5 * x[0], *(-0.1 * each for each in x[1:])]
        for i, j, helper, law, k in reactions:
            flux = k * x[i] * (1, x[helper], 1 / (0.5 + x[i]))[law]
            total[i], total[j] = total[i] - flux, total[j] + flux
        return total

    a = ha.Aggregate("network")
    x = a.state("x", start * unit)
    a.flow({x[i]: unit * rate for i, rate in enumerate(rates([each / unit for each in x]))})
    a.at(2, jump={x[0]: x[0] + unit})

    times, expected, y = np.array([[0.01, 0.3, 1.9], [2.01, 2.5, 5.0]]), [], start
    highest = []
    for begin, end, some in zip((0, 2), (2, 5), times, strict=True):
        options = {"rtol": 1e-10, "atol": 1e-16, "dense_output": True}
        part = solve_ivp(lambda t, y: rates(y.tolist()), (begin, end), y, "LSODA", **options)
        expected += [*part.sol(some).T]
        highest += [abs(part.y[:, part.t <= time]).max(axis=1) for time in some]
        y = part.y[:, -1] + np.eye(n)[0]
    expected = np.array(expected)
    peaks = abs(expected).max(axis=0)
    watched = int(peaks.argmax())
    a.crossing(x[watched] - unit * expected[4, watched], name="level")

    run = ha.simulate(a, until=5, rtol=RTOL, compiled=compiled)
    errors = abs(run.at(times.ravel()).to_numpy() / unit - expected)
    # Between steps, the manual promises less for a state far below its peak so far.
    tails = RTOL**0.6 * abs(expected) * (abs(expected) < 1e-3 * np.maximum.accumulate(highest))
    assert (errors <= 30 * RTOL * peaks + tails + 1e-14).all(), errors.max(axis=0) / peaks
    slope = abs(rates(expected[4].tolist())[watched])
    if slope > 0.01 * peaks[watched]:
        missed = abs(run.event_times("level") - 2.5).min()
        assert missed * slope <= 30 * RTOL * peaks[watched], missed

"""Series too long to unroll are compiled as loops over bundles, and give the same motion."""

import numpy as np
import sympy
from pytest import approx
from scipy.integrate import solve_ivp

import hybridagg as ha

N = 40


def rates(t, x, gains, library):
    """An irregular network: each node has its own number of neighbours, and one of three laws."""
    laws = [
        lambda i: library.sin(x[i] + t),
        lambda i: library.sqrt(1 + x[i] ** 2) / (2 + library.exp(-x[i])),
        lambda i: (1 + x[i] ** 2) ** -0.3 * x[i - 1],
    ]
    return [
        laws[i % 3](i) - gains[i] * x[i] + sum(x[(i * k + 3) % N] for k in range(i % 5)) / 9
        for i in range(N)
    ]


def test_irregular_network_moves_and_crosses_as_scipy_says():
    gains, start = np.linspace(0.5, 1.5, N), np.cos(np.arange(N))
    net = ha.Aggregate("net")
    x = list(net.state("x", start))
    net.flow(dict(zip(x, rates(ha.t, x, list(net.parameter("gain", gains)), sympy), strict=True)))
    net.crossing(x[0] ** 2 + x[3] ** 2 - 0.8, name="circle")
    assert "looped" in ha.source(net, compiled=True)

    run = ha.simulate(net, 8, compiled=True)
    options = {"events": lambda t, x: x[0] ** 2 + x[3] ** 2 - 0.8, "rtol": 1e-12, "atol": 1e-12}
    right = solve_ivp(lambda t, x: rates(t, x, gains, np), (0, 8), start, "DOP853", **options)
    assert run.methods["net"] == "taylor" and len(right.t_events[0]) > 1
    assert run.event_times("circle") == approx(right.t_events[0], abs=1e-7)
    assert [run.final[f"x[{i}]"] for i in range(N)] == approx(right.y[:, -1], abs=1e-7)

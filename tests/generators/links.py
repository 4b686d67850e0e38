"""Random networks of linked units, as lanes and fused, against `solve_ivp`.

A unit heats and cools between two thresholds, and reads the weighted sum of what others show. Its
jumps change what it shows, and it may sample, watch or measure its input. The reference knows
nothing of aggregates: it restarts `solve_ivp` at each event, and applies the rules in order.
"""

from types import SimpleNamespace
from unittest import mock

import numpy as np
import sympy
from pytest import approx
from scipy.integrate import solve_ivp

import hybridagg as ha
from hybridagg.program.lanes import choice

UNTIL, PERIOD = 2.0, 0.7
SHOWN = [
    lambda m, x, h, k: x,
    lambda m, x, h, k: m.sin(2 * x),
    lambda m, x, h, k: x + 0.4 * h,
    lambda m, x, h, k: h + k,
    lambda m, x, h, k: abs(x - 0.5),
    lambda m, x, h, k: x * x / (1 + x * x) + 0.3 * k,
]
PUSHES = [
    lambda m, x, u, t: u,
    lambda m, x, u, t: m.tanh(u) * x,
    lambda m, x, u, t: u * m.cos(3 * t),
    lambda m, x, u, t: abs(u - 0.13),
]


def draw(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 5))
    weights = rng.uniform(-0.5, 0.5, (n, n)) * (rng.random((n, n)) < 0.5)
    weights[np.arange(n), np.arange(n) - 1] = rng.uniform(0.2, 0.5, n)
    return SimpleNamespace(
        n=n,
        weights=weights,
        start=rng.uniform(0.3, 0.7, n),
        gain=rng.uniform(0.8, 1.5, n),
        shown=SHOWN[rng.integers(len(SHOWN))],
        push=PUSHES[rng.integers(len(PUSHES))],
        level=rng.uniform(0.05, 0.3),
        hub=rng.random() < 0.4,
        samples=rng.random() < 0.5,
        watches=rng.random() < 0.5,
        measures=rng.random() < 0.3,
    )


def build(case):
    unit = ha.Aggregate("unit")
    x, h, k = unit.state("x", 0), unit.state("h", 1), unit.state("k", 0)
    u, gain = unit.input("u", continuous=True, many=True), unit.parameter("gain", 1)
    unit.flow({x: gain * (2 * h - 0.5 - x) + 0.3 * case.push(sympy, x, u, ha.t) + 0.2 * k})
    unit.output("y", value=case.shown(sympy, x, h, k))
    unit.when((x >= 0.8) & (h > 0), jump={h: 0}, name="off")
    unit.when((x <= 0.2) & (h < 1), jump={h: 1}, name="on")
    if case.samples:
        unit.every(PERIOD, jump={k: u / 2}, name="sample")
    if case.watches:
        unit.crossing(u - case.level, name="pass")
    if case.measures:
        unit.measure("peak", u, "max")
    scheme = ha.Scheme("net")
    units = scheme.add_many(unit, case.n, "unit", x=case.start, gain=case.gain)
    j, i = np.nonzero(case.weights)
    scheme.connect_many(units["y"], units["u"], i, j, weight=case.weights[j, i])
    if case.hub:
        hub = ha.Aggregate("hub")
        total = hub.input("total", continuous=True, many=True)
        hub.output("mean", value=total / total.count)
        middle = scheme.add(hub)
        scheme.connect_many(units["y"], middle["total"])
        scheme.connect_many(middle["mean"], units["u"], weight=-0.25)
    return scheme


def reference(case):
    """The final states, each unit's switches, and its input on a fine grid and at each jump."""
    weights = case.weights - 0.25 * case.hub / case.n
    x, h, k, t, tick = case.start, np.ones(case.n), np.zeros(case.n), 0.0, PERIOD
    switches, inputs, middle = np.zeros(case.n), [], None

    def received(x):
        return weights @ (case.shown(np, x, h, k) + 0 * x)

    def rates(t, x):
        return case.gain * (2 * h - 0.5 - x) + 0.3 * case.push(np, x, received(x), t) + 0.2 * k

    def excess(_, x):
        return np.where(h, x - 0.8, 0.2 - x).max()

    excess.terminal = True
    while t < UNTIL:
        options = {"rtol": 1e-11, "atol": 1e-13, "dense_output": True, "max_step": 0.05}
        part = solve_ivp(rates, (t, min(tick, UNTIL)), x, events=excess, **options)
        if t <= 1 < part.t[-1]:
            middle = part.sol(1), received(part.sol(1))
        inputs += map(received, part.sol(np.linspace(t, part.t[-1], 60)).T)
        t, x = part.t[-1], part.y[:, -1]
        if part.status:
            i = np.where(h, x - 0.8, 0.2 - x).argmax()
            h[i], switches[i] = 1 - h[i], switches[i] + 1
        elif t == tick:
            tick += PERIOD
            for i in range(case.n if case.samples else 0):
                k[i] = received(x)[i] / 2
    return x, switches, np.array(inputs), middle


def check(seed, compiled=False):
    case = draw(seed)
    x, switches, inputs, middle = reference(case)
    with mock.patch.object(choice, "FEWEST", 1):
        lanes = ha.Simulation(build(case), compiled=compiled)
    assert lanes.program.groups
    lanes.advance(UNTIL)
    runs = lanes.result(), ha.simulate(build(case), UNTIL, compiled=False)
    for run in runs:
        assert run.final["unit[*].x"].tolist() == approx(x, abs=2e-6)
        counts = run.counts["unit[*].on"].to_numpy() + run.counts["unit[*].off"].to_numpy()
        assert counts.tolist() == switches.tolist()
        for name, values in zip("xu", middle, strict=True):
            assert run.at(1).filter(regex=rf"unit.*\.{name}$").tolist() == approx(values, abs=2e-6)
        if case.measures:
            assert run.measures["unit[*].peak"].tolist() == approx(inputs.max(axis=0), abs=5e-3)
    ours, fused = (run.events for run in runs)
    for path in fused["aggregate"].unique():
        own, other = (each[each["aggregate"] == path] for each in (ours, fused))
        assert own["event"].tolist() == other["event"].tolist()
        assert own["t"].tolist() == approx(other["t"].tolist(), abs=1e-5)
    assert len(ours) == len(fused)
    assert dict(runs[0].measures) == approx(dict(runs[1].measures), abs=2e-6)

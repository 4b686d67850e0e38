"""Derivatives against closed forms, and against differences of plain runs."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha


def assert_matches_differences(model, until, values):
    found = ha.sensitivity(model, until, list(values))
    for path, value in values.items():
        keyword = "initial" if path in found.final.index else "parameters"
        above, below = (
            ha.simulate(model, until, rtol=1e-12, **{keyword: {path: value + step}})
            for step in (1e-5, -1e-5)
        )
        for name, slope in found.final[path].items():
            expected = (above.final[name] - below.final[name]) / 2e-5
            assert slope == approx(expected, rel=1e-4, abs=1e-5)
        for event in found.run.counts:
            expected = (above.event_times(event) - below.event_times(event)) / 2e-5
            assert found.event_times(event)[path].to_numpy() == approx(expected, rel=1e-4, abs=1e-5)


@pytest.fixture
def body():
    body = ha.Aggregate("body")
    return body, body.state("x", 1), body.parameter("k", 0.7)


def test_ball_has_the_derivatives_of_its_series(ball, compiled):
    found = ha.sensitivity(ball, 2.6, ["g", "e", "h"], compiled=compiled)
    times = np.array([1, 2, 2.5])  # sqrt(2h/g) (1 + 2e + 2e² + ...)
    expected = np.transpose([-times / 20, [0, 2, 4], times / 10])
    assert found.event_times("bounce").to_numpy() == approx(expected)
    assert found.final.loc["energy"].tolist() == approx([5 / 64, 300 / 32, 10 / 64])


def test_thermostat_switches_earlier_from_a_warmer_start(heater, compiled):
    found = ha.sensitivity(heater, 1.5, "T", initial={"T": 20}, compiled=compiled)
    assert found.event_times("too warm")["T"].tolist() == approx([-0.1, -0.1])
    assert found.at(0.5).loc["T", "T"] == approx(-1.2 * math.exp(math.log(1.25) - 0.5))


def test_ring_of_neurons_with_delays_and_a_shared_parameter():
    cell = ha.Aggregate("cell")
    v, u, synapse = cell.state("v", -65), cell.state("u", -13), cell.input("in")
    drive, weight = cell.parameter("I", 10), cell.parameter("w", 0.5)
    cell.flow({v: 0.04 * v**2 + 5 * v + 140 - u + drive, u: 0.02 * (0.2 * v - u)})
    cell.when(v >= 30, jump={v: -65, u: u + 8}, emit={cell.output("out"): weight + u / 100})
    cell.on(synapse, jump={v: v + synapse})
    ring = ha.Scheme("ring")
    cells = ring.add_many(cell, 3, "c", I=[10, 11, 12], w=ring.parameter("k", 0.6) ** 2)
    for i in range(3):
        ring.connect(cells[i]["out"], cells[(i + 1) % 3]["in"], delay=0.3 * i)
    assert_matches_differences(ring, 30, {"c[0].I": 10, "k": 0.6, "c[1].u": -13})


def test_timers_and_modes(body):
    a, x, k = body
    a.modes("a", "b")
    a.flow({x: -(x**2)}, mode="a")
    a.flow({x: ha.t}, mode="b")
    a.every(k + x / 10, start=k / 3, jump={x: x + ha.t}, goto="b")
    a.after(x / 10, mode="b", goto="a")
    a.at([1.6 * k, 2.1], jump={x: x / 2})
    assert_matches_differences(a, 4, {"k": 0.7, "x": 1})


def test_switches_and_sliding(body):
    a, x, k = body
    y = a.state("y", 0)
    a.flow({x: -k * sympy.sign(x) + ha.t / 4, y: sympy.Max(x, k) + ha.table([0, 2], [0, 3])(y)})
    assert_matches_differences(a, 4, {"k": 0.7, "x": 1})


def test_remainders_in_a_jump(body):
    a, x, k = body
    a.flow({x: k})
    a.every(1, jump={x: sympy.Mod(3 * x, k) + sympy.frac(1.1 * x) + sympy.floor(x)})
    assert_matches_differences(a, 2.5, {"k": 0.7, "x": 1})


def test_continuous_links(body):
    a, x, k = body
    a.flow({x: -k * x})
    a.output("out", value=k * x)
    a.when(x <= 0.5, jump={x: 1})
    lag = ha.Aggregate("lag")
    y, u = lag.state("y", 0), lag.input("u", continuous=True)
    lag.flow({y: u - y})
    lag.crossing(u - 0.6, jump={y: y / 2})
    pair = ha.Scheme("pair")
    gain = pair.parameter("gain", 0.5)
    pair.connect(pair.add(a, "a", k=gain + 0.2)["out"], pair.add(lag, "lag", y=gain)["u"])
    assert_matches_differences(pair, 3.3, {"a.k": 0.7, "gain": 0.5, "lag.y": 0.5})


def test_end_of_a_stopped_run_moves_with_its_event(body):
    a, x, k = body
    a.flow({x: -k * x, a.state("age", 0): 1})
    a.when(x <= 0.5, stop=True)
    final = ha.sensitivity(a, 4, "k").final["k"]
    assert final.tolist() == approx([0, -math.log(2) / 0.49], abs=1e-7)


def test_zeno_time_has_the_derivative_of_its_sum():
    ball = ha.Aggregate("ball")
    h, v, e = ball.state("h", 5), ball.state("v", 0), ball.parameter("e", 0.5)
    ball.modes("flying", "resting")
    ball.flow({h: v, v: -10}, mode="flying")
    ball.when(h <= 0, mode="flying", jump={v: -e * v})
    ball.on_zeno(goto="resting", jump={v: 0}, name="rest")
    assert ha.sensitivity(ball, 5, "e").event_times("rest")["e"][0] == approx(2 / 0.5**2)


def test_parameter_of_a_scheme_at_the_edge_of_its_range(decay):
    scheme = ha.Scheme("scheme")
    scheme.add(decay, "a", k=scheme.parameter("k", 0, nonnegative=True))
    assert ha.sensitivity(scheme, 1, "k").final.loc["a.x", "k"] == approx(-2)


def test_grazing_is_reported():
    stone = ha.Aggregate("stone")
    h, v = stone.state("h", 0), stone.state("v", 2)
    stone.flow({h: v, v: -2})
    stone.when(h >= 1, jump={v: -v})
    with pytest.raises(ha.SimulationError, match="grazes"):
        ha.sensitivity(stone, 3, "v")


def test_random_models_are_refused(geiger, decay):
    scheme = ha.Scheme("scheme")
    scheme.add(decay, "a", k=ha.uniform(0, 1))
    for model, path in (geiger, "rate"), (scheme, "a.x"):
        with pytest.raises(ha.ModelError, match="is random"):
            ha.sensitivity(model, 1, path)


def test_block_under_dry_friction_rests_four_times_the_friction_back(compiled):
    block = ha.Aggregate("block")
    x, v = block.state("x", 3.5), block.state("v", 0)
    block.flow({x: v, v: -x - block.parameter("f", 1) * sympy.sign(v)})
    # Each of its two swings loses 2f, so it rests at x0 - 4f.
    final = ha.sensitivity(block, 20, wrt=["f", "x"], compiled=compiled).final
    assert final.loc["x"].tolist() == approx([-4, 1])


def test_kink_that_happens_to_be_passed_does_not_move_an_urgent_event():
    tank = ha.Aggregate("tank")
    x = tank.state("x", 0)
    tank.modes("draining", "shut")
    tank.flow({x: -1}, mode="draining")
    tank.when(abs(x) < 5, mode="draining", goto="shut")
    assert ha.sensitivity(tank, 3, wrt=["x"]).final.loc["x", "x"] == 1

"""Itô diffusions against their laws. The long runs are compiled, and tied to interpreted ones."""

import math

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture(scope="module")
def walker():
    """Drifts from 0 to 1, reports how long that took, and starts over."""
    walker = ha.Aggregate("walker")
    x, since, took = walker.state("x", 0), walker.state("since", 0), walker.output("took")
    walker.flow({x: 1}, noise={x: 0.8})
    walker.when(x >= 1, jump={x: 0, since: ha.t}, emit={took: ha.t - since}, name="arrive")
    walker.measure("mean", took)
    walker.measure("variance", took, "variance")
    return walker


@pytest.fixture(scope="module")
def spring():
    """An Ornstein-Uhlenbeck process, and a price that starts over from 1 at each whole time."""
    spring = ha.Aggregate("spring")
    theta, x, price = spring.parameter("theta", 2), spring.state("x", 0), spring.state("price", 1)
    closed = spring.output("closed")
    spring.flow({x: -theta * x, price: 0.3 * price}, noise={x: 3, price: 0.5 * price})
    spring.every(1, jump={price: 1}, emit={closed: price})
    spring.measure("variance", x, "variance")
    spring.measure("close", closed)
    return spring


@pytest.fixture(scope="module")
def twins():
    """x and y share a source and z has its own, until the noise stops at t = 1."""
    twins = ha.Aggregate("twins")
    x, y, z = (twins.state(name, 0) for name in "xyz")
    twins.modes("shaken", "calm")
    twins.flow({}, noise={x: {"w": 1}, y: {"w": -2}, z: 1}, mode="shaken")
    twins.flow({x: 1}, mode="calm")
    twins.at(1, goto="calm")
    return twins


def long_run(model, until, **options):
    return ha.simulate(model, until, seed=1, record=False, compiled=True, **options).measures


def test_first_passage_has_the_inverse_gaussian_moments(walker):
    # The standard errors are 0.25% and 1.1%.
    measures = long_run(walker, 1e5, dt=0.01)
    assert measures["mean"] == approx(1, rel=0.015)
    assert measures["variance"] == approx(0.64, rel=0.028)


def test_coarse_step_delays_a_passage_only_to_the_end_of_that_step(walker):
    # Watching the grid alone would add 0.58 sigma sqrt(dt), which is 0.15.
    assert long_run(walker, 1e5, dt=0.1)["mean"] == approx(1 + 0.1 / 2, abs=0.01)


def test_default_step_gives_stationary_variance_and_itos_mean(spring):
    measures = long_run(spring, 2e4)
    assert measures["variance"] == approx(9 / 4, rel=0.025)
    # Stratonovich's would be 13% higher.
    assert measures["close"] == approx(math.exp(0.3), rel=0.015)


def test_long_runs_stand_for_interpreted_ones(walker, spring):
    for model in (walker, spring):
        slow, fast = (ha.simulate(model, 6, seed=1, compiled=way) for way in (False, True))
        assert dict(slow.measures) == approx(dict(fast.measures), rel=1e-10)
        assert slow.n_events == len(slow.events) == fast.n_events


def test_default_step_follows_the_fastest_rate_and_is_reported(simulate, spring):
    run = simulate(spring, until=0.01, parameters={"theta": 1000})
    assert 1e-6 <= run.dt <= 1e-4
    assert simulate(spring, until=1, dt=0.25).dt == 0.25


def test_states_that_share_a_source_move_together(simulate, twins):
    path = simulate(twins, until=1, dt=0.001, seed=1).at(np.arange(1001) / 1000)
    assert path["y"].tolist() == approx((-2 * path["x"]).tolist())
    assert abs(np.corrcoef(np.diff(path["x"]), np.diff(path["z"]))[0, 1]) < 4 / math.sqrt(1000)


def test_noise_stops_with_its_mode(simulate, twins):
    run = simulate(twins, until=3, dt=0.1, seed=1)
    before = run.at(1)
    assert before["z"] != 0
    assert (run.final["x"], run.final["z"]) == approx((before["x"] + 2, before["z"]))


def test_instances_are_shaken_independently(simulate, twins):
    crowd = ha.Scheme("crowd")
    crowd.add_many(twins, 400, "pair")
    ends = simulate(crowd, until=1, dt=0.5, seed=1).final["pair[*].x"]
    assert np.var(ends) == approx(1, abs=4 * math.sqrt(2 / 400))


def test_default_step_resolves_a_short_noisy_mode(simulate):
    pulse = ha.Aggregate("pulse")
    x = pulse.state("x", 0)
    pulse.modes("off", "on")
    pulse.flow({x: 1000}, noise={x: 1}, mode="on")
    pulse.after(0.099, mode="off", goto="on")
    pulse.after(0.001, mode="on", goto="off")
    # Two pulses, with a standard deviation of 0.045.
    assert simulate(pulse, until=0.25, seed=1).final["x"] == approx(2, abs=0.2)


def test_default_step_resolves_fast_sampling(simulate):
    probe = ha.Aggregate("probe")
    x, last, travel = (probe.state(name, 0) for name in ("x", "last", "travel"))
    probe.flow({}, noise={x: 1})
    probe.every(0.001, start=0.001, jump={last: x, travel: travel + abs(x - last)})
    travelled = simulate(probe, until=0.5, seed=1).final["travel"]
    assert travelled == approx(500 * math.sqrt(0.002 / math.pi), rel=0.14)


def test_default_step_resolves_a_fast_hazard_that_turns_the_drift(simulate):
    swimmer = ha.Aggregate("swimmer")
    x, v = swimmer.state("x", 0), swimmer.state("v", 1)
    swimmer.flow({x: v}, noise={x: 0.01})
    swimmer.at_rate(1000, jump={v: -v})
    assert simulate(swimmer, until=0.2, seed=1).dt == 1e-4


def test_default_step_ignores_timers_that_do_not_bear_on_the_noise(simulate):
    cell = ha.Aggregate("cell")
    x, n = cell.state("x", 0), cell.state("n", 0)
    cell.modes("resting", "shaken")
    cell.flow({x: -x}, noise={x: 1}, mode="shaken")
    cell.after(1e-6, mode="resting", goto="shaken")
    cell.every(0.001, jump={n: n + 1})
    assert simulate(cell, until=0.2, seed=1).dt >= 0.005


def test_default_step_follows_a_smooth_state_that_drives_the_drift(simulate):
    forced = ha.Aggregate("forced")
    x, u, v = forced.state("x", 0), forced.state("u", 1), forced.state("v", 0)
    omega = 200 * math.pi
    forced.flow({u: -omega * v, v: omega * u, x: u}, noise={x: 1e-4})
    # x is sin(omega t) / omega, and a step of one period would make it t.
    assert simulate(forced, until=0.1, seed=1).final["x"] == approx(0, abs=2e-4)


def test_default_step_survives_a_function_that_overflows_far_away(simulate):
    well = ha.Aggregate("well")
    x = well.state("x", 0)
    well.flow({x: 1 - ha.function(math.exp)(x)}, noise={x: 1})
    assert 0.001 <= simulate(well, until=1, seed=1).dt <= 0.02

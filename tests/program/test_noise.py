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

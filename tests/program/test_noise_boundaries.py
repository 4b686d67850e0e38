"""What a noisy path meets between the points of its grid. Tolerances are four standard errors."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha

DT = 0.05
HALF_NORMAL = math.sqrt(2 / math.pi)
"""The mean of |W| at time 1, and of its maximum until then."""


def passages(condition, drift, trigger="when", shaken="x"):
    """Starts over from the origin each time that the condition is met, and reports where."""
    walker = ha.Aggregate("walker")
    x, y, one = walker.state("x", 0), walker.state("y", 0), walker.parameter("one", 1)
    walker.flow({x: drift}, noise={each: 1 for each in (x, y) if each.name in shaken})
    where = {walker.output("where", ["x", "y"]): {"x": x, "y": y}}
    getattr(walker, trigger)(condition(x, y, one), jump={x: 0, y: 0}, emit=where, name="met")
    return walker


def mean_time(walker, until):
    run = ha.simulate(walker, until, dt=DT, seed=1, record=False, compiled=True)
    return until / run.counts["met"]


def times(simulate, walker):
    found = simulate(walker, until=60, dt=DT, seed=1).event_times("met").tolist()
    assert len(found) > 30
    return found


def crowd(simulate, model, size, until=1, dt=0.25):
    scheme = ha.Scheme("crowd")
    scheme.add_many(model, size, "one")
    final = simulate(scheme, until, dt=dt, seed=1, record=False).final
    return lambda name: np.asarray(final[f"one[*].{name}"])


def test_band_is_met_when_its_near_edge_is():
    band = passages(lambda x, y, one: (x >= 1) & (x <= 1.01), drift=1)
    assert mean_time(band, 1e5) == approx(1 + DT / 2, abs=0.013)


def test_exit_from_an_interval_takes_its_squared_half_width():
    assert mean_time(passages(lambda x, y, one: x**2 >= 1, 0), 1e5) == approx(1 + DT / 2, abs=0.011)


def test_exit_from_a_disc_takes_half_its_squared_radius_and_ends_on_its_edge(simulate):
    disc = passages(lambda x, y, one: x**2 + y**2 >= 1, 0, shaken="xy")
    assert mean_time(disc, 1e4) == approx(0.5 + DT / 2, abs=0.01)
    places = simulate(disc, until=30, dt=DT, seed=1).outputs["value"]
    assert [math.hypot(each["x"], each["y"]) for each in places] == approx([1] * len(places), 1e-4)


REACHING_ONE = {
    "band": lambda x, y, one: (x > one) & (x < 1.01),
    "abs": lambda x, y, one: abs(x - 1.005) <= 0.005,
    "square": lambda x, y, one: one * (x - 1.005) ** 2 <= 0.005**2,
    "product": lambda x, y, one: (x - one) * (1.01 - x) >= 0,
    "min": lambda x, y, one: sympy.Min(x - 1, 1.01 - x) >= 0,
    "equality": lambda x, y, one: sympy.Eq(x, 1),
    "curved equality": lambda x, y, one: sympy.Eq(x**3, 1),
    "exp": lambda x, y, one: sympy.exp(3 * x) >= math.exp(3),
    "function": lambda x, y, one: ha.function(math.atan)(x) >= math.pi / 4,
    "either": lambda x, y, one: (x >= 1.01) | (x >= 1),
    "further condition": lambda x, y, one: ((x >= 1) & (y <= 0)) | ((x >= 0.5) & (y > 0)),
}
LEAVING_THE_INTERVAL = {
    "abs": lambda x, y, one: abs(x) >= 1,
    "square": lambda x, y, one: x**2 >= one,
    "fourth power": lambda x, y, one: 16 * x**4 >= 16,
    "cosh": lambda x, y, one: sympy.cosh(x) >= math.cosh(1),
    "equality": lambda x, y, one: sympy.Eq(abs(x), 1),
}


@pytest.mark.parametrize("spelling", REACHING_ONE)
def test_path_meets_a_level_at_the_same_times_however_it_is_spelled(simulate, spelling):
    plain = passages(lambda x, y, one: x >= 1, drift=1)
    assert times(simulate, passages(REACHING_ONE[spelling], 1)) == times(ha.simulate, plain)


@pytest.mark.parametrize("spelling", LEAVING_THE_INTERVAL)
def test_path_leaves_an_interval_at_the_same_times_however_it_is_spelled(simulate, spelling):
    plain = passages(lambda x, y, one: (x >= 1) | (x <= -1), drift=0)
    assert times(simulate, passages(LEAVING_THE_INTERVAL[spelling], 0)) == times(ha.simulate, plain)


def test_crossing_sees_a_path_go_right_through_a_dip(simulate):
    dip = passages(lambda x, y, one: (x - 1) * (x - 1.01), 1, "crossing")
    assert times(simulate, dip) == times(ha.simulate, passages(lambda x, y, one: x >= 1, 1))


@pytest.fixture
def free():
    free = ha.Aggregate("free")
    x, y = free.state("x", 0), free.state("y", 0)
    free.flow({}, noise={x: {"w": 1}})
    return free, x, y


def test_nearer_threshold_is_met_first_whichever_event_is_declared_first(simulate, free):
    model, x, y = free
    model.modes("waiting", "done")
    model.when(x >= 1.01, mode="waiting", goto="done", jump={y: 2})
    model.when(x >= 1, mode="waiting", goto="done", jump={y: 1})
    ends = crowd(simulate, model, 3000)("y")
    assert set(ends) == {0, 1}
    assert ends.mean() == approx(math.erfc(math.sqrt(0.5)), abs=0.034)


def test_band_counts_only_once_a_condition_on_time_holds(simulate, free):
    model, x, y = free
    model.when((abs(x) <= 0.001) & (ha.t >= 0.5) & sympy.Eq(y, 0), jump={y: 1})
    # The arcsine law: half of all paths have a zero between the times 1/2 and 1.
    assert crowd(simulate, model, 2000)("y").mean() == approx(0.5, abs=0.045)


@pytest.mark.parametrize("back", [lambda x: 0, lambda x: -x], ids=["clip", "mirror"])
def test_wall_gives_the_half_normal_law_and_tells_its_pushes(simulate, free, back):
    model, x, y = free
    model.when(x < 0, jump={x: back(x), y: y - x})
    final = crowd(simulate, model, 2000)
    assert final("x").mean() == approx(HALF_NORMAL, abs=0.054)
    assert final("y").mean() == approx(HALF_NORMAL, abs=0.054)


def test_wall_leaves_alone_a_state_that_shares_the_source(simulate, free):
    model, x, y = free
    model.flow({}, noise={y: {"w": 1}})
    model.when(x <= 0, jump={x: 0})
    assert crowd(simulate, model, 1000)("y").mean() == approx(0, abs=0.13)


def test_two_walls_give_the_uniform_law(simulate, free):
    model, x, _ = free
    model.when(abs(x) >= 1, jump={x: sympy.sign(x)})
    ends = crowd(simulate, model, 1000, until=2, dt=0.2)("x")
    assert np.abs(ends).max() < 1
    assert np.mean(ends**2) == approx(1 / 3, abs=0.038)


def test_event_that_ends_the_noise_is_no_wall(simulate):
    model = ha.Aggregate("sticky")
    x = model.state("x", 0.1)
    model.modes("free", "stuck")
    model.flow({x: -5}, noise={x: 1}, mode="free")
    model.when(x < 0, jump={x: 0}, goto="stuck")
    assert simulate(model, until=5, dt=0.1, seed=1).final["x"] == 0


def test_condition_need_have_no_value_on_a_boundary_that_is_never_met(simulate):
    model = ha.Aggregate("price")
    x = model.state("x", 2)
    model.flow({x: -x}, noise={x: 0.2 * x})
    model.when((x > 0) & (sympy.log(x) <= 0), stop=True)
    assert simulate(model, until=9, dt=0.01, seed=1).final["x"] == approx(1)


def test_hazard_that_reads_a_noisy_state_leaves_its_path_alone(simulate, free):
    model, x, _ = free
    alone = simulate(model, until=5, dt=DT, seed=1).final["x"]
    model.at_rate(model.parameter("gain", 1) * sympy.Max(x, 0))
    assert simulate(model, until=5, dt=DT, seed=1).final["x"] == alone

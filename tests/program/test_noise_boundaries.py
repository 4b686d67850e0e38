"""What a noisy path meets inside its steps. A bias of 3% fails."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha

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


def check_passages(walker, until, mean, is_on_boundary):
    run = ha.simulate(walker, until, seed=1, record=False, compiled=True)
    assert until / run.counts["met"] == approx(mean, rel=0.015)
    places = ha.simulate(walker, 6, seed=1, compiled=False).outputs
    assert len(places) > 1
    assert is_on_boundary(places["x"], places["y"]).tolist() == approx([1] * len(places), 1e-9)


def crowd(model, size=40_000, until=1):
    return ha.replicate(model, size, until=until, seed=1, compiled=True).frame


def test_exit_from_a_disc_takes_half_its_squared_radius_and_ends_on_its_edge():
    disc = passages(lambda x, y, one: x**2 + y**2 >= 1, 0, shaken="xy")
    check_passages(disc, 1.2e4, 0.5, np.hypot)


def test_no_band_is_stepped_over():
    bands = passages(lambda x, y, one: sympy.sin(x) >= 0.99999, drift=1)
    places = ha.simulate(bands, 1500, seed=1, compiled=True, record="events").outputs["x"]
    ahead = places[places > 0]
    assert len(ahead) > 800
    assert ahead.tolist() == approx([math.asin(0.99999)] * len(ahead), abs=1e-5)


def test_moving_threshold_is_met_on_time():
    ramp = ha.Aggregate("ramp")
    x = ramp.state("x", 0)
    ramp.flow({}, noise={x: 0.5})
    ramp.when(x >= 1 - ha.t, stop=True)
    frame = crowd(ramp, 20_000, 50)
    assert frame["t_end"].mean() == approx(1, rel=0.013)
    assert (frame["x"] + frame["t_end"]).tolist() == approx([1] * len(frame))


def test_shaken_ball_bounces_on_the_floor(simulate):
    ball = ha.Aggregate("ball")
    h, v = ball.state("h", 5), ball.state("v", 0)
    ball.flow({h: v, v: -10}, noise={v: 0.001})
    ball.when(h <= 0, jump={v: -v}, emit={ball.output("height"): h})
    bounces = simulate(ball, 6, seed=1).outputs
    assert bounces["t"].tolist() == approx([1, 3, 5], rel=0.002)
    assert bounces["value"].tolist() == [0, 0, 0]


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
def test_level_is_met_on_time_however_it_is_spelled(spelling):
    check_passages(passages(REACHING_ONE[spelling], 8), 600, 0.125, lambda x, y: x)


@pytest.mark.parametrize("spelling", LEAVING_THE_INTERVAL)
def test_interval_is_left_on_time_however_it_is_spelled(spelling):
    check_passages(passages(LEAVING_THE_INTERVAL[spelling], 0), 3e4, 1, lambda x, y: abs(x))


def test_crossing_sees_a_path_go_right_through_a_dip():
    dip = passages(lambda x, y, one: (x - 1) * (x - 1.01), 8, "crossing")
    check_passages(dip, 600, 0.125, lambda x, y: x)


@pytest.fixture
def free():
    free = ha.Aggregate("free")
    x, y = free.state("x", 0), free.state("y", 0)
    free.flow({}, noise={x: {"w": 1}})
    return free, x, y


def test_nearer_threshold_is_met_first_whichever_event_is_declared_first(free):
    model, x, y = free
    model.modes("waiting", "done")
    model.when(x >= 0.51, mode="waiting", goto="done", jump={y: 2})
    model.when(x >= 0.5, mode="waiting", goto="done", jump={y: 1})
    ends = crowd(model)["y"]
    assert set(ends) == {0, 1}
    assert ends.mean() == approx(math.erfc(math.sqrt(0.125)), rel=0.014)


def test_level_counts_only_once_a_condition_on_time_holds(free):
    model, x, y = free
    model.when(sympy.Eq(x, 0) & (ha.t >= 0.25) & sympy.Eq(y, 0), jump={y: 1})
    # By the arcsine law, two paths in three have a zero between the times 1/4 and 1.
    assert crowd(model, 20_000)["y"].mean() == approx(2 / 3, rel=0.016)


def test_two_events_that_switch_at_one_threshold_give_the_law_of_dry_friction():
    relay = ha.Aggregate("relay")
    x = relay.state("x", 0.1)
    relay.modes("down", "up")
    relay.flow({x: -1}, noise={x: 1}, mode="down")
    relay.flow({x: 1}, noise={x: 1}, mode="up")
    relay.when(x < 0, mode="down", goto="up")
    relay.when(x >= 0, mode="up", goto="down")
    relay.measure("size", abs(x))
    run = ha.simulate(relay, 6e4, seed=1, record=False, compiled=True)
    assert run.measures["size"] == approx(0.5, rel=0.018)


@pytest.mark.parametrize("back", [lambda x: 0, lambda x: -x], ids=["clip", "mirror"])
def test_wall_gives_the_half_normal_law_and_tells_its_pushes(free, back):
    model, x, y = free
    model.when(x < 0, jump={x: back(x), y: y - x})
    frame = crowd(model)
    assert frame["x"].min() >= 0
    assert (frame["x"].mean(), frame["y"].mean()) == approx([HALF_NORMAL] * 2, rel=0.015)


def test_wall_leaves_alone_a_state_that_shares_the_source(free):
    model, x, y = free
    model.flow({}, noise={y: {"w": 1}})
    model.when(x <= 0, jump={x: 0})
    assert crowd(model)["y"].mean() == approx(0, abs=0.016)


def test_two_walls_give_the_uniform_law(free):
    model, x, _ = free
    model.when(abs(x) >= 1, jump={x: sympy.sign(x)})
    ends = crowd(model, until=1.5)["x"]
    assert np.abs(ends).max() < 1
    assert np.mean(ends**2) == approx(1 / 3, rel=0.015)


def test_event_that_ends_the_noise_is_no_wall(simulate):
    model = ha.Aggregate("sticky")
    x = model.state("x", 0.1)
    model.modes("free", "stuck")
    model.flow({x: -5}, noise={x: 1}, mode="free")
    model.when(x < 0, jump={x: 0}, goto="stuck")
    assert simulate(model, until=5, seed=1).final["x"] == 0


def test_condition_need_have_no_value_on_a_boundary_that_is_never_met(simulate):
    model = ha.Aggregate("price")
    x = model.state("x", 2)
    model.flow({x: -x}, noise={x: 0.2 * x})
    model.when((x > 0) & (sympy.log(x) <= 0), stop=True)
    assert simulate(model, until=9, seed=1).final["x"] == approx(1)

"""Levels under a root: above an outlet, running dry, and refilled."""

import math

import pytest
import sympy
from pytest import approx
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from sympy import Max, Piecewise, sqrt

import hybridagg as ha

ROOTS = {"bare": sqrt, "clipped": lambda d: sqrt(Max(d, 0))}
FEEDS = {
    "step": (sympy.Heaviside(ha.t - 8), lambda t: 1),
    "ramp": (Max(ha.t - 8, 0) ** 2, lambda t: (t - 8) ** 2),
    "logistic": (1 / (1 + sympy.exp(40 * (9 - ha.t))), lambda t: 1 / (1 + math.exp(40 * (9 - t)))),
}


def tank(root, feed=0):
    """Without a feed, it is empty from t = 6."""
    a = ha.Aggregate("tank")
    h, outlet = a.state("h", 10), a.parameter("outlet", 1)
    a.flow({h: feed - a.define("out", root(h - outlet))})
    return a, h


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.parametrize("root", ROOTS)
def test_tank_with_a_raised_outlet_is_refilled(simulate, root, feed):
    formula, function = FEEDS[feed]
    expected = solve_ivp(
        lambda t, d: function(t) - math.sqrt(max(d[0], 0)),
        ({"step": 8, "ramp": 8.001, "logistic": 8.7}[feed], 10),
        [0],
        "LSODA",
        rtol=1e-10,
        atol=1e-13,
    ).y[0, -1]
    run = simulate(tank(ROOTS[root], formula)[0], until=10)
    assert run.final["h"] - 1 == approx(expected, rel=1e-6)
    assert run.at(7)["out"] == approx(0, abs=1e-20)


@pytest.mark.parametrize("root", ROOTS)
def test_condition_sees_the_level_arrive_and_a_jump_refills_it(simulate, root):
    a, h = tank(ROOTS[root])
    a.when(h <= 1, jump={h: 5}, name="refill")
    run = simulate(a, until=12)
    assert run.event_times("refill") == approx([6, 10], rel=1e-7)
    assert run.final["h"] == approx(2, rel=1e-6)


def test_script_refills_a_tank(simulate):
    a, _ = tank(sqrt)
    a.at(8, do=lambda tank: tank.__setitem__("h", 5))
    assert simulate(a, until=10).final["h"] == approx(2)


def test_level_has_its_derivatives(compiled):
    slopes = ha.sensitivity(tank(sqrt)[0], 4, ["h", "outlet"], compiled=compiled).final
    assert slopes.loc["h"].tolist() == approx([1 / 3, 2 / 3])


def test_level_draws_its_neighbours_in(compiled):
    """The feed holds it at 4 above the outlet, where the root has the slope 1/4."""
    exponents = ha.lyapunov(tank(sqrt, 2)[0], 10, initial={"h": 5}, compiled=compiled)
    assert exponents == approx([-0.25])


def test_empty_tanks_fill_alike_at_any_date(simulate):
    a = ha.Aggregate("a")
    h = a.state("h", [1, 0, 0])
    a.flow({h[i]: (sqrt(h[i - 1]) if i else 0) - sqrt(h[i]) for i in range(3)})
    early, late = (simulate(a, until=t0 + 1, t0=t0).final for t0 in (0, 2e9))
    assert late["h[0]"] == approx(0.25, rel=1e-8)
    assert late["h[2]"] == approx(early["h[2]"], rel=1e-7)


def test_line_of_linked_tanks_runs_dry(simulate):
    a = ha.Aggregate("tank")
    h, out = a.state("h", 1), a.state("passed", 0)
    a.output("out", value=sqrt(h - 1))
    a.flow({h: a.input("in", continuous=True) - sqrt(h - 1), out: sqrt(h - 1)})
    line = ha.Scheme("line")
    tanks = line.add_many(a, 10, "tank", h=[1.01] * 10)
    line.connect_many(tanks["out"], tanks["in"], range(9), range(1, 10))
    assert simulate(line, until=2).final["tank[9].passed"] == approx(0.1)


def test_tide_feeds_an_empty_tank_through_its_troughs(simulate):
    a = ha.Aggregate("tank")
    h, passed = a.state("h", 0), a.state("passed", 0)
    a.flow({h: (1 - sympy.cos(ha.t)) / 2 - 2 * sqrt(h), passed: 2 * sqrt(h)})
    final = simulate(a, until=7).final
    assert final["h"] + final["passed"] == approx((7 - math.sin(7)) / 2)
    assert 0 < final["h"] < ((1 - math.cos(7)) / 4) ** 2  # it lags behind a feed that rises


def test_droplet_ends_at_the_pole_of_its_branch(simulate):
    a = ha.Aggregate("droplet")
    r = a.state("r", 1)
    a.flow({r: Piecewise((-1 / r, r > 0), (0, True))})
    assert simulate(a, until=1).at([0.375, 1])["r"].tolist() == approx([0.5, 0])


def test_conversion_that_only_errors_take_past_one_stays_there(simulate):
    a = ha.Aggregate("avrami")
    x = a.state("x", 1 - math.exp(-1))
    a.flow({x: 2 * (1 - x) * sqrt(-sympy.log(1 - x))})
    assert simulate(a, until=8).at([1, 8])["x"].tolist() == approx([1 - math.exp(-4), 1], rel=1e-8)


def pipe(head):
    return sympy.sign(head) * sqrt(abs(head))


def test_full_tank_drains_into_two_empty_ones_with_a_pipe(simulate):
    a = ha.Aggregate("tanks")
    h = a.state("h", [1, 0, 0])
    a.flow({h[0]: -2 * sqrt(h[0]), h[1]: 2 * sqrt(h[0]) - pipe(h[1] - h[2])})
    a.flow({h[2]: pipe(h[1] - h[2])})
    assert simulate(a, until=4).at(4).tolist() == approx([0, 0.5, 0.5])


def test_ring_of_pipes_levels_out_after_each_dose(simulate):
    a = ha.Aggregate("ring")
    h = a.state("h", [1, 0, 0.2])
    a.flow({h[i]: pipe(h[i - 1] - h[i]) + pipe(h[i - 2] - h[i]) for i in range(3)})
    a.at(5, jump={h[0]: h[0] + 0.3})
    assert simulate(a, until=8).at([4, 8]).to_numpy().ravel() == approx([0.4] * 3 + [0.5] * 3)


@pytest.mark.parametrize("power", [0.25, 0.5, 0.7])
def test_far_tail_of_a_feed_passes_through_and_empties_nothing(simulate, power):
    a = ha.Aggregate("tank")
    h, passed = a.state("h", 0), a.state("passed", 0)
    a.flow({h: sympy.exp(-20 * (ha.t - 5) ** 2) - 2 * h**power, passed: 2 * h**power})
    a.when((h <= 0) & (ha.t > 5), name="empty", stop=True)
    run = simulate(a, until=20, rtol=1e-7)
    assert run.final["passed"] == approx(math.sqrt(math.pi / 20))
    assert run.t_end == 20


def test_level_arrives_when_a_fading_feed_ends(simulate):
    a = ha.Aggregate("tank")
    h = a.state("h", 0.1)
    a.flow({h: Max(3 - ha.t, 0) ** 2 - 5 * sqrt(h)})
    a.when(h <= 0, name="empty", stop=True)
    assert simulate(a, until=9, rtol=1e-7).event_times("empty") == approx([3], rel=1e-8)


def test_level_that_settles_at_once_has_its_own_value(simulate):
    a = ha.Aggregate("tank")
    h = a.state("h", 0)
    a.flow({h: 2 + sympy.sin(ha.t) - 1e13 * sqrt(h)})
    assert 1e26 * simulate(a, until=5).final["h"] == approx((2 + math.sin(5)) ** 2, rel=1e-4)


def test_empty_tank_cannot_be_drawn_on(simulate):
    a = ha.Aggregate("tank")
    h = a.state("h", 0)
    a.flow({h: sympy.exp(-30 * ha.t) - 1e-12 * ha.t - 3 * sqrt(h)})
    with pytest.raises(ha.SimulationError, match="edge of its domain") as raised:
        simulate(a, until=3, rtol=1e-7)
    assert raised.value.run.t_end == approx(
        brentq(lambda t: math.exp(-30 * t) - 1e-12 * t, 0, 3), 1e-5
    )


def test_derivatives_pass_through_a_dry_spell(compiled):
    a = ha.Aggregate("tank")
    h, passed, k, f = (
        a.state("h", 1),
        a.state("passed", 0),
        a.parameter("k", 3),
        a.parameter("f", 1),
    )
    a.flow({h: f * sympy.exp(-40 * ha.t) - k * sqrt(h), passed: k * sqrt(h)})
    slopes = ha.sensitivity(a, 2, ["f", "k"], rtol=1e-6, compiled=compiled).final
    assert slopes.loc["passed"].tolist() == approx([1 / 40, 0], abs=1e-7)


def test_large_group_with_an_empty_tank_is_refused_for_that():
    a = ha.Aggregate("tank")
    h = a.state("h", 0)
    a.output("out", value=sqrt(h))
    a.flow({h: a.input("in", continuous=True) - sqrt(h)})
    line = ha.Scheme("line")
    tanks = line.add_many(a, 41, "tank", h=[0.01] + [0] * 40)
    line.connect_many(tanks["out"], tanks["in"], range(40), range(1, 41))
    with pytest.raises(ha.SimulationError, match="under a root is empty"):
        ha.simulate(line, until=1)


def test_level_too_small_for_a_float_is_not_left_behind(simulate):
    a = ha.Aggregate("tank")
    h, passed = a.state("h", 1e-320), a.state("passed", 1)
    a.flow({h: sympy.exp(-30 * (ha.t - 5) ** 2) - h**0.4, passed: h**0.4})
    assert simulate(a, until=8, rtol=1e-7).final["passed"] == approx(1 + math.sqrt(math.pi / 30))


def test_dose_turns_round_a_pipe_that_barely_flows(simulate):
    a = ha.Aggregate("tanks")
    h = a.state("h", [1, 1])
    a.flow({h[0]: 1e-13 - pipe(h[0] - h[1]), h[1]: pipe(h[0] - h[1])})
    a.at(1, jump={h[1]: h[1] + 1})
    assert simulate(a, until=3).at(1.5).tolist() == approx([1.375, 1.625])

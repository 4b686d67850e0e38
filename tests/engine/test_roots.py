"""Every root of a guard is found, once, however the steps fall."""

import math

import pytest
import sympy
from pytest import approx

import hybridagg as ha


@pytest.mark.parametrize(
    "rate", [lambda x: 1, lambda x: 1 + 1e-9 * sympy.sin(x)], ids=["exact", "integrated"]
)
def test_two_crossings_within_one_step_are_both_found(simulate, rate):
    model = ha.Aggregate("model")
    x = model.state("x", 0)
    model.flow({x: rate(x)})
    model.crossing((x - 6) ** 2 - 1 / 16, name="edge")
    assert simulate(model, until=20).event_times("edge") == approx([5.75, 6.25], abs=1e-7)


def test_each_root_of_a_cubic_fires_the_crossings_of_its_direction(simulate):
    cubic = ha.Aggregate("cubic")
    y = cubic.state("y", -120)  # (t + 6)(t + 2)(t - 2) at t = -8
    cubic.flow({y: 3 * ha.t**2 + 12 * ha.t - 4})
    cubic.crossing(y, name="either")
    cubic.crossing(y, direction=+1, name="rising")
    cubic.crossing(y, direction=-1, name="falling")
    run = simulate(cubic, until=4, t0=-8)
    assert run.event_times("either") == approx([-6, -2, 2], abs=1e-10)
    assert run.event_times("rising") == approx([-6, 2], abs=1e-10)
    assert run.event_times("falling") == approx([-2], abs=1e-10)
    assert run.final["y"] == approx(120, rel=1e-12)


@pytest.fixture
def throw():
    """y = 2t - t² peaks at 1, at t = 1."""
    throw = ha.Aggregate("throw")
    ceiling = throw.parameter("ceiling", 1)
    y, v = throw.state("y", 0), throw.state("v", 2)
    throw.flow({y: v, v: -2})
    throw.when(y >= ceiling, jump={v: -v}, name="hit")
    return throw


def test_ceiling_just_below_the_peak_is_hit_once(simulate, throw):
    run = simulate(throw, until=3, parameters={"ceiling": 1 - 1e-8})
    assert run.event_times("hit") == approx([0.9999], abs=1e-9)
    assert run.final["y"] == approx(-3.00080004, abs=1e-9)


def test_ceiling_just_above_the_peak_is_missed(simulate, throw):
    run = simulate(throw, until=3, parameters={"ceiling": 1 + 1e-8})
    assert run.counts["hit"] == 0
    assert run.final["y"] == approx(-3, abs=1e-12)


def test_ceiling_exactly_at_the_peak_is_touched_once(simulate, throw):
    assert simulate(throw, until=3).event_times("hit") == approx([1], abs=1e-7)


@pytest.mark.parametrize("start", [2, 3, 4, 5, 6])
def test_crossing_does_not_fire_again_when_the_solver_restarts_on_it(simulate, decay, start):
    run = simulate(decay, until=2, initial={"x": start})
    assert run.event_times("fall") == approx([math.log(start)], abs=1e-7)
    assert run.final["n"] == 1


def test_two_guards_with_the_same_root_both_fire(simulate):
    twins = ha.Aggregate("twins")
    a, b = twins.state("a", 0), twins.state("b", 0)
    twins.flow({a: 2 - a, b: 2 - b})
    twins.when(a >= 1, jump={a: 0}, name="reset a")
    twins.when(b >= 1, jump={b: 0}, name="reset b")
    run = simulate(twins, until=2.5)
    for state in "ab":
        times = run.event_times(f"reset {state}")
        assert times == approx([k * math.log(2) for k in (1, 2, 3)], abs=1e-7)
        assert run.final[state] == approx(2 - 16 * math.exp(-2.5), abs=1e-7)


def test_fast_steady_switching_is_not_zeno(simulate):
    shuttle = ha.Aggregate("shuttle")
    x, s = shuttle.state("x", 0), shuttle.state("s", 1)
    shuttle.flow({x: s})
    shuttle.when(x >= 1e-6, jump={s: -1}, name="down")
    shuttle.when(x <= 0, jump={s: 1}, name="up")
    run = simulate(shuttle, until=5.005e-4)
    assert run.n_events == 500
    assert run.final["x"] == approx(5e-7, abs=1e-15)


def test_three_body_orbit_reaches_its_far_point_and_returns(simulate):
    """Shampine and Gordon's periodic orbit. The guard is zero at the start, and must not fire."""
    probe = ha.Aggregate("probe")
    mu = probe.parameter("mu", 1 / 82.45)
    m = 1 - mu
    x, y = probe.state("x", 1.2), probe.state("y", 0)
    u, v = probe.state("u", 0), probe.state("v", -1.04935750983031990726)
    r1, r2 = sympy.sqrt((x + mu) ** 2 + y**2), sympy.sqrt((x - m) ** 2 + y**2)
    probe.flow(
        {
            x: u,
            y: v,
            u: 2 * v + x - m * (x + mu) / r1**3 - mu * (x - m) / r2**3,
            v: -2 * u + y - m * y / r1**3 - mu * y / r2**3,
        }
    )
    receding = (x - 1.2) * u + y * v
    probe.crossing(receding, direction=-1, name="farthest")
    probe.crossing(receding, direction=+1, name="home")
    run = simulate(probe, until=7)
    assert run.event_times("farthest") == approx([3.09608466566], abs=1e-6)
    assert run.event_times("home") == approx([6.19216933132], abs=1e-6)

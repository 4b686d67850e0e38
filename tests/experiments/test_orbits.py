"""Periodic orbits with known periods and multipliers, and motions that only look periodic."""

import math

import pytest
import sympy
from pytest import approx

import hybridagg as ha


def test_thermostat_repeats_through_its_modes(heater, compiled):
    orbit = ha.periodic_orbit(heater, "too warm", compiled=compiled)
    assert orbit.period == approx(2 * math.log(1.5))
    assert orbit.state == {"T": approx(22), "mode": "off"}


@pytest.mark.parametrize("growth", [-0.1, 0.1], ids=["stable", "unstable"])
def test_circle_has_its_multiplier_and_no_count(growth):
    a = ha.Aggregate("a")
    x, y, laps = a.state("x", 1.02), a.state("y", 0), a.state("laps", 0)
    outward = growth * (x**2 + y**2 - 1)
    a.flow({x: outward * x - y, y: outward * y + x})
    a.crossing(y, 1, jump={laps: laps + 1}, name="lap")
    orbit = ha.periodic_orbit(a, "lap")
    assert orbit.state == approx({"x": 1, "y": 0}, abs=1e-7)
    assert orbit.multipliers == approx([math.exp(4 * math.pi * growth)], abs=1e-6)


def test_kicked_ball_settles_on_one_height():
    ball = ha.Aggregate("ball")
    h, v = ball.state("h", 5), ball.state("v", 0)
    ball.flow({h: v, v: -10})
    ball.when(h <= 0.1, jump={v: 2 - v / 2}, name="kick")
    orbit = ha.periodic_orbit(ball, "kick")
    assert (orbit.period, orbit.state["v"], orbit.multipliers[0]) == approx((0.8, 4, 0.5))


@pytest.mark.parametrize("start", [None, 0, 0.25])
def test_dose_counts_once_whatever_its_phase(start):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: -x})
    a.every(1, start=start, jump={x: x + 1}, name="dose")
    assert ha.periodic_orbit(a, "dose").state["x"] == approx(1 / (1 - math.exp(-1)))


def test_forced_orbit_needs_the_period_of_its_forcing():
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: sympy.cos(ha.t) - x})
    a.every(a.parameter("period", 2 * math.pi), name="strobe")
    assert ha.periodic_orbit(a, "strobe").state["x"] == approx(0.5)
    with pytest.raises(ha.NotSolvable, match="does not repeat"):
        ha.periodic_orbit(a, "strobe", parameters={"period": 1})


def test_pending_timer_is_no_orbit(sawtooth):
    sawtooth.after(2.5, jump={sawtooth.symbol("x"): 0.2})
    with pytest.raises(ha.NotSolvable, match="a timer"):
        ha.periodic_orbit(sawtooth, "reset")


def test_damped_swing_has_no_orbit():
    a = ha.Aggregate("a")
    x, v = a.state("x", 1), a.state("v", 0)
    a.flow({x: v, v: -x - v / 5})
    a.crossing(v, -1, name="top")
    with pytest.raises(ha.NotSolvable, match="no orbit"):
        ha.periodic_orbit(a, "top")


@pytest.mark.parametrize("start", [0.1, 10])
def test_map_is_followed_where_newton_steps_out_of_the_model(start):
    """From a small stock, Newton's step is to a negative one, which runs away."""
    lake = ha.Aggregate("lake")
    n = lake.state("n", start)
    lake.flow({n: 0.8 * n * (1 - n / 100)})
    lake.every(1, jump={n: 0.7 * n}, name="harvest")
    growth = math.exp(0.8)
    stock = 100 * (0.7 * growth - 1) / (growth - 1)
    assert ha.periodic_orbit(lake, "harvest").state["n"] == approx(stock)

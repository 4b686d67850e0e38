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


@pytest.mark.parametrize("unit", [1, 1e-15, 1e15])
def test_state_that_nothing_changes_keeps_its_value(unit, compiled):
    a = ha.Aggregate("a")
    v, duty = a.state("v", 0), a.state("D", 0.5)
    a.modes("off", "on")
    a.flow({v: -v})
    a.flow({v: unit - v}, mode="on")
    a.every(1, goto="on", name="tick")
    a.after(duty, mode="on", goto="off")
    orbit = ha.periodic_orbit(a, "tick", compiled=compiled)
    assert orbit.state["D"] == 0.5
    assert orbit.state["v"] / unit == approx(1 / (1 + math.exp(0.5)))
    assert orbit.multipliers == approx([1 / math.e])


def test_total_that_is_conserved_keeps_its_value(compiled):
    a = ha.Aggregate("a")
    x, y = a.state("x", 3), a.state("y", 0)
    a.flow({x: -x / 100, y: x / 100})
    a.every(1, jump={x: x + y / 50, y: y - y / 50}, name="pump")
    state = ha.periodic_orbit(a, "pump", compiled=compiled).state
    upper = 0.06 / (1 - 0.98 * math.exp(-0.01))
    assert state == approx({"x": upper, "y": 3 - upper})


def test_product_that_is_conserved_keeps_its_value(compiled):
    a = ha.Aggregate("a")
    x, y = a.state("x", 3), a.state("y", 2)
    a.flow({x: -x * sympy.log(x / y) / 2, y: y * sympy.log(x / y) / 2})
    a.every(1, jump={x: 2 * x, y: y / 2}, name="pump")
    state = ha.periodic_orbit(a, "pump", compiled=compiled).state
    ratio = 4 ** (1 / (1 - 1 / math.e))
    assert [state["x"] * state["y"], state["x"] / state["y"]] == approx([6, ratio])


@pytest.mark.parametrize("stat", ["mean", "max", "variance"])
def test_measures_do_not_disturb_an_orbit(stat, sawtooth, compiled):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: -x})
    a.every(1, jump={x: x + 1}, name="dose")
    a.measure("seen", x, stat)
    orbit = ha.periodic_orbit(a, "dose", warmup=0.5, compiled=compiled)
    assert orbit.state == approx({"x": 1 / (1 - 1 / math.e)})
    sawtooth.measure("seen", ha.t * sawtooth.symbol("x"), stat)
    assert ha.periodic_orbit(sawtooth, "reset", compiled=compiled).period == approx(1)


def test_large_state_that_dies_out_does_not_look_like_rest(sawtooth):
    z = sawtooth.state("z", 1e12)
    sawtooth.flow({z: -z})
    assert ha.periodic_orbit(sawtooth, "reset").state == approx({"x": 0, "z": 0})


def test_orbit_on_a_kink_of_its_map_has_no_multiplier(compiled):
    a = ha.Aggregate("a")
    x, shift = a.state("x", 0), a.parameter("shift", 0)
    a.every(1, jump={x: sympy.Max(x, 0) / 2 + 3 * sympy.Min(x, 0) + shift}, name="tick")
    orbit = ha.periodic_orbit(a, "tick", compiled=compiled)
    assert orbit.state["x"] == 0 and math.isnan(orbit.multipliers[0])
    beside = ha.periodic_orbit(a, "tick", parameters={"shift": 1e-6}, compiled=compiled)
    assert beside.multipliers.tolist() == [0.5]

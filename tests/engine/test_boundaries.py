"""On the boundary of a comparison, the motion decides."""

import math

import pytest
from pytest import approx

import hybridagg as ha


def test_ball_bounces_once_at_each_landing(simulate, ball):
    run = simulate(ball, until=2.999)
    assert run.event_times("bounce") == approx([3 - 2 ** (2 - n) for n in range(1, 12)], abs=1e-12)


def test_ball_thrown_up_does_not_bounce(simulate, ball):
    run = simulate(ball, until=1, parameters={"e": 1}, initial={"h": 0, "v": 3})
    assert run.event_times("bounce") == approx([0.6], abs=1e-12)
    assert run.final["h"] == approx(0.4, abs=1e-12)


def test_ball_thrown_down_from_the_floor_bounces_at_once(simulate, ball):
    run = simulate(ball, until=1, parameters={"e": 1}, initial={"h": 0, "v": -3})
    assert run.event_times("bounce") == approx([0, 0.6], abs=1e-12)


def test_rounding_at_the_floor_neither_doubles_nor_loses_a_bounce(simulate, ball):
    fall = math.sqrt(2 * 0.7 / 9.81)
    run = simulate(ball, until=2000 * fall, parameters={"g": 9.81, "e": 1}, initial={"h": 0.7})
    assert run.event_times("bounce") == approx([(2 * k + 1) * fall for k in range(1000)], rel=1e-10)


def test_modelica_reference_ball_comes_to_rest_at_its_eleventh_impact(simulate):
    ball = ha.Aggregate("ball")
    g, e = ball.parameter("g", 9.81), ball.parameter("e", 0.7)
    h, v = ball.state("h", 1), ball.state("v", 0)
    ball.modes("flying", "resting")
    ball.flow({h: v, v: -g}, mode="flying")
    ball.when(h <= 0, only_if=-e * v >= 0.1, mode="flying", jump={v: -e * v}, name="bounce")
    ball.when(
        h <= 0, only_if=-e * v < 0.1, mode="flying", jump={h: 0, v: 0}, goto="resting", name="rest"
    )
    run = simulate(ball, until=3)
    assert run.counts["bounce"] == 10
    assert run.event_times("rest") == approx([2.499113314225], abs=1e-11)
    assert (run.final["h"], run.final["mode"]) == (0, "resting")


def test_second_derivative_decides_when_the_first_is_zero(simulate):
    bead = ha.Aggregate("bead")
    push = bead.parameter("push", 1)
    x, v = bead.state("x", 0), bead.state("v", 0)
    bead.flow({x: v, v: push})
    bead.when(x < 0, jump={x: 100}, name="below")
    assert list(simulate(bead, until=1, parameters={"push": -1}).event_times("below")) == [0]
    assert simulate(bead, until=1, parameters={"push": +1}).counts["below"] == 0


@pytest.fixture
def cart():
    """Rolls to a wall at t = 2 and stays there, so that its guard stays zero."""
    cart = ha.Aggregate("cart")
    x, v, n = cart.state("x", 2), cart.state("v", -1), cart.state("n", 0)
    cart.flow({x: v})
    cart.when(x <= 0, jump={x: 0, v: 0, n: n + 1}, name="halt")
    return cart


def test_firing_that_brings_a_state_to_rest_on_the_boundary_is_the_only_one(simulate, cart):
    run = simulate(cart, until=5)
    assert run.event_times("halt") == approx([2])
    assert (run.final["x"], run.final["n"]) == (0, 1)


def test_state_that_starts_at_rest_on_the_boundary_fires_once(simulate, cart):
    assert list(simulate(cart, until=5, initial={"x": 0, "v": 0}).event_times("halt")) == [0]


def test_resting_event_fires_again_only_when_its_condition_reads_a_change(simulate):
    cart = ha.Aggregate("cart")
    x, v = cart.state("x", 2), cart.state("v", -1)
    load, paint = cart.state("load", 1), cart.state("paint", 0)
    cart.flow({x: v})
    cart.when((x <= 0) & (load > 0), jump={x: 0, v: 0}, name="halt")
    cart.at(3, jump={paint: 1})
    cart.at(4, jump={load: 2})
    assert simulate(cart, until=5).event_times("halt") == approx([2, 4])


@pytest.fixture
def patient():
    """A dose at t = 1 takes x exactly to 1. The strict comparison is asked first."""
    patient = ha.Aggregate("patient")
    clearance = patient.parameter("clearance", 1)
    x = patient.state("x", 0)
    patient.flow({x: -clearance * x})
    patient.at(1, jump={x: x + 1}, name="dose")
    patient.when(x > 1, jump={x: 0}, name="exceeded")
    patient.when(x >= 1, jump={x: 0}, name="reached")
    return patient


@pytest.mark.parametrize(
    ("clearance", "event"),
    [(1, "reached"), (0, "reached"), (-1, "exceeded")],
    ids=["moving outward", "at rest", "moving inward"],
)
def test_dose_that_just_reaches_the_limit_fires_once(simulate, patient, clearance, event):
    run = simulate(patient, until=2, parameters={"clearance": clearance})
    assert list(run.events["event"]) == ["dose", event]
    assert list(run.events["t"]) == [1, 1]
    assert run.final["x"] == 0


@pytest.mark.parametrize("level", [1, 0.3, 22])
def test_level_that_is_only_approached_is_never_reached(simulate, level):
    cell = ha.Aggregate("cell")
    x, rest, threshold = cell.state("x", 0), cell.parameter("rest", 1), cell.parameter("top", 1)
    cell.flow({x: rest - x})
    cell.when(x >= threshold, stop=True)
    assert simulate(cell, until=200, parameters={"rest": level, "top": level}).n_events == 0
    # Just below, it is reached when exp(-t) = 1e-9.
    run = simulate(cell, until=200, parameters={"rest": level, "top": level * (1 - 1e-9)})
    assert run.t_end == approx(9 * math.log(10), abs=1e-3)

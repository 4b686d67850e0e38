"""Touching a boundary, the edge of a formula's domain, and blow-up."""

import math

import pytest
import sympy
from pytest import approx

import hybridagg as ha


@pytest.fixture
def tank():
    """By Torricelli's law it is empty at t = 6."""
    tank = ha.Aggregate("tank")
    tended, h = tank.parameter("tended", 1), tank.state("h", 9)
    tank.flow({h: -sympy.sqrt(h)})
    tank.when(h <= 0, only_if=tended > 0, jump={h: 4}, name="refill")
    return tank


def test_event_fires_at_the_edge_of_a_domain(simulate, tank):
    run = simulate(tank, until=8)
    assert run.event_times("refill") == approx([6], abs=1e-4)
    assert run.final["h"] == approx(1, abs=1e-4)


def test_tank_without_an_event_stays_empty(simulate, tank):
    assert simulate(tank, until=8, parameters={"tended": 0}).final["h"] == 0


def test_flow_past_the_edge_of_a_domain_is_an_error(simulate, tank):
    tank.flow({tank.state("x", 0): sympy.sqrt(6 - ha.t)})
    with pytest.raises(ha.SimulationError, match=r"rate of .x.* sqrt\(6 - t\)") as caught:
        simulate(tank, until=8, parameters={"tended": 0})
    assert caught.value.time == approx(6, abs=1e-4)


def test_flow_starts_from_the_edge_of_its_domain(simulate):
    a = ha.Aggregate("a")
    a.flow({a.state("x", 0): sympy.sqrt(ha.t)})
    assert simulate(a, until=4).final["x"] == approx(16 / 3)


@pytest.mark.parametrize(
    ("rate", "start", "end", "at_one"),
    [(lambda x: 1 + x**2, 0, math.pi / 2, math.tan(1)), (lambda x: -1 / x, 2, 2, math.sqrt(2))],
    ids=["state", "rate"],
)
def test_blow_up_is_an_error_at_its_time(simulate, rate, start, end, at_one):
    a = ha.Aggregate("a")
    x = a.state("x", start)
    a.flow({x: rate(x)})
    with pytest.raises(ha.SimulationError, match="blows up") as caught:
        simulate(a, until=3)
    assert caught.value.time == approx(end, rel=1e-8)
    assert caught.value.run.at(1)["x"] == approx(at_one)


def test_event_fires_where_the_rate_is_infinite(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 2)
    a.flow({x: -1 / x})
    a.when(x <= 0, jump={x: 2}, name="restart")
    assert simulate(a, until=5).event_times("restart") == approx([2, 4])


@pytest.mark.parametrize(
    ("level", "reached", "crossed"), [(1 - 1e-6, 3, 6), (1, 3, 0), (1 + 1e-6, 0, 0)]
)
def test_swing_that_touches_a_level_reaches_it_and_does_not_cross(
    simulate, level, reached, crossed
):
    swing = ha.Aggregate("swing")
    top, armed = swing.parameter("top", 1), swing.state("armed", 1)
    x, v = swing.state("x", 0), swing.state("v", 1)
    swing.flow({x: v, v: -x})
    swing.when(x >= top, only_if=armed > 0, jump={armed: 0}, name="reach")
    swing.when(x <= 0, only_if=armed < 1, jump={armed: 1})
    swing.crossing(x - top, name="cross")
    counts = simulate(swing, until=16, parameters={"top": level}).counts
    assert (counts["reach"], counts["cross"]) == (reached, crossed)


def test_touch_is_found_wherever_the_steps_happen_to_end():
    swing = ha.Aggregate("swing")
    x, v = swing.state("x", 0), swing.state("v", 1)
    swing.flow({x: v, v: -x})
    swing.becomes(x >= 1, name="top")
    for phase in (k / 59 for k in range(60)):
        start = {"x": math.sin(phase), "v": math.cos(phase)}
        assert ha.simulate(swing, until=15, initial=start).counts["top"] == 3, phase

"""Periodic orbits by shooting, against closed forms."""

import math

import pytest
from pytest import approx

import hybridagg as ha


@pytest.mark.parametrize("pull", [0.2, -0.2])
def test_circle_is_found_whether_it_attracts_or_repels(compiled, pull):
    """In polar form r' = k r (1 - r²) and θ' = 1, so the multiplier is exp(-4πk)."""
    rotor = ha.Aggregate("rotor")
    k, x, y = rotor.parameter("k", 1), rotor.state("x", 0.97), rotor.state("y", -0.01)
    laps, growth = rotor.state("laps", 0), k * (1 - x**2 - y**2)
    rotor.flow({x: growth * x - y, y: growth * y + x})
    rotor.crossing(y, +1, jump={laps: laps + 1}, name="lap")
    orbit = ha.periodic_orbit(rotor, "lap", parameters={"k": pull}, compiled=compiled)
    assert orbit.period == approx(2 * math.pi)
    assert orbit.state == approx({"x": 1, "y": 0})
    assert orbit.multipliers == approx([math.exp(-4 * math.pi * pull)], rel=1e-5)


def test_ball_kicked_at_each_bounce_settles_where_the_kick_makes_up_the_loss(compiled):
    ball = ha.Aggregate("ball")
    h, v = ball.state("h", 1), ball.state("v", 0)
    ball.flow({h: v, v: -10})
    ball.when(h <= 0, jump={v: -0.8 * v + 2}, name="bounce")
    orbit = ha.periodic_orbit(ball, "bounce", compiled=compiled)
    assert (orbit.period, orbit.state["v"], *orbit.multipliers) == approx((2, 10, 0.8))


def test_event_that_never_fires_again_has_no_orbit():
    tank = ha.Aggregate("tank")
    level = tank.state("level", 1)
    tank.flow({level: -1})
    tank.crossing(level, name="empty")
    with pytest.raises(ha.NotSolvable, match="empty"):
        ha.periodic_orbit(tank, "empty")

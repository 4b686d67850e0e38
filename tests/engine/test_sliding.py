"""Where neither side leaves a switching surface, the state slides along it."""

import math

import pytest
import sympy
from pytest import approx
from sympy import Piecewise, sign

import hybridagg as ha


def test_state_sticks_until_the_push_beats_the_switch(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: ha.t / 4 - sign(x)})
    run = simulate(a, until=6)
    arrival = 4 - 2 * math.sqrt(2)
    assert run.at(arrival - 1e-6)["x"] > 0
    assert list(run.at([arrival + 1e-6, 3, 4])["x"]) == approx([0, 0, 0], abs=1e-15)
    assert run.final["x"] == approx(0.5)


@pytest.fixture
def block():
    """On a spring, and rubbing on a belt."""
    block = ha.Aggregate("block")
    friction, belt = block.parameter("friction", 1), block.parameter("belt", 0)
    x, v = block.state("x", 0), block.state("v", 0)
    block.flow({x: v, v: -x - friction * sign(v - belt)})
    return block


@pytest.mark.parametrize(("start", "rest"), [(10.5, -0.5), (4.25, 0.25), (0.75, 0.75)])
def test_dry_friction_takes_two_from_each_swing_and_then_holds(simulate, block, start, rest):
    run = simulate(block, until=30, initial={"x": start})
    assert run.final["x"] == approx(rest)
    assert run.final["v"] == 0


def test_belt_carries_the_block_until_the_spring_tears_it_off(simulate, block):
    run = simulate(block, until=4, parameters={"belt": 1, "friction": 2}, initial={"v": 1})
    assert run.at(1.5)["x"] == approx(1.5)
    assert (run.final["x"], run.final["v"]) == approx((2 + math.sin(2), math.cos(2)))


def test_relay_holds_the_temperature_with_the_duty_that_covers_the_loss(simulate):
    room = ha.Aggregate("room")
    T = room.state("T", 15)
    heating = Piecewise((1, T < 20), (0, True))
    room.flow({T: (10 - T) / 10 + 3 * heating})
    room.measure("duty", heating)
    run = simulate(room, until=50, warmup=10)
    assert run.final["T"] == 20
    assert run.measures["duty"] == approx(1 / 3)


def test_empty_buffer_passes_on_just_what_arrives(simulate):
    buffer = ha.Aggregate("buffer")
    level, served = buffer.state("level", 1), buffer.state("served", 0)
    service = Piecewise((2, level > 0), (0, True))
    buffer.flow({level: ha.t / 2 - service, served: service})
    run = simulate(buffer, until=6)
    assert list(run.at(3)[["level", "served"]]) == approx([0, 1 + 9 / 4])
    assert (run.final["level"], run.final["served"]) == approx((1, 9))


def test_state_slides_along_a_curved_surface(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 0), a.state("y", 1)
    a.flow({x: 1, y: -4 * sign(y - x**2)})
    run = simulate(a, until=3)
    assert run.at(1.5)["y"] == approx(1.5**2)
    assert run.final["y"] == approx(4 + 4)  # from x = 2 the parabola is too steep to follow


def test_jump_knocks_the_state_off_the_surface_and_it_returns(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: -2 * sign(x - sympy.sin(ha.t))})
    a.at(2, jump={x: x + 3})
    run = simulate(a, until=9)
    assert list(run.at([1.5, 3, 9])["x"]) == approx([math.sin(1.5), math.sin(2) + 1, math.sin(9)])


def test_separate_surfaces_slide_together(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 3), a.state("y", 1)
    a.flow({x: ha.t / 8 - sign(x), y: ha.t / 9 - sign(y)})
    run = simulate(a, until=10)
    assert (run.final["x"], run.final["y"]) == approx((1 / 4, 1 / 18))


def test_sliding_on_two_coupled_surfaces_is_an_error(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", 1), a.state("y", 0.5)
    a.flow({x: sign(y) / 2 - 2 * sign(x), y: sign(x) / 2 - 2 * sign(y)})
    with pytest.raises(ha.SimulationError, match="two switching surfaces") as caught:
        simulate(a, until=10)
    assert caught.value.time == approx(1 / 3 + (1 / 2) / (15 / 8))


def test_two_tanks_joined_by_an_orifice_level_out_and_stay(simulate):
    tanks = ha.Aggregate("tanks")
    x, y = tanks.state("x", 4), tanks.state("y", 0)
    flow = sympy.sign(x - y) * sympy.sqrt(abs(x - y)) / 2
    tanks.flow({x: -flow, y: flow})
    run = simulate(tanks, until=100)
    # The root of the difference falls from 2 at the rate 1/2.
    assert run.at(2).tolist() == approx([2.5, 1.5])
    assert dict(run.final) == approx({"x": 2, "y": 2})


def test_surface_is_one_however_it_is_spelt(simulate):
    heater = ha.Aggregate("heater")
    x, used = heater.state("x", 0), heater.state("used", 0)
    on = sympy.Piecewise((1, x / 2 < 0.5), (0, True))
    heater.flow({x: -sympy.sign(x - 1) - 0.5, used: on})
    # It reaches 1 at t = 2, and then needs the lower side three quarters of the time.
    assert simulate(heater, until=6).final["used"] == approx(2 + 0.75 * 4)


def test_buffers_in_tandem_both_rest_at_empty(simulate):
    line = ha.Aggregate("line")
    x, y, made = line.state("x", 1), line.state("y", 1), line.state("made", 0)
    first, second = (
        sympy.Piecewise((rate, level > 0), (0, True)) for rate, level in ((2, x), (3, y))
    )
    line.flow({x: 1 - first, y: first - second, made: second})
    assert dict(simulate(line, until=10).final) == approx({"x": 0, "y": 0, "made": 12})

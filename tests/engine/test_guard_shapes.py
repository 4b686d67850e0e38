"""Formulas whose series have gaps, kinks, cuts or cancellations hide no event and invent none."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.integrate import quad
from scipy.special import ellipk

import hybridagg as ha


def mover(start=0.0, speed=1.0):
    model = ha.Aggregate("mover")
    x = model.state("x", start)
    model.flow({x: speed})
    return model, x


def circle():
    model = ha.Aggregate("circle")
    x, y = model.state("x", 1), model.state("y", 0)
    model.flow({x: -y, y: x})
    return model, x, y


@pytest.mark.parametrize("spin", [0, 1e-8])
def test_wheel_that_starts_from_rest_passes_its_marks(simulate, spin):
    wheel = ha.Aggregate("wheel")
    angle, speed = wheel.state("angle", 0), wheel.state("speed", spin)
    wheel.flow({angle: speed, speed: 2})
    wheel.crossing(sympy.sin(angle) - 0.5, name="mark")
    expected = np.sqrt(np.array([1, 5, 13, 17]) * math.pi / 6)
    assert simulate(wheel, until=3).event_times("mark") == approx(expected, abs=1e-7)


def test_quadratic_flow_whose_last_terms_vanish_at_the_start(simulate):
    model = ha.Aggregate("model")
    x, v = model.state("x", 0), model.state("v", 0)
    model.flow({x: v, v: 1 - x**2})
    model.crossing(v, -1, name="turn")
    # v² = 2x - 2x³/3, which gives an elliptic integral up to x = √3.
    assert simulate(model, until=3).event_times("turn") == approx([3**0.25 * ellipk(0.5)])


def test_kinked_guards_switch_although_the_flow_does_not(simulate):
    model, x, _ = circle()
    model.crossing(abs(x) - 0.5, name="size")
    model.crossing(x * abs(x) + 0.25, name="square")
    run = simulate(model, until=6)
    assert run.event_times("size") == approx(np.array([1, 2, 4, 5]) * math.pi / 3)
    assert run.event_times("square") == approx(np.array([2, 4]) * math.pi / 3)


def test_bearing_wraps_at_half_a_turn(simulate):
    model, x, y = circle()
    model.crossing(sympy.atan2(y, x) - 1, 1, name="sighted")
    model.when(sympy.atan2(y, x) >= 3.5, stop=True)
    model.flow({model.state("sum", 0): sympy.atan2(y, x)})
    run = simulate(model, until=4 * math.pi + 2)
    assert run.event_times("sighted") == approx(1 + 2 * math.pi * np.arange(3))
    assert run.final["sum"] == approx(2)


@pytest.mark.parametrize(
    ("wave", "area"),
    [(lambda u: sympy.asin(sympy.sin(u)), 0), (lambda u: sympy.acos(sympy.cos(u)), math.pi**2)],
)
def test_triangle_wave_has_its_area(simulate, wave, area):
    model = ha.Aggregate("model")
    model.flow({model.state("sum", 0): wave(ha.t)})
    assert simulate(model, until=6 * math.pi + 1).final["sum"] == approx(3 * area + 0.5)


def test_chord_has_a_kink_at_every_turn(simulate):
    model, angle = mover(1)
    chord = sympy.sqrt(2 - 2 * sympy.cos(angle))
    model.crossing(chord - 1, name="unit")
    expected = np.array([1, 5, 7]) * math.pi / 3 - 1
    assert simulate(model, until=7).event_times("unit") == approx(expected)


def test_norm_passes_through_zero(simulate):
    model, x, _ = circle()
    other = model.state("other", 1)
    model.flow({other: -model.symbol("y")})
    model.crossing(sympy.sqrt(x**2 + other**2) - 1, name="unit")
    assert simulate(model, until=6).event_times("unit") == approx(np.arange(1, 8, 2) * math.pi / 4)


def test_root_of_a_state_that_changes_sign(simulate):
    model, x, _ = circle()
    model.flow({model.state("sum", 0): sympy.sqrt(abs(x))})
    quarter = math.sqrt(math.pi) * math.gamma(0.75) / math.gamma(1.25) / 2
    assert simulate(model, until=2 * math.pi).final["sum"] == approx(4 * quarter)


def test_high_power_of_a_sine_with_a_large_argument(simulate):
    model, angle = mover(1000 * math.pi)
    pulse = sympy.cos(angle) ** 8
    model.flow({model.state("sum", 0): pulse})
    model.crossing(pulse - 2**-8, 1, name="rise")
    run = simulate(model, until=3 * math.pi)
    assert run.event_times("rise") == approx(math.pi * (np.arange(3) + 2 / 3))
    assert run.final["sum"] == approx(quad(lambda u: math.cos(u) ** 8, 0, 3 * math.pi)[0])


@pytest.mark.parametrize("drag", [0, 1e-9])
@pytest.mark.parametrize(("miss", "hits"), [(1.1, 0), (0.9, 1)])
def test_flyby_from_far_away(simulate, drag, miss, hits):
    probe = ha.Aggregate("probe")
    x, v = probe.state("x", -1e7), probe.state("v", 7000)
    probe.flow({x: v, v: -drag * v})
    probe.when(x**2 + probe.parameter("miss", miss) ** 2 <= 1, stop=True, name="hit")
    run = simulate(probe, until=2000)
    assert run.counts["hit"] == hits
    assert not hits or run.final["x"] == approx(-math.sqrt(1 - miss**2), abs=1e-6)
    for speed in range(6000, 9000, 300):  # each gives other steps
        assert simulate(probe, until=2000, initial={"v": speed}).counts["hit"] == hits, speed


def test_close_roots_far_from_the_start(simulate):
    model, x = mover()
    model.crossing((x - 1000) * (x - 1000.01) * (x - 1000.02), name="root")
    assert simulate(model, 2000).event_times("root") == approx([1000, 1000.01, 1000.02], abs=1e-9)


def test_shallow_dip_in_a_step_that_could_be_very_long(simulate):
    stone = ha.Aggregate("stone")
    x, v, slow = stone.state("x", -2), stone.state("v", 0), stone.state("slow", 1)
    stone.flow({x: v, v: 1, slow: -1e-9 * slow})
    stone.crossing(x**2 - 0.01, name="edge")
    assert simulate(stone, until=5).event_times("edge") == approx(np.sqrt([3.8, 4.2]))


@pytest.mark.parametrize(("rate", "until"), [(50, 20), (3, 1000)])
def test_asymptote_is_not_reached_by_rounding(simulate, rate, until):
    model = ha.Aggregate("model")
    x, level = model.state("x", 0), model.parameter("level", 1)
    model.flow({x: model.parameter("rate", rate) * (level - x)})
    model.when(x >= level, stop=True)
    assert simulate(model, until).t_end == until


def test_decay_does_not_cross_zero_by_underflow(simulate):
    model = ha.Aggregate("model")
    x, y = model.state("x", 1), model.state("y", 0)
    model.flow({x: -50 * x, y: 50 * x - y})
    model.crossing(x, name="zero")
    assert simulate(model, until=24).counts["zero"] == 0


def test_fast_transient_late_in_a_run_dies_away(simulate):
    model = ha.Aggregate("model")
    x = model.state("x", 0)
    model.flow({x: -1e9 * x})
    model.at(1e6, jump={x: 1})
    model.crossing(x - 0.5, -1, name="half")
    assert simulate(model, until=1e6 + 1, max_record=1e7).counts["half"] == 1


def test_quantiser_follows_a_falling_input(simulate):
    model, x = mover(0.5, -1)
    shown = model.state("shown", 0)
    model.when(sympy.Ne(sympy.floor(x), shown), jump={shown: sympy.floor(x)}, name="tick")
    assert simulate(model, until=3).event_times("tick") == approx([0.5, 1.5, 2.5])


def test_extremes_of_a_norm_that_passes_through_zero(simulate):
    model, x = mover(1, -1)
    distance = sympy.sqrt(x**2 + 4 * (1 - ha.t) ** 2)
    model.measure("least", distance, "min")
    model.measure("most", distance, "max")
    expected = {"least": 0, "most": 2 * math.sqrt(5)}
    assert dict(simulate(model, until=3).measures) == approx(expected, abs=1e-7)


def test_reset_to_a_point_where_the_series_is_sparse(simulate):
    spring = ha.Aggregate("spring")
    x, v = spring.state("x", 1), spring.state("v", 0)
    spring.flow({x: v, v: -(x**3)})
    spring.at(2.8, jump={x: 0, v: 1})
    final = simulate(spring, until=6).final
    assert 2 * final["v"] ** 2 + final["x"] ** 4 == approx(2)


def test_many_events_along_a_series_that_ends(simulate):
    stone = ha.Aggregate("stone")
    x, v, mark = stone.state("x", 0), stone.state("v", 1), stone.state("mark", 0)
    stone.flow({x: v, v: 1 + stone.parameter("drag", 0) * sympy.sin(v)})
    stone.when(x >= mark + 0.1, jump={mark: x, v: 1}, name="step")
    assert simulate(stone, until=20).counts["step"] == int(20 / (math.sqrt(1.2) - 1))


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
def test_implicit_solvers_start_from_rest_with_a_variance(method):
    cart = ha.Aggregate("cart")
    x, v, push = cart.state("x", 0), cart.state("v", 0), cart.state("push", 0)
    cart.flow({x: v, v: push})
    cart.at(0.9, jump={push: 1})
    cart.measure("spread", v, "variance")
    run = ha.simulate(cart, until=1.8, method=method)
    assert run.final["x"] == approx(0.9**2 / 2)
    assert run.measures["spread"] == approx(0.9**2 * (1 / 6 - 1 / 16))

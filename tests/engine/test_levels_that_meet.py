"""Levels that are written differently, and are equal in a run, make one surface."""

import pytest
import sympy
from pytest import approx
from sympy import Heaviside, Piecewise, sign

import hybridagg as ha

SECOND_LEVELS = {
    "number": lambda model: 0.3,
    "parameter": lambda model: model.parameter("b", 0.3),
    "sum": lambda model: model.parameter("b", 0.1) + model.parameter("c", 0.2),
    "state": lambda model: model.state("b", 0.3),
}


def below(x, level):
    return Piecewise((1, x < level), (0, True))


@pytest.mark.parametrize("others", [(), (2, 3, 4)])
@pytest.mark.parametrize("kind", SECOND_LEVELS)
def test_switch_at_an_equal_level_is_blended(simulate, kind, others):
    """x reaches 0.3 at t = 0.7, and then spends a quarter of its time below."""
    model = ha.Aggregate("model")
    x, on = model.state("x", 1), model.state("on", 0)
    model.flow({x: 4 * below(x, model.parameter("a", 0.3)) - 1})
    model.flow({on: below(x, SECOND_LEVELS[kind](model)) + sum(1 - below(x, k) for k in others)})
    assert simulate(model, 2).final["on"] == approx(1.3 / 4)


def test_dead_band_may_have_no_width(simulate):
    """At 20 the heater makes up for a loss of 1 and for the cooler, which runs the rest."""
    room = ha.Aggregate("room")
    T, heat, band = room.state("T", 19), room.state("heat", 0), room.parameter("band", 0)
    heating, cooling = 3 * below(T, 20 - band), 5 * Heaviside(T - 20 - band)
    room.flow({T: heating - cooling - 1, heat: heating})
    assert simulate(room, 2.5).final["heat"] == approx(3 * 0.5 + 3 * (6 / 8) * 2)
    assert simulate(room, 2.5, parameters={"band": 0.5}).final["heat"] == approx(0.75 + 2.25)


@pytest.mark.parametrize("count", [2, 5])
def test_levels_meet_and_part_in_jumps(simulate, count):
    """x rests at 1. It is below the second level in full, then in part, then not at all."""
    model = ha.Aggregate("model")
    x, on, a, b = (model.state(*each) for each in dict(x=1, on=0, a=1, b=2).items())
    idle = sum(below(x, model.state(f"c{k}", -1 - k)) for k in range(count - 2))
    model.flow({x: 4 * below(x, a) - 1, on: below(x, b) + idle})
    model.at([1, 2], jump={b: b - 1})
    model.at(3, jump={a: 0})
    run = simulate(model, 6)
    assert list(run.at([1, 2, 3, 4, 6])["on"]) == approx([1, 1.25, 1.25, 1.25, 1.75])
    assert list(run.at([3, 3.5, 6])["x"]) == approx([1, 0.5, 0])


def test_two_brakes_hold_together_against_belts_of_one_speed(simulate):
    """The push t beats their 1 + 2 at t = 3."""
    model = ha.Aggregate("model")
    v, first, second = model.state("v", 1), model.parameter("u", 1), model.parameter("w", 1)
    model.flow({v: ha.t - sign(v - first) - 2 * sign(v - second)})
    assert list(simulate(model, 5).at([2.9, 5])["v"]) == approx([1, 3])


@pytest.mark.parametrize(
    "step", [sympy.floor, ha.table([0, 1, 2], [0, 1, 2], "step")], ids=["floor", "table"]
)
def test_step_is_blended_with_a_level_that_falls_on_it(simulate, step):
    model = ha.Aggregate("model")
    x, total = model.state("x", 1.5), model.state("total", 0)
    model.flow({x: 4 * below(x, model.parameter("a", 1)) - 1, total: step(x)})
    assert simulate(model, 2.5).final["total"] == approx(0.5 + 2 * 0.75)


def test_many_levels_that_jumps_move_are_each_met(simulate):
    """x rises at the number of levels above it, so it ends at the highest."""
    model = ha.Aggregate("model")
    x, levels = model.state("x", 0), [model.state(f"a{k}", 1 + k // 2) for k in range(20)]
    model.flow({x: sum(below(x, level) for level in levels)})
    model.at(5, jump={levels[0]: 11, levels[1]: 10.5})
    model.when(x >= 11, stop=True)
    assert simulate(model, 9).t_end == approx(5 + 0.5 / 2 + 0.5)


def test_derivative_follows_a_level_that_a_jump_has_set(compiled):
    model = ha.Aggregate("model")
    x, p = model.state("x", 0), model.parameter("p", 0.6)
    levels = [model.state(f"a{k}", 3 + k) for k in range(4)]
    model.flow({x: sum(below(x, level) for level in levels)})
    model.at(0.1, jump={levels[0]: p})  # from then on x(t) = p + 3 (t - p / 4)
    assert ha.sensitivity(model, 1, wrt=["p"], compiled=compiled).final.loc["x", "p"] == approx(
        0.25
    )


@pytest.mark.parametrize(
    "hidden", [lambda x, y: sympy.sin(x - 0.5) < 0, lambda x, y: sympy.sin(x * y - y / 2) < 0]
)
def test_spelling_that_hides_the_surface_is_refused_only_in_a_blend(simulate, hidden):
    model = ha.Aggregate("model")
    x, y, on = model.state("x", 1), model.state("y", 1), model.state("on", 0)
    model.flow({x: model.parameter("push", 4) * below(x, 0.5) - 1, y: 0.1})
    model.flow({on: Piecewise((1, hidden(x, y)), (0, True))})
    with pytest.raises(ha.SimulationError, match=r"t=0\.5 .* one comparison"):
        simulate(model, 2)
    assert simulate(model, 2, parameters={"push": 0.5}).final["on"] == approx(1.5)


@pytest.mark.parametrize(
    "holder", [lambda u, y: u * y, lambda u, y: u / y, lambda u, y: sympy.sin(u * y)]
)
def test_hidden_surface_is_refused_if_the_one_that_holds_reads_more_states(simulate, holder):
    model = ha.Aggregate("model")
    x, y, on = model.state("x", 1), model.state("y", 1), model.state("on", 0)
    model.flow({x: 4 * below(holder(x - 0.5, y), 0) - 1, y: 0.1, on: below(sympy.sin(x - 0.5), 0)})
    with pytest.raises(ha.SimulationError, match=r"t=0\.5 .* one comparison"):
        simulate(model, 2)


@pytest.mark.parametrize(
    "flat", [lambda u: u - sympy.sin(u), lambda u: 2 * sympy.sinh(u) - 2 * sympy.sin(u)]
)
def test_relay_on_a_difference_without_slope_lets_go_in_time(simulate, flat):
    """The push t beats the relay at t = 1."""
    model = ha.Aggregate("model")
    x, level = model.state("x", 2), model.parameter("level", 2)
    model.flow({x: ha.t - sign(flat(x - level))})
    assert simulate(model, 1.01).final["x"] - 2 == approx(0.01**2 / 2, rel=1e-6)


@pytest.mark.parametrize(
    "flat",
    [
        lambda u, one, none: one * u * abs(u) + none * u,
        lambda u, one, none: u * abs(u) ** one,
        lambda u, one, none: u * abs(u) - u**3 / 4,
        lambda u, one, none: u - one * sympy.sin(u),
        lambda u, one, none: sympy.Piecewise((u, none >= 0), (sign(u) * u**2, True)),
    ],
)
def test_relay_whose_slope_depends_on_parameters_lets_go_in_time(simulate, flat):
    model = ha.Aggregate("model")
    x, one, none = model.state("x", 0.1), model.parameter("one", 1), model.parameter("none", 0)
    model.flow({x: ha.t - sign(flat(x, one, none))})
    assert simulate(model, 1.01).final["x"] == approx(0.01**2 / 2, rel=1e-6)


def test_relay_that_only_a_run_makes_flat_lets_go_in_time(simulate):
    """It stops where u - sin(u) is lost in the error of u, which is about 2e-5."""
    model = ha.Aggregate("model")
    x, y = model.state("x", 1), model.state("y", 0)
    relay = sign(x - y - model.parameter("p", 0.5) * sympy.sin(x - y))
    model.flow({x: 1 + ha.t / 4 - relay, y: 1})
    assert simulate(model, 6, parameters={"p": 1}).final["x"] == approx(6.5, abs=1e-3)


def test_switch_of_another_shape_at_another_level_does_not_stop_the_sliding(simulate):
    model = ha.Aggregate("model")
    x, on = model.state("x", 1), model.state("on", 0)
    model.flow({x: 4 * below(x, 0.5) - 1, on: Heaviside(sympy.cos(x) - sympy.cos(0.75))})
    assert simulate(model, 2).final["on"] == approx(1.75)


def test_derivative_is_right_where_a_kink_brings_a_level_into_use(compiled):
    """x passes -0.5 - p at t = 0.5 + p + x(0), and there the rate of z rises by 2."""
    model = ha.Aggregate("model")
    x, z, p = model.state("x", 0.1), model.state("z", 0), model.parameter("p", 0.75)
    model.flow({x: -1 - model.parameter("k", 0) * Heaviside(x), z: sign(abs(x + 0.5) - p)})
    slopes = ha.sensitivity(model, 2, ["x", "p"], compiled=compiled).final
    assert list(slopes.loc["z"]) == approx([-2, -2])

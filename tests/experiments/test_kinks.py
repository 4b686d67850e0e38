"""A run without a derivative says so, and a fit finds its way off a plateau."""

import math

import numpy as np
import pytest
from pytest import approx
from sympy import Max, Piecewise, floor, sign, sqrt

import hybridagg as ha
from tests.generators import sensitivities as generated


@pytest.fixture
def a():
    return ha.Aggregate("a")


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_events_that_coincide_and_do_not_commute(a, unit, compiled):
    x = a.state("x", unit)
    a.at(a.parameter("p", 1), jump={x: x + unit})
    a.at(1, jump={x: 2 * x})
    with pytest.raises(ha.SimulationError, match="x has no derivative by 'p': it jumps") as caught:
        ha.sensitivity(a, 2, ["x", "p"], compiled=compiled)
    assert caught.value.run.final["x"] == 4 * unit
    assert ha.sensitivity(a, 2, "x", compiled=compiled).final.loc["x", "x"] == 2


def test_events_that_coincide_and_commute(a, compiled):
    x = a.state("x", 0)
    a.flow({x: -x})
    a.at(a.parameter("p", 1), jump={x: x + 1})
    a.at(a.parameter("q", 1), jump={x: x + 2})
    final = ha.sensitivity(a, 2, ["p", "q"], compiled=compiled).final
    assert final.loc["x"].tolist() == approx([1 / math.e, 2 / math.e])


def test_timeout_that_coincides_with_the_event_that_it_cancels(a, compiled):
    x = a.state("x", 0)
    a.modes("filling", "done")
    a.flow({x: a.parameter("k", 2) * (2 - x)}, mode="filling")
    a.after(math.log(2) / 2, mode="filling", goto="done")
    a.when(x >= 1, mode="filling", goto="done")
    with pytest.raises(ha.SimulationError, match="by 'k': it has a kink"):
        ha.sensitivity(a, 2, "k", compiled=compiled)


def test_event_that_waits_for_two_others_which_coincide(a, compiled):
    n = a.state("n", 0)
    a.at(a.parameter("p", 1), jump={n: n + 1}, name="first")
    a.at(1, jump={n: n + 1})
    a.when(n > 1, jump={n: 0}, name="both")
    found = ha.sensitivity(a, 2, "p", compiled=compiled)
    assert found.event_times("first")["p"].tolist() == [1]
    with pytest.raises(ha.SimulationError, match="the time of both has no derivative"):
        found.event_times("both")


def test_event_on_the_end_leaves_all_derivatives_but_the_final_ones(a, compiled):
    x = a.state("x", 0)
    a.every(a.parameter("p", 1), jump={x: x + ha.t}, name="tick")
    found = ha.sensitivity(a, 3, "p", compiled=compiled)
    assert found.event_times("tick")["p"].tolist() == [1, 2, 3]
    assert [found.at(3, side).loc["x", "p"] for side in ("left", "right")] == [3, 6]
    with pytest.raises(ha.SimulationError, match="falls on until"):
        found.final  # noqa: B018


def test_start_on_a_switch_that_is_passed(a, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: 1, y: sign(x)})
    with pytest.raises(ha.SimulationError, match="y has no derivative by 'x': it has a kink"):
        ha.sensitivity(a, 1, "x", compiled=compiled)


@pytest.mark.parametrize(("growth", "slope"), [(0, math.exp(-1)), (1, 0)])
def test_switch_whose_size_is_a_state_that_starts_at_zero(a, growth, slope, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: -x - y * sign(x), y: a.parameter("growth", growth)})
    assert ha.sensitivity(a, 1, "x", compiled=compiled).final.loc["x", "x"] == approx(slope)


@pytest.mark.parametrize(
    "shape", [sqrt, abs, floor, lambda x: sqrt(Max(x, 0)), lambda x: sqrt(x**2 + x**4)]
)
def test_jump_that_is_not_smooth_at_its_argument(a, shape, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.at(1, jump={y: a.parameter("k", 2) * (1 + shape(x))})
    with pytest.raises(ha.SimulationError, match="no derivative"):
        ha.sensitivity(a, 2, "x", compiled=compiled)
    assert ha.sensitivity(a, 2, "k", compiled=compiled).final.loc["y", "k"] == 1


def test_root_of_zero_in_a_jump_whose_factor_is_zero_too(a, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.at(1, jump={y: x * sqrt(abs(x)) + x * sqrt(x**2 + y**2)})
    assert ha.sensitivity(a, 2, "x", compiled=compiled).final.loc["y", "x"] == 0


def test_fixed_point_at_the_zero_of_a_root_is_not_called_stable(a, compiled):
    x = a.state("x", 0)
    a.every(1, jump={x: sqrt(x)}, name="year")
    with pytest.raises(ha.SimulationError, match="zero of a root"):
        ha.periodic_orbit(a, "year", compiled=compiled)


def test_chaos_is_no_kink(a, compiled):
    x = a.state("x", 0.3)
    a.every(1, jump={x: 4 * x * (1 - x)})
    angle = math.asin(math.sqrt(0.3))  # x = sin²(2ⁿ angle)
    slope = 2**25 * math.sin(2**26 * angle) / math.sin(2 * angle)
    assert ha.sensitivity(a, 25.5, "x", compiled=compiled).final.loc["x", "x"] == approx(slope)


@pytest.mark.parametrize("guess", [3.5, 100, 1e5])
def test_fit_of_a_threshold_that_the_guess_never_reaches(a, guess, compiled):
    x, top = a.state("x", 0), a.parameter("top", 1, positive=True)
    a.flow({x: Piecewise((1, x < top), (0, True))})
    data = {"t": [1, 2, 3], "x": [1, 2, 2.9]}
    assert ha.fit(a, data, {"top": guess}, compiled=compiled).values["top"] == approx(2.9)


@pytest.mark.parametrize(("power", "guess"), [(1, 40), (1, 900), (2, 0)])
def test_fit_of_a_rate_whose_guess_has_no_slope(a, power, guess, compiled):
    x = a.state("x", 1)
    a.flow({x: a.parameter("k", 1) ** power * (2 - x)})
    data = {"t": [1, 2, 3], "x": 2 - np.exp(-(0.5**power) * np.arange(1, 4))}
    assert abs(ha.fit(a, data, {"k": guess}, compiled=compiled).values["k"]) == approx(0.5)


def test_fit_of_a_time_that_the_guess_puts_after_the_data(a, compiled):
    x = a.state("x", 0)
    a.modes("shut", "open")
    a.flow({x: a.parameter("k", 1)}, mode="open")
    a.at(a.parameter("lag", 1), goto="open")
    data = {"t": [1, 2, 3, 4], "x": [0, 1, 3, 5]}
    found = ha.fit(a, data, {"lag": 9, "k": 1}, compiled=compiled)
    assert found.values.tolist() == approx([1.5, 2])


def test_start_along_a_tangent_to_a_switch(a, compiled):
    x, y, z = a.state("x", 0), a.state("y", 1), a.state("z", 0)
    a.flow({x: y, y: -x, z: sign(y - 1)})  # from x < 0, y is above 1 for the time -2x
    with pytest.raises(ha.SimulationError, match="z has no derivative by 'x'"):
        ha.sensitivity(a, 1, "x", compiled=compiled)


def test_slope_that_is_all_rounding_is_no_kink(compiled):
    generated.check(5242, compiled)


def test_kink_that_soon_heals_spoils_only_the_early_derivatives(a, compiled):
    x = a.state("x", 0)
    a.at(0, jump={x: abs(a.parameter("p", 0))})
    a.flow({x: 1 - x})
    a.at(0.008, jump={x: 0})
    found = ha.sensitivity(a, 1, "p", compiled=compiled)
    assert found.final["p"]["x"] == 0
    with pytest.raises(ha.SimulationError, match="x has no derivative by 'p'"):
        found.at(0.004)

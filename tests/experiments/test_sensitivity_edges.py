"""Derivatives where switches idle, runs start on a surface, and roots reach zero."""

import math

import pytest
import sympy
from pytest import approx
from sympy import Max, Min, Piecewise, sign, sqrt

import hybridagg as ha


@pytest.fixture
def a():
    return ha.Aggregate("a")


@pytest.mark.parametrize("k", [0, 1e-15, 1e-10])
def test_switch_that_could_slide_but_is_idle(a, k, compiled):
    x, y, p = a.state("x", 0), a.state("y", 1), a.parameter("p", 0.5)
    a.flow({x: 1 + sign(y - p) / 3, y: -y - a.parameter("k", 0) * sign(y - p)})
    options = {"compiled": compiled, "parameters": {"k": k}}
    assert ha.sensitivity(a, 1, "p", **options).final.loc["x", "p"] == approx(-4 / 3)
    data = {"t": [1], "x": [2 / 3 - 2 / 3 * math.log(0.6)]}
    assert ha.fit(a, data, {"p": 0.5}, compiled=compiled).values["p"] == approx(0.6)


def test_start_on_a_sliding_surface_is_forgotten(a, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: -sign(x), y: x})
    assert ha.sensitivity(a, 1, "x", compiled=compiled).final["x"].tolist() == [0, 0]


def test_event_at_the_start_reads_the_state_before_it_slides(a, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: -sign(x)})
    a.at(0, jump={y: 3 * x})
    assert ha.sensitivity(a, 1, "x", compiled=compiled).final["x"].tolist() == [0, 3]


@pytest.mark.parametrize(
    ("until", "slopes"),
    [(0.5, [-0.5, 1, 0.5, 0]), (2, [0, 0.5, 0, 0.5]), (4, [0, 0, 0, 0])],
    ids=["apart", "together", "at rest"],
)
def test_stacked_blocks_slide_on_two_surfaces(a, until, slopes, compiled):
    u, v, k = a.state("u", 3), a.state("v", 0), a.parameter("k", 2)
    a.flow({u: -k * sign(u - v), v: k * sign(u - v) - sign(v)})
    final = ha.sensitivity(a, until, ["k", "u"], compiled=compiled).final
    assert final.to_numpy().ravel() == approx(slopes, abs=1e-9)


def test_derivative_that_is_all_rounding_does_not_slow_the_run(a, compiled):
    x, y, z = a.state("x", 0.191), a.state("y", 0.382), a.state("z", 0)
    a.flow({x: y - a.parameter("k", 3.697) * sign(x + y / 2 - 0.382), y: -x})
    a.flow({z: sign(abs(x - 0.145) - 0.191)})
    found = ha.sensitivity(a, 2.3, "k", compiled=compiled, max_record=3e5)
    assert found.final["k"].tolist() == approx([0, 0, 0], abs=1e-9)


@pytest.mark.parametrize("by_jump", [False, True])
def test_blocks_that_stick_at_once_share_their_momentum(a, by_jump, compiled):
    u, v, p = a.state("u", 0), a.state("v", 0), a.parameter("p", 0)
    a.flow({u: -3 * sign(u - v), v: sign(u - v)})
    if by_jump:
        a.at(0.5, jump={u: u + p})
    final = ha.sensitivity(a, 1, "p" if by_jump else "u", compiled=compiled).final
    assert final.to_numpy().ravel() == approx([0.25, 0.25])


def test_comparison_that_does_not_decide_does_not_move_the_event(a, compiled):
    x, y = a.state("x", 0), a.state("y", -1)
    a.modes("moving", "still")
    a.flow({x: -1, y: 1}, mode="moving")
    a.when((x <= 0) | (y <= 0), mode="moving", goto="still")
    assert ha.sensitivity(a, 1, "x", compiled=compiled).final["x"].tolist() == [1, 0]


def test_ball_that_starts_on_the_floor_is_lifted_off_it(ball, compiled):
    found = ha.sensitivity(ball, 0.1, "h", initial={"h": 0, "v": -4}, compiled=compiled)
    assert found.event_times("bounce")["h"].tolist() == approx([0.25])


def test_event_follows_its_cause_and_not_another_at_the_same_time(a, compiled):
    n, m = a.state("n", 0), a.state("m", 0)
    a.at(a.parameter("p", 1), jump={n: 1})
    a.at(1, jump={m: 1})
    a.when(n > 0, jump={n: 0}, name="follow")
    found = ha.sensitivity(a, 2, "p", compiled=compiled)
    assert found.event_times("follow")["p"].tolist() == [1]


def test_like_switches_at_one_time_keep_their_own_derivatives(a, compiled):
    x, y = a.state("x", 1), a.state("y", 1)
    a.flow({x: -2 - sign(x), y: -2 - sign(y)})
    final = ha.sensitivity(a, 1, ["x", "y"], compiled=compiled).final
    assert final.to_numpy().ravel() == approx([1 / 3, 0, 0, 1 / 3])


def test_guard_that_comes_to_rest_at_a_kink(a, compiled):
    x = a.state("x", 1)
    a.flow({x: -a.parameter("k", 2)})
    a.when(Max(x, 0) <= 0, stop=True, name="gone")
    found = ha.sensitivity(a, 1, "k", compiled=compiled)
    assert found.event_times("gone")["k"].tolist() == approx([-0.25])


def test_jump_out_of_a_branch_does_not_evaluate_it(a, compiled):
    x, d = a.state("x", 0), a.state("d", 200)
    a.flow({x: Piecewise((100 / d, d > 100), (1, True)), d: -1})
    a.at(a.parameter("p", 1), jump={d: 0})
    assert ha.sensitivity(a, 2, "p", compiled=compiled).final.loc["x", "p"] == approx(100 / 199 - 1)


def test_measure_that_grazes_a_switch_changes_nothing(a, compiled):
    h, v = a.state("h", 0), a.state("v", 2)
    a.flow({h: v, v: -2})
    a.measure("top", h, "max")
    a.measure("high", h >= 1, "mean")
    a.measure("least", Min(v**3, 1), "min")
    assert ha.sensitivity(a, 3, "v", compiled=compiled).final["v"].tolist() == approx([3, 1])


def test_touch_that_no_parameter_moves_is_no_fault(a, compiled):
    h, v, x = a.state("h", 0), a.state("v", 2), a.state("x", 0)
    a.flow({h: v, v: -2})
    a.when(h >= 1, jump={x: a.parameter("p", 3) ** 2})
    assert ha.sensitivity(a, 3, "p", compiled=compiled).final.loc["x", "p"] == 6


def test_drag_on_a_body_that_starts_at_rest(a, compiled):
    u, v, c = a.state("u", 0), a.state("v", 0), a.parameter("c", 1)
    a.flow({u: -c * sqrt(u**2 + v**2) * u, v: 1 - c * sqrt(u**2 + v**2) * v})
    slope = 1 / math.cosh(2) ** 2 - math.tanh(2) / 2  # v = tanh(√c t) / √c
    assert ha.sensitivity(a, 2, "c", compiled=compiled).final["c"].tolist() == approx([0, slope])


@pytest.mark.parametrize("ending", ["stop", "mode", "Piecewise", "Max"])
def test_tank_that_runs_dry(a, ending, compiled):
    h, wet, k = a.state("h", 4), a.state("wet", 0), a.parameter("k", 0.7)
    a.modes("draining", "dry")
    rate = {"Piecewise": Piecewise((sqrt(h), h > 0), (0, True)), "Max": sqrt(Max(h, 0))}
    a.flow({h: -k * rate.get(ending, sqrt(h)), wet: Piecewise((1, h > 0), (0, True))}, "draining")
    if ending not in rate:
        a.when(h <= 0, mode="draining", goto="dry", stop=ending == "stop")
    final = ha.sensitivity(a, 10, ["k", "h"], compiled=compiled).final
    assert final.loc["h"].tolist() == approx([0, 0], abs=1e-7)
    assert final.loc["wet"].tolist() == approx([-4 / 0.49, 0.5 / 0.7], rel=1e-5)  # 2 √h / k


def test_pumped_tank_stops_where_its_flow_ends(a, compiled):
    h, q = a.state("h", 1), a.parameter("q", 1)
    a.flow({h: -q - sqrt(h)})
    a.when(h <= 0, stop=True, name="dry")
    found = ha.sensitivity(a, 2, "q", compiled=compiled)  # it lasts 2 - 2 q log(1 + 1 / q)
    assert found.event_times("dry")["q"].tolist() == approx([1 - 2 * math.log(2)], rel=1e-5)


@pytest.mark.parametrize("root", [sqrt, lambda h: sign(h) * sqrt(abs(h))])
def test_drop_in_an_empty_tank_runs_out_at_once(a, root, compiled):
    h, below, k = a.state("h", 0), a.state("below", 0), a.parameter("k", 1)
    a.flow({h: -k * root(h), below: 2 * root(h)})
    assert ha.sensitivity(a, 1, "h", compiled=compiled).final["h"].tolist() == [0, 2]
    with pytest.raises(ha.SimulationError, match="zero of a root"):
        ha.sensitivity(a, 1, "h", parameters={"k": 0}, compiled=compiled)


@pytest.mark.parametrize("n", [0.5, 2.5])
def test_exponent_whose_base_starts_at_zero(a, n, compiled):
    x, y, power = a.state("x", 0), a.state("y", 0), a.parameter("n", n)
    a.flow({x: a.parameter("k", 1), y: x**power})
    final = ha.sensitivity(a, 1, ["n", "k"], compiled=compiled).final
    assert final.loc["y"].tolist() == approx([-1 / (n + 1) ** 2, n / (n + 1)])


def test_derivatives_at_several_times(decay):
    table = ha.sensitivity(decay, 2, ["k", "x"]).at([1, 2])
    assert table.index.tolist() == [(1, "x"), (1, "n"), (2, "x"), (2, "n")]
    assert table.loc[2, "x"].tolist() == approx([-4 * math.exp(-2), math.exp(-2)])


@pytest.mark.parametrize("unit", [1e-18, 1, 1e18])
def test_python_function_in_any_unit(a, unit):
    x = a.state("x", unit)
    a.flow({x: ha.function(lambda x: -unit * (x / unit) ** 3)(x)})
    assert ha.sensitivity(a, 1, "x").final.loc["x", "x"] == approx(3**-1.5, rel=1e-5)


@pytest.mark.parametrize(("value", "offset", "unit"), [(1, 1e13, 1), (0, 0, 1e-12), (0, 1, 1e12)])
def test_override_in_any_unit(a, value, offset, unit):
    a.flow({a.state("x", 0): a.parameter("k", 1)})
    scheme = ha.Scheme("scheme")
    scheme.add(a, "a", k=offset + sympy.sin(scheme.parameter("p", value) / unit))
    slope = ha.sensitivity(scheme, 1, "p").final.loc["a.x", "p"]
    assert slope * unit == approx(math.cos(value))


def test_sliding_through_the_origin_from_just_beside_the_surface(a, compiled):
    x, y, z = a.state("x", -0.2739999556668), a.state("y", -0.274), a.state("z", 0)
    p = a.parameter("p", 0.8890000675746673)
    a.flow({x: 1.315 - x - 1.38 * sign(x - y), y: p - y * sqrt(x**2 + y**2)})
    a.flow({z: Piecewise((x + y, y > p), (p, True))})
    found = ha.sensitivity(a, 0.9, ["p", "x"], compiled=compiled, max_record=4e5)
    assert found.final.loc["z"].tolist() == approx([0.9, 0])


def test_release_from_sliding_along_a_tangent(a, compiled):
    x, y = a.state("x", 0), a.state("y", 0)
    a.flow({x: sympy.cos(a.parameter("w", 2) * ha.t) - 3 * sympy.Heaviside(x), y: -x})
    slope = math.cos(2) / 2 + (1 - math.sin(2)) / 4  # x = (sin wt - 1) / w
    assert ha.sensitivity(a, 1, "w", compiled=compiled).final.loc["x", "w"] == approx(slope)

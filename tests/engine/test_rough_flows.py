"""Flows that begin at a pole or with a fast transient, run dry, or hide a kink or a pulse."""

import itertools
import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.integrate import DOP853, quad, solve_ivp
from scipy.optimize import brentq

import hybridagg as ha
from tests.generators import equivalence


def test_flow_starts_from_an_integrable_pole(simulate):
    a = ha.Aggregate("a")
    k, g, q = a.parameter("k", 0.7), a.state("g", 1), a.state("q", 0)
    a.flow({g: -k * ha.t ** (k - 1) * g, q: sympy.log(ha.t)})
    for shape in (0.7, 0.15):
        final = simulate(a, until=1, parameters={"k": shape}).final
        assert [final["g"], final["q"]] == approx([1 / math.e, -1], rel=1e-7)


def test_pole_without_an_integral_is_an_error(simulate):
    a = ha.Aggregate("a")
    a.flow({a.state("q", 0): 1 / ha.t})
    with pytest.raises(ha.SimulationError, match=r"rate of 'q' has no finite value.* 1/t"):
        simulate(a, until=1)


@pytest.mark.parametrize("age", ["state", "difference"])
def test_pole_comes_again_with_each_event(simulate, age):
    a = ha.Aggregate("a")
    q, clock = a.state("q", 0), a.state("clock", 0)
    since = clock if age == "state" else (ha.t - clock) / 3
    a.flow({q: 0.2 * since**-0.8, clock: 1 / 3 if age == "state" else 0})
    a.every(3, jump={clock: 0 if age == "state" else ha.t})
    assert simulate(a, until=6).final["q"] == approx(6, rel=1e-7)


def test_pole_begins_at_a_switch(simulate):
    a = ha.Aggregate("a")
    a.flow(
        {a.state("q", 0): sympy.Piecewise((0.25 * (ha.t - 0.3) ** -0.75, ha.t > 0.3), (0, True))}
    )
    assert simulate(a, until=1.3).final["q"] == approx(1, rel=1e-7)


def test_hazard_with_a_pole_gives_weibull_times(simulate):
    def first_times(rate):
        a = ha.Aggregate("a")
        last = a.state("last", 0)
        a.at_rate(rate(ha.t - last, a.parameter("k", 0.5)), jump={last: ha.t}, name="fail")
        return np.diff(simulate(a, until=12, seed=3).event_times("fail"), prepend=0)[:2]

    thresholds = first_times(lambda age, k: 1)
    assert first_times(lambda age, k: 0.5 / sympy.sqrt(age)) == approx(thresholds**2, rel=1e-6)
    assert first_times(lambda age, k: k * age ** (k - 1) + k / 1e12) == approx(thresholds**2)


def test_state_that_runs_dry_under_a_root_rests(simulate):
    a = ha.Aggregate("a")
    c, h, outlet = a.state("c", 4), a.state("h", 10), a.parameter("outlet", 1)
    a.flow({c: -sympy.sqrt(c) / (1 + sympy.sqrt(c)), h: -sympy.sqrt(h - outlet)})
    run = simulate(a, until=10)
    assert (run.final["c"], run.final["h"]) == (0, approx(1, rel=1e-14))
    assert run.at(5)["c"] == approx(1)
    assert run.at(7.99)["c"] > 0 == run.at(8.01)["c"]


@pytest.mark.parametrize("by", ["event", "switch"])
def test_diode_follows_a_step_at_any_time(simulate, by):
    a = ha.Aggregate("a")
    v, u = a.state("v", 0), a.state("u", 0)
    a.at(0.01, jump={u: 5})
    source = u if by == "event" else 5 * sympy.Heaviside(ha.t - 0.01)
    a.flow({v: 1e-8 * (sympy.exp((source - v) / 0.026) - 1) - 10 * v})
    assert simulate(a, until=0.2).final["v"] == approx(4.422541, abs=1e-6)


@pytest.mark.parametrize(("start", "method"), [(50, "auto"), (0.37, "RK45"), (80, "Radau")])
def test_pulse_in_a_python_function_is_found(simulate, start, method):
    a = ha.Aggregate("a")
    pulse = ha.function(lambda t: float(start < t < 1.01 * start))
    a.flow({a.state("x", 0): pulse(ha.t)})
    assert simulate(a, until=100, method=method).final["x"] == approx(0.01 * start, rel=1e-6)


def test_pulse_in_a_python_function_fires_its_guard(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: 1})
    a.when(ha.function(lambda x: float(50 < x < 50.5))(x) > 0.5, stop=True)
    assert simulate(a, until=100).t_end == approx(50)


def test_step_is_not_accepted_where_its_estimate_is_blind_to_a_kink(simulate):
    """The first step is 1 long, and at these places of the kink its estimated error is 0."""

    def estimate(place):
        return DOP853.E5 @ abs(np.append(DOP853.C, 1) - place)

    gaps = itertools.pairwise(np.linspace(0.01, 0.99, 50))
    places = [brentq(estimate, *gap) for gap in gaps if estimate(gap[0]) * estimate(gap[1]) < 0]
    assert places
    a = ha.Aggregate("a")
    u = ha.t - a.parameter("place", 0.5)
    a.flow({a.state("q", 1): sympy.sqrt(u**2 + a.parameter("slope", 0) * u**2) / 10})
    for place in places:
        run = simulate(a, until=1, parameters={"place": place})
        assert run.final["q"] == approx(1 + (place**2 + (1 - place) ** 2) / 20, rel=1e-7)


@pytest.mark.parametrize("method", ["LSODA", "BDF"])
def test_multistep_methods_follow_a_decay_and_stay_short_of_an_asymptote(simulate, method):
    a = ha.Aggregate("a")
    goal, level, x = a.parameter("goal", 0), a.parameter("level", 1e-30), a.state("x", 1)
    a.flow({x: goal - x})
    a.when(x <= level, stop=True)
    assert simulate(a, until=100, method=method).t_end == approx(30 * math.log(10), rel=1e-6)
    for goal in (-1, 0.3):
        run = simulate(a, until=100, method=method, parameters={"goal": goal, "level": goal})
        assert run.status == "finished"


def test_state_leaves_its_boundary_at_a_pole(simulate):
    a = ha.Aggregate("a")
    q = a.state("q", 0)
    a.flow({q: 1 / sympy.sqrt(ha.t)})
    a.when((q < 0) | (q >= 1), stop=True)
    assert simulate(a, until=1).t_end == approx(0.25)


def test_extreme_of_a_state_that_starts_from_a_pole(simulate):
    a = ha.Aggregate("a")
    q = a.state("q", 0)
    a.flow({q: 1 / sympy.sqrt(ha.t) - 1})
    a.measure("top", q, "max")
    assert simulate(a, until=3).measures["top"] == approx(1)


@pytest.mark.parametrize("seed", [62, 123, 162, 164, 239, 5077])
def test_measures_and_switches_beside_poles_and_states_at_zero(seed):
    equivalence.check(seed)


@pytest.mark.parametrize("method", ["auto", "Radau"])
def test_switches_go_on_from_an_edge_at_which_the_solver_stalls(simulate, method):
    a = ha.Aggregate("a")
    x, edge = a.state("x", 1), 2 - 2 * math.log(2)
    a.flow({x: -1 - ha.function(math.sqrt)(sympy.Max(x, 0))})
    a.flow({a.state("y", 0): sympy.Min(x, 0), a.state("z", 0): sympy.Min(edge - ha.t, 0)})
    final, area = simulate(a, until=4, method=method).final, -((4 - edge) ** 2) / 2
    assert [final["x"], final["y"], final["z"]] == approx([edge - 4, area, area], rel=1e-7)


LINES = {
    # The number of tanks, the level of their outlets, the inflow, and whether the root is clipped.
    "short": (3, 0, 1, True),
    "long": (14, 0, 1, True),
    "bare": (6, 0, 1, False),
    "raised outlets": (6, 1, 1, True),
    "opened later": (6, 0, sympy.Heaviside(ha.t - 1), True),
    "opened smoothly": (3, 0, ha.t**2, True),
}


@pytest.mark.parametrize("name", LINES)
def test_line_of_empty_tanks_fills_under_roots(simulate, name):
    count, outlet, inflow, is_clipped = LINES[name]
    a = ha.Aggregate("a")
    levels = [a.state(f"x{i}", outlet) for i in range(count)]
    heads = [sympy.Max(x - outlet, 0) if is_clipped else x for x in levels]
    flows = [inflow, *map(sympy.sqrt, heads)]
    a.flow({x: flows[i] - flows[i + 1] for i, x in enumerate(levels)})
    supply = sympy.lambdify(ha.t, inflow)

    def rates(t, y):
        return -np.diff(np.sqrt(np.maximum(y, 0)), prepend=supply(t))

    right = solve_ivp(rates, (0, 3), [0] * count, rtol=1e-9, atol=1e-12).y[:, -1]
    assert list(simulate(a, until=3).final.values()) == approx(right + outlet, rel=1e-6)


@pytest.mark.parametrize(
    ("rate", "start", "end"),
    [(lambda x: 1 / x, 0, 2), (lambda x: x**-2, 0, 6 ** (1 / 3)), (lambda x: 1 / (x - 1), 1, 3)],
    ids=["oxide", "sphere", "shifted"],
)
def test_state_leaves_a_pole_of_its_own_rate(simulate, rate, start, end):
    a = ha.Aggregate("a")
    x = a.state("x", start)
    a.flow({x: rate(x)})
    assert simulate(a, until=2).final["x"] == approx(end, rel=1e-8)


def test_pole_that_no_motion_leaves_is_an_error(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: -1 / x})
    with pytest.raises(ha.SimulationError, match=r"rate of 'x' has no finite value.* x = 0"):
        simulate(a, until=1)


@pytest.mark.parametrize(
    ("rate", "area"),
    [((1 - ha.t) ** -0.5, 2), (sympy.log(1 - ha.t), -1), (sympy.sqrt(1 - ha.t**2), math.pi / 4)],
    ids=str,
)
def test_flow_may_end_just_as_the_run_does(simulate, rate, area):
    a = ha.Aggregate("a")
    a.flow({a.state("q", 0): rate})
    assert simulate(a, until=1).final["q"] == approx(area, rel=1e-7)
    with pytest.raises(ha.SimulationError, match="rate of 'q'"):
        simulate(a, until=1.001)


def test_pole_without_an_integral_at_the_end_of_the_run_is_an_error(simulate):
    a = ha.Aggregate("a")
    a.flow({a.state("q", 0): 1 / (1 - ha.t)})
    with pytest.raises(ha.SimulationError, match=r"rate of 'q' .* 1/\(1 - t\)"):
        simulate(a, until=1)


@pytest.mark.parametrize("count", [1, 5])
def test_guard_at_the_asymptote_of_a_stiff_flow_does_not_hold_back_the_steps(simulate, count):
    a = ha.Aggregate("a")
    states = [a.state(f"x{i}", 0) for i in range(count)]
    a.flow({x: 1e9 * (1 - x) for x in states})
    a.when(states[0] >= 1, stop=True)
    assert simulate(a, until=100, max_record=1e6).status == "finished"


def test_pulse_in_a_python_function_of_a_state_is_passed(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: 2, a.state("q", 0): ha.function(lambda x: float(60 < x < 61))(x)})
    assert simulate(a, until=100, max_record=1e6).final["q"] == approx(0.5, rel=1e-6)


@pytest.mark.parametrize(("pole", "area"), [(lambda u: u**-0.5, 4), (sympy.log, -2)])
def test_state_passes_through_an_integrable_pole(simulate, pole, area):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({a.state("q", 0): pole(abs(x - 1)), x: 1})
    final = simulate(a, until=2).final
    assert (final["q"], final["x"]) == (approx(area, rel=1e-7), approx(2, rel=1e-12))


def test_members_of_a_large_group_begin_at_poles(simulate):
    a = ha.Aggregate("a")
    q, age = a.state("q", 0), ha.t - a.parameter("begins", 0)
    a.flow({q: sympy.Piecewise((age**-0.6, age > 0), (0, True))})
    a.flow({a.state("sum", 0): a.input("in", continuous=True)})
    a.output("out", value=q)
    begins, ring = [0, 0.3, 0.3] * 4, ha.Scheme("ring")
    members = ring.add_many(a, 12, "a", begins=begins)
    ring.connect_many(members["out"], members["in"], range(12), [*range(1, 12), 0])
    final = simulate(ring, until=2).final
    areas = [(2 - each) ** 0.4 / 0.4 for each in begins]
    assert [final[f"a[{k}].q"] for k in range(12)] == approx(areas, rel=1e-7)


def test_rate_limiter_lets_go_of_its_input_in_time(simulate):
    a = ha.Aggregate("a")
    y = a.state("y", 0)
    a.flow({y: sympy.Max(-0.5, sympy.Min(0.5, 1e6 * (sympy.sin(ha.t) - y)))})
    leaves = 2 * math.pi / 3
    expected = math.sin(leaves) + 0.5e-6 - (4 - leaves) / 2
    assert simulate(a, until=4).final["y"] == approx(expected, abs=1e-7)


def test_factor_cancels_the_pole_of_a_branch(simulate):
    a = ha.Aggregate("pipe")
    q = a.state("q", 0)
    friction = sympy.Piecewise((2 / abs(q), abs(q) < 1), (2 / abs(q) ** 0.25, True))
    a.flow({q: 1 - friction * q * abs(q)})
    assert simulate(a, until=1).final["q"] == approx((1 - math.exp(-2)) / 2)


def test_gate_guards_its_factors_in_a_jump(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", -1)
    a.at(1, jump={x: 5 + sympy.Heaviside(x - 1) * sympy.log(x)})
    assert simulate(a, until=1).final["x"] == 5


@pytest.mark.parametrize("unit", [1, 1e-18])
def test_python_function_has_its_slope_in_any_unit(compiled, unit):
    a = ha.Aggregate("a")
    x, k = a.state("x", 0), a.parameter("k", 0)
    pull = ha.function(lambda x, k, t: unit * math.sinh(math.cos(t) + (k - x) / unit))
    a.flow({x: 1e6 * pull(x, k, ha.t)})
    assert ha.simulate(a, 1, compiled=compiled).final["x"] / unit == approx(math.cos(1), rel=1e-5)
    b = ha.Aggregate("b")
    b.flow({b.state("x", 0): ha.function(lambda k: math.exp(k / unit))(b.parameter("k", 0))})
    slope = ha.sensitivity(b, 1, "k", compiled=compiled).final.loc["x", "k"]
    assert slope * unit == approx(1, rel=1e-6)


def test_extremes_of_formulas_whose_slopes_have_poles(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", -1)
    a.flow({x: 1})
    head = 1 - x**2 / 0.64
    a.measure("weir", sympy.Min(2, sympy.sqrt(sympy.Max(head, 0))) - x, "max")
    a.measure("onset", sympy.Piecewise((sympy.exp(-1 / x - x), x > 0), (0, True)), "max")
    a.measure("entropy", x * sympy.log(abs(x)), "min")
    found = simulate(a, until=2).measures
    assert [*found.values()] == approx([math.sqrt(1.64), math.exp(-2), -1 / math.e])


def test_switches_on_arguments_that_are_singular_where_they_switch(simulate):
    a = ha.Aggregate("a")
    u, root = ha.t - 0.77, sympy.Max(sympy.sin(ha.t - 1), 0) ** 0.3
    a.flow({a.state("logarithm", 0): sympy.sign(u * sympy.log(abs(u)))})
    a.flow({a.state("nested", 0): sympy.Max(sympy.asin(sympy.sin(3 * root)), root)})

    def nested(t):
        root = math.sin(t) ** 0.3
        return max(math.asin(math.sin(3 * root)), root)

    kinks = [math.asin((math.pi / n) ** (1 / 0.3)) for n in (6, 4)]
    expected = [0, quad(nested, 0, 1, points=kinks)[0]]
    assert simulate(a, until=2).at(2).tolist() == approx(expected, abs=1e-7)


def test_bump_ends_at_the_pole_of_its_exponent(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", -2)
    bump = sympy.Piecewise((sympy.exp(-1 / (1 - x**2)), abs(x) < 1), (0, True))
    a.flow({x: 1, a.state("q", 0): bump})
    expected = quad(lambda x: math.exp(-1 / (1 - x**2)), -1, 1)[0]
    assert simulate(a, until=4).final["q"] == approx(expected)


def test_angle_of_a_point_that_passes_the_origin_along_the_axis(simulate):
    a = ha.Aggregate("a")
    x, y = a.state("x", -1), a.state("y", 0)
    a.flow({x: 1, y: 0})
    a.measure("greatest", sympy.atan2(y, x), "max")
    try:
        assert simulate(a, until=2).measures["greatest"] == approx(math.pi)
    except ha.SimulationError as error:  # its slope has no value there
        assert "at x = 0, y = 0" in str(error)


def test_power_less_one_keeps_its_digits_where_its_base_is_a_level(simulate):
    """Jander's law of diffusion into a grain starts at a pole."""
    a = ha.Aggregate("a")
    x, w = a.state("x", 0), a.state("w", 1e-12)
    a.flow({x: 1.5 * (1 - x) ** (2 / 3) / (1 - (1 - x) ** (1 / 3)), w: -w})
    a.flow({a.state("root", 0): 1 - sympy.sqrt(1 - w)})
    a.flow({a.state("sag", 0): sympy.cosh(w) - 1})
    expected = [
        1 - (1 - math.sqrt(0.5)) ** 3,
        -1e-12 * math.expm1(-0.5) / 2,
        -1e-24 * math.expm1(-1) / 4,
    ]
    final = simulate(a, until=0.5).final
    assert [final[name] for name in ("x", "root", "sag")] == approx(expected, rel=1e-6, abs=0)


KINKED_LAWS = {
    "field emission": lambda u, m: u**2 * m.exp(-3 / abs(u)),
    "yield stress": lambda u, m: (1 - m.exp(-2.5 * abs(u))) / abs(u),
    "capacity of a band": lambda u, m: abs(u) * m.log(1 + 2.5 / abs(u)),
    "entropy": lambda u, m: abs(u) * m.log(abs(u)),
    "angle": lambda u, m: m.atan(1.2 / abs(u)),
    "share": lambda u, m: (min if m is math else sympy.Min)(1, 0.4 / (u**2 + abs(u))),
}


@pytest.mark.parametrize("name", KINKED_LAWS)
def test_law_that_is_singular_at_the_kink_of_its_argument(simulate, name):
    """The argument starts there, and passes it again at half a period."""
    a, law = ha.Aggregate("a"), KINKED_LAWS[name]
    x, v = a.state("x", 0.7), a.state("v", 1)
    a.flow({x: v, v: 0.7 - x, a.state("q", 0): law(x - 0.7, sympy)})
    quarter = quad(lambda t: law(math.sin(t), math), 0, math.pi / 2, epsabs=1e-11, limit=200)[0]
    assert simulate(a, until=1.5 * math.pi).final["q"] == approx(3 * quarter, abs=3e-7)


@pytest.mark.parametrize(
    "inner",
    [
        lambda x, y: sympy.log(y),
        lambda x, y: sympy.log(abs(y)),
        lambda x, y: sympy.sqrt(x**2 + y**2),
        lambda x, y: y**3 / (1 + x**2),
        ha.function(lambda x, y: x + y),
    ],
)
def test_switch_inside_a_branch_is_known_when_the_state_meets_that_branch(simulate, inner):
    a = ha.Aggregate("a")
    x, y = a.state("x", -1), a.state("y", 4)
    beyond = sympy.Piecewise((2, inner(x, y) > 1), (-3, True))
    a.flow({x: sympy.Piecewise((beyond, x > 0), (1, True)), y: 1})
    assert simulate(a, until=3).final["x"] == approx(4)


def test_sliding_does_not_go_by_a_switch_that_has_no_value_on_the_surface(simulate):
    """It last chose -3, before the jump. By now it would choose 2, and let the state pass."""
    a = ha.Aggregate("a")
    x, y = a.state("x", 1), a.state("y", -50)
    beyond = sympy.Piecewise((2, y + sympy.sin(1 / x) / 2 > 0), (-3, True))
    a.flow({x: sympy.Piecewise((beyond, x > 0), (1, True))})
    a.at(0.1, jump={x: -1, y: 1})
    with pytest.raises(ha.SimulationError, match="a switch inside its branch has no value"):
        simulate(a, until=3)


@pytest.mark.parametrize("side", [1, -1])
def test_switch_on_a_ratio_that_its_branch_guards(simulate, side):
    """A stock is used at the rate 2, and at 1 below a half. It is empty from 0.75 until fed."""
    a = ha.Aggregate("a")
    x, y, feed = a.state("x", side), a.state("y", side), a.state("feed", 0)
    use = sympy.Piecewise((1, y / x > 2), (2, True))
    a.flow({x: side * (feed - sympy.Piecewise((use, side * x > 0), (0, True)))})
    a.at(1, jump={feed: 0.5})
    a.at(2, jump={feed: 1.25})
    found = simulate(a, until=3).at([0.5, 0.9, 1.9, 3])["x"]
    assert (side * found).tolist() == approx([0.25, 0, 0, 0.25], abs=1e-9)

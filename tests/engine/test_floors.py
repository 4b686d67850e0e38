"""Without `atol`, states that start at 0 are quick, and small ones that matter stay accurate."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.integrate import solve_ivp
from scipy.optimize import brentq
from scipy.special import gammainc

import hybridagg as ha


def stiffened(resting=0):
    """Beyond three states, a run that is not compiled is SciPy's."""
    a = ha.Aggregate("a")
    s = a.state("s", [2.0] * (1 + resting))
    a.flow({each: 1e4 * (1 - each) for each in s})
    return a


def cascade(length, link=lambda x: x, unit=1.0):
    a = stiffened()
    x, u = a.state("x", [0.0] * length), a.state("u", 0)
    a.flow({x[i]: unit * (link(x[i - 1] / unit) if i else u) - x[i] for i in range(length)})
    a.at(400, jump={u: 1})
    return a, x


def finished(model, until, **options):
    simulation = ha.Simulation(model, **options)
    simulation.advance(until)
    return simulation


@pytest.mark.parametrize("unit", [1.0, 1e-40])
def test_chain_of_squares_costs_no_more_than_with_an_atol(compiled, unit):
    a, _ = cascade(8, lambda x: x**2, unit)
    options = {"compiled": compiled, "rtol": 1e-6}
    plain, helped = (finished(a, 420, atol=atol, **options) for atol in (0, 1e-20 * unit))
    flow = lambda t, x: np.append(1, x[:-1] ** 2) - x  # noqa: E731
    right = solve_ivp(flow, (0, 20), np.zeros(8), "DOP853", rtol=1e-12, atol=1e-20).y[-1, -1]
    assert plain.state["x[7]"] / unit == approx(right, rel=1e-6)
    assert plain.work < 2 * helped.work


def test_guard_far_below_the_scale_of_a_rising_state_fires_on_time(simulate):
    a, x = cascade(16)
    a.when(x[15] >= 1e-30, stop=True)
    right = brentq(lambda t: math.log(gammainc(16, t) / 1e-30), 0.01, 1, xtol=1e-14)
    assert simulate(a, until=401, rtol=1e-7).t_end - 400 == approx(right, rel=1e-6)


def test_rising_state_is_never_taken_to_be_negative(simulate):
    a, x = cascade(9)
    a.when(x[8] < 0, stop=True)
    a.flow({a.state("y", 0): x[7] ** 1.5 + sympy.Max(x[6], 0)})
    run = simulate(a, until=410, rtol=1e-6)
    assert (run.t_end, run.final["x[8]"]) == approx((410, gammainc(9, 10)), rel=1e-5)


def test_power_that_never_levels_off_keeps_its_relative_accuracy(simulate):
    a = stiffened()
    a.flow({a.state("x", 0): 14 * ha.t**13})
    times = np.array([1e-3, 0.1, 3])
    assert list(simulate(a, until=3, rtol=1e-6).at(times)["x"] / times**14) == approx([1] * 3, 1e-5)


@pytest.mark.parametrize("resting", [0, 3])
def test_decay_is_followed_far_down_and_up_again(simulate, resting):
    a = stiffened(resting)
    x = a.state("x", 1)
    a.flow({x: (ha.t - 10) * x})
    run = simulate(a, until=20)
    assert run.at(10)["x"] / math.exp(-50) == approx(1, rel=1e-5)
    assert run.final["x"] == approx(1, rel=1e-6)


@pytest.mark.parametrize("resting", [0, 3])
def test_guard_on_a_stiff_decay_fires_on_time(simulate, resting):
    a = stiffened(resting)
    x = a.state("x", 1)
    a.flow({x: -x})
    a.when(x <= 1e-12, stop=True)
    assert simulate(a, until=50, rtol=1e-8).t_end == approx(12 * math.log(10), rel=1e-8)


def test_states_that_rest_at_zero_do_not_shorten_the_steps(compiled):
    a = ha.Aggregate("a")
    free, partner, bound = a.state("free", [1.0, 2.0]), a.state("partner", 0), a.state("bound", 0)
    exchange, binding = 1e4 * (free[0] - 0.3 * free[1]), 7 * free[0] * partner - 3.3 * bound
    a.flow({partner: -binding, bound: binding, free[0]: -exchange - 10 * binding})
    a.flow({free[1]: exchange - free[1] / 1e3})
    simulation = finished(a, 2000, compiled=compiled, rtol=1e-6)
    assert (simulation.state["partner"], simulation.state["bound"]) == (0, 0)
    assert simulation.work < 30_000


def test_ignition_from_a_faint_source_comes_on_time(simulate):
    a, x = cascade(12)
    y = a.state("y", 0)
    a.flow({y: 1e-20 * x[0] + 5 * y * (1 - y)})
    # While y is small it is 1e-20 exp(5t) / 30, and it goes on as a logistic curve.
    half = math.log(30e20) / 5
    assert simulate(a, until=400 + half, rtol=1e-7).final["y"] == approx(0.5, rel=1e-5)


@pytest.mark.parametrize("law", [sympy.exp, lambda x: x**3 + x])
@pytest.mark.parametrize("second", [1e-9, 1e-6, 1])
def test_first_step_from_zero_is_checked_under_a_steep_law(simulate, law, second):
    """The flow is built around its solution."""
    model, s = ha.Aggregate("model"), sympy.Symbol("s")
    x, time = model.state("x", 0), ha.t / model.parameter("second", second)
    solution = s**3 * sympy.cos(60 * s)
    rate = solution.diff(s) + law(solution) - law(x)
    model.flow({x: rate.subs(s, time) * time.diff(ha.t)})
    assert simulate(model, second).final["x"] == approx(math.cos(60), abs=1e-7)


@pytest.mark.parametrize(("pace", "damping"), [(10, 1e-9), (30, 1e-18)])
def test_wave_is_not_held_to_the_size_that_an_exponential_will_give_it(simulate, pace, damping):
    model = ha.Aggregate("model")
    x, y, k = model.state("x", math.exp(-pace)), model.state("y", 0), model.parameter("k", damping)
    rise, wave = sympy.exp(model.parameter("pace", pace) * (ha.t - 1)), 1 - sympy.cos(70 * ha.t)
    model.flow({x: rise.diff(ha.t), y: wave.diff(ha.t) + 1e-9 * (x - rise) + k * (wave**3 - y**3)})
    assert simulate(model, 1).final["y"] == approx(1 - math.cos(70), abs=1e-7)


@pytest.mark.parametrize("rtol", [1e-4, 1e-6, 1e-8])
@pytest.mark.parametrize(("pace", "base"), [(60, 1e-9), (92, 1e-4)])
def test_exponential_that_sets_in_late_keeps_its_relative_accuracy(simulate, pace, base, rtol):
    model = stiffened()
    x, w, c = model.state("x", base), model.parameter("w", pace), model.parameter("c", base)
    solution = sympy.exp(w * (ha.t - 1)) + c * (1 + ha.t)
    model.flow({x: solution.diff(ha.t) + 1e-3 * (solution**3 - x**3)})
    assert simulate(model, 1, rtol=rtol).final["x"] == approx(1 + 2 * base, rel=10 * rtol)


def test_faint_state_under_rounding_errors_does_not_stop_the_start(simulate):
    model = ha.Aggregate("model")
    x, y = model.state("x", 1), model.state("y", 1e-230)
    model.flow({x: sympy.cos(ha.t), y: 0.1 * x + 0.2 * x - 0.3 * (1 + sympy.sin(ha.t)) + ha.t})
    assert simulate(model, 2).final["y"] == approx(2)


@pytest.mark.parametrize("damping", [1e-9, 1e-12, 1e-30])
def test_faint_damping_foretells_no_great_size(simulate, damping):
    """x is 1 + sin(t²), but for 20 times the damping."""
    model = ha.Aggregate("model")
    x, y, k = model.state("x", 1), model.state("y", 1), model.parameter("k", damping)
    model.flow({x: 2 * ha.t * sympy.cos(ha.t**2) - k * sympy.tanh(x), y: x})
    assert simulate(model, 20).final["x"] == approx(1 + math.sin(400), abs=2e-7)

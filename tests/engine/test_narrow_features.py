"""A formula shows where it changes suddenly, so no step passes over that."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha

PULSES = {
    "box": (lambda u: sympy.Piecewise((1, (u >= 0) & (u < 1)), (0, True)), 1),
    "gaussian": (lambda u: sympy.exp(-(u**2)), math.sqrt(math.pi)),
    "flat top": (lambda u: sympy.exp(-(u**4)), 2 * math.gamma(1.25)),
    "power of two": (lambda u: 2 ** -(u**2), math.sqrt(math.pi / math.log(2))),
    "two edges": (lambda u: sympy.tanh(u + 1) - sympy.tanh(u - 1), 4),
    "rational": (lambda u: 1 / (1 + u**4), math.pi / math.sqrt(2)),
    "cusp": (lambda u: 1 / (1 + abs(u)) ** 4, 2 / 3),
}


@pytest.mark.parametrize("name", PULSES)
def test_narrow_pulse_delivers_its_whole_area(simulate, name):
    shape, area = PULSES[name]
    a = ha.Aggregate("a")
    width = a.parameter("width", 1, positive=True)
    a.flow({a.state("x", 0): shape((ha.t - 7) / width) / width / area})
    for width, start in [(0.01, 0), (0.002, 0), (1e-5, 5)]:
        run = simulate(a, until=20, parameters={"width": width}, initial={"x": start})
        assert run.final["x"] == approx(start + 1, rel=1e-7)


def test_high_power_is_a_train_of_pulses(simulate):
    a = ha.Aggregate("a")
    a.flow({a.state("x", 1): ((1 + sympy.cos(ha.t - 3)) / 2) ** 5000})
    mean = math.comb(10000, 5000) / 4**5000
    assert simulate(a, until=4 * math.pi).final["x"] == approx(1 + 4 * math.pi * mean)


def test_guards_far_faster_than_the_flow_lose_no_root(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: -x / 100})
    a.crossing(sympy.exp(-((1000 * (ha.t - 7)) ** 2)) - 0.5, name="window")
    a.crossing(sympy.sin(30 * ha.t), name="ripple")
    run = simulate(a, until=8)
    half = math.sqrt(math.log(2)) / 1000
    assert run.event_times("window") == approx([7 - half, 7 + half], abs=1e-9)
    assert run.event_times("ripple") == approx(np.arange(1, 77) * math.pi / 30)


def test_max_step_finds_a_pulse_inside_a_python_function(simulate):
    a = ha.Aggregate("a")
    pulse = ha.function(lambda t: math.exp(-(((t - 1.5) / 0.01) ** 2)) / 0.01)
    a.flow({a.state("x", 1): pulse(ha.t)})
    assert simulate(a, until=2, max_step=0.01).final["x"] == approx(1 + math.sqrt(math.pi))


@pytest.mark.parametrize("t0", [4.2, 5.1, 6])
def test_pulse_is_found_though_a_fast_guard_cuts_each_step_into_short_pieces(simulate, t0):
    model = ha.Aggregate("model")
    x = model.state("x", 1)
    model.flow({x: sympy.exp(-(((ha.t - 7) / 0.01) ** 2))})
    model.crossing(sympy.sin(300 * ha.t) - 2)
    run = simulate(model, until=7.2, t0=t0)
    assert run.final["x"] == approx(1 + 0.01 * math.sqrt(math.pi), rel=1e-7)


def test_rectifier_conducts_in_every_period(simulate):
    """Between the peaks, the exponent of its diode is in the tens of thousands."""
    a = ha.Aggregate("rectifier")
    v, mains = a.state("v", 0), 325 * sympy.sin(100 * sympy.pi * ha.t)
    a.flow({v: 1e-8 * (sympy.exp((mains - v) / 0.026) - 1) - 10 * v})
    first, *later = simulate(a, until=0.11).at(0.01 + 0.02 * np.arange(6))["v"]
    assert later == approx([first] * 5, rel=1e-6)
    assert first == approx((325 - 0.026 * math.log(3.25e11)) * math.exp(-0.05), rel=1e-3)


BUMP = 0.443993816168079
"""The integral of exp(-1 / (1 - u**2)) from -1 to 1."""
BUMPS = [
    lambda u: sympy.Piecewise((sympy.exp(-1 / (1 - u**2)), u**2 < 1), (0, True)),
    lambda u: sympy.Piecewise((0, abs(u) >= 1), (sympy.exp(1 / (u**2 - 1)), True)),
    lambda u: sympy.exp(-1 / sympy.Max(1e-300, 1 - u**2)),
]


def beside(damping):
    """An aggregate with a slow or a stiff state, whose steps soon get long."""
    a = ha.Aggregate("a")
    y = a.state("y", 1)
    a.flow({y: damping * (2 + sympy.sin(ha.t / 10) - y)})
    return a


@pytest.mark.parametrize("damping", [0.1, 1e5])
@pytest.mark.parametrize("bump", BUMPS)
def test_branch_that_starts_and_ends_flat_is_seen(simulate, bump, damping):
    a = beside(damping)
    height, passes = bump((ha.t - 0.7) / 2e-5), a.state("passes", 0)
    a.flow({a.state("x", 0): height / 2e-5})
    a.crossing(height - 0.1, jump={passes: passes + 1})
    final = simulate(a, until=1).final
    assert (final["x"], final["passes"]) == (approx(BUMP, rel=1e-6), 2)


def test_condition_may_hold_an_exponential_that_overflows(simulate):
    a = beside(0.1)
    u, passes = a.state("u", -1000), a.state("passes", 0)
    a.flow({u: 1000})
    a.crossing(sympy.exp(-sympy.exp(-u)) - 0.5, jump={passes: ha.t})
    assert simulate(a, until=2).final["passes"] == approx(1 - math.log(math.log(2)) / 1000)


@pytest.mark.parametrize("damping", [0.1, 1e5])
@pytest.mark.parametrize("power", [1.5, 4, 7, 10])
def test_burst_far_shorter_than_a_step_reaches_its_own_size(simulate, power, damping):
    a = beside(damping)
    x, clock, speed = a.state("x", 0), a.state("clock", 0), a.state("speed", 0)
    a.flow({clock: speed, x: speed * power * clock ** (power - 1)})
    a.at(4, jump={speed: 2**20})
    a.at(4 + 2**-20, jump={speed: 0})
    assert simulate(a, until=5).final["x"] == approx(1, rel=1e-7)


def test_peak_of_a_law_whose_slope_would_overflow_is_found(simulate):
    a = beside(0.1)
    u = (ha.t - 0.7) / 1e-4
    a.measure("peak", 1 / (1 + sympy.exp(-u - 2)) / (1 + sympy.exp(u - 2)), "max")
    assert simulate(a, until=1).measures["peak"] == approx((1 + math.exp(-2)) ** -2)

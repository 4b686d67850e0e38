"""A product has its value even where its factors are beyond the range of floats."""

import math

import mpmath
import pytest
import sympy
from pytest import approx
from scipy.optimize import brentq
from sympy import besseli, cosh, erf, erfc, exp, gamma, log, sinh, sqrt, tanh

import hybridagg as ha

RATES = {
    # Each is a function of u, with the ends of the intervals over which it is integrated.
    "fin": (lambda u: cosh(1000 * u) / cosh(1000), [0, 0.9, 0.99, 1]),
    "nearly equal": (lambda u: cosh(999 * u) / cosh(1000 * u), [0, 0.01, 0.8]),
    "slab": (lambda u: sinh(900 * u) / sinh(1000 * u), [0, 0.01, 0.1, 1]),
    "scaled erfc": (lambda u: exp(u**2) * erfc(u), [0, 1, 10, 30]),
    "normal hazard": (lambda u: exp(-(u**2)) / (1 - erf(u)), [0, 1, 7]),
    "tail of tanh": (lambda u: exp(2 * u) * (1 - tanh(u)), [0, 1, 10, 25]),
    "bessel": (lambda u: besseli(1, 700 + u) / besseli(0, 700 + u), [0, 15]),
    "gamma": (lambda u: gamma(u + 168.5) / gamma(u + 168), [0, 4]),
    "erlang hazard": (lambda u: u * exp(-u) / (exp(-u) + u * exp(-u)), [0, 1, 10, 760]),
    "steep hill": (lambda u: u**200 / (1 + u**200), [0, 0.9, 1, 1.1, 40]),
    "smooth minimum": (lambda u: (u**-2.5 + 1) ** -0.4, [0, 1, 3]),
    "quadratic": (lambda u: u * (sqrt(u**2 + 1) - u), [0, 1, 100, 1e4, 1e6]),
    "log logistic": (lambda u: log(1 / (1 + exp(-100 * (u - 10)))), [0, 9, 10, 11]),
    "entropy": (lambda u: -u * log(u) - (1 - u) * log(1 - u), [0, 1]),
}


@pytest.mark.parametrize("name", RATES)
def test_rate_has_its_integral(simulate, name):
    rate, ends = RATES[name]
    a, u = ha.Aggregate("a"), sympy.Symbol("u")
    clock = a.state("clock", 0)
    a.flow({a.state("q", 0): rate(clock), clock: 1})
    with mpmath.workdps(45):
        expected = float(mpmath.quad(sympy.lambdify(u, rate(u), "mpmath"), ends, maxdegree=4))
    assert simulate(a, until=ends[-1]).final["q"] == approx(expected, rel=1e-7)


def test_overflow_is_right_in_a_definition_and_named_in_a_jump(simulate, tmp_path):
    a = ha.Aggregate("a")
    x, seen, p = a.state("x", 0), a.state("seen", 0), a.parameter("p", 712)
    a.flow({x: 1})
    profile = a.define("profile", cosh(p * x) / cosh(p))
    a.at(0.995, jump={seen: profile})
    simulate(a, until=0.99).save(tmp_path / "run.npz")
    assert ha.load(tmp_path / "run.npz").final["profile"] == approx(math.exp(-7.12))
    with pytest.raises(ha.SimulationError, match=r"jump of 'seen' has no finite value.*cosh"):
        simulate(a, until=1)


def test_rate_with_an_infinite_constant_is_refused(simulate):
    a = ha.Aggregate("a")
    a.flow({a.state("x", 0): exp(a.parameter("p", 1000)) + sympy.sin(ha.t)})
    with pytest.raises(ha.SimulationError, match=r"rate of 'x' has no finite value.*exp\(p\)"):
        simulate(a, until=1)


@pytest.mark.parametrize("volts", [12, 230])
def test_diode_is_switched_onto_any_voltage(simulate, volts):
    a = ha.Aggregate("a")
    v, u = a.state("v", 0), a.state("u", 0)
    a.at(0.01, jump={u: a.parameter("volts", 1)})
    a.flow({v: 1e-8 * (exp((u - v) / 0.026) - 1) - 10 * v})
    a.crossing(v - 3, name="on the way")
    run = simulate(a, until=0.2, parameters={"volts": volts})
    steady = brentq(lambda v: (volts - v) / 0.026 - math.log1p(1e9 * v), 1, volts)
    assert run.final["v"] == approx(steady)
    assert run.event_times("on the way") == approx([0.01])

"""A formula that is finite has its value, however its parts overflow or cancel."""

import math

import mpmath
import pytest
import sympy
from pytest import approx
from scipy.integrate import quad
from sympy import cos, cosh, coth, exp, log, sin, tanh

import hybridagg as ha


def test_rate_of_hodgkin_and_huxley_at_its_removable_point(simulate):
    a = ha.Aggregate("a")
    q, V, seen = a.state("q", 0), a.state("V", -60), a.state("seen", 0)
    rate = a.define("rate", 0.1 * (V + 40) / (1 - exp(-(V + 40) / 10)))
    a.flow({q: rate, V: 5 * (-40 - V)})
    a.at(20, jump={seen: rate})
    assert simulate(a, until=20).final["q"] == approx(19.8322878723, rel=1e-9)
    clamped = simulate(a, until=20, initial={"V": -40}).final
    assert [clamped[name] for name in ("q", "seen", "rate")] == approx([20, 1, 1], rel=1e-12)


FORMULAS = {
    # Each is a function of x and of a parameter p = 2, with the x where its parts fail.
    "floats": (lambda x, p: 0.01 * (x + 55.0) / (1 - exp(-0.1 * (x + 55.0))), -55),
    "falling": (lambda x, p: 0.32 * (13 - x + p) / (exp((13 - x + p) / 4) - 1), 15),
    "width": (lambda x, p: (x - 3) / (1 - exp(-(x - 3) / p)), 3),
    "zeros that only meet": (lambda x, p: (3 * x - 6) / (exp((x - p) / 5) - 1), 2),
    "soft threshold": (lambda x, p: x / (1 - exp(-1000 * p * x)), 0),
    "goldman": (lambda x, p: p**2 * x * (0.1 - 2 * exp(-p * x / 25)) / (1 - exp(-p * x / 25)), 0),
    "bateman": (lambda x, p: (exp(-3 * x) - exp(-3 * p)) / (p - x), 2),
    "einstein": (lambda x, p: (p * x) ** 2 * exp(p * x) / (exp(p * x) - 1) ** 2, 0),
    "sines": (lambda x, p: sin(p * x) / sin(x), 0),
    "cosine": (lambda x, p: (1 - cos(p * x)) / x**2, 0),
    "sum with a pole": (lambda x, p: x * (1 + coth(p * x)), 0),
    "thiele": (lambda x, p: tanh(p * x) / x, 0),
    "mean difference": (lambda x, p: (x - p) / log(x / p), 2),
    "langevin": (lambda x, p: coth(x / p) - p / x, 0),
    "logistic": (lambda x, p: 1 / (1 + exp(-1000.0 * p * (x - 10.0))), 10),
    "rising": (lambda x, p: exp(2000.0 * (x - 1.0)) / (p + exp(2000.0 * (x - 1.0))), 1),
    "decades": (lambda x, p: 1 / (1 + 10 ** (500 * (p - x))), 2),
    "tanh by hand": (
        lambda x, p: (exp(999 * x) - exp(-999 * x)) / (exp(999 * x) + exp(-999 * x)),
        0,
    ),
    "softplus": (lambda x, p: log(1 + exp(1000 * p * x)) / 1000, 0),
    "softmax": (lambda x, p: exp(900 * x) / (exp(900 * x) + exp(450 * p) + exp(-900 * x)), 1),
    "weighted softplus": (lambda x, p: log(p + exp(1000 * x)) / 1000, 0),
    "richards": (lambda x, p: (1 + exp(-1000 * p * x)) ** -0.5, 0),
    "gumbel": (lambda x, p: 400 * exp(-400 * p * x) * exp(-exp(-400 * p * x)), 0),
    "log cosh": (lambda x, p: log(2 * cosh(1000 * p * x)) / 1000, 0),
    "bell": (lambda x, p: 1000 / cosh(1000 * p * x) ** 2, 0),
}
FROM_ZERO = {
    "hill": lambda x, p: 1 / (1 + (p / x) ** 2),
    "hill of any order": lambda x, p: 1 / (1 + (3 / x) ** p),
    "inhibition": lambda x, p: (p / x) ** 2.5 / (1 + (p / x) ** 2.5),
    "arrhenius": lambda x, p: exp(-p / x),
    "diffusion": lambda x, p: sympy.erfc(p / sympy.sqrt(4 * x)),
    "frechet": lambda x, p: exp(-((1 / x) ** p)),
    "gompertz": lambda x, p: x * log(p / x),
    "angle": lambda x, p: sympy.atan(p / x),
}
CASES = {name: (f, at - 1, at, at + 1) for name, (f, at) in FORMULAS.items()}
CASES |= {name: (f, 0, 0, 1) for name, f in FROM_ZERO.items()}


def exactly(shape, low, at, high):
    """The integral, by nodes that avoid the place, and the limit, with 80 digits."""
    x, p = sympy.symbols("x p")
    f = sympy.lambdify((x, p), shape(x, p), "mpmath")
    points = sorted({low, high, *(at + d for d in (-0.1, -0.01, 0, 0.01, 0.1) if at + d > low)})

    limit = float(shape(at + sympy.Float("1e-15", 80), sympy.Float(2, 80)))
    return float(mpmath.quad(lambda x: f(x, 2), points, method="gauss-legendre")), limit


@pytest.mark.parametrize("name", CASES)
def test_formula_has_its_value_at_and_across_the_place_where_its_parts_fail(simulate, name):
    shape, low, at, high = CASES[name]
    a = ha.Aggregate("a")
    p, speed = a.parameter("p", 2), a.parameter("speed", 1)
    x, q, seen = a.state("x", low), a.state("q", 0), a.state("seen", 0)
    a.flow({x: speed, q: a.define("f", shape(x, p))})
    a.at(0, jump={seen: shape(x, p)})
    integral, limit = exactly(shape, low, at, high)
    assert simulate(a, until=high - low).final["q"] == approx(integral, rel=1e-7, abs=1e-9)
    held = simulate(a, until=1, initial={"x": at}, parameters={"speed": 0}).final
    assert [held["q"], held["seen"], held["f"]] == approx([limit] * 3, rel=1e-7, abs=2e-8)


@pytest.mark.parametrize("name", ["sum with a pole", "einstein"])
def test_flow_starts_exactly_at_a_removable_point(simulate, name):
    shape, at = FORMULAS[name]
    a = ha.Aggregate("a")
    x = a.state("x", at)
    a.flow({x: 1, a.state("q", 0): shape(x, a.parameter("p", 2))})
    integral, _ = exactly(shape, at, at, at + 1)
    assert simulate(a, until=1).final["q"] == approx(integral, rel=1e-8)


def test_logarithm_of_a_huge_state(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 1e200)
    a.flow({x: x, a.state("q", 0): log(x) - 200 * log(10)})
    assert simulate(a, until=10).final["q"] == approx(50, rel=1e-8)


def test_high_power_may_underflow_and_overflow(simulate):
    a = ha.Aggregate("a")
    a.flow({a.state("q", 0): 1 / (1 + ha.t ** a.parameter("n", 200))})
    assert simulate(a, until=100).final["q"] == approx(1 / sympy.sinc(math.pi / 200), rel=1e-8)


def test_steep_logistic_step_and_its_gradient(simulate, compiled):
    a = ha.Aggregate("a")
    k, onset = a.parameter("k", 100), a.parameter("onset", 10)
    a.flow({a.state("q", 0): 1 / (1 + exp(-k * (ha.t - onset)))})
    assert simulate(a, until=30).final["q"] == approx(20, rel=1e-9)
    assert simulate(a, until=30, parameters={"k": 1e7}).final["q"] == approx(20, rel=1e-8)
    slopes = ha.sensitivity(a, 30, ["onset", "k"], compiled=compiled).final
    assert slopes.loc["q"].tolist() == approx([-1, 0], abs=1e-8)


def test_hill_function_and_its_gradient_before_and_after_a_dose(simulate, compiled):
    a = ha.Aggregate("a")
    half, n = a.parameter("half", 2), a.parameter("n", 2)
    c, q, inflow = a.state("c", 0), a.state("q", 0), a.state("inflow", 0)
    a.flow({q: 1 / (1 + (half / c) ** n), c: inflow})
    a.at(1, jump={inflow: 1})
    assert simulate(a, until=3).final["q"] == approx(2 - math.pi / 2, rel=1e-8)
    slopes = ha.sensitivity(a, 3, ["half", "n"], compiled=compiled).final
    by_order = mpmath.quad(lambda c: 4 * c**2 * mpmath.log(c / 2) / (c**2 + 4) ** 2, [0, 2])
    assert slopes.loc["q"].tolist() == approx([0.5 - math.pi / 4, float(by_order)], rel=1e-7)


def test_gradient_at_a_removable_point(compiled):
    a = ha.Aggregate("a")
    V = a.parameter("V", -40)
    a.flow({a.state("q", 0): 0.1 * (V + 40) / (1 - exp(-(V + 40) / 10))})
    assert ha.sensitivity(a, 1, ["V"], compiled=compiled).final.loc["q", "V"] == approx(0.05)


def test_guard_has_its_root_at_a_removable_point(simulate):
    a = ha.Aggregate("a")
    V = a.state("V", -43)
    a.flow({V: 1})
    a.crossing(0.1 * (V + 40) / (1 - exp(-(V + 40) / 10)) - 1, name="level")
    a.crossing(1 / (1 + exp(-1000 * (V + 39))) - 0.5, name="step")
    run = simulate(a, until=6)
    assert [*run.event_times("level"), *run.event_times("step")] == approx([3, 4], rel=1e-9)


VALUES = {
    "remainder in tenths": (lambda p: sympy.Mod(p, 0.1), 1.7, 0),
    "remainder just short of a tenth": (lambda p: sympy.Mod(p, 0.1), 1.699, 0.099),
    "remainder of a large number": (lambda p: sympy.Mod(p, 7), 1e17, 10**17 % 7),
    "angle on the cut": (lambda p: sympy.atan2(-p, -1), 0, math.pi),
    "acot": (sympy.acot, 0, math.pi / 2),
    "acot below zero": (sympy.acot, -1, -math.pi / 4),
    "lambert": (sympy.LambertW, math.e, 1),
    "elliptic": (sympy.elliptic_k, 0.5, math.gamma(0.25) ** 2 / (4 * math.sqrt(math.pi))),
    "expint": (lambda p: sympy.expint(2, p), 1, float(mpmath.expint(2, 1))),
    "spherical bessel": (lambda p: sympy.jn(0, p), 1, math.sin(1)),
    "rem": (lambda p: sympy.Rem(p, 3), -7, -1),
    "singularity function": (lambda p: sympy.SingularityFunction(p, 1, 2), 4, 9),
}


@pytest.mark.parametrize("name", VALUES)
def test_function_has_the_value_that_sympy_gives_it(simulate, name):
    shape, given, value = VALUES[name]
    a = ha.Aggregate("a")
    formula = a.define("f", shape(a.parameter("p", given)))
    a.at(1, jump={a.state("x", 0): formula})
    final = simulate(a, until=1).final
    assert [final["x"], final["f"]] == approx([value] * 2, rel=1e-12)


def test_switches_inside_functions_are_found(simulate):
    a = ha.Aggregate("a")
    x, y, z = (a.state(name, 0) for name in "xyz")
    u = ha.t - 1
    a.flow({x: sympy.SingularityFunction(ha.t, 1, 1), y: sympy.Rem(u, 0.75), z: sympy.acot(u)})
    final = simulate(a, until=2).final
    assert [final[name] for name in "xyz"] == approx([0.5, 0, 0], abs=1e-8)


def test_value_that_is_not_real_is_an_error(simulate):
    a = ha.Aggregate("a")
    a.at(1, jump={a.state("x", 0): sympy.LambertW(a.parameter("p", -1))})
    with pytest.raises(ha.SimulationError, match=r"jump of 'x'.* LambertW\(p\) at p = -1"):
        simulate(a, until=2)


@pytest.mark.parametrize(
    "impulse", [sympy.DiracDelta(ha.t - 1), sympy.SingularityFunction(ha.t, 1, -1)], ids=str
)
def test_impulse_is_refused_when_it_is_declared(impulse):
    a = ha.Aggregate("a")
    with pytest.raises(ha.ModelError, match="has no value"):
        a.flow({a.state("x", 0): impulse})


REMOVABLE = {
    # Each as a function of x and a parameter p = 2, then its value at 0 and its slope by p there.
    "third order": (lambda x, p: (p * x - sin(p * x)) / x**3, 4 / 3, 2),
    "two poles": (lambda x, p: p / x - p**2 / (exp(p * x) - 1), 2, 2),
    "roots": (lambda x, p: (sympy.sqrt(1 + p * x) - 1) / x, 1, 0.5),
}


@pytest.mark.parametrize("name", REMOVABLE)
def test_any_other_removable_point_keeps_its_digits(simulate, compiled, name):
    shape, value, slope = REMOVABLE[name]
    a = ha.Aggregate("a")
    x = a.state("x", 1e-11)
    a.flow({x: -x, a.state("q", 0): shape(x, a.parameter("p", 2))})
    assert simulate(a, until=1).final["q"] == approx(value, rel=1e-8)
    slopes = ha.sensitivity(a, 1, ["p"], initial={"x": 0}, compiled=compiled).final
    assert slopes.loc["q", "p"] == approx(slope, rel=1e-8)


def test_rate_in_the_general_form_whose_parameters_make_it_removable(simulate):
    a = ha.Aggregate("a")
    A, B, C, D, F = map(a.parameter, "ABCDF", (-4, -0.1, -1, 40, -10))
    V = a.state("V", -60)
    a.flow({a.state("q", 0): (A + B * V) / (C + exp((V + D) / F)), V: 5 * (-40 - V)})
    assert simulate(a, until=20).final["q"] == approx(19.8322878723, rel=1e-8)


@pytest.mark.parametrize(("power", "depth"), [(1, 9), (2, 7)])
def test_saturating_laws_may_be_nested_deeply(simulate, power, depth):
    def law(u):
        for _ in range(depth):
            u = 2 * u**power / (1 + u**power)
        return u

    a = ha.Aggregate("a")
    x = a.state("x", 2)
    a.flow({x: 1, a.state("area", 0): law(x)})
    area = simulate(a, until=1, method="DOP853").final["area"]
    assert area == approx(float(mpmath.quad(law, [2, 3])), rel=1e-7)


def test_quotient_of_sines_keeps_its_digits_at_half_a_turn(simulate):
    model = ha.Aggregate("model")
    x, total = model.state("x", math.pi - 1), model.state("total", 0)
    model.flow({x: 5 * (math.pi - x), total: sympy.sin(3 * x) / sympy.sin(x)})
    right = quad(lambda t: 1 + 2 * math.cos(2 * math.exp(-5 * t)), 0, 9)[0]
    assert simulate(model, until=9).final["total"] == approx(right, rel=1e-7)


def test_exponential_that_repeats_beside_a_tiny_number(simulate):
    """The force of a Morse potential, in joules."""
    a = ha.Aggregate("a")
    a.flow({a.state("work", 0): 7e-19 * exp(-ha.t) * (1 - exp(-ha.t))})
    assert simulate(a, until=2).final["work"] / 3.5e-19 == approx((1 - math.exp(-2)) ** 2)


def test_power_beside_one_keeps_its_digits(simulate):
    a = ha.Aggregate("a")
    w = 1e-18 * ha.t
    rates = {
        "lorentz": 3e36 * (1 / sympy.sqrt(1 - w**2) - 1),
        "root": 4e18 * (sympy.sqrt(4 + w) - 2),
        "parallel": 1e18 * (1 - (1 - w) ** 3) / 3,
        "planck": 0.5e-18 / (exp(a.parameter("gap", 1e-18)) - 1),
        "edge": 6 * (1 - sympy.sqrt(1 - ha.t)) / 4,
    }
    a.flow({a.state(name, 0): rate for name, rate in rates.items()})
    assert simulate(a, until=1).at(1).tolist() == approx([0.5] * 5)


def test_start_from_zero_is_not_misled_by_the_rounding_of_a_root(simulate):
    """The slow state lets the first step try to reach the zero of that root."""
    a = ha.Aggregate("a")
    a.flow({a.state("q", 0): 1 - sympy.sqrt(1 - ha.t), a.state("slow", 1): 1e-3})
    assert simulate(a, until=1).final["q"] == approx(1 / 3, rel=2e-8)


def test_angle_jumps_where_its_tangent_has_a_pole(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", -1)
    a.flow({x: 1, a.state("q", 0): sympy.atan(1 / x)})
    expected = quad(lambda x: math.atan(1 / x), 1, 2)[0]
    assert simulate(a, until=3).final["q"] == approx(expected)


def test_derivative_that_sympy_does_not_know(compiled):
    a = ha.Aggregate("a")
    a.flow({a.state("q", 0): sympy.besselj(2 * a.parameter("order", 0.6), 1 + ha.t)})
    expected = mpmath.diff(lambda n: mpmath.quad(lambda x: mpmath.besselj(2 * n, x), [1, 2]), 0.6)
    found = ha.sensitivity(a, 1, "order", compiled=compiled).final["order"]["q"]
    assert found == approx(float(expected))


def test_derivative_with_a_root_whose_zero_is_a_pole(compiled):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: 1, a.state("q", 0): log(3 * sympy.sqrt(x))})
    assert ha.sensitivity(a, 1, "x", compiled=compiled).final["x"]["q"] == approx(math.log(2) / 2)

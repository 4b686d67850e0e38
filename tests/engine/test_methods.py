"""Every way to integrate a flow gives the same motion and the same events."""

import math

import mpmath
import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.integrate import DenseOutput, OdeSolver, Radau

import hybridagg as ha

SOLVERS = ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"]


@pytest.fixture
def hammer():
    """A spring that strikes a wall at the odd multiples of π/2, and loses half its speed."""
    hammer = ha.Aggregate("hammer")
    x, v = hammer.state("x", 1), hammer.state("v", 0)
    hammer.flow({x: v, v: -x})
    hammer.when(x <= 0, jump={v: -v / 2}, name="strike")
    return hammer


def assert_three_strikes(run, tolerance):
    strikes = [k * math.pi / 2 for k in (1, 3, 5)]
    assert run.event_times("strike") == approx(strikes, abs=tolerance)
    assert run.at(3)["x"] == approx(-math.cos(3) / 2, abs=tolerance)
    assert run.final["x"] == approx(-math.cos(9) / 8, abs=tolerance)


@pytest.mark.parametrize("method", [*SOLVERS, "taylor"])
def test_named_method_is_used_and_finds_every_strike(simulate, hammer, method):
    run = simulate(hammer, until=9, method=method, rtol=1e-8)
    assert run.methods == {"hammer": method}
    assert_three_strikes(run, tolerance=1e-5)


def test_solver_can_be_given_as_a_class(simulate, hammer):
    run = simulate(hammer, until=9, method=Radau)
    assert run.methods == {"hammer": "Radau"}
    assert_three_strikes(run, tolerance=1e-7)


class Hermite(DenseOutput):
    def __init__(self, t_old, t, y_old, y, f_old, f):
        super().__init__(t_old, t)
        h, rise = t - t_old, y - y_old
        self.coefficients = np.array(
            [y_old, h * f_old, 3 * rise - h * (2 * f_old + f), h * (f_old + f) - 2 * rise]
        )

    def _call_impl(self, t):
        s = (t - self.t_old) / (self.t - self.t_old)
        return np.polynomial.polynomial.polyval(s, self.coefficients)


class ClassicalRungeKutta(OdeSolver):
    """Fixed steps, with nothing but what SciPy documents for a solver."""

    steps = 0

    def __init__(self, fun, t0, y0, t_bound, vectorized=False, **extraneous):
        super().__init__(fun, t0, y0, t_bound, vectorized)

    def _step_impl(self):
        t, y = self.t, self.y
        h = min(0.02, self.t_bound - t)
        k1 = self.fun(t, y)
        k2 = self.fun(t + h / 2, y + h / 2 * k1)
        k3 = self.fun(t + h / 2, y + h / 2 * k2)
        k4 = self.fun(t + h, y + h * k3)
        self._start = y, k1
        self.t, self.y = t + h, y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        ClassicalRungeKutta.steps += 1
        return True, None

    def _dense_output_impl(self):
        y_old, f_old = self._start
        return Hermite(self.t_old, self.t, y_old, self.y, f_old, self.fun(self.t, self.y))


def test_users_own_solver_takes_the_steps(simulate, hammer):
    ClassicalRungeKutta.steps = 0
    run = simulate(hammer, until=9, method=ClassicalRungeKutta)
    assert run.methods == {"hammer": "ClassicalRungeKutta"}
    assert ClassicalRungeKutta.steps >= 9 / 0.02
    assert_three_strikes(run, tolerance=1e-6)


def test_auto_is_dop853_interpreted_and_taylor_compiled(simulate, compiled, hammer):
    run = simulate(hammer, until=9)
    assert run.methods == {"hammer": "taylor" if compiled else "DOP853"}
    assert_three_strikes(run, tolerance=1e-7)


def test_polynomial_flow_is_exact_at_any_tolerance(simulate, ball):
    run = simulate(ball, until=2.6, rtol=1e-2)
    assert run.methods == {"ball": "exact"}
    assert run.event_times("bounce") == approx([1, 2, 2.5], abs=1e-14)


def test_named_solver_is_used_even_on_a_polynomial_flow(simulate, ball):
    run = simulate(ball, until=2.6, method="RK45")
    assert run.methods == {"ball": "RK45"}
    assert run.event_times("bounce") == approx([1, 2, 2.5], abs=1e-7)


def test_each_path_can_have_its_own_method(simulate, decay, ball):
    lab = ha.Scheme("lab")
    lab.add(ball, "ball")
    lab.add_many(decay, 3, "sample")
    chosen = {"sample[0]": "Radau", "sample[1]": "taylor", "sample[2]": "RK45"}
    run = simulate(lab, until=1, method=chosen)
    assert run.methods == {**chosen, "ball": "exact"}
    for path in chosen:
        assert run.event_times(f"{path}.fall") == approx([math.log(2)], abs=1e-7)


@pytest.mark.parametrize("method", SOLVERS)
def test_instances_on_one_solver_do_not_mix_their_steps(simulate, decay, method):
    lab = ha.Scheme("lab")
    lab.add_many(decay, 3, "sample", k=[1, 2, 3])
    run = simulate(lab, until=1, method=method)
    found = [run.final[f"sample[{i}].x"] for i in range(3)]
    assert found == approx([2 * math.exp(-k) for k in (1, 2, 3)], rel=1e-5)


@pytest.mark.parametrize("method", ["RK45", "DOP853", "taylor"])
@pytest.mark.parametrize("rtol", [1e-6, 1e-12])
def test_error_follows_rtol_however_small_the_state(simulate, decay, method, rtol):
    run = simulate(decay, until=5, initial={"x": 1e-20}, method=method, rtol=rtol)
    assert run.final["x"] / 1e-20 == approx(math.exp(-5), rel=100 * rtol, abs=0)


def test_max_step_makes_a_loose_solver_accurate(simulate, decay):
    run = simulate(decay, until=1, method="RK45", rtol=1e-2, max_step=0.01)
    assert run.final["x"] == approx(2 / math.e, rel=1e-10)


def named(names, argument=lambda u: u):
    return {name: lambda u, f=name: getattr(sympy, f)(argument(u)) for name in names.split()}


FAMILIES = {
    "algebraic": {
        **named("sqrt exp log"),
        "quotient": lambda u: (1 + u) / (2 - u),
        "cube": lambda u: u**3,
        "inverse square": lambda u: u**-2,
        "real power": lambda u: u**1.7,
        "constant base": lambda u: 2**u,
        "varying base and power": lambda u: u**u,
    },
    "trigonometric": {
        **named("sin cos tan cot sec csc asin acos atan acot"),
        **named("asec acsc", lambda u: 1 + u),
        "atan2": lambda u: sympy.atan2(u, 1 - 2 * u),
    },
    "hyperbolic": {
        **named("sinh cosh tanh coth sech csch asinh atanh asech acsch"),
        **named("acosh acoth", lambda u: 1 + u),
    },
}


@pytest.mark.parametrize("family", FAMILIES)
def test_taylor_integrates_each_elementary_function(simulate, family):
    model = ha.Aggregate("model")
    u = model.state("u", 0.2)
    rates = {model.state(name, 0): f(u) for name, f in FAMILIES[family].items()}
    model.flow({u: 0.8 - u, **rates})
    run = simulate(model, until=2, method="taylor")

    t = sympy.Symbol("t")
    expected = {
        name: float(mpmath.quad(sympy.lambdify(t, f(0.8 - 0.6 * sympy.exp(-t)), "mpmath"), [0, 2]))
        for name, f in FAMILIES[family].items()
    }
    assert run.methods == {"model": "taylor"}
    assert {name: run.final[name] for name in expected} == approx(expected, rel=1e-7)


@pytest.fixture
def special():
    model = ha.Aggregate("special")
    model.flow({model.state("x", 0): sympy.erf(ha.t)})
    return model


def test_auto_hands_any_other_function_to_scipy(simulate, special):
    run = simulate(special, until=1)
    assert run.methods == {"special": "DOP853"}
    assert run.final["x"] == approx(math.erf(1) + (1 / math.e - 1) / math.sqrt(math.pi), rel=1e-7)


def test_taylor_refuses_any_other_function_by_name(simulate, special):
    with pytest.raises(ha.ModelError, match="erf"):
        simulate(special, until=1, method="taylor")


@pytest.fixture
def swing():
    """x = cos t, far below its guard. Each input notes x, in the middle of some step."""
    swing = ha.Aggregate("swing")
    x, v, noted = swing.state("x", 1), swing.state("v", 0), swing.state("noted", 0)
    swing.flow({x: v, v: -x})
    swing.on(swing.input("look"), jump={noted: noted + x})
    swing.crossing(x - swing.parameter("level", 50), name="pass")
    return swing


def test_steps_far_from_a_guard_are_read_alike_with_and_without_a_record(simulate, swing):
    times = [0.3, 1.7, 1.71, 6.0]
    options = {"method": "DOP853", "inputs": {"look": [(time, 1) for time in times]}}
    bare, full = (simulate(swing, 7.3, record=record, **options) for record in (False, True))
    assert dict(bare.final) == dict(full.final)
    assert bare.final["noted"] == pytest.approx(np.cos(times).sum(), abs=1e-8)
    assert bare.final["x"] == pytest.approx(np.cos(7.3), abs=1e-8)


@pytest.mark.parametrize("rtol", [1e-6, 1e-9])
def test_peak_just_over_a_guard_is_found_among_steps_that_are_clear_of_it(simulate, swing, rtol):
    options = {"method": "DOP853", "rtol": rtol, "parameters": {"level": -0.999}}
    run = simulate(swing, 20, record=False, **options)
    assert run.counts["pass"] == 6

"""Flows against textbook solutions, and against simulation at other values."""

import os
import subprocess
import sys

import pytest
import sympy
from pytest import approx
from sympy import cos, exp, sin, sqrt

import hybridagg as ha
from hybridagg import t


def scalar(rate):
    body = ha.Aggregate("body")
    k, x0 = body.parameter("k", 2, positive=True), body.parameter("x0", 0.5, positive=True)
    x = body.state("x", x0)
    body.flow({x: rate(x, k)})
    return body, k, x0


def assert_simulated(model, **parameters):
    run = ha.simulate(model, until=0.4, parameters=parameters)
    for path, formula in ha.analytic.flow(model, parameters=parameters).items():
        number = ha.analytic.value(formula.subs(t, 0.4), model, parameters)
        assert number == approx(run.final[path], rel=1e-6)


SOLVED = {
    "polynomial": (lambda x, k: k * t, lambda k, x0: x0 + k * t**2 / 2),
    "affine": (lambda x, k: 1 - k * x, lambda k, x0: 1 / k + (x0 - 1 / k) * exp(-k * t)),
    "resonant": (lambda x, k: exp(-k * t) - k * x, lambda k, x0: (x0 + t) * exp(-k * t)),
    "varying": (lambda x, k: -k * t * x, lambda k, x0: x0 * exp(-k * t**2 / 2)),
    "logistic": (lambda x, k: k * x * (1 - x), lambda k, x0: 1 / (1 + (1 / x0 - 1) * exp(-k * t))),
    "Torricelli": (lambda x, k: -k * sqrt(x), lambda k, x0: (sqrt(x0) - k * t / 2) ** 2),
    "separable": (lambda x, k: k * exp(-x), lambda k, x0: sympy.log(k * t + exp(x0))),
}


@pytest.mark.parametrize("name", SOLVED)
def test_scalar_flow_has_its_textbook_solution(name):
    rate, solution = SOLVED[name]
    body, k, x0 = scalar(rate)
    assert sympy.simplify(ha.analytic.flow(body)["x"] - solution(k, x0)) == 0
    assert_simulated(body, k=0.7, x0=1.5)


@pytest.mark.parametrize(
    "rate",
    [
        lambda x, k: k - x**2,
        lambda x, k: k + x**2,
        lambda x, k: -k * x / (1 + x),
        lambda x, k: sin(k * t) - x,
    ],
    ids=["drag", "tangent", "Michaelis-Menten", "forced"],
)
def test_scalar_flow_agrees_with_simulation(rate):
    assert_simulated(scalar(rate)[0], k=0.7)


def test_values_choose_the_case_of_an_oscillator():
    spring = ha.Aggregate("spring")
    w, c = spring.parameter("w", 2, positive=True), spring.parameter("c", 1)
    x, v = spring.state("x", 1), spring.state("v", 0)
    spring.flow({x: v, v: -(w**2) * x - 2 * c * v})
    turn = sqrt(w**2 - c**2)
    damped = exp(-c * t) * (cos(turn * t) + c / turn * sin(turn * t))
    solution = ha.analytic.flow(spring)
    assert sympy.simplify(solution["x"] - damped) == 0
    assert not sympy.And(*solution.conditions).subs({w: 1, c: 2})
    for damping in (0, 2, 3):
        assert_simulated(spring, c=damping)


def test_three_coupled_compartments():
    body = ha.Aggregate("body")
    k, x = body.parameter("k", 2), body.state("x", [1, 0, 0])
    body.flow({x: sympy.Matrix([[-k, 1, 0], [1, -3, 1], [0, 1, -5]]) * x})
    assert_simulated(body, k=0.7)


def test_solution_that_ends_says_when():
    tank, k, x0 = scalar(SOLVED["Torricelli"][0])
    assert (t < 2 * sqrt(x0) / k) in ha.analytic.flow(tank).conditions


def test_mode_and_initial_state_can_be_chosen(heater):
    assert ha.analytic.flow(heater, "off", initial={"T": 20}) == {"T": 10 + 10 * exp(-t)}
    with pytest.raises(ha.ModelError, match="no mode 'of'"):
        ha.analytic.flow(heater, "of")


def test_names_are_escaped_in_a_notebook():
    body = ha.Aggregate("body")
    body.flow({body.state("a_b", 0): body.parameter("50%", 1)})
    latex = ha.analytic.flow(body)._repr_latex_()
    assert r"\text{a}\_\text{b}" in latex and r"\text{50}\%" in latex


def test_flow_without_a_closed_form_is_refused():
    with pytest.raises(ha.NotSolvable, match="no closed form"):
        ha.analytic.flow(scalar(lambda x, k: sin(x * t))[0])


SKYDIVER = """
import hybridagg as ha
diver = ha.Aggregate("diver")
v, h = diver.state("v", 0), diver.state("h", 3000)
diver.flow({v: diver.parameter("g", 10) - diver.parameter("k", 0.1) * v**2, h: -v})
print(ha.analytic.flow(diver)["h"])
"""


@pytest.mark.parametrize("seed", ["1", "2"])
def test_height_of_a_skydiver_does_not_depend_on_the_hash_seed(seed):
    environment = os.environ | {"PYTHONHASHSEED": seed}
    printed = subprocess.check_output([sys.executable, "-c", SKYDIVER], env=environment, text=True)
    assert sympy.S(printed) == sympy.S("3000 - log(cosh(t*sqrt(g*k)))/k")

"""A 0 / 0 without a stable form keeps its digits, whichever way the parameters get their values."""

import math

import pytest
from pytest import approx
from sympy import cos, exp, pi, sin, sqrt

import hybridagg as ha

FORMS = {
    # A function of x and p, the declared p, the run's p, the x where it is 0 / 0, and the limit.
    "two scales": (lambda x, p: (x - sin(p * x)) / x**3, 2, 1, 0, 1 / 6),
    "general rate": (lambda x, p: (x + 40) / (p - exp(-(x + 40) / 10)), -1, 1, -40, 10),
    "declared idle": (lambda x, p: (p * x - sin(p * x)) / x**3, 0, 2, 0, 4 / 3),
    "root": (lambda x, p: (sqrt(x) - 2) / (x - p), 1, 4, 4, 1 / 4),
    "no drag": (lambda x, p: (exp(-p * x) - 1 + p * x) / p**2, 0.5, 0, 3, 4.5),
    "little drag": (lambda x, p: (exp(-p * x) - 1 + p * x) / p**2, 0.5, 1e-10, 3, 4.5),
    "annuity": (lambda x, p: ((1 + p) ** x - 1) / p, 0.05, 1e-13, 3, 3),
    "compounding": (lambda x, p: (1 + p * x) ** (1 / p), 0.5, 1e-14, 1, math.e),
    "sine": (lambda x, p: sin(pi * x) / (x - p), 0.5, 1, 1, -math.pi),
    "cosine": (lambda x, p: p * cos(x) / (x - pi / 2), 1, 1, math.pi / 2, -1),
    "common factor": (lambda x, p: (x**2 - p) / (x**2 + x - 6), 1, 4, 2, 0.8),
    "root below": (lambda x, p: x / (sqrt(1 + p * x) - 1), 1, 1, 0, 2),
}


@pytest.mark.parametrize("name", FORMS)
def test_values_of_a_run_make_a_removable_point(simulate, name):
    shape, declared, given, at, limit = FORMS[name]
    a = ha.Aggregate("a")
    x = a.state("x", at + 1e-12)
    a.flow({x: at - x, a.state("q", 0): shape(x, a.parameter("p", declared))})
    assert simulate(a, until=1, parameters={"p": given}).final["q"] == approx(limit, rel=1e-8)


@pytest.fixture
def fall():
    """Under linear drag, which is declared by the mass."""
    fall = ha.Aggregate("fall")
    k = fall.parameter("k", 1 / fall.parameter("mass", 1))
    fall.at(3, jump={fall.state("depth", 0): (exp(-k * ha.t) - 1 + k * ha.t) / k**2})
    return fall


def test_removable_point_comes_through_another_parameter(simulate, fall):
    assert simulate(fall, until=3, parameters={"mass": 1e10}).final["depth"] == approx(4.5)


def test_removable_point_comes_from_a_scheme(simulate, fall):
    tower = ha.Scheme("tower")
    tower.add_many(fall, 2, "body", k=[1, 1e-10])
    depths = simulate(tower, until=3).final["body[*].depth"]
    assert list(depths) == approx([2 + math.exp(-3), 4.5])


def test_removable_point_lies_within_a_sweep(compiled, fall):
    depths = ha.sweep(fall, {"k": [1, 0, 1e-10]}, until=3, compiled=compiled).frame["depth"]
    assert list(depths) == approx([2 + math.exp(-3), 4.5, 4.5])


def test_other_values_keep_the_series():
    a = ha.Aggregate("a")
    x, p = a.state("x", 1), a.parameter("p", 2)
    a.flow({x: (x - sin(p * x)) / x**3})
    ha.simulate(a, until=1e-3, parameters={"p": 1}, compiled=True)
    assert ha.simulate(a, until=1e-3, parameters={"p": 3}, compiled=True).methods["a"] == "taylor"


def test_essential_singularity_is_not_searched_for_a_limit(simulate):
    model = ha.Aggregate("model")
    x = model.state("x", 1)
    model.flow({x: 1})
    model.define("f", (1 + sin(exp(1 / x) + exp(-1 / x))) / x**2)
    expected = (1 + math.sin(2 * math.cosh(0.5))) / 4
    assert simulate(model, 1).final["f"] == approx(expected)

"""A name is text: never parsed, never code, never shared between aggregates."""

import math

import pytest
import sympy
from pytest import approx

import hybridagg as ha


def epidemic(state, event):
    model = ha.Aggregate("epidemic")
    values = {"gamma": 2, "lambda": 4, "E": 2, "I": 3, "N": 8}
    gamma, lam, exposed, infected, total = (model.parameter(*item) for item in values.items())
    s = model.state(state, 1)
    model.flow({s: -gamma * lam * exposed * infected * s / total})
    model.crossing(s - 0.5, direction=-1, name=event)
    return model


@pytest.mark.parametrize("name", ["S", "θ", "уровень", "pi", "x); import os #", "'\"\n{0}"])
def test_names_that_mean_something_elsewhere_are_only_names(simulate, name):
    run = simulate(epidemic(name, "half"), until=1)
    assert run.event_times("half") == approx([math.log(2) / 6], rel=1e-7)
    assert run.final[name] == approx(math.exp(-6), rel=1e-6)
    assert run.at(0)[name] == approx(1)


def test_names_never_enter_the_generated_source():
    source = ha.source(epidemic("x); import os #", "raise SystemExit"))
    assert "import os" not in source
    assert "SystemExit" not in source
    assert "def " in source
    compile(source, "<generated>", "exec")


def test_states_of_one_name_in_two_aggregates_are_two_symbols():
    first, second = ha.Aggregate("a").state("x", 0), ha.Aggregate("a").state("x", 0)
    assert len((first - second).free_symbols) == 2


def test_path_gives_the_symbol_for_use_in_sympy():
    spring = ha.Aggregate("spring")
    k, x = spring.parameter("k", 2, positive=True), spring.state("x", 1)
    assert sympy.diff(k * x**2, spring.symbol("x")) == 2 * k * x
    assert spring.symbol("k").is_positive


def test_unknown_path_suggests_the_nearest(clock):
    with pytest.raises(ha.ModelError, match="period"):
        clock.symbol("perod")

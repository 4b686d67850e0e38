"""Least squares, on models whose best values and errors are known."""

import numpy as np
import pandas as pd
import pytest
import sympy
from pytest import approx

import hybridagg as ha


@pytest.fixture(scope="module")
def line():
    cart = ha.Aggregate("cart")
    cart.flow({cart.state("x", 0): cart.parameter("speed", 1)})
    return cart


TIMES, SEEN = np.arange(1.0, 7), np.array([2.9, 5.3, 6.8, 9.4, 10.7, 13.2])
GUESS = {"speed": 1, "x": 0}


def test_straight_line_has_the_values_and_errors_of_linear_regression(line, compiled):
    fit = ha.fit(line, {"t": TIMES, "x": SEEN}, GUESS, compiled=compiled)
    values, covariance = np.polyfit(TIMES, SEEN, 1, cov=True)
    assert fit.values.tolist() == approx(values)
    assert fit.standard_errors.tolist() == approx(np.sqrt(covariance.diagonal()))


def test_weights_follow_their_rows_and_missing_values_are_left_out(line):
    sigma = np.array([1, 2, 1, 3, 1, 5.0])
    data = pd.DataFrame({"t": TIMES, "x": np.where(TIMES == 3, np.nan, SEEN)})[::-1]
    fit, kept = ha.fit(line, data, GUESS, sigma={"x": sigma[::-1]}), TIMES != 3
    values, covariance = np.polyfit(TIMES[kept], SEEN[kept], 1, w=1 / sigma[kept], cov="unscaled")
    assert fit.values.tolist() == approx(values)
    assert fit.covariance.to_numpy() == approx(covariance)


def test_bound_holds_a_value_back(line):
    fit = ha.fit(line, {"t": TIMES, "x": SEEN}, GUESS, bounds={"speed": (0, 1.5)})
    assert fit.values.tolist() == approx([1.5, np.mean(SEEN - 1.5 * TIMES)], rel=1e-5)


def test_untidy_table_gives_the_same_fit(line):
    rows = [(f" {t} ", f"{x} ") for t, x in zip(TIMES, SEEN, strict=True)]
    untidy = pd.DataFrame([*rows[3:], ("", None), *rows[:3]], columns=[" T", "X "])
    assert ha.fit(line, untidy, GUESS).values.tolist() == approx(np.polyfit(TIMES, SEEN, 1))


def test_bad_tables_are_refused_by_column_and_by_row(line):
    with pytest.raises(ha.ModelError, match="'xx'"):
        ha.fit(line, {"t": TIMES, "xx": SEEN}, GUESS)
    with pytest.raises(ha.ModelError, match="row 1"):
        ha.fit(line, {"t": [1, 2, 3], "x": [1, "two", 3]}, GUESS)


def test_samples_taken_just_before_each_input_fit_the_left_side():
    body = ha.Aggregate("body")
    x, dose = body.state("x", 0), body.input("dose")
    body.flow({x: -body.parameter("k", 1) * x})
    body.on(dose, jump={x: x + dose})
    inputs, troughs = {"dose": [(0, 8), (1, 8), (2, 8)]}, {"t": [1, 2, 3], "x": [4, 6, 7]}
    fit = ha.fit(body, troughs, {"k": 1}, inputs=inputs, side="left")
    assert fit.values["k"] == approx(np.log(2))


def test_values_that_the_data_cannot_tell_apart_have_infinite_errors():
    cart = ha.Aggregate("cart")
    cart.flow({cart.state("x", 0): cart.parameter("a", 1) + cart.parameter("b", 1)})
    assert np.isinf(ha.fit(cart, {"t": TIMES, "x": SEEN}, {"a": 1, "b": 1}).standard_errors).all()


def test_random_model_is_refused():
    cart = ha.Aggregate("cart")
    x = cart.state("x", 0)
    cart.flow({x: cart.parameter("speed", 1)}, noise={x: 1})
    with pytest.raises(ha.ModelError, match="random"):
        ha.fit(cart, {"t": TIMES, "x": SEEN}, {"speed": 1})


@pytest.mark.parametrize("ulps", [-3, 3])
@pytest.mark.parametrize(("side", "dose"), [("left", 0), ("right", 1)])
def test_time_within_rounding_of_a_jump_is_the_time_of_the_jump(ulps, side, dose):
    body = ha.Aggregate("body")
    c = body.state("c", 0)
    body.flow({c: -body.parameter("k", 1) * c})
    body.every(0.1, jump={c: c + 1})
    n, r = np.arange(1, 8), np.exp(-0.2)
    data = {"t": n / 10 + ulps * np.spacing(n / 10), "c": (r - r**n) / (1 - r) + dose}
    assert ha.fit(body, data, {"k": 1}, side=side).values["k"] == approx(2)


@pytest.mark.filterwarnings("error")
def test_data_dated_in_years_are_told_to_give_t0(decay):
    years = np.arange(1, 9)
    data, guess = {"t": 1990 + years, "x": 2 * np.exp(-0.3 * years)}, {"k": 0.2, "x": 1}
    with pytest.raises(ha.NotSolvable, match="give t0="):
        ha.fit(decay, data, guess)
    assert ha.fit(decay, data, guess, t0=1990).values.tolist() == approx([0.3, 2])


@pytest.mark.parametrize("first", [2000, 1790, 1.7e9])
def test_dates_are_refused_even_where_a_wrong_fit_would_settle(line, first, compiled):
    data = {"t": first + 30 * TIMES, "x": SEEN}
    with pytest.raises(ha.NotSolvable, match="give t0="):
        ha.fit(line, data, {"speed": 1}, compiled=compiled)
    speed = ha.fit(line, data, {"speed": 1}, t0=0, compiled=compiled).values["speed"]
    assert speed == approx(data["t"] @ SEEN / (data["t"] @ data["t"]))


@pytest.mark.parametrize("guess", [1e11, 3e11, 1, 0])
def test_large_value_does_not_hide_a_small_one(guess, compiled):
    a = ha.Aggregate("a")
    x, y = a.state("x", 1), a.state("y", 1)
    a.flow({x: -x, y: -a.parameter("k", 1) * y})
    data = pd.DataFrame({"t": TIMES, "x": 1e11 * np.exp(-TIMES), "y": np.exp(-0.3 * TIMES)})
    fit = ha.fit(a, data, {"x": guess, "k": 2}, sigma=data / 100, compiled=compiled)
    assert fit.values.tolist() == approx([1e11, 0.3])


@pytest.mark.parametrize(("unit", "size"), [(1e-18, 1), (1e18, 1e-30), (1, 1e30)])
@pytest.mark.parametrize("guess", [2, 1e-15, 0])
def test_rate_and_data_in_any_unit(unit, size, guess, compiled):
    a = ha.Aggregate("a")
    x = a.state("x", size)
    a.flow({x: -a.parameter("k", 1, nonnegative=True) * x})
    data = {"t": TIMES / unit, "x": size * np.exp(-0.3 * TIMES)}
    assert ha.fit(a, data, {"k": guess * unit}, compiled=compiled).values["k"] / unit == approx(0.3)


def test_observation_without_a_value_is_named(compiled):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: a.parameter("k", 1)})
    a.define("level", sympy.log(x))
    with pytest.raises(ha.ModelError, match="'level' has no finite value at t=0"):
        ha.fit(a, {"t": [0, 1, 2], "level": [-5, 0, 0.7]}, {"k": 1}, compiled=compiled)


def test_unknown_keyword_names_the_function_that_was_called(line):
    with pytest.raises(ha.ModelError, match=r"fit has no option 'sigmas'\. Did you mean 'sigma'"):
        ha.fit(line, {"t": TIMES, "x": SEEN}, GUESS, sigmas=1)
    with pytest.raises(ha.ModelError, match="sensitivity has no option 't_eval'"):
        ha.sensitivity(line, 1, "x", t_eval=[1])
    with pytest.raises(ha.ModelError, match="periodic_orbit has no option 'until'"):
        ha.periodic_orbit(line, "lap", until=1)

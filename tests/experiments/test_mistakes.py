"""Arguments in other shapes than the usual: each is read, or refused by its name."""

import math

import numpy as np
import pandas as pd
import pytest
import sympy
from pytest import approx

import hybridagg as ha

DATA = {"t": [1, 2], "x": [1, 0.5]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: ha.verify(m, 1, deadlin=1), "verify has no option.*'deadline'"),
        (lambda m: ha.verify(m, 1, n=2.5), "n must be a whole number"),
        (lambda m: ha.verify(m, 1, false_alarm="low"), "false_alarm must be"),
        (lambda m: ha.steady_state(m, 1, confidance=1), "steady_state has no.*'confidence'"),
        (lambda m: ha.replicate(m, 1, 1, njobs=1), "replicate has no option.*'n_jobs'"),
        (lambda m: ha.sweep(m, {"k": np.array([1, 2], "m8[ns]")}, 1), "dates or durations"),
        (lambda m: ha.fit(m, DATA, {"k": 1}, bounds=[(0, 1)]), "bounds takes a dict"),
        (lambda m: ha.fit(m, DATA, {"k": 1}, bounds={"k": (0, "a")}), "a bound of 'k'"),
        (lambda m: ha.fit(m, {"t": [1], "х": [1]}, {"k": 1}), "Cyrillic letters. Type 'x'"),
        (lambda m: ha.bifurcation(m, {"k": [1]}, 3), "3 is not a path"),
        (lambda m: ha.periodic_orbit(m, "half", laps=10**12), "laps .* at most"),
        (lambda m: ha.parts.server(1, blocking="no"), "blocking is True or False"),
        (lambda m: ha.parts.router(range(10**10)), "the limit"),
    ],
)
def test_mistake_is_named(decay, call, message):
    with pytest.raises(ha.ModelError, match=message):
        call(decay)


def test_two_days_of_a_spreadsheet_need_their_start(decay):
    with pytest.raises(ha.NotSolvable, match="t0=45000"):
        ha.fit(decay, DATA | {"t": [45000, 45010]}, {"k": 0.1})


def test_series_stand_for_dicts(decay, compiled):
    given = {"sigma": pd.Series({"X": 0.1}), "bounds": pd.Series({"k": (0, 2)})}
    found = ha.fit(decay, DATA, {"k": 1}, compiled=compiled, **given)
    assert found.values["k"] == approx(math.log(2))
    assert found.standard_errors["k"] == approx(0.1 / math.sqrt(2))
    assert ha.verify(decay, 1, pd.Series({"x": 2 * sympy.exp(-ha.t)}), compiled=compiled).passed


def test_more_workers_than_runs(geiger):
    assert len(ha.replicate(geiger, 2, 1, n_jobs=10**7, compiled=True)) == 2


def test_quantiles_and_classes_leave_orbits_and_derivatives_alone(compiled):
    body = ha.Aggregate("body")
    x, out = body.state("x", 0), body.output("out")
    body.flow({x: -body.parameter("k", 1) * x})
    body.every(1, jump={x: x + 1}, emit={out: x}, name="dose")
    body.measure("median", x, ha.quantile(0.5))
    body.measure("trough", out, ha.quantile(0.5))
    body.measure("mean", x, by=x > 1)
    orbit = ha.periodic_orbit(body, "dose", compiled=compiled)
    assert orbit.state == approx({"x": 1 / (1 - 1 / math.e)})
    slope = ha.sensitivity(body, 1.5, "k", compiled=compiled).final.loc["x", "k"]
    assert slope == approx(-0.5 * math.exp(-0.5))


def test_orbit_keeps_a_constant_that_sets_only_its_period(compiled):
    saw = ha.Aggregate("saw")
    x = saw.state("x", 0)
    saw.flow({x: 1})
    saw.when(x >= saw.state("top", 2), jump={x: 0}, name="reset")
    assert ha.periodic_orbit(saw, "reset", compiled=compiled).state == {"x": 0, "top": 2}

"""Fits to several subjects, other errors, and profiles, against the closed form of oral dosing."""

import io

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import hybridagg as ha

TIMES = np.array([0.5, 1, 2, 4, 7, 9, 12])
DOSES = {"Ann": [(0, 100), (6, 50)], "Bo": [(0, 200)], "Cy": [(0, 80), (3, 80), (8, 80)]}
VOLUMES = {"Ann": 10, "Bo": 14, "Cy": 8}
GUESS = {"ka": 1, "ke": 0.1}


@pytest.fixture(scope="module")
def body():
    body = ha.Aggregate("body")
    ka, ke, V = (body.parameter(name, 1, positive=True) for name in ("ka", "ke", "V"))
    gut, blood, dose = body.state("gut", 0), body.state("blood", 0), body.input("dose")
    body.flow({gut: -ka * gut, blood: ka * gut - ke * blood})
    body.on(dose, jump={gut: gut + dose})
    body.define("C", blood / V)
    return body


def levels(ka, ke, volumes):
    curves = []
    for doses, volume in zip(DOSES.values(), volumes, strict=True):
        when, amounts = np.array(doses).T
        since = np.maximum(TIMES[:, None] - when, 0)
        curves.append((np.exp(-ke * since) - np.exp(-ka * since)) @ amounts / volume)
    return np.concatenate(curves) * ka / (ka - ke)


SEEN = levels(1.5, 0.2, VOLUMES.values()) * np.random.default_rng(1).lognormal(0, 0.1, 21)
DATA = pd.DataFrame({"id": np.repeat(list(DOSES), 7), "t": np.tile(TIMES, 3), "C": SEEN})
INPUTS = pd.DataFrame(
    [(name, t, "dose", amount) for name, doses in DOSES.items() for t, amount in doses],
    columns=["id", "t", "contact", "value"],
)
CONDITIONS = pd.DataFrame({"id": list(VOLUMES), "V": list(VOLUMES.values())})


def fitted(body, data=DATA, guess=GUESS, **options):
    options = {"by": "id", "inputs": INPUTS, "conditions": CONDITIONS, "compiled": True} | options
    return ha.fit(body, data, guess, **options)


def log_likelihood(error, predicted, sigma):
    if error == "log":
        return stats.lognorm.logpdf(SEEN, sigma, scale=predicted).sum()
    spread = sigma * (predicted if error == "proportional" else 1)
    return stats.norm.logpdf(SEEN, predicted, spread).sum()


@pytest.mark.parametrize("sigma", [None, 0.3])
@pytest.mark.parametrize("error", ["additive", "proportional", "log"])
def test_values_are_those_of_the_greatest_likelihood(body, error, sigma):
    def loss(logs):
        ka, ke, spread = np.exp(logs)
        return -log_likelihood(error, levels(ka, ke, VOLUMES.values()), sigma or spread)

    tests = {"xatol": 1e-9, "fatol": 1e-12}
    best = optimize.minimize(loss, np.log([1.5, 0.2, 0.2]), method="Nelder-Mead", options=tests)
    fit = fitted(body, error=error, sigma=sigma)
    assert fit.values.tolist() == approx(np.exp(best.x[:2]), rel=1e-5)
    assert fit.log_likelihood == approx(-best.fun, abs=1e-6)


def test_each_subject_gets_its_own_volume(body, compiled):
    def curve(_, ka, ke, *volumes):
        return np.log(levels(ka, ke, volumes))

    values, covariance = optimize.curve_fit(curve, None, np.log(SEEN), [1.5, 0.2, 10, 10, 10])
    options = {"conditions": None, "each": ["V"], "error": "log", "compiled": compiled}
    fit = fitted(body, guess=GUESS | {"V": 10}, **options)
    assert fit.values.index.tolist() == ["ka", "ke", "V[Ann]", "V[Bo]", "V[Cy]"]
    assert fit.values.tolist() == approx(values, rel=1e-5)
    assert fit.standard_errors.tolist() == approx(np.sqrt(covariance.diagonal()), rel=1e-4)
    assert fit.individual.loc["Bo"].tolist() == approx(values[[0, 1, 3]], rel=1e-5)
    assert fit.residuals["C"].tolist() == approx(SEEN - np.exp(curve(0, *values)), abs=1e-4)
    assert fit.runs["Cy"].inputs["t"].tolist() == [0, 3, 8]
    assert fitted(body, guess=fit.values, **options).values.tolist() == approx(values, rel=1e-5)
    legend = [text.get_text() for text in fit.plot().get_legend().texts]
    assert legend == ["id Ann", "id Bo", "id Cy", "data", "fit"]


def test_fixed_value_holds_for_all_and_so_do_inputs_without_the_column(body):
    once = 100 / 5 * 2 / 1.7 * (np.exp(-0.3 * TIMES) - np.exp(-2 * TIMES))
    data = {"id": [1] * 7 + [2] * 7, "t": [*TIMES] * 2, "C": [*once, *2 * once]}
    conditions, inputs = {1: {"V": 5}, 2: {"V": 2.5}}, {"dose": [(0, 100)]}
    fit = fitted(body, data, {"ke": 1}, fixed={"ka": 2}, conditions=conditions, inputs=inputs)
    assert fit.values.tolist() == approx([0.3])


def as_saved(table, **changes):
    """Shuffled, with other letters, stray spaces, an empty row and an empty column."""
    table = table.assign(**changes).sample(frac=1, random_state=1)
    lines = table.rename(columns=str.swapcase).to_csv(index=False).replace(",", " , ").splitlines()
    lines.insert(2, "," * (table.shape[1] - 1))
    return pd.read_csv(io.StringIO(",\n".join(lines) + ","))


def test_tables_as_people_save_them_give_the_same_fit(body):
    inputs, conditions = (
        as_saved(INPUTS, id=INPUTS["id"].str.upper()),
        as_saved(CONDITIONS, notes=None),
    )
    expected = fitted(body)
    for fit in (
        fitted(body, as_saved(DATA, notes=None), inputs=inputs, conditions=conditions),
        fitted(
            body,
            DATA.set_index(["id", "t"]),
            inputs={"dose": INPUTS.drop(columns="contact")},
            conditions=pd.DataFrame({"V": VOLUMES}),
        ),
    ):
        pd.testing.assert_series_equal(fit.values, expected.values)
        pd.testing.assert_frame_equal(fit.residuals, expected.residuals)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "subject"}, "no column 'subject'"),
        ({"by": None}, "need by="),
        ({"each": ["V"]}, "no guess for 'V'"),
        ({"fixed": {"ka": 1}}, "'ka' is to be fitted"),
        ({"error": "logarithmic"}, "no error 'logarithmic'"),
        ({"conditions": CONDITIONS[:2]}, "one row for id 'Cy'"),
        ({"conditions": CONDITIONS.assign(weight=70)}, "'weight'"),
        ({"inputs": INPUTS.replace("Bo", "Bob")}, "rows for id 'Bob'.*none for 'Bo'"),
        ({"inputs": INPUTS.drop(columns="id")}, "repeat a time, but have no column 'id'"),
        ({"data": pd.read_csv(io.StringIO(DATA.to_csv(sep=";")))}, "no column 'id'.*sep="),
        ({"inputs": INPUTS.rename(columns={"id": "who"})}, "a column 'who', but none 'id'"),
        ({"data": DATA.assign(id=DATA["id"].mask(DATA.index == 4))}, "row 4 .* has no 'id'"),
        ({"data": DATA.assign(id=DATA["id"].mask(DATA.index == 4, "ann"))}, "both 'Ann' and 'ann'"),
        ({"data": DATA.assign(C=SEEN * (DATA.index != 8)), "error": "log"}, "t=1 of 'Bo'"),
        ({"data": DATA.replace({"t": {0.5: 0}}), "error": "proportional"}, "is 0.*t=0 of 'Ann'"),
    ],
)
def test_mistakes_are_named(body, options, message):
    with pytest.raises(ha.ModelError, match=message):
        fitted(body, **options)


@pytest.fixture(scope="module")
def cart():
    cart = ha.Aggregate("cart")
    cart.flow({cart.state("x", 0): cart.parameter("speed", 1) + cart.parameter("wind", 0)})
    return cart


@pytest.mark.parametrize("sigma", [None, 0.5])
def test_profile_of_a_line_gives_the_interval_of_linear_regression(cart, sigma):
    seen = 2 * TIMES + [0.3, -0.2, 0.5, -0.6, 0.1, 0.4, -0.3]
    line = stats.linregress(TIMES, seen)
    interval = stats.t.interval(0.9, 5, line.slope, line.stderr)
    if sigma:
        interval = stats.norm.interval(0.9, line.slope, sigma / np.sqrt(7 * TIMES.var()))
    fit = ha.fit(cart, {"t": TIMES, "x": seen}, {"speed": 1, "x": 0}, sigma=sigma)
    profile = fit.profile("speed", 0.9)
    assert (profile.low, profile.high) == approx(interval, rel=1e-5)
    assert profile.frame["x"].tolist() == approx(seen.mean() - TIMES.mean() * profile.frame.index)
    assert profile.frame["log_likelihood"].max() == fit.log_likelihood
    assert profile.plot().get_xlabel() == "speed"


def test_profile_follows_a_likelihood_that_is_not_symmetric(body):
    def height(ka):
        def loss(ke):
            return -log_likelihood("log", levels(ka, ke, VOLUMES.values()), 0.5)

        return -optimize.minimize_scalar(loss, bounds=(0.01, 0.4)).fun

    fit = fitted(body, error="log", sigma=0.5)
    profile, best = fit.profile("ka"), fit.values["ka"]
    assert profile.high - best > 2 * (best - profile.low)
    for end in (profile.low, profile.high):
        assert 2 * (fit.log_likelihood - height(end)) == approx(stats.chi2.ppf(0.95, 1), rel=1e-3)


def test_profile_of_what_the_data_cannot_fix_reaches_its_bounds(cart):
    data, guess = {"t": [1, 2, 3, 4], "x": [2.1, 3.9, 6, 8.1]}, {"speed": 1, "wind": 1}
    profile = ha.fit(cart, data, guess, bounds={"speed": (0, None)}).profile("speed")
    assert (profile.low, profile.high) == (0, np.inf)


def test_time_of_a_part_that_delays_is_fitted(compiled):
    tank = ha.Aggregate("tank")
    x, job = tank.state("x", 0), tank.input("in", ["born"])
    tank.flow({x: -tank.parameter("k", 1) * x})
    tank.on(job, jump={x: x + 1})
    line = ha.Scheme("line")
    source, pipe = line.add(ha.parts.source(5), "source"), line.add(ha.parts.delay(1), "pipe")
    line.connect(source["out"], pipe["in"])
    line.connect(pipe["out"], line.add(tank, "tank")["in"])
    t = np.array([7, 8, 9, 12, 13.5])
    since = t[:, None] - [6.3, 11.3]
    data = {"t": t, "tank.x": (np.exp(-0.4 * since) * (since > 0)).sum(axis=1)}
    fit = ha.fit(line, data, {"pipe.time": 1, "tank.k": 0.2}, compiled=compiled)
    assert fit.values.tolist() == approx([1.3, 0.4])

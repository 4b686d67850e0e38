"""Intervals hold the truth as often as they say, also where nothing was seen."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import hybridagg as ha


@pytest.fixture(scope="module")
def lamp():
    lamp = ha.Aggregate("lamp")
    lamp.modes("on", "off", "stolen")
    n, rate = lamp.state("n", 0), lamp.parameter("rate", 0.01)
    lamp.at_rate(rate, jump={n: n + lamp.parameter("step", 1000)}, goto="off", name="blow")
    return lamp


@pytest.mark.parametrize(("rate", "n"), [(0.05, 100), (1, 60), (3, 200)])
def test_intervals_of_events_modes_and_means_cover_the_truth(lamp, rate, n):
    ensemble = ha.replicate(lamp, 300 * n, 1, seed=1, parameters={"rate": rate}, compiled=True)
    # Each block of runs is a study of its own.
    studies = ha.Sweep({"study": np.arange(300)}, ensemble, np.full(300, n))
    summary, p = studies.summary(), 1 - math.exp(-rate)
    tables = [(studies.probability("blow"), p), (summary.loc["mode=on"], 1 - p)]
    for table, truth in tables + [(summary.loc["n"], 1000 * rate)] * (rate >= 1):
        assert 0.92 <= ((table["low"] < truth) & (truth < table["high"])).mean() <= 0.98


def test_no_hit_and_all_hits_have_the_exact_interval(lamp):
    ensemble = ha.replicate(lamp, 50, 1, seed=1, parameters={"rate": 0})
    reach = 1 - 0.025 ** (1 / 50)
    assert ensemble.probability("blow").tolist() == approx([0, 0, reach])
    assert ensemble.probability(lamp.in_mode("on")).tolist() == approx([1, 1 - reach, 1])
    row = ensemble.summary().loc["mode=stolen", ["mean", "low", "high", "n", "failed"]]
    assert row.tolist() == approx([0, 0, reach, 50, 0])


def test_condition_may_be_a_formula_flags_or_a_function_and_failed_runs_do_not_count(lamp):
    with pytest.warns(UserWarning, match="failed"):
        ensemble = ha.replicate(lamp, 200, 1, seed=1, parameters={"rate": ha.uniform(-1, 3)})
    frame, n, rate = ensemble.frame, lamp.symbol("n"), lamp.symbol("rate")
    failed, flags = (frame["rate"] < 0).sum(), (frame["n"] < 1500) & (frame["rate"] < 2)
    ends = stats.beta(flags.sum() + 0.5, 200 - failed - flags.sum() + 0.5).interval(0.9)
    for what in ((n < 1500) & (rate < 2), flags, lambda f: ~(f["n"] >= 1500) & (f["rate"] < 2)):
        found = ensemble.probability(what, 0.9)
        assert found.tolist() == approx([flags.sum() / (200 - failed), *ends])
    assert set(ensemble.summary()["failed"]) == {failed}
    with pytest.raises(ha.ModelError, match="'step' stands for none of the columns"):
        ensemble.probability(n > lamp.symbol("step"))
    with pytest.raises(ha.ModelError, match="True or False for each"):
        ensemble.probability(frame["n"])


def test_no_spread_in_the_first_runs_is_not_precision(lamp):
    ensemble = ha.replicate(lamp, 30, 1, seed=2, precision={"n": 0.2}, record=["n"])
    row = ensemble.summary().loc["n"]
    assert not ensemble.frame["n"][:30].any()
    assert row["mean"] == approx(10, rel=0.03) and row["high"] - row["mean"] <= 0.2


def test_spread_that_is_never_seen_ends_in_a_warning_unless_nothing_is_random(lamp, decay):
    with pytest.warns(UserWarning, match="no spread was seen in 'n'"):
        assert len(ha.replicate(lamp, 30, 1, parameters={"rate": 0}, precision=1)) > 100_000
    assert len(ha.replicate(decay, 1, 1, precision=1e-9)) == 30

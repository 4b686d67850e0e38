"""A sweep is a study at each point of a grid, with the same draws at all of them."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture
def counter():
    counter = ha.Aggregate("counter")
    n = counter.state("n", 0)
    counter.at_rate(counter.parameter("rate", 1), jump={n: n + 1}, name="click")
    return counter


def test_every_combination_of_parameters_and_initial_states_is_run(decay):
    sweep = ha.sweep(decay, {"k": [2, 1], "x": np.array([3, 4, 5])}, until=1)
    frame = sweep.frame
    assert sweep.points == [(k, x) for k in (2, 1) for x in (3, 4, 5)]
    assert frame["x"].tolist() == approx([x * math.exp(-k) for k, x in sweep.points], rel=1e-8)
    assert list(zip(frame["k"], frame["initial x"], strict=True)) == sweep.points
    assert sweep.summary().loc[("x", 1, 4), "mean"] == approx(4 / math.e, rel=1e-8)
    assert sweep[2, 5].run(0).final["x"] == approx(5 * math.exp(-2), rel=1e-8)
    with pytest.raises(ha.ModelError, match="no point"):
        sweep[3, 3]


def test_a_point_is_what_replicate_gives_there(counter):
    sweep = ha.sweep(counter, {"rate": [1, 3]}, until=2, n=20, initial={"n": 7}, t_eval=[1])
    alone = ha.replicate(
        counter, 20, until=2, seed=sweep.seed, parameters={"rate": 3}, initial={"n": 7}, t_eval=[1]
    )
    pd.testing.assert_frame_equal(sweep[3].frame, alone.frame)
    pd.testing.assert_frame_equal(sweep[3].mean_path, alone.mean_path)


def test_common_random_numbers_make_differences_sharp(counter, compiled):
    n = 400
    sweep = ha.sweep(counter, {"rate": [10, 11]}, until=1, n=n, seed=1, compiled=compiled)
    # One Poisson process on two clocks: the difference is Poisson(1), and not of variance 21.
    difference = sweep[11].frame["n"] - sweep[10].frame["n"]
    assert difference.min() == 0
    assert difference.mean() == approx(1, abs=4 * math.sqrt(1 / n))
    assert difference.var() == approx(1, abs=4 * math.sqrt(3 / n))
    slow, fast = (sweep[rate].first_passage("click") for rate in (10, 11))
    both = ~slow["censored"]
    assert 10 * slow["t"][both].to_numpy() == approx(11 * fast["t"][both].to_numpy())


def test_more_draws_in_one_element_do_not_shift_those_of_another(counter):
    pair = ha.Scheme("pair")
    pair.add(counter, "varied")
    pair.add(counter, "other")
    sweep = ha.sweep(pair, {"varied.rate": [1, 9]}, until=3, n=10, seed=1)
    assert sweep[1].frame["other.n"].tolist() == sweep[9].frame["other.n"].tolist()
    assert sweep[1].frame["varied.n"].sum() < sweep[9].frame["varied.n"].sum()


def test_two_workers_give_the_same_as_one(counter):
    one, two = (
        ha.sweep(counter, {"rate": [1, 2, 3]}, until=2, n=10, seed=1, n_jobs=n_jobs).frame
        for n_jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_each_point_gets_the_replications_that_its_precision_needs(counter):
    sweep = ha.sweep(counter, {"rate": [0.3, 1, 9]}, until=1, seed=1, precision=0.1, compiled=True)
    summary = sweep.summary().loc["n"]
    assert (summary["high"] - summary["mean"] <= 0.1).all()
    assert 30 < len(sweep[0.3]) < len(sweep[1]) < len(sweep[9])
    assert summary["mean"].tolist() == approx([0.3, 1, 9], abs=0.2)


def test_failures_name_their_point(counter):
    with pytest.warns(UserWarning, match="3 replications failed"):
        sweep = ha.sweep(counter, {"rate": [1, -1]}, until=1, n=3, seed=4)
    assert sweep.failures[["rate", "replication", "seed"]].to_numpy().tolist() == [
        [-1, i, 4] for i in range(3)
    ]
    assert sweep.failures["cause"].str.contains("negative").all()
    assert sweep.summary().loc["n", "n"].to_dict() == {1: 3, -1: 0}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, 2], "takes a dict"),
        ({"rate": 1}, "takes a dict"),
        ({}, "no values"),
        ({"rate": []}, "no values"),
        ({"rat": [1]}, "rate"),
    ],
)
def test_bad_grids_are_refused(counter, values, message):
    with pytest.raises(ha.ModelError, match=message):
        ha.sweep(counter, values, until=1)

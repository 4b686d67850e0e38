"""Replications agree with theory, and each is the same however it is run."""

import functools
import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import hybridagg as ha


def population(birth=1.0, death=0.1):
    """Immigration and death. X(t) is Poisson until it is set to 50 at t = 25."""
    model = ha.Aggregate("population")
    X = model.state("X", 0)
    model.at_rate(model.parameter("birth", birth), jump={X: X + 1}, name="arrive")
    model.at_rate(model.parameter("death", death) * X, jump={X: X - 1}, name="die")
    model.at(25, jump={X: 50}, name="restock")
    return model


def test_case_28_of_the_discrete_stochastic_models_test_suite():
    n, t = 10_000, np.array([1.0, 10, 24, 25, 30, 50])
    ensemble = ha.replicate(population(), n, until=50, t_eval=t, seed=1, compiled=True)
    # Since the last start: a binomial number of survivors, and a Poisson number of newcomers.
    start, alive = np.where(t < 25, 0, 50), np.exp(-0.1 * np.where(t < 25, t, t - 25))
    mean = start * alive + 10 * (1 - alive)
    variance = start * alive * (1 - alive) + 10 * (1 - alive)
    assert mean[[1, -1]] == approx([6.321206, 13.283400], abs=1e-6)
    assert variance[[1, -1]] ** 0.5 == approx([2.514201, 3.598125], abs=1e-6)

    found, sd = ensemble.mean_path["X"].to_numpy(), ensemble.sd_path["X"].to_numpy()
    assert (found[3], sd[3]) == approx((50, 0), abs=1e-12)
    free = t != 25
    # Both are about standard normal; the excess kurtosis, at most 1.06, widens the second by 24%.
    assert abs((found - mean)[free] * np.sqrt(n / variance[free])).max() < 4
    assert abs((sd[free] ** 2 / variance[free] - 1) * math.sqrt(n / 2)).max() < 5
    last = ensemble.frame["X"]
    assert (found[-1], sd[-1]) == approx((last.mean(), last.std()), rel=1e-12)


def test_intervals_cover_the_true_mean_as_often_as_they_say():
    studies, size = 400, 4
    model = population(birth=20, death=0)
    whole = ha.replicate(model, studies * size, until=2, seed=2, compiled=True)
    frame, covered = whole.frame[["X", "status"]], 0
    for first in range(0, len(frame), size):
        whole.frame = frame[first : first + size]
        low, high = whole.summary().loc["X", ["low", "high"]]
        covered += low < 40 < high
    # Normal quantiles in place of Student's would cover 85.5%.
    assert covered == approx(0.95 * studies, abs=3 * math.sqrt(studies * 0.95 * 0.05))


@pytest.mark.parametrize("confidence", [0.5, 0.99])
def test_summary_is_students_interval(confidence):
    ensemble = ha.replicate(population(), 8, until=5, seed=1)
    X, row = ensemble.frame["X"], ensemble.summary(confidence).loc["X"]
    interval = stats.t.interval(confidence, 7, X.mean(), stats.sem(X))
    assert row.tolist() == approx([X.mean(), X.std(), *interval, 8, 0])


def depot():
    """Has all that one replication could leave behind for the next, and three ways to fail."""
    store = ha.Aggregate("store")
    rate = store.parameter("rate", 1, positive=True)
    x, score, total = store.state("x", 0), store.state("score", 0), store.state("total", 0)
    held = store.queue("held", ["due"])
    store.memory("seen", lambda: [])
    store.flow({x: held.length - x})
    store.at_rate(
        rate,
        jump={held: held.push({"due": ha.t + ha.duration(ha.uniform(-0.05, 4))})},
        do=lambda z: z["seen"].append(z.rng.random()),
        name="take",
    )
    store.when(ha.t >= held.front["due"], jump={held: held.pop(), total: total + x}, name="ship")

    def audit(z):
        z["score"] = sum(z["seen"])
        if z.rng.random() < 0.2:
            raise LookupError("the books are lost")

    store.at(4, do=audit, name="audit")
    store.measure("stock", held.length)
    store.measure("best", score, "max")
    scheme = ha.Scheme("depot")
    scheme.add(store, "store", rate=ha.uniform(-1, 6), x=ha.normal(0, 1))
    return scheme


@functools.cache
def study_depot(**options):
    with pytest.warns(UserWarning, match="replications failed, and are left out.* of seed 5"):
        return ha.replicate(depot(), 96, until=6, seed=5, t_eval=[1, 6], **options)


def assert_same(one, other):
    for table in ("frame", "firsts", "failures", "mean_path", "sd_path"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table), check_exact=True)


def test_a_replication_is_the_same_alone_replayed_and_in_a_batch(compiled):
    model, ensemble = depot(), study_depot(compiled=compiled)
    causes = ensemble.failures.set_index("replication")["cause"]
    # Some runs reuse the memory of a run that failed in each way.
    followed = causes[[i for i in causes.index if i < 95 and i + 1 not in causes.index]]
    chosen = {0, 1, 2, 93, 94, 95}
    for way in ("positive", "negative", "the books are lost"):
        failed = followed.index[followed.str.contains(way)][:2]
        assert len(failed)
        chosen |= {*failed, *(failed + 1)}

    for i, row in ensemble.frame.loc[sorted(chosen)].iterrows():
        options = {"seed": 5, "replication": i, "compiled": compiled}
        if i in causes.index:
            with pytest.raises((ha.SimulationError, ha.ModelError)) as caught:
                ha.simulate(model, 6, **options)
            assert str(caught.value).splitlines()[0] == causes[i].splitlines()[0]
            continue
        for run in (ha.simulate(model, 6, **options), ensemble.run(i)):
            known = {**run.final, **run.measures, **run.counts, "t_end": 6, "status": "finished"}
            known["store.rate"], known["initial store.x"] = (
                run.final["store.rate"],
                run.at(0)["store.x"],
            )
            assert row.to_dict() == known
            assert ensemble.firsts.loc[i, "store.audit"] == 4
            assert len(run.final["store.seen"]) == len(run.event_times("store.take"))


def test_two_workers_give_the_same_as_one(compiled):
    assert_same(study_depot(compiled=compiled, n_jobs=2), study_depot(compiled=compiled))


def test_compiled_replications_are_the_interpreted_ones():
    found, expected = study_depot(compiled=True), study_depot(compiled=False)
    # Their solvers differ, and each keeps a step to 1e-9.
    pd.testing.assert_frame_equal(found.frame, expected.frame, rtol=1e-7)


def test_a_larger_study_begins_with_the_smaller_one():
    small = ha.replicate(population(), 10, until=5)
    large = ha.replicate(population(), 100, until=5, seed=small.seed)
    pd.testing.assert_frame_equal(small.frame, large.frame[:10])


def test_noise_is_the_same_alone_and_in_a_batch_that_takes_a_path():
    walk = ha.Aggregate("walk")
    x = walk.state("x", 0)
    walk.flow({x: -x}, noise={x: 1})
    ensemble = ha.replicate(walk, 3, until=1, seed=1, t_eval=[0.123, 0.5])
    for i, value in ensemble.frame["x"].items():
        assert value == ha.simulate(walk, 1, seed=1, replication=i).final["x"]
        assert value == ensemble.run(i).final["x"]


def test_failures_are_reported_and_not_averaged_in():
    def check(z):
        if z["u"] > 0.5:
            raise OverflowError("too large")

    model = ha.Aggregate("lottery")
    u = model.state("u", 0)
    model.at(1, jump={u: ha.uniform()}, name="draw")
    model.at(2, do=check, name="check")
    model.measure("level", u)
    with pytest.warns(UserWarning, match="too large"):
        ensemble = ha.replicate(model, 400, until=3, seed=3, t_eval=[1.5])
    frame, failures = ensemble.frame, ensemble.failures
    failed = frame["status"] == "failed"
    assert len(ensemble) == 400
    assert failed.sum() == approx(200, abs=40)
    assert f"{failed.sum()} failed" in repr(ensemble)
    assert failures["replication"].tolist() == frame.index[failed].tolist()
    assert set(zip(failures["seed"], failures["time"], strict=True)) == {(3, 2)}
    assert failures["cause"].str.contains("too large").all()
    assert frame.loc[failed, ["u", "level"]].isna().all(axis=None)

    summary = ensemble.summary()
    assert set(summary["n"]) == {400 - failed.sum()}
    assert summary.loc["t_end", "mean"] == 3
    # What is left is uniform up to 1/2, with a standard error of 0.01.
    assert summary.loc["u", "mean"] == approx(0.25, abs=0.04)
    assert ensemble.mean_path.loc[1.5, "u"] == approx(summary.loc["u", "mean"])
    assert ensemble.first_passage("draw").index.tolist() == frame.index[~failed].tolist()
    with pytest.raises(ha.SimulationError, match="too large"):
        ensemble.run(failures["replication"][0])


def test_a_study_in_which_every_run_fails_has_no_mean():
    model = ha.Aggregate("doomed")
    model.state("x", 1)
    model.at(1, do=lambda z: 1 / 0, name="divide")
    with pytest.warns(UserWarning, match="30 replications failed"):
        ensemble = ha.replicate(model, 2, until=2, precision=0.1, t_eval=[0.5])
    assert ensemble.summary().loc["x", "n"] == 0
    assert math.isnan(ensemble.summary().loc["x", "mean"])
    assert ensemble.mean_path["x"].isna().all() and ensemble.sd_path["x"].isna().all()
    assert ensemble.survival("divide").empty


@pytest.mark.parametrize("precision", [0.1, {"X": 0.1}])
def test_precision_runs_until_the_interval_is_that_narrow(precision):
    model = population(death=0)
    ensemble = ha.replicate(model, 10, until=4, seed=1, precision=precision, compiled=True)
    row = ensemble.summary().loc["X"]
    assert row["high"] - row["mean"] <= 0.1
    # The variance is 4, and its estimate from the 240 runs of the second stage is good to 10%.
    assert len(ensemble) == approx(4 * (1.96 / 0.1) ** 2, rel=0.4)
    fixed = ha.replicate(model, len(ensemble), until=4, seed=1, compiled=True)
    pd.testing.assert_frame_equal(ensemble.frame, fixed.frame)


def test_a_precision_out_of_reach_ends_the_study_with_a_warning():
    with pytest.warns(UserWarning, match="would take about"):
        assert len(ha.replicate(population(), 5, until=1, seed=1, precision=1e-6)) == 30


def test_first_passage_counts_runs_that_never_got_there_as_censored():
    n = 4000
    ensemble = ha.replicate(population(birth=0.5), n, until=2, seed=1, compiled=True)
    passage, survival = ensemble.first_passage("arrive"), ensemble.survival("arrive")
    assert set(passage.loc[passage["censored"], "t"]) == {2}
    # By the Dvoretzky-Kiefer-Wolfowitz inequality, this is exceeded less than once in 1,000.
    bound = math.sqrt(math.log(2000) / (2 * n))
    assert passage["censored"].mean() == approx(math.exp(-1), abs=bound)
    assert survival.to_numpy() == approx(np.exp(-0.5 * survival.index.to_numpy()), abs=bound)
    i = passage["t"].idxmin()
    assert ensemble.run(i).event_times("arrive")[0] == passage.loc[i, "t"]


def test_survival_allows_for_runs_that_stop_early():
    unit = ha.Aggregate("unit")
    unit.at_rate(0.5, name="fail")
    unit.at_rate(0.5, stop=True, name="withdraw")
    pair = ha.Scheme("pair")
    pair.add_many(unit, 2, "unit")
    ensemble = ha.replicate(pair, 1000, until=11, t0=10, seed=1)
    assert set(ensemble.frame["status"]) == {"stopped", "finished"}
    # Greenwood's standard error is 0.021. To ignore the stops would give 0.57.
    assert ensemble.survival("unit[*].fail")[11] == approx(math.exp(-1), abs=0.07)


def test_a_run_that_has_stopped_keeps_its_state(fuse):
    ensemble = ha.replicate(fuse, 2, until=3, t_eval=[0, 0.5, 2])
    assert ensemble.mean_path["x"].tolist() == approx([0, 0.5, 1])
    assert ensemble.frame["t_end"].tolist() == approx([1, 1])


def test_record_limits_the_columns(ball):
    assert list(ha.replicate(ball, 1, until=1, record=["v"]).frame) == ["v", "t_end", "status"]


def test_a_changed_model_is_not_replayed(ball):
    ensemble = ha.replicate(ball, 2, until=1)
    with pytest.raises(ha.ModelError, match="numbered 0 to 1"):
        ensemble.run(2)
    ball.state("spin", 0)
    with pytest.raises(ha.ModelError, match="has changed"):
        ensemble.run(0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"precision": 0}, "must be positive"),
        ({"precision": {"height": 1}}, "height"),
        ({"t_eval": [0, 2]}, "must lie between"),
        ({"replication": 3}, "from 0"),
    ],
)
def test_bad_arguments_are_refused(ball, options, message):
    with pytest.raises(ha.ModelError, match=message):
        ha.replicate(ball, **{"n": 2, "until": 1, **options})

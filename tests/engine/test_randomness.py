"""Draws and hazards follow their laws, each from a stream of its own."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import hybridagg as ha

DRAWS = {
    "exponential": (lambda: ha.exponential(4), stats.expon(scale=1 / 4)),
    "uniform": (lambda: ha.uniform(2, 5), stats.uniform(2, 3)),
    "normal": (lambda: ha.normal(1, 3), stats.norm(1, 3)),
    "lognormal": (lambda: ha.lognormal(1, 0.4), stats.lognorm(0.4, scale=math.e)),
    "gamma": (lambda: ha.gamma(3, 2), stats.gamma(3, scale=2)),
    "gamma of small shape": (lambda: ha.gamma(0.5, 2), stats.gamma(0.5, scale=2)),
    "weibull": (lambda: ha.weibull(1.5, 3), stats.weibull_min(1.5, scale=3)),
    "triangular": (lambda: ha.triangular(1, 2, 5), stats.triang(0.25, loc=1, scale=4)),
    "bernoulli": (lambda: ha.bernoulli(0.3), stats.bernoulli(0.3)),
    "poisson": (lambda: ha.poisson(2.5), stats.poisson(2.5)),
    "poisson of large mean": (lambda: ha.poisson(1000), stats.poisson(1000)),
    "choice": (lambda: ha.choice([1, 2, 3, 4]), stats.randint(1, 5)),
    "weighted choice": (
        lambda: ha.choice([1, 5, 10], p=[0.6, 0.3, 0.1]),
        stats.rv_discrete(values=([1, 5, 10], [0.6, 0.3, 0.1])),
    ),
    "scipy": (lambda: ha.draw(stats.beta(2, 5)), stats.beta(2, 5)),
}


def assert_follows(sample, law):
    """The mean and the variance lie within five standard errors of the law's."""
    n = len(sample)
    mean, variance, excess = (float(moment) for moment in law.stats(moments="mvk"))
    assert n >= 500
    assert np.mean(sample) == approx(mean, abs=5 * math.sqrt(variance / n))
    assert np.var(sample, ddof=1) == approx(variance, rel=5 * math.sqrt((excess + 2) / n))


@pytest.fixture(scope="module")
def samples():
    """Each way of running gives one table, with a column of 5,000 values for each draw."""
    urn = ha.Aggregate("urn")
    out = urn.output("out", fields=list(DRAWS))
    urn.every(1, emit={out: {name: draw() for name, (draw, _) in DRAWS.items()}})
    runs = {way: ha.simulate(urn, until=5000, seed=1, compiled=way) for way in (False, True)}
    return {way: pd.DataFrame(list(run.outputs["value"])) for way, run in runs.items()}


@pytest.mark.parametrize("name", DRAWS)
def test_draw_has_the_mean_and_variance_of_its_law(samples, compiled, name):
    assert_follows(samples[compiled][name], DRAWS[name][1])


def test_draws_of_one_event_are_uncorrelated(samples, compiled):
    table = samples[compiled]
    correlations = table.corr().to_numpy() - np.eye(len(DRAWS))
    assert np.abs(correlations).max() < 5 / math.sqrt(len(table))


def test_compiling_changes_no_draw(samples):
    pd.testing.assert_frame_equal(samples[False], samples[True], rtol=1e-12, atol=1e-12)


def test_one_draw_used_twice_in_an_event_has_one_value_and_two_draws_have_two(simulate):
    dice = ha.Aggregate("dice")
    kept, gap = dice.state("kept", 0), dice.state("gap", 0)
    throw = ha.normal(0, 1)
    dice.every(1, jump={kept: throw, gap: throw - ha.normal(0, 1)}, emit={dice.output("o"): throw})
    run = simulate(dice, until=1000, seed=2)
    states = run.at(np.arange(1.0, 1001))
    assert states["kept"].to_numpy() == approx(run.outputs["value"].to_numpy(dtype=float))
    assert_follows(states["gap"], stats.norm(0, math.sqrt(2)))


def test_initial_state_and_override_are_drawn_once_for_each_instance(simulate):
    seedling = ha.Aggregate("seedling")
    mean, growth = seedling.parameter("mean", 0), seedling.parameter("growth", 0)
    seedling.flow({seedling.state("height", ha.normal(mean, 2)): growth})
    bed = ha.Scheme("bed")
    bed.add_many(seedling, 500, "plant", mean=10, growth=ha.uniform(1, 3))
    run = simulate(bed, until=1, seed=3)
    heights = run.at([0, 1])[[f"plant[{i}].height" for i in range(500)]].to_numpy(dtype=float)
    assert_follows(heights[0], stats.norm(10, 2))
    assert_follows(heights[1] - heights[0], stats.uniform(1, 2))


def test_random_period_and_random_goto_make_a_marked_renewal_process(simulate):
    coin = ha.Aggregate("coin")
    coin.modes("ready", "heads", "tails")
    coin.every(ha.uniform(1, 2), goto=ha.choice(["heads", "tails"], p=[0.3, 0.7]), name="toss")
    coin.after(0.5, mode="heads", goto="ready", name="win")
    run = simulate(coin, until=3000, seed=4)
    tosses = run.event_times("toss")
    assert_follows(np.diff(tosses), stats.uniform(1, 1))
    assert run.counts["win"] / len(tosses) == approx(0.3, abs=5 * math.sqrt(0.21 / len(tosses)))


def test_constant_hazard_gives_exponential_gaps(simulate, geiger):
    clicks = simulate(geiger, until=1000, initial={"rate": 4}, seed=5).event_times("click")
    assert_follows(np.diff(clicks), stats.expon(scale=1 / 4))


def test_hazard_that_grows_with_a_state_gives_rayleigh_lifetimes(simulate):
    part = ha.Aggregate("part")
    wear = part.state("wear", 0)
    part.flow({wear: 1})
    part.at_rate(wear, jump={wear: 0}, name="failure")
    failures = simulate(part, until=2000, seed=6).event_times("failure")
    assert_follows(np.diff(failures), stats.rayleigh())


def test_hazard_that_grows_with_time_is_poisson_in_its_integral(simulate):
    rush = ha.Aggregate("rush")
    rush.at_rate(2 * ha.t, name="arrival")
    arrivals = simulate(rush, until=40, seed=7).event_times("arrival")
    assert_follows(np.diff(arrivals**2), stats.expon())


def test_hazard_keeps_its_threshold_when_its_rate_changes(simulate, geiger):
    threshold = simulate(geiger, until=50, seed=8).event_times("click")[0]
    # Half is spent at rate 1, nothing during the pause, and the other half at rate 4.
    tuning = [(threshold / 2, 0), (threshold / 2 + 10, 4)]
    run = simulate(geiger, until=50, seed=8, inputs={"tune": tuning})
    assert run.event_times("click")[0] == approx(threshold / 2 + 10 + threshold / 8, rel=1e-9)


def test_copies_of_an_aggregate_do_not_share_a_stream(simulate):
    atom = ha.Aggregate("atom")
    lifetime = atom.state("lifetime", 0)
    atom.modes("excited", "ground")
    atom.at_rate(2, mode="excited", goto="ground", jump={lifetime: ha.t})
    gas = ha.Scheme("gas")
    gas.add_many(atom, 2000, "atom")
    final = simulate(gas, until=50, seed=9, record=False).final
    lifetimes = np.array([final[f"atom[{i}].lifetime"] for i in range(2000)])
    assert len(set(lifetimes)) == 2000
    assert_follows(lifetimes.reshape(1000, 2).min(axis=1), stats.expon(scale=1 / 4))


def clicks(run, path="click"):
    times = list(run.event_times(path))
    assert times
    return times


def test_seed_decides_the_run(simulate, geiger):
    first, again, other = (clicks(simulate(geiger, until=50, seed=seed)) for seed in (1, 1, 2))
    assert first == again
    assert first != other


def test_unseeded_run_is_new_and_tells_the_seed_that_repeats_it(simulate, geiger):
    run = simulate(geiger, until=50)
    assert clicks(simulate(geiger, until=50)) != clicks(run)
    assert clicks(simulate(geiger, until=50, seed=run.seed)) == clicks(run)


def test_compiling_changes_no_hazard(geiger):
    interpreted = ha.simulate(geiger, until=50, seed=10)
    compiled = ha.simulate(geiger, until=50, seed=10, compiled=True)
    assert clicks(compiled) == approx(clicks(interpreted), rel=1e-12)


def test_adding_an_element_leaves_the_draws_of_the_others_alone(simulate, geiger):
    small, large = ha.Scheme("lab"), ha.Scheme("lab")
    small.add(geiger, "old")
    large.add(geiger, "new")
    large.add(geiger, "old")
    before, after = simulate(small, until=50, seed=11), simulate(large, until=50, seed=11)
    assert clicks(after, "old.click") == clicks(before, "old.click")

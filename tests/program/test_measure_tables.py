"""Quantiles, fractions, weights and classes, in aggregates and in schemes."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha

HOUR = sympy.floor(ha.t % 3)
STATS = {"mean": "mean", "sum": "sum", "min": "min", "max": "max"}


@pytest.fixture(scope="module")
def shop():
    shop = ha.Scheme("shop")
    fields = {"size": ha.normal(1, 2), "kind": ha.poisson(1)}
    out = shop.add(ha.parts.source(rate=20, fields=fields), "door")["out"]
    for stat in [*STATS, "variance", "rate"]:
        shop.measure(stat, out["size"], stat, by=out["kind"])
    for p in (0.1, 0.9):
        shop.measure(f"q{10 * p:g}", out["size"], ha.quantile(p))
    shop.measure("medians", out["size"], ha.quantile(0.5), by=HOUR)
    shop.measure("hourly", out, "rate", by=HOUR)
    shop.measure("small", out["size"] <= 0)
    shop.measure("first kind", out["size"], weight=sympy.Eq(out["kind"], 1))
    return shop


def test_measures_of_signals_agree_with_the_log(simulate, shop, tmp_path):
    run = simulate(shop, 31.5, seed=1, warmup=3)
    run.save(tmp_path / "run.npz")
    jobs = run.signals("door.out").query("t >= 3")
    sizes, hours = jobs.groupby("kind")["size"], jobs.groupby(jobs["t"] % 3 // 1)["size"]
    expected = {stat: sizes.agg(stat) for stat in STATS}
    expected |= {"variance": sizes.var(ddof=0), "rate": sizes.count() / 28.5}
    expected["hourly"] = hours.count() / [10, 9.5, 9]
    for measures in (run.measures, ha.load(tmp_path / "run.npz").measures):
        for name, series in expected.items():
            assert measures[name].to_dict() == approx(series.to_dict())
    medians = hours.agg(np.quantile, 0.5, method="inverted_cdf")
    assert run.measures["medians"].to_dict() == approx(medians.to_dict(), rel=0.005)
    tails = np.quantile(jobs["size"], [0.1, 0.9], method="inverted_cdf")
    assert [run.measures["q1"], run.measures["q9"]] == approx(tails, rel=0.005)
    assert run.measures["small"] == approx((jobs["size"] <= 0).mean())
    assert run.measures["first kind"] == approx(sizes.mean()[1])


def test_studies_steps_and_one_level_give_the_same_quantile(shop):
    alone = ha.simulate(shop, 5, seed=1, replication=1).measures["q9"]
    assert ha.replicate(shop, 2, 5, seed=1).frame["q9"][1] == alone
    simulation = ha.Simulation(shop.flatten(), seed=1, replication=1)
    for until in (1, 2.5, 5):
        simulation.advance(until)
        last = simulation.result().measures["q9"]
    assert last == alone
    assert "quantile 0.9" in str(shop.describe())


def test_measures_over_time_by_hour_and_their_quantiles(simulate):
    tank = ha.Aggregate("tank")
    x, n = tank.state("x", 0), tank.state("n", 0)
    tank.flow({x: 1})
    tank.at([1.5, 2], jump={n: n + 1})
    tank.measure("x by hour", x, by=HOUR)
    tank.measure("n by hour", n, "min", by=HOUR)
    tank.measure("rise", x**2, "rate", by=n)
    for name, what, p in [("n low", n, 0.3), ("n high", n, 0.9), ("x high", x, 0.9)]:
        tank.measure(name, what, ha.quantile(p))
    measures = simulate(tank, 6).measures
    assert measures["x by hour"].to_dict() == approx({0: 2, 1: 3, 2: 4})
    assert measures["n by hour"].to_dict() == {0: 0, 1: 0, 2: 2}
    assert measures["rise"].to_dict() == approx({0: 1.5, 1: 3.5, 2: 8})
    assert (measures["n low"], measures["n high"]) == (1, 2)
    assert measures["x high"] == approx(5.4, rel=0.01)


def test_scheme_measures_the_sum_of_continuous_outputs():
    wave = ha.Aggregate("wave")
    wave.output("y", value=sympy.sin(ha.t) - 3)
    pair = ha.Scheme("pair")
    waves = pair.add_many(wave, 2)
    pair.measure("high", waves["y"] > -5)
    pair.measure("quartile", waves["y"], ha.quantile(0.25))
    measures = ha.simulate(pair, 2 * math.pi).measures
    assert measures["high"] == approx(1 / 3)
    assert measures["quartile"] == approx(-6 - math.sqrt(2), rel=0.01)


def test_classes_must_be_few_and_steady():
    clock = ha.Aggregate("clock")
    clock.measure("m", 1, by=ha.t)
    with pytest.raises(ha.ModelError, match="floor"):
        ha.simulate(clock, 1)
    shop = ha.Scheme("shop")
    out = shop.add(ha.parts.source(1))["out"]
    shop.measure("m", out["born"], by=-out["born"])
    with pytest.raises(ha.SimulationError, match="over 10000 values"):
        ha.simulate(shop, 1e6, compiled=True, record=False)


def test_scheme_measures_the_count_of_a_population(simulate):
    guest = ha.Aggregate("guest")
    guest.after(2.5, remove=True)
    guest.measure("awake", 1)
    inn = ha.Scheme("inn")
    guests = inn.add_population(guest)
    inn.connect(inn.add(ha.parts.source(1))["out"], guests.new)
    inn.measure("guests", guests.count)
    inn.measure("crowd", guests.count, ha.quantile(0.9))
    measures = simulate(inn, 13, warmup=3).measures
    assert (measures["guests"], measures["crowd"]) == (approx(2.5), 3)
    assert ha.steady_state(inn, 131, warmup=3)["mean"].to_dict() == approx(
        {"crowd": 3, "guests": 2.5}
    )
    guest.measure("median", 7, ha.quantile(0.5))
    assert simulate(inn, 5).measures["guest[0].median"] == approx(7, rel=0.01)

"""One long run, with its warm-up and its intervals chosen."""

import math

import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture(scope="module")
def shop():
    """M/M/1 at a load of 0.8, which may begin with a crowd."""
    shop = ha.Scheme("shop")
    door = shop.add(ha.parts.source(rate=0.8), "door")
    crowd = shop.add(ha.parts.source(0, limit=0), "crowd")
    till = shop.add(ha.parts.server(ha.exponential(1)), "till")
    shop.connect(door["out"], till["in"])
    shop.connect(crowd["out"], till["in"])
    shop.measure("p90", ha.t - till["out"]["born"], ha.quantile(0.9))
    shop.measure("waits", till["waited"], by=till["waited"] > 0)
    return shop


def test_crowd_at_the_start_is_cut_off(shop):
    options = {"seed": 1, "compiled": True, "parameters": {"crowd.limit": 5000}}
    summary = ha.steady_state(shop, 1e6, **options)
    assert 2.4e4 < summary.warmup < 2e5  # it drains at 0.2
    exact = {"till.L": 4, "till.wait": 4, "p90": 5 * math.log(10), "waits[1]": 5}
    assert summary["mean"][[*exact]].to_dict() == approx(exact, rel=0.03)
    again = ha.simulate(shop, 1e6, warmup=summary.warmup, record=False, **options)
    assert again.measures["p90"] == approx(summary["mean"]["p90"])


def test_intervals_hold_the_truth_as_often_as_they_say():
    lamp = ha.Aggregate("lamp")
    on = lamp.state("on", 0)
    lamp.at_rate(1 + 2 * on, jump={on: 1 - on})
    lamp.measure("lit", on)
    rows = [ha.steady_state(lamp, 500, seed=k, confidence=0.5).iloc[0] for k in range(60)]
    assert 20 <= sum(row["low"] < 0.25 < row["high"] for row in rows) <= 40


@pytest.mark.parametrize(("rate", "until"), [(1.1, 1e5), (0.95, 500)])
def test_queue_that_grows_or_has_not_mixed_is_refused(shop, rate, until):
    with pytest.raises(ha.ModelError, match="too short"):
        ha.steady_state(shop, until, seed=1, compiled=True, parameters={"door.rate": rate})

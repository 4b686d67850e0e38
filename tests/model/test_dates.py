"""Dates and durations are refused wherever a number is wanted, and never read as nanoseconds."""

import datetime

import numpy as np
import pandas as pd
import pytest

import hybridagg as ha

DAYS = pd.date_range("2020-01-01", periods=2)
PAIRS = {
    "index": DAYS,
    "zoned series": DAYS.tz_localize("UTC").to_series(),
    "periods": DAYS.to_period(),
    "nanoseconds": np.array([1, 2], "m8[ns]"),
    "instants": np.array([1, 2], "M8[ns]"),
    "list": [np.timedelta64(1, "ns"), np.timedelta64(2, "ns")],
    "python": [datetime.timedelta(1), datetime.timedelta(2)],
}


def refused():
    return pytest.raises(ha.ModelError, match="dates or durations")


@pytest.mark.parametrize("times", PAIRS.values(), ids=PAIRS)
def test_several(times, log):
    run = ha.simulate(log, until=3)
    for call in [
        lambda: ha.table(times, [1, 2]),
        lambda: ha.table([1, 2], times),
        lambda: log.at(times),
        lambda: log.parameter("p", times),
        lambda: ha.Scheme("s").add_many(log, 2, digits=times),
        lambda: run.at(times),
        lambda: ha.replicate(log, 2, until=3, t_eval=times),
        lambda: ha.simulate(log, 3, inputs={"in": pd.Series([1, 2], times)}),
        lambda: ha.simulate(log, 3, inputs=pd.DataFrame({"t": times, "contact": "in", "value": 1})),
    ]:
        with refused():
            call()


@pytest.mark.parametrize("times", PAIRS.values(), ids=PAIRS)
def test_one(times, log):
    time, run = next(iter(times)), ha.simulate(log, until=3)
    for call in [
        lambda: ha.simulate(log, time),
        lambda: ha.simulate(log, 3, t0=time),
        lambda: ha.simulate(log, 3, warmup=time),
        lambda: ha.simulate(log, 3, initial={"digits": time}),
        lambda: ha.analytic.path(log, time),
        lambda: ha.exponential(time),
        lambda: ha.parts.source(time),
        lambda: log.at(time),
        lambda: log.every(time),
        lambda: run.at(time),
    ]:
        with refused():
            call()

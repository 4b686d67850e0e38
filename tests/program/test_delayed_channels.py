"""Delays on channels that are parameters, and delays on continuous links."""

import math

import numpy as np
import pandas as pd
import pytest

import hybridagg as ha


@pytest.fixture(scope="module")
def post():
    """Parcels of sizes 1, 2, ... are sent at those times, and their contents decay on arrival."""
    sender, store, post = ha.Aggregate("sender"), ha.Aggregate("store"), ha.Scheme("post")
    sender.every(1, emit={sender.output("out", ["size"]): {"size": ha.t}})
    x, parcel = store.state("x", 0), store.input("in", ["size"])
    store.flow({x: -x})
    store.on(parcel, jump={x: x + parcel["size"]}, name="arrive")
    ends = post.add(sender)["out"], post.add(store)["in"]
    post.connect(*ends, delay=2 * post.parameter("leg", 1.3))
    return post


def stored(t, leg):
    return sum(k * math.exp(k + 2 * leg - t) for k in range(1, int(t - 2 * leg) + 1))


def integrator():
    tank = ha.Aggregate("tank")
    x = tank.state("x", 1)
    tank.flow({x: -tank.input("u", continuous=True)})
    tank.output("y", value=x)
    return tank


def test_signals_take_a_delay_that_is_a_parameter(simulate, post):
    for model in (post, post.flatten()):
        run = simulate(model, until=6)
        assert run.event_times("store.arrive").tolist() == [3.6, 4.6, 5.6]
        assert run.signals("store.in")["t"].tolist() == [3.6, 4.6, 5.6]
        assert run.final["store.x"] == pytest.approx(stored(6, 1.3))
    assert "out_to_in" in str(post.describe())


def test_delay_of_a_channel_is_swept_and_fitted(post):
    legs = [0, 0.2, 1.1]
    found = ha.sweep(post, {"leg": legs}, until=6.1).frame["store.x"]
    assert found.tolist() == pytest.approx([stored(6.1, leg) for leg in legs])
    slope = ha.sensitivity(post, 6, wrt="leg").final.loc["store.x", "leg"]
    assert slope == pytest.approx(2 * stored(6, 1.3))
    data = pd.DataFrame([{"t": t, "store.x": stored(t, 1.4)} for t in (4.1, 5.1, 6.1)])
    assert ha.fit(post, data, parameters={"leg": 1.2}).values["leg"] == pytest.approx(1.4)
    with pytest.raises(ha.ModelError, match="delay"):
        ha.simulate(post, until=1, parameters={"leg": -1})


def test_continuous_link_takes_a_delay(simulate, compiled):
    loop = ha.Scheme("loop")
    tank = loop.add(integrator())
    loop.connect(tank["y"], tank["u"], delay=loop.parameter("lag", 1))
    assert simulate(loop, until=4).final["tank.x"] == pytest.approx(5 / 24)
    # Until twice the lag, x = 1 - t + (t - lag)**2 / 2.
    found = ha.sensitivity(loop, 1.7, wrt="lag", compiled=compiled).final
    assert found.loc["tank.x", "lag"] == pytest.approx(-0.7)
    assert ha.verify(loop, 4, compiled=compiled).passed
    with pytest.raises(ha.NotSolvable, match="delayed links"):
        ha.analytic.path(loop, until=2)


def test_ring_of_delayed_links_with_weights():
    ring, n = ha.Scheme("ring"), 6
    tanks, lags = ring.add_many(integrator(), n), np.linspace(1, 1.5, n)
    ring.connect_many(tanks["y"], tanks["u"], j=np.roll(range(n), -1), delay=lags, weight=2)
    exact = 1 - 2 * 1.9 + 2 * (1.9 - np.roll(lags, 1)) ** 2
    assert ha.simulate(ring, until=1.9).final["tank[*].x"].tolist() == pytest.approx(exact.tolist())


def test_refused_channel_leaves_no_element():
    loop = ha.Scheme("loop")
    tank = loop.add(integrator())
    loop.connect(tank["y"], tank["u"])
    with pytest.raises(ha.ModelError, match="already has a channel"):
        loop.connect(tank["y"], tank["u"], delay=1)
    assert list(loop.members) == ["tank"]


def test_delay_behind_a_scheme_is_found_to_be_on_a_link():
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    tank = inner.add(integrator())
    inner.connect(inner.input("u"), tank["u"], delay=inner.parameter("half", 0.5))
    inner.connect(tank["y"], inner.output("y"))
    plant = outer.add(inner)
    outer.connect(plant["y"], plant["u"], delay=0.5)
    for model in (outer, outer.flatten()):
        assert ha.simulate(model, until=4).final["inner.tank.x"] == pytest.approx(5 / 24)
    assert "y_to_u" in str(outer.describe())

"""Channels that delay signals and add fields, one by one or as arrays."""

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture(scope="module")
def cell():
    cell = ha.Aggregate("cell")
    charge, spike = cell.state("charge", 0), cell.input("in", ["value", "weight"], many=True)
    cell.on(spike, jump={charge: charge + spike["value"] * spike["weight"]})
    return cell


def test_delayed_sample_arrives_with_the_tick_that_it_should_meet(simulate, clock, log):
    line = ha.Scheme("line")
    book = line.add(log, "book")
    line.connect(line.add(clock, "a", period=0.1, value=1)["out"], book["in"], delay=0.2)
    line.connect(line.add(clock, "b", period=0.3, value=2)["out"], book["in"])
    run = simulate(line, until=0.6)
    assert run.signals("book.in")["t"].tolist() == [0.3, 0.3, 0.4, 0.5, 0.6, 0.6]


def test_delays_add_without_drift_around_a_ring(simulate, relay):
    ring = ha.Scheme("ring")
    a, b = ring.add_many(relay, 2, "relay")
    ring.connect(ring.input("start"), a["in"])
    ring.connect(a["out"], b["in"], delay=0.1)
    ring.connect(b["out"], a["in"], delay=0.2)
    run = simulate(ring, until=300, inputs={"start": [(0, 1)]})
    assert run.event_times("relay[0].forward").tolist() == [3 * k / 10 for k in range(1001)]


def test_delays_at_several_levels_add_and_keep_the_order(simulate, relay):
    inner, outer = ha.Scheme("inner"), ha.Scheme("outer")
    hop = inner.add(relay, gain=2)
    inner.connect(inner.input("in"), hop["in"], delay=0.1)
    inner.connect(hop["out"], inner.output("out"), delay=0.3)
    box = outer.add(inner)
    outer.connect(outer.input("in"), box["in"], delay=0.2)
    outer.connect(box["out"], outer.output("out"), delay=0.1)
    run = simulate(outer, until=1, inputs={"in": [(0, 3), (0, 1), (0.1, 2), (0.5, 9)]})
    assert run.outputs[["t", "value"]].to_numpy().tolist() == [[0.7, 6], [0.7, 2], [0.8, 4]]


def test_arrays_of_channels_deliver_each_weight_after_its_delay(simulate, clock, cell):
    rng = np.random.default_rng(1)
    i, j = np.divmod(rng.choice(15 * 20, 120, replace=False), 20)
    delays, weights, values = rng.integers(0, 12, 120) / 4, rng.normal(size=120), rng.random(15)
    net = ha.Scheme("net")
    clocks, cells = net.add_many(clock, 15, value=values), net.add_many(cell, 20)
    net.connect_many(clocks["out"], cells["in"], i, j, delay=delays, attach={"weight": weights})
    expected = np.bincount(j, np.floor(5 - delays) * values[i] * weights, 20)
    assert np.array(simulate(net, until=5).final["cell[*].charge"]) == approx(expected)


def test_attached_field_is_recorded_at_the_receiver(simulate, clock, cell):
    net = ha.Scheme("net")
    net.connect(net.add(clock, value=3)["out"], net.add(cell)["in"], attach={"weight": -2})
    run = simulate(net, until=1)
    assert run.signals("cell.in")["value"].tolist() == [{"value": 3, "weight": -2}]
    assert run.final["cell.charge"] == -6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"i": [0, 3], "j": [0, 1]}, "no instance 3"),
        ({"i": [0, 1], "j": [0, 1, 2]}, "one length"),
        ({"i": [0, 0], "j": [1, 1]}, "already leads"),
        ({"delay": [1, -1, 1]}, "negative"),
        ({"delay": [1, 1]}, "3 of them"),
        ({"attach": {"weight": np.nan}}, "finite"),
    ],
)
def test_mistaken_arrays_are_refused(relay, options, message):
    net = ha.Scheme("net")
    relays = net.add_many(relay, 3)
    with pytest.raises(ha.ModelError, match=message):
        net.connect_many(relays["out"], relays["in"], **options)

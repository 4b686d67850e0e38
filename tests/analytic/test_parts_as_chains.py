"""Markovian schemes of parts are chains, whatever their options."""

import itertools
import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.linalg import expm

import hybridagg as ha
from hybridagg import exponential, parts
from hybridagg.analytic import stationary, transient


def line(**elements):
    shop = ha.Scheme("shop")
    added = [shop.add(part, name) for name, part in elements.items()]
    for a, b in itertools.pairwise(added):
        shop.connect(a["out"], b["in"])
    return shop, *added


def numbers(model, *paths, **options):
    law = stationary(model, deadline=100, **options)
    return [law.numeric(law.measures[path]) for path in paths]


def same(a, b):
    return sympy.factor(a - b) == 0


@pytest.mark.parametrize(("capacity", "size"), [(5, 6), (math.inf, 60)])
def test_transient_of_two_servers_follows_kolmogorov(capacity, size):
    shop, *_ = line(door=parts.source(rate=3), desk=parts.server(exponential(2), 2, capacity))
    rates = np.diag([3.0] * (size - 1), 1) + np.diag(2.0 * np.arange(1, size).clip(max=2), -1)
    exact = expm(1.5 * (rates - np.diag(rates.sum(axis=1))))[0] @ np.arange(size)
    law = transient(shop)
    assert law.numeric(law.mean("desk.present").subs(ha.t, 1.5)) == approx(exact, 1e-8)


def test_closed_loop_has_the_product_form_and_littles_wait():
    one, two = parts.server(exponential(1)), parts.server(exponential(2))
    shop, _, first, second = line(stock=parts.source(0, limit=3), first=one, second=two)
    shop.connect(second["out"], first["in"])
    a, b = shop.symbol("first.service_rate"), shop.symbol("second.service_rate")
    weights = [b**n * a ** (3 - n) for n in range(4)]
    busy, held = 1 - weights[0] / sum(weights), np.dot(weights, range(4)) / sum(weights)
    measures = stationary(shop, deadline=100).measures
    assert same(measures["first.utilization"], busy) and same(measures["first.L"], held)
    assert same(measures["first.wait"], (held - busy) / (a * busy))


def test_impatient_callers_follow_erlang_a():
    agents = parts.server(exponential(1), 10, patience=exponential(0.25))
    shop, *_ = line(calls=parts.source(rate=10), agents=agents)
    held, busy, gone = numbers(shop, "agents.L", "agents.utilization", "agents.abandonment")
    assert (held - 10 * busy, gone) == approx((3.350793, 0.0837698), 1e-6)


def test_wait_of_those_who_stay_is_shorter_than_littles():
    """With one place to wait, a wait ends at the rate μ + θ, whichever way it does."""
    desk = parts.server(exponential(2), capacity=2, patience=exponential(1))
    shop, *_ = line(door=parts.source(rate=3), desk=desk)
    lam, mu, theta = map(shop.symbol, ["door.rate", "desk.service_rate", "desk.patience_rate"])
    late = lam / (mu + theta)  # jobs served after a wait, for each that is served at once
    assert same(stationary(shop).measures["desk.wait"], late / (1 + late) / (mu + theta))


@pytest.mark.parametrize(
    ("preempt", "exact"), [("resume", [10 / 7, 100 / 21]), (None, [1 + 1, 10 / 3 + 1])]
)
def test_higher_class_goes_first(preempt, exact):
    shop, _, _, gate = line(
        door=parts.source(rate=0.7, fields={"rank": ha.bernoulli(3 / 7)}),
        desk=parts.server(exponential(1), priority=lambda job: job["rank"], preempt=preempt),
        gate=parts.sorter(lambda job: job["rank"] > 0),
    )
    shop.connect(gate["out0"], shop.add(parts.sink(), "high")["in"])
    shop.connect(gate["out1"], shop.add(parts.sink(), "low")["in"])
    assert numbers(shop, "high.sojourn", "low.sojourn") == approx(exact, 1e-6)


@pytest.mark.parametrize("places", [0, 2])
def test_blocking_limits_the_throughput(places):
    first = parts.server(exponential(1), blocking=True)
    shop, _, first = line(stock=parts.source(0, limit=places + 3), first=first)
    second, end = shop.add(parts.server(exponential(1)), "second"), shop.add(parts.sink(), "end")
    parts.block(shop, first, second, capacity=places + 1)
    shop.connect(second["out"], first["in"])
    shop.connect(second["out"], end["in"])
    a, b = shop.symbol("first.service_rate"), shop.symbol("second.service_rate")
    law, weights = stationary(shop), [(a / b) ** n for n in range(places + 3)]
    assert same(law.measures["end.throughput"], b * (1 - 1 / sum(weights)))
    assert law.numeric(law.measures["end.throughput"]) == approx((places + 2) / (places + 3))
    with pytest.raises(ha.NotSolvable, match="carried for ever"):
        law.measures["end.sojourn"]


def test_failures_in_service_lengthen_the_sojourn():
    machine = parts.server(exponential(1), fails=exponential(0.1), repair=exponential(0.5))
    shop, *_ = line(door=parts.source(rate=0.5), machine=machine, end=parts.sink())
    assert numbers(shop, "end.sojourn", "machine.down") == approx([3.5, 0.1], 1e-6)


@pytest.mark.parametrize(
    "options", [{"discipline": "shared"}, {"discipline": "lifo", "preempt": "resume"}]
)
def test_order_of_service_leaves_the_mean_sojourn_alone(options):
    desk = parts.server(exponential(1), **options)
    shop, *_ = line(door=parts.source(rate=0.4), desk=desk, end=parts.sink())
    assert numbers(shop, "end.sojourn") == approx([1 / 0.6], 1e-6)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"service": 1}, "'desk.start' waits for service, which is not exponential"),
        ({"patience": 2}, "'desk.admit' waits for .*not exponential"),
        ({"service": ha.uniform(0, 1)}, "uniform.*not exponential"),
        ({"discipline": "lifo", "preempt": "restart"}, "as for a restart"),
        ({"servers": 1 + sympy.floor(ha.t) % 2}, "'desk.come on' .*time"),
    ],
)
def test_refusal_names_the_obstacle(options, reason):
    desk = parts.server(**{"service": exponential(2), "capacity": 3} | options)
    with pytest.raises(ha.NotSolvable, match=reason):
        transient(line(door=parts.source(rate=1), desk=desk)[0]).mean("desk.present")


def test_machines_that_share_a_crew_follow_the_repairman_formula():
    """Each machine always has work, since its one job comes back to it."""
    shop, machines = ha.Scheme("shop"), []
    stock = shop.add(parts.source(0, limit=1))
    for _ in range(3):
        options = {"fails": exponential(0.1), "repair": exponential(0.5), "crew": True}
        machine = shop.add(parts.server(exponential(1), **options), f"m{len(machines)}")
        shop.connect(stock["out"], machine["in"])
        shop.connect(machine["out"], machine["in"])
        machines.append(machine)
    parts.share(shop, machines)
    weights = [math.perm(3, n) * 0.2**n for n in range(4)]
    assert numbers(shop, "m0.down") == approx([np.dot(weights, range(4)) / sum(weights) / 3])


def test_overloaded_station_is_refused():
    desk = parts.server(exponential(1), fails=exponential(1), repair=exponential(2))
    with pytest.raises(ha.NotSolvable, match="may be unstable"):
        stationary(line(door=parts.source(rate=0.9), desk=desk)[0], deadline=100)


def test_two_servers_with_room_for_five_give_a_formula():
    shop, *_ = line(door=parts.source(rate=3), desk=parts.server(exponential(2), 2, 5))
    load = shop.symbol("door.rate") / shop.symbol("desk.service_rate")
    weights = [load**n / 2 ** max(n - 1, 0) for n in range(6)]
    assert same(stationary(shop).measures["desk.L"], np.dot(weights, range(6)) / sum(weights))

"""Aggregates with hundreds of events, guards or modes, whose code is shared through tables."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha


def ring_of_reactions(size):
    """Molecules hop to the next of `size` species, each at its own rate."""
    ring = ha.Aggregate("ring")
    counts = [ring.state(f"n{i}", 20) for i in range(size)]
    for i, n in enumerate(counts):
        after = counts[(i + 1) % size]
        ring.at_rate((2 + i % 3) * n, jump={n: n - 1, after: after + 1}, name=f"hop{i}")
    return ring


def staircase(size):
    a = ha.Aggregate("a")
    x, total = a.state("x", 0), a.state("total", 0)
    a.flow({x: 1})
    for k in range(2, size + 2):
        a.crossing(x - math.sqrt(k), jump={total: total + k}, name=f"step{k}")
    return a


def cycle_of_modes(size):
    """In mode k, x relaxes toward k at the rate 1 + k / 7, for a time 1 / (k + 2)."""
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.modes(*(f"m{k}" for k in range(size)))
    for k in range(size):
        a.flow({x: (1 + k / 7) * (k - x)}, mode=f"m{k}")
        a.after(1 / (k + 2), mode=f"m{k}", goto=f"m{(k + 1) % size}", name=f"leave{k}")
    return a


def dominoes(size):
    a = ha.Aggregate("a")
    order, tokens = a.state("order", 0), [a.state(f"p{k}", 0) for k in range(size + 1)]
    a.every(1, jump={tokens[0]: 1})
    for k in reversed(range(size)):
        jump = {tokens[k]: 0, tokens[k + 1]: tokens[k + 1] + 1, order: (3 * order + k) % 1009}
        a.when(tokens[k] >= 1, jump=jump)
    return a


@pytest.mark.parametrize("build", [ring_of_reactions, staircase, dominoes])
def test_code_does_not_grow_with_the_number_of_like_rules(build):
    def lines_of_events(size):
        source = ha.source(build(size))
        return source[source.index("def ") : source.index("def run_sequence")].count("\n")

    assert lines_of_events(180) == lines_of_events(60)


def test_many_hazards_fire_by_their_rates(simulate):
    """In balance each species passes on as many as any other, so it holds 1 / rate of that."""
    run = simulate(ring_of_reactions(30), until=60, seed=1, record=False)
    assert sum(run.final.values()) == 600
    assert run.n_events == approx(60 * 600 * 3 / (1 / 2 + 1 / 3 + 1 / 4), rel=0.01)


@pytest.mark.parametrize("size", [9, 70, 600])
def test_many_timers_fire_in_the_order_of_time_priority_and_declaration(simulate, size):
    a = ha.Aggregate("a")
    n = a.state("n", 0)
    ticks = []
    for k in range(size):
        period, refused = 1 + k * 7 % 5, k % 4 == 3
        options = {"only_if": n < 0} if refused else {}
        a.every(period, jump={n: n + 1}, priority=k % 3, name=f"e{k}", **options)
        ticks += [(t, -(k % 3), k) for t in range(period, 7, period) if not refused]
    a.when(sympy.Eq(n, 2), jump={n: 3}, priority=5, name="first")
    expected = [f"e{k}" for _, _, k in sorted(ticks)]
    expected.insert(2, "first")
    assert simulate(a, until=6).events["event"].tolist() == expected


def test_many_guards_are_each_met_at_their_own_time(simulate):
    run = simulate(staircase(80), until=10)
    assert run.events["t"].tolist() == approx(np.sqrt(np.arange(2, 82)), rel=1e-14)
    assert run.final["total"] == sum(range(2, 82))


def test_many_conditions_on_counts_fire_as_soon_as_they_hold(simulate):
    order = 0
    for k in [*range(40)] * 3:
        order = (3 * order + k) % 1009
    run = simulate(dominoes(40), until=3)
    assert (run.final["p40"], run.final["order"]) == (3, order)


@pytest.mark.parametrize("first", [0, 17])
def test_flows_of_one_shape_in_many_modes_keep_their_own_numbers(simulate, first):
    x, t = 0.0, 0.0
    for k in [*range(first, 40), *range(5)]:
        x, t = k + (x - k) * math.exp(-(1 + k / 7) / (k + 2)), t + 1 / (k + 2)
    model = cycle_of_modes(40)
    run = simulate(model, until=t, initial={"mode": f"m{first}"})
    assert run.final["x"] == approx(x, rel=1e-7)
    assert ha.source(model, "taylor").count("def series_") <= 2


def test_mode_that_is_drawn_gets_its_own_flow(simulate):
    a = ha.Aggregate("a")
    x, speed, names = a.state("x", 0), a.parameter("speed", 2), [f"m{k}" for k in range(12)]
    a.modes(*names)
    for k, name in enumerate(names):
        a.flow({x: speed * k + 1}, mode=name)
    a.every(1, goto=ha.choice(names))
    run = simulate(a, until=30, seed=2)
    visited = [names.index(mode) for mode in run.at(np.arange(30) + 0.5)["mode"]]
    assert len(set(visited)) > 6
    assert run.final["x"] == approx(sum(2 * k + 1 for k in visited))

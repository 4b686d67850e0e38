"""Splitting finds small probabilities without bias, and says when it cannot."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy import linalg, stats

import hybridagg as ha
from hybridagg.experiments import splitting


def walk(top):
    model = ha.Aggregate("walk")
    n = model.state("n", 1)
    model.at_rate(0.3, jump={n: n + 1})
    model.at_rate(0.7, jump={n: n - 1})
    model.when(n >= model.parameter("top", top), stop=True, name="win")
    model.when(n <= 0, stop=True, name="ruin")
    return model, n, (7 / 3 - 1) / ((7 / 3) ** top - 1)


def test_walk_reaches_20_once_in_17_million_tries():
    model, n, exact = walk(20)
    assert exact == approx(5.826437e-8)
    found = ha.rare_event(model, "win", 1e6, importance=n, precision=0.04, seed=1, compiled=True)
    assert found.p == approx(exact, rel=0.03)
    assert found.low < exact < found.high <= 1.04 * found.p


def test_intervals_cover_the_truth_and_the_estimates_have_no_bias(monkeypatch):
    """The importance takes three values here, so most trials tie."""
    monkeypatch.setattr(splitting, "SIZES", (30,))
    monkeypatch.setattr(splitting, "PILOT", 20)
    model, n, exact = walk(6)
    options = {"importance": sympy.floor(n / 2), "precision": 1, "compiled": True}
    found = [ha.rare_event(model, "win", 1e6, seed=seed, **options) for seed in range(300)]
    assert 0.92 <= np.mean([each.low < exact < each.high for each in found]) <= 0.98
    assert np.mean([each.p for each in found]) == approx(exact, rel=0.03)


def test_estimate_is_the_same_in_cpython_and_when_it_moves_to_machine_code():
    found = []
    for compiled in (False, "auto"):
        model, n, _ = walk(4)
        options = {"importance": n, "precision": 0.5, "seed": 2, "compiled": compiled}
        found.append(ha.rare_event(model, "win", 1e6, **options))
    assert found[0] == found[1]


def test_importance_that_flows_finds_a_long_wait_of_a_hazard_that_flows():
    """Nothing fires on the way. The hazard x of x = t lets it reach 5 with chance exp(-12.5)."""
    model = ha.Aggregate("heater")
    x = model.state("x", 0)
    model.flow({x: 1})
    model.at_rate(x, stop=True, name="trip")
    model.when(x >= 5, stop=True, name="burn")
    found = ha.rare_event(model, "burn", 10, importance="x", precision=0.05, seed=1, compiled=True)
    assert found.p == approx(math.exp(-12.5), rel=0.06)


def test_terms_are_summed_over_instances_and_aggregates():
    """Seven machines fail and are repaired, each by itself, until all are down at once."""
    machine, panel = ha.Aggregate("machine"), ha.Aggregate("panel")
    machine.modes("up", "down")
    out = machine.output("change")
    machine.at_rate(0.1, mode="up", goto="down", emit={out: 1})
    machine.at_rate(1, mode="down", goto="up", emit={out: -1})
    down, change = panel.state("down", 0), panel.input("in", many=True)
    panel.on(change, jump={down: down + change})
    panel.when(down >= 7, stop=True, name="blackout")
    plant = ha.Scheme("plant")
    plant.connect_many(
        plant.add_many(machine, 7, "machine")["change"], plant.add(panel, "panel")["in"]
    )
    k = np.arange(7)
    rates = np.diag(0.1 * (7 - k), 1) + np.diag([*k[1:], 0], -1)
    exact = linalg.expm(3 * (rates - np.diag(rates.sum(axis=1))))[0, 7]
    importance = sympy.Piecewise((1, machine.in_mode("down")), (0, True)) + down - ha.t
    options = {"importance": importance, "seed": 1, "compiled": True}
    assert ha.rare_event(plant, "panel.blackout", 3, **options).p == approx(exact, rel=0.15)


def test_draws_of_a_script_and_its_memory_are_split_too():
    model = ha.Aggregate("coins")
    heads = model.state("heads", 0)
    model.memory("tosses", list)

    def toss(z):
        z["tosses"].append(z.rng.random() < 0.5)
        z["heads"] = sum(z["tosses"])

    model.at([1, 2, 3], do=toss)
    model.when(heads >= 3, stop=True, name="all")
    found = ha.rare_event(model, "all", 3, importance=heads - ha.t, precision=0.5, seed=1)
    assert found.p == approx(1 / 8, rel=0.15)


def test_drawn_parameters_are_part_of_the_chance(geiger):
    n, drift = geiger.state("n", 0), geiger.parameter("drift", 0)
    geiger.every(1, jump={n: n + ha.normal(drift, 1)})
    geiger.at(4.5, only_if=n > 8, name="high")
    options = {"parameters": {"drift": ha.normal(0, 0.2)}, "seed": 1, "compiled": True}
    importance = n + 4 * drift - 1.5 * sympy.floor(ha.t)
    found = ha.rare_event(geiger, "high", 5, importance=importance, precision=0.2, **options)
    assert found.p == approx(stats.norm.sf(8 / math.sqrt(4 + 0.8**2)), rel=0.25)


def test_event_that_always_fires_has_an_interval_below_one():
    model, n, _ = walk(1)
    found = ha.rare_event(model, "win", 1, importance=n, seed=1, compiled=True)
    assert 0.99 < found.low < found.p == found.high == 1


def test_importance_that_leads_nowhere_is_an_error():
    model, n, _ = walk(40)
    with pytest.raises(ha.ModelError, match=r"leads nowhere.*rose to 3, .*'win'"):
        ha.rare_event(model, "win", 1e6, importance=sympy.Min(n, 3), seed=1, compiled=True)


def test_mistakes_are_named(decay):
    model, n, _ = walk(5)
    for event, importance, message in [
        ("wins", n, "Did you mean 'win'"),
        ("win", "m", "no state, parameter or definition 'm'"),
        ("win", 3, "reads no state"),
        ("win", decay.symbol("x"), "reads x, which is no state"),
        ("win", n + ha.normal(), "cannot draw"),
    ]:
        with pytest.raises(ha.ModelError, match=message):
            ha.rare_event(model, event, 1, importance=importance)
    with pytest.raises(ha.ModelError, match="not random"):
        ha.rare_event(decay, "fall", 1, importance="x")
    with pytest.raises(ha.ModelError, match="precision must be"):
        ha.rare_event(model, "win", 1, importance=n, precision=0)
    model.at(0.5, do=lambda z: 1 / 0)
    with pytest.raises(ha.SimulationError, match=r"a trial failed.*ZeroDivisionError"):
        ha.rare_event(model, "win", 1, importance=n, seed=1)

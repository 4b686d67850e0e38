"""Instances, overrides and levels."""

import math

import numpy as np
import pandas as pd
from pytest import approx

import hybridagg as ha


def in_series(name, **elements):
    """A scheme that leads its input through the elements, in order, to its output."""
    scheme = ha.Scheme(name)
    contact = scheme.input("in")
    for label, model in elements.items():
        element = scheme.add(model, label)
        scheme.connect(contact, element["in"])
        contact = element["out"]
    scheme.connect(contact, scheme.output("out"))
    return scheme


def test_signal_passes_down_and_up_through_three_levels(simulate, relay):
    stage = in_series("stage", amplifier=relay)
    rack = in_series("rack", left=stage, right=stage)
    studio = in_series("studio", rack=rack, master=relay)
    gains = {"rack.left.amplifier.gain": 2, "rack.right.amplifier.gain": 3, "master.gain": 5}
    run = simulate(studio, until=2, parameters=gains, inputs={"in": [(1, 7)]})
    assert run.outputs.to_dict("list") == {"t": [1], "contact": ["out"], "value": [210]}
    assert list(run.signals("rack.left.amplifier.out")["value"]) == [14]
    visited = ["rack.left.amplifier", "rack.right.amplifier", "master"]
    assert list(run.events["aggregate"]) == visited


def test_crossing_a_level_costs_no_round(simulate, relay):
    wrapped = in_series("outer", inner=in_series("inner", wire=relay))
    nested = in_series("nested", a=wrapped, b=wrapped, c=wrapped)
    run = simulate(nested, until=1, inputs={"in": [(1, 1)]})
    assert list(run.events["round"]) == [0, 1, 2]


def test_each_instance_has_its_own_parameters_and_initial_state(simulate, decay):
    rates = np.linspace(0.5, 2, 20)
    lab = ha.Scheme("lab")
    lab.add_many(decay, 20, "sample", k=rates, x=3)
    lab.add(decay, "control")
    run = simulate(lab, until=3)
    for i, k in enumerate(rates):
        assert run.event_times(f"sample[{i}].fall") == approx([math.log(3) / k], rel=1e-7)
    assert run.event_times("control.fall") == approx([math.log(2)], rel=1e-7)


def test_override_follows_the_parameters_of_the_schemes_above(simulate, clock):
    tower = ha.Scheme("tower")
    tower.add(clock, "bell", period=2 * tower.parameter("beat", 1))
    town = ha.Scheme("town")
    town.add(tower, "church", beat=town.parameter("pace", 1) + 1)
    town.add(tower, "hall")
    run = simulate(town, until=6, parameters={"pace": 0.5})
    assert list(run.event_times("church.bell.tick")) == [3, 6]
    assert list(run.event_times("hall.bell.tick")) == [2, 4, 6]


def test_star_in_a_path_reaches_every_instance(simulate, clock):
    shop = ha.Scheme("shop")
    shop.add_many(clock, 3, "clock")
    shop.add(clock, "spare")
    run = simulate(shop, until=6, parameters={"clock[*].period": 2})
    assert [run.counts[f"clock[{i}].tick"] for i in range(3)] == [3, 3, 3]
    assert run.counts["spare.tick"] == 6


def test_busy_neighbour_does_not_disturb_an_aggregates_steps(simulate, heater, clock):
    house = ha.Scheme("house")
    house.add(heater, "heater")
    alone = simulate(house, until=5)
    house.add(clock, "clock", period=0.013)
    beside = simulate(house, until=5)
    assert beside.final["heater.T"] == alone.final["heater.T"]
    assert list(beside.event_times("heater.too warm")) == list(alone.event_times("heater.too warm"))


def test_whole_run_is_the_same_whatever_the_order_of_add_and_connect(
    simulate, geiger, clock, relay
):
    def build(names):
        scheme = ha.Scheme("scheme")
        models = {"a": geiger, "b": clock, "c": geiger, "d": clock, "hub": relay}
        elements = {name: scheme.add(models[name], name) for name in names}
        for name in names:
            target = scheme.output("out") if name == "hub" else elements["hub"]["in"]
            scheme.connect(elements[name]["out"], target)
        return scheme

    forward = simulate(build(["a", "b", "c", "d", "hub"]), until=20, seed=1)
    backward = simulate(build(["hub", "d", "c", "b", "a"]), until=20, seed=1)
    assert len(forward.outputs) > 40
    pd.testing.assert_frame_equal(forward.outputs, backward.outputs, check_exact=True)
    pd.testing.assert_frame_equal(forward.events, backward.events, check_exact=True)


def test_run_leaves_its_model_unchanged(simulate, ball):
    simulate(ball, until=1, parameters={"g": 1}, initial={"h": 100})
    assert simulate(ball, until=2.2).event_times("bounce") == approx([1, 2])

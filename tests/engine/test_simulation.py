"""A `Simulation` is the same run in steps, and can be copied and saved on the way."""

import copy
import pickle
from functools import partial

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture
def start(compiled):
    return partial(ha.Simulation, compiled=compiled)


@pytest.fixture
def house(heater, geiger, clock, relay):
    """A solver in mid-step, a random stream, a timer and a channel: all that a pause must keep."""
    house = ha.Scheme("house")
    house.add(heater, "heater")
    hub = house.add(relay, "hub")
    house.connect(house.add(geiger, "geiger", rate=3)["out"], hub["in"])
    house.connect(house.add(clock, "clock", period=0.3, value=2)["out"], hub["in"])
    house.connect(hub["out"], house.output("out"))
    return house


def assert_identical(run, expected):
    pd.testing.assert_frame_equal(run.events, expected.events, check_exact=True)
    pd.testing.assert_frame_equal(run.outputs, expected.outputs, check_exact=True)
    assert run.final["heater.T"] == expected.final["heater.T"]


def test_advance_moves_time_and_state(start, ball):
    sim = start(ball)
    assert (sim.t, sim.state["h"]) == (0, 5)
    sim.advance(1.5)
    assert sim.t == 1.5
    assert sim.state["h"] == approx(1.25)
    assert sim.result().event_times("bounce") == approx([1])


def test_stopping_on_an_event_and_resuming_fires_it_once(start, sawtooth):
    sim = start(sawtooth)
    sim.advance(2)
    assert sim.state["x"] == 0
    sim.advance(2)
    sim.advance(3)
    assert list(sim.result().event_times("reset")) == [1, 2, 3]


@pytest.mark.parametrize("method", ["auto", "RK45", "taylor"])
def test_pauses_and_queries_change_nothing(start, simulate, house, method):
    sim = start(house, seed=1, method=method)
    for t in np.linspace(0.1, 5, 23):
        sim.advance(t)
        assert sim.result().at(t)["heater.T"] == approx(sim.state["heater.T"])
    assert_identical(sim.result(), simulate(house, until=5, seed=1, method=method))


def test_result_is_not_changed_by_going_on(start, sawtooth):
    sim = start(sawtooth)
    sim.advance(1.5)
    early = sim.result()
    sim.advance(3.25)
    assert (early.t_end, early.counts["reset"], early.final["x"]) == (1.5, 1, 0.5)
    assert list(early.event_times("reset")) == [1]


def test_step_runs_one_whole_instant(start, clock, log):
    scheme = ha.Scheme("scheme")
    book = scheme.add(log, "book")
    for name, period in [("a", 2), ("b", 3)]:
        scheme.connect(scheme.add(clock, name, period=period, value=period)["out"], book["in"])
    sim = start(scheme)
    seen = []
    for _ in range(4):
        sim.step()
        seen.append((sim.t, sim.state["book.digits"]))
    assert seen == [(2, 2), (3, 23), (4, 232), (6, 23223)]


def test_step_goes_past_the_solvers_steps_to_the_next_event(start, decay):
    sim = start(decay, initial={"x": 1000})
    sim.step()
    assert sim.t == approx(np.log(1000), rel=1e-7)
    assert sim.state["n"] == 1


def test_send_delivers_at_once(start, alarm):
    sim = start(alarm)
    sim.advance(1)
    sim.send("arm", 2)
    assert (sim.t, sim.state["mode"]) == (1, "armed")
    sim.advance(5)
    run = sim.result()
    assert list(run.event_times("ring")) == [3]
    assert run.inputs.to_dict("list") == {"t": [1], "contact": ["arm"], "value": [2]}


def test_send_to_an_unknown_contact_suggests_the_nearest(start, alarm):
    with pytest.raises(ha.ModelError, match="disarm"):
        start(alarm).send("dissarm", 0)


def test_time_cannot_go_back(start, sawtooth):
    sim = start(sawtooth)
    sim.advance(2)
    with pytest.raises(ha.ModelError):
        sim.advance(1)


@pytest.mark.parametrize(
    "duplicate",
    [copy.deepcopy, lambda sim: pickle.loads(cloudpickle.dumps(sim))],
    ids=["copied", "pickled"],
)
@pytest.mark.parametrize("method", ["auto", "Radau"])
def test_duplicate_resumes_exactly_and_apart(start, simulate, house, duplicate, method):
    original = start(house, seed=2, method=method)
    original.advance(1.7)
    twin = duplicate(original)
    twin.advance(4)
    assert original.t == 1.7
    original.advance(4)
    uninterrupted = simulate(house, until=4, seed=2, method=method)
    assert_identical(twin.result(), uninterrupted)
    assert_identical(original.result(), uninterrupted)


def test_advance_to_the_present_delivers_no_later_input(log, compiled):
    simulation = ha.Simulation(log, inputs={"in": [(0, 1), (2, 2), (3, 3)]}, compiled=compiled)
    for t, digits in [(0, 1), (2, 12), (2, 12)]:
        simulation.advance(t)
        assert simulation.state["digits"] == digits

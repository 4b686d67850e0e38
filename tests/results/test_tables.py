"""What a run tells, and what it keeps under each `record`."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import hybridagg as ha


def test_run_sums_itself_up(simulate, ball):
    run = simulate(ball, until=2.25, seed=7)
    assert (run.t_end, run.status, run.seed, run.n_events) == (2.25, "finished", 7, 2)
    assert run.counts["bounce"] == 2
    assert (run.final["h"], run.final["v"]) == approx((0.3125, 0), abs=1e-12)


def test_events_table_has_a_row_for_each_firing(simulate, ball):
    events = simulate(ball, until=2.25).events
    assert list(events.columns) == ["t", "round", "aggregate", "event"]
    assert list(events["t"]) == approx([1, 2])
    assert list(events["aggregate"]) == ["ball", "ball"]
    assert list(events["event"]) == ["bounce", "bounce"]


def test_run_of_no_length_has_empty_tables_with_their_columns(simulate, ball):
    run = simulate(ball, until=0)
    assert run.final["h"] == run.at(0)["h"] == 5
    assert run.events.to_dict("list") == {"t": [], "round": [], "aggregate": [], "event": []}
    assert run.outputs.to_dict("list") == {"t": [], "contact": [], "value": []}
    assert run.event_times("bounce").shape == (0,)


def test_on_firings_are_listed_and_counted_but_are_not_own_events(simulate, alarm):
    run = simulate(alarm, until=5, inputs={"arm": [(1, 2), (2, 2)]})
    assert list(run.events["event"]) == ["set", "set", "ring"]
    assert run.counts["set"] == 2
    assert run.n_events == 1


def test_outputs_of_a_lone_aggregate_all_face_the_environment(simulate, ball):
    outputs = simulate(ball, until=2.25).outputs
    assert list(outputs["t"]) == approx([1, 2])
    assert list(outputs["contact"]) == ["impact", "impact"]
    assert list(outputs["value"]) == approx([10, 5])


def test_inner_signals_are_kept_apart_from_the_y_message(simulate, clock, relay):
    scheme = ha.Scheme("scheme")
    source, wire = scheme.add(clock, "source", value=3), scheme.add(relay, "wire", gain=2)
    scheme.connect(source["out"], wire["in"])
    scheme.connect(wire["out"], scheme.output("doubled"))
    run = simulate(scheme, until=2)
    assert list(run.outputs["contact"]) == ["doubled", "doubled"]
    assert list(run.outputs["value"]) == [6, 6]
    for contact in ("source.out", "wire.in"):
        signals = run.signals(contact)
        assert list(signals.columns) == ["t", "contact", "value"]
        assert (list(signals["t"]), list(signals["value"])) == ([1, 2], [3, 3])


def test_at_one_time_is_a_series_by_path(simulate, ball):
    state = simulate(ball, until=2).at(0.5)
    assert isinstance(state, pd.Series)
    assert (state["h"], state["v"]) == approx((3.75, -5))


def test_at_many_times_is_a_table_to_solver_accuracy_in_the_order_asked(simulate, decay):
    times = np.random.default_rng(0).uniform(0, 5, 200)
    table = simulate(decay, until=5).at(times)
    assert isinstance(table, pd.DataFrame)
    assert table["x"].to_numpy() == approx(2 * np.exp(-times), rel=1e-7)
    assert list(table["n"]) == list((times > math.log(2)).astype(float))


def test_at_an_event_is_after_its_jump_unless_the_left_side_is_asked(simulate, sawtooth):
    run = simulate(sawtooth, until=3)
    assert run.at(2)["x"] == 0
    assert run.at(2, side="left")["x"] == approx(1)
    assert list(run.at([0.5, 1, 3])["x"]) == approx([0.5, 0, 0])
    assert list(run.at([0.5, 1, 3], side="left")["x"]) == approx([0.5, 1, 1])


def test_sides_of_an_instant_enclose_all_its_jumps(simulate, log):
    run = simulate(log, until=2, inputs={"in": [(0.5, 9), (1, 1), (1, 2), (1, 3)]})
    assert run.at(1, side="left")["digits"] == 9
    assert run.at(1)["digits"] == 9123


def test_at_gives_the_mode_by_name(simulate, heater):
    assert list(simulate(heater, until=1).at([0.2, 0.6, 1])["mode"]) == ["on", "off", "on"]


@pytest.mark.parametrize("time", [-0.5, 2.5])
def test_at_does_not_extrapolate_beyond_the_run(simulate, ball, time):
    run = simulate(ball, until=2)
    with pytest.raises((ValueError, ha.ModelError)):
        run.at(time)


def test_trajectory_spans_the_run_and_has_both_sides_of_every_jump(simulate, ball):
    run = simulate(ball, until=2.25)
    v = run.trajectory("v")
    assert v.index.is_monotonic_increasing
    assert (v.index[0], v.index[-1]) == (0, 2.25)
    first, second = run.event_times("bounce")
    assert list(v[v.index == first]) == approx([-10, 5])
    assert list(v[v.index == second]) == approx([-5, 2.5])


def test_trajectory_lies_on_the_solution(simulate, decay):
    x = simulate(decay, until=5).trajectory("x")
    assert len(x) > 3
    assert x.to_numpy() == approx(2 * np.exp(-x.index.to_numpy()), rel=1e-7)


def test_defined_expression_is_a_path_like_a_state(simulate, ball):
    run = simulate(ball, until=1.5)
    energy = run.trajectory("energy")
    assert (energy.iloc[0], energy.iloc[-1]) == approx((50, 12.5))
    assert run.final["energy"] == approx(12.5)


def test_unknown_path_in_a_result_suggests_the_nearest(simulate, ball):
    run = simulate(ball, until=1.5)
    with pytest.raises(ha.ModelError, match="bounce"):
        run.event_times("bonce")
    with pytest.raises(ha.ModelError, match="energy"):
        run.trajectory("enrgy")


@pytest.fixture
def room(heater, ball, alarm):
    room = ha.Scheme("room")
    room.add(heater, "heater")
    room.add(ball, "ball")
    room.connect(room.input("hush"), room.add(alarm, "alarm")["disarm"])
    return room


@pytest.mark.parametrize("record", ["events", False, ["ball.h"]], ids=str)
def test_totals_are_the_same_whatever_is_recorded(simulate, room, record):
    full = simulate(room, until=2.25, inputs={"hush": [(1, 0)]})
    run = simulate(room, until=2.25, inputs={"hush": [(1, 0)]}, record=record)
    assert run.final["heater.T"] == full.final["heater.T"]
    assert (run.counts["heater.too warm"], run.counts["ball.bounce"]) == (3, 2)
    assert (run.n_events, run.dropped) == (7, 1)


def test_recording_events_keeps_their_times_and_no_trajectory(simulate, ball):
    run = simulate(ball, until=2.25, record="events")
    assert run.event_times("bounce") == approx([1, 2])
    with pytest.raises(Exception, match="record"):
        run.trajectory("h")


def test_recording_nothing_says_so_when_asked_for_the_past(simulate, ball):
    run = simulate(ball, until=2.25, record=False)
    with pytest.raises(Exception, match="record"):
        run.at(1.5)
    with pytest.raises(Exception, match="record"):
        run.event_times("bounce")


def test_recording_some_paths_keeps_those_alone(simulate, room):
    run = simulate(room, until=2.25, record=["ball.h"])
    assert run.at(1.5)["ball.h"] == approx(1.25)
    with pytest.raises(Exception, match="record"):
        run.trajectory("heater.T")


@pytest.mark.parametrize(
    ("record", "kept"),
    [
        (["cell[*].fire"], ["0 fire", "1 fire"]),
        (["cell[0].fire", "cell[1].tick", "cell[0].x"], ["0 fire", "1 tick"]),
        (["cell[*].fire", "cell[1]"], ["0 fire", "1 fire", "1 tick"]),
        (["cell[0].x"], ["0 fire", "0 tick"]),
    ],
)
def test_record_keeps_only_the_events_that_it_names(simulate, record, kept, tmp_path):
    cell, pair = ha.Aggregate("cell"), ha.Scheme("pair")
    cell.state("x", 0)
    cell.every(0.25, name="tick")
    cell.every(1, name="fire")
    pair.add_many(cell, 2)
    run = simulate(pair, until=2, record=record)
    run.save(tmp_path / "run")
    for each in (run, ha.load(tmp_path / "run")):
        assert sorted({*each.events["aggregate"].str[-2] + " " + each.events["event"]}) == kept
        assert each.event_times("cell[0].fire").tolist() == [1, 2]
        assert each.counts["cell[0].tick"] == 8
        if "0 tick" not in kept:
            with pytest.raises(ha.ModelError, match="'tick' were not recorded"):
                each.event_times("cell[0].tick")


def test_events_that_record_leaves_out_take_no_memory(simulate):
    clock = ha.Aggregate("clock")
    clock.every(1, name="tick")
    clock.every(5000, name="rare")
    run = simulate(clock, until=10_000, record=["rare"], max_record=1e5)
    assert [label.get_text() for label in run.plot_events().get_yticklabels()] == ["rare"]

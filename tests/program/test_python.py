"""Plain Python in a model: functions, tables, SciPy's distributions, `do=` and memory."""

import copy
import math
import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import hybridagg as ha


def drag(x, limit):
    if x < limit:
        raise LookupError("off the chart")
    return -x * x


@pytest.fixture(scope="module")
def boat():
    """x = 1/(1 + t), with a Python function in its flow, in a guard and in a signal."""
    boat = ha.Aggregate("boat")
    x, out = boat.state("x", 1), boat.output("out")
    boat.flow({x: ha.function(drag)(x, boat.parameter("limit", 0))})
    boat.crossing(ha.function(math.log2)(x) + 1, emit={out: ha.function(math.hypot)(ha.t, 4 * x)})
    return boat


def test_function_serves_flows_guards_and_signals(simulate, boat):
    run = simulate(boat, until=3)
    assert run.final["x"] == approx(1 / 4, rel=1e-7)
    assert run.outputs[["t", "value"]].to_numpy().tolist() == [approx([1, math.sqrt(5)])]


def test_exception_in_a_function_is_the_cause(simulate, boat):
    with pytest.raises(ha.SimulationError) as caught:
        simulate(boat, until=9, parameters={"limit": 0.25})
    assert isinstance(caught.value.__cause__, LookupError)
    assert caught.value.aggregate == "boat"
    assert caught.value.time == approx(3, abs=1e-3)


def test_function_without_arguments_is_refused():
    with pytest.raises(ha.ModelError, match="constant"):
        ha.function(np.random.random)()


def test_table_takes_rows_in_any_order_and_refuses_contradictions():
    tank = ha.Aggregate("tank")
    tank.define("y", ha.table([2, np.nan, 0], [4, np.nan, 0])(ha.t))
    assert ha.simulate(tank, until=3).at([1, 3])["y"].tolist() == [2, 4]
    with pytest.raises(ha.ModelError, match="two values"):
        ha.table([0, 1, 1], [0, 1, 2])
    with pytest.raises(ha.ModelError, match="row 1"):
        ha.table([0, 1], [0, np.nan])


def obey(z):
    """Does what the signal asks for."""
    z["seen"].append((z.t, z.signal, z["x"]))
    match z.signal:
        case 1:
            z["x"] = 2 * z["x"]
            z["v"] = z["v"][::-1]
        case 2:
            for k in range(3):
                z.emit("out", k)
        case 3:
            z.goto("armed")
        case 4:
            z.emit("out", z.rng.random())
        case 5:
            raise LookupError("no such order")
        case 6:
            z["top"] = 0
        case 7:
            z["M"][0, 1] = 5
            z["M"] = z["M"].T
            z["v"] = z["M"] @ z["v"]
            z["v"][1] += 1


@pytest.fixture(scope="module")
def robot():
    robot = ha.Aggregate("robot")
    x, out = robot.state("x", 0), robot.output("out")
    robot.state("v", [1, 2])
    robot.state("M", np.eye(2))
    robot.memory("seen", list)
    robot.modes("idle", "armed")
    robot.flow({x: 1})
    robot.on(robot.input("order"), jump={x: x + 1}, do=obey)
    robot.when(x >= robot.parameter("top", 10), jump={x: 0}, name="reset")
    robot.after(2, mode="armed", goto="idle", name="ring")
    robot.on(robot.input("roll"), emit={out: ha.draw(stats.beta(2, 5))})
    return robot


def test_script_sees_the_state_after_the_jump_and_memory_starts_anew(simulate, robot):
    for _ in range(2):
        run = simulate(robot, until=3, inputs={"order": [(1, 0), (2, 9)]})
        assert run.final["seen"] == [(1, 0, 2), (2, 9, 4)]


def test_what_a_script_writes_moves_the_next_event(simulate, robot):
    run = simulate(robot, until=9, inputs={"order": [(2, 1)]})
    assert run.event_times("reset").tolist() == [6]
    assert list(run.final["v"]) == [2, 1]


def test_script_emits_any_number_of_signals_in_order(simulate, robot):
    run = simulate(robot, until=2, inputs={"order": [(1, 2), (1, 2)]})
    assert run.outputs["value"].tolist() == [0, 1, 2, 0, 1, 2]


def test_only_a_script_that_enters_a_mode_restarts_its_timer(simulate, robot):
    run = simulate(robot, until=9, inputs={"order": [(1, 3), (2, 0), (4, 3), (5, 3)]})
    assert run.event_times("ring").tolist() == [3, 7]


def test_generators_of_scripts_and_distributions_depend_on_the_seed_alone(robot):
    inputs = {"order": [(1, 4), (2, 4)], "roll": [(3, 1), (4, 1)]}
    slow, fast, other = (
        ha.simulate(robot, 5, inputs=inputs, seed=seed, compiled=way).outputs["value"].tolist()
        for seed, way in [(1, False), (1, True), (2, False)]
    )
    assert slow == fast
    assert len({*slow, *other}) == 8


@pytest.mark.parametrize(("order", "cause"), [(5, LookupError), (6, ha.ModelError)])
def test_exception_in_a_script_comes_with_time_aggregate_and_run(simulate, robot, order, cause):
    lab = ha.Scheme("lab")
    lab.connect(lab.input("order"), lab.add_many(robot, 3)[1]["order"])
    with pytest.raises(ha.SimulationError) as caught:
        simulate(lab, until=5, inputs={"order": [(2, order)]})
    error = caught.value
    assert isinstance(error.__cause__, cause)
    assert (error.time, error.aggregate) == (2, "robot[1]")
    assert (error.run.final["robot[0].seen"], len(error.run.final["robot[1].seen"])) == ([], 1)


def test_script_changes_a_matrix_in_place_or_as_a_whole(simulate, robot):
    final = simulate(robot, until=2, inputs={"order": [(1, 7)]}).final
    assert (list(final["M"]), list(final["v"])) == ([1, 0, 5, 1], [1, 8])


def pickled(simulation):
    return pickle.loads(cloudpickle.dumps(simulation))


@pytest.mark.parametrize("duplicate", [copy.copy, pickled])
def test_duplicate_resumes_with_memory_queues_and_signals_under_way(compiled, robot, duplicate):
    lab = ha.Scheme("lab")
    hold = lab.add(ha.parts.delay(1.5), "hold")
    worker = lab.add(robot)
    lab.connect(lab.input("order"), worker["order"], delay=2.5)
    lab.connect(worker["out"], hold["in"])
    lab.connect(hold["out"], lab.output("out"))
    options = {"inputs": {"order": [(k, 4) for k in range(8)]}, "seed": 1, "compiled": compiled}
    expected, original = ha.simulate(lab, until=20, **options), ha.Simulation(lab, **options)
    original.advance(4.75)
    for simulation in (duplicate(original), original):
        simulation.advance(20)
        run = simulation.result()
        pd.testing.assert_frame_equal(run.outputs, expected.outputs, check_exact=True)
        assert run.final["robot.seen"] == expected.final["robot.seen"]
    assert len(expected.outputs) == 8

"""What is saved comes back, and what cannot be saved says so."""

import math
from collections import Counter, deque

import numpy as np
import pandas as pd
import pytest
import sympy
from pandas.testing import assert_frame_equal, assert_series_equal
from pytest import approx

import hybridagg as ha
from hybridagg.program.algebra.functions import FUNCTIONS
from hybridagg.results.files.definitions import OPERATIONS


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(result):
        result.save(tmp_path / "result.npz")
        return ha.load(tmp_path / "result.npz")

    return save_and_load


def assert_same(loaded, run):
    for name in ("t0", "t_end", "status", "seed", "dt", "dropped", "methods", "options"):
        assert getattr(loaded, name) == getattr(run, name)
    for name in ("final", "measures", "counts"):
        np.testing.assert_equal(dict(getattr(loaded, name)), dict(getattr(run, name)))
    for name in ("events", "inputs", "outputs"):
        assert_frame_equal(getattr(loaded, name), getattr(run, name), check_exact=True)
    times = np.union1d(np.linspace(run.t0, run.t_end, 7), run.events["t"])
    for side in ("left", "right"):
        assert_frame_equal(loaded.at(times, side), run.at(times, side), check_exact=True)
    assert repr(loaded) == repr(run)


def test_run_comes_back_to_the_last_digit_however_often_it_is_saved(ball, reloaded):
    run = ha.simulate(ball, until=2.6, parameters={"g": 9})
    loaded = reloaded(reloaded(run))
    assert_same(loaded, run)
    assert_series_equal(loaded.trajectory("energy"), run.trajectory("energy"), check_exact=True)
    assert loaded.final["g"] == 9
    assert len(loaded.plot("v").collections) == len(run.plot("v").collections)


def test_nested_scheme_with_queues_fields_and_delays_comes_back(reloaded):
    line = ha.Scheme("line")
    line.parameter("spare", 7)
    source = line.add(ha.parts.source(ha.exponential(1)), "door")
    till = line.add(ha.parts.server(ha.exponential(2)), "till")
    line.connect(source["out"], till["in"], delay=0.1, attach={"size": 3})
    town = ha.Scheme("town")
    town.add_many(line, 3, "shop")
    run = ha.simulate(town, until=6, seed=2**80)
    loaded = reloaded(run)
    assert_same(loaded, run)
    assert_frame_equal(loaded.signals("shop[1].till.in"), run.signals("shop[1].till.in"))
    assert_series_equal(loaded.measures["shop[*].till.L"], run.measures["shop[*].till.L"])
    assert loaded.final["shop[2].spare"] == 7


def test_linked_aggregates_vectors_and_noise_come_back(reloaded):
    cart, meter, rig = ha.Aggregate("cart"), ha.Aggregate("meter"), ha.Scheme("rig")
    x = cart.state("x", [1, 2])
    cart.flow({x[0]: -x[0], x[1]: 1}, noise={x[1]: 0.1})
    cart.output("y", value=x[0])
    meter.define("twice", 2 * meter.input("u", continuous=True))
    rig.connect(rig.add(cart, "cart")["y"], rig.add(meter, "meter")["u"])
    run = ha.simulate(rig, until=1, dt=0.1)
    assert_same(reloaded(run), run)
    assert_series_equal(reloaded(run).final["cart.x"], run.final["cart.x"])


@pytest.mark.parametrize("name", ["уровень", "a/b\\c", "💧 \"'\n", "manifest", "\ud800", "float"])
def test_any_name_comes_back(name, reloaded):
    tank = ha.Aggregate(name)
    tank.modes(name, "other")
    tank.flow({tank.state(name, 0): 1})
    tank.at(1, name=name)
    loaded = reloaded(ha.simulate(tank, until=2, initial={name: 1}))
    assert dict(loaded.final) == {name: 3, "mode": name}
    assert dict(loaded.counts) == loaded.options["initial"] == {name: 1}


def test_options_repeat_the_run_and_are_a_copy(geiger, reloaded):
    initial, inputs = (
        {"rate": np.float64(2)},
        pd.DataFrame({"t": [2], "contact": "tune", "value": 5}),
    )
    run = ha.simulate(geiger, until=3, t0=1, initial=initial, inputs=inputs)
    initial["rate"] = 0
    options = reloaded(run).options
    assert options.keys() == ha.Options.__annotations__.keys()
    assert (options["initial"], options["inputs"]) == ({"rate": 2}, {"tune": [(2, 5)]})
    assert (options["seed"], options["max_step"]) == (run.seed, math.inf)
    assert_same(ha.simulate(geiger, until=3, **options), run)


def test_solver_class_is_saved_as_text(decay, reloaded):
    from scipy.integrate import RK45

    assert "RK45" in reloaded(ha.simulate(decay, until=1, method=RK45)).options["method"]


def test_what_was_not_recorded_stays_so(ball, reloaded):
    loaded = reloaded(ha.simulate(ball, until=2.25, record=False))
    assert loaded.counts["bounce"] == 2
    with pytest.raises(ha.ModelError, match="not recorded"):
        loaded.at(1)


def test_run_that_an_error_carries_can_be_saved(ball, reloaded):
    with pytest.raises(ha.ZenoError) as caught:
        ha.simulate(ball, until=4)
    assert_same(reloaded(caught.value.run), caught.value.run)


def test_every_function_of_a_formula_can_be_saved(sawtooth, reloaded):
    assert FUNCTIONS.keys() <= OPERATIONS.keys()
    x = sawtooth.symbol("x")
    sawtooth.define("table", ha.table([0, 1], [0, 4])(x) + ha.table([0, 0.5], [1, 2], "step")(x))
    sawtooth.define("pieces", sympy.Piecewise((x**1.5, (x > 0.2) & sympy.Ne(x, 1)), (abs(x), True)))
    sawtooth.define("angle", sympy.atan2(x, 2) + ha.t)
    sawtooth.define("constant", 3)
    run = ha.simulate(sawtooth, until=1.9)
    assert_same(reloaded(run), run)


def test_definition_that_calls_python_keeps_its_final_value_only(sawtooth, reloaded):
    y = sawtooth.define("y", ha.function(math.cos)(sawtooth.symbol("x")))
    sawtooth.measure("growth", y, stat="rate")
    loaded = reloaded(reloaded(ha.simulate(sawtooth, until=0.5)))
    assert loaded.final["y"] == approx(math.cos(0.5))
    assert loaded.measures["growth"] == approx((math.cos(0.5) - 1) / 0.5)
    with pytest.raises(ha.ModelError, match="'y' calls the Python function 'cos'"):
        loaded.trajectory("y")
    with pytest.warns(UserWarning, match="left out 'y'"):
        assert loaded.at(0.25).to_dict() == {"x": 0.25}


def test_function_that_fails_at_the_end_does_not_prevent_saving(sawtooth, reloaded):
    sawtooth.define("y", ha.function(math.log)(-sawtooth.symbol("x")))
    loaded = reloaded(ha.simulate(sawtooth, until=0.5))
    assert loaded.final["x"] == 0.5
    with pytest.raises(ha.ModelError, match="'log'"):
        loaded.final["y"]


def test_memory_is_kept_if_it_is_data(clock, reloaded):
    data = {1: (2.5, None), "é": [{3}, deque([-math.inf]), Counter("aab")], (0, 1): {"dict": True}}
    loop = []
    loop.append(loop)
    for name, value in {"data": data, "grid": np.eye(2), "thing": [object()], "loop": loop}.items():
        clock.memory(name, lambda value=value: value)
    loaded = reloaded(reloaded(ha.simulate(clock, until=1)))
    assert loaded.final["data"] == data
    assert loaded.final["grid"].tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ha.ModelError, match="'thing' held an object of type object"):
        loaded.final["thing"]
    with pytest.raises(ha.ModelError, match="contain themselves"):
        loaded.final["loop"]


def test_ensemble_comes_back_with_its_failures(reloaded):
    risky = ha.Aggregate("risky")
    x = risky.state("x", ha.uniform(-1, 3))
    risky.modes("before", "after")
    risky.at(1, jump={x: sympy.sqrt(x)}, goto="after", name="root")
    with pytest.warns(UserWarning, match="failed"):
        ensemble = ha.replicate(risky, 12, until=2, seed=2**70, t_eval=[0, 2])
    loaded = reloaded(ensemble)
    for name in ("frame", "failures", "mean_path", "sd_path"):
        assert_frame_equal(getattr(loaded, name), getattr(ensemble, name), check_exact=True)
    assert_frame_equal(loaded.first_passage("root"), ensemble.first_passage("root"))
    assert (loaded.seed, repr(loaded)) == (2**70, repr(ensemble))


def test_sweep_comes_back(geiger, reloaded):
    sweep = ha.sweep(geiger, {"rate": np.array([0.5, 2])}, until=2, n=3)
    loaded = reloaded(sweep)
    assert_frame_equal(loaded.frame, sweep.frame)
    assert_frame_equal(loaded.summary(), sweep.summary())
    assert_frame_equal(loaded[0.5].failures, sweep[0.5].failures)

"""Every statistic, over time and over signals, against its closed form."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx

import hybridagg as ha

STATISTICS = ["mean", "sum", "rate", "variance", "min", "max"]


@pytest.fixture(scope="module")
def gauge():
    """A level that inputs set, and that it reports; and a parabola, t(4 - t)."""
    gauge = ha.Aggregate("gauge")
    level, x = gauge.state("level", 1), gauge.state("x", 0)
    new, out = gauge.input("set"), gauge.output("out", ["old", "new"])
    gauge.flow({x: 4 - 2 * ha.t})
    gauge.on(new, jump={level: new}, emit={out: {"old": level, "new": new}})
    for stat in STATISTICS:
        gauge.measure(f"level {stat}", level, stat)
        gauge.measure(f"x {stat}", x, stat)
        gauge.measure(f"out {stat}", out["new"], stat)
    gauge.measure("high", level > 2)
    gauge.measure("time aloft", x > 3, "sum")
    return gauge


@pytest.fixture(scope="module")
def wave():
    wave = ha.Aggregate("wave")
    x, v = wave.state("x", 0), wave.state("v", 1)
    wave.flow({x: v, v: -x})
    for stat in ("variance", "min", "max"):
        wave.measure(stat, x, stat)
    wave.measure("rectified", sympy.Abs(x))
    wave.measure("crest", x > 0.5)
    return wave


STEPS = {"set": [(1, 5), (2, -2), (4, 3)]}


def statistics(run, name):
    return [run.measures[f"{name} {stat}"] for stat in STATISTICS]


def test_level_is_weighted_by_the_time_that_it_is_held(simulate, gauge):
    run = simulate(gauge, until=5, inputs=STEPS)
    assert statistics(run, "level") == approx([1, 5, 2 / 5, 43 / 5 - 1, -2, 5], rel=1e-13)


def test_signals_count_once_each(simulate, gauge):
    run = simulate(gauge, until=5, inputs=STEPS)
    assert statistics(run, "out") == approx([2, 6, 3 / 5, 26 / 3, -2, 5], rel=1e-13)


def test_flow_is_integrated_exactly_and_its_peak_is_found(simulate, gauge):
    run = simulate(gauge, until=5)
    assert statistics(run, "x") == approx([5 / 3, 25 / 3, -1, 50 / 9, -5, 4], rel=1e-12)


def test_condition_gives_the_time_for_which_it_holds(simulate, gauge):
    run = simulate(gauge, until=5, inputs=STEPS)
    assert (run.measures["high"], run.measures["time aloft"]) == approx((2 / 5, 2), rel=1e-13)


def test_warmup_forgets_what_came_before(simulate, gauge):
    run = simulate(gauge, until=5, inputs=STEPS, warmup=3)
    assert statistics(run, "level") == approx([0.5, 1, 2.5, 6.25, -2, 3])
    assert statistics(run, "out") == approx([3, 3, 0.5, 0, 3, 3])
    assert statistics(run, "x") == approx([-1 / 3, -2 / 3, -4, 244 / 45, -5, 3])
    assert run.counts["on_set"] == 3


def test_measures_have_no_value_during_the_warmup(compiled, gauge):
    simulation = ha.Simulation(gauge, inputs=STEPS, warmup=3, compiled=compiled)
    simulation.advance(2)
    run = simulation.result()
    assert np.isnan(list(run.measures.values())).all()


def test_without_signals_only_sum_and_rate_have_a_value(simulate, gauge):
    expected = [math.nan, 0, 0, math.nan, math.nan, math.nan]
    assert statistics(simulate(gauge, until=1), "out") == approx(expected, nan_ok=True)


def test_value_held_for_no_time_is_no_extreme(simulate, gauge):
    run = simulate(gauge, until=2, inputs={"set": [(1, 100), (1, 2)]})
    assert (run.measures["level max"], run.measures["out max"]) == (2, 100)


def test_variance_survives_a_large_mean(simulate, gauge):
    inputs = {"set": [(1, 1e9 + 1), (2, 1e9 - 1)]}
    run = simulate(gauge, until=3, inputs=inputs, initial={"level": 1e9})
    assert (run.measures["level variance"], run.measures["out variance"]) == approx((2 / 3, 1))


def test_neither_pausing_nor_recording_changes_a_measure(compiled, simulate, gauge):
    paused = ha.Simulation(gauge, inputs=STEPS, record=False, compiled=compiled)
    paused.advance(1.5)
    assert paused.result().measures["level sum"] == 3.5
    paused.advance(5)
    assert dict(paused.result().measures) == dict(simulate(gauge, until=5, inputs=STEPS).measures)


def test_sine_wave_is_measured_to_solver_accuracy(simulate, wave):
    expected = {"variance": 0.5, "min": -1, "max": 1, "rectified": 2 / math.pi, "crest": 1 / 3}
    assert dict(simulate(wave, until=4 * math.pi).measures) == approx(expected, rel=1e-7)


def test_mistaken_measures_are_refused():
    gauge = ha.Aggregate("gauge")
    with pytest.raises(ha.ModelError, match="variance"):
        gauge.measure("m", ha.t, "varience")
    with pytest.raises(ha.ModelError, match="one field"):
        gauge.measure("m", gauge.output("out", ["a", "b"]))

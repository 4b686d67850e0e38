"""Under default options, a flow that proves stiff moves to an implicit method."""

import copy
import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.linalg import expm

import hybridagg as ha
from tests.generators import stiff


def test_argesim_stiff_switching_has_all_five_switches(simulate):
    a = ha.Aggregate("a")
    y1, y2 = a.state("y1", 4.2), a.state("y2", 0.3)
    c2, c4 = a.state("c2", 0.4), a.state("c4", 5.5)
    a.flow({y1: 2.7e6 * (y2 + c2 - y1), y2: 3.5651205 * (c4 - y2)})
    a.when(y1 >= 5.8, only_if=c2 > 0, jump={c2: -0.3, c4: 2.73})
    a.when(y1 <= 2.5, only_if=c2 < 0, jump={c2: 0.4, c4: 5.5})
    run = simulate(a, until=5)
    switches = [1.108306167771, 2.129685355155, 3.054152906996, 4.075532094379, 4.999999646220]
    assert list(run.events["t"]) == approx(switches, abs=1e-8)
    assert run.final["y1"] == approx(5.3693121, abs=1e-2)  # it magnifies time error 7e5 times


def test_robertsons_kinetics_are_followed_over_eight_decades(simulate):
    a = ha.Aggregate("a")
    x, y, z = a.state("x", 1), a.state("y", 0), a.state("z", 0)
    gain, loss = 1e4 * y * z - 0.04 * x, 3e7 * y**2
    a.flow({x: gain, y: -gain - loss, z: loss})
    a.crossing(z - 0.01)
    a.crossing(x - 1e-4)
    run = simulate(a, until=4e7)
    assert list(run.events["t"]) == approx([0.26401908, 2.0795497e7], rel=1e-7)
    assert sum(run.final.values()) == approx(1, rel=1e-9)


def test_stiff_follower_is_right_between_its_long_steps(simulate):
    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.flow({x: 1e9 * (sympy.sin(ha.t) - x)})
    a.crossing(x - 0.999, direction=1, name="peak")
    run = simulate(a, until=9)
    assert run.event_times("peak") == approx(math.asin(0.999) + np.array([0, 2 * math.pi]))
    times = np.linspace(1, 9, 50)
    assert list(run.at(times)["x"]) == approx(np.sin(times), abs=1e-7)


def test_heat_spreads_along_a_long_stiff_rod_and_on_in_a_copy(compiled):
    n = 52
    conduction = np.eye(n, k=1) + np.eye(n, k=-1)
    conduction = 1e4 * (conduction - np.diag(conduction.sum(axis=0)))
    start = np.linspace(1, 2, n)
    rod = ha.Aggregate("rod")
    T = rod.state("T", start)
    rod.flow({T[i]: 1e4 * (T[max(i - 1, 0)] - 2 * T[i] + T[min(i + 1, n - 1)]) for i in range(n)})
    simulation = ha.Simulation(rod, compiled=compiled)
    simulation.advance(10)
    simulation = copy.deepcopy(simulation)
    simulation.advance(1000)
    run = simulation.result()
    assert run.at(0.05)["T[0]"] == approx((expm(0.05 * conduction) @ start)[0], rel=1e-7)
    assert list(run.final.values()) == approx([1.5] * n, rel=1e-8)


@pytest.mark.parametrize("k", [1e4, 1e5, 921_600])
@pytest.mark.parametrize("count", [1, 3])
def test_state_that_only_rounding_feeds_does_not_hold_the_steps_back(compiled, k, count):
    model = ha.Aggregate("model")
    x, slopes = model.state("x", 1), model.state("slope", [0] * count)
    model.flow({x: k * (2 - x)} | {slope: 2 - x - k * slope for slope in slopes})
    simulation = ha.Simulation(model, compiled=compiled)
    simulation.advance(3)
    assert simulation.work < 100_000 and simulation.state["x"] == approx(2)


@pytest.mark.parametrize("seed", [10026, 10058, 20324, 21228])
def test_networks_whose_explicit_steps_outrun_a_decay_or_whose_first_floor_is_high(seed):
    stiff.check(seed)

"""No solver steps across a switch, wherever the formula that has it is used."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx
from sympy import Abs, Heaviside, Max, Min, Mod, Piecewise, ceiling, floor, sign

import hybridagg as ha

XS, YS = [-1, 0.5, 2], [2, -1, 3]

# Each formula, beside the same in NumPy. All switches are at multiples of 1/4.
FORMULAS = {
    "abs": (Abs, np.abs),
    "sign": (sign, np.sign),
    "step": (lambda u: Heaviside(u - 1), lambda u: u > 1),
    "clip": (lambda u: Min(Max(u, -1), 2), lambda u: np.clip(u, -1, 2)),
    "floor": (floor, np.floor),
    "ceiling": (ceiling, np.ceil),
    "mod": (lambda u: Mod(u, 1.5), lambda u: u % 1.5),
    "nested": (lambda u: Abs(Abs(u) - 1), lambda u: abs(abs(u) - 1)),
    "window": (
        lambda u: Piecewise((u, (u > 0) & (u < 1)), (3, u >= 2), (-1, True)),
        lambda u: np.select([(u > 0) & (u < 1), u >= 2], [u, 3], -1),
    ),
    "line": (ha.table(XS, YS), lambda u: np.interp(u, XS, YS)),
    "stairs": (ha.table(XS, YS, "step"), lambda u: np.select([u >= 2, u >= 0.5], [3, -1], 2)),
}


@pytest.fixture(scope="module")
def sweep():
    """Integrates each formula of u, which moves at a constant speed unless an input moves it."""
    sweep = ha.Aggregate("sweep")
    u, put = sweep.state("u", 0), sweep.input("put")
    sweep.flow({u: sweep.parameter("speed", 1)})
    sweep.flow({sweep.state(name, 0): formula(u) for name, (formula, _) in FORMULAS.items()})
    sweep.on(put, jump={u: put})
    return sweep


def integrals(u):
    """The midpoint rule, for steps of 1/4, is exact between switches."""
    return {name: np.sum(formula(u)) / 4 for name, (_, formula) in FORMULAS.items()}


def midpoints(duration):
    return np.arange(0.125, duration, 0.25)


def totals(run):
    return {name: run.final[name] for name in FORMULAS}


@pytest.mark.parametrize(("start", "speed"), [(-2.25, 1), (3.25, -1), (0, 1), (0, -1), (2, -1)])
def test_switches_are_integrated_exactly_in_both_directions(simulate, sweep, start, speed):
    run = simulate(sweep, until=5.5, initial={"u": start}, parameters={"speed": speed})
    assert totals(run) == approx(integrals(start + speed * midpoints(5.5)), abs=1e-12)
    assert run.n_events == len(run.events) == 0


def test_jumps_go_across_switches_and_land_on_them(simulate, sweep):
    run = simulate(sweep, until=4, inputs={"put": [(1, 40.5), (2, -7.25), (3, 0.5)]})
    u = np.add.outer([0, 40.5, -7.25, 0.5], midpoints(1))
    assert totals(run) == approx(integrals(u), abs=1e-12)


@pytest.mark.parametrize("u", [0, 0.5, 1, 2])
def test_at_rest_on_a_switch_the_formula_counts_as_written(simulate, sweep, u):
    run = simulate(sweep, until=1, initial={"u": u}, parameters={"speed": 0})
    expected = integrals(np.full(4, u)) | {"step": np.heaviside(u - 1, 0.5)}
    assert totals(run) == approx(expected, abs=1e-12)


def test_narrow_pulse_counts_only_in_its_mode(simulate):
    valve = ha.Aggregate("valve")
    x = valve.state("x", 0)
    valve.modes("open", "shut")
    valve.flow({x: Piecewise((500, Mod(ha.t, 7) < 0.002), (0, True))}, mode="open")
    valve.at(7.001, goto="shut")
    valve.at(21.0015, goto="open")
    run = simulate(valve, until=30)
    assert run.at([5, 10, 20, 25, 30])["x"].tolist() == approx([1, 1.5, 1.5, 1.75, 2.75])


def test_saturated_control_and_guards_with_switches(simulate):
    # Falls at full speed from 3 to 1, and then as exp(2 - t).
    servo = ha.Aggregate("servo")
    x = servo.state("x", 3)
    servo.flow({x: -Max(-1, Min(x, 1))})
    servo.crossing(Abs(x - 1.5) - 1, name="band")
    servo.when(floor(4 * x) <= 0, stop=True)
    run = simulate(servo, until=10)
    assert run.event_times("band") == approx([0.5, 2 + math.log(2)], rel=1e-8)
    assert run.t_end == approx(2 + math.log(4), rel=1e-8)


def test_branch_is_not_evaluated_outside_its_domain(simulate):
    weir = ha.Aggregate("weir")
    h, spilt = weir.state("h", -1), weir.state("spilt", 0)
    weir.flow({h: 1, spilt: Piecewise((sympy.log(h), h > 1), (0, True))})
    assert simulate(weir, until=1 + math.e).final["spilt"] == approx(1, rel=1e-8)


def test_flow_through_an_orifice_can_reverse(simulate):
    pipe = ha.Aggregate("pipe")
    head, passed = pipe.state("head", 1), pipe.state("passed", 0)
    pipe.flow({head: -1, passed: sign(head) * sympy.sqrt(Abs(head))})
    assert simulate(pipe, until=3).final["passed"] == approx(2 / 3 * (1 - 2**1.5), rel=1e-6)


def test_running_out_of_branches_is_a_fault(simulate):
    tank = ha.Aggregate("tank")
    tank.flow({tank.state("level", 0): Piecewise((1, ha.t < 1))})
    with pytest.raises(ha.SimulationError) as caught:
        simulate(tank, until=3)
    assert caught.value.time == 1


@pytest.fixture(scope="module")
def hazards():
    """Two one-shot hazards, which start over every 10: a ramp from 1 on, and a narrow window."""
    part = ha.Aggregate("part")
    age, whole, dry = part.state("age", 0), part.state("whole", 1), part.state("dry", 1)
    failed = part.output("failed")
    part.flow({age: 1})
    part.every(10, jump={age: 0, whole: 1, dry: 1})
    part.at_rate(2 * whole * Max(age - 1, 0), jump={whole: 0}, emit={failed: age})
    window = Piecewise((100 * dry, (age >= 5) & (age < 5.02)), (0, True))
    part.at_rate(window, jump={dry: 0}, name="hit")
    part.measure("life", failed)
    return part


def test_hazards_that_start_at_zero_fire_by_their_law(hazards):
    run = ha.simulate(hazards, until=4e5, seed=1, record=False, compiled=True)
    # Four standard errors of 40,000 trials.
    assert run.measures["life"] == approx(1 + math.sqrt(math.pi) / 2, abs=4 * 0.463 / 200)
    assert run.counts["hit"] / 4e4 == approx(1 - math.exp(-2), abs=4 * 0.342 / 200)


def test_hazards_with_switches_fire_at_the_same_times_both_ways(hazards):
    slow, fast = (ha.simulate(hazards, 200, seed=1, compiled=way) for way in (False, True))
    assert slow.events["t"].tolist() == approx(fast.events["t"].tolist(), rel=1e-12)

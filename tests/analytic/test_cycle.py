"""Return maps against formulas, and against simulation at other values."""

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy.linalg import expm
from sympy import exp, log

import hybridagg as ha


def same(first, second):
    return sympy.simplify(first - second) == 0


def assert_simulated(model, event, until, **options):
    exact = ha.analytic.cycle(model, event, **options)
    times = ha.simulate(model, until, **options).event_times(event)[:5]
    assert [exact.numeric(exact.time(n)) for n in range(1, 6)] == approx(list(times), abs=1e-6)
    return exact


def test_ball(ball):
    g, e, v, n = *map(ball.symbol, "gev"), sympy.Symbol("n")
    exact, fall = ha.analytic.cycle(ball, "bounce"), sympy.sqrt(10 / g)
    assert (exact.map, exact.multipliers) == ({"h": 0, "v": e * v}, [e])
    assert same(exact.zeno_time, fall * (1 + e) / (1 - e))
    assert same(exact.time(n), fall * (1 + e - 2 * e**n) / (1 - e))
    assert (e < 1) in exact.conditions
    assert "Zeno time" in exact._repr_latex_()
    with pytest.raises(ha.NotSolvable, match="no period"):
        _ = exact.period
    assert_simulated(ball, "bounce", 8, parameters={"e": 0.9})
    elastic = assert_simulated(ball, "bounce", 10, parameters={"e": 1})
    assert elastic.numeric(elastic.period) == approx(2)


def test_thermostat_has_a_period_and_no_zeno_time(heater):
    exact = assert_simulated(heater, "too cold", 5, initial={"T": 15})
    assert same(exact.period, 2 * log(sympy.Rational(3, 2)))
    assert exact.state == {"T": 18, "mode": "on"}
    with pytest.raises(ha.NotSolvable, match="do not accumulate"):
        _ = exact.zeno_time


def test_neuron_fires_only_above_its_threshold():
    neuron = ha.Aggregate("neuron")
    drive, tau, rest = map(neuron.parameter, ["drive", "tau", "rest"], [1.2, 20, 2])
    v, spikes = neuron.state("v", 0), neuron.state("spikes", 0)
    neuron.modes("listening", "deaf")
    neuron.flow({v: (drive - v) / tau}, mode="listening")
    neuron.when(v >= 1, jump={v: 0, spikes: spikes + 1}, goto="deaf", name="fire")
    neuron.after(rest, mode="deaf", goto="listening")
    exact = ha.analytic.cycle(neuron, "fire")
    assert same(exact.period, rest + tau * log(drive / (drive - 1)))
    assert (drive > 1) in exact.conditions
    with pytest.raises(ha.NotSolvable, match="no fixed point"):
        exact.state["spikes"]
    assert_simulated(neuron, "fire", 20, parameters={"drive": 2, "tau": 1})
    with pytest.raises(ha.NotSolvable, match="does not fire"):
        ha.analytic.cycle(neuron, "fire", parameters={"drive": 0.9})


@pytest.fixture
def patient():
    patient = ha.Aggregate("patient")
    k, dose, tau = map(patient.parameter, ["k", "dose", "tau"], [0.1, 2, 4])
    c = patient.state("c", 0)
    patient.flow({c: -k * c})
    patient.every(tau, jump={c: c + dose}, name="dose")
    return patient


def test_steady_peak_of_repeated_doses(patient):
    k, dose, tau = map(patient.symbol, ["k", "dose", "tau"])
    exact = ha.analytic.cycle(patient, "dose")
    assert same(exact.state["c"], dose / (1 - exp(-k * tau)))
    assert exact.multipliers == [exp(-k * tau)]
    peak = ha.simulate(patient, 200, parameters={"k": 0.5}).final["c"]
    assert ha.analytic.value(exact.state["c"], patient, {"k": 0.5}) == approx(peak)


def test_order_of_events_that_changes_later_is_not_taken_for_a_cycle(patient):
    patient.when(patient.symbol("c") >= 6, stop=True)
    with pytest.raises(ha.NotSolvable):
        ha.analytic.cycle(patient, "dose")


def test_sawtooth(sawtooth):
    rate, top = sawtooth.symbol("rate"), sawtooth.symbol("top")
    assert assert_simulated(sawtooth, "reset", 9, initial={"x": 0.4}).period == top / rate


def test_two_tanks_run_dry_when_their_sum_does():
    tanks = ha.Aggregate("tanks")
    w, a, b = map(tanks.parameter, "wab", [0.75, 0.5, 0.5])
    x, y = tanks.state("x", 1), tanks.state("y", 1)
    tanks.modes("left", "right")
    tanks.flow({x: w - a, y: -b}, mode="left")
    tanks.flow({x: -a, y: w - b}, mode="right")
    tanks.when(y <= 0, mode="left", goto="right", name="switch")
    tanks.when(x <= 0, mode="right", goto="left")
    assert same(ha.analytic.cycle(tanks, "switch").zeno_time, 2 / (a + b - w))
    assert_simulated(tanks, "switch", 19.9, parameters={"w": 0.9})


def test_spring_against_a_wall_loses_speed_but_keeps_its_period():
    spring = ha.Aggregate("spring")
    e, x, v = spring.parameter("e", 0.5), spring.state("x", 1), spring.state("v", 0)
    spring.flow({x: v, v: -x})
    spring.when(x <= 0, jump={v: -e * v}, name="hit")
    exact = assert_simulated(spring, "hit", 15)
    assert (exact.period, exact.multipliers) == (sympy.pi, [e])


def test_forced_oscillator_repeats_its_steady_response():
    """That is the real part of exp(2it) / (1 - 4 + 0.4i), and the rest decays at the rate 0.1."""
    spring = ha.Aggregate("spring")
    x, v = spring.state("x", 0), spring.state("v", 0)
    w = spring.parameter("w", 2)
    spring.flow({x: v, v: -x - 0.2 * v + sympy.cos(w * ha.t)})
    spring.every(2 * sympy.pi / w, name="lap")
    exact = ha.analytic.cycle(spring, "lap")
    assert abs(exact.state["x"].subs(w, 2) + sympy.Rational(75, 229)) < 1e-28
    assert [abs(complex(z)) for z in exact.multipliers] == approx([np.exp(-0.1 * np.pi)] * 2)


def test_buck_converter_has_the_fixed_point_of_its_two_exponentials():
    buck = ha.Aggregate("buck")
    duty, i, v = buck.parameter("duty", 0.4), buck.state("i", 0), buck.state("v", 0)
    L, C, R, T = 1e-4, 4.7e-5, 2, 1e-5
    buck.modes("on", "off")
    buck.flow({v: (i - v / R) / C})
    buck.flow({i: (12 - v) / L}, mode="on")
    buck.flow({i: -v / L}, mode="off")
    buck.after(duty * T, mode="on", goto="off")
    buck.every(T, goto="on", name="clock")
    on, off = (np.array([[0, -1 / L, u / L], [1 / C, -1 / (R * C), 0], [0, 0, 0]]) for u in (12, 0))
    lap = expm(0.6 * T * off) @ expm(0.4 * T * on)
    exact = ha.analytic.cycle(buck, "clock")
    found = [exact.numeric(exact.state[path]) for path in "iv"]
    assert found == approx(np.linalg.solve(np.eye(2) - lap[:2, :2], lap[:2, 2]))
    assert exact.conditions == [sympy.Eq(duty, sympy.Rational(2, 5))]


def compartments(clearance):
    body = ha.Aggregate("body")
    states = [body.state(name, 0) for name in "abc"]
    rates = sympy.Matrix([[-154 - clearance, 55, 3], [112, -55, 0], [42, 0, -3]]) / 1000
    body.flow(dict(zip(states, rates * sympy.Matrix(states), strict=True)))
    body.every(60, jump={states[0]: states[0] + 10}, name="dose")
    return body, expm(60 * np.array(rates, float))


def test_three_compartments_settle_under_repeated_doses():
    body, lap = compartments(119)
    state = ha.analytic.cycle(body, "dose").state
    assert [float(state[x]) for x in "abc"] == approx(np.linalg.solve(np.eye(3) - lap, [10, 0, 0]))


def test_compartments_that_keep_every_dose_have_no_fixed_point():
    with pytest.raises(ha.NotSolvable, match="never comes back"):
        ha.analytic.cycle(compartments(0)[0], "dose").state["c"]


def test_refusal_names_the_event_of_a_timer():
    clock = ha.Aggregate("clock")
    period = clock.state("period", 8)
    clock.every(period, jump={period: 0.9 * period}, name="tick")
    with pytest.raises(ha.NotSolvable, match=r"time_left\(tick\)"):
        ha.analytic.cycle(clock, "tick")

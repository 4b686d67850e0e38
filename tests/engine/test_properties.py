"""What must hold for any numbers. The structures are fixed, so each is compiled once."""

import functools
import math

import cloudpickle
import mpmath
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pytest import approx

import hybridagg as ha

both_ways = pytest.mark.parametrize("compiled", [False, True], ids=["interpreted", "compiled"])
each_method = pytest.mark.parametrize(
    "method", ["RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA", "taylor"]
)


def examples(count):
    phases = [Phase.generate]  # shrinking a failure would take minutes
    return settings(
        max_examples=count, derandomize=True, database=None, deadline=None, phases=phases
    )


@functools.cache
def oscillator():
    """A hardening spring that strikes a wall, in any units of `length` and `time`."""
    a = ha.Aggregate("a")
    length, time = a.parameter("length", 1), a.parameter("time", 1)
    hard, drag, e = a.parameter("hard", 0), a.parameter("drag", 0), a.parameter("e", 1)
    x, v = a.state("x", length), a.state("v", 0)
    a.flow({x: v, v: -x * (1 + hard * (x / length) ** 2) / time**2 - drag * v / time})
    a.when(x <= 0, jump={v: -e * v}, name="strike")
    return a


springs = st.fixed_dictionaries(
    {"hard": st.floats(0, 5), "drag": st.floats(0, 0.5), "e": st.floats(0.3, 1)}
)


def motion(run, length=1, time=1):
    return [*run.event_times("strike") / time, run.final["x"] / length]


@examples(15)
@given(springs)
def test_methods_and_compiling_agree(spring):
    run = functools.partial(ha.simulate, oscillator(), until=8, parameters=spring)
    expected = motion(run())
    for options in [{"method": "taylor"}, {"method": "RK45"}, {"compiled": True}]:
        assert motion(run(**options)) == approx(expected, abs=1e-6)


@both_ways
@examples(25)
@given(springs, st.integers(-12, 12), st.integers(-18, 9))
def test_change_of_units_changes_only_the_units(compiled, spring, metres, seconds):
    units = {"length": 10.0**metres, "time": 10.0**seconds}
    run = functools.partial(ha.simulate, oscillator(), compiled=compiled)
    rescaled = run(until=8 * units["time"], parameters=spring | units)
    assert motion(rescaled, **units) == approx(motion(run(until=8, parameters=spring)), abs=1e-6)


@each_method
def test_every_method_resumes_from_a_pickle_exactly(simulate, compiled, method):
    options = {"method": method, "rtol": 1e-6}
    simulation = ha.Simulation(oscillator(), compiled=compiled, **options)
    simulation.advance(0.7)
    simulation = cloudpickle.loads(cloudpickle.dumps(simulation))
    simulation.advance(2)
    assert motion(simulation.result()) == motion(simulate(oscillator(), until=2, **options))


@each_method
def test_error_falls_with_rtol(simulate, method):
    errors = []
    for rtol in (1e-3, 1e-5, 1e-7):
        run = simulate(oscillator(), until=5, method=method, rtol=rtol)
        exact = [math.pi / 2, 3 * math.pi / 2, math.cos(5)]
        errors.append(np.abs(np.subtract(motion(run), exact)).max())
        assert errors[-1] < 50 * rtol
    assert errors[2] < errors[0] / 100


@functools.cache
def neuron():
    """It leaks, fires at random, and takes inputs in a way that depends on their order."""
    a = ha.Aggregate("neuron")
    x, spike, out = a.state("x", 0), a.input("in", many=True), a.output("out")
    a.flow({x: 1 - x})
    a.on(spike, jump={x: x / 2 + spike})
    a.every(1, emit={out: x})
    a.at_rate(1, emit={out: ha.uniform(0, 1)})
    return a


def network(names, channels):
    scheme = ha.Scheme("network")
    cells = {name: scheme.add(neuron(), name) for name in names}
    for sender, receiver in channels:
        scheme.connect(cells[sender]["out"], cells[receiver]["in"])
    return scheme


NAMES = "abcd"
wirings = st.lists(st.permutations(NAMES).map(lambda p: (p[0], p[1])), min_size=3, unique=True)
seeds = st.integers(0, 2**32)


def assert_same(run, other):
    assert dict(run.final) == dict(other.final)
    assert run.events.values.tolist() == other.events.values.tolist()


@both_ways
@examples(10)
@given(wirings, seeds, st.data())
def test_order_of_add_and_connect_changes_nothing(compiled, channels, seed, data):
    shuffled = data.draw(st.permutations(NAMES)), data.draw(st.permutations(channels))
    run = functools.partial(ha.simulate, until=3, seed=seed, compiled=compiled)
    assert_same(run(network(*shuffled)), run(network(NAMES, channels)))


@both_ways
@examples(6)
@given(wirings, wirings, seeds)
def test_flattening_changes_nothing(compiled, inner, outer, seed):
    tower = ha.Scheme("tower")
    tower.add_many(network(NAMES, inner), 2, "floor")
    tower.add(network(NAMES, outer), "roof")
    run = functools.partial(ha.simulate, until=1.5, seed=seed, compiled=compiled)
    assert_same(run(tower.flatten()), run(tower))


@both_ways
@examples(10)
@given(wirings, seeds, st.lists(st.floats(0, 3) | st.integers(0, 3), min_size=1, max_size=3))
def test_stopping_pickling_and_resuming_change_nothing(compiled, channels, seed, stops):
    model = network(NAMES, channels)
    simulation = ha.Simulation(model, seed=seed, compiled=compiled)
    for stop in sorted(stops):
        simulation.advance(stop)
        simulation = cloudpickle.loads(cloudpickle.dumps(simulation))
    simulation.advance(3)
    assert_same(simulation.result(), ha.simulate(model, until=3, seed=seed, compiled=compiled))


@functools.cache
def quintic():
    a = ha.Aggregate("a")
    c, x = a.parameter("c", np.ones(6)), a.state("x", 0)
    a.flow({x: 1})
    a.crossing(sum(c[k] * x**k for k in range(6)), name="root")
    return a


@both_ways
@examples(60)
@given(
    st.lists(st.integers(-3, 9), min_size=4, max_size=4, unique=True),
    st.floats(0.1, 0.9),
    st.floats(-4, -1),
    st.booleans(),
)
def test_roots_are_those_of_mpmath(compiled, places, shift, closeness, real):
    """Three simple roots, and a close pair that is real or just misses the axis."""
    pair, *simple = np.add(places, shift)
    gap = 10**closeness * (1 if real else 1j)
    c = np.poly([pair - gap, pair + gap, *simple]).real
    with mpmath.workdps(40):
        roots = mpmath.polyroots(c.tolist(), maxsteps=500, extraprec=200)
    expected = sorted(float(root.real) for root in roots if not root.imag and root.real > 0)
    parameters = {f"c[{k}]": value for k, value in enumerate(c[::-1])}
    run = ha.simulate(quintic(), until=11, parameters=parameters, compiled=compiled)
    assert run.event_times("root") == approx(expected, abs=1e-5)

"""`ha.past`, against solutions by the method of steps."""

import copy
import math
import pickle
from fractions import Fraction

import cloudpickle
import numpy as np
import pytest
import sympy
from scipy.optimize import brentq
from scipy.special import lambertw

import hybridagg as ha


def feedback(t, delay=1):
    """Solves x' = -x(t - delay), with 1 before the start."""
    t, delay = Fraction(t), Fraction(delay)
    steps = range(int(t / delay) + 2)
    return float(sum((-1) ** k * (t - (k - 1) * delay) ** k / math.factorial(k) for k in steps))


@pytest.fixture(scope="module")
def loop():
    loop = ha.Aggregate("loop")
    x = loop.state("x", 1)
    loop.flow({x: -loop.define("seen", ha.past(x, loop.parameter("delay", 1)))})
    return loop


@pytest.fixture(scope="module")
def mackey_glass():
    blood = ha.Aggregate("blood")
    x = blood.state("x", 1.2)
    y = ha.past(x, 17)
    blood.flow({x: 0.2 * y / (1 + y**10) - 0.1 * x})
    return blood


def test_delayed_feedback_follows_the_method_of_steps(simulate, loop):
    run = simulate(loop, until=30)
    assert run.at([1, 2, 3, 4])["x"].tolist() == pytest.approx([0, -1 / 2, -1 / 6, 5 / 24])
    assert run.at(10)["x"] == pytest.approx(0.0202411265432, abs=1e-12)
    assert run.final["x"] == pytest.approx(feedback(30), rel=1e-8, abs=0)
    assert run.at(7.3)["seen"] == pytest.approx(feedback(6.3), rel=1e-9)


@pytest.mark.parametrize("method", ["taylor", "RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA"])
@pytest.mark.parametrize("delay", [1, 1e-5])
def test_every_method_reads_the_past(loop, method, delay):
    run = ha.simulate(loop, until=3.5, method=method, rtol=1e-6, parameters={"delay": delay})
    exact = feedback(3.5) if delay == 1 else math.exp(3.5 * lambertw(-delay).real / delay)
    assert run.final["x"] == pytest.approx(exact, rel=1e-4)


def test_mackey_glass(simulate, mackey_glass):
    assert simulate(mackey_glass, until=300).final["x"] == pytest.approx(1.15251510, abs=3e-8)


@pytest.mark.parametrize("delay", [0, 1e-9, 1e-5, 0.02])
def test_delay_far_shorter_than_a_step_does_not_shorten_it(compiled, loop, delay):
    simulation = ha.Simulation(loop, parameters={"delay": delay}, compiled=compiled)
    simulation.advance(20)
    rate = lambertw(-delay).real / delay if delay else -1.0  # the other roots die out at once
    exact = math.exp(20 * rate) / (-rate * (1 + rate * delay))
    assert simulation.state["x"] == pytest.approx(exact, rel=1e-7, abs=0)
    assert simulation.work < 400


def test_late_relay_makes_a_triangle_wave(simulate):
    relay = ha.Aggregate("relay")
    x = relay.state("x", 0.5)
    relay.flow({x: -sympy.sign(ha.past(x, 1))})
    times = np.linspace(0, 400, 977)
    wave = abs((times - 1.5) % 4 - 2)
    assert np.allclose(simulate(relay, until=400).at(times)["x"], 1 - wave, atol=1e-10)


def test_jump_comes_back_as_a_jump_to_all_that_read_it(simulate):
    echo = ha.Aggregate("echo")
    x, n, copied = echo.state("x", 0), echo.state("n", 0), echo.state("copied", 0)
    y = echo.define("y", ha.past(x, 0.3))
    echo.flow({x: 1})
    echo.every(1, jump={x: 0, n: n + 1})
    echo.every(0.1, jump={copied: copied + ha.past(n, 0.3)})
    echo.crossing(y - 0.5, name="half")
    echo.measure("area", y, "sum")
    echo.measure("top", y, "max")
    run = simulate(echo, until=2.3)
    assert run.at(1.3, side="left")["y"] == pytest.approx(1)
    assert run.at(1.3)["y"] == 0
    assert run.event_times("half") == pytest.approx([0.8, 1.3, 1.8, 2.3])
    assert run.final["copied"] == 10 + 2
    assert (run.measures["area"], run.measures["top"]) == pytest.approx((1, 1))


def test_hazard_reads_the_past(simulate):
    def first(rate_of):
        source = ha.Aggregate("source")
        x = source.state("x", 0)
        source.flow({x: sympy.cos(ha.t)})
        source.at_rate(rate_of(x) ** 2, name="hit")
        return simulate(source, until=20, seed=1).event_times("hit")

    late, prompt = first(lambda x: ha.past(x, 2)), first(lambda x: x)
    assert len(late) > 3
    assert late == pytest.approx(prompt[prompt < 18] + 2, abs=1e-6)


def test_before_is_a_formula_in_time(simulate):
    wave = ha.Aggregate("wave")
    x = wave.state("x", math.sin(5))
    wave.flow({x: -ha.past(x, sympy.pi / 2, before=sympy.sin(ha.t))})
    wave.define("clock", ha.past(ha.t, 2))
    wave.define("twice", ha.past(ha.past(x, 1), 2, before=7))
    run = simulate(wave, t0=5, until=30)
    assert run.final["x"] == pytest.approx(math.sin(30), abs=1e-8)
    assert run.at([6, 9])["clock"].tolist() == [5, 7]
    assert run.at([6, 7.5, 20])["twice"].tolist() == pytest.approx([7, math.sin(5), math.sin(17)])


def test_delay_that_grows_faster_than_time_meets_a_jump_from_both_sides(simulate):
    model = ha.Aggregate("model")
    x = model.state("x", 0)
    model.flow({x: 1})
    model.at(4, jump={x: x + 10})
    model.crossing(model.define("y", ha.past(x, 2 + 1.9 * sympy.sin(2 * ha.t))) - 9, name="leap")
    run, times = simulate(model, until=9), np.linspace(0, 9, 200)
    then = times - 2 - 1.9 * np.sin(2 * times)
    assert np.allclose(run.at(times)["y"], np.maximum(then, 0) + 10 * (then > 4), atol=1e-7)
    brackets = np.flatnonzero(np.diff(then > 4))
    leaps = [brentq(lambda t: t - 6 - 1.9 * math.sin(2 * t), *times[k : k + 2]) for k in brackets]
    assert len(leaps) > 2
    assert run.event_times("leap") == pytest.approx(leaps, abs=1e-7)


def test_delay_that_depends_on_the_state(simulate):
    """Neves and Feldstein's x' = x(t) x(log x) / t, with kinks at e and e squared."""
    model = ha.Aggregate("model")
    x = model.state("x", 1)
    model.flow({x: x * ha.past(x, ha.t - sympy.log(x)) / ha.t})
    run = simulate(model, t0=1, until=8)
    exact = [2, math.exp(5 / math.e), (math.e / (3 - math.log(8))) ** math.e]
    assert run.at([2, 5, 8])["x"].tolist() == pytest.approx(exact, rel=1e-8)


def test_delay_that_a_level_switches_between_constants(simulate):
    """x = 1 - t down to 0.2, and then it reads its own values from 0.5 on."""
    loop = ha.Aggregate("loop")
    x = loop.state("x", 1)
    loop.flow({x: -ha.past(x, sympy.Piecewise((1, x > 0.2), (0.3, True)))})
    assert simulate(loop, 1.1).final["x"] == pytest.approx(0.2 - 0.3 * 0.35)


def test_delay_that_jumps_or_vanishes(simulate):
    model = ha.Aggregate("model")
    x, lag = model.state("x", 1), model.state("lag", 1)
    model.flow({x: x})
    model.at(4, jump={lag: 3})
    model.define("stepped", ha.past(x, lag))
    model.define("folded", ha.past(x, abs(ha.t - 3) / 2))
    found = simulate(model, until=6).at([2, 3, 3.9, 4, 6])
    assert np.log(found["stepped"]).tolist() == pytest.approx([1, 2, 2.9, 1, 3])
    assert np.log(found["folded"]).tolist() == pytest.approx([1.5, 3, 3.45, 3.5, 4.5])


def test_delay_that_turns_negative_is_an_error(simulate, loop):
    model = ha.Aggregate("model")
    x = model.state("x", 1)
    model.flow({x: -ha.past(x, 2 - ha.t)})
    with pytest.raises(ha.SimulationError, match=r"delay of ha.past is negative") as caught:
        simulate(model, until=3)
    assert caught.value.time == pytest.approx(2)
    with pytest.raises(ha.SimulationError, match=r"at t=0 .* negative"):
        simulate(loop, until=3, parameters={"delay": -1})


def test_memory_holds_only_the_delay(mackey_glass):
    simulation, sizes = ha.Simulation(mackey_glass, compiled=True, record=False), []
    for until in (1000, 50_000):
        simulation.advance(until)
        sizes.append(len(cloudpickle.dumps(simulation)))
    assert sizes[1] < 1.1 * sizes[0]


def test_checkpoint_resumes_exactly(simulate, compiled, mackey_glass):
    simulation = ha.Simulation(mackey_glass, compiled=compiled)
    simulation.advance(40.5)
    for resumed in (copy.copy(simulation), pickle.loads(cloudpickle.dumps(simulation))):
        resumed.advance(90)
        assert resumed.state["x"] == simulate(mackey_glass, until=90).final["x"]


def test_sensitivity_to_the_delay(compiled, loop):
    found = ha.sensitivity(loop, 4.5, wrt=["delay", "x"], compiled=compiled).final
    step = Fraction(1, 10**12)

    def by_delay(t, lag):
        def exact(d):
            now = Fraction(t) - lag * d
            return sum(
                (-1) ** k * (now - (k - 1) * d) ** k / math.factorial(k) for k in range(6 - lag)
            )

        return float((exact(1 + step) - exact(1 - step)) / (2 * step))

    assert found.loc["x"].tolist() == pytest.approx([by_delay(4.5, 0), feedback(4.5)])
    assert found.loc["seen"].tolist() == pytest.approx([by_delay(4.5, 1), feedback(3.5)])


def test_sensitivity_follows_a_jump_that_comes_back(compiled):
    model = ha.Aggregate("model")
    x, total = model.state("x", 0), model.state("total", 0)
    when, delay = model.parameter("when", 1), model.parameter("delay", 2)
    model.at(when, jump={x: model.parameter("dose", 3)})
    model.flow({x: -x, total: ha.past(x, delay)})
    found = ha.sensitivity(model, 5, wrt=["when", "delay", "dose"], compiled=compiled).final
    left = math.exp(-2)
    assert found.loc["total"].tolist() == pytest.approx([-3 * left, -3 * left, 1 - left])


def test_fit_finds_a_delay(loop):
    import pandas as pd

    times = np.linspace(0.5, 6, 12)
    data = pd.DataFrame({"t": times, "x": [feedback(t, 1.25) for t in times]})
    assert ha.fit(loop, data, parameters={"delay": 1}).values["delay"] == pytest.approx(1.25)


def test_mistakes_are_named():
    model = ha.Aggregate("model")
    x, job = model.state("x", 1), model.input("job")
    for arguments, words in [
        ((x, -1), "must not be negative"),
        ((job, 1), "Keep it in a state"),
        ((x, ha.uniform()), "Keep it in a state"),
        ((x, 1, x), "reads a state"),
    ]:
        with pytest.raises(ha.ModelError, match=words):
            ha.past(*arguments)
    model.flow({x: -ha.past(x, 1 + x**2)})
    with pytest.raises(ha.ModelError, match="delay varies"):
        ha.sensitivity(model, 1, wrt="x")
    assert "past(x, x**2 + 1)" in str(model.describe())


def test_vector_has_a_past(simulate):
    pair = ha.Aggregate("pair")
    x = pair.state("x", [1, 2])
    pair.flow({x: -ha.past(x, 1, before=[1, 4])})
    assert simulate(pair, until=1).final["x"].tolist() == pytest.approx([0, -2])


def test_stiff_flow_with_a_short_delay(compiled):
    model = ha.Aggregate("model")
    x, u = model.state("x", 1), model.state("u", 1)
    model.flow({x: -ha.past(u, 1e-4), u: 1e6 * (x - u)})
    simulation = ha.Simulation(model, compiled=compiled, rtol=1e-7)
    simulation.advance(1)
    assert simulation.state["x"] == pytest.approx(math.exp(-1 - 1.01e-4), rel=1e-6)
    assert simulation.work < 500_000  # explicit steps would be a thousand times as much


def test_analysis_refuses_the_past():
    births = ha.Aggregate("births")
    n = births.state("n", 0)
    births.at_rate(1 / (1 + ha.past(n, 1)), jump={n: n + 1}, only_if=n < 3)
    births.at_rate(n, jump={n: n - 1})
    with pytest.raises(ha.NotSolvable, match="past"):
        ha.analytic.stationary(births)


def test_delay_that_grows_from_nothing(simulate):
    """The pantograph equation x' = x(t / 2), whose solution is a power series."""
    model = ha.Aggregate("model")
    x = model.state("x", 1)
    model.flow({x: ha.past(x, ha.t / 2)})
    exact = sum(5**k / math.factorial(k) / 2 ** (k * (k - 1) / 2) for k in range(30))
    assert simulate(model, until=5).final["x"] == pytest.approx(exact, rel=1e-8)


def test_noisy_state_has_a_past_only_once_it_is_sampled(simulate):
    def model(is_sampled):
        model = ha.Aggregate("model")
        x, held = model.state("x", 1), model.state("held", 1)
        model.every(0.1, jump={held: x})
        seen = model.define("seen", ha.past(held if is_sampled else x, 0.5))
        model.flow({x: -seen}, noise={x: 0.1})
        return model

    run = simulate(model(True), until=5, seed=1)
    assert run.at(3.05)["seen"] == pytest.approx(run.at(2.5)["x"])
    with pytest.raises(ha.ModelError, match="'x', which noise reaches"):
        simulate(model(False), until=5)


def test_delayed_link_from_a_noisy_state_is_refused_by_the_name_of_that_state():
    reader, walker = ha.Aggregate("reader"), ha.Aggregate("walker")
    reader.flow({reader.state("y", 0): reader.input("x", continuous=True)})
    x = walker.state("x", 0)
    walker.flow({x: 0}, noise={x: 1})
    walker.output("x", value=x)
    pair = ha.Scheme("pair")
    first, second = pair.add(reader), pair.add(walker)
    pair.connect(second["x"], first["x"], delay=1)
    with pytest.raises(ha.ModelError, match="reads 'x', which noise reaches"):
        ha.simulate(pair, until=2)


def test_sensitivity_of_a_late_relay():
    """After its third turn, x = t - x0 - 6 delay."""
    relay = ha.Aggregate("relay")
    x = relay.state("x", 0.5)
    relay.flow({x: -sympy.sign(ha.past(x, relay.parameter("delay", 1)))})
    found = ha.sensitivity(relay, 6.2, wrt=["delay", "x"]).final
    assert found.loc["x"].tolist() == pytest.approx([-6, -1])


def test_each_member_of_a_population_has_its_own_past(simulate):
    member, source, herd = ha.Aggregate("member"), ha.Aggregate("source"), ha.Scheme("herd")
    x = member.state("x", 1)
    member.flow({x: -ha.past(x, 1)})
    member.after(4, emit={member.output("out"): x}, remove=True)
    source.every(1.5, emit={source.output("birth"): 1})
    members = herd.add_population(member, 1)
    herd.connect(herd.add(source)["birth"], members.new)
    herd.connect(members["out"], herd.output("out", many=True))
    assert simulate(herd, until=14).outputs["value"].tolist() == pytest.approx([5 / 24] * 7)

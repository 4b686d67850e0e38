"""Large groups of linked instances run as lanes of one template, and behave as if fused."""

import copy
import math

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
import sympy
from pytest import approx

import hybridagg as ha

N = 12
START = np.linspace(1, 2, N)
SHIFT = np.roll(np.eye(N), 1, axis=0)


def unit():
    model = ha.Aggregate("unit")
    return model, model.state("x", 1), model.input("u", continuous=True, many=True)


def ring(model, n=N, closed=True, **overrides):
    """Each instance reads the output `y` of the one before."""
    scheme = ha.Scheme("ring")
    units, i = scheme.add_many(model, n, "unit", **overrides), np.arange(1 - closed, n)
    scheme.connect_many(units["y"], units["u"], (i - 1) % n, i)
    return scheme


@pytest.fixture(scope="module")
def lag():
    model, x, u = unit()
    model.flow({x: model.parameter("k", 1) * (u - x)})
    model.output("y", value=x)
    return model


def states(run, t):
    return run.at(t).filter(regex=r"\.x$").to_numpy(float)


def test_code_does_not_grow_with_the_group(lag):
    assert ha.source(ring(lag, 20)) == ha.source(ring(lag, 2000))


@pytest.mark.parametrize("method", ["auto", "taylor", "RK45", "Radau", "BDF", "LSODA"])
def test_ring_follows_its_matrix_exponential(simulate, lag, method):
    run = simulate(ring(lag, x=START), until=2, method=method, rtol=1e-8)
    for t in 0.7, 2:
        exact = scipy.linalg.expm((SHIFT - np.eye(N)) * t) @ START
        assert states(run, t) == approx(exact, rel=1e-6)
        assert run.at(t)["unit[3].u"] == approx(exact[2], rel=1e-6)


@pytest.mark.parametrize("method", ["taylor", "Radau"])
@pytest.mark.parametrize("tilt", [0, 0.01], ids=["one mean field", "a field for each"])
def test_all_to_all_links_follow_their_matrix_exponential(simulate, lag, method, tilt):
    n, scheme = 19, ha.Scheme("crowd")
    start, (targets, sources) = np.linspace(1, 2, n), np.indices((n, n))
    weights = (1 + sources) / n**2 + tilt * (targets == n - 1)
    units = scheme.add_many(lag, n, "unit", x=start)
    scheme.connect_many(
        units["y"], units["u"], sources.ravel(), targets.ravel(), weight=weights.ravel()
    )
    exact = scipy.linalg.expm(weights - np.eye(n)) @ start
    assert states(simulate(scheme, 2, method=method), 1).ravel() == approx(exact, rel=1e-7)


def test_front_spreads_into_zeros(simulate, lag):
    run = simulate(ring(lag, 30, closed=False, x=np.eye(30)[0]), until=10, record=False)
    exact = scipy.stats.poisson.pmf(np.arange(30), 10)
    assert run.final["unit[*].x"].tolist() == approx(exact, rel=1e-6)


def test_stiff_group_goes_over_to_an_implicit_method(compiled, lag):
    rates = np.where(np.arange(N) % 2, 1e6, 1)
    simulation = ha.Simulation(ring(lag, x=START, k=rates), compiled=compiled, rtol=1e-6)
    simulation.advance(3)
    exact = scipy.linalg.expm(rates[:, None] * (SHIFT - np.eye(N)) * 3) @ START
    assert simulation.state["unit[*].x"].tolist() == approx(exact, rel=1e-5)
    assert simulation.work < 300_000  # explicit steps would number a million


def test_outputs_pass_their_inputs_down_a_long_chain(simulate):
    model, x, u = unit()
    model.flow({x: -x})
    model.output("y", value=u + x)
    run = simulate(ring(model, 40, closed=False), until=1)
    assert run.final["unit[39].y"] == approx(40 / math.e)
    with pytest.raises(ha.ModelError, match="algebraic loop"):
        simulate(ring(model), until=1)


def test_jump_runs_through_the_links_within_its_instant(simulate):
    model, x, u = unit()
    model.output("y", value=x)
    model.at(model.parameter("push", 9), jump={x: 0})
    model.when((u < 0.5) & (x > 0), jump={x: 0}, name="fall")
    run = simulate(ring(model, push=[2] + [9] * (N - 1)), until=3)
    assert run.event_times("unit[*].fall").tolist() == [2] * (N - 1)
    assert (run.at(1)["unit[5].u"], run.at(2.5)["unit[5].u"]) == (1, 0)


def test_members_fire_by_priority_and_then_by_path(simulate):
    model, x, u = unit()
    seen = model.state("seen", 0)
    model.output("y", value=x)
    model.at(1, jump={seen: u}, late=True)
    model.at(1, jump={x: u + 1})
    model.at(1, jump={x: 10}, priority=1)
    final = simulate(ring(model), until=1).final
    assert final["unit[*].x"].tolist() == [*range(11, 11 + N)]
    assert final["unit[:2].seen"].tolist() == [10 + N, 11]


def test_start_sees_inputs_whose_switches_are_settled(simulate):
    model, x, u = unit()
    model.flow({x: -1})
    model.output("y", value=abs(x))
    model.after(u, name="ring")
    model.crossing(u - 0.5, name="pass")
    run = simulate(ring(model, x=-START), until=3)
    assert run.event_times("unit[*].ring") == approx(START)
    assert run.counts["unit[*].pass"].sum() == 0


def test_hazards_signals_and_scripts_keep_their_draws(simulate):
    """The rate is 1 + x of the one before, which is 2 + t in any ring."""
    model, x, u = unit()
    heard, out = model.state("heard", 0), model.output("out")
    model.flow({x: 1})
    model.output("y", value=x)
    model.at_rate(1 + u, emit={out: 1}, name="click")
    model.on(model.input("in", many=True), do=lambda z: z.__setitem__("heard", z["u"]))
    model.define("last", heard)
    runs = []
    for n in 2, N:
        scheme = ha.Scheme("ring")
        units, i = scheme.add_many(model, n, "unit"), np.arange(n)
        scheme.connect_many(units["y"], units["u"], (i - 1) % n, i)
        scheme.connect(units[1]["out"], units[0]["in"])
        runs.append(simulate(scheme, until=3, seed=1))
    fused, lanes = (run.event_times("unit[1].click") for run in runs)
    assert len(lanes) > 3 and lanes == approx(fused)
    assert runs[1].final["unit[0].last"] == approx(1 + lanes[-1])


def test_member_at_rest_leaves_when_its_input_starts(simulate):
    """The first tank overflows at t = 1, and each then takes one unit of time to fill."""
    model, x, u = unit()
    inflow = u + model.parameter("rain", 0)
    model.modes("filling", "full")
    model.flow({x: inflow}, mode="filling")
    model.output("y", value=sympy.Piecewise((inflow, model.in_mode("full")), (0, True)))
    model.when(x >= 1, mode="filling", goto="full", name="full")
    model.when((x > 0) & sympy.Eq(wet := model.state("wet", 0), 0), jump={wet: 1}, name="wetted")
    run = simulate(ring(model, closed=False, x=0, rain=np.eye(N)[0]), until=N + 0.5)
    assert run.event_times("unit[*].full") == approx(np.arange(N) + 1, abs=1e-12)
    assert run.event_times("unit[*].wetted") == approx(np.arange(N), abs=1e-12)


def test_member_slides_on_its_own_surface(simulate):
    model, x, u = unit()
    clock = model.state("clock", 0)
    model.flow({x: u - 2 * sympy.sign(x), clock: 1})
    model.output("y", value=clock)
    run = simulate(ring(model), until=3)
    assert states(run, 1.5) == approx(0, abs=1e-9)
    assert states(run, 3) == approx(0.5)


def test_sliding_across_a_link_is_left_to_one_form():
    plant, x, u = unit()
    plant.flow({x: u})
    plant.output("y", value=x)
    relay = ha.Aggregate("relay")
    relay.output("y", value=-sympy.sign(relay.input("u", continuous=True)))
    scheme = ha.Scheme("loop")
    plants, control = scheme.add_many(plant, N, "unit", x=START), scheme.add(relay)
    scheme.connect(plants[0]["y"], control["u"])
    scheme.connect_many(control["y"], plants["u"])
    assert ha.simulate(scheme, until=2).final["unit[*].x"].tolist() == approx(START - 1, abs=1e-9)


def test_root_leaves_zero_and_returns_to_it(simulate):
    model, x, u = unit()
    inflow = model.state("inflow", 0)
    model.modes("wet", "dry")
    model.flow({x: inflow - sympy.sqrt(x)}, mode="wet")
    model.output("y", value=ha.t)
    model.define("time", u)
    model.when((x <= 0) & (inflow < 1), mode="wet", goto="dry", name="empty")
    run = simulate(ring(model, x=np.eye(N)[0], inflow=1 - np.eye(N)[0]), until=3, rtol=1e-7)
    assert run.event_times("unit[0].empty") == approx([2], rel=1e-3)
    root = math.sqrt(run.final["unit[1].x"])
    assert -2 * (root + math.log(1 - root)) == approx(3, rel=1e-5)


def test_asymptote_does_not_fire(simulate):
    model, x, u = unit()
    model.flow({x: 4 - 3 * x + u})
    model.output("y", value=x)
    model.when(x >= 2, stop=True)
    assert simulate(ring(model, x=0), until=40, record=False).status == "finished"


def test_narrow_pulse_and_python_function_are_followed(simulate):
    model, x, u = unit()
    model.flow({x: u})
    model.output("y", value=sympy.exp(-(((ha.t - 7) / 0.01) ** 2)))
    area = 0.01 * math.sqrt(math.pi)
    linked = ring(model)
    for t0 in (0, 1.3, 2.9, 4.4):  # each gives other steps
        assert simulate(linked, until=9, t0=t0).final["unit[1].x"] == approx(1 + area, rel=1e-7)
    model, x, u = unit()
    model.flow({x: -u})
    model.output("y", value=ha.function(lambda value: value * value)(x))
    assert simulate(ring(model), until=0.1, rtol=1e-6).final["unit[1].x"] == approx(1 / 1.1)


def test_blow_up_names_its_member_and_keeps_the_run(simulate):
    model, x, u = unit()
    model.flow({x: x * x + u})
    model.output("y", value=0)
    with pytest.raises(ha.SimulationError, match=r"unit\[11\]") as caught:
        simulate(ring(model, x=START), until=1, rtol=1e-6)
    assert caught.value.time == approx(0.5, rel=1e-4)
    assert caught.value.run.at(0.25)["unit[0].x"] == approx(4 / 3, rel=1e-5)


def test_copy_resumes_exactly_and_recording_changes_nothing(compiled, tmp_path):
    model, x, u = unit()
    model.flow({x: 2 + sympy.sin(u - x)})
    model.output("y", value=x)
    model.when(x >= 3, jump={x: 0})
    scheme = ring(model, x=START)
    first = ha.Simulation(scheme, compiled=compiled)
    first.advance(0.8)
    second = copy.copy(first)
    second.advance(1.5)
    whole = ha.simulate(scheme, until=1.5, compiled=compiled, record=False)
    assert dict(second.state) == dict(whole.final)
    second.result().save(tmp_path / "run.npz")
    assert ha.load(tmp_path / "run.npz").at(0.8)["unit[4].u"] == approx(first.state["unit[3].x"])


def test_many_small_groups_of_many_shapes_share_one_template(lag):
    scheme, weights = ha.Scheme("pairs"), np.linspace(1, 2, 30)
    first, second = scheme.add_many(lag, 30, "first"), scheme.add_many(lag, 30, "second", x=0)
    scheme.connect_many(first["y"], second["u"], weight=weights)
    simulation = ha.Simulation(scheme, compiled=True)
    simulation.advance(1)
    assert len(simulation.program.kinds) == 1
    assert simulation.state["second[*].x"].tolist() == approx(weights / math.e)


def test_bounces_accumulate_in_each_member_by_itself(simulate):
    model, x, u = unit()
    v = model.state("v", 0)
    model.modes("flying", "resting")
    model.flow({x: v, v: -u}, mode="flying")
    model.output("y", value=10)
    model.when(x <= 0, mode="flying", jump={v: -v / 2})
    model.on_zeno(jump={v: 0}, goto="resting", name="rest")
    run = simulate(ring(model, 10, x=START[:10]), until=3, rtol=1e-4, record="events")
    assert run.event_times("unit[*].rest") == approx(3 * np.sqrt(START[:10] / 5), rel=1e-5)


def test_trace_grows_with_the_events_and_not_with_events_times_members():
    model, x, u = unit()
    model.flow({x: 1 + 0.01 * sympy.sin(u - x)})
    model.output("y", value=x)
    model.when(x >= 2, jump={x: 0})
    scheme = ring(model, 500, x=np.linspace(1, 1.999, 500))
    run = ha.simulate(scheme, until=1.1, compiled=True, max_record=1e7)  # all rows would take 1e8
    assert run.n_events == 500


def test_members_that_keep_each_other_firing_are_named(simulate):
    """An odd ring cannot alternate."""
    model, x, u = unit()
    model.output("y", value=x)
    model.when(sympy.Eq(x, u), jump={x: 1 - x}, name="flip")
    with pytest.raises(ha.ZenoError, match=r"flip.*for ever"):
        simulate(ring(model, 11), until=1)


def test_switch_that_acts_only_on_others_runs_as_lanes(compiled):
    """Each starts to rise when the one before it passes a half, which takes ln 2."""
    model, x, u = unit()
    model.flow({x: u - x})
    model.output("y", value=sympy.Heaviside(x - 0.5) + model.parameter("source", 0))
    chain = ring(model, closed=False, x=0, source=np.eye(N)[0])
    simulation = ha.Simulation(chain, compiled=compiled)
    simulation.advance(3)
    assert simulation.program.groups
    exact = 1 - np.exp(-np.maximum(3 - math.log(2) * np.arange(N - 1), 0))
    assert simulation.state["unit[1:].x"].tolist() == approx(exact, abs=1e-7)


def test_listed_member_is_recorded_alone(lag):
    run = ha.simulate(ring(lag), until=1, record=["unit[2].y", "unit[2].u"])
    assert run.at(0.5).to_dict() == approx({"unit[2].y": 1, "unit[2].u": 1})


def test_link_may_carry_a_difference_that_cancels_from_the_start(compiled):
    """Each passes on its error, which is nothing but rounding."""
    model, x, u = unit()
    solution = ha.t**3 * sympy.cos(ha.t) / 7
    model.flow({x: solution.diff(ha.t) + solution * u})
    model.output("y", value=x - solution)
    final = ha.simulate(ring(model, x=0), until=2, compiled=compiled).final
    assert final["unit[0].x"] == approx(8 * math.cos(2) / 7)

"""Itô diffusions against their laws. A bias of 3% fails; long runs are tied to interpreted ones."""

import math

import numpy as np
import pytest
import sympy
from pytest import approx
from scipy import stats

import hybridagg as ha
from tests.noise_laws import LAWS, sampled

HALF_NORMAL = math.sqrt(2 / math.pi)


def finals(model, size, until, **options):
    """Of many independent paths."""
    return ha.replicate(model, size, until=until, seed=1, compiled=True, **options).frame


def long_run(model, until, **options):
    return ha.simulate(model, until, seed=1, record=False, compiled=True, **options).measures


def walker(drift=lambda x: 0, sigma=lambda x: 1, start=0):
    model = ha.Aggregate("walker")
    x = model.state("x", start)
    model.flow({x: drift(x)}, noise={x: sigma(x)})
    return model, x


SLOW = {"square_root", "fixation", "dry_friction", "bessel_passage", "spring_at_a_wall"}
"""These take too many steps for a test."""


@pytest.mark.parametrize("name", [name for name in LAWS if name not in SLOW])
def test_default_options_give_the_law(name):
    law = LAWS[name]  # at a standard error of 0.5%
    assert law.estimate(law.model(), 16 * law.length, seed=1) == approx(law.exact, rel=0.015)


@pytest.mark.parametrize("name", ["spring_passage", "double_well", "killing", "twisted", "queue"])
def test_path_is_the_same_interpreted_compiled_and_recorded(name):
    model = LAWS[name].model()
    slow = ha.simulate(model, 1.5, seed=2, compiled=False)
    fast = ha.simulate(model, 1.5, seed=2, compiled=True, record=False)
    assert dict(fast.final) == approx(dict(slow.final), rel=1e-9)
    assert dict(fast.measures) == approx(dict(slow.measures), rel=1e-9, nan_ok=True)
    assert fast.n_events == slow.n_events == len(slow.events)


def test_steps_follow_a_later_change_of_gain():
    model = ha.Aggregate("servo")
    x, gain = model.state("x", 0), model.state("gain", 1)
    model.flow({x: -gain * x}, noise={x: 1})
    model.at(1, jump={gain: 210})
    model.measure("variance", x, "variance")
    assert long_run(model, 500, warmup=2)["variance"] == approx(1 / 420, rel=0.015)


def test_root_process_neither_reaches_zero_nor_goes_below():
    model, x = walker(lambda x: 0.51 - x, sympy.sqrt, 0.05)
    model.when(x <= 0, stop=True)
    model.measure("least", x, "min")
    frame = finals(model, 100, 2)
    assert set(frame["status"]) == {"finished"}
    assert frame["least"].min() >= 0
    assert ha.simulate(model, 2, seed=1).at(np.linspace(0, 2, 5000))["x"].min() > 0


def test_root_process_reaches_zero_when_it_should():
    """Its time to zero is 2 x(0) over a gamma variable whose shape is 1 - 2 drift."""
    model, x = walker(lambda x: 0.2, sympy.sqrt, 0.5)
    model.when(x <= 0, stop=True)
    frame = finals(model, 20_000, 3)
    stopped = frame["status"] == "stopped"
    assert stopped.mean() == approx(stats.gamma(0.6).sf(1 / 3), rel=0.018)
    assert (frame["x"][stopped] == 0).all()


def test_frequency_stays_between_zero_and_one_and_loses_its_diversity():
    model, _ = walker(sigma=lambda x: sympy.sqrt(x - x**2), start=0.5)
    ends = finals(model, 10_000, 0.5)["x"]
    assert (ends.min(), ends.max()) == (0, 1)
    assert (ends * (1 - ends)).mean() == approx(math.exp(-0.5) / 4, rel=0.018)


def test_extremes_are_those_of_the_whole_path():
    model, x = walker()
    model.measure("high", x, "max")
    model.measure("low", x, "min")
    frame = finals(model, 40_000, 1)
    assert (frame["high"].mean(), -frame["low"].mean()) == approx([HALF_NORMAL] * 2, rel=0.013)


def test_extreme_does_not_pass_the_boundary_at_which_the_run_stops():
    model, x = walker()
    model.measure("high", x, "max")
    model.when(x >= 1, stop=True)
    frame = finals(model, 200, 1)
    assert frame["high"].max() == approx(1, abs=1e-12)
    assert (frame["high"] > 1 - 1e-12).equals(frame["status"] == "stopped")


def test_event_is_not_late():
    model, x = walker(lambda x: 1, lambda x: 0.01)
    model.when(x >= 1, stop=True)
    frame = finals(model, 40_000, 2)
    assert frame["t_end"].mean() == approx(1, abs=2e-4)
    assert frame["t_end"].std() == approx(0.01, rel=0.014)
    assert (frame["x"] == 1).all()


def test_timer_sees_the_state_at_its_own_time():
    model, x = walker()
    sampled(model, ha.uniform(0.001, 0.003), x**4, {x: 0})
    assert long_run(model, 1000)["value"] == approx(1.3e-5, rel=0.016)


def test_signal_sees_the_state_at_its_own_time_and_the_path_clear_of_its_boundary():
    """Reset at -1 and at 1, a walk has a triangular law, which Poisson arrivals see."""
    model, x = walker()
    seen, clock = model.output("seen"), ha.Aggregate("clock")
    model.when(abs(x) >= 1, jump={x: 0})
    model.on(model.input("look"), emit={seen: x**2})
    model.measure("mean", seen)
    model.measure("most", seen, "max")
    clock.at_rate(3, emit={clock.output("tick"): 1})
    rig = ha.Scheme("rig")
    rig.connect(rig.add(clock, "clock")["tick"], rig.add(model, "walker")["look"])
    measures = long_run(rig, 30_000)
    assert measures["walker.mean"] == approx(1 / 6, rel=0.016)
    assert measures["walker.most"] < 1


def test_hazard_sees_the_state_that_made_it_fire():
    """At the rate exp(x), a firing finds a normal state shifted by its variance."""
    model, x = walker(lambda x: -x)
    seen = model.output("seen")
    model.at_rate(sympy.exp(x) / 2, emit={seen: x})
    model.measure("mean", seen)
    assert long_run(model, 200_000)["mean"] == approx(0.5, rel=0.018)


def test_linear_equations_are_exact_at_any_step():
    model = ha.Aggregate("pair")
    x, price = model.state("x", 2), model.state("price", 1)
    model.flow({x: -x, price: price}, noise={x: 1, price: price})
    frame = finals(model, 50_000, 1, dt=0.25, noise_tol=0.5)
    assert stats.kstest(frame["x"], "norm", (2 / math.e, (0.5 - 0.5 / math.e**2) ** 0.5))[0] < 0.007
    assert stats.kstest(np.log(frame["price"]), "norm", (0.5, 1))[0] < 0.007
    # Weighting the logarithm by the square of the price shifts it, so this is E x(1)² = e³.
    log = np.log(frame["price"])
    assert math.exp(2 * log.mean() + 2 * log.var()) == approx(math.e**3, rel=0.028)


def test_halving_the_step_divides_the_bias_by_four():
    """x = sinh(t + W / 2), path by path."""
    model = ha.Aggregate("sinh")
    x, w = model.state("x", 0), model.state("w", 0)
    slope = sympy.sqrt(1 + x**2)
    model.flow({x: slope + x / 8}, noise={x: {"w": slope / 2}, w: {"w": 1}})
    biases = []
    for dt in (1 / 4, 1 / 16):
        frame = finals(model, 80_000, 1, dt=dt, noise_tol=0.5)
        biases.append((frame["x"] - np.sinh(1 + frame["w"] / 2)).mean())
    assert math.sqrt(biases[0] / biases[1]) == approx(4, rel=0.15)


def test_tolerance_tightens_the_bias():
    model, _ = walker(lambda x: x**2, lambda x: 1e-9, 0.5)
    for tolerance in (0.002, 0.00002):
        end = ha.simulate(model, 1, seed=1, noise_tol=tolerance).final["x"]
        assert tolerance / 30 < abs(end - 1) < tolerance


def test_values_between_steps_have_the_law_and_stay_the_same(tmp_path):
    model, _ = walker()
    run, times = ha.simulate(model, 1, seed=1), np.linspace(0.5, 1, 8001)
    path = run.at(times)["x"]
    assert (np.diff(path) ** 2).sum() == approx(0.5, rel=0.06)
    assert run.at(times[77])["x"] == path.iloc[77]
    assert ha.simulate(model, times[77], seed=1).final["x"] == path.iloc[77]
    run.save(tmp_path / "run.npz")
    assert ha.load(tmp_path / "run.npz").at(times)["x"].equals(path)


def test_values_inside_the_first_step_have_the_moments():
    model, x = walker(lambda x: 1 - x, start=1)
    area = model.state("area", 0)
    model.flow({area: x - 1})
    frame = finals(model, 100_000, 0.004)
    assert frame["x"].var() == approx(-math.expm1(-0.008) / 2, rel=0.015)
    assert frame["area"].var() == approx(0.004**3 / 3, rel=0.018)


def test_event_finds_the_value_that_the_results_show(simulate):
    model, x = walker()
    model.when(x >= 1, jump={x: 0})
    model.every(0.37, emit={model.output("seen"): x})
    run = simulate(model, 20, seed=1)
    shown = run.at(run.outputs["t"], side="left")["x"]
    assert shown.tolist() == approx(run.outputs["value"].tolist(), abs=1e-9)
    assert run.at(np.linspace(0, 20, 20_000))["x"].max() <= 1


def test_pauses_change_nothing(compiled):
    model = LAWS["spring_passage"].model()
    options = {"seed": 1, "record": False, "compiled": compiled}
    paused = ha.Simulation(model, **options)
    for until in np.linspace(0.1, 30, 70):
        paused.advance(until)
    assert dict(paused.result().final) == dict(ha.simulate(model, 30, **options).final)


@pytest.mark.parametrize("until", [1, 1.5])
def test_forks_share_the_present_and_no_part_of_the_future(until):
    model, x = walker()
    model.at_rate(x**2, name="flash")
    model.at(1)
    parent = ha.Simulation(model, seed=1)
    parent.advance(until)
    now, moves = parent.result().final["x"], []
    for seed in range(40):
        child = parent.fork(seed)
        assert child.result().final["x"] == approx(now, rel=1e-12)
        child.advance(until + 1e-4)
        moves.append(child.result().final["x"] - now)
    assert np.std(moves) == approx(0.01, rel=0.4)


def test_splitting_finds_a_rare_passage():
    model, x = walker(lambda x: -1)
    model.when(x >= 4, stop=True, name="top")
    found = ha.rare_event(model, "top", 15, importance=x, precision=0.3, seed=1, compiled=True)
    assert found.p == approx(math.exp(-8), rel=0.3)


def test_dt_is_the_longest_step(simulate):
    model, _ = walker()
    short, free = (ha.Simulation(model, seed=1, dt=dt) for dt in (0.001, None))
    short.advance(1)
    free.advance(1)
    assert short.work > 1000 > 10 * free.work
    assert (short.result().dt, free.result().dt) == (0.001, None)


@pytest.fixture(scope="module")
def twins():
    """x and y share a source and z has its own, until the noise stops at t = 1."""
    twins = ha.Aggregate("twins")
    x, y, z = (twins.state(name, 0) for name in "xyz")
    twins.modes("shaken", "calm")
    twins.flow({}, noise={x: {"w": 1}, y: {"w": -2}, z: 1}, mode="shaken")
    twins.flow({x: 1}, mode="calm")
    twins.at(1, goto="calm")
    twins.measure("high", x, "max")
    twins.measure("area", x, "sum")
    return twins


def test_states_that_share_a_source_move_together(simulate, twins):
    path = simulate(twins, until=1, seed=1).at(np.arange(1001) / 1000)
    assert path["y"].tolist() == approx((-2 * path["x"]).tolist())
    assert abs(np.corrcoef(np.diff(path["x"]), np.diff(path["z"]))[0, 1]) < 4 / math.sqrt(1000)


def test_noise_stops_with_its_mode_and_measures_go_on(simulate, twins):
    early, run = (simulate(twins, until=until, seed=1) for until in (1, 9))
    x, z = early.final["x"], early.final["z"]
    assert z != 0
    assert (run.final["x"], run.final["z"], run.measures["high"]) == approx((x + 8, z, x + 8))
    assert run.measures["area"] == approx(early.measures["area"] + 8 * x + 32)


def test_instances_are_shaken_independently():
    crowd = ha.Scheme("crowd")
    crowd.add_many(walker()[0], 80_000, "one")
    ends = ha.simulate(crowd, until=0.01, seed=1, compiled=True, record=False).final["one[*].x"]
    assert np.var(ends) == approx(0.01, rel=0.015)


@pytest.mark.parametrize("by", ["mode", "formula", "table"])
def test_short_pulse_of_the_drift_is_not_stepped_over(simulate, by):
    model = ha.Aggregate("pulse")
    x = model.state("x", 0)
    if by == "mode":
        model.modes("off", "on")
        model.flow({x: 1000}, noise={x: 1e-4}, mode="on")
        model.after(7, mode="off", goto="on")
        model.after(0.001, mode="on", goto="off")
    else:
        formula = sympy.Piecewise((1000, (ha.t > 7) & (ha.t < 7.001) & (x > -9)), (0, True))
        table = ha.table([0, 7, 7.001, 7.002], [0, 0, 1000, 0])(ha.t)
        model.flow({x: formula if by == "formula" else table}, noise={x: 1e-4})
    assert simulate(model, until=9, seed=1).final["x"] == approx(1, abs=0.002)


def test_steps_follow_a_smooth_state_that_drives_the_drift_and_leave_it_exact(simulate):
    forced = ha.Aggregate("forced")
    x, u, v = forced.state("x", 0), forced.state("u", 1), forced.state("v", 0)
    omega = 200 * math.pi
    forced.flow({u: -omega * v, v: omega * u, x: u}, noise={x: 1e-6})
    final = simulate(forced, until=0.0125, seed=1).final
    assert final["x"] == approx(1 / omega, rel=0.002)
    assert final["v"] == approx(1, rel=1e-7)


def test_stiff_nonlinear_drift_stays_stable(simulate):
    model, _ = walker(lambda x: 1e4 * (1 - ha.function(math.exp)(x)), start=5)
    assert abs(simulate(model, until=0.002, seed=1).final["x"]) < 4 / math.sqrt(2e4)


def test_error_names_the_part_of_a_drift_that_has_no_value(simulate):
    model, _ = walker(sympy.log, start=-1)
    with pytest.raises(ha.SimulationError, match=r"drift.*log\(x\) at x = -1"):
        simulate(model, 1)


def test_reactions_keep_their_sum_and_their_sign():
    model = ha.Aggregate("decay")
    A, B = model.state("A", 5), model.state("B", 0)
    model.reaction(A, B, 1, kind="noise")
    frame = finals(model, 100, 3)
    assert frame["A"].min() == 0
    assert (frame["A"] + frame["B"]).tolist() == approx([5] * 100, rel=1e-12)


def test_script_sees_the_state_at_its_own_time(simulate):
    (model, _), seen = walker(), []
    model.every(0.25, do=lambda z: seen.append(z["x"]))
    run = simulate(model, 1, seed=1)
    assert seen == approx(run.at(run.event_times("every"))["x"].tolist())


def test_blow_up_is_an_error_at_its_time(simulate):
    model, _ = walker(lambda x: x**2, lambda x: 1e-6, 1)
    with pytest.raises(ha.SimulationError) as caught:
        simulate(model, 2, seed=1, record=False)
    assert caught.value.time == approx(1, rel=0.002)

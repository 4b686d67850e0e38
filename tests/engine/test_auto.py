"""`compiled="auto"` moves a long run to machine code, and no number shows where."""

import copy
import gc
import math
import signal

import numpy as np
import pytest
import sympy

import hybridagg as ha
from hybridagg.engine import tiers
from hybridagg.engine.compiled.memory import NativeMemory
from hybridagg.engine.scipy import native


def plant():
    """Has a flow, a varying hazard, a queue, delayed signals, a script and a measure."""
    oven = ha.Aggregate("oven")
    heat, wear = oven.state("heat", 1), oven.state("wear", 0.5)
    done = oven.output("done")
    oven.memory("seen", list)
    oven.flow({heat: 2 + sympy.sin(ha.t) - sympy.sqrt(heat), wear: -wear * sympy.exp(-heat)})
    oven.when(heat >= 2, jump={heat: ha.gamma(9, 0.1)}, emit={done: heat})
    oven.at_rate(heat * wear, jump={wear: ha.poisson(30) / 30})
    oven.every(2.5, do=lambda z: z["seen"].append(z["heat"] + z.rng.random()))
    oven.measure("mean heat", heat, "mean")
    shop = ha.Scheme("shop")
    server = shop.add(ha.parts.server(ha.lognormal(-1, 0.5)), "server")
    shop.connect(shop.add(oven, "oven")["done"], server["in"], delay=0.3)
    return shop


def is_native(simulation):
    return isinstance(simulation._driver.memory, NativeMemory)


@pytest.mark.parametrize("method", ["auto", "taylor"])
@pytest.mark.parametrize("moment", [0, 130, 400])
def test_run_is_the_same_to_the_last_bit_wherever_it_moves(monkeypatch, method, moment):
    monkeypatch.setattr(tiers, "LONG", moment)
    expected = ha.simulate(plant(), until=60, seed=1, method=method, compiled=False)
    simulation = ha.Simulation(plant(), seed=1, method=method)
    assert is_native(simulation) == (moment == 0)
    simulation.advance(50)
    assert is_native(simulation)
    simulation = copy.deepcopy(simulation)
    simulation.advance(60)
    run = simulation.result()
    assert run.events.equals(expected.events)
    assert dict(run.final) == dict(expected.final)
    assert dict(run.measures) == dict(expected.measures)
    times = np.linspace(0, 60, 50)
    assert run.at(times).equals(expected.at(times))


@pytest.mark.parametrize("compiled", [True, "auto"])
def test_loop_that_is_compiled_for_one_program_changes_no_bit(monkeypatch, compiled):
    expected = ha.simulate(plant(), until=60, seed=1, method="taylor", compiled=compiled)
    monkeypatch.setattr(tiers, "LONG", 100)
    monkeypatch.setattr(tiers, "VERY_LONG", {compiled: 300})
    simulation = ha.Simulation(plant(), seed=1, method="taylor", compiled=compiled)
    simulation.advance(60)
    assert simulation._driver.tier is tiers.Tier.AS_ONE
    assert simulation.result().events.equals(expected.events)
    assert dict(simulation.state) == dict(expected.final)


@pytest.mark.parametrize("method", ["auto", "BDF"])
def test_scipy_takes_the_same_steps_on_rates_that_are_machine_code(monkeypatch, method):
    chain = ha.Aggregate("chain")
    x = [chain.state(f"x{i}", 1 + i) for i in range(20)]
    chain.flow({x[i]: sympy.sqrt(x[i - 1]) - x[i] * sympy.cos(ha.t) ** 2 for i in range(20)})
    chain.when(x[0] >= 3, jump={x[0]: 1, x[7]: x[7] / 2})
    expected = ha.simulate(chain, until=9, method=method, compiled=False)
    monkeypatch.setattr(tiers, "LONG", 0)
    before = native._compiled.cache_info().hits
    run = ha.simulate(chain, until=9, method=method)
    assert native._compiled.cache_info().hits > before + 100
    assert run.events.equals(expected.events) and run.n_events > 2
    assert dict(run.final) == dict(expected.final)


def test_short_run_stays_in_cpython_and_many_short_ones_do_not(clock):
    simulation = ha.Simulation(clock)
    simulation.advance(100)
    assert not is_native(simulation)
    for _ in range(300):
        ha.simulate(clock, until=100)
    assert is_native(ha.Simulation(clock))
    assert not is_native(ha.Simulation(clock, compiled=False))


def test_study_that_moves_midway_has_the_runs_that_are_made_alone(monkeypatch, geiger):
    monkeypatch.setattr(tiers, "LONG", 500)
    geiger.measure("clicks", geiger.outputs["out"], "rate")
    study = ha.replicate(geiger, until=40, n=20, seed=3).frame["clicks"]
    alone = [ha.simulate(geiger, 40, seed=3, replication=k, compiled=False) for k in range(20)]
    assert study.tolist() == [run.measures["clicks"] for run in alone]


def test_other_words_for_compiled_are_refused(clock):
    with pytest.raises(ha.ModelError, match="compiled is True, False or 'auto'"):
        ha.simulate(clock, until=1, compiled="no")


def test_exception_of_a_signal_handler_comes_out_as_it_was(compiled):
    class Shutdown(BaseException):
        pass

    def shut_down(*_):
        raise Shutdown

    a = ha.Aggregate("a")
    x = a.state("x", 0)
    a.every(1, jump={x: ha.function(math.cos)(x)})
    ha.simulate(a, until=1, compiled=compiled)
    gc.collect()  # Python drops what is raised in a finalizer
    before = signal.signal(signal.SIGALRM, shut_down)
    try:
        for _ in range(20):
            with pytest.raises(Shutdown):
                signal.setitimer(signal.ITIMER_REAL, 0.003)
                ha.simulate(a, until=1e6, compiled=compiled, record=False)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_poisson_count_of_a_huge_mean_has_that_variance(simulate):
    a = ha.Aggregate("a")
    out = a.output("out")
    a.every(1, emit={out: ha.poisson(1e15) - 1e15})
    a.measure("spread", out, "variance")
    spread = simulate(a, until=40_000, seed=1, record=False).measures["spread"]
    assert spread == pytest.approx(1e15, rel=0.025)

"""What a run does not need is not made before it."""

import gc

import cloudpickle
import numpy as np
import pytest
import sympy

import hybridagg as ha
from hybridagg.program.program import program_for

LEVELS = np.linspace(0.1, 0.9, 30).tolist()


def stopping():
    """It has an acceleration of 1, written at length, and is stopped at each of many levels."""
    a = ha.Aggregate("a")
    x, v, passed = a.state("x", 0), a.state("v", 0), a.state("passed", 0)
    others = [a.state(f"y{k}", 1) for k in range(6)]
    one = sum((sympy.sin(y) ** 2 + sympy.cos(y) ** 2) / 6 for y in others)
    a.flow({x: v, v: one} | {y: -y for y in others})
    for level in LEVELS:
        a.crossing(x - level, direction=1, jump={v: 0, passed: passed + 1})
    return a


def made(a, compiled):
    return {"by_slope", "by_bend"} & vars(program_for(a, "auto", compiled).kinds[0]).keys()


def test_derivatives_of_guards_are_made_once_one_is_on_its_boundary(compiled):
    a = stopping()
    assert ha.simulate(a, 0.4, compiled=compiled).final["x"] == pytest.approx(0.08)
    assert not made(a, compiled)
    # It starts from rest at each level, where only the second derivative tells the way.
    times = np.cumsum(np.sqrt(2 * np.diff([0, *LEVELS])))
    run = ha.simulate(a, times[-1] + 0.1, compiled=compiled)
    assert made(a, compiled) == {"by_slope", "by_bend"}
    assert run.events["t"].tolist() == pytest.approx(times, rel=1e-6)
    assert "def by_bend" in ha.source(a)


def test_checkpoint_keeps_the_derivatives_of_guards(compiled):
    simulation = ha.Simulation(stopping(), compiled=compiled)
    simulation.advance(1)
    resumed = cloudpickle.loads(cloudpickle.dumps(simulation))
    resumed.advance(10)
    assert resumed.result().final["passed"] == len(LEVELS)


def _share(u):
    return u / (1 + u)


@pytest.mark.parametrize(
    "rate",
    [
        lambda x: _share(_share(x)) + _share(_share(x)) ** 2,
        lambda x: _share(sympy.sqrt(1 + sympy.sqrt(1 + x))),
    ],
)
def test_fractions_in_which_nothing_cancels_need_no_more_digits(rate):
    a = ha.Aggregate("a")
    x = a.state("x", 1)
    a.flow({x: rate(x)})
    assert "python(" not in ha.source(a, method="taylor")


@pytest.mark.parametrize("was_on", [True, False])
def test_collector_of_cycles_is_left_as_it_was(was_on):
    (gc.enable if was_on else gc.disable)()
    try:
        ha.source(stopping())
        assert gc.isenabled() == was_on
    finally:
        gc.enable()

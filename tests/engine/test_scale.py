"""No size of state or time needs a tolerance from the user."""

import math

import numpy as np
import pytest
from pytest import approx

import hybridagg as ha


@pytest.fixture
def refill():
    """Decays from `full` to `low`, and is filled again."""
    a = ha.Aggregate("a")
    k, full, low = a.parameter("k", 1), a.parameter("full", 1), a.parameter("low", 0.5)
    x = a.state("x", full)
    a.flow({x: -k * x})
    a.when(x <= low, jump={x: full}, name="refill")
    return a


def test_late_start_loses_no_fast_event(simulate, refill):
    run = simulate(refill, t0=2e9, until=2e9 + 1e-3, parameters={"k": 1e6}, record=False)
    assert run.counts["refill"] == 1442


@pytest.mark.parametrize("c", [1e-12, 1e12])
def test_tiny_and_huge_states_have_the_same_events(simulate, refill, c):
    run = simulate(refill, until=20, parameters={"full": c, "low": c / 100})
    assert run.event_times("refill") == approx(math.log(100) * np.arange(1, 5), rel=1e-8)
    assert run.final["x"] / c == approx(0.206115362, rel=1e-7)


def test_long_decay_keeps_its_relative_accuracy(simulate, refill):
    run = simulate(refill, until=40, parameters={"low": 1e-12})
    assert run.event_times("refill") == approx([27.631021116], abs=1e-7)


@pytest.mark.parametrize("unit", [1e-18, 1e9])
def test_attoseconds_and_decades_are_alike(simulate, decay, unit):
    run = simulate(decay, until=2 * unit, parameters={"k": 1 / unit})
    assert run.event_times("fall") / unit == approx([math.log(2)], rel=1e-8)

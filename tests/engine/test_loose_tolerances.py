"""A looser `rtol` costs no more work, and still gives the events of the model."""

import math

import pytest

import hybridagg as ha


def thermostat(low, high):
    """It relaxes at rate 1 toward 40 while it heats, and toward 10 while it does not."""
    room = ha.Aggregate("room")
    x = room.state("x", low)
    room.modes("on", "off")
    room.flow({x: 40 - x}, mode="on")
    room.flow({x: 10 - x}, mode="off")
    room.when(x >= high, mode="on", goto="off", name="off")
    room.when(x <= low, mode="off", goto="on", name="on")
    return room


def refilled_tank():
    tank = ha.Aggregate("tank")
    x = tank.state("x", 1)
    tank.flow({x: -x})
    tank.every(30, jump={x: 1})
    return tank


@pytest.mark.parametrize("model", [thermostat(18, 22), refilled_tank()], ids=["room", "tank"])
def test_looser_tolerance_takes_no_more_work(model):
    work = []
    for rtol in (1e-7, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1):
        simulation = ha.Simulation(model, rtol=rtol, compiled=True, record=False)
        simulation.advance(20_000)
        work.append(simulation.work)
    assert work == sorted(work, reverse=True)


@pytest.mark.parametrize(("low", "high", "rtol"), [(18, 22, 0.1), (21.9, 22.1, 1e-3)])
def test_thresholds_within_the_tolerance_are_told_apart(simulate, low, high, rtol):
    period = math.log((40 - low) / (40 - high)) + math.log((high - 10) / (low - 10))
    run = simulate(thermostat(low, high), until=5.2 * period, rtol=rtol, method="taylor")
    assert run.event_times("on") == pytest.approx([k * period for k in range(1, 6)], rel=rtol)

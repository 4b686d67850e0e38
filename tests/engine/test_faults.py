"""A run that cannot go on says when and where, and keeps what it had."""

import json
import signal
import subprocess
import sys
import time

import pytest
from pytest import approx

import hybridagg as ha


def test_negative_delay_tells_the_time_the_aggregate_and_the_run_so_far(simulate, alarm, clock):
    house = ha.Scheme("house")
    house.add(clock, "clock")
    house.connect(house.input("arm"), house.add(alarm, "bell")["arm"])
    with pytest.raises(ha.SimulationError, match="negative") as error:
        simulate(house, until=10, inputs={"arm": [(1, 1), (3.5, -1)]})
    fault = error.value
    assert (fault.time, fault.aggregate) == (3.5, "bell")
    assert list(fault.run.event_times("bell.ring")) == [2]
    assert list(fault.run.event_times("clock.tick")) == [1, 2, 3]


def test_negative_rate_tells_the_time_the_aggregate_and_the_run_so_far(simulate, geiger):
    with pytest.raises(ha.SimulationError, match="negative") as error:
        simulate(geiger, until=100, seed=1, inputs={"tune": [(50, -1)]})
    fault = error.value
    assert (fault.time, fault.aggregate) == (50, "geiger")
    healthy = simulate(geiger, until=50, seed=1)
    assert list(fault.run.event_times("click")) == list(healthy.event_times("click"))


@pytest.fixture
def ember():
    """Its hazard flows below zero at t = 2."""
    ember = ha.Aggregate("ember")
    heat = ember.state("heat", 2)
    ember.flow({heat: -1})
    ember.at_rate(heat, name="spark")
    return ember


def test_rate_that_flows_below_zero_is_a_fault_at_that_moment(simulate, ember):
    with pytest.raises(ha.SimulationError, match="negative") as error:
        simulate(ember, until=5, seed=1)
    assert error.value.time == approx(2, abs=1e-6)


def test_fault_beyond_the_end_is_not_raised(simulate, ember):
    run = simulate(ember, until=1.999, seed=1)
    assert run.status == "finished"
    assert run.final["heat"] == approx(0.001)


ENDLESS_RUN = """
import json, signal, sys
import hybridagg as ha

# A process started in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)

saw = ha.Aggregate("sawtooth")
rate, top = saw.parameter("rate", 1), saw.parameter("top", 1)
x = saw.state("x", 0)
saw.flow({x: rate})
saw.when(x >= top, jump={x: 0}, name="reset")
options = {"compiled": sys.argv[1] == "True", "record": False}

ha.simulate(saw, until=1, **options)
print("warm", flush=True)
try:
    ha.simulate(saw, until=1e14, **options)
except KeyboardInterrupt as error:
    run = error.run
    print(json.dumps([isinstance(error, ha.Interrupted), run.t_end, int(run.counts["reset"])]))
"""


def test_ctrl_c_ends_the_run_and_keeps_its_part(compiled):
    command = [sys.executable, "-c", ENDLESS_RUN, str(compiled)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "warm\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            report, _ = child.communicate(timeout=60)
        finally:
            child.kill()
    interrupted, t_end, resets = json.loads(report)
    assert interrupted
    assert resets > 0
    assert resets == approx(t_end, abs=1)

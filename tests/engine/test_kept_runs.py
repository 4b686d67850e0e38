"""A run that is kept holds its recording, and no more."""

import subprocess
import sys

import hybridagg as ha

SCRIPT = """
import resource
import hybridagg as ha
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
saw = ha.Aggregate("saw")
x = saw.state("x", 0)
saw.flow({x: 1})
saw.when(x >= 1, jump={x: 0}, emit={saw.output("out"): 1})
runs = [ha.simulate(saw, until=50_000.5, compiled=True) for _ in range(40)]
print(sum(len(run.events) for run in runs))
"""


def test_many_long_runs_fit_a_limit_on_addresses():
    result = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert result.stdout.strip() == "2000000", result.stderr


def test_result_stays_as_it_was_when_its_simulation_goes_on(sawtooth, compiled):
    simulation = ha.Simulation(sawtooth, compiled=compiled)
    simulation.advance(100.5)
    early = simulation.result()
    simulation.advance(5000.5)
    assert early.event_times("reset").tolist() == list(range(1, 101))
    assert simulation.result().event_times("reset").tolist() == list(range(1, 5001))

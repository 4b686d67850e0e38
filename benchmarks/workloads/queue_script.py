"""A million jobs of the M/M/1 queue as a whole script: importing and compiling count."""

import inspect

from ..harness import Contender, Expected, Match
from . import queue
from .startup import launch_cold

JOBS = 1_000_000
SETTING = f"""
ARRIVAL_RATE, SERVICE_RATE = {queue.ARRIVAL_RATE, queue.SERVICE_RATE}
UNTIL = {JOBS / queue.ARRIVAL_RATE}
"""

OURS = f"""{SETTING}
import hybridagg as ha
{inspect.getsource(queue.model)}
run = ha.simulate(model(), UNTIL, seed=1, record=%s)
print(run.counts["street.leave"], run.measures["street.sojourn"])
"""

BY_SIMPY = f"""{SETTING}
import random
checked = print
{inspect.getsource(queue.with_simpy)}
with_simpy(False)
"""


def contender(name, script):
    def run(trace):
        _, (served, sojourn) = launch_cold(script)
        return queue.checked(int(served), sojourn)

    return Contender(name, lambda tolerance: run, cheap_trace=True)


def matches():
    """The default is to record everything, which SimPy's script does not."""
    expected, peer = Expected(JOBS, within=0.005), contender("SimPy", BY_SIMPY)
    return [
        Match(f"M/M/1 script, {record=}", expected, contender("default", OURS % record), peer, 3)
        for record in (True, False)
    ]

"""What is paid once: importing, compiling and building, each in a new process."""

import inspect
import os
import subprocess
import sys
import tempfile
import time

from ..harness import Figure, require
from . import ball, rooms

BALL = """
import hybridagg as ha
ball = ha.Aggregate("ball")
h, v = ball.state("h", 10), ball.state("v", 0)
ball.flow({h: v, v: -9.81})
ball.when(h <= 0, jump={v: -0.999 * v}, name="bounce")
print(ha.simulate(ball, 10, compiled=%s).event_times("bounce")[-1])
"""
DEFAULT_BALL = BALL % repr("auto")

BALL_BY_SCIPY = """
from scipy.integrate import solve_ivp
def floor(t, y):
    return y[0] + max(y[1], 0)
floor.terminal, floor.direction = True, -1
t, y = 0, [10, 0]
while (part := solve_ivp(lambda t, y: (y[1], -9.81), (t, 10), y, events=floor)).status:
    t, y = part.t[-1], [0, -0.999 * part.y[1, -1]]
print(t)
"""

CHAIN = """
import time
import hybridagg as ha
from benchmarks.workloads import ball, shapes
ha.simulate(ball.model(0.999), 10, compiled=True)
model = shapes.CHAIN.model()
begun = time.perf_counter()
ha.simulate(model, 1, compiled=True, record=False)
print(time.perf_counter() - begun)
"""

# Importing the workloads would load the peers too, and their memory would count as ours.
MILLION = f"""
import re, time
import numpy as np
import hybridagg as ha
OUTSIDE, HEATER = {rooms.OUTSIDE, rooms.HEATER}
LOW, START, HIGH = {rooms.LOW, rooms.START, rooms.HIGH}
{inspect.getsource(rooms.leaks)}
{inspect.getsource(rooms.model)}
options = dict(compiled=True, record=False, progress=False)
ha.simulate(model(10), 1, **options)
begun = time.perf_counter()
simulation = ha.Simulation(model(1_000_000), **options)
simulation.advance(0.001)
seconds = time.perf_counter() - begun
simulation.advance(0.6)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(seconds, peak, simulation.state["meter.count"])
"""


def launch(script, **environment):
    """Return the seconds that a new process takes over the script, and the numbers it prints."""
    command = [sys.executable, "-c", script]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment  # as when installed
    begun = time.perf_counter()
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - begun
    require(process.returncode == 0, process.stderr)
    return seconds, [float(word) for word in process.stdout.split()]


def launch_cold(script):
    with tempfile.TemporaryDirectory() as cache:
        return launch(script, HYBRIDAGG_CACHE=cache)


def drop_ball(script, **environment):
    seconds, (last,) = launch(script, **environment)
    require(abs(last - ball.bounce_time(0.999, 4)) < 1e-6, f"the last bounce is at {last}")
    return seconds


def figures():
    own, peer = (min(drop_ball(s) for _ in range(3)) for s in (DEFAULT_BALL, BALL_BY_SCIPY))
    label = f"ball in a new process: {own:.2f} s over solve_ivp's {peer:.2f} s"
    yield Figure(label, own / peer, target=1.5)
    with tempfile.TemporaryDirectory() as cache:
        first, *later = (drop_ball(BALL % True, HYBRIDAGG_CACHE=cache) for _ in range(3))
        yield Figure("the same compiled, seconds the first time", first, target=2)
        yield Figure("the same compiled, seconds from then on", min(later), target=2)
        _, (seconds,) = launch(CHAIN, HYBRIDAGG_CACHE=cache)
        yield Figure("200 coupled states, seconds to compile", seconds, target=10)


def million():
    """The peak is read from Linux's /proc, since ``getrusage`` would include the parent's."""
    _, (seconds, kibibytes, switches) = launch(MILLION)
    require(switches == rooms.answer(1_000_000, 0.6).events, f"{switches:.0f} switches")
    yield Figure("1,000,000 rooms, seconds to build and start", seconds, target=15)
    yield Figure("1,000,000 rooms, peak GB", kibibytes * 1024 / 1e9, target=1.5)

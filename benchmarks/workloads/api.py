"""The calls around a simulation, each on a job and on one ten times as large.

A ratio well above 10 is a call that grows faster than its job.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure as Canvas

import hybridagg as ha

from ..contenders import simulate
from ..harness import Figure, best_time, clock, require
from . import ball, pdmp, rooms

E = 0.99998


def plot(run):
    canvas = Canvas()
    run.plot(ax=canvas.subplots())
    canvas.draw_without_rendering()


def on_a_run(call, scale):
    """Each timing has a new run, since a run keeps the tables that it has made."""
    model, until = ball.model(E), ball.problem(E, 5000 * scale)[0]
    return min(clock(call, simulate(model, until, record=True))[1] for _ in range(2))


def timings(scale, file):
    """Yield the name of each call with its small job, and the seconds at this scale."""
    options = {"compiled": True, "progress": False}

    def start():
        return ha.Simulation(rooms.model(1000 * scale), **options)

    def sample(run):
        return run.at(np.linspace(0, run.t_end, 5000 * scale))

    yield "build and start, 1,000 rooms", best_time(start)[1]
    yield "at, 5,000 times in as many bounces", on_a_run(sample, scale)
    yield "events, 5,000 bounces", on_a_run(lambda run: run.events, scale)
    yield "plot, 5,000 bounces", on_a_run(plot, scale)
    yield "save, 5,000 bounces", on_a_run(lambda run: run.save(file), scale)

    run, seconds = best_time(partial(ha.load, file))
    require(len(run.events) == 5000 * scale, "the loaded run has lost events")
    yield "load, 5,000 bounces", seconds

    replicate = partial(ha.replicate, pdmp.model(), 1000 * scale, 10, seed=1, **options)
    yield "replicate, 1,000 runs", best_time(replicate)[1]

    until, answer = ball.problem(E, 5000 * scale)
    sensitivity = partial(ha.sensitivity, ball.model(E), until, "g", **options)
    found, seconds = best_time(lambda: sensitivity().event_times("bounce").iloc[-1, 0])
    # Every time is proportional to 1/√g.
    require(np.isclose(found, -answer.last / (2 * ball.GRAVITY)), f"the derivative is {found}")
    yield "sensitivity, 5,000 bounces", seconds

    until, _ = ball.problem(E, 10 * scale)
    report, seconds = best_time(partial(ha.verify, ball.model(E), until, **options))
    require(report.passed, "verify fails the ball")
    yield "verify, 10 bounces", seconds


def figures():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (dict(timings(scale, Path(folder, "run.npz"))) for scale in (1, 10))
    for name in small:
        label = f"{name}: {1e3 * large[name]:,.1f} ms at 10× over {1e3 * small[name]:,.1f} ms"
        yield Figure(label, large[name] / small[name])

"""Source, server, delay, router and sink."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import sympy

from ..model.aggregate import Aggregate
from ..model.draws import choice, uniform
from ..model.numbers import Formula
from ..model.symbols import duration, t

# The fields that a part adds for itself. No job's own field is likely to be called so.
ARRIVED, DUE = "(arrived)", "(due)"


def _setting(part: Aggregate, name: str, value: Formula) -> Any:
    """A number becomes the part's parameter `name`, so that a run can change it."""
    return (
        part.parameter(name, value, nonnegative=True) if isinstance(value, numbers.Real) else value
    )


def _time(part: Aggregate, name: str, time: Formula, job: Any) -> Any:
    of_job = callable(time) and not isinstance(time, sympy.Basic)
    return duration(_setting(part, name, time(job) if of_job else time))


def source(interval: Formula, fields: Mapping[str, Formula] | None = None) -> Aggregate:
    """Sends a job after each `interval`, with its time as the field "born", and `fields`."""
    part = Aggregate("source")
    job = {"born": t, **(fields or {})}
    out = part.output("out", [*job, ...])
    part.every(_setting(part, "interval", interval), emit={out: job}, name="arrive")
    return part


def server(service: Formula, servers: int = 1, capacity: float = math.inf) -> Aggregate:
    """A G/G/c/K station, first come first served. `capacity` counts the jobs in service too.

    A job that finds it full leaves by the output "lost". The measures are `L`, the jobs present;
    `wait`, before service; `utilization`; and `loss`, the fraction of arrivals turned away. The
    outputs "waited" and "refused" send the values that `wait` and `loss` average.
    """
    part = Aggregate("server")
    job = part.input("in", ..., many=True)
    out, lost = part.output("out", ...), part.output("lost", ...)
    waited, refused = part.output("waited"), part.output("refused")
    waiting, serving = part.queue("waiting", [ARRIVED, ...]), part.queue("serving", [DUE, ...])
    c = part.parameter("servers", servers, integer=True, positive=True)
    present = part.define("present", waiting.length + serving.length)

    room = None if capacity == math.inf else present < _setting(part, "capacity", capacity)
    joined = waiting.push({**job, ARRIVED: t})
    part.on(job, only_if=room, jump={waiting: joined}, emit={refused: 0}, name="admit")
    part.on(job, emit={lost: job, refused: 1}, name="refuse")

    done = {serving: serving.pop()}
    part.when(t >= serving.front[DUE], jump=done, emit={out: serving.front}, name="finish")
    first = waiting.front
    due = t + _time(part, "service", service, first)
    part.when(
        (waiting.length > 0) & (serving.length < c),
        jump={waiting: waiting.pop(), serving: serving.push({**first, DUE: due}, key=due)},
        emit={waited: t - first[ARRIVED]},
        name="start",
    )

    part.measure("L", present)
    part.measure("wait", waited)
    part.measure("utilization", serving.length / c)
    part.measure("loss", refused)
    return part


def delay(time: Formula) -> Aggregate:
    """Holds each job for `time`. Jobs do not wait for each other, and may overtake."""
    part = Aggregate("delay")
    job, out = part.input("in", ..., many=True), part.output("out", ...)
    held = part.queue("held", [DUE, ...])
    due = t + _time(part, "time", time, job)
    part.on(job, jump={held: held.push({**job, DUE: due}, key=due)}, name="hold")
    part.when(t >= held.front[DUE], jump={held: held.pop()}, emit={out: held.front}, name="release")
    return part


def router(p: Iterable[Formula]) -> Aggregate:
    """Sends each job to one of the outputs "out0", "out1", ..., with the probabilities `p`.

    Numbers become the parameters `p0`, `p1`, ...; the last output takes what they leave.
    """
    part, p = Aggregate("router"), list(p)
    choice(range(len(p)), p)  # refuses what is not a set of probabilities
    job, left = part.input("in", ..., many=True), 1
    for k, weight in enumerate(p):
        taken = None
        if k < len(p) - 1:
            share = _setting(part, f"p{k}", weight)
            taken, left = uniform() * left < share, left - share
        part.on(job, only_if=taken, emit={part.output(f"out{k}", ...): job}, name=f"route{k}")
    return part


def sink() -> Aggregate:
    """Takes jobs in. The measures are `sojourn`, the time since "born", and `throughput`."""
    part = Aggregate("sink")
    job, stayed = part.input("in", ["born"], many=True), part.output("stayed")
    part.on(job, emit={stayed: t - job["born"]}, name="leave")
    part.measure("sojourn", stayed)
    part.measure("throughput", stayed, "rate")
    return part

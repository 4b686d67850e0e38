"""The parts that make, hold, route, group and end jobs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import sympy

from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.draws import Draw, choice, uniform
from ..model.numbers import Formula
from ..model.sizes import COMPONENTS
from ..model.symbols import t
from .settings import of_job, open_draws, setting, time_for

# The fields that a part adds for itself. No job's own field is likely to be called so.
DUE, KEY, LEFT = "(due)", "(key)", "(left)"


def source(
    interval: Formula = None,
    fields: Mapping[str, Formula] | None = None,
    *,
    rate: Formula = None,
    limit: Formula = None,
) -> Aggregate:
    """Sends a job after each `interval`, with its time as the field "born", and `fields`.

    With `rate` instead it is a Poisson process, and the rate may be a formula in `ha.t`. It ends
    after `limit` jobs, so `source(0, limit=5)` puts five jobs into a closed loop.
    """
    if (interval is None) == (rate is None):
        raise ModelError("a source needs either an interval or rate=, but not both.")
    if isinstance(interval, sympy.Basic) and interval.has(Draw) and interval.has(t):
        raise ModelError(
            f"the interval {interval} would be drawn once, and miss any change until it ends. "
            "For arrivals that vary in time, write source(rate=...)."
        )
    part = Aggregate("source")
    pace = setting(part, "interval", interval) if rate is None else setting(part, "rate", rate)
    job = {"born": t} | {name: open_draws(part, name, x) for name, x in (fields or {}).items()}
    emit = {part.output("out", [*job, ...]): job}
    if limit is None:
        (part.every if rate is None else part.at_rate)(pace, emit=emit, name="arrive")
        return part
    sent = part.state("sent", 0)
    part.modes("open", "closed")
    part.when(sent + 1 > setting(part, "limit", limit), mode="open", goto="closed", name="close")
    trigger = part.after if rate is None else part.at_rate
    trigger(pace, mode="open", goto="open", jump={sent: sent + 1}, emit=emit, name="arrive")
    return part


def delay(time: Formula) -> Aggregate:
    """Holds each job for `time`. Jobs do not wait for each other, and may overtake."""
    part = Aggregate("delay")
    job, out = part.input("in", ..., many=True), part.output("out", ...)
    held = part.queue("held", [DUE, ...])
    due = t + time_for(part, "time", time, job)
    part.on(job, jump={held: held.push({**job, DUE: due}, key=due)}, name="hold")
    part.when(t >= held.front[DUE], jump={held: held.pop()}, emit={out: held.front}, name="release")
    return part


def router(p: Iterable[Formula]) -> Aggregate:
    """Sends each job to one of the outputs "out0", "out1", ..., with the probabilities `p`.

    Numbers become the parameters `p0`, `p1`, ...; the last output takes what they leave.
    """
    part, p = Aggregate("router"), COMPONENTS.listed(p, "the router")
    choice(range(len(p)), p)  # refuses what is not a set of probabilities
    job, left = part.input("in", ..., many=True), 1
    for k, weight in enumerate(p):
        taken = None
        if k < len(p) - 1:
            share = setting(part, f"p{k}", weight)
            taken, left = uniform() * left < share, left - share
        part.on(job, only_if=taken, emit={part.output(f"out{k}", ...): job}, name=f"route{k}")
    return part


def sorter(*tests: Formula) -> Aggregate:
    """Sends a job to "out0" if it passes the first test, and so on; if none, to the last output.

    A test is a function of the job, such as `lambda job: job["size"] > 3`.
    """
    part = Aggregate("sorter")
    job = part.input("in", ..., many=True)
    for k, test in enumerate([*tests, None]):
        out = part.output(f"out{k}", ...)
        part.on(job, only_if=of_job(test, job), emit={out: job}, name=f"route{k}")
    return part


def split(pieces: Formula) -> Aggregate:
    """Sends `pieces` copies of each job: a number, a draw or a function of the job."""
    part = Aggregate("split")
    job, out = part.input("in", ..., many=True), part.output("out", ...)
    held, sent = part.queue("held", [LEFT, ...]), part.state("sent", 0)
    count = setting(part, "pieces", of_job(pieces, job))
    part.on(job, jump={held: held.push({**job, LEFT: count})}, name="take")
    copy = {out: held.front}
    part.when(sent + 1 <= held.front[LEFT], jump={sent: sent + 1}, emit=copy, name="send")
    part.when(held.length > 0, jump={held: held.pop(), sent: 0}, name="end")
    return part


def batch(size: Formula, by: Formula = 0, timeout: Formula = None) -> Aggregate:
    """Gathers `size` jobs, and sends on the first of them, with their number as the field "count".

    With `by`, a function of the job, only jobs of one value go together. A batch that is not full
    `timeout` after its first job leaves as it is. `size` may be a function of that job.
    """
    part = Aggregate("batch")
    job, out = part.input("in", ..., many=True), part.output("out", ["count", ...])
    held = part.queue("held", ["count", KEY, LEFT, DUE, ...])
    key = of_job(by, job)
    mate = held.first(sympy.Eq(held.each[KEY], key))
    grown = {**mate, "count": mate["count"] + 1, LEFT: mate[LEFT] - 1}
    added = {held: held.remove(mate).push(grown)}
    part.on(job, only_if=mate[LEFT] > 0, jump=added, name="add")
    due = 0 if timeout is None else t + time_for(part, "timeout", timeout, job)
    left = setting(part, "size", of_job(size, job)) - 1
    opened = held.push({**job, "count": 1, KEY: key, LEFT: left, DUE: due})
    part.on(job, jump={held: opened}, name="open")
    full = held.first(by=held.each[LEFT])
    part.when(full[LEFT] <= 0, jump={held: held.remove(full)}, emit={out: full}, name="send")
    if timeout is not None:
        old = held.first(by=held.each[DUE])
        jump = {held: held.remove(old)}
        part.when(t >= old[DUE], jump=jump, emit={out: old}, late=True, name="expire")
    part.measure("L", held.sum(held.each["count"]))
    return part


def join(pieces: Formula, by: Formula = lambda job: job["born"]) -> Aggregate:
    """Waits for the `pieces` of a job that was split or sent several ways, and sends on one.

    Pieces belong together if they were born together, or else if they agree in `by`.
    """
    return batch(pieces, by)


def sink() -> Aggregate:
    """Takes jobs in. The measures are `sojourn`, the time since "born", and `throughput`."""
    part = Aggregate("sink")
    job, stayed = part.input("in", ["born"], many=True), part.output("stayed")
    part.on(job, emit={stayed: t - job["born"]}, name="leave")
    part.measure("sojourn", stayed)
    part.measure("throughput", stayed, "rate")
    return part

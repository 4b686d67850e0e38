"""Find each contender's loosest right tolerance, and time it there."""

import gc
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

LADDER = tuple(float(f"1e-{digits}") for digits in range(1, 16))
MAX_TIMINGS = 25
TIMING_SECONDS = 1.5


class Failed(Exception):
    """A contender gave no answer, or a wrong one."""


@dataclass(frozen=True)
class Answer:
    """``seconds`` is for a contender that clocks a part of its own run, which then counts alone."""

    events: int
    last: float = math.nan
    seconds: float | None = None


@dataclass(frozen=True)
class Exact:
    """The right answer of a deterministic workload. Its error is that of the last event's time."""

    events: int
    last: float
    within: float = 1e-6
    tolerances: tuple[float, ...] = field(default=LADDER, repr=False)

    def error(self, answer: Answer) -> float:
        return abs(answer.last - self.last) if answer.events == self.events else math.inf


@dataclass(frozen=True)
class Expected:
    """The mean event count of a random workload. Its error is the count's relative deviation."""

    events: float
    within: float
    tolerances: tuple[float, ...] = field(default=(1e-7,), repr=False)

    def error(self, answer: Answer) -> float:
        return abs(answer.events / self.events - 1)


Reference = Exact | Expected
Runner = Callable[[bool], Answer]


@dataclass(frozen=True, eq=False)
class Contender:
    """One way to solve a workload.

    ``prepare(tolerance)`` does the untimed work, such as compiling, and returns ``run(trace)``,
    which solves the workload from its start. Only a traced run need report the last event's time.

    The search for a tolerance begins at ``start``, or else at the loosest. A wrong ``start`` costs
    time only, unless errors are erratic and a much looser tolerance happens to be right.

    ``cheap_trace`` says that tracing costs a long run nothing, so that it need not be run again.
    """

    name: str
    prepare: Callable[[float], Runner]
    start: float | None = None
    cheap_trace: bool = False


@dataclass(frozen=True)
class Match:
    """A row of the table. ``target`` is the ratio aimed for: the peer's time over ours."""

    label: str
    reference: Reference
    ours: Contender
    peer: Contender
    target: float | None = None


@dataclass(frozen=True)
class Figure:
    """A measurement whose target, if any, is absolute: a ceiling, or with ``at_least`` a floor."""

    label: str
    value: float
    target: float | None = None
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.at_least else self.value <= self.target


@dataclass(frozen=True)
class Result:
    tolerance: float
    events: int
    error: float
    seconds: float

    @property
    def microseconds_per_event(self) -> float:
        return 1e6 * self.seconds / self.events


def measure(contender: Contender, reference: Reference) -> Result:
    """Return the best of several warm timings, at the loosest tolerance that is right."""
    run, traced = find_loosest(contender, reference)
    if contender.cheap_trace and traced.seconds > TIMING_SECONDS:
        return traced
    timings = []
    while len(timings) < MAX_TIMINGS and not is_enough(timings):
        answer, seconds = clock(run, False)
        if answer.events != traced.events:
            raise Failed(f"{answer.events} events when timed, but {traced.events} when traced")
        timings.append(answer.seconds or seconds)
    return Result(traced.tolerance, traced.events, traced.error, min(timings))


def is_enough(timings: list[float]) -> bool:
    # Any one run may still compile something, so the longest counts only if it is very long.
    total = sum(timings)
    return total - max(timings, default=0) > TIMING_SECONDS or total > 5 * TIMING_SECONDS


def find_loosest(contender: Contender, reference: Reference) -> tuple[Runner, Result]:
    """Tighten from the contender's start until it is right, or loosen for as long as it is."""
    ladder = reference.tolerances
    start = ladder.index(contender.start) if contender.start in ladder else 0
    for tolerance in ladder[start:]:
        try:
            best = attempt(contender, reference, tolerance)
            break
        except Failed as failure:
            reason = f"at {tolerance:.0e}, {failure}"
    else:
        raise Failed(f"no tolerance is right; {reason}")
    if tolerance == ladder[start]:
        for looser in reversed(ladder[:start]):
            try:
                best = attempt(contender, reference, looser)
            except Failed:
                break
    return best


def attempt(contender: Contender, reference: Reference, tolerance: float) -> tuple[Runner, Result]:
    run = contender.prepare(tolerance)
    answer, seconds = clock(run, True)
    error = reference.error(answer)
    if not error <= reference.within:
        raise Failed(f"got {answer.events} events, the last at {answer.last}; expected {reference}")
    return run, Result(tolerance, answer.events, error, answer.seconds or seconds)


def clock(call: Callable, *arguments) -> tuple[Any, float]:
    gc.collect()
    begun = time.perf_counter()
    answer = call(*arguments)
    return answer, time.perf_counter() - begun


def best_time(call: Callable) -> tuple[Any, float]:
    """Return what a call gives, and the least seconds of a few after one that warms it up."""
    gc.collect()
    result, timings = call(), []
    while len(timings) < MAX_TIMINGS and sum(timings) < TIMING_SECONDS / 5:
        begun = time.perf_counter()
        result = call()
        timings.append(time.perf_counter() - begun)
    return result, min(timings)


def require(right: bool, complaint: str) -> None:
    if not right:
        raise Failed(complaint)

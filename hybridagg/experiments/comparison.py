"""Judges one run of a deterministic model by its exact path, an integration or formulas."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from .. import analytic
from ..analytic.deterministic.reference import DIGITS, Reference, integrated
from ..analytic.system import System
from ..engine.recording import Vector
from ..engine.settings import Settings
from ..errors import NotSolvable, SimulationError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..results.report import Check, Report
from ..results.run import Run
from ..simulation import run_with
from ..structure.levels import Indices
from .sizes import gross_size
from .statistical import Claim

SAMPLES = 24
"""So many times are spread over the run, and as many over the motion of each state."""
EARLY = 10.0 ** np.arange(-12, -1)
"""Shares of the run at which its start is compared."""
LUCK = 1.25
"""The power of the magnification that is allowed, since one twin may understate it."""
LOOSEST = 0.01
"""The comparison ends where magnified errors would need a bound of this share."""


def compare(
    model: Aggregate | Scheme,
    until: float,
    claims: list[Claim] | None,
    settings: Settings,
    deadline: float,
) -> Report:
    """With the claims; or with the exact path; or, where there is none, with an integration."""
    settings = replace(settings, record=True)
    run = run_with(model, until, settings)
    inputs = {
        name: list(zip(rows["t"], rows["value"], strict=True))
        for name, rows in run.inputs.groupby("contact")
    }

    def exact(end: float) -> Reference:
        given = {"parameters": settings.parameters, "initial": settings.initial}
        path = analytic.path(model, end, inputs or None, t0=run.t0, deadline=deadline, **given)
        return Reference(path.in_numbers(), end, 1.0, [])

    def numerical(end: float) -> Reference:
        system = System(model, settings.parameters, settings.initial)
        most = max((LOOSEST / _allowance(0, settings)) ** (1 / LUCK), 1000)
        longest = settings.max_step or math.inf
        return integrated(system, run.t0, end, inputs or None, longest, most, 10 * deadline)

    def report(name: str, find: Callable[[float], Reference] | None, end: float) -> Report:
        truth = find(end) if find else None
        stop, growth = (truth.until, truth.magnification) if truth else (end, 1.0)
        own = run if stop == until else run_with(model, stop, settings)
        comparison = Comparison(model, own, settings, growth)
        checks = comparison.with_path(truth) if truth else comparison.with_claims(claims or [])
        basis = f"against {name} at rtol={settings.rtol:g}"
        if stop < end:
            basis += f", up to t={stop:.4g} since the model has magnified errors {growth:,.0f}-fold"
        elif end < until:
            basis += f", up to t={end:.12g} since an event is within tolerance of the end"
        made = Report(model.name, basis, checks, comparison.digits, stop)
        if made.passed or end < until:
            return made
        doubt = min(_allowance(own.n_events, settings, growth), 1e-3) * (stop - run.t0)
        with suppress(SimulationError):
            own = run_with(model, stop + doubt, settings)
        is_near = (own.events["t"] > stop - doubt).any()
        return report(name, find, stop - 2 * doubt) if is_near else made

    if claims:
        return report("your formulas", None, until)
    integration = partial(report, f"an integration to {DIGITS} digits", numerical, until)
    try:
        found = report("the exact path", exact, until)
    except NotSolvable:
        return integration()
    with suppress(NotSolvable):  # only the integration tells how much the model magnifies errors
        return found or integration() or found
    return found


def _allowance(events: Any, settings: Settings, magnification: float = 1.0) -> Any:
    return 100 * settings.rtol * np.maximum(1 + events / 10, magnification**LUCK)


class Comparison:
    def __init__(
        self, model: Aggregate | Scheme, run: Run, settings: Settings, magnification: float
    ) -> None:
        self.model, self.run, self.settings = model, run, settings
        self.allowance = partial(_allowance, settings=settings, magnification=magnification)
        self.events = np.concatenate([[-np.inf], run.events["t"], [np.inf]])
        self.spread = self._spread_times()
        self.firings: Counter[str] = Counter()
        for event, count in run.counts.items():
            self.firings[event.rpartition(".")[0]] += count
        self.digits = 15
        """That are right in all that has been compared, counted from each quantity's size."""

    def with_claims(self, claims: list[Claim]) -> list[Check]:
        return [
            self._measure(path, exact(self.run.t_end))
            if sort == "measure"
            else self._state(path, exact)
            for sort, path, exact in claims
        ]

    def with_path(self, reference: Reference) -> list[Check]:
        run, settings = self.run, self.settings
        truth = reference.path
        end, at = min(float(truth.t_end), run.t_end), cache(truth.at)

        def exact(path: str, time: float) -> float | str:
            value = (at(time) if time < end else truth.final)[path]
            return value if isinstance(value, str) else float(value)

        checks = []
        # A member that the run lacks shows in the count of its population's births.
        for event in [event for event in truth.events if event in run.counts]:
            both = [*map(float, truth.event_times(event))], run.event_times(event).tolist()
            for limit in reference.limits if len(both[0]) != len(both[1]) else ():
                # Of firings that accumulate, each has as many as its precision resolves.
                near = math.sqrt(settings.rtol) * (limit - run.t0)
                for times in both:
                    times[:] = [time for time in times if abs(time - limit) > near]
            checks += self._firings(event, *both)
        for path in [path for path in truth.final if path in run.final]:
            checks.append(self._state(path, partial(exact, path)))
        for path, value in truth.measures.items() if not settings.warmup else ():
            checks += [self._measure(path, float(value))] if path in run.measures else []
        return checks

    def _firings(self, event: str, exact: list[float], simulated: list[float]) -> list[Check]:
        counts = len(exact), len(simulated)
        checks = [Check(f"{event}, count", *counts, abs(counts[0] - counts[1]), 0)]
        if count := min(counts):
            exact, simulated = exact[:count], simulated[:count]
            bound = self._share(event) * (exact[-1] - self.run.t0) + _rounding(
                np.max(np.abs(exact))
            )
            labels = [f"{event}, time of firing {k + 1}" for k in range(count)]
            checks.append(_worst(labels, exact, simulated, bound))
            self._count_digits(checks[-1].error, exact[-1] - self.run.t0)
        self._count_digits(checks[0].error, 1)
        return checks

    def _state(self, path: str, formula: Callable[[float], Any]) -> Check:
        run = self.run
        close, doubts = self._close_times(path)
        times = [*close.tolist(), *self.spread]
        labels, exact = [f"{path} at t={time:.6g}" for time in times], [*map(formula, times)]
        around = np.clip([close - doubts, close + doubts], run.t0, run.t_end)
        values = run.at([*times, *around.ravel()], paths=path).iloc[:, 0].to_numpy()
        simulated = values[: len(times)].tolist()
        if any(isinstance(x, str) for x in exact + simulated):
            return _worst(labels, exact, simulated, 0.0)
        # Where a state moves fast, a slight error in time is a large one in its value.
        shifts = abs(values[len(times) :].reshape(around.shape) - values[: len(close)]).max(axis=0)
        shifts = np.pad(np.nan_to_num(shifts), (0, len(self.spread)))
        return self._check(path, labels, exact, simulated, shifts)

    def _measure(self, path: str, exact: float) -> Check:
        return self._check(path, [path], [exact], [self.run.measures[path]], 0.0)

    def _check(
        self,
        path: str,
        labels: list[str],
        exact: list[float],
        simulated: list[float],
        more: Vector | float,
    ) -> Check:
        share, settings = self._share(path), self.settings

        def at_size(size: float) -> Check:
            bound = share * (size + settings.atol / settings.rtol) + _rounding(size)
            return _worst(labels, exact, simulated, bound + more)

        size = float(np.fmax.reduce(np.abs(exact), initial=0))
        if not at_size(size).passed:
            system = System(self.model, settings.parameters)
            size = max(size, gross_size(system, self.run, path, sorted(self.spread), size))
        self._count_digits(at_size(size).error, size + settings.atol / settings.rtol)
        return at_size(size)

    def _count_digits(self, error: float, size: float) -> None:
        if error:
            self.digits = min(self.digits, int(math.log10(size / error)) if error < size else 0)

    def _share(self, path: str) -> float:
        """Of its size, by which what `path` names may be off.

        A member goes by the events of its whole population, since it inherits their errors.
        """
        element = path.rpartition(".")[0]
        whole = re.sub(r"\[\d+\]$", "", element)
        return self.allowance(max(self.firings[element], self.firings[whole]))

    def _neighbours(self, after: Indices) -> tuple[Vector, Vector]:
        """The times of the events before and at these places, within the run."""
        events, run = self.events, self.run
        return np.maximum(events[after - 1], run.t0), np.minimum(events[after], run.t_end)

    def _spread_times(self) -> list[float]:
        """Over the run, but not so near to an event that its side is in doubt; and the end."""
        run = self.run
        times = run.t0 + (run.t_end - run.t0) * (np.arange(SAMPLES) + 0.618) / SAMPLES
        after = self.events.searchsorted(times)
        before, later = self._neighbours(after)
        near = np.minimum(times - before, later - times) < 0.1 * (later - before)
        return [*np.where(near, (before + later) / 2, times).tolist(), run.t_end]

    def _close_times(self, path: str) -> tuple[Vector, Vector]:
        """Near the start, and at equal steps of the motion; and how far off each time may be."""
        run = self.run
        times = run.t0 + (run.t_end - run.t0) * EARLY
        curve = run.trajectory(path)
        if curve.dtype.kind == "f":
            knots = curve.index.to_numpy()
            moved = np.cumsum(np.nan_to_num(abs(np.diff(curve))) * (np.diff(knots) > 0))
            steps = moved.searchsorted(moved[-1:] * (np.arange(SAMPLES)[:, None] + 0.618) / SAMPLES)
            times = np.union1d(times, (knots[steps] + knots[steps + 1]) / 2)
        after = self.events.searchsorted(times)
        doubts = self.allowance(after) * (times - run.t0) + 4 * np.spacing(abs(times))
        before, later = self._neighbours(after)
        clear = np.minimum(times - before, later - times) > doubts
        return times[clear], doubts[clear]


def _rounding(size: float) -> float:
    return 4 * math.ulp(size) + 1e-300


def _error(exact: float | str, simulated: float | str) -> float:
    """Both are NaN for a member that is not there, or the front of an empty queue."""
    if exact == simulated or (exact != exact and simulated != simulated):
        return 0.0
    return 1.0 if isinstance(exact, str) or isinstance(simulated, str) else abs(simulated - exact)


def _worst(
    labels: list[str], exact: list[Any], simulated: list[Any], bounds: Vector | float
) -> Check:
    """The one that uses most of its bound, or the last if all agree."""
    errors = np.array([*map(_error, exact, simulated)])
    bounds = np.broadcast_to(bounds, errors.shape)
    with np.errstate(all="ignore"):
        used = np.nan_to_num(np.where(errors == 0, 0.0, errors / bounds), nan=np.inf)
    k = int(used.argmax()) if errors.any() else -1
    return Check(labels[k], exact[k], simulated[k], float(errors[k]), float(bounds[k]))

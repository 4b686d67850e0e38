"""Judges one run of a deterministic model by its exact path, or by formulas."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .. import analytic
from ..analytic.system import System
from ..engine.recording import Vector
from ..engine.settings import Settings
from ..errors import SimulationError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..results.report import Check
from ..results.run import Run
from ..simulation import run_with
from ..structure.levels import Indices
from .sizes import gross_size
from .statistical import Claim

SAMPLES = 24
"""So many times are spread over the run, and as many over the motion of each state."""
EARLY = 10.0 ** np.arange(-12, -1)
"""Shares of the run at which its start is compared."""


def compare(
    model: Aggregate | Scheme,
    until: float,
    claims: list[Claim] | None,
    settings: Settings,
    deadline: float,
) -> tuple[str, list[Check]]:
    """With the claims, or without any, with the exact path."""
    settings = replace(settings, record=True)
    basis = f"against {'your formulas' if claims else 'the exact path'} at rtol={settings.rtol:g}"

    def checks_of(run: Run, end: float) -> list[Check]:
        comparison = Comparison(model, run, settings)
        return comparison.with_claims(claims) if claims else comparison.with_path(end, deadline)

    run = run_with(model, until, settings)
    checks = checks_of(run, until)
    if all(check.passed for check in checks):
        return basis, checks
    doubt = min(_allowance(run.n_events, settings), 1e-3) * (until - run.t0)
    with suppress(SimulationError):
        run = run_with(model, until + doubt, settings)
    if not (run.events["t"] > until - doubt).any():
        return basis, checks
    end = until - 2 * doubt
    basis += f", up to t={end:.12g} since an event is within tolerance of the end"
    return basis, checks_of(run_with(model, end, settings), end)


def _allowance(events: Any, settings: Settings) -> Any:
    return 100 * settings.rtol * (1 + events / 10)


class Comparison:
    def __init__(self, model: Aggregate | Scheme, run: Run, settings: Settings) -> None:
        self.model, self.run, self.settings = model, run, settings
        self.events = np.concatenate([[-np.inf], run.events["t"], [np.inf]])
        self.spread = self._spread_times()

    def with_claims(self, claims: list[Claim]) -> list[Check]:
        return [
            self._measure(path, exact(self.run.t_end))
            if sort == "measure"
            else self._state(path, exact)
            for sort, path, exact in claims
        ]

    def with_path(self, until: float, deadline: float) -> list[Check]:
        run, settings = self.run, self.settings
        inputs = {
            name: list(zip(rows["t"], rows["value"], strict=True))
            for name, rows in run.inputs.groupby("contact")
        }
        truth: Any = analytic.path(
            self.model,
            until,
            inputs or None,
            t0=settings.t0,
            parameters=settings.parameters,
            initial=settings.initial,
            deadline=deadline,
        ).in_numbers()
        end, at = min(float(truth.t_end), run.t_end), functools.cache(truth.at)

        def exact(path: str, time: float) -> float | str:
            value = (at(time) if time < end else truth.final)[path]
            return value if isinstance(value, str) else truth.numeric(value)

        checks = []
        for event in truth.events:
            checks += self._firings(event, [*map(float, truth.event_times(event))])
        for path in [path for path in truth.final if path in run.final]:
            checks.append(self._state(path, functools.partial(exact, path)))
        for path, value in truth.measures.items() if not settings.warmup else ():
            checks.append(self._measure(path, truth.numeric(value)))
        return checks

    def _firings(self, event: str, exact: list[float]) -> list[Check]:
        simulated = self.run.event_times(event).tolist()
        counts = len(exact), len(simulated)
        checks = [Check(f"{event}, count", *counts, abs(counts[0] - counts[1]), 0)]
        if count := min(counts):
            exact, simulated = exact[:count], simulated[:count]
            bound = self._share(event) * (exact[-1] - self.run.t0) + _rounding(
                np.max(np.abs(exact))
            )
            labels = [f"{event}, time of firing {k + 1}" for k in range(count)]
            checks.append(_worst(labels, exact, simulated, bound))
        return checks

    def _state(self, path: str, formula: Callable[[float], Any]) -> Check:
        run = self.run
        close, doubts = self._close_times(path)
        times = [*close.tolist(), *self.spread]
        labels, exact = [f"{path} at t={time:.6g}" for time in times], [*map(formula, times)]
        around = np.clip([close - doubts, close + doubts], run.t0, run.t_end)
        values = run.at([*times, *around.ravel()], paths=path)[path].to_numpy()
        simulated = values[: len(times)].tolist()
        if isinstance(exact[0], str):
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

        size = max(map(abs, exact))
        if (check := at_size(size)).passed:
            return check
        system = System(self.model, settings.parameters)
        return at_size(max(size, gross_size(system, self.run, path, sorted(self.spread), size)))

    def _share(self, path: str) -> float:
        """Of its size, by which what `path` names may be off."""
        element, counts = path.rpartition(".")[0], self.run.counts.items()
        events = sum(count for name, count in counts if name.rpartition(".")[0] == element)
        return _allowance(events, self.settings)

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
        doubts = _allowance(after, self.settings) * (times - run.t0) + 4 * np.spacing(abs(times))
        before, later = self._neighbours(after)
        clear = np.minimum(times - before, later - times) > doubts
        return times[clear], doubts[clear]


def _rounding(size: float) -> float:
    return 4 * math.ulp(size) + 1e-300


def _worst(
    labels: list[str], exact: list[Any], simulated: list[Any], bounds: Vector | float
) -> Check:
    """The one that uses most of its bound, or the last if all agree."""
    if isinstance(exact[0], str):
        errors = np.array([float(a != b) for a, b in zip(exact, simulated, strict=True)])
    else:
        errors = abs(np.subtract(simulated, exact))
    bounds = np.broadcast_to(bounds, errors.shape)
    with np.errstate(all="ignore"):
        used = np.nan_to_num(np.where(errors == 0, 0.0, errors / bounds), nan=np.inf)
    k = int(used.argmax()) if errors.any() else -1
    return Check(labels[k], exact[k], simulated[k], float(errors[k]), float(bounds[k]))

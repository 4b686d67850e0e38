"""How far some experiments' runs are from their data, as a sum of squares and a likelihood."""

from __future__ import annotations

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from ..engine.recording import Flags, Matrix, Vector
from ..engine.settings import Settings
from ..errors import ModelError, NotSolvable, SimulationError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..program.catalog import Selection
from ..results.dense import Side
from ..results.run import Run
from ..simulation import run_with
from .sensitivities import Derivatives

Error = Literal["additive", "proportional", "log"]
NUDGE = 1e-5
"""Relative. A difference over it errs by about as much as the solver makes it err."""


class Outcome(NamedTuple):
    """A run, and what it gives for each observation. Without sensitivities, `slopes` is empty."""

    run: Run
    predicted: Matrix
    slopes: Matrix


@dataclass
class Experiment:
    """Its matrices are by observed path and time."""

    label: Hashable
    settings: Settings
    """They give each fitted path some value."""
    places: dict[str, int]
    """By fitted path: which of all the values is this experiment's."""
    times: Vector
    observed: Matrix
    spreads: Matrix
    outcomes: dict[bytes, Outcome] = field(default_factory=dict)
    """The last two, by their values."""

    @functools.cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.observed)


class Misfit:
    """Its vectors are by observation, one experiment after another."""

    def __init__(
        self,
        model: Aggregate | Scheme,
        experiments: list[Experiment],
        columns: dict[str, Selection],
        guess: Vector,
        limits: tuple[Vector, Vector],
        side: Side,
        error: Error,
        has_sigma: bool,
    ) -> None:
        self.model, self.experiments, self.columns = model, experiments, columns
        self.guess, self.limits, self.side = guess, limits, side
        self.error, self.has_sigma = error, has_sigma
        self.observed = np.concatenate([each.observed[each.known] for each in experiments])
        self.weights = 1 / np.concatenate([each.spreads[each.known] for each in experiments])
        self.best = guess
        """The search asks for slopes only where it has improved."""
        self._slopes: tuple[Vector, Matrix] | None = None
        predicted = self.predicted(guess)  # a fault there is the user's to see
        self._check(np.isfinite(predicted), "has no finite value", guess)
        if error == "log":
            self._check(self.observed > 0, "is not observed positive, as a log error needs,")
            self._check(predicted > 0, "is not positive, as a log error needs,", guess)
        if error == "proportional":
            self._check(predicted != 0, "is 0, and so could have no proportional error,", guess)
            sizes = np.fmin(abs(predicted), np.where(self.observed, abs(self.observed), np.nan))
            self._floor = float(np.log(sizes).sum()) - 10 * len(sizes)

    def _check(self, is_sound: Flags, fault: str, values: Vector | None = None) -> None:
        if is_sound.all():
            return
        cells = [(x, i, j) for x in self.experiments for i, j in np.argwhere(x.known).tolist()]
        each, column, row = cells[int(is_sound.argmin())]
        where = f"at t={each.times[row]:g}" + f" of {each.label!r}" * (each.label is not None)
        remedy = ". Leave that observation out."
        if values is not None:
            own = {path: float(values[k]) for path, k in each.places.items()}
            remedy = f", with {own}{remedy[:-1]}, or give a guess and bounds that avoid this."
        raise ModelError(f"{list(self.columns)[column]!r} {fault} {where}{remedy}")

    def outcome(self, each: Experiment, values: Vector) -> Outcome:
        own = values[list(each.places.values())]
        if (key := own.tobytes()) not in each.outcomes:
            given, settings = dict(zip(each.places, own.tolist(), strict=True)), each.settings
            parameters, initial = (
                {path: given.get(path, value) for path, value in table.items()}
                for table in (settings.parameters, settings.initial)
            )
            end = each.times[-1] + _reach(each.times[-1], settings.t0)
            run = run_with(
                self.model, end, replace(settings, parameters=parameters, initial=initial)
            )
            found = Derivatives(run, len(settings.wrt)).held(
                list(self.columns.values()), _at_events(each.times, run), self.side
            )
            each.outcomes = dict([*each.outcomes.items()][-1:]) | {key: Outcome(run, *found)}
        return each.outcomes[key]

    def predicted(self, values: Vector) -> Vector:
        return np.concatenate(
            [self.outcome(x, values).predicted[x.known] for x in self.experiments]
        )

    def slopes(self, values: Vector) -> Matrix:
        """Of what is predicted."""
        if self._slopes is not None and np.array_equal(self._slopes[0], values):
            return self._slopes[1]
        slopes, first = np.zeros((len(self.observed), len(values))), 0
        for each in self.experiments:
            places = list(each.places.values())
            if each.settings.wrt:
                own = self.outcome(each, values).slopes[each.known]
            else:
                own = self._differences(each, values, places)[each.known]
            slopes[first : first + len(own), places], first = own, first + len(own)
        self._check(np.isfinite(slopes.sum(axis=1)), "has no finite derivative", values)
        self._slopes = values.copy(), slopes
        return slopes

    def _differences(self, each: Experiment, values: Vector, places: list[int]) -> Matrix:
        columns = []
        for k in places:
            step = NUDGE * (max(abs(values[k]), 1e-3 * abs(self.guess[k])) or 1.0)
            ends = np.array([values, values])
            for end, limit, way in zip(ends, self.limits, (-step, step), strict=True):
                end[k] += way * (abs(limit[k] - values[k]) > step)
            below, above = (self.outcome(each, end).predicted for end in ends)
            columns.append((above - below) / (ends[1, k] - ends[0, k]))
        return np.stack(columns, axis=-1)

    def errors(self, predicted: Vector) -> Vector:
        """Each is standard normal if `sigma` is right."""
        if self.error == "log":
            return np.log(predicted / self.observed) * self.weights
        size = predicted if self.error == "proportional" else 1.0
        return (predicted - self.observed) / size * self.weights

    def information(self, values: Vector) -> Matrix:
        """Its square is Fisher's information, if `sigma` is right."""
        sizes = 1.0 if self.error == "additive" else self.predicted(values)
        return self.slopes(values) * (self.weights / sizes)[:, None]

    def log_likelihood(self, values: Vector) -> float:
        """Without `sigma`, at its most likely value."""
        predicted, n = self.predicted(values), len(self.observed)
        squares = (self.errors(predicted) ** 2).sum()
        sizes = {"additive": 1.0, "proportional": abs(predicted), "log": self.observed}[self.error]
        fitness = squares if self.has_sigma else n * (np.log(squares / n) + 1)
        return float(np.log(self.weights / sizes).sum() - (n * math.log(2 * math.pi) + fitness) / 2)

    def residuals(self, values: Vector) -> Vector:
        """The least sum of their squares is at the greatest likelihood.

        A proportional error adds Σ log|predicted| to that. With `sigma` the sum is one more
        residual; without, it comes to scaling them all by the geometric mean.
        """
        if not np.isfinite(values).all():
            raise gave_up("the fit has no direction, as the values hardly change the observations")
        try:
            predicted = self.predicted(values)
        except SimulationError:
            predicted = np.full(len(self.observed), np.nan)  # the search then takes a shorter step
        errors = self.errors(predicted)
        if self.error != "proportional":
            return errors
        logs = np.log(abs(predicted))
        if self.has_sigma:
            return np.append(errors, np.sqrt(2 * (logs.sum() - self._floor)))
        return errors * np.exp(logs.mean())

    def jacobian(self, values: Vector) -> Matrix:
        self.best, slopes = values, self.information(values)
        if self.error != "proportional":
            return slopes
        predicted, residuals = self.predicted(values), self.residuals(values)
        of_logs = slopes / self.weights[:, None]
        slopes *= (self.observed / predicted)[:, None]
        if self.has_sigma:
            return np.vstack([slopes, of_logs.sum(axis=0) / residuals[-1]])
        mean = np.exp(np.log(abs(predicted)).mean())
        return mean * slopes + np.outer(residuals, of_logs.mean(axis=0))


def gave_up(reason: str) -> NotSolvable:
    return NotSolvable(f"{reason}. Start nearer, or give bounds.")


def _reach(times: Vector, t0: float) -> Vector:
    """How far rounding may have moved the time of an observation."""
    return 8 * 2.0**-52 * np.maximum(abs(times), abs(t0))


def _at_events(times: Vector, run: Run) -> Vector:
    """A time within rounding of an event is that event's time: 3 * 0.1 is the third tick of 0.1."""
    events, reach = np.sort(np.append(run._recording.events[:, 0], np.inf)), _reach(times, run.t0)
    nearest = events[events.searchsorted(times - reach)]
    return np.where(nearest <= times + reach, nearest, times)

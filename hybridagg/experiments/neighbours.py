"""Whether a run has derivatives at all, as the runs just beside it show.

The variational equations follow the branch that a run takes. Where it lies on the border between
two, as when events coincide, one of its neighbours takes the other.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine.recording import Flags, Matrix, Vector
from ..engine.settings import Settings
from ..errors import ModelError, SimulationError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..program.program import revisions_of
from ..results.run import Run
from ..simulation import Simulation, run_with

NEAR = 1e-6
"""Relative. A nearer run could cross a boundary along a tangent by less than rounding."""
FARTHER = 30
"""A gap that is the same at so many times the distance is not one of curvature."""


class Reading(NamedTuple):
    """Of a run. The arrays are by label and time, and `slopes` by path of `wrt` as well."""

    labels: list[str]
    times: Vector
    values: Matrix
    slopes: Matrix


class Neighbours:
    def __init__(
        self, model: Aggregate | Scheme, until: float, settings: Settings, run: Run, course: Reading
    ) -> None:
        """A path moves so far that neither it nor any value of `course` changes beyond `near`."""
        self.model, self.revisions, self.until, self.run = model, revisions_of(model), until, run
        self.settings = replace(settings, progress=False)
        # Among many events, some would nearly coincide by chance.
        self.near = NEAR / min(1 + run.n_events / 100, 1000)
        self.tolerance = 1e-3 + 100 * settings.rtol
        self.sources = [run] * len(settings.wrt)
        """By path, the run whose slopes are right."""
        self._known: dict[tuple[tuple[int, ...], float], dict[int, Run]] = {}
        simulation = Simulation.of(model, self.settings)
        self.starts = [np.array(simulation.state[path], float) for path in settings.wrt]
        simulation.close()
        sizes = _largest(course.values)
        # What is 0, or all rounding, has no size of its own.
        usual = sizes.max(initial=1.0)
        sizes[sizes <= NEAR * sizes.max(initial=0)] = usual
        paces = _largest(course.slopes)[:, 0] / sizes
        own = [min(abs(x[x != 0]), default=usual) for x in self.starts]
        self.units = 1 / np.maximum(1 / np.array(own), paces.max(axis=0, initial=0))

    def _runs(self, moved: tuple[int, ...], nudge: float) -> dict[int, Run]:
        """By side. One that the model forbids or cannot run is outside its domain."""
        if (moved, nudge) not in self._known and revisions_of(self.model) == self.revisions:
            runs, wrt = {}, self.settings.wrt
            for side in (1, -1):
                # Unequal steps, or two events that coincide might move together.
                steps = side * nudge * self.units * (1 + np.arange(len(wrt)) * 0.618 % 1)
                values = {wrt[k]: (self.starts[k] + steps[k]).tolist() for k in moved}
                with contextlib.suppress(ModelError, SimulationError):
                    settings = self.settings.with_values(self.model, values)
                    runs[side] = run_with(self.model, self.until, settings)
            self._known[moved, nudge] = runs
        return self._known.get((moved, nudge), {})

    def check(self, read: Callable[[Run], Reading], remedy: str) -> None:
        """Raise unless what is read has derivatives. Mostly, one move of all paths shows that."""
        own, paths = read(self.run), range(len(self.settings.wrt))
        # What is 0 may lie on a kink, whose two sides would both outweigh the move of another path.
        zeros = tuple(k for k in paths if not self.starts[k].all())
        for moved in filter(None, (tuple(k for k in paths if k not in zeros), zeros)):
            together = [read(run) for run in self._runs(moved, FARTHER * self.near).values()]
            for k in moved:
                if len(together) < 2 or any((self._gaps(own, x, k) > 1).any() for x in together):
                    self._check_path(read, own, k, remedy)

    def _check_path(
        self, read: Callable[[Run], Reading], own: Reading, k: int, remedy: str
    ) -> None:
        far = {side: read(run) for side, run in self._runs((k,), FARTHER * self.near).items()}
        gaps = {side: self._gaps(own, far.get(side, own), k) for side in (1, -1)}
        if not any((each > 1).any() for each in gaps.values()):
            return
        runs = self._runs((k,), self.near)
        near = {side: read(run) for side, run in runs.items()}
        stays: Flags = np.zeros(gaps[1].shape, bool)
        for side, reading in near.items():  # a wide gap on one side must not excuse the other
            left = self._gaps(own, reading, k)
            stays |= (left > 1) & (left > 0.9 * gaps[side])
        if not stays.any():
            return
        first, readings = max(runs), [*near.values(), *far.values()]
        spread = np.max([self._gaps(near[first], x, k) for x in readings], axis=0)
        if not stays[0].any() and (spread[stays] <= 1).all():
            self.sources[k] = runs[first]  # only this run takes another branch, to the same end
            return
        column, row = np.argwhere(stays.any(axis=0).T)[0]
        label, time = own.labels[row], min(float(own.times[column]), self.run.t_end)
        fault = "jumps" if stays[0, row, column] else "has a kink, or an infinite slope,"
        error = SimulationError(
            f"at t={time:.6g}, {label} has no derivative by {self.settings.wrt[k]!r}: it {fault} "
            "at this very value. Events coincide there, or the run meets a boundary, a switch or "
            f"the zero of a root exactly. {remedy}"
        )
        error.time, error.aggregate, error.run = time, self.model.name, self.run
        raise error

    def _gaps(self, own: Reading, other: Reading, k: int) -> Matrix:
        """Between values and between slopes, each over what the errors of a run can explain."""
        sizes, slopes = _largest(own.values), _largest(own.slopes[..., k]) * self.units[k]
        # What cancels to nearly nothing has the errors of the larger states.
        noise = 10 * self.settings.rtol * sizes.max(initial=0) + 1e-300
        with np.errstate(all="ignore"):
            leaps = abs(other.values - own.values) / (self.tolerance * (sizes + slopes) + noise)
            turns = abs(other.slopes - own.slopes)[..., k] * self.units[k]
            turns /= self.tolerance * slopes + 10 * NEAR * sizes + noise
        return np.nan_to_num(np.array([leaps, turns]))


def _largest(values: Matrix) -> Matrix:
    """Of each label's finite values over time."""
    return np.max(abs(values), axis=1, where=np.isfinite(values), initial=0.0, keepdims=True)

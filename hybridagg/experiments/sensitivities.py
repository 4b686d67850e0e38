"""`sensitivity`: derivatives of a run by its parameters and initial states."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..engine.options import Options
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..program.catalog import Catalog, Selection
from ..results.dense import Side
from ..results.event_log import event_times
from ..results.run import Run
from ..simulation import run_with
from .neighbours import NEAR, Neighbours, Reading

if TYPE_CHECKING:
    import pandas as pd

PROBES = 200
"""The most times at which a run is compared with its neighbours."""
EARLY = 10 * math.sqrt(NEAR)
"""For this share of the run, a neighbour may still be nearing, along a tangent, a surface on which
the run began. So those times are compared only if they are asked for."""
MOVE = "Move that value slightly, or leave it out of wrt."


def sensitivity(
    model: Aggregate | Scheme, until: float, wrt: str | Iterable[str], **options: Unpack[Options]
) -> Sensitivity:
    """Differentiate a deterministic run by parameters and initial states, through its jumps.

    A path with `[*]` moves all those values together. The other keywords are those of `simulate`.
    A run without a derivative, as where an event only grazes its boundary or two that do not
    commute coincide, raises `SimulationError`.

    >>> import hybridagg as ha
    >>> stone = ha.Aggregate("stone")
    >>> h, v = stone.state("h", 5), stone.state("v", 0)
    >>> stone.flow({h: v, v: -stone.parameter("g", 10)})
    >>> stone.when(h <= 0, jump={v: -v}, name="hit")
    >>> ha.sensitivity(stone, 2, wrt=["g", "h"]).event_times("hit").round(9).values.tolist()
    [[-0.05, 0.1]]
    """
    many = isinstance(wrt, Iterable) and not isinstance(wrt, str)
    paths: tuple[Any, ...] = tuple(dict.fromkeys(wrt)) if many else (wrt,)
    if not paths:
        raise ModelError("wrt is empty. List the paths of parameters or initial states.")
    settings = replace(Settings.of(options, "sensitivity"), wrt=paths, record=True)
    return Sensitivity(model, until, settings)


def differentiable(catalog: Catalog) -> list[Selection]:
    """The states and definitions that have derivatives, which a mode has not."""
    return [e for e in catalog.everything("variable") if f"{e.name}*0" in e.layout.slopes]


class Sensitivity:
    """Derivatives, with a column for each path of `wrt`. `run` is the run itself."""

    def __init__(self, model: Aggregate | Scheme, until: float, settings: Settings) -> None:
        self.run, self.wrt = run_with(model, until, settings), list(settings.wrt)
        self._until, probes = until, _quiet_times(self.run)
        self._settled = self.run.t0 + EARLY * (self.run.t_end - self.run.t0)
        self._early, self._probes = np.split(probes, [probes[:-1].searchsorted(self._settled)])
        course = self._states(probes, "right", self.run)
        self._neighbours = Neighbours(model, until, settings, self.run, course)
        self._check(self._probes, MOVE)

    def __repr__(self) -> str:
        return f"<Sensitivity to {', '.join(self.wrt)} at t={self.run.t_end:g}>"

    @functools.cached_property
    def final(self) -> pd.DataFrame:
        """Of each state and definition at the end, which moves if an event stopped the run."""
        remedy = f"{MOVE} If an event falls on until, use at(until, side)."
        self._check(np.append(self._probes, math.inf), remedy)
        return self._table(np.array(math.inf), "right")

    def at(self, t: ArrayLike, side: Side = "right") -> pd.DataFrame:
        """Of each state and definition at the fixed time `t`. For several, by time and path."""
        self.run.at(t, side=side)  # refuses a time outside the run
        times = np.asarray(t, float)
        if (times < self._settled).any():
            self._check(np.append(self._early, self._probes), MOVE)
        return self._table(times, side)

    def event_times(self, path: str) -> pd.DataFrame:
        """Of the time of each firing. The rows go with `run.event_times(path)`."""
        import pandas as pd

        rows, times = [np.zeros((0, len(self.wrt)))], [np.zeros(0)]
        for layout, name, leaves in self.run._catalog.select(path, "event")[0]:
            for leaf in leaves[:, None]:
                read = functools.partial(self._firings, Selection(layout, name, leaf))
                self._neighbours.check(read, MOVE)
                found = self._right(read)
                times.append(found.times)
                rows.append(found.slopes[0])
        order = np.argsort(np.concatenate(times), kind="stable")
        return pd.DataFrame(np.concatenate(rows)[order], columns=self.wrt).rename_axis("firing")

    def _check(self, times: Vector, remedy: str) -> None:
        self._neighbours.check(functools.partial(self._states, times, "right"), remedy)

    def _table(self, times: Vector, side: Side) -> pd.DataFrame:
        import pandas as pd

        labels, _, _, slopes = self._right(functools.partial(self._states, times.ravel(), side))
        index = pd.MultiIndex.from_product([times.ravel(), labels], names=["t", "path"])
        rows = slopes.swapaxes(0, 1).reshape(-1, len(self.wrt))
        return pd.DataFrame(rows, index if times.ndim else labels, self.wrt)

    def _right(self, read: Callable[[Run], Reading]) -> Reading:
        """With the slopes by each path from the run that has them right."""
        found = read(self.run)
        for k, source in enumerate(self._neighbours.sources):
            if source is not self.run:
                found.slopes[..., k] = read(source).slopes[..., k]
        return found

    def _states(self, times: Vector, side: Side, run: Run) -> Reading:
        smooth = differentiable(run._catalog)
        labels, order = run._catalog.labels(smooth)
        values, slopes = Derivatives(run, len(self.wrt)).held(smooth, times, side)
        return Reading(labels, times, values[order], slopes[order])

    def _firings(self, event: Selection, run: Run) -> Reading:
        """Those of `run` that are nearest to this run's. One may have moved past the end."""
        derivatives = Derivatives(run, len(self.wrt))
        own, times = (event_times(x._catalog, x._recording, [event]) for x in (self.run, run))
        shifts = np.vstack([derivatives.shifts(event, times), np.full(len(self.wrt), np.nan)])
        times = np.append(times, max(self._until, self.run.t_end))
        nearest = ((times[:-1] + times[1:]) / 2).searchsorted(own)
        label = f"the time of {run._catalog.labels([event])[0][0]}"
        return Reading([label], own, times[None, nearest] - run.t0, shifts[None, nearest])


def _quiet_times(run: Run) -> Vector:
    """Each is well inside a step of all aggregates, so no event of a neighbour moves across it."""
    steps = [trace[:, 0] for trace in run._recording.traces]
    stamps = np.unique(np.minimum(np.concatenate([[run.t0, run.t_end], *steps]), run.t_end))
    gaps = np.diff(stamps)
    wide = np.flatnonzero(gaps >= min(1e-3 * gaps.sum(), gaps.max(initial=0)))
    return (stamps[:-1] + gaps / 2)[wide[:: len(wide) // PROBES + 1]]


@dataclass
class Derivatives:
    """Reads the definitions that `passes/sensitivities.py` adds, for `count` paths.

    Arrays are by value selected and by time, and derivatives by path as well.
    """

    run: Run
    count: int

    def held(self, selections: list[Selection], times: Vector, side: Side) -> tuple[Matrix, Matrix]:
        """Values and their derivatives. After its end, a run keeps its last state."""
        suffixes = ["", *(f"*{k}" for k in range(self.count))]
        found, end = self.read(selections, suffixes, times, side), np.array([self.run.t_end])
        if (later := times > end).any():
            last = self.read(selections, [*suffixes, *["*speed"] * bool(self.count)], end, "right")
            if self.count:
                last = last[..., :-1] + last[..., -1:] * np.append(0.0, self._end_shift())
            found[:, later] = last
        return found[..., 0], found[..., 1:]

    def shifts(self, event: Selection, times: Vector) -> Matrix:
        """Of the times at which it fired in one instance."""
        return self.read([event], [f"*shift{k}" for k in range(self.count)], times, "right")[0]

    def _end_shift(self) -> Vector:
        for layout, name, leaves in self.run._catalog.everything("event"):
            for leaf in leaves[:, None] if f"{name}*stop" in layout.slopes else ():
                event = Selection(layout, name, leaf)
                if self.run.counts._values(event)[0]:
                    return self.shifts(event, np.array([self.run.t_end]))[0]
        return np.zeros(self.count)

    def read(
        self, selections: list[Selection], suffixes: list[str], times: Vector, side: Side
    ) -> Matrix:
        layouts = {id(each.layout): each.layout for each in selections}
        both = {k: replace(x, definitions=x.definitions | x.slopes) for k, x in layouts.items()}
        derived = [
            Selection(both[id(layout)], name + suffix, leaves)
            for layout, name, leaves in selections
            for suffix in suffixes
        ]
        stamps, width = np.minimum(times, self.run.t_end), len(suffixes)
        blocks = self.run._dense.at(derived, stamps, side)
        stacks = [np.stack(blocks[k : k + width], -1) for k in range(0, len(blocks), width)]
        return np.concatenate([np.zeros((0, len(stamps), width)), *stacks])

"""The results of a sweep. All its runs share one set of tables, of which each point has a part."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..lazy import pd
from ..structure.arrays import enumerated
from ..structure.levels import Indices
from .ensemble import Ensemble
from .estimates import binomial, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .run import Run

Design = dict[str, NDArray[Any]]
"""By path, its value at each point."""


def as_column(values: Sequence[Any]) -> NDArray[Any]:
    """Anything but plain numbers stays as it is: modes, and arrays for vectors or instances."""
    if all(isinstance(each, float | int | np.number) for each in values):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _label(value: Any) -> object:
    """An array can neither be compared nor stand in an index, so it becomes a tuple."""
    return value if np.isscalar(value) or not np.ndim(value) else tuple(np.ravel(value).tolist())


class Sweep:
    """An ensemble for each point. `sweep[value]`, or `sweep[a, b]`, is one of them.

    Attributes
    ----------
    varied : list of str
        The paths.
    ensembles : sequence of Ensemble
        In the order of `points`.
    """

    def __init__(
        self,
        design: Design,
        runs: Ensemble,
        sizes: Indices,
        replay: Callable[[int, int], Run] | None = None,
    ) -> None:
        self._design, self._runs, self._sizes = design, runs, sizes
        self.varied, self.seed = list(design), runs.seed
        self.ensembles: Sequence[Ensemble] = _Ensembles(runs, sizes, replay)

    def __repr__(self) -> str:
        title = f"{self._runs.name!r} over {', '.join(self.varied)}"
        return f"<Sweep of {title}: {len(self._sizes):,} points, {len(self._runs):,} runs>"

    @functools.cached_property
    def points(self) -> list[tuple[Any, ...]]:
        """The values of the varied paths."""
        return list(zip(*(column.tolist() for column in self._design.values()), strict=True))

    def __getitem__(self, point: object) -> Ensemble:
        key = tuple(map(_label, point if isinstance(point, tuple) else (point,)))
        if key not in self._labels:
            raise ModelError(f"the sweep has no point {point!r}. See .points.")
        return self.ensembles[self._labels.index(key)]

    @functools.cached_property
    def _labels(self) -> list[tuple[object, ...]]:
        return [tuple(map(_label, point)) for point in self.points]

    def _name(self, path: str) -> str:
        """Of its column."""
        return f"initial {path}" if path in self._runs.frame or path == "replication" else path

    def _beside(self, points: Indices, table: pd.DataFrame) -> pd.DataFrame:
        """With a column for each varied path, given the point of each row."""
        design = {self._name(path): column[points] for path, column in self._design.items()}
        return pd.concat([pd.DataFrame(design), table.reset_index(drop=True)], axis=1)

    @property
    def _point_of(self) -> Indices:
        return enumerated(self._sizes)[0]

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each run: its point, its `replication`, and the columns of `Ensemble.frame`.

        The column of a varied state is called `initial <path>`.
        """
        points, numbers = enumerated(self._sizes)
        frame = self._beside(points, self._runs.frame)
        frame.insert(len(self.varied), "replication", numbers)
        return frame

    @property
    def failures(self) -> pd.DataFrame:
        """As those of an `Ensemble`, each beside its point."""
        return self._beside(self._point_of[~self._runs.sound], self._runs.failures)

    def at(self, t: float) -> pd.DataFrame:
        """The states at a time of `t_eval`, with the rows of `frame`."""
        return self._runs.at(t).reset_index(drop=True)

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """As `Ensemble.summary`, indexed by path and then by point: `summary().loc["till.L"]`."""
        paths, columns = summarise(self._runs.frame, self._runs.modes, self._sizes, confidence)
        order, count = sorted(range(len(paths)), key=paths.__getitem__), len(self._sizes)
        table = pd.DataFrame({name: each.T[order].ravel() for name, each in columns.items()})
        outer = np.array(paths, object)[order].repeat(count)
        return table.set_axis(self._index(np.tile(np.arange(count), len(paths)), path=outer))

    def probability(self, what: Any, confidence: float = 0.95) -> pd.DataFrame:
        """As `Ensemble.probability`, with a row for each point."""
        runs, points = self._runs, self._point_of
        frame = self.frame.set_axis(runs.frame.index)
        hits = np.bincount(points, replace(runs, frame=frame).happened(what))
        found = binomial(hits, np.bincount(points, runs.sound), confidence)
        index = self._index(np.arange(len(self._sizes)))
        return pd.DataFrame(dict(zip(("p", "low", "high"), found, strict=True)), index)

    def _index(self, points: Indices, **outer: NDArray[Any]) -> pd.Index[Any]:
        levels = dict(outer)
        for path, column in self._design.items():
            if column.dtype == object:
                column = np.fromiter(map(_label, column), object, len(column))
            levels[self._name(path)] = column[points]
        index = pd.MultiIndex.from_arrays([*levels.values()], names=[*levels])
        return index if len(levels) > 1 else index.get_level_values(0)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the points and their ensembles to one `.npz` file, for `load`."""
        from .files import save

        save(self, file)

    def plot(
        self,
        path: str,
        *,
        x: str | None = None,
        y: str | None = None,
        confidence: float = 0.95,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the mean of `path`, with its interval, against the varied path `x`.

        By default that is the first, and the others make a family of curves. With `y`, it is a
        heat map; that is the default for two varied paths with three or more values each.

        >>> import hybridagg as ha
        >>> counter = ha.Aggregate("counter")
        >>> n = counter.state("n", 0)
        >>> counter.at_rate(counter.parameter("rate", 2), jump={n: n + 1}, name="click")
        >>> ha.sweep(counter, {"rate": [1, 2, 3]}, until=2, n=10).plot("n").get_xlabel()
        'rate'
        """
        from .plots.sweeps import plot_sweep

        return plot_sweep(self, path, x, y, confidence, ax)


class _Ensembles(Sequence[Ensemble]):
    """Each is cut out when it is first asked for, since a sweep may have a million."""

    def __init__(
        self, runs: Ensemble, sizes: Indices, replay: Callable[[int, int], Run] | None
    ) -> None:
        self._runs, self._replay = runs, replay
        self._bounds = np.concatenate([[0], np.cumsum(sizes)])
        self._made: dict[int, Ensemble] = {}

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, place: Any) -> Any:
        point = range(len(self))[place]
        if isinstance(point, range):
            return [self[k] for k in point]
        if point not in self._made:
            self._made[point] = self._cut(point)
        return self._made[point]

    @functools.cached_property
    def _failures(self) -> Indices:
        return np.flatnonzero(~self._runs.sound).searchsorted(self._bounds)

    def _cut(self, point: int) -> Ensemble:
        runs, replay = self._runs, self._replay and functools.partial(self._replay, point)
        if len(self) == 1:
            return replace(runs, replay=replay)
        rows = slice(*self._bounds[point : point + 2])
        frame, firsts = (
            table.iloc[rows].reset_index(drop=True).rename_axis("replication")
            for table in (runs.frame, runs.firsts)
        )
        failures = runs.failures.iloc[slice(*self._failures[point : point + 2])]
        return replace(
            runs,
            frame=frame,
            firsts=firsts,
            failures=failures.reset_index(drop=True),
            courses=runs.courses and runs.courses.of(point, rows),
            replay=replay,
        )

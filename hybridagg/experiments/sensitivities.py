"""`sensitivity`: derivatives of a run by its parameters and initial states."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.options import Options
from ..engine.recording import Matrix, Vector
from ..engine.settings import Settings
from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.scheme import Scheme
from ..program.catalog import Catalog, Selection
from ..results.run import Run
from ..simulation import run_with

if TYPE_CHECKING:
    import pandas as pd


def sensitivity(
    model: Aggregate | Scheme, until: float, wrt: str | Iterable[str], **options: Unpack[Options]
) -> Sensitivity:
    """Differentiate a deterministic run by parameters and initial states, through its jumps.

    A path with `[*]` moves all those values together. The other keywords are those of `simulate`.
    An event that only grazes its boundary has no derivative, and raises `SimulationError`.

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
    return Sensitivity(run_with(model, until, settings), paths)


def differentiable(catalog: Catalog) -> list[Selection]:
    """The states and definitions that have derivatives, which a mode has not."""
    return [e for e in catalog.everything("variable") if f"{e.name}*0" in e.layout.slopes]


class Sensitivity:
    """Derivatives, with a column for each path of `wrt`. `run` is the run itself."""

    def __init__(self, run: Run, wrt: tuple[str, ...]) -> None:
        self.run, self.wrt = run, list(wrt)

    def __repr__(self) -> str:
        return f"<Sensitivity to {', '.join(self.wrt)} at t={self.run.t_end:g}>"

    @functools.cached_property
    def final(self) -> pd.DataFrame:
        """Of each state and definition at the end, which moves if an event stopped the run."""
        return self._table(np.array(math.inf), "right")

    def at(self, t: ArrayLike, side: Literal["left", "right"] = "right") -> pd.DataFrame:
        """Of each state and definition at the fixed time `t`. For several, by time and path."""
        self.run.at(t, side=side)  # refuses a time outside the run
        return self._table(np.asarray(t, float), side)

    def _table(self, times: Vector, side: str) -> pd.DataFrame:
        import pandas as pd

        smooth = differentiable(self.run._catalog)
        labels, order = self.run._catalog.labels(smooth)
        rows = self.held(smooth, times.ravel(), side)[order].swapaxes(0, 1)
        index = pd.MultiIndex.from_product([times.ravel(), labels], names=["t", "path"])
        return pd.DataFrame(
            rows.reshape(-1, len(self.wrt)), index if times.ndim else labels, self.wrt
        )

    def event_times(self, path: str) -> pd.DataFrame:
        """Of the time of each firing. The rows go with `run.event_times(path)`."""
        import pandas as pd

        catalog, rows, times = self.run._catalog, [np.zeros((0, len(self.wrt)))], [np.zeros(0)]
        for layout, name, leaves in catalog.select(path, "event")[0]:
            for leaf in leaves[:, None]:
                own = ".".join(filter(None, (catalog.level.leaf_path(leaf[0]), name)))
                times.append(self.run.event_times(own))
                rows.append(
                    self.slopes([Selection(layout, name, leaf)], times[-1], "right", "shift")[0]
                )
        order = np.argsort(np.concatenate(times), kind="stable")
        return pd.DataFrame(np.concatenate(rows)[order], columns=self.wrt).rename_axis("firing")

    def held(self, selections: list[Selection], times: ArrayLike, side: str) -> NDArray[np.float64]:
        """As `slopes`, but after its end a run keeps its last state."""
        slopes, end = self.slopes(selections, times, side), [self.run.t_end]
        later = np.asarray(times) > self.run.t_end
        if later.any():
            speeds = self.read(selections, "speed", end, "right")[..., None]
            slopes[:, later] = self.slopes(selections, end, "right") + speeds * self._end_shift()
        return slopes

    def _end_shift(self) -> Vector | float:
        catalog = self.run._catalog
        stops = [e for e in catalog.everything("event") if f"{e.name}*stop" in e.layout.slopes]
        for path in catalog.labels(stops)[0]:
            if self.run.counts[path]:
                return self.event_times(path).to_numpy()[-1]
        return 0.0

    def slopes(
        self, selections: list[Selection], times: ArrayLike, side: str, tag: str = ""
    ) -> NDArray[np.float64]:
        """By value selected, by time, and by path of `wrt`."""
        return self._read(selections, [f"{tag}{k}" for k in range(len(self.wrt))], times, side)

    def read(self, selections: list[Selection], suffix: str, times: ArrayLike, side: str) -> Matrix:
        return self._read(selections, [suffix], times, side)[..., 0]

    def _read(
        self, selections: list[Selection], suffixes: list[str], times: ArrayLike, side: str
    ) -> Matrix:
        derived = []
        for layout, name, leaves in selections:
            own = replace(layout, definitions=layout.slopes)
            derived += [Selection(own, f"{name}*{suffix}", leaves) for suffix in suffixes]
        stamps = np.minimum(np.asarray(times, float), self.run.t_end)
        blocks, width = self.run._dense.at(derived, stamps, side), len(suffixes)
        stacks = [np.stack(blocks[k : k + width], -1) for k in range(0, len(blocks), width)]
        return np.concatenate([np.zeros((0, len(stamps), width)), *stacks])

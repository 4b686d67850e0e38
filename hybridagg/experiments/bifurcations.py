"""`bifurcation`: the states at the firings of an event, for each value of one path."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..engine.batches import Batch
from ..engine.core import sections
from ..engine.core.batches import FAILED
from ..engine.initial import Given
from ..engine.options import Options
from ..engine.recording import Vector
from ..engine.settings import Settings
from ..errors import Interrupted, ModelError, unknown
from ..lazy import pd
from ..model.aggregate import Aggregate
from ..model.numbers import as_count, as_floats, as_within
from ..model.scheme import Scheme
from ..model.sizes import POINTS, RUNS, VALUES
from ..program.program import program_for
from ..structure.levels import Words
from .columns import event_places
from .job import CutShort, Job, Results
from .workers import run_batches

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Bifurcation:
    """The states at an event, for each value of one path."""

    frame: pd.DataFrame
    """A row for each firing that was kept: the value, `t`, and the states and definitions."""
    name: str
    event: str

    def __repr__(self) -> str:
        return f"<Bifurcation of {self.name!r}: {len(self.frame):,} firings of {self.event!r}>"

    def plot(self, path: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw a dot for each firing, of the first state unless `path` names another."""
        from ..results.plots.axes import add_title, axes, literal

        varied, _, *paths = self.frame.columns
        if (path := path or paths[0]) not in paths:
            raise unknown("state or definition", path, paths, repr(self.name))
        ax, area = axes(ax, 7, 4.2), np.clip(30_000 / max(len(self.frame), 1), 0.5, 9)
        ax.scatter(self.frame[varied], self.frame[path], area, "k", lw=0, rasterized=True)
        ax.set(xlabel=literal(varied), ylabel=literal(f"{path} at {self.event}"), xmargin=0)
        add_title(ax, self.name)
        return ax


def bifurcation(
    model: Aggregate | Scheme,
    values: Mapping[str, ArrayLike],
    event: str,
    *,
    skip: int = 200,
    keep: int = 100,
    side: Literal["left", "right"] = "right",
    within: float = 1e6,
    n_jobs: int | None = None,
    **options: Unpack[Options],
) -> Bifurcation:
    """For each value of one path, the state at `keep` firings of `event`, after the first `skip`.

    Each run starts from the initial state. A warning tells of those that fail, or whose event
    dies out or takes longer than `within`. `n_jobs` is as in `sweep`. The other keywords are those
    of `simulate`, but `compiled` defaults to True.

    >>> import hybridagg as ha
    >>> logistic = ha.Aggregate("logistic")
    >>> x, r = logistic.state("x", 0.3), logistic.parameter("r", 3)
    >>> logistic.every(1, jump={x: r * x * (1 - x)}, name="year")
    >>> ha.bifurcation(logistic, {"r": [2.5, 3.2]}, "year", keep=2).frame["x"].round(3).tolist()
    [0.6, 0.6, 0.513, 0.799]
    """
    if not isinstance(values, Mapping) or len(values) != 1:
        raise ModelError("bifurcation varies one path. Give it a dict, {path: [value, ...]}.")
    ((path, given),) = values.items()
    points = np.ravel(as_floats(given, f"the values of {path!r}", POINTS))
    own = ["skip", "keep", "side", "within", "n_jobs"]
    settings = replace(Settings.of({"compiled": True, **options}, "bifurcation", own), record=False)
    program = program_for(model, settings.method, settings.compiled)
    places = event_places(program.catalog, event)
    if not len(points) or len(places) != 1 or side not in ("left", "right"):
        raise ModelError("bifurcation needs some values, one event, and side 'left' or 'right'.")
    skip, keep = as_count(skip, "skip", 0, RUNS.most), as_count(keep, "keep", 1, RUNS.most)
    VALUES.check(len(points) * keep * len(program.catalog.everything("variable")), "that diagram")
    watch = dict(zip(("aggregate", "event"), places[0], strict=True))
    watch |= {"skip": skip, "keep": keep, "is_left": side == "left"}
    until = settings.t0 + as_within(within, "within", 1e-300, 1e300)
    first = settings.with_values(model, {path: points.item(0)})
    job = _SectionJob(program, first, until, [settings.t0] * keep, None, watch)
    replications, found = np.full(len(points), settings.replication), []
    try:
        tables = job.tables({path: points})
        for results in run_batches(job, replications, n_jobs, tables, np.arange(len(points))):
            found.append(results)
    except KeyboardInterrupt as cut:
        found += [
            *(cut.args if isinstance(cut, CutShort) else ()),
            job.unfinished(replications[:0]),
        ]
        diagram = Bifurcation(job.table(found, path, points), model.name, event)
        raise Interrupted("the values so far", diagram=diagram) from None
    is_short = np.concatenate([np.isnan(each.firsts[:, -1]) for each in found])
    if is_short.any():
        row, status = int(is_short.argmax()), np.concatenate([each.status for each in found])
        causes = [failure.cause for each in found for failure in each.failures]
        cause = causes[0] if status[row] == FAILED else "the event died out"
        warnings.warn(
            f"{is_short.sum():,} runs were cut short. The first has {path}={points[row]:g}, "
            f"where {cause}",
            stacklevel=2,
        )
    return Bifurcation(job.table(found, path, points), model.name, event)


class _Sections(Batch):
    record = sections.SectionRuns
    follow = staticmethod(sections.follow)


@dataclass
class _SectionJob(Job):
    """In its results, `firsts` are the times of the firings, or NaN for those that never came."""

    watch: dict[str, int]
    """Fields of `SectionRuns`."""

    def _batch(self, keys: Words, given: Given) -> Batch:
        batch = _Sections(self.starts, self.settings, keys, given, [self.settings.t0])
        shape = len(keys), len(self.times)
        batch.numbers |= self.watch | {"within": self.until - self.settings.t0}
        batch.arrays |= {
            "times": np.full(shape, np.nan),
            "sections": np.zeros((*shape, len(self.starts.base))),
            "silences": np.zeros(len(keys), np.int64),
        }
        return batch

    def _read(self, batch: Batch) -> tuple[Vector, Vector, Vector]:
        times = batch.arrays["times"]
        values = self.columns.values(batch.arrays["sections"], times)
        return times[:, :0], self.settings.t0 + times, values

    def table(self, found: list[Results], path: str, points: Vector) -> pd.DataFrame:
        paths, blocks, first = self.columns.states.paths, [], 0
        for each in found:
            rows, firings = np.nonzero(~np.isnan(each.firsts))
            values = each.values[rows, firings, : len(paths)]
            blocks.append(
                np.column_stack([points[first + rows], each.firsts[rows, firings], values])
            )
            first += len(each.status)
        varied = f"initial {path}" if path in paths else path
        return self.columns.with_modes(pd.DataFrame(np.vstack(blocks), None, [varied, "t", *paths]))

"""The results of replications."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.recording import Flags, Matrix
from ..errors import ModelError, unknown
from ..lazy import pd
from ..model.numbers import as_finite, as_floats
from ..model.paths import selected
from .courses import Courses, Moments
from .estimates import Modes, binomial, did_not_fail, holds, kaplan_meier, summarise
from .values import listed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .run import Run

Bins = int | str | ArrayLike | None


def matching(path: str, columns: Iterable[Any], what: str, where: str) -> list[str]:
    """The columns that a path names, which with `[*]` or a slice may be several."""
    if not (found := selected(path, columns)):
        raise unknown(what, path, columns, repr(where))
    return found


@dataclass(eq=False, repr=False)
class Ensemble:
    """Replications of one model.

    Attributes
    ----------
    frame : DataFrame
        A row for each: final states and measures by path, `t_end`, `status`, the parameters and
        initial states that were drawn, and the count of each event. A row whose status is "failed"
        holds only its draws.
    failures : DataFrame
        For each of those: `replication`, `seed`, `time` and `cause`.
    seed : int
        Give it to `replicate` to repeat the study.
    """

    name: str
    seed: int
    frame: pd.DataFrame
    firsts: pd.DataFrame  # by event, the time of its first firing
    failures: pd.DataFrame
    modes: Modes
    courses: Courses | None
    replay: Callable[[int], Run] | None = None

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        failed = f", {len(self.failures):,} failed" * bool(len(self.failures))
        return f"<Ensemble of {self.name!r}: {len(self):,} replications{failed}>"

    @property
    def sound(self) -> Flags:
        """By replication: whether it did not fail."""
        return did_not_fail(self.frame)

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """By path: `mean`, `sd`, an interval for the mean (`low`, `high`), `n` and `failed`.

        The interval is Student's. A row such as "mode=off" has the share of runs that end so, with
        the interval of `probability`.
        """
        paths, columns = summarise(self.frame, self.modes, np.array([len(self)]), confidence)
        return pd.DataFrame(
            {k: each[0] for k, each in columns.items()}, pd.Index(paths, name="path")
        )

    def probability(self, what: Any, confidence: float = 0.95) -> pd.Series[float]:
        """`p`, `low` and `high`: the chance that an event fires, or that a run ends in a condition.

        `what` is the path of an event, a condition in the model's symbols, a flag for each run, or
        a function that gives the flags from `frame`. The interval holds with no hits, or with all.

        >>> import hybridagg as ha
        >>> fuse = ha.Aggregate("fuse")
        >>> fuse.at_rate(1e-9, name="blow")
        >>> ha.replicate(fuse, 100, until=1, seed=1).probability("blow").round(3).tolist()
        [0.0, 0.0, 0.036]
        """
        found = binomial(self.happened(what).sum(), self.sound.sum(), confidence)
        return pd.Series(found, ["p", "low", "high"], float)

    def happened(self, what: Any) -> Flags:
        """By replication: whether it counts as a hit of `probability`."""
        if not isinstance(what, str):
            return holds(what, self.frame, self.modes) & self.sound
        columns = matching(what, self.firsts.columns, "event", self.name)
        return self.firsts[columns].notna().any(axis=1).to_numpy()

    def at(self, t: float) -> pd.DataFrame:
        """By replication and path, the states at one of the times `t_eval`."""
        (times, paths, _, _), t = self._courses(), as_finite(t, "t")
        nearest = int(abs(times - t).argmin())
        if abs(times[nearest] - t) > 1e-12 * abs(times).max():
            raise ModelError(
                f"t={t:g} is not in t_eval, whose nearest time is {times[nearest]:.12g}. "
                "Add it there, or read one run at any time with run(i).at(t)."
            )
        table = pd.DataFrame(self._values()[:, nearest], self.frame.index, paths, copy=True)
        for path, names in self.modes.items():
            table[path] = table[path].map(dict(enumerate(names)))
        return table

    @property
    def mean_path(self) -> pd.DataFrame:
        """The mean of each state at the times `t_eval`."""
        return self._over_time(self._moments[0])

    @property
    def sd_path(self) -> pd.DataFrame:
        """Its standard deviation."""
        return self._over_time(self._moments[1])

    def quantile_path(self, q: ArrayLike) -> pd.DataFrame:
        """The quantile `q` of each state at the times `t_eval`. For several, by `q` and time."""
        levels, values = as_floats(q, "q"), self._values()
        if not (levels.size and ((levels >= 0) & (levels <= 1)).all()):
            raise ModelError(f"a quantile is between 0 and 1, such as 0.95, not {q!r}.")
        sound = values[self.sound] if self.sound.any() else values[:1]
        with np.errstate(all="ignore"):
            found = np.quantile(sound, levels.ravel(), axis=0, overwrite_input=True)
        tables = dict(zip(levels.ravel().tolist(), map(self._over_time, found), strict=True))
        return pd.concat(tables, names=["q"]) if levels.ndim else tables[float(levels)]

    @functools.cached_property
    def _moments(self) -> Matrix:
        _, _, values, estimates = self._courses()
        if estimates is None and values is not None:
            moments = Moments(1, *values.shape[1:])
            sound = values[self.sound] if len(self.failures) else values
            moments.add(sound, np.zeros(len(sound), np.int64))
            estimates = moments.estimates()
        assert estimates is not None
        return estimates[0]

    def _over_time(self, numbers: Matrix) -> pd.DataFrame:
        times, paths, _, _ = self._courses()
        table = pd.DataFrame(numbers, pd.Index(times, name="t"), paths, copy=True)
        return table.drop(columns=list(self.modes), errors="ignore")

    def _courses(self) -> Courses:
        if self.courses is None:
            raise ModelError("no paths were kept. Give replicate the times, as t_eval=[...].")
        return self.courses

    def _values(self) -> Matrix:
        if (values := self._courses().values) is None:
            raise ModelError(
                "only mean_path and sd_path were kept: the values of each run would have passed "
                "max_record, or the file is of format version 1. Run the study with a higher "
                "max_record, fewer times, or record=[paths]."
            )
        return values

    def first_passage(self, event: str) -> pd.DataFrame:
        """By replication, `t`: when `event` first fired, in any instance that `[*]` names.

        Where it never did, `censored` is True and `t` is the end of the run. So the mean of `t` is
        only a lower bound if any run is censored; `survival` takes that into account.
        """
        columns = matching(event, self.firsts.columns, "event", self.name)
        first = self.firsts.loc[self.sound, columns].min(axis=1)
        return pd.DataFrame({"t": first.fillna(self.frame["t_end"]), "censored": first.isna()})

    def survival(self, event: str) -> pd.Series[float]:
        """By time, Kaplan and Meier's estimate of the chance that `event` has not yet fired."""
        return kaplan_meier(self.first_passage(event))["chance"].rename(event)

    def run(self, replication: int) -> Run:
        """One of the replications, run again and recorded in full."""
        if self.replay is None:
            raise ModelError(
                f"a loaded ensemble has no model. Use simulate(..., seed={self.seed}, "
                "replication=i)."
            )
        if replication not in range(len(self)):
            raise ModelError(
                f"the replications are numbered 0 to {len(self) - 1}, not {replication!r}."
            )
        return self.replay(int(replication))

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write every table to one `.npz` file, for `load`. The model, for `run`, is not kept."""
        from .files import save

        save(self, file)

    def plot(self, *paths: str, quantiles: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
        """Draw each mean over time, in a band of one standard deviation each way.

        With `quantiles`, such as `(0.05, 0.25, 0.75, 0.95)`, draw the median and their bands.

        Without `t_eval`, draw histograms of the final values instead: on `ax`, or else in a panel
        each, of which the first is returned.

        >>> import hybridagg as ha
        >>> counter = ha.Aggregate("counter")
        >>> n = counter.state("n", 0)
        >>> counter.at_rate(counter.parameter("rate", 2), jump={n: n + 1}, name="click")
        >>> ha.replicate(counter, 20, until=2, t_eval=[0, 1, 2]).plot("n").get_xlabel()
        't'
        """
        from .plots.bands import plot_bands
        from .plots.histograms import plot_histograms

        if self.courses is None and quantiles is None:
            return plot_histograms(self, listed(paths), ax)
        return plot_bands(self, listed(paths), quantiles, ax)

    def histogram(
        self, path: str, *, t: float | None = None, bins: Bins = None, ax: Axes | None = None
    ) -> Axes:
        """Draw how a column of `frame`, or of `at(t)`, is distributed. `bins` is as in NumPy.

        >>> import hybridagg as ha
        >>> counter = ha.Aggregate("counter")
        >>> n = counter.state("n", 0)
        >>> counter.at_rate(counter.parameter("rate", 2), jump={n: n + 1}, name="click")
        >>> ha.replicate(counter, 20, until=2).histogram("n").get_ylabel()
        'replications'
        """
        from .plots.histograms import plot_histogram

        return plot_histogram(self, path, t, bins, ax)

    def plot_survival(self, event: str, *, ax: Axes | None = None) -> Axes:
        """Draw `survival`, with its 95% band and a tick where runs were censored.

        >>> import hybridagg as ha
        >>> counter = ha.Aggregate("counter")
        >>> n = counter.state("n", 0)
        >>> counter.at_rate(counter.parameter("rate", 2), jump={n: n + 1}, name="click")
        >>> ha.replicate(counter, 20, until=2).plot_survival("click").get_ylabel()
        'P(no click by t)'
        """
        from .plots.bands import plot_survival

        return plot_survival(self, event, ax)

"""The results of replications, and of sweeps."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.recording import Flags, Matrix
from ..errors import ModelError, unknown
from .values import listed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from .run import Run

Bins = int | str | ArrayLike | None


def matching(path: str, columns: Iterable[Any], what: str, where: str) -> list[str]:
    """The columns that a path names, which with `[*]` may be several."""
    pattern = re.compile(re.escape(path).replace(r"\*", "[0-9]+"))
    found = [column for column in columns if pattern.fullmatch(column)]
    if not found:
        raise unknown(what, path, columns, repr(where))
    return found


class Moments:
    """Means and deviations over time. Runs are added one by one, so batches change no digit."""

    def __init__(self) -> None:
        self.count = 0
        self.sums: dict[str, Matrix] = {}
        """By path: the first run, the sum of the differences from it, and that of their squares."""

    def add(self, paths: dict[str, Matrix], kept: Flags) -> None:
        for path, values in paths.items():
            sums = self.sums.setdefault(path, np.zeros((3, values.shape[1])))
            if kept.any() and not self.count:
                sums[0] = values[kept][0]
            for power in (1, 2):
                terms = np.vstack([sums[power], (values[kept] - sums[0]) ** power])
                sums[power] = terms.cumsum(axis=0)[-1]
        self.count += int(kept.sum())

    def frames(self, times: list[float]) -> tuple[pd.DataFrame, pd.DataFrame] | None:
        import pandas as pd

        if not times:
            return None
        first, plain, squared = (
            pd.DataFrame(
                {path: sums[k] for path, sums in self.sums.items()}, pd.Index(times, name="t")
            )
            for k in range(3)
        )
        n, freedom = self.count or np.nan, self.count - 1 if self.count > 1 else np.nan
        return first + plain / n, ((squared - plain**2 / n).clip(lower=0) / freedom) ** 0.5


@dataclass(eq=False, repr=False)
class Ensemble:
    """Replications of one model.

    Attributes
    ----------
    frame : DataFrame
        A row for each: final states and measures by path, `t_end` and `status`. A row whose status
        is "failed" holds no values.
    failures : DataFrame
        For each of those: `replication`, `seed`, `time` and `cause`.
    seed : int
        Give it to `replicate` to repeat the study.
    """

    name: str
    seed: int
    frame: pd.DataFrame
    firsts: pd.DataFrame
    failures: pd.DataFrame
    paths: tuple[pd.DataFrame, pd.DataFrame] | None
    replay: Callable[[int], Run] | None

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        failed = f", {len(self.failures):,} failed" * bool(len(self.failures))
        return f"<Ensemble of {self.name!r}: {len(self):,} replications{failed}>"

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """By path: `mean`, `sd`, Student's interval for the mean (`low`, `high`), and `n`."""
        import pandas as pd
        from scipy.special import stdtrit

        if not 0 < confidence < 1:
            raise ModelError(f"confidence is between 0 and 1, such as 0.95, not {confidence!r}.")
        values = self.frame[self.frame["status"] != "failed"].select_dtypes("number")
        mean, sd, n = values.mean(), values.std(), values.count()
        reach = stdtrit(n - 1, (1 + confidence) / 2) * sd / np.sqrt(n)
        columns = {"mean": mean, "sd": sd, "low": mean - reach, "high": mean + reach, "n": n}
        return pd.DataFrame(columns).rename_axis("path")

    @property
    def mean_path(self) -> pd.DataFrame:
        """The mean of each state at the times `t_eval`."""
        return self._over_time()[0]

    @property
    def sd_path(self) -> pd.DataFrame:
        """Its standard deviation."""
        return self._over_time()[1]

    def _over_time(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if self.paths is None:
            raise ModelError("no paths were kept. Give replicate the times, as t_eval=[...].")
        return self.paths

    def first_passage(self, event: str) -> pd.DataFrame:
        """By replication, `t`: when `event` first fired, in any instance that `[*]` names.

        Where it never did, `censored` is True and `t` is the end of the run. So the mean of `t` is
        only a lower bound if any run is censored; `survival` takes that into account.
        """
        import pandas as pd

        columns = matching(event, self.firsts.columns, "event", self.name)
        kept = self.frame["status"] != "failed"
        first = self.firsts.loc[kept, columns].min(axis=1)
        return pd.DataFrame({"t": first.fillna(self.frame["t_end"]), "censored": first.isna()})

    def survival(self, event: str) -> pd.Series[float]:
        """By time, Kaplan and Meier's estimate of the chance that `event` has not yet fired."""
        import pandas as pd
        from scipy import stats

        passage = self.first_passage(event)
        curve = stats.ecdf(stats.CensoredData.right_censored(passage["t"], passage["censored"])).sf
        return pd.Series(curve.probabilities, pd.Index(curve.quantiles, name="t"), name=event)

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

    def plot(self, *paths: str, ax: Axes | None = None) -> Axes:
        """Draw each mean over time, in a band of one standard deviation each way.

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

        draw = plot_histograms if self.paths is None else plot_bands
        return draw(self, listed(paths), ax)

    def histogram(self, path: str, *, bins: Bins = None, ax: Axes | None = None) -> Axes:
        """Draw how a final state, a measure or `t_end` is distributed. `bins` is as in NumPy.

        >>> import hybridagg as ha
        >>> counter = ha.Aggregate("counter")
        >>> n = counter.state("n", 0)
        >>> counter.at_rate(counter.parameter("rate", 2), jump={n: n + 1}, name="click")
        >>> ha.replicate(counter, 20, until=2).histogram("n").get_ylabel()
        'replications'
        """
        from .plots.histograms import plot_histogram

        return plot_histogram(self, path, bins, ax)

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


class Sweep:
    """An ensemble for each point of a grid. `sweep[value]`, or `sweep[a, b]`, is one of them."""

    def __init__(
        self, varied: list[str], points: list[tuple[Any, ...]], ensembles: list[Ensemble]
    ) -> None:
        self.varied, self.points, self.ensembles = varied, points, ensembles
        self.seed = ensembles[0].seed

    def __repr__(self) -> str:
        runs = sum(map(len, self.ensembles))
        title = f"{self.ensembles[0].name!r} over {', '.join(self.varied)}"
        return f"<Sweep of {title}: {len(self.points):,} points, {runs:,} runs>"

    def __getitem__(self, point: object) -> Ensemble:
        key = point if isinstance(point, tuple) else (point,)
        if key not in self.points:
            raise ModelError(f"the sweep has no point {point!r}. See .points.")
        return self.ensembles[self.points.index(key)]

    def _stacked(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """With a column for each path that is varied. For a state it is called `initial <path>`."""
        import pandas as pd

        names = [
            f"initial {path}" if path in self.ensembles[0].frame else path for path in self.varied
        ]
        stacked = pd.concat(tables, ignore_index=True)
        for k, name in enumerate(names):
            stacked.insert(
                k,
                name,
                [
                    point[k]
                    for point, table in zip(self.points, tables, strict=True)
                    for _ in table.index
                ],
                allow_duplicates=True,
            )
        return stacked

    @functools.cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each run: its point, its `replication`, and the columns of `Ensemble.frame`."""
        return self._stacked([each.frame.reset_index() for each in self.ensembles])

    @property
    def failures(self) -> pd.DataFrame:
        return self._stacked([each.failures for each in self.ensembles])

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """As `Ensemble.summary`, indexed by path and then by point: `summary().loc["till.L"]`."""
        stacked = self._stacked([each.summary(confidence).reset_index() for each in self.ensembles])
        return stacked.set_index(["path", *stacked.columns[: len(self.varied)]]).sort_index(
            level=0, sort_remaining=False, kind="stable"
        )

    def save(self, file: str | os.PathLike[str]) -> None:
        """Write the points and their ensembles to one `.npz` file, for `load`."""
        from .files import save

        save(self, file)

    def plot(
        self, path: str, *, x: str | None = None, confidence: float = 0.95, ax: Axes | None = None
    ) -> Axes:
        """Draw the mean of `path`, with its interval, against the varied path `x`.

        By default that is the first. The others make a family of curves.

        >>> import hybridagg as ha
        >>> counter = ha.Aggregate("counter")
        >>> n = counter.state("n", 0)
        >>> counter.at_rate(counter.parameter("rate", 2), jump={n: n + 1}, name="click")
        >>> ha.sweep(counter, {"rate": [1, 2, 3]}, until=2, n=10).plot("n").get_xlabel()
        'rate'
        """
        from .plots.sweeps import plot_sweep

        return plot_sweep(self, path, self.varied[0] if x is None else x, confidence, ax)

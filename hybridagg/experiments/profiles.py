"""The profile likelihood of one fitted value: the best that the others can do as it is moved."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..engine.recording import Vector
from ..errors import ModelError
from ..lazy import pd
from ..results.estimates import check_confidence
from .misfit import Misfit
from .search import Squares

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRIDE = 0.4
"""Between points, in the root of twice the loss of log-likelihood, which counts standard errors."""
FAR = 1e4
"""A value that can go so many times its size, or so near to its bound, is not limited that way."""
MOST_POINTS = 30


@dataclass(frozen=True, repr=False)
class Profile:
    """`low` and `high` are the interval. Where the data set no limit, it is the bound, if any."""

    path: str
    low: float
    high: float
    frame: pd.DataFrame
    """By the value: `log_likelihood`, and the other values that go with it."""
    threshold: float
    """The log-likelihood at the ends of the interval."""
    confidence: float
    """The level of the interval."""

    def __repr__(self) -> str:
        return f"<Profile of {self.path}: from {self.low:.6g} to {self.high:.6g}>"

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the log-likelihood against the value, with the interval."""
        from ..results.plots.fits import plot_profile

        limits = self.low, self.high
        return plot_profile(
            self.frame["log_likelihood"], limits, self.threshold, self.confidence, ax
        )


class Profiler:
    def __init__(self, misfit: Misfit, best: Vector, place: int, confidence: float) -> None:
        from scipy.special import ndtri, stdtrit

        check_confidence(confidence)
        self.misfit, self.best, self.place, self.confidence = misfit, best, place, confidence
        n, level = len(misfit.observed), (1 + confidence) / 2
        if not misfit.has_sigma and n == len(best):
            raise ModelError("the values can match every observation. Give sigma, or more data.")
        self.critical = float(ndtri(level))
        if not misfit.has_sigma:  # as in the F test, which is exact for a linear model
            freedom = n - len(best)
            self.critical = math.sqrt(n * math.log1p(stdtrit(freedom, level) ** 2 / freedom))
        self.peak = misfit.log_likelihood(best)
        self.points = {float(best[place]): (self.peak, best)}

    def profile(self, names: list[str], standard_error: float) -> Profile:
        path, size = names[self.place], abs(self.best[self.place]) or 1.0
        step = STRIDE * min(standard_error, size) if standard_error > 0 else STRIDE * size
        low, high = (
            self._limit(way * step, bounds[self.place], FAR * max(size, step))
            for way, bounds in zip((-1, 1), self.misfit.limits, strict=True)
        )
        rows = [[height, *values] for _, (height, values) in sorted(self.points.items())]
        frame = pd.DataFrame(rows, columns=["log_likelihood", *names]).set_index(path)
        if frame["log_likelihood"].max() > self.peak + 0.01:
            warnings.warn(
                f"the profile has found a better fit, at {path} = "
                f"{frame['log_likelihood'].idxmax():g}. Fit again from that row of its frame.",
                stacklevel=3,
            )
        return Profile(path, low, high, frame, self.peak - self.critical**2 / 2, self.confidence)

    def _limit(self, step: float, bound: float, reach: float) -> float:
        """Walk a little past the end of the interval, and then find that end."""
        from scipy.optimize import brentq

        start = value = float(self.best[self.place])
        root, limit = 0.0, None
        for _ in range(MOST_POINTS):
            gap = abs(bound - value)
            if abs(value - start) > reach or gap * FAR <= abs(bound - start) < math.inf:
                break
            step = math.copysign(min(abs(step), 0.9 * gap), step)
            if math.isnan(further := self._root(value + step, value)):
                step /= 2
                continue
            if further > self.critical and limit is None:
                limit = brentq(
                    lambda x, near=value: np.nan_to_num(self._root(x, near)) - self.critical,
                    value,
                    value + step,
                    xtol=1e-4 * abs(step),
                )
            if further > self.critical + STRIDE:
                break
            value, growth = value + step, STRIDE / max(further - root, STRIDE / 3)
            step, root = step * max(growth, 0.5), further
        return float(bound if limit is None else limit)

    def _root(self, value: float, near: float) -> float:
        """The others start from where they are at `near`. NaN if the model cannot be run."""
        if value not in self.points:
            misfit, start = self.misfit, self.points[near][1]
            free = np.arange(len(start)) != self.place

            def whole(others: Vector) -> Vector:
                return np.insert(others, self.place, value)

            if not np.isfinite(misfit.residuals(whole(start[free]))).all():
                return math.nan
            squares = Squares(
                lambda others: misfit.residuals(whole(others)),
                lambda others: misfit.jacobian(whole(others))[:, free],
                *(each[free] for each in misfit.limits),
            )
            found = whole(squares.minimise(start[free])[0])
            self.points[value] = misfit.log_likelihood(found), found
        return math.sqrt(2 * max(self.peak - self.points[value][0], 0.0))

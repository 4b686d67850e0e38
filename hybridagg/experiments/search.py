"""SciPy's least squares, free of the units of the values and of the residuals.

Its stopping test adds up steps of all values, and it keeps 1e-10 clear of a bound. So it is given
each value in a unit of its own, and is started again in new units until it has nothing to gain.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..engine.recording import Matrix, Vector

MOST_SEARCHES = 8
"""Each can change a value by ten orders of magnitude or more."""
SLIGHT = 1e-8
"""A change in a value, or in the sum of squares, that the error of a run could explain."""
FLAT = 1e-4
"""A value that changes the residuals by a smaller share is on a plateau."""
RUNGS = 2.0 ** np.array([-16, -12, -8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 10])
"""Multiples of such a value, of either sign, among which the edge of its plateau is sought."""
HALVINGS = 12
"""Of the gap between two of them, once the edge is known to lie there."""


class Squares(NamedTuple):
    """A sum of squares to minimise. A residual that is not finite makes the search step back."""

    residuals: Callable[[Vector], Vector]
    jacobian: Callable[[Vector], Matrix]
    lows: Vector
    highs: Vector

    def minimise_past_plateaus(self, guess: Vector) -> tuple[Vector, bool]:
        """As `minimise`. A value without a slope may still have an effect further off."""
        guess = self._off_plateaus(guess)
        for _ in range(MOST_SEARCHES):
            best, settled = self.minimise(guess)
            if (guess := self._off_plateaus(best)) is best:
                return best, settled
        return best, False

    def _off_plateaus(self, point: Vector) -> Vector:
        """A better point, or else the same."""
        sizes = np.where(point, abs(point), 1.0)
        effects = np.linalg.norm(self.jacobian(point), axis=0) * sizes
        for k in np.flatnonzero(effects < FLAT * np.linalg.norm(self.residuals(point))).tolist():
            for way, bound in ((-1, self.lows[k]), (1, self.highs[k])):
                limit = way * (point[k] + (bound - point[k]) * (1 - RUNGS[0]))
                rungs = np.unique(np.minimum(sizes[k] * np.append(-RUNGS, RUNGS), limit))
                point = self._past_edge(point, k, way * rungs[rungs > way * point[k]])
        return point

    def _past_edge(self, start: Vector, k: int, rungs: Vector) -> Vector:
        """Walk along one value until the residuals change, and then close in on where they do."""
        level, point, ahead = self.residuals(start), start.copy(), iter(rungs)
        inner, outer, size = start[k], None, np.linalg.norm(level)
        for _ in range(len(rungs) + HALVINGS):
            point[k] = next(ahead, inner) if outer is None else (inner + outer) / 2
            if point[k] == inner:
                break
            residuals = self.residuals(point)
            if np.linalg.norm(residuals) < (1 - FLAT) * size:
                return point
            if np.linalg.norm(residuals - level) <= FLAT * size:
                inner = point[k]
            else:
                outer = point[k]
        return start

    def minimise(self, guess: Vector) -> tuple[Vector, bool]:
        """The best values found, and whether the search settled there."""
        best = guess
        for search in range(MOST_SEARCHES):
            residuals, jacobian = self.residuals(best), self.jacobian(best)
            before, pulls = float(residuals @ residuals), -residuals @ jacobian
            # Newton's step for each value, if it alone could move.
            steps = np.nan_to_num(pulls / (jacobian**2).sum(axis=0), posinf=0, neginf=0)
            allowed = np.clip(steps, self.lows - best, self.highs - best)
            gains = (allowed * pulls > SLIGHT * before) & (abs(allowed) > SLIGHT * abs(best))
            if not (gains if search else pulls).any():
                return best, True
            # Far from the answer such a step can be wild, so the guess is trusted first.
            units = np.where((best == 0) | (search > 0), np.maximum(abs(best), abs(steps)), best)
            best, settled = self._search(best, np.where(units == 0, 1.0, abs(units)), before**0.5)
            stuck = search and (self.residuals(best) ** 2).sum() > 0.99 * before
            if stuck or not settled:
                return best, settled
        return best, False

    def _search(self, start: Vector, units: Vector, size: float) -> tuple[Vector, bool]:
        """Every value starts at 1, since SciPy sizes its first step by the start."""
        from scipy.optimize import least_squares

        def values(z: Vector) -> Vector:
            return np.clip(start + (z - 1) * units, self.lows, self.highs)

        def residuals(z: Vector) -> Vector:
            return self.residuals(values(z)) / size

        def jacobian(z: Vector) -> Matrix:
            return self.jacobian(values(z)) * units / size

        def stop_if_flat(z: Vector) -> None:
            """With no slope at all, SciPy's next step would be 0 / 0."""
            if not (residuals(z) @ jacobian(z)).any():
                raise StopIteration

        limits = 1 + (self.lows - start) / units, 1 + (self.highs - start) / units
        tests: dict[str, Any] = {"xtol": 1e-10, "ftol": 1e-12, "gtol": None, "x_scale": "jac"}
        found = least_squares(
            residuals, np.ones(len(start)), jacobian, limits, callback=stop_if_flat, **tests
        )
        return values(found.x), found.status != 0

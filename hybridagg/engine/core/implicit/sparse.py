"""LU factors of λ - hJ, for all eigenvalues λ of the method at once, in a pattern that is fixed.

The pivots are the diagonal. A shorter step brings the matrix nearer to λ, which needs no others, so
a step whose pivots are lost in rounding is refused.
"""

from __future__ import annotations

import numpy as np

from ....hardware import LANES, Lanes, spread
from .records import Collocation
from .tableau import EIGENVALUES, REAL

FUSING = True

LOST = 1e-13
"""A pivot that has cancelled to this share of its terms has only a few digits left."""
LARGEST = 1e150
"""The square of a larger one would overflow, and then its state would never move."""

_REALS, _IMAGINARIES, _SWAPPED = np.arange(LANES) & ~1, np.arange(LANES) | 1, np.arange(LANES) ^ 1
_ONE, _CONJUGATE = np.tile([1.0, 0.0], LANES // 2), np.tile([1.0, -1.0], LANES // 2)


def _times(x: Lanes, y: Lanes) -> Lanes:
    return x[_REALS] * y - x[_IMAGINARIES] * _CONJUGATE * y[_SWAPPED]


def _less_product(total: Lanes, x: Lanes, y: Lanes) -> Lanes:
    return total - x[_REALS] * y + x[_IMAGINARIES] * _CONJUGATE * y[_SWAPPED]


def factor(work: Collocation, n: int, jacobian: list[float], step: float) -> bool:
    """Row by row, in `unknowns`. The diagonal gets the inverse of each pivot."""
    factors, row, columns = work.factors, work.unknowns, work.columns
    for turn in range(n):
        i = work.order[turn]
        first, diagonal, end = work.starts[i], work.diagonals[i], work.starts[i + 1]
        for e in range(first, end):
            row[columns[e]] = spread(-step * jacobian[work.sources[e]]) * _ONE
        row[i] = row[i] + EIGENVALUES
        bulk = abs(step * jacobian[i])
        for e in range(first, diagonal):
            k = columns[e]
            ratio = factors[e] = _times(factors[work.diagonals[k]], row[k])
            for f in range(work.diagonals[k] + 1, work.starts[k + 1]):
                row[columns[f]] = _less_product(row[columns[f]], ratio, factors[f])
            bulk = max(bulk, abs(row[i][REAL]))
        pivot = row[i]
        if not LOST * bulk < abs(pivot[REAL]) < LARGEST:
            return False
        square = pivot * pivot
        factors[diagonal] = pivot * _CONJUGATE / (square + square[_SWAPPED])
        for e in range(diagonal + 1, end):
            factors[e] = row[columns[e]]
    return True


def solve(work: Collocation, n: int) -> None:
    """Replace `unknowns` by the solution."""
    factors, x, columns = work.factors, work.unknowns, work.columns
    for turn in range(n):
        i = work.order[turn]
        total = x[i]
        for e in range(work.starts[i], work.diagonals[i]):
            total = _less_product(total, factors[e], x[columns[e]])
        x[i] = total
    for turn in range(n - 1, -1, -1):
        i = work.order[turn]
        total = x[i]
        for e in range(work.diagonals[i] + 1, work.starts[i + 1]):
            total = _less_product(total, factors[e], x[columns[e]])
        x[i] = _times(factors[work.diagonals[i]], total)

"""The linear algebra of SciPy's Radau, by LAPACK directly, and as a band where the flow has one.

Its own spends several times the arithmetic on checks and on building sparse matrices.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from scipy.linalg import lapack

from ..recording import Matrix, Vector

WIDEST = 40
"""Diagonals on each side. With more, sparse factors are quicker."""
UNLIKE = 1e-20
"""Among states so unlike in size, a pivot could bring the rounding of one into another."""


class Band:
    """A Jacobian's pattern with the states so ordered that it lies near the diagonal."""

    def __init__(self, rows: list[int], columns: list[int], n: int) -> None:
        pattern = scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (n, n))
        self.order = scipy.sparse.csgraph.reverse_cuthill_mckee(pattern).astype(np.intp)
        self.turns = np.argsort(self.order)
        offsets = self.turns[rows] - self.turns[columns]
        self.width = int(abs(offsets).max(initial=0))
        self.is_narrow = self.width <= min(WIDEST, n // 4)
        self._places = 2 * self.width + offsets, self.turns[columns]

    def matrix(self, entries: Vector, diagonal: float = 0.0) -> Matrix:
        """As LAPACK stores a band, with room for what pivoting fills in."""
        band = np.zeros((3 * self.width + 1, len(self.order)), order="F")
        band[self._places] = entries
        band[2 * self.width] += diagonal
        return band

    def by_row(self, values: Vector) -> Matrix:
        """At each place of such a band, the value for its row."""
        padded = np.pad(values[self.order], (2 * self.width, self.width))
        return np.lib.stride_tricks.sliding_window_view(padded, len(values))


class Factors:
    """The LU factors of a real or complex matrix, which is dense, sparse, or stored for `band`.

    With `weights`, each row is multiplied by its own before the pivots are chosen.
    """

    def __init__(self, matrix: Any, band: Band | None, weights: Vector | None = None) -> None:
        self.matrix, self.band, self.is_real = matrix, band, matrix.dtype == float
        self.weights, self._sparse = weights, None
        if weights is not None and band:
            matrix = matrix * band.by_row(weights)
        elif weights is not None:
            matrix = scipy.sparse.diags(weights, format="csc") @ matrix
        if band:
            factor = lapack.dgbtrf if self.is_real else lapack.zgbtrf
            self._lu, self._pivots, _ = factor(matrix, band.width, band.width)
        elif isinstance(matrix, np.ndarray):
            self._lu, self._pivots, _ = (lapack.dgetrf if self.is_real else lapack.zgetrf)(matrix)
        else:
            self._sparse = scipy.sparse.linalg.splu(matrix)

    def __reduce__(self) -> tuple[object, ...]:
        """SuperLU's cannot be pickled, so a copy factors the matrix again."""
        return Factors, (self.matrix, self.band, self.weights)

    def solve(self, side: Any) -> Any:
        side = side if self.weights is None else self.weights * side
        if self._sparse:
            return self._sparse.solve(side)
        if band := self.band:
            solve = lapack.dgbtrs if self.is_real else lapack.zgbtrs
            found, _ = solve(self._lu, band.width, band.width, side.take(band.order), self._pivots)
            return found.take(band.turns)
        return (lapack.dgetrs if self.is_real else lapack.zgetrs)(self._lu, self._pivots, side)[0]

    def is_positive(self) -> bool:
        """Whether the determinant is."""
        if lu := self._sparse:
            pivots, swaps = lu.U.diagonal(), _swaps(lu.perm_r) + _swaps(lu.perm_c)
        else:
            pivots = self._lu[2 * self.band.width] if self.band else self._lu.diagonal()
            swaps = int(np.count_nonzero(self._pivots != np.arange(len(pivots))))
        return bool(pivots.all()) and (swaps + np.count_nonzero(pivots < 0.0)) % 2 == 0


def _swaps(permutation: Any) -> int:
    """A cycle takes one fewer than its length."""
    n = len(permutation)
    graph = scipy.sparse.csr_matrix((np.ones(n), permutation, np.arange(n + 1)))
    return n - scipy.sparse.csgraph.connected_components(graph)[0]


class Algebra:
    """For one flow. It keeps the last real factors, which also tell the error inside a step."""

    def __init__(self, system: Any, sparse: bool) -> None:
        self.system, self.sparse, self.band = system, sparse, system.band()
        self.real: Factors | None = None
        self.errors: Vector | None = None
        """What each state is allowed."""
        self.noise: Vector | None = None
        """If set, smaller corrections are dropped. SciPy takes Newton's method to have failed if
        one is no smaller than the last, even where both are rounding."""

    def identity(self) -> Any:
        n = max(self.system.n, 1)
        if self.band:
            return self.band.matrix(np.zeros(1), 1.0)
        return scipy.sparse.eye(n, format="csc") if self.sparse else np.eye(n)

    def jacobian(self, time: float, y: Vector, _: object = None) -> Any:
        if self.band:
            return self.band.matrix(self.system.entries(time, y))
        return self.system.jacobian(time, y, self.sparse)

    def factor(self, matrix: Any) -> Factors:
        errors, weights = self.errors, None
        if errors is not None and errors.min() < UNLIKE * errors.max():
            weights = np.exp2(np.minimum(np.log2(errors.max()) - np.log2(errors), 400.0).round())
        factors = Factors(matrix, self.band, weights)
        self.real = factors if factors.is_real else self.real
        return factors

    def solve(self, factors: Factors, side: Any) -> Any:
        found = factors.solve(side)
        return found if self.noise is None else np.where(abs(found) < self.noise, 0.0, found)

"""Vector states and parameters: SymPy's matrices, which SciPy's sparse ones can multiply."""

from __future__ import annotations

import sys
from typing import Any, NoReturn

import numpy as np
import sympy

from ..errors import ModelError

BY_ELEMENT = (
    "A vector follows the rules of matrices. For a formula of each element, write "
    "u.applyfunc(lambda x: x * (1 - x)) or u.applyfunc(sympy.exp), and for two vectors "
    "u.multiply_elementwise(v)."
)


def _is_sparse(value: object) -> bool:
    return type(value).__module__.startswith("scipy.sparse")


def _product(sparse: Any, dense: sympy.MatrixBase) -> ModelMatrix:
    """At a cost that follows the entries of `sparse`."""
    rows, given = sparse.reshape(-1, sparse.shape[-1]).tocsr(), dense.tolist()
    if rows.shape[1] != dense.rows:
        raise ModelError(f"a matrix of shape {sparse.shape} cannot multiply {dense.rows} rows.")
    entries = list(zip(map(sympy.sympify, (rows.data + 0).tolist()), rows.indices, strict=True))
    return ModelMatrix(
        [
            [
                sympy.Add(*(x * given[j][k] for x, j in entries[first:end]))
                for k in range(dense.cols)
            ]
            for first, end in zip(rows.indptr[:-1], rows.indptr[1:], strict=True)
        ]
    )


class ModelMatrix(sympy.ImmutableMatrix):
    """Where an operation would be by element in NumPy, its error says what to write."""

    _class_priority = sympy.ImmutableMatrix._class_priority + 0.5

    def __array__(self, dtype: Any = object, copy: bool | None = None) -> Any:
        # A sparse matrix leaves a product to its other factor only if NumPy finds no array in that.
        if sys._getframe(1).f_globals.get("__name__", "").startswith("scipy.sparse"):
            return np.empty((), object)
        return super().__array__(dtype, copy)

    def _refuse(self, what: str) -> NoReturn:
        raise ModelError(f"{what} has no meaning for the shape {self.shape}. {BY_ELEMENT}")

    def _check_sum(self, other: object) -> None:
        if np.isscalar(other) or (isinstance(other, sympy.Expr) and not other.is_Matrix):
            self._refuse(f"a sum with the single value {other!s}")

    def __add__(self, other: Any) -> Any:
        self._check_sum(other)
        return super().__add__(other)

    def __mul__(self, other: Any) -> Any:
        if _is_sparse(other):
            return _product(other.T, self.T).T
        if getattr(other, "shape", None) == self.shape and not self.is_square:
            self._refuse("a product of two vectors")
        return super().__mul__(other)

    def __matmul__(self, other: Any) -> Any:
        return self * other if _is_sparse(other) else super().__matmul__(other)

    def __rmul__(self, other: Any) -> Any:
        return _product(other, self) if _is_sparse(other) else super().__rmul__(other)

    def __rmatmul__(self, other: Any) -> Any:
        return _product(other, self) if _is_sparse(other) else super().__rmatmul__(other)

    def __pow__(self, power: Any) -> Any:
        return super().__pow__(power) if self.is_square else self._refuse("a power")

    def __rtruediv__(self, other: Any) -> Any:
        return other * self**-1 if self.is_square else self._refuse("a division by it")

    def exp(self) -> Any:
        return super().exp() if self.is_square else self._refuse("exp")

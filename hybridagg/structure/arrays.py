"""The arrays in which a model's structure is held, and the joins that NumPy lacks."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def enumerated(counts: Indices) -> tuple[Indices, Indices]:
    """(i, j) for every j below counts[i]."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def matches(keys: Indices, table: Indices) -> tuple[Indices, Indices]:
    """Every pair of positions at which `keys` and `table` hold the same number."""
    order = np.argsort(table, kind="stable")
    first, end = table[order].searchsorted(keys, "left"), table[order].searchsorted(keys, "right")
    left, places = enumerated(end - first)
    return left, order[first[left] + places]


def shifted(numbers: Indices, offsets: Indices) -> Indices:
    """All the numbers past the first offset, then past the second, and so on."""
    return np.add.outer(offsets, numbers).ravel()

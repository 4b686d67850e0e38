"""The coupling R with the levels taken out: from where a signal starts to each port it passes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from .flatten import Flat
from .levels import Indices


class Routes(NamedTuple):
    origins: Indices
    """An output of an aggregate, or an input of the whole model."""
    targets: Indices


def matches(keys: Indices, table: Indices) -> tuple[Indices, Indices]:
    """Every pair of positions at which `keys` and `table` hold the same number."""
    order = np.argsort(table, kind="stable")
    first, end = (np.searchsorted(table[order], keys, side) for side in ("left", "right"))
    left = np.repeat(np.arange(len(keys)), end - first)
    return left, order[np.arange(len(left)) - (np.cumsum(end - first) - end)[left]]


def trace_routes(flat: Flat, is_origin: NDArray[np.bool_]) -> Routes:
    if flat.level.is_leaf:
        return Routes(flat.level.entries(), flat.level.entries())
    starting = is_origin[flat.sources]
    onward = Routes(flat.sources[~starting], flat.targets[~starting])
    legs = [Routes(flat.sources[starting], flat.targets[starting])]
    while len(legs[-1].origins):
        before, after = matches(legs[-1].targets, onward.origins)
        legs.append(Routes(legs[-1].origins[before], onward.targets[after]))
        if len(legs) > len(onward.origins) + 2:
            raise ModelError(
                f"signals would circle for ever through {flat.level.port_path(legs[-2].targets[0])!r}"
                ", by channels that pass no aggregate. Remove one of them."
            )
    return Routes(*map(np.concatenate, zip(*legs, strict=True)))

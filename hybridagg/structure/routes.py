"""The coupling R with the levels taken out: from where a signal starts to each port it passes."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError
from ..model.contacts import WEIGHT
from .arrays import matches
from .levels import Indices, Level

Numbers = NDArray[np.float64]


class Routes(NamedTuple):
    """Channels, or chains of them."""

    origins: Indices
    targets: Indices
    delays: Numbers
    attached: dict[str, Numbers]
    """By field. NaN where a route does not attach it."""

    @classmethod
    def joined(cls, parts: list[Routes]) -> Routes:
        empty = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), {})
        origins, targets, delays = (
            np.concatenate([part[k] for part in [empty, *parts]]) for k in range(3)
        )
        names = sorted({name for part in parts for name in part.attached})
        attached = {name: np.concatenate([part.field(name) for part in parts]) for name in names}
        return cls(origins, targets, delays, attached)

    @classmethod
    def in_place(cls, ports: Indices) -> Routes:
        """From each port to itself."""
        return cls(ports, ports, np.zeros(len(ports)), {})

    def field(self, name: str) -> Numbers:
        return self.attached.get(name, np.broadcast_to(np.nan, self.delays.shape))

    @property
    def weights(self) -> Numbers:
        return np.nan_to_num(self.field(WEIGHT), nan=1.0)

    def taken(self, rows: Indices | NDArray[np.bool_]) -> Routes:
        attached = {name: values[rows] for name, values in self.attached.items()}
        return Routes(self.origins[rows], self.targets[rows], self.delays[rows], attached)

    def delivery_order(self) -> Indices:
        """By receiver, input and sender, since ports are numbered by path."""
        ties = (*reversed(self.attached.values()), self.delays)
        return np.lexsort((*ties, self.origins, self.targets))

    def followed_by(self, onward: Routes) -> Routes:
        before, after = matches(self.targets, onward.origins)
        first, second = self.taken(before), onward.taken(after)
        attached = {
            name: np.where(np.isnan(values), first.field(name), values)
            for name, values in second.attached.items()
        }
        if WEIGHT in attached:
            attached[WEIGHT] *= np.where(np.isnan(second.field(WEIGHT)), 1.0, first.weights)
        delays = _sums(first.delays, second.delays)
        return Routes(first.origins, second.targets, delays, first.attached | attached)


def _sums(first: Numbers, second: Numbers) -> Numbers:
    """Delays add as the fractions that they stand for: 0.1 and then 0.2 is 0.3."""
    sums, both = first + second, (first > 0) & (second > 0)
    pairs, pair_of = np.unique(first[both] + 1j * second[both], return_inverse=True)
    exact = [float(as_fraction(pair.real) + as_fraction(pair.imag)) for pair in pairs.tolist()]
    sums[both] = np.array(exact)[pair_of]
    return sums


def as_fraction(value: float) -> Fraction:
    """The simple fraction, or else the decimal, that a float stands for."""
    simple = Fraction(value).limit_denominator(10**6)
    return simple if float(simple) == value else Fraction(repr(value))


def trace_routes(level: Level, channels: Routes, is_origin: NDArray[np.bool_]) -> Routes:
    """An origin is an output of an aggregate, or an input of the whole model."""
    if level.is_leaf:
        return Routes.in_place(level.entries())
    starting = is_origin[channels.origins]
    onward, legs = channels.taken(~starting), [channels.taken(starting)]
    while len(legs[-1].origins) and len(onward.origins):
        if len(legs) > len(onward.origins) + 1:
            raise ModelError(
                f"signals would circle for ever through {level.port_path(legs[-1].targets[0])!r}, "
                "by channels that pass no aggregate. Remove one of them."
            )
        legs.append(legs[-1].followed_by(onward))
    return Routes.joined(legs)

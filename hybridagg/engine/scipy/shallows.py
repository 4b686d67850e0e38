"""Shallow levels, integrated by their outflows, which a solver can follow all the way to 0.

Below its depth, a level gives way to what its root lets out in an instant. That stand-in obeys the
level's own rate, which is linear in it, and gives the level back exactly. The only error is that
it takes an instant to settle, where the level would take less.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.integrate import DenseOutput

from ...program.algebra.wide import Wide
from ..core.clock import EPSILON
from ..core.records import Guard
from ..recording import Matrix, Vector
from .levels import Shallows
from .pieces import NODES, TO_CHEBYSHEV, TO_POWERS, Piece, fit_piece
from .solvers import Stall
from .system import OdeSystem, Result

COARSE = 1e-6
"""The error that a stand-in is allowed, as a share of itself."""
FINEST = 1e-24
"""Below this share of its depth it is noise, since its level may be too small for a float."""
PLAY = 30.0
"""It has passed 0 only when it is so many of those errors beyond."""


class Overdrawn(Stall):
    """More is taken from a level than it holds, and its root has no value then."""


class ShallowSystem(OdeSystem):
    def __init__(self, plain: OdeSystem, shallows: Shallows) -> None:
        vars(self).update(vars(plain), is_native=False)
        self.states, self.depths, self.powers, self.instant = shallows
        self._own_guards: dict[int, tuple[int, float]] = {}
        """As `_guards_of_levels`, for the piece that is being made."""
        start = plain.state()
        shares = np.maximum(start[self.states] / self.depths, 0.0)
        start[self.states] = self.depths * np.where(shares < 1.0, shares**self.powers, shares)
        self._start = start.tolist()
        start[self.states] = 0.0
        rows, columns = self.code.places
        is_passing = np.isin(columns, self.states) & (rows != columns)
        gains = self.instant * abs(self._entries(0.0, start))
        self._passes = rows[is_passing], columns[is_passing], gains[is_passing]
        self._set_floor(0.0, self.state())

    def is_like(self, other: OdeSystem) -> bool:
        if not (isinstance(other, ShallowSystem) and other.states == self.states):
            return False
        return bool(abs(np.log10(other.depths / self.depths)).max() < 3.0)

    def _shares(self, y: Vector) -> Vector:
        return y[self.states] / self.depths

    def _with_shares(self, y: Vector, shares: Vector) -> Vector:
        changed = y.copy()
        changed[self.states] = shares * self.depths
        return changed

    def _true(self, y: Vector) -> Vector:
        return self._with_shares(y, _levels(self._shares(y), self.powers))

    def _at(
        self, function: Callable[..., Result], time: float, y: Vector, *more: Guard
    ) -> Result | None:
        return super()._at(function, time, self._true(y), *more)

    def _wide_rates(self, time: float, y: Vector) -> list[Wide]:
        return super()._wide_rates(time, self._true(y))

    def _deep(self, y: Vector) -> Vector:
        """Derivatives see a level no shallower than its depth, and so settle in an instant too."""
        return self._with_shares(y, np.maximum(self._shares(y), 1.0))

    def rates(self, time: float, y: Vector) -> list[float]:
        """Past 0 an outflow runs backwards, so that Newton's method meets no kink there."""
        rates, shares = np.array(super().rates(time, y)), self._shares(y)
        if shares.min() < 0.0:
            rates += rates - super().rates(time, self._with_shares(y, abs(shares)))
        if steep := self.code.root_slopes:
            rates[steep] = np.array(super().rates(time, self._deep(y)))[steep]
        return rates.tolist()

    def rate_sizes(self, time: float, y: Vector) -> Vector:
        sizes = super().rate_sizes(time, y)
        if steep := self.code.root_slopes:
            sizes[steep] = super().rate_sizes(time, self._deep(y))[steep]
        return sizes

    def _entries(self, time: float, y: Vector) -> Vector:
        shares, slopes = np.maximum(abs(self._shares(y)), COARSE), np.ones(len(y))
        is_shallow, (rows, columns) = shares < 1.0, self.code.places
        slopes[self.states] = np.where(
            is_shallow, _levels(shares, self.powers) / (shares * self.powers), 1.0
        )
        entries = super()._entries(time, self._with_shares(y, shares)) * slopes[columns]
        if steep := self.code.root_slopes:
            slopes[self.states] = ~is_shallow
            deep = super()._entries(time, self._deep(y)) * slopes[columns]
            entries = np.where(np.isin(rows, steep), deep, entries)
        return entries

    def _set_floor(self, time: float, y: Vector) -> None:
        """An error in a stand-in is one in its outflow, and so reaches the states that it feeds."""
        errors, (rows, columns, gains) = np.zeros((len(y), 2)), self._passes
        rounding = 10.0 * EPSILON * self.instant * self.rate_sizes(time, y)
        errors[self.states, 0] = rounding[self.states] + FINEST * abs(self.depths)
        errors[self.states, 1] = COARSE * abs(self.depths) * np.minimum(abs(self._shares(y)), 1.0)
        for _ in self.states:
            np.maximum.at(errors, rows, gains[:, None] * errors[columns])
        self.noise, floor = errors[:, 0], errors.sum(axis=1)
        # The step that has just been taken had the last floor.
        self._play = PLAY * np.maximum(floor, self.floor)[self.states] / abs(self.depths)
        self.floor = floor

    def unresolved(self, levels: Vector) -> list[int]:
        """Those of these true levels that cannot be told from 0."""
        is_faint = abs(self._shares(levels)) <= self._play ** (1.0 / self.powers)
        return [i for i, is_so in zip(self.states, is_faint, strict=True) if is_so]

    def _guards_of_levels(
        self, time: float, y: Vector, guards: list[Guard]
    ) -> dict[int, tuple[int, float]]:
        """Of each guard that is 0 just where a level is, which that is, and the guard's sign."""
        empty, deep = (
            super(ShallowSystem, self).curves(time, self._with_shares(y, np.array(share)), guards)
            for share in (0.0, 1.0)
        )
        return {
            k: (self.states.index(read[0]), np.sign(deep[k]))
            for k, read in enumerate(self.code.guard_reads)
            if len(read) == 1 and read[0] in self.states
            if empty and deep and empty[k] == 0.0 != deep[k]
        }

    def curves(self, time: float, y: Vector, guards: list[Guard]) -> list[float] | None:
        """Without those that `piece` takes from the stand-ins."""
        curves = super().curves(time, y, guards)
        return curves and [0.0 if k in self._own_guards else x for k, x in enumerate(curves)]

    def piece(
        self, dense: DenseOutput, time: float, length: float, guards: list[Guard], rtol: float
    ) -> Piece | None:
        """As `fit_piece`. The guard of a level has its root only when that is clearly past 0."""
        start = dense(time)
        own = self._own_guards = self._guards_of_levels(time, start, guards)
        if any(guards[k].on_boundary and guards[k].side for k in own):
            length = min(length, self.instant)  # it is held still until the loop has moved on
        if time == dense.t_min:
            self._set_floor(dense.t_max, dense(dense.t_max))
        play = self._play
        # With no guard to end the piece there, a level that passes 0 has left the flow's domain.
        lowest = -play
        lowest[[level for k, (level, sign) in own.items() if guards[k].side == sign]] = -np.inf
        if (is_past := self._shares(start) < lowest).any():
            feeds = np.array(self.rates(time, self._with_shares(start, np.array(0.0))))
            if (self._shares(feeds)[is_past] <= 0.0).any():
                raise Overdrawn(self)
            lowest[is_past] = -np.inf  # one that is fed got there by the error of the step
        while (self._at_nodes(dense, time, length).min(axis=1) < 2.0 * lowest).any():
            length /= 2.0
        if not (piece := fit_piece(self, dense, time, length, guards, rtol)):
            return None
        shares = self._at_nodes(dense, time, piece.length)
        for k, (level, sign) in own.items():
            guard, row, end = guards[k], piece.powers[self.n + k], shares[level, -1]
            piece.sizes[k] = abs(shares[level, 0]) + play[level]
            if not guard.side:
                row[1] = sign * end if abs(end) > play[level] else 0.0
            elif not guard.on_boundary:
                row[:] = sign * piece.powers[self.states[level]] / self.depths[level]
                row[0] += guard.side * play[level]
        differs = (shares.min(axis=1) < 1.0) & (COARSE * shares.max(axis=1) < 1.0)
        for level in np.flatnonzero(differs).tolist():
            values = self.depths[level] * _levels(shares[level], self.powers[level])
            piece.powers[self.states[level]] = _powers_through(values)
        return piece

    def _at_nodes(self, dense: DenseOutput, time: float, length: float) -> Matrix:
        """By level, its shares."""
        return dense(time + length * NODES)[self.states] / self.depths[:, None]


def _levels(stand_ins: Vector, powers: Vector) -> Vector:
    """Both as shares of their depths."""
    return np.where(stand_ins < 1.0, np.maximum(stand_ins, 0.0) ** (1.0 / powers), stand_ins)


def _powers_through(levels: Vector) -> Vector:
    """At the nodes. Beside 0 the polynomial is a line, or its rounding would take it past."""
    powers = (levels - levels[0]) @ TO_CHEBYSHEV @ TO_POWERS
    if abs(levels).min() <= 1e-6 * abs(levels).max():
        powers[1], powers[2:] = levels[-1] - levels[0], 0.0
    powers[0] = levels[0]
    return powers

"""From a solver's dense output to polynomials, over as much of a step as resolves the guards."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial, chebyshev
from scipy.integrate import DenseOutput

from ...program.algebra.pulses import EXPONENT, STRIDE, ZONE
from ..core.clock import EPSILON
from ..core.marching import march
from ..core.records import Guard
from ..core.roots import UNDERFLOW
from ..recording import Matrix, Vector
from .system import OdeSystem

DEGREE = 12
"""Enough for the dense output of all six solvers."""
ROUGHLY = 1e-4
"""A pulse is fitted to this share of its change, unless that is a smaller share of its room."""
ANY_FIT = 1.0
"""As a tolerance, it leaves the length of a piece to the pulses alone."""
SLIVER = 1e-3
"""A piece so short beside its step may be lost in the rounding of the step's first state."""
REMOTE = 30.0 * ZONE
"""An exponent beyond this gives 0 or infinity."""
ENDLESS = 1e250
"""A value beyond this may overflow nearby, and hides no pulse."""

NODES = (1 - np.cos(np.pi * np.arange(DEGREE + 1) / DEGREE)) / 2
WIDEST_GAP = float(np.diff(NODES).max())
# Going through Chebyshev coefficients keeps 14 digits; one Vandermonde inverse would keep 8.
TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(2 * NODES - 1, DEGREE)).T
TO_POWERS = np.array(
    [
        np.pad(Chebyshev.basis(n, [0, 1]).convert(kind=Polynomial).coef, (0, DEGREE - n))
        for n in range(DEGREE + 1)
    ]
)


class Piece(NamedTuple):
    length: float
    powers: Vector
    """On [0, 1]: the states, then the guards."""
    sizes: list[float]
    """Of the guards' terms."""
    trusted: float
    """Below 1 if a pulse begins there, which the solver may have stepped over."""
    is_sketch: bool = False
    """If so it holds no root, and `powers` are just the states at its end."""
    misfits: Sequence[float] = ()
    """`Guard.misfit`, by guard."""


def fit_piece(
    system: OdeSystem,
    dense: DenseOutput,
    time: float,
    length: float,
    guards: list[Guard],
    rtol: float,
) -> Piece | None:
    """None if the guards have no value just after `time`."""
    shortest = max(4.0 * EPSILON * time, 1e-30 * length)
    while True:
        times = time + length * NODES
        states = dense(times)
        rows = [system.curves(t, y, guards) for t, y in zip(times.tolist(), states.T, strict=True)]
        sizes = system.curve_sizes(time, states[:, 0], guards)
        if sizes is not None and None not in rows:
            values = np.concatenate([states[: system.n], np.array(rows).reshape(len(times), -1).T])
            # Less the first value, so that a small change on a large value keeps its digits.
            terms = (values - values[:, :1]) @ TO_CHEBYSHEV
            # The times themselves are rounded, which shows in a guard that is steep enough.
            jitter = min(8.0 * EPSILON * (abs(system.t) + time + length) / length, 1e9)
            curves = np.abs(terms[system.n :]).tolist()
            tolerances = [rtol + jitter] * len(guards)
            tolerances += [ROUGHLY + jitter] * len(system.code.pulses)
            noisy = _noisy_sizes(system, dense, time + length, guards, sizes)
            if length < SLIVER * (time - dense.t_min):
                earlier = system.curve_sizes(dense.t_min, dense(dense.t_min), guards)
                noisy = np.fmax(noisy, np.nan_to_num(earlier or 0.0, posinf=0.0)).tolist()
            resolved = [*map(_is_resolved, curves, noisy, tolerances)]
            for k, sort in enumerate(system.code.pulses, len(guards)):
                row = system.n + k
                if abs(values[row, 0]) > REMOTE and is_remote(values[row], sort == EXPONENT):
                    resolved[k], terms[row], curves[k] = True, 0.0, [0.0] * len(times)
                room = 1.0 if sort == EXPONENT else abs(values[row, 0])
                resolved[k] |= sum(curves[k]) < ROUGHLY * room  # as at the start of a root
            if all(resolved) or (length < shortest and np.isfinite(terms).all()):
                break
        if length < shortest:
            return None
        length /= 2.0
    powers = terms @ TO_POWERS
    powers[:, 0] = values[:, 0]
    own = system.n + len(guards)
    for row in range(system.n, own):
        if np.ptp(values[row]) <= 50.0 * EPSILON * sizes[row - system.n]:
            # Rounding makes it a staircase, about which a polynomial would swing.
            powers[row, 1], powers[row, 2:] = values[row, -1] - values[row, 0], 0.0
    trusted = min(
        map(_pulse_begins, system.code.pulses, powers[own:].tolist(), curves[len(guards) :]),
        default=1.0,
    )
    if resting := [k for k, guard in enumerate(guards) if guard.watched and not guard.side]:
        # Whether one has left shows at the end, where its terms may have grown from 0.
        later = system.curve_sizes(time + length, dense(time + length), guards) or sizes
        for k in resting:
            sizes[k] = max(sizes[k], later[k] if later[k] < math.inf else 0.0)
    misfits = [*map(_misfit, guards, curves)]
    return Piece(length, powers[:own], sizes[: len(guards)], trusted, misfits=misfits)


def is_unresolved(length: float, step: float, attempt: int) -> bool:
    """Whether to take a step again because its pulses could be fitted only over `length`.

    That is no help where they look the same at every scale, as log(t) does from 0.
    """
    return 1e-9 * step < length < step and attempt < 3


def _noisy_sizes(
    system: OdeSystem, dense: DenseOutput, time: float, guards: list[Guard], sizes: list[float]
) -> list[float]:
    """Early in a step, a state that grows from 0 has the rounding of its later size."""
    share = (time - dense.t_min) / (dense.t_max - dense.t_min)
    later = share < 0.5 and system.curve_sizes(dense.t_max, dense(dense.t_max), guards)
    return np.fmax(sizes, share * np.nan_to_num(later, posinf=0.0)).tolist() if later else sizes


def _is_resolved(terms: list[float], size: float, tolerance: float) -> bool:
    rounding = 50.0 * EPSILON * size + UNDERFLOW
    return terms[-1] + terms[-2] <= tolerance * sum(terms[1:]) + rounding < math.inf


def is_remote(samples: Matrix, is_exponent: Any) -> Any:
    """By column, whether a denominator or an exponent may be infinite nearby, and hides nothing.

    An exponent may come much closer between its samples, unless it is least at an end and is not
    steep there.
    """
    sizes = abs(samples)
    least, _, third = np.sort(sizes, axis=0)[:3]
    is_calm = (np.minimum(sizes[0], sizes[-1]) == least) & (third < 2.0 * least)
    is_far = (least > ENDLESS) | (is_exponent & (least > REMOTE) & is_calm)
    return is_far & (np.ptp(np.sign(samples), axis=0) == 0.0)


def _misfit(guard: Guard, terms: list[float]) -> float:
    """A curved guard's far change is mostly its own curvature, and the last terms show how well
    that is fitted. An affine one has the error of the states."""
    tail = (terms[-1] + terms[-2]) / (sum(terms[1:]) or 1.0) + EPSILON
    return 10.0 * DEGREE**2 * tail if guard.curved else 1.0


def _pulse_begins(sort: str, powers: list[float], terms: list[float]) -> float:
    """Where on [0, 1] an exponent has moved too far, or a denominator has shrunk too much."""
    start, change, error = powers[0], 2.0 * sum(terms[1:]), 10.0 * (terms[-1] + terms[-2])
    inward = -math.copysign(1.0, start)
    if sort != EXPONENT:
        rooms = [(inward, 0.95 * abs(start))]
    elif abs(start) > ZONE:
        rooms = [(inward, min(abs(start) - ZONE + STRIDE, 0.95 * abs(start)))]
    else:
        rooms = [(-1.0, 2.0 * STRIDE), (1.0, 2.0 * STRIDE)]
    first = 1.0
    for direction, room in rooms:
        if 0.0 < room < max(1e-8 * change, error):
            return 1e-2  # the room is lost in the error of so long a piece
        if 0.0 < room < change:
            guard, left = Guard(), [room, *(-direction * power for power in powers[1:])]
            march(guard, left + [0.0] * (2 * len(left)), DEGREE, 1.0, error)
            first = min(first, guard.root)
    return first

"""Which states are near the zero of a root that drains them, as the level of an empty tank is.

The root settles such a level ever faster, and infinitely fast at 0. Below the depth at which that
takes no longer than an instant, it is shallow, and `shallows` integrates it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..core.clock import EPSILON
from ..core.implicit.stiffness import INSTANT
from ..core.records import Aggregate, World
from ..recording import Vector
from .system import OdeSystem

LATEST = 1e4
"""An instant is a share of the time, but a later one, such as a date, tells nothing of the flow."""
LEGIBLE = 1e-11
"""A feed below this share of its terms has too few digits to be followed."""
ENTERS, LEAVES = 100.0, 300.0
"""In instants, how soon a level must settle to be counted among the shallow, and to stay so."""
PROBES = 1e-100, 1e-150, 1e-200
"""At these levels, the root is all that drains them."""


class Shallows(NamedTuple):
    states: list[int]
    depths: Vector
    """Where each settles in an instant, on the side of 0 that its root drains."""
    powers: Vector
    """Of the roots."""
    instant: float


class Root(NamedTuple):
    """What it takes from a level per time is `pace` times the level, at the first probe."""

    side: float
    power: float
    pace: float

    def depth(self, time: float) -> float:
        """The level that it would empty in that time."""
        return float(np.exp(np.log(PROBES[0]) + np.log(self.pace * time) / (1.0 - self.power)))

    def settling(self, outflow: float) -> float:
        """How long it takes to empty the level that has this outflow."""
        ratio = np.float64(outflow / (self.pace * PROBES[0]))
        return float(ratio ** (1.0 / self.power - 1.0) / self.pace)


def sound(
    system: OdeSystem, world: World, a: Aggregate, step: float, faint: list[int]
) -> tuple[Shallows | None, list[int]]:
    """The shallow levels, if one is fed within a few such steps, and those that run dry now.

    The `faint` ones cannot be told from 0.
    """
    y, margin = system.state(), LEAVES if a.shallow else ENTERS
    y[faint] = 0.0
    shortest = INSTANT * min(max(abs(system.t), a.time, 1e-9 * min(world.until, 1.0)), LATEST)
    shortest = max(shortest, 8.0 * EPSILON * a.time)
    longest = max(shortest, INSTANT * min(world.until, LATEST))
    decays = -system.diagonal(0.0, y) * margin * longest
    near = [i for i in system.code.under_roots if decays[i] == 0.0 or decays[i] > 0.1 or not y[i]]
    if not near or not (y[near].any() or a.shallow or _feeds(system, near, 10.0 * step).any()):
        return None, []
    roots = {i: root for i in near if (root := _probe(system, y, i))}
    sizes = system.rate_sizes(0.0, emptied(y, near))
    noisy = max((root.settling(LEGIBLE * sizes[i]) for i, root in roots.items()), default=0.0)
    instant = min(max(noisy, shortest), longest)

    def within(time: float) -> dict[int, Root]:
        return {i: root for i, root in roots.items() if root.side * y[i] < root.depth(time)}

    dry = _unfed(system, within(instant), instant)
    roots = within(margin * instant)
    for i in _unfed(system, roots, instant):
        if y[i]:
            del roots[i]  # it drains as it is, so that its last moments keep their derivatives
    states = list(roots)
    if not (y[states].any() or _feeds(system, states, 10.0 * step).any()):
        return None, dry
    depths = np.array([root.side * root.depth(instant) for root in roots.values()])
    powers = np.array([root.power for root in roots.values()])
    y[states] = depths
    # An outflow may have ceased to grow by then, as one that saturates has.
    depths *= np.clip(-10.0 * instant * system.diagonal(0.0, y)[states] / powers, 1e-100, 1.0)
    return Shallows(states, depths, powers, instant), dry


def _probe(system: OdeSystem, y: Vector, state: int) -> Root | None:
    """The error of a step may have left a level on the side where its root is cut off."""
    for side in (-1.0, 1.0) if y[state] < 0.0 else (1.0, -1.0):
        probed, decays = y.copy(), []
        for level in PROBES:
            probed[state] = side * level
            decays.append(-system.diagonal(0.0, probed)[state])
        power, deeper = 1.0 + np.log(np.divide(decays[1:], decays[:-1])) / np.diff(np.log(PROBES))
        if decays[0] > 0.0 and 0.05 < power < 0.95 and abs(deeper - power) < 1e-3:
            power = round(float(deeper), 13)
            return Root(side, power, decays[0] / power)
    return None


def emptied(y: Vector, states: list[int]) -> Vector:
    emptied = y.copy()
    emptied[states] = 0.0
    return emptied


def _feeds(system: OdeSystem, states: list[int], ahead: float) -> Vector:
    """Their rates if they were empty, or else what those will be after so long."""
    y = emptied(system.state(), states)
    now = np.array(system.rates(0.0, y))
    later = np.array(system.rates(ahead, emptied(y + ahead * now, states)))
    return np.nan_to_num(np.where(now == 0.0, later, now)[states])


def _unfed(system: OdeSystem, roots: dict[int, Root], instant: float) -> list[int]:
    """Those of these levels that nothing feeds but each other."""
    unfed = list(roots)
    while unfed:
        inflows = _feeds(system, unfed, instant) * [roots[i].side for i in unfed]
        if not (inflows > 0.0).any():
            break
        unfed = [i for i, inflow in zip(unfed, inflows, strict=True) if inflow <= 0.0]
    return unfed

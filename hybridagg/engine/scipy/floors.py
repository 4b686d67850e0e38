"""The floors of `core.implicit.floors`, for the solvers that "auto" picks."""

from __future__ import annotations

import numpy as np

from ..core.implicit.floors import (
    FAINTEST,
    FEWEST_DOUBLINGS,
    HUGE,
    MOST_DOUBLINGS,
    OVERSHOOT,
    SLOWED,
    SMALL,
    STEEP,
    STEEP_GUARD,
)
from ..core.implicit.radau import TAIL
from ..core.implicit.stiffness import OPENING
from ..core.records import Guard
from ..recording import Vector
from .matrices import Algebra
from .solvers import Integration
from .system import OdeSystem

WATCH, STIFF_WATCH = 32, 4
"""So many steps pass between looks at how the states have grown."""
LONGEST_LOOK = 100.0
"""In steps, the most that the first look ahead spans."""
LEAST_POWER = 4.0
"""Of the age of the flow. A state that has been rising more slowly is cheap to follow."""


class Floors:
    def __init__(self, y: Vector, began: float, now: float) -> None:
        self.peaks, self.scales = abs(y), np.zeros(len(y))
        self.coming = self.scales
        """The peaks that are foreseen."""
        self.began, self.age, self.powers = began, now - began, self.scales
        """At the last look, and the power of the age by which each state had then been rising."""
        self.is_power = np.zeros(len(y), bool)
        self.foreseen, self.steps, self.is_rising = 0.0, 0, False

    def follow(self, integration: Integration, now: float, guards: list[Guard]) -> None:
        """Between two steps, give the integration its floor."""
        solver, rtol = integration.solver, integration.tolerances.rtol
        self.steps += 1
        is_due = self.steps % (STIFF_WATCH if integration.implicit else WATCH) == 0
        if not (is_due or self.is_rising or integration.implicit):
            return
        sizes = abs(solver.y)
        self.scales[sizes >= SMALL * self.scales] = 0.0
        if is_due:
            self._note_powers(sizes, now - self.began)
            may_rise = self.scales.any() or (sizes > 1.1 * self.peaks).any()
            if may_rise and self.is_power.any() and now >= self.foreseen:
                system, step = integration.system, solver.step_size
                self.foreseen = now + self._foresee(system, solver.t, solver.y, step, guards)
            self.peaks = np.maximum(self.peaks, sizes)
        integration.added_floor = (rtol * SMALL) * self.scales * self.is_power
        self.is_rising = bool(integration.added_floor.any())
        if self.is_rising or integration.implicit:
            peaks = np.maximum(self.peaks, self.coming) if self.is_rising else self.peaks
            tail = np.minimum(rtol**TAIL * sizes, (rtol * SMALL) * peaks)
            integration.added_floor += tail * integration.system.code.unguarded

    def _note_powers(self, sizes: Vector, age: float) -> None:
        """Find the states that rise as a power of time. Only those may have a floor.

        The look ahead is far too rough for a wave, and an exponential may never slow down. Its
        power grows in step with the age.
        """
        aged = age / self.age if self.age else np.inf
        powers = np.log((sizes + FAINTEST) / (self.peaks + FAINTEST)) / np.log(aged)
        is_steady = (powers > LEAST_POWER) & (powers < self.powers * np.sqrt(aged))
        self.is_power &= self.scales > 0.0
        self.is_power |= is_steady | (self.peaks < FAINTEST)
        self.age, self.powers = age, powers

    def _foresee(
        self, system: OdeSystem, time: float, y: Vector, step: float, guards: list[Guard]
    ) -> float:
        """Returns how far it has looked. With pivoting, only the determinant shows instability."""
        algebra, count = Algebra(system, system.is_sparse()), len(guards)
        identity, later, scales, last = algebra.identity(), y, 0.0 * y, np.zeros(count)
        opening = OPENING / (abs(system.diagonal(time, y)).max() or np.inf)
        step = min(max(step, opening), LONGEST_LOOK * step)
        ahead, self.coming = 0.0, 0.0 * y
        for doubling in range(1, MOST_DOUBLINGS + 1):
            then = time + ahead + step
            earlier, last = last, np.array(system.curve_sizes(then, later, guards) or last)[:count]
            rates = np.array(system.rates(then, later))
            if (doubling > 2 and (last > STEEP_GUARD * earlier).any()) or np.isinf(rates).any():
                scales *= 0.0
                break
            factors = algebra.factor(identity / step - algebra.jacobian(then, later))
            before, later = later, later + factors.solve(rates)
            reach = step * (abs(rates) + np.abs(system.rates(then, later)))
            is_misled = (abs(later - before) > OVERSHOOT * reach + SMALL * abs(y) + FAINTEST).any()
            if is_misled or not (factors.is_positive() and np.isfinite(later).all()):
                break
            ahead, step, sizes = ahead + step, 2.0 * step, abs(later)
            self.coming = np.maximum(self.coming, sizes)
            reached = np.maximum(abs(before), scales)
            is_fair = doubling > FEWEST_DOUBLINGS  # the first ones more than double the time
            is_set = (sizes > STEEP * reached) & system.code.chained & is_fair
            goes_on = sizes > SLOWED * reached
            is_endless = goes_on & ((sizes > HUGE) | (doubling == MOST_DOUBLINGS))
            scales = np.where(is_set, np.maximum(scales, sizes), scales) * ~is_endless
            if is_fair and not goes_on.any():
                break
        self.scales = np.where(SMALL * scales > abs(y), scales, 0.0)
        return ahead

"""The sensitivities of a run as a matrix, which can be replaced between two of its steps."""

from __future__ import annotations

from math import inf

import numpy as np
import sympy

from ..program.form.actions import SetTimer
from ..program.form.essentials import essentials
from ..program.form.form import Form
from .core.guards import depart
from .driver import Driver
from .recording import Matrix


class Tangents:
    """A column for each direction. A row is for a state or, if it runs, for a timer."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.rows: list[tuple[int, list[int], int | None]] = []
        """Each has its aggregate, its cells, and its timer if it is for one."""
        for kind, instances in zip(driver.program.kinds, driver.program.instances, strict=True):
            form, dynamic = kind.form, _dynamic(kind.form)
            timers = {rule.timer: cells for rule, cells in form.timer_shifts.items()}
            own = [(None, cells) for x, cells in form.companions.items() if x in dynamic]
            for timer, cells in [*own, *timers.items()]:
                slots = [kind.cells.slots[cell] for cell in cells]
                self.rows += [(number, slots, timer) for number in instances.tolist()]
            for number in instances.tolist():
                for x in form.companions.keys() - dynamic:
                    for cell in form.companions[x]:
                        driver.world.aggregates[number].z[kind.cells.slots[cell]] = 0.0

    def read(self, elapsed: float) -> Matrix:
        """The run must stand at that time. All its segments end there, so `write` may follow."""
        driver = self.driver
        driver.observe(elapsed)
        world = driver.world
        for number in range(world.size):
            a = world.aggregates[number]
            if a.time < elapsed:
                a.time, a.time_low, a.firings = elapsed, 0.0, 0
                depart(a)
            a.replan, a.restart, a.at_root = True, True, False
            a.edge, a.alarm, a.alarm_low, world.agenda[number].due = inf, elapsed, 0.0, elapsed
        rows = []
        for number, slots, timer in self.rows:
            a = world.aggregates[number]
            rows.append([a.z[slot] * (timer is None or a.dues[timer] < inf) for slot in slots])
        return np.array(rows)

    def write(self, matrix: Matrix) -> None:
        for (number, slots, _), values in zip(self.rows, matrix.tolist(), strict=True):
            for slot, value in zip(slots, values, strict=True):
                self.driver.world.aggregates[number].z[slot] = value


def _dynamic(form: Form) -> set[sympy.Basic]:
    """The states that change and have an effect. A count, or a constant, would show as neutral."""
    rules, reads = essentials(form)
    for rule in rules:
        own = [value - x for x, value in rule.jump.items() if x in form.companions]
        sent = [value for values in rule.emit.values() for value in values]
        timed = [
            x for action in rule.actions if isinstance(action, SetTimer) for x in action.formulas
        ]
        reads.update(*(formula.free_symbols for formula in (*own, *sent, *timed)))
    return reads & set(form.rates).union(*(rule.writes for rule in rules))

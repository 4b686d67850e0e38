"""Refuses a run that is sure to take more steps or firings than anyone could wait for."""

from __future__ import annotations

from math import inf

import numpy as np

from ..model.sizes import FIRINGS, STEPS
from ..program.algebra.evaluation import evaluate
from .driver import Driver
from .recording import Matrix


class Workload:
    """Of a run that has begun, and so has its parameters."""

    def __init__(self, driver: Driver, cells: list[Matrix] | None = None) -> None:
        """`cells` may be those of many runs, as far as they are known before those begin."""
        program, settings = driver.program, driver.settings
        is_noisy = any(kind.form.noise for kind in program.kinds)
        steps = {"dt": settings.dt if is_noisy else None, "max_step": settings.max_step}
        self.can_stop = program.can_stop
        self.paces = [(STEPS, f"{name}={h:g}", 1 / h) for name, h in steps.items() if h and h < inf]
        cells = cells or (driver.cells() if program.paces else [])
        for kind, event, formula in program.paces:
            pace = evaluate(formula, cells[kind].T.__getitem__, 0.0, [])
            # A period of 0 has an error of its own.
            fastest = np.max(pace, initial=0.0, where=np.isfinite(pace))
            self.paces.append((FIRINGS, f"the event {event!r}", float(fastest)))

    def check(self, length: float) -> None:
        """Where an event may stop the run, a huge `until` only means to wait for that."""
        length = min(length, 1.0) if self.can_stop else length
        for limit, cause, pace in self.paces:
            limit.check(pace * length, f"a run of length {length:g} with {cause}")

"""The progress bar of a long run."""

from __future__ import annotations

import time
from typing import Any

from .driver import Driver
from .options import ShowProgress
from .services import SOLVER_STEP

DELAY = 2.0
WORTH_COMPILING = 10.0
"""Seconds. A run that has this long to go would gain more than compiling costs."""


class Progress:
    """Called between batches. tqdm is imported only if the bar is ever shown."""

    def __init__(self, driver: Driver, until: float, show: ShowProgress) -> None:
        self.driver, self.until, self.show = driver, until, show
        self.first, self.began = driver.world.until, time.perf_counter()
        self.bar: Any = None

    def __enter__(self) -> Progress:
        if self.show is True:
            self()
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self.bar is not None:
            self.bar.n = self.bar.n if kind else self.bar.total
            self.bar.close()

    def __call__(self) -> None:
        spent = time.perf_counter() - self.began
        if not self.show or (self.show == "auto" and spent < DELAY) or self.until <= self.first:
            return
        done = min(max((self.driver.reached() - self.first) / (self.until - self.first), 0.0), 1.0)
        if self.bar is None:
            from tqdm.auto import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
            name = self.driver.program.catalog.level.name
            self.bar = tqdm(desc=name, total=1.0, initial=done, bar_format=layout)
        program, in_scipy = self.driver.program, SOLVER_STEP * self.driver.services.solver_steps
        helps = not program.compiled and all(k.method in ("auto", "taylor") for k in program.kinds)
        helps &= self.driver.settings.compiled is False or 2 * in_scipy > self.driver.work
        if helps and spent * (1.0 - done) > WORTH_COMPILING * done and spent > DELAY:
            self.bar.set_postfix_str("compiled=True would be faster", refresh=False)
        self.bar.update(done - self.bar.n)

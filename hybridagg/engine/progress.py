"""The progress bar of a long run or study."""

from __future__ import annotations

import math
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from .driver import Driver
from .options import ShowProgress
from .services import SOLVER_STEP

if TYPE_CHECKING:
    from tqdm import tqdm

DELAY = 2.0
"""Seconds before a bar appears by itself."""
WORTH_COMPILING = 10.0
"""Seconds. A run that has this long to go would gain more than compiling costs."""


class Bar:
    """It appears when it is first shown, and tqdm is imported only then.

    Outside a terminal or a notebook, each redrawing is another line of some log.
    """

    def __init__(self, wanted: ShowProgress, **style: Any) -> None:
        self.wanted, self.style, self.began = wanted, style, time.perf_counter()
        self.drawn: tqdm | None = None

    def __enter__(self) -> Self:
        if self.wanted is True:
            self.show(0)
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self.drawn is not None:
            if kind is None:
                self.drawn.n = self.drawn.total or 0
            self.drawn.close()

    def spent(self) -> float:
        return time.perf_counter() - self.began

    def show(self, done: float) -> None:
        if self.drawn is None:
            if not self.wanted or (self.wanted == "auto" and self.spent() < DELAY):
                return
            is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
            if not is_watched and self.wanted == "auto":
                return
            from tqdm import tqdm  # tqdm.auto warns in a notebook that lacks ipywidgets

            if not is_watched:
                self.style |= {"mininterval": 60, "maxinterval": math.inf}
            self.drawn = tqdm(initial=done, **self.style)
        self.drawn.update(done - self.drawn.n)


class Progress(Bar):
    """Of one run. It is called between batches."""

    def __init__(self, driver: Driver, until: float, wanted: ShowProgress) -> None:
        self.driver, self.first, self.until = driver, driver.world.until, until
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        name = driver.program.catalog.level.name
        super().__init__(until > self.first and wanted, desc=name, total=1.0, bar_format=layout)

    def __call__(self) -> None:
        if not self.wanted:
            return
        done = min(max((self.driver.reached() - self.first) / (self.until - self.first), 0.0), 1.0)
        self.show(done)
        if self.drawn is None:
            return
        spent = self.spent()
        program, in_scipy = self.driver.program, SOLVER_STEP * self.driver.services.solver_steps
        helps = not program.compiled and all(k.method in ("auto", "taylor") for k in program.kinds)
        helps &= self.driver.settings.compiled is False or 2 * in_scipy > self.driver.work
        if helps and spent * (1.0 - done) > WORTH_COMPILING * done and spent > DELAY:
            self.drawn.set_postfix_str("compiled=True would be faster", refresh=False)

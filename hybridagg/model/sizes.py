"""The limits of `docs/limits.md`. Each is checked before any work or memory goes into a request."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sized
from typing import NamedTuple, TypeVar

from ..errors import ModelError

Entry = TypeVar("Entry")


class Limit(NamedTuple):
    most: int
    unit: str
    remedy: str

    def check(self, size: float, what: str) -> None:
        if size > self.most:
            raise ModelError(
                f"{what} has more than {self.most:,} {self.unit}, which is the limit. {self.remedy}"
            )

    def check_length(self, values: object, what: str) -> None:
        """Without reading them, since a range or a broadcast array may stand for any number."""
        if isinstance(values, range):
            self.check(self.most + bool(values[self.most :]), what)  # `len` overflows
        elif hasattr(values, "shape"):
            self.check(math.prod(values.shape), what)
        elif isinstance(values, Sized):
            self.check(len(values), what)

    def listed(self, values: Iterable[Entry], what: str) -> list[Entry]:
        self.check_length(values, what)
        entries = list(itertools.islice(values, self.most + 1))
        self.check(len(entries), what)
        return entries


AGGREGATES = Limit(10**7, "aggregates", "Count like ones in a state, or model a part of them.")
COMPONENTS = Limit(10**6, "components", "Use add_many for many like things.")
ENTRIES = Limit(10**7, "entries", "Give fewer.")
POINTS = Limit(10**6, "points", "Use a coarser grid.")
RUNS = Limit(10**8, "runs", "Ask for fewer, or split it into studies with different seeds.")
VALUES = Limit(5 * 10**8, "numbers to keep", "Ask for fewer paths, runs or times.")
STEPS = Limit(10**12, "steps", "Give a longer step, or an earlier until.")
FIRINGS = Limit(10**14, "firings", "Check the unit of its period or rate, or end the run sooner.")

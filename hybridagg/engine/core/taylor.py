"""The step of the Taylor method: as far as the last terms of each series stay negligible.

The rule works on logarithms, so it holds at any scale of time or state, and takes no root.
"""

from __future__ import annotations

import math

from ...program.series import ORDER
from .guards import ROUNDING
from .records import Aggregate, World

TINY = 2.0**-1022
FLOOR = -900.0
"""No error below 2**FLOOR matters. Nearer to underflow the last terms would vanish."""


def log2(value: float) -> float:
    """Of the absolute value, roughly. Machine code reads it off the bits."""
    return math.log2(abs(value) + TINY)


def log_step(terms: list[float], first: int, log_rtol: float, log_atol: float) -> float:
    """The log of the longest step, for which the series' size is that of its leading terms."""
    last, before = log2(terms[first + ORDER]), log2(terms[first + ORDER - 1])
    power = 1
    if terms[first] == 0.0:
        while terms[first + power] == 0.0 and power < ORDER - 2:
            power += 1
        if terms[first + power] == 0.0:
            return math.inf
    allowed = max(log2(terms[first]) + log_rtol, log_atol)
    by_value = min((allowed - last) * (1.0 / ORDER), (allowed - before) * (1.0 / (ORDER - 1)))
    allowed = log2(terms[first + power]) + log_rtol
    if power == 1:
        last, before = (
            (allowed - last) * (1.0 / (ORDER - 1)),
            (allowed - before) * (1.0 / (ORDER - 2)),
        )
    else:
        last, before = (allowed - last) / (ORDER - power), (allowed - before) / (ORDER - 1 - power)
    return max(by_value, min(last, before))


def choose_span(world: World, a: Aggregate) -> float:
    """The step for the series just written, in units."""
    kind = a.kind
    log_rtol = log2(world.rtol) - 1.0
    log_atol = max(log2(world.atol), FLOOR)
    shortest = 12.0
    for i in range(kind.n_flowing):
        shortest = min(shortest, log_step(a.series, i * kind.terms, log_rtol, log_atol))
    for k in range(kind.n_guards):
        guard = a.guards[k]
        if guard.watched:
            floor = max(log2(ROUNDING * guard.scale), log_atol)
            shortest = min(shortest, log_step(world.curves, k * kind.terms, log_rtol, floor))
    return math.exp2(shortest)

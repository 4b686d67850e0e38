"""The path of a model without a closed form, integrated for as long as a run can follow it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ...errors import NotSolvable
from ..deadline import within
from ..system import System
from .history import History
from .inputs import as_value, read_inputs
from .lags import PIECE
from .paths import Path
from .steps import Pace
from .values import Value

LOOKS = 1.1 ** np.arange(-96, 0)
"""The shares of the run at which the magnification is read."""
DIGITS, ROUGH_DIGITS, ROUGH_ERROR = 20, 15, 1e-16


class Reference(NamedTuple):
    path: Path
    until: float
    """Before the end that was asked for, if errors have been magnified too much by then."""
    magnification: float
    limits: list[float]
    """The times at which events accumulate."""


def integrated(
    system: System,
    t0: float,
    until: float,
    inputs: object,
    longest: float,
    most: float,
    deadline: float,
) -> Reference:
    """A twin whose state is rounded after each step and jump shows how errors are magnified.

    The path ends where that has grown to `most`. A twin that leaps away instead has only fallen on
    the other side of a tie, and is dropped.
    """
    start, span = as_value(t0, "t0"), (until - t0) or 1
    lengths = Decimal(span / 3), Decimal(min(span / 50, longest))
    true = History(system, start, start, None, Pace(*lengths, DIGITS))
    with _saying_how_far(true), within(deadline, f"the integral of {system.model.name!r}"):
        rough = History(system, start, start, ROUGH_DIGITS, Pace(*lengths, ROUGH_DIGITS))
        for signal in read_inputs(system, inputs, start):
            true.send(*signal)
            rough.send(*signal)
        magnification = 1.0
        peaks: dict[tuple[int, str], float] = {}
        for time in (t0 + (until - t0) * LOOKS).tolist():
            states = _states(true, as_value(time, "the time"))
            peaks |= {
                key: max(peaks.get(key, 0.0), abs(float(x.number))) for key, x in states.items()
            }
            try:
                twins = _states(rough, as_value(time, "the time"))
                gaps = [
                    abs(float((x - twins.get(key, x)).number)) / peaks[key]
                    for key, x in states.items()
                    if peaks[key]
                ]
            except NotSolvable:
                break
            grown = max(gaps, default=0.0) / ROUGH_ERROR
            if grown > most > 300 * magnification or grown > 300 * most:
                break
            magnification = max(magnification, grown)
            if magnification > most:
                until = time
                break
        _states(true, as_value(until, "until"))
    limits = [float(x.number) for x in true.limits]
    return Reference(Path(true, deadline, formulas=False), until, magnification, limits)


@contextmanager
def _saying_how_far(history: History) -> Iterator[None]:
    try:
        yield
    except NotSolvable as reason:
        if history.time is history.t0:
            raise
        has_lags = any(member.lags for _, member in history.homes.values())
        raise NotSolvable(
            f"{reason} The reference had come to t = {float(history.time.number):.6g}"
            f"{', in steps no longer than the delay' * has_lags}, so an earlier until may do."
        ) from None


def _states(history: History, time: Value) -> dict[tuple[int, str], Value]:
    history.until = time
    history.run()
    return {
        (k, x.name): y
        for k, unit in enumerate(history.units)
        for x, y in unit.state.items()
        if x.name != PIECE
    }

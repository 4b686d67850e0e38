"""Builds the records that tell the loop what a kind reads of its own past."""

from __future__ import annotations

from ..conventions import LAG_DEGREE
from ..program.kind import KindCode
from .core.history import VALUES
from .core.records import Lag, Tap
from .interpreted.memory import Memory, Reference


def lag_records(memory: Memory, kind: KindCode) -> dict[str, Reference]:
    """The fields of its record for that, if it reads any."""
    if not kind.form.lags:
        return {}
    slots, first = kind.cells.slots, kind.form.lags[0]
    lags: list[dict[str, int]] = []
    taps: list[dict[str, int]] = []
    for lag in kind.form.lags:
        first_tap, width = len(taps), VALUES
        for source, (cell, slopes, is_ahead) in lag.taps.items():
            taps.append({"source": slots[source], "cell": slots[cell], "column": width})
            taps[-1] |= {"slopes": slots[slopes[0]] if slopes else -1, "is_ahead": is_ahead}
            width += kind.terms if slopes else 1
        lags.append(
            {
                "queue": lag.queue,
                "timer": lag.rule.timer or 0,
                "length": slots[lag.length],
                "early": slots[lag.early],
                "cells": slots[lag.cells[0]],
                "first_tap": first_tap,
                "end_tap": len(taps),
                "stride": width,
                # With m delays, a jump has of the order of m**k descendants of order k.
                "highest": max(LAG_DEGREE // len(kind.form.lags), 2),
                "flows": any(tap.slopes for tap in lag.taps.values()),
            }
        )
    window = {"age": slots[first.age], "window": slots[first.window[0]]} if first.age else {}
    return {"lags": memory.table_of(Lag, lags), "taps": memory.table_of(Tap, taps), **window}

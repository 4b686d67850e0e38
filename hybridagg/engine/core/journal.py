"""What is recorded, as rows of numbers. `results` reads them by the column names here."""

from __future__ import annotations

from .buffers import append, copy
from .clock import present
from .records import Aggregate, World

EVENT_COLUMNS = ("t", "round", "aggregate", "event")
SIGNAL_COLUMNS = ("time", "time_low", "port")
"""The values follow."""
TRACE_COLUMNS = ("t", "time", "aggregate", "start", "unit", "degree")
"""The traced cells at `time` follow, and then the series that hold from then on."""
T, TIME, AGGREGATE, START, UNIT, DEGREE, CELLS = range(len(TRACE_COLUMNS) + 1)


def log_event(world: World, a: Aggregate, event: int) -> None:
    row = append(world, world.event_log, 4)
    data = world.event_log.data
    data[row], data[row + 1] = present(world, a), world.round
    data[row + 2], data[row + 3] = a.label, event


def log_signal(world: World, time: float, low: float, port: int) -> None:
    row = append(world, world.signal_log, 3 + world.width)
    data = world.signal_log.data
    data[row], data[row + 1], data[row + 2] = time, low, port
    copy(world.outgoing, 0, data, row + 3, world.width)


def trace(world: World, a: Aggregate) -> None:
    kind = a.kind
    a.changed = False
    row = append(world, kind.trace, CELLS + kind.n_traced + kind.n_flowing * kind.terms)
    data = kind.trace.data
    data[row + T], data[row + TIME], data[row + AGGREGATE] = present(world, a), a.time, a.label
    data[row + START], data[row + UNIT], data[row + DEGREE] = a.start, a.unit, a.degree
    copy(a.z, 0, data, row + CELLS, kind.n_traced)
    copy(a.series, 0, data, row + CELLS + kind.n_traced, kind.n_flowing * kind.terms)

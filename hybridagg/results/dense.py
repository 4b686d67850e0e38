"""The state at any time, from the recorded segments."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..engine.core.clock import residue
from ..engine.core.journal import TRACE_COLUMNS
from ..engine.recording import Matrix, Recording, Vector
from ..errors import ModelError
from ..program.algebra.evaluation import evaluate_all, nodes_of
from ..program.algebra.graph import slot_of
from ..program.catalog import Layout, Selection, Shape
from ..structure.arrays import enumerated
from ..structure.levels import Indices
from .values import Snapshot, as_shown, formula_of

T, TIME, AGGREGATE, START, UNIT, DEGREE = range(len(TRACE_COLUMNS))
CELLS = len(TRACE_COLUMNS)
Side = Literal["left", "right"]


SAMPLES = 1000
"""A curve has at least about this many points, and in each solver step `PER_STEP`."""
PER_STEP = 8
SEAM = 1e-11
"""Where two segments meet, a smaller relative difference is rounding, and no jump."""
BLOCK = 2**15
"""Values that are computed together. So few stay in the processor's cache for all their terms."""


def _flowing(trace: Matrix, rows: Indices, elapsed: Vector, slots: Indices, shape: Shape) -> Matrix:
    """By cell and row of a trace."""
    head, cells = trace[rows, :CELLS].T, CELLS + slots[:, None]
    s, degrees = (elapsed - head[START]) / head[UNIT], head[DEGREE]
    numbers, starts, lowest = trace.reshape(-1), rows * trace.shape[1], degrees.min()
    series = starts + (CELLS + shape.n_traced + slots[:, None] * shape.terms)
    value = np.zeros(series.shape)
    for k in range(int(degrees.max()), -1, -1):
        term = numbers[k:].take(series)
        value *= s
        value += term if k <= lowest else np.where(k <= degrees, term, 0.0)
    return np.where(elapsed <= head[TIME], numbers.take(starts + cells), value)


class Dense:
    """Evaluates the polynomials that a run recorded, and its definitions over them."""

    def __init__(self, end: Snapshot, recording: Recording, t0: float) -> None:
        self.catalog, self.callables, self.cells = end.catalog, end.callables, end.cells
        self.recording, self.t0, self.t_end = recording, t0, end.t
        self._indexes: dict[int, tuple[Indices, Vector, Vector]] = {}

    def _rows_of(self, aggregate: int) -> tuple[Indices, Vector]:
        """The rows of an aggregate in the trace of its kind, and their times."""
        kind = int(self.catalog.kind_of[aggregate])
        if kind not in self._indexes:
            trace = self.recording.traces[kind]
            order = np.argsort(trace[:, AGGREGATE], kind="stable")
            # A root within rounding after the end of the run counts as part of it.
            times = np.minimum(trace[order, T], self.t_end)
            self._indexes[kind] = order, trace[order, AGGREGATE], times
        order, owners, times = self._indexes[kind]
        first, end = owners.searchsorted([aggregate, aggregate + 1.0])
        if first == end:
            leaf = int(np.flatnonzero(self.catalog.aggregate_of == aggregate)[0])
            raise ModelError(
                f"the states of {self.catalog.aggregate_path(leaf)!r} were not recorded. "
                "Run with record=True, or list their paths in record=[...]."
            )
        return order[first:end], times[first:end]

    def _elapsed(self, times: Vector | float) -> Vector | float:
        return (times - self.t0) - residue(self.t0)

    def at(self, selections: list[Selection], times: Vector, side: Side) -> list[NDArray[Any]]:
        """For each selection, a row of values for each of its leaves."""
        found: list[NDArray[Any]] = []
        for _, alike in itertools.groupby(selections, lambda x: x.leaves.tobytes()):
            (layout, *_), names, (leaves, *_) = zip(*alike, strict=True)
            rows, elapsed = self._place(layout, leaves, times, side)
            instances = self.catalog.rows(leaves).repeat(len(times))
            points = instances, rows.ravel(), elapsed.ravel(), np.tile(times, len(leaves))
            values = self._read(layout, names, *points).reshape(len(names), *rows.shape)
            own = [as_shown(layout, *each) for each in zip(names, values, strict=True)]
            is_alive = self._is_alive(leaves, times, side)
            found += own if is_alive.all() else [np.where(is_alive, x, np.nan) for x in own]
        return found

    def _is_alive(self, leaves: Indices, times: Vector, side: Side) -> NDArray[np.bool_]:
        """By leaf and time."""
        created, removed = (np.minimum(x, self.t_end)[:, None] for x in self.catalog.spans(leaves))
        if side == "left":
            return ~(((times <= created) & (created > self.t0)) | (times > removed))
        return ~((times < created) | (times >= removed))

    def _place(
        self, layout: Layout, leaves: Indices, times: Vector, side: Side
    ) -> tuple[Indices, Vector]:
        """The row that holds at each time, and that time as the engine counts it."""
        trace = self.recording.traces[layout.kind]
        rows = np.zeros((len(leaves), len(times)), np.int64)
        elapsed, removed = np.zeros(rows.shape), self.catalog.spans(leaves)[1]
        for i, aggregate in enumerate(self.catalog.aggregate_of[leaves].tolist()):
            own, stamps = self._rows_of(aggregate)
            holding = np.maximum(stamps.searchsorted(times, side) - 1, 0)
            meeting = holding if side == "right" else np.minimum(holding + 1, len(own) - 1)
            rows[i] = own[holding]
            within = np.fmin(self._elapsed(times), self._elapsed(removed[i]))
            elapsed[i] = np.where(stamps[meeting] == times, trace[own[meeting], TIME], within)
        return rows, elapsed

    def _read(
        self,
        layout: Layout,
        names: Sequence[str],
        instances: Indices,
        rows: Indices,
        elapsed: Vector,
        t: Vector,
    ) -> Matrix:
        """By name and point. A point is an instance, a row of its trace, and a time."""
        trace, shape = self.recording.traces[layout.kind], self.catalog.shapes[layout.kind]
        formulas = [formula_of(layout, name, self.callables) for name in names]
        slots = [slot for slot in map(slot_of, nodes_of(*formulas)) if slot is not None]
        flowing = np.array([slot for slot in slots if slot < shape.n_flowing], np.int64)
        values, length = np.empty((len(names), len(rows))), max(BLOCK // (len(flowing) + 4), 256)
        for start in range(0, len(rows), length):
            block = slice(start, start + length)
            found = _flowing(trace, rows[block], elapsed[block], flowing, shape)
            cells = dict(zip(flowing.tolist(), found, strict=True))
            for slot in slots:
                if slot >= shape.n_traced:
                    cells[slot] = self.cells[layout.kind][instances[block], slot]
                elif slot >= shape.n_flowing:
                    cells[slot] = trace[rows[block], CELLS + slot]
            callables = self.callables[layout.kind]
            for k, row in enumerate(evaluate_all(formulas, cells.__getitem__, t[block], callables)):
                values[k, block] = row
        return values

    def curve(
        self, layout: Layout, name: str, leaf: int, most: int | None = None
    ) -> tuple[Vector, NDArray[Any]]:
        """Times and values that follow the path. A time comes twice where the value jumps.

        Beyond `most` points, fewer are put inside each segment.
        """
        aggregate = int(self.catalog.aggregate_of[leaf])
        own, stamps = self._rows_of(aggregate)
        trace = self.recording.traces[layout.kind]
        t_end = float(np.fmin(self.catalog.spans(np.array([leaf]))[1][0], self.t_end))
        begins, ends = trace[own, TIME], np.append(trace[own[1:], TIME], self._elapsed(t_end))
        ends = np.maximum(begins, ends)
        flows = (
            name in layout.definitions
            or layout.states.get(name, np.inf) < self.catalog.shapes[layout.kind].n_flowing
        )
        curved = flows & (ends > begins) & ((trace[own, DEGREE] > 1) | (name in layout.definitions))
        least = PER_STEP if most is None else min(PER_STEP, max(most // len(own), 2))
        share = np.ceil(SAMPLES * (ends - begins) / (ends[-1] or 1.0)).astype(np.int64)
        parts = np.where(curved, np.maximum(share, least), 1)

        segment, point = enumerated(parts + 1)
        fraction, last = point / parts[segment], np.cumsum(parts + 1) - 1
        elapsed = begins[segment] + fraction * (ends - begins)[segment]
        next_stamps = np.append(stamps[1:], t_end)
        times = np.minimum(
            stamps[segment] + fraction * (next_stamps - stamps)[segment], next_stamps[segment]
        )
        elapsed[last], times[last] = ends, next_stamps
        instances = np.full(len(times), self.catalog.row_of[aggregate])
        (values,) = self._read(layout, [name], instances, own[segment], elapsed, times)
        values = as_shown(layout, name, values)

        same = values[:-1] == values[1:]
        if flows:
            sizes = np.maximum.reduceat(np.abs(values), last - parts)[segment[:-1]]
            same = np.abs(np.diff(values)) <= SEAM * sizes
        repeated = np.append(same & (times[:-1] == times[1:]), False)
        return times[~repeated], values[~repeated]

"""The state at any time, from the recorded segments."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.core.clock import residue
from ..engine.core.journal import TRACE_COLUMNS
from ..engine.recording import Matrix, Recording, Vector
from ..errors import ModelError
from ..program.catalog import Layout, Selection, Shape
from ..structure.levels import Indices
from .values import Moment, read

T, TIME, AGGREGATE, START, UNIT, DEGREE = range(len(TRACE_COLUMNS))
CELLS = len(TRACE_COLUMNS)


SAMPLES = 1000
"""A curve has at least about this many points, and in each solver step `PER_STEP`."""
PER_STEP = 8
BLOCK = 4096
"""Segments evaluated together. So few stay in the processor's cache for all their terms."""
FEW = 500
"""Values. NumPy takes about as long over so many as over one."""


def _flowing(segments: Matrix, elapsed: Vector, slots: range, shape: Shape) -> Matrix:
    """Some cells, each in all these rows of a trace."""
    s, degrees = (elapsed - segments[:, START]) / segments[:, UNIT], segments[:, DEGREE]
    first, count = CELLS + shape.n_traced + slots.start * shape.terms, int(degrees.max()) + 1
    series = segments[:, first : first + len(slots) * shape.terms].T
    terms = series.reshape(len(slots), shape.terms, -1)[:, :count]
    terms = np.where(np.arange(count)[:, None] <= degrees, terms, 0.0)
    value = np.zeros((len(slots), len(segments)))
    for k in range(count - 1, -1, -1):
        value = value * s + terms[:, k]
    held = segments[:, CELLS + slots.start : CELLS + slots.stop].T
    return np.where(elapsed <= segments[:, TIME], held, value)


class Dense:
    def __init__(self, end: Moment, recording: Recording, t0: float) -> None:
        self.catalog, self.callables, self.cells, self.t_end = (
            end.catalog,
            end.callables,
            end.cells,
            end.t,
        )
        self.recording, self.t0 = recording, t0
        self._indexes: dict[int, tuple[Indices, Vector, Vector]] = {}

    def _rows_of(self, aggregate: int) -> tuple[Indices, Vector]:
        """The rows of an aggregate in the trace of its kind, and their times."""
        kind = int(self.catalog.kind_of[aggregate])
        if kind not in self._indexes:
            trace = self.recording.traces[kind]
            order = np.argsort(trace[:, AGGREGATE], kind="stable")
            # A root within rounding after the end of the run counts as part of it.
            self._indexes[kind] = (
                order,
                trace[order, AGGREGATE],
                np.minimum(trace[order, T], self.t_end),
            )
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

    def at(self, selections: list[Selection], times: Vector, side: str) -> list[NDArray[Any]]:
        """For each selection, a row of values for each of its leaves."""
        found, last, place = [], None, None
        known: dict[int, Matrix] = {}
        for layout, name, leaves in selections:
            if leaves is not last:
                last, known = leaves, {}
                place = (
                    self.catalog.rows(leaves)[:, None],
                    *self._place(layout, leaves, times, side),
                )
            assert place is not None
            values = self._read(layout, name, *place, times, known)
            if not (is_alive := self.is_alive(leaves, times, side)).all():
                values = np.where(is_alive, values, np.nan)
            found.append(values)
        return found

    def is_alive(self, leaves: Indices, times: Vector, side: str) -> NDArray[np.bool_]:
        """By leaf and time."""
        created, removed = (np.minimum(x, self.t_end)[:, None] for x in self.catalog.spans(leaves))
        if side == "left":
            return ~(((times <= created) & (created > self.t0)) | (times > removed))
        return ~((times < created) | (times >= removed))

    def _place(
        self, layout: Layout, leaves: Indices, times: Vector, side: Any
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
        name: str,
        instances: Indices,
        rows: Indices,
        elapsed: Vector,
        t: Vector,
        known: dict[int, Matrix],
    ) -> NDArray[Any]:
        """At few times, many cells cost no more than one. Those are kept in `known`."""
        trace, shape = self.recording.traces[layout.kind], self.catalog.shapes[layout.kind]

        def cell(slot: int) -> Vector:
            if slot >= shape.n_traced:
                return self.cells[layout.kind][instances, slot]
            if slot >= shape.n_flowing:
                return trace[rows, CELLS + slot]
            all_rows, all_elapsed = rows.ravel(), elapsed.ravel()
            if 0 < rows.size <= FEW:
                if slot not in known:
                    width = FEW // rows.size
                    slots = range(shape.n_flowing)[slot - slot % width :][:width]
                    found = _flowing(trace[all_rows], all_elapsed, slots, shape)
                    known.update(zip(slots, found.reshape(-1, *rows.shape), strict=True))
                return known[slot]
            values, slots = np.empty(rows.size), range(slot, slot + 1)
            for start in range(0, rows.size, BLOCK):
                block = slice(start, start + BLOCK)
                values[block] = _flowing(trace[all_rows[block]], all_elapsed[block], slots, shape)[
                    0
                ]
            return values.reshape(rows.shape)

        return np.broadcast_to(read(layout, name, cell, t, self.callables), rows.shape)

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

        segment = np.repeat(np.arange(len(own)), parts + 1)
        last = np.cumsum(parts + 1) - 1
        fraction = (np.arange(len(segment)) - (last - parts)[segment]) / parts[segment]
        elapsed = begins[segment] + fraction * (ends - begins)[segment]
        next_stamps = np.append(stamps[1:], t_end)
        times = np.minimum(
            stamps[segment] + fraction * (next_stamps - stamps)[segment], next_stamps[segment]
        )
        elapsed[last], times[last] = ends, next_stamps
        values = self._read(
            layout, name, self.catalog.row_of[aggregate], own[segment], elapsed, times, {}
        )

        same = values[:-1] == values[1:]
        if flows:
            sizes = np.maximum.reduceat(np.abs(values), last - parts)[segment[:-1]]
            same = np.abs(np.diff(values)) <= 1e-11 * sizes
        repeated = np.append(same & (times[:-1] == times[1:]), False)
        return times[~repeated], values[~repeated]

"""The columns of a study: their names, and how their values are read from a batch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..engine.batches import Batch, events_by_kind
from ..engine.core.batches import FAILED, FINISHED
from ..engine.initial import Starts
from ..engine.recording import Flags, Matrix
from ..errors import ModelError
from ..lazy import pd
from ..program.algebra.evaluation import evaluate
from ..program.catalog import Catalog, Layout, Selection
from ..program.form.leaves import Word
from ..structure.levels import Indices

OWN_COLUMNS = ("replication", "t_end", "status")
"""A state that has one of these names gets the column `final <name>`."""


class Group:
    """Some selections, with their paths in the order of a table."""

    def __init__(self, catalog: Catalog, selections: list[Selection]) -> None:
        self.parts = [(layout, name, catalog.rows(leaves)) for layout, name, leaves in selections]
        self.paths, self.order = catalog.labels(selections)
        owners = [(layout, name) for layout, name, leaves in selections for _ in leaves]
        self.owners = [owners[k] for k in self.order.tolist()]

    def read(
        self, values: Callable[[Layout, str, Indices], ArrayLike], shape: tuple[int, ...]
    ) -> Matrix:
        """The last axis is by path."""
        table, first = np.empty((*shape, len(self.paths))), 0
        for layout, name, rows in self.parts:
            table[..., first : first + len(rows)] = values(layout, name, rows)
            first += len(rows)
        return table[..., self.order]


class Columns:
    """`names` are the final states and measures, `t_end`, what was drawn, and counts of events."""

    def __init__(self, starts: Starts, listed: list[str] | None) -> None:
        self.starts, catalog = starts, starts.program.catalog
        self.states, self.measures, self.counted = (
            Group(catalog, _wanted(catalog, listed, what))
            for what in ("variable", "measure", "event")
        )
        self.events = Group(catalog, catalog.everything("event"))
        drawn, self._drawn_places = self._drawn(listed is None)
        results = [*self.states.paths, *self.measures.paths]
        self.results = [f"final {path}" if path in OWN_COLUMNS else path for path in results]
        counts = [
            f"count {path}" if path in OWN_COLUMNS or _has_value(layout, name) else path
            for path, (layout, name) in zip(self.counted.paths, self.counted.owners, strict=True)
        ]
        self.names = [*self.results, "t_end", *drawn, *counts]
        self.modes = {
            path: list(layout.modes)
            for path, (layout, name) in zip(self.states.paths, self.states.owners, strict=True)
            if name == "mode" and layout.modes
        }

    def _drawn(self, all_of_them: bool) -> tuple[list[str], Indices]:
        """Their names and places. Those that the study's own options draw are always shown."""
        starts, catalog = self.starts, self.starts.program.catalog
        is_drawn: Flags = np.zeros(len(starts.base), bool)
        if all_of_them:
            for kind, cells in zip(starts.program.kinds, starts.by_kind(is_drawn), strict=True):
                for cell, initial in (kind.form.parameters | kind.form.states).items():
                    cells[:, kind.cells.slots[cell]] = not initial.is_Atom and initial.has(Word)
            is_drawn &= ~starts.is_set
        for step in starts.computed:
            each = step.override
            if each.formula and each.formula.is_random and (all_of_them or each.path):
                is_drawn[step.places] = True
        places = [np.flatnonzero(is_drawn[: starts.bounds[0]])]
        shared = catalog.level.shared_paths() if len(places[0]) else []
        selections = []
        for layout, leaves in catalog.by_layout(
            catalog.with_members(np.arange(catalog.level.n_leaves))
        ):
            for name, slot in layout.settable().items() if is_drawn.any() else ():
                own = starts.place(layout.kind, leaves, slot)
                if is_drawn[own].any():
                    selections.append(Selection(layout, name, leaves[is_drawn[own]]))
                    places.append(own[is_drawn[own]])
        group = Group(catalog, selections)
        names = [shared[k] for k in places[0]] + [
            f"initial {path}" if name in layout.states else path
            for path, (layout, name) in zip(group.paths, group.owners, strict=True)
        ]
        order = np.concatenate([np.arange(len(places[0])), len(places[0]) + group.order])
        names = [f"initial {name}" if name in OWN_COLUMNS else name for name in names]
        return names, np.concatenate(places)[order]

    def values(self, rows: Matrix, ends: Matrix) -> Matrix:
        """The states and measures, given the cells and the elapsed times by run and stop."""
        program, cells, elapsed = self.starts.program, self.starts.by_kind(rows), ends[:, :, None]
        t = self.starts.settings.t0 + elapsed

        def value(layout: Layout, name: str, rows: Indices) -> ArrayLike:
            def cell(slot: int) -> Matrix:
                return cells[layout.kind][:, :, rows, slot]

            if name in layout.states and name not in layout.definitions:
                return cell(layout.states[name])
            formula = layout.measures.get(name, layout.definitions.get(name))
            return evaluate(formula, cell, t, program.kinds[layout.kind].callables, elapsed)

        return np.concatenate([x.read(value, ends.shape) for x in (self.states, self.measures)], -1)

    def read(self, batch: Batch, until: float) -> tuple[Matrix, Matrix, Matrix]:
        """The first three arrays of `Results`."""
        program, failed = self.starts.program, batch.status == FAILED

        def by_event(group: Group, rows: Matrix) -> Matrix:
            kinds = events_by_kind(program, rows)
            return group.read(
                lambda layout, name, some: kinds[layout.kind][:, some, layout.events[name]],
                failed.shape,
            )

        values = self.values(batch.cells, batch.ends)
        counts, firsts = by_event(self.counted, batch.counts), by_event(self.events, batch.firsts)
        for each in (values, counts, firsts):
            each[failed] = np.nan
        t_end = np.where(
            batch.status == FINISHED, until, self.starts.settings.t0 + batch.ends[:, -1]
        )
        final = [values[:, -1], t_end[:, None], batch.starts[:, self._drawn_places], counts]
        return np.concatenate(final, axis=1), firsts, values[:, :-1]

    def with_modes(self, frame: pd.DataFrame) -> pd.DataFrame:
        """With their names for their numbers."""
        named = {
            path: np.array([*names, None], object)[frame[path].fillna(-1).to_numpy(int)]
            for path, names in self.modes.items()
        }
        parts = [frame.drop(columns=list(named)), pd.DataFrame(named, frame.index)]
        return pd.concat(parts, axis=1)[frame.columns] if named else frame


def event_places(catalog: Catalog, path: str) -> list[tuple[int, int]]:
    """For each instance, its aggregate in the engine and the event's number there."""
    places = []
    for layout, name, leaves in catalog.select(path, "event")[0]:
        if np.isin(leaves, list(catalog.level.populations)).any():
            raise ModelError(
                f"{path!r} is an event of members that come and go. Have it send a signal to "
                "another element, and name the event that takes that."
            )
        places += [(each, layout.events[name]) for each in catalog.aggregate_of[leaves].tolist()]
    return places


def _has_value(layout: Layout, name: str) -> bool:
    kinds = layout.states, layout.parameters, layout.definitions, layout.measures
    return any(name in each for each in kinds)


def _wanted(catalog: Catalog, listed: list[str] | None, what: str) -> list[Selection]:
    if listed is None:
        return catalog.everything(what)
    found = []
    for path in dict.fromkeys(listed):
        if picked := catalog.level.locate(path).picked:
            raise ModelError(
                f"each run has other members, so {path!r} is no column of a study. Ask for "
                f"{picked.name}.count, {picked.name}.<event>, or a scheme's measure."
            )
        events: list[Selection] = []
        with contextlib.suppress(ModelError):
            events = catalog.select(path, "event")[0]
        if what == "event":
            found += events
        elif not events or events[0].name in events[0].layout.names("result"):
            results = catalog.select(path, "result")[0]
            found += [each for each in results if each.name in each.layout.names(what)]
    return found

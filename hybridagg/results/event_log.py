"""The log of firings, as times and as a table."""

from __future__ import annotations

import numpy as np

from ..engine.recording import Recording, Vector
from ..errors import ModelError
from ..lazy import pd
from ..program.catalog import Catalog, Selection
from ..structure.arrays import matches
from ..structure.levels import Indices


def not_recorded(what: str) -> ModelError:
    return ModelError(f"{what} were not recorded. Run with record=True or record='events'.")


def is_logged(catalog: Catalog, recording: Recording, selection: Selection) -> bool:
    """A file does not say which events `record` named, but each that it left out has no row."""
    layout, name, leaves = selection
    leaves = catalog.with_members(leaves) if len(catalog.with_members(leaves)) else leaves
    aggregates, event = catalog.aggregate_of[leaves], layout.events[name]
    if recording.kept.paths is not None:
        fired = aggregates[recording.counts[layout.kind][catalog.rows(leaves), event] > 0]
        if not np.isin(fired, recording.events[recording.events[:, 3] == event, 2]).all():
            return False
    return bool(recording.kept.logged[aggregates].all())


def event_times(catalog: Catalog, recording: Recording, selections: list[Selection]) -> Vector:
    wanted = np.zeros(len(recording.events), bool)
    for selection in selections:
        wanted |= firings(catalog, recording, selection) >= 0
    return recording.events[wanted, 0]


def firings(catalog: Catalog, recording: Recording, selection: Selection) -> Indices:
    """For each row of the log of events: the position of its leaf in the selection, or else -1."""
    layout, name, leaves = selection
    if not is_logged(catalog, recording, selection):
        raise not_recorded(f"the times of {name!r}")
    _, _, aggregates, events = recording.events.T
    position_of = np.full(len(catalog.kind_of), -1)
    position_of[catalog.aggregate_of[leaves]] = np.arange(len(leaves))
    members = position_of[catalog.aggregate_of[catalog.level.n_leaves :]]
    shared = position_of[catalog.aggregate_of[catalog.level.roster.prototypes]]
    position_of[len(position_of) - len(members) :] = np.where(members < 0, shared, members)
    return np.where(events == layout.events[name], position_of[aggregates.astype(np.int64)], -1)


def event_table(catalog: Catalog, recording: Recording) -> pd.DataFrame:
    if not recording.kept.logged.any():
        raise not_recorded("the events")
    t, rounds, aggregates, events = recording.events.T
    most = max(counts.shape[1] for counts in recording.counts)
    keys, key_of = np.unique((aggregates * most + events).astype(np.int64), return_inverse=True)
    leaves, names = np.zeros(len(keys), np.int64), np.empty(len(keys), object)
    for layout, name, some in catalog.everything("event"):
        theirs, ours = matches(catalog.aggregate_of[some] * most + layout.events[name], keys)
        leaves[ours], names[ours] = some[theirs], name
    paths = np.array([path or catalog.level.name for path in catalog.leaf_paths(leaves)], object)
    # Within a round aggregates do not affect each other, so they are listed by path.
    order = np.lexsort((leaves[key_of], rounds, t))
    key_of = key_of[order]
    columns = {"t": t[order], "round": rounds[order].astype(np.int64)}
    texts = {"aggregate": paths[key_of], "event": names[key_of]}
    return pd.DataFrame(columns | {name: pd.array(text, dtype=str) for name, text in texts.items()})

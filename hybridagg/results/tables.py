"""The logs of events and signals, as tables."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.core.clock import add, residue
from ..engine.core.journal import SIGNAL_COLUMNS
from ..engine.recording import Matrix, Recording, Vector
from ..errors import ModelError
from ..lazy import pd
from ..model.contacts import PLAIN, TO
from ..program.catalog import Catalog, Selection
from ..program.populations import CARRIED
from ..structure.arrays import matches
from ..structure.levels import Indices
from ..structure.message import column_of
from ..structure.routes import Routes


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


def signal_table(
    catalog: Catalog, recording: Recording, ports: Indices, t0: float, t_end: float
) -> pd.DataFrame:
    """The signals that have passed these ports of the model."""
    own = ports[np.isin(ports, catalog.senders)]
    passing = catalog.routes.taken(np.isin(catalog.routes.targets, np.setdiff1d(ports, own)))
    routes = Routes.joined([Routes.in_place(own), passing])
    is_entry = np.isin(catalog.senders, catalog.level.entries())
    if not (recording.kept.ports | is_entry)[np.isin(catalog.senders, routes.origins)].all():
        raise not_recorded("these signals")
    log = recording.signals
    rows, route = matches(catalog.senders[log[:, 2].astype(np.int64)], routes.origins)
    log, routes = log[rows], routes.taken(route)
    delays, delay_of = np.unique(routes.delays, return_inverse=True)
    lows = np.array([*map(residue, delays.tolist())])[delay_of]
    sums: Any = add  # it works on arrays as well
    t = sums(*sums(log[:, 0], log[:, 1], routes.delays, lows), t0, residue(t0))[0]
    under_way = (t > t_end) & (is_entry[log[:, 2].astype(np.int64)] | (routes.delays > 0))
    under_way |= t > t_end + 32 * np.spacing(abs(t_end) + abs(t0))  # a relay dates signals ahead
    order = np.lexsort((routes.origins, routes.targets, t))
    order = order[~(under_way | _for_others(catalog, log, routes))[order]]
    routes = routes.taken(order)
    passed, port_of = np.unique(routes.targets, return_inverse=True)
    names = np.array([catalog.level.port_path(port) for port in passed.tolist()], object)
    values = _values(catalog, log[order, len(SIGNAL_COLUMNS) :], routes, ports)
    contacts = names[port_of]
    for k in np.flatnonzero(routes.origins == routes.targets) if catalog.level.populations else ():
        contacts[k] = contacts[k].replace("[*]", f"[{log[order[k], -CARRIED]:.0f}]")
    return pd.DataFrame({"t": t[order], "contact": pd.array(contacts, dtype=str), **values})


def _for_others(catalog: Catalog, log: Matrix, routes: Routes) -> NDArray[np.bool_]:
    """Whether `to=` kept a signal from this instance of an `add_many`."""
    found, sockets = np.zeros(len(log), bool), catalog.socket_of[routes.origins]
    for name, ids in routes.attached.items():
        for port in np.unique(routes.targets[~np.isnan(ids)]) if name.startswith(TO) else ():
            rows = np.flatnonzero((routes.targets == port) & ~np.isnan(ids))
            for row in rows if "[*]" not in catalog.level.port_path(port) else ():
                place = catalog.sockets[sockets[row]].fields.carried().index(name.removeprefix(TO))
                found[row] = log[row, len(SIGNAL_COLUMNS) + place] != ids[row]
    return found


def _values(catalog: Catalog, sent: Matrix, routes: Routes, ports: Indices) -> dict[str, Any]:
    """The column of values, a dict where the contact has fields, and a column for each field."""
    count = len(catalog.sockets)
    pairs = catalog.socket_of[routes.origins] * count + catalog.socket_of[routes.targets]
    values: Any = np.zeros(len(pairs))
    sockets = [catalog.sockets[number] for number in np.unique(catalog.socket_of[ports])]
    fields = {name: np.full(len(pairs), np.nan) for each in sockets for name in each.fields.names}
    for pair in np.unique(pairs).tolist():
        rows = pairs == pair
        carried, taken = (catalog.sockets[number].fields for number in divmod(pair, count))
        columns = dict(zip(carried.carried(), sent[rows].T, strict=False))
        for name, attached in routes.taken(rows).attached.items():
            if not (np.isnan(attached).all() or name.startswith(TO)):
                columns[name] = np.where(np.isnan(attached), columns.get(name, np.nan), attached)
        if taken.plain and PLAIN in columns:
            values[rows] = columns[PLAIN]
            continue
        names = [name for name in taken.names or columns if name in columns]
        table = np.array([columns[name] for name in names]).reshape(len(names), rows.sum()).T
        values = values.astype(object)
        values[rows] = [dict(zip(names, row, strict=True)) for row in table.tolist()]
        for name in names:
            fields.setdefault(name, np.full(len(pairs), np.nan))[rows] = columns[name]
    return {PLAIN: values} | {column_of(name): column for name, column in fields.items()}

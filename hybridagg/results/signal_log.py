"""The log of signals, as a table for any contacts. It holds each once, where it was sent."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.core.clock import add, residue
from ..engine.core.journal import SIGNAL_COLUMNS
from ..engine.recording import Matrix, Recording
from ..lazy import pd
from ..model.contacts import PLAIN, TO
from ..program.catalog import Catalog
from ..program.populations import CARRIED
from ..structure.arrays import matches
from ..structure.levels import Indices
from ..structure.message import column_of
from ..structure.routes import Routes
from .event_log import not_recorded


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
    # A relay dates signals ahead. One that is late by a few roundings was sent at the end itself.
    under_way |= t > t_end + 32 * np.spacing(abs(t_end) + abs(t0))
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

"""The routes that end at aggregates, as the columns of the engine's ports and channels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import ModelError
from ..model.contacts import PLAIN
from ..model.events import On
from ..structure.levels import Indices
from ..structure.routes import Numbers, Routes
from ..structure.wiring import Wiring
from .catalog import Catalog
from .passes.sensitivities import Differentiation
from .populations import birth_cells, birth_ports, routing

Columns = Mapping[str, Any]
"""Of some records, by field: an array, or one number for all."""


class Channels(NamedTuple):
    ports: Columns
    channels: Columns
    field_maps: list[int]
    attachments: Numbers
    routes: Columns
    widest: int
    """The most values that a receiver takes."""


def build_channels(catalog: Catalog, wiring: Wiring, differentiation: Differentiation) -> Channels:
    routes, rank, index, bounds = _by_sender(catalog, wiring.channels)
    if differentiation.directions:  # what is attached has no derivative, and takes this for one
        routes = routes._replace(attached=routes.attached | {"*zero": np.zeros(len(rank))})
    leaves = wiring.leaf_of[routes.targets]
    first_input = np.array([layout.first_input for layout in catalog.layouts])[
        catalog.layout_of[leaves]
    ]
    field_maps, map_of = _field_maps(catalog, wiring, routes, differentiation)
    return Channels(
        {"first": bounds[:-1:2], "delayed": bounds[1::2], "end": bounds[2::2]},
        {
            "receiver": catalog.aggregate_of[leaves],
            "input": first_input + wiring.contact_of[routes.targets] - wiring.n_outputs[leaves],
            "index": index.astype(float),
            "rank": rank.astype(float),
            "field_map": map_of,
            "attached": np.arange(len(rank)) * len(routes.attached) if routes.attached else 0,
            "delay": routes.delays,
        },
        field_maps,
        np.array(list(routes.attached.values()), float).T.ravel(),
        routing(wiring, routes),
        max((field_maps[first] for first in np.unique(map_of)), default=0),
    )


def _by_sender(catalog: Catalog, routes: Routes) -> tuple[Routes, Indices, Indices, Indices]:
    """In the order of their ports and delays, with their ranks and their numbers at their inputs.

    The last array has, for each port, where its instant channels begin and then its delayed ones.
    """
    by_rank = routes.delivery_order()
    index = np.arange(len(by_rank)) - routes.targets[by_rank].searchsorted(routes.targets[by_rank])

    engine_port = np.zeros(catalog.level.n_ports, np.int64)
    engine_port[catalog.senders] = np.arange(len(catalog.senders))
    rank = np.lexsort((routes.delays[by_rank], engine_port[routes.origins[by_rank]]))
    routes = routes.taken(by_rank[rank])
    halves = 2 * engine_port[routes.origins] + (routes.delays > 0)
    bounds = halves.searchsorted(np.arange(2 * len(catalog.senders) + 1))
    return routes, rank, index[rank], bounds


def _field_maps(
    catalog: Catalog, wiring: Wiring, routes: Routes, differentiation: Differentiation
) -> tuple[list[int], Indices]:
    """Where each value that a receiver takes comes from: the sender's, or from -1 down attached."""
    sorts = (
        wiring.socket_of[routes.origins] * len(wiring.sockets) + wiring.socket_of[routes.targets]
    )
    for values in routes.attached.values():
        sorts = 2 * np.unique(sorts, return_inverse=True)[1] + np.isnan(values)
    _, examples, sort_of = np.unique(sorts, return_index=True, return_inverse=True)
    field_maps: list[int] = []
    starts, births = [], birth_ports(wiring)
    for k in examples.tolist():
        origin, target = int(routes.origins[k]), int(routes.targets[k])
        carried, taken = (
            wiring.sockets[wiring.socket_of[port]].fields.carried() for port in (origin, target)
        )
        places = {name: j for j, name in enumerate(carried)}
        places |= {
            name: -1 - j
            for j, (name, values) in enumerate(routes.attached.items())
            if not np.isnan(values[k])
        }
        cells: dict[str, int] = {}
        if target in births:
            is_plain = wiring.sockets[wiring.socket_of[origin]].fields.plain
            fields = [name for name, j in places.items() if j < 0 or not is_plain]
            cells = birth_cells(catalog, wiring.leaf_of[target] + 1, fields, origin)
            taken = tuple(cells)
        elif taken == (PLAIN,) and PLAIN not in places and not _reads_value(wiring, target):
            taken = ()
        if not set(taken) <= set(places):
            path = wiring.flat.level.port_path
            raise ModelError(
                f"the fields do not fit: {path(origin)!r} carries {[*places]}, and "
                f"{path(target)!r} takes {[*taken]}. Give every job that reaches it those fields, "
                "or declare fewer."
            )
        starts.append(len(field_maps))
        own = [places[name] for name in taken]
        if differentiation.directions:
            directions, zero = range(differentiation.directions), places["*zero"]
            slopes = [
                differentiation.place(k, j) if j >= 0 else zero for j in own for k in directions
            ]
            own += [zero] * (differentiation.width - len(own)) + [
                *map(differentiation.place, directions),
                *slopes,
            ]
        field_maps += [len(own), *own, *cells.values()]
    return field_maps, np.array(starts, np.int64)[sort_of]


def _reads_value(wiring: Wiring, port: int) -> bool:
    """A plain input that only counts its signals can take a job of any shape from a ready part."""
    leaf = wiring.leaf_of[port]
    aggregate = wiring.aggregates[wiring.flat.models[leaf]]
    contact = list(aggregate.inputs.values())[wiring.contact_of[port] - wiring.n_outputs[leaf]]
    events = [
        e
        for e in aggregate.events.values()
        if isinstance(e.trigger, On) and e.trigger.input == contact
    ]
    return contact.continuous or any(
        e.do or any(each.has(contact) for each in e.formulas()) for e in events
    )

"""What the engine is told of populations, and of the channels that create or pick a receiver."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, unknown
from ..model.contacts import PLAIN, TO
from ..structure.levels import Indices, stir
from ..structure.overrides import Override
from ..structure.routes import Routes
from ..structure.wiring import Wiring
from .catalog import Catalog

CARRIED = 2
"""Values at the end of each signal in such a model: its sender's id, and a key for a birth."""


class PopulationPlan(NamedTuple):
    leaf: int
    """Of its prototype. Its keeper's is the one before."""
    founders: int
    exit_port: int
    """The keeper's, among the engine's ports."""
    given: dict[str, NDArray[np.float64]]
    """Values for each founder, by name."""


def plan_populations(wiring: Wiring, catalog: Catalog) -> list[PopulationPlan]:
    plans = {}
    for leaf, founders in catalog.level.populations.items():
        port = np.flatnonzero(catalog.senders == wiring.flat.first_ports[leaf - 1])[0]
        plans[leaf] = PopulationPlan(leaf, founders, int(port), {})
    for each in reversed(wiring.flat.overrides) if plans else ():
        for row in np.flatnonzero(np.isin(each.targets, list(plans)) & (each.assumptions is None)):
            given = plans[each.targets[row]].given
            given.pop(each.name, None)
            if each.values.ndim == 2:
                given[each.name] = each.values[row]
    return list(plans.values())


def for_prototypes(wiring: Wiring) -> list[Override]:
    """The overrides, but for those whose values differ from one member to the next."""
    leaves = list(wiring.flat.level.populations)

    def varies(each: Override) -> bool:
        is_drawn = each.formula and each.formula.is_random and each.assumptions is None
        return each.values.ndim == 2 or bool(is_drawn and np.isin(each.targets, leaves).any())

    return [each for each in wiring.flat.overrides if not (leaves and varies(each))]


def birth_ports(wiring: Wiring) -> Indices:
    """Each keeper's "new" is its last port."""
    return wiring.flat.first_ports[list(wiring.flat.level.populations)] - 1


def birth_cells(catalog: Catalog, leaf: int, fields: list[str], origin: int) -> dict[str, int]:
    """The cell of a new member that each of these fields sets."""
    layout = catalog.layouts[catalog.layout_of[leaf]]
    cells = {name: slot for name, slot in layout.settable().items() if name != "mode"}
    for name in sorted({*fields} - {*cells, PLAIN, "born"}):
        error = unknown("state or parameter", name, cells, repr(catalog.level.leaf_path(leaf)))
        sender = catalog.level.port_path(origin)
        raise ModelError(f"{sender!r} makes members with the field {name!r}, but {error}")
    return {name: cells[name] for name in fields if name in cells}


def routing(wiring: Wiring, routes: Routes) -> dict[str, NDArray[np.generic]]:
    """The columns of the engine's `Route` records, if the model needs any."""
    flat, prototypes = wiring.flat, list(wiring.flat.level.populations)
    picks = {name: each for name, each in routes.attached.items() if name.startswith(TO)}
    if not (prototypes or picks):
        return {}
    population_of = np.full(flat.level.n_leaves + 1, -1)  # the last is for A0
    population_of[prototypes] = np.arange(len(prototypes))
    senders, receivers = wiring.leaf_of[routes.origins], wiring.leaf_of[routes.targets]
    creates = np.isin(routes.targets, birth_ports(wiring))
    to, wanted = np.full(len(senders), -1), np.zeros(len(senders))
    for name, ids in picks.items():
        field, sockets = name.removeprefix(TO), wiring.socket_of[routes.origins]
        for socket in np.unique(sockets[~np.isnan(ids)]).tolist():
            rows, carried = (sockets == socket) & ~np.isnan(ids), wiring.sockets[socket].fields
            if field not in carried.carried():
                path = flat.level.port_path(routes.origins[rows][0])
                raise unknown("field", field, carried.carried(), f"{path!r}, which to= reads,")
            to[rows], wanted[rows] = carried.carried().index(field), ids[rows]
    is_own = senders >= 0
    output = np.where(is_own, wiring.contact_of[routes.origins], routes.origins)
    keys = stir(np.where(is_own, flat.keys[senders], np.uint64(0)) + output.astype(np.uint64))
    return {
        "population": population_of[receivers + creates],
        "source": population_of[senders],
        "creates": creates,
        "to": to,
        "wanted": wanted,
        "key": stir(keys + flat.keys[receivers] + routes.delays.view(np.uint64)),
    }

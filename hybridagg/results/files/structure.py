"""The levels of a model, its contacts and its channels: what turns a path into numbers."""

from __future__ import annotations

import numpy as np

from ...model.contacts import Fields
from ...structure.levels import Level, Placement, Roster, Socket
from ...structure.routes import Routes
from .archive import Arrays, Json, fields_of, keyed, keywords_of, require

LEVEL = keyed("name", "is_leaf", "shared", "n_leaves", "n_ports", "n_shared", components="vectors")
PLACEMENT = keyed("count", "first_leaf", "first_port", "first_shared")
SOCKET = keyed("number", "is_output", "continuous")


def write_levels(top: Level) -> list[Json]:
    """Each once, and after its members. So the whole model is last."""
    stored: list[Json] = []
    numbers: dict[int, int] = {}

    def number(level: Level) -> int:
        if id(level) not in numbers:
            members = {
                name: fields_of(x, PLACEMENT) | {"level": number(x.level), "founders": x.founders}
                for name, x in level.members.items()
            }
            contacts = {name: write_contact(socket) for name, socket in level.sockets.items()}
            numbers[id(level)] = len(stored)
            stored.append(fields_of(level, LEVEL) | {"contacts": contacts, "members": members})
        return numbers[id(level)]

    number(top)
    return stored


def read_levels(stored: list[Json]) -> Level:
    levels: list[Level] = []
    for each in stored:
        sockets = {name: read_contact(contact) for name, contact in each["contacts"].items()}
        level = Level(sockets=sockets, assumptions={}, **keywords_of(each, LEVEL))
        for name, member in each["members"].items():
            place, founders = keywords_of(member, PLACEMENT), member.get("founders")
            level.members[name] = Placement(levels[member["level"]], founders=founders, **place)
        levels.append(level)
    return levels[-1]


def write_roster(roster: Roster, arrays: Arrays) -> Json:
    return {name: arrays.put(column, column.dtype) for name, column in roster._asdict().items()}


def read_roster(stored: Json, arrays: Arrays, level: Level) -> Roster:
    prototypes = arrays.indices(stored["prototypes"], level.n_leaves)
    require(np.isin(prototypes, list(level.populations)).all(), "a member has no population")
    ids = arrays.get(stored["ids"], np.int64, len(prototypes))
    times = (arrays.get(stored[name], float, len(ids)) for name in Roster._fields[2:])
    return Roster(prototypes, ids, *times)


def write_contact(socket: Socket) -> Json:
    names, others = socket.fields
    return fields_of(socket, SOCKET) | {"fields": list(names), "passes_others": others}


def read_contact(stored: Json) -> Socket:
    fields = Fields(tuple(stored["fields"]), stored["passes_others"])
    return Socket(fields=fields, **keywords_of(stored, SOCKET))


def write_routes(routes: Routes, arrays: Arrays) -> Json:
    return {
        "origin": arrays.put(routes.origins, "int64"),
        "target": arrays.put(routes.targets, "int64"),
        "delay": arrays.put(routes.delays),
        "attached": {name: arrays.put(values) for name, values in routes.attached.items()},
    }


def read_routes(stored: Json, arrays: Arrays, n_ports: int) -> Routes:
    delays = arrays.get(stored["delay"], float, None)
    require((delays >= 0).all(), "a delay is negative")
    return Routes(
        origins=arrays.indices(stored["origin"], n_ports, len(delays)),
        targets=arrays.indices(stored["target"], n_ports, len(delays)),
        delays=delays,
        attached={
            name: arrays.get(values, float, len(delays))
            for name, values in stored["attached"].items()
        },
    )

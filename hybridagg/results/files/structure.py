"""The levels of a model, its contacts and its channels: what turns a path into numbers."""

from __future__ import annotations

import numpy as np

from ...model.contacts import Fields
from ...structure.levels import Level, Placement, Roster, Socket
from ...structure.routes import Routes
from .archive import Arrays, Json, require


def write_levels(top: Level) -> list[Json]:
    """Each once, and after its members. So the whole model is last."""
    stored: list[Json] = []
    numbers: dict[int, int] = {}

    def number(level: Level) -> int:
        if id(level) not in numbers:
            members = {
                name: {
                    "level": number(member.level),
                    "count": None if member.count is None else int(member.count),
                    "first_leaf": int(member.first_leaf),
                    "first_port": int(member.first_port),
                    "first_shared": int(member.first_shared),
                    "founders": member.founders,
                }
                for name, member in level.members.items()
            }
            numbers[id(level)] = len(stored)
            stored.append(_write_level(level, members))
        return numbers[id(level)]

    number(top)
    return stored


def _write_level(level: Level, members: Json) -> Json:
    return {
        "name": level.name,
        "is_leaf": level.is_leaf,
        "contacts": {name: write_contact(socket) for name, socket in level.sockets.items()},
        "vectors": level.components,
        "shared": level.shared,
        "members": members,
        "n_leaves": int(level.n_leaves),
        "n_ports": int(level.n_ports),
        "n_shared": int(level.n_shared),
    }


def read_levels(stored: list[Json]) -> Level:
    levels: list[Level] = []
    for each in stored:
        members = {
            name: Placement(
                level=levels[member["level"]],
                count=member["count"],
                first_leaf=member["first_leaf"],
                first_port=member["first_port"],
                first_shared=member["first_shared"],
                founders=member.get("founders"),
            )
            for name, member in each["members"].items()
        }
        level = Level(
            name=each["name"],
            is_leaf=each["is_leaf"],
            sockets={name: read_contact(contact) for name, contact in each["contacts"].items()},
            components=each["vectors"],
            assumptions={},
            shared=each["shared"],
            members=members,
            n_leaves=each["n_leaves"],
            n_ports=each["n_ports"],
            n_shared=each["n_shared"],
        )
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
    return {
        "number": int(socket.number),
        "fields": list(socket.fields.names),
        "passes_others": socket.fields.others,
        "is_output": socket.is_output,
        "continuous": socket.continuous,
    }


def read_contact(stored: Json) -> Socket:
    return Socket(
        number=stored["number"],
        fields=Fields(tuple(stored["fields"]), stored["passes_others"]),
        is_output=stored["is_output"],
        continuous=stored["continuous"],
    )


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

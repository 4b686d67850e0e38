"""The levels of a model as plain data, which turn a path into numbers and back.

Leaves (instances of aggregates) and ports (instances of contacts) are numbered in the order of
their paths, so nothing depends on the order in which a scheme was put together.
"""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, unknown
from ..model.contacts import Fields
from ..model.paths import Step, split

Indices = NDArray[np.int64]


class Socket(NamedTuple):
    """A contact of a level. Its port is `number` past the level's first."""

    number: int
    fields: Fields
    is_output: bool


class Placement(NamedTuple):
    """A member of a level. `count` is None for a single one."""

    level: Level
    count: int | None
    first_leaf: int
    first_port: int


@dataclass
class Level:
    """An aggregate or a scheme, wherever it is used."""

    name: str
    is_leaf: bool
    sockets: dict[str, Socket]
    members: dict[str, Placement] = field(default_factory=dict)
    n_leaves: int = 0
    n_ports: int = 0

    def place(self, name: str, level: Level, count: int | None) -> None:
        self.members[name] = Placement(level, count, self.n_leaves, self.n_ports)
        self.n_leaves += level.n_leaves * (1 if count is None else count)
        self.n_ports += level.n_ports * (1 if count is None else count)

    def entries(self) -> Indices:
        """The ports of its inputs."""
        return np.array(
            [each.number for each in self.sockets.values() if not each.is_output], np.int64
        )

    def locate(self, path: str) -> Location:
        """Follow a path through the elements that it names."""
        steps = split(path)
        level, shape = self, []
        leaves = ports = np.zeros(1, np.int64)
        while steps and steps[0].name in level.members:
            step = steps.pop(0)
            member = level.members[step.name]
            positions = _positions(step, member.count, path)
            level = member.level
            leaves = np.add.outer(leaves, member.first_leaf + positions * level.n_leaves).ravel()
            ports = np.add.outer(ports, member.first_port + positions * level.n_ports).ravel()
            shape += [len(positions)] * (step.position == "*")
        if len(steps) > 1:
            raise unknown("element", steps[0].name, level.members, repr(level.name))
        return Location(path, level, leaves, ports, steps[0] if steps else None, bool(shape))

    def leaf_path(self, leaf: int) -> str:
        """Empty for a lone aggregate."""
        return self._path(leaf, "first_leaf", "n_leaves")

    def port_path(self, port: int) -> str:
        return self._path(port, "first_port", "n_ports")

    def _path(self, number: int, first: str, size: str) -> str:
        level, steps = self, []
        own = first == "first_port"
        while not (number < len(level.sockets) if own else level.is_leaf):
            members = list(level.members.items())
            found = bisect.bisect_right(members, number, key=lambda item: getattr(item[1], first))
            name, member = members[found - 1]
            level = member.level
            position, number = divmod(number - getattr(member, first), getattr(level, size))
            steps.append(name if member.count is None else f"{name}[{position}]")
        return ".".join([*steps, list(level.sockets)[number]] if own else steps)

    def leaf_paths(self) -> list[str]:
        if self.is_leaf:
            return [""]
        paths = []
        for name, member in self.members.items():
            inner = ["." + path if path else "" for path in member.level.leaf_paths()]
            heads = (
                [name] if member.count is None else [f"{name}[{i}]" for i in range(member.count)]
            )
            paths += [head + tail for head in heads for tail in inner]
        return paths


class Location(NamedTuple):
    """Where a path leads: copies of one level, and the step that is left, if any."""

    path: str
    level: Level
    leaves: Indices
    """The first leaf of each copy, ..."""
    ports: Indices
    """... and its first port."""
    last: Step | None
    is_wild: bool

    def all_leaves(self) -> Indices:
        return np.add.outer(self.leaves, np.arange(self.level.n_leaves)).ravel()

    def name(self, what: str) -> str:
        """The last step, which is to name something inside an aggregate."""
        if self.last is None:
            raise ModelError(f"{self.path!r} is an element. Add the name of a {what}.")
        if not self.level.is_leaf:
            raise unknown("element", self.last.name, self.level.members, repr(self.level.name))
        return str(self.last)

    def socket(self) -> Socket:
        if str(self.last) not in self.level.sockets:
            raise unknown(
                "contact", str(self.last or ""), self.level.sockets, repr(self.level.name)
            )
        return self.level.sockets[str(self.last)]


def _positions(step: Step, count: int | None, path: str) -> Indices:
    if count is None:
        if step.position is not None:
            raise ModelError(
                f"in {path!r}, {step.name!r} is a single element. Leave out the index."
            )
        return np.zeros(1, np.int64)
    if step.position == "*":
        return np.arange(count)
    if step.position is None or int(step.position) >= count:
        raise ModelError(
            f"in {path!r}, {step.name!r} has {count} instances. "
            f"Write {step.name}[0] to {step.name}[{count - 1}], or {step.name}[*] for all."
        )
    return np.array([int(step.position)])

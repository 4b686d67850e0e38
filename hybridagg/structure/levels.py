"""The levels of a model as plain data, which turn a path into numbers and back.

Leaves (instances of aggregates) and ports (instances of contacts) are numbered in the order of
their paths, so nothing depends on the order in which a scheme was put together.
"""

from __future__ import annotations

import bisect
import functools
import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ModelError, unknown
from ..model.contacts import Fields
from ..model.paths import PathStep, entered, former_parameters, joined, split
from .arrays import Indices, shifted

Words = NDArray[np.uint64]


def name_hash(name: str) -> np.uint64:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def stir(words: Words) -> Words:
    """Spread each bit over the word, so that hashes can be chained."""
    for _ in range(2):
        words = (words ^ (words >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return words ^ (words >> np.uint64(32))


class Socket(NamedTuple):
    """A contact of a level. Its port is `number` past the level's first."""

    number: int
    fields: Fields
    is_output: bool
    continuous: bool


MEMBERS = "*"
"""Ends the name under which a population's prototype is placed, right after its keeper."""


class Roster(NamedTuple):
    """The members that a result knows, by prototype and id. Their leaves follow the model's."""

    prototypes: Indices
    ids: Indices
    parents: NDArray[np.float64]
    created: NDArray[np.float64]
    removed: NDArray[np.float64]
    """NaN for those alive."""
    elapsed: NDArray[np.float64]
    """The time of the removal, as the engine counts it."""

    def rows(self, prototypes: Indices, step: PathStep, path: str) -> Indices:
        rows = np.flatnonzero(np.isin(self.prototypes, prototypes))
        if step.is_wild:
            among = step.among(sys.maxsize)
            ids = self.ids[rows] - among.start
            return rows[(ids >= 0) & (ids < among.stop - among.start) & (ids % among.step == 0)]
        if not len(rows := rows[self.ids[rows] == int(str(step.position))]):
            raise ModelError(
                f"in {path!r}, {step.name!r} has no such member, or it has left and was not "
                f"recorded. See run.members({step.name!r})."
            )
        return rows


NOBODY = Roster(*np.zeros((2, 0), np.int64), *np.zeros((4, 0)))


@dataclass(frozen=True)
class Placement:
    """A member of a level. `count` is None for a single one."""

    level: Level
    count: int | None
    first_leaf: int
    first_port: int
    first_shared: int
    founders: int | None = None
    """For a prototype: how many members its population has at the start."""

    @property
    def size(self) -> int:
        return 1 if self.count is None else self.count

    def offsets(self, positions: Indices) -> tuple[Indices, Indices, Indices]:
        """The first leaf, port and slot of each of these instances."""
        return (
            self.first_leaf + positions * self.level.n_leaves,
            self.first_port + positions * self.level.n_ports,
            self.first_shared + positions * self.level.n_shared,
        )


@dataclass
class Level:
    """An aggregate or a scheme, wherever it is used."""

    name: str
    is_leaf: bool
    sockets: dict[str, Socket]
    components: dict[str, list[str]]
    assumptions: dict[str, dict[str, bool]]
    shared: dict[str, int] = field(default_factory=dict)
    """The slots of a scheme's own parameters."""
    members: dict[str, Placement] = field(default_factory=dict)
    n_leaves: int = 0
    n_ports: int = 0
    n_shared: int = 0
    settable: dict[str, list[str]] = field(default_factory=dict)
    """Of an aggregate: the names that take a value as a "parameter", and as a "state"."""
    modes: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    roster: Roster = NOBODY
    """Of the whole model, in a result."""

    @functools.cached_property
    def populations(self) -> dict[int, int]:
        """By the leaf of each prototype in it, that one's `founders`."""
        found: dict[int, int] = {}
        for each in self.members.values():
            inner = each.level.populations if each.founders is None else {0: each.founders}
            for first in each.offsets(np.arange(each.size))[0].tolist() if inner else ():
                found |= {first + leaf: founders for leaf, founders in inner.items()}
        return found

    def place(
        self, name: str, level: Level, count: int | None, founders: int | None = None
    ) -> None:
        firsts = self.n_leaves, self.n_ports, self.n_shared
        placed = self.members[name] = Placement(level, count, *firsts, founders)
        self.n_leaves += level.n_leaves * placed.size
        self.n_ports += level.n_ports * placed.size
        self.n_shared += level.n_shared * placed.size

    def entries(self) -> Indices:
        """The ports of its inputs."""
        return np.array([self.sockets[name].number for name in self.input_names()], np.int64)

    def input_names(self) -> list[str]:
        return [name for name, each in self.sockets.items() if not each.is_output]

    def locate(self, path: str) -> Location:
        """Follow a path through the elements that it names."""
        steps, level, is_wild = split(path), self, False
        offsets, picked = [np.zeros(1, np.int64)] * 3, None
        while steps and (matched := level._matching(steps)):
            depth, level = matched[0][0], matched[0][1].level
            step = steps[depth - 1]
            if matched[0][1].founders is not None:
                picked, step = step, PathStep(step.name, None)
            own = [each.offsets(_positions(step, each.count, path)) for _, each in matched]
            offsets = [
                shifted(np.concatenate(inner), outer)
                for outer, *inner in zip(offsets, *own, strict=True)
            ]
            is_wild |= any(step.is_wild for step in steps[:depth])
            steps = steps[depth:]
        rest = joined(*steps)
        leaves, ports, shared = offsets
        if len(steps) > 1 and not level.is_leaf:
            # A flattened scheme holds the parameters of its former levels, named by their paths.
            slots = level.shared | {x: level.shared[y[0]] for x, y in level.components.items()}
            if not (names := former_parameters(rest, slots)):
                raise unknown("element", steps[0].name, level.members, repr(level.name))
            is_wild, rest = is_wild or any(step.is_wild for step in steps), names[0]
            leaves, ports = leaves.repeat(len(names)), ports.repeat(len(names))
            shared = np.add.outer(shared, [slots[name] - slots[rest] for name in names]).ravel()
        if picked and self.roster is not NOBODY:
            leaves = self.n_leaves + self.roster.rows(leaves, picked, path)
        return Location(path, level, leaves, ports, shared, rest or None, is_wild, picked)

    def _matching(self, steps: list[PathStep]) -> list[tuple[int, Placement]]:
        """With an index, the name of a population leads to its prototype."""
        members = self.members
        return [
            (depth, members.get(name + MEMBERS * bool(steps[depth - 1].position), members[name]))
            for depth, name in entered(steps, members)
        ]

    def leaf_path(self, leaf: int) -> str:
        """Empty for a lone aggregate. A prototype has the path of its population."""
        if (row := leaf - self.n_leaves) >= 0:
            return f"{self.leaf_path(self.roster.prototypes[row])}[{self.roster.ids[row]}]"
        return self._path(leaf, is_port=False)

    def port_path(self, port: int) -> str:
        return self._path(port, is_port=True)

    def _path(self, number: int, is_port: bool) -> str:
        """Goes down by the member whose numbers hold `number`, to a leaf or to a level's port."""
        level, steps = self, []
        first, size = ("first_port", "n_ports") if is_port else ("first_leaf", "n_leaves")
        while not (number < len(level.sockets) if is_port else level.is_leaf):
            members = list(level.members.items())
            found = bisect.bisect_right(members, number, key=lambda item: getattr(item[1], first))
            name, member = members[found - 1]
            level = member.level
            position, number = divmod(number - getattr(member, first), getattr(level, size))
            name = name.replace(MEMBERS, "[*]" * is_port)
            steps.append(name if member.count is None else f"{name}[{position}]")
        return ".".join([*steps, list(level.sockets)[number]] if is_port else steps)

    def leaf_paths(self) -> list[str]:
        paths = [""] if self.is_leaf else self._of_members(Level.leaf_paths)
        members = zip(self.roster.prototypes.tolist(), self.roster.ids.tolist(), strict=True)
        return paths + [f"{paths[leaf]}[{number}]" for leaf, number in members]

    def shared_paths(self) -> list[str]:
        """By slot."""
        return [*self.shared, *self._of_members(Level.shared_paths)] if self.n_shared else []

    def _of_members(self, own: Callable[[Level], list[str]]) -> list[str]:
        paths = []
        for name, member in self.members.items():
            inner = ["." + path if path else "" for path in own(member.level)]
            each = [f"{name}[{i}]" for i in range(member.count or 0)]
            heads = [name.removesuffix(MEMBERS)] if member.count is None else each
            paths += [head + tail for head in heads for tail in inner]
        return paths


class Location(NamedTuple):
    """Where a path leads: copies of one level, and the name that is left, if any."""

    path: str
    level: Level
    leaves: Indices
    """The first leaf of each copy, ..."""
    ports: Indices
    """... its first port, and its first slot for a scheme's parameter."""
    shared: Indices
    last: str | None
    is_wild: bool
    picked: PathStep | None
    """The step that names members of a population. Before a run it leads to their prototype."""

    def check_one_value(self, is_drawn: bool) -> None:
        """Of an override that is not a keyword of `add_population` itself."""
        if self.picked and (is_drawn or self.picked.position != "*"):
            raise ModelError(
                f"{self.path!r} can only give one value to all members, as {self.picked.name}[*]. "
                "Give add_population a draw, or an array for its first members."
            )

    def all_leaves(self) -> Indices:
        return shifted(np.arange(self.level.n_leaves), self.leaves)

    def name(self, what: str) -> str:
        """The last step, which is to name something inside an aggregate."""
        if self.last is None:
            raise ModelError(f"{self.path!r} is an element. Add the name of a {what}.")
        if not self.level.is_leaf:
            raise unknown("element", self.last, self.level.members, repr(self.level.name))
        return self.last

    def slots(self, name: str) -> Indices:
        """Of a scheme's parameter."""
        if name not in self.level.shared:
            raise unknown("parameter", name, self.level.shared, repr(self.level.name))
        return self.shared + self.level.shared[name]

    def socket(self) -> Socket:
        if self.last not in self.level.sockets:
            raise unknown("contact", self.last or "", self.level.sockets, repr(self.level.name))
        return self.level.sockets[self.last]


def _positions(step: PathStep, count: int | None, path: str) -> Indices:
    if count is None:
        if step.position is not None:
            raise ModelError(
                f"in {path!r}, {step.name!r} is a single element. Leave out the index."
            )
        return np.zeros(1, np.int64)
    if step.is_wild and (step.position == "*" or step.among(count)):
        return np.array(step.among(count), np.int64)
    if step.position is None or step.is_wild or int(step.position) >= count:
        raise ModelError(
            f"in {path!r}, {step.name!r} has {count} instances. "
            f"Write {step.name}[0] to {step.name}[{count - 1}], or {step.name}[*] for all."
        )
    return np.array([int(step.position)])

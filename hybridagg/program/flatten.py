"""A model's levels, flattened into arrays. No object is made for an instance."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.aggregate import Aggregate
from ..model.elements import Contact
from ..model.scheme import Scheme
from .levels import Indices, Level, Socket

Words = NDArray[np.uint64]


class Override(NamedTuple):
    leaves: Indices
    name: str
    values: NDArray[np.float64]


@dataclass
class Flat:
    """One model with all that is in it. Its arrays are by leaf, by port or by channel."""

    level: Level
    models: Indices
    """For each leaf, the number of its aggregate in `Flattener.aggregates`."""
    keys: Words
    """For each leaf, a hash of its path."""
    first_ports: Indices
    sockets: Indices
    """For each port, its number in `Flattener.sockets`."""
    sources: Indices
    targets: Indices
    overrides: list[Override] = field(default_factory=list)
    """Inner ones first, so that outer ones win."""


def name_hash(name: str) -> np.uint64:
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest, "little"))


def stir(words: Words) -> Words:
    """Spread each bit over the word, so that hashes can be chained."""
    for _ in range(2):
        words = (words ^ (words >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return words ^ (words >> np.uint64(32))


class Flattener:
    def __init__(self) -> None:
        self.aggregates: list[Aggregate] = []
        self.sockets: list[Socket] = []
        self._done: dict[Aggregate | Scheme, Flat] = {}

    def flatten(self, model: Aggregate | Scheme) -> Flat:
        if model not in self._done:
            flat = self._own(model)
            self._done[model] = (
                self._with_members(model, flat) if isinstance(model, Scheme) else flat
            )
        return self._done[model]

    def _own(self, model: Aggregate | Scheme) -> Flat:
        """The model without its members. Its outputs are its first ports."""
        contacts = [*model.outputs.values(), *model.inputs.values()]
        sockets = {
            contact.name: Socket(number, contact.fields, number < len(model.outputs))
            for number, contact in enumerate(contacts)
        }
        n_leaves = int(isinstance(model, Aggregate))
        flat = Flat(
            Level(model.name, bool(n_leaves), sockets, n_leaves=n_leaves, n_ports=len(sockets)),
            models=np.full(n_leaves, len(self.aggregates)),
            keys=np.zeros(n_leaves, np.uint64),
            first_ports=np.zeros(n_leaves, np.int64),
            sockets=len(self.sockets) + np.arange(len(sockets)),
            sources=np.zeros(0, np.int64),
            targets=np.zeros(0, np.int64),
        )
        self.sockets += sockets.values()
        if isinstance(model, Aggregate):
            self.aggregates.append(model)
        return flat

    def _with_members(self, scheme: Scheme, own: Flat) -> Flat:
        level, parts = own.level, [own]
        for name, member in sorted(scheme.members.items()):
            inner = self.flatten(member.model)
            level.place(name, inner.level, member.count)
            copies = _copies(inner, level, name)
            leaves = level.members[name].first_leaf + inner.level.n_leaves * _positions(
                member.count
            )
            for path, values in member.overrides.items():
                found = inner.level.locate(path)
                spread = np.repeat(values, len(found.leaves))
                copies.overrides.append(
                    Override(_shifted(found.leaves, leaves), found.name("parameter"), spread)
                )
            parts.append(copies)
        own.sources = np.array([_port(level, source) for source, _ in scheme.channels], np.int64)
        own.targets = np.array([_port(level, target) for _, target in scheme.channels], np.int64)
        columns = ("models", "keys", "first_ports", "sockets", "sources", "targets")
        joined = {name: np.concatenate([getattr(part, name) for part in parts]) for name in columns}
        return Flat(level, **joined, overrides=[each for part in parts for each in part.overrides])


def _positions(count: int | None) -> Indices:
    return np.arange(1 if count is None else count)


def _shifted(numbers: Indices, offsets: Indices) -> Indices:
    return np.add.outer(offsets, numbers).ravel()


def _copies(inner: Flat, outer: Level, name: str) -> Flat:
    """The instances of one member, numbered as they are in the outer level."""
    placed = outer.members[name]
    positions = _positions(placed.count)
    leaves = placed.first_leaf + inner.level.n_leaves * positions
    ports = placed.first_port + inner.level.n_ports * positions
    steps = stir(name_hash(name) + positions.astype(np.uint64))
    return Flat(
        inner.level,
        models=np.tile(inner.models, len(positions)),
        keys=stir(np.add.outer(steps, inner.keys).ravel()),
        first_ports=_shifted(inner.first_ports, ports),
        sockets=np.tile(inner.sockets, len(positions)),
        sources=_shifted(inner.sources, ports),
        targets=_shifted(inner.targets, ports),
        overrides=[
            Override(_shifted(each.leaves, leaves), each.name, np.tile(each.values, len(positions)))
            for each in inner.overrides
        ],
    )


def _port(level: Level, contact: Contact) -> int:
    if contact.member is None:
        return level.sockets[contact.name].number
    placed = level.members[contact.member.name]
    first = placed.first_port + contact.position * placed.level.n_ports
    return first + placed.level.sockets[contact.name].number

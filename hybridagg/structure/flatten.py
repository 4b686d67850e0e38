"""A model's levels, flattened into arrays. No object is made for an instance."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import sympy
from numpy.typing import NDArray

from ..model import paths
from ..model.aggregate import Aggregate
from ..model.contacts import Declared
from ..model.draws import Draw
from ..model.elements import Contact, Member
from ..model.origins import OVERRIDES, PARAMETERS, instance_of, sibling_formulas
from ..model.scheme import Scheme
from ..model.symbols import ID, ModelSymbol, borrowed_name
from .arrays import shifted
from .levels import MEMBERS, Indices, Level, Socket, Words, name_hash, stir
from .overrides import Override, Siblings, StartFormula
from .populations import keeper_of, prototype_of
from .routes import Numbers, Routes

Scalar = TypeVar("Scalar", bound=np.generic)
Stream = tuple[Siblings, Words]
"""What a formula draws from: the formulas that share its stream, and its key for each target."""


@dataclass
class Flat:
    """One model with all that is in it."""

    level: Level
    models: Indices
    """For each leaf, the number of its aggregate in `Flattener.aggregates`, ..."""
    keys: Words
    """... a hash of its path, ..."""
    first_ports: Indices
    """... and its first port."""
    sockets: Indices
    """For each port, its number in `Flattener.sockets`."""
    shared: NDArray[np.object_]
    """For each slot, the symbol of the scheme's parameter."""
    channels: Routes
    overrides: list[Override] = field(default_factory=list)
    """Outer ones first. Where two give the same thing a value, the first wins."""
    wants: list[tuple[ModelSymbol, Indices]] = field(default_factory=list)
    """Leaves that use a parameter of some scheme further out, or an id that they lack so far."""


class Flattener:
    """Flattens each model once, however often it is used, and then numbers its copies."""

    def __init__(self) -> None:
        self.aggregates: list[Aggregate] = []
        self.sockets: list[Socket] = []
        self._done: dict[Aggregate | Scheme, Flat] = {}

    def flatten(self, model: Aggregate | Scheme) -> Flat:
        if model not in self._done:
            flat = self._own(model)
            if isinstance(model, Scheme):
                flat = self._with_members(model, flat)
            self._done[model] = flat
        return self._done[model]

    def _own(self, model: Aggregate | Scheme) -> Flat:
        """The model without its members. Its outputs are its first ports."""
        contacts: list[Declared] = [*model.outputs.values(), *model.inputs.values()]
        sockets = {
            each.name: Socket(number, each.fields, number < len(model.outputs), each.continuous)
            for number, each in enumerate(contacts)
        }
        n_leaves = int(isinstance(model, Aggregate))
        level = Level(model.name, bool(n_leaves), sockets, model.components, model.assumptions)
        shared = [] if n_leaves else [*model.parameters]
        level.shared = {symbol.name: k for k, symbol in enumerate(shared)}
        level.n_leaves, level.n_ports, level.n_shared = n_leaves, len(sockets), len(level.shared)
        flat = Flat(
            level,
            models=np.full(n_leaves, len(self.aggregates)),
            keys=np.zeros(n_leaves, np.uint64),
            first_ports=np.zeros(n_leaves, np.int64),
            sockets=len(self.sockets) + np.arange(len(sockets)),
            shared=np.array(shared, object),
            channels=Routes.joined([]),
            wants=[
                (symbol, np.zeros(1, np.int64))
                for symbol in model.borrowed
                if symbol.role == "shared" or symbol.name == ID
            ],
        )
        self.sockets += sockets.values()
        if isinstance(model, Aggregate):
            self.aggregates.append(model)
            level.modes, level.queues = model.mode_names, tuple(model.queues)
            level.settable = {
                "parameter": [symbol.name for symbol in model.parameters],
                "state": [symbol.name for symbol in model.initial_values()],
            }
        return flat

    def _with_members(self, scheme: Scheme, own: Flat) -> Flat:
        level, parts = own.level, [own]
        usual = Siblings(scheme.parameters, sibling_formulas(scheme, None))
        for slot, (symbol, value) in enumerate(scheme.parameters.items()):
            stream = _stream(scheme, (None, symbol.name), usual, np.array([name_hash(PARAMETERS)]))
            own.overrides.append(_override(np.array([slot]), symbol.name, value, stream, level))
        for name in sorted(scheme.members, key=paths.order):
            member = scheme.members[name]
            if member.is_population:
                parts += self._population(scheme, level, member)
                continue
            inner = self.flatten(member.model)
            level.place(name, inner.level, member.count)
            parts.append(_Copies(level, member).of(inner, scheme))

        wants = [want for part in parts for want in part.wants]
        for symbol, leaves in wants:
            if symbol.owner == scheme.owner:
                stream = usual, np.zeros(len(leaves), np.uint64)
                own.overrides.append(_override(leaves, borrowed_name(symbol), symbol, stream, None))
        bundles = [
            Routes(_ports(level, source, i), _ports(level, target, j), delay, attach)
            for source, target, i, j, delay, attach in scheme.channels.bundles()
        ]
        columns = ("models", "keys", "first_ports", "sockets", "shared")
        return Flat(
            level,
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in columns},
            channels=Routes.joined([*bundles, *(part.channels for part in parts)]),
            overrides=[each for part in parts for each in part.overrides],
            wants=[(symbol, leaves) for symbol, leaves in wants if symbol.owner != scheme.owner],
        )

    def _population(self, scheme: Scheme, level: Level, member: Member) -> list[Flat]:
        keeper, prototype = self.flatten(keeper_of(member)), self.flatten(prototype_of(member))
        keeper.level.settable["state"] = []
        left, gone = (np.array([keeper.level.sockets[x].number]) for x in ("left", "gone"))
        keeper.channels = Routes(left, gone, np.zeros(1), {})
        level.place(member.name, keeper.level, None)
        level.place(member.name + MEMBERS, prototype.level, None, member.count)
        single = Member(member.owner, member.name, member.model, None, {})
        return [
            _Copies(level, single).of(keeper, scheme),
            _Copies(level, member).of(prototype, scheme),
        ]


def _stream(scheme: Scheme, where: tuple[str | None, str], usual: Siblings, keys: Words) -> Stream:
    """In a flattened scheme, a formula keeps the stream of the place where it was written."""
    if origin := scheme.origins.get(where):
        return Siblings(scheme.parameters, origin.siblings), origin.keys
    return usual, keys


def _override(
    targets: Indices, name: str, value: sympy.Expr | Numbers, stream: Stream, holder: Level | None
) -> Override:
    """`holder` is the scheme whose parameter gets the value, or None for an aggregate."""
    plain = Override(targets, name, None if holder is None else holder.assumptions[name])
    if isinstance(value, np.ndarray):
        return plain._replace(values=value)
    siblings, keys = stream
    formula = StartFormula(value, siblings)
    return plain._replace(formula=formula, bases=np.zeros_like(targets), keys=keys)


class _Copies:
    """The instances of one member, numbered as they are in the outer level."""

    def __init__(self, outer: Level, member: Member) -> None:
        self.member, self.positions = member, np.arange(member.size)
        placed = outer.members[member.name + MEMBERS * member.is_population]
        self.leaves, self.ports, self.shared = placed.offsets(self.positions)

    def _tiled(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        return np.tile(values.T, self.member.size).T

    def _keys(self, inner: Words) -> Words:
        *outer, last = paths.split(self.member.name)
        own = stir(name_hash(last.name) + self.positions.astype(np.uint64))
        keys = stir(np.add.outer(own, inner).ravel())
        for step in reversed(outer):  # a flattened scheme's members keep the keys of their paths
            position = np.array([int(step.position or 0)], np.uint64)
            keys = stir(stir(name_hash(step.name) + position) + keys)
        return keys

    def of(self, inner: Flat, scheme: Scheme) -> Flat:
        channels = inner.channels.taken(self._tiled(np.arange(len(inner.channels.origins))))
        wants, ids = [], []
        for symbol, leaves in inner.wants:
            targets = shifted(leaves, self.leaves)
            if symbol.name == ID and self.member.count is not None:
                numbers = self.positions.repeat(len(leaves)).astype(np.float64)
                ids.append(Override(targets, ID, None, numbers))
            elif borrowed_name(symbol) not in self.member.overrides:
                wants.append((symbol, targets))
        return Flat(
            inner.level,
            models=self._tiled(inner.models),
            keys=self._keys(inner.keys),
            first_ports=shifted(inner.first_ports, self.ports),
            sockets=self._tiled(inner.sockets),
            shared=self._tiled(inner.shared),
            channels=channels._replace(
                origins=shifted(inner.channels.origins, self.ports),
                targets=shifted(inner.channels.targets, self.ports),
            ),
            overrides=[
                *self._given(inner.level, scheme),
                *map(self._repeated, inner.overrides),
                *ids,
            ],
            wants=wants,
        )

    def _repeated(self, override: Override) -> Override:
        firsts = self.leaves if override.assumptions is None else self.shared
        targets = shifted(override.targets, firsts)
        if override.formula is None:
            return override._replace(targets=targets, values=self._tiled(override.values))
        bases, keys = shifted(override.bases, self.shared), self._keys(override.keys)
        return override._replace(targets=targets, bases=bases, keys=keys)

    def _given(self, inner: Level, scheme: Scheme) -> list[Override]:
        """The keywords of `add`, of which the later wins."""
        usual = Siblings(scheme.parameters, sibling_formulas(scheme, self.member))
        overrides = []
        for key, value in reversed(self.member.overrides.items()):
            position, name = instance_of(key)
            holder, targets = None, np.zeros(1, np.int64)
            if not inner.is_leaf:
                found = inner.locate(key)
                found.check_one_value(isinstance(value, sympy.Expr) and value.has(Draw))
                name, targets = str(found.last), found.leaves
                if not found.level.is_leaf:
                    holder, targets = found.level, found.shared + found.level.shared[name]
            keys = self._keys(name_hash(OVERRIDES) + np.arange(len(targets), dtype=np.uint64))
            stream = _stream(scheme, (self.member.name, key), usual, keys)
            spread = value if isinstance(value, sympy.Expr) else value.repeat(len(targets), axis=0)
            firsts = self.shared if holder else self.leaves
            targets = shifted(targets, firsts if position is None else firsts[[position]])
            overrides.append(_override(targets, name, spread, stream, holder))
        return overrides


def _ports(level: Level, contact: Contact, positions: Indices) -> Indices:
    if contact.member is None:
        return np.full(len(positions), level.sockets[contact.name].number)
    of_members = contact.member.is_population and not contact.is_of_population
    placed = level.members[contact.member.name + MEMBERS * of_members]
    return placed.offsets(positions)[1] + placed.level.sockets[contact.name].number

"""A model's levels, flattened into arrays. No object is made for an instance."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import sympy
from numpy.typing import NDArray

from ..model import paths
from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.elements import Contact, Member
from ..model.origins import OVERRIDES, PARAMETERS, instance_of, sibling_formulas
from ..model.scheme import Scheme
from ..model.symbols import ID, ModelSymbol, borrowed_name
from .levels import MEMBERS, Indices, Level, Socket, Words, name_hash, stir
from .overrides import Override, Siblings, StartFormula
from .populations import keeper_of, prototype_of
from .routes import Numbers, Routes

Scalar = TypeVar("Scalar", bound=np.generic)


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
            contact.name: Socket(
                number,
                contact.fields,
                is_output=number < len(model.outputs),
                continuous=getattr(
                    contact, "continuous", getattr(contact, "value", None) is not None
                ),
            )
            for number, contact in enumerate(contacts)
        }
        n_leaves = int(isinstance(model, Aggregate))
        level = Level(model.name, bool(n_leaves), sockets, model.components, model.assumptions)
        level.shared = (
            {} if n_leaves else {symbol.name: k for k, symbol in enumerate(model.parameters)}
        )
        level.n_leaves, level.n_ports, level.n_shared = n_leaves, len(sockets), len(level.shared)
        flat = Flat(
            level,
            models=np.full(n_leaves, len(self.aggregates)),
            keys=np.zeros(n_leaves, np.uint64),
            first_ports=np.zeros(n_leaves, np.int64),
            sockets=len(self.sockets) + np.arange(len(sockets)),
            shared=np.array([] if n_leaves else [*model.parameters], object),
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
            siblings, keys = usual, np.array([name_hash(PARAMETERS)])
            if origin := scheme.origins.get((None, symbol.name)):
                siblings, keys = Siblings(scheme.parameters, origin.siblings), origin.keys
            own.overrides.append(
                _override(siblings, np.array([slot]), symbol.name, value, keys, level)
            )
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
                keys = np.zeros(len(leaves), np.uint64)
                own.overrides.append(
                    _override(usual, leaves, borrowed_name(symbol), symbol, keys, None)
                )
        bundles = [
            Routes(
                _ports(level, each.source, each.i),
                _ports(level, each.target, each.j),
                each.delay,
                each.attach,
            )
            for each in scheme.channels.bundles()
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


def _override(
    siblings: Siblings,
    targets: Indices,
    name: str,
    value: sympy.Expr | Numbers,
    keys: Words,
    holder: Level | None,
) -> Override:
    """`holder` is the scheme whose parameter gets the value, or None for an aggregate."""
    plain = Override(targets, name, None if holder is None else holder.assumptions[name])
    if isinstance(value, np.ndarray):
        return plain._replace(values=value)
    return plain._replace(
        formula=StartFormula(value, siblings), bases=np.zeros_like(targets), keys=keys
    )


def _shifted(numbers: Indices, offsets: Indices) -> Indices:
    return np.add.outer(offsets, numbers).ravel()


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
            targets = _shifted(leaves, self.leaves)
            if symbol.name == ID and self.member.count is not None:
                numbers = self.positions.repeat(len(leaves)).astype(np.float64)
                ids.append(Override(targets, ID, None, numbers))
            elif borrowed_name(symbol) not in self.member.overrides:
                wants.append((symbol, targets))
        return Flat(
            inner.level,
            models=self._tiled(inner.models),
            keys=self._keys(inner.keys),
            first_ports=_shifted(inner.first_ports, self.ports),
            sockets=self._tiled(inner.sockets),
            shared=self._tiled(inner.shared),
            channels=channels._replace(
                origins=_shifted(inner.channels.origins, self.ports),
                targets=_shifted(inner.channels.targets, self.ports),
            ),
            overrides=[
                *self._given(inner.level, scheme),
                *map(self._repeated, inner.overrides),
                *ids,
            ],
            wants=wants,
        )

    def _repeated(self, override: Override) -> Override:
        targets = _shifted(
            override.targets, self.leaves if override.assumptions is None else self.shared
        )
        if override.formula is None:
            return override._replace(targets=targets, values=self._tiled(override.values))
        bases, keys = _shifted(override.bases, self.shared), self._keys(override.keys)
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
            siblings = usual
            keys = self._keys(name_hash(OVERRIDES) + np.arange(len(targets), dtype=np.uint64))
            if origin := scheme.origins.get((self.member.name, key)):
                siblings, keys = Siblings(scheme.parameters, origin.siblings), origin.keys
            spread = value if isinstance(value, sympy.Expr) else value.repeat(len(targets), axis=0)
            firsts = self.shared if holder else self.leaves
            targets = _shifted(targets, firsts if position is None else firsts[[position]])
            overrides.append(_override(siblings, targets, name, spread, keys, holder))
        return overrides


def _ports(level: Level, contact: Contact, positions: Indices) -> Indices:
    if contact.member is None:
        return np.full(len(positions), level.sockets[contact.name].number)
    of_members = contact.member.is_population and not contact.is_of_population
    placed = level.members[contact.member.name + MEMBERS * of_members]
    return placed.offsets(positions)[1] + placed.level.sockets[contact.name].number

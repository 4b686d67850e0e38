"""`Scheme.flatten`: a scheme of aggregates alone, whose names are the paths that they had."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..model.coupling import Bundle
from ..model.draws import Draw
from ..model.elements import Contact, Member
from ..model.origins import OVERRIDES, PARAMETERS, Origin, for_instance, sibling_formulas
from ..model.scheme import Scheme
from ..model.symbols import ModelSymbol, borrowed_name
from ..structure.flatten import Flat, Flattener
from ..structure.levels import Indices, Level
from ..structure.routes import trace_routes

ONLY = np.zeros(1, np.int64)


def without_channels(scheme: Scheme) -> Scheme:
    """A copy to build on. It keeps the owner, so that the scheme's symbols are its own too."""
    made = Scheme.__new__(type(scheme))
    Scheme.__init__(made, scheme.name)
    for name in vars(made).keys() - {"channels"}:
        setattr(made, name, copy.copy(getattr(scheme, name)))
    return made


def one_level(scheme: Scheme) -> Scheme:
    lowered = Flattener().flatten(scheme)
    builder = _Builder(without_channels(scheme), lowered.level.n_leaves)
    builder.enter(scheme, lowered.level, _Place("", 0, 0, {}))
    builder.lay_channels(lowered)
    return builder.flat


class _Place(NamedTuple):
    """One instance of a scheme: its path, and its first leaf and parameter among all."""

    path: str
    leaf: int
    slot: int
    symbols: dict[ModelSymbol, ModelSymbol]
    """What its parameters, and those of the schemes around it, have become."""

    def below(self, name: str) -> str:
        return ".".join(filter(None, [self.path, name]))

    def moved(self, origin: Origin) -> Origin:
        if origin.element is None:
            return origin
        return origin._replace(element=self.below(origin.element))

    def renamed(self, value: Any) -> Any:
        return value.xreplace(self.symbols) if isinstance(value, sympy.Expr) else value


class _Builder:
    def __init__(self, flat: Scheme, n_leaves: int) -> None:
        self.flat = flat
        flat.members, flat.parameters, flat.origins = {}, {}, {}
        self.members: list[Member] = []
        self.parameters: dict[int, ModelSymbol] = {}
        """By slot."""
        self.member_of, self.position_of = np.zeros((2, n_leaves), np.int64)
        """By leaf."""

    def enter(self, scheme: Scheme, level: Level, place: _Place) -> None:
        place = self._declare_parameters(scheme, place)
        for member in scheme.members.values():
            placed = level.members[member.name]
            leaves, _, slots = placed.offsets(np.arange(member.size))
            if not isinstance(member.model, Scheme):
                self._add_aggregates(scheme, member, place, place.leaf + leaves)
                continue
            for position, (leaf, slot) in enumerate(zip(leaves, slots, strict=True)):
                path = place.below(member.path(position))
                inner = _Place(path, place.leaf + leaf, place.slot + slot, place.symbols)
                self.enter(member.model, placed.level, inner)
                self._hand_down(member, position, placed.level, inner)

    def _declare_parameters(self, scheme: Scheme, place: _Place) -> _Place:
        flat, place = self.flat, place._replace(symbols=dict(place.symbols))
        usual = Origin(place.path, PARAMETERS, ONLY, sibling_formulas(scheme, None))
        for slot, (symbol, value) in enumerate(scheme.parameters.items(), place.slot):
            name, assumptions = place.below(symbol.name), scheme.assumptions[symbol.name]
            made = ModelSymbol(name, flat.owner, "shared", **assumptions)
            self.parameters[slot] = place.symbols[symbol] = made
            flat.parameters[made], flat.assumptions[name] = place.renamed(value), assumptions
            if earlier := scheme.origins.get((None, symbol.name)):
                self._remember(None, name, value, place.moved(earlier))
            elif place.path:
                self._remember(None, name, value, usual)
        for name, labels in scheme.components.items():
            flat.components[place.below(name)] = [place.below(label) for label in labels]
            flat.vectors[place.below(name)] = scheme.vectors[name].xreplace(place.symbols)
        return place

    def _add_aggregates(
        self, scheme: Scheme, member: Member, place: _Place, leaves: Indices
    ) -> None:
        made = replace(member, owner=self.flat.owner, name=place.below(member.name), overrides={})
        self.flat.members[made.name] = made
        self.member_of[leaves], self.position_of[leaves] = len(self.members), np.arange(made.size)
        self.members.append(made)
        for symbol in member.model.borrowed:
            if place.symbols.get(symbol, symbol) != symbol:
                made.overrides[borrowed_name(symbol)] = place.symbols[symbol]
        usual = Origin(None, OVERRIDES, ONLY, sibling_formulas(scheme, member))
        for key, value in member.overrides.items():
            origin = place.moved(scheme.origins.get((member.name, key), usual))
            self._override(made, key, place.renamed(value), origin)

    def _hand_down(self, member: Member, position: int, level: Level, place: _Place) -> None:
        """Give the keywords with which a scheme was added to what they name inside it."""
        formulas = sibling_formulas(self.flat, member)
        for path, given in member.overrides.items():
            found = level.locate(path)
            name, ranks = str(found.last), np.arange(len(found.leaves))
            value = place.renamed(given) if isinstance(given, sympy.Expr) else given[position]
            origin = Origin(place.path, OVERRIDES, ranks, formulas)
            if found.level.is_leaf:
                self._give_to_leaves(place.leaf + found.leaves, name, value, origin)
                continue
            for rank, slot in enumerate(found.slots(name)):
                symbol = self.parameters[place.slot + slot]
                self.flat.parameters[symbol] = sympy.sympify(value)
                self._remember(None, symbol.name, value, origin._replace(ranks=ranks[[rank]]))

    def _give_to_leaves(self, leaves: Indices, name: str, value: Any, origin: Origin) -> None:
        for ranks in _runs(self.member_of[leaves]):
            first = leaves[ranks[0]]
            member = self.members[self.member_of[first]]
            # A path names all instances of a member, or one of them.
            key = name if len(ranks) == member.size else for_instance(self.position_of[first], name)
            spread = value if isinstance(value, sympy.Expr) else np.full(len(ranks), value)
            self._override(member, key, spread, origin._replace(ranks=ranks))

    def _override(self, member: Member, key: str, value: Any, origin: Origin) -> None:
        member.overrides.pop(key, None)  # the later wins, so a new value goes last
        member.overrides[key] = value
        self._remember(member.name, key, value, origin)

    def _remember(self, member: str | None, key: str, value: Any, origin: Origin) -> None:
        self.flat.origins.pop((member, key), None)
        if isinstance(value, sympy.Expr) and value.has(Draw):
            self.flat.origins[member, key] = origin

    def lay_channels(self, lowered: Flat) -> None:
        """One channel for each route that starts and ends at an aggregate or at A0."""
        contacts, contact_of, position_of = self._ports(lowered)
        sends = np.array([contact.sends for contact in contacts] + [False])[contact_of]
        routes = trace_routes(lowered.level, lowered.channels, sends)
        routes = routes.taken(contact_of[routes.targets] >= 0)
        sorts = contact_of[routes.origins] * len(contacts) + contact_of[routes.targets]
        for values in routes.attached.values():
            sorts = 2 * np.unique(sorts, return_inverse=True)[1] + np.isnan(values)
        for rows in _runs(sorts):
            origins, targets, delays, attached = routes.taken(rows)
            source, target = contacts[contact_of[origins[0]]], contacts[contact_of[targets[0]]]
            attach = {name: each for name, each in attached.items() if not np.isnan(each[0])}
            self.flat.channels.adopt(
                Bundle(source, target, position_of[origins], position_of[targets], delays, attach)
            )

    def _ports(self, lowered: Flat) -> tuple[list[Contact], Indices, Indices]:
        """All contacts; for each port its contact (-1 for an inner scheme's) and its instance."""
        flat = self.flat
        contacts = [
            Contact(flat.owner, None, None, port.name in flat.inputs, port)
            for port in (*flat.outputs.values(), *flat.inputs.values())
        ]
        contact_of = np.full(lowered.level.n_ports, -1)
        position_of = np.zeros(lowered.level.n_ports, np.int64)
        contact_of[: len(contacts)] = np.arange(len(contacts))
        for leaves in _runs(self.member_of):
            member = self.members[self.member_of[leaves[0]]]
            for number, name in enumerate([*member.model.outputs, *member.model.inputs]):
                ports = lowered.first_ports[leaves] + number
                contact_of[ports], position_of[ports] = len(contacts), self.position_of[leaves]
                contacts.append(member.contact(None, name))
        return contacts, contact_of, position_of


def _runs(labels: Indices) -> list[Indices]:
    """For each label, in order of first appearance, the positions that hold it."""
    order = np.argsort(labels, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
    return sorted(runs, key=lambda run: run[0])

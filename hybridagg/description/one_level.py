"""`Scheme.flatten`: a scheme of aggregates alone, whose names are the paths that they had."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import sympy

from ..model.coupling import Bundle
from ..model.elements import Contact, Member, Population
from ..model.origins import Origin, for_instance
from ..model.scheme import Scheme
from ..model.symbols import ID, ModelSymbol, borrowed_name
from ..structure.flatten import Flat, Flattener
from ..structure.levels import Indices, Level
from ..structure.overrides import Override
from ..structure.populations import KEEPER_CONTACTS
from ..structure.routes import Numbers, trace_routes


def without_channels(scheme: Scheme) -> Scheme:
    """A copy to build on. It keeps the owner, so that the scheme's symbols are its own too."""
    made = Scheme.__new__(type(scheme))
    Scheme.__init__(made, scheme.name)
    for name in vars(made).keys() - {"channels"}:
        setattr(made, name, copy.copy(getattr(scheme, name)))
    return made


def one_level(scheme: Scheme) -> Scheme:
    arrays = Flattener().flatten(scheme)
    builder = _Builder(without_channels(scheme), arrays.level.n_leaves)
    builder.enter(scheme, arrays.level, "", 0, 0)
    for override in reversed(arrays.overrides):  # among a member's keywords, the later wins
        builder.give(override)
    for symbol in scheme.parameters:  # these go on sharing a stream with any that are added
        if (None, symbol.name) not in scheme.origins:
            builder.flat.origins.pop((None, symbol.name), None)
    builder.lay_channels(arrays)
    return builder.flat


class _Builder:
    """Fills `flat` from the arrays of the structure, which have no levels either."""

    def __init__(self, flat: Scheme, n_leaves: int) -> None:
        self.flat = flat
        flat.members, flat.parameters, flat.origins = {}, {}, {}
        self.members: list[Member] = []
        self.parameters: dict[int, ModelSymbol] = {}
        """By slot."""
        self.member_of, self.position_of = np.zeros((2, n_leaves), np.int64)
        """By leaf."""

    def enter(self, scheme: Scheme, level: Level, prefix: str, leaf: int, slot: int) -> None:
        """Declare, without values, all that is in one instance of a scheme."""
        flat = self.flat
        for k, symbol in enumerate(scheme.parameters, slot):
            name, assumptions = prefix + symbol.name, scheme.assumptions[symbol.name]
            made = self.parameters[k] = ModelSymbol(name, flat.owner, "shared", **assumptions)
            flat.parameters[made], flat.assumptions[name] = sympy.nan, assumptions
        for name, labels in scheme.components.items():
            flat.components[prefix + name] = [prefix + label for label in labels]
            vector = self._renamed(scheme.vectors[name], scheme.parameters, slot)
            flat.vectors[prefix + name] = vector
        for member in scheme.members.values():
            placed, positions = level.members[member.name], np.arange(member.size)
            leaves, _, slots = placed.offsets(positions)
            if isinstance(member.model, Scheme):
                for k in range(member.size):
                    path = f"{prefix}{member.path(k)}."
                    self.enter(member.model, placed.level, path, leaf + leaves[k], slot + slots[k])
                continue
            self.member_of[leaf + leaves] = len(self.members)
            self.member_of[leaf + leaves + member.is_population] = len(self.members)
            self.position_of[leaf + leaves] = positions
            name = prefix + member.name
            flat.members[name] = replace(member, owner=flat.owner, name=name, overrides={})
            self.members.append(flat.members[name])

    def _renamed(self, expr: sympy.Basic, symbols: Iterable[ModelSymbol], slot: int) -> sympy.Basic:
        return expr.xreplace({x: self.parameters[k] for k, x in enumerate(symbols, slot)})

    def give(self, override: Override) -> None:
        if override.name == ID and not override.values.any():
            return
        if override.assumptions is not None:
            for row, slot in enumerate(override.targets.tolist()):
                symbol = self.parameters[slot]
                value = self._value(override, np.array([row]), (None, symbol.name))
                self.flat.parameters[symbol] = value if override.formula else sympy.Float(value[0])
            return
        runs = _runs(self.member_of[override.targets])
        for rows in (part for run in runs for part in self._whole_or_each(override, run)):
            first, key = override.targets[rows[0]], override.name
            member = self.members[self.member_of[first]]
            if len(rows) < member.size:
                key = for_instance(self.position_of[first], key)
            value = self._value(override, rows, (member.name, key))
            member.overrides.pop(key, None)
            if not (isinstance(value, ModelSymbol) and borrowed_name(value) == key):
                member.overrides[key] = value

    def _whole_or_each(self, override: Override, rows: Indices) -> Iterable[Indices]:
        """A member's keyword is for all its instances, or for one."""
        member = self.members[self.member_of[override.targets[rows[0]]]]
        return [rows] if len(rows) == member.size else rows[:, None]

    def _value(
        self, override: Override, rows: Indices, where: tuple[str | None, str]
    ) -> sympy.Expr | Numbers:
        """For these of its targets. A formula's draws keep their streams."""
        self.flat.origins.pop(where, None)
        if override.formula is None:
            return override.values[rows]
        expr, siblings = override.formula
        if override.formula.is_random:
            self.flat.origins[where] = Origin(override.keys[rows], siblings.formulas)
        return self._renamed(expr, siblings.parameters, override.bases[rows[0]])

    def lay_channels(self, arrays: Flat) -> None:
        """One channel for each route that starts and ends at an aggregate or at A0."""
        contacts, contact_of, position_of = self._ports(arrays)
        sends = np.array([contact.sends for contact in contacts] + [False])[contact_of]
        routes = trace_routes(arrays.level, arrays.channels, sends)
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

    def _ports(self, arrays: Flat) -> tuple[list[Contact], Indices, Indices]:
        """All contacts; for each port its contact (-1 for an inner scheme's) and its instance."""
        flat = self.flat
        contacts = [
            Contact(flat.owner, None, None, port.name in flat.inputs, port)
            for port in (*flat.outputs.values(), *flat.inputs.values())
        ]
        contact_of = np.full(arrays.level.n_ports, -1)
        position_of = np.zeros(arrays.level.n_ports, np.int64)
        contact_of[: len(contacts)] = np.arange(len(contacts))
        for leaves in _runs(self.member_of):
            member = self.members[self.member_of[leaves[0]]]
            if member.is_population:
                whole, (keeper, leaves) = Population(member), np.split(leaves, 2)
                for contact in (whole.count, whole.new):
                    number = KEEPER_CONTACTS.index(contact.name)
                    contact_of[arrays.first_ports[keeper] + number] = len(contacts)
                    contacts.append(contact._replace(position=None))
            for number, name in enumerate([*member.model.outputs, *member.model.inputs]):
                ports = arrays.first_ports[leaves] + number
                contact_of[ports], position_of[ports] = len(contacts), self.position_of[leaves]
                contacts.append(member.contact(None, name))
        return contacts, contact_of, position_of


def _runs(labels: Indices) -> list[Indices]:
    """For each label, in order of first appearance, the positions that hold it."""
    order = np.argsort(labels, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(order) else []
    return sorted(runs, key=lambda run: run[0])

"""A scheme in brief: like elements as one group, and like channels as one strand."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..model.contacts import TO, WEIGHT
from ..model.coupling import Bundle
from ..model.elements import Member
from ..model.scheme import Scheme

MAX_APART = 12
"""More members than this are one group, if they are alike and their names differ in digits only."""


@dataclass(eq=False)
class Group:
    name: str
    members: list[Member]

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def is_single(self) -> bool:
        return len(self.members) == 1 and self.members[0].count is None


def groups(scheme: Scheme) -> list[Group]:
    """In the order in which they were added."""
    alike: dict[Any, list[Member]] = {}
    for member in scheme.members.values():
        model = member.model
        # Each call of a function such as parts.server makes another aggregate, of the same look.
        look = model if isinstance(model, Scheme) else (model.name, *model.inputs, *model.outputs)
        alike.setdefault((re.sub(r"\d+", "*", member.path(None)), look), []).append(member)
    found = {}
    for (pattern, _), members in alike.items():
        if len(members) > MAX_APART and not any(member.is_population for member in members):
            found[members[0].name] = Group(pattern, members)
        else:
            found |= {member.name: Group(member.path(None), [member]) for member in members}
    return [found[name] for name in scheme.members if name in found]


@dataclass
class Strand:
    """The channels from one contact of a group to one contact of another. None is A0."""

    sender: Group | None
    output: str
    receiver: Group | None
    input: str
    is_delayed: bool
    bundles: list[Bundle] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(len(bundle.i) for bundle in self.bundles)

    @property
    def is_continuous(self) -> bool:
        """Whether it starts at a continuous output of an aggregate."""
        return getattr(self.bundles[0].source.declared, "value", None) is not None

    def notes(self) -> list[str]:
        """Its delays and attached values."""
        notes = []
        if self.is_delayed:
            notes += [f"delay {span([bundle.delay for bundle in self.bundles])}"]
        for name in self.bundles[0].attach:
            label = "weight" if name == WEIGHT else f"{name} ="
            note = f"{label} {span([bundle.attach[name] for bundle in self.bundles])}"
            notes += [f"to the id in {name.removeprefix(TO)}" if name.startswith(TO) else note]
        return notes


def strands(scheme: Scheme, grouped: list[Group]) -> list[Strand]:
    """In an order that does not depend on that of `connect`."""
    ends: list[Group | None] = [None, *grouped]
    place_of: dict[Member | None, int] = {None: 0}
    place_of |= {member: k for k, group in enumerate(grouped, 1) for member in group.members}
    found: dict[Any, Strand] = {}
    for bundle in scheme.channels.bundles():
        source, target = bundle.source, bundle.target
        k, n = place_of[source.member], place_of[target.member]
        for is_delayed in (False, True):
            if (rows := (bundle.delay > 0) == is_delayed).any():
                key = n, target.name, k, source.name, is_delayed, tuple(bundle.attach)
                strand = Strand(ends[k], source.name, ends[n], target.name, is_delayed)
                attach = {name: values[rows] for name, values in bundle.attach.items()}
                part = Bundle(
                    source, target, bundle.i[rows], bundle.j[rows], bundle.delay[rows], attach
                )
                found.setdefault(key, strand).bundles.append(part)
    return [found[key] for key in sorted(found)]


def span(arrays: list[Any]) -> str:
    """The one value that they hold, or the least and the greatest."""
    values = np.concatenate(arrays, axis=None)
    low, high = values.min(), values.max()
    return f"{low:.10g}" if low == high else f"{low:.4g} … {high:.4g}"

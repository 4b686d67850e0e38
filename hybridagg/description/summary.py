"""A scheme in brief: like elements as one family, and like channels as one strand."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from ..model.contacts import TO, WEIGHT
from ..model.coupling import Bundle
from ..model.elements import Member
from ..model.scheme import Scheme
from ..structure.routes import Numbers

MOST_APART = 12
"""More members than this are a family, if they are alike and their names differ in digits only."""


@dataclass(eq=False)
class Family:
    """The elements that share one line of a description, and one box of a diagram."""

    name: str
    members: list[Member]

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def is_single(self) -> bool:
        return len(self.members) == 1 and self.members[0].count is None


def families(scheme: Scheme) -> list[Family]:
    """In the order in which they were added."""
    alike: dict[tuple[str, Hashable], list[Member]] = {}
    for member in scheme.members.values():
        model = member.model
        # Each call of a function such as parts.server makes another aggregate, of the same look.
        look = model if isinstance(model, Scheme) else (model.name, *model.inputs, *model.outputs)
        alike.setdefault((re.sub(r"\d+", "*", member.path(None)), look), []).append(member)
    found = {}
    for (pattern, _), members in alike.items():
        if len(members) > MOST_APART and not any(member.is_population for member in members):
            found[members[0].name] = Family(pattern, members)
        else:
            found |= {member.name: Family(member.path(None), [member]) for member in members}
    return [found[name] for name in scheme.members if name in found]


@dataclass
class Strand:
    """The channels from one contact of a family to one contact of another. None is A0."""

    sender: Family | None
    output: str
    receiver: Family | None
    input: str
    is_delayed: bool
    bundles: list[Bundle] = field(default_factory=list)

    @property
    def count(self) -> int:
        return sum(len(bundle.i) for bundle in self.bundles)

    @property
    def is_continuous(self) -> bool:
        """Whether it starts at a continuous output of an aggregate."""
        return self.bundles[0].source.declared.continuous

    def notes(self) -> list[str]:
        """Its delays and attached values."""
        delay = span([bundle.delay for bundle in self.bundles]) if self.is_delayed else None
        names = self.bundles[0].attach
        attach = {name: span([bundle.attach[name] for bundle in self.bundles]) for name in names}
        return channel_notes(delay, attach)


def channel_notes(delay: str | None, attach: dict[str, str]) -> list[str]:
    notes = [f"delay {delay}"] if delay else []
    for name, value in attach.items():
        note = f"weight {value}" if name == WEIGHT else f"{name} = {value}"
        notes.append(f"to the id in {name.removeprefix(TO)}" if name.startswith(TO) else note)
    return notes


def strands(scheme: Scheme, alike: list[Family]) -> list[Strand]:
    """In an order that does not depend on that of `connect`."""
    ends: list[Family | None] = [None, *alike]
    place_of: dict[Member | None, int] = {None: 0}
    place_of |= {member: k for k, family in enumerate(alike, 1) for member in family.members}
    found: dict[tuple[int, str, int, str, bool, tuple[str, ...]], Strand] = {}
    for source, target, i, j, delay, attach in scheme.channels.bundles():
        k, n = place_of[source.member], place_of[target.member]
        for is_delayed in (False, True):
            if (rows := (delay > 0) == is_delayed).any():
                key = n, target.name, k, source.name, is_delayed, tuple(attach)
                strand = Strand(ends[k], source.name, ends[n], target.name, is_delayed)
                own = {name: values[rows] for name, values in attach.items()}
                part = Bundle(source, target, i[rows], j[rows], delay[rows], own)
                found.setdefault(key, strand).bundles.append(part)
    return [found[key] for key in sorted(found)]


def span(arrays: list[Numbers]) -> str:
    """The one value that they hold, or the least and the greatest."""
    values = np.concatenate(arrays, axis=None)
    low, high = values.min(), values.max()
    return f"{low:.10g}" if low == high else f"{low:.4g} … {high:.4g}"

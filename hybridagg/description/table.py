"""The numbering of elements and contacts, and the table of R."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..errors import ModelError
from ..lazy import pd
from ..model import paths
from ..model.contacts import TO, WEIGHT, Declared, SchemeContact
from ..model.coupling import Bundle
from ..model.elements import Contact, Member
from ..model.scheme import Scheme
from ..structure.routes import Numbers

MOST_CELLS = 50_000_000
"""So many take 400 MB."""


class TableCell(NamedTuple):
    """A channel in R: from output number `output` of element `k`, and the rest of `connect`."""

    k: int
    output: int
    delay: float
    attach: dict[str, float]

    def as_tuple(self) -> tuple[object, ...]:
        """(k, l), and with a delay, a weight or fields also a dict of those keywords."""
        keywords: dict[str, object] = {"delay": self.delay} if self.delay else {}
        attach = dict(self.attach)
        if WEIGHT in attach:
            keywords["weight"] = attach.pop(WEIGHT)
        if attach:
            keywords["attach"] = attach
        return (self.k, self.output, keywords) if keywords else (self.k, self.output)


class Numbering:
    """Elements count from 1 in the order added, and contacts in the order declared."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.first: dict[Member | None, int] = {None: 0}
        """The number of each member's first instance. None is A0."""
        self.elements: list[tuple[Member | None, int]] = [(None, 0)]
        for member in scheme.members.values():
            self.first[member] = len(self.elements)
            self.elements += [(member, position) for position in range(member.size)]

    def path(self, n: int) -> str:
        member, position = self.elements[n]
        return "A0" if member is None else member.path(position)

    def contact(self, n: int, sends: bool, number: int) -> Contact:
        """The columns of the table go round the inputs, so `number` may be past the last."""
        member, position = self.elements[n]
        contacts = list(self.contacts(member, sends).values())
        declared = contacts[(number - 1) % len(contacts)]
        return Contact(self.scheme.owner, member, position, sends, declared)

    def contacts(self, member: Member | None, sends: bool) -> Mapping[str, Declared]:
        """An element's outputs or inputs. What leaves A0 enters the scheme."""
        if member is None:
            return self.scheme.inputs if sends else self.scheme.outputs
        return member.contacts(sends)

    def number(self, contact: Contact) -> int:
        return 1 + list(self.contacts(contact.member, contact.sends)).index(contact.name)


def entries(numbering: Numbering) -> Iterator[tuple[int, int, TableCell]]:
    """Every channel with its row n and column i, input by input."""
    members = numbering.scheme.members
    by_path = [None, *(members[name] for name in sorted(members, key=paths.order))]
    ranks = {member: rank for rank, member in enumerate(by_path)}
    arriving: dict[Contact, list[Bundle]] = {}
    for bundle in numbering.scheme.channels.bundles():
        arriving.setdefault(bundle.target, []).append(bundle)
    for target, bundles in arriving.items():
        channels = [each for bundle in bundles for each in _channels(numbering, bundle)]
        fields = sorted({name for bundle in bundles for name in bundle.attach})
        keys = np.hstack([_sort_keys(numbering, each, ranks, fields) for each in bundles])
        order = np.lexsort(keys[::-1])
        positions = keys[0, order].astype(np.int64)
        earlier = np.arange(len(order)) - positions.searchsorted(positions)
        columns = numbering.number(target) + earlier * len(numbering.contacts(target.member, False))
        rows = numbering.first[target.member] + positions
        ordered = [channels[k] for k in order.tolist()]
        yield from zip(rows.tolist(), columns.tolist(), ordered, strict=True)


def _sort_keys(
    numbering: Numbering, bundle: Bundle, ranks: dict[Member | None, int], fields: list[str]
) -> Numbers:
    """The receiver, and then all that orders its channels: the sender's path comes first."""
    sender: list[Any] = [ranks[bundle.source.member], bundle.i, numbering.number(bundle.source)]
    attached: list[Any] = [bundle.attach.get(name, -np.inf) for name in fields]
    return np.array(np.broadcast_arrays(bundle.j, *sender, bundle.delay, *attached), float)


def _channels(numbering: Numbering, bundle: Bundle) -> Iterator[TableCell]:
    senders = numbering.first[bundle.source.member] + bundle.i
    output = numbering.number(bundle.source)
    columns = [each.tolist() for each in (senders, bundle.delay, *bundle.attach.values())]
    for k, delay, *values in zip(*columns, strict=True):
        yield TableCell(k, output, delay, dict(zip(bundle.attach, values, strict=True)))


def coupling_table(scheme: Scheme) -> pd.DataFrame:
    is_picked = any(x.startswith(TO) for each in scheme.channels.bundles() for x in each.attach)
    if is_picked or any(member.is_population for member in scheme.members.values()):
        raise ModelError(
            f"{scheme.name!r} has a population or a to=, so its R changes as it runs and is no "
            "table. Use describe() or draw()."
        )
    numbering = Numbering(scheme)
    filled = list(entries(numbering))
    declared = [len(numbering.contacts(member, False)) for member in numbering.first]
    height, width = len(numbering.elements), max([*declared, *(i for _, i, _ in filled)])
    if height * width > MOST_CELLS:
        raise ModelError(
            f"the table of {scheme.name!r} would have {height:,} rows and {width:,} columns, "
            "nearly all empty. Use describe(), which sums the channels up."
        )
    cells = np.full((height, width), None)
    for n, i, channel in filled:
        cells[n, i - 1] = channel.as_tuple()
    table = pd.DataFrame(
        cells,
        index=pd.RangeIndex(height, name="element"),
        columns=pd.RangeIndex(1, width + 1, name="input"),
        dtype=object,
    )
    table.attrs = {
        "name": scheme.name,
        "elements": {name: member.count for name, member in scheme.members.items()},
        "inputs": _plain(scheme.inputs),
        "outputs": _plain(scheme.outputs),
    }
    return table


def _plain(ports: dict[str, SchemeContact]) -> dict[str, dict[str, Any]]:
    """pandas copies and compares `attrs`, and writes them as JSON."""
    return {
        name: {"fields": list(port.fields.names), "others": port.fields.others, "many": port.many}
        for name, port in ports.items()
    }

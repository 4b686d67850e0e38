"""The numbering of elements and contacts, and the table of R."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ModelError
from ..model import paths
from ..model.contacts import TO, WEIGHT
from ..model.coupling import Bundle
from ..model.elements import Contact, Member, SchemeContact
from ..model.scheme import Scheme

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 50_000_000

Cell = tuple[Any, ...]
"""(k, l), and for a channel with a delay, a weight or fields a dict of `connect`'s keywords."""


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

    def contact_path(self, n: int, name: str) -> str:
        member = self.elements[n][0]
        is_own = member and member.is_population and name in ("new", "count")
        return f"{member.name if member and is_own else self.path(n)}.{name}"

    def contacts(self, member: Member | None, sends: bool) -> dict[str, Any]:
        """An element's outputs or inputs. What leaves A0 enters the scheme."""
        if member is None:
            return self.scheme.inputs if sends else self.scheme.outputs
        return member.contacts(sends)

    def number(self, contact: Contact) -> int:
        return 1 + list(self.contacts(contact.member, contact.sends)).index(contact.name)


def entries(numbering: Numbering) -> Iterator[tuple[int, int, Cell]]:
    """(n, i, cell) for every channel, input by input."""
    members = numbering.scheme.members
    by_path = [None, *(members[name] for name in sorted(members, key=paths.order))]
    ranks = {member: rank for rank, member in enumerate(by_path)}
    arriving: dict[Contact, list[Bundle]] = {}
    for bundle in numbering.scheme.channels.bundles():
        arriving.setdefault(bundle.target, []).append(bundle)
    for target, bundles in arriving.items():
        cells = [cell for bundle in bundles for cell in _cells(numbering, bundle)]
        fields = sorted({name for bundle in bundles for name in bundle.attach})
        keys = np.hstack([_sort_keys(numbering, each, ranks, fields) for each in bundles])
        order = np.lexsort(keys[::-1])
        positions = keys[0, order].astype(np.int64)
        earlier = np.arange(len(order)) - positions.searchsorted(positions)
        columns = numbering.number(target) + earlier * len(numbering.contacts(target.member, False))
        rows = numbering.first[target.member] + positions
        yield from zip(
            rows.tolist(), columns.tolist(), (cells[k] for k in order.tolist()), strict=True
        )


def _sort_keys(
    numbering: Numbering, bundle: Bundle, ranks: dict[Member | None, int], fields: list[str]
) -> Any:
    """The receiver, and then all that orders its channels: the sender's path comes first."""
    sender: list[Any] = [ranks[bundle.source.member], bundle.i, numbering.number(bundle.source)]
    attached: list[Any] = [bundle.attach.get(name, -np.inf) for name in fields]
    return np.array(np.broadcast_arrays(bundle.j, *sender, bundle.delay, *attached), float)


def _cells(numbering: Numbering, bundle: Bundle) -> Iterator[Cell]:
    senders = numbering.first[bundle.source.member] + bundle.i
    output = numbering.number(bundle.source)
    columns = [each.tolist() for each in (senders, bundle.delay, *bundle.attach.values())]
    for k, delay, *values in zip(*columns, strict=True):
        keywords: dict[str, Any] = {"delay": delay} if delay else {}
        attach = dict(zip(bundle.attach, values, strict=True))
        if WEIGHT in attach:
            keywords["weight"] = attach.pop(WEIGHT)
        for name in [name for name in attach if name.startswith(TO)]:
            keywords["to"] = name.removeprefix(TO)
            del attach[name]
        if attach:
            keywords["attach"] = attach
        yield (k, output, keywords) if keywords else (k, output)


def coupling_table(scheme: Scheme) -> pd.DataFrame:
    import pandas as pd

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
    if height * width > MAX_CELLS:
        raise ModelError(
            f"the table of {scheme.name!r} would have {height:,} rows and {width:,} columns, "
            "nearly all empty. Use describe(), which sums the channels up."
        )
    cells = np.full((height, width), None)
    for n, i, cell in filled:
        cells[n, i - 1] = cell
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

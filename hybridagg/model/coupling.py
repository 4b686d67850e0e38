"""The channels of one scheme, held as arrays, and the rules that they must keep."""

from __future__ import annotations

import array
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import ModelError
from .contacts import WEIGHT, Input, Output
from .elements import Contact, Member
from .paths import check_name
from .values import as_numbers

Columns = list[Any]
"""Arrays or lists with an entry for each channel: i, j, the delay, and each attached value."""


class Bundle(NamedTuple):
    """Channels from one contact of some instances (`i`) to one contact of others (`j`)."""

    source: Contact
    target: Contact
    i: NDArray[np.int64]
    j: NDArray[np.int64]
    delay: NDArray[np.float64]
    attach: dict[str, NDArray[np.float64]]


class Coupling:
    """R. A pair of positions (i, j) is kept as the one number `i << 32 | j`."""

    def __init__(self) -> None:
        self._columns: dict[tuple[Contact, Contact, tuple[str, ...]], Columns] = {}
        """By source, target and the names of what is attached."""
        self._fed: dict[Contact, set[int]] = {}
        """The instances of each input that have the one channel that it takes."""
        self._reached: dict[tuple[Contact, Member | None], set[int] | array.array[int]] = {}
        """The pairs that have a channel from this output to that element."""
        self._simple: dict[tuple[object, ...], tuple[Columns, set[Any], set[int]]] = {}
        """Entries of those three, under a key that is quick to hash, for `add_simple`."""

    def __len__(self) -> int:
        return sum(len(columns[0]) for columns in self._columns.values())

    def bundles(self) -> list[Bundle]:
        """Their contacts have no `position`."""
        found = []
        for (source, target, names), columns in self._columns.items():
            i, j, delay, *attached = map(np.array, columns)
            attach = dict(zip(names, attached, strict=True))
            found.append(Bundle(source, target, i, j, delay, attach))
        return found

    def add(
        self,
        source: Contact,
        target: Contact,
        i: list[int],
        j: list[int],
        delay: ArrayLike,
        attach: Mapping[str, ArrayLike],
    ) -> None:
        """Add a channel for each pair of positions, or none if any breaks a rule."""
        source, target = (end._replace(position=None, among=None) for end in (source, target))
        names = tuple(sorted(attach))
        what = f"the channel from {source.path!r} to {target.path!r}"
        values = [_column(delay, len(i), f"the delay of {what}")]
        values += [_column(attach[name], len(i), f"the {_label(name)} of {what}") for name in names]
        if min(values[0], default=0.0) < 0:
            raise ModelError(f"the delay of {what} is {min(values[0]):g}; it must not be negative.")
        if (source, target, names) not in self._columns:
            check_fit(source, target, names)

        fed = self._fed.setdefault(target, set())
        if not target.declared.many and (repeat := _first_repeat(j, fed)) is not None:
            taken, first = target._replace(position=j[repeat]), i[j.index(j[repeat])]
            feeder = self._feeder(target, j[repeat]) or source._replace(position=first)
            what = "input" if target.member else "output"
            raise ModelError(
                f"{what} {taken.path!r} already has a channel, from {feeder.path!r}. "
                "Declare it with many=True to accept several."
            )
        pairs = _counted_pairs(target, i, j, values[0])
        if (repeat := _first_repeat(pairs, self._pairs(source, target))) is not None:
            sender, receiver = divmod(pairs[repeat], 1 << 32)
            raise ModelError(
                f"{source._replace(position=sender).path!r} already leads to "
                f"{target._replace(position=receiver).element!r}. An output has at most one "
                "channel to any one element; drop the repeat, or emit on a second output."
            )
        self._store(source, target, names, [i, j, *values], pairs)

    def add_simple(self, source: Contact, target: Contact) -> bool:
        """The quick way to add one more channel like an earlier one. False if `add` must do it."""
        key = (source.member, source.declared.name, target.member, target.declared.name)
        if key not in self._simple:
            source, target = source._replace(position=None), target._replace(position=None)
            if columns := self._columns.get((source, target, ())):
                self._simple[key] = columns, self._fed[target], self._pairs(source, target)
            return False
        (i, j, delays), fed, reached = self._simple[key]
        pair = source.position << 32 | target.position  # type: ignore[operator]
        if pair in reached or target.position in fed or not source.sends or target.sends:
            return False
        if target.member:
            reached.add(pair)
        if not target.declared.many:
            fed.add(target.position)
        i.append(source.position)
        j.append(target.position)
        delays.append(0.0)
        return True

    def adopt(self, bundle: Bundle) -> None:
        """Add channels that kept the rules on their own levels, and need not keep them here."""
        names = tuple(sorted(bundle.attach))
        arrays = [bundle.i, bundle.j, bundle.delay, *(bundle.attach[name] for name in names)]
        columns: Columns = [each.tolist() for each in arrays]
        pairs = _counted_pairs(bundle.target, *columns[:3])
        self._store(bundle.source, bundle.target, names, columns, pairs)

    def _store(
        self,
        source: Contact,
        target: Contact,
        names: tuple[str, ...],
        columns: Columns,
        pairs: list[int],
    ) -> None:
        if (source, target.member) in self._reached:
            self._pairs(source, target).update(pairs)
        else:
            self._reached[source, target.member] = array.array("q", pairs)
        self._fed.setdefault(target, set()).update(() if target.declared.many else columns[1])
        if (source, target, names) not in self._columns:
            codes = "qqd" + "d" * len(names)
            self._columns[source, target, names] = [array.array(code) for code in codes]
        for column, more in zip(self._columns[source, target, names], columns, strict=True):
            column.fromlist(more)

    def _pairs(self, source: Contact, target: Contact) -> set[int]:
        """Those that have a channel. A set is large, so it is made only when more are added."""
        key = source, target.member
        if key not in self._reached:
            return set()
        if not isinstance(pairs := self._reached[key], set):
            pairs = self._reached[key] = set(pairs)
        return pairs

    def _feeder(self, target: Contact, position: int) -> Contact | None:
        for (source, other, _), (i, j, *_) in self._columns.items():
            if other == target and position in j:
                return source._replace(position=i[j.index(position)])
        return None


def weighted(
    attach: Mapping[str, ArrayLike] | None, weight: ArrayLike | None
) -> dict[str, ArrayLike]:
    """What a channel keeps of these two keywords of `connect`."""
    for name in attach or ():
        check_name(name, "an attached field")
    return {**(attach or {}), **({} if weight is None else {WEIGHT: weight})}


def _label(name: str) -> str:
    return "weight" if name == WEIGHT else f"field {name!r}"


def _counted_pairs(target: Contact, i: list[int], j: list[int], delays: list[float]) -> list[int]:
    """A delay stands for an element of its own on the channel, so such a channel is no repeat."""
    return [a << 32 | b for a, b, d in zip(i, j, delays, strict=True) if not d and target.member]


def _column(value: ArrayLike, count: int, what: str) -> list[float]:
    if getattr(value, "free_symbols", None) or getattr(value, "is_number", True) is False:
        raise ModelError(f"{what} must be a number. For a formula, add an aggregate between them.")
    if type(value) is int and not value:
        return [0.0] * count
    return as_numbers(value, count, what).tolist()


def _first_repeat(values: list[int], known: set[int]) -> int | None:
    if not known.isdisjoint(values) or len(set(values)) < len(values):
        seen = set(known)
        for place, value in enumerate(values):
            if value in seen:
                return place
            seen.add(value)
    return None


def check_fit(source: Contact, target: Contact, attached: tuple[str, ...]) -> None:
    if not source.sends or target.sends:
        raise ModelError(
            f"a channel cannot run from {source.path!r} to {target.path!r}. It starts at an "
            "element's output or the scheme's input, and ends at an element's input or the "
            "scheme's output."
        )
    sender, receiver = source.declared, target.declared
    if sender.continuous and isinstance(receiver, Input) and not receiver.continuous:
        raise unlinked(source.path, target.path)
    if WEIGHT in attached and isinstance(sender, Output) and not sender.continuous:
        raise unweighted(source.path)
    missing = set(receiver.fields.carried()) - {*sender.fields.carried(), *attached}
    if missing and not sender.fields.others:  # what is passed on is known once the model is whole
        raise ModelError(
            f"the fields do not fit: {source.path!r} carries {sender.fields}, and {target.path!r} "
            f"takes {receiver.fields}. Declare both with the same fields."
        )


def unweighted(source: str) -> ModelError:
    return ModelError(
        f"{source!r} sends signals, and only a continuous link has a weight. "
        "Give the signals a field with attach={'weight': ...}."
    )


def unlinked(source: str, target: str) -> ModelError:
    return ModelError(
        f"{source!r} is continuous, but {target!r} waits for signals. "
        "Declare that input with continuous=True."
    )

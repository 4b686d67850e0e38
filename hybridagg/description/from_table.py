"""`Scheme.from_coupling`: elements and a table of R, made into a scheme."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import Any, TypeAlias

from ..errors import ModelError
from ..model.aggregate import Aggregate
from ..model.contacts import PLAIN
from ..model.coupling import weighted
from ..model.elements import Contact
from ..model.scheme import Scheme
from .one_level import without_channels
from .table import Numbering
from .table_entries import TableEntry, read_entries

Given: TypeAlias = Aggregate | Scheme | tuple[Aggregate | Scheme, int]
"""A model, or a model and the number of its instances."""
GivenElements: TypeAlias = Scheme | Mapping[str, Given] | Sequence[Given]
Names: TypeAlias = Sequence[str] | None


def scheme_from_table(
    cls: type[Scheme], elements: GivenElements, table: object, inputs: Names, outputs: Names
) -> Scheme:
    notes = getattr(table, "attrs", {})
    if not isinstance(elements, Scheme):
        scheme = cls(notes.get("name", "scheme"))
        _add_elements(scheme, elements, notes.get("elements", {}))
    elif inputs is None and outputs is None:
        scheme = without_channels(elements)
    else:
        raise ModelError(f"{elements.name!r} brings its contacts. Leave out inputs and outputs.")
    numbering = Numbering(scheme)
    entries = read_entries(table, [numbering.path(n) for n in range(len(numbering.elements))])
    for entry in entries:
        if not 0 <= entry.k < len(numbering.elements):
            last = len(numbering.elements) - 1
            raise entry.error(f"there is no element {entry.k}. They count from 0 to {last}.")
    if not isinstance(elements, Scheme):
        _declare_inputs(numbering, entries, inputs, notes.get("inputs"))
        _declare_outputs(numbering, entries, outputs, notes.get("outputs"))
    _connect(numbering, entries)
    return scheme


def _add_elements(scheme: Scheme, elements: Any, noted: dict[str, int | None]) -> None:
    """`noted` are the names and counts that the table had, if it came from `coupling`."""
    if not isinstance(elements, Iterable) or isinstance(elements, str):
        raise ModelError(f"elements must be a list or a dict of models, not {elements!r}.")
    named = dict(elements) if isinstance(elements, Mapping) else _named(list(elements), noted)
    if named.keys() == noted.keys():
        named = {name: named[name] for name in noted}
    for name, given in named.items():
        model, count = given if _is_counted(given) else (given, noted.get(name))
        if count is None:
            scheme.add(model, name)
        else:
            scheme.add_many(model, count, name)


def _is_counted(given: object) -> bool:
    return isinstance(given, tuple) and len(given) == 2


def _named(listed: list[Any], noted: dict[str, int | None]) -> dict[str, Any]:
    """The table's names or else the models' own, with the element's number where they repeat."""
    if len(listed) == len(noted):
        return dict(zip(noted, listed, strict=True))
    models = [given[0] if _is_counted(given) else given for given in listed]
    names = [getattr(model, "name", "element") for model in models]
    uses = Counter(names)
    names = [name if uses[name] == 1 else f"{name}{n}" for n, name in enumerate(names, 1)]
    if len(set(names)) < len(names):
        raise ModelError("the names of the models clash. Give the elements as a dict by name.")
    return dict(zip(names, listed, strict=True))


def _fields(names: Iterable[str], others: bool) -> list[str | EllipsisType] | None:
    listed: list[str | EllipsisType] = [*names, *[...] * others]
    return None if listed in ([], [PLAIN]) else listed


def _declare_noted(declare: Callable[..., object], noted: dict[str, Any]) -> None:
    for name, port in noted.items():
        declare(name, _fields(port["fields"], port["others"]), port["many"])


def _listed(names: Names, letter: str, count: int) -> list[str]:
    if names is None:
        return [f"{letter}{number}" for number in range(1, count + 1)]
    return [names] if isinstance(names, str) else list(names)


def _declare_inputs(
    numbering: Numbering, entries: list[TableEntry], names: Names, noted: Any
) -> None:
    """A0's outputs. Each carries what its receivers take."""
    if names is None and noted is not None:
        return _declare_noted(numbering.scheme.input, noted)
    leaving = [entry for entry in entries if entry.k == 0]
    count = max((entry.output for entry in leaving), default=0)
    for number, name in enumerate(_listed(names, "x", count), 1):
        taken: dict[str, None] = {}
        others = False
        for entry in leaving:
            if entry.output == number and entry.n:
                fields = _end(numbering, entry, sends=False).declared.fields
                taken |= {field: None for field in fields.carried() if field not in entry.attach}
                others |= fields.others
        numbering.scheme.input(name, _fields(taken, others))


def _declare_outputs(
    numbering: Numbering, entries: list[TableEntry], names: Names, noted: Any
) -> None:
    """A0's inputs. Each carries what all its senders give."""
    if names is None and noted is not None:
        return _declare_noted(numbering.scheme.output, noted)
    arriving = [entry for entry in entries if entry.n == 0]
    listed = _listed(names, "y", max((entry.i for entry in arriving), default=0))
    feeders: dict[int, list[TableEntry]] = {}
    for entry in arriving if listed else ():
        feeders.setdefault((entry.i - 1) % len(listed), []).append(entry)
    for place, name in enumerate(listed):
        own = feeders.get(place, [])
        sent = [_end(numbering, entry, sends=True).declared.fields for entry in own]
        given = [[*each.carried(), *entry.attach] for each, entry in zip(sent, own, strict=True)]
        common = [field for field in given[0] if all(field in g for g in given)] if own else []
        others = any(each.others for each in sent) or bool(own and not common)
        many = any(entry.i > len(listed) for entry in own)
        numbering.scheme.output(name, _fields(dict.fromkeys(common), others), many)


def _end(numbering: Numbering, entry: TableEntry, sends: bool) -> Contact:
    """The contact that a cell's channel starts at, or ends at."""
    n, number = (entry.k, entry.output) if sends else (entry.n, entry.i)
    names = numbering.contacts(numbering.elements[n][0], sends)
    if names and number >= 1:
        contact = numbering.contact(n, sends, number)
        if number <= len(names) or (contact.declared.many and not sends):
            return contact
    known = ", ".join(f"{k} ({name!r})" for k, name in enumerate(names, 1))
    raise entry.error(
        f"element {n}, {numbering.path(n)!r}, has no {'output' if sends else 'input'} {number}. "
        f"It has {known or 'none'}."
    )


def _connect(numbering: Numbering, entries: list[TableEntry]) -> None:
    scheme, elements = numbering.scheme, numbering.elements
    alike: dict[Hashable, list[TableEntry]] = {}
    for entry in entries:
        key = elements[entry.k][0], entry.output, elements[entry.n][0], entry.i, *entry.attach
        alike.setdefault((*key, entry.weight is None), []).append(entry)
    for group in alike.values():
        source, target = (
            _end(numbering, group[0], sends=True),
            _end(numbering, group[0], sends=False),
        )
        try:
            scheme.channels.add(
                source,
                target,
                [elements[entry.k][1] for entry in group],
                [elements[entry.n][1] for entry in group],
                [entry.delay for entry in group],
                weighted(
                    {name: [entry.attach[name] for entry in group] for name in group[0].attach},
                    None if group[0].weight is None else [entry.weight for entry in group],
                ),
            )
        except ModelError:
            for entry in group:
                _connect_one(numbering, entry)


def _connect_one(numbering: Numbering, entry: TableEntry) -> None:
    """The slow way, which can tell the cell at fault."""
    source, target = _end(numbering, entry, sends=True), _end(numbering, entry, sends=False)
    try:
        numbering.scheme.connect(source, target, entry.delay, entry.attach, entry.weight)
    except ModelError as error:
        raise entry.error(error) from None

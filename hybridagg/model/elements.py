"""The elements of a scheme, and their contacts, as `add` and `add_many` hand them out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import sympy

from ..errors import ModelError, unknown
from .contacts import Declared, Fields, Output, OutputField, SchemeContact, comparable
from .symbols import Owner

if TYPE_CHECKING:
    from .aggregate import Aggregate
    from .scheme import Scheme


NEW = SchemeContact("new", Fields((), others=True), many=True)
COUNT = Output("count", Owner("", ""), Fields(), sympy.Symbol("count"))
"""The contacts that a population has as a whole."""


@dataclass(frozen=True, eq=False)
class Member:
    """What one `add`, `add_many` or `add_population` put in a scheme. The first has no `count`."""

    owner: Owner
    name: str
    model: Aggregate | Scheme
    count: int | None
    overrides: dict[str, Any]
    """By path of one value: a formula, or an array with a number for each instance."""
    is_population: bool = False
    """Then it is one instance, which stands for all. Values for its first members make a row."""

    @property
    def size(self) -> int:
        return 1 if self.count is None or self.is_population else self.count

    def contacts(self, sends: bool) -> Mapping[str, Declared]:
        declared: Mapping[str, Declared] = self.model.outputs if sends else self.model.inputs
        own = COUNT if sends else NEW
        return {**declared, own.name: own} if self.is_population else declared

    def path(self, position: int | None) -> str:
        if self.count is None:
            return self.name
        return f"{self.name}[{'*' if position is None or self.is_population else position}]"

    def contact(self, position: int | None, name: str) -> Contact:
        inputs, outputs = self.model.inputs, self.model.outputs
        if (declared := outputs.get(name) or inputs.get(name)) is None:
            raise unknown("contact", name, [*inputs, *outputs], repr(self.name))
        return Contact(self.owner, self, position, name in outputs, declared)


@comparable
class Contact(NamedTuple):
    """One end of a channel: a contact of an element or, where `member` is None, of A0.

    `position` is None for that contact of all the instances of an `add_many`.
    """

    owner: Owner
    member: Member | None
    position: int | None
    sends: bool
    declared: Declared
    among: tuple[int, ...] | None = None
    """The instances, where it is a contact of a slice of them."""

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def is_of_population(self) -> bool:
        """As a whole, and not of its members."""
        return bool(self.member and self.member.is_population) and self.declared in (NEW, COUNT)

    @property
    def element(self) -> str:
        if self.member and self.is_of_population:
            return self.member.name
        return "A0" if self.member is None else self.member.path(self.position)

    @property
    def path(self) -> str:
        return self.name if self.member is None else f"{self.element}.{self.name}"

    def __repr__(self) -> str:
        return f"<Contact {self.path!r}>"

    def __getitem__(self, field: str) -> OutputField:  # type: ignore[override]
        """One field of its signals, for the formulas of `Scheme.measure`."""
        if field not in (fields := self.declared.fields).carried([field]):
            raise unknown("field", field, fields.carried(), repr(self.path))
        return OutputField(self, field)


@dataclass(frozen=True)
class Element:
    """An aggregate or a scheme inside a scheme. `element["name"]` is one of its contacts."""

    member: Member
    position: int

    def __getitem__(self, name: str) -> Contact:
        return self.member.contact(self.position, name)

    def __repr__(self) -> str:
        return f"<Element {self.member.path(self.position)!r}>"


class Slice(list[Element]):
    """Some instances of one `add_many`. `cells[:10]["name"]` is that contact of them."""

    def __init__(self, member: Member, elements: Iterable[Element]) -> None:
        super().__init__(elements)
        self.member = member

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            among = tuple(element.position for element in self)
            return self.member.contact(None, key)._replace(among=among)
        found = super().__getitem__(key)
        return Slice(self.member, found) if isinstance(key, slice) else found


class Elements(Sequence[Element]):
    """The instances that one `add_many` made. `elements["name"]` is that contact of them all."""

    def __init__(self, member: Member) -> None:
        self.member = member

    def __len__(self) -> int:
        return self.member.size

    def __iter__(self) -> Iterator[Element]:
        return (Element(self.member, position) for position in range(len(self)))

    @overload
    def __getitem__(self, key: int) -> Element: ...
    @overload
    def __getitem__(self, key: slice) -> Slice: ...
    @overload
    def __getitem__(self, key: str) -> Contact: ...
    def __getitem__(self, key: int | slice | str) -> Element | Slice | Contact:
        positions = range(len(self))
        if isinstance(key, str):
            return self.member.contact(None, key)
        if isinstance(key, slice):
            return Slice(self.member, (Element(self.member, each) for each in positions[key]))
        return Element(self.member, positions[key])

    def __repr__(self) -> str:
        return f"<{len(self)} elements {self.member.name!r}>"


class Population:
    """What `add_population` made. `population["name"]` is that contact of all its members.

    Attributes
    ----------
    new : Contact
        An input. Each signal makes a member, and its fields set that one's states and parameters.
    count : Contact
        A continuous output: the number of members.
    """

    def __init__(self, member: Member) -> None:
        self.member = member
        self.new = Contact(member.owner, member, 0, False, NEW)
        self.count = Contact(member.owner, member, 0, True, COUNT)

    def __getitem__(self, name: str) -> Contact:
        if not isinstance(name, str):
            raise ModelError(
                f"the members of {self.member.name!r} come and go, so a channel is for them all. "
                "Pick one by its id, with connect(..., to='field')."
            )
        own = {"new": self.new, "count": self.count}
        return own.get(name) or self.member.contact(0, name)

    def __repr__(self) -> str:
        return f"<Population {self.member.name!r}>"

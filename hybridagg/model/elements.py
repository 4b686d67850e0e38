"""The elements of a scheme, and their contacts, as `add` and `add_many` hand them out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, overload

from ..errors import unknown
from .contacts import Fields
from .symbols import Owner

if TYPE_CHECKING:
    from .aggregate import Aggregate
    from .scheme import Scheme


@dataclass(frozen=True)
class Port:
    """A contact of a scheme itself, which the environment A0 feeds or reads."""

    name: str
    fields: Fields
    many: bool


@dataclass(frozen=True, eq=False)
class Member:
    """One `add` or `add_many`. `count` is None for the former."""

    owner: Owner
    name: str
    model: Aggregate | Scheme
    count: int | None
    overrides: dict[str, Any]


@dataclass(frozen=True)
class Contact:
    """One end of a channel: a contact of an element or, where `member` is None, of A0."""

    owner: Owner
    member: Member | None
    position: int
    name: str
    sends: bool
    fields: Fields
    many: bool

    @property
    def element(self) -> str:
        if self.member is None:
            return "A0"
        return self.member.name + ("" if self.member.count is None else f"[{self.position}]")

    @property
    def path(self) -> str:
        return self.name if self.member is None else f"{self.element}.{self.name}"

    def __repr__(self) -> str:
        return f"<Contact {self.path!r}>"


@dataclass(frozen=True)
class Element:
    """An aggregate or a scheme inside a scheme. `element["name"]` is one of its contacts."""

    member: Member
    position: int

    def __getitem__(self, name: str) -> Contact:
        member, model = self.member, self.member.model
        contacts: dict[str, Any] = {**model.inputs, **model.outputs}
        if name not in contacts:
            raise unknown("contact", name, contacts, repr(member.name))
        sends = name in model.outputs
        many = not sends and contacts[name].many
        return Contact(
            member.owner, member, self.position, name, sends, contacts[name].fields, many
        )

    def __repr__(self) -> str:
        position = "" if self.member.count is None else f"[{self.position}]"
        return f"<Element {self.member.name + position!r}>"


class Elements(Sequence[Element]):
    """The instances that one `add_many` made. No object is kept for each."""

    def __init__(self, member: Member) -> None:
        self.member = member

    def __len__(self) -> int:
        return self.member.count or 0

    @overload
    def __getitem__(self, key: int) -> Element: ...
    @overload
    def __getitem__(self, key: slice) -> list[Element]: ...
    def __getitem__(self, key: int | slice) -> Element | list[Element]:
        positions = range(len(self))
        if isinstance(key, slice):
            return [Element(self.member, position) for position in positions[key]]
        return Element(self.member, positions[key])

    def __repr__(self) -> str:
        return f"<{len(self)} elements {self.member.name!r}>"

"""Input and output contacts: the sets X and Y."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import ModelError, unknown
from .paths import check_name
from .symbols import Owner, Variable

Fields = tuple[str, ...] | None


def as_fields(fields: Iterable[str] | None, contact: str) -> Fields:
    if fields is None:
        return None
    names = (fields,) if isinstance(fields, str) else tuple(fields)
    for name in names:
        check_name(name, f"a field of {contact!r}")
    if not names or len(set(names)) < len(names):
        raise ModelError(f"the fields of {contact!r} must be distinct names, not {names!r}.")
    return names


@dataclass(frozen=True)
class Output:
    """An output contact of an aggregate; a key of `emit=`."""

    name: str
    owner: Owner
    fields: Fields


class Input(Variable):
    """An input contact of an aggregate. In its `on`, it stands for the value received."""

    __slots__ = ("fields", "many")
    fields: Fields
    many: bool

    # SymPy would otherwise take anything with __getitem__ for a sequence.
    _iterable = False
    __iter__ = None

    def __new__(cls, name: str, owner: Owner, fields: Fields, many: bool) -> Any:
        self = super().__new__(cls, name, owner, "signal")
        self.fields, self.many = fields, many
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, bool]]:
        return (self.name, self.owner, self.fields, self.many), {}

    def __getitem__(self, field: str) -> Variable:
        """One field of the signal received."""
        if field not in (self.fields or ()):
            raise unknown("field", field, self.fields or (), f"input {self.name!r}")
        return Variable(f"{self.name}[{field}]", self.owner, "signal")

    @property
    def index(self) -> Variable:
        """The number of the contact that the signal came by, in the order of the senders' paths."""
        if not self.many:
            raise ModelError(f"input {self.name!r} has no index. Declare it with many=True.")
        return Variable(f"{self.name}.index", self.owner, "signal")

    @property
    def values(self) -> tuple[Variable, ...]:
        """The symbols for the characteristics of a signal, in order."""
        return (self,) if self.fields is None else tuple(self[field] for field in self.fields)

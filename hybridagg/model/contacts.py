"""Input and output contacts (the sets X and Y), and the fields of what passes them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

import sympy

from ..errors import ModelError, unknown
from .numbers import Formula
from .paths import check_name
from .symbols import ModelSymbol, Owner, Role

FieldNames = Iterable[str | EllipsisType] | EllipsisType | None
Sender = TypeVar("Sender")

PLAIN = "value"
"""The field that a signal without fields counts as."""
REST = "*"
"""In an item, stands for all fields that are passed on without being named."""
INDEX, COUNT = ".index", ".count"
ROW = ".row"
"""Of an entry of a queue: where it is kept, or -1 if there is no such entry."""
WEIGHT = "*weight"
"""A link keeps its weight among what is attached to it. No user's field has a `*`."""

TO = "*to "
"""Likewise, followed by the field that `to=` names: the id that a channel is for."""

Item = dict[str, sympy.Expr]
"""The value of each field of a signal, or of an entry of a queue."""


class Fields(NamedTuple):
    """What a contact or a queue carries. With `others`, also all that reaches its aggregate."""

    names: tuple[str, ...] = ()
    others: bool = False

    @classmethod
    def of(cls, given: FieldNames, holder: str) -> Fields:
        if given is None:
            return cls()
        listed = [given] if isinstance(given, str | EllipsisType) else list(given)
        names = tuple(name for name in listed if name is not ...)
        for name in names:
            check_name(name, f"a field of {holder!r}")
        if not listed or len(set(listed)) < len(listed):
            raise ModelError(f"the fields of {holder!r} must be distinct names, not {listed!r}.")
        return cls(names, ... in listed)

    @property
    def plain(self) -> bool:
        return not (self.names or self.others)

    def carried(self, passed: Iterable[str] = ()) -> tuple[str, ...]:
        """Every field in order, given those that its aggregate passes on."""
        others = [name for name in passed if self.others and name not in self.names]
        return (PLAIN,) if self.plain else (*self.names, *others)

    def __str__(self) -> str:
        listed = [*map(repr, self.names), *["..."] * self.others]
        return f"[{', '.join(listed)}]" if listed else "one plain value"


class Search(NamedTuple):
    """What is asked of a queue: its "first" by `values`, its "back", or the "sum" of one value."""

    verb: str
    where: sympy.Basic
    values: tuple[sympy.Expr, ...]

    @property
    def formulas(self) -> sympy.Tuple:
        return sympy.Tuple(self.where, *self.values)

    @property
    def is_partial(self) -> bool:
        return self.where is not sympy.true

    def __str__(self) -> str:
        values = ["by " * (self.verb == "first") + ", ".join(map(str, self.values))]
        words = values * bool(self.values) + [f"where {self.where}"] * self.is_partial
        return f"{self.verb}({', '.join(words)})" if words else self.verb


class Part(ModelSymbol):
    """One field of the signal on an input, or of an entry of a queue: its `holder`."""

    __slots__ = ("field", "holder", "search")
    holder: str
    field: str
    search: Search | None

    def __new__(
        cls, owner: Owner, role: Role, holder: str, field: str, search: Search | None = None
    ) -> Self:
        stem = holder + f".{search or role}" * (role in ("front", "each", "search"))
        suffix = {PLAIN: "", ROW: "", INDEX: INDEX, COUNT: COUNT}.get(field, f"[{field}]")
        self = super().__new__(cls, stem + suffix, owner, role)
        self.holder, self.field, self.search = holder, field, search
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[object, ...], dict[str, bool]]:
        return (self.owner, self.role, self.holder, self.field, self.search), {}

    def _hashable_content(self) -> tuple[object, ...]:
        formulas = self.search.formulas if self.search else ()
        return (*super()._hashable_content(), self.field, *formulas)

    def __call__(self, query: object) -> int:
        """An input's `count` is a part, and SymPy calls it as the method of that name."""
        return len(self.find(query))

    def sibling(self, field: str) -> Part:
        return Part(self.owner, self.role, self.holder, field, self.search)


class Record:
    """Something with fields: `job["size"]`. `{**job, "size": 2}` is a changed copy."""

    __slots__ = ()
    fields: Fields

    def part(self, field: str) -> Part:
        return Part(self.owner, self.role, self.name, field)  # type: ignore[attr-defined]

    def keys(self) -> list[str]:
        return [*self.fields.names, *[REST] * self.fields.others]

    def __getitem__(self, field: str) -> Part:
        if field == PLAIN and self.fields.plain and isinstance(self, Input):
            return self
        if field not in self.fields.names and not (self.fields.others and isinstance(field, str)):
            raise unknown("field", field, self.fields.names, repr(self.part(PLAIN).name))
        return self.part(field)


class Input(ModelSymbol, Record):
    """An input contact of an aggregate. In its `on`, it stands for the value received."""

    __slots__ = ("continuous", "fields", "many")
    many: bool
    continuous: bool

    # SymPy would otherwise take anything with __getitem__ for a sequence. Do not also set
    # `__iter__ = None`: its `gcd`, and so `Mod`, asks only whether that attribute exists.
    _iterable = False

    def __new__(cls, name: str, owner: Owner, fields: Fields, many: bool, continuous: bool) -> Self:
        self = super().__new__(cls, name, owner, "state" if continuous else "signal")
        self.fields, self.many, self.continuous = fields, many, continuous
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[object, ...], dict[str, bool]]:
        return (self.name, self.owner, self.fields, self.many, self.continuous), {}

    @property
    def index(self) -> Part:
        """The number of the contact that the signal came by, in the order of the senders' paths."""
        if not self.many:
            raise ModelError(f"input {self.name!r} has no index. Declare it with many=True.")
        return self.part(INDEX)

    @property
    def count(self) -> sympy.Expr:
        """The number of channels that a continuous input with `many=True` sums."""
        if not (self.many and self.continuous):
            return _NoCount(self)
        return Part(self.owner, "parameter", self.name, COUNT)


class _NoCount:
    """SymPy calls the `count` of any formula, so only another use of it can be refused."""

    def __init__(self, contact: Input) -> None:
        self.contact = contact

    def __call__(self, query: object) -> int:
        return len(self.contact.find(query))

    def _refuse(self, *_: object) -> NoReturn:
        raise ModelError(
            f"input {self.contact.name!r} has no count. "
            "Declare it with continuous=True and many=True."
        )

    _sympy_ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


def comparable(cls: type[Sender]) -> type[Sender]:
    """Lets `output <= 3` stand for `output["value"] <= 3`."""
    for name in ("__lt__", "__le__", "__gt__", "__ge__"):
        setattr(cls, name, lambda self, other, name=name: getattr(self[PLAIN], name)(other))
    return cls


@comparable
@dataclass(frozen=True)
class Output:
    """An output contact of an aggregate; a key of `emit=`. `value` makes it continuous."""

    name: str
    owner: Owner
    fields: Fields
    value: sympy.Expr | None = None
    many = False

    @property
    def continuous(self) -> bool:
        return self.value is not None

    def __repr__(self) -> str:
        return f"<Output {self.name!r} of {self.owner.name!r}>"

    def __getitem__(self, field: str) -> sympy.Expr:
        """One field of its signals, for the formulas of a measure."""
        if field not in self.fields.carried([field]):
            raise unknown("field", field, self.fields.names, f"output {self.name!r}")
        return OutputField(self, field) if self.value is None else self.value


@dataclass(frozen=True)
class SchemeContact:
    """A contact of a scheme itself, which the environment A0 feeds or reads."""

    name: str
    fields: Fields
    many: bool
    continuous = False
    """It passes on signals and continuous values alike."""


Declared = Input | Output | SchemeContact


class OutputField(ModelSymbol):
    """One field of the signals of an `Output`, or of an element's `Contact`."""

    __slots__ = ("field", "output")

    def __new__(cls, output: Any, field: str) -> Self:
        name = getattr(output, "path", output.name) + f"[{field}]" * (field != PLAIN)
        self = super().__new__(cls, name, output.owner, "sent")
        self.output, self.field = output, field
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[object, ...], dict[str, bool]]:
        return (self.output, self.field), {}

    def _hashable_content(self) -> tuple[object, ...]:
        return (*super()._hashable_content(), str(getattr(self.output, "among", None)))


def as_item(value: Formula, fields: Fields, what: str) -> dict[str, Formula]:
    """`value` by field, for a contact or a queue that has `fields`."""
    if fields.plain:
        return {PLAIN: value}
    if isinstance(value, Record) and not value.fields.plain:
        value = {**value}
    if isinstance(value, Mapping):
        rest = value.get(REST)
        given = {name: rest.sibling(name) for name in fields.names if rest is not None}
        given.update(value)
        kept = [*fields.names, *[REST] * (fields.others and rest is not None)]
        # Fields that merely came along, as in {**job}, may be dropped; a misspelt one may not.
        strays = [
            name for name in given if name not in kept and getattr(given[name], "field", 0) != name
        ]
        if all(name in given for name in kept) and not strays:
            return {name: given[name] for name in kept}
    wanted = ", ".join([*(f"{name!r}: ..." for name in fields.names), *["**job"] * fields.others])
    raise ModelError(f"{what} must give each field, {{{wanted}}}, not {value!r}.")

"""The instructions of one function, and the values that they work on."""

from __future__ import annotations

import itertools
import struct
import typing
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ....hardware import LANES, Int32, Lanes
from ...core.records import Routine, Word
from .. import structs

Type: TypeAlias = Any
"""An annotation: `float`, `int`, `bool`, `Word`, `Routine`, a record, or a list of such."""
Value: TypeAlias = Any
"""A `Register`, a tuple of values, or any object that is known while translating."""

Unmasked = typing.Annotated[int, "wider than a word"]
"""A sum or a product of words. Only its low 64 bits are there, so it must be masked."""
Mask = typing.Annotated[bool, "for each lane"]

ARITHMETIC, RAISED = -(2**63), 1 - 2**63
"""Statuses other than 0: an `ArithmeticError` or a `ValueError`, and any other exception."""
_LLVM = {float: "double", int: "i64", Word: "i64", Unmasked: "i64", bool: "i1"}
_VECTORS = {Lanes: f"<{LANES} x double>", Mask: f"<{LANES} x i1>"}
_STORED = {bool: ("i8", bool, "trunc nuw", "zext"), Int32: ("i32", int, "sext", "trunc")}
"""For what has another width in memory: that, its type in a register, and the casts to and fro."""

NOTES = (
    '!0 = !{!"branch_weights", i32 1, i32 2000}',
    '!1 = !{!"branch_weights", i32 2000, i32 1}',
    '!2 = !{!"memory"}',
    "!3 = distinct !{!3, !4}",
    '!4 = !{!"llvm.loop.unroll.runtime.disable"}',
)
"""The metadata that every module begins with. Two more follow for each sort of `Address`."""
UNLIKELY, LIKELY, COUNTED = ", !prof !0", ", !prof !1", ", !llvm.loop !3"
"""For a branch. The last closes a loop that is to be unrolled only if its length is known."""


class Untranslatable(Exception):
    """Python that the translator does not know."""


@dataclass(frozen=True, slots=True)
class Register:
    type: Type
    name: str
    factors: tuple[str, str] | None = None
    """Of a product that a sum may take without rounding it."""


STATUS = Register(int, "%status")
"""The slot in which a failure leaves its status."""


def llvm_type(hint: Type) -> str:
    return _LLVM.get(hint) or _VECTORS.get(hint, "ptr")


def _storage(hint: Type) -> tuple[str, Type, str, str]:
    return _STORED.get(hint) or (llvm_type(hint), hint, "", "")


def type_of(value: Value) -> Type:
    if isinstance(value, Register):
        return value.type
    if isinstance(value, np.ndarray):
        return Mask if value.dtype == bool else Lanes
    if type(value) not in (float, int, bool):
        raise Untranslatable(f"{value!r} is no number")
    return Word if type(value) is int and 2**63 <= value < 2**64 else type(value)


def literal(value: float, hint: Type) -> str:
    if hint is float:
        return "0x" + struct.pack(">d", value).hex()
    if hint is not bool and not -(2**63) * (hint is int) <= value < 2**64:
        raise Untranslatable(f"{value} does not fit {hint}")
    return str(int(value))


class Assembly:
    """`declarations` and `tags` belong to the module."""

    def __init__(self, declarations: dict[str, None], tags: dict[str, int], fusing: bool) -> None:
        self.declarations, self.tags = declarations, tags
        self.fusing = fusing
        self.lines: list[str] = []
        self.slots = ["%status = alloca i64"]
        self.handler = "failed"
        """The label that a failure goes to, once it has stored its status."""
        self.can_fail = False
        self._numbers = itertools.count()

    def emit(self, hint: Type, instruction: str) -> Register:
        name = f"%r{next(self._numbers)}"
        self.lines.append(f"{name} = {instruction}")
        return Register(hint, name)

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def place(self, label: str) -> None:
        self.lines.append(f"{label}:")

    def jump(self, label: str, note: str = "") -> None:
        self.lines.append(f"br label %{label}{note}")

    def branch(self, condition: Value, yes: str, no: str, note: str = "") -> None:
        self.lines.append(f"br {self.typed(condition, bool)}, label %{yes}, label %{no}{note}")

    def slot(self, hint: Type) -> Register:
        """Room for a local variable."""
        name = f"%v{next(self._numbers)}"
        self.slots.append(f"{name} = alloca {llvm_type(hint)}")
        return Register(hint, name)

    def get(self, slot: Register) -> Register:
        return self.emit(slot.type, f"load {llvm_type(slot.type)}, ptr {slot.name}")

    def put(self, slot: Register, value: Value) -> None:
        self.lines.append(f"store {self.typed(value, slot.type)}, ptr {slot.name}")

    def operand(self, value: Value, hint: Type) -> str:
        """`value` as a `hint`. A bool becomes an integer and that a float, never the reverse."""
        given = type_of(value)
        if hint in _VECTORS and not (given == hint and isinstance(value, Register)):
            return self._vector(value, hint)
        widens = hint in (float, int) and given in (bool, int)
        if not isinstance(value, Register) and (given == hint or widens or given is not float):
            if hint in _LLVM and (hint is not bool or given is bool):
                return literal(value, hint)
        elif given == hint:
            return value.name
        elif widens or (given, hint) == (Word, float):
            cast = "zext" if hint is int else "sitofp" if given is int else "uitofp"
            return self.emit(hint, f"{cast} {self.typed(value, given)} to {llvm_type(hint)}").name
        raise Untranslatable(f"{given} is used as {hint}")

    def _vector(self, value: Value, hint: Type) -> str:
        """A number fills all lanes."""
        item = float if hint is Lanes else bool
        if not isinstance(value, Register):
            lanes = np.broadcast_to(value, LANES).tolist()
            return f"<{', '.join(self.typed(each, item) for each in lanes)}>"
        given = f"{llvm_type(hint)} poison, {self.typed(value, item)}, i32 0"
        return self.shuffled(self.emit(hint, f"insertelement {given}"), [0] * LANES).name

    def shuffled(self, lanes: Register, numbers: typing.Iterable[int]) -> Register:
        picks = f"<{LANES} x i32> <{', '.join(f'i32 {k}' for k in numbers)}>"
        given = f"{self.typed(lanes, lanes.type)}, {llvm_type(lanes.type)} poison, {picks}"
        return self.emit(lanes.type, f"shufflevector {given}")

    def typed(self, value: Value, hint: Type) -> str:
        return f"{llvm_type(hint)} {self.operand(value, hint)}"

    def converted(self, value: Value, hint: Type) -> Register:
        if isinstance(value, Register) and value.type == hint:
            return value
        return Register(hint, self.operand(value, hint))

    def choose(self, condition: Value, chosen: Value, otherwise: Value, hint: Type) -> Register:
        test = self.typed(condition, Mask if type_of(condition) is Mask else bool)
        parts = test, self.typed(chosen, hint), self.typed(otherwise, hint)
        return self.emit(hint, f"select {', '.join(parts)}")

    def call(self, name: str, result: Type, *args: Register, attributes: str = "") -> Register:
        """Of an intrinsic of LLVM, or of a function of the process."""
        takes = ", ".join(llvm_type(arg.type) for arg in args)
        self.declarations[f"declare {llvm_type(result)} @{name}({takes}) {attributes}"] = None
        given = ", ".join(self.typed(arg, arg.type) for arg in args)
        return self.emit(result, f"call {llvm_type(result)} @{name}({given})")

    def fail(self, status: Value) -> None:
        self.can_fail = True
        self.put(STATUS, status)
        self.jump(self.handler)

    def fail_if(self, condition: Value, status: Value = ARITHMETIC) -> None:
        if condition is not False:
            failure, onward = self.label(), self.label()
            self.branch(condition, failure, onward, UNLIKELY)
            self.place(failure)
            self.fail(status)
            self.place(onward)

    def field(self, record: Register, name: str) -> Address:
        hints = structs.field_types(record.type)
        if name not in hints:
            raise Untranslatable(f"{record.type.__name__} has no field {name!r}")
        offset = structs.offset(record.type, name)
        pointer = self.emit(None, f"getelementptr inbounds i8, ptr {record.name}, i64 {offset}")
        return Address(hints[name], pointer.name, f"{record.type.__name__}.{name}")

    def item(self, items: Register, index: Value) -> Address:
        if typing.get_origin(items.type) is not list:
            raise Untranslatable(f"{items.type} is no list")
        if not isinstance(index, Register) and index < 0:
            raise Untranslatable("an index must not be negative")
        hint = structs.target(items.type)
        stride = f"[{structs.size(hint)} x i8]"
        instruction = f"getelementptr inbounds {stride}, ptr {items.name}, {self.typed(index, int)}"
        return Address(hint, self.emit(None, instruction).name, llvm_type(hint))

    def load(self, address: Address) -> Register:
        stored, hint, cast, _ = _storage(address.type)
        value = self.emit(hint, f"load {stored}, ptr {address.pointer}{self._tag(address)}")
        if cast:
            return self.emit(hint, f"{cast} {stored} {value.name} to {llvm_type(hint)}")
        return value

    def store(self, address: Address, value: Value) -> None:
        if address.type is Routine:
            raise Untranslatable("only Python sets a routine")
        stored, hint, _, cast = _storage(address.type)
        given = self.typed(value, hint)
        if cast:
            given = f"{stored} " + self.emit(None, f"{cast} {given} to {stored}").name
        self.lines.append(f"store {given}, ptr {address.pointer}{self._tag(address)}")

    def _tag(self, address: Address) -> str:
        tag = self.tags.setdefault(address.sort, len(NOTES) + 2 * len(self.tags) + 1)
        return ", align 8" * (address.type is Lanes) + f", !tbaa !{tag}"


class Address(typing.NamedTuple):
    type: Type
    pointer: str
    sort: str
    """Addresses of different sorts never overlap, which lets LLVM keep values in registers."""

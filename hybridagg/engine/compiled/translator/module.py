"""A module of assembly: some entry points, and all the functions that they call."""

from __future__ import annotations

import ast
import typing
from collections.abc import Mapping
from types import FunctionType
from typing import NamedTuple

from .... import hardware
from .. import sources
from .assembly import (
    NOTES,
    STATUS,
    Assembly,
    Register,
    Type,
    Untranslatable,
    Value,
    literal,
    llvm_type,
    type_of,
)
from .functions import Body, flattened
from .operators import compare, is_known

INLINED, INLINED_AS_ONE = 60, 300
"""Instructions. A function no longer than this is always inlined, and LLVM decides on the rest.
The second is for a module with constants, much of whose code then folds away."""


class Translated(NamedTuple):
    symbol: str
    results: list[Type]
    returns_tuple: bool
    can_fail: bool

    @property
    def returned(self) -> str:
        return "{" + ", ".join(["i64", *map(llvm_type, self.results)]) + "}"


class Module:
    """`constants` are fields, by record and name, that have one known value in all records.

    A tuple there has a value for each `Kind.number`; see `hardware.per_kind`.
    Only with `may_fuse` do the functions marked `hardware.fusing` round otherwise than CPython.
    """

    def __init__(
        self, may_fuse: bool = False, constants: Mapping[tuple[type, str], Value] | None = None
    ) -> None:
        self.may_fuse, self.constants = may_fuse, constants or {}
        self.declarations: dict[str, None] = {}
        self.definitions: list[str] = []
        self._tags: dict[str, int] = {}
        self._functions: dict[tuple[FunctionType, Value, object], Translated | None] = {}
        self._lists: dict[str, str] = {}
        self.n_kinds = max((len(x) for x in self.constants.values() if type(x) is tuple), default=0)
        self.kind: int | None = None
        """The one that the function being translated is for, ..."""
        self._is_specific = False
        """... and whether that has mattered so far."""

    def constant(self, record: type, name: str) -> Value:
        """None if it is not known."""
        value = self.constants.get((record, name))
        if not isinstance(value, tuple):
            return value
        self._is_specific = True
        return None if self.kind is None else value[self.kind]

    def text(self) -> str:
        notes = list(NOTES)
        for sort, tag in self._tags.items():
            notes.append(f'!{tag - 1} = !{{!"{sort}", !2, i64 0}}')
            notes.append(f"!{tag} = !{{!{tag - 1}, !{tag - 1}, i64 0}}")
        lists = [f"{name} = private constant {data}" for data, name in self._lists.items()]
        return "\n".join([*self.declarations, *lists, *self.definitions, *notes])

    def export(self, name: str, function: FunctionType, takes: list[Type]) -> None:
        """An entry point for C's convention. It returns the function's integer, or its status."""
        code = Assembly(self.declarations, self._tags, fusing=False)
        args = [Register(hint, f"%a{k}") for k, hint in enumerate(takes)]
        result = self.call(code, function, args)
        code.lines.append(f"ret {code.typed(0 if result is None else result, int)}")
        code.place("failed")
        code.lines.append(f"ret i64 {code.get(STATUS).name}")
        self._define(f"i64 @{name}", args, "", code)

    def listed(self, items: Value) -> Register:
        """A tuple of known numbers, as a list that machine code can index."""
        if isinstance(items, Register):
            return items
        if not (isinstance(items, tuple) and items and is_known(*items)):
            raise Untranslatable("only a tuple of constants takes a variable index")
        hint = float if float in map(type, items) else int
        numbers = ", ".join(f"{llvm_type(hint)} {literal(item, hint)}" for item in items)
        data = f"[{len(items)} x {llvm_type(hint)}] [{numbers}]"
        return Register(list[hint], self._lists.setdefault(data, f"@list{len(self._lists)}"))  # type: ignore[valid-type]

    def call(self, code: Assembly, function: FunctionType, args: list[Value]) -> Value:
        hints = sources.hints_of(function)
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        if len(args) != len(names):
            raise Untranslatable(f"{function.__name__} takes {len(names)} arguments")
        given = tuple(self._passed(code, x, hints.get(n)) for x, n in zip(args, names, strict=True))
        callee = self._translated(function, _types(given))
        operands = ", ".join(code.typed(each, each.type) for each in flattened(given))
        whole = code.emit(None, f"call fastcc {callee.returned} {callee.symbol}({operands})")
        status, *results = (
            code.emit(hint, f"extractvalue {callee.returned} {whole.name}, {k}")
            for k, hint in enumerate([int, *callee.results])
        )
        if callee.can_fail:
            code.fail_if(compare(code, ast.NotEq, status, 0), status)
        return tuple(results) if callee.returns_tuple else next(iter(results), None)

    def _passed(self, code: Assembly, value: Value, hint: Type) -> Value:
        """As a register of the parameter's type, or a tuple of registers."""
        if not isinstance(value, tuple):
            is_loose = hint is None or typing.get_origin(hint) is tuple
            return code.converted(value, type_of(value) if is_loose else hint)
        if typing.get_origin(hint) is not tuple:
            return self.listed(value)
        return tuple(self._passed(code, part, typing.get_args(hint)[0]) for part in value)

    def _translated(self, function: FunctionType, takes: Value) -> Translated:
        shared, own = (function, takes, "any kind"), (function, takes, self.kind)
        if shared not in self._functions and own not in self._functions:
            outer, self._is_specific, self._functions[own] = self._is_specific, False, None
            try:
                made = self._translate(function, takes)
            except Untranslatable as error:
                error.add_note(f"in {function.__module__}.{function.__name__}")
                raise
            self._functions[own if self._is_specific else shared], self._is_specific = made, outer
        self._is_specific |= shared not in self._functions
        translated = self._functions.get(shared) or self._functions[own]
        if translated is None:
            raise Untranslatable(f"{function.__name__} calls itself")
        return translated

    def _translate(self, function: FunctionType, takes: Value) -> Translated:
        symbol = f'@"{function.__name__}.{len(self._functions)}"'
        code = Assembly(self.declarations, self._tags, self.may_fuse and hardware.fuses(function))
        returns = sources.hints_of(function).get("return", type(None))
        hints = typing.get_args(returns) if typing.get_origin(returns) is tuple else [returns]
        body = Body(self, code, function.__globals__, None if returns is type(None) else hints)
        args = _registers(takes, "%a")
        body.write(sources.definition(function), list(args))

        slots = body.results or []
        translated = Translated(symbol, [x.type for x in slots], body.returns_tuple, code.can_fail)
        for label, parts in ("done", slots), ("failed", []):
            code.place(label)
            status = 0 if label == "done" else code.get(STATUS)
            whole = "undef"
            for k, part in enumerate([code.converted(status, int), *map(code.get, parts)]):
                given = f"{translated.returned} {whole}, {code.typed(part, part.type)}, {k}"
                whole = code.emit(None, f"insertvalue {given}").name
            code.lines.append(f"ret {translated.returned} {whole}")
        is_short = len(code.lines) <= (INLINED_AS_ONE if self.constants else INLINED)
        head = f"internal fastcc {translated.returned} {symbol}"
        self._define(head, [*flattened(args)], "alwaysinline" * is_short, code)
        return translated

    def _define(self, head: str, args: list[Register], attributes: str, code: Assembly) -> None:
        takes = ", ".join(f"{llvm_type(arg.type)} {arg.name}" for arg in args)
        header = f"define {head}({takes}) nounwind {attributes} {{"
        self.definitions.append("\n".join([header, *code.slots, *code.lines, "}"]))


def _types(value: Value) -> Value:
    return tuple(map(_types, value)) if isinstance(value, tuple) else value.type


def _registers(hints: Value, name: str) -> Value:
    if not isinstance(hints, tuple):
        return Register(hints, name)
    return tuple(_registers(hint, f"{name}.{k}") for k, hint in enumerate(hints))

"""Expressions. What is known while translating stays a Python object, and folds."""

from __future__ import annotations

import ast
import builtins
import dataclasses
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ....hardware import Lanes
from ...core.records import Routine
from . import operators
from .assembly import RAISED, Address, Assembly, Register, Untranslatable, Value, llvm_type, type_of
from .operators import binary, common_type, compare, is_known, truth
from .primitives import PRIMITIVES, lane

if TYPE_CHECKING:
    from .module import Module

_FOLDED = (len, tuple, range, enumerate, reversed, zip, float, int, bool)


@dataclasses.dataclass
class Choice:
    """An item of a tuple of functions, which return the same type."""

    functions: tuple[FunctionType, ...]
    index: Register


class Expressions:
    def __init__(self, module: Module, code: Assembly, names: dict[str, Any]) -> None:
        """`names` are the function's globals."""
        self.module, self.code, self.globals = module, code, names
        self.fixed: dict[str, Value] = {}
        """The local names that are bound only once, ..."""
        self.variables: dict[str, Register] = {}
        """... and the slots of the others."""

    def value(self, node: ast.expr) -> Value:
        code = self.code
        match node:
            case ast.Name(name):
                return self._name(name)
            case ast.Constant(constant):
                return constant
            case ast.BinOp(left, op, right):
                return binary(code, type(op), self.value(left), self.value(right))
            case ast.Subscript(items, index):
                return self._item(self.value(items), self.value(index))
            case ast.Attribute(holder, name):
                return self._attribute(self.value(holder), name)
            case ast.Call(function, args, []):
                return self._call(function, [*map(self.value, args)])
            case ast.Tuple(parts):
                return tuple(map(self.value, parts))
            case ast.UnaryOp(ast.USub(), operand):
                return operators.negative(code, self.value(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return binary(code, ast.BitXor, self.condition(operand), True)
            case ast.Compare(left, ops, others):
                return self._chain(self.value(left), ops, others)
            case ast.BoolOp(op, parts):
                return self._junction(op, parts, self.value)
            case ast.IfExp(test, ast.Name() | ast.Constant(), ast.Name() | ast.Constant()):
                holds, ways = self.condition(test), (self.value(node.body), self.value(node.orelse))
                if is_known(holds):
                    return ways[not holds]
                return code.choose(holds, *ways, common_type(*ways))
            case ast.IfExp(test, chosen, otherwise):
                return self._either(
                    self.condition(test), lambda: self.value(chosen), lambda: self.value(otherwise)
                )
        raise Untranslatable(ast.unparse(node))

    def condition(self, node: ast.expr) -> Value:
        if isinstance(node, ast.BoolOp):
            return self._junction(node.op, node.values, self.condition)
        return truth(self.code, self.value(node))

    def address(self, node: ast.expr) -> Address:
        match node:
            case ast.Subscript(items, index) if isinstance(first := self.value(items), Register):
                return self.code.item(first, self.value(index))
            case ast.Attribute(holder, name) if isinstance(record := self.value(holder), Register):
                return self.code.field(record, name)
        raise Untranslatable(f"an assignment to {ast.unparse(node)}")

    def _name(self, name: str) -> Value:
        if name in self.fixed:
            return self.fixed[name]
        if name in self.variables:
            return self.code.get(self.variables[name])
        for names in self.globals, vars(builtins):
            if name in names:
                return names[name]
        raise Untranslatable(f"the name {name!r} has no value")

    def _attribute(self, holder: Value, name: str) -> Value:
        if not isinstance(holder, Register):
            return getattr(holder, name)
        constant = self.module.constant(holder.type, name)
        return self.code.load(self.code.field(holder, name)) if constant is None else constant

    def _item(self, items: Value, index: Value) -> Value:
        if is_known(items, index):
            return items[index]
        if isinstance(items, Register) and items.type is Lanes:
            if type_of(index) is Lanes:
                return self.code.shuffled(items, index)
            return lane(self.code, items, index)
        if isinstance(items, tuple) and isinstance(items[0], FunctionType):
            return Choice(items, index)
        address = self.code.item(self.module.listed(items), index)
        if dataclasses.is_dataclass(address.type):  # a list holds its records themselves
            return Register(address.type, address.pointer)
        return self.code.load(address)

    def _chain(self, left: Value, ops: list[ast.cmpop], others: list[ast.expr]) -> Value:
        right = self.value(others[0])
        holds = compare(self.code, type(ops[0]), left, right)
        if len(ops) == 1:
            return holds
        return self._either(holds, lambda: self._chain(right, ops[1:], others[1:]), lambda: False)

    def _junction(
        self, op: ast.boolop, parts: list[ast.expr], read: Callable[[ast.expr], Value]
    ) -> Value:
        if len(parts) == 1:
            return read(parts[0])
        half = len(parts) // 2  # which keeps the recursion shallow
        first = self._junction(op, parts[:half], read)
        ways = (lambda: self._junction(op, parts[half:], read)), (lambda: first)
        return self._either(truth(self.code, first), *ways[:: 1 if isinstance(op, ast.And) else -1])

    def _either(
        self, condition: Value, chosen: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        """Only the branch that is taken is evaluated."""
        if is_known(condition):
            return chosen() if condition else otherwise()
        code = self.code
        yes, no, yes_end, no_end, onward = (code.label() for _ in range(5))
        code.branch(condition, yes, no)
        values = []
        for label, branch, end in (yes, chosen, yes_end), (no, otherwise, no_end):
            code.place(label)
            values.append(branch())
            code.jump(end)
        # Only now is it known to which types the two must be converted.
        is_tuple = isinstance(values[0], tuple)
        pairs = list(zip(*(value if is_tuple else (value,) for value in values), strict=True))
        hints, operands = [common_type(*pair) for pair in pairs], []
        for side, end in enumerate((yes_end, no_end)):
            code.place(end)
            operands.append([code.operand(x[side], h) for x, h in zip(pairs, hints, strict=True)])
            code.jump(onward)
        code.place(onward)
        merged = tuple(
            code.emit(hint, f"phi {llvm_type(hint)} [{x}, %{yes_end}], [{y}, %{no_end}]")
            for hint, x, y in zip(hints, *operands, strict=True)
        )
        return merged if is_tuple else merged[0]

    def _call(self, callee: ast.expr, args: list[Value]) -> Value:
        code, function = self.code, self.value(callee)
        if isinstance(function, Register):
            return self._call_routine(function, args)
        if isinstance(function, Choice):
            call = self.module.call
            return self._switch(function.index, function.functions, lambda f: call(code, f, args))
        if function in _FOLDED and is_known(*args):
            result = function(*args)
            return tuple(result) if function in (range, enumerate, reversed, zip) else result
        if function in PRIMITIVES:
            return PRIMITIVES[function](self.code, *args)
        if isinstance(function, FunctionType):
            if "per_kind" in vars(function) and self.module.n_kinds and self.module.kind is None:
                return self._call_by_kind(function, args)
            return self.module.call(code, function, args)
        raise Untranslatable(f"a call of {ast.unparse(callee)}")

    def _call_by_kind(self, function: FunctionType, args: list[Value]) -> Value:
        def call(kind: int) -> Value:
            module.kind = kind
            result = module.call(self.code, function, args)
            module.kind = None
            return result

        module, number = self.module, self._attribute(self._attribute(args[1], "kind"), "number")
        return self._switch(number, range(module.n_kinds), call)

    def _switch(
        self, index: Register, cases: Sequence[Any], write: Callable[[Any], Value]
    ) -> Value:
        """The value of `write(cases[index])`."""
        code, onward, nowhere, result = self.code, self.code.label(), self.code.label(), None
        labels = [code.label() for _ in cases]
        targets = " ".join(f"i64 {k}, label %{label}" for k, label in enumerate(labels))
        code.lines.append(f"switch i64 {index.name}, label %{nowhere} [{targets}]")
        for case, label in zip(cases, labels, strict=True):
            code.place(label)
            if (value := write(case)) is not None:
                result = result or code.slot(type_of(value))
                code.put(result, value)
            code.jump(onward)
        code.place(nowhere)
        code.lines.append("unreachable")
        code.place(onward)
        return result and code.get(result)

    def _call_routine(self, routine: Register, args: list[Value]) -> Register:
        """Its result is its status, if that is not 0."""
        if routine.type is not Routine or len(args) != 3:
            raise Untranslatable("a routine takes the world, a record and a number")
        code = self.code
        given = [code.typed(arg, type_of(arg)) for arg in args[:2]] + [code.typed(args[2], int)]
        result = code.emit(int, f"call i64 {routine.name}({', '.join(given)})")
        code.fail_if(compare(code, ast.LtE, result, RAISED), result)
        return result

"""The statements of one function."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .assembly import (
    ARITHMETIC,
    COUNTED,
    RAISED,
    STATUS,
    Assembly,
    Register,
    Type,
    Untranslatable,
    Value,
    type_of,
)
from .expressions import Expressions
from .operators import binary, compare, is_known

if TYPE_CHECKING:
    from .module import Module


def flattened(value: Value) -> Iterator[Value]:
    if isinstance(value, tuple):
        for part in value:
            yield from flattened(part)
    elif value is not None:
        yield value


class Body(Expressions):
    """Writes a function's body, which leaves by the label "done" or "failed".

    A variable has the type of the first value that it is given, and so has the result, unless
    `returns` gives its type.
    """

    def __init__(
        self, module: Module, code: Assembly, names: dict[str, Any], returns: Type
    ) -> None:
        super().__init__(module, code, names)
        self.returns = returns
        self.results: list[Register] | None = None
        self.returns_tuple = False
        self._loops: list[tuple[str, str]] = []
        """Where `continue` and `break` go."""
        self._bindings: Counter[str] = Counter()
        self._depth = 0

    def write(self, definition: ast.FunctionDef, args: list[Value]) -> None:
        names = [parameter.arg for parameter in definition.args.args]
        self._bindings.update([*names, *_bound(definition.body)])
        for name, value in zip(names, args, strict=True):
            self._assign(ast.Name(name), value)
        if self._block(definition.body, nested=False):
            self._return(None)

    def _block(self, statements: list[ast.stmt], nested: bool = True) -> bool:
        """Returns whether its end can be reached, as `_statement` does."""
        self._depth += nested
        is_open = all(map(self._located, statements))
        self._depth -= nested
        return is_open

    def _located(self, statement: ast.stmt) -> bool:
        try:
            return self._statement(statement)
        except Untranslatable as error:
            if not hasattr(error, "__notes__"):
                error.add_note(f"line {statement.lineno}: {ast.unparse(statement):.200}")
            raise

    def _statement(self, statement: ast.stmt) -> bool:
        code = self.code
        match statement:
            case ast.Assign(targets, value):
                given = self.value(value)
                for target in targets:
                    self._assign(target, given)
            case ast.AugAssign(ast.Name() as name, op, value):
                self._assign(name, binary(code, type(op), self.value(name), self.value(value)))
            case ast.AugAssign(target, op, value):
                address = self.address(target)
                code.store(address, binary(code, type(op), code.load(address), self.value(value)))
            case ast.Expr(value):
                self.value(value)
            case ast.If():
                return self._if(statement)
            case ast.While(test, body, []):
                return self._while(test, body)
            case ast.For(target, ast.Call(ast.Name("range"), bounds, []), body, []):
                self._count(target, [*map(self.value, bounds)], body)
            case ast.For(target, items, body, []):
                self._unroll(target, self.value(items), body)
            case ast.Try(body, [handler], [], []):
                return self._try(body, handler)
            case ast.Break() | ast.Continue():
                code.jump(self._loops[-1][isinstance(statement, ast.Break)])
                return False
            case ast.Return(result):
                self._return(result and self.value(result))
                return False
            case ast.Raise(ast.Name()):
                code.fail(RAISED)
                return False
            case ast.Pass():
                pass
            case _:
                raise Untranslatable(
                    f"the statement {type(statement).__name__}, or this form of it"
                )
        return True

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Tuple):
            if not isinstance(value, tuple) or len(value) != len(target.elts):
                raise Untranslatable("only a tuple of the same length can be unpacked")
            for each, part in zip(target.elts, value, strict=True):
                self._assign(each, part)
        elif not isinstance(target, ast.Name):
            self.code.store(self.address(target), value)
        elif self._depth == 0 and self._bindings[target.id] == 1:
            is_product = isinstance(value, Register) and value.factors  # with a name, it is rounded
            self.fixed[target.id] = Register(value.type, value.name) if is_product else value
        elif target.id in self.fixed:
            raise Untranslatable(f"{target.id!r} is changed within its own loop")
        elif target.id != "_":
            if target.id not in self.variables:
                self.variables[target.id] = self.code.slot(type_of(value))
            self.code.put(self.variables[target.id], value)

    def _return(self, value: Value) -> None:
        parts = list(flattened(value))
        if self.results is None:
            self.returns_tuple = isinstance(value, tuple)
            hints = self.returns or map(type_of, parts)
            self.results = [self.code.slot(hint) for hint in hints]
        if len(parts) != len(self.results):
            raise Untranslatable("a function must always return as many values")
        for slot, part in zip(self.results, parts, strict=True):
            self.code.put(slot, part)
        self.code.jump("done")

    def _if(self, statement: ast.If) -> bool:
        code, condition = self.code, self.condition(statement.test)
        if is_known(condition):
            return self._block(statement.body if condition else statement.orelse)
        yes, no = code.label(), code.label()
        code.branch(condition, yes, no)
        return self._join([(yes, statement.body), (no, statement.orelse)])

    def _join(self, branches: list[tuple[str, list[ast.stmt]]], onward: str = "") -> bool:
        """Write each branch at its label. `onward` is a label that something already goes to."""
        code = self.code
        for label, statements in branches:
            code.place(label)
            if self._block(statements):
                onward = onward or code.label()
                code.jump(onward)
        if onward:
            code.place(onward)
        return bool(onward)

    def _try(self, body: list[ast.stmt], handler: ast.ExceptHandler) -> bool:
        if handler.type is None or self.value(handler.type) != (ArithmeticError, ValueError):
            raise Untranslatable("only (ArithmeticError, ValueError) can be caught")
        code = self.code
        outer, code.handler = code.handler, code.label()
        onward = code.label() if self._block(body) else ""
        if onward:
            code.jump(onward)
        code.place(code.handler)
        code.handler, caught = outer, code.label()
        code.branch(compare(code, ast.Eq, code.get(STATUS), ARITHMETIC), caught, outer)
        return self._join([(caught, handler.body)], onward)

    def _loop_body(self, body: list[ast.stmt], again: str, end: str) -> None:
        self._loops.append((again, end))
        if self._block(body):
            self.code.jump(again)
        self._loops.pop()

    def _while(self, test: ast.expr, body: list[ast.stmt]) -> bool:
        code = self.code
        again, inside, end = code.label(), code.label(), code.label()
        code.jump(again)
        code.place(again)
        condition = self.condition(test)
        code.branch(condition, inside, end)
        code.place(inside)
        self._loop_body(body if condition is not False else [], again, end)
        code.place(end)
        if condition is True and not any(isinstance(each, ast.Break) for each in _own(body)):
            code.lines.append("unreachable")
            return False
        return True

    def _count(self, target: ast.expr, bounds: list[Value], body: list[ast.stmt]) -> None:
        code = self.code
        start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        if is_known(start, stop, step) and not range(start, stop, step):
            return
        counter, (test, inside, again, end) = code.slot(int), (code.label() for _ in range(4))
        code.fail_if(compare(code, ast.Eq, step, 0))
        code.put(counter, start)
        code.jump(test)
        code.place(test)
        number = code.get(counter)
        below, above = (
            compare(code, op, number, code.converted(stop, int)) for op in (ast.Lt, ast.Gt)
        )
        code.branch(code.choose(compare(code, ast.Gt, step, 0), below, above, bool), inside, end)
        code.place(inside)
        self._depth += 1
        self._assign(target, number)
        self._depth -= 1
        self._loop_body(body, again, end)
        code.place(again)
        code.put(counter, binary(code, ast.Add, number, step))
        code.jump(test, COUNTED)
        code.place(end)

    def _unroll(self, target: ast.expr, items: Value, body: list[ast.stmt]) -> None:
        """A loop over a tuple is written out. Its variables last only as long as it does."""
        if not isinstance(items, tuple):
            raise Untranslatable("a loop must be over a range or a tuple")
        code, outer, end = self.code, dict(self.fixed), self.code.label()
        names = [*_stored(target)]
        for item in items:
            self.fixed |= zip(names, item if isinstance(target, ast.Tuple) else [item], strict=True)
            self._loop_body(body, onward := code.label(), end)
            code.place(onward)
        code.jump(end)
        code.place(end)
        self.fixed = outer


def _own(statements: list[ast.stmt]) -> Iterator[ast.AST]:
    """The statements, and those inside them that belong to no inner loop."""
    for statement in statements:
        yield statement
        if not isinstance(statement, ast.For | ast.While):
            for part in ("body", "orelse", "handlers"):
                yield from _own(getattr(statement, part, []))


def _bound(statements: list[ast.stmt]) -> Iterator[str]:
    """A name for each place that binds one."""
    for statement in statements:
        for target in getattr(statement, "targets", None) or [getattr(statement, "target", None)]:
            yield from _stored(target)
        for part in ("body", "orelse", "handlers"):
            yield from _bound(getattr(statement, part, []))


def _stored(target: ast.expr | None) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield target.id
    elif isinstance(target, ast.Tuple):
        for part in target.elts:
            yield from _stored(part)

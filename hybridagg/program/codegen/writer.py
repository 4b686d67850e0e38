"""Writes values of the graph as Python source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

from ..algebra.functions import fails_itself
from ..algebra.graph import TIME, Node, Value, all_of, any_of, read, slot_of, walk
from ..algebra.places import Place, Store

_BINDING = {"select": 0, "or": 1, "and": 2, "not": 3, "+": 5, "-": 5, "*": 6, "/": 6, "neg": 7}
_BINDING |= dict.fromkeys(("<", "<=", "==", "!="), 4)
_SPELLING: dict[Store, str] = {
    "world": "world",
    "aggregate": "a",
    "time": "t",
    "cell": "z[{}]",
    "guard": "g{}",
    "due": "a.dues[{}]",
    "queue": "a.queues[{}]",
    "column": "data[row + {}]",
    "stream": "a.streams[{}]",
    "constants": "a.kind.constants",
    "signal": "world.signal[{}]",
    "outgoing": "world.outgoing[{}]",
    "series": "states[{}]",
    "curve": "guards[{}]",
    "name": "",
}
_ATOM = 8
"""How tightly a name or a call binds."""
_LINE = 70
"""A longer text gets a name, so that lines stay readable."""
_REPEATED = 400
"""The longest text that is copied for each use."""
_DEEPEST = 80
"""Python allows a hundred levels of indentation."""

Case = TypeVar("Case")
Texts = dict[Node, tuple[str, int]]
"""Of values, each with how tightly it binds."""
Hole = Place | int | float
"""What may differ between blocks of one shape: a place without its field, or a number."""


@dataclass(frozen=True, eq=False)
class Block:
    """Statements, in which `{k}` stands for hole number k, and `{x[k]}` for a temporary."""

    lines: tuple[str, ...]
    holes: tuple[Hole, ...]
    temporaries: int

    @property
    def shape(self) -> tuple[str, ...]:
        """Equal for blocks that differ only in numbers: not in a cell for a constant, say."""
        sorts = (x.store if isinstance(x, Place) else type(x).__name__ for x in self.holes)
        return (*self.lines, *sorts)


class Writer:
    """Source in the making.

    In `straight` source both sides of a choice are computed, so that machine code needs no branch.
    Otherwise a branch that is not taken is not evaluated.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.straight = False
        self._depth = 0
        self._temporaries = 0
        self._body = 0
        self._used: dict[Place, None] = {}
        """By the latest function."""
        self._holes: dict[Place | tuple[int, Hole], int] | None = None
        """Of the block being captured, with their marks. Each use of a number is a hole."""

    def source(self) -> str:
        return "\n".join(self.lines).strip() + "\n"

    def line(self, text: str) -> None:
        self.lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header + ":")
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def function(self, signature: str, summary: str, straight: bool = False) -> Iterator[None]:
        self.lines += ["", "", *["@fusing"] * straight]
        self.straight, self._temporaries, self._used = straight, 0, {}
        with self.block(f"def {signature}"):
            self.line(f'"""{summary}"""')
            self._body = len(self.lines)
            yield

    @contextmanager
    def routine(self, signature: str, summary: str, straight: bool = False) -> Iterator[None]:
        """A function of `world` and `a`, opened by the short names that its body uses."""
        with self.function(signature, summary, straight):
            yield
        guards = dict.fromkeys(place.number for place in self._used if place.store == "guard")
        names = ["z = a.z"] * any(place.store == "cell" for place in self._used)
        names += ["t = present(world, a)"] * (self.time() is TIME and not straight)
        names += [f"g{k} = a.guards[{k}]" for k in guards]
        self.lines[self._body : self._body] = ["    " + name for name in names]

    def time(self) -> Value:
        """What to give the latest function for `t`: nothing that costs, unless it reads that."""
        return TIME if TIME.detail in self._used else 0.0

    def capture(self, write: Callable[..., object], *args: object) -> Block:
        """What `write(*args)` writes, to be pasted any number of times."""
        outer = self.lines, self._depth, self._holes, self._temporaries
        self.lines, self._depth, self._holes = [], 0, {}
        self._temporaries, self.straight = 0, False
        write(*args)
        holes = tuple(x if isinstance(x, Place) else x[1] for x in self._holes)
        block = Block(tuple(self.lines), holes, self._temporaries)
        self.lines, self._depth, self._holes, self._temporaries = outer
        return block

    def paste(self, block: Block, texts: dict[int, str] | None = None) -> None:
        """`texts` are for some of the holes. The others get what they stood for."""
        filled = [(texts or {}).get(k) or self._filled(hole) for k, hole in enumerate(block.holes)]
        names = [self._new_name() for _ in range(block.temporaries)]
        for line in block.lines:
            self.line(line.format(*filled, x=names))

    @contextmanager
    def eagerly(self, is_safe: bool) -> Iterator[None]:
        """For formulas whose every part has a value, so that all they share is computed once."""
        self.straight = is_safe
        yield
        self.straight = False

    def spell(self, place: Place, number: str | None = None) -> str:
        """`number` is an expression to stand for the place's own."""
        if number and place.store == "guard":
            own = f"a.guards[{number}]"
        elif number:
            self._used[place], own = None, _SPELLING[place.store].format(number)
        else:
            own = self._filled(Place(place.store, place.number))
        return ".".join(filter(None, (own, place.field)))

    def _filled(self, hole: Hole) -> str:
        """Its text or, in a block that is being captured, a mark for that."""
        is_fixed = isinstance(hole, Place) and hole.number is None and hole.store != "time"
        if self._holes is not None and not is_fixed:
            key = hole if isinstance(hole, Place) else (len(self._holes), hole)
            return f"{{{self._holes.setdefault(key, len(self._holes))}}}"
        if not isinstance(hole, Place):
            return str(hole)
        self._used[hole] = None
        return _SPELLING[hole.store].format(hole.number)

    @contextmanager
    def attempt(self, *failure: str) -> Iterator[None]:
        """With these lines for when a formula has no value."""
        with self.block("try"):
            yield
        with self.block("except (ArithmeticError, ValueError)"):
            for line in failure:
                self.line(line)

    def cases(self, cases: list[tuple[Value, Case]]) -> Iterator[Case]:
        """Open a branch for each distinct case in turn. The last is what remains."""
        merged: dict[Case, Value] = {}
        for condition, case in cases:
            merged[case] = any_of([merged.get(case, False), condition])
        last = cases[-1][1]
        del merged[last]
        for i, (case, text) in enumerate(zip(merged, self.texts(merged.values()), strict=True)):
            with self.block(f"{'elif' if i else 'if'} {text}"):
                yield case
        with self.block("else") if merged else nullcontext():
            yield last

    @contextmanager
    def branch(self, condition: Value) -> Iterator[None]:
        """An `if`, unless the condition is always true."""
        if condition is True:
            yield
        else:
            with self.block(f"if {self.text(condition)}"):
                yield

    def statement(self, template: str, *values: Value) -> None:
        self.line(template.format(*self.texts(values)))

    def do(self, value: Value, target: Node | None = None) -> None:
        """Write a `Statement`."""
        if target is not None:
            self.statement("{} = {}", target, value)
        else:
            self.line(f"{self._callee(value)}({', '.join(self.texts(value.args))})")

    def hold(self, values: Iterable[Value]) -> list[Value]:
        """Compute values now, into names that later assignments to cells leave alone."""
        values = list(values)
        return [
            read("name", field=self._temporary(text)) if isinstance(value, Node) else value
            for value, text in zip(values, self.texts(values), strict=True)
        ]

    def text(self, value: Value) -> str:
        return self.texts([value])[0]

    def texts(self, values: Iterable[Value]) -> list[str]:
        """An expression for each value. What they share is first written to temporaries."""
        return self._texts(list(values), {}, set())

    def _texts(self, values: list[Value], written: Texts, risky: set[Node]) -> list[str]:
        """Given what is `written` so far, and which of that may fail."""
        nodes = list(walk(values, written.__contains__))
        uses = Counter([*values, *(arg for node in nodes for arg in node.args)])
        certain = set(nodes) if self.straight else _always_evaluated(values)
        if self.straight:
            uses.update(arg for node in nodes if node.op == "select" for arg in node.args[1:])
        for node in nodes:
            if fails_itself(node) or not risky.isdisjoint(node.args):
                risky.add(node)
            if any(isinstance(arg, Node) and arg not in written for arg in node.args):
                if node in certain:
                    written[node] = self._choice(node, written, risky), _ATOM
                continue
            text, binding = self._expression(node, written)
            shared = uses[node] > 1 and (node.args or (self.straight and slot_of(node) is not None))
            if (shared or len(text) > _LINE) and (node in certain or node not in risky):
                text, binding = self._temporary(text), _ATOM
            elif shared and len(text) > _REPEATED and self._depth < _DEEPEST:
                continue  # for the branch that needs it, since copies of copies grow exponentially
            written[node] = text, binding
        return [self._operand(value, written, 0) for value in values]

    def _choice(self, node: Node, written: Texts, risky: set[Node]) -> str:
        """The name of its value, from an `if` whose branches have their own temporaries."""
        test, *arms = node.args
        if node.op != "select":
            arms = [all_of(arms), False] if node.op == "and" else [True, any_of(arms)]
        first, second = (_always_evaluated([arm]) for arm in arms)
        common = [x for x in walk(arms, written.__contains__) if x in first and x in second]
        self._texts(common * 2, written, risky)
        name, condition = self._new_name(), self._operand(test, written, 0)
        for header, arm in zip((f"if {condition}", "else"), arms, strict=True):
            with self.block(header):
                self.line(f"{name} = {self._texts([arm], dict(written), risky)[0]}")
        return name

    def _callee(self, node: Node) -> str:
        return self.spell(node.detail) if isinstance(node.detail, Place) else node.detail

    def _temporary(self, text: str) -> str:
        name = self._new_name()
        self.line(f"{name} = {text}")
        return name

    def _new_name(self) -> str:
        self._temporaries += 1
        count = self._temporaries
        return f"x{count}" if self._holes is None else f"{{x[{count - 1}]}}"

    def _expression(self, node: Node, written: Texts) -> tuple[str, int]:
        op, binding = node.op, _BINDING.get(node.op, _ATOM)
        if op == "read":
            return self.spell(node.detail), _ATOM
        if op == "integer":
            is_word = node.detail >= 2**63
            return f"{node.detail:#x}" if is_word else self._filled(node.detail), _ATOM
        if binding == _ATOM:
            args = ", ".join(self._operand(arg, written, 0) for arg in node.args)
            if op == "python":
                return f"python(world, {node.detail}, ({args},))", _ATOM
            return f"{self._callee(node) if node.detail else op}({args})", _ATOM
        # Floats are not associative, so a right operand keeps its parentheses.
        first = self._operand(node.args[0], written, binding + (binding in (0, 4)))
        rest = [self._operand(arg, written, binding + 1) for arg in node.args[1:]]
        if op == "select":
            return f"{rest[0]} if {first} else {rest[1]}", binding
        if op in ("neg", "not"):
            return ("-" if op == "neg" else "not ") + first, binding
        return f" {op} ".join([first, *rest]), binding

    def _operand(self, value: Value, written: Texts, needed: int) -> str:
        if isinstance(value, Node):
            text, binding = written[value]
            return text if binding >= needed else f"({text})"
        return self._filled(value) if type(value) is float else str(value)


def _always_evaluated(values: list[Value]) -> set[Node]:
    found: set[Node] = set()
    stack = list(values)
    while stack:
        node = stack.pop()
        if isinstance(node, Node) and node not in found:
            found.add(node)
            stack.extend(node.args[:1] if node.op in ("select", "and", "or") else node.args)
    return found

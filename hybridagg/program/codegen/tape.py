"""A function without branches that is too long to compile, as data and a few loops over it.

Each operation on bundles is one pass of a loop over neighbouring registers, which the processor
does several lanes at a time.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..algebra.bundles import Bundler
from ..algebra.graph import Node, Value, walk
from ..algebra.places import Place
from .writer import Writer

LONGEST_UNROLLED = 14_000
"""Operations. Beyond that, loops are quicker both to compile and to run."""

SHORTEST_COPY = 12
"""Lanes that come in shorter stretches are gathered one by one."""

_FORMS = {
    "neg": "-{}",
    "not": "{} == 0.0",
    "select": "{1} if {0} != 0.0 else {2}",
    "*+": "{} * {} + {}",
    "/": "divide({}, {})",
    "copy": "{}",
    "gather": "w[tape[p0 + i]]",
}


class Loop(NamedTuple):
    """An operation, and for each operand whether it differs from lane to lane."""

    op: str
    varying: tuple[bool, ...]

    def text(self) -> str:
        op = self.op
        operands = [f"w[p{k} + i]" if each else f"x{k}" for k, each in enumerate(self.varying)]
        if op in _FORMS:
            return _FORMS[op].format(*operands)
        if op in ("and", "or"):
            return f" {op} ".join(f"{operand} != 0.0" for operand in operands)
        return f"{op}({', '.join(operands)})" if op.isidentifier() else f" {op} ".join(operands)


@dataclass
class Tape:
    """One kind's instructions, and the registers that they work on, with the constants in place."""

    words: list[int] = field(default_factory=list)
    registers: list[float] = field(default_factory=list)
    holder: str = "a.kind"
    """The record that has them as `tape` and `registers`."""

    def add(self, words: list[int]) -> int:
        """Returns where they start."""
        self.words += words
        return len(self.words) - len(words)


class Sweeps:
    """The passes that compute `values`. One is its formula, its width, a target, and operands."""

    def __init__(self, tape: Tape, values: list[Value]) -> None:
        self.tape = tape
        self.passes: list[tuple[Loop, list[int]]] = []
        self.loads: dict[Place, int] = {}
        self._slots: dict[Value, int] = {}
        self._widths: dict[Value, int] = {}
        self._free: dict[int, list[int]] = {}
        nodes = list(walk(values))
        uses = Counter([*values, *(arg for node in nodes for arg in node.args)])
        steps = {node: _fused(node, uses) for node in nodes}
        fused = [node for node in nodes if steps[node][0] == "*+"]
        absorbed = {arg for node in fused for arg in node.args if arg not in steps[node][1]}
        for node in nodes:
            if node.op == "read":
                self.loads[node.detail] = self._slots[node] = self._allot([0.0])
            elif node.op == "lane":
                whole = node.args[0]
                self._slots[node] = self.slot(whole) + node.detail * (self._width(whole) > 1)
            elif node.op == "bundle":
                self._slots[node], self._widths[node] = self._gather(node.args), len(node.args)
            elif node not in absorbed:
                self._operate(node, *steps[node])
                for arg in steps[node][1]:
                    if uses[arg] == 1 and arg in self._widths and arg.op != "bundle":
                        self._free.setdefault(self._widths[arg], []).append(self._slots[arg])

    def slot(self, value: Value) -> int:
        if value not in self._slots:
            self._slots[value] = self._allot([float(value)])
        return self._slots[value]

    def _width(self, value: Value) -> int:
        return self._widths.get(value, 1)

    def _allot(self, contents: list[float]) -> int:
        self.tape.registers += contents
        return len(self.tape.registers) - len(contents)

    def _operate(self, node: Node, op: str, args: tuple[Value, ...]) -> None:
        width = self._widths[node] = max(map(self._width, args))
        free = self._free.get(width)
        self._slots[node] = free.pop() if free else self._allot([0.0] * width)
        loop = Loop(op, tuple(self._width(arg) == width for arg in args))
        self.passes.append((loop, [width, *map(self.slot, (node, *args))]))

    def _gather(self, lanes: tuple[Value, ...]) -> int:
        if not any(isinstance(each, Node) for each in lanes):
            return self._allot([*map(float, lanes)])
        slots = [*map(self.slot, lanes)]
        starts = [i for i, slot in enumerate(slots) if i == 0 or slot != slots[i - 1] + 1]
        if len(starts) == 1:
            return slots[0]
        target = self._allot([0.0] * len(slots))
        if len(starts) * SHORTEST_COPY > len(slots):
            self.passes.append((Loop("gather", ()), [len(slots), target, self.tape.add(slots)]))
        else:
            for start, end in zip(starts, [*starts[1:], len(slots)], strict=True):
                self.passes.append(
                    (Loop("copy", (True,)), [end - start, target + start, slots[start]])
                )
        return target


def write_looped(
    out: Writer, name: str, summary: str, tape: Tape, targets: dict[Node, Value], result: Value
) -> None:
    """The function `name(world, a, t)`, which assigns `targets` and returns `result`."""
    *values, result = Bundler().sort([*targets.values(), result])
    passes = Sweeps(tape, [*values, result])
    about = "Each pass is one operation on many values."
    with out.function(f"{name}_passes(tape, w)", about, straight=True):
        _write_passes(out, tape, passes.passes)
    with out.routine(f"{name}(world, a, t)", summary, straight=True):
        out.line("states, guards = a.series, world.curves")
        out.line(f"tape, w = {tape.holder}.tape, {tape.holder}.registers")
        _write_moves(out, tape, "w[tape[i]] = {}", passes.loads)
        out.line(f"{name}_passes(tape, w)")
        stores = dict(zip((node.detail for node in targets), map(passes.slot, values), strict=True))
        curves = {place: stores.pop(place) for place in list(stores) if place.field == "curve"}
        _write_moves(out, tape, "{} = w[tape[i]]", stores)
        _write_moves(out, tape, "{} = int(w[tape[i]])", curves)
        out.line(f"return w[{passes.slot(result)}]")


def _write_passes(out: Writer, tape: Tape, passes: list[tuple[Loop, list[int]]]) -> None:
    forms = list(dict.fromkeys(form for form, _ in passes))
    width = 1 + max(len(words) for _, words in passes)
    rows = [[forms.index(form), *words, *[0] * width][:width] for form, words in passes]
    first = tape.add([word for row in rows for word in row])
    with out.block(f"for at in range({first}, {len(tape.words)}, {width})"):
        for k, name in enumerate(["form", "lanes", "to", *(f"p{k}" for k in range(width - 3))]):
            out.line(f"{name} = tape[at + {k}]")
        for number, form in enumerate(forms):
            with out.block(f"{'elif' if number else 'if'} form == {number}"):
                for k in [k for k, varies in enumerate(form.varying) if not varies]:
                    out.line(f"x{k} = w[p{k}]")
                with out.block("for i in range(lanes)"):
                    out.line(f"w[to + i] = {form.text()}")


def _write_moves(out: Writer, tape: Tape, statement: str, slots: dict[Place, int]) -> None:
    """Between registers and the likes of `z[3]` or `g3.scale`, whose numbers go on the tape."""
    loops: dict[str, list[int]] = {}
    for place, slot in slots.items():
        text = out.spell(place, "tape[i + 1]")
        loops.setdefault(text, []).extend([slot, place.number or 0])
    for text, words in loops.items():
        with out.block(f"for i in range({tape.add(words)}, {len(tape.words)}, 2)"):
            out.line(statement.format(text))


def _fused(node: Node, uses: Counter[Value]) -> tuple[str, tuple[Value, ...]]:
    """A product that only one sum uses is done together with it."""
    for product, rest in (node.args, node.args[::-1]) if node.op == "+" else ():
        if isinstance(product, Node) and product.op == "*" and uses[product] == 1:
            return "*+", (*product.args, rest)
    return node.op, node.args

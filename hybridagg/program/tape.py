"""A function without branches that is too long to compile, as data and a few loops over it.

Operations that do not depend on each other, and are of one sort, make one pass of one loop.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from .graph import Node, Value, walk
from .writer import Writer

LONGEST_UNROLLED = 7000
"""Operations. Compiling takes about half a millisecond for each."""

_FORMS = {
    "neg": "-{}",
    "not": "{} == 0.0",
    "select": "{1} if {0} != 0.0 else {2}",
    "log2": "log2(abs({}) + 1e-308)",
    "*+": "{} * {} + {}",
}


@dataclass
class Tape:
    """One kind's instructions, and the registers that they work on, with the constants in place."""

    words: list[int] = field(default_factory=list)
    registers: list[float] = field(default_factory=list)


def write_looped(out: Writer, tape: Tape, targets: dict[str, Value], result: Value) -> None:
    """The body of a function that assigns `targets` and returns `result`."""
    values = [*targets.values(), result]
    nodes = list(walk(values))
    uses = Counter([*values, *(arg for node in nodes for arg in node.args)])
    steps = {node: _fused(node, uses) for node in nodes}
    absorbed = {arg for node in nodes for arg in node.args if arg not in steps[node][1]}
    slots: dict[Value, int] = {}
    levels: dict[Value, int] = {}
    passes: dict[tuple[int, str], list[int]] = {}

    def slot(value: Value) -> int:
        if value not in slots:
            slots[value] = len(tape.registers)
            tape.registers.append(0.0 if isinstance(value, Node) else float(value))
        return slots[value]

    for node in nodes:
        if node not in absorbed:
            op, args = steps[node]
            levels[node] = 1 + max((levels.get(arg, 0) for arg in args), default=0)
            text, numbers = (
                _indexed(node.text) if op == "code" else (_form(op, len(args)), [*map(slot, args)])
            )
            passes.setdefault((levels[node], f"w[tape[i]] = {text}"), []).extend(
                [slot(node), *numbers]
            )
    for target, value in targets.items():
        text, numbers = _indexed(target)
        passes.setdefault((len(nodes) + 1, f"{text} = w[tape[i]]"), []).extend(
            [slot(value), *numbers]
        )

    statements = list(dict.fromkeys(text for _, text in passes))
    schedule = []
    for (_, text), words in sorted(passes.items()):
        schedule += [statements.index(text), len(tape.words), len(tape.words) + len(words)]
        tape.words += words
    out.line("tape, w = a.kind.tape, a.kind.registers")
    with out.block(f"for at in range({len(tape.words)}, {len(tape.words) + len(schedule)}, 3)"):
        for number, text in enumerate(statements):
            width = text.count("tape[i")
            with out.block(f"{'elif' if number else 'if'} tape[at] == {number}"):
                out.line(f"for i in range(tape[at + 1], tape[at + 2], {width}):")
                out.line(f"    {text}")
    tape.words += schedule
    out.line(f"return w[{slot(result)}]")


def _fused(node: Node, uses: Counter[Value]) -> tuple[str, tuple[Value, ...]]:
    """A product that only one sum uses is done together with it."""
    for product, rest in (node.args, node.args[::-1]) if node.op == "+" else ():
        if isinstance(product, Node) and product.op == "*" and uses[product] == 1:
            return "*+", (*product.args, rest)
    return node.op, node.args


def _form(op: str, count: int) -> str:
    operands = [f"w[tape[i + {k + 1}]]" for k in range(count)]
    if op in _FORMS:
        return _FORMS[op].format(*operands)
    if op in ("and", "or"):
        return f" {op} ".join(f"{operand} != 0.0" for operand in operands)
    return f"{op}({', '.join(operands)})" if op.isidentifier() else f" {op} ".join(operands)


def _indexed(text: str) -> tuple[str, list[int]]:
    """`z[3]` or `g3.scale`, with its number moved to the tape."""
    text = re.sub(r"^g(\d+)\.", r"a.guards[\1].", text)
    return re.sub(r"\[\d+\]", "[tape[i + 1]]", text), [
        int(n) for n in re.findall(r"\[(\d+)\]", text)
    ]

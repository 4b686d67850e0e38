"""What the implicit method needs of a kind. Nearly all is data, so a large flow starts at once.

The fields are those of `engine.core.implicit.records`.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...conventions import ABSOLUTE, CELL, CHOICE, EQUAL, FUNCTION, LESS, POWER, QUOTIENT, WORDS
from ..algebra.graph import Node, Value, read, slot_of, walk
from ..algebra.pulses import EXPONENT, ROOT, STRIDE, ZONE, Pulse, find_pulses
from ..algebra.series import Expansion
from ..algebra.sparsity import chain_ends, eliminate, jacobian
from ..form.flows import RegimeFlow
from .series import along_source
from .solvers import sizes_of
from .tape import Tape
from .writer import Writer

_CODES = {"/": QUOTIENT, "abs": ABSOLUTE, "select": CHOICE, "<": LESS, "==": EQUAL}
_X, _Y = read("name", field="x"), read("name", field="y")

Step = tuple[int | None, list[Value], int]
"""An instruction's code (None for a product), its operands, and a number in place of the last."""


def _integers(values: Any) -> NDArray[np.int64]:
    return np.fromiter(values, np.int64)


class StageCode:
    """`whole` is the flow that chooses among the regimes as it runs, and `flows` are theirs."""

    def __init__(self, whole: RegimeFlow, flows: list[RegimeFlow], terms: int) -> None:
        self.flows, self.terms, self.n = flows, terms, len(whole.states)
        rates = [whole.rates[state] for state in whole.states]
        entries = {(i, i): 0.0 for i in range(self.n)} | jacobian(rates, whole.states)
        pulses = find_pulses([(rate, True) for rate in rates], Expansion(whole.rates))
        limits = [x for pulse in pulses if pulse.sort != ROOT for x in (pulse.value, _room(pulse))]
        sizes = sizes_of([*rates, *whole.residuals])
        tape = _Assembler([*whole.rates], [rates, limits, [*entries.values(), *sizes]])
        self.pattern = [*entries]
        self.source = _function_source([*tape.functions])
        outputs = {"rates": rates, "sizes": sizes, "pulses": limits, "entries": entries.values()}
        self.lists = {name: _integers(map(tape.slot, values)) for name, values in outputs.items()}
        self.lists |= dict(zip(("rows", "columns"), np.array(self.pattern).T.copy(), strict=True))
        self.lists["words"] = _integers(itertools.chain(*tape.sections))
        ends = itertools.accumulate(map(len, tape.sections))
        bounds = "first_constant", "first_rate", "first_pulse", "first_entry", "end"
        self.numbers = dict(zip(bounds, ends, strict=True))
        self.numbers |= {"n_entries": len(entries), "n_pulses": len(limits) // 2}
        self.numbers["has_sizes"] = whole.has_sizes
        self.constants = np.array(tape.registers)

    @functools.cached_property
    def collocation(self) -> tuple[dict[str, NDArray[Any]], str]:
        """Its lists, and the source of `along`. They are made only once a flow has proved stiff."""
        order, rows = eliminate(self.n, self.pattern)
        places = {entry: place for place, entry in enumerate(self.pattern)}
        starts = _integers(itertools.accumulate(map(len, rows), initial=0))
        guarded = {node for flow in self.flows for node in walk(flow.residuals)}
        source = along_source(self.flows, self.terms, tape := Tape(holder="a.kind.collocation"))
        return {
            "order": _integers(order),
            "starts": starts,
            "diagonals": starts[:-1] + [row.index(i) for i, row in enumerate(rows)],
            "columns": _integers(itertools.chain(*rows)),
            "sources": _integers(
                places.get((i, j), len(places)) for i, row in enumerate(rows) for j in row
            ),
            "guarded": _integers(state in guarded for state in self.flows[0].states),
            "chained": _integers(chain_ends(self.n, self.pattern)),
            "tape": _integers(tape.words),
            "registers": np.array(tape.registers, float),
        }, source


def _room(pulse: Pulse) -> Value:
    """How far apart its values in a step may be, if this is the least of them."""
    size = abs(pulse.value)
    return STRIDE + 2.0 * _clipped(size - ZONE) if pulse.sort == EXPONENT else 2.0 * size


def _clipped(value: Node) -> Value:
    return 0.5 * (value + abs(value))


class _Assembler:
    """Instructions in sections: for what is read, what follows from that alone, and each list.

    A register is used again once its value is spent, so that few leave the processor's cache.
    """

    def __init__(self, leaves: list[Node], wanted: list[list[Value]]) -> None:
        self.registers = [0.0] * len(leaves)
        self.functions: dict[Node, int] = {}
        self.sections: list[list[int]] = [[] for _ in range(len(wanted) + 2)]
        self._slots: dict[Value, int] = {leaf: k for k, leaf in enumerate(leaves)}
        self._moving = set(leaves)
        section_of: dict[Node, int] = {}
        for section, values in enumerate(wanted, 2):
            for node in walk(values, lambda x: x in section_of or x in self._slots):
                if not self._moving.isdisjoint(node.args):
                    self._moving.add(node)
                section_of[node] = section if node in self._moving else int(not _is_read(node))
        outputs = [*itertools.chain(*wanted)]
        self._uses = Counter([*outputs, *(arg for node in section_of for arg in node.args)])
        steps: dict[Node, Step] = {}
        needed = Counter(outputs)
        for node in reversed(section_of):
            if needed[node]:
                steps[node] = self._step(node)
                needed.update(steps[node][1])
        free: list[int] = []
        for node in _scheduled(dict(reversed(steps.items())), section_of):
            code, operands, number = steps[node]
            moves, slots = node in self._moving, [*map(self.slot, operands)]
            for operand in operands:
                needed[operand] -= 1
                if not needed[operand] and operand in self._moving and operand.args:
                    free.append(self._slots[operand])
            to = self._slots[node] = free.pop() if moves and free else self._allot(math.nan)
            words = [slots.pop(0) if code is None else code, to, *slots, 0, 0][: WORDS - 1]
            last = slots[2] if len(slots) == 3 else number
            self.sections[section_of[node]] += [*words, last]

    def slot(self, value: Value) -> int:
        if value not in self._slots:
            self._slots[value] = self._allot(float(value))
        return self._slots[value]

    def _allot(self, contents: float) -> int:
        self.registers.append(contents)
        return len(self.registers) - 1

    def _step(self, node: Node) -> Step:
        op, args = node.op, [*node.args]
        if op in ("+", "-", "*", "neg"):
            return None, self._product(node), 0
        if op in _CODES:
            return _CODES[op], args, 0
        if (cell := slot_of(node)) is not None:
            return CELL, [], cell
        args = [] if _is_read(node) else args
        formula = Node(op, (_X, _Y)[: len(args)]) if args else node
        code = POWER if op == "pow" and args[1] not in self._moving else FUNCTION
        number = self.functions.setdefault(formula, len(self.functions))
        return code, [*args, 0.0, 0.0][:2], number

    def _product(self, node: Node) -> list[Value]:
        """Three factors and a term to add. Products that nothing else uses are taken in."""
        u, v = node.args[0], node.args[-1]
        if node.op == "+":
            factors, rest = ([u], v) if self._is_spare(u, node) else ([v], u)
        else:
            factors, rest = {"-": ([-1.0, v], u), "*": ([u, v], 0.0), "neg": ([-1.0, u], 0.0)}[
                node.op
            ]
        while len(factors) < 3 and (inner := [x for x in factors if self._is_spare(x, node)]):
            at = factors.index(inner[0])
            factors[at : at + 1] = inner[0].args if inner[0].op == "*" else (-1.0, *inner[0].args)
        return [*[1.0, 1.0, *factors][-3:], rest]

    def _is_spare(self, value: Value, user: Node) -> bool:
        is_product = isinstance(value, Node) and value.op in ("*", "neg")
        return (
            is_product
            and self._uses[value] == 1
            and (value in self._moving) == (user in self._moving)
        )


def _is_read(node: Node) -> bool:
    """A cell, or what has a name or many arguments. It does not move, and is computed whole."""
    return node.op not in _CODES and (node.detail is not None or not 0 < len(node.args) <= 2)


def _scheduled(steps: dict[Node, Step], section_of: dict[Node, int]) -> list[Node]:
    """By depth, so that few instructions wait for the one before, and then by code.

    `steps` has each node after its operands, and so has the result.
    """
    depths: dict[Value, int] = {}
    for node, (_, operands, _) in steps.items():
        depths[node] = 1 + max((depths.get(x, 0) for x in operands), default=0)
    return sorted(steps, key=lambda x: (section_of[x], depths[x], steps[x][0] or 0))


def _function_source(formulas: list[Node]) -> str:
    out = Writer()
    with out.routine("function(world, a, number)", "Of one lane, for the tape."):
        out.line("x, y = world.arguments[0], world.arguments[1]")
        with out.block("try"):
            for number, formula in enumerate(formulas):
                with out.block(f"{'elif' if number else 'if'} number == {number}"):
                    out.statement("world.arguments[0] = {}", formula)
            out.line("return 0")
        with out.block("except (ArithmeticError, ValueError)"):
            out.line("world.arguments[0] = nan")
            out.line("return 0")
    return out.source()

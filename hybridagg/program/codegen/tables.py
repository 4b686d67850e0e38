"""Blocks of code that differ only in their numbers, as one function over the rows of a table.

So the source of a kind grows with the shapes that its rules have, and not with their number.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ..algebra.graph import AGGREGATE, WORLD, Node, integer, invoke
from ..algebra.places import Place
from .writer import Block, Hole, Writer

FEW = 24
"""So many blocks are written out, with their numbers in place, which is quicker to run."""


class Family:
    """Blocks of the same `shape`. A row has a column for each hole in which they differ."""

    def __init__(self, number: int, blocks: list[Block]) -> None:
        self.number, self.first = number, blocks[0]
        columns = zip(*(block.holes for block in blocks), strict=True)
        self.varying = [k for k, holes in enumerate(columns) if len(set(holes)) > 1]
        self.width = max(len(self.varying), 1)


class Tables:
    """`words` becomes `Kind.table`, and `constants`, with the floats that differ, its namesake."""

    def __init__(self, constants: Sequence[float], words: Sequence[int] = ()) -> None:
        self.out, self.constants, self.words = Writer(), [*constants], [*words]
        self._floats: dict[str, int] = {}
        self._sequences: dict[tuple[Block, ...], int] = {}

    def add(self, words: Sequence[int]) -> int:
        """Returns where they start."""
        self.words += words
        return len(self.words) - len(words)

    def dispatch(self, name: str, argument: str, summary: str, blocks: list[Block]) -> None:
        """The routine that runs the block with the given number. Each block returns."""
        out, signature = self.out, f"{name}(world, a, {argument})"
        if len(blocks) < 2:
            with out.routine(signature, summary):
                out.paste(blocks[0] if blocks else out.capture(out.line, "return -1"))
            return
        is_shared = len(blocks) > FEW
        shapes = _shapes(blocks) if is_shared else {}
        own = [*shapes.values()] or [Family(k, [block]) for k, block in enumerate(blocks)]
        for shape in own:
            about = (
                f"For a {argument} of one shape." if is_shared else f"{argument} {shape.number}."
            )
            with out.routine(f"{name}_{shape.number}(world, a, row)", about.capitalize()):
                self._paste(shape)
        self._list(name, len(own))
        with out.routine(signature, summary):
            if not is_shared:
                out.line(f"return {name.upper()}[{argument}](world, a, 0)")
                return
            pairs = []
            for block in blocks:
                pairs += [shapes[block.shape].number, self._rows(shapes[block.shape], [block])]
            out.line(f"table, at = a.kind.table, {self.add(pairs)} + 2 * {argument}")
            out.line(f"return {name.upper()}[table[at]](world, a, table[at + 1])")

    def sequence(self, blocks: Sequence[Block], in_order: bool = True) -> Node:
        """A call that runs the blocks, until one returns a rule. Its value is that, or -1."""
        if not in_order:
            blocks = sorted(blocks, key=lambda block: block.shape)
        number = self._sequences.setdefault(tuple(blocks), len(self._sequences))
        return invoke("run_sequence", WORLD, AGGREGATE, integer(number))

    def finish(self) -> None:
        """Write what the sequences need, now that all are known."""
        if not self._sequences:
            return
        out, shapes = self.out, _shapes([*dict.fromkeys(itertools.chain(*self._sequences))])
        for shape in shapes.values():
            with out.routine(f"step_{shape.number}(world, a, first, end)", "Blocks of one shape."):
                with out.block(f"for row in range(first, end, {shape.width})"):
                    self._paste(shape)
                out.line("return -1")
        self._list("step", len(shapes))
        stretches, starts = [], [0]
        for blocks in self._sequences:
            for lines, alike in itertools.groupby(blocks, lambda block: block.shape):
                shape = shapes[lines]
                stretches += [shape.number, self._rows(shape, [*alike]), len(self.words)]
            starts.append(len(stretches))
        first = self.add(stretches)
        index = self.add([first + start for start in starts])
        with out.routine("run_sequence(world, a, number)", "Each stretch of like blocks in turn."):
            out.line("table = a.kind.table")
            with out.block(
                f"for at in range(table[{index} + number], table[{index + 1} + number], 3)"
            ):
                out.line("rule = STEP[table[at]](world, a, table[at + 1], table[at + 2])")
                with out.block("if rule >= 0"):
                    out.line("return rule")
            out.line("return -1")

    def _list(self, name: str, count: int) -> None:
        names = "".join(f"{name}_{k}, " for k in range(count))
        self.out.lines += ["", "", f"{name.upper()} = ({names.strip()})"]

    def _rows(self, shape: Family, blocks: list[Block]) -> int:
        rows = ([self._word(block.holes[k]) for k in shape.varying] or [0] for block in blocks)
        return self.add([*itertools.chain(*rows)])

    def _word(self, hole: Hole) -> int:
        if not isinstance(hole, float):
            return int(hole.number or 0) if isinstance(hole, Place) else hole
        if repr(hole) not in self._floats:
            self._floats[repr(hole)] = len(self.constants)
            self.constants.append(hole)
        return self._floats[repr(hole)]

    def _paste(self, shape: Family) -> None:
        out, texts = self.out, {}
        for column, k in enumerate(shape.varying):
            hole, name = shape.first.holes[k], f"c{column}"
            word = f"a.kind.table[row + {column}]"
            if isinstance(hole, float):
                word = f"a.kind.constants[{word}]"
            if isinstance(hole, Place) and hole.store == "guard":
                word, texts[k] = out.spell(hole, word), name
            else:
                texts[k] = out.spell(hole, name) if isinstance(hole, Place) else name
            out.line(f"{name} = {word}")
        out.paste(shape.first, texts)


def _shapes(blocks: list[Block]) -> dict[tuple[str, ...], Family]:
    alike: dict[tuple[str, ...], list[Block]] = {}
    for block in blocks:
        alike.setdefault(block.shape, []).append(block)
    return {lines: Family(k, each) for k, (lines, each) in enumerate(alike.items())}

"""The elements and channels of a scheme, as a graph."""

from __future__ import annotations

import itertools
from os import PathLike
from typing import NamedTuple

from ..model.scheme import Scheme
from .diagram import (
    DELAY,
    ENVIRONMENT,
    FAINT,
    HEAD,
    INK,
    LEVELS,
    LINK,
    STYLE,
    Diagram,
    drawn,
    escaped,
)
from .summary import Family, Strand, families, strands


def draw_scheme(scheme: Scheme, file: str | PathLike[str] | None) -> Diagram:
    return drawn(scheme.name, _GraphWriter().source(scheme), file)


class _Ends(NamedTuple):
    """Where an element's contacts are in the graph, by name."""

    inputs: dict[str, str]
    outputs: dict[str, str]


class _Edge(NamedTuple):
    tail: str
    head: str
    strand: Strand
    bends: list[str]
    """For feedback, two points that lead it around the boxes. Graphviz would graze them."""


class _GraphWriter:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.edges: list[_Edge] = []
        self._numbers = itertools.count()

    def source(self, scheme: Scheme) -> str:
        # A0 is drawn twice, so that signals run from left to right.
        title = _title("A0", "environment")
        entering = self._box(title, [], list(scheme.inputs), ENVIRONMENT, rank="source")
        leaving = self._box(title, list(scheme.outputs), [], ENVIRONMENT, rank="sink")
        self._level(scheme, _Ends(leaving.inputs, entering.outputs), 0)
        linked = self._linked()
        edges = [_edge(edge, edge.tail in linked) for edge in self.edges]
        label = f"label=<<B>{escaped(scheme.name)}</B>>; labelloc=t;"
        return "\n".join(["digraph scheme {" + STYLE + label, *self.lines, *edges, "}\n"])

    def _level(self, scheme: Scheme, environment: _Ends, depth: int) -> None:
        alike = families(scheme)
        ends: dict[Family | None, _Ends] = {None: environment}
        ends |= {family: self._element(family, depth) for family in alike}
        laid = strands(scheme, alike)
        place = _left_to_right(alike, laid)
        for strand in laid:
            sender, receiver, bends = strand.sender, strand.receiver, []
            if sender and receiver and place[sender] > place[receiver]:
                bends = [f"n{next(self._numbers)}" for _ in range(2)]
                self.lines += [f"{bend} [shape=point, width=0, style=invis];" for bend in bends]
            tail, head = ends[sender].outputs[strand.output], ends[receiver].inputs[strand.input]
            self.edges.append(_Edge(tail, head, strand, bends))

    def _element(self, family: Family, depth: int) -> _Ends:
        first, name = family.members[0], family.name
        model = first.model
        if not family.is_single:
            count = "count" if first.is_population else f"{family.size:,}"
            name = f"{name.removesuffix('[*]')} × {count}"
        title = _title(name, "" if model.name == first.name else model.name)
        if not isinstance(model, Scheme):
            inputs, outputs = (list(first.contacts(sends)) for sends in (False, True))
            return self._box(title, inputs, outputs, HEAD, heavy=not family.is_single)
        self.lines += [
            f"subgraph cluster{next(self._numbers)} {{",
            f'label=<{title}>; labeljust=l; style="rounded,filled"; margin=12; fontcolor="{INK}";',
            f'color="{FAINT}"; fillcolor="{LEVELS[depth % 2]}"; penwidth={2 - family.is_single};',
        ]
        ends = _Ends(self._pins(list(model.inputs)), self._pins(list(model.outputs)))
        if not (model.members or model.inputs or model.outputs):
            # Graphviz leaves out a cluster that holds nothing.
            self.lines.append(f'n{next(self._numbers)} [label=" "];')
        self._level(model, _Ends(ends.outputs, ends.inputs), depth + 1)
        self.lines.append("}")
        return ends

    def _pins(self, names: list[str]) -> dict[str, str]:
        """The contacts of an inner scheme."""
        pins = {name: f"n{next(self._numbers)}" for name in names}
        look = 'shape=box, style="rounded,filled", fillcolor=white, height=0.25, width=0.3'
        for name, pin in pins.items():
            self.lines.append(f'{pin} [{look}, margin="0.08,0.02", label=<{escaped(name)}>];')
        return pins

    def _box(
        self,
        title: str,
        inputs: list[str],
        outputs: list[str],
        color: str,
        heavy: bool = False,
        rank: str | None = None,
    ) -> _Ends:
        """Inputs on the left, outputs on the right. A side of A0, with a `rank`, needs contacts."""
        if rank and not (inputs or outputs):
            return _Ends({}, {})
        node, height = f"n{next(self._numbers)}", max(len(inputs), len(outputs))
        sides = [side for side in (("i", inputs, "LEFT"), ("o", outputs, "RIGHT")) if side[1]]
        rows = [f'<TD COLSPAN="{len(sides) or 1}" BGCOLOR="{color}">{title}</TD>']
        for k in range(height):
            cells = [
                f'<TD PORT="{side}{k}" ALIGN="{align}">{escaped("".join(names[k : k + 1]))}</TD>'
                for side, names, align in sides
            ]
            rows.append("".join(cells))
        look = (
            f'BORDER="{1 + heavy}" CELLBORDER="0" CELLSPACING="0" CELLPADDING="5" BGCOLOR="white"'
        )
        table = f"<TABLE {look}>{''.join(f'<TR>{row}</TR>' for row in rows)}</TABLE>"
        self.lines.append(f"{node} [label=<{table}>];")
        if rank:
            self.lines.append(f"{{rank={rank}; {node};}}")
        return _Ends(
            {name: f"{node}:i{k}" for k, name in enumerate(inputs)},
            {name: f"{node}:o{k}" for k, name in enumerate(outputs)},
        )

    def _linked(self) -> set[str]:
        """The contacts that a continuous output reaches, through any levels."""
        linked = {edge.tail for edge in self.edges if edge.strand.is_continuous}
        while more := {edge.head for edge in self.edges if edge.tail in linked} - linked:
            linked |= more
        return linked


def _title(name: str, model: str) -> str:
    below = f'<BR/><FONT POINT-SIZE="9" COLOR="{FAINT}">{escaped(model)}</FONT>' if model else ""
    return f"<B>{escaped(name)}</B>{below}"


def _left_to_right(alike: list[Family], laid: list[Strand]) -> dict[Family, int]:
    """An order in which only channels that close a loop run backwards: depth first, reversed."""
    onward: dict[Family | None, list[Family]] = {family: [] for family in [None, *alike]}
    for strand in laid:
        onward[strand.sender] += [strand.receiver] if strand.receiver else []
    fed = {strand.receiver for strand in laid}
    starts = [*onward[None], *(family for family in alike if family not in fed), *alike]
    stack, seen = [(family, False) for family in reversed(starts)], set()
    place: dict[Family, int] = {}
    while stack:
        family, is_done = stack.pop()
        if is_done:
            place[family] = -len(place)
        elif family not in seen:
            seen.add(family)
            stack += [(family, True), *((each, False) for each in reversed(onward[family]))]
    return place


def _edge(edge: _Edge, is_link: bool) -> str:
    tail, head, strand, bends = edge
    notes = [f"× {strand.count:,}"] * (strand.count > 1) + strand.notes()
    label = f"label=<{'<BR/>'.join(map(escaped, notes))}>" if notes else ""
    look = ""
    if is_link:
        look = f'color="{LINK}" penwidth=2.2 arrowhead=dot arrowsize=0.6'
    elif strand.is_delayed:
        look = f'color="{DELAY}" fontcolor="{DELAY}" style=dashed'
    if not bends:
        return f"{tail}:e -> {head}:w [{look} {label}];"
    left, right = bends
    return (
        f"{tail}:e -> {right} [{look} dir=none headclip=false];\n"
        f"{left} -> {right} [{look} {label} dir=none weight=100 headclip=false tailclip=false];\n"
        f"{left} -> {head}:w [{look} tailclip=false];"
    )

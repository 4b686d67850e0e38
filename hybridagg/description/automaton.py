"""The modes and events of an aggregate, as a graph."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike

import sympy

from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.events import Event
from .aggregates import TupleWriter
from .diagram import ENVIRONMENT, HEAD, STYLE, Diagram, drawn, escaped
from .printing import Phrase, abridged, phrase

WIDEST = 70
"""Characters in a line of a box. `describe` has the rest."""


def draw_aggregate(aggregate: Aggregate, file: str | PathLike[str] | None) -> Diagram:
    """A box for each mode, with its flow and the events that keep it. The others are arrows."""
    writer, names = TupleWriter(aggregate), aggregate.mode_names or [aggregate.name]
    inside: dict[str, list[list[Phrase]]] = {}
    arrows: dict[tuple[str, str], list[Phrase]] = {}
    for event in aggregate.events.values():
        modes = event.modes or (() if len(names) > 1 else (0,))
        lines = _lines(writer, event)
        for origin in [f"m{k}" for k in modes] or ["any"]:
            for target, note in _targets(writer, event):
                arrows.setdefault((origin, target), []).extend([*lines, *note])
            if event.goto is None and not event.stop:
                inside.setdefault(origin, []).append(lines)
    nodes = ["start [shape=point, width=0.12]; start -> m0;"]
    for k, name in enumerate(names):
        nodes.append(_box(f"m{k}", name, HEAD, [writer.equations(k), *inside.get(f"m{k}", [])]))
    if "any" in inside or any(origin == "any" for origin, _ in arrows):
        nodes.append(_box("any", "in any mode", ENVIRONMENT, inside.get("any", [])))
    if any(target == "stop" for _, target in arrows):
        nodes.append('stop [shape=doublecircle, margin=0.02, label="stop"];')
    edges = [f"{a} -> {b} [label=<{_text(lines)}>];" for (a, b), lines in arrows.items()]
    title = f"label=<<B>{escaped(aggregate.name)}</B>>; labelloc=t;" * bool(aggregate.mode_names)
    source = "\n".join(["digraph aggregate {" + STYLE + title, *nodes, *edges, "}\n"])
    return drawn(aggregate.name, source, file)


def _lines(writer: TupleWriter, event: Event) -> list[Phrase]:
    plain = replace(event, modes=event.modes and (), goto=None, stop=False)
    effects = [x for x in [writer.jump(plain)] if x.text != "no jump"]
    effects += [phrase("sends ", output.name) for output in event.emit]
    return [phrase(event.name, ": ", writer.occasion(plain)), *(phrase("    ", x) for x in effects)]


def _targets(writer: TupleWriter, event: Event) -> list[tuple[str, list[Phrase]]]:
    if event.stop or event.goto is None:
        return [("stop", [])] * event.stop
    if not isinstance(event.goto, Draw):
        return [(f"m{event.goto}", [])]
    return [
        (target, [phrase("    with the chance ", writer.shown(chance)), *notes])
        for mode, chance in event.goto.options
        for target, notes in _targets(writer, replace(event, goto=mode))
        if not sympy.S(chance).is_zero
    ]


def _text(lines: list[Phrase]) -> str:
    texts = [x.text[:WIDEST] + "…" * (len(x.text) > WIDEST) for x in abridged(lines)]
    return "".join(f'{escaped(text)} <BR ALIGN="LEFT"/>' for text in texts)


def _box(node: str, title: str, color: str, sections: list[list[Phrase]]) -> str:
    """The first section stands alone, and the others together."""
    parts = [lines for lines in (*sections[:1], [x for y in sections[1:] for x in y]) if lines]
    rows = [f'<TD BGCOLOR="{color}"><B>{escaped(title)}</B></TD>']
    rows += [f'<TD ALIGN="LEFT">{_text(lines)}</TD>' for lines in parts]
    table = "<HR/>".join(f"<TR>{row}</TR>" for row in rows)
    look = 'CELLBORDER="0" CELLSPACING="0" CELLPADDING="5"'
    return f"{node} [label=<<TABLE {look}>{table}</TABLE>>];"

"""The description of a scheme: its elements, R, and each model in it once."""

from __future__ import annotations

from typing import Any

import sympy

from ..model.aggregate import Aggregate
from ..model.elements import Member
from ..model.origins import instance_of
from ..model.scheme import Scheme
from .aggregates import EMPTY, contact_line, describe_aggregate, letter, parameter_lines
from .document import Block, Description
from .printing import Phrase, joined, number, phrase
from .summary import Group, Strand, groups, span, strands
from .table import Cell, Numbering, entries

MAX_LINES = 30
MAX_MODELS = 20


def describe_scheme(scheme: Scheme) -> Description:
    blocks: list[Block] = []
    titles: dict[Aggregate | Scheme, str] = {}
    models = list(scheme.models())
    shown = models[: MAX_MODELS + 1]
    for model in shown:
        taken = sum(other.name == model.name for other in titles)
        titles[model] = f"{model.name} ({taken + 1})" if taken else model.name
    for model in shown:
        if isinstance(model, Scheme):
            blocks.append(_block(model, titles))
        else:
            blocks += describe_aggregate(model, titles[model]).blocks
    if len(models) > len(shown):
        rest = phrase(f"and {len(models) - len(shown):,} more models")
        blocks.append(Block(rest, [(phrase("…"), [phrase("each has its own describe()")])]))
    return Description(blocks)


def _block(scheme: Scheme, titles: dict[Aggregate | Scheme, str]) -> Block:
    numbering, grouped = Numbering(scheme), groups(scheme)
    elements = [phrase(_element(0), " = the environment")]
    elements += [_group_line(group, numbering, titles) for group in grouped if group.size]
    if len(scheme.channels) <= MAX_LINES:
        filled = sorted(entries(numbering), key=lambda entry: entry[:2])
        channels = [_channel_line(numbering, *entry) for entry in filled]
    else:
        channels = [_strand_line(strand) for strand in strands(scheme, grouped)]
    sections = {
        "A": elements,
        "X": [contact_line(port) for port in scheme.inputs.values()],
        "Y": [contact_line(port) for port in scheme.outputs.values()],
        "H": parameter_lines(scheme),
        "R": channels,
    }
    title = phrase(titles[scheme], " = ", Phrase("⟨A, R⟩", r"\langle A, R \rangle"))
    return Block(title, [(letter(name), _cut(lines)) for name, lines in sections.items()])


def _cut(lines: list[Phrase]) -> list[Phrase]:
    if len(lines) <= MAX_LINES:
        return lines or EMPTY
    return [*lines[: MAX_LINES - 1], phrase(f"… and {len(lines) - MAX_LINES + 1:,} more")]


def _element(n: int) -> Phrase:
    return Phrase(f"A{n}", f"A_{{{n}}}")


def _group_line(
    group: Group, numbering: Numbering, titles: dict[Aggregate | Scheme, str]
) -> Phrase:
    first, last = group.members[0], group.members[-1]
    low, high = numbering.first[first], numbering.first[last] + last.size - 1
    numbers = joined(map(_element, sorted({low, high})), " … ")
    among = "among " if high - low >= group.size else ""
    count = "" if group.is_single else f"{group.size:,} × "
    count = f"a population, at first {first.count:,} × " if first.is_population else count
    model = titles.get(first.model, first.model.name)
    if any(member.model is not first.model for member in group.members):
        model = f"models called {first.model.name}"
    given = _overrides(group.members)
    line = phrase(among, numbers, " = ", group.name, ": ", count, model)
    return phrase(line, ", with ", joined(given, limit=8)) if given else line


def _overrides(members: list[Member]) -> list[Phrase]:
    by_key: dict[str, list[Any]] = {}
    for member in members:
        for key, value in member.overrides.items():
            by_key.setdefault(key, []).append(value)
    lines = []
    for key, values in by_key.items():
        position, name = instance_of(key)
        formulas = list(dict.fromkeys(each for each in values if isinstance(each, sympy.Expr)))
        arrays = [each for each in values if not isinstance(each, sympy.Expr)]
        shown = formulas + _numbers(members[0], name, arrays)
        where = "" if position is None else f" in [{position}]"
        where += " in some" * (len(values) < len(members))
        # A scheme's parameter that the aggregate reads is keyed by its owner, a `*` and its name.
        label = name if "[*]" in name else name.rpartition("*")[2]
        lines.append(phrase(sympy.Symbol(label), " = ", joined(shown, " or ", limit=3), where))
    return lines


def _numbers(member: Member, path: str, arrays: list[Any]) -> list[str]:
    if not arrays:
        return []
    model = member.model
    holder, name = model.holder(path) if isinstance(model, Scheme) else (model, path)
    if name == "mode" and isinstance(holder, Aggregate) and holder.mode_names:
        numbers = {int(each) for values in arrays for each in values}
        return [holder.mode_names[k] for k in sorted(numbers)]
    return [span(arrays)]


def _channel_line(numbering: Numbering, n: int, i: int, cell: Cell) -> Phrase:
    k, output, keywords = cell[0], cell[1], cell[2] if len(cell) == 3 else {}
    inputs = list(numbering.contacts(numbering.elements[n][0], False))
    outputs = list(numbering.contacts(numbering.elements[k][0], True).values())
    source = outputs[output - 1]
    notes = ["continuous"] * (getattr(source, "value", None) is not None)
    notes += [f"{key} {number(keywords[key])}" for key in ("delay", "weight") if key in keywords]
    notes += [f"to the id in {keywords['to']}"] if "to" in keywords else []
    notes += [f"{name} = {number(value)}" for name, value in keywords.get("attach", {}).items()]
    target = inputs[(i - 1) % len(inputs)]
    ends = f"{numbering.contact_path(n, target)} ← {numbering.contact_path(k, source.name)}"
    return phrase(letter(f"R({n}, {i}) = ({k}, {output})"), ": ", joined([ends, *notes]))


def _strand_line(strand: Strand) -> Phrase:
    sender, receiver = (end.name if end else "A0" for end in (strand.sender, strand.receiver))
    count = f"{strand.count:,} channel{'s' * (strand.count > 1)}"
    notes = ["continuous"] * strand.is_continuous + strand.notes()
    return phrase(
        f"{receiver}.{strand.input} ← {sender}.{strand.output}: ", joined([count, *notes])
    )

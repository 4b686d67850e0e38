"""The description of a scheme: its elements, R, and each model in it once."""

from __future__ import annotations

import sympy

from ..model.aggregate import Aggregate
from ..model.elements import Member
from ..model.origins import instance_of
from ..model.scheme import Scheme
from ..structure.routes import Numbers
from .aggregates import EMPTY, TupleWriter, contact_line, letter, parameter_lines
from .document import Description, Listing
from .printing import MOST_LINES, Phrase, abridged, joined, number, phrase
from .summary import Family, Strand, channel_notes, families, span, strands
from .table import Numbering, TableCell, entries

MOST_MODELS = 20
"""That are described in full, besides the scheme itself."""


def describe_scheme(scheme: Scheme) -> Description:
    listings: list[Listing] = []
    titles: dict[Aggregate | Scheme, str] = {}
    models = list(scheme.models())
    shown = models[: MOST_MODELS + 1]
    for model in shown:
        taken = sum(other.name == model.name for other in titles)
        titles[model] = f"{model.name} ({taken + 1})" if taken else model.name
    for model in shown:
        if isinstance(model, Scheme):
            listings.append(_listing(model, titles))
        else:
            listings.append(TupleWriter(model).listing(titles[model]))
    if len(models) > len(shown):
        rest = phrase(f"and {len(models) - len(shown):,} more models")
        listings.append(Listing(rest, [(phrase("…"), [phrase("each has its own describe()")])]))
    return Description(listings)


def _listing(scheme: Scheme, titles: dict[Aggregate | Scheme, str]) -> Listing:
    numbering, alike = Numbering(scheme), families(scheme)
    elements = [phrase(_element(0), " = the environment")]
    elements += [_family_line(family, numbering, titles) for family in alike if family.size]
    if len(scheme.channels) <= MOST_LINES:
        filled = sorted(entries(numbering), key=lambda entry: entry[:2])
        channels = [_channel_line(numbering, *entry) for entry in filled]
    else:
        channels = [_strand_line(strand) for strand in strands(scheme, alike)]
    sections = {
        "A": elements,
        "X": [contact_line(port) for port in scheme.inputs.values()],
        "Y": [contact_line(port) for port in scheme.outputs.values()],
        "H": parameter_lines(scheme),
        "R": channels,
    }
    title = phrase(titles[scheme], " = ", Phrase("⟨A, R⟩", r"\langle A, R \rangle"))
    return Listing(
        title, [(letter(name), abridged(lines) or EMPTY) for name, lines in sections.items()]
    )


def _element(n: int) -> Phrase:
    return Phrase(f"A{n}", f"A_{{{n}}}")


def _family_line(
    family: Family, numbering: Numbering, titles: dict[Aggregate | Scheme, str]
) -> Phrase:
    first, last = family.members[0], family.members[-1]
    low, high = numbering.first[first], numbering.first[last] + last.size - 1
    numbers = joined(map(_element, sorted({low, high})), " … ")
    among = "among " if high - low >= family.size else ""
    count = "" if family.is_single else f"{family.size:,} × "
    count = f"a population, at first {first.count:,} × " if first.is_population else count
    model = titles.get(first.model, first.model.name)
    if any(member.model is not first.model for member in family.members):
        model = f"models called {first.model.name}"
    given = _overrides(family.members)
    line = phrase(among, numbers, " = ", family.name, ": ", count, model)
    return phrase(line, ", with ", joined(given, limit=8)) if given else line


def _overrides(members: list[Member]) -> list[Phrase]:
    by_key: dict[str, list[sympy.Expr | Numbers]] = {}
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


def _numbers(member: Member, path: str, arrays: list[Numbers]) -> list[str]:
    if not arrays:
        return []
    holder, name = member.model.holder(path)
    if name == "mode" and isinstance(holder, Aggregate) and holder.mode_names:
        numbers = {int(each) for values in arrays for each in values}
        return [holder.mode_names[k] for k in sorted(numbers)]
    return [span(arrays)]


def _channel_line(numbering: Numbering, n: int, i: int, channel: TableCell) -> Phrase:
    k, output, delay, attach = channel
    source, target = numbering.contact(k, True, output), numbering.contact(n, False, i)
    shown = {name: number(value) for name, value in attach.items()}
    notes = ["continuous"] * source.declared.continuous
    notes += channel_notes(number(delay) if delay else None, shown)
    ends = f"{target.element}.{target.name} ← {source.element}.{source.name}"
    return phrase(letter(f"R({n}, {i}) = ({k}, {output})"), ": ", joined([ends, *notes]))


def _strand_line(strand: Strand) -> Phrase:
    sender, receiver = (end.name if end else "A0" for end in (strand.sender, strand.receiver))
    count = f"{strand.count:,} channel{'s' * (strand.count > 1)}"
    notes = ["continuous"] * strand.is_continuous + strand.notes()
    return phrase(
        f"{receiver}.{strand.input} ← {sender}.{strand.output}: ", joined([count, *notes])
    )

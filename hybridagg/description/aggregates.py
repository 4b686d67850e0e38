"""The tuple ⟨T, X, Y, Z, Z^Y, H; V, U, W, G⟩ of an aggregate."""

from __future__ import annotations

from collections import Counter

import sympy

from ..model.aggregate import Aggregate
from ..model.base import Model
from ..model.contacts import PLAIN, REST, Declared, Fields, Item
from ..model.draws import Draw
from ..model.events import After, At, AtRate, Becomes, Crossing, Event, Every, On, When
from ..model.queues import Change, Removal
from ..model.symbols import ID, Duration, t
from .document import Description, Listing
from .printing import Phrase, Piece, joined, phrase

TUPLE = Phrase(
    "⟨T, X, Y, Z, Z^Y, H; V, U, W, G⟩", r"\langle T, X, Y, Z, Z^Y, H;\ V, U, W, G \rangle"
)
BECOMES = Phrase(" := ", r" \mathrel{:=} ")
EMPTY = [phrase("∅")]


def letter(name: str) -> Phrase:
    return Phrase(name, name)


def describe_aggregate(aggregate: Aggregate) -> Description:
    return Description([TupleWriter(aggregate).listing(aggregate.name)])


def carrying(fields: Fields) -> Phrase:
    names = [*fields.names, *["…"] * fields.others]
    return phrase(" ∈ ℝ") if fields.plain else phrase(" (", joined(names), ")")


def contact_line(contact: Declared) -> Phrase:
    many = ", one contact for each channel" if contact.many else ""
    continuous = ", continuous" if contact.continuous else ""
    return phrase(sympy.Symbol(contact.name), carrying(contact.fields), many, continuous)


def parameter_lines(model: Model) -> list[Phrase]:
    lines = []
    for symbol, value in model.parameters.items():
        assumed = model.assumptions[symbol.name]
        words = [word if holds else f"not {word}" for word, holds in assumed.items()]
        lines.append(phrase(symbol, " = ", value, f" ({', '.join(words)})" if words else ""))
    return lines


def _function_name(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__).strip("<>")


class TupleWriter:
    """Words each part of an aggregate, for its description and for its diagram."""

    def __init__(self, aggregate: Aggregate) -> None:
        self.aggregate = aggregate
        self.modes = [sympy.Symbol(name) for name in aggregate.mode_names]
        self.stand_ins: dict[sympy.Basic, sympy.Basic] = {
            relation(aggregate.mode, number): relation(aggregate.mode, name, evaluate=False)
            for number, name in enumerate(self.modes)
            for relation in (sympy.Eq, sympy.Ne)
        }
        # A draw that one event uses twice has one value, so it is shown under a name.
        self.shared_draws: dict[Draw, sympy.Symbol] = {}
        for event in aggregate.events.values():
            for draw in _repeated_draws(event):
                self.shared_draws.setdefault(draw, sympy.Symbol(f"ξ{len(self.shared_draws) + 1}"))
        self.stand_ins.update(self.shared_draws)

    def shown(self, formula: sympy.Basic) -> sympy.Basic:
        if not isinstance(formula, sympy.Basic):
            return formula
        return formula.xreplace(self.stand_ins).replace(Duration, lambda time: time)

    def listing(self, title: str) -> Listing:
        events = list(self.aggregate.events.values())
        own = [event for event in events if not isinstance(event.trigger, On)]
        caused = [event for event in events if isinstance(event.trigger, On)]
        sections = {
            "T": [phrase(t, " ∈ ℝ")],
            "X": self.inputs(),
            "Y": [*map(contact_line, self.aggregate.outputs.values())],
            "Z": self.states(),
            "Z^Y": [phrase(event.name, ": ", self.occasion(event)) for event in own],
            "H": self.parameters(),
            "V": [phrase(e.name, ": ", self.occasion(e), ": ", self.jump(e)) for e in caused],
            "U": self.flows(),
            "W": [phrase(event.name, ": ", self.jump(event)) for event in own],
            "G": self.signals(),
        }
        rows = [(letter(name), lines or EMPTY) for name, lines in sections.items()]
        draws = [
            phrase(name, " ~ ", draw, ", drawn once in a firing")
            for draw, name in self.shared_draws.items()
        ]
        rows += [(phrase("draws"), draws)] * bool(draws)
        rows += [(phrase("measures"), self.measures())] * bool(self.aggregate.measures)
        return Listing(phrase(title, " = ", TUPLE), rows)

    def inputs(self) -> list[Phrase]:
        lines = []
        for each in self.aggregate.inputs.values():
            line = contact_line(each)
            if each.continuous and each.many:
                line = phrase(line, ", read as their sum")
            elif each.continuous:
                line = phrase(line, ", at first ", self.aggregate.held[each])
            lines.append(line)
        return lines

    def states(self) -> list[Phrase]:
        aggregate, lines = self.aggregate, []
        if self.modes:
            lines += [phrase("mode ∈ {", joined(self.modes), "}, at first ", self.modes[0])]
        lines += [phrase(z, " ∈ ℝ, at first ", first) for z, first in aggregate.states.items()]
        for name, queue in aggregate.queues.items():
            entries = " numbers" if queue.fields.plain else carrying(queue.fields)
            rule = "least key first" if aggregate.n_keys(queue) else "first in, first out"
            lines += [phrase(name, ": a queue of", entries, f", {rule}, at first empty")]
        for name, factory in aggregate.memories.items():
            lines += [phrase(f"{name}: a Python object, at first {_function_name(factory)}()")]
        return lines

    def parameters(self) -> list[Phrase]:
        aggregate = self.aggregate
        own = {h: ", its number" if h.name == ID else ", its channels" for h in aggregate.borrowed}
        borrowed = [
            phrase(h, f", of the scheme {h.owner.name}" if h.role == "shared" else own[h])
            for h in aggregate.borrowed
        ]
        defined = [
            phrase(sympy.Symbol(name), " = ", self.shown(expr))
            for name, expr in aggregate.definitions.items()
        ]
        return [*parameter_lines(aggregate), *borrowed, *defined]

    def flows(self) -> list[Phrase]:
        aggregate = self.aggregate
        if list(aggregate.flows) == [None]:
            return self.equations(0)
        return [
            phrase("in ", mode, ": ", line)
            for number, mode in enumerate(self.modes)
            for line in self.equations(number) or [phrase("at rest")]
        ]

    def equations(self, mode: int) -> list[Phrase]:
        rates, noise = self.aggregate.rates(mode, by_name=True), self.aggregate.noise(mode)
        lines = []
        for state in [each for each in self.aggregate.states if each in rates or each in noise]:
            name, rate = phrase(state), self.shown(rates.get(state, sympy.S.Zero))
            d = Phrase(f"d({name.text})" if name.text[1:] else f"d{name.text}", f"d{name.latex}")
            if state not in noise:
                derivative = Phrase(f"{d.text}/dt", rf"\dfrac{{{d.latex}}}{{dt}}")
                lines.append(phrase(derivative, " = ", rate))
                continue
            terms = [_times(rate, letter("dt"))] if rate != sympy.S.Zero else []
            for source, sigma in noise[state].items():
                label = phrase(source.removesuffix("*") if source.endswith("*") else f"'{source}'")
                wiener = Phrase(f"dB[{label.text}]", f"dB_{{{label.latex}}}")
                terms.append(_times(self.shown(sigma), wiener))
            lines.append(phrase(d, " = ", joined(terms, " + ")))
        return lines

    def trigger(self, event: Event) -> Phrase:
        match event.trigger:
            case When(condition):
                return phrase(self.shown(condition))
            case Becomes(condition, at_start, persistent):
                notes = " or begins so" * at_start + " and stays so" * (not persistent)
                return phrase(self.shown(condition), " turns true" + notes)
            case Crossing(expr, direction):
                verb = {0: "crosses", 1: "rises through", -1: "falls through"}[direction]
                return phrase(self.shown(expr), f" {verb} 0")
            case At(times):
                return phrase(t, " ∈ {", joined(times, limit=8), "}")
            case Every(period, start):
                since = [] if start is None else [", first at ", start]
                return phrase("every ", self.shown(period), *since)
            case After(delay):
                since_when = "the start" if event.modes is None else "entry"
                return phrase(self.shown(delay), f" after {since_when}")
            case AtRate(rate):
                return phrase("at random, with the hazard ", self.shown(rate))
            case On(contact):
                return phrase("on ", contact)
        return phrase("at the limit of accumulating events")

    def occasion(self, event: Event) -> Phrase:
        parts: list[Piece] = [self.trigger(event)]
        if event.modes:
            parts += [phrase("in ", joined([self.modes[k] for k in event.modes], " or "))]
        if event.only_if is not sympy.true:
            parts += [phrase("only if ", self.shown(event.only_if))]
        if event.delay is not None:
            parts += [phrase("with the delay ", self.shown(event.delay))]
        parts += [phrase("priority ", event.priority)] * bool(event.priority)
        for word, formula in zip(("priority ", "ties by "), event.rank or (), strict=False):
            parts += [phrase(word, self.shown(formula))] * (formula is not sympy.S.Zero)
        return joined(parts + ["late"] * event.late)

    def jump(self, event: Event) -> Phrase:
        parts: list[Piece] = [phrase(z, BECOMES, self.shown(to)) for z, to in event.jump.items()]
        parts += map(self.change, event.changes)
        if event.goto is not None:
            parts += [phrase("mode", BECOMES, self.target(event.goto))]
        if event.do is not None:
            parts += [f"then the Python function {_function_name(event.do)}"]
        parts += ["it leaves its population"] * event.remove
        return joined(parts + ["the run stops"] * event.stop or ["no jump"])

    def target(self, goto: sympy.Expr) -> sympy.Expr:
        if not isinstance(goto, Draw):
            return self.modes[int(goto)]
        options, weights = zip(*goto.options, strict=True)
        return Draw(*goto.args[:2], *map(self.target, options), *map(self.shown, weights))

    def change(self, change: Change) -> Phrase:
        pieces: list[Piece] = [change.queue.name, BECOMES, change.queue.name]
        for step in change.steps:
            if step is None:
                pieces += [".pop()"]
            elif isinstance(step, Removal):
                pieces += [".clear()"] if step.row is None else [".remove(", step.row, ")"]
            else:
                key = [] if step.key is None else [", key ", self.shown(step.key)]
                pieces += [".push(", self.item(step.item), *key, ")"]
        if change.taken is not sympy.S.One:
            taken = sympy.piecewise_fold(change.taken > 0).rewrite(sympy.ITE).to_nnf()
            pieces += [" if ", self.shown(taken)]
        return phrase(*pieces)

    def item(self, item: Item) -> Phrase:
        if list(item) == [PLAIN]:
            return phrase(self.shown(item[PLAIN]))
        if list(item) == [REST]:
            return phrase(item[REST])
        fields = [
            phrase("other fields as in ", value)
            if name == REST
            else phrase(name, ": ", self.shown(value))
            for name, value in item.items()
        ]
        return phrase("{", joined(fields), "}")

    def signals(self) -> list[Phrase]:
        lines = [
            phrase(event.name, ": ", sympy.Symbol(output.name), " = ", self.item(item))
            for event in self.aggregate.events.values()
            for output, item in event.emit.items()
        ]
        return lines + [
            phrase("at all times: ", sympy.Symbol(name), " = ", self.shown(output.value))
            for name, output in self.aggregate.outputs.items()
            if output.continuous
        ]

    def measures(self) -> list[Phrase]:
        lines = []
        for name, (what, stat, output, by, weight) in self.aggregate.measures.items():
            over = "time" if output is None else "the signals"
            pieces = [f"{name}: " * bool(name), f"{stat} over {over} of ", self.shown(what)]
            pieces += [] if by is None else [", by ", self.shown(by)]
            pieces += [] if weight is sympy.S.One else [", weighted by ", self.shown(weight)]
            lines += [phrase(*pieces)]
        return lines


def _repeated_draws(event: Event) -> list[Draw]:
    parts = [part for each in event.formulas() for part in sympy.preorder_traversal(each)]
    uses = Counter(part for part in parts if isinstance(part, Draw))
    return [draw for draw, count in uses.items() if count > 1]


def _times(factor: sympy.Expr, differential: Phrase) -> Phrase:
    shown = phrase(factor)
    if factor.is_Add or factor.could_extract_minus_sign():
        shown = Phrase(f"({shown.text})", rf"\left({shown.latex}\right)")
    return phrase(shown, Phrase(" ", r"\,"), differential)

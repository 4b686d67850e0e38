"""One aggregate inside a form. There are several where continuous links fuse them."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy

from ...errors import ModelError
from ...model.aggregate import Aggregate
from ...model.contacts import INDEX, PLAIN, REST, ROW, Fields, Input, Item, Output, Part
from ...model.draws import Draw
from ...model.held import Call
from ...model.past import Past, outermost_pasts
from ...model.queues import Queue
from ...model.symbols import ModelSymbol, New
from ...model.sympy_internals import Boolean, declared_assumptions
from ..form.draws import Stream
from ..form.form import Form
from ..form.leaves import SIGNAL_INDEX, Column, Leaf, Signal
from ..form.parts import Parts, find, symbols_in
from .modes import SharedFlows
from .precision import Limits
from .searches import FRONT, SearchedQueue
from .timetables import follow_timetable, is_timetable

_HIDDEN_SWITCHES = {
    sympy.Rem: lambda u, period: sympy.sign(u) * sympy.Mod(abs(u), abs(period)),
    sympy.SingularityFunction: lambda u, at, n: sympy.Piecewise(
        ((u - at) ** n, u >= at), (0, True)
    ),
    sympy.acot: lambda u: sympy.Piecewise((sympy.atan2(1, u), u >= 0), (-sympy.atan2(1, -u), True)),
}


def modes_of(aggregate: Aggregate) -> range:
    """One that declares none has one."""
    return range(len(aggregate.mode_names) or 1)


def flowing_states(aggregate: Aggregate) -> set[ModelSymbol]:
    return {state for mode in modes_of(aggregate) for state in aggregate.rates(mode)}


def _is_special(part: sympy.Basic) -> bool:
    return isinstance(part, (Past, Call, *_HIDDEN_SWITCHES))


class Participant:
    """Gives the aggregate's variables their cells, and rewrites its formulas to read those.

    `passed` are the fields that reach it without being named.
    """

    def __init__(
        self,
        form: Form,
        aggregate: Aggregate,
        number: int,
        passed: tuple[str, ...],
        removable: Parts,
    ) -> None:
        self.form, self.aggregate, self.number, self.passed = form, aggregate, number, passed
        self.first_input = form.n_inputs
        self.inputs = {name: k for k, name in enumerate(aggregate.inputs, form.n_inputs)}
        self.outputs = {name: k for k, name in enumerate(aggregate.outputs, form.n_outputs)}
        """The numbers of its contacts in the form."""
        form.n_inputs += len(aggregate.inputs)
        form.n_outputs += len(aggregate.outputs)
        for holders in (aggregate.inputs, aggregate.outputs, aggregate.queues):
            form.width = max([form.width, *(len(self.carried(x.fields)) for x in holders.values())])
        self.queues = {name: form.n_queues + k for k, name in enumerate(aggregate.queues)}
        form.n_queues += len(self.queues)
        self.mirrors: dict[Part, tuple[ModelSymbol, sympy.Expr | None]] = {}
        """The cell that follows something in a queue and, if that is searched, its formula."""
        self.entries: dict[sympy.Expr, Part] = {}
        """Each cell or leaf that reads a queue, with what it stands for."""
        self.links: dict[Input | Part, sympy.Expr] = {}
        self.shared_flows: SharedFlows | None = None
        self.limits = Limits(aggregate.parameters, removable)
        self.events: dict[str, int] = {}
        self.measures: dict[str, sympy.Expr] = {}
        self.timetables: dict[Call, ModelSymbol] = {}
        self.classes: dict[str, int] = {}
        """For each measure by class, the queue that holds its results."""
        self.definitions: dict[str, sympy.Expr] = {}
        lengths = [queue.length for queue in aggregate.queues.values()]
        declared = [*aggregate.borrowed, *aggregate.parameters, *aggregate.states, *aggregate.held]
        declared += [*lengths, aggregate.mode]
        self.own = {
            symbol: ModelSymbol(
                f"{number}.{symbol.name}", symbol.owner, symbol.role, **declared_assumptions(symbol)
            )
            if number
            else symbol
            for symbol in declared
        }
        self.mode = self.own[aggregate.mode]
        self.recall: Callable[[Participant, Past], sympy.Expr]
        """Lowers an `ha.past`. The pass for that sets it."""
        self.searched = {
            name: SearchedQueue(self, queue, aggregate.n_keys(queue))
            for name, queue in aggregate.queues.items()
            if queue.searches or aggregate.n_keys(queue) > 1
        }

    def carried(self, fields: Fields) -> tuple[str, ...]:
        return fields.carried(self.passed)

    def declare_cells(self) -> None:
        """Comes after `links` is filled, since a linked input needs no cell."""
        aggregate, form = self.aggregate, self.form
        form.parameters |= {self.own[symbol]: sympy.S.Zero for symbol in aggregate.borrowed}
        held = {
            contact: value for contact, value in aggregate.held.items() if contact not in self.links
        }
        # A draw that several initial values share belongs to the stream of the first.
        codes: dict[Draw, sympy.Expr] = {}
        for declared, lowered in (
            (aggregate.parameters, form.parameters),
            (aggregate.states | held, form.states),
        ):
            for symbol, given in declared.items():
                value = self.formula(given)
                stream = Stream(form, self.number, f"initial.{symbol.name}")
                for draw in sorted(value.atoms(Draw) - codes.keys(), key=lambda draw: draw.serial):
                    codes[draw] = stream.bind(draw.xreplace(codes))
                lowered[self.own[symbol]] = value.xreplace(codes)
        form.states |= {self.own[queue.length]: sympy.S.Zero for queue in aggregate.queues.values()}
        if aggregate.mode_names:
            form.states[self.mode] = sympy.S.Zero
            form.selectors[self.mode] = tuple(range(len(aggregate.mode_names)))
        shown = {
            name: each.value for name, each in aggregate.outputs.items() if each.value is not None
        }
        named = {contact.name: contact for contact in self.links} | shown | aggregate.definitions
        self.definitions = {
            name: self.formula(expr)
            for name, expr in named.items()
            if aggregate.names.get(name) != "state"
        }
        form.recorded.update(*(expr.free_symbols for expr in self.definitions.values()))

    def in_modes(self, modes: Iterable[int] | None) -> Boolean:
        listed = None if modes is None else list(modes)
        if listed is None or len(listed) >= len(self.aggregate.mode_names):
            return sympy.true
        return sympy.Or(*(sympy.Eq(self.mode, mode) for mode in listed))

    def formula(
        self, formula: sympy.Basic, signal: Input | None = None, once: bool = False
    ) -> sympy.Basic:
        """`formula` in the form's symbols. In an `on`, `signal` is its input.

        With `once` it is read only as an event fires, and needs no cells to follow its searches.
        """
        if formula.is_Number:
            return formula
        for comparison in formula.atoms(sympy.Rel) if self.aggregate.queues else ():
            fronts = [each for each in comparison.free_symbols if each.role == "front"]
            if filled := [self._exists(each) for each in fronts]:
                formula = formula.xreplace({comparison: sympy.And(comparison, *filled)})
        changes: dict[sympy.Basic, sympy.Basic] = {}
        special = find(formula, _is_special)
        for k, past in enumerate(outermost_pasts(formula) if special else ()):
            stand_in = ModelSymbol(f"past*{k}", self.form.owner, "internal")
            formula, changes[stand_in] = formula.xreplace({past: stand_in}), self.recall(self, past)
        for call in filter(is_timetable, sympy.preorder_traversal(formula) if special else ()):
            if call not in self.timetables:
                self.timetables[call] = follow_timetable(self.form, call, self.number)
            changes[call] = self.timetables[call]
        for symbol in sorted(symbols_in(formula), key=lambda each: each.name):
            if symbol.role == "signal" or symbol == signal:
                changes[symbol] = self._received(symbol)
            elif symbol.role == "each":
                changes[symbol] = Column(self.searched[symbol.holder].column(symbol.field))
            elif symbol.role in ("front", "search"):
                changes[symbol] = self._in_queue(symbol, signal, once and not formula.has(New))
                self.entries[changes[symbol]] = symbol
            elif symbol in self.links or (self.number and symbol in self.own):
                changes[symbol] = self.links.get(symbol, self.own[symbol])
        if special and formula.has(*_HIDDEN_SWITCHES):
            for function, spelled_out in _HIDDEN_SWITCHES.items():
                formula = formula.replace(function, spelled_out)
        formula = self.limits(formula)
        return formula.xreplace(changes) if changes else formula

    def _received(self, symbol: Input | Part) -> Leaf:
        holder, field = (
            (symbol.holder, symbol.field) if isinstance(symbol, Part) else (symbol.name, PLAIN)
        )
        if field == INDEX:
            return SIGNAL_INDEX
        return Signal(self.place(self.aggregate.inputs[holder], field))

    def _exists(self, part: Part) -> Boolean:
        if part.search and part.search.is_partial:
            return part.sibling(ROW) >= 0
        return self.aggregate.queues[part.holder].length > 0

    def _in_queue(self, part: Part, signal: Input | None, once: bool) -> sympy.Expr:
        """A leaf that reads the queue, or a cell that mirrors it. A missing field is NaN."""
        searched, formulas, source = self.searched.get(part.holder), None, None
        if searched:
            formulas = (part.search or FRONT).formulas
            source = searched.read(part, self.formula(formulas, signal, once))
            if once:
                return source
        if part not in self.mirrors:
            if formulas is None:
                self.place(self.aggregate.queues[part.holder], part.field)
            elif moving := [x for x in formulas.free_symbols if self._may_move(x)]:
                raise ModelError(
                    f"{part} reads {moving[0]}, which changes between events, so only jump=, emit= "
                    "(without ha.new) and the only_if of an on or a timer can use it. Search by a "
                    'stored field, as in ha.t >= q.first(by=q.each["due"])["due"].'
                )
            empty = 0 if part.role == "search" else -1 if part.field == ROW else sympy.nan
            self.mirrors[part] = self.form.cell(empty), source
        return self.mirrors[part][0]

    def _may_move(self, symbol: ModelSymbol) -> bool:
        aggregate, modes = self.aggregate, modes_of(self.aggregate)
        flows = any(symbol in aggregate.rates(k) or symbol in aggregate.noise(k) for k in modes)
        return flows or symbol in self.links or symbol.role in ("time", "signal")

    def place(self, holder: Input | Output | Queue, field: str) -> int:
        carried = self.carried(holder.fields)
        if field not in carried:
            raise ModelError(
                f"{self.aggregate.name!r} reads the field {field!r} of {holder.name!r}, but what "
                f"reaches it has only {[*self.passed]}. Give that field to every job that it gets."
            )
        return carried.index(field)

    def values(self, item: Item, fields: Fields, signal: Input | None) -> tuple[sympy.Expr, ...]:
        """An item's value for every field in order, with those passed on filled in."""
        for field in self.carried(fields):
            if field not in item and REST not in item:
                raise ModelError(
                    f"{self.aggregate.name!r} is to pass on the field {field!r}, but gives it no "
                    "value. Start from the job that it belongs to, as in {**job, ...}."
                )
        parts = [item[f] if f in item else item[REST].sibling(f) for f in self.carried(fields)]
        return tuple(self.formula(part, signal, once=True) for part in parts)

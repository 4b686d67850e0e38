"""A model as the analysis sees it: instances of aggregates, their values, and their channels."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..errors import NotSolvable
from ..model.aggregate import Aggregate
from ..model.contacts import WEIGHT
from ..model.events import Becomes
from ..model.numbers import STEPS, as_meant
from ..model.scheme import Scheme
from ..model.symbols import ModelSymbol, borrowed_name
from ..model.sympy_internals import declared_assumptions
from ..model.values import check_assumptions
from ..structure.flatten import Flat
from ..structure.overrides import Override, read_overrides, takes_no_value
from ..structure.routes import as_fraction
from ..structure.wiring import Wiring, wire
from .parameters import as_float

MOST_INSTANCES = 2000


def exact(formula: sympy.Basic | float) -> sympy.Basic:
    """With each float read as the simple fraction, or else the decimal, that it stands for."""
    formula = sympy.sympify(formula)
    # SymPy takes a factor out of exp(1e4 * (t - 1)) that is beyond the range of floats. That stays.
    floats = [x for x in formula.atoms(sympy.Float) if x.is_zero or 0 < abs(float(x)) < math.inf]
    fractions = {x: as_fraction(float(x)) for x in floats}
    # Rounding decides no step, though SymPy makes Mod(t + 0.09999999999999998, 0.3) of a shift.
    for step in formula.atoms(sympy.Rel, *STEPS) if floats else ():
        fractions |= {x: as_meant(float(x)) for x in floats if abs(x) > 1e-300 and step.has(x)}
    return formula.xreplace({x: sympy.Rational(fraction) for x, fraction in fractions.items()})


@dataclass(eq=False)
class Instance:
    """`path` is empty for a lone aggregate."""

    path: str
    aggregate: Aggregate
    bound: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """What to put for a parameter in the aggregate's formulas. Most stay as they are."""
    initial: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """Of each state, held input and the mode (by number), already bound."""
    keeps: Instance | None = None
    """For the keeper of a population: the prototype of its members, ..."""
    founders: list[dict[str, sympy.Expr]] = field(default_factory=list)
    """... and for that one, what each of the first members is given by name."""

    def formula(self, formula: sympy.Basic) -> sympy.Basic:
        """One of the aggregate's formulas, exact and with its parameters bound."""
        return exact(formula).xreplace(self.bound)

    def path_of(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name


class End(NamedTuple):
    """A contact of an instance or, where that is None, of A0."""

    instance: Instance | None
    contact: str


class Connection(NamedTuple):
    """A chain of channels, from an instance or A0 to another."""

    source: End
    target: End
    delay: sympy.Expr
    attach: dict[str, sympy.Expr]


class System:
    """Instances are in the order of their paths, and channels in the order of delivery.

    A parameter stays a symbol, whose number is in `values`, unless it is given a formula, or its
    instances give it different numbers. `parameters` and `initial` are as `simulate` takes them.
    """

    def __init__(
        self,
        model: Aggregate | Scheme,
        parameters: Mapping[str, Any] | None = None,
        initial: Mapping[str, Any] | None = None,
    ) -> None:
        wiring = wire(model)
        flat = wiring.flat
        if flat.level.n_leaves > MOST_INSTANCES:
            raise NotSolvable(f"the analysis takes at most {MOST_INSTANCES} aggregates.")
        self.model, self.level = model, flat.level
        self.instances = [
            Instance(path, wiring.aggregates[number])
            for path, number in zip(flat.level.leaf_paths(), flat.models, strict=True)
        ]
        for leaf, count in flat.level.populations.items():
            keeper, prototype = self.instances[leaf - 1 : leaf + 1]
            keeper.keeps, prototype.founders = prototype, [{} for _ in range(count)]
        self.values: dict[ModelSymbol, sympy.Expr] = {}
        self._bind(flat, read_overrides(flat.level, parameters, initial))
        self.channels = list(self._connections(wiring))

    def matching(self, path: str) -> tuple[list[Instance], str]:
        """The instances that a path such as `"room[*].T"` leads into, and the name in them."""
        found = self.level.locate(path)
        name = found.name("state or definition")
        return [self.instances[leaf] for leaf in found.leaves], name

    def refuse_populations(self) -> None:
        for keeper in (each for each in self.instances if each.keeps):
            raise NotSolvable(
                f"{keeper.path!r} is a population, which only verify follows, and only in a model "
                "without chance. Simulate it."
            )

    def refuse_waiting(self) -> None:
        for each, event in ((x, y) for x in self.instances for y in x.aggregate.events.values()):
            uses = {
                "a priority that is a formula": event.rank,
                "delay=": event.delay is not None,
                "becomes": isinstance(event.trigger, Becomes),
                "ha.at_trigger": event.waits,
            }
            for what in filter(uses.get, uses):
                raise NotSolvable(
                    f"{each.path_of(event.name)!r} uses {what}, which only the path of a "
                    "deterministic model can follow."
                )

    def links(self) -> Iterator[tuple[Instance, sympy.Expr, Instance, sympy.Symbol]]:
        """For each continuous link: the sender and its formula, the receiver and its symbol.

        An input's `count` is fed too, with 1 from each sender.
        """
        for (sender, output), (receiver, name), _, attach in self.channels:
            shown = sender.aggregate.outputs[output].value if sender else None
            if sender and receiver and shown is not None:
                contact = receiver.aggregate.inputs[name]
                yield sender, attach.get(WEIGHT, 1) * shown, receiver, contact
                if contact.many:
                    yield sender, sympy.S.One, receiver, contact.count

    def _bind(self, flat: Flat, given: list[Override]) -> None:
        by_slot: dict[int, _Choice] = {}
        by_leaf: list[dict[str, _Choice]] = [{} for _ in self.instances]
        for each in [*given, *flat.overrides]:
            for target, choice in zip(each.targets.tolist(), _choices(each), strict=True):
                if each.assumptions is not None:
                    by_slot.setdefault(target, choice)
                elif each.name in self.instances[target].aggregate.queues:
                    raise takes_no_value(each.name)
                elif each.values.ndim == 2:  # an array for the first members of a population
                    if each.name not in by_leaf[target]:
                        founders = self.instances[target].founders
                        for founder, number in zip(founders, choice.formula, strict=True):
                            founder[each.name] = number
                else:
                    by_leaf[target].setdefault(each.name, choice)

        self._keep_symbols(flat, by_slot, by_leaf)
        shared: dict[int, sympy.Expr] = {}

        def resolved(choice: _Choice) -> sympy.Expr:
            return choice.formula.xreplace({x: shared[slot] for x, slot in choice.reads.items()})

        # A formula reads only earlier slots: those of its own scheme, or of one further out.
        for slot, choice in sorted(by_slot.items()):
            shared[slot] = self._bound(flat.shared[slot], resolved(choice))
        for instance, choices in zip(self.instances, by_leaf, strict=True):
            aggregate, own = instance.aggregate, {x: resolved(y) for x, y in choices.items()}
            instance.bound = {x: own[borrowed_name(x)] for x in aggregate.borrowed}
            # A birth may set a parameter, so a prototype's defaults go on reading it.
            read = exact if aggregate.is_prototype else instance.formula
            for x, default in aggregate.parameters.items():
                instance.bound[x] = self._bound(x, own.get(x.name, read(default)))
            for x, default in aggregate.initial_values().items():
                instance.initial[x] = own.get(x.name, read(default))

    def _keep_symbols(
        self, flat: Flat, by_slot: dict[int, _Choice], by_leaf: list[dict[str, _Choice]]
    ) -> None:
        """Fill `values` with the parameters that have one number in all instances."""
        pairs = [(flat.shared[slot], choice.formula) for slot, choice in sorted(by_slot.items())]
        for instance, own in zip(self.instances, by_leaf, strict=True):
            for x, default in instance.aggregate.parameters.items():
                pairs.append((x, own[x.name].formula if x.name in own else exact(default)))
        variety = Counter(x for x, _ in set(pairs))
        self.values = {x: formula for x, formula in pairs if formula.is_number and variety[x] == 1}

    def _bound(self, parameter: ModelSymbol, formula: sympy.Expr) -> sympy.Expr:
        number = formula.xreplace(self.values)
        if number.is_number and number.is_real:
            check_assumptions(parameter.name, declared_assumptions(parameter), float(number))
        return parameter if parameter in self.values else formula

    def _connections(self, wiring: Wiring) -> Iterator[Connection]:
        def end(port: int) -> End:
            leaf = wiring.leaf_of[port]
            return End(self.instances[leaf] if leaf >= 0 else None, wiring.contact_name(port))

        if self.level.is_leaf:  # its contacts are A0's as well
            for name, socket in self.level.sockets.items():
                inner, outer = End(self.instances[0], name), End(None, name)
                source, target = (inner, outer) if socket.is_output else (outer, inner)
                yield Connection(source, target, sympy.S.Zero, {})
            return
        origins, targets, delays, attached = wiring.routes
        for k in wiring.routes.delivery_order():
            if wiring.leaf_of[targets[k]] >= 0 or targets[k] < len(self.level.sockets):
                attach = {x: exact(y[k]) for x, y in attached.items() if not np.isnan(y[k])}
                yield Connection(end(origins[k]), end(targets[k]), exact(delays[k]), attach)


class _Choice(NamedTuple):
    """What one instance is given for one name."""

    formula: sympy.Expr
    reads: dict[ModelSymbol, int]
    """The slot of each scheme's parameter in it."""


def _choices(override: Override) -> list[_Choice]:
    if override.formula is None:
        rows = override.values
        return [_Choice(exact(sympy.Tuple(*x) if x.ndim else x), {}) for x in rows]
    formula, parameters = exact(override.formula.expr), override.formula.siblings.parameters
    symbols = formula.free_symbols
    read = {x: k for k, x in enumerate(parameters) if x in symbols}
    bases = override.bases.tolist()
    return [_Choice(formula, {x: base + k for x, k in read.items()}) for base in bases]


AnyModel = Aggregate | Scheme


def value(
    expr: sympy.Expr, model: Aggregate | Scheme, parameters: Mapping[str, Any] | None = None
) -> float:
    """`expr`, with the model's values put in for its parameters, or those of `parameters` by path.

    >>> import hybridagg as ha
    >>> ball = ha.Aggregate("ball")
    >>> g = ball.parameter("g", 10)
    >>> ha.analytic.value(20 / g, ball)
    2.0
    """
    system = System(model, parameters)
    formula = sympy.sympify(expr, strict=True)
    for instance in system.instances:
        alike = [each for each in system.instances if each.aggregate is instance.aggregate]
        formula = formula.xreplace(instance.bound) if len(alike) == 1 else formula
    return as_float(formula.xreplace(system.values).doit(), expr)

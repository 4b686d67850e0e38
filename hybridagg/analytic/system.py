"""A model as the analysis sees it: instances of aggregates, their values, and their channels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..errors import ModelError, NotSolvable, unknown
from ..model import paths
from ..model.aggregate import Aggregate
from ..model.draws import Draw
from ..model.elements import Contact
from ..model.scheme import Scheme
from ..model.symbols import ModelSymbol, borrowed_name
from ..model.values import by_component, mode_number

MOST_INSTANCES = 2000


def exact(formula: Any) -> Any:
    """With each float read as the simple fraction, or else the decimal, that it stands for."""
    formula = sympy.sympify(formula)
    return formula.xreplace({x: _rational(float(x)) for x in formula.atoms(sympy.Float)})


def _rational(number: float) -> sympy.Rational:
    simple = Fraction(number).limit_denominator(10**6)
    return sympy.Rational(
        *(simple if float(simple) == number else Fraction(repr(number))).as_integer_ratio()
    )


def stand_ins(parts: Iterable[Any], **assumptions: bool) -> dict[Any, Any]:
    """A new symbol for each. SymPy's forms follow their order, so that must not be a set's."""
    return {x: sympy.Dummy(**assumptions) for x in sorted(parts, key=sympy.default_sort_key)}


@dataclass(eq=False)
class Instance:
    """`path` is empty for a lone aggregate."""

    path: str
    aggregate: Aggregate
    bound: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """What to put for a parameter in the aggregate's formulas. Most stay as they are."""
    initial: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """Of each state, held input and the mode (by number), already bound."""

    def formula(self, formula: Any) -> Any:
        """One of the aggregate's formulas, exact and with its parameters bound."""
        return exact(formula).xreplace(self.bound)

    def path_of(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name


class End(NamedTuple):
    """A contact of an instance or, where that is None, of A0."""

    instance: Instance | None
    contact: str


class Channel(NamedTuple):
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
        self.model = model
        self.instances: list[Instance] = []
        self.values: dict[ModelSymbol, sympy.Expr] = {}
        self._given: list[tuple[str, Model, dict[str, Any], dict[ModelSymbol, str]]] = []
        self._legs: list[tuple[str, str, sympy.Expr, dict[str, sympy.Expr]]] = []
        self._walk(model, "", {}, {})
        for path, given in {**(parameters or {}), **(initial or {})}.items():
            self._override(path, given)
        self._bind()
        self.channels = self._join()

    def matching(self, path: str) -> tuple[list[Instance], str]:
        """The instances that a path such as `"room[*].T"` leads into, and the name in them."""
        if isinstance(self.model, Aggregate):
            return self.instances, path
        name = self.model.holder(path)[1]
        found = [each for each in self.instances if _matches(path, each.path_of(name))]
        if not found:
            raise unknown(
                "path", path, [each.path_of(name) for each in self.instances], repr(self.model.name)
            )
        return found, name

    def _walk(
        self, model: Model, path: str, given: dict[str, Any], outer: dict[ModelSymbol, str]
    ) -> None:
        """`given` holds each override with the places of the parameters that it may read."""
        scope = outer | dict.fromkeys(model.parameters, path)
        own = {
            name: value
            for name, value in given.items()
            if name in model.assumptions or isinstance(model, Aggregate)
        }
        self._given.append((path, model, own, scope))
        if isinstance(model, Aggregate):
            self.instances.append(Instance(path, model))
            if len(self.instances) > MOST_INSTANCES:
                raise NotSolvable(f"the analysis takes at most {MOST_INSTANCES} aggregates.")
            return
        prefix = path + "." * bool(path)
        for name in sorted(model.members, key=paths.order):
            member = model.members[name]
            for position in range(member.size):
                head = member.path(position)
                inner = {
                    key: (value[position] if isinstance(value, np.ndarray) else value, scope)
                    for key, value in member.overrides.items()
                }
                inner |= dict(_inside(given, head))
                self._walk(member.model, prefix + head, inner, scope)

        def end(contact: Contact, position: int) -> str:
            return prefix + contact._replace(position=position).path

        for source, target, i, j, delay, attach in model.channels.bundles():
            for k in range(len(i)):
                fields = {name: exact(values[k]) for name, values in attach.items()}
                self._legs.append((end(source, i[k]), end(target, j[k]), exact(delay[k]), fields))

    def _override(self, path: str, given: Any) -> None:
        self.model.symbol(path)
        holder, name = (
            self.model.holder(path) if isinstance(self.model, Scheme) else (self.model, path)
        )
        if name == "mode" and isinstance(holder, Aggregate) and holder.mode_names:
            given = mode_number(holder.mode_names, given)
        owns = [
            own
            for place, _, own, _ in self._given
            if _matches(path, f"{place}.{name}" if place else name)
        ]
        for part, numbers in by_component(name, holder.components, given):
            for own, number in zip(
                owns, np.broadcast_to(np.asarray(numbers, float), len(owns)), strict=True
            ):
                own[part] = number, {}

    def _bind(self) -> None:
        def chosen(
            own: dict[str, Any], symbol: ModelSymbol, default: Any, scope: Any
        ) -> tuple[Any, Any]:
            formula, reads = own.get(symbol.name, (default, scope))
            return exact(formula), reads

        choices = {
            (symbol, path): chosen(own, symbol, default, scope)
            for path, model, own, scope in self._given
            for symbol, default in model.parameters.items()
        }
        variety = Counter(
            symbol
            for symbol, _ in {(symbol, formula) for (symbol, _), (formula, _) in choices.items()}
        )
        bound: dict[tuple[ModelSymbol, str], sympy.Expr] = {}

        def resolved(formula: Any, scope: dict[ModelSymbol, str]) -> Any:
            return formula.xreplace(
                {x: bound[x, scope[x]] for x in formula.free_symbols if x in scope}
            )

        for (symbol, path), (formula, scope) in choices.items():
            stays = formula.is_number and variety[symbol] == 1
            bound[symbol, path] = symbol if stays else resolved(formula, scope)
            self.values |= {symbol: formula} if stays else {}
        leaves = [each for each in self._given if isinstance(each[1], Aggregate)]
        for instance, (path, _, own, scope) in zip(self.instances, leaves, strict=True):
            aggregate = instance.aggregate
            for symbol in aggregate.borrowed:
                formula, reads = own.get(borrowed_name(symbol), (symbol, scope))
                instance.bound[symbol] = resolved(exact(formula), reads)
            instance.bound |= {symbol: bound[symbol, path] for symbol in aggregate.parameters}
            defaults = (
                aggregate.states
                | aggregate.held
                | ({aggregate.mode: 0} if aggregate.mode_names else {})
            )
            for symbol, default in defaults.items():
                instance.initial[symbol] = resolved(*chosen(own, symbol, default, scope))

    def _join(self) -> list[Channel]:
        """Follow each signal through the contacts of inner schemes."""
        senders, receivers = (
            {name: End(None, name) for name in names}
            for names in (self.model.inputs, self.model.outputs)
        )
        if isinstance(self.model, Aggregate):
            (lone,) = self.instances
            pairs = [(end, End(lone, name)) for name, end in senders.items()]
            pairs += [(End(lone, name), end) for name, end in receivers.items()]
            return [Channel(*pair, sympy.S.Zero, {}) for pair in pairs]
        for each in self.instances:
            senders |= {each.path_of(name): End(each, name) for name in each.aggregate.outputs}
            receivers |= {each.path_of(name): End(each, name) for name in each.aggregate.inputs}
        onward: dict[str, list[Any]] = {}
        for start, *rest in self._legs:
            onward.setdefault(start, []).append(rest)
        arrivals: dict[str, list[Channel]] = {name: [] for name in receivers}
        for start, source in senders.items():
            trail: list[Any] = [(start, sympy.S.Zero, {})]
            for place, delay, attach in trail:
                trail += [
                    (end, delay + more, attach | added)
                    for end, more, added in onward.get(place, ())
                ]
                if len(trail) > 100 * len(self._legs) + 1:
                    raise ModelError(
                        f"signals from {start!r} would circle for ever, past no aggregate."
                    )
                if place in receivers:
                    arrivals[place].append(Channel(source, receivers[place], delay, attach))
        return [channel for channels in arrivals.values() for channel in channels]


Model = Aggregate | Scheme


def _matches(pattern: str, path: str) -> bool:
    steps, own = paths.split(pattern), paths.split(path)
    pairs = zip(steps, own, strict=False)
    return len(steps) == len(own) and all(
        a == b or (a.name, a.position) == (b.name, "*") for a, b in pairs
    )


def _inside(given: dict[str, Any], head: str) -> Iterator[tuple[str, Any]]:
    """The overrides whose paths lead into the element `head`, by the rest of their paths."""
    depth = len(paths.split(head))
    for path, value in given.items():
        steps = path.split(".")
        if len(steps) > depth and _matches(".".join(steps[:depth]), head):
            yield ".".join(steps[depth:]), value


def value(
    expr: Any, model: Aggregate | Scheme, parameters: Mapping[str, Any] | None = None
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
    number = formula.xreplace(system.values).doit()
    if number.free_symbols or number.has(Draw):
        raise ModelError(
            f"{number} has no one value in {model.name!r}. Put in what is left with subs()."
        )
    result = sympy.N(number, 30)
    if not (result.is_extended_real or abs(sympy.im(result)) < 1e-25 * abs(result)):
        raise NotSolvable(f"{expr} does not hold for these values of the parameters.")
    return float(sympy.re(result))

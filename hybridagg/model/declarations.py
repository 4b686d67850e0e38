"""The sets of an aggregate (X, Y, Z, H), its flow U, and its measures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import sympy

from ..errors import ModelError, unknown
from .base import Model
from .contacts import FieldNames, Fields, Input, Output
from .measures import Measure, Statistic, checked_measure
from .numbers import Formula, as_array
from .paths import check_name
from .queues import Queue
from .reactions import Reaction
from .scopes import Scope
from .symbols import ModelSymbol
from .sympy_internals import Boolean

FLOAT_LIMITS = (sympy.oo, -sympy.oo, sympy.nan)


def check_dict(values: object, what: str) -> None:
    if not isinstance(values, Mapping):
        raise ModelError(f"give each {what} in a dict, {{state: formula}}, not {values!r}.")


class Declarations(Model):
    """The part of `Aggregate` that declares everything but events."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.states: dict[ModelSymbol, sympy.Expr] = {}
        self.definitions: dict[str, sympy.Expr] = {}
        self.queues: dict[str, Queue] = {}
        self.memories: dict[str, Callable[[], object]] = {}
        self.measures: dict[str, Measure] = {}
        self.inputs: dict[str, Input] = {}
        self.required: dict[str, str] = {}
        """The inputs that must have a channel, each with what to tell the user if it has none."""
        self.held: dict[Input, sympy.Expr] = {}
        """The initial value of each continuous input."""
        self.outputs: dict[str, Output] = {}
        self.mode_names: tuple[str, ...] = ()
        self.mode = ModelSymbol("mode", self.owner, "mode")
        self.flows: dict[int | None, dict[ModelSymbol, sympy.Expr]] = {None: {}}
        """The rates declared for each mode by number, and under None for all modes."""
        self.noises: dict[int | None, dict[ModelSymbol, dict[str, sympy.Expr]]] = {None: {}}
        """Likewise the Itô terms, by source. A state's own source has a name ending in `*`."""
        self.reactions: list[Reaction] = []

    def state(self, name: str, initial: Formula) -> Formula:
        """Declare a coordinate of the state Z, and return its symbol. An array gives a vector.

        `initial` may use parameters and draws. Without a flow, a state only changes in jumps.
        """

        def declare(label: str, expr: sympy.Expr) -> ModelSymbol:
            symbol = ModelSymbol(label, self.owner, "state")
            self.states[symbol] = expr
            return symbol

        return self._declare_values(
            name, "state", initial, lambda x: self._initial(x, name), declare
        )

    def define(self, name: str, expr: Formula) -> Formula:
        """Name an expression, so that a run can report it by path, and return the expression."""

        def check(each: Formula) -> sympy.Expr:
            what = f"the definition of {name!r}"
            if not (isinstance(each, sympy.Expr) and each.has(*FLOAT_LIMITS)):
                return self._scope().expression(each, what)
            # A result may be infinite or NaN, though no state can, so only the rest is checked.
            self._scope().expression(each.xreplace(dict.fromkeys(FLOAT_LIMITS, sympy.pi)), what)
            return each

        return self._declare_values(name, "definition", expr, check, self.definitions.setdefault)

    def queue(self, name: str, fields: FieldNames = None) -> Queue:
        """Declare a state of variable length, at first empty. Its path gives its length.

        >>> import hybridagg as ha
        >>> desk = ha.Aggregate("desk")
        >>> waiting, served = desk.queue("waiting"), desk.output("served")
        >>> desk.at([1, 2], jump={waiting: waiting.push(ha.t)})
        >>> desk.when(ha.t >= waiting.front + 5, jump={waiting: waiting.pop()}, emit={served: 1})
        >>> ha.simulate(desk, until=10).outputs["t"].tolist()
        [6.0, 7.0]
        """
        queue = Queue(name, self.owner, Fields.of(fields, name))
        self._claim(name, "queue")
        self.queues[name] = queue
        return queue

    def memory(self, name: str, factory: Callable[[], object]) -> None:
        """Hold any Python object for `do=`, as `z[name]`. `factory` makes it anew for each run.

        `Run.final[name]` is the object itself, so it goes on changing if its `Simulation` does.
        """
        if not callable(factory):
            raise ModelError(
                f"memory takes a function that makes the object, such as list, not {factory!r}."
            )
        self._claim(name, "memory")
        self.memories[name] = factory

    def modes(self, *names: str) -> None:
        """Declare the discrete modes. The first is the initial one."""
        if self.mode_names:
            raise ModelError(f"{self.name!r} already has modes. Declare them all in one call.")
        for name in names:
            check_name(name, "a mode")
        if not names or len(set(names)) < len(names):
            raise ModelError(f"modes need names, each used once, not {names!r}.")
        self._claim("mode", "mode")
        self.mode_names = names

    def in_mode(self, *names: str) -> Boolean:
        """The condition that the aggregate is in one of these modes."""
        return sympy.Or(*(sympy.Eq(self.mode, number) for number in self._mode_numbers(names)))

    def input(
        self,
        name: str,
        fields: FieldNames = None,
        many: bool = False,
        continuous: bool = False,
        initial: Formula = None,
        required: bool | str = False,
    ) -> Input:
        """Declare an input contact, a member of X.

        In `on` it stands for the value received, or `job["size"]` for one of its `fields`. Among
        them, `...` stands for any others that arrive. With `many=True` it takes any number of
        channels, and `.index` tells them apart.

        Any formula can read a `continuous` input. It follows the continuous output that feeds it,
        or else holds the last value received, and at first `initial` (by default 0). With
        `many=True` it is the sum of the continuous outputs that feed it, and `.count` their number.

        A run is refused if a `required` input has no channel. Text there is shown as the remedy.
        """
        if continuous and fields is not None:
            raise ModelError(f"the continuous input {name!r} has one value. Declare several.")
        if continuous and many and initial is not None:
            raise ModelError(f"input {name!r} is a sum, and 0 with no channel. Leave out initial.")
        if initial is not None and not continuous:
            raise ModelError(
                f"input {name!r} holds no value, so has no initial one. Add continuous=True."
            )
        contact = Input(name, self.owner, Fields.of(fields, name), many, continuous)
        first = self._initial(0 if initial is None else initial, name)
        self._claim(name, "input")
        self.inputs[name] = contact
        if required:
            self.required[name] = required if isinstance(required, str) else "Connect it."
        if continuous:
            self.held[contact] = first
        if continuous and many:
            self.borrowed[contact.count] = None
        return contact

    def output(self, name: str, fields: FieldNames = None, value: Formula = None) -> Output:
        """Declare an output contact, a member of Y. Its signals hold one value, or `fields`.

        With `value` it is continuous: it shows that formula to continuous inputs at all times.
        """
        if value is not None:
            if fields is not None:
                raise ModelError(f"the continuous output {name!r} has one value. Declare several.")
            value = self._scope().expression(value, f"the value of {name!r}")
        contact = Output(name, self.owner, Fields.of(fields, name), value)
        shows_itself = value is not None and name in self.names and self._named().get(name) == value
        if not shows_itself or name in self.outputs:
            self._claim(name, "output")
        self.outputs[name] = contact
        self.revision += 1
        return contact

    def flow(
        self,
        rates: Mapping[Formula, Formula],
        mode: str | Iterable[str] | None = None,
        noise: Mapping[Formula, Formula] | None = None,
    ) -> None:
        """Declare U: the time derivatives of states between jumps.

        Without `mode`, a rate holds in every mode that gives that state no rate of its own.
        `noise={x: sigma}` adds the Itô term sigma·dW. `{x: {"w": s1}, y: {"w": s2}}` names the
        sources, so that states can share them.
        """
        scope = self._scope()
        checked = self._assignments(rates, scope, "rate")
        terms: dict[ModelSymbol, dict[str, sympy.Expr]] = {}
        check_dict(noise := {} if noise is None else noise, "noise")
        for key, value in noise.items():
            for source, sigma in value.items() if isinstance(value, Mapping) else [(None, value)]:
                for state, expr in self._assignments({key: sigma}, scope, "noise").items():
                    name = f"{state}*" if source is None else str(source)
                    terms.setdefault(state, {})[name] = expr
        numbers: tuple[int | None, ...] = (None,) if mode is None else self._mode_numbers(mode)
        for number in numbers:
            flows, noises = self.flows.get(number, {}), self.noises.get(number, {})
            for state in (checked.keys() & flows) | (terms.keys() & noises):
                where = "" if number is None else f" in mode {self.mode_names[number]!r}"
                raise ModelError(f"{state.name!r} already has a rate{where}. Give it only one.")
        for number in numbers:
            self.flows.setdefault(number, {}).update(checked)
            self.noises.setdefault(number, {}).update(terms)
        self.revision += 1

    def rates(self, mode: int, by_name: bool = False) -> dict[ModelSymbol, sympy.Expr]:
        """The rate of each state that flows in the mode with this number.

        `by_name` shows the rate of a reaction that has a name as that name.
        """
        terms = {x: [rate] for x, rate in (self.flows[None] | self.flows.get(mode, {})).items()}
        for name, changes, rate, _ in self.reactions:
            shown = sympy.Symbol(name) if by_name and name in self.definitions else rate
            for state, change in changes.items():
                terms.setdefault(state, []).append(change * shown)
        return {state: sympy.Add(*each) for state, each in terms.items()}

    def noise(self, mode: int) -> dict[ModelSymbol, dict[str, sympy.Expr]]:
        """The Itô terms in that mode. A rate of the mode's own replaces the general noise too."""
        own = self.flows.get(mode, {})
        general = {state: terms for state, terms in self.noises[None].items() if state not in own}
        noise = general | self.noises.get(mode, {})
        for name, changes, rate, is_noisy in self.reactions:
            for state, change in changes.items() if is_noisy else ():
                noise[state] = noise.get(state, {}) | {f"{name}*": change * sympy.sqrt(rate)}
        return noise

    def measure(
        self,
        name: str,
        what: Formula,
        stat: Statistic = "mean",
        *,
        by: Formula = None,
        weight: Formula = 1,
    ) -> None:
        """Keep a statistic during the run, for `Run.measures`.

        For an expression or a condition it is over time: "sum" is the integral, and "rate" the net
        change per unit of time. For an output, or `output["field"]`, it is over the signals, and
        "rate" is their number per unit of time. A queue stands for its length. A formula in an
        output's fields is over its signals too, so the mean of `waited <= 20` is a fraction.

        With `by` there is a value for each class or hour, in a Series. Each signal or moment counts
        `weight` times, so a condition there picks some.

        >>> import hybridagg as ha
        >>> ramp = ha.Aggregate("ramp")
        >>> ramp.measure("late", ha.t > 3)
        >>> ha.simulate(ramp, until=4).measures["late"]
        0.25
        """
        what = what.length if isinstance(what, Queue) else what
        measure = checked_measure(self._scope(), f"the measure {name!r}", what, stat, by, weight)
        self._claim(name, "measure")
        self.measures[name] = measure

    def plain_measures(self) -> dict[str, tuple[sympy.Basic, str]]:
        """What each is of, and its statistic, for those that `is_plain`.

        :meta private:
        """
        return {name: (x.what, str(x.stat)) for name, x in self.measures.items() if x.is_plain}

    def initial_values(self) -> dict[ModelSymbol, sympy.Expr]:
        """Of each state, each held input and the mode, which is by number."""
        mode = {self.mode: sympy.S.Zero} if self.mode_names else {}
        return self.states | self.held | mode

    def symbol(self, path: str) -> Formula:
        """The symbol, or for a definition the expression, that `path` names."""
        if path not in (known := self._named()):
            raise unknown("state, parameter or definition", path, known, repr(self.name))
        return known[path]

    def _named(self) -> dict[str, Formula]:
        lengths = {name: queue.length for name, queue in self.queues.items()}
        symbols = [*self.states, *self.parameters, *lengths.values()]
        symbols += [self.mode] if self.mode_names else []
        known = {name: output.value for name, output in self.outputs.items() if output.continuous}
        known |= {symbol.name: symbol for symbol in symbols}
        return known | self.definitions | self.inputs | self.vectors | lengths

    def _initial(self, value: Formula, name: str) -> sympy.Expr:
        scope = self._scope(states=False, draws=True)
        return scope.expression(value, f"the initial value of {name!r}")

    def _mode_numbers(self, names: str | Iterable[str]) -> tuple[int, ...]:
        several = isinstance(names, Iterable) and not isinstance(names, str)
        listed = list(names) if several else [names]
        if not listed:
            raise ModelError("the list of modes is empty. Name at least one.")
        for name in listed:
            if name not in self.mode_names:
                raise unknown("mode", name, self.mode_names, repr(self.name))
        return tuple(sorted({self.mode_names.index(name) for name in listed}))

    def _assignments(
        self, values: Mapping[Formula, Formula], scope: Scope, what: str
    ) -> dict[ModelSymbol, sympy.Expr]:
        """Check `{state: formula}`, of a flow or a jump. A vector takes one, or one each."""
        check_dict(values, what)
        checked = {}
        for key, value in values.items():
            states, formulas = [key], [value]
            if isinstance(key, sympy.MatrixBase):
                states, given = list(key), as_array(value, f"the {what} of {key[0]}")
                formulas = list(given.flat) * (len(states) if given.ndim == 0 else 1)
            if len(formulas) != len(states):
                raise ModelError(
                    f"{key[0]} and the rest need {len(states)} values, not {len(formulas)}."
                )
            for state, formula in zip(states, formulas, strict=True):
                self._check_state(state, scope, what)
                checked[state] = scope.expression(formula, f"the {what} of {state.name!r}")
        return checked

    def _check_state(self, state: Formula, scope: Scope, what: str) -> None:
        if state in self.parameters:
            raise ModelError(
                f"{state.name!r} is a parameter, and cannot have a {what}. "
                "Declare it with state() if it changes."
            )
        if isinstance(state, sympy.Symbol):
            scope.expression(state, f"a {what}")
        if state not in self.states:
            raise ModelError(
                f"{state!r} cannot have a {what}: it is not a state of {self.name!r}. "
                "Use the symbol that state() returned as the key."
            )

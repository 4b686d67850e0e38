"""The sets of an aggregate (X, Y, Z, H), and its flow U."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import sympy
from sympy.logic.boolalg import Boolean

from ..errors import ModelError, unknown
from .base import Model
from .contacts import Input, Output, as_fields
from .formulas import Scope
from .numbers import Formula
from .paths import check_name
from .symbols import Variable
from .values import check_assumptions


class Declarations(Model):
    """The part of `Aggregate` that declares everything but events."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.parameters: dict[Variable, sympy.Expr] = {}
        self.assumptions: dict[str, dict[str, bool]] = {}
        self.states: dict[Variable, sympy.Expr] = {}
        self.definitions: dict[str, sympy.Expr] = {}
        self.inputs: dict[str, Input] = {}
        self.outputs: dict[str, Output] = {}
        self.mode_names: tuple[str, ...] = ()
        self.mode = Variable("mode", self.owner, "mode")
        self.flows: dict[int | None, dict[Variable, sympy.Expr]] = {None: {}}
        """The rates declared for each mode by number, and under None for all modes."""

    def parameter(self, name: str, value: Formula, **assumptions: bool) -> Any:
        """Declare a constant, a member of H, and return its symbol.

        SymPy's assumptions, such as `positive=True`, help the analysis, and every value given to
        the parameter is checked against them.
        """
        scope = Scope(self.owner, states=False, draws=True)
        expr = scope.expression(value, f"the value of {name!r}")
        symbol = Variable(name, self.owner, "parameter", **assumptions)
        if expr.is_number:
            check_assumptions(name, assumptions, float(expr))
        self._claim(name, "parameter")
        self.parameters[symbol] = expr
        self.assumptions[name] = assumptions
        return symbol

    def state(self, name: str, initial: Formula) -> Any:
        """Declare a coordinate of the state Z, and return its symbol.

        `initial` may use parameters and draws. Without a flow, a state only changes in jumps.
        """
        scope = Scope(self.owner, states=False, draws=True)
        expr = scope.expression(initial, f"the initial value of {name!r}")
        self._claim(name, "state")
        symbol = Variable(name, self.owner, "state")
        self.states[symbol] = expr
        return symbol

    def define(self, name: str, expr: Formula) -> sympy.Expr:
        """Name an expression, so that a run can report it by path, and return the expression."""
        checked = Scope(self.owner).expression(expr, f"the definition of {name!r}")
        self._claim(name, "definition")
        self.definitions[name] = checked
        return checked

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

    def input(self, name: str, fields: Iterable[str] | None = None, many: bool = False) -> Input:
        """Declare an input contact, a member of X.

        In `on` it stands for the value received, or `job["size"]` for one of its `fields`. With
        `many=True` it takes any number of channels, and `.index` tells them apart.
        """
        contact = Input(name, self.owner, as_fields(fields, name), many)
        self._claim(name, "input")
        self.inputs[name] = contact
        return contact

    def output(self, name: str, fields: Iterable[str] | None = None) -> Output:
        """Declare an output contact, a member of Y. Its signals hold one value, or `fields`."""
        contact = Output(name, self.owner, as_fields(fields, name))
        self._claim(name, "output")
        self.outputs[name] = contact
        return contact

    def flow(self, rates: Mapping[Any, Formula], mode: str | Iterable[str] | None = None) -> None:
        """Declare U: the time derivatives of states between jumps.

        Without `mode`, a rate holds in every mode that gives that state no rate of its own.
        """
        checked = self._assignments(rates, Scope(self.owner), "rate")
        numbers: tuple[int | None, ...] = (None,) if mode is None else self._mode_numbers(mode)
        for number in numbers:
            for state in checked.keys() & self.flows.get(number, {}).keys():
                where = "" if number is None else f" in mode {self.mode_names[number]!r}"
                raise ModelError(f"{state.name!r} already has a rate{where}. Give it only one.")
        for number in numbers:
            self.flows.setdefault(number, {}).update(checked)
        self.revision += 1

    def rates(self, mode: int) -> dict[Variable, sympy.Expr]:
        """The rate of each state that flows in the mode with this number."""
        return self.flows[None] | self.flows.get(mode, {})

    def symbol(self, path: str) -> Any:
        """The symbol, or for a definition the expression, that `path` names."""
        symbols = {symbol.name: symbol for symbol in (*self.states, *self.parameters)}
        known = symbols | self.definitions | self.inputs
        if self.mode_names:
            known["mode"] = self.mode
        if path not in known:
            raise unknown("state, parameter or definition", path, known, repr(self.name))
        return known[path]

    def _mode_numbers(self, names: str | Iterable[str]) -> tuple[int, ...]:
        listed = (
            list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        )
        if not listed:
            raise ModelError("the list of modes is empty. Name at least one.")
        for name in listed:
            if name not in self.mode_names:
                raise unknown("mode", name, self.mode_names, repr(self.name))
        return tuple(sorted({self.mode_names.index(name) for name in listed}))

    def _assignments(
        self, values: Mapping[Any, Formula], scope: Scope, what: str
    ) -> dict[Variable, sympy.Expr]:
        """Check `{state: formula}`, as a flow or a jump gives it."""
        if not isinstance(values, Mapping):
            raise ModelError(f"give each {what} in a dict, {{state: formula}}, not {values!r}.")
        checked = {}
        for state, value in values.items():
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
            checked[state] = scope.expression(value, f"the {what} of {state.name!r}")
        return checked

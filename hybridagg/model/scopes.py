"""What a formula may read depends on where it stands. A `Scope` checks that."""

from __future__ import annotations

from dataclasses import dataclass, replace

import sympy

from ..errors import ModelError
from .contacts import Input, Part
from .draws import Draw
from .numbers import NOT_FINITE, Formula, as_expression
from .queues import Chosen
from .symbols import CONSTANT, USE_EQ, AtTrigger, ModelSymbol, New, Owner, Sameness
from .sympy_internals import AppliedUndef, Boolean, BooleanAtom, BooleanFunction, Str, settled

_UNEVALUATED = (
    *(AppliedUndef, sympy.DiracDelta, sympy.hyper, sympy.meijerg),
    *(sympy.Derivative, sympy.Integral, sympy.Sum, sympy.Product, sympy.Limit, sympy.Subs),
)


def _has_no_value(call: sympy.Expr) -> bool:
    if isinstance(call, sympy.SingularityFunction):  # a negative order is an impulse
        return bool(call.args[2].is_negative)
    return isinstance(call, _UNEVALUATED)


@dataclass(frozen=True)
class Scope:
    """A place in a model where formulas stand, and what they may read there."""

    owner: Owner
    borrowed: dict[ModelSymbol, None] | None
    """In an aggregate, collects the parameters of schemes that its formulas use."""
    states: bool = True
    draws: bool = False
    is_effect: bool = False
    after_jump: bool = False
    signal: Input | None = None
    sent: bool = False
    searched: str | None = None
    """Inside a search, the name of its queue."""

    def expression(self, value: Formula, what: str) -> sympy.Expr:
        expr = as_expression(value, what)
        self._check(expr, what)
        return expr

    def condition(self, value: Formula, what: str) -> Boolean:
        if isinstance(value, Sameness | bool | BooleanAtom):
            raise ModelError(f"{what} is always {bool(value)}, whatever the state. {USE_EQ}")
        if not isinstance(value, sympy.Rel | BooleanFunction):
            raise ModelError(f"{what} must be a comparison such as x >= 1, not {value!r}.")
        for part in value.atoms(BooleanFunction):
            if any(isinstance(operand, sympy.Symbol) for operand in part.args):
                raise ModelError(f"{what}, {value}, uses a number as a truth value. {USE_EQ}")
        if value.has(*NOT_FINITE):
            raise ModelError(f"{what} is {value}; its sides must be finite.")
        self._check(value, what)
        return settled(value)

    def _check(self, formula: sympy.Basic, what: str) -> None:
        for symbol in sorted(formula.free_symbols, key=lambda each: each.name):
            self._check_symbol(symbol, what)
        if formula.is_Number:
            return
        for draw in formula.atoms(Draw):
            if not self.draws:
                raise ModelError(
                    f"{what} holds the draw {draw}, but is evaluated continuously. "
                    "Draw it into a state, in a jump or as the initial value, and read that state."
                )
            if any(isinstance(value, Str) for value in draw.parameters):
                raise ModelError(f"{what} is a choice of names, which only goto= takes.")
        for queue in formula.atoms(Chosen):
            raise ModelError(f"{what} uses the queue {queue} as a number. Write its .length.")
        if formula.has(New) and not self.after_jump:
            raise ModelError(f"{what} uses ha.new, which only emit= can read.")
        for early in formula.atoms(AtTrigger):
            if not self.is_effect or early.has(New):
                raise ModelError(
                    f"{what} uses ha.at_trigger, which only jump= and emit= can read, "
                    "and not of ha.new."
                )
        for call in filter(_has_no_value, formula.atoms(sympy.Function, *_UNEVALUATED)):
            raise ModelError(f"{what} holds {call}, which has no value. Write out its formula.")

    def _check_symbol(self, symbol: sympy.Basic, what: str) -> None:
        name = symbol.name
        if not isinstance(symbol, ModelSymbol):
            raise ModelError(
                f"{what} uses the plain SymPy symbol {name!r}. Use the symbol that "
                f"state() or parameter() of {self.owner.name!r} returns, or ha.t for time."
            )
        if symbol.role == "shared" and self.borrowed is not None:
            self.borrowed[symbol] = None
            return
        if symbol.role == "shared" and symbol.owner != self.owner:
            raise ModelError(
                f"{what} uses {name!r}, a parameter of the scheme {symbol.owner.name!r}. Give "
                f"{self.owner.name!r} a parameter of its own, and override that when adding it."
            )
        if symbol.role != "time" and symbol.owner != self.owner:
            raise ModelError(
                f"{what} uses {name!r}, which belongs to another model, {symbol.owner.name!r}. "
                f"{self.owner.name!r} can only learn of it through a signal: "
                "connect an output to an input."
            )
        if isinstance(symbol, Part) and symbol.search:
            inside = replace(self, draws=False, after_jump=False, is_effect=False, sent=False)
            replace(inside, searched=symbol.holder)._check(symbol.search.formulas, name)
        if isinstance(symbol, Part) and symbol.role == "each" and symbol.holder != self.searched:
            raise ModelError(
                f"{what} reads {name!r} outside first, count or sum of that queue, where it has "
                "no value. For one entry, write front or first(...)."
            )
        if symbol.role == "sent" and not self.sent:
            raise ModelError(f"{what} reads the output {name!r}, which only a measure can.")
        if symbol.role == "signal":
            self._check_signal(symbol, what)
        elif symbol.role not in CONSTANT and not self.states:
            raise ModelError(f"{what} reads {name!r}, but may only use parameters and draws.")

    def _check_signal(self, symbol: ModelSymbol, what: str) -> None:
        if isinstance(symbol, Input) and not symbol.fields.plain:
            raise ModelError(
                f"{what} reads the input {symbol.name!r}, which has fields. "
                f"Name one, as in {symbol.name}[{(*symbol.fields.names, 'size')[0]!r}]."
            )
        if self.signal is None or getattr(symbol, "holder", symbol.name) != self.signal.name:
            raise ModelError(
                f"{what} reads the input {symbol.name!r} outside its on(...), where it has no "
                "value. Store it in a state there, or declare it with continuous=True."
            )

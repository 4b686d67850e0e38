"""Reactions, which are shorthand for terms of a flow, for hazards, or for noise."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping
from typing import Literal, NamedTuple

import sympy

from ..errors import ModelError
from .numbers import Formula, as_expression
from .symbols import ModelSymbol

ReactionKind = Literal["flow", "jump", "noise"]
Side = dict[ModelSymbol, sympy.Expr]
"""How much of each state a reaction takes, or gives."""


class Reaction(NamedTuple):
    """One that adds to the flow. One that jumps is an event."""

    name: str
    changes: Side
    rate: sympy.Expr
    is_noisy: bool


def as_side(given: Formula, states: Container[ModelSymbol]) -> Side:
    """From a sum such as `2 * A + B`, from 0, or from a dict."""
    if isinstance(given, Mapping):
        return dict(given)
    side: Side = {}
    for term in sympy.Add.make_args(as_expression(given, "a side of a reaction")):
        found = [symbol for symbol in term.free_symbols if symbol in states]
        if len(found) == 1 and not (term / found[0]).has(found[0]):
            if (term / found[0]).is_negative:
                raise ModelError(f"a reaction has the term {term}. Move it to the other side.")
            side[found[0]] = side.get(found[0], 0) + term / found[0]
        elif not term.is_zero:
            raise ModelError(
                f"a side of a reaction is a sum of its states, such as 2 * A + B, or 0 for "
                f"nothing. {term} is no such term."
            )
    return side


def mass_action(reactants: Side, kind: ReactionKind) -> sympy.Expr:
    """Of concentrations, their product. Of counts, the number of ways to choose the reactants."""
    if kind == "flow":
        return sympy.Mul(*(x**n for x, n in reactants.items()))
    for x, n in reactants.items():
        if not (n.is_number and n >= 0 and float(n).is_integer()):
            raise ModelError(
                f"a reaction of the kind {kind!r} takes whole molecules, not {n} of {x}. "
                "Give its propensity as rate=."
            )
    ways = [x - k for x, n in reactants.items() for k in range(int(n))]
    orders = math.prod(math.factorial(int(n)) for n in reactants.values())
    return sympy.Mul(*ways, sympy.Rational(1, orders))

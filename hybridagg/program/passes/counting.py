"""Counts in tenths or thirds stay exact, so that rounding does not decide when one is reached.

Ten times 0.1 falls short of 1 in floats. So a sum that lands within its rounding of a simple
fraction is taken to be that fraction, and the errors cannot add up.
"""

from __future__ import annotations

import functools

import sympy

from ..form.form import Form
from ..form.leaves import Leaf, Signal
from ..form.parts import find
from ..form.primitives import Tidy
from .member import Participant
from .readings import is_decision, remainder


def tidy_counts(form: Form, members: list[Participant]) -> None:
    """The arguments of each decision, and what jumps add up or multiply for it to read."""
    whole = {cell for cell, initial in form.states.items() if _is_whole(initial, set())}
    whole -= form.rates.keys()
    for rule in form.rules:
        whole -= {cell for cell, value in rule.jump.items() if not _is_whole(value, {cell})}
    read: set[sympy.Basic] = set()

    def tidy(value: sympy.Expr) -> sympy.Expr:
        if not (value.is_Add or value.is_Mul) or _is_whole(value, whole):
            return value
        is_ours = any(each.role == "internal" for each in value.free_symbols)
        if is_ours or value.is_number or value.atoms(Leaf) - value.atoms(Signal):
            return value
        sizes = (sympy.Abs(term, evaluate=False) for term in sympy.Add.make_args(value))
        return Tidy(value, sympy.Add(*sizes))

    @functools.cache
    def decided(formula: sympy.Basic) -> sympy.Basic:
        found = find(formula, is_decision)
        read.update(*(each.free_symbols for each in found))
        changes = {each: settled(each) for each in found if not form.moves(each)}
        return formula.xreplace({old: new for old, new in changes.items() if new != old})

    def settled(decision: sympy.Basic) -> sympy.Basic:
        args = tuple(tidy(decided(each)) for each in decision.args)
        plain = decision if args == decision.args else decision.func(*args)
        return in_parts(plain) if isinstance(plain, sympy.Mod) else plain

    def in_parts(mod: sympy.Mod) -> sympy.Expr:
        """By a whole period a remainder is exact, however large the numbers are."""
        u, period = mod.args
        if _is_whole(period, whole) or form.moves(mod):
            return mod
        is_exact = sympy.Eq(sympy.floor(period), period)
        return sympy.Piecewise((mod, is_exact), (remainder(form, u, period), True))

    for member in members:
        for name, formula in member.definitions.items():
            changes = {each: in_parts(each) for each in find(formula, _is_remainder)}
            member.definitions[name] = formula.xreplace(changes)
    form.rates = {state: decided(rate) for state, rate in form.rates.items()}
    for rule in form.rules:
        rule.urgent = decided(rule.urgent)
        rule.rewrite_readings(decided)
    for rule in form.rules:
        for cell, value in rule.jump.items():
            accumulates = value.is_Add or (value.is_Mul and cell in value.args)
            if cell in read and accumulates and not form.moves(value - cell):
                rule.jump[cell] = tidy(value)


def _is_remainder(part: sympy.Basic) -> bool:
    return isinstance(part, sympy.Mod)


def _is_whole(value: sympy.Basic, whole: set[sympy.Basic]) -> bool:
    """Given the cells that are."""
    if value.is_Add or value.is_Mul:
        return all(_is_whole(each, whole) for each in value.args)
    return value in whole or bool(value.is_Number and value.is_finite and value % 1 == 0)

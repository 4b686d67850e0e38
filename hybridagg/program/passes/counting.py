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


def tidy_counts(form: Form) -> None:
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
        found = find(formula, _is_decision)
        read.update(*(each.free_symbols for each in found))
        tidied = {each: tuple(map(tidy, each.args)) for each in found if not form.moves(each)}
        changes = {each: each.func(*args) for each, args in tidied.items() if args != each.args}
        return formula.xreplace(changes)

    form.rates = {state: decided(rate) for state, rate in form.rates.items()}
    for rule in form.rules:
        rule.urgent, rule.condition = decided(rule.urgent), decided(rule.condition)
        rule.jump = {cell: decided(value) for cell, value in rule.jump.items()}
    for rule in form.rules:
        for cell, value in rule.jump.items():
            accumulates = value.is_Add or (value.is_Mul and cell in value.args)
            if cell in read and accumulates and not form.moves(value - cell):
                rule.jump[cell] = tidy(value)


def _is_decision(part: sympy.Basic) -> bool:
    return isinstance(part, sympy.Rel | sympy.floor | sympy.ceiling)


def _is_whole(value: sympy.Basic, whole: set[sympy.Basic]) -> bool:
    """Given the cells that are."""
    if value.is_Add or value.is_Mul:
        return all(_is_whole(each, whole) for each in value.args)
    return value in whole or bool(value.is_Number and value.is_finite and value % 1 == 0)

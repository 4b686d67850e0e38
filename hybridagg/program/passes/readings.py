"""What an event reads of a moving value is not decided by rounding.

At the third tick of 0.1, t / 0.1 is just short of 3, and a level that rises by 3 is just past 0.9.
"""

from __future__ import annotations

import functools

import sympy

from ...conventions import DRIFT
from ...model.numbers import STEPS
from ...model.symbols import t
from ..form.form import Form
from ..form.leaves import Leaf, Signal
from ..form.parts import find, symbols_in
from ..form.primitives import Snapped


def snap_readings(form: Form) -> None:
    """In each `only_if`, jump and signal, a value within its rounding of a step is on it."""

    def is_open(part: sympy.Basic) -> bool:
        if not (isinstance(part, (sympy.Rel, *STEPS)) and form.moves(part)):
            return False
        is_ours = any(each.role == "internal" for each in symbols_in(part))
        return not (is_ours or part.atoms(Leaf) - part.atoms(Signal))

    def snapped(formula: sympy.Basic) -> sympy.Basic:
        return formula.replace(is_open, decided) if find(formula, is_open) else formula

    decided = functools.partial(_decided, form)
    for rule in form.rules:
        if not rule.settles:
            rule.condition = snapped(rule.condition)
            rule.rewrite_effects(snapped)


def _decided(form: Form, decision: sympy.Basic) -> sympy.Basic:
    u, *more = decision.args
    if isinstance(decision, sympy.Rel):
        return decision.func(_distance(form, u - more[0]), 0)
    if isinstance(decision, sympy.sign | sympy.Heaviside):
        return decision.func(_distance(form, u), *more)
    if isinstance(decision, sympy.floor):
        return _floor(form, u)
    if isinstance(decision, sympy.ceiling):
        return -_floor(form, -u)
    period = more[0] if more else sympy.S.One
    return _distance(form, u, period * _floor(form, u / period))


def _floor(form: Form, u: sympy.Expr) -> sympy.Expr:
    nearest = sympy.floor(u + sympy.S.Half)
    return nearest + sympy.floor(_distance(form, u, nearest))


def _distance(form: Form, u: sympy.Expr, step: sympy.Expr = sympy.S.Zero) -> sympy.Expr:
    """States gather the rounding of many steps. The time does not, and may be far from 0."""
    drifting = [each for each in sympy.Add.make_args(u) if form.moves(each) and not each.has(t)]
    return Snapped(u - step, DRIFT * sympy.Add(*drifting))

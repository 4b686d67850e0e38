"""What an event reads of a moving value is not decided by rounding.

At the third tick of 0.1, a level that rises at the rate 3 has only 0.8999999999999999.
"""

from __future__ import annotations

import functools

import sympy

from ...conventions import DRIFT, ROUNDING
from ...model.held import Call
from ...model.numbers import STEPS
from ...model.python import Table
from ...model.symbols import t
from ..form.form import Form
from ..form.leaves import Leaf, Signal
from ..form.parts import find, symbols_in
from ..form.primitives import Snapped

_DECISIONS = (sympy.Rel, *STEPS)


def snap_readings(form: Form) -> None:
    """In each `only_if` and effect, a value within its rounding of a step is on it."""

    def is_open(part: sympy.Basic) -> bool:
        if not (is_decision(part) and form.moves(part)):
            return False
        is_ours = any(each.role == "internal" for each in symbols_in(part))
        return not (is_ours or part.atoms(Leaf) - part.atoms(Signal))

    def snapped(formula: sympy.Basic) -> sympy.Basic:
        return formula.replace(is_open, decided) if find(formula, is_open) else formula

    decided = functools.partial(_decided, form)
    for rule in form.rules:
        if not rule.settles:
            rule.rewrite_readings(snapped)


def is_decision(part: sympy.Basic) -> bool:
    table = part.args[0].value if isinstance(part, Call) else None
    return table.kind == "step" if isinstance(table, Table) else isinstance(part, _DECISIONS)


def remainder(form: Form, u: sympy.Expr, period: sympy.Expr) -> sympy.Expr:
    """`Mod`, which is 0 within rounding of a whole number of periods."""
    return distance(form, u, period * _floor(form, u / period))


def _decided(form: Form, decision: sympy.Basic) -> sympy.Basic:
    u, *more = decision.args
    if isinstance(decision, Call):  # at a knot, a table has the value that follows
        sizes = [*sympy.Add.make_args(more[0]), _drift(form, more[0])]
        return Call(u, more[0] + ROUNDING * sympy.Add(*map(sympy.Abs, sizes)))
    if isinstance(decision, sympy.Rel):
        return decision.func(distance(form, u - more[0]), 0)
    if isinstance(decision, sympy.sign | sympy.Heaviside):
        return decision.func(distance(form, u), *more)
    if isinstance(decision, sympy.floor):
        return _floor(form, u)
    if isinstance(decision, sympy.ceiling):
        return -_floor(form, -u)
    return remainder(form, u, more[0] if more else sympy.S.One)


def _floor(form: Form, u: sympy.Expr) -> sympy.Expr:
    nearest = sympy.floor(u + sympy.S.Half)
    return nearest + sympy.floor(distance(form, u, nearest))


def distance(form: Form, u: sympy.Expr, step: sympy.Expr = sympy.S.Zero) -> sympy.Expr:
    """Of `u` from `step`, which is 0 within rounding."""
    return Snapped(u - step, _drift(form, u))


def _drift(form: Form, u: sympy.Expr) -> sympy.Expr:
    """States gather the rounding of many steps. The time does not, and may be far from 0."""
    drifting = [each for each in sympy.Add.make_args(u) if form.moves(each) and not each.has(t)]
    return DRIFT * sympy.Add(*drifting)

"""A rate may begin at a pole at any time, as (t - last)**-0.5 does whenever `last` is set.

Much of its integral lies nearer to the pole than the floats around t can get. So the distance
becomes a state of its own, which starts from 0 with all its digits.
"""

from __future__ import annotations

import sympy

from ...model.symbols import ModelSymbol
from ..form.actions import Assign
from ..form.form import Form
from ..form.operations import Clip
from ..form.parts import find, symbols_in
from ..form.primitives import Nudged, Snapped
from ..form.stable import before_naming, may_be_pole


def track_poles(form: Form, inputs: set[ModelSymbol]) -> None:
    """`inputs` are the cells that jump without a rule."""
    bases = {part.args[0] for rate in form.rates.values() for part in find(rate, may_be_pole)}
    sums = {
        factor
        for base in bases
        for factor in sympy.Mul.make_args(base.replace(Clip, sympy.Id).replace(Nudged, sympy.Id))
        if factor.has(sympy.Add) and not factor.has(*inputs) and _moves_steadily(form, factor)
    }
    turning = set().union(*(symbols_in(rate) for rate in form.rates.values()))
    for distance in sorted(sums, key=sympy.default_sort_key):
        cell = form.cell(Snapped(distance))
        for x, rate in form.rates.items():
            form.rates[x] = before_naming(rate, [distance]).xreplace({distance: cell})
        form.flow(cell, form.derivative(distance))
        form.meanings[cell] = distance
        for rule in form.rules:
            if not turning.isdisjoint(rule.writes):
                rule.touches.add(cell)
                rule.actions.append(Assign(cell, Snapped(distance)))


def _moves_steadily(form: Form, distance: sympy.Expr) -> bool:
    """If so, its state cannot drift away from it."""
    if not form.moves(distance) or not distance.free_symbols.isdisjoint(form.noise):
        return False
    return not form.moves(form.derivative(distance))

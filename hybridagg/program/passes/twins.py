"""Two levels of one value may be equal in a run, as the ends of a dead band of width 0 are.

They are then one surface. The later one's selector copies the other's, and the flow reads that, so
that sliding blends both switches with one weight.
"""

from __future__ import annotations

from collections import defaultdict

import sympy

from ...model.sympy_internals import Boolean
from ..form.form import Form
from ..form.parts import symbols_in
from ..form.primitives import Snapped
from .readings import distance
from .shapes import linear_parts, vanishes_with
from .spellings import as_level, factored
from .surfaces import Surface, Surfaces


def join_twins(form: Form, surfaces: Surfaces, sticky: list[Surface], plain: list[Surface]) -> None:
    """Only the `sticky` ones can hold the state. The flow merely jumps at the `plain` ones."""
    earlier: dict[sympy.Expr, list[tuple[Surface, sympy.Expr, int]]] = defaultdict(list)
    for surface in sticky + plain:
        value, level, sign = as_level(form, surface.residual)
        if value != surface.shape:
            continue
        for first, its_level, its_sign in earlier[value]:
            if not (gap := level - its_level).is_nonzero:
                _join(form, surfaces, first, surface, sign * its_sign, sympy.Eq(Snapped(gap), 0))
        if surface in sticky:
            earlier[value].append((surface, level, sign))


def hidden_twins(
    form: Form, holders: list[Surface], others: list[Surface]
) -> dict[Surface, Boolean]:
    """When one of another shape lies on each holder, as sin(x) = 0 does on x = 0."""
    read, by_symbol = symbols_in(sympy.Tuple(*form.rates.values())), defaultdict(list)
    for other in others:
        for zero in _zeros(form, other.residual) if other.selector in read else ():
            for symbol in form.moving_in(zero):
                by_symbol[symbol].append((other, zero))
    found: dict[Surface, Boolean] = defaultdict(lambda: sympy.false)
    for holder in holders:
        for zero in _zeros(form, holder.residual):
            near = (x for symbol in form.moving_in(zero) for x in by_symbol[symbol])
            for other, its in dict.fromkeys(near):
                if other.shape != holder.shape and _may_coincide(form, zero, its):
                    on_both = (sympy.Eq(distance(form, each), 0) for each in (zero, its))
                    found[holder] |= sympy.And(other.relevant, *on_both)
    return found


def _zeros(form: Form, residual: sympy.Expr) -> list[sympy.Expr]:
    """The parts that make it 0: x, y and sin(y) for `x * sin(y)`."""
    zeros = []
    for factor in filter(form.moves, sympy.Mul.make_args(factored(form, residual))):
        base, power = factor.as_base_exp()
        if power.is_negative or not form.moves(base):
            continue
        if base.is_Function and len(base.args) == 1 and base.func(0) == 0:
            zeros += _zeros(form, base.args[0])
        zeros.append(base)
    return zeros


def _may_coincide(form: Form, first: sympy.Expr, second: sympy.Expr) -> bool:
    """Whether a point on both surfaces is more than a place where they cross."""
    small, large = sorted((first, second), key=lambda each: len(form.moving_in(each)))
    few, many = form.moving_in(small), form.moving_in(large)
    if len(many) == 1:
        return True
    return few <= many and (
        vanishes_with(form, large, small) or (few == many and vanishes_with(form, small, large))
    )


def _join(
    form: Form, surfaces: Surfaces, first: Surface, second: Surface, sign: int, is_one: Boolean
) -> None:
    cell, copy = second.selector, sign * first.selector
    for state, rate in form.rates.items():
        changes = {
            part: sympy.Piecewise((part.xreplace({cell: copy}), is_one), (part, True))
            for part in linear_parts(rate, {cell})
        }
        form.rates[state] = rate.xreplace(changes)
    for use in second.uses:
        first.use(use & is_one, cell)
    first.relevant = sympy.Or(*first.uses) & first.is_apart
    first.may_blend &= second.may_blend
    second.is_apart &= ~is_one
    second.relevant &= ~is_one
    second.rule.urgent &= ~is_one
    mirror = second.rule.internal(jump={cell: copy}, is_kink=True)
    mirror.condition = is_one & sympy.Ne(cell, copy, evaluate=False)
    surfaces.first.append(mirror)

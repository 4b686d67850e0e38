"""Filippov's sliding: where the flow on neither side leaves a surface, the state stays on it.

It then moves with that blend of the two flows which runs along the surface.
"""

from __future__ import annotations

import sympy

from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..form.actions import (
    Fail,
    Release,
)
from ..form.conditions import canonical
from ..form.form import FIRST, Form
from ..form.leaves import (
    Came,
    Either,
    GuardOf,
    OnBoundary,
    Side,
)
from ..form.operations import Clip, Share
from .switches import Surface


def add_sliding(form: Form, surfaces: list[Surface]) -> None:
    blender = _Blender(form, surfaces)
    sticky, speeds, drivers = blender.sticky, blender.speeds, blender.drivers
    for surface in sticky:
        _add_rules(form, surface, blender.blend(speeds[surface], drivers[surface]))
        if not surface.may_blend:
            _forbid_both(form, surface, surface)
        for other in sticky[: sticky.index(surface)]:
            if blender.are_coupled(surface, other) and not _are_parallel(surface, other):
                _forbid_both(form, surface, other)
    # A surface that another drives, as a buffer does the next, slides with that other's blend.
    for surface in sorted(sticky, key=lambda each: len(blender.upstream[each])):
        one_way = [each for each in drivers[surface] if not blender.are_coupled(surface, each)]
        speeds[surface] = blender.blend(speeds[surface], one_way)
    for state, rate in form.rates.items():
        # A state that is itself the surface stays there exactly, and not just within rounding.
        pinned = [each for each in sticky if _pins(form, each, state)]
        blended = blender.blend(rate, [each for each in sticky if each not in pinned])
        form.rates[state] = sympy.Piecewise((0, sympy.Or(*map(_rests, pinned))), (blended, True))


class _Blender:
    """The surfaces that can hold the state, the speed across each, and those that act on that."""

    def __init__(self, form: Form, surfaces: list[Surface]) -> None:
        self.speeds = {each: form.derivative(each.residual) for each in surfaces if each.jumps}
        self.sticky = [each for each, speed in self.speeds.items() if speed.has(each.selector)]
        self.drivers = {
            each: [
                other
                for other in self.sticky
                if self.speeds[each].has(other.selector) and not _are_parallel(each, other)
            ]
            for each in self.sticky
        }
        self.upstream = {each: list(self.drivers[each]) for each in self.sticky}
        for found in self.upstream.values():
            for each in found:
                found += [other for other in self.drivers[each] if other not in found]

    def are_coupled(self, first: Surface, second: Surface) -> bool:
        return first in self.upstream[second] and second in self.upstream[first]

    def blend(self, expr: sympy.Expr, surfaces: list[Surface]) -> sympy.Expr:
        """Blends nest, and so multiply, only for surfaces that can hold the state together."""
        used = [each for each in surfaces if expr.has(each.selector)]
        if len(used) > 1 and expr.is_Add:
            return sympy.Add(*(self.blend(term, surfaces) for term in expr.args))
        result = expr
        for k, surface in enumerate(used):
            beside = [
                each
                for each in used[:k]
                if not (self.are_coupled(each, surface) or _are_parallel(each, surface))
            ]
            inner = result if len(beside) == k else self.blend(expr, beside)
            below, above = _sides(inner, surface)
            rising, falling = _sides(self.speeds[surface], surface)
            blended = below + Share(rising, rising - falling) * (above - below)
            # Where neither side moves across the surface, the formula counts as written.
            written = inner.xreplace({surface.selector: sympy.S.Zero})
            blended += Share(0, rising - falling) * (2 * written - above - below)
            result = sympy.Piecewise((blended, _rests(surface)), (result, True))
        return result


def _are_parallel(first: Surface, second: Surface) -> bool:
    """Whether they are one, or never meet."""
    shapes = [canonical(each.residual.as_coeff_Add()[1])[0] for each in (first, second)]
    return shapes[0] == shapes[1]


def _rests(surface: Surface) -> Boolean:
    return sympy.Eq(surface.selector, 0) & surface.relevant


def _pins(form: Form, surface: Surface, state: ModelSymbol) -> bool:
    return [symbol for symbol in surface.residual.free_symbols if form.moves(symbol)] == [state]


def _forbid_both(form: Form, first: Surface, second: Surface) -> None:
    fault = first.rule.internal(condition=_rests(first) & _rests(second))
    fault.actions, fault.priority = [Fail("COUPLED_SLIDING")], -FIRST
    form.rules.append(fault)


def _sides(expr: sympy.Expr, surface: Surface) -> list[sympy.Expr]:
    """Its limits on the surface, from below and above. A root of the residual is 0 there."""
    key, above = (
        canonical(surface.residual)[0],
        dict.fromkeys((surface.selector, surface.literal), sympy.S.One),
    )
    roots = [
        each
        for each in expr.atoms(Clip)
        if key
        in (
            canonical(each.args[0].xreplace(values))[0]
            for values in (above, dict.fromkeys(above, sympy.S.NegativeOne))
        )
    ]
    on_surface = expr.xreplace(dict.fromkeys(roots, sympy.S.Zero))
    return [on_surface.xreplace({surface.selector: sympy.Integer(side)}) for side in (-1, 1)]


def _add_rules(form: Form, surface: Surface, speed: sympy.Expr) -> None:
    """Every arrival stops on the surface, and leaves it at once unless both sides push back."""
    selector, residual, rule = surface.selector, surface.residual, surface.rule
    side, resting = Side(residual), sympy.Eq(selector, 0)
    on_surface = sympy.Eq(OnBoundary(GuardOf(residual)), 1)
    touched = sympy.Ne(Came(GuardOf(residual)), 0)
    rule.urgent = surface.relevant & (sympy.Ne(selector, side) | touched) & ~(resting & on_surface)
    rule.jump = {selector: Either(on_surface, 0, side)}

    below, above = _sides(speed, surface)
    up, down = Side(above) > 0, Side(below) < 0
    # Where neither side pushes toward the surface, the formula's own value on it decides.
    pushed = (Side(above) < 0) | (Side(below) > 0)
    as_written = Side(speed.xreplace(dict.fromkeys((selector, surface.literal), sympy.S.Zero)))
    if (below - above).is_positive:  # then one side always does, and that guard is spared
        pushed, as_written = sympy.true, sympy.S.Zero
    way = Either(up & down, as_written, Either(up, 1, -1))
    leave = rule.internal(jump={selector: way})
    leave.urgent = surface.relevant & resting & (up | down) & (pushed | sympy.Ne(as_written, 0))
    leave.actions = [Release(GuardOf(residual), selector)]
    form.rules.append(leave)  # after every selector that the speeds read

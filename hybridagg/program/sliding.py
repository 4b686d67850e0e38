"""Filippov's sliding: where the flow on neither side leaves a surface, the state stays on it.

It then moves with that blend of the two flows which runs along the surface.
"""

from __future__ import annotations

import sympy

from ..model.symbols import Variable
from .conditions import GuardOf, Side
from .form import FIRST, Action, Form
from .switches import Surface
from .translate import Code, Ratio

Rates = dict[Variable, sympy.Expr]


def add_sliding(form: Form, surfaces: list[Surface]) -> None:
    speeds = {each.selector: form.derivative(each.residual) for each in surfaces if each.jumps}
    sticky = [each for each in surfaces if each.jumps and speeds[each.selector].has(each.selector)]
    for surface in sticky:
        others = [other for other in sticky if other is not surface]
        _add_rules(form, surface, _blend(speeds[surface.selector], others, speeds))
        for other in others:
            if speeds[surface.selector].has(other.selector):
                both = [sympy.Eq(each.selector, 0) & each.relevant for each in (surface, other)]
                fault = surface.rule.internal(condition=sympy.And(*both))
                fault.actions, fault.priority = (
                    [Action(Code("fail(world, COUPLED_SLIDING, 0.0)"))],
                    -FIRST,
                )
                form.rules.append(fault)
    for state, rate in form.rates.items():
        # A state that is itself the surface stays there exactly, and not just within rounding.
        pinned = [each for each in sticky if _pins(form, each, state)]
        held = sympy.Or(*(sympy.Eq(each.selector, 0) & each.relevant for each in pinned))
        blended = _blend(rate, [each for each in sticky if each not in pinned], speeds)
        form.rates[state] = sympy.Piecewise((0, held), (blended, True))


def _pins(form: Form, surface: Surface, state: Variable) -> bool:
    return [symbol for symbol in surface.residual.free_symbols if form.moves(symbol)] == [state]


def _sides(expr: sympy.Expr, selector: Variable) -> list[sympy.Expr]:
    return [expr.xreplace({selector: sympy.Integer(side)}) for side in (-1, 1)]


def _blend(expr: sympy.Expr, surfaces: list[Surface], speeds: Rates) -> sympy.Expr:
    used = [each.selector for each in surfaces if expr.has(each.selector)]
    if len(used) > 1 and expr.is_Add:  # term by term, so that the formula does not double each time
        return sympy.Add(*(_blend(term, surfaces, speeds) for term in expr.args))
    for selector in used:
        (below, above), (rising, falling) = (
            _sides(expr, selector),
            _sides(speeds[selector], selector),
        )
        blended = below + Ratio(rising, rising - falling) * (above - below)
        expr = sympy.Piecewise((blended, sympy.Eq(selector, 0)), (expr, True))
    return expr


def _add_rules(form: Form, surface: Surface, speed: sympy.Expr) -> None:
    """Every arrival stops on the surface, and leaves it at once unless both sides push back."""
    selector, residual, rule = surface.selector, surface.residual, surface.rule
    side, resting = Side(residual), sympy.Eq(selector, 0)
    on_surface = sympy.Eq(Code("({}.on_boundary)", GuardOf(residual)), 1)
    rule.urgent = surface.relevant & sympy.Ne(selector, side) & ~(resting & on_surface)
    rule.jump = {selector: sympy.Piecewise((0, on_surface), (side, True))}

    below, above = _sides(speed, selector)
    up, down = Side(above) > 0, Side(below) < 0
    # Where both sides pull away, the formula's own value on the surface decides.
    as_written = Code("sign({})", speed.xreplace({selector: sympy.S.Zero}))
    way = sympy.Piecewise((as_written, up & down), (1, up), (-1, True))
    leave = rule.internal(jump={selector: way})
    leave.urgent = (
        surface.relevant & resting & (up | down) & (~up | ~down | sympy.Ne(as_written, 0))
    )
    leave.actions = [Action(Code("release({}, {})", GuardOf(residual), selector))]
    form.rules.insert(form.rules.index(rule) + 1, leave)

"""Filippov's sliding: where the flow on neither side leaves a surface, the state stays on it.

It then moves with that blend of the two flows which runs along the surface.
"""

from __future__ import annotations

import sympy
from sympy.logic.boolalg import Boolean

from ..model.symbols import ModelSymbol
from .conditions import GuardOf, Side, canonical
from .form import FIRST, Action, Form
from .switches import Surface
from .translate import Clip, Code, Share, either

Rates = dict[ModelSymbol, sympy.Expr]


def add_sliding(form: Form, surfaces: list[Surface]) -> None:
    speeds = {each.selector: form.derivative(each.residual) for each in surfaces if each.jumps}
    sticky = [each for each in surfaces if each.jumps and speeds[each.selector].has(each.selector)]
    drivers = {
        each.selector: [
            other
            for other in sticky
            if other is not each and speeds[each.selector].has(other.selector)
        ]
        for each in sticky
    }
    for surface in sticky:
        _add_rules(
            form, surface, _blend(speeds[surface.selector], drivers[surface.selector], speeds)
        )
        for other in drivers[surface.selector]:
            if surface in _upstream(other, drivers):
                _forbid_both(form, surface, other)
    # A surface that another drives, as a buffer does the next, slides with that other's blend.
    for surface in sorted(sticky, key=lambda each: len(_upstream(each, drivers))):
        one_way = [
            other for other in drivers[surface.selector] if surface not in _upstream(other, drivers)
        ]
        speeds[surface.selector] = _blend(speeds[surface.selector], one_way, speeds)
    for state, rate in form.rates.items():
        # A state that is itself the surface stays there exactly, and not just within rounding.
        pinned = [each for each in sticky if _pins(form, each, state)]
        held = sympy.Or(*map(_rests, pinned))
        blended = _blend(rate, [each for each in sticky if each not in pinned], speeds)
        form.rates[state] = sympy.Piecewise((0, held), (blended, True))


def _rests(surface: Surface) -> Boolean:
    return sympy.Eq(surface.selector, 0) & surface.relevant


def _pins(form: Form, surface: Surface, state: ModelSymbol) -> bool:
    return [symbol for symbol in surface.residual.free_symbols if form.moves(symbol)] == [state]


def _upstream(surface: Surface, drivers: dict[ModelSymbol, list[Surface]]) -> list[Surface]:
    found = list(drivers[surface.selector])
    for each in found:
        found += [other for other in drivers[each.selector] if other not in found]
    return found


def _forbid_both(form: Form, first: Surface, second: Surface) -> None:
    fault = first.rule.internal(condition=_rests(first) & _rests(second))
    fault.actions, fault.priority = [Action(Code("fail(world, COUPLED_SLIDING, 0.0)"))], -FIRST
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


def _blend(expr: sympy.Expr, surfaces: list[Surface], speeds: Rates) -> sympy.Expr:
    used = [each for each in surfaces if expr.has(each.selector)]
    if len(used) > 1 and expr.is_Add:  # term by term, so that the formula does not double each time
        return sympy.Add(*(_blend(term, surfaces, speeds) for term in expr.args))
    for surface in used:
        below, above = _sides(expr, surface)
        rising, falling = _sides(speeds[surface.selector], surface)
        blended = below + Share(rising, rising - falling) * (above - below)
        expr = sympy.Piecewise((blended, _rests(surface)), (expr, True))
    return expr


def _add_rules(form: Form, surface: Surface, speed: sympy.Expr) -> None:
    """Every arrival stops on the surface, and leaves it at once unless both sides push back."""
    selector, residual, rule = surface.selector, surface.residual, surface.rule
    side, resting = Side(residual), sympy.Eq(selector, 0)
    on_surface = sympy.Eq(Code("({}.on_boundary)", GuardOf(residual)), 1)
    touched = sympy.Ne(Code("({}.came)", GuardOf(residual)), 0)
    rule.urgent = surface.relevant & (sympy.Ne(selector, side) | touched) & ~(resting & on_surface)
    rule.jump = {selector: either(on_surface, 0, side)}

    below, above = _sides(speed, surface)
    up, down = Side(above) > 0, Side(below) < 0
    # Where neither side pushes toward the surface, the formula's own value on it decides.
    pushed = (Side(above) < 0) | (Side(below) > 0)
    as_written = Side(speed.xreplace(dict.fromkeys((selector, surface.literal), sympy.S.Zero)))
    way = either(up & down, as_written, either(up, 1, -1))
    leave = rule.internal(jump={selector: way})
    leave.urgent = surface.relevant & resting & (up | down) & (pushed | sympy.Ne(as_written, 0))
    leave.actions = [Action(Code("release({}, {})", GuardOf(residual), selector))]
    form.rules.append(leave)  # after every selector that the speeds read

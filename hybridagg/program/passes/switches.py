"""Discontinuous formulas become smooth ones, chosen by cells that internal rules keep right.

Each surface g = 0 at which a formula switches has a selector: the sign of g, or 0 while the state
rests or slides on the surface.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy

from ...model.held import Call, Held
from ...model.python import Table
from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..form.conditions import canonical, comparisons, in_normal_form
from ..form.form import SETTLING, Form, Rule
from ..form.leaves import (
    Side,
)
from ..form.operations import Clip, is_root

STEPS = (sympy.sign, sympy.Heaviside, sympy.floor, sympy.ceiling, sympy.frac, sympy.Mod)
ROUGH = (*STEPS, sympy.Piecewise, sympy.Abs, sympy.Min, sympy.Max, sympy.atan2, Call)

MOST_CASES = 3
"""Of the surfaces at which the argument of one switch jumps. Each trebles the work."""


@dataclass(eq=False)
class Surface:
    residual: sympy.Expr
    selector: ModelSymbol
    rule: Rule
    """Keeps the selector right."""
    relevant: Boolean = sympy.false
    """When any formula depends on it."""
    jumps: bool = False
    """Whether a formula is discontinuous across it, and not merely kinked."""
    may_blend: bool = True
    """Whether every formula is known on both of its sides at once."""
    literal: ModelSymbol = field(init=False)
    """Stands for the selector where sliding must not average its two sides."""

    def __post_init__(self) -> None:
        self.literal = ModelSymbol(
            self.selector.name + " as written", self.selector.owner, "internal"
        )


class Switches:
    def __init__(self, form: Form) -> None:
        self.form = form
        self.surfaces: dict[sympy.Expr, Surface] = {}
        self._centred: dict[Any, tuple[list[ModelSymbol], Rule, Boolean]] = {}
        self._serving = Rule("")
        self._literal = False

    def rewrite(
        self,
        formula: sympy.Basic,
        label: str,
        member: int,
        literal: bool,
        when: Boolean = sympy.true,
    ) -> sympy.Basic:
        """`formula` without switches, for as long as `when` holds. `literal` is as in `Surface`."""
        self._serving, self._literal = Rule(label, priority=SETTLING, member=member), literal
        if self.form.moves(formula):
            formula = formula.replace(_is_triangle, _triangle)
        return self._smooth(formula, when)

    def may_slide(self, formula: sympy.Expr) -> bool:
        return any(each.jumps and formula.has(each.selector) for each in self.surfaces.values())

    def finish(self) -> None:
        """Complete the rule of each surface, now that it is known when it matters."""
        for surface in self.surfaces.values():
            side = Side(surface.residual)
            surface.rule.urgent = surface.relevant & sympy.Ne(surface.selector, side)
            surface.rule.jump, surface.rule.is_kink = {surface.selector: side}, not surface.jumps

    def _smooth(self, formula: sympy.Basic, when: Boolean) -> sympy.Basic:
        if not (self.form.moves(formula) and (formula.has(*ROUGH) or formula.find(is_root))):
            return formula
        if isinstance(formula, sympy.Piecewise):
            pieces = []
            for value, condition in formula.args:
                decided = self._decide(condition, when)
                pieces.append((self._smooth(value, when & self._plain(decided)), decided))
                when &= ~self._plain(decided)
            return sympy.Piecewise(*pieces)
        if formula.is_Mul and (signed := _as_sign(formula)) is not None:
            return self._smooth(signed, when)
        return self._apply(formula, [self._smooth(arg, when) for arg in formula.args], when)

    def _apply(self, formula: sympy.Basic, args: list[sympy.Basic], when: Boolean) -> sympy.Basic:
        """The outermost operation of `formula`, on arguments that are smooth already."""
        u = args[0]
        if isinstance(formula, ROUGH) and (cases := self._cases(sympy.Tuple(*args))):
            return sympy.Piecewise(
                *((self._apply(formula, [*each], when & case), case) for each, case in cases)
            )
        if isinstance(formula, sympy.Min | sympy.Max):
            sign = 1 if isinstance(formula, sympy.Max) else -1
            return functools.reduce(
                lambda x, y: self._choose(sign * (x - y), x, y, when, False), args
            )
        if is_root(formula) and self._keeps_sign(formula.base, when):
            return Clip(u) ** args[1]
        if isinstance(formula, sympy.Abs):
            return self._choose(u, u, -u, when, False)
        if isinstance(formula, sympy.sign):
            return self._side(u, when, True)
        if isinstance(formula, sympy.Heaviside):
            side = self._side(u, when, True)
            return sympy.Piecewise((1, side > 0), (0, side < 0), (args[1], True))
        if isinstance(formula, sympy.floor | sympy.ceiling):
            return (
                self._floor(u, when) if isinstance(formula, sympy.floor) else -self._floor(-u, when)
            )
        if isinstance(formula, sympy.frac | sympy.Mod):
            period = args[1] if isinstance(formula, sympy.Mod) else 1
            return u - period * self._floor(u / period, when)
        if isinstance(formula, sympy.atan2):
            return self._angle(u, args[1], when)
        if isinstance(formula, Call) and isinstance(u.value, Table):
            return self._table(u, args[1], when)
        return formula.func(*args)

    def _cases(self, formula: sympy.Basic) -> list[tuple[sympy.Basic, Boolean]]:
        """A formula that jumps, on each side of one surface and on it. Otherwise nothing.

        A switch that reads it needs a selector for each, since sliding uses both sides at once.
        """
        read = [each for each in self.surfaces.values() if formula.has(each.selector)]
        jumping = [each for each in read if each.residual.free_symbols & self.form.rates.keys()]
        if self._literal or not jumping:
            return []
        if len(jumping) > MOST_CASES:
            for surface in jumping:
                surface.may_blend = False
            return []
        cell = jumping[0].selector
        sides = {-1: cell < 0, 1: cell > 0, 0: (cell <= 0) & (cell >= 0)}
        return [(formula.xreplace({cell: sympy.Integer(k)}), case) for k, case in sides.items()]

    def _keeps_sign(self, base: sympy.Expr, when: Boolean) -> bool:
        """Whether a switch ends the branch just where `base` would turn negative."""
        if base.has(*ROUGH) and base.is_extended_nonnegative:
            return True
        chosen = [each.residual for each in self.surfaces.values() if when.has(each.selector)]
        return any(not self.form.moves(sympy.cancel(base / residual)) for residual in chosen)

    def _plain(self, condition: Boolean) -> Boolean:
        selectors = {each.literal: each.selector for each in self.surfaces.values()}
        return condition.xreplace(selectors)

    def _in_use(self, when: Boolean, formula: sympy.Expr) -> Boolean:
        """A branch is in use where it holds, and also wherever sliding may blend it in."""
        if self._literal or formula.find(_is_partial):
            return when
        selectors, when = {each.selector for each in self.surfaces.values()}, in_normal_form(when)
        strict = [each for each in comparisons(when) if each.free_symbols <= selectors]
        return when.xreplace({each: getattr(each, "weak", each) for each in strict})

    def _decide(self, condition: Boolean, when: Boolean) -> Boolean:
        if not self.form.moves(condition):
            return condition
        if not isinstance(condition, sympy.Rel):
            when &= self.form.split(condition)[0]
            return condition.func(*(self._decide(part, when) for part in condition.args))
        return self._compare(condition, self._smooth(condition.lhs - condition.rhs, when), when)

    def _compare(self, relation: sympy.Rel, residual: sympy.Expr, when: Boolean) -> Boolean:
        if cases := self._cases(residual):
            return sympy.Or(
                *(case & self._compare(relation, each, when & case) for each, case in cases)
            )
        return relation.func(self._side(residual, when, True, relation.rel_op in ("==", "!=")), 0)

    def _choose(
        self,
        residual: sympy.Expr,
        above: sympy.Expr | float,
        below: sympy.Expr | float,
        when: Boolean,
        jumps: bool,
    ) -> sympy.Expr:
        """At a mere kink both sides agree, so there is nothing for sliding to blend."""
        side = self._side(residual, when, jumps, literal=not jumps)
        return sympy.Piecewise((above, side >= 0), (below, True))

    def _side(
        self, residual: sympy.Expr, when: Boolean, jumps: bool, literal: bool = False
    ) -> sympy.Expr:
        if not self.form.moves(residual):
            return sympy.sign(residual)
        residual = self._plain(residual)
        key, sign = canonical(residual)
        if key not in self.surfaces:
            selector = self.form.cell()
            self.form.selectors[selector] = (-1, 0, 1)
            self.surfaces[key] = Surface(
                residual if sign > 0 else -residual, selector, self._serving.copy()
            )
            self.form.rules.append(self.surfaces[key].rule)
        surface = self.surfaces[key]
        surface.relevant |= self._in_use(when, residual)
        surface.jumps |= jumps
        return sign * (surface.literal if literal or self._literal else surface.selector)

    def _angle(self, y: sympy.Expr, x: sympy.Expr, when: Boolean) -> sympy.Expr:
        """On the left, where it jumps, an angle is half a turn from one that does not."""
        left = sympy.atan2(-y, -x) + self._choose(y, sympy.pi, -sympy.pi, when, True)
        return self._choose(x, sympy.atan2(y, x), left, when, False)

    def _centre(
        self, key: sympy.Basic | tuple, count: int, when: Boolean
    ) -> tuple[list[ModelSymbol], Rule, Boolean]:
        """Cells that describe the nearest of many surfaces, and the rule that moves them on."""
        if key not in self._centred:
            cells, rule = [self.form.cell() for _ in range(count)], self._serving.copy()
            self._centred[key] = cells, rule, sympy.false
            self.form.rules.append(rule)
        cells, rule, relevant = self._centred[key]
        self._centred[key] = cells, rule, relevant | when
        return self._centred[key]

    def _floor(self, u: sympy.Expr, when: Boolean) -> sympy.Expr:
        """One surface, at the nearest whole number. It moves on well away from any switch."""
        if not self.form.moves(u):
            return sympy.floor(u)
        u = self._plain(u)
        (whole,), rule, relevant = self._centre(u, 1, self._in_use(when, u))
        far = sympy.Rational(3, 4)
        rule.urgent = relevant & ((Side(u - whole - far) > 0) | (Side(u - whole + far) < 0))
        rule.jump = {whole: sympy.floor(u + sympy.S.Half)}
        return self._choose(u - whole, whole, whole - 1, when, True)

    def _table(self, held: Held, u: sympy.Expr, when: Boolean) -> sympy.Expr:
        """Likewise, at the nearest knot."""
        if not self.form.moves(u):
            return Call(held, u)
        u = self._plain(u)
        cells, rule, relevant = self._centre((held, u), 7, self._in_use(when, u))
        knot, low, high, before, after, slope_before, slope_after = cells
        self.form.states[high] = sympy.S.NegativeOne  # an empty range, so that the start sets it
        rule.urgent = relevant & ((Side(u - high) > 0) | (Side(u - low) < 0))
        knots = _Knots(held.value)
        rule.jump = {
            cell: Call(Held("knot", knots.column(k), f"{held.token}{k}"), u)
            for k, cell in enumerate(cells)
        }
        if held.value.kind == "step":
            return self._choose(u - knot, after, before, when, True)
        return after + (u - knot) * self._choose(u - knot, slope_after, slope_before, when, False)


def _is_partial(part: sympy.Basic) -> bool:
    """Whether it may have no value at the edge of the branch that it stands in."""
    if part.is_Pow:
        return not (part.base.is_number or (part.exp.is_Integer and part.exp > 0))
    return isinstance(part, sympy.log | sympy.asin | sympy.acos | sympy.acosh | sympy.atanh | Call)


def _is_triangle(part: sympy.Basic) -> bool:
    pair = type(part), *map(type, part.args)
    return pair in ((sympy.asin, sympy.sin), (sympy.acos, sympy.cos))


def _triangle(wave: sympy.Expr) -> sympy.Expr:
    """`asin(sin(u))` or `acos(cos(u))`, with its kinks in plain view."""
    u, turn = wave.args[0].args[0], 2 * sympy.pi
    if isinstance(wave, sympy.acos):
        return abs(u - turn * sympy.floor(u / turn + sympy.S.Half))
    phase = u - turn * sympy.floor(u / turn + sympy.Rational(1, 4))
    return sympy.Min(phase, sympy.pi - phase)


def _as_sign(product: sympy.Expr) -> sympy.Expr | None:
    """With `u / Abs(u)` as `sign(u)`, which has a value at 0. None if there is no such pair."""
    powers = dict(factor.as_base_exp() for factor in product.args)
    for (size, m), (base, n) in itertools.permutations(powers.items(), 2):
        if isinstance(size, sympy.Abs) and m.is_Integer and n.is_Integer and m * n < 0:
            multiple = sympy.cancel(sympy.nsimplify(size.args[0] / base, rational=True))
            if multiple.is_number:
                rest = [each**k for each, k in (powers | {size: 0, base: m + n}).items()]
                return sympy.Mul(*rest, multiple**m, sympy.sign(size.args[0]) ** (m % 2))
    return None


class _Knots:
    """For the knot nearest to x: where it is, how far it serves, and the line on each side."""

    def __init__(self, table: Table) -> None:
        xs, ys, gaps = table.xs, table.ys, np.diff(table.xs)
        slopes = np.concatenate([[0.0], np.diff(ys) / gaps, [0.0]])
        low, high = np.append(-1e100, xs[1:] - 0.75 * gaps), np.append(xs[:-1] + 0.75 * gaps, 1e100)
        self.middles = xs[:-1] + gaps / 2
        self.columns = [xs, low, high, np.append(ys[0], ys[:-1]), ys, slopes[:-1], slopes[1:]]

    def column(self, k: int) -> Callable[[float], float]:
        return functools.partial(self._value, k)

    def _value(self, k: int, x: float) -> float:
        return self.columns[k][self.middles.searchsorted(x)]

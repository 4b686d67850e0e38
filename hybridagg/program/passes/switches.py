"""Discontinuous formulas become smooth ones, chosen by the selectors of `surfaces`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator

import numpy as np
import sympy

from ...model.held import Call, Held
from ...model.numbers import STEPS
from ...model.python import Table
from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..form.actions import Fail
from ..form.conditions import canonical, comparisons, in_normal_form
from ..form.form import FIRST, SETTLING, Form, Rule
from ..form.leaves import Side
from ..form.operations import Clip, Holds, is_root
from ..form.parts import find
from ..form.primitives import Brink, Nudged, Size, Step
from ..form.stable import is_saturating, stable_form
from .shapes import (
    Pieces,
    as_branches,
    as_switch,
    ends_on,
    faces_of,
    is_open_pole,
    is_partial,
    is_triangle,
    triangle,
    vanishes_with,
    with_sizes,
    without_flat_poles,
    without_poles,
)
from .spellings import Spellings
from .surfaces import REACH, Surface, Surfaces

KINKS = (sympy.Abs, sympy.Min, sympy.Max)
ROUGH = (*STEPS, *KINKS, sympy.Piecewise, sympy.atan2, Call)

MOST_CASES = 3
"""Of the surfaces at which the argument of one switch is taken apart. Each trebles the work."""
MOST_COMPARISONS = 5
"""In a condition that SymPy may see. Its work on that grows exponentially."""

Cases = list[tuple[sympy.Basic, Boolean, Boolean]]
"""A formula in each case, the condition that chooses it, and what is known then."""


class Switches:
    def __init__(self, form: Form, measured: list[sympy.Basic]) -> None:
        self.form = form
        self._spellings = Spellings(form, sympy.Tuple(*form.rates.values(), *measured))
        self.surfaces = Surfaces(form)
        self._centred: dict[sympy.Basic | tuple, tuple[list[ModelSymbol], Rule, Boolean]] = {}
        self._serving = Rule("")
        self._literal = False
        self._edges: list[sympy.Rel] = []
        """The comparisons that bound the branch being rewritten."""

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
        if find(formula, is_triangle) and self.form.moves(formula):
            formula = formula.replace(is_triangle, triangle)
        return self._smooth(formula, when)

    def may_slide(self, formula: sympy.Expr) -> bool:
        return any(each.jumps for each in self.surfaces.read_by(formula))

    def _smooth(self, formula: sympy.Basic, when: Boolean) -> sympy.Basic:
        if not (find(formula, _is_rough) and self.form.moves(formula)):
            return formula
        if isinstance(formula, sympy.Piecewise):
            return self._branches(formula.args, when)
        if formula.is_Mul and (switch := as_switch(formula)) is not None:
            return self._smooth(switch, when)
        if formula.is_Mul and (pieces := as_branches(formula)):
            return self._branches(pieces, when)
        formula = with_sizes(formula)
        return self._apply(formula, [self._smooth(arg, when) for arg in formula.args], when)

    def _branches(self, written: Pieces, when: Boolean) -> sympy.Expr:
        pieces = []
        with contextlib.ExitStack() as bounds:
            for value, condition in written:
                bounds.enter_context(self._bounded_by(condition))
                decided = self._decide(condition, when)
                holds = self.surfaces.plain(decided)
                if len(comparisons(decided)) > MOST_COMPARISONS:
                    decided = sympy.Ne(Holds(decided), 0)
                pieces.append((self._smooth(self._with_ends(value), when & holds), decided))
                when &= ~holds
        return sympy.Piecewise(*pieces)

    @contextlib.contextmanager
    def _bounded_by(self, condition: Boolean) -> Iterator[None]:
        outer = self._edges
        self._edges = [*outer, *filter(self.form.moves, comparisons(condition))]
        yield
        self._edges = outer

    def _with_ends(self, branch: sympy.Expr) -> sympy.Expr:
        """Marks the poles at which the branch ends, since exp(-1 / u) is infinite just beyond."""
        stable = {part: stable_form(part) for part in find(branch, is_saturating)}
        return branch.xreplace(
            {
                part: form
                for part, form in stable.items()
                if form is not None and any(self._keeps_sign(*x.args) for x in form.atoms(Nudged))
            }
        )

    def _apply(self, formula: sympy.Basic, args: list[sympy.Basic], when: Boolean) -> sympy.Basic:
        """The outermost operation of `formula`, on arguments that are smooth already."""
        u, is_extreme = args[0], isinstance(formula, sympy.Min | sympy.Max)
        if is_extreme and len(args) > 2:
            return functools.reduce(lambda x, y: self._apply(formula, [x, y], when), args)
        if isinstance(formula, ROUGH):
            residual, jumps = u - args[1] if is_extreme else u, not isinstance(formula, KINKS)
            if cases := self._cases(sympy.Tuple(*args), residual, jumps):
                pieces = [(self._apply(formula, [*x], when & known), c) for x, c, known in cases]
                return sympy.Piecewise(*pieces[:-1], (pieces[-1][0], True))
        if is_extreme:
            return self._extreme(formula, sympy.Tuple(*args), when)
        if is_root(formula) and self._keeps_sign(formula.base):
            return Clip(u) ** args[1]
        if isinstance(formula, Nudged) and self._keeps_sign(formula.args[0]):
            if formula.args[0].is_extended_nonnegative:
                return Nudged(Size(u))
            return self._choose(u, Nudged(Size(u)), -Nudged(Size(-u)), when, False)
        if is_root(formula) and u.is_Add and self._edges:  # one of which may yet be its zero
            return Brink(u, u.args[0]) ** args[1]
        if isinstance(formula, sympy.Abs):
            return self._choose(u, u, -u, when, False)
        if isinstance(formula, sympy.sign):
            return self._side(u, when, True)
        if isinstance(formula, sympy.Heaviside):
            side = self._side(u, when, True)
            return sympy.Piecewise((1, side > 0), (0, side < 0), (args[1], True))
        if isinstance(formula, sympy.floor):
            return self._floor(u, when)
        if isinstance(formula, sympy.ceiling):
            return -self._floor(-u, when)
        if isinstance(formula, sympy.frac | sympy.Mod):
            period = args[1] if isinstance(formula, sympy.Mod) else 1
            return u - period * self._floor(u / period, when)
        if isinstance(formula, sympy.atan2):
            return self._angle(u, args[1], when)
        if isinstance(formula, Call) and isinstance(u.value, Table):
            return self._table(u, args[1], when)
        # SymPy takes a power of each piece, and so may divide by a 0 that is never chosen.
        smooth = formula.func(*args)
        return smooth if formula.has(sympy.zoo) else smooth.xreplace({sympy.zoo: sympy.nan})

    def _extreme(self, formula: sympy.Basic, pair: sympy.Tuple, when: Boolean) -> sympy.Expr:
        """A pole is brought out of the branch that it stands in, so that `_side` can clear it."""
        u, v = pair
        if sympy.nan in pair:  # in a case that may never hold
            return sympy.nan
        if find(formula, is_open_pole):
            for choice in sympy.preorder_traversal(pair):
                if choice.is_Piecewise and any(find(x, is_open_pole) for x, _ in choice.args):
                    pieces = []
                    for value, holds in choice.args:
                        known, case = self.surfaces.plain(holds), pair.xreplace({choice: value})
                        pieces.append((self._extreme(formula, case, when & known), holds))
                        when &= ~known
                    return sympy.Piecewise(*pieces)
            u, v = (v, u) if find(u, is_open_pole) else (u, v)  # the first is taken at 0 / 0
        sign = 1 if isinstance(formula, sympy.Max) else -1
        return self._choose(sign * (u - v), u, v, when, False)

    def _cases(self, formula: sympy.Basic, residual: sympy.Expr, jumps: bool) -> Cases:
        """The argument of a switch, on each side of one surface inside it and on that, or nothing.

        Where the argument jumps, the switch needs a selector for each side, since sliding uses both
        at once. Where it saturates, the switch may in truth lie at that kink, as `Ne(u, clip(u))`
        does, and a surface that is known already must not get a second selector. `jumps` says
        whether the switch is discontinuous.
        """
        if self._literal:
            return []
        jumping = self._slidable(self.surfaces.read_by(formula))
        if len(jumping) > MOST_CASES:
            for surface in jumping:
                surface.may_blend = False
            return []
        if jumping:
            surface, is_blended = jumping[0], True
        else:
            kinks = self._slidable(self.surfaces.read_by(residual, literally=True))
            faces = faces_of(residual) if len(kinks) <= MOST_CASES else []
            is_flat = any(not self.form.moves(x) and not (jumps and x.is_nonzero) for x in faces)
            factors = [x for face in faces for x in self._spellings.shared(without_poles(face)[0])]
            shared = {canonical(x)[0] for x in factors} if jumps else set()
            if not (is_flat or shared or any(canonical(x)[0] in self.surfaces.all for x in faces)):
                return []
            if (steady := self._steady_cases(formula, residual)) or not kinks:
                return steady
            surface = kinks[0]
            is_blended = (jumps and is_flat) or canonical(surface.residual)[0] in shared
            surface.jumps |= is_blended
        cell = surface.selector if is_blended else surface.literal
        return [
            (formula.xreplace(surface.taking(k)), _is(cell, k), _is(surface.selector, k))
            for k in (-1, 1, 0)
        ]

    def _steady_cases(self, formula: sympy.Basic, residual: sympy.Expr) -> Cases:
        """Those of a choice that is made without any surface, as in `Max(-m, m)`."""
        conditions = {each.args[0].cond for each in residual.atoms(sympy.Piecewise)}
        for holds in sorted(conditions, key=str):
            if self.form.moves(residual) and not self.surfaces.read_by(holds, literally=True):
                sides = {sympy.true: holds, sympy.false: ~holds}
                return [(formula.xreplace({holds: k}), case, case) for k, case in sides.items()]
        return []

    def _slidable(self, surfaces: list[Surface]) -> list[Surface]:
        rates = self.form.rates
        return [each for each in surfaces if any(x in rates for x in each.residual.free_symbols)]

    def _keeps_sign(self, base: sympy.Expr) -> bool:
        """Whether a switch ends the branch just where `base` would turn negative."""
        if base.has(*ROUGH) and base.is_extended_nonnegative:
            return True
        return any(vanishes_with(self.form, base, each.lhs - each.rhs) for each in self._edges)

    def _in_use(self, when: Boolean, formula: sympy.Expr) -> Boolean:
        """A branch is in use where it holds, and also wherever sliding may blend it in."""
        if self._literal:
            return when
        parts = find(formula, is_partial)
        edges = [
            surface
            for surface in self.surfaces.read_by(when)
            if any(ends_on(self.form, part, surface.residual) for part in parts)
        ]
        for surface in edges:  # on which this switch cannot be read, and may be out of date
            surface.may_blend = False
        return self.surfaces.blended_in(when, edges)

    def _decide(self, condition: Boolean, when: Boolean) -> Boolean:
        if not self.form.moves(condition):
            return condition
        if isinstance(condition, sympy.Rel):
            residual = without_flat_poles(condition.lhs - condition.rhs)
            return self._compare(condition, self._smooth(residual, when), when)
        if isinstance(condition, sympy.ITE):  # SymPy makes it of a `Piecewise` in a comparison
            first = self._decide(condition.args[0], when)
            sides = zip((first, in_normal_form(~first)), condition.args[1:], strict=True)
            with self._bounded_by(condition.args[0]):
                cases = [
                    x & self._decide(self._with_ends(y), when & self.surfaces.plain(x))
                    for x, y in sides
                ]
            return sympy.Or(*cases)
        if not isinstance(condition, sympy.And | sympy.Or):
            return self._decide(in_normal_form(condition), when)
        when &= self.form.split(condition)[0]
        # A part that can fail, or that may hold only on a surface, counts where those before it
        # leave the outcome open.
        late, early = sympy.sift(condition.args, _needs_context, binary=True)
        decided = condition.func(*(self._decide(part, when) for part in early))
        for part in sorted(late, key=lambda part: len(part.find(is_partial))):
            is_open = decided if isinstance(condition, sympy.And) else ~decided
            context = when & self.surfaces.plain(in_normal_form(is_open))
            decided = condition.func(decided, self._decide(part, context))
        return decided

    def _compare(self, relation: sympy.Rel, residual: sympy.Expr, when: Boolean) -> Boolean:
        if cases := self._cases(residual, residual, True):
            return sympy.Or(
                *(case & self._compare(relation, each, when & known) for each, case, known in cases)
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
        if residual.has(sympy.zoo, sympy.nan) and not residual.has(sympy.Piecewise):
            # Only a run that reaches this case is to fail.
            fault = self._serving.copy(condition=when, actions=[Fail("NO_SIDE")], priority=-FIRST)
            self.form.rules.append(fault)
            return sympy.S.Zero
        if not self.form.moves(residual) or (residual.has(Clip) and sympy.sign(residual).is_number):
            return sympy.sign(residual)
        if (factors := self._spellings.shared(residual)) and factors != [residual]:
            return sympy.Mul(*(self._side(each, when, jumps, literal) for each in factors))
        terms, level = sympy.sift(sympy.Add.make_args(residual), self.form.moves, binary=True)
        slope, term = terms[0].as_coeff_Mul()
        is_log = len(terms) == 1 and isinstance(term, sympy.log)
        # The same surface, by a residual that has a value at a pole, or at the edge of the branch.
        finite, signed = without_poles(residual)
        ends = {term} if is_log else find(residual, is_open_pole)
        if is_log:
            finite, signed = slope * (term.args[0] - sympy.exp(-sympy.Add(*level) / slope)), []
        if finite != residual and (
            not jumps
            or self._spellings.shared(finite)
            or canonical(self.surfaces.plain(finite))[0] in self.surfaces.all
            or any(self._keeps_sign(x.args[0]) for x in ends)
        ):
            signs = (sympy.sign(2 * self._side(each, when, True, True) + 1) for each in signed)
            return sympy.Mul(self._side(finite, when, jumps, literal), *signs)
        for factor in sympy.Mul.make_args(residual):  # the zero of a power has no slope to go by
            base, power = factor.as_base_exp()
            if isinstance(base, Clip) and power.is_positive:
                side = self._side(base.args[0], when, jumps, literal)
                return side * (side + 1) / 2 * self._side(residual / factor, when, jumps, literal)
            if power.is_Integer and power > 1 and self.form.moves(base):
                side = self._side(base, when, jumps, literal)
                return side**power * self._side(residual / factor, when, jumps, literal)
        residual = self.surfaces.plain(residual)
        key, sign = canonical(residual)
        if surface := self.surfaces.all.get(key):
            facts = set(sympy.And.make_args(when))
            for k in (-1, 0, 1):
                if facts.issuperset(sympy.And.make_args(_is(surface.selector, k))):
                    surface.use(when)  # so far, it may have mattered only in another branch
                    return sympy.Integer(sign * k)
        when, literal = self._in_use(when, residual), literal or self._literal
        return self.surfaces.side(residual, when, self._serving, jumps, literal)

    def _angle(self, y: sympy.Expr, x: sympy.Expr, when: Boolean) -> sympy.Expr:
        """On the left, where it jumps, an angle is half a turn from one that does not."""
        left = _angle_on_right(-y, -x) + self._choose(y, sympy.pi, -sympy.pi, when, True)
        return self._choose(x, _angle_on_right(y, x), left, when, False)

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
        u = self.surfaces.plain(u)
        (whole,), rule, relevant = self._centre(u, 1, self._in_use(when, u))
        rule.urgent = relevant & ((Side(u - whole - REACH) > 0) | (Side(u - whole + REACH) < 0))
        rule.jump = {whole: sympy.floor(u + sympy.S.Half)}
        # A square has no terms to size its rounding by at 0, so an error could pass for a crossing.
        below = sympy.Max(whole - 1, 0, evaluate=False) if u.is_nonnegative else whole - 1
        return self._choose(u - whole, whole, below, when, True)

    def _table(self, held: Held, u: sympy.Expr, when: Boolean) -> sympy.Expr:
        """Likewise, at the nearest knot."""
        if not self.form.moves(u):
            return Call(held, u)
        u = self.surfaces.plain(u)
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


def _angle_on_right(y: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    """Of a point to the right of the origin. It stays 0 just after one has left along the axis."""
    angle = sympy.atan2(y, x)
    return angle - sympy.pi * Step(angle - (sympy.pi - 1e-15))


def _needs_context(condition: Boolean) -> bool:
    return condition.has(sympy.Eq, sympy.Ne, *KINKS) or bool(condition.find(is_partial))


def _is(cell: ModelSymbol, side: int) -> Boolean:
    """In inequalities, which `Surfaces.blended_in` can weaken."""
    return (cell > 0 if side > 0 else cell < 0) if side else (cell <= 0) & (cell >= 0)


class _Knots:
    """For the knot nearest to x: where it is, how far it serves, and the line on each side."""

    def __init__(self, table: Table) -> None:
        xs, ys, gaps = table.xs, table.ys, np.diff(table.xs)
        slopes = np.concatenate([[0.0], np.diff(ys) / gaps, [0.0]])
        reach = float(REACH) * gaps
        low, high = np.append(-1e100, xs[1:] - reach), np.append(xs[:-1] + reach, 1e100)
        self.middles = xs[:-1] + gaps / 2
        self.columns = [xs, low, high, np.append(ys[0], ys[:-1]), ys, slopes[:-1], slopes[1:]]

    def column(self, k: int) -> Callable[[float], float]:
        return functools.partial(self._value, k)

    def _value(self, k: int, x: float) -> float:
        return self.columns[k][self.middles.searchsorted(x)]


def _is_rough(part: sympy.Basic) -> bool:
    return isinstance(part, (*ROUGH, Nudged)) or is_root(part)

"""The surfaces at which formulas switch, and the cells and rules that follow them.

Each surface g = 0 has a selector: the sign of g, or 0 while the state rests or slides on it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import sympy

from ...model.symbols import ModelSymbol
from ...model.sympy_internals import Boolean
from ..form.conditions import canonical, comparisons, in_normal_form
from ..form.form import Form, Rule
from ..form.leaves import GuardOf, Leapt, NextLevel, Side
from ..form.parts import find, symbols_in, varying
from ..form.primitives import Tidy
from .shapes import is_partial
from .spellings import as_level, residuals_in

FEWEST_RUNGS = 4
"""So many levels of one value share a surface. For fewer, moving it costs more than it saves."""
REACH = sympy.Rational(3, 4)
"""A shared surface moves on at this share of the way to the next level, well away from both."""


@dataclass(eq=False)
class Surface:
    residual: sympy.Expr
    selector: ModelSymbol
    rule: Rule
    """Keeps the selector right."""
    uses: list[Boolean] = field(default_factory=list)
    relevant: Boolean = sympy.false
    """When any formula depends on it: in one of its `uses`, once they are all known."""
    jumps: bool = False
    """Whether a formula may be discontinuous across it, and not merely kinked."""
    may_blend: bool = True
    """Whether every formula is known on both of its sides at once."""
    is_apart: Boolean = sympy.true
    """When it does not coincide with another, which it would then leave its work to."""
    shape: sympy.Expr = field(init=False)
    """Its residual without its level. Of surfaces of one shape, only one can hold the state."""
    literal: ModelSymbol = field(init=False)
    """Stands for the selector where sliding must not average its two sides."""

    def __post_init__(self) -> None:
        self.literal = self.stand_in("as written")

    def use(self, when: Boolean, *twins: ModelSymbol) -> None:
        """Its own selector cannot tell whether it matters, nor can one that copies it."""
        parts = sympy.And.make_args(when)
        self.uses.append(sympy.And(*(x for x in parts if not x.has(self.selector, *twins))))

    def stand_in(self, purpose: str) -> ModelSymbol:
        """A symbol of its own, which is no cell and must be replaced in the end."""
        return ModelSymbol(f"{self.selector.name} {purpose}", self.selector.owner, "internal")

    def taking(self, side: int | sympy.Expr) -> dict[ModelSymbol, sympy.Expr]:
        return dict.fromkeys((self.selector, self.literal), sympy.S(side))


@dataclass
class _Ladder:
    """Many levels of one value. They share a surface, which lies at the nearest: the knot."""

    knot: ModelSymbol
    rule: Rule
    levels: dict[object, sympy.Expr] = field(default_factory=dict)


class Surfaces:
    def __init__(self, form: Form) -> None:
        self.form = form
        self.all: dict[sympy.Expr, Surface] = {}
        """Inner ones come before those whose residuals read them."""
        self.first: list[Rule] = []
        """Rules that follow a jump of a level. They go before any that reads a selector."""
        self._by_cell: dict[sympy.Basic, Surface] = {}
        levels = defaultdict(set)
        for residual in residuals_in(sympy.Tuple(*form.rates.values())):
            if rung := self._as_rung(residual):
                levels[rung[0]].add(rung[1])
        self._laddered = {value for value, found in levels.items() if len(found) >= FEWEST_RUNGS}
        self._ladders: dict[sympy.Expr, _Ladder] = {}

    def read_by(self, formula: sympy.Basic, literally: bool = False) -> list[Surface]:
        """Through their selectors, and if `literally` through their literals as well."""
        cells = symbols_in(formula)
        found = {self._by_cell[cell] for cell in self._by_cell.keys() & cells}
        listed = sorted(found, key=lambda each: each.selector.name)
        return [each for each in listed if literally or each.selector in cells]

    def plain(self, formula: sympy.Basic) -> sympy.Basic:
        """With selectors for literals."""
        read = self.read_by(formula, literally=True)
        return formula.xreplace({each.literal: each.selector for each in read})

    def blended_in(self, when: Boolean, edges: list[Surface]) -> Boolean:
        """Where a branch that holds `when` is in use, if sliding may blend it in.

        On `edges` it may have no value.
        """
        when = in_normal_form(when)
        strict = [each for each in comparisons(when) if {*self.read_by(each)} - {*edges}]
        return when.xreplace({each: getattr(each, "weak", each) for each in strict})

    def side(
        self, residual: sympy.Expr, when: Boolean, serving: Rule, jumps: bool, literal: bool
    ) -> sympy.Expr:
        """The sign of `residual`, for use `when`. A new surface's rules are like `serving`."""
        key, sign = canonical(residual)
        ladder, level = None, sympy.S.Zero
        if self._laddered and (rung := self._as_rung(residual)) and rung[0] in self._laddered:
            value, level, sign = rung
            if value not in self._ladders:
                self._ladders[value] = _Ladder(self.form.cell(), serving.copy())
                self.form.rules.append(self._ladders[value].rule)
            ladder = self._ladders[value]
            level = ladder.levels.setdefault(_rounded(level), _tidied(level))
            key = value - ladder.knot
        if key not in self.all:
            surface = Surface(key if ladder else sign * residual, self.form.cell(), serving.copy())
            self.all[key] = self._by_cell[surface.selector] = surface
            self._by_cell[surface.literal] = surface
            self.form.rules.append(surface.rule)
            if not ladder:
                self.form.selectors[surface.selector] = (-1, 0, 1)
        surface = self.all[key]
        surface.use(when)
        surface.jumps |= jumps
        cell = surface.literal if literal else surface.selector
        return sign * (sympy.sign(2 * sympy.sign(ladder.knot - level) + cell) if ladder else cell)

    def _as_rung(self, residual: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr, int] | None:
        """As `as_level`, unless the level follows a switch or may lose its value in a jump."""
        if not self.form.moves(residual):
            return None
        value, level, sign = as_level(self.form, residual)
        roles = {getattr(each, "role", "") for each in varying(level)}
        is_unsure = "internal" in roles or (roles and find(level, _is_branch_or_partial))
        return None if is_unsure else (value, level, sign)

    def finish(self) -> None:
        """Complete the rules, now that it is known when each surface matters."""
        for surface in self.all.values():
            surface.relevant = sympy.Or(*surface.uses)
        for value, ladder in self._ladders.items():
            self._finish_ladder(value, ladder, self.all[value - ladder.knot])
        # A kink that brings a jump into use is followed by a change of value.
        gates = symbols_in(sympy.Tuple(*(x.relevant for x in self.all.values() if x.jumps)))
        for surface in self.all.values():
            surface.shape, level, _ = as_level(self.form, surface.residual)
            if self.read_by(level, literally=True):
                surface.shape = canonical(surface.residual.as_coeff_Add()[1])[0]
            side = Side(surface.residual)
            surface.rule.urgent = surface.relevant & sympy.Ne(
                surface.selector, side, evaluate=False
            )
            surface.rule.jump = {surface.selector: side}
            surface.rule.is_kink = not (surface.jumps or surface.selector in gates)

    def _finish_ladder(self, value: sympy.Expr, ladder: _Ladder, surface: Surface) -> None:
        knot, levels = ladder.knot, [*ladder.levels.values()]
        low, high = self.form.cell(), self.form.cell(-1)  # an empty range, which the start sets

        def beyond(x: sympy.Expr, way: int) -> sympy.Expr:
            return way * NextLevel(way * x, *(way * level for level in levels))

        up = beyond(value, 1)
        down = beyond(up, -1)
        nearest = sympy.Piecewise((up, up + down < 2 * value), (down, True))
        ladder.rule.urgent = surface.relevant & ((Side(value - high) > 0) | (Side(value - low) < 0))
        ladder.rule.jump = {knot: nearest} | {
            cell: (1 - REACH) * nearest + REACH * beyond(nearest, way)
            for cell, way in ((low, -1), (high, 1))
        }
        if seen := {self.form.cell(): level for level in levels if varying(level)}:
            moved = ladder.rule.internal(jump=ladder.rule.jump | seen, is_kink=True)
            moved.condition = sympy.Or(*(sympy.Ne(*each, evaluate=False) for each in seen.items()))
            self.first.append(moved)
        # By name, so that a derivative by a parameter sees the surface move.
        named = [(level, sympy.Eq(knot, level)) for level in levels if not level.is_number]
        surface.residual = value - sympy.Piecewise(*named, (knot, True))

    def settle_leaps_first(self) -> None:
        """After a jump, a branch may have no value until its selector has been put right.

        The motion on any boundary reads the whole flow. So where a branch can fail, rules that read
        no motion go first, from the inside out. So do those inside a branch or on the rungs of a
        ladder, whose own rule could otherwise go back and forth on a stale one's motion.
        """
        formulas = [*self.form.rates.values(), *(rule.urgent for rule in self.form.rules)]
        parts = find(sympy.Tuple(*formulas), _is_branch_or_partial)
        risky = {each for part in parts if find(part, is_partial) for each in self.read_by(part)}
        knots = {ladder.knot for ladder in self._ladders.values()}
        outer = knots | self._by_cell.keys()
        risky.update(x for x in self.all.values() if outer & symbols_in(x.relevant))
        seen: set[Surface] = set()
        leaps: list[Rule] = []

        def add(surface: Surface) -> None:
            """After those that it reads, which may be younger if two formulas share it."""
            if surface in seen:
                return
            seen.add(surface)
            for other in self.read_by(sympy.Tuple(surface.residual, surface.relevant)):
                add(other)
            side = Leapt(GuardOf(surface.residual), surface.residual, surface.selector)
            leap = surface.rule.internal(jump={surface.selector: side}, is_kink=True)
            leap.urgent = surface.relevant
            leap.condition = sympy.Ne(surface.selector, side, evaluate=False)
            leaps.append(leap)

        for surface in filter(risky.__contains__, self.all.values()):
            add(surface)
        self.form.rules[:0] = self.first + leaps


def _rounded(level: sympy.Expr) -> object:
    """Two levels that only rounding tells apart would leave no room between them."""
    return f"{float(level):.14e}" if level.is_number else level


def _tidied(level: sympy.Expr) -> sympy.Expr:
    """Likewise for parameters, of which 0.1 + 0.2 is to be level with 0.3."""
    size = sympy.Add(*(sympy.Abs(x, evaluate=False) for x in sympy.Add.make_args(level)))
    return level if level.is_number or level.is_Atom else Tidy(level, size)


def _is_branch_or_partial(part: sympy.Basic) -> bool:
    return part.is_Piecewise or is_partial(part)

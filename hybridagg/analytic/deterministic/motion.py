"""How the state is moving at one moment: the rates that hold, and the side of each boundary."""

from __future__ import annotations

import itertools
from functools import lru_cache

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from .solutions import Rates
from .switches import Branches, has_switch
from .values import Ledger, State, derive, symbols_of

Sides = dict[sympy.Expr, int]


@lru_cache(20_000)
def slope(expr: sympy.Expr, rates: Rates) -> sympy.Expr:
    """The derivative along the flow."""
    return expr.diff(t) + sympy.Add(*(expr.diff(x) * rate for x, rate in rates))


@lru_cache(1000)
def _upstream(rates: Rates) -> dict[sympy.Symbol, set[sympy.Symbol]]:
    """For each state, all that its future depends on."""
    reads = {x: {x, *symbols_of(rate)} for x, rate in rates}
    for _ in rates:
        reads = {x: own.union(*(reads.get(y, ()) for y in own)) for x, own in reads.items()}
    return reads


def _chosen_side(expr: sympy.Expr, sides: Sides) -> int | None:
    """Of a residual that is a multiple of one whose side has been chosen."""
    for surface, chosen in sides.items():
        if (ratio := sympy.cancel(expr / surface)).is_number:
            return chosen if ratio > 0 else -chosen
    return None


class Undecided(Exception):
    """The state is on a switching surface of the flow, whose residual is the argument."""


class LocalMotion:
    """It is made anew after every change of the state."""

    def __init__(self, declared: Rates, state: State, ledger: Ledger) -> None:
        self.state, self.ledger = state, ledger
        self.moving = {t, *(x for x, _ in declared)}
        self.watched: dict[sympy.Expr, None] = {}
        """The residuals whose sides were asked for: nothing changes until one is zero."""
        self._signs: Sides = {}
        self._sides: Sides = {}
        self.sliding: tuple[sympy.Expr, sympy.Expr] | None = None
        """The surface, and the share of its upper side."""
        self.rates = declared
        if any(has_switch(rate) for _, rate in declared):
            self.rates = self._choose(declared)
        self.switches = set(self.watched)
        """Those of the watched residuals that only choose the rates."""

    @property
    def branches(self) -> Branches:
        return Branches(self.state, self.ledger, self.side)

    def blended(self, expr: sympy.Expr) -> sympy.Expr:
        """The branch that holds or, while sliding, the mixture of the two sides."""
        if self.sliding is None or not has_switch(expr):
            return self.branches.smooth(expr)
        surface, share = self.sliding

        def on(side: int) -> sympy.Expr:
            def side_of(residual: sympy.Expr) -> int:
                chosen = _chosen_side(residual, {surface: side})
                return self.side(residual) if chosen is None else chosen

            return Branches(self.state, self.ledger, side_of).smooth(expr)

        return sympy.cancel(share * on(1) + (1 - share) * on(-1))

    def moves(self, expr: sympy.Expr) -> bool:
        return not self.moving.isdisjoint(symbols_of(expr))

    def sign(self, expr: sympy.Expr) -> int:
        if expr not in self._signs:
            self._signs[expr] = self.ledger.sign(derive(expr, self.state))
        return self._signs[expr]

    def side(self, expr: sympy.Expr, watch: bool = True) -> int:
        """The sign just after now. It is 0 only at rest on the boundary."""
        sign = self.sign(expr)
        if not self.moves(expr):
            return sign
        if expr not in self._sides:
            self._sides[expr] = sign or self._departure(expr, self.rates)
        if watch and self._sides[expr]:
            self.watched[expr] = None
        return self._sides[expr]

    def _departure(self, expr: sympy.Expr, rates: Rates) -> int:
        """The sign of the first derivative that is not zero."""
        if sign := self.sign(slope(expr, rates)):
            return sign
        # A state at rest is left out: the derivatives would have an empty tank fill again.
        active = {t, *(x for x, rate in rates if not self.ledger.is_zero(derive(rate, self.state)))}
        rates = tuple((x, rate) for x, rate in rates if _upstream(rates)[x] & active)
        for _ in range(len(rates) + 12):
            expr = slope(expr, rates)
            if expr.is_zero or (sign := self.sign(expr)):
                break
        return sign

    def _choose(self, declared: Rates) -> Rates:
        """On switching surfaces, take sides that the rates of those sides bear out.

        Where several would do, the rates on the surfaces themselves decide.
        """
        surfaces: list[sympy.Expr] = []
        while True:
            try:
                written = self._rates_on(declared, dict.fromkeys(surfaces, 0))
                ways = [self._departure(x, written) or 1 for x in surfaces]
                for choice in itertools.product(*((0, way, -way) for way in ways)):
                    sides = dict(zip(surfaces, choice, strict=True))
                    rates = self._rates_on(declared, sides)
                    if all(self._departure(x, rates) == side for x, side in sides.items()):
                        self.watched |= {x: None for x, side in sides.items() if side}
                        return rates
                return self._slide(declared, surfaces)
            except Undecided as undecided:
                surfaces.append(undecided.args[0])

    def _rates_on(self, declared: Rates, sides: Sides) -> Rates:
        def side(expr: sympy.Expr) -> int:
            sign = self.sign(expr)
            if not self.moves(expr):
                return sign
            if sign:
                self.watched[expr] = None
                return sign
            if (chosen := _chosen_side(expr, sides)) is None:
                raise Undecided(expr)
            return chosen

        branches = Branches(self.state, self.ledger, side)
        return tuple((x, branches.smooth(rate)) for x, rate in declared)

    def _slide(self, declared: Rates, surfaces: list[sympy.Expr]) -> Rates:
        """Filippov's mixture of the two flows, which keeps the state on one surface."""
        for surface in surfaces:
            others = [x for x in surfaces if x is not surface]
            for choice in itertools.product((0, 1, -1), repeat=len(others)):
                sides = dict(zip(others, choice, strict=True))
                above, below = (self._rates_on(declared, sides | {surface: k}) for k in (1, -1))
                if self._departure(surface, above) > 0 or self._departure(surface, below) < 0:
                    continue
                down, up = slope(surface, above), slope(surface, below)
                if (up - down).is_zero:
                    continue
                rates = tuple(
                    (x, sympy.cancel((up * a - down * b) / (up - down)))
                    for (x, a), (_, b) in zip(above, below, strict=True)
                )
                if all(self._departure(x, rates) == side for x, side in sides.items()):
                    ends = [x for x in (up, down, *others) if self.moves(x)]
                    self.watched |= {
                        x: None for x in ends if self.sign(x) or self._departure(x, rates)
                    }
                    self.sliding = surface, up / (up - down)
                    return rates
        raise NotSolvable("the state slides along several switching surfaces at once.")

"""How the state is moving at one moment: the rates that hold, and the side of each boundary."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache, partial

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from .exponentials import NIL
from .solutions import Rates
from .switches import Branches, has_switch
from .values import Ledger, State, Value, derive, symbols_of

Sides = dict[sympy.Expr, int]
HAIR = sympy.Rational(1, 10**24)
"""A time in which no sign turns twice."""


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


@lru_cache(20_000)
def _ratio(expr: sympy.Expr, surface: sympy.Expr) -> sympy.Expr:
    return sympy.cancel(expr / surface)


def _chosen_side(expr: sympy.Expr, sides: Sides) -> int | None:
    """Of a residual that is a multiple of one whose side has been chosen."""
    for surface, chosen in sides.items():
        if (ratio := _ratio(expr, surface)).is_number:
            return chosen if ratio > 0 else -chosen
    return None


def _mixed(corners: Iterable[sympy.Expr], shares: Iterable[sympy.Expr]) -> sympy.Expr:
    """Filippov's mixture of what holds for each choice of sides, in the order of `product`."""
    weights = map(math.prod, itertools.product(*((x, 1 - x) for x in shares)))
    return sympy.cancel(sympy.Add(*(x * y for x, y in zip(weights, corners, strict=True))))


@lru_cache(5000)
def _held_on(
    surfaces: tuple[sympy.Expr, ...], corners: tuple[Rates, ...]
) -> tuple[Rates, list[sympy.Expr], list[sympy.Expr]] | None:
    """The mixture that keeps the state on these surfaces, if there is one, by elimination.

    Also the share of each upper side, and how hard each surface's two sides push toward it.
    """

    def rates(shares: Sequence[sympy.Expr]) -> Rates:
        rows = zip(*corners, strict=True)
        return tuple((row[0][0], _mixed((rate for _, rate in row), shares)) for row in rows)

    if not surfaces:
        return corners[0], [], []
    unknowns = [sympy.Dummy() for _ in surfaces]
    shares, pushes = sympy.Tuple(*unknowns), sympy.Tuple()
    for surface, unknown in zip(surfaces, unknowns, strict=True):
        speed = _mixed((slope(surface, each) for each in corners), shares)
        push = sympy.cancel(-speed.diff(unknown))
        if push == 0 or push.has(unknown):
            return None
        solved = {unknown: sympy.cancel(speed / push + unknown)}
        shares, pushes = shares.xreplace(solved), sympy.Tuple(*pushes, push).xreplace(solved)
    return rates(shares), [*map(sympy.cancel, shares)], [*map(sympy.cancel, pushes)]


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
        self.sliding: dict[sympy.Expr, sympy.Expr] = {}
        """The surfaces that hold the state, each with the share of its upper side."""
        self.rates = declared
        if any(has_switch(rate) for _, rate in declared):
            self.rates = self._choose(declared)
        self.switches = set(self.watched)
        """Those of the watched residuals that only choose the rates."""

    @property
    def branches(self) -> Branches:
        return Branches(self.state, self.ledger, self.side)

    def blended(self, expr: sympy.Expr) -> sympy.Expr:
        """The branch that holds or, while sliding, the mixture of the sides."""
        if not (self.sliding and has_switch(expr)):
            return self.branches.smooth(expr)

        def side(sides: Sides, residual: sympy.Expr) -> int:
            return _chosen_side(residual, sides) or self.side(residual)

        corners = []
        for choice in itertools.product((1, -1), repeat=len(self.sliding)):
            sides = dict(zip(self.sliding, choice, strict=True))
            corners.append(Branches(self.state, self.ledger, partial(side, sides)).smooth(expr))
        return _mixed(corners, self.sliding.values())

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
        try:
            return self._first_derivative(expr, rates)
        except NotSolvable:  # a fractional power of 0 has only so many derivatives
            return self._slope_just_after(expr, rates)

    def _slope_just_after(self, expr: sympy.Expr, rates: Rates) -> int:
        """Its sign after a few steps of Euler's method, in which each state can stir the next."""
        state, hair = self.state, Value.of(HAIR)
        for _ in range(len(rates) + 1):
            moves = {x: hair * derive(rate, state) for x, rate in rates} | {t: hair}
            state = state | {x: state[x] + move for x, move in moves.items()}
        return self.ledger.sign(derive(slope(expr, rates), state))

    def _first_derivative(self, expr: sympy.Expr, rates: Rates) -> int:
        """The sign of the first that is not zero."""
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

        Where several would do, the rates on the surfaces themselves decide. Where none would, the
        state slides, on as few surfaces as can be. None stands for such a side.
        """
        surfaces: list[sympy.Expr] = []

        @cache
        def rates_on(choice: tuple[int, ...]) -> Rates:
            return self._rates_on(declared, dict(zip(surfaces, choice, strict=True)))

        while True:
            try:
                written = rates_on((0,) * len(surfaces))
                ways = [self._departure(x, written) or 1 for x in surfaces]
                choices = itertools.product(*((0, way, -way, None) for way in ways))
                for choice in sorted(choices, key=lambda each: each.count(None)):
                    if rates := self._borne_out(dict(zip(surfaces, choice, strict=True)), rates_on):
                        return rates
                return self._at_corner(surfaces, rates_on)
            except Undecided as undecided:
                surfaces.append(undecided.args[0])

    def _borne_out(
        self, sides: dict[sympy.Expr, int | None], rates_on: Callable[[tuple[int, ...]], Rates]
    ) -> Rates | None:
        """The rates for these sides, if the state does move so under them."""
        held = tuple(x for x, side in sides.items() if side is None)
        corners = itertools.product(*((1, -1) if x is None else (x,) for x in sides.values()))
        if (found := _held_on(held, tuple(map(rates_on, corners)))) is None:
            return None
        rates, shares, pushes = found
        sliding, ends = dict(zip(held, shares, strict=True)), []
        for bound in (*pushes, *shares, *(1 - x for x in shares)):
            top, bottom = bound.as_numer_denom()
            way = self.sign(bottom) and (self.sign(top) or self._departure(top, rates))
            if not self.sign(bottom) or way * self.sign(bottom) < (bound in pushes):
                return None
            ends += [top] if way and self.moves(top) else []
        for x, side in sides.items():
            if side is None:
                continue
            if (way := self._departure(x, rates)) == side:
                ends += [x] if side else []
            elif held and not way:  # the others hold this one too, while it pushes all that it can
                sliding[x] = sympy.S(int(side > 0))
            else:
                return None
        self.sliding, self.watched = sliding, self.watched | dict.fromkeys(ends)
        return rates

    def _at_corner(
        self, surfaces: list[sympy.Expr], rates_on: Callable[[tuple[int, ...]], Rates]
    ) -> Rates:
        """No way leads off these levels, so their states rest until a sign that said so turns."""
        levels = [self.moving.intersection(symbols_of(x)) for x in surfaces]
        resting = set().union(*levels)
        corners = map(rates_on, itertools.product((1, -1), repeat=len(surfaces)))
        found = {tuple((x, NIL if x in resting else y) for x, y in each) for each in corners}
        if len(found) > 1 or t in resting or any(len(each) > 1 for each in levels):
            listed = " and ".join(f"{x} = 0" for x in surfaces)
            raise NotSolvable(f"no one mixture of the flows keeps the state on {listed}.")
        (self.rates,) = found
        for expr in list(self._signs):
            self.side(expr)
        return self.rates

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

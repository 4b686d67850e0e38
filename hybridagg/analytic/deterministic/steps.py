"""A segment whose flow is integrated: one step, which ends early at a zero of a residual."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from typing import cast

import numpy as np
import sympy
from numpy.polynomial import chebyshev

from ...errors import NotSolvable
from ...model.symbols import t
from ..forms import is_whole_power
from .arithmetic import Number, mp
from .collocation import (
    CONTEXT,
    DEGREE,
    Decimals,
    Known,
    collocate,
    evaluate,
    tables,
    to_decimal,
    to_number,
)
from .members import ExactInstance
from .motion import LocalMotion
from .pulses import hides_pulse, inner_parts, zeros_of
from .segments import Segment
from .values import State, Value, derive

FLOOR, DRY = Decimal("1e-6"), Decimal("1e-24")
"""Shares of its peak: below one a state keeps fewer digits, and below the other it has run dry."""
HAIR = Decimal("1e-46")
"""A step goes this far beyond a zero, in case no cancellation shows it to be one."""
TIE = Decimal("1e-43")
"""A residual that a step has cut to this share is zero, as the step happens to end there."""
BLUR = Decimal("1e-18")
"""A formula's noise is what it changes by when the states are off by about this share."""


@dataclass
class Pace:
    """What a unit's steps learn from each other. `longest` holds for all but polynomials."""

    length: Decimal
    longest: Decimal
    digits: int
    """Of each state, over a step."""
    peaks: dict[sympy.Expr, Decimal] = field(default_factory=dict)

    def peak(self, expr: sympy.Expr, values: Decimals) -> Decimal:
        self.peaks[expr] = max(self.peaks.get(expr, Decimal(0)), np.max(abs(values)))
        return self.peaks[expr]


class Step(Segment):
    def __init__(self, motion: LocalMotion, modes: dict[ExactInstance, int], pace: Pace) -> None:
        super().__init__(motion, modes)
        self.pace, self.rates = pace, dict(motion.rates)
        self.series: dict[sympy.Expr, Decimals] = {}
        """Of each state that moves and each formula: its change since the start."""
        self.guards = motion.watched.keys() - motion.switches
        self.first: Known = {x: to_decimal(value.number) for x, value in self.state.items()}

    def find_length(self, horizon: Value | None) -> None:
        """Beyond `horizon` its formulas do not hold."""
        pace, measured = self.pace, [*self.measured.values(), *self.squared.values()]
        formulas = [*self.motion.watched, *filter(self.motion.moves, measured)]
        longest = pace.length
        if not (formulas or self.rates):
            return
        whole = sympy.Tuple(*formulas, *self.rates.values())
        powers = [x for x in whole.atoms(sympy.Pow) if not is_whole_power(x)]
        self.inner = [x for x in inner_parts(whole) if self.motion.moves(x)]
        self.width = (
            min(pace.length, pace.longest) if powers or whole.atoms(sympy.Function) else pace.length
        )
        room = to_decimal((horizon - self.start).number) if horizon else Decimal("inf")
        self.width = min(self.width, room)
        with localcontext(CONTEXT):
            while (excess := self._try(formulas)) > 1 or (end := self._first_zero()) is None:
                self.width *= Decimal(
                    min(0.7 * excess ** (-1 / DEGREE), 0.7) if 1 < excess < math.inf else 0.2
                )
                if self.width < pace.longest * Decimal("1e-38"):
                    raise NotSolvable(f"the flow is singular at t = {float(self.first[t]):.12g}.")
            pace.length = self.width * Decimal(min(0.85 * (excess + 1e-20) ** (-1 / DEGREE), 5))
            pace.length = max(pace.length, longest) if self.width == room else pace.length
            self.length = Value(to_number(end * self.width))
            last = self._point(end)
            for x in powers:
                if x.exp.is_number and 0 < x.exp < 1 and self.motion.moves(x):
                    level = abs(evaluate(x.base, last))
                    peak = pace.peak(x.base, np.array([level, evaluate(x.base, self._point(0))]))
                    self.reached += [x.base] * (level < DRY * peak)
        self.reached += self.motion.sliding

    def _try(self, formulas: list[sympy.Expr]) -> float:
        """Take a step of the present width. Gives its error, as a multiple of what is allowed."""
        (nodes, series, _), rates, pace = tables(), self.motion.rates, self.pace
        floors = np.array([FLOOR * pace.peaks.get(x, 0) for x in self.rates])
        moves = collocate(rates, self.first, self.width, floors) if rates else ()
        if moves is None:
            return math.inf
        self.series = {
            x: series @ row for x, row in zip(self.rates, moves, strict=True) if row.any()
        }
        values = {x: self.first[x] + row for x, row in zip(self.rates, moves, strict=True)}
        errors = [
            (c, (abs(values[x]).max() + FLOOR * pace.peak(x, values[x])) / 10**pace.digits)
            for x, c in self.series.items()
        ]
        fixed = self.first | {t: self.first[t] + self.width * nodes}
        known, blurred = (
            fixed | values,
            fixed | {x: y * (1 + BLUR * (k + 1) ** 2) for k, (x, y) in enumerate(values.items())},
        )
        self.faint = set()
        for expr in formulas:
            found = evaluate(expr, known)
            size, noise = abs(found).max(), abs(evaluate(expr, blurred) - found).max()
            if expr in self.guards:  # an event hangs on its sign, so it is followed much further
                noise *= BLUR
                if size < noise:
                    raise NotSolvable(
                        f"by t = {float(self.first[t]):g}, {expr} is too near to zero to tell."
                    )
            self.faint |= {expr} if size < noise else set()
            self.series.setdefault(expr, series @ (found - found[0]))
            errors.append((self.series[expr], size / 10**14 + noise))
        shares = [
            float(tail and tail / allowed) for c, allowed in errors for tail in [abs(c[-2:]).sum()]
        ]
        excess = float(np.nan_to_num(shares, nan=math.inf, posinf=math.inf).max(initial=0))
        watched = [*formulas, *self.rates.values()]
        if excess <= 1 and hides_pulse(watched, self.inner, known, self._point):
            return math.inf
        return excess

    def _point(self, share: Decimal | int) -> Known:
        """The state after that share of the width."""
        moved = {
            x: self.first[x] + chebyshev.chebval(2 * share - 1, self.series[x])
            for x in self.rates
            if x in self.series and share
        }
        return self.first | moved | {t: self.first[t] + share * self.width}

    def _turns(self, expr: sympy.Expr) -> list[Decimal]:
        """Shares of the width between which a formula is monotone."""
        return zeros_of(chebyshev.chebder(self.series.get(expr, np.zeros(1))))

    def _first_zero(self) -> Decimal | None:
        """The share of the width at which the step ends. None if that is too soon to resolve."""
        end, self.reached = Decimal(1), []
        for expr in (x for x in self.motion.watched if x not in self.faint):
            first, reach = evaluate(expr, dict(self.first)), 2 * abs(self.series[expr]).sum()
            if abs(first) > reach or not reach:
                continue
            scale, low = (
                reach * self.motion.side(expr),
                Decimal(0) if self.motion.sign(expr) else None,
            )

            def height(share: Decimal, expr: sympy.Expr = expr, scale: Decimal = scale) -> Decimal:
                return evaluate(expr, self._point(share)) / scale

            for high in [*(x for x in self._turns(expr) if x < end), end]:
                if (there := height(high)) > BLUR:
                    low = high
                elif high == end and abs(there) < TIE:
                    self.reached.append(expr)
                elif there < (0 if high == end else -BLUR):  # in between, it only touches
                    if low is None:
                        return None
                    zero = mp.findroot(
                        lambda x: to_number(height(to_decimal(x))),
                        (to_number(low), to_number(high)),
                        "anderson",
                        tol=1e-54,
                        verify=False,
                        maxsteps=200,
                    )
                    end, self.reached = min(to_decimal(zero) * (1 + HAIR), end), [expr]
                    break
        return end if end > 1e-8 else None

    def after(self, elapsed: Value, time: Value) -> State:
        """It is put on the surfaces that it slides on, and at the end on those that it reached."""
        state = self.state | {t: time}
        if self.length is None:
            return state
        with localcontext(CONTEXT):
            point = self._point(to_decimal(elapsed.number) / self.width)
        state |= {x: Value(to_number(point[x])) for x in self.rates if x in self.series}
        surfaces = self.reached if elapsed is self.length else self.motion.sliding
        holds: dict[sympy.Symbol, sympy.Expr] = {}
        # Newton's method, in the state that matters most and that no other surface has moved.
        for expr in [*surfaces] * 3:
            slopes = {x: derive(expr.diff(x), state) for x in self.rates if expr.has(x)}
            ranks = {
                x: (holds.get(x, expr) == expr, abs(float(slope.number)))
                for x, slope in slopes.items()
                if slope.number
            }
            if ranks:
                x = max(ranks, key=ranks.__getitem__)
                holds[x], moved = expr, state[x] - derive(expr, state) / slopes[x]
                state |= {x: moved} if (moved - state[x]).number else {}
        return state

    def confirm(self, state: State, elapsed: Value) -> None:
        """The step itself has refused what comes too near to a boundary."""

    def integral(self, expr: sympy.Expr, length: Value) -> Value:
        """Of a measured formula, over the first `length` of the step."""
        total = derive(expr, self.state) * length
        if expr not in self.series:
            return total
        with localcontext(CONTEXT):
            area = chebyshev.chebint(self.series[expr] * self.width / 2, lbnd=-1)
            end = 2 * to_decimal(length.number) / self.width - 1
            return total + Value(to_number(cast(Decimal, chebyshev.chebval(end, area))))

    def recall(self, key: sympy.Symbol, order: int, time: Value) -> Number:
        """A derivative of a measured formula."""
        expr = self.measured[key]
        with localcontext(CONTEXT):
            found = Decimal(0) if order else evaluate(expr, dict(self.first))
            if expr in self.series:
                place = 2 * to_decimal((time - self.start).number) / self.width - 1
                slope = chebyshev.chebder(self.series[expr], order, 2 / self.width)
                found += chebyshev.chebval(place, slope)
                found *= abs(found) > 100 * HAIR * abs(slope).sum()
        return to_number(found)

    def turning_values(self, expr: sympy.Expr, length: Value) -> list[Value]:
        with localcontext(CONTEXT):
            turns = [Value(to_number(x * self.width)) for x in self._turns(expr)]
        times = [x for x in turns if (x - length).number < 0]
        states = [self.state, *(self.after(x, self.start + x) for x in [*times, length])]
        return [derive(expr, state) for state in states]

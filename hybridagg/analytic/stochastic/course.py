"""The course of a mean in time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from ..deadline import within
from .balance import float_generator, summed
from .chain import Chain
from .laws import Observable
from .moments import Generator, Moment, Row
from .odes import NoClosedResponse, response

MOST_SYMBOLIC = 16

_serials = itertools.count(1)


class Course:
    def __init__(self, chain: Chain, deadline: float) -> None:
        self.chain, self.instants, self._deadline = chain, chain.instants, deadline
        self._laws: dict[float, Mapping[int, float]] = {}

    @cached_property
    def generator(self) -> Generator:
        return Generator(self.chain)

    def mean(self, value: Observable) -> sympy.Expr:
        if self.chain.open:
            value(self.chain.states[0])  # refuses at once what has no value
            return self._function(partial(self._likely_mean, value))
        generator, givens = self.generator, self.instants.givens
        row = {
            moment: c
            for i, state in enumerate(self.chain.states)
            for moment, c in generator.terms(i, value(state)).items()
        }
        if not row:
            return sympy.S.Zero
        rows = generator.equations(row)
        for fix in (sympy.sympify, givens.pin) if len(rows) <= MOST_SYMBOLIC else ():
            try:
                return self._closed(row, rows, fix)
            except NoClosedResponse:
                continue
        return self._numeric(row, rows)

    def _closed(self, row: Row, rows: dict[Moment, Row], fix: sympy.Expr) -> sympy.Expr:
        chain, generator, givens = self.chain, self.generator, self.instants.givens

        def matrix(lines: Any) -> sympy.Matrix:
            return sympy.Matrix([[fix(line.get(x, 0)) for x in rows] for line in lines])

        a, c, unit = matrix(rows.values()), matrix([row]), sympy.eye(len(rows))
        start = sympy.Matrix([fix(generator.initial(x)) for x in rows])
        if chain.period is not None:
            period, first = fix(chain.period), fix(chain.first_tick)
            ticks = sympy.floor(sympy.expand((t - first) / period) + 1)
            ticks = ticks if first == period else sympy.Max(ticks, 0)
            return response(unit + a * period, c, start, ticks, True, givens)
        pieces, began = [], sympy.S.Zero
        # What earlier pieces hand on stays hidden, or its exponentials would slow the algebra.
        hidden: dict[sympy.Expr, sympy.Expr] = {}
        for time, edges in chain.resets:
            pieces.append(
                (response(a, c, start, t - began, False, givens).xreplace(hidden), t < time)
            )
            reset = matrix(generator.after_reset(x, edges) for x in rows)
            values = [
                response(a, reset[k, :], start, time - began, False, givens).xreplace(hidden)
                for k in range(len(rows))
            ]
            names = [x if x.is_Rational else sympy.Dummy(real=True) for x in values]
            hidden, start, began = dict(zip(names, values, strict=True)), sympy.Matrix(names), time
        last = response(a, c, start, t - began, False, givens).xreplace(hidden)
        return sympy.Piecewise(*pieces, (last, True))

    def _numeric(self, row: Row, rows: dict[Moment, Row]) -> sympy.Expr:
        from scipy import sparse
        from scipy.sparse.linalg import expm_multiply

        chain, generator, place = self.chain, self.generator, {x: k for k, x in enumerate(rows)}

        def number(x: sympy.Expr) -> float:
            return float(self.instants.givens.pin(x) if isinstance(x, sympy.Basic) else x)

        def matrix(lines: list[Row]) -> Any:
            cells = [
                (number(c), i, place[x]) for i, line in enumerate(lines) for x, c in line.items()
            ]
            values, i, j = np.array(cells).reshape(-1, 3).T
            return sparse.csr_array(
                (values, (i.astype(int), j.astype(int))), (len(lines), len(rows))
            )

        a, c = matrix(list(rows.values())), matrix([row])
        begun = {i for i, _, _ in chain.start}
        start = np.array([number(generator.initial(x)) if x[0] in begun else 0.0 for x in rows])
        resets = [
            (number(time), matrix([generator.after_reset(x, edges) for x in rows]))
            for time, edges in chain.resets
        ]
        clock = chain.period and (number(chain.period), number(chain.first_tick))

        def at(time: float) -> float:
            m, began = start, 0.0
            if clock:
                for _ in range(math.floor(round((time - clock[1]) / clock[0], 9)) + 1):
                    m = m + clock[0] * (a @ m)
                return float((c @ m)[0])
            for when, reset in (each for each in resets if each[0] <= time):
                m, began = reset @ expm_multiply(a * (when - began), m), when
            return float((c @ expm_multiply(a * (time - began), m))[0])

        return self._function(at)

    def _likely_mean(self, value: Observable, time: float) -> float:
        """The open states keep all that reaches them, which bounds the error."""
        from scipy.sparse.linalg import expm_multiply

        chain = self.chain
        if chain.period is not None:
            raise NotSolvable("the course of a chain on a clock is known only where it is finite.")

        def chances() -> dict[int, float]:
            size, explored = len(chain.states), set(range(len(chain.states))) - chain.open
            rates = summed((i, j, x) for i in explored for j, x, _ in chain.edges[i])
            start = np.bincount(
                [x[0] for x in chain.start], [float(x[1]) for x in chain.start], size
            )
            found = expm_multiply(float_generator(size, rates) * time, start)
            return dict(enumerate(found.tolist()))

        if time not in self._laws:
            self._laws[time] = chain.grow(chances)
        return float(sum(value(chain.states[i]) * p for i, p in self._laws[time].items()))

    def _function(self, mean: Callable[[float], float]) -> sympy.Expr:
        """A function of time that SymPy cannot look into, and that is evaluated on numbers."""

        def at(time: float) -> float:
            if time < 0:
                raise NotSolvable(f"the analysis starts at time 0, not at {time:g}.")
            with within(self._deadline, f"the value at time {time:g}"):
                return mean(time)

        members = {
            "eval": classmethod(lambda _, x: sympy.Float(at(float(x))) if x.is_number else None),
            "_imp_": staticmethod(np.vectorize(at, otypes=[float])),
            "is_real": True,
        }
        return type(f"m_{next(_serials)}", (sympy.Function,), members)(t)

"""The values that moment equations settle at, where they do settle."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy

from ...errors import NotSolvable
from ...model.sympy_internals import DomainMatrix, strongly_connected_components
from .chain import Chain
from .givens import Givens
from .laws import FiniteLaw, Observable
from .moments import Generator, Moment
from .odes import as_field, solved

MOST_SYMBOLIC = 8


class GrowthRate(sympy.Function):
    """The greatest real part of an eigenvalue. The arguments are a square matrix, row by row."""

    @classmethod
    def eval(cls, *entries: Any) -> Any:
        if all(entry.is_number for entry in entries):
            matrix = np.array(entries, float).reshape(round(len(entries) ** 0.5), -1)
            rate = np.linalg.eigvals(matrix).real.max()
            return sympy.Float(rate * (abs(rate) > 1e-11 * np.abs(matrix).max()))
        return None


class MomentLaw:
    def __init__(self, chain: Chain) -> None:
        self.instants, self.generator = chain.instants, Generator(chain)
        self.generator.conserve()
        self.discrete = law = FiniteLaw(chain)
        total = sympy.Add(*law.weights)
        self._values: dict[Moment, Any] = {
            (i, self.generator.one): sympy.factor(weight / total)
            for i, weight in zip(law.members, law.weights, strict=True)
        }

    def mean(self, value: Observable) -> sympy.Expr:
        generator, members = self.generator, self.discrete.members
        row = {
            moment: c
            for i in members
            for moment, c in generator.terms(i, value(generator.chain.states[i])).items()
        }
        degree = max([1, *(sum(powers) for _, powers in row)])
        needed = [(i, powers) for powers in generator.witnesses(degree) for i in members]
        rows = generator.equations([*row, *needed], set(members))
        unknown = [moment for moment in rows if moment not in self._values]
        links = [(x, y) for x in unknown for y in rows[x] if y not in self._values]
        for block in strongly_connected_components((unknown, links)):
            matrix = sympy.Matrix([[rows[x].get(y, 0) for y in block] for x in block])
            inflow = sympy.Matrix(
                [
                    sum(c * self._values[y] for y, c in rows[x].items() if y not in block)
                    for x in block
                ]
            )
            givens = self.instants.givens
            if len(block) > MOST_SYMBOLIC:
                matrix, inflow = (
                    givens.pin(matrix.as_immutable()),
                    givens.pin(inflow.as_immutable()),
                )
            if not _is_stable(matrix, givens):
                monomial = generator.monomial(block[0][1], generator.free)
                raise NotSolvable(
                    f"the mean of {monomial} does not settle, so the stationary moments asked "
                    "for do not exist or cannot be established."
                )
            self._values |= dict(zip(block, solved(matrix, -inflow), strict=True))
        return sympy.Add(*(c * self._values[moment] for moment, c in row.items()))


def _is_stable(matrix: sympy.Matrix, givens: Givens) -> bool:
    """By the criterion of Routh and Hurwitz, where that is short."""
    if matrix.rows > 4:
        return givens.sign(GrowthRate(*matrix)) < 0
    field: DomainMatrix = as_field(matrix)
    a = [field.domain.to_sympy(x) for x in field.charpoly()]
    margins = a[1:]
    if matrix.rows > 2:
        a = [*a, 0][:5]
        margins.append(a[1] * a[2] * a[3] - a[3] ** 2 - a[1] ** 2 * a[4])
    return all(givens.peek(x) > 0 for x in margins) and all(map(givens.sign, margins))

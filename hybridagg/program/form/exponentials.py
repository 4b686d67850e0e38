"""Sums of exponentials, in forms that are finite wherever their quotient or logarithm is."""

from __future__ import annotations

import functools
from typing import NamedTuple

import sympy

from .parts import is_long
from .primitives import Exprel, Fade, Logistic, LogSum, Step

MOST_TERMS = 12
"""Longer sums are left as they are, since each term nests the form one level deeper."""


class Exponential(NamedTuple):
    """`weight * exp(exponent)`."""

    weight: sympy.Expr
    exponent: sympy.Expr

    @classmethod
    def of(cls, product: sympy.Expr) -> Exponential:
        weights, exponents = [], []
        for factor in sympy.Mul.make_args(product):
            base, power = factor.as_base_exp()
            if base.is_number and base.is_positive and not power.is_number:
                exponents.append(power * sympy.log(base))
            else:
                weights.append(factor)
        return cls(sympy.Mul(*weights), sympy.Add(*exponents)) if exponents else cls(product, ZERO)

    def folded(self) -> Exponential:
        """With the size of its number in the exponent, where it was before SymPy took it out."""
        numbers, rest = sympy.sift(
            sympy.Mul.make_args(self.weight), lambda factor: factor.is_number, binary=True
        )
        number = sympy.Mul(*numbers)
        shift = sympy.log(abs(number)).evalf(20)
        return Exponential(sympy.sign(number) * sympy.Mul(*rest), self.exponent + shift)


ZERO = sympy.S.Zero


def terms_of(total: sympy.Expr) -> list[Exponential]:
    """One for each exponent, with 0 first. There are none unless `total` has several."""
    weights: dict[sympy.Expr, list[sympy.Expr]] = {}
    for term in map(Exponential.of, total.args if total.is_Add else ()):
        weights.setdefault(term.exponent, []).append(term.weight)
    if not 1 < len(weights) <= MOST_TERMS:
        return []
    order = sorted(weights, key=sympy.default_sort_key)
    return [Exponential(sympy.Add(*weights[exponent]), exponent) for exponent in order]


class Pair(NamedTuple):
    """`size * exp(level) * (low + high * exp(gap))`."""

    size: sympy.Expr
    level: sympy.Expr
    low: sympy.Expr
    high: sympy.Expr
    gap: sympy.Expr

    @classmethod
    def of(cls, total: sympy.Expr) -> Pair | None:
        if len(terms := terms_of(total)) != 2:
            return None
        first, second = terms
        size = abs(first.weight.as_coeff_Mul()[0])
        high, gap = Exponential(second.weight / size, second.exponent - first.exponent).folded()
        low = first.weight / size
        return cls(size, first.exponent, sympy.S(int(low)) if low.is_Float else low, high, gap)

    @property
    def mean_weight(self) -> sympy.Expr:
        """`low + high * exp(gap)` over `1 + exp(gap)`."""
        if (self.low - self.high).is_zero:
            return self.low
        if self.vanishes:
            return self.high * sympy.tanh(self.gap / 2)
        return self.low * Logistic(-self.gap) + self.high * Logistic(self.gap)

    @property
    def vanishes(self) -> bool:
        """Where the gap does."""
        total = self.low + self.high
        return (total if is_long(total) else total.expand()).is_zero is True


def falling_exprel(u: sympy.Expr, order: int = 0) -> sympy.Expr:
    """`Exprel` of -|u|. (exp(u) - 1) / u is this over `Fade(u, 0)`, and neither can overflow."""
    return Exprel((1 - 2 * Step(u)) * u, order)


def damped(numerator: sympy.Expr, pair: Pair, power: int, by: type[Logistic | Fade]) -> sympy.Expr:
    """`numerator`, times a power of exp(-level) and of what falls from 1 as exp(-gap).

    That takes in the exponentials of the numerator, which would be infinite just where it is 0.
    """
    factors = sympy.Mul.make_args(numerator)
    if total := next(filter(terms_of, factors), None):
        rest = sympy.Mul(*(factor for factor in factors if factor is not total))
        weight, exponent = Exponential.of(rest)
        parts = (part * sympy.exp(exponent) for part in total.args)
        return weight * sympy.Add(*(damped(part, pair, power, by) for part in parts))
    weight, exponent = Exponential.of(numerator)
    gap, exponent = pair.gap, exponent - power * pair.level
    falling, rising = (by(-gap), by(gap)) if by is Logistic else (by(gap, 0), by(gap, 1))
    for taken in range(1, power + 1):
        if (left := sympy.expand_mul(exponent - taken * gap)).is_number:
            return weight * sympy.exp(left) * rising**taken * falling ** (power - taken)
    return weight * sympy.exp(exponent) * falling**power


def quotient(numerator: sympy.Expr, total: sympy.Expr, power: int) -> sympy.Expr | None:
    """`numerator / total**power`. None if that is no sum of exponentials, or is safe as it is."""
    if pair := Pair.of(total):
        return damped(numerator, pair, power, Logistic) / (pair.size * pair.mean_weight) ** power
    terms, (weight, exponent) = terms_of(total), Exponential.of(numerator)
    if not terms or exponent == 0 or total.has(LogSum):
        return None
    terms = [term.folded() for term in terms]
    level = functools.reduce(LogSum, (term.exponent for term in terms))
    below = sympy.Add(*(term.weight * sympy.exp(term.exponent - level) for term in terms))
    return weight * sympy.exp(exponent - power * level) / below**power


def logarithm(total: sympy.Expr) -> sympy.Expr | None:
    """None unless it is a sum of exponentials, of which two may have any weights."""
    terms = [term.folded() for term in terms_of(total)]
    if terms and all(term.weight == 1 for term in terms):
        return functools.reduce(LogSum, (term.exponent for term in terms))
    if (pair := Pair.of(total)) and not (pair.low * pair.high).is_number:
        return pair.level + LogSum(0, pair.gap) + sympy.log(pair.size * pair.mean_weight)
    return None

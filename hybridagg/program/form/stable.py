"""Rewrites a formula that is finite, but whose parts are infinite or cancel, into a stable form.

The passes see formulas as users wrote them. They are rewritten only to be evaluated, and to be
differentiated, since SymPy's derivative of such a formula is worse than the formula.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection

import sympy

from . import exponentials
from .exponentials import Pair
from .leaves import GuardOf, Side
from .operations import is_root
from .parts import find, replaced, varying
from .primitives import (
    Erfc,
    Expm1,
    Fade,
    Gap,
    Log1p,
    Logistic,
    LogSum,
    Nudged,
    Scale,
    Sinc,
    Step,
)
from .zeros import multiple, with_langevin, without_zeros

_SATURATING = (
    sympy.exp,
    sympy.tanh,
    sympy.atan,
    sympy.erf,
    sympy.erfc,
    Erfc,
    Logistic,
    Fade,
    Expm1,
)
"""Those that are finite at an infinite argument, on one side at least."""
MOST_NESTED = 3
"""Sums that are multiplied out of one denominator. The work grows exponentially with them."""
MOST_EXPANDED = 4
"""The highest whole power that is written as a sum of the lower ones."""


def stabilised(formula: sympy.Basic) -> sympy.Basic:
    """The stable form of a formula and of all its parts."""
    while (better := stable_form(formula)) is not None:
        formula = better
    if isinstance(formula, sympy.Piecewise):
        return sympy.Piecewise(*((stabilised(value), holds) for value, holds in formula.args))
    if isinstance(formula, Side | GuardOf):  # their arguments name guards
        return formula
    parts = tuple(map(stabilised, formula.args))
    return formula if parts == formula.args else formula.func(*parts)


@functools.lru_cache(2**15)
def stable_form(formula: sympy.Basic) -> sympy.Expr | None:
    """A better form of its outermost operation, which may have a better one again, or None."""
    if formula.is_Add:
        return _sum(formula)
    if formula.is_Mul or formula.is_Pow:
        return _product(formula)
    if isinstance(formula, sympy.log):
        return _logarithm(formula.args[0])
    if isinstance(formula, sympy.sinc):
        return Sinc(formula.args[0], 0)
    if is_saturating(formula) and (u := nudged(formula.args[0])) != formula.args[0]:
        return formula.func(u, *formula.args[1:])
    return None


def is_saturating(part: sympy.Basic) -> bool:
    return isinstance(part, _SATURATING)


def off_poles(rate: sympy.Expr) -> sympy.Expr:
    """Huge where `rate` is infinite, so that it still tells which way a state goes."""
    if not find(rate, may_be_pole):
        return rate
    # A pole that the stable form removes must stay as it is, or a rate of 0 would get a sign.
    return stabilised(rate).replace(
        may_be_pole, lambda part: part.func(Nudged(part.args[0]), *part.args[1:])
    )


def may_be_pole(part: sympy.Basic) -> bool:
    """A sum of exponentials has none, and would lose its stable form if it were taken for one."""
    if isinstance(part, sympy.log):
        number, rest = part.args[0].as_coeff_Add()
        is_open = number != 1 or rest.could_extract_minus_sign()
    else:
        is_open = is_root(part) and not part.exp.is_nonnegative
    return is_open and not (stable_form(part) or part).has(LogSum)


def _sum(total: sympy.Expr) -> sympy.Expr | None:
    pair = Pair.of(total) if len(total.args) == 2 else None
    if pair and pair.level == 0 and pair.vanishes:
        return pair.size * pair.high * Expm1(pair.gap)
    number, rest = total.as_coeff_Add()
    weight, wave = rest.as_coeff_Mul()
    # Beside a root, the rounding of a wave at its trough would be all that feeds an empty tank.
    for term in rest.args if rest.is_Add and find(rest, is_root) else [rest]:
        if (square := _trough(number, term)) is not None:
            return rest - term + square
    if (found := _with_change_of_power(total)) is not None:
        return found
    if isinstance(wave, sympy.tanh | sympy.erf) and (abs(number) - abs(weight)).is_zero:
        u = sympy.sign(weight / number) * wave.args[0]
        return number * (2 * Logistic(2 * u) if wave.func is sympy.tanh else Erfc(-u))
    if wave.is_Pow and (wave.base.func, wave.exp) == (sympy.tanh, 2) and (number + weight).is_zero:
        return number * sympy.sech(*wave.base.args) ** 2
    found = _beside_root(total)
    return with_langevin(total) if found is None else found


def _trough(number: sympy.Expr, term: sympy.Expr) -> sympy.Expr | None:
    """Their sum as a square, if it is a wave that touches 0, as 1 - cos(u) does."""
    weight, wave = term.as_coeff_Mul()
    if isinstance(wave, sympy.cosh) and (number + weight).is_zero:
        return 2 * weight * sympy.sinh(wave.args[0] / 2) ** 2
    if not (isinstance(wave, sympy.cos | sympy.sin) and (abs(number) - abs(weight)).is_zero):
        return None
    half = wave.args[0] / 2 - (sympy.pi / 4 if wave.func is sympy.sin else 0)
    return 2 * number * (sympy.cos(half) if number * weight > 0 else sympy.sin(half)) ** 2


def before_naming(formula: sympy.Basic, bases: Collection[sympy.Expr]) -> sympy.Basic:
    """Cells are to stand for these sums, so what needs their terms is made stable now."""
    totals = find(formula, _with_change_of_power)
    named = [x for x in totals if any(base in bases for base in x.atoms(sympy.Add))]
    return replaced(formula, {total: _with_change_of_power(total) for total in named})


def _with_change_of_power(total: sympy.Basic) -> sympy.Expr | None:
    number, rest = total.as_coeff_Add() if total.is_Add else (0, total)
    for term in sympy.Add.make_args(rest) if number else ():
        if (change := _change_of_power(number, term)) is not None:
            return rest - term + change
    return None


def _change_of_power(number: sympy.Expr, term: sympy.Expr) -> sympy.Expr | None:
    """Their sum, if it is a multiple of (1 + w)**p - 1, as a Lorentz factor less 1 is."""
    weight, power = term.as_coeff_Mul()
    if not (power.is_Pow and power.base.is_Add) or power.has(Step):
        return None
    (start, rise), p = power.base.as_coeff_Add(), power.exp
    if not (start == 1 or (start > 0 and p.is_Number)):
        return None
    if not math.isclose(weight * start**p, -number, rel_tol=1e-15):
        return None
    w = rise / start
    if p.is_Integer and abs(p) <= MOST_EXPANDED:
        powers = sympy.Add(*((1 + w) ** k for k in range(min(p, 0), max(p, 0))))
        return -number * sympy.sign(p) * w * powers
    far = Step(w**2 - sympy.S.Half)  # the logarithm has no value where the base is 0 or less
    return -number * Expm1(p * Log1p((1 - far) * w)) + far * (term + number * far)


def _beside_root(total: sympy.Expr) -> sympy.Expr | None:
    """sqrt(u**2 + c) - u, a root of a quadratic, is c over their sum where they would cancel."""
    for term in total.args:
        weight, root = term.as_coeff_Mul()
        if not (root.is_Pow and root.exp.is_Number and float(root.exp) == 0.5):
            continue
        u = (term - total) / weight
        for square in root.base.args if root.base.is_Add else ():
            factor, (base, power) = square.as_coeff_Mul()[0], square.as_coeff_Mul()[1].as_base_exp()
            ratio = multiple(u, base) if power == 2 else None
            if ratio is not None and math.isclose(ratio**2, factor, rel_tol=1e-14):
                on, off = Step(u), 1 - Step(u)
                quotient = (root.base - square) / (root + on * u + off)
                return weight * (on * quotient + off * root - off * u)
    return None


def _logarithm(u: sympy.Expr) -> sympy.Expr | None:
    weight, wave = u.as_coeff_Mul()
    if isinstance(wave, sympy.cosh):
        u = weight / 2 * (sympy.exp(wave.args[0]) + sympy.exp(-wave.args[0]))
    if (found := exponentials.logarithm(u)) is not None:
        return found
    number, rest = u.as_coeff_Add()
    return Log1p(rest) if (number - 1).is_zero else None


def _product(product: sympy.Expr) -> sympy.Expr | None:
    if product.is_Mul and (found := without_zeros(product)) is not None:
        return found
    factors = sympy.Mul.make_args(product)
    rising, others = sympy.sift(factors, lambda each: isinstance(each, sympy.exp), binary=True)
    if len(rising) > 1 and any(each.args[0].has(sympy.exp) for each in rising):
        whole = sympy.exp(sympy.Add(*(each.args[0] for each in rising)), evaluate=False)
        return sympy.Mul(*others, whole)  # exp(u) exp(-exp(u)) is 0 where exp(u) overflows
    for k, (base, power) in enumerate(factor.as_base_exp() for factor in factors):
        if base.is_Atom:
            continue
        rest, found = factors[:k] + factors[k + 1 :], None
        if power.is_positive and (found := _vanishing_logarithm(rest, base, power)) is not None:
            return found
        if not power.is_Integer:
            if isinstance(found := exponentials.logarithm(base), LogSum):
                return sympy.Mul(*rest, sympy.exp(power * found))
            if not power.is_negative and (level := _with_gaps(base)) != base:
                return sympy.Mul(*rest, level**power)
            is_mean = base.is_Add and power.could_extract_minus_sign()
            if is_mean and (found := _without_inner_pole(rest, base, power)) is not None:
                return found
            continue
        if isinstance(base, sympy.cosh) and power < 0:
            found = sympy.Mul(*rest) * sympy.sech(base.args[0]) ** -power
            if sympy.sinh(*base.args) in rest:
                found *= sympy.tanh(*base.args) / (sympy.sinh(*base.args) * sympy.sech(*base.args))
        elif base.is_Add and power == 1 and base.has(sympy.tanh, sympy.coth, sympy.exp):
            terms = [sympy.Mul(*rest, term) for term in base.args]  # as in u (1 + coth(u))
            if any(term.is_Mul and without_zeros(term) is not None for term in terms):
                found = sympy.Add(*terms)
        elif base.is_Add and power < 0:
            found = exponentials.quotient(sympy.Mul(*rest), base, -power)
            found = _without_inner_pole(rest, base, power) if found is None else found
        if found is not None:
            return found
    return None


def _with_gaps(u: sympy.Expr) -> sympy.Expr:
    if u.is_Mul:
        return sympy.Mul(*map(_with_gaps, u.args))
    terms = sympy.Add.make_args(u)
    less, more = sympy.sift(terms, lambda term: term.could_extract_minus_sign(), binary=True)
    may_cancel = more and less and varying(u) and stable_form(u) is None
    return Gap(sympy.Add(*more), -sympy.Add(*less)) if may_cancel else u


def _vanishing_logarithm(
    others: tuple[sympy.Expr, ...], scaled: sympy.Expr, power: sympy.Expr
) -> sympy.Expr | None:
    """x log(x), x log(1 + k / x) and x sqrt(-log(x)) are 0 at x = 0."""
    weight, logarithm = scaled.as_coeff_Mul()
    if not isinstance(logarithm, sympy.log):
        return None
    (u,) = logarithm.args
    zeros = [base for base, n in (each.as_base_exp() for each in others) if n.is_positive]
    poles = (x.base for x in u.atoms(sympy.Pow) if u.is_Add and x.exp.is_negative)
    if any(multiple(x, each) for x in poles for each in zeros) and (near := nudged(u)) != u:
        return sympy.Mul(*others) * (weight * sympy.log(near)) ** power
    for base, n in (factor.as_base_exp() for factor in sympy.Mul.make_args(u)):
        if n.is_Number and not base.is_number and any(multiple(base, each) for each in zeros):
            sign = sympy.sign(n)
            return sympy.Mul(*others) * (weight * sign * sympy.log(Nudged(u**sign))) ** power
    return None


def _without_inner_pole(
    others: tuple[sympy.Expr, ...], total: sympy.Expr, power: sympy.Expr
) -> sympy.Expr | None:
    """As 1 / (1 + k / c) is c / (c + k). A parameter under a state is no pole, but a scale.

    A root of such a sum, which a smooth minimum is, is split only if no part can be negative.
    """
    for term in total.args:
        for factor in sympy.Mul.make_args(term) if not term.has(sympy.exp, Scale) else ():
            base, n = factor.as_base_exp()
            above, below = sympy.fraction(base)
            if n.could_extract_minus_sign():
                above, below, n = below, above, -n
            if below.is_number or (varying(term) and not varying(below)):
                continue
            if not power.is_Integer and (n.is_odd or (n.is_Float and n % 2 == 1.0)):
                continue
            if below.is_Add and len(find(total, _divides_by_sum)) > MOST_NESTED:
                continue
            scale = 1 if above == 1 else Scale(above + below)  # against overflow, and for the sign
            if above == 1 and not power.is_Integer:
                scale = Scale(sympy.sqrt(1 + below**2))
            top, bottom = (above / scale) ** n, (below / scale) ** n
            kept, *parts = (
                sympy.Mul(*(top / bottom if each == factor else each for each in factors))
                for factors in (others, *map(sympy.Mul.make_args, total.args))
            )
            # A high power would underflow before its root is taken.
            front = (
                bottom**-power if power.is_Integer else ((below / scale) ** 2) ** (-n * power / 2)
            )
            return kept * front * sympy.Add(*(part * bottom for part in parts)) ** power
    return None


def _divides_by_sum(part: sympy.Basic) -> bool:
    return part.is_Pow and part.base.is_Add and part.exp.could_extract_minus_sign()


def nudged(u: sympy.Expr) -> sympy.Expr:
    """With each pole and logarithm in it moved a hair, so that exp(-1 / x) is 0 at x = 0."""
    if u.is_Add or u.is_Mul:
        parts = tuple(map(nudged, u.args))
        return u if parts == u.args else u.func(*parts)
    if not (u.is_Pow or isinstance(u, sympy.log)) or u.has(Nudged) or not varying(u.args[0]):
        return u
    if isinstance(u, sympy.log):
        return sympy.log(Nudged(u.args[0]))
    if u.exp.is_Number and u.exp < 0:
        return 1 / Nudged(1 / u)
    return nudged(u.base) ** u.exp

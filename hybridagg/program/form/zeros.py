"""Removable 0 / 0. A factor such as sin(u) is u times what is not 0 there, and that u cancels."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

import sympy

from .exponentials import Pair, damped, falling_exprel
from .parts import is_long, symbols_in, varying
from .primitives import Exprel, Fade, Sinc, Size, Snapped, Step

RECIPROCALS = {
    sympy.cot: sympy.tan,
    sympy.csc: sympy.sin,
    sympy.coth: sympy.tanh,
    sympy.csch: sympy.sinh,
}
_INVERSES = {
    sympy.asin: sympy.sin,
    sympy.atan: sympy.tan,
    sympy.asinh: sympy.sinh,
    sympy.atanh: sympy.tanh,
}


class Zero(NamedTuple):
    """A factor, as `u**order * rest`."""

    u: sympy.Expr
    rest: sympy.Expr
    order: int = 1


def _over_argument(function: type, u: sympy.Expr) -> sympy.Expr:
    if function in (sympy.sin, sympy.tan):
        return Sinc(u, 0) / (sympy.cos(u) if function is sympy.tan else 1)
    below = (
        Fade(2 * u, 0) + Fade(2 * u, 1) if function is sympy.tanh else 2 * Fade(u, 0) * Fade(u, 1)
    )
    return 2 * falling_exprel(2 * u) / below


def _zero(factor: sympy.Expr) -> Zero | None:
    if factor.func in _INVERSES.values():
        return Zero(factor.args[0], _over_argument(factor.func, factor.args[0]))
    if factor.func in _INVERSES:
        return Zero(factor.args[0], 1 / _over_argument(_INVERSES[factor.func], factor))
    if isinstance(factor, sympy.log):
        return Zero(factor.args[0] - 1, 1 / Exprel(factor, 0))
    if (pair := Pair.of(factor)) and pair.vanishes:
        above = Step(pair.gap)
        larger = above * sympy.exp(pair.level + pair.gap) + (1 - above) * sympy.exp(pair.level)
        return Zero(pair.gap, pair.size * pair.high * falling_exprel(pair.gap) * larger)
    number, rest = factor.as_coeff_Add()
    weight, wave = rest.as_coeff_Mul()
    if isinstance(wave, sympy.cos | sympy.cosh) and (number + weight).is_zero:
        half, sign = (sympy.sin, -1) if isinstance(wave, sympy.cos) else (sympy.sinh, 1)
        u = wave.args[0]
        return Zero(u, sign * weight * _over_argument(half, u / 2) ** 2 / 2, 2)
    return None


def multiple(first: sympy.Expr, second: sympy.Expr) -> sympy.Expr | None:
    """The number that `first` is times `second`, but for rounding. None if there is none."""
    if first.free_symbols != second.free_symbols:
        return None
    above, below = (sympy.expand_mul(each).as_coefficients_dict() for each in (first, second))
    if above.keys() != below.keys():
        return None
    ratio, *others = (above[key] / below[key] for key in sorted(above, key=sympy.default_sort_key))
    return ratio if all(math.isclose(each / ratio, 1, rel_tol=1e-13) for each in others) else None


def _factors(formula: sympy.Expr) -> list[tuple[sympy.Expr, sympy.Expr]]:
    whole = formula if formula.is_Atom else sympy.factor_terms(sympy.together(formula))
    return [(f.base, f.exp) if f.is_Pow else (f, sympy.S.One) for f in sympy.Mul.make_args(whole)]


def _cancelled(u: sympy.Expr, power: int, others: sympy.Expr) -> sympy.Expr | None:
    """`u**power * others`, if a factor that makes u vanish stands on the other side in `others`."""
    powers: dict[sympy.Expr, sympy.Expr] = defaultdict(lambda: sympy.S.Zero)
    for factor in sympy.Mul.make_args(others):
        whole, outer = factor.as_base_exp()
        is_plain = not whole.has(sympy.Function) or whole.has(sympy.Abs, Size)
        is_open = outer.is_Integer and whole.is_Add and is_plain
        for base, inner in _factors(whole) if is_open else [(whole, 1)]:
            powers[base] += inner * outer
    cancels = False
    for base, inner in _factors(u):
        for other in [each for each in powers if not each.is_number and inner.is_Number]:
            if (ratio := multiple(base, other)) is not None and (inner.is_Integer or ratio > 0):
                opposite = (powers[other] * power).is_negative
                cancels |= bool(opposite and inner > 0 and not other.is_nonzero)
                powers[ratio] += inner * power
                base = other
                break
        powers[base] += inner * power
    return sympy.Mul(*(base**n for base, n in powers.items())) if cancels else None


def _divided(numerator: sympy.Expr, u: sympy.Expr) -> sympy.Expr | None:
    """`numerator / u`, where both are lines whose zeros meet only for some parameters."""
    if len(symbols := varying(u)) != 1 or not u.is_polynomial(*symbols):
        return None
    slope = u.diff(*symbols)
    for line in sympy.Mul.make_args(numerator):
        if line.is_Add and varying(line) == symbols and line.is_polynomial(*symbols):
            ratio, origin = line.diff(*symbols) / slope, dict.fromkeys(symbols, 0)
            left = line.xreplace(origin) - ratio * u.xreplace(origin)
            if not (varying(ratio) or varying(slope) or left.is_number):
                pole = sympy.Piecewise((0, sympy.Eq(Snapped(left), 0)), (left / u, True))
                return numerator / line * (ratio + pole)
    return None


def _is_function_of(factor: sympy.Expr, sums: list[sympy.Expr]) -> bool:
    """SymPy multiplies a number into a sum, and so leaves only its functions to know it by."""
    inner = factor.atoms(sympy.Function)
    return (factor.is_Function and factor.has(*sums)) or any(
        set() < each.atoms(sympy.Function) < inner for each in sums
    )


def without_zeros(product: sympy.Expr) -> sympy.Expr | None:
    """With one removable 0 / 0 taken out, or None if it shows none."""
    factors = [factor.as_base_exp() for factor in product.args]
    below = [base for base, power in factors if power.is_negative and base.is_Add]
    # Denominators go first, but after a function of one, which cancels it as a whole.
    ranks = [0 if n.is_negative else -1 if _is_function_of(x, below) else 1 for x, n in factors]
    for k, (base, power) in sorted(enumerate(factors), key=lambda each: ranks[each[0]]):
        if base.func in RECIPROCALS:
            base, power = RECIPROCALS[base.func](*base.args), -power
        if not power.is_Integer or base.is_Atom:
            continue
        rest = factors[:k] + factors[k + 1 :]
        across = [b for b, n in rest if (n * power).is_negative or b.func in RECIPROCALS]
        if all(symbols_in(each).isdisjoint(symbols_in(base)) for each in across):
            continue
        if (zero := _zero(base)) is None:
            continue
        others = sympy.Mul(*product.args[:k], *product.args[k + 1 :])
        for other, n in rest:  # both may vanish unseen, as in sin(2 u) / sin(u)
            twin = other in across and n.is_Integer and _zero(other)
            if twin and _cancelled(zero.u, power, twin.u**n) is not None:
                others = others / other**n * twin.u ** (twin.order * n) * twin.rest**n
        found = _cancelled(zero.u, zero.order * power, others)
        if found is None and power == -1 and zero.order == 1:
            found = _divided(others, zero.u)
        if found is not None and power < 0 and (pair := Pair.of(base)):
            below = pair.size * pair.high * falling_exprel(pair.gap)
            return damped(found, pair, -power, Fade) * below**power
        if found is not None:
            return found * zero.rest**power
    return None


def with_langevin(total: sympy.Expr) -> sympy.Expr | None:
    """A sum that holds a multiple of coth(u) - 1 / u, with those two as one. Otherwise None."""
    for term in total.args:
        for factor in sympy.Mul.make_args(term):
            base, power = factor.as_base_exp()
            if (base.func, power) in ((sympy.coth, 1), (sympy.tanh, -1)):
                u, weight = base.args[0], term / factor
                for pole in [each for each in total.args if not (each.has(base) or is_long(each))]:
                    if math.isclose(multiple(sympy.cancel(pole * u), weight) or 0, -1):
                        mean = falling_exprel(2 * u, 1) / falling_exprel(2 * u)
                        return total - term - pole + weight * (2 * Step(u) - 1) * (1 - 2 * mean)
    return None

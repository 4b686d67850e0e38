"""Spellings of one surface, such as x > a, x / a > 1 and x**2 > a**2, must share its selector.

While the state slides along one of them, the others would count as written, and not be blended.
"""

from __future__ import annotations

from collections import defaultdict

import sympy

from ..form.conditions import canonical, in_decimals
from ..form.form import Form
from ..form.parts import find
from ..form.stable import stable_form
from .shapes import beside_kinks, is_comparison, without_poles

_INVERSES = {sympy.exp: sympy.log, sympy.log: sympy.exp, sympy.sinh: sympy.asinh}
KEEP_SIGN = (sympy.tanh, sympy.atan, sympy.erf, sympy.asinh)


def residuals_in(formula: sympy.Basic) -> list[sympy.Expr]:
    """Of its comparisons and steps."""
    steps = [each.args[0] for each in find(formula, is_step)]
    return [each.lhs - each.rhs for each in find(formula, is_comparison)] + steps


def as_level(form: Form, residual: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr, int]:
    """As a multiple of a moving value less a level, with the sign of that multiple."""
    terms = sympy.Add.make_args(in_decimals(residual))
    moving, steady = (sympy.Add(*each) for each in sympy.sift(terms, form.moves, True))
    value, sign = canonical(moving)
    return value, -sign * steady / moving.primitive()[0], sign


class Spellings:
    def __init__(self, form: Form, written: sympy.Basic) -> None:
        self.form = form
        alike: dict[frozenset, dict[sympy.Expr, sympy.Expr]] = defaultdict(dict)
        for residual in residuals_in(written):
            for part in filter(form.moves, sympy.Mul.make_args(factored(form, residual))):
                alike[frozenset(form.moving_in(part))][canonical(residual)[0]] = residual
        rivals = {x: None for found in alike.values() if len(found) > 1 for x in found.values()}
        self._written = {canonical(each)[0] for each in rivals}
        spellings = defaultdict(set)
        levels: dict[sympy.Expr, dict[sympy.Expr, sympy.Expr]] = defaultdict(dict)
        for residual in rivals:
            faces = [without_poles(face)[0] for face in [residual, *beside_kinks(residual)]]
            for factor in filter(form.moves, (x for face in faces for x in self._factors(face))):
                key, (value, level, _) = canonical(factor)[0], as_level(form, factor)
                spellings[key].add(residual)
                levels[value][key] = level
        self._shared = {key for key, found in spellings.items() if len(found) > 1}
        for found in levels.values():  # levels that have names may be equal in a run
            written_as = set().union(*map(spellings.__getitem__, found))
            if len(written_as) > 1 and not all(level.is_number for level in found.values()):
                self._shared.update(found)

    def shared(self, residual: sympy.Expr) -> list[sympy.Expr]:
        """Factors that give its sign, if one is a surface of another formula too. Else none."""
        factors = self._factors(residual) if self._shared else []
        return factors if any(canonical(each)[0] in self._shared for each in factors) else []

    def _factors(self, residual: sympy.Expr) -> list[sympy.Expr]:
        """The plainest whose product has its sign. What is around the moving part is undone."""
        terms, steady = sympy.sift(sympy.Add.make_args(residual), self.form.moves, binary=True)
        moving = terms[0] if len(terms) == 1 else sympy.factor_terms(sympy.Add(*terms))
        parts, scales = sympy.sift(sympy.Mul.make_args(moving), self.form.moves, binary=True)
        value, scale = sympy.Mul(*parts), sympy.Mul(*scales)
        level = sympy.Add(*(-each / scale for each in steady))
        is_product = level == 0 and not _poles(value) and stable_form(value) is None
        if is_product and (signed := _signed_parts(parts)) != [value]:
            return [scale, *(x for part in signed for x in self._factors(part))]
        is_new_pole = _poles(level) - _poles(residual)  # the scale may be 0
        if not terms or (is_new_pole and canonical(value - level)[0] not in self._written):
            return [residual]
        roots = _solutions(value, level)
        if not roots:
            return [residual] if scale.is_number else [scale, value - level]
        return [scale, *(x for root in roots for x in self._factors(value.args[0] - root))]


def factored(form: Form, residual: sympy.Expr) -> sympy.Expr:
    """As a product, if something that moves is a factor of all its terms."""
    factors = ({*sympy.Mul.make_args(term)} for term in sympy.Add.make_args(residual))
    is_product = residual.is_Add and any(map(form.moves, set.intersection(*factors)))
    return sympy.factor_terms(residual) if is_product else residual


def _signed_parts(factors: list[sympy.Expr]) -> list[sympy.Expr]:
    """Plainer ones, whose product has the same sign."""
    parts = []
    for factor in factors:
        base, power = factor.as_base_exp()
        if isinstance(factor, KEEP_SIGN):
            parts.append(factor.args[0])
        elif power.is_Integer:
            parts += [base] * (2 - power % 2)
        elif not isinstance(factor, sympy.exp):
            parts.append(factor)
    return parts


def _solutions(value: sympy.Expr, level: sympy.Expr) -> list[sympy.Expr]:
    """For the argument of a function that rises, or of a square, if they certainly exist."""
    if value.func in _INVERSES:
        exists = value.func is not sympy.exp or level.is_positive
        return [_INVERSES[value.func](level)] if exists else []
    if not (value.is_Pow and value.exp.is_Number and value.exp > 0) or level == 0:
        return []
    n, root = sympy.Rational(str(value.exp)), sympy.S.One
    for factor in sympy.Mul.make_args(level):
        base, power = factor.as_base_exp()
        if factor.is_number and factor.is_positive:
            root *= factor.evalf() ** (1 / n)
        elif power.is_Number and (abs(power) - n).is_zero:
            root *= base ** sympy.sign(power)
        else:
            return []
    return [root, -root] if n.is_even else [root]


def _poles(formula: sympy.Expr) -> set[sympy.Expr]:
    return {x.base for x in formula.atoms(sympy.Pow) if x.exp.is_negative and not x.base.is_nonzero}


def is_step(part: sympy.Basic) -> bool:
    return isinstance(part, sympy.sign | sympy.Heaviside)

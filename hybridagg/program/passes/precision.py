"""A removable 0 / 0 that has no stable form, such as (x - sin(x)) / x**3, gets many digits.

Floats would give it any value near that point, and no solver could tell. Whether a formula has such
a point may depend on the parameters. If it has none at their declared values it stays a `Suspect`,
and a run whose values give it one gets a program of its own.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, repeat
from typing import NamedTuple

import mpmath
import numpy as np
import sympy
from numpy.typing import NDArray

from ...model.draws import Draw
from ...model.held import Call, Held
from ...model.symbols import ModelSymbol
from ..algebra.evaluation import evaluate_all
from ..algebra.graph import TIME, Value, compare, read, select
from ..algebra.rounding import magnitude
from ..form.exponentials import Pair
from ..form.leaves import Leaf
from ..form.operations import is_root
from ..form.parts import Parts, by_text, is_real, symbols_in, varying
from ..form.translate import Translator
from ..form.zeros import with_langevin, without_zeros

DIGITS, HAIR = 250, 1e-50
"""Enough for a zero of the fourth order, at that distance from it."""
DETOUR = 1e-7
"""Constants are rounded, so two zeros meet only nearly. The formula is taken so far off the real
axis, relative to its argument, where that does not show and the detour itself hardly does."""
CANCELLED = 1e-7
"""A sum that is a smaller share of its terms has fewer digits left than a run needs."""
CANCELLED_OUT = 1e-220
"""A smaller value is the rounding of a formula that is 0 throughout, as a derivative may be."""
MOST_TRIALS = 3
"""Of the sets of values at which a sum cancels, so many are tried with all digits."""

_WAVES = (sympy.sin, sympy.cos, sympy.tan)
_PERIODIC = (*_WAVES, sympy.cot, sympy.exp, sympy.sinh, sympy.cosh)
"""Along the real axis or the imaginary one."""
ANALYTIC = (
    *_PERIODIC,
    *(sympy.log, sympy.asin, sympy.atan, sympy.tanh, sympy.coth, sympy.asinh, sympy.erf),
)
_INVERSES = {sympy.exp: sympy.log, sympy.log: sympy.exp, sympy.cos: sympy.acos}
Declared = Mapping[ModelSymbol, sympy.Expr]


class Pole(NamedTuple):
    x: sympy.Basic
    at: sympy.Expr


class Precise:
    """A formula as a function of its symbols, which is 0 / 0 for some value of the first."""

    def __init__(self, formula: sympy.Expr, symbols: list[sympy.Basic]) -> None:
        self.symbols = sympy.symbols(f"x:{len(symbols)}")
        self.formula = formula.xreplace(dict(zip(symbols, self.symbols, strict=True)))
        self.function = sympy.lambdify(self.symbols, self.formula, "mpmath")

    def __call__(self, x: float, *others: float) -> float:
        with mpmath.workdps(DIGITS):
            rest = [*map(mpmath.mpf, others)]
            near = mpmath.mpf(x) + HAIR
            if isinstance(self.function(near, *rest), mpmath.mpc):
                return math.nan
            value = self.function(mpmath.mpc(near, DETOUR * x), *rest).real
            return 0.0 if abs(value) < CANCELLED_OUT else float(value)

    def call(self, *args: sympy.Basic) -> PreciseCall:
        return PreciseCall(Held("limit", self, str(self.formula)), *args)


class PreciseCall(Call):
    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        own, args = self.args[0].value, self.args[1:]
        return sympy.Add(
            *(
                Precise(own.formula.diff(by), own.symbols).call(*args) * arg.diff(symbol)
                for by, arg in zip(own.symbols, args, strict=True)
                if arg.has(symbol)
            )
        )


class Suspect:
    """A formula that is 0 / 0 at a pole, for some values of the parameters at least."""

    def __init__(self, formula: sympy.Expr, pole: Pole, declared: Declared) -> None:
        self.formula, (self.x, at) = formula, pole
        self.symbols = [self.x, *by_text(symbols_in(formula) - {self.x})]
        self.parameters: list[sympy.Basic] = []
        """Those that it reads, also through the declared values of others."""
        leaves = {each: self._leaf(each, declared) for each in self.symbols}
        place = TIME + Translator(leaves, {})(at)  # it is 0, and keeps the terms from being folded
        above, below = formula.as_numer_denom()
        if formula.is_Pow:
            above, below = sympy.Add(formula.base, -1, evaluate=False), sympy.S.One
        # A state may come to the pole at any time. A parameter stays as near to it as it is.
        self._moves = bool(varying(self.x))
        translate = Translator(leaves | {self.x: place} if self._moves else leaves, {})
        sums = [translate(each) for each in ([above] if self._moves else [above, below])]
        self._values = [*(leaves | {self.x: place}).values(), *sums, *map(magnitude, sums)]
        """Its symbols at the pole, the sums that may cancel, and the sizes of their terms."""
        self._needs_terms = above.is_polynomial(self.x) and above.xreplace({self.x: 0}) != 0

    def _leaf(self, symbol: sympy.Basic, declared: Declared) -> Value:
        """A symbol that has no value before the run gets an arbitrary one."""
        default = 0.37 + 0.11 * (self.symbols.index(symbol) if symbol in self.symbols else -1)
        if varying(symbol):
            return TIME + default
        if (formula := declared.get(symbol)) is not None and not formula.has(Draw):
            leaves = {each: self._leaf(each, declared) for each in by_text(symbols_in(formula))}
            default = Translator(leaves, {})(formula) if _is_analytic(formula) else default
        self.parameters.append(symbol)
        given = read("cell", len(self.parameters) - 1)
        return select(compare(given, "==", given), given, default)

    def is_removable(self, given: NDArray[np.float64]) -> bool:
        """For any row of values of its `parameters`, in which NaN stands for the declared one."""
        found = evaluate_all(self._values, given.T.__getitem__, 0.0, [])
        table = np.column_stack([np.broadcast_to(each, len(given)) for each in found])
        points, tests = np.hsplit(table, [len(self.symbols)])
        sums, sizes = np.hsplit(abs(tests), 2)
        # At a pole, an inner one may leave a sum without a value.
        cancels = (sums <= CANCELLED * sizes) | (np.isnan(sums + sizes) & self._moves)
        cancels &= (sizes != 0.0) | (not self._needs_terms)  # a + x loses nothing if a is 0
        lost = points[cancels.any(axis=1) & np.isfinite(points).all(axis=1)]
        trials = np.unique(lost, axis=0)[:MOST_TRIALS].tolist() if len(lost) else []
        return any(_has_limit(self.formula, tuple(self.symbols), tuple(x)) for x in trials)


class Limits:
    """Rewrites the formulas of an aggregate. Those in `removable` are known to need it."""

    def __init__(self, declared: Declared, removable: Parts) -> None:
        self.declared, self.removable = declared, removable
        self.suspects: list[Suspect] = []
        self._done: dict[sympy.Basic, sympy.Basic] = {}

    def __call__(self, formula: sympy.Basic) -> sympy.Basic:
        if formula.args and formula not in self._done:
            args = tuple(map(self, formula.args))
            self._done[formula] = self._outer(
                formula if args == formula.args else formula.func(*args)
            )
        return self._done.get(formula, formula)

    def _is_scale(self, pole: Pole, part: sympy.Expr) -> bool:
        """Whether the pole is a parameter, such as a volume, that is not 0 and only multiplies."""
        is_scale = (
            pole.at.is_zero
            and not varying(pole.x)
            and not self.declared.get(pole.x, pole.x).is_zero
        )
        return bool(is_scale and part.is_rational_function(pole.x))

    def _outer(self, formula: sympy.Basic) -> sympy.Basic:
        for pole, part, others in _candidates(formula):
            if self._is_scale(pole, part) or not _is_analytic(part) or _is_stable(part, pole):
                continue
            suspect = Suspect(part, pole, self.declared)
            as_declared = np.full((1, len(suspect.parameters)), np.nan)
            if part in self.removable or suspect.is_removable(as_declared):
                call = Precise(part, suspect.symbols).call(*suspect.symbols)
                return formula.func(call, *others) if others else call
            if suspect.parameters:
                self.suspects.append(suspect)
        return formula


def _candidates(formula: sympy.Basic) -> Iterator[tuple[Pole, sympy.Expr, list[sympy.Expr]]]:
    """Each pole, the arguments that may cancel there as one formula, and the other arguments."""
    if formula.is_Pow and formula.base.is_Add:  # as in (1 + x)**(1 / x)
        poles = _poles(formula.exp, symbols_in(formula.base))
        yield from ((pole, formula, []) for pole in poles)
    elif formula.is_Mul:
        is_difference = any(map(_divides_by_difference, formula.args))
        above = [x for x in formula.args if _may_vanish(x) or (is_difference and not _divides(x))]
        for pole in _poles(formula, frozenset().union(*map(symbols_in, above))):
            parts = [x for x in formula.args if x.has(pole.x) and not isinstance(x, sympy.exp)]
            yield pole, sympy.Mul(*parts), [x for x in formula.args if x not in parts]
    elif formula.is_Add:
        below = [
            frozenset().union(*map(symbols_in, filter(_divides, sympy.Mul.make_args(term))))
            for term in formula.args
        ]
        shared = frozenset(x for x, n in Counter(chain(*below)).items() if n > 1)
        terms: dict[Pole, list[sympy.Expr]] = {}
        for term in formula.args:
            for pole in _poles(term, shared):
                terms.setdefault(pole, []).append(term)
        for pole, parts in terms.items():
            if len(parts) > 1:
                yield pole, sympy.Add(*parts), [x for x in formula.args if x not in parts]


def _divides(factor: sympy.Expr) -> bool:
    return factor.is_Pow and factor.exp.is_Integer and factor.exp.is_negative


def _divides_by_difference(factor: sympy.Expr) -> bool:
    """One that loses its digits near its zero, as sqrt(1 + x) - 1 does and x - 1 does not."""
    terms = factor.base.args if _divides(factor) and factor.base.is_Add else ()
    signs = {term.could_extract_minus_sign() for term in terms}
    return len(signs) == 2 and not factor.base.is_polynomial()


def _may_vanish(factor: sympy.Expr) -> bool:
    base, power = factor.as_base_exp()
    return isinstance(base, (sympy.Add, *_WAVES)) and bool(power.is_positive)


def _poles(product: sympy.Expr, among: Parts) -> list[Pole]:
    """The zeros of its denominators, in one of those symbols."""
    bases = [x.base for x in sympy.Mul.make_args(product) if among and _divides(x)]
    pairs = [(base, x) for base in bases for x in by_text(symbols_in(base) & among)]
    return [*dict.fromkeys(Pole(x, _rounded(at)) for base, x in pairs for at in _zeros(base, x))]


def _rounded(at: sympy.Expr) -> sympy.Expr:
    """So that one place is the same in all its spellings."""
    return sympy.Float(f"{float(at):.12g}") if at.is_number else at


@functools.lru_cache(1024)
def _zeros(below: sympy.Expr, x: sympy.Basic) -> list[sympy.Expr]:
    """Two states make one only by being equal, and a parameter only if no state has a part."""
    if not _is_analytic(below):
        return []
    if others := [*varying(below) - {x}]:
        meet = len(others) == 1 and varying(x) and _at(below, x, others[0]) == 0
        return others if meet else []
    if symbols_in(below) == {x} and below.is_polynomial(x):
        roots = np.roots([*map(float, sympy.Poly(below, x).all_coeffs())])
        return [sympy.Float(root.real) for root in roots if root.imag == 0.0]
    if isinstance(below, sympy.sin | sympy.tan):  # the second stands for all later ones
        places = (_solved(below.args[0] - angle, x) for angle in (0, sympy.pi))
        return [at for at in places if at is not None]
    at = _solved(pair.gap if (pair := Pair.of(below)) and pair.vanishes else below, x)
    if at is None:
        return [k for k in map(sympy.S, (0, 1)) if _at(below, x, k).is_zero]
    return [at]


def _solved(formula: sympy.Expr, x: sympy.Basic) -> sympy.Expr | None:
    """A zero, if the operations around x can be undone one by one."""
    value = sympy.S.Zero
    while formula != x:
        if formula.is_Add or formula.is_Mul:
            rest, inner = formula.as_independent(x, as_Add=formula.is_Add)
            if inner == formula:
                return None
            formula, value = inner, value - rest if formula.is_Add else value / rest
        elif is_root(formula) and value.is_negative:
            return None
        elif formula.is_Pow and not formula.exp.has(x):
            formula, value = formula.base, value if value == 0 else value ** (1 / formula.exp)
        elif formula.func in _INVERSES:
            formula, value = formula.args[0], _INVERSES[formula.func](value)
        else:
            return None
    return value if is_real(value) else None


def _at(formula: sympy.Expr, x: sympy.Basic, value: sympy.Expr) -> sympy.Expr:
    """NaN if some part has a pole there, since SymPy's functions may fail on its infinity."""
    if formula == x:
        return value
    if not formula.has(x):
        return formula
    args = [_at(each, x, value) for each in formula.args]
    has_pole = any(each.has(sympy.zoo, sympy.nan) for each in args)
    return sympy.nan if has_pole else formula.func(*args)


@functools.lru_cache(1024)
def _has_limit(
    formula: sympy.Expr, symbols: tuple[sympy.Basic, ...], at: tuple[float, ...]
) -> bool:
    """Whether it stays bounded as the first symbol nears its value, and not just term by term."""

    def is_bounded(part: sympy.Expr) -> bool:
        points = [(at[0] + share * (abs(at[0]) or 1), *at[1:]) for share in (1e-6, 1e-8)]
        values = [dict(zip(symbols, map(sympy.Float, x, repeat(60)), strict=True)) for x in points]
        near, nearer = (abs(_value(part, each)) for each in values)
        if not (near.is_Float and nearer.is_Float):
            return False
        return bool(nearer < 3 * near and (near < 3 * nearer or not part.is_Pow))

    return is_bounded(formula) and not (formula.is_Add and all(map(is_bounded, formula.args)))


def _value(formula: sympy.Expr, values: dict[sympy.Basic, sympy.Expr]) -> sympy.Expr:
    """NaN if an angle or an exponent is beyond floats: sin(exp(1e8)) needs millions of digits."""
    if not formula.args:
        return values.get(formula, formula)
    args = [_value(each, values) for each in formula.args]
    is_costly = formula.is_Pow or isinstance(formula, _PERIODIC)
    if is_costly and args[-1].is_finite and abs(args[-1]) > 1e308:
        return sympy.nan
    return formula.func(*args).evalf(60)


def _is_analytic(formula: sympy.Expr) -> bool:
    functions = formula.atoms(sympy.Function, sympy.Min, sympy.Max, Call, Leaf)
    return all(isinstance(each, ANALYTIC) for each in functions)


def _is_stable(formula: sympy.Expr, pole: Pole) -> bool:
    """The stable form of a sine serves only where its angle is 0."""
    angles = (_at(x.args[0], *pole) for x in formula.atoms(sympy.sin, sympy.tan))
    if any(
        angle.is_number and angle.is_finite and abs(angle - math.pi) < CANCELLED for angle in angles
    ):
        return False
    if not formula.is_Add:
        return formula.is_Mul and without_zeros(formula) is not None
    return with_langevin(formula) is not None or all(_is_stable(x, pole) for x in formula.args)

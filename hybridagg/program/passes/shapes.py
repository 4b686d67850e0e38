"""What the shape of a formula shows about its switches, before anything is evaluated."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Container, Iterator, Sequence

import sympy

from ...conventions import ROUNDING
from ...model.held import Call
from ..form.conditions import in_decimals
from ..form.form import Form
from ..form.operations import Clip, is_gate
from ..form.parts import find, symbols_in, varying
from ..form.primitives import Brink, Nudged, Size
from ..form.stable import stabilised, stable_form
from ..form.zeros import multiple

Substitution = Callable[[sympy.Expr], sympy.Expr]
Pieces = Sequence[tuple[sympy.Basic, sympy.Basic]]
"""Values and their conditions, as a `Piecewise` has them."""

MOST_TRIES = 3
"""Of the terms of a residual that are solved for, and of the kinks that are looked into."""
MOST_FACES = 60
MOST_EXPANDED = 60
"""Operations in a formula. Expanding a longer one can take very long."""
_PARTIAL = (sympy.log, sympy.asin, sympy.acos, sympy.acosh, sympy.atanh, Call)


def is_partial(part: sympy.Basic) -> bool:
    """Whether it may have no value at the edge of the branch that it stands in, or beyond."""
    if part.is_Pow:
        may_fail = not (part.base.is_number or (part.exp.is_Integer and part.exp.is_positive))
    else:
        may_fail = isinstance(part, _PARTIAL)
    return may_fail and bool(varying(part))


def is_open_pole(part: sympy.Basic) -> bool:
    """Whether it divides by what may well reach 0, as k + x is not taken to."""
    if not (part.is_Pow and part.exp.is_Number and part.exp < 0 and varying(part.base)):
        return False
    terms = sympy.Add.make_args(part.base)
    is_offset = not all(map(varying, terms)) and all(x.as_coeff_Mul()[0] > 0 for x in terms)
    return not (is_offset or part.base.is_nonzero)


def without_poles(residual: sympy.Expr) -> tuple[sympy.Expr, list[sympy.Expr]]:
    """It times its denominators, and those that may be negative. A removable 0 / 0 stays."""
    terms, powers = sympy.Add.make_args(residual), dict[sympy.Expr, sympy.Expr]()
    plain = [x for term in terms if stable_form(term) is None for x in sympy.Mul.make_args(term)]
    for factor in filter(is_open_pole, plain):
        powers[factor.base] = max(powers.get(factor.base, 0), -factor.exp)
    if not powers:
        return residual, []
    below = [base**n for base, n in powers.items()]
    signed = [base for base, n in powers.items() if n % 2 == 1 and not base.is_nonnegative]
    return sympy.Add(*(sympy.Mul(term, *below) for term in terms)), signed


def without_flat_poles(residual: sympy.Expr) -> sympy.Expr:
    """With the same sign, and a value where a `Max(u, 0)` under its fraction bar is 0."""
    poles = find(residual, is_open_pole)
    if not any(isinstance(x.base, sympy.Max) and 0 in x.base.args for x in poles):
        return residual
    finite, signed = without_poles(residual)
    return residual if signed else finite


def with_sizes(formula: sympy.Expr) -> sympy.Expr:
    """With a `Size` around each kink under its fraction bar, where selectors would hide too much.

    They would hide the stable form of exp(-1 / Abs(u)), since SymPy takes a pole into each branch,
    and that Abs(u) + u**2 never changes its sign.
    """
    if not (poles := find(formula, _divides_by_kink)):
        return formula
    bases = {pole.base for pole in poles}
    # A floor, as in Max(Abs(u), 1e-9), may be too low to be resolved, and is then no protection.
    floors = {x: Size(x) for x in bases if x.is_positive}
    if stable_form(opened := formula.xreplace(floors)) is not None:
        kept = {pole.base for pole in find(stabilised(opened), _divides_by_kink)}
        bases = {x for x in bases if floors.get(x, x) not in kept}
    elif formula in poles and formula.base.is_Add and is_open_pole(formula):
        bases = {formula.base}
    else:
        return formula
    return formula.xreplace({x: Size(x) for base in bases for x in find(base, _is_size)})


def _divides_by_kink(part: sympy.Basic) -> bool:
    return bool(part.is_Pow and part.exp.is_negative and find(part.base, _is_size))


def _is_size(part: sympy.Basic) -> bool:
    """Whether it is a kink that cannot be negative."""
    if isinstance(part, sympy.Max):
        return bool(part.is_extended_nonnegative or (multiple(*part.args[:2]) or 0) < 0)
    return isinstance(part, sympy.Abs)


def is_comparison(part: sympy.Basic) -> bool:
    return part.is_Relational


def linear_parts(formula: sympy.Expr, cells: Container[sympy.Basic]) -> Iterator[sympy.Expr]:
    """The smallest parts that read `cells`, and of which `formula` is an affine combination."""

    def reads(part: sympy.Basic) -> bool:
        return any(each in cells for each in symbols_in(part))

    if not reads(formula):
        return
    if isinstance(formula, sympy.Piecewise) and not any(reads(c) for _, c in formula.args):
        parts = [value for value, _ in formula.args]
    elif formula.is_Add or (
        formula.is_Mul and sum(map(reads, formula.args)) == 1 and not formula.has(Clip)
    ):
        parts = formula.args
    else:
        yield formula
        return
    for part in parts:
        yield from linear_parts(part, cells)


def faces_of(formula: sympy.Expr) -> list[sympy.Expr]:
    """What a formula with `Piecewise`s can be, branch by branch. Nothing if that is too much."""
    faces, found = [formula], []
    for face in faces:
        parts = sympy.preorder_traversal(face)
        if (choice := next((part for part in parts if part.is_Piecewise), None)) is None:
            found.append(face)
        elif len(faces) > MOST_FACES:
            return []
        else:
            faces += [face.xreplace({choice: value}) for value, _ in choice.args]
    return found if len(faces) > 1 else []


def on_surface(form: Form, residual: sympy.Expr) -> Iterator[Substitution]:
    """Ways to simplify a formula where `residual` is 0. Each solves for one of its terms."""
    residual = _in_fractions(residual)
    moving = [term for term in sympy.Add.make_args(residual) if form.moves(term)]
    for term in moving[:MOST_TRIES]:
        factors, steady = sympy.sift(sympy.Mul.make_args(term), form.moves, binary=True)
        change = {sympy.Mul(*factors): (term - residual) / sympy.Mul(*steady)}
        replace = operator.methodcaller("subs" if len(factors) > 1 else "xreplace", change)
        yield functools.partial(_substituted, replace)


def _substituted(replace: Substitution, formula: sympy.Expr) -> sympy.Expr:
    return replace(_in_fractions(formula))


def are_equal(first: sympy.Expr, second: sympy.Expr) -> bool:
    """True only if it is certain."""
    if first.has(sympy.nan, sympy.zoo):
        return False
    gap = first - second
    return gap == 0 or (not gap.is_number and gap.count_ops() < MOST_EXPANDED and gap.expand() == 0)


def vanishes_with(form: Form, formula: sympy.Expr, residual: sympy.Expr) -> bool:
    """Whether `formula` is 0 where `residual` is, or on one face of that if it has kinks."""
    faces = [residual, *beside_kinks(residual)]
    values = (place(formula) for face in faces for place in on_surface(form, face))
    rounding = ROUNDING * abs(formula.as_coeff_Add()[0])  # SymPy squares the floats in (k x)**2
    return any(
        are_equal(value, sympy.S.Zero) or (value.is_Rational and abs(value) < rounding)
        for value in values
    )


def beside_kinks(formula: sympy.Expr) -> list[sympy.Expr]:
    """With one `Abs`, `Min` or `Max` at a time replaced by each of its branches."""
    kinks = sorted(formula.atoms(sympy.Abs, sympy.Min, sympy.Max), key=str)[:MOST_TRIES]
    return [
        formula.xreplace({kink: branch})
        for kink in kinks
        for branch in ((kink.args[0], -kink.args[0]) if len(kink.args) == 1 else kink.args)
    ]


def ends_on(form: Form, part: sympy.Basic, residual: sympy.Expr) -> bool:
    """Whether the domain of a partial function ends where `residual` is 0."""
    u = part.args[0]
    if isinstance(part, Call) or varying(part).isdisjoint(varying(residual)):
        return False
    if part.is_Pow and isinstance(u, Clip) and part.exp.is_positive:
        return False
    u = u.replace(lambda x: isinstance(x, Clip | Size | Brink), lambda x: x.args[0])
    rooms = [u] if part.is_Pow or isinstance(part, sympy.log) else [1 - u, 1 + u]
    return any(
        vanishes_with(form, room, side) or vanishes_with(form, side, room)
        for side in faces_of(residual) or [residual]
        for whole in rooms
        for room in faces_of(whole) or [whole]
    )


@functools.lru_cache(4096)
def _in_fractions(formula: sympy.Expr) -> sympy.Expr:
    """To 15 digits, since SymPy has rounded the products that it multiplied out."""
    return in_decimals(formula, ".14e")


def is_triangle(part: sympy.Basic) -> bool:
    pair = type(part), *map(type, part.args)
    return pair in ((sympy.asin, sympy.sin), (sympy.acos, sympy.cos))


def triangle(wave: sympy.Expr) -> sympy.Expr:
    """`asin(sin(u))` or `acos(cos(u))`, with its kinks in plain view."""
    u, turn = wave.args[0].args[0], 2 * sympy.pi
    if isinstance(wave, sympy.acos):
        return abs(u - turn * sympy.floor(u / turn + sympy.S.Half))
    phase = u - turn * sympy.floor(u / turn + sympy.Rational(1, 4))
    return sympy.Min(phase, sympy.pi - phase)


def _pieces(choice: sympy.Expr) -> Pieces:
    if choice.is_Piecewise:
        return choice.args
    u, middle = choice.args
    return (1, u > 0), (0, u < 0), (middle, sympy.true)


def as_switch(product: sympy.Expr) -> sympy.Expr | None:
    """A product that has no value somewhere, as a switch that has. None if it is no such product.

    `u / Abs(u)` is `sign(u)`, and `u * log(Abs(u))` is 0 at 0.
    """
    powers = dict(factor.as_base_exp() for factor in product.args)
    for (size, m), (base, n) in itertools.permutations(powers.items(), 2):
        if isinstance(size, sympy.Abs) and m.is_Integer and n.is_Integer and m * n < 0:
            ratio = sympy.cancel(sympy.nsimplify(size.args[0] / base, rational=True))
            if ratio.is_number:
                rest = [each**k for each, k in (powers | {size: 0, base: m + n}).items()]
                return sympy.Mul(*rest, ratio**m, sympy.sign(size.args[0]) ** (m % 2))
    for base, n in powers.items():
        if (
            isinstance(base, sympy.log)
            and isinstance(size := base.args[0], sympy.Abs)
            and n.is_positive
        ):
            zeros = [x for x, m in powers.items() if m.is_positive]
            if size in zeros or any(multiple(x, size.args[0]) for x in zeros):
                return product.xreplace({base: sympy.log(Nudged(size))})
    return None


def as_branches(product: sympy.Expr) -> Pieces:
    """The same for a product whose other factors belong inside the branches of one. Else nothing.

    A `Heaviside` guards them as a branch does. They in turn may cancel the pole of a branch, as a
    squared speed does that of a laminar drag.
    """
    for k, choice in enumerate(product.args):
        if choice.is_Piecewise or is_gate(choice):
            others = sympy.Mul(*product.args[:k], *product.args[k + 1 :])
            poles = {x.base for x in find(choice, is_open_pole)} if choice.is_Piecewise else set()
            cancels = any(map(others.has, set().union(*map(varying, poles))))
            if cancels or (is_gate(choice) and find(others, is_partial)):
                return [(x * others, holds) for x, holds in _pieces(choice)]
    return []

"""Closed forms for m' = A m and for m := A m, from the residues of their transforms."""

from __future__ import annotations

import sympy
from sympy import sfield

from ...model.sympy_internals import DomainMatrix
from ..forms import hiding
from .givens import Givens


class NoClosedResponse(Exception):
    pass


def as_field(matrix: sympy.Matrix) -> DomainMatrix:
    """Over rational functions, in which whatever is not rational counts as a further variable."""
    entries = [sympy.nsimplify(x, rational=True) if x.has(sympy.Float) else x for x in matrix]
    if all(x.is_Rational for x in entries):
        domain, elements = sympy.QQ, [sympy.QQ.from_sympy(x) for x in entries]
    else:
        field, elements = sfield(entries)
        domain = field.to_domain()
    return DomainMatrix.from_list_flat(elements, matrix.shape, domain)


def solved(matrix: sympy.Matrix, right: sympy.Matrix) -> list[sympy.Expr]:
    both = as_field(matrix.row_join(right))
    return [*map(sympy.factor, both[:, :-1].lu_solve(both[:, -1:]).to_Matrix())]


def response(
    matrix: sympy.Matrix,
    row: sympy.Matrix,
    start: sympy.Matrix,
    time: sympy.Expr,
    steps: bool,
    givens: Givens,
) -> sympy.Expr:
    """row · exp(matrix · time) · start or, with `steps`, row · matrix^time · start."""
    size, s = matrix.rows, sympy.Dummy("s")
    whole = as_field(matrix.row_join(start).row_join(row.T))
    a, vector, c = whole[:, :size], whole[:, size : size + 1], whole[:, size + 1 :].transpose()
    below, markov = a.charpoly(), []
    for _ in range(size):
        markov.append((c * vector)[0, 0].element)
        vector = a * vector
    above = [sum(below[i] * markov[k - i] for i in range(k + 1)) for k in range(size)]
    top, bottom = (
        sympy.Add(*(a.domain.to_sympy(x) * s**k for k, x in enumerate(reversed(part))))
        for part in (above, below)
    )
    # Factoring in many symbols can take seconds. Where it is in vain, so it is for any numbers.
    symbols = (top.free_symbols | bottom.free_symbols) - {s}
    trial = {x: sympy.Integer(sympy.prime(200 + k)) for k, x in enumerate(sympy.ordered(symbols))}
    for each in (trial, {}) if trial else ({},):
        ratio = sympy.factor(top.xreplace(each)) / sympy.factor(bottom.xreplace(each))
        factors = sympy.Mul.make_args(sympy.denom(ratio))
        if any(sympy.degree(x.as_base_exp()[0], s) > 2 for x in factors if x.has(s)):
            raise NoClosedResponse
    top, bottom = sympy.fraction(ratio)
    scale, poles = bottom.as_independent(s, as_Add=False)
    roots: dict[sympy.Expr, int] = {}
    for factor, count in (x.as_base_exp() for x in sympy.Mul.make_args(poles) if x.has(s)):
        polynomial = sympy.Poly(factor, s)
        scale *= polynomial.LC() ** count
        roots |= dict.fromkeys(_roots(polynomial, givens), int(count))
    total = sympy.S.Zero
    for root, count in roots.items():
        for gap in [root - x for x in roots if x != root] + [root] * (steps and root != 0):
            if givens.number(gap).expand() == 0:
                raise NoClosedResponse
            if not gap.has(sympy.I):
                givens.differs(gap)
        rest = top / scale / sympy.prod((s - x) ** k for x, k in roots.items() if x != root)
        for k in range(count):
            order = count - 1 - k
            weight = rest.diff(s, order).subs(s, root) / sympy.factorial(order)
            total += _term(weight, root, k, time, steps)
    return total


def _roots(polynomial: sympy.Poly, givens: Givens) -> list[sympy.Expr]:
    _, b, *c = (sympy.factor(x / polynomial.LC()) for x in polynomial.all_coeffs())
    if not c:
        return [-b]
    discriminant = sympy.factor(b**2 / 4 - c[0])
    sign = givens.sign(discriminant)
    if sign == 0:
        raise NoClosedResponse
    half = sympy.sqrt(discriminant) if sign > 0 else sympy.I * sympy.sqrt(-discriminant)
    return [-b / 2 + half, -b / 2 - half]


def _is_root(expr: sympy.Expr) -> bool:
    return expr.is_Pow and expr.exp.is_Rational and expr.exp.q == 2


def _term(
    weight: sympy.Expr, root: sympy.Expr, k: int, time: sympy.Expr, steps: bool
) -> sympy.Expr:
    """Of a complex root, the real part: its conjugate cancels the rest."""
    imaginary = root.coeff(sympy.I)
    if weight.has(sympy.I):
        parts = hiding(weight, _is_root, lambda x: sympy.Tuple(*x.as_real_imag()), positive=True)
        real, other = map(sympy.factor, parts)
    else:
        real, other = sympy.factor(weight), sympy.S.Zero
    if steps and imaginary != 0:
        raise NoClosedResponse
    if steps and root == 0:
        return real * sympy.KroneckerDelta(time, k)
    if steps:
        return real * sympy.ff(time, k) / sympy.factorial(k) * root ** (time - k)
    wave = real * sympy.cos(imaginary * time) - other * sympy.sin(imaginary * time)
    decay = sympy.exp(sympy.expand(root - sympy.I * imaginary).factor() * time)
    return wave * time**k / sympy.factorial(k) * decay

"""Whether a step of the reference has passed over a pulse that lies between its nodes.

A pulse such as exp(-(u / 1e-6)**2) peaks, or is halfway up, where an argument in it turns or is 0.
That argument is no pulse itself, so its series shows where to look.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache

import numpy as np
import sympy
from numpy.polynomial import chebyshev

from .collocation import DEGREE, Decimals, Known, evaluate, tables

ROUGH = Decimal("0.01")
"""The last terms of an argument's series may be this share of it, as beside the zero of a root."""
STRAY = Decimal("1e-9")
"""A formula that leaves its series by this share of its size has a feature of its own there."""


@lru_cache(1000)
def inner_parts(formulas: sympy.Tuple) -> list[sympy.Expr]:
    """The arguments of functions, and the bases of poles and of powers that no series holds."""
    found = {arg for each in formulas.atoms(sympy.Function) for arg in each.args}
    for power in formulas.atoms(sympy.Pow):
        found |= set() if power.exp.is_Integer and 0 < power.exp < DEGREE else set(power.args)
    return sorted(found, key=sympy.default_sort_key)


def zeros_of(terms: Decimals) -> list[Decimal]:
    """Those of a series, in floats, as shares of its width."""
    scaled = (terms / (abs(terms).max() or 1)).astype(float)
    roots = chebyshev.chebroots(chebyshev.chebtrim(scaled, 1e-15))
    return [Decimal((x.real + 1) / 2) for x in roots if abs(x.imag) < 1e-3 and abs(x.real) < 1]


def hides_pulse(
    formulas: list[sympy.Expr],
    inner: list[sympy.Expr],
    known: Known,
    point: Callable[[Decimal], Known],
) -> bool:
    """`known` has the values at the nodes, and `point` gives the state at a share of the width."""
    series, shares = tables()[1], []
    for part in inner:
        if not _are_finite(values := evaluate(part, known)):
            continue
        terms = series @ (values * np.ones(DEGREE + 1, int))
        if abs(terms[-2:]).sum() <= ROUGH * abs(terms).sum():
            shares += zeros_of(terms) + zeros_of(chebyshev.chebder(terms))
        elif _is_wave(part):
            return True  # a shorter step will resolve it
    for share in shares:
        there = point(share)
        for formula in formulas:
            values, value = evaluate(formula, known), evaluate(formula, there)
            if np.ndim(values) and _are_finite(np.append(values, value)):
                terms = series @ values
                allowed = STRAY * abs(values).max() + 100 * abs(terms[-2:]).sum()
                if abs(value - chebyshev.chebval(2 * share - 1, terms)) > allowed:
                    return True
    return False


def _is_wave(part: sympy.Expr) -> bool:
    """Whether it has only sines and positive powers, and so is nowhere steep without bound."""
    has_pole = not all(power.exp.is_positive for power in part.atoms(sympy.Pow))
    return not has_pole and all(
        x.func in (sympy.sin, sympy.cos) for x in part.atoms(sympy.Function)
    )


def _are_finite(values: Decimals) -> bool:
    return all(Decimal(x).is_finite() for x in np.ravel(values))

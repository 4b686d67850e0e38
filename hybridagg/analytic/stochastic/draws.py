"""Expectations of polynomials in draws."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import sympy

from ...errors import NotSolvable
from ...model.draws import Draw
from ...model.symbols import Duration
from ...model.sympy_internals import stirling
from ..system import exact


def unwrapped(formula: sympy.Basic) -> sympy.Basic:
    """Without the marks that ask the engine to check a duration."""
    return formula.replace(Duration, lambda time: time)


def exponential_rate(time: sympy.Expr) -> sympy.Expr | None:
    """The rate of `time`, if it is an exponential draw or a multiple of one."""
    draws = time.atoms(Draw)
    if len(draws) != 1:
        return None
    (draw,) = draws
    scale = time / draw
    if scale.has(Draw):
        return None
    if draw.law in ("gamma", "weibull") and draw.parameters[0] is sympy.S.One:
        return 1 / (draw.parameters[1] * scale)
    return draw.parameters[0] / scale if draw.law == "exponential" else None


def expectation(expr: sympy.Expr) -> sympy.Expr:
    """The mean of `expr` over its draws."""
    expr = sympy.sympify(expr)
    while draws := expr.atoms(Draw):
        # A draw whose parameters are drawn is averaged first, given those.
        draw = next(x for x in draws if not any(y != x and y.has(x) for y in draws))
        x = sympy.Dummy(real=True)
        expr = expr.xreplace({draw: x})
        if draw.law in ("choice", "bernoulli"):
            expr = sympy.Add(*(p * expr.xreplace({x: value}) for value, p in _outcomes(draw)))
            continue
        powers = sympy.collect(sympy.expand(expr), x, evaluate=False)
        if not expr.is_polynomial(x):
            raise NotSolvable(f"{expr.xreplace({x: draw})} is not a polynomial in its draws.")
        expr = sympy.Add(*(c * _moment(draw, int(sympy.degree(k, x))) for k, c in powers.items()))
    return expr


def lowest(expr: sympy.Expr) -> sympy.Expr:
    """A value that `expr` never falls below, if it is a sum of multiples of draws."""
    if not expr.has(Draw):
        return expr
    if expr.is_Add:
        return sympy.Add(*map(lowest, expr.args))
    if isinstance(expr, Draw) and expr.law in ("uniform", "triangular"):
        return lowest(expr.parameters[0])
    if isinstance(expr, Draw) and expr.law == "choice":
        return sympy.Min(*(lowest(value) for value, _ in _outcomes(expr)))
    if isinstance(expr, Draw) and expr.law == "draw":
        return exact(float(expr.parameters[0].value.support()[0]))
    return sympy.S.Zero if expr.is_nonnegative else -sympy.oo


def extent(expr: sympy.Expr, given: dict[Any, Any] | None = None) -> tuple[Any, Any]:
    """Bounds on a formula in numbers and draws, by interval arithmetic."""
    spans = dict(given or {})
    for draw in expr.atoms(Draw):
        finite = draw.law in ("choice", "bernoulli")
        ends = [x for x, _ in _outcomes(draw)] if finite else _scipy_law(draw).support()
        spans[draw] = sympy.AccumBounds(exact(min(ends)), exact(max(ends)))
    found = expr.xreplace(spans)
    if isinstance(found, sympy.AccumBounds):
        return found.min, found.max
    return (found, found) if found.is_comparable else (-sympy.oo, sympy.oo)


def rough_expectation(expr: sympy.Expr) -> sympy.Expr:
    """By quadrature, of any formula in numbers and one draw."""
    draws, x = list(expr.atoms(Draw)), sympy.Dummy()
    if all(draw.law in ("choice", "bernoulli") for draw in draws):
        return expectation(expr).evalf()
    if len(draws) > 1:
        raise NotSolvable(f"{expr} is no polynomial, and has several draws.")
    function = np.vectorize(sympy.lambdify(x, expr.xreplace({draws[0]: x}), "scipy"))
    with warnings.catch_warnings(action="error"):
        try:
            return sympy.Float(_scipy_law(draws[0]).expect(function))
        except Warning:
            raise NotSolvable(f"the mean of {expr} may be infinite.") from None


def _scipy_law(draw: Draw) -> Any:
    from scipy import stats

    if draw.law == "draw":
        return draw.parameters[0].value
    if any(x.has(Draw) for x in draw.parameters):
        raise NotSolvable(f"the parameters of {draw} are drawn too.")
    a, b, *_ = *map(float, draw.parameters), 0.0
    match draw.law:
        case "uniform":
            return stats.uniform(a, b - a)
        case "exponential":
            return stats.expon(scale=1 / a)
        case "normal":
            return stats.norm(a, b)
        case "lognormal":
            return stats.lognorm(b, scale=np.exp(a))
        case "gamma" | "weibull":
            return (stats.gamma if draw.law == "gamma" else stats.weibull_min)(a, scale=b)
    raise NotSolvable(f"only polynomials in {draw} have a known mean.")


def _outcomes(draw: Draw) -> list[tuple[sympy.Expr, sympy.Expr]]:
    given = draw.parameters
    if draw.law == "bernoulli":
        return [(sympy.S.One, given[0]), (sympy.S.Zero, 1 - given[0])]
    return list(zip(given[: len(given) // 2], given[len(given) // 2 :], strict=True))


def _moment(draw: Draw, k: int) -> sympy.Expr:
    if k == 0:
        return sympy.S.One
    a, b, c = (*draw.parameters, sympy.nan, sympy.nan)[:3]
    match draw.law:
        case "exponential":
            return sympy.factorial(k) / a**k
        case "uniform":
            return sum(a**i * b ** (k - i) for i in range(k + 1)) / (k + 1)
        case "triangular":
            powers = [(i, j, k - i - j) for i in range(k + 1) for j in range(k + 1 - i)]
            return sum(a**i * b**j * c**m for i, j, m in powers) / len(powers)
        case "normal":
            return sum(
                sympy.binomial(k, i) * sympy.factorial2(i - 1) * b**i * a ** (k - i)
                for i in range(0, k + 1, 2)
            )
        case "lognormal":
            return sympy.exp(k * a + k**2 * b**2 / 2)
        case "gamma":
            return sympy.prod(a + i for i in range(k)) * b**k
        case "weibull":
            return sympy.gamma(1 + k / a) * b**k
        case "poisson":
            return sum(stirling(k, i) * a**i for i in range(1, k + 1))
    # SciPy knows the first four in closed form where it can, and says when they do not exist.
    known = [exact(float(x)) for x in a.value.stats("mvsk"[:k])] if 1 < k <= 4 else []
    known = [exact(float(a.value.mean()))] if k == 1 else known
    if not known or not all(x.is_finite for x in known):
        raise NotSolvable(f"moment {k} of {draw} does not exist, or is not known.")
    mean, variance, skew, excess = (*known, 0, 0, 0)[:4]
    central = [1, 0, variance, skew * sympy.sqrt(variance) ** 3, (excess + 3) * variance**2]
    return sum(sympy.binomial(k, i) * central[i] * mean ** (k - i) for i in range(k + 1))

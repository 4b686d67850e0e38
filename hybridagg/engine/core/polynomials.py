"""Values of polynomials. One is `terms[first : first + degree + 1]`, lowest power first.

Those of the Taylor method go by Estrin's scheme, whose products do not wait for each other.
"""

from __future__ import annotations

import math

from ...conventions import ORDER

FUSING = True
_UP_TO = tuple(tuple(range(count)) for count in range(ORDER + 2))
_SHARES = tuple(1.0 / math.comb(ORDER, j) for j in range(ORDER + 1))
_SUMS = tuple(j for i in range(ORDER) for j in range(ORDER, i, -1))
"""Adding to each of these places the one before it builds Pascal's triangle."""


def evaluate(terms: list[float], first: int, degree: int, s: float) -> float:
    if degree == ORDER:
        return estrin(terms, first, s)
    value = terms[first + degree]
    for j in range(first + degree - 1, first - 1, -1):
        value = value * s + terms[j]
    return value


def estrin(p: list[float], j: int, s: float) -> float:
    square = s * s
    fourth = square * square
    low = _four(p, j, s, square) + fourth * _four(p, j + 4, s, square)
    high = _four(p, j + 8, s, square) + fourth * (_four(p, j + 12, s, square) + fourth * p[j + 16])
    return low + fourth * fourth * high


def _four(p: list[float], j: int, s: float, square: float) -> float:
    return (p[j] + s * p[j + 1]) + square * (p[j + 2] + s * p[j + 3])


def value_and_slope(terms: list[float], first: int, degree: int, s: float) -> tuple[float, float]:
    if degree == ORDER:
        return estrin(terms, first, s), _slope(terms, first, s)
    value, slope = terms[first + degree], 0.0
    for j in range(first + degree - 1, first - 1, -1):
        slope = slope * s + value
        value = value * s + terms[j]
    return value, slope


def _slope(p: list[float], j: int, s: float) -> float:
    square = s * s
    fourth = square * square
    low = _four_slopes(p, j, 1, s, square) + fourth * _four_slopes(p, j, 5, s, square)
    high = _four_slopes(p, j, 9, s, square) + fourth * _four_slopes(p, j, 13, s, square)
    return low + fourth * fourth * high


def _four_slopes(p: list[float], j: int, k: int, s: float, square: float) -> float:
    low = k * p[j + k] + s * ((k + 1) * p[j + k + 1])
    return low + square * ((k + 2) * p[j + k + 2] + s * ((k + 3) * p[j + k + 3]))


def movement(terms: list[float], first: int, degree: int, s: float) -> float:
    """A bound on how far the polynomial moves between 0 and `s`."""
    if degree == ORDER:
        return _sizes(terms, first + 1, s)
    bound = 0.0
    for j in range(first + degree, first, -1):
        bound = (bound + abs(terms[j])) * s
    return bound


def _sizes(p: list[float], j: int, s: float) -> float:
    square = s * s
    fourth = square * square
    low = _four_sizes(p, j, s, square) + fourth * _four_sizes(p, j + 4, s, square)
    high = _four_sizes(p, j + 8, s, square) + fourth * _four_sizes(p, j + 12, s, square)
    return s * (low + fourth * fourth * high)


def _four_sizes(p: list[float], j: int, s: float, square: float) -> float:
    return (abs(p[j]) + s * abs(p[j + 1])) + square * (abs(p[j + 2]) + s * abs(p[j + 3]))


def enclose(terms: list[float], first: int, span: float, side: float, out: list[float]) -> float:
    """Write the Bernstein coefficients of `side` times a series, on [0, span]; they bound it.

    Its loops are over tuples, so they are compiled unrolled.
    """
    out[0], out[1], step = side, side * span, span
    for known in (2, 4, 8, 16):  # the powers by doubling, so that few wait for each other
        step *= step
        for j in _UP_TO[known if 2 * known <= ORDER else 1]:
            out[known + j] = out[j] * step
    for j in _UP_TO[ORDER + 1]:
        out[j] = terms[first + j] * (out[j] * _SHARES[j])
    for j in _SUMS:
        out[j] += out[j - 1]
    return out[ORDER]

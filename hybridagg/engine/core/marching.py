"""The first zero or touch of any polynomial that starts above zero: where `roots` has no short cut.

The polynomial is `p[: n + 1]`, and the rest of `p` is work space for two more. What is found goes
into the guard's `root`; a touch also sets its `beyond` and `touch_slack`.
"""

from __future__ import annotations

from math import inf, sqrt

from ...conventions import ROUNDING
from .clock import EPSILON
from .polynomials import evaluate, movement, value_and_slope
from .records import Guard

FUSING = True

CONVERGED, MOST_DESCENTS = 1e-9, 100
"""After this relative correction the next, about its square, would be lost in rounding. The
turns are enough for bisection alone to find every digit of a root that is not tiny."""


def root_bound(p: list[float], n: int) -> float:
    """Beyond this there is neither a root nor a turning point (Fujiwara's bound)."""
    bound = 0.0
    for j in range(n):
        bound = max(bound, abs(p[j] / p[n]) ** (1.0 / (n - j)))
    return 2.5 * bound  # the theorem has 2, at which a root may lie


def _touch(guard: Guard, s: float, noise: float, curvature: float) -> None:
    guard.root, guard.beyond = s, guard.side
    # Twice the slope that the parabola has where it is `noise` above its vertex.
    guard.touch_slack = 4.0 * sqrt(noise * curvature)


def solve_quadratic(guard: Guard, p: list[float], span: float, noise: float) -> None:
    if p[2] > 0.0:
        if p[1] >= 0.0:
            return
        vertex = -0.5 * p[1] / p[2]
        noise += ROUNDING * p[0]
        if abs(p[0] + 0.5 * p[1] * vertex) <= noise:
            if vertex <= span:
                _touch(guard, vertex, noise, p[2])
            return
    discriminant = p[1] * p[1] - 4.0 * p[0] * p[2]
    if discriminant >= 0.0:
        # Of the two forms, take the one that does not cancel.
        width = sqrt(discriminant)
        s = 2.0 * p[0] / (width - p[1]) if p[1] < 0.0 else -0.5 * (p[1] + width) / p[2]
        if s <= span:
            guard.root = s


def march(guard: Guard, p: list[float], n: int, span: float, noise: float) -> None:
    """Cross the span in pieces so short that each is clear of zero, monotonic, or convex."""
    q = n + 1  # the piece, as a polynomial on [0, 1], follows p in the work space
    left, width = 0.0, span
    while left < span:
        width = min(width, span - left)
        _restrict(p, n, left, width)
        fall = slope_range = bend_range = 0.0
        end = p[q]
        for j in range(1, n + 1):
            term = p[q + j]
            end += term
            fall += min(term, 0.0)
            if j > 1:
                slope_range += j * abs(term)
            if j > 2:
                bend_range += j * (j - 1) * abs(term)
        error = noise + ROUNDING * (p[0] + (movement(p, 0, n, left) if left > 0.0 else 0.0))
        reach = 0.0  # if positive, the piece has just one root before it
        if p[q] + fall > error or p[q + 1] > slope_range:
            pass
        elif -p[q + 1] > slope_range and abs(end) > error:
            reach = 1.0 if end < 0.0 else 0.0
        elif 2.0 * p[q + 2] > bend_range:
            bottom = _bottom(p, q, n)
            depth = evaluate(p, q, n, bottom)
            if 0.0 < bottom < 1.0 and abs(depth) <= error:
                _touch(guard, left + bottom * width, error, p[q + 2] / (width * width))
                return
            if depth <= 0.0 and (depth < -error or left + width >= span):
                reach = bottom
        elif -p[q + 1] > slope_range or width <= EPSILON * left or abs(end - p[q]) - fall <= error:
            reach = 1.0 if end <= 0.0 else 0.0
        else:
            width *= 0.5
            continue
        if reach > 0.0:
            guard.root = left + width * _descend(p, q, n, reach)
            return
        left += width
        width *= 2.0


def _restrict(p: list[float], n: int, left: float, width: float) -> None:
    """Write p(left + width * s) after p."""
    q = n + 1
    for j in range(n + 1):
        p[q + j] = p[j]
    if left > 0.0:
        for i in range(n):
            for j in range(q + n - 1, q + i - 1, -1):
                p[j] += left * p[j + 1]
    power = 1.0
    for j in range(1, n + 1):
        power *= width
        p[q + j] *= power


def _bottom(p: list[float], q: int, n: int) -> float:
    """Where a convex piece is lowest."""
    falling = q + n + 1
    for j in range(n):
        p[falling + j] = -(j + 1) * p[q + j + 1]
    if p[falling] <= 0.0:
        return 0.0
    if evaluate(p, falling, n - 1, 1.0) >= 0.0:
        return 1.0
    return _descend(p, falling, n - 1, 1.0)


def _descend(p: list[float], first: int, n: int, high: float) -> float:
    """The one root between 0 and `high`, by Newton's method kept within a bracket."""
    if p[first] <= 0.0:
        return 0.0
    low = 0.0
    s = -p[first] / p[first + 1] if p[first] < -p[first + 1] * high else high
    for _ in range(MOST_DESCENTS):
        value, slope = value_and_slope(p, first, n, s)
        if value > 0.0:
            low = s
        else:
            high = s
        guess = s - value / slope if slope < 0.0 else inf
        if abs(guess - s) <= CONVERGED * s:
            return guess
        s = guess if low < guess < high else 0.5 * (low + high)
        if high - low <= EPSILON * high:
            break
    return s

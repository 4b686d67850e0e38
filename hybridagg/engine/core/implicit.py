"""The implicit method for few states: Radau IIA with five stages, of order nine.

A step is the collocation polynomial u. Its error is estimated from the defect f(u) - u' inside the
step, so the polynomial is as accurate as its end, which roots need.

`world.implicit` holds, for n states: the rates, their sizes and the Jacobian, which generated
code writes, and then the stretches that `layout` gives.
"""

from __future__ import annotations

from math import inf, sqrt

import numpy as np
from numpy.polynomial import legendre

from ...conventions import ORDER, STAGES
from .clock import EPSILON
from .linear import factor, solve
from .polynomials import evaluate
from .records import Aggregate, World

MOST_STATES, MOST_INTERPRETED = 24, 3
"""Beyond these, dense factors lose to SciPy's Radau."""

FLOOR = 1e-265
"""Of errors. It is above the noise that Taylor steps leave of a state that has died away."""

STIFF = 3.5
"""A step of so many times the fastest decay is held there by stability, and not by accuracy."""


def _tableau() -> tuple[tuple[float, ...], ...]:
    """The nodes, stages to powers, and T, its inverse and Λ, where the method's A is T Λ⁻¹ T⁻¹."""
    # With NumPy 2.5 the roots have a complex type, though they are real.
    nodes = (legendre.legroots([0] * (STAGES - 1) + [-1, 1]).real + 1) / 2
    nodes[-1] = 1.0
    powers = np.arange(1, STAGES + 1)
    to_powers = np.linalg.inv(nodes[:, None] ** powers)
    to_slopes = (powers * nodes[:, None] ** (powers - 1)) @ to_powers
    values, vectors = np.linalg.eig(to_slopes)
    real, *pairs = np.argsort(values.imag)[STAGES // 2 :]
    columns = [
        vectors[:, real].real,
        *(part for k in pairs for part in (vectors[:, k].real, vectors[:, k].imag)),
    ]
    basis = np.array(columns).T
    matrices = (
        nodes,
        to_powers,
        to_slopes,
        basis,
        np.linalg.inv(basis),
        np.linalg.solve(basis, to_slopes @ basis),
    )
    return tuple(tuple(matrix.ravel().tolist()) for matrix in matrices)


NODES, TO_POWERS, TO_SLOPES, BASIS, FROM_BASIS, BLOCKS = _tableau()
PROBES = (0.02, 0.43)
"""Where in a step the defect is taken: near its start, and in the widest gap between nodes."""


def layout(n: int) -> tuple[int, int, int, int, int, int]:
    """The initial state, the tolerances, the stages, two more like them, and the factors."""
    start = 2 * n + n * n
    stages = start + 2 * n
    return (
        start,
        start + n,
        stages,
        stages + STAGES * n,
        stages + 2 * STAGES * n,
        stages + 3 * STAGES * n,
    )


def room(n: int) -> int:
    return layout(n)[5] + (STAGES // 2 + 1) * (4 * n * n + 2 * n)


def implicit_segment(world: World, a: Aggregate, reviewing: int) -> int:
    """Make a segment and return 1, or return 0 if an explicit method would do as well."""
    w, n = world.implicit, a.kind.n_flowing
    start = layout(n)[0]
    step = a.unit * a.span if reviewing else a.stride
    a.kind.jacobian(world, a, 0)
    a.stiff = step * _fastest_rate(w, n) > (STIFF if reviewing else 0.5)
    if not a.stiff:
        return 0
    for i in range(n):
        w[start + i] = a.z[i]
    time, error = a.time, inf
    for _ in range(30):
        step = min(step, world.max_step)
        error = _attempt(world, a, time, step)
        if error <= 1.0:
            break
        step *= max(0.8 * error ** (-1.0 / (STAGES + 1)), 0.2) if error < inf else 0.3
    a.time = time
    for i in range(n):
        a.z[i] = w[start + i]
    a.unit, a.degree = step, ORDER
    a.kind.along(world, a, 0)
    a.span = min(a.span, 1.0)
    a.stride = step * min(0.85 * (error + 1e-12) ** (-1.0 / (STAGES + 1)), 8.0, 8.0 * a.span)
    a.stiff = error <= 1.0 and a.span > 0.0
    return 1 if a.stiff else 0


def _fastest_rate(w: list[float], n: int) -> float:
    """The spectral radius of the Jacobian, roughly, by power iteration."""
    x, y = layout(n)[2], layout(n)[3]
    for i in range(n):
        w[x + i] = 1.0 / (i + 1.5) - i % 2
    growth = last = 0.0
    for _ in range(6):
        last, growth = growth, 1e-300
        for i in range(n):
            total = 0.0
            for j in range(n):
                total += w[2 * n + i * n + j] * w[x + j]
            w[y + i] = total
            growth = max(growth, abs(total))
        for i in range(n):
            w[x + i] = w[y + i] / growth
    return sqrt(growth) * sqrt(last)


def _attempt(world: World, a: Aggregate, time: float, step: float) -> float:
    """Write the polynomial for this step, and return its error over what is allowed."""
    w, n, terms = world.implicit, a.kind.n_flowing, a.kind.terms
    start, allowed, stages, defect, _, factors = layout(n)
    _factor_blocks(w, n, step)
    if not _newton(world, a, time, step):
        return inf
    for i in range(n):
        a.series[i * terms] = w[start + i]
        for k in range(STAGES):
            a.series[i * terms + 1 + k] = _row_times(TO_POWERS, k, w, stages + i, n)
        for k in range(STAGES + 1, terms):
            a.series[i * terms + k] = 0.0
    error = 0.0
    for s in PROBES:
        for i in range(n):
            a.z[i] = evaluate(a.series, i * terms, STAGES, s)
        a.time = time + s * step
        a.kind.rates(world, a, 0)
        for i in range(n):
            slope = 0.0
            for k in range(STAGES, 0, -1):
                slope = slope * s + k * a.series[i * terms + k]
            w[defect + i] = w[i] - slope / step
        solve(w, factors, n, defect)
        for i in range(n):
            ratio = abs(w[defect + i]) / w[allowed + i]
            error = max(error, ratio) if ratio == ratio else inf
    return error


def _row_times(
    matrix: tuple[float, ...], row: int, w: list[float], first: int, stride: int
) -> float:
    total = 0.0
    for j in range(STAGES):
        total += matrix[row * STAGES + j] * w[first + j * stride]
    return total


def _factor_blocks(w: list[float], n: int, step: float) -> None:
    """Λ/h - J for the one real eigenvalue, and then for each pair."""
    for block in range(STAGES // 2 + 1):
        low, size = max(2 * block - 1, 0), n * min(block + 1, 2)
        first = layout(n)[5] + block * (4 * n * n + 2 * n)
        for p in range(size // n):
            for q in range(size // n):
                diagonal = BLOCKS[(low + p) * STAGES + low + q] / step
                for i in range(n):
                    row = first + (p * n + i) * size + q * n
                    for j in range(n):
                        w[row + j] = -w[2 * n + i * n + j] if p == q else 0.0
                    w[row + i] += diagonal
        factor(w, first, size)


def _newton(world: World, a: Aggregate, time: float, step: float) -> bool:
    """Find the stages, as changes from the initial state, keeping the Jacobian fixed."""
    w, n = world.implicit, a.kind.n_flowing
    start, allowed, stages, residuals, corrections, factors = layout(n)
    for i in range(STAGES * n):
        w[stages + i] = 0.0
    last = inf
    for iteration in range(12):
        for k in range(STAGES):
            for i in range(n):
                a.z[i] = w[start + i] + w[stages + k * n + i]
            a.time = time + NODES[k] * step
            a.kind.rates(world, a, 0)
            for i in range(n):
                w[residuals + k * n + i] = w[i] - _row_times(TO_SLOPES, k, w, stages + i, n) / step
        for k in range(STAGES):
            for i in range(n):
                w[corrections + k * n + i] = _row_times(FROM_BASIS, k, w, residuals + i, n)
        for block in range(STAGES // 2 + 1):
            first = factors + block * (4 * n * n + 2 * n)
            solve(w, first, n * min(block + 1, 2), corrections + max(2 * block - 1, 0) * n)
        change = 0.0
        for i in range(n):
            moved, size = 0.0, abs(w[start + i])
            for k in range(STAGES):
                correction = _row_times(BASIS, k, w, corrections + i, n)
                w[stages + k * n + i] += correction
                moved, size = (
                    moved + abs(correction),
                    max(size, abs(w[start + i] + w[stages + k * n + i])),
                )
            rounding = 10.0 * EPSILON * w[n + i] * step / (1.0 + step * abs(w[2 * n + i * n + i]))
            w[allowed + i] = world.rtol * size + rounding + max(world.atol, FLOOR)
            change += moved / w[allowed + i]
        if not change < (last if iteration > 2 else inf):
            return change < 3.0 * n
        if change < 0.1 or (iteration > 0 and change * change < 0.02 * (last - change)):
            return True
        last = change
    return False

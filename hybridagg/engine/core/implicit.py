"""The implicit method for few states: Radau IIA with five stages, of order nine.

A step is the collocation polynomial u. Its error is estimated from the defect f(u) - u' inside the
step, so the polynomial is as accurate as its end, which roots need.

Generated code writes the n rates, their sizes and the Jacobian to `world.implicit`, one after the
other. The method's own arrays are in `world.collocation`.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, sqrt

import numpy as np
from numpy.polynomial import legendre

from ...conventions import ORDER, STAGES
from .clock import EPSILON
from .linear import factor, solve
from .polynomials import evaluate
from .records import Aggregate, World

FUSING = True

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

BLOCK_COUNT = STAGES // 2 + 1
"""Λ has a block for its one real eigenvalue, and one for each complex pair."""


def _rate(world: World, i: int) -> float:
    return world.implicit[i]


def _rate_size(world: World, n: int, i: int) -> float:
    return world.implicit[n + i]


def _jacobian_row(n: int, i: int) -> int:
    """Where it begins in `world.implicit`."""
    return (2 + i) * n


def block_start(n: int, block: int) -> int:
    """Where it begins in `Collocation.factors`. Each has room for 2n rows, and their pivots."""
    return block * (4 * n * n + 2 * n)


def implicit_segment(world: World, a: Aggregate, reviewing: int) -> int:
    """Make a segment and return 1, or return 0 if an explicit method would do as well."""
    start, n = world.collocation.start, a.kind.n_flowing
    step = a.unit * a.span if reviewing else a.stride
    a.kind.jacobian(world, a, 0)
    a.stiff = step * _fastest_rate(world, n) > (STIFF if reviewing else 0.5)
    if not a.stiff:
        return 0
    for i in range(n):
        start[i] = a.z[i]
    time, error = a.time, inf
    for _ in range(30):
        step = min(step, world.max_step)
        error = _attempt(world, a, time, step)
        if error <= 1.0:
            break
        step *= max(0.8 * error ** (-1.0 / (STAGES + 1)), 0.2) if error < inf else 0.3
    a.time = time
    for i in range(n):
        a.z[i] = start[i]
    a.unit, a.degree = step, ORDER
    a.kind.along(world, a, 0)
    a.span = min(a.span, 1.0)
    a.stride = step * min(0.85 * (error + 1e-12) ** (-1.0 / (STAGES + 1)), 8.0, 8.0 * a.span)
    a.stiff = error <= 1.0 and a.span > 0.0
    return 1 if a.stiff else 0


def _fastest_rate(world: World, n: int) -> float:
    """The spectral radius of the Jacobian, roughly, by power iteration."""
    jacobian = world.implicit
    x, y = world.collocation.stages, world.collocation.residuals  # both are free between steps
    for i in range(n):
        x[i] = 1.0 / (i + 1.5) - i % 2
    growth = last = 0.0
    for _ in range(6):
        last, growth = growth, 1e-300
        for i in range(n):
            total, row = 0.0, _jacobian_row(n, i)
            for j in range(n):
                total += jacobian[row + j] * x[j]
            y[i] = total
            growth = max(growth, abs(total))
        for i in range(n):
            x[i] = y[i] / growth
    return sqrt(growth) * sqrt(last)


def _attempt(world: World, a: Aggregate, time: float, step: float) -> float:
    """Write the polynomial for this step, and return its error over what is allowed."""
    work, n, terms = world.collocation, a.kind.n_flowing, a.kind.terms
    start, allowed, stages, defect = work.start, work.allowed, work.stages, work.residuals
    _factor_blocks(world, n, step)
    if not _newton(world, a, time, step):
        return inf
    for i in range(n):
        a.series[i * terms] = start[i]
        for k in range(STAGES):
            a.series[i * terms + 1 + k] = _row_times(TO_POWERS, k, stages, i, n)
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
            defect[i] = _rate(world, i) - slope / step
        solve(work.factors, 0, n, defect, 0)
        for i in range(n):
            ratio = abs(defect[i]) / allowed[i]
            error = max(error, ratio) if ratio == ratio else inf
    return error


def _row_times(matrix: Sequence[float], row: int, by_stage: list[float], i: int, n: int) -> float:
    """A row of the tableau times the values that state `i` has in the stages."""
    total = 0.0
    for j in range(STAGES):
        total += matrix[row * STAGES + j] * by_stage[j * n + i]
    return total


def _factor_blocks(world: World, n: int, step: float) -> None:
    """Λ/h - J for the one real eigenvalue, and then for each pair."""
    factors, jacobian = world.collocation.factors, world.implicit
    for block in range(BLOCK_COUNT):
        low, size = max(2 * block - 1, 0), n * min(block + 1, 2)
        first = block_start(n, block)
        for p in range(size // n):
            for q in range(size // n):
                diagonal = BLOCKS[(low + p) * STAGES + low + q] / step
                for i in range(n):
                    row, source = first + (p * n + i) * size + q * n, _jacobian_row(n, i)
                    for j in range(n):
                        factors[row + j] = -jacobian[source + j] if p == q else 0.0
                    factors[row + i] += diagonal
        factor(factors, first, size)


def _newton(world: World, a: Aggregate, time: float, step: float) -> bool:
    """Find the stages, as changes from the initial state, keeping the Jacobian fixed."""
    work, n = world.collocation, a.kind.n_flowing
    start, allowed, stages = work.start, work.allowed, work.stages
    residuals, corrections = work.residuals, work.corrections
    for i in range(STAGES * n):
        stages[i] = 0.0
    last = inf
    for iteration in range(12):
        for k in range(STAGES):
            for i in range(n):
                a.z[i] = start[i] + stages[k * n + i]
            a.time = time + NODES[k] * step
            a.kind.rates(world, a, 0)
            for i in range(n):
                residuals[k * n + i] = (
                    _rate(world, i) - _row_times(TO_SLOPES, k, stages, i, n) / step
                )
        for k in range(STAGES):
            for i in range(n):
                corrections[k * n + i] = _row_times(FROM_BASIS, k, residuals, i, n)
        for block in range(BLOCK_COUNT):
            low, rows = max(2 * block - 1, 0), n * min(block + 1, 2)
            solve(work.factors, block_start(n, block), rows, corrections, low * n)
        change = 0.0
        for i in range(n):
            moved, size = 0.0, abs(start[i])
            for k in range(STAGES):
                correction = _row_times(BASIS, k, corrections, i, n)
                stages[k * n + i] += correction
                moved += abs(correction)
                size = max(size, abs(start[i] + stages[k * n + i]))
            decay = abs(world.implicit[_jacobian_row(n, i) + i])
            rounding = 10.0 * EPSILON * _rate_size(world, n, i) * step / (1.0 + step * decay)
            allowed[i] = world.rtol * size + rounding + max(world.atol, FLOOR)
            change += moved / allowed[i]
        if not change < (last if iteration > 2 else inf):
            return change < 3.0 * n
        if change < 0.1 or (iteration > 0 and change * change < 0.02 * (last - change)):
            return True
        last = change
    return False

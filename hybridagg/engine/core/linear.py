"""Small dense linear systems, in a stretch of a list of numbers."""

from __future__ import annotations

FUSING = True


def factor(m: list[float], first: int, n: int) -> None:
    """LU with partial pivoting, in place. The pivots go in the `n` numbers after the matrix."""
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            if abs(m[first + i * n + k]) > abs(m[first + best * n + k]):
                best = i
        m[first + n * n + k] = best
        top, other = first + k * n, first + best * n
        for j in range(n):
            m[top + j], m[other + j] = m[other + j], m[top + j]
        m[top + k] = 1.0 / (m[top + k] if m[top + k] != 0.0 else 1e-300)
        for row in range(top + n, first + n * n, n):
            ratio = m[row + k] = m[row + k] * m[top + k]
            if ratio != 0.0:
                for j in range(k + 1, n):
                    m[row + j] -= ratio * m[top + j]


def solve(m: list[float], first: int, n: int, x: list[float], at: int) -> None:
    """Replace `x[at : at + n]` by the solution, given what `factor` left at `first`."""
    for i in range(n):
        other = at + int(m[first + n * n + i])
        value, x[other] = x[other], x[at + i]
        for j in range(i):
            value -= m[first + i * n + j] * x[at + j]
        x[at + i] = value
    for i in range(n - 1, -1, -1):
        value = x[at + i]
        for j in range(i + 1, n):
            value -= m[first + i * n + j] * x[at + j]
        x[at + i] = value * m[first + i * n + i]

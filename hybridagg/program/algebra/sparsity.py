"""Sparse Jacobians: their entries, the chains in them, and an order in which to factor them."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence

from .functions import partial_derivative
from .graph import TRUTHS, Node, Value, ratio, select, walk

CHAIN = 4
"""So many states, of which the others feed the last, are a chain."""


def jacobian(rates: Sequence[Value], states: Sequence[Node]) -> dict[tuple[int, int], Value]:
    """The derivatives of the rates by the states, where they are not zero."""
    slopes: dict[Value, dict[int, Value]] = {state: {j: 1.0} for j, state in enumerate(states)}
    for f in walk(rates):
        if f.op == "select":
            yes, no = (slopes.get(arg, {}) for arg in f.args[1:])
            slopes[f] = {j: select(f.args[0], yes.get(j, 0.0), no.get(j, 0.0)) for j in yes | no}
        elif f.args and f.op not in (*TRUTHS, "call"):
            own = slopes[f] = {}
            for i, arg in enumerate(f.args):
                factor = partial_derivative(f, i, ratio) if slopes.get(arg) else 0.0
                for j, slope in slopes.get(arg, {}).items():
                    own[j] = own.get(j, 0.0) + factor * slope
    rows = (slopes.get(rate, {}) for rate in rates)
    return {(i, j): x for i, row in enumerate(rows) for j, x in row.items() if x != 0.0}


def chain_ends(n: int, entries: Iterable[tuple[int, int]]) -> list[bool]:
    """For each state, whether it ends a chain. It may be fed directly or through other states."""
    feeders: list[list[int]] = [[] for _ in range(n)]
    for i, j in entries:
        feeders[i].append(j)
    upstream = [{i} for i in range(n)]
    for found in upstream:
        for _ in range(CHAIN - 1):
            found.update([j for i in found for j in feeders[i][:CHAIN]])
    return [len(found) >= CHAIN for found in upstream]


def eliminate(n: int, entries: Sequence[tuple[int, int]]) -> tuple[list[int], list[list[int]]]:
    """An order of the diagonal pivots, and in that order the columns of each row of the factors.

    By Markowitz's rule, each pivot is one that can fill in least. Of equals, the one that has
    waited longest goes first, so that one pivot's arithmetic need not wait for the last one's.
    """
    rows: list[set[int]] = [set() for _ in range(n)]
    columns: list[set[int]] = [set() for _ in range(n)]
    for i, j in entries:
        if i != j:
            rows[i].add(j)
            columns[j].add(i)
    heap = sorted((len(rows[k]) * len(columns[k]), 0, k) for k in range(n))
    lower: list[list[int]] = [[] for _ in range(n)]
    turns: dict[int, int] = {}
    while heap:
        cost, _, k = heapq.heappop(heap)
        if k in turns or cost != len(rows[k]) * len(columns[k]):
            continue
        turns[k] = len(turns)
        for i in columns[k]:
            lower[i].append(k)
        for own, others in (rows, columns), (columns, rows):
            for i in others[k]:
                own[i] |= own[k]
                own[i] -= {i, k}
        for i in rows[k] | columns[k]:
            heapq.heappush(heap, (len(rows[i]) * len(columns[i]), len(turns), i))
    return [*turns], [[*lower[i], i, *sorted(rows[i], key=turns.__getitem__)] for i in range(n)]

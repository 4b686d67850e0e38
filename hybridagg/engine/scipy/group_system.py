"""The flow of a large group, as the functions of time and state that SciPy's solvers call."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse

from ...conventions import CHAIN, COPY, GATHER, PRODUCT, SCALE, SUM
from ...program.lanes.groups import GroupPlan
from ...structure.levels import Indices
from ..core import linked
from ..core.records import Aggregate, Group, World
from ..interpreted.memory import Memory
from ..interpreted.namespace import UserError
from ..recording import Vector

DENSEST = 2e6
"""A value that would put more entries in the Jacobian, as a mean of very many does, is left out.
Newton's method then converges more slowly, but to the same result."""
_CURVE: list[tuple[str, type]] = [
    (name, np.int64) for name in ("level", "terms", "size", "side", "lane", "number", "curve")
]
_FLAGS = ("is_guard", "is_pulse", "is_root", "is_exponent")
_CURVE += [("factor", np.float64), *((name, np.bool_) for name in _FLAGS)]


def mean_by_label(values: Vector, labels: Indices) -> Vector:
    """For each value, the mean of all that have its label."""
    return np.bincount(labels, values)[labels] / np.bincount(labels)[labels]


class GroupSystem:
    """Its time counts from where the integration began, and `origin` is the present in that."""

    floor, noise = 0.0, None

    def __init__(self, plan: GroupPlan) -> None:
        self.plan, self.n = plan, plan.n_states
        self.t = self.origin = self.lead = 0.0
        self.start = np.zeros(self.n)
        self.refusal: Exception | None = None
        has_root = any(row["is_root"] for row in plan.curves)
        self.code = SimpleNamespace(
            curve_lines=None,
            is_opaque=plan.is_opaque,
            may_overflow=plan.is_opaque,
            may_kink=plan.is_opaque or has_root or plan.has_sizes,
            has_sizes=plan.has_sizes,
        )
        counts = [row["count"] for row in plan.curves if row["is_state"]] or [1]
        self.state_labels = np.repeat(np.arange(len(counts)), counts)
        self.curves = self._curves = _lanes_of_curves(plan)
        self.counts = [batch.size for batch in plan.batches]
        """By batch, the lanes that are in use."""
        sums = [row for row in plan.flows if row["sort"] == SUM]
        self._inputs = np.concatenate([row["target"] + np.arange(row["count"]) for row in sums])
        self.shown = np.append(np.arange(self.n), self._inputs[self._inputs < plan.plane])
        """The registers that members read."""

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("w", "_run")}

    @contextlib.contextmanager
    def attached(self, memory: Memory, world: World, group: Group) -> Iterator[None]:
        """While SciPy tries other states in the registers."""
        self.w, self._run = memory.array(group.registers), (memory, world, group)
        self.start = self.w[: self.n].copy()
        counts = [world.batches[k].count for k in range(group.first_batch, group.end_batch)]
        if counts != self.counts:
            pairs = zip(self.plan.batches, counts, strict=True)
            is_used = np.concatenate([np.arange(batch.size) < count for batch, count in pairs])
            self.counts, self.curves = counts, self._curves[is_used[self._curves["lane"]]]
        try:
            yield
        finally:
            self.w[: self.n], group.offset = self.start, 0.0
            del self.w, self._run

    def call(self, a: Aggregate, task: int) -> None:
        memory, world, _ = self._run
        memory.call(world.link, world, a, task)

    def members(self) -> list[int]:
        """The aggregate in each of its lanes."""
        _, world, group = self._run
        return [
            world.lanes[world.batches[number].first_lane + place].aggregate
            for number, batch in enumerate(self.plan.batches, group.first_batch)
            for place in range(batch.size)
        ]

    def on_boundaries(self) -> list[int]:
        """The aggregates that have a guard on its boundary."""
        is_on = self.curves["is_guard"] & (self.w[self.curves["side"]] == 0.0)
        members = self.members() if is_on.any() else []
        return [members[lane] for lane in self.curves["lane"][is_on]]

    def state(self) -> Vector:
        return self.start.copy() if self.n else np.zeros(1)

    def skip(self, lead: float) -> None:
        """Begin so much later, which is too little for the loop to count."""
        self.lead = lead

    def _evaluate(self, task: int, time: float, y: Vector) -> bool:
        _, world, group = self._run
        self.w[: self.n], group.offset = y[: self.n], time - self.origin + self.lead
        try:
            self.call(world.aggregates[group.head], task)
        except UserError as error:  # it is the function's fault only if no step is left
            self.refusal = error
            return False
        return True

    def rates(self, time: float, y: Vector) -> Vector:
        if not self._evaluate(linked.RATES, time, y):
            return np.full(len(y), math.nan)
        return self.w[self.n : 2 * self.n].copy() if self.n else np.zeros(1)

    each_rate = rates
    """One that has no value spoils no other."""

    def rate_sizes(self, time: float, y: Vector) -> Vector:
        if not (self.n and self._evaluate(linked.SIZES, time, y)):
            return np.zeros(len(y))
        sizes = self.w[self.plan.rate_sizes :][: self.n]
        return np.where(np.isfinite(sizes), sizes, 0.0)

    def values(self, time: float, y: Vector) -> Vector:
        """Of all registers that move."""
        is_known = self._evaluate(linked.VALUES, time, y)
        return self.w[: self.plan.plane] if is_known else np.full(self.plan.plane, math.nan)

    def is_sparse(self) -> bool:
        return self.n > 50

    def jacobian(self, time: float, y: Vector, sparse: bool = False) -> Any:
        """The recurrences for term 1 are linear, and lead from the states to the rates."""
        self._evaluate(linked.RATES, time, y)
        onward, n = self._linearised(), self.n
        reached = scipy.sparse.eye_array(self.plan.plane, n, format="csr")
        total = scipy.sparse.csr_array((n, n))
        readers = np.diff(onward.tocsc().indptr)
        while reached.nnz:
            is_kept = readers * np.diff(reached.indptr).astype(float) <= DENSEST
            reached = onward @ (reached if is_kept.all() else reached * is_kept[:, None]).tocsr()
            total += reached[n : 2 * n]
        if not n:
            return np.zeros((1, 1))
        return scipy.sparse.csc_matrix(total) if sparse else total.toarray()

    def diagonal(self, time: float, y: Vector) -> Vector:
        return self.jacobian(time, y, True).diagonal()

    def band(self) -> None:
        """Its Jacobian has no fixed pattern."""

    def _linearised(self) -> Any:
        plan, w = self.plan, self.w
        rows = [np.repeat(self._inputs, np.concatenate(self._by_row(plan.counts)))]
        columns = [np.concatenate(self._by_row(plan.sources))]
        entries = [np.concatenate(self._by_row(plan.weights))]
        for op in {tuple(op.values()): op for op in plan.flows}.values():
            lanes, pair = np.arange(self.counts[op["batch"]]), (op["left"], op["right"])
            if op["sort"] == GATHER and op["right"] < plan.plane:
                rows.append(np.full(len(lanes), op["target"]))
                columns.append(op["right"] + lanes)
                entries.append(np.ones(len(lanes)))
            elif op["sort"] == COPY:
                rows.append(op["target"] + lanes[1:])
                columns.append(np.full(len(lanes[1:]), op["target"]))
                entries.append(np.ones(len(lanes[1:])))
            elif op["sort"] in (SCALE, CHAIN, PRODUCT):
                for left, right in [pair, pair[::-1]] if op["sort"] == PRODUCT else [pair]:
                    rows.append(op["target"] + lanes)
                    columns.append(right + lanes)
                    entries.append(op["factor"] * w[left + lanes])
        row, column, entry = map(np.concatenate, (rows, columns, entries))
        kept = (row < plan.plane) & np.isfinite(entry)
        return scipy.sparse.csr_array((entry[kept], (row[kept], column[kept])), (plan.plane,) * 2)

    def _by_row(self, parts: list[Any]) -> list[Any]:
        """What the plan has for each sum, in the order of the operations."""
        firsts = [row["left"] for row in self.plan.flows if row["sort"] == SUM]
        return [parts[k] for k in np.argsort(np.argsort(firsts))]

    def decay_rate(self, time: float, y: Vector) -> float:
        """Of the fastest mode that decays. A step of several times its inverse is stiff."""
        self._evaluate(linked.RATES, time, y)
        onward, n = self._linearised(), self.n
        vector = last = np.cos(np.arange(n) ** 2)
        for _ in range(30):  # without the Jacobian itself, which a mean makes dense
            last = vector / (np.linalg.norm(vector) or 1.0)
            reached, vector = np.pad(last, (0, self.plan.plane - n)), np.zeros(n)
            while reached.any() and np.isfinite(reached).all():
                reached = onward @ reached
                vector += reached[n : 2 * n]
        return max(-float(last @ vector), 0.0)

    def blame(self) -> None:
        """Make the culprit the member whose state changes fastest, or has no rate."""
        _, world, _ = self._run
        y, lanes, first = self.state(), [np.zeros(0, np.int64)], 0
        speeds = np.nan_to_num(
            np.abs(self.rates(self.origin, y)) / (np.abs(y) + 1e-300), nan=np.inf
        )
        for batch in self.plan.batches:
            lanes += [first + np.arange(batch.size)] * len(batch.template.states)
            first += batch.size
        if self.n:
            world.culprit = self.members()[np.concatenate(lanes)[speeds.argmax()]]
            self.call(world.aggregates[world.culprit], linked.LOAD)


def _lanes_of_curves(plan: GroupPlan) -> Any:
    """A record for each lane of each curve that is not a state."""
    parts, first = [np.zeros(0, _CURVE)], 0
    ends = [row["first_guard"] for row in plan.batch_rows[1:]] + [len(plan.curves)]
    for batch, end in zip(plan.batch_rows, ends, strict=True):
        lanes = np.arange(batch["count"])
        for number, row in enumerate(plan.curves[batch["first_guard"] : end]):
            if not row["is_state"]:
                part = np.zeros(len(lanes), _CURVE)
                for name in ("level", "terms", "size", "side"):
                    part[name] = row[name] + lanes
                for name in ("factor", *_FLAGS):
                    part[name] = row[name]
                part["lane"], part["number"], part["curve"] = first + lanes, number, len(parts)
                parts.append(part)
        first += len(lanes)
    return np.concatenate(parts)

"""Builds the records of the large groups of a run."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..conventions import SLOPE
from ..program.lanes.groups import Rows
from ..program.program import Program
from ..structure.levels import Indices
from .core.records import Batch, Buffer, Curve, Feed, Group, Lane, Operation
from .interpreted.memory import Memory, Reference
from .recording import Flags

_LISTS = ("places", "cells", "polynomials", "ranks", "spreads")
_AS_PLANNED = ("plane", "scratch", "n_states", "first_late", "least", "by_series")


def lane_numbers(program: Program) -> Indices:
    """By aggregate, or -1. Lanes are numbered batch by batch."""
    members = _members(program)
    numbers = np.full(len(program.catalog.kind_of), -1)
    numbers[members] = np.arange(len(members))
    return numbers


def _members(program: Program) -> Indices:
    leaves = [batch.leaves for group in program.groups for batch in group.batches]
    return program.catalog.aggregate_of[np.concatenate([np.zeros(0, np.int64), *leaves])]


def group_records(memory: Memory, program: Program, traced: Flags) -> dict[str, Reference]:
    """The world's `groups`, `batches` and `lanes`, if it has any."""
    if not program.groups:
        return {}

    def numbers(values: Any, dtype: type = np.int64) -> Reference:
        return memory.numbers(np.array([values], dtype))[0]

    def table(cls: type, rows: Rows) -> Reference:
        columns = {}
        for name, example in rows[0].items() if rows else ():
            is_plain = isinstance(example, int | float)
            columns[name] = (
                np.array([row[name] for row in rows]) if is_plain else references(rows, name)
            )
        return memory.records(cls, 1, len(rows), **columns)[0]

    def references(rows: Rows, name: str) -> Reference:
        column = memory.references(len(rows))
        for k, row in enumerate(rows):
            column[k] = row[name]
        return column

    members, first_lane = _members(program), 0
    groups: Rows = []
    batches: Rows = []
    for plan in program.groups:
        size, first_batch = sum(row["count"] for row in plan.batch_rows), len(batches)
        head = int(members[first_lane : first_lane + size].min())
        for row in plan.batch_rows:
            own = {name: numbers(row[name]) for name in _LISTS}
            own |= {"feeds": table(Feed, row["feeds"]), "group": len(groups)}
            is_traced = bool(traced[members[first_lane : first_lane + row["count"]]].any())
            batches.append(row | own | {"first_lane": first_lane, "is_traced": is_traced})
            first_lane += row["count"]
        registers = memory.record(Buffer)
        memory.resize(memory.view(Buffer, registers), plan.size)
        memory.array(memory.view(Buffer, registers))[plan.ones :][: plan.widest] = 1.0
        groups.append(
            {
                "registers": registers,
                "operations": table(Operation, plan.flows + plan.watches),
                "curves": table(Curve, plan.curves),
                "starts": numbers(np.cumsum(np.concatenate([[0], *plan.counts]))),
                "sources": numbers(np.concatenate(plan.sources)),
                "weights": numbers(np.concatenate(plan.weights), float),
                "awake": numbers(np.zeros(size)),
                "examined": numbers(np.zeros(size)),
                "due": memory.record(Buffer),
                "head": head,
                "first_batch": first_batch,
                "end_batch": len(batches),
                "n_flows": len(plan.flows),
                "n_operations": len(plan.flows + plan.watches),
                "n_curves": len(plan.curves),
                "lag": int(any(row["sort"] == SLOPE for row in plan.watches)),
                **{name: getattr(plan, name) for name in _AS_PLANNED},
            }
        )
    counts = [row["count"] for row in batches]
    batch_of = np.repeat(np.arange(len(counts)), counts)
    places = np.arange(len(members)) - (np.cumsum(counts) - counts)[batch_of]
    lanes = memory.records(Lane, 1, len(members), aggregate=members, batch=batch_of, place=places)
    return {"groups": table(Group, groups), "batches": table(Batch, batches), "lanes": lanes[0]}

"""Builds the records of the large groups of a run."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..conventions import SLOPE
from ..program.lanes.groups import GroupPlan, Rows
from ..program.program import Program
from ..structure.levels import Indices
from .core.records import Buffer, Curve, Feed, Group, Lane, LaneBatch, Operation, Population, World
from .interpreted.memory import Memory, Reference
from .recording import Flags

_LISTS = ("places", "owned", "cells", "polynomials", "ranks", "spreads")
_AS_PLANNED = ("plane", "scratch", "n_states", "first_late", "least", "by_series", "turnover")


def lane_numbers(program: Program) -> Indices:
    """By aggregate, or -1. Lanes are numbered batch by batch."""
    members = _members(program)
    numbers = np.full(len(program.catalog.kind_of), -1)
    numbers[members] = np.arange(len(members))
    return numbers


def _members(program: Program) -> Indices:
    leaves = [batch.leaves for group in program.groups for batch in group.batches]
    return program.catalog.aggregate_of[np.concatenate([np.zeros(0, np.int64), *leaves])]


def _batch_lists(memory: Memory, row: dict[str, Any]) -> dict[str, Reference]:
    lists = {name: memory.vector(row[name], np.int64) for name in _LISTS}
    return lists | {"feeds": memory.table_of(Feed, row["feeds"])}


def _group_lists(memory: Memory, plan: GroupPlan, counts: list[int]) -> dict[str, Reference]:
    """All that depends on where the registers are. `counts` are the lanes in use, by batch."""

    def counted(rows: Rows) -> Rows:
        return [x | {"count": counts[x["batch"]]} if x["batch"] >= 0 else x for x in rows]

    registers = memory.record(Buffer)
    memory.resize(memory.view(Buffer, registers), plan.size)
    memory.array(memory.view(Buffer, registers))[plan.ones :][: plan.widest] = 1.0
    return {
        "registers": registers,
        "operations": memory.table_of(Operation, counted(plan.flows + plan.watches)),
        "curves": memory.table_of(Curve, counted(plan.curves)),
        "sources": memory.vector(np.concatenate(plan.sources), np.int64),
    }


def widen(
    memory: Memory, world: World, plans: list[GroupPlan], number: int, population: Population
) -> None:
    """Give a population's batch a lane for each slot. Its group must be cut, and have no roots."""
    batch = world.batches[number]
    group, old, size = world.groups[batch.group], plans[batch.group], population.slots
    plan = plans[batch.group] = old.resized(number - group.first_batch, size)
    batch.count, before = population.count, memory.array(group.registers)
    batches = [world.batches[k] for k in range(group.first_batch, group.end_batch)]
    for name, reference in _group_lists(memory, plan, [x.count for x in batches]).items():
        memory.attach(group, name, reference)
    for name in ("awake", "examined"):
        memory.extend(group, name, memory.vector(np.zeros(size, np.int64)))
    group.plane, group.scratch, group.n_states = plan.plane, plan.scratch, plan.n_states
    group.flowed = group.watched = 0
    registers = memory.array(group.registers)
    for each, was, row in zip(batches, old.batch_rows, plan.batch_rows, strict=True):
        for source, target in zip(was["owned"], row["owned"], strict=True):
            registers[target : target + each.count] = before[source : source + each.count]
        for name, reference in _batch_lists(memory, row).items():
            memory.attach(each, name, reference)
    living = [world.lanes[batch.first_lane + k] for k in range(batch.count)]
    columns = {"aggregate": np.full(size, population.prototype), "place": np.arange(size)}
    columns |= {name: np.zeros(size, np.int64) for name in ("version", "row")}
    for name in ("aggregate", "version", "row"):
        columns[name][: len(living)] = [getattr(lane, name) for lane in living]
    more = memory.table(Lane, size, batch=number, **columns)
    batch.first_lane = first = memory.extend(world, "lanes", more)
    world.aggregates[population.prototype].lane = first
    for place, slot in enumerate(columns["aggregate"][: len(living)].tolist()):
        world.aggregates[slot].lane = first + place


def group_records(memory: Memory, program: Program, traced: Flags) -> dict[str, Reference]:
    """The world's `groups`, `batches` and `lanes`, if it has any."""
    if not program.groups:
        return {}
    members, first_lane = _members(program), 0
    groups: Rows = []
    batches: Rows = []
    for plan in program.groups:
        size, first_batch = sum(row["count"] for row in plan.batch_rows), len(batches)
        head = int(members[first_lane : first_lane + size].min())
        for row in plan.batch_rows:
            own = _batch_lists(memory, row) | {"group": len(groups)}
            is_traced = bool(traced[members[first_lane : first_lane + row["count"]]].any())
            batches.append(row | own | {"first_lane": first_lane, "is_traced": is_traced})
            first_lane += row["count"]
        groups.append(
            {
                **_group_lists(memory, plan, [row["count"] for row in plan.batch_rows]),
                "starts": memory.vector(np.concatenate([[0], *plan.counts]).cumsum(), np.int64),
                "weights": memory.vector(np.concatenate(plan.weights), float),
                "awake": memory.vector(np.zeros(size, np.int64)),
                "examined": memory.vector(np.zeros(size, np.int64)),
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
    return {
        "groups": memory.table_of(Group, groups),
        "batches": memory.table_of(LaneBatch, batches),
        "lanes": memory.table(Lane, len(members), aggregate=members, batch=batch_of, place=places),
    }

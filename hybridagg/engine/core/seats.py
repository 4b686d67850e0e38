"""The lanes of a population in a group. The living hold the first ones, and the rest are zero.

The segment must have been cut, so that only term 0 of each register counts.
"""

from __future__ import annotations

from ...conventions import ORDER
from ...hardware import copy_numbers
from .expansion import derivative
from .members import refresh, store
from .records import Aggregate, Group, World


def seat(world: World, group: Group, a: Aggregate) -> None:
    """Until now it has its prototype's lane, which is the first of the batch."""
    number = world.lanes[a.lane].batch
    batch = world.batches[number]
    a.lane = batch.first_lane + batch.count
    lane = world.lanes[a.lane]
    lane.aggregate, lane.version = a.number, group.version
    _recount(world, group, number, batch.count + 1)
    store(world, group, a)


def show_inputs(world: World, group: Group, a: Aggregate) -> None:
    """To a new member, its inputs have not jumped."""
    lane, w = world.lanes[a.lane], group.registers.data
    batch = world.batches[lane.batch]
    refresh(world, group)
    for k in range(batch.n_feeds):
        feed = batch.feeds[k]
        if feed.rule >= 0:
            at = feed.at + lane.place
            w[feed.seen + lane.place] = derivative(group, at, feed.term, 0.0, feed.term)


def vacate(world: World, group: Group, a: Aggregate) -> None:
    """The member in the last lane takes its place."""
    lane, w = world.lanes[a.lane], group.registers.data
    batch, place = world.batches[lane.batch], lane.place
    last = world.lanes[batch.first_lane + batch.count - 1]
    for k in range(batch.n_owned):
        at = batch.owned[k]
        w[at + place] = w[at + last.place]
        for term in range(ORDER + 2 if at < group.plane else 1):
            w[at + term * group.plane + last.place] = 0.0
    copy_numbers(last, lane)
    lane.place, world.aggregates[lane.aggregate].lane = place, a.lane
    last.aggregate, a.lane = a.origin, batch.first_lane
    _recount(world, group, lane.batch, batch.count - 1)


def _recount(world: World, group: Group, number: int, count: int) -> None:
    world.batches[number].count = count
    for k in range(group.n_operations):
        if group.operations[k].batch == number - group.first_batch:
            group.operations[k].count = count
    for k in range(group.n_curves):
        if group.curves[k].batch == number - group.first_batch:
            group.curves[k].count = count
    group.version += 1
    group.flowed = group.watched = 0
    group.has_inputs = False
    group.strained = 0  # between frequent changes, an implicit method would gain nothing

"""U for a large group of linked aggregates: one segment for all, and the few roots that matter."""

from __future__ import annotations

from math import inf

from ...conventions import ROUNDING
from .agenda import reschedule
from .clock import NEAR, add
from .expansion import advance_states, bound_moves, make_series
from .members import fetch, is_recorded, judge_anew, move_to_start, record, store_sides
from .records import Aggregate, Group, World
from .roots import OVERLAP, look_closer, seek_roots
from .segments import CRAWLS

SEGMENT, REVIEW = range(2)
"""What `World.solve` is asked for a group."""
REVIEWED = 200
"""After so many steps that the series has limited, the flow is tested for stiffness."""
AHEAD = 4.0
"""Where events end the segments, a series is made for so many times their mean gap."""
NOISE = 1.05
"""A guard's error, as `roots` judges it, adds at most this much to how far it moves."""


def cut(world: World, group: Group, s: float, time: float, low: float) -> None:
    """End the segment, and choose the unit of the next by how much of it was used."""
    advance_states(group, s)
    if s >= group.span:
        group.unit *= s * (1.25 if s < 1.0 else 2.0)
    elif s > 0.0:
        group.unit *= 0.75 * group.span + 0.25 * AHEAD * s
    group.unit = min(max(group.unit, 64.0 * (NEAR - 1.0) * time), world.max_step, 1e300)
    group.start, group.start_low = time, low
    group.is_cut, group.has_inputs, group.has_seen = True, False, False
    group.flowed = group.watched = 0


def _note_examined(world: World, group: Group, a: Aggregate) -> None:
    world.lanes[a.lane].examined = True
    group.examined[group.n_examined] = a.lane
    group.n_examined += 1


def forget_roots(world: World, group: Group) -> None:
    for i in range(group.n_examined):
        lane = world.lanes[group.examined[i]]
        a = world.aggregates[lane.aggregate]
        lane.examined, a.at_root, a.edge = False, False, inf
        reschedule(world, a, a.alarm)
    group.n_examined = 0


def begin_segment(world: World, group: Group) -> None:
    head = world.aggregates[group.head]
    world.culprit, world.rule = group.head, -1
    forget_roots(world, group)
    if group.strained >= REVIEWED:
        group.strained = 0
        world.solve(world, head, REVIEW)
    if _by_series(world, group):
        group.restart = True
    else:
        move_to_start(world, group, head)
        if world.solve(world, head, SEGMENT) == 1:
            return  # the flow ends here, and those whose events were about to fire are due
    group.is_cut = False
    reach = _seek_roots(world, group)
    _examine(world, group, head)
    for i in range(group.n_examined):
        a = world.aggregates[world.lanes[group.examined[i]].aggregate]
        a.at_root = a.reach <= group.span
        if a.at_root or a.number == group.head:
            a.reach = min(a.reach, group.span)
            a.edge, a.edge_low = add(group.start, group.start_low, a.reach * group.unit, 0.0)
        reschedule(world, a, min(a.alarm, a.edge))
    _trace(world, group, min(reach, group.span))


def _by_series(world: World, group: Group) -> bool:
    if not group.by_series or group.stiff or not make_series(world, group):
        return False
    moves = group.span * group.unit > (NEAR - 1.0) * group.start
    group.standstills = 0 if moves else group.standstills + 1
    return group.standstills <= CRAWLS


def _seek_roots(world: World, group: Group) -> float:
    """Examine each member that has a guard within reach of its boundary. Returns the first root.

    A bound on how far a guard moves is convex, so a part of the span has at most its share of it.
    """
    w, moves, span, first = group.registers.data, group.scratch, group.span, inf
    for number in range(group.first_batch, group.end_batch):
        batch, bounded = world.batches[number], -1
        kind = world.aggregates[world.lanes[batch.first_lane].aggregate].kind
        for k in range(kind.n_guards):
            curve = group.curves[batch.first_guard + k]
            side, level, size = curve.side, curve.level, curve.size
            if curve.terms != bounded:
                bounded = curve.terms
                bound_moves(group, bounded, batch.count, span)
            whole = NOISE * abs(curve.factor)
            share = whole * min(OVERLAP * first / span, 1.0)
            for i in range(batch.count):
                if w[side + i] * w[level + i] <= share * w[moves + i] + ROUNDING * w[size + i]:
                    a = world.aggregates[world.lanes[batch.first_lane + i].aggregate]
                    _examine(world, group, a)
                    first = min(first, a.reach)
                    share = whole * min(OVERLAP * first / span, 1.0)
    return first


def _examine(world: World, group: Group, a: Aggregate) -> None:
    """Set `a.reach` to its first root, once in a segment. The search may shorten the span."""
    lane, w, terms = world.lanes[a.lane], group.registers.data, a.kind.terms
    if lane.examined:
        return
    _note_examined(world, group, a)
    world.culprit = a.number
    move_to_start(world, group, a)
    if judge_anew(world, group, a):
        if a.kind.choose(world, a, 0) >= 0:
            a.alarm, a.alarm_low = a.time, a.time_low
        store_sides(world, group, a)
        a.replan = False
    for k in range(a.kind.n_guards):
        guard, curve = a.guards[k], group.curves[world.batches[lane.batch].first_guard + k]
        guard.level, guard.scale = w[curve.level + lane.place], w[curve.size + lane.place]
        guard.curve = k * terms
        for j in range(1, group.degree + 1):
            term = w[curve.terms + j * group.plane + lane.place]
            world.curves[k * terms + j] = curve.factor * term
    a.span = group.span
    a.reach = seek_roots(world, a)
    if a.kind.has_curved and a.reach < inf:
        a.reach = look_closer(world, a, a.reach)
    group.span = min(group.span, a.span)


def _trace(world: World, group: Group, reach: float) -> None:
    for number in range(group.first_batch, group.end_batch):
        batch = world.batches[number]
        for i in range(batch.count if batch.is_traced else 0):
            a = world.aggregates[world.lanes[batch.first_lane + i].aggregate]
            if a.traced and (a.changed or not is_recorded(world, group, a, reach)):
                move_to_start(world, group, a)
                record(world, a)


def end_flow(world: World, group: Group, a: Aggregate) -> None:
    """Make a member due at once, by the roots that Python has given its guards."""
    _note_examined(world, group, a)
    a.at_root = True
    fetch(world, group, a)
    a.reach, a.edge, a.edge_low = 0.0, group.start, group.start_low
    reschedule(world, a, a.edge)

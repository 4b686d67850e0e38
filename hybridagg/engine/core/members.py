"""How a member of a group reads its state from the registers, and writes it back."""

from __future__ import annotations

from math import inf, nan

from .expansion import derivative, expand_flows
from .guards import depart
from .journal import CELLS, DEGREE, START, UNIT, trace
from .records import Aggregate, Feed, Group, World
from .runtime import turn_flow
from .segments import position, read_state

FAITHFUL = 0.5
"""A recorded polynomial is kept for as long as it is right to this share of `rtol`, ..."""
CHECKED = (1.0, 0.618, 0.0)
"""... at these shares of a new segment. Its end is the likeliest to fail."""


def fetch(world: World, group: Group, a: Aggregate) -> None:
    """Give the member its share of the segment."""
    lane, kind, w = world.lanes[a.lane], a.kind, group.registers.data
    batch = world.batches[lane.batch]
    a.start, a.start_low, a.unit = group.start, group.start_low, group.unit
    a.degree = 0 if group.is_cut else group.degree
    for slot in range(kind.n_flowing):
        at = batch.polynomials[slot]
        for k in range(a.degree + 1):
            term = w[at + lane.place + k * group.plane] if at >= 0 else 0.0
            a.series[slot * kind.terms + k] = term


def store(world: World, group: Group, a: Aggregate) -> None:
    lane, w = world.lanes[a.lane], group.registers.data
    batch = world.batches[lane.batch]
    for slot in range(batch.n_cells):
        if batch.cells[slot] >= 0:
            w[batch.cells[slot] + lane.place] = a.z[slot]
    store_sides(world, group, a)


def store_sides(world: World, group: Group, a: Aggregate) -> None:
    lane, w = world.lanes[a.lane], group.registers.data
    for k in range(a.kind.n_guards):
        guard, curve = a.guards[k], group.curves[world.batches[lane.batch].first_guard + k]
        side = 0.0 if guard.on_boundary else guard.side
        w[curve.side + lane.place] = side if guard.watched else nan
        if w[curve.flag + lane.place] != float(guard.watched):
            w[curve.flag + lane.place], group.watched = float(guard.watched), 0


def is_on_boundary(a: Aggregate) -> bool:
    """Or perhaps so, after a jump. Then the motion decides, for which the inputs' slopes count."""
    count = 0
    for k in range(a.kind.n_guards):
        count += a.guards[k].on_boundary | a.guards[k].moved
    return count > 0


def refresh(world: World, group: Group) -> None:
    """After a cut: the inputs and their derivatives. The next series goes on from these terms."""
    expand_flows(world, group, 2)
    group.has_inputs = True


def scaled(group: Group, feed: Feed, by_s: float) -> float:
    """A derivative by s, as one in time. One that has no value tells no direction."""
    value = by_s
    for _ in range(feed.term):
        value /= group.unit
    return value if feed.term == 0 or abs(value) < inf else 0.0


def inform(world: World, group: Group, a: Aggregate, s: float, all_feeds: bool) -> None:
    """Set the member's inputs. Without `all_feeds`, those that have a rule are left to that."""
    lane = world.lanes[a.lane]
    batch = world.batches[lane.batch]
    if group.is_cut and not group.has_inputs and batch.n_feeds > 0:
        refresh(world, group)
    for number in range(batch.n_feeds):
        feed = batch.feeds[number]
        if feed.rule >= 0 and group.is_cut and group.has_seen:
            value = group.registers.data[feed.seen + lane.place]
        else:
            degree = feed.term if group.is_cut or not feed.moves else group.degree
            value = derivative(group, feed.at + lane.place, degree, s, feed.term)
        if all_feeds or feed.rule < 0:
            a.z[feed.cell] = scaled(group, feed, value)


def inform_now(world: World, group: Group, a: Aggregate, all_feeds: bool) -> None:
    inform(world, group, a, 0.0 if group.is_cut else position(a, a.time, a.time_low), all_feeds)


def judge_anew(world: World, group: Group, a: Aggregate) -> bool:
    """Whether another member has changed the flow under a guard that is on its boundary."""
    lane = world.lanes[a.lane]
    is_outdated = lane.version != group.version and is_on_boundary(a)
    lane.version = group.version
    if is_outdated:
        turn_flow(a)
    return is_outdated


def move_to_start(world: World, group: Group, a: Aggregate) -> None:
    """Bring a member that is not awake to where the segment starts."""
    if a.time != group.start:
        a.time, a.time_low, a.firings = group.start, group.start_low, 0
        depart(a)
        store_sides(world, group, a)
    fetch(world, group, a)
    read_state(a, 0.0)
    inform(world, group, a, 0.0, True)


def record(world: World, a: Aggregate) -> None:
    world.lanes[a.lane].row = a.kind.trace.size
    trace(world, a)


def is_recorded(world: World, group: Group, a: Aggregate, reach: float) -> bool:
    """Whether its last row of the trace holds up to `reach`. Most events change few lanes much."""
    lane, kind, w = world.lanes[a.lane], a.kind, group.registers.data
    batch, data, cells = world.batches[lane.batch], kind.trace.data, lane.row + CELLS
    for number in range(batch.n_feeds):
        feed = batch.feeds[number]
        if not feed.moves and data[cells + feed.cell] != w[feed.at + lane.place]:
            return False
    since, unit = (group.start - data[lane.row + START]) + group.start_low, data[lane.row + UNIT]
    for slot in range(kind.n_flowing):
        at, first = batch.polynomials[slot], cells + kind.n_traced + slot * kind.terms
        for point in range(len(CHECKED) if at >= 0 else 0):
            s = reach * CHECKED[point]
            then, old = (since + s * group.unit) / unit, 0.0
            for k in range(int(data[lane.row + DEGREE]), -1, -1):
                old = old * then + data[first + k]
            new = derivative(group, at + lane.place, group.degree, s, 0)
            if not abs(old - new) <= FAITHFUL * world.rtol * abs(new):
                return False
    return True

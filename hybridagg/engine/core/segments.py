"""U: each aggregate advances alone, one polynomial segment at a time."""

from __future__ import annotations

from math import inf

from ...conventions import COLLOCATION, DRIFT, EXACT, EXPAND, ORDER, SERIES, SOLVER, TAPE, TAYLOR
from ...hardware import per_kind
from .agenda import reschedule
from .clock import EPSILON, NEAR, add
from .guards import arrive, depart, depart_unseen
from .journal import trace
from .polynomials import evaluate
from .records import Aggregate, World
from .roots import IMMINENT, is_faint_kink, look_closer, seek_roots
from .zeno import note_crowding

CURVES, CLEAR, AT_EDGE = range(3)
"""What a segment comes with: the guards' polynomials, or word that it has no root, or else,
where the flow ends, roots at its very start."""

REVIEW, RARE_REVIEW = 16, 512
"""Steps between tests for stiffness, once a flow has been stiff and otherwise. Before the first
rare one they come at powers of two, and the sooner the more states there are."""
TELLING = 1e-5
"""At a looser `rtol`, a plain decay takes steps as long as those that stability sets. So the test
is made on the step that this tolerance would have given."""
CRAWLS, CRAWL = 8, 1e-12
"""After so many steps in a row that are below this share of the time, SciPy takes over. At a kink
it gets past, and at a singularity it says so."""
RESCALING, MOST_RESCALINGS = 1e-6, 8
"""Where a series overflows, it is made again in a unit so much shorter."""
SHARPENING = 16.0
"""A step so many times shorter has some 1e-5 of the error."""
INSIDE = 0.01
"""An implicit step is far more accurate within this share of its ends, so roots are taken there."""


def position(a: Aggregate, time: float, low: float) -> float:
    """The s of a time in the segment."""
    return ((time - a.start) + (low - a.start_low)) / a.unit


def read_state(a: Aggregate, s: float) -> None:
    kind = a.kind
    for i in range(kind.n_flowing):
        a.z[i] = evaluate(a.series, i * kind.terms, a.degree, s)


def read_inside(world: World, a: Aggregate, time: float, low: float) -> None:
    if a.sketched:
        world.fill_in(world, a, 0)
    read_state(a, position(a, time, low))


def flow_to(world: World, a: Aggregate, time: float, low: float) -> None:
    """Bring the aggregate to `time`, and onto the boundaries that it reaches then."""
    at_root = a.at_root and a.edge <= time * NEAR + world.time_error
    if a.time != time:
        a.time, a.time_low = time, low
        a.firings = 0
        if at_root:
            read_state(a, a.reach)
        elif a.kind.n_flowing > 0:
            read_inside(world, a, time, low)
        depart(a)
    elif at_root:
        read_state(a, a.reach)
        note_crowding(world, a)
    if at_root:
        a.at_root = False
        a.replan = True
        rounding = (NEAR - 1.0) * time + world.time_error
        for k in range(a.kind.n_guards):
            guard = a.guards[k]
            if (guard.root - a.reach) * a.unit <= rounding:
                arrive(guard)
                a.kind.land(world, a, k)


@per_kind
def take_step(world: World, a: Aggregate) -> None:
    """Go on from the end of a segment in which nothing happened."""
    world.culprit = a.number
    read_state(a, a.span)
    if a.time != a.edge:
        a.firings = 0
        depart(a)
    else:
        depart_unseen(a)
    a.time, a.time_low = a.edge, a.edge_low
    a.replan = True
    plan(world, a)


def plan(world: World, a: Aggregate) -> None:
    """Find when the aggregate is next due, by a root, a timer or the end of its segment."""
    if a.replan or a.kind.n_lags > 0:  # any jump may have to enter the history
        begin_segment(world, a)
    if a.changed:
        trace(world, a)
    if a.at_root and abs(a.edge - a.alarm) <= DRIFT * EPSILON * a.edge:
        _meet_alarm(a)
    reschedule(world, a, min(a.alarm, a.edge))


def _meet_alarm(a: Aggregate) -> None:
    """The rounding of many steps must not decide whether a root comes before a timer or after.

    A root of a transient that is about as short as the gap is truly apart.
    """
    if abs(a.edge - a.alarm) <= IMMINENT * a.reach * a.unit:
        a.edge, a.edge_low = a.alarm, a.alarm_low


def begin_segment(world: World, a: Aggregate) -> None:
    world.rule, a.sketched = -1, False
    made = world.recall(world, a, EXPAND) if a.kind.n_lags > 0 else expand(world, a)
    a.start, a.start_low = a.time, a.time_low
    a.replan = False
    a.changed = a.traced
    if a.kind.terms <= 2 and a.kind.n_lags == 0:
        first_root = _meet_lines(world, a)
    else:
        first_root = seek_roots(world, a) if made == CURVES else 0.0 if made == AT_EDGE else inf
        if a.stiff and 0.0 < first_root < inf and is_faint_kink(world, a, first_root):
            # A stiff branch, such as a diode's, holds the state near its kink even past the root.
            first_root = _retake(world, a, a.span / SHARPENING)
        elif a.stiff and INSIDE < first_root < a.span - INSIDE:
            first_root = _retake(world, a, first_root * (1.0 + 0.1 * INSIDE))
    if a.kind.has_curved and first_root < inf:
        first_root = look_closer(world, a, first_root)
    a.at_root, a.gap = first_root < inf, inf
    a.reach = first_root if a.at_root else a.span
    if a.reach < inf:
        a.edge, a.edge_low = add(a.start, a.start_low, a.reach * a.unit, 0.0)
    else:
        a.edge = inf


def _retake(world: World, a: Aggregate, span: float) -> float:
    """Take a shorter step instead, and return its first root."""
    longest, world.max_step = world.max_step, span * a.unit
    a.restart = True
    made = expand(world, a)
    a.restart, world.max_step = True, longest
    return seek_roots(world, a) if made == CURVES else 0.0 if made == AT_EDGE else inf


def _meet_lines(world: World, a: Aggregate) -> float:
    """As `seek_roots`, where every guard moves at a constant speed, as clocks and tanks do."""
    first_root = inf
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        guard.root = inf
        if guard.watched and a.degree > 0:
            speed = -guard.side * world.curves[guard.curve + 1]
            if speed > 0.0:
                height = 0.0 if guard.on_boundary else max(guard.side * guard.level, 0.0)
                guard.root, guard.beyond = height / speed, -guard.side
                first_root = min(first_root, guard.root)
    return first_root


def expand(world: World, a: Aggregate) -> int:
    """Get the polynomials: from the aggregate's own series, the implicit method, or SciPy."""
    kind = a.kind
    if kind.terms <= ORDER:  # so every flow is exact
        a.unit, a.span = 1.0, inf
        return CURVES if kind.expand(world, a, 0) == EXACT else world.solve(world, a, 0)
    moves = a.span * a.unit >= CRAWL * max(a.time, 1e-9 * min(world.until, 1.0))
    a.standstills = 0 if moves else a.standstills + 1
    if a.standstills > CRAWLS or a.shallow:
        a.collocated = False
        return world.solve(world, a, 0)
    # A step that an event has cut short would have been no longer with any other method.
    if a.stiff or a.steps == 0 or position(a, a.time, a.time_low) > 0.5 * a.span:
        a.steps += 1
        if (kind.reviewed or kind.collocates) and _is_review_due(a):
            _review(world, a)
    if a.stiff and kind.collocates:
        if not kind.has_collocation:
            world.equip(world, a, COLLOCATION)
        if world.collocate(world, a, 0):
            return CURVES
        a.stiff = False
    a.collocated = False
    if kind.defers and not kind.has_series:
        world.equip(world, a, SERIES)
    if not 0.01 < a.span < 100.0 and a.span < inf:
        # The unit follows the steps that are used, which keeps the powers of s from overflowing.
        a.unit *= min(a.span, max(100.0 * position(a, a.time, a.time_low), 1.0))
        a.span = 1.0
    for _ in range(MOST_RESCALINGS):
        method = kind.expand(world, a, 0)
        if method == EXACT:
            a.unit, a.span = 1.0, inf
            return CURVES
        if method == SOLVER or a.stiff:
            break
        if method == TAYLOR:
            if a.span * a.unit > world.max_step:
                a.span = world.max_step / a.unit
            a.restart, a.fresh = True, False
            return CURVES
        a.unit *= RESCALING
    return world.solve(world, a, 0)


def _is_review_due(a: Aggregate) -> bool:
    kind, steps = a.kind, a.steps
    if a.stiff:
        return kind.collocates and (steps % REVIEW == 0 or not a.collocated)
    if steps % 4 or not (kind.reviewed and a.span < inf):
        return kind.defers and steps == 1
    is_early = steps & (steps - 1) == 0 and steps * kind.n_flowing >= RARE_REVIEW // 4
    return is_early or steps % (REVIEW if a.was_stiff and kind.collocates else RARE_REVIEW) == 0


def _review(world: World, a: Aggregate) -> None:
    """For a kind that can have no tape, `equip` makes the test itself."""
    if not a.stiff:
        a.stride = a.unit * a.span * min(TELLING / world.rtol, 1.0) ** (1.0 / ORDER)
    if not a.kind.has_tape:
        world.equip(world, a, TAPE)
    if a.kind.has_tape:
        a.stiff = world.review(world, a, 0) == 1

"""The first real root of a guard's polynomial, so that no pair of crossings is stepped over.

A guard's `scale` is the size of its terms, its height is its distance from the boundary, and its
change is a bound on how far it moves within the span. Most thresholds are margins of safety, of
which only the order of magnitude matters.
"""

from __future__ import annotations

from math import inf

from ...conventions import ORDER, ROUNDING, UNRESOLVED
from .guards import MOST_DOUBT, sign
from .marching import march, root_bound, solve_quadratic
from .polynomials import enclose, evaluate, movement, value_and_slope
from .records import Aggregate, Guard, World

FUSING = True

LOOSEST = 1e-3
"""A looser `rtol` does not make a wider miss count as a touch."""

UNDERFLOW = 1e-260
"""No method controls errors much below this, so there a decay may seem to change its sign."""

SWELL, MOST_SWELL = 3.0, 30.0
"""In a step, a guard's terms are taken to grow by the first of these times its change. The error is
made only by what moves, so the size to which `rtol` applies is at most the second times that."""

MOST_GROWTH = 100.0
"""A guard that moves by more times its scale has late errors that could hide an early dip."""

NEARER, OVERLAP = 0.9, 1.1
"""After one root, others are sought only a little past it, where a tie is still well inside the
span. A root after `NEARER` of the span would not shorten it."""

GRAZING = 1e-3
"""A root whose slope is below this share of the mean slope may in truth be a touch or a miss."""

STANDOFF = 30.0
"""A segment ends so many errors short of a grazing root, where the guard's side is still certain.
That is worth a new segment only if it brings the guard as many times nearer."""

IMMINENT = 1e-9
"""A root within this share of the elapsed time is taken as it is, so that closing in on it ends."""

OVERSHOOT = 1.25
"""Times Halley's estimate of a root: far enough to bracket it, unless the curve bends much."""

MONOTONIC = 2.0 * (1.0 + 0.9)
"""The later terms may add up to 0.9 of the first one's slope, which so keeps its sign."""

CLEARLY_ACROSS = 100.0
"""A series that ends fewer errors past zero may only touch it, which `march` has to decide."""

POLISHED, MOST_POLISHES = 1e-4, 6
"""The share of `rtol` that may be left in a root, so that it adds nothing to the step's error.
Newton's method doubles the digits each time, so needing more turns shows a poor start."""

CREEPING = 1e4
"""Only a guard that moves by fewer rounding errors is tested for being at an asymptote."""

NEGLIGIBLE = 1e-5
"""On the boundary, a first term with the wrong sign is error if it is this share of the change."""

FAINT = 1e4
"""A guard that moves by fewer errors in a step has its root to fewer than four digits of that."""

PLAY = 4.0
"""So many rounding errors past a kink, the flow switches back. Any sooner, it could chatter."""

DISTANT, OUTLASTS = 1e-3, 1.5
"""A guard this far from its boundary, for its size, is not searched if a bound keeps it away for so
many times the last gap between signals: the next will most likely end the segment first."""

SAFELY = 0.9
"""The segment then ends at this share of that bound, so that the guard is still clearly away."""


def seek_roots(world: World, a: Aggregate) -> float:
    """Set `root` and `beyond` for each guard that may be the first to have one, and return that.

    Past one guard's root another's would be sought again anyway, so the nearest goes first. The
    search may end the segment early.
    """
    count, first_root = a.kind.n_guards, inf
    span = whole = a.span
    k = _nearest_guard(world, a) if count > 2 and span < inf else 0
    bounded, change = -1, 0.0  # the curve for which `change` is known
    for _ in range(count):
        guard = a.guards[k]
        k = k + 1 if k + 1 < count else 0
        guard.root = inf
        if not guard.watched:
            continue
        height = 0.0 if guard.on_boundary else guard.side * guard.level
        if span < inf:
            if guard.curve != bounded:
                bounded, change = guard.curve, movement(world.curves, guard.curve, a.degree, span)
            if height > change + _noise(world, guard, change):
                continue
            if change == 0.0 and guard.side != 0.0:  # one at rest may have been left by a leap
                continue
            if height > DISTANT * guard.scale and a.degree == ORDER and change < inf:
                # The bound is convex in the span.
                clear = SAFELY * span * min(height / change, 1.0)
                if clear * a.unit > OUTLASTS * a.gap:
                    a.span = span = clear
                    bounded = -1
                    continue
        world.curves[guard.curve] = guard.level
        if a.pace.crowded > count and (_only_dips(world, a, guard) or _drifts(world, a, guard)):
            continue  # each side sends it back to the other, so its move is error
        if guard.is_kink and guard.side * world.curves[guard.curve + 1] < 0.0:
            height = _with_play(world, guard, height)
        _search(world, a, guard, span, height, change)
        if guard.root < first_root:
            first_root = guard.root
            if 0.0 < first_root < NEARER * span < inf:
                span, bounded = OVERLAP * first_root, -1
    return inf if a.span < min(whole, first_root) else first_root


def _only_dips(world: World, a: Aggregate, guard: Guard) -> bool:
    """Whether it starts on a kink, and ends the step on its own side."""
    end = evaluate(world.curves, guard.curve, a.degree, a.span) if a.span < inf else 0.0
    return guard.is_kink and guard.on_boundary and guard.side * end > 0.0


def _drifts(world: World, a: Aggregate, guard: Guard) -> bool:
    """Whether it has just been let go, and then follows its boundary to within the flow's error."""
    if not (guard.on_boundary and guard.slack > 0.0 and guard.came == 0.0 and a.span < inf):
        return False
    doubt = min(UNRESOLVED * world.rtol, MOST_DOUBT) * guard.scale
    for k in range(1, 5):
        if abs(evaluate(world.curves, guard.curve, a.degree, 0.25 * k * a.span)) > doubt:
            return False
    return True


def _with_play(world: World, guard: Guard, height: float) -> float:
    """The height of a guard that is about to recross the kink that it has just passed."""
    play, height = PLAY * ROUNDING * guard.scale, max(height, guard.side * guard.level)
    if -play < height < play:
        height += play
    world.curves[guard.curve] = guard.side * height
    return height


def look_closer(world: World, a: Aggregate, root: float) -> float:
    """From afar, the polynomial of a curved guard cannot tell a near miss from a touch or a hit.

    So the segment ends short of such a place. Returns `root`, or else infinity.
    """
    guard = _guard_with(a, root)
    if not guard.curved or guard.on_boundary or root * a.unit <= IMMINENT * a.time:
        return root
    change = movement(world.curves, guard.curve, a.degree, root)
    slope = value_and_slope(world.curves, guard.curve, a.degree, root)[1]
    margin = STANDOFF * (ROUNDING * change + _noise(world, guard, change if a.span < inf else 0.0))
    if abs(slope) * root > GRAZING * change or guard.side * guard.level < STANDOFF * margin:
        return root
    guard.level -= guard.side * margin
    a.span = root if a.span < inf else inf  # or the errors of the rest would hide the margin
    nearer = seek_roots(world, a)
    a.span = min(a.span, nearer, root)
    return inf


def is_faint_kink(world: World, a: Aggregate, root: float) -> bool:
    """Whether it is that of a kink which the whole step has kept within sight of its error."""
    guard = _guard_with(a, root)
    change = movement(world.curves, guard.curve, a.degree, a.span)
    is_faint = guard.is_kink and change < FAINT * world.rtol * guard.scale
    return is_faint and a.span * a.unit > IMMINENT * a.time


def _guard_with(a: Aggregate, root: float) -> Guard:
    k = 0
    while a.guards[k].root != root:
        k += 1
    return a.guards[k]


def _nearest_guard(world: World, a: Aggregate) -> int:
    """The one that would reach its boundary first at its present speed."""
    nearest, least_height, its_speed = 0, 1.0, 0.0
    for k in range(a.kind.n_guards):
        guard = a.guards[k]
        height, speed = guard.side * guard.level, -guard.side * world.curves[guard.curve + 1]
        if speed * least_height > its_speed * height and guard.watched and not guard.on_boundary:
            nearest, least_height, its_speed = k, height, speed
    return nearest


def _noise(world: World, guard: Guard, change: float) -> float:
    """The error of a guard that moves by up to `change`."""
    size = min(guard.scale + SWELL * change, MOST_SWELL * change)
    return ROUNDING * guard.scale + min(world.rtol, LOOSEST) * size


def _is_straight(world: World, a: Aggregate, guard: Guard, first: int, span: float) -> bool:
    """Settle a curve whose first term leads it, away from zero or through it."""
    p, reach, s = world.curves, span, 0.0
    slope = guard.side * p[first + 1]
    if slope < 0.0:
        bent = p[first + 1] * p[first + 1] - p[first] * p[first + 2]
        if guard.on_boundary or not bent > 0.0:
            return False
        s = -p[first] * p[first + 1] / bent
        reach = OVERSHOOT * s
    # Since j <= 2**(j - 1), this bounds what the later terms add to the slope, up to `reach`.
    change = movement(p, first, a.degree, 2.0 * reach)
    if not (0.0 < reach <= span and change < MONOTONIC * reach * abs(slope)):
        return False
    if slope > 0.0:
        return True
    depth = -guard.side * evaluate(p, first, a.degree, reach)
    return depth > _noise(world, guard, guard.scale) and _polish(world, a, guard, first, s, reach)


def _is_simple(
    world: World, a: Aggregate, guard: Guard, first: int, span: float, noise: float
) -> bool:
    """Settle a series that stays clear of zero, or that falls all the way through it."""
    b = world.work
    end = enclose(world.curves, first, span, guard.side, b)
    clear = rises = 0
    for j in range(ORDER):
        clear += b[j] > noise
        rises += b[j + 1] > b[j]
    if end > noise:
        return clear == ORDER
    if clear == 0 or rises > 0 or end > -CLEARLY_ACROSS * noise:
        return False
    s = span * (clear - 1 + b[clear - 1] / (b[clear - 1] - b[clear])) * (1.0 / ORDER)
    return _polish(world, a, guard, first, s, span)


def _polish(world: World, a: Aggregate, guard: Guard, first: int, s: float, span: float) -> bool:
    """Newton's method from `s`, for a curve that falls all the way to `span`."""
    for _ in range(MOST_POLISHES):
        value, slope = value_and_slope(world.curves, first, a.degree, s)
        if not (0.0 <= s <= span and guard.side * slope < 0.0):
            break
        correction = value / slope
        s -= correction
        # Its square is about the error that is left.
        if correction * correction <= POLISHED * min(world.rtol, LOOSEST) * s * s:
            guard.root, guard.beyond = s, -guard.side
            return True
    return False


def _creeps(world: World, a: Aggregate, guard: Guard, span: float, rounding: float) -> bool:
    """Whether it ends within rounding of its boundary, as at an asymptote, without crossing."""
    height = 0.0
    for k in range(1, 5):
        height = guard.side * evaluate(world.curves, guard.curve, a.degree, 0.25 * k * span)
        if not height >= -rounding:
            return False
    return guard.side != 0.0 and height <= rounding and not guard.on_boundary


def _search(
    world: World, a: Aggregate, guard: Guard, span: float, height: float, change: float
) -> None:
    """Set one guard's `root` and `beyond`, by the cheapest argument that settles its curve."""
    curves, first, degree, side = world.curves, guard.curve, a.degree, guard.side
    tilt_error = 0.0
    if span < inf:
        rounding = 2.0 * ROUNDING * guard.scale + UNDERFLOW
        if change < CREEPING * rounding and _creeps(world, a, guard, span, rounding):
            return
        # Unlike a series, a fitted curve errs in its slope by a share of its whole change.
        share = min(world.rtol, LOOSEST) if degree < ORDER else 0.0
        is_sloped = abs(curves[first + 1]) * span >= share * change
        if degree > 2 and is_sloped and _is_straight(world, a, guard, first, span):
            return
        if guard.on_boundary and span < a.span:  # how it leaves shows only over the whole step
            span, change = a.span, movement(curves, first, degree, a.span)
        tilt = min(share, guard.misfit) * change / span if degree < ORDER else 0.0
        doubt = guard.misfit * change / span if degree < ORDER and guard.curved else tilt
        # A growth that is only the error of a fit would come back in every segment.
        while change > MOST_GROWTH * guard.scale + doubt * span and height > 0.0:
            span *= 0.5
            a.span, change = min(a.span, span), movement(curves, first, degree, span)
            tilt_error = tilt * span
    noise = _noise(world, guard, change) + tilt_error
    if side == 0.0:
        if span < inf:
            _watch_rest(world, a, guard, evaluate(curves, first, degree, span))
        return
    is_series = degree == ORDER and height > 0.0 and span < inf
    if is_series and _is_simple(world, a, guard, first, span, noise):
        return
    while degree > 0 and curves[first + degree] == 0.0:
        degree -= 1
    if degree == 0:
        return

    # From here on the curve is turned to be positive on the guard's side, and a zero at the
    # start is divided out. A leading term that contradicts the known motion is error.
    lowest = 0
    if height <= 0.0:
        noise = 0.0
        lowest = 1
        while lowest < degree and side * curves[first + lowest] <= 0.0:
            if not _negligible(guard, curves[first + lowest], lowest, span, change):
                break
            lowest += 1
    p = world.work
    n = degree - lowest
    for j in range(n + 1):
        p[j] = side * curves[first + lowest + j]
    guard.beyond = -side
    if p[0] <= 0.0:
        guard.root = 0.0
    elif n == 1:
        if p[1] < 0.0 and p[0] <= -p[1] * span:
            guard.root = -p[0] / p[1]
    elif n == 2:
        solve_quadratic(guard, p, span, noise)
    elif n > 2:
        march(guard, p, n, span if span < inf else root_bound(p, n), noise)
    if guard.beyond == side:
        guard.touch_slack /= a.unit


def _negligible(guard: Guard, term: float, power: int, span: float, change: float) -> bool:
    """Whether a leading term that points across the boundary can be put down to error."""
    if guard.on_boundary and power < guard.order:
        return True
    if span == inf:
        return guard.on_boundary or term == 0.0
    return abs(term) * span**power <= NEGLIGIBLE * change


def _watch_rest(world: World, a: Aggregate, guard: Guard, end: float) -> None:
    """A guard whose first derivatives all vanish can still leave, by a higher one."""
    if abs(end) > UNRESOLVED * world.rtol * guard.scale + guard.drift * (a.time + a.span * a.unit):
        guard.root, guard.beyond = 0.0, sign(end)

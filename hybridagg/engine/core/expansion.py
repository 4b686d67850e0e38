"""The Taylor series of all lanes of a group, order by order, and how far they can be trusted.

Each loop over lanes is short and has no branch, so that machine code takes many lanes at once.
"""

from __future__ import annotations

from math import inf

from ...conventions import CHAIN, CLOCK, COPY, FORMULAS, GATHER, ORDER, SCALE, SLOPE, SUM
from .clock import add
from .records import Curve, Group, Operation, World

FUSING = True

FAINT = 1e-9
"""A state below this share of its mean over the lanes is held only to that much. Otherwise a front
that spreads into zeros would have every lane's first digits resolved."""
SHORTEST = 1e-12
"""In units. For a shorter step the series is made anew, since its terms may have overflowed."""
PULSE_RTOL = 1e-3
"""A value that could hide a pulse need only be known roughly."""
LONG_SUM = 16
"""So many links are added up in four parts, which need not wait for each other."""
WORK = 16
"""So many values in a plane cost CPython about one unit of the loop's work, for each order."""


def expand_flows(world: World, group: Group, order: int) -> None:
    """Make the terms of the outputs, inputs and rates up to `order`."""
    w, plane = group.registers.data, group.plane
    for k in range(group.flowed, order + 1):
        if k > 0:
            rates = (k - 1) * plane + group.n_states
            _scale(w, k * plane, rates, group.unit / k, group.n_states)
        for number in range(group.n_flows):
            _operate(world, group, group.operations[number], k)
        group.flowed = k + 1
        world.budget -= plane // WORK


def expand_all(world: World, group: Group, order: int) -> None:
    expand_flows(world, group, order + group.lag)
    for k in range(group.watched, order + 1):
        for number in range(group.n_flows, group.n_operations):
            _operate(world, group, group.operations[number], k)
        group.watched = k + 1


def run_stage(world: World, number: int, stage: int) -> None:
    """Term 0, by the generated code of a batch."""
    a = world.aggregates[world.lanes[world.batches[number].first_lane].aggregate]
    culprit, world.culprit = world.culprit, a.number  # whose kind knows the Python functions
    a.kind.expand(world, a, stage)
    world.culprit = culprit


def _operate(world: World, group: Group, op: Operation, k: int) -> None:
    w, plane, count = group.registers.data, group.plane, op.count
    to = op.target + k * plane
    if op.sort == FORMULAS:
        if k == 0:
            run_stage(world, group.first_batch + op.left, op.right)
    elif op.sort == SUM:
        if k == 0 or op.target < plane:
            _sum_links(group, to, op.left, k * plane, count)
    elif op.sort == GATHER:
        total, first = 0.0, op.right + k * plane
        for i in range(count if k == 0 or op.right < plane else 0):
            total += w[first + i]
        w[to] = total
    elif op.sort == COPY:
        if k == 0 or op.target < plane:
            shared = w[to]
            for i in range(count):
                w[to + i] = shared
    elif op.sort == CLOCK:
        now = add(group.start, group.start_low, world.t0, world.t0_low)[0] + group.offset
        term = now if k == 0 else group.unit if k == 1 else 0.0
        for i in range(count):
            w[to + i] = term
    elif op.sort == SLOPE:
        _scale(w, to, op.right + (k + 1) * plane, (k + 1) / group.unit, count)
    elif k > 0:
        for j in range(1 if op.sort == SCALE else k if op.sort == CHAIN else k + 1):
            factor = op.factor * (k - j) / k if op.sort == CHAIN else op.factor
            left, right = op.left + j * plane, op.right + (k - j) * plane
            if j > 0 or op.adds:
                for i in range(count):
                    w[to + i] += factor * w[left + i] * w[right + i]
            else:
                for i in range(count):
                    w[to + i] = factor * w[left + i] * w[right + i]


def _scale(w: list[float], to: int, source: int, factor: float, count: int) -> None:
    for i in range(count):
        w[to + i] = factor * w[source + i]


def _add_scaled(w: list[float], to: int, source: int, factor: float, count: int) -> None:
    for i in range(count):
        w[to + i] += factor * w[source + i]


def _sum_links(group: Group, to: int, first: int, shift: int, count: int) -> None:
    w, starts, sources, weights = group.registers.data, group.starts, group.sources, group.weights
    link = starts[first]
    for i in range(count):
        total, end = 0.0, starts[first + i + 1]
        if end - link >= LONG_SUM:
            second = third = fourth = 0.0
            while link + 4 <= end:
                total += weights[link] * w[sources[link] + shift]
                second += weights[link + 1] * w[sources[link + 1] + shift]
                third += weights[link + 2] * w[sources[link + 2] + shift]
                fourth += weights[link + 3] * w[sources[link + 3] + shift]
                link += 4
            total = (total + second) + (third + fourth)
        while link < end:
            total += weights[link] * w[sources[link] + shift]
            link += 1
        w[to + i] = total


def advance_states(group: Group, s: float) -> None:
    """Put the states at `s` in place of their term 0. The other terms are spent."""
    if s != 0.0 and group.degree > 0:
        # Horner's rule would go through the planes backward, which LLVM does one lane at a time.
        w, plane, power = group.registers.data, group.plane, s
        for k in range(2, group.degree + 1):
            _add_scaled(w, plane, k * plane, power, group.n_states)
            power *= s
        _add_scaled(w, 0, plane, s, group.n_states)


def derivative(group: Group, at: int, degree: int, s: float, term: int) -> float:
    """Of one lane's polynomial, by s: the value itself, or its first or second derivative."""
    w, value = group.registers.data, 0.0
    for k in range(degree, term - 1, -1):
        times = 1 if term == 0 else k if term == 1 else k * (k - 1)
        value = value * s + times * w[at + k * group.plane]
    return value


def bound_moves(group: Group, terms: int, count: int, span: float) -> None:
    """Fill the scratch register with a bound on how far each lane of a register moves."""
    w, to, power = group.registers.data, group.scratch, span
    first = terms + group.plane
    for i in range(count):
        w[to + i] = power * abs(w[first + i])
    for k in range(2, group.degree + 1):
        at, power = terms + k * group.plane, power * span
        for i in range(count):
            w[to + i] += power * abs(w[at + i])


def make_series(world: World, group: Group) -> bool:
    """Set `degree` and `span`. False if there is no series, as where a formula has a pole.

    The unit is the step that is likely to be used, so the order rises only until that is safe.
    """
    unit = group.unit
    for _ in range(3):
        group.degree = max(min(group.degree, ORDER) - 1, group.least)
        expand_all(world, group, group.degree)
        span, shrink, fits = 1.0, 0.85, _fits(world, group, 1.0)
        while not fits and span > SHORTEST:
            if group.degree < ORDER:
                group.degree += 1
                expand_all(world, group, group.degree)
            else:
                span, shrink = span * shrink, shrink * shrink**0.5
            fits = _fits(world, group, span)
        group.strained += span < 1.0
        while fits and span > SHORTEST and _may_hide_pulse(group, span):
            span *= 0.5
        if span > SHORTEST:
            group.span = span
            return True
        group.unit *= SHORTEST
        group.flowed = group.watched = 0
    group.unit = unit
    return False


def _fits(world: World, group: Group, span: float) -> bool:
    """Whether the last terms are negligible. Two before them must only decline steadily."""
    degree = group.degree
    for number in range(group.n_curves):
        curve = group.curves[number]
        rtol = PULSE_RTOL if curve.is_pulse else 0.5 * world.rtol
        floor = max(world.atol, 2.0**-900)
        if curve.is_state and degree == ORDER:
            floor += rtol * FAINT * _mean_size(group, curve, span)
        if not _is_small(group, curve, degree, span, rtol, floor):
            return False
        if group.least > 4:
            looser = 2.0 * rtol ** ((degree - 3.0) / (degree + 1.0))
            if not _is_small(group, curve, degree - 2, span, looser, floor * looser / rtol):
                return False
    return True


def _mean_size(group: Group, curve: Curve, span: float) -> float:
    w, total = group.registers.data, 0.0
    for i in range(curve.count):
        total += abs(w[curve.terms + i]) + span * abs(w[curve.terms + group.plane + i])
    return total / max(curve.count, 1)


def _is_small(group: Group, curve: Curve, k: int, span: float, rtol: float, floor: float) -> bool:
    """Terms k and k - 1, beside the first two. It is false for NaN."""
    w, level, size, factor = group.registers.data, curve.level, curve.size, abs(curve.factor)
    slope, last = curve.terms + group.plane, curve.terms + k * group.plane
    before, power, reach = last - group.plane, factor * span ** (k - 1.0), factor * span
    share = rtol if curve.is_pulse else 2e-15
    passed = 0
    for i in range(curve.count):
        error = power * (abs(w[before + i]) + span * abs(w[last + i]))
        own = abs(w[level + i]) + reach * abs(w[slope + i])
        passed += (error <= rtol * own + (share * w[size + i] + floor)) & (error + own < inf)
    return passed == curve.count


def _may_hide_pulse(group: Group, span: float) -> bool:
    w, moves = group.registers.data, group.scratch
    for number in range(group.n_curves):
        curve = group.curves[number]
        if curve.is_pulse:
            bound_moves(group, curve.terms, curve.count, span)
            for i in range(curve.count):
                if abs(curve.factor) * w[moves + i] > w[curve.size + i]:
                    return True
    return False

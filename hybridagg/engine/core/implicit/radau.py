"""A step of Radau IIA with five stages, which is of order nine.

A step is the collocation polynomial u. Its error is estimated from the defect f(u) - u' inside the
step, so the polynomial is as accurate as its end, which roots need. The defect is taken and solved
for in the lanes that the stages leave free, so each of Newton's iterations gives that estimate too.
"""

from __future__ import annotations

from math import inf

import numpy as np

from ....conventions import ORDER, STAGES
from ....hardware import Lanes, mix, spread
from ..clock import EPSILON, present
from ..onsets import ONSET, OUTGROWN, grazes, shortest_onset
from ..records import Aggregate, World
from .floors import SMALL, foresee, note_sizes
from .sparse import factor, solve
from .tableau import EARLY, END, FROM_EIGEN, IS_NODE, POINTS, TO_EIGEN, TO_POWERS, TO_SLOPES
from .tape import MIDDLE, find_jacobian, find_pulses, find_rates, is_finite, largest, load_constants

FUSING = True

FLOOR = 1e-265
"""Of errors. It is above the noise that Taylor steps leave of a state that has died away."""
NOISY = 0.1
"""Rounding that is a larger share of a state's tolerance may exceed that of another."""
TAIL = 0.6
"""Far below a state's peak, errors inside a step are held to `rtol` to this power. The ends of the
steps, where errors add up, are of a higher order and still keep about `rtol`."""
MOST_GROWTH, MOST_ATTEMPTS, MOST_ITERATIONS = 8.0, 40, 10
SETTLED, LARGEST_LAST = 0.1, 10.0
"""In allowed errors: what Newton's method may leave, and its last correction, of which a few
hundredths show in the estimate of the error."""
RENEWAL = 1 / 64
"""Floors are set anew for a step that proves to be this share of the one expected."""
FORESIGHT = 32
"""After so many steps, states that have begun to rise by themselves get their floors."""
WORK = 20
"""What an attempt costs CPython, in the loop's units."""


def collocate(world: World, a: Aggregate, _: int) -> int:
    """Make a segment and return 1, or return 0 if no step can be taken."""
    step, briefest = _first_try(a), inf
    if not a.collocated:
        briefest = max(ONSET * step, shortest_onset(world, a.time, grazes(a)))
        step = min(step, briefest) if a.kind.stage_tape.has_sizes else step
    load_constants(world, a)
    note_sizes(a)
    may_foresee = a.time >= a.foreseen and world.atol == 0.0
    foreseen_for = 0.0  # the step by which the floors have just been set
    if may_foresee and (a.rising or a.steps % FORESIGHT == 0):
        foreseen_for = foresee(world, a, step)
    predicts, growth = a.collocated, MOST_GROWTH
    for _ in range(MOST_ATTEMPTS):
        step = min(step, world.max_step)
        world.budget -= WORK
        _predict(a, step, predicts)
        error = _newton(world, a, step)
        if error <= 1.0:
            if step <= briefest or not _has_outgrown(world, a, step):
                return _accept(world, a, step, error, growth)
            predicts, step = False, max(1e-3 * step, briefest)
            if may_foresee:
                foreseen_for = foresee(world, a, step)
            continue
        if may_foresee and foreseen_for == 0.0 and _has_leapt(a):
            foreseen_for = foresee(world, a, step)
            if a.rising:
                continue
        predicts, growth = predicts and (error < inf or growth > 1.0), 1.0
        step *= max(_suited(error), 0.1) if error < inf else 0.4
        if step < RENEWAL * foreseen_for:
            foreseen_for = foresee(world, a, step)
    return 0


def _suited(error: float) -> float:
    """The factor by which a step with this error should change."""
    return 0.85 * (error + 1e-12) ** (-1.0 / (STAGES + 1))


def _first_try(a: Aggregate) -> float:
    """After a jump, the step is near that which the jump before it needed."""
    if a.collocated and a.firings == 0:
        return a.stride
    a.foreseen = a.time  # a guard may have moved, too
    return a.stride if a.collocated else min(a.stride, a.opening)


def _has_leapt(a: Aggregate) -> bool:
    """Whether the last attempt changed some state by more than its size."""
    for i in range(a.kind.n_flowing):
        if not abs(a.kind.collocation.stages[i][END]) < abs(a.z[i]):
            return True
    return False


def _has_outgrown(world: World, a: Aggregate, step: float) -> bool:
    """Whether the last attempt took a state far beyond its past and its early rate."""
    tape, n = a.kind.stage_tape, a.kind.n_flowing
    for i in range(n):
        past = abs(a.z[i]) + (0.0 if a.rising else a.scales[n + i]) + max(world.atol, FLOOR)
        early = 0.1 * step * abs(tape.registers[tape.rates[i]][EARLY])  # a parabola passes
        if abs(a.kind.collocation.stages[i][END]) > OUTGROWN * (past + early):
            return True
    return False


def _predict(a: Aggregate, step: float, predicts: bool) -> None:
    """Carry the last step's polynomials on, as a start for Newton's method."""
    stages, series = a.kind.collocation.stages, a.series
    now = ((a.time - a.start) + (a.time_low - a.start_low)) / a.unit
    s = now + (step / a.unit) * POINTS
    for i in range(a.kind.n_flowing):
        then, present_value, first = spread(0.0), 0.0, i * a.kind.terms
        if predicts:
            for k in (5, 4, 3, 2, 1):
                then = (then + series[first + k]) * s
                present_value = (present_value + series[first + k]) * now
        stages[i] = then - present_value


def _newton(world: World, a: Aggregate, step: float) -> float:
    """Find the stages. Returns the step's error over what is allowed, or infinity if it fails."""
    tape, work, n = a.kind.stage_tape, a.kind.collocation, a.kind.n_flowing
    tape.registers[n] = present(world, a) + step * POINTS
    last = inf
    for iteration in range(MOST_ITERATIONS):
        if not (_evaluate(world, a, False) or _evaluate(world, a, True)):
            return inf
        if iteration == 0 and not _linearise(world, a, step):
            return inf
        for i in range(n):
            defect = step * tape.registers[tape.rates[i]] - mix(TO_SLOPES, work.stages[i])
            work.unknowns[i] = mix(TO_EIGEN, defect)
        solve(work, n)
        change, error = _correct(world, a)
        if change < inf and error > 2.0 + 0.3 * change and change < 0.1 * last:
            return error
        if change < 0.01 * SETTLED or (
            iteration > 0 and change < LARGEST_LAST and change * change < SETTLED * (last - change)
        ):
            return max(error, _pulse_error(world, a, iteration))
        if not change < (last if iteration > 1 else inf):
            # What is left is rounding, if it is small.
            return max(error, _pulse_error(world, a, iteration)) if change < 1.0 else inf
        last = change
    return inf


def _evaluate(world: World, a: Aggregate, mends: bool) -> bool:
    """The rates at the stages; False if one has no value.

    That may be a root of a state that only its error has made negative. It `mends` those.
    """
    tape, stages, n = a.kind.stage_tape, a.kind.collocation.stages, a.kind.n_flowing
    w = tape.registers
    for i in range(n):
        w[i] = a.z[i] + stages[i]
    for i in range(n if mends else 0):
        lowest = -(world.rtol * a.scales[i] + max(world.atol, FLOOR) / SMALL)
        w[i] = np.where(w[i] < lowest, w[i], _larger(w[i], spread(0.0)))
    return find_rates(world, a)


def _linearise(world: World, a: Aggregate, step: float) -> bool:
    tape, work, n = a.kind.stage_tape, a.kind.collocation, a.kind.n_flowing
    find_jacobian(world, a)
    for i in range(n):
        size = tape.registers[tape.sizes[i]][MIDDLE]
        reach = size * step / (1.0 + step * abs(tape.jacobian[i])) if size < inf else 0.0
        work.floors[i] = 10.0 * EPSILON * reach
    for e in range(n, tape.n_entries):  # the rounding of a state is passed on to those that read it
        i, noise = tape.rows[e], work.floors[tape.columns[e]]
        if noise > NOISY * world.rtol * abs(a.z[tape.columns[e]]):
            passed = abs(tape.jacobian[e]) * noise * step / (1.0 + step * abs(tape.jacobian[i]))
            work.floors[i] = max(work.floors[i], passed)
    for i in range(n):
        work.floors[i] += world.rtol * SMALL * a.scales[i] + max(world.atol, FLOOR)
    return factor(work, n, tape.jacobian, step)


def _correct(world: World, a: Aggregate) -> tuple[float, float]:
    """Add Newton's correction. Returns its size and the step's error, over what is allowed."""
    work, n, rtol = a.kind.collocation, a.kind.n_flowing, world.rtol
    tail = rtol**TAIL if world.atol == 0.0 else 0.0
    worst = check = spread(0.0)
    for i in range(n):
        correction = mix(FROM_EIGEN, work.unknowns[i])
        stages = work.stages[i] = work.stages[i] + correction
        size = max(abs(a.z[i]), abs(a.z[i] + stages[END]))
        eased = min(tail * size, rtol * SMALL * a.scales[n + i])
        allowed = rtol * size + work.floors[i] + eased * (1.0 - IS_NODE)
        ratios = abs(np.where(IS_NODE > 0.0, correction, work.unknowns[i])) / allowed
        worst, check = _larger(worst, ratios), check + ratios
    if not is_finite(check):
        return inf, inf
    return largest(worst * IS_NODE), largest(worst - worst * IS_NODE)


def _pulse_error(world: World, a: Aggregate, iteration: int) -> float:
    """An error that shortens the step until no value that can hide a pulse moves too far."""
    tape, most = a.kind.stage_tape, 0.0
    if iteration > 0:  # the first has found them with the Jacobian
        find_pulses(world, a)
    for k in range(tape.n_pulses):
        value, room = tape.registers[tape.pulses[2 * k]], tape.registers[tape.pulses[2 * k + 1]]
        moved, least = largest(value) + largest(-value), -largest(-room)
        if most * least < moved:
            most = moved / least if moved < 10.0 * least else 10.0
    return most * most * most


def _accept(world: World, a: Aggregate, step: float, error: float, growth: float) -> int:
    series, terms = a.series, a.kind.terms
    for i in range(a.kind.n_flowing):
        powers = mix(TO_POWERS, a.kind.collocation.stages[i])
        series[i * terms] = a.z[i]
        for k in (0, 1, 2, 3, 4):
            series[i * terms + 1 + k] = float(powers[k])
        for j in range(STAGES + 1, 0 if a.collocated else terms):
            series[i * terms + j] = 0.0
    a.span *= a.unit / step  # `along` reads how long the last was
    a.unit, a.degree = step, ORDER
    a.kind.along(world, a, 0)
    a.span, a.fresh = min(a.span, 1.0), False
    a.stride = step * min(_suited(error), growth, MOST_GROWTH * a.span)
    if not (a.collocated or a.rising):
        a.opening = step * _suited(error) if _suited(error) < MOST_GROWTH else inf
    a.collocated = a.restart = True
    return int(a.span > 0.0)


def _larger(x: Lanes, y: Lanes) -> Lanes:
    return np.where(y > x, y, x)

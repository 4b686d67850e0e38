"""Hard cases, by hybridagg and by a loop around solve_ivp: ``python -m benchmarks.cases``.

It rewrites the table in docs/cases.md. Both sides are built from the same description of a case.
"""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import sympy
from scipy.integrate import solve_ivp
from sympy import Piecewise, exp, sign, sqrt
from sympy.abc import c, t, v, x, y

import hybridagg as ha

PAGE = Path(__file__).parents[1] / "docs" / "cases.md"
MOST_CALLS = 300_000
"""Of the right-hand side, after which the loop is given up."""


@dataclass
class Event:
    """Fires when `guard` falls to zero, or with `both` whenever it changes sign."""

    guard: sympy.Expr
    jump: dict = field(default_factory=dict)
    both: bool = False


@dataclass
class Case:
    name: str
    model: str
    answer: str
    read: Callable
    """From the event times and the last state to what is compared."""
    until: float
    states: dict
    """The initial value and the rate of each."""
    events: list[Event] = field(default_factory=list)
    t0: float = 0.0


def times(found, last):
    return ", ".join(f"{time:.7g}" for time in found) or "no event"


def count(found, last):
    return f"{len(found):,} event" + "s" * (len(found) != 1)


def final(found, last):
    return f"x = {last[0]:.6g}"


# fmt: off
HARD_MODELS = [
    Case("Two crossings in a step", "x′ = 1; (x − 6)² crosses 1/16", "5.75, 6.25", times, 20,
         {x: (0, 1)}, [Event((x - 6) ** 2 - 1 / 16, both=True)]),
    Case("Several roots", "x = (t + 6)(t + 2)(t − 2) crosses 0", "-6, -2, 2", times, 4,
         {x: (-120, 3 * t**2 + 12 * t - 4)}, [Event(x, both=True)], t0=-8),
    Case("Grazing", "a throw that peaks 1e-8 above a ceiling", "0.9999", times, 3,
         {x: (0, v), v: (2, -2)}, [Event(1 - 1e-8 - x, {v: -v})]),
    Case("Restart on a root", "x′ = −x from 3 crosses 1", "1.098612", times, 2,
         {x: (3, -x)}, [Event(x - 1, both=True)]),
    Case("Guard zero at the start", "a ball thrown up from the floor", "0.6", times, 1,
         {x: (0, v), v: (3, -10)}, [Event(x, {v: -v})]),
    Case("Guard stays zero", "a body stops dead at a wall", "1 event", count, 5,
         {x: (2, v), v: (-1, 0)}, [Event(x, {x: 0, v: 0})]),
    Case("Simultaneous guards", "two equal sawteeth, three periods", "6 events", count, 2.5,
         {x: (0, 2 - x), y: (0, 2 - y)}, [Event(1 - x, {x: 0}), Event(1 - y, {y: 0})]),
    Case("A jump makes a guard true", "one event lifts y past another's limit", "1, 1", times, 3,
         {x: (0, 1), y: (0, 0)}, [Event(1 - x, {x: -10, y: y + 5}), Event(4 - y, {y: 0})]),
    Case("Zeno", "a ball that keeps half its speed, to t = 4", "Zeno at 3", final, 4,
         {x: (5, v), v: (0, -10)}, [Event(x, {v: -v / 2})]),
    Case("Sliding", "x′ = t/4 − sign x from 1, to t = 6", "x = 0.5", final, 6,
         {x: (1, t / 4 - sign(x))}),
    Case("Fast switching", "x runs between 0 and 1e-6", "500 events", count, 5.005e-4,
         {x: (0, v), v: (1, 0)}, [Event(1e-6 - x, {v: -1}), Event(x, {v: 1})]),
    Case("Late start", "x′ = −1e6·x, reset at 1/2, from t = 2e9", "1,442 events", count,
         2e9 + 1e-3, {x: (1, -1e6 * x)}, [Event(x - 0.5, {x: 1})], t0=2e9),
    Case("Tiny state", "x′ = −x from 1e-12, reset at 1e-14", "x = 2.06115e-13", final, 20,
         {x: (1e-12, -x)}, [Event(x - 1e-14, {x: 1e-12})]),
    Case("Long decay", "x′ = −x from 1 crosses 1e-12", "27.63102", times, 40,
         {x: (1, -x)}, [Event(x - 1e-12, both=True)]),
    Case("Edge of a domain", "x′ = −√x from 9, refilled to 4", "x = 1", final, 8,
         {x: (9, -sqrt(x))}, [Event(x, {x: 4})]),
    Case("Blow-up", "x′ = 1 + x² from 0", "error at 1.570796", final, 2, {x: (0, 1 + x**2)}),
    Case("Infinite rate", "x′ = −1/x from 2", "error at 2", final, 3, {x: (2, -1 / x)}),
    Case("Square pulse", "x′ = 500 on [7, 7.002)", "x = 1", final, 20,
         {x: (0, Piecewise((500, (t >= 7) & (t < 7.002)), (0, True)))}),
    Case("Smooth pulse", "a Gaussian of width 0.01 at t = 7", "x = 1", final, 20,
         {x: (0, exp(-((100 * (t - 7)) ** 2)) * 100 / math.sqrt(math.pi))}),
    Case("Stiff switching", "ARGESIM C5", "5 events", count, 5,
         {x: (4.2, 2.7e6 * (y + c - x)), y: (0.3, 3.5651205 * (v - y)), c: (0.4, 0), v: (5.5, 0)},
         [Event(Piecewise((5.8 - x, c > 0), (1, True)), {c: -0.3, v: 2.73}),
          Event(Piecewise((x - 2.5, c < 0), (1, True)), {c: 0.4, v: 5.5})]),
]
# fmt: on


def by_hybridagg(case: Case, compiled: bool) -> str:
    a = ha.Aggregate("a")
    own = {symbol: a.state(symbol.name, start) for symbol, (start, _) in case.states.items()}

    def rename(formula):
        return sympy.S(formula).xreplace({**own, t: ha.t})

    a.flow({own[symbol]: rename(rate) for symbol, (_, rate) in case.states.items() if rate != 0})
    for event in case.events:
        jump = {own[symbol]: rename(value) for symbol, value in event.jump.items()}
        if event.both:
            a.crossing(rename(event.guard), jump=jump)
        else:
            a.when(rename(event.guard) <= 0, jump=jump)
    try:
        run = ha.simulate(a, case.until, t0=case.t0, compiled=compiled, progress=False)
    except ha.SimulationError as error:
        return f"{'Zeno' if isinstance(error, ha.ZenoError) else 'error'} at {error.time:.7g}"
    return case.read(list(run.events["t"]), [run.final[symbol.name] for symbol in own])


class GivenUp(Exception):
    pass


def by_solve_ivp(case: Case, **options) -> str:
    """Integrate to the first terminal event, apply its jump, and start again."""
    symbols, calls = list(case.states), iter(range(MOST_CALLS))

    def function(formula):
        return sympy.lambdify([t, symbols], formula)

    def counted(time, state):
        if next(calls, None) is None:
            raise GivenUp(f"stuck at {time:.4g}")
        return rates(time, state)

    rates = function([rate for _, rate in case.states.values()])
    guards = [function(event.guard) for event in case.events]
    jumps = [function([event.jump.get(s, s) for s in symbols]) for event in case.events]
    for guard, event in zip(guards, case.events, strict=True):
        guard.terminal, guard.direction = True, 0 if event.both else -1
    time, state, found = case.t0, [float(start) for start, _ in case.states.values()], []
    while time < case.until:
        try:
            solution = solve_ivp(counted, (time, case.until), state, events=guards, **options)
        except GivenUp as stuck:
            return str(stuck)
        except ValueError:
            return "`ValueError`"
        time, state = solution.t[-1], solution.y[:, -1]
        if not solution.success:
            return f"error at {time:.7g}"
        for jump, hits in zip(jumps, solution.t_events, strict=True):
            if len(hits):
                found.append(time)
                state = np.array(jump(time, state), float)
        if len(found) > 100 and found[-100] == time:
            return f"fires for ever at {time:.4g}"
    return case.read(found, state)


def table() -> str:
    rows = [
        ["case", "model", "right answer", "hybridagg", "loop, defaults", "loop, tight"],
        ["---"] * 6,
    ]
    for case in HARD_MODELS:
        ours = " / ".join(dict.fromkeys(by_hybridagg(case, way) for way in (False, True)))
        with warnings.catch_warnings(action="ignore"):
            plain = by_solve_ivp(case)
            tight = by_solve_ivp(case, method="DOP853", rtol=1e-9, atol=1e-12)
        rows.append([case.name, case.model, case.answer, ours, plain, tight])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


if __name__ == "__main__":
    text, page = table(), PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(r"(?m)(^\|.*\n)+", lambda _: text, page, count=1), encoding="utf-8")
    print(text)

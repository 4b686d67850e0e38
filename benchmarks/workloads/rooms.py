"""Rooms with thermostats, which all signal one counter: how an event's cost grows with size."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

import hybridagg as ha

from ..contenders import heyoka, ours, restart_loop
from ..harness import Exact, Match

OUTSIDE, HEATER = 10.0, 30.0
LOW, START, HIGH = 18.0, 20.0, 22.0
UNTIL = 100.0


def leaks(n):
    return 0.1 + 0.1 * np.arange(n) / n


def model(n):
    room = ha.Aggregate("room")
    a, T = room.parameter("a", 0.1), room.state("T", START)
    switched = room.output("switched")
    room.modes("on", "off")
    room.flow({T: a * (OUTSIDE + HEATER - T)}, mode="on")
    room.flow({T: a * (OUTSIDE - T)}, mode="off")
    room.when(T >= HIGH, mode="on", goto="off", emit={switched: 0}, name="switch_off")
    room.when(T <= LOW, mode="off", goto="on", emit={switched: 1}, name="switch_on")

    counter = ha.Aggregate("counter")
    count = counter.state("count", 0)
    counter.on(counter.input("tick", many=True), jump={count: count + 1}, name="add")

    house = ha.Scheme("house")
    meter = house.add(counter, "meter")
    house.connect_many(house.add_many(room, n, "room", a=leaks(n))["switched"], meter["tick"])
    return house


def for_heyoka(n, **options):
    """Parameter i is the temperature that room i tends to, and n + i the one where it switches."""
    import heyoka as hy

    switches = 0

    def thermostat(i):
        def switch(integrator, sign):
            nonlocal switches
            switches += 1
            if sign > 0:
                pars[i], pars[n + i] = OUTSIDE, LOW
            else:
                pars[i], pars[n + i] = OUTSIDE + HEATER, HIGH
            return True

        # The limit moves away at each switch, so no cool-down is needed.
        return hy.t_event(T[i] - hy.par[n + i], callback=switch, cooldown=0.0)

    def restart():
        nonlocal switches
        switches = 0

    T = hy.make_vars(*(f"T{i}" for i in range(n)))
    integrator = hy.taylor_adaptive(
        [(T[i], a * (hy.par[i] - T[i])) for i, a in enumerate(leaks(n).tolist())],
        [START] * n,
        pars=[OUTSIDE + HEATER] * n + [HIGH] * n,
        t_events=[thermostat(i) for i in range(n)],
        compact_mode=n >= 100,
        **options,
    )
    pars = memoryview(integrator.pars)
    return integrator, restart, lambda: switches


def for_scipy(n):
    """One guard watches the room nearest to its switch; a guard for each would be far slower."""
    a = leaks(n)
    goal, limit, sense = np.full(n, OUTSIDE + HEATER), np.full(n, HIGH), np.ones(n)

    def switch(T):
        excess = sense * (T - limit)
        due = np.flatnonzero(excess >= min(excess.max(), 0.0))
        for i in due:
            goal[i], limit[i] = (OUTSIDE, LOW) if sense[i] > 0 else (OUTSIDE + HEATER, HIGH)
            sense[i] = -sense[i]
        return len(due)

    guards = [lambda t, T: (sense * (T - limit)).max()]
    return np.full(n, START), lambda t, T: a * (goal - T), guards, switch


def answer(n, until):
    """Each room relaxes exponentially, so in units of 1/a they all switch at the same times."""
    hot = OUTSIDE + HEATER
    first = math.log((hot - START) / (hot - HIGH))
    cooling = math.log((HIGH - OUTSIDE) / (LOW - OUTSIDE))
    period = cooling + math.log((hot - LOW) / (hot - HIGH))
    a = leaks(n)
    offsets = np.array([[first], [first + cooling]])
    cycles = np.floor((a * until - offsets) / period)
    return Exact(int((cycles + 1).sum()), float(((offsets + cycles * period) / a).max()))


def compiled_match(label, n, until, target=None):
    compiled = ours("compiled", partial(model, n), until)
    # The fastest limit on the step that was found: one to five times the mean gap between events.
    peer = heyoka(partial(for_heyoka, n), until, max_delta_t=max(2.5 / n, 0.01))
    return Match(label, answer(n, until), compiled, peer, target)


def matches_10():
    default = ours("default", partial(model, 10), UNTIL, start=1e-8)
    scipy = restart_loop(partial(for_scipy, 10), UNTIL, "RK45", first_step=0.5)
    return [
        # Compiled, 477 switches mostly measure the fixed cost of a call.
        compiled_match("rooms-10", 10, UNTIL),
        compiled_match("rooms-10, long", 10, 100 * UNTIL, target=5),
        Match("rooms-10", answer(10, UNTIL), default, scipy, target=1.5),
    ]


def matches_1000():
    default = ours("default", partial(model, 1000), UNTIL, start=1e-7)
    scipy = restart_loop(partial(for_scipy, 1000), UNTIL, "RK23", first_step=0.01, max_step=0.01)
    judged = compiled_match("rooms-1000", 1000, UNTIL, target=300)
    untuned = heyoka(partial(for_heyoka, 1000), UNTIL, start=1e-3)
    return [
        judged,
        replace(judged, peer=replace(untuned, name="heyoka, default step control"), target=None),
        Match("rooms-1000", answer(1000, UNTIL), default, scipy, target=10),
    ]

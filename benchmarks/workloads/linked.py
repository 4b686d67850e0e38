"""Large groups that continuous links join: a ring of rooms, and oscillators in a mean field."""

import math
from functools import partial

import numpy as np
import scipy
import sympy

import hybridagg as ha

from ..harness import Exact, Match

OUTSIDE, HEATER, LOW, HIGH, WALL = 10.0, 30.0, 18.0, 22.0, 0.05
COUPLING, TURN = 2.0, 2 * math.pi
WALL_UNTIL, KURAMOTO_UNTIL = 20.0, 10.0


def rooms(n):
    """Their leaks and first temperatures."""
    rng = np.random.default_rng(1)
    return rng.uniform(0.1, 0.2, n), rng.uniform(18.5, 21.5, n)


def wall(n):
    room = ha.Aggregate("room")
    a, T, h = room.parameter("a", 0.1), room.state("T", 20), room.state("h", HEATER)
    beside = room.input("beside", continuous=True, many=True)
    room.flow({T: a * (OUTSIDE + h - T) + WALL * (beside - 2 * T)})
    room.output("T", value=T)
    room.when((T >= HIGH) & (h > 0), jump={h: 0}, name="off")
    room.when((T <= LOW) & (h <= 0), jump={h: HEATER}, name="on")
    house, (leaks, start), i = ha.Scheme("house"), rooms(n), np.arange(n)
    ring = house.add_many(room, n, "room", a=leaks, T=start)
    for step in (-1, 1):
        house.connect_many(ring["T"], ring["beside"], (i + step) % n, i)
    return house


def wall_for_heyoka(n, **options):
    """Parameter i is the heater of room i, and n + i the temperature where it switches."""
    import heyoka as hy

    switches = [0]

    def thermostat(i):
        def switch(integrator, sign):
            switches[0] += 1
            pars[i], pars[n + i] = (0.0, LOW) if sign > 0 else (HEATER, HIGH)
            return True

        return hy.t_event(T[i] - hy.par[n + i], callback=switch, cooldown=0.0)

    T, (leaks, start) = hy.make_vars(*(f"T{i}" for i in range(n))), rooms(n)
    rates = [
        a * (OUTSIDE + hy.par[i] - T[i]) + WALL * (T[i - 1] - 2.0 * T[i] + T[(i + 1) % n])
        for i, a in enumerate(leaks.tolist())
    ]
    integrator = hy.taylor_adaptive(
        list(zip(T, rates, strict=True)),
        start,
        pars=[HEATER] * n + [HIGH] * n,
        t_events=[thermostat(i) for i in range(n)],
        compact_mode=True,
        **options,
    )
    pars = memoryview(integrator.pars)
    return integrator, partial(switches.__setitem__, 0, 0), lambda: switches[0]


def wall_answer(n):
    """By the series of the matrix exponential, over steps in which no room can switch twice."""
    (a, T), h, t, events, last = rooms(n), np.full(n, HEATER), 0.0, 0, math.nan
    while t < WALL_UNTIL:
        terms, step = [T], min(0.01, WALL_UNTIL - t)
        for k in range(1, 7):
            x = terms[-1]
            rate = (k == 1) * a * (OUTSIDE + h) - (a + 2 * WALL) * x
            terms.append((rate + WALL * (np.roll(x, 1) + np.roll(x, -1))) / k)
        powers, limit = np.array(terms[::-1]), np.where(h, HIGH, LOW)
        excess = np.where(h, 1, -1) * np.vstack([powers[:-1], T - limit])
        roots = {
            i: scipy.optimize.brentq(partial(np.polyval, excess[:, i]), 0, step, xtol=1e-16)
            for i in np.flatnonzero(np.polyval(excess, step) > 0)
        }
        if roots:
            first = min(roots, key=roots.get)
            step, h[first], events = roots[first], HEATER - h[first], events + 1
            last = t + step
        T, t = np.polyval(powers, step), t + step
    return Exact(events, last)


def oscillators(n):
    """Their frequencies and first phases."""
    rng = np.random.default_rng(1)
    return rng.normal(5, 1, n), rng.uniform(0, TURN, n)


def kuramoto(n):
    cell, mean = ha.Aggregate("cell"), ha.Aggregate("mean")
    w, theta = cell.parameter("w", 5), cell.state("theta", 0)
    C, S = cell.input("C", continuous=True), cell.input("S", continuous=True)
    cell.flow({theta: w + COUPLING * (S * sympy.cos(theta) - C * sympy.sin(theta))})
    cell.when(theta >= TURN, jump={theta: theta - TURN}, name="turn")
    for name, function in (("C", sympy.cos), ("S", sympy.sin)):
        cell.output(f"own {name}", value=function(theta))
        total = mean.input(f"all {name}", continuous=True, many=True)
        mean.output(name, value=total / total.count)
    crowd, (frequencies, start) = ha.Scheme("crowd"), oscillators(n)
    cells, hub = crowd.add_many(cell, n, "cell", w=frequencies, theta=start), crowd.add(mean)
    for name in "CS":
        crowd.connect_many(cells[f"own {name}"], hub[f"all {name}"])
        crowd.connect_many(hub[name], cells[name])
    return crowd


def kuramoto_for_heyoka(n, **options):
    import heyoka as hy

    turns = [0]

    def wrap(i):
        def turn(integrator, sign):
            turns[0] += 1
            state[i] -= TURN
            return True

        rising = hy.event_direction.positive
        return hy.t_event(theta[i] - TURN, callback=turn, cooldown=0.0, direction=rising)

    theta, (frequencies, start) = hy.make_vars(*(f"x{i}" for i in range(n))), oscillators(n)
    C, S = (hy.sum([*map(function, theta)]) * (COUPLING / n) for function in (hy.cos, hy.sin))
    pairs = zip(theta, frequencies.tolist(), strict=True)
    integrator = hy.taylor_adaptive(
        [(x, w + S * hy.cos(x) - C * hy.sin(x)) for x, w in pairs],
        start,
        t_events=[wrap(i) for i in range(n)],
        compact_mode=True,
        **options,
    )
    state = memoryview(integrator.state)
    return integrator, partial(turns.__setitem__, 0, 0), lambda: turns[0]


def kuramoto_answer(n):
    """A turn changes no rate, so the phases are followed without one. They all rise."""
    w, start = oscillators(n)

    def rates(_, theta):
        cos, sin = np.cos(theta), np.sin(theta)
        return w + COUPLING * (sin.mean() * cos - cos.mean() * sin)

    options = {"method": "DOP853", "rtol": 1e-13, "atol": 1e-13, "dense_output": True}
    phases = scipy.integrate.solve_ivp(rates, (0, KURAMOTO_UNTIL), start, **options).sol
    turns = phases(KURAMOTO_UNTIL) // TURN
    last = scipy.optimize.brentq(
        lambda t: (phases(t) - TURN * turns).min(), 0, KURAMOTO_UNTIL, xtol=1e-14
    )
    return Exact(int(turns.sum()), last)


MODELS = {
    "wall": (wall, wall_for_heyoka, wall_answer, WALL_UNTIL),
    "kuramoto": (kuramoto, kuramoto_for_heyoka, kuramoto_answer, KURAMOTO_UNTIL),
}


def matches(name, size):
    from ..contenders import heyoka, ours

    n, (model, for_heyoka, answer, until) = int(size), MODELS[name]
    compiled = ours("compiled", partial(model, n), until)
    peer = heyoka(partial(for_heyoka, n), until, max_delta_t=5 / n)
    return [Match(f"{name}-{n}", answer(n), compiled, peer, target=2)]

"""Populations: ingots that share the heat of a pit, and many members that share nothing."""

import math

import numpy as np
import sympy
from scipy.integrate import solve_ivp

import hybridagg as ha

from ..contenders import ours
from ..harness import Answer, Contender, Exact, Match

INGOTS, READY, MEMBERS, CROWD_UNTIL = 10_000, 2200.0, 100_000, 20.0


def gap(n, sin=math.sin):
    """Before ingot n. The sines stand in for draws, so that both sides get the same ingots."""
    return 15 + 14 * sin(n * n)


def cast(n, sin=math.sin):
    return {"T": 450 + 50 * sin(2 * n), "C": 0.2 + 0.08 * sin(3 * n)}


def soaking_pit(count):
    caster = ha.Aggregate("caster")
    n = caster.state("n", 0)
    emit = {caster.output("out", ["T", "C"]): cast(n, sympy.sin)}
    caster.every(gap(n, sympy.sin), only_if=n < count, jump={n: n + 1}, emit=emit)
    ingot = ha.Aggregate("ingot")
    T, C = ingot.state("T", 400), ingot.parameter("C", 0.15)
    uptake = C * (ingot.input("F", continuous=True) - T)
    ingot.flow({T: uptake})
    ingot.output("uptake", value=uptake)
    ingot.when(T >= READY, remove=True, name="ready")
    pit = ha.Aggregate("pit")
    F = pit.state("F", 1650)
    pit.flow({F: 0.2 * (2600 - F) - 0.5 * pit.input("load", continuous=True, many=True)})
    pit.output("F", value=F)
    shop = ha.Scheme("shop")
    ingots, furnace = shop.add_population(ingot), shop.add(pit)
    shop.connect(shop.add(caster)["out"], ingots.new)
    shop.connect(furnace["F"], ingots["F"])
    shop.connect(ingots["uptake"], furnace["load"])
    return shop


def by_simpy(tolerance, count, first=0):
    """The pit integrates up to the next arrival, and stops early where an ingot is ready."""
    import simpy

    env = simpy.Environment(sum(map(gap, range(first))))
    y, C, left = np.array([1650.0]), np.zeros(0), []

    def rates(t, y):
        uptake = C * (y[0] - y[1:])
        return np.concatenate([[0.2 * (2600 - y[0]) - 0.5 * uptake.sum()], uptake])

    def ready(t, y):
        return y[1:].max(initial=0.0) - READY

    ready.terminal = True
    options = {"method": "DOP853", "rtol": max(tolerance, 3e-14), "atol": tolerance}

    def heat(length):
        nonlocal y, C
        while length > 0:
            part = solve_ivp(rates, (0, length), y, events=ready, **options)
            yield env.timeout(part.t[-1])
            y, length = part.y[:, -1], length - part.t[-1]
            if part.status == 1:
                hottest = y[1:].argmax()
                y, C = np.delete(y, 1 + hottest), np.delete(C, hottest)
                left.append(env.now)

    def caster():
        nonlocal y, C
        for n in range(first, count):
            yield from heat(gap(n))
            y, C = np.append(y, cast(n)["T"]), np.append(C, cast(n)["C"])
        yield from heat(200.0)

    env.run(env.process(caster()))
    return Answer(count + first + len(left), left[-1])


def pit_matches(count=INGOTS):
    # The pit forgets its past within some tens of ingots, so the last hundred give the reference.
    count = int(count)
    reference = Exact(2 * count, by_simpy(1e-13, count, max(count - 100, 0)).last, within=1e-5)
    until = sum(map(gap, range(count))) + 200
    compiled = ours("compiled", lambda: soaking_pit(count), until)
    peer = Contender(
        "SimPy with solve_ivp", lambda tol: lambda _: by_simpy(tol, count), 1e-7, cheap_trace=True
    )
    return [Match(f"soaking pit, {count:,} ingots", reference, compiled, peer, target=100)]


def crowd(rates, way):
    """Each member warms to 1 and starts over: by a jump, or as a new member in its place."""
    member = ha.Aggregate("member")
    x, k = member.state("x", 0), member.parameter("k", 1)
    member.flow({x: k * (2 - x)})
    scheme = ha.Scheme("crowd")
    if way == "replaced":
        member.when(x >= 1, emit={member.output("next", ["k"]): {"k": k}}, remove=True)
    else:
        member.when(x >= 1, jump={x: 0})
    add = scheme.add_many if way == "fixed" else scheme.add_population
    members = add(member, len(rates), k=rates)
    if way == "replaced":
        scheme.connect(members["next"], members.new)
    return scheme


def crowd_matches(count=MEMBERS):
    rates = np.random.default_rng(1).uniform(0.5, 1.5, int(count))
    periods = math.log(2) / rates
    laps = CROWD_UNTIL // periods
    reference = Exact(int(laps.sum()), float((laps * periods).max()))

    def contender(name, way):
        return Contender(
            name, ours("compiled", lambda: crowd(rates, way), CROWD_UNTIL).prepare, 1e-7
        )

    fixed, label = contender("add_many", "fixed"), f"{len(rates):,} members"
    return [
        Match(label, reference, contender("population", "staying"), fixed, target=0.5),
        Match(
            f"{label}, one replaced at each event",
            reference,
            contender("population", "replaced"),
            fixed,
        ),
    ]

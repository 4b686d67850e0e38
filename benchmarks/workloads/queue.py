"""An M/M/1 queue from ready parts. Its "events" are customers, however many each side needs."""

import math
import random

import hybridagg as ha

from ..contenders import ours
from ..harness import Answer, Contender, Expected, Failed, Match

ARRIVAL_RATE, SERVICE_RATE, CUSTOMERS = 0.9, 1.0, 200_000
UNTIL = CUSTOMERS / ARRIVAL_RATE


def checked(served, sojourn):
    # So near to saturation, the mean's standard deviation is about 4% of it.
    exact = 1 / (SERVICE_RATE - ARRIVAL_RATE)
    if not math.isclose(sojourn, exact, rel_tol=0.15):
        raise Failed(f"the mean sojourn is {sojourn}, not {exact}")
    return Answer(served)


def model():
    shop = ha.Scheme("shop")
    door = shop.add(ha.parts.source(ha.exponential(ARRIVAL_RATE)), "door")
    till = shop.add(ha.parts.server(ha.exponential(SERVICE_RATE)), "till")
    street = shop.add(ha.parts.sink(), "street")
    shop.connect(door["out"], till["in"])
    shop.connect(till["out"], street["in"])
    return shop


def answer(run):
    return checked(run.counts["street.leave"], run.measures["street.sojourn"])


def with_simpy(trace):
    """One process that reads a ``Store`` is faster than a process for each customer."""
    import simpy

    env = simpy.Environment()
    line = simpy.Store(env)
    draw, timeout = random.Random(1).expovariate, env.timeout
    served, total = 0, 0.0

    def arrive():
        while True:
            yield timeout(draw(ARRIVAL_RATE))
            line.put(env.now)

    def serve():
        nonlocal served, total
        while True:
            born = yield line.get()
            yield timeout(draw(SERVICE_RATE))
            served += 1
            total += env.now - born

    env.process(arrive())
    env.process(serve())
    env.run(UNTIL)
    return checked(served, total / served)


def matches():
    expected = Expected(CUSTOMERS, within=0.01)
    peer = Contender("SimPy", lambda tolerance: with_simpy, cheap_trace=True)
    return [
        Match("queue", expected, ours("compiled", model, UNTIL, answer=answer), peer, target=20),
        Match("queue", expected, ours("default", model, UNTIL, answer=answer), peer, target=0.4),
    ]

"""A call centre with priorities, patience and shifts. Its "events" are the calls that are served.

The peers have a process for each agent and none for a caller, and set no timer for patience: an
agent passes over those who would have hung up by now.
"""

import random

import cimba as cb
import numpy as np

import hybridagg as ha

from ..contenders import Contender, cimba, ours
from ..harness import Answer, Expected, Match, require

RATE, URGENT, PATIENCE = 10.0, 0.3, 4.0
"""Calls a minute, the share that go first, and the mean patience. A call takes a mean of 1."""
AGENTS, SHIFT, DAYS = (9, 12, 10), 480.0, 14
UNTIL = DAYS * len(AGENTS) * SHIFT


def served_rate(agents):
    """By Erlang's A model. A shift is long, and both classes have the same rates."""
    present = np.arange(1, 400)
    busy = np.minimum(present, agents)
    weights = np.cumprod(RATE / (busy + (present - busy) / PATIENCE))
    return weights @ busy / (1 + weights.sum())


def checked(served, sojourn):
    require(1.1 < sojourn < 1.5, f"the mean sojourn is {sojourn}")
    return Answer(served)


def model():
    centre = ha.Scheme("centre")
    calls = centre.add(ha.parts.source(rate=RATE, fields={"urgent": ha.bernoulli(URGENT)}))
    shifts = ha.table(SHIFT * np.arange(3), AGENTS, "step", period=3 * SHIFT)
    desk = ha.parts.server(
        ha.exponential(1),
        shifts(ha.t),
        priority=lambda call: call["urgent"],
        patience=ha.exponential(1 / PATIENCE),
    )
    agents, end = centre.add(desk), centre.add(ha.parts.sink(), "end")
    centre.connect(calls["out"], agents["in"])
    centre.connect(agents["out"], end["in"])
    return centre


def answer(run):
    return checked(run.counts["end.leave"], run.measures["end.sojourn"])


class Centre(cb.Model):
    line: cb.PriorityStore[float]
    hired: int = 0
    served: cb.Output[float] = 0.0
    total: cb.Output[float] = 0.0

    @cb.process
    def arrive(self):
        self.served = self.total = 0.0
        while True:
            cb.hold(cb.random.exponential(1 / RATE))
            self.line.put(cb.now(), int(cb.random.uniform(0.0, 1.0) < URGENT))

    @cb.process(copies=max(AGENTS))
    def serve(self):
        number = self.hired
        self.hired += 1
        while True:
            shift = int(cb.now() / SHIFT)
            if number >= AGENTS[shift % 3]:
                cb.hold((shift + 1) * SHIFT - cb.now() + 1e-9)
                continue
            born = self.line.get()
            if born == cb.now() or cb.now() - born < cb.random.exponential(PATIENCE):
                cb.hold(cb.random.exponential(1.0))
                self.served += 1
                self.total += cb.now() - born


def with_simpy(trace):
    import simpy

    env, rng = simpy.Environment(), random.Random(1)
    line, draw, timeout = simpy.PriorityStore(env), rng.expovariate, env.timeout
    served, total = 0, 0.0

    def arrive():
        while True:
            yield timeout(draw(RATE))
            line.put((rng.random() >= URGENT, env.now))

    def serve(number):
        nonlocal served, total
        while True:
            shift = int(env.now / SHIFT)
            if number >= AGENTS[shift % 3]:
                yield timeout((shift + 1) * SHIFT - env.now + 1e-9)
                continue
            _, born = yield line.get()
            if born == env.now or env.now - born < draw(1 / PATIENCE):
                yield timeout(draw(1))
                served += 1
                total += env.now - born

    env.process(arrive())
    for number in range(max(AGENTS)):
        env.process(serve(number))
    env.run(UNTIL)
    return checked(served, total / served)


def matches():
    expected = Expected(round(DAYS * SHIFT * sum(map(served_rate, AGENTS))), within=0.01)
    compiled = ours("compiled", model, UNTIL, answer=answer)
    simpy = Contender("SimPy", lambda tolerance: with_simpy, cheap_trace=True)
    return [
        Match("call centre", expected, compiled, cimba("Cimba", Centre, UNTIL, checked), target=1),
        Match("call centre", expected, compiled, simpy, target=15),
    ]

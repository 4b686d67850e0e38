"""The M/M/1 queue against Cimba, in both of its styles: processes, and bare events."""

import cimba as cb

from ..contenders import cimba, ours
from ..harness import Expected, Match
from .queue import ARRIVAL_RATE, CUSTOMERS, SERVICE_RATE, UNTIL, answer, checked, model

ROOM = 1024
"""Of the ring that holds the times of birth. The queue is that long with probability 1e-47."""


class Processes(cb.Model):
    line: cb.Store[float]
    served: cb.Output[float]
    total: cb.Output[float]

    @cb.process
    def arrive(self):
        while True:
            cb.hold(cb.random.exponential(1 / ARRIVAL_RATE))
            self.line.put(cb.now())

    @cb.process
    def serve(self):
        self.served = self.total = 0.0
        while True:
            born = self.line.get()
            cb.hold(cb.random.exponential(1 / SERVICE_RATE))
            self.served += 1
            self.total += cb.now() - born


class Events(cb.Model):
    """It switches no coroutines, and keeps its queue by hand."""

    born: cb.Array[float] = cb.Array(ROOM)
    came: int = 0
    left: int = 0
    served: cb.Output[float]
    total: cb.Output[float]

    @cb.process
    def open(self):
        self.served = self.total = 0.0
        cb.schedule(self.arrive, cb.random.exponential(1 / ARRIVAL_RATE))

    @cb.event
    def arrive(self):
        if self.came == self.left:
            cb.schedule(self.leave, cb.random.exponential(1 / SERVICE_RATE))
        self.born[self.came % ROOM] = cb.now()
        self.came += 1
        if cb.now() < UNTIL:  # The end of the window stops only processes.
            cb.schedule(self.arrive, cb.random.exponential(1 / ARRIVAL_RATE))

    @cb.event
    def leave(self):
        self.served += 1
        self.total += cb.now() - self.born[self.left % ROOM]
        self.left += 1
        if self.came > self.left:
            cb.schedule(self.leave, cb.random.exponential(1 / SERVICE_RATE))


def matches():
    expected = Expected(CUSTOMERS, within=0.01)
    compiled = ours("compiled", model, UNTIL, answer=answer)
    return [
        Match("M/M/1", expected, compiled, cimba(name, style, UNTIL, checked), target=1.5)
        for name, style in [("Cimba", Processes), ("Cimba, bare events", Events)]
    ]

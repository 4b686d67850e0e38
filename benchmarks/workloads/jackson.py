"""A Jackson network of ten stations with feedback. Its "events" are the jobs that leave."""

import math

import cimba as cb
import numpy as np

import hybridagg as ha

from ..contenders import cimba, ours
from ..harness import Answer, Expected, Match, require

SERVERS = (1, 2, 3, 4, 2, 1, 5, 3, 2, 4)
STATIONS, UTILISATION, JOBS = len(SERVERS), 0.8, 100_000
NEXT, SKIP, OUT = 0.6, 0.3, 0.1


def service_rates():
    """Solve the traffic equations for one arrival per unit of time, at station 0."""
    stay = np.eye(STATIONS)
    routing = NEXT * np.roll(stay, 1, axis=1) + SKIP * np.roll(stay, 3, axis=1)
    traffic = np.linalg.solve(stay - routing.T, stay[0])
    return (traffic / SERVERS / UTILISATION).tolist()


def mean_present(servers):
    """Of an M/M/c station, by Erlang's formula."""
    load = servers * UTILISATION
    busy = load**servers / math.factorial(servers) / (1 - UTILISATION)
    waits = busy / (busy + sum(load**k / math.factorial(k) for k in range(servers)))
    return load + waits * UTILISATION / (1 - UTILISATION)


def checked(served, sojourn):
    exact = sum(map(mean_present, SERVERS))  # by Little's law
    require(abs(sojourn / exact - 1) < 0.1, f"the mean sojourn is {sojourn}, not {exact}")
    return Answer(served)


def model():
    shop = ha.Scheme("shop")
    door = shop.add(ha.parts.source(ha.exponential(1)), "door")
    street = shop.add(ha.parts.sink(), "street")
    stations = [
        shop.add(ha.parts.server(ha.exponential(rate), servers), f"station{i}")
        for i, (rate, servers) in enumerate(zip(service_rates(), SERVERS, strict=True))
    ]
    shop.connect(door["out"], stations[0]["in"])
    for i, station in enumerate(stations):
        router = shop.add(ha.parts.router([NEXT, SKIP, OUT]), f"router{i}")
        shop.connect(station["out"], router["in"])
        shop.connect(router["out0"], stations[(i + 1) % STATIONS]["in"])
        shop.connect(router["out1"], stations[(i + 3) % STATIONS]["in"])
        shop.connect(router["out2"], street["in"])
    return shop


def answer(run):
    return checked(run.counts["street.leave"], run.measures["street.sojourn"])


class Station(cb.Model):
    line: cb.Store[float]
    mean_service: cb.Param[float] = 1.0


class Shop(cb.Model):
    """A process for each server, and none for a job, which is only its time of birth."""

    stations: list[Station]
    posts: cb.Array[int] = cb.Array([i for i, count in enumerate(SERVERS) for _ in range(count)])
    hired: int = 0
    served: cb.Output[float] = 0.0
    total: cb.Output[float] = 0.0

    def __init__(self):
        self.stations = [Station() for _ in SERVERS]
        for station, rate in zip(self.stations, service_rates(), strict=True):
            station.mean_service = 1 / rate

    @cb.on_start
    def open(self):
        self.served = self.total = 0.0

    @cb.process
    def arrive(self):
        line = self.stations[0].line
        while True:
            cb.hold(cb.random.exponential(1.0))
            line.put(cb.now())

    @cb.process(copies=sum(SERVERS))
    def serve(self):
        i = self.posts[self.hired]
        self.hired += 1
        line, mean = self.stations[i].line, self.stations[i].mean_service
        near, far = self.stations[(i + 1) % STATIONS].line, self.stations[(i + 3) % STATIONS].line
        while True:
            born = line.get()
            cb.hold(cb.random.exponential(mean))
            way = cb.random.uniform(0.0, 1.0)
            if way < NEXT:
                near.put(born)
            elif way < NEXT + SKIP:
                far.put(born)
            else:
                self.served += 1
                self.total += cb.now() - born


def matches():
    compiled = ours("compiled", model, JOBS, answer=answer)
    peer = cimba("Cimba", Shop, JOBS, checked)
    return [Match("Jackson", Expected(JOBS, within=0.015), compiled, peer, target=1.5)]

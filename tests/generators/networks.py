"""Random queueing networks of `ha.parts`, against a SimPy model or against Jackson's formulas.

Where jobs carry their work as a field, SimPy is given the run's arrivals and routing decisions, and
must arrive at the same measures. Where services are exponential, the analysis must give the
formulas, and the run's counts must have the laws that the rates imply.
"""

import math
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest
import simpy
from scipy import stats

import hybridagg as ha

UNLIKELY = 1e-8
"""The chance that a right result fails one comparison."""


class Station(NamedTuple):
    servers: float
    """Infinitely many make it a delay."""
    capacity: float
    mean: float
    """Of the service."""
    arrivals: float
    """The rate from outside."""
    onward: list[float]
    """The chance to go on to each station, and last that to leave."""


def check(seed, compiled=False):
    """Make the network of this seed, and raise unless it agrees with its reference."""
    rng = random.Random(seed)
    is_jackson = rng.random() < 0.4
    stations = draw_stations(rng, is_jackson)
    model = build(rng, stations, is_jackson)
    until = 250 / throughputs(stations).sum()
    if is_jackson:
        against_jackson(model, stations, until, seed, compiled)
    else:
        warmup = rng.choice([0, until / 3])
        run = ha.simulate(model, until, seed=seed, warmup=warmup, compiled=compiled)
        for path, value in Replay(stations, run, warmup).measures().items():
            assert run.measures[path] == pytest.approx(value, 1e-9, 1e-11, nan_ok=True), path


def draw_stations(rng, is_jackson):
    size, stations = rng.randint(1, 3), []
    for k in range(size):
        weights = [rng.choice([0, 0, 1, 2]) for _ in range(size)] + [rng.randint(2, 4)]
        if k + 1 < size:
            weights[k + 1] += 1
        servers = rng.choice([1, 1, 2, 3, math.inf])
        capacity = math.inf if is_jackson else servers + rng.choice([0, 1, 3, math.inf])
        arrivals = rng.choice([0.5, 1, 2] + [0, 0, 0] * (k > 0))
        stations.append(
            Station(servers, capacity, 0, arrivals, [w / sum(weights) for w in weights])
        )
    loads = [rng.uniform(0.2, 0.8 if is_jackson else 1.3) for _ in stations]
    return [
        station._replace(mean=1 / round(rate / load / min(station.servers, 3), 2))
        for station, load, rate in zip(stations, loads, throughputs(stations), strict=True)
    ]


def throughputs(stations):
    routing = np.array([station.onward[:-1] for station in stations])
    return np.linalg.solve(np.eye(len(stations)) - routing.T, [s.arrivals for s in stations])


def build(rng, stations, is_jackson):
    net = ha.Scheme("net")
    sink, nodes = net.add(ha.parts.sink(), "exit"), []
    for k, station in enumerate(stations):
        time = ha.exponential(1 / station.mean) if is_jackson else _of_job(station.mean)
        if station.servers == math.inf:
            nodes.append(net.add(ha.parts.delay(time), f"s{k}"))
        else:
            nodes.append(net.add(ha.parts.server(time, station.servers, station.capacity), f"s{k}"))
    work = rng.choice(
        [ha.exponential(1), ha.uniform(0, 2), ha.gamma(0.5, 2), ha.lognormal(-0.5, 1)]
    )
    for k, (station, node) in enumerate(zip(stations, nodes, strict=True)):
        if rate := station.arrivals:
            is_poisson = is_jackson or rng.random() < 0.5
            gap = ha.exponential(rate) if is_poisson else ha.uniform(0, 2 / rate)
            door = net.add(ha.parts.source(gap, {"work": work + 0.01}), f"door{k}")
            net.connect(door["out"], node["in"])
        ways = [(p, to) for p, to in zip(station.onward, [*nodes, sink], strict=True) if p]
        router = net.add(ha.parts.router([p for p, _ in ways]), f"r{k}")
        net.connect(node["out"], router["in"])
        for way, (_, target) in enumerate(ways):
            net.connect(router[f"out{way}"], target["in"])
    return net


def _of_job(mean):
    return lambda job: mean * job["work"]


class Replay:
    """The network in SimPy, with the arrivals and the routing decisions of `run`."""

    def __init__(self, stations, run, warmup):
        self.stations, self.warmup, self.until = stations, warmup, run.t_end
        self.env, self.samples, self.spans = simpy.Environment(), {}, {}
        self.desks = [simpy.Resource(self.env, station.servers) for station in stations]
        self.choices = []
        for k, station in enumerate(stations):
            targets = {f"route{way}": to for way, to in enumerate(np.flatnonzero(station.onward))}
            taken = run.events.loc[run.events["aggregate"] == f"r{k}", "event"]
            self.choices.append(iter(taken.map(targets)))
            for job in run.signals(f"door{k}.out")["value"] if station.arrivals else ():
                self.env.process(self.job(k, job["born"], job["work"]))
        self.env.run(until=self.until)

    def job(self, k, born, work):
        env = self.env
        yield env.timeout(born)
        while k < len(self.stations):
            station, desk, came = self.stations[k], self.desks[k], env.now
            is_lost = desk.count + len(desk.queue) >= station.capacity
            self.note(f"s{k}.loss", is_lost)
            if is_lost:
                return
            stay = self.span(f"s{k}.L", 1)
            with desk.request() as turn:
                yield turn
                self.note(f"s{k}.wait", env.now - came)
                service = self.span(f"s{k}.utilization", 1 / station.servers)
                yield env.timeout(station.mean * work)
            stay[1] = service[1] = env.now
            k = next(self.choices[k])
        self.note("exit.sojourn", env.now - born)

    def note(self, path, value):
        if self.env.now >= self.warmup:
            self.samples.setdefault(path, []).append(value)

    def span(self, path, weight):
        """From now to the end, unless the job changes that."""
        self.spans.setdefault(path, []).append([self.env.now, self.until, weight])
        return self.spans[path][-1]

    def measures(self):
        length = self.until - self.warmup
        found = {path: np.mean(values) for path, values in self.samples.items()}
        for path, spans in self.spans.items():
            begin, end, weight = np.array(spans).T
            found[path] = weight @ (end - begin.clip(self.warmup)).clip(0) / length
        found["exit.throughput"] = len(self.samples.get("exit.sojourn", ())) / length
        delays = {f"s{k}" for k, each in enumerate(self.stations) if each.servers == math.inf}
        return {path: value for path, value in found.items() if path.split(".")[0] not in delays}


def jackson(stations):
    """The long-run measures, by Erlang's delay formula at each station."""
    exact, present = {}, 0
    for k, (station, rate) in enumerate(zip(stations, throughputs(stations), strict=True)):
        c, load, wait = station.servers, rate * station.mean, 0
        if c < math.inf:
            tail = stats.poisson.pmf(c, load) / (1 - load / c)
            wait = tail / (tail + stats.poisson.cdf(c - 1, load)) * station.mean / (c - load)
            exact |= {f"s{k}.wait": wait, f"s{k}.L": rate * wait + load}
            exact[f"s{k}.utilization"] = load / c
        present += rate * wait + load
    entering = sum(station.arrivals for station in stations)
    return exact | {"exit.sojourn": present / entering, "exit.throughput": entering}


def against_jackson(model, stations, until, seed, compiled):
    exact, law = jackson(stations), ha.analytic.stationary(model)
    for path, value in exact.items():
        assert law.numeric(law.measures[path]) == pytest.approx(value, rel=1e-9), path

    until *= 200 if compiled else 2
    run = ha.simulate(model, until, seed=seed, record=False, compiled=compiled)
    expected = Counter()
    for k, station in enumerate(stations):
        if station.arrivals:
            expected[f"door{k}.arrive"] = station.arrivals * until
        if station.servers < math.inf:
            busy = run.measures[f"s{k}.utilization"] * station.servers * until
            expected[f"s{k}.finish"] = busy / station.mean
        chances = [p for p in station.onward if p]
        routed = [int(run.counts[f"r{k}.route{way}"]) for way in range(len(chances))]
        for count, p in zip(routed, chances, strict=True) if any(routed) else ():
            assert stats.binomtest(count, sum(routed), p).pvalue > UNLIKELY, f"r{k}"
    for event, mean in expected.items():  # in the time of its own hazard, each is Poisson
        low, high = stats.poisson.interval(1 - UNLIKELY, mean)
        assert low <= run.counts[event] <= high, event

    if compiled:  # a mean wait needs more jobs than the interpreter serves in a moment
        study = ha.replicate(model, 40, until / 4, seed=seed, warmup=until / 40, compiled=True)
        summary = study.summary(1 - UNLIKELY)
        for path, value in exact.items():
            is_seen = summary.loc[path, "sd"] < value / 2  # or the mean is far from normal
            assert not is_seen or summary.loc[path, "low"] < value < summary.loc[path, "high"], path

"""Random networks of servers with every option, against a SimPy model, job by job.

Jobs carry their work, rank and patience, so both models get the same. A third of the networks have
whole times and so many ties, which SimPy breaks in another way. There, as everywhere, each job must
be accounted for.
"""

import itertools
import random
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
import simpy

import hybridagg as ha
from hybridagg import parts

UNTIL, JOBS, DAY, ROAD = 60, 50, 12, 0.37


def check(seed, compiled=False):
    """Make the network of this seed, and raise unless it agrees with its reference."""
    rng = random.Random(seed)
    has_ties = rng.random() < 1 / 3

    def time(low, high):
        return round(rng.uniform(low, high)) if has_ties else rng.uniform(low, high)

    layers = draw_layers(rng, time, has_ties)
    arrivals = itertools.accumulate(time(0, 1.6) for _ in range(JOBS))
    jobs = [
        (t, {"n": n, "work": time(0.1, 3), "rank": rng.randrange(3), "patience": time(0, 5)})
        for n, t in enumerate(arrivals)
    ]
    model = build(layers, has_ties)
    run = ha.simulate(model, UNTIL, inputs={"in": jobs}, seed=seed, compiled=compiled)
    specs = [spec for layer in layers for spec in layer]
    exits = {spec.name: exits_of(run, spec) for spec in specs}
    assert run.dropped == 0
    for spec in specs:
        came = Counter(job["n"] for job in run.signals(f"{spec.name}.in")["value"])
        left = Counter(n for n, _, _ in exits[spec.name])
        assert left <= came and max(came.values(), default=1) == 1, spec
        assert came.total() == left.total() + run.final[f"{spec.name}.present"], spec
    if not has_ties and not fails_as_another_is_mended(run):
        for name, desk in replay(layers, jobs).items():
            expected = [(n, way, pytest.approx(t, rel=1e-9)) for n, way, t in sorted(desk.exits)]
            assert exits[name] == expected, desk.spec


def fails_as_another_is_mended(run):
    """A tie that fixed lives and repairs can bring about, even among times drawn at random."""
    fails, mends = (run.events[run.events["event"] == name] for name in ("fail", "mend"))
    return not fails.merge(mends, on=["t", "aggregate"]).empty


def exits_of(run, spec):
    logs = {way: run.signals(f"{spec.name}.{way}") for way in spec.ways}
    return sorted(
        (job["n"], way, t)
        for way, log in logs.items()
        for t, job in zip(log["t"], log["value"], strict=True)
    )


def draw_layers(rng, time, has_ties):
    """Jobs go to the shortest queue of the first layer, and then through each lone station."""

    def often(value):
        return value if rng.random() < 0.45 else None

    sizes = rng.choice([[1], [1], [2], [1, 1], [1, 1], [2, 1], [1, 1, 1]])
    blocks = [False, *(rng.random() < 0.6 for _ in sizes[1:]), False]
    layers = []
    for k, size in enumerate(sizes):
        layers.append([])
        for j in range(size):
            knots = [0, time(1, 5), time(6, 11)]
            spec = SimpleNamespace(
                name=f"s{k}{j}",
                servers=rng.randint(1, 3),
                shifts=often((knots, [rng.randint(0, 3), rng.randint(0, 1), rng.randint(1, 3)])),
                capacity=None if blocks[k] else often(rng.randint(1, 5)),
                places=rng.randint(1, 4) if blocks[k] else None,
                balk=often(rng.randint(2, 6)),
                priority=often(True),
                preempt=rng.choice([None, "resume", "restart"]),
                discipline=rng.choice(["fifo", "fifo", "lifo", "shared"]),
                patience=often(True),
                fails=often(time(2, 7)),
                repair=time(0, 3),
                blocking=blocks[k + 1],
            )
            spec.crew = bool(spec.fails and often(True))
            # A hand-over and a grant in one instant are a tie.
            spec.operator = bool(often(True)) and (has_ties or not (blocks[k] or blocks[k + 1]))
            if not has_ties:  # nor may two stations change shift together
                knots[0] = time(0, 0.9)
            spec.ways = ["out", "lost", *["reneged"] * bool(spec.patience)]
            layers[-1].append(spec)
    return layers


def build(layers, has_ties):
    net, added = ha.Scheme("net"), {}
    for spec in itertools.chain(*layers):
        options = {
            name: getattr(spec, name)
            for name in ("servers", "preempt", "discipline", "crew", "operator", "blocking")
        }
        if spec.shifts:
            options["servers"] = ha.table(*spec.shifts, "step", period=DAY)(ha.t)
        if spec.fails:
            options |= {"fails": spec.fails + ha.poisson(1) * int(has_ties), "repair": spec.repair}
        if spec.capacity:
            options["capacity"] = spec.capacity
        if spec.balk:
            options["balk"] = lambda present, most=spec.balk: present >= most
        if spec.priority:
            options["priority"] = lambda job: job["rank"]
        if spec.patience:
            options["patience"] = lambda job: job["patience"]
        added[spec.name] = net.add(parts.server(lambda job: job["work"], **options), spec.name)
    heads = [added[spec.name] for spec in layers[0]]
    entrance = heads[0] if len(heads) == 1 else parts.shortest(net, heads)
    net.connect(net.input("in", ["n", "work", "rank", "patience"]), entrance["in"])
    for layer, (after,) in itertools.pairwise(layers):
        senders = [added[spec.name] for spec in layer]
        if after.places:
            parts.block(net, senders, added[after.name], after.places)
        for sender in () if after.places else senders:
            net.connect(sender["out"], added[after.name]["in"], delay=0 if has_ties else ROAD)
    for role, units in (("crew", 1), ("operator", 2)):
        if users := [added[x.name] for x in itertools.chain(*layers) if getattr(x, role)]:
            parts.share(net, users, units, role, name=role)
    return net


def replay(layers, jobs):
    env = simpy.Environment()
    crew, operators = simpy.Resource(env, 1), simpy.Resource(env, 2)
    desks = {spec.name: Desk(env, spec, crew, operators) for spec in itertools.chain(*layers)}
    for layer, (after,) in itertools.pairwise(layers):
        for spec in layer:
            desks[spec.name].next = desks[after.name]

    def arrive(t, fields):
        yield env.timeout(t)
        min((desks[spec.name] for spec in layers[0]), key=Desk.present).take(fields)

    for job in jobs:
        env.process(arrive(*job))
    env.run(until=UNTIL)
    return desks


@dataclass(eq=False)
class Job:
    fields: dict
    rank: int
    turn: int
    left: float
    place: object
    begun: bool = False
    life: float = float("inf")
    operator: object = None


class Desk:
    """A station that counts down the work and the life that are left, in plain lists."""

    def __init__(self, env, spec, crew, operators):
        self.env, self.spec, self.crew, self.operators = env, spec, crew, operators
        self.waiting, self.serving, self.lives, self.hands, self.exits = [], [], [], [], []
        self.staff, self.down, self.blocked, self.asked, self.came = spec.servers, 0, 0, 0, 0
        self.is_shared, self.life = spec.discipline == "shared", spec.fails or float("inf")
        self.next, self.alarm, self.last, self.speed = None, None, 0, 0
        self.places = spec.places and simpy.Resource(env, spec.places)
        if spec.shifts:
            self.staff = spec.shifts[1][-1]
            env.process(self.follow_shifts())

    def present(self):
        return len(self.waiting) + len(self.serving) + self.blocked

    def usable(self):
        return self.staff - self.down - self.blocked

    def follow_shifts(self):
        for day in itertools.count():
            for knot, staff in zip(*self.spec.shifts, strict=True):
                yield self.env.timeout(day * DAY + knot - self.env.now)
                self.staff = staff
                self.settle()

    def take(self, fields, place=None):
        spec, self.came = self.spec, self.came + 1
        turn = -self.came if spec.discipline == "lifo" else self.came
        job = Job(fields, fields["rank"] if spec.priority else 0, turn, fields["work"], place)
        if self.present() >= min(spec.capacity or JOBS, spec.balk or JOBS):
            return self.leave(job, "lost")
        self.waiting.append(job)
        if spec.patience:
            self.env.process(self.lose_patience(job))
        self.settle()

    def leave(self, job, way):
        self.exits.append((job.fields["n"], way, self.env.now))
        if job.place:
            self.places.release(job.place)

    def lose_patience(self, job):
        yield self.env.timeout(job.fields["patience"])
        if not job.begun:
            self.waiting.remove(job)
            self.leave(job, "reneged")
            self.settle()

    def move_on(self, job):
        place = None
        if self.spec.blocking:
            yield (place := self.next.places.request())
            self.blocked -= 1
            self.settle()
        self.leave(job, "out")
        if self.next:
            yield self.env.timeout(0 if place else ROAD)
            self.next.take(job.fields, place)

    def repair(self):
        if self.spec.crew:
            yield (turn := self.crew.request())
        yield self.env.timeout(self.spec.repair)
        if self.spec.crew:
            self.crew.release(turn)
        self.down -= 1
        self.settle()

    def fetch_operator(self, request):
        yield request
        self.asked -= 1
        self.hands.append(request)
        self.settle()

    def put_back(self, job):
        self.serving.remove(job)
        self.waiting.append(job)
        self.hands += [job.operator] * self.spec.operator
        if self.spec.preempt == "restart":
            job.left = job.fields["work"]

    def count_down(self):
        worked, self.last = (self.env.now - self.last) * self.speed, self.env.now
        self.life -= worked * len(self.serving) * self.is_shared
        for job in list(self.serving):
            job.left, job.life = job.left - worked, job.life - worked
            if job.left < 1e-11:
                self.serving.remove(job)
                self.lives.append(job.life)
                self.blocked += self.spec.blocking
                if job.operator:
                    self.operators.release(job.operator)
                self.env.process(self.move_on(job))
            elif job.life < 1e-11:
                self.put_back(job)
                self.down += 1
                self.env.process(self.repair())
        if self.life < 1e-11:
            self.life, self.down = self.spec.fails, self.down + 1
            self.env.process(self.repair())

    def has_room(self, job):
        if len(self.serving) < self.usable():
            return True
        is_highest = all(job.rank >= other.rank for other in self.serving)
        return self.is_shared and self.usable() > 0 and is_highest

    def must_yield(self, job):
        excess = len(self.serving) - self.usable()
        if self.is_shared:
            return excess > 0 and any(other.rank > job.rank for other in self.serving)
        is_lifo = self.spec.discipline == "lifo"
        rivals = [(x.rank, -x.turn * is_lifo) for x in self.waiting]
        return excess > 0 or (
            excess == 0 and any(x > (job.rank, -job.turn * is_lifo) for x in rivals)
        )

    def settle(self, _=None):
        spec = self.spec
        self.count_down()
        preempts = spec.preempt and (spec.priority or not self.is_shared)
        while True:
            self.waiting.sort(key=lambda x: (not (preempts or x.begun), -x.rank, x.turn))
            weakest = min(self.serving, key=lambda x: (x.rank, -x.turn), default=None)
            if preempts and weakest and self.must_yield(weakest):
                self.put_back(weakest)
                self.lives.append(weakest.life)
            elif (
                self.waiting
                and self.has_room(self.waiting[0])
                and (self.hands or not spec.operator)
            ):
                job = self.waiting.pop(0)
                job.begun, job.operator = True, spec.operator and self.hands.pop()
                if spec.fails and not self.is_shared:
                    job.life = self.lives.pop(0) if self.lives else spec.fails
                self.serving.append(job)
            else:
                break
        while self.hands:
            self.operators.release(self.hands.pop())
        while spec.operator and len(self.waiting) > self.asked and self.wants_operator():
            self.asked += 1
            self.env.process(self.fetch_operator(self.operators.request()))
        self.set_alarm()

    def wants_operator(self):
        if self.is_shared:
            return self.has_room(self.waiting[0])
        return len(self.serving) + self.asked < self.usable()

    def set_alarm(self):
        busy = len(self.serving)
        self.speed = min(1, max(self.usable(), 0) / max(busy, 1)) if self.is_shared else 1
        if self.alarm and self.alarm.callbacks:
            self.alarm.callbacks.clear()
        if busy and self.speed:
            ahead = [min(job.left, job.life) for job in self.serving]
            ahead += [self.life / busy] * self.is_shared
            self.alarm = self.env.timeout(min(ahead) / self.speed)
            self.alarm.callbacks.append(self.settle)

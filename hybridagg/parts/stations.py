"""The server. Each option adds its own states and events, and without it they do not exist."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

import sympy

from ..errors import ModelError, unknown
from ..model.aggregate import Aggregate
from ..model.draws import uniform
from ..model.numbers import Formula, as_expression
from ..model.symbols import t
from .queueing import DUE
from .settings import of_job, setting, time_for

ARRIVED, RANK, TICKET, DEADLINE = "(arrived)", "(rank)", "(ticket)", "(deadline)"
"""Of a job: when it came, its priority, its turn among equals, and when it gives up."""
WORK = "(work)"
"""What an interrupted job has yet to get. It is -1 until its service begins."""
FAILS = "(fails)"
"""When the job's server will fail."""
ASK, RELEASE = 1, -1
"""What a station sends to a resource."""


def server(
    service: Formula,
    servers: Formula = 1,
    capacity: float = math.inf,
    *,
    priority: Formula = None,
    preempt: Literal["resume", "restart"] | None = None,
    discipline: Literal["fifo", "lifo", "shared"] = "fifo",
    patience: Formula = None,
    balk: Callable[[Any], Formula] | None = None,
    fails: Formula = None,
    repair: Formula = None,
    crew: bool = False,
    operator: bool = False,
    blocking: bool = False,
) -> Aggregate:
    """A G/G/c/K station. `capacity` counts the jobs in service too.

    A job that finds it full leaves by the output "lost". The measures are `L`, the jobs present;
    `wait`, until service first begins; `utilization`; and `loss`, the fraction of arrivals turned
    away. The outputs "waited" and "refused" send the values that `wait` and `loss` average.

    Parameters
    ----------
    servers
        A number, or a formula in `ha.t` for shifts. A job outlasts its shift unless `preempt`.
    priority
        A function of the job; higher goes first. The output "started" then sends each job as its
        service begins, with the field "wait".
    preempt
        A job gives way to a higher one, under "lifo" to a later one too, and to the end of a shift.
        Later it does what was left, or with "restart" the same work again.
    discipline
        With "shared", all jobs of the highest priority are served at once, and share the servers.
    patience
        A job whose service has not begun by then leaves by "reneged". The measure `abandonment` is
        the fraction that do, of those that were let in.
    balk
        A function of the number present: the chance, or a condition, that a job goes to "lost".
    fails, repair
        A server's time in service until it fails, and the time to mend it. Its job goes back to
        the head of the queue. The measure `down` counts such servers.
    crew, operator
        Each repair, or each service, needs a unit of a resource; see `share`.
    blocking
        A finished job keeps its server until there is room ahead; see `block`. The measure
        `blocked` counts such jobs.
    """
    if preempt not in (None, "resume", "restart"):
        raise unknown("way to preempt", preempt, ("resume", "restart"), "server")
    if discipline not in ("fifo", "lifo", "shared"):
        raise unknown("discipline", discipline, ("fifo", "lifo", "shared"), "server")
    for name, flag in {"crew": crew, "operator": operator, "blocking": blocking}.items():
        if flag not in (True, False):
            raise ModelError(f"{name} is True or False, not {flag!r}.")
    if (fails is None) != (repair is None) or (crew and fails is None):
        raise ModelError("a server that breaks down needs both fails= and repair=.")
    station = _Station(discipline, preempt, priority, patience, fails)
    station.staff(servers, blocking)
    station.admit(capacity, balk)
    station.finish(operator)
    if fails is not None:
        station.break_down(repair, crew)
    if station.preempts:
        station.interrupt()
    station.start(service)
    if patience is not None:
        station.renege()
    station.measure()
    return station.part


class _Station:
    """The methods go in the order in which their events take turns within an instant."""

    def __init__(
        self,
        discipline: str,
        preempt: str | None,
        priority: Formula,
        patience: Formula,
        fails: Formula,
    ) -> None:
        self.part = part = Aggregate("server")
        self.priority, self.patience, self.restarts = priority, patience, preempt == "restart"
        self.is_lifo, self.is_shared = discipline == "lifo", discipline == "shared"
        self.preempts = preempt is not None and not (self.is_shared and priority is None)
        self.wears = fails is not None and not self.is_shared
        self.requeues = self.preempts or self.wears
        self.life = None if fails is None else time_for(part, "fails", fails, None)
        self.job = part.input("in", ..., many=True)
        self.out, self.lost = part.output("out", ...), part.output("lost", ...)
        self.waited, self.refused = part.output("waited"), part.output("refused")
        self.gave_up = None if patience is None else part.output("gave up")
        kept = [RANK] * (priority is not None) + [TICKET] * (self.requeues or self.is_lifo)
        kept += [WORK] * self.requeues
        deadline = [DEADLINE] * (patience is not None)
        self.waiting = part.queue("waiting", [ARRIVED, *deadline, *kept, ...])
        self.serving = part.queue("serving", [DUE, *[FAILS] * self.wears, *kept, ...])
        self.spare = part.queue("spare") if self.wears else None
        """The time in service that each idle server has left, if it has been used."""
        self.down = 0 if fails is None else part.state("broken", 0)
        self.now = part.state("progress", 0) if self.is_shared else t
        """The clock of `DUE`. Under sharing it is the work that a job present all along has had."""

    def staff(self, servers: Formula, blocking: bool) -> None:
        part, busy = self.part, self.serving.length
        if isinstance(servers, sympy.Basic) and servers.has(t):
            self.c = c = part.state("servers", 0)
            part.when(servers >= c + 1, jump={c: c + 1}, name="come on")
            part.when((servers < c) & (c > 0), jump={c: c - 1}, name="go off")
        else:
            self.c = part.parameter("servers", servers, integer=True, nonnegative=True)
        self.done = part.queue("done", ...) if blocking else None
        self.blocked = self.done.length if self.done else 0
        self.usable = self.c - self.down - self.blocked
        self.present = part.define("present", self.waiting.length + busy + self.blocked)
        self.working, self.has_room = busy, busy < self.usable
        if self.is_shared:
            self.working = sympy.Min(busy, sympy.Max(self.usable, 0))
            part.flow({self.now: self.working / sympy.Max(busy, 1)})
            self.has_room = self.usable > 0
        if self.is_shared and self.priority is not None:
            self.highest = self.serving.first(by=-self.serving.each[RANK])[RANK]
            self.has_room &= (busy < self.usable) | (self.waiting.front[RANK] >= self.highest)

    def _queued(self, entry: Any) -> dict[Any, Any]:
        keys = [entry[WORK] < 0] if self.requeues and not self.preempts else []
        keys += [] if self.priority is None else [-entry[RANK]]
        keys += [entry[TICKET]] if TICKET in self.waiting.fields.names else []
        return {self.waiting: self.waiting.push(entry, tuple(keys))}

    def admit(self, capacity: float, balk: Callable[[Any], Formula] | None) -> None:
        part, job, jump = self.part, self.job, {}
        entry = {**job, ARRIVED: t} | ({WORK: sympy.S(-1)} if self.requeues else {})
        if self.priority is not None:
            entry[RANK] = as_expression(of_job(self.priority, job), "the priority")
        if self.patience is not None:
            entry[DEADLINE] = t + time_for(part, "patience", self.patience, job)
        if TICKET in self.waiting.fields.names:
            entry[TICKET] = ticket = part.state("ticket", 0)
            jump[ticket] = ticket + (-1 if self.is_lifo else 1)
        away, let_in = {self.lost: job, self.refused: 1}, {self.refused: 0}
        if balk is not None:
            chance = as_expression(of_job(balk, self.present), "the chance to balk")
            part.on(job, only_if=uniform() < chance, emit=away, name="balk")
        room = None if capacity == math.inf else self.present < setting(part, "capacity", capacity)
        part.on(job, only_if=room, jump=jump | self._queued(entry), emit=let_in, name="admit")
        if room is None or self.done is None:
            part.on(job, emit=away, name="refuse")
            return
        # A job that has just finished needs a few rounds of signals to leave, and so to make room.
        door = part.queue("door", [*self.waiting.fields.names, ...])
        part.on(job, jump=jump | {door: door.push(entry)}, name="knock")
        gone, away = {door: door.pop()}, away | {self.lost: door.front}
        entered = gone | self._queued(door.front)
        part.when((door.length > 0) & room, jump=entered, emit=let_in, name="let in")
        part.when(door.length > 0, jump=gone, emit=away, late=True, name="refuse")

    def _grant(self, name: str, wirer: str) -> Any:
        remedy = f"Without it the server would hold its jobs for ever. Wire it with parts.{wirer}."
        return self.part.input(name, required=remedy)

    def _rested(self, entry: Any) -> dict[Any, Any]:
        """The entry's server becomes idle."""
        spare = self.spare
        return {spare: spare.push(sympy.Max(entry[FAILS] - t, 0))} if spare else {}

    def finish(self, operator: bool) -> None:
        part, job, done = self.part, self.serving.front, self.done
        jump, emit = {self.serving: self.serving.pop()} | self._rested(job), {self.out: job}
        if done:
            jump[done], emit = done.push(job), {part.output("call place"): ASK}
            leaves = {self.out: done.front}
            part.on(
                self._grant("place", "block"),
                jump={done: done.pop()},
                emit=leaves,
                name="hand over",
            )
        self.operators = part.state("operators", 0) if operator else None
        """Those that have been granted, and have no job."""
        if operator:
            emit[part.output("call operator")] = RELEASE
        part.when(self.now >= job[DUE], jump=jump, emit=emit, name="finish")

    def _put_back(self, job: Any) -> dict[Any, Any]:
        work = job[WORK] if self.restarts else sympy.Max(job[DUE] - self.now, 0)
        entry = {**job, ARRIVED: 0, WORK: work} | ({} if self.patience is None else {DEADLINE: 0})
        jump = {self.serving: self.serving.remove(job)} | self._queued(entry)
        return jump | ({} if self.operators is None else {self.operators: self.operators + 1})

    def break_down(self, repair: Formula, crew: bool) -> None:
        part, down = self.part, self.down
        if self.is_shared:
            life = part.state("life", self.life)
            part.flow({life: -self.working})
            fails, jump = (life <= 0) & (self.working > 0), {life: self.life}
        else:
            job = self.serving.first(by=self.serving.each[FAILS])
            fails, jump = t >= job[FAILS], self._put_back(job)
        repairs, due = part.queue("repairs"), t + time_for(part, "repair", repair, None)
        begun, calls = {repairs: repairs.push(due, key=due)}, []
        if crew:
            calls.append(part.output("call crew"))
            part.on(self._grant("crew", "share"), jump=begun, name="repair")
        jump |= {down: down + 1} | ({} if crew else begun)
        part.when(fails, jump=jump, emit=dict.fromkeys(calls, ASK), name="fail")
        mended = {repairs: repairs.pop(), down: down - 1}
        part.when(t >= repairs.front, jump=mended, emit=dict.fromkeys(calls, RELEASE), name="mend")

    def interrupt(self) -> None:
        serving, front, busy = self.serving, self.waiting.front, self.serving.length
        ranks = () if self.priority is None else (serving.each[RANK],)
        job = serving.first(by=(*ranks, -serving.each[TICKET]))
        if self.is_shared:
            yields = (busy > self.usable) & (job[RANK] < self.highest)
        else:
            outranked = front[TICKET] < job[TICKET] if self.is_lifo else sympy.false
            if ranks:
                outranked = (front[RANK] > job[RANK]) | (front[RANK] >= job[RANK]) & outranked
            yields = (busy > 0) & ((busy > self.usable) | (busy >= self.usable) & outranked)
        self.part.when(yields, jump=self._put_back(job) | self._rested(job), name="interrupt")

    def start(self, service: Formula) -> None:
        part, waiting, serving, spare = self.part, self.waiting, self.serving, self.spare
        job, operators = waiting.front, self.operators
        ready, jump, entry = (waiting.length > 0) & self.has_room, {waiting: waiting.pop()}, {**job}
        if spare:
            is_used = spare.length > 0
            entry[FAILS] = t + sympy.Piecewise((spare.front, is_used), (self.life, True))
            jump[spare] = sympy.Piecewise((spare.pop(), is_used), (spare, True))
        if operators is not None:
            ready, jump[operators] = ready & (operators > 0), operators - 1

        def serve(work: Formula) -> dict[Any, Any]:
            served = entry | {DUE: self.now + work} | ({WORK: work} if self.requeues else {})
            return jump | {serving: serving.push(served, key=served[DUE])}

        if self.requeues:
            part.when(ready & (job[WORK] >= 0), jump=serve(job[WORK]), name="resume")
        wait = t - job[ARRIVED]
        emit = {self.waited: wait} | ({self.gave_up: 0} if self.gave_up else {})
        if self.priority is not None:
            emit[part.output("started", ["wait", ...])] = {**job, "wait": wait}
        part.when(
            ready, jump=serve(time_for(part, "service", service, job)), emit=emit, name="start"
        )
        if operators is not None:
            self._call_operators(operators)

    def _call_operators(self, operators: Any) -> None:
        part, call = self.part, self.part.outputs["call operator"]
        asked = part.state("asked", 0)
        granted = {asked: asked - 1, operators: operators + 1}
        part.on(self._grant("operator", "share"), jump=granted, name="get operator")
        part.when(
            operators > 0, jump={operators: operators - 1}, emit={call: RELEASE}, name="spare"
        )
        room = self.has_room if self.is_shared else self.serving.length + asked < self.usable
        wanted = (self.waiting.length > asked) & room
        part.when(wanted, jump={asked: asked + 1}, emit={call: ASK}, name="ask")

    def renege(self) -> None:
        part, waiting = self.part, self.waiting
        job = waiting.first(
            waiting.each[WORK] < 0 if self.requeues else None, waiting.each[DEADLINE]
        )
        part.when(
            t >= job[DEADLINE],
            jump={waiting: waiting.remove(job)},
            emit={part.output("reneged", ...): job, part.outputs["gave up"]: 1},
            late=len(part.inputs) > 1,  # a grant may be on its way
            name="renege",
        )

    def measure(self) -> None:
        part = self.part
        part.measure("L", self.present)
        part.measure("wait", self.waited)
        if self.c in part.states:
            staff = sympy.Max(self.c, self.working)  # with those on overtime
            part.measure("utilization", self.working / sympy.Max(staff, 1), weight=staff)
        else:
            part.measure("utilization", self.working / self.c)
        part.measure("loss", self.refused)
        if self.gave_up:
            part.measure("abandonment", self.gave_up)
        if self.life is not None:
            part.measure("down", self.down)
        if self.done:
            part.measure("blocked", self.blocked)

"""A run in exact arithmetic, one instant at a time."""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from operator import attrgetter
from typing import NamedTuple

from ...errors import NotSolvable
from ...model.contacts import INDEX, TO
from ...model.events import OnZeno
from ..rounds import MOST_FIRINGS, run_rounds
from ..system import End, Instance, System
from .arithmetic import real
from .members import ExactInstance, Population, groups
from .steps import Pace
from .units import Firing, Signal, Unit
from .values import Ledger, Value

SHRINKING = 8
"""So many gaps between the firings of an event must shrink before it counts as Zeno."""


class Transit(NamedTuple):
    """A signal on its way along the channel with this number."""

    time: Value
    channel: int
    signal: Signal
    sender: int
    """The id, if that is a member of a population."""


class History:
    """With a `pace` the flows are integrated, and `run` can be called again for a later `until`."""

    def __init__(
        self,
        system: System,
        t0: Value,
        until: Value | None,
        digits: int | None = None,
        pace: Pace | None = None,
    ) -> None:
        self.system, self.t0, self.until, self.time = system, t0, until, t0
        self.ledger = Ledger(system.values)
        self._digits, self._pace = digits, pace
        self.units: list[Unit] = []
        self.limits: list[Value] = []
        """The times at which events accumulated."""
        self.homes: dict[Instance, tuple[Unit, ExactInstance]] = {}
        self.firings: dict[str, list[Value]] = {}
        self._populations: dict[Instance, tuple[Unit, Population]] = {}
        for members in groups(system, bool(pace)):
            unit = self._new_unit()
            for member in members:
                if isinstance(member, Population):
                    self._populations[member.instance] = unit, member
                else:
                    self._admit(unit, member, {})
        for prototype in self._populations:
            for given in prototype.founders:
                self._create(prototype, {name: Value.of(x) for name, x in given.items()})
        self.sent: dict[End, list[Signal]] = {}
        self.post: list[Transit] = []
        """In order of arrival."""
        self.started = self.stopped = False
        self._fired = 0
        self._pending: list[Transit] = []
        self._routes: dict[End, list[tuple[int, Value | None, Signal]]] = {}
        fan_in: Counter[End] = Counter()
        for number, (source, target, delay, attach) in enumerate(system.channels):
            if target.instance is not None:
                added = {name: Value.of(x) for name, x in attach.items() if not name.startswith(TO)}
                route = number, Value.of(delay) if delay else None, added
                added[INDEX] = Value.of(fan_in[target])
                fan_in[target] += 1
                self._routes.setdefault(source, []).append(route)

    def _new_unit(self) -> Unit:
        self.units.append(Unit(self.ledger, self.time, self._digits, deepcopy(self._pace)))
        return self.units[-1]

    def _admit(self, unit: Unit, member: ExactInstance, given: Signal) -> None:
        unit.admit(member, given)
        self.homes[member.instance] = unit, member
        self.firings |= {member.instance.path_of(name): [] for name in member.aggregate.events}

    def _create(self, prototype: Instance, given: Signal) -> Unit:
        """A member of a population joins those that it has links with, or else runs alone."""
        unit, population = self._populations[prototype]
        unit = unit if population.is_fused else self._new_unit()
        unit.advance(self.time)
        self._admit(unit, population.new_member(), given)
        return unit

    def send(self, source: End, time: Value, signal: Signal, sender: int | None = None) -> None:
        """Without a `sender` it is part of the x-message."""
        for channel, delay, added in self._routes.get(source, ()):
            transit = Transit(time + delay if delay else time, channel, signal | added, sender or 0)
            if sender is not None and not delay:
                self._pending.append(transit)
            else:
                bisect.insort(self.post, transit, key=lambda x: real(x.time.number))

    def run(self) -> None:
        while self.next_instant():
            pass
        if self.until and self.ledger.compare(self.until, self.time) and not self.stopped:
            self.time = self.until
        for unit in self.units:
            unit.advance(self.time)

    def next_instant(self) -> bool:
        """Process it, unless the run is over."""
        due = self.units if not self.started else self._next_due()
        if due is None or self.stopped:
            return False
        for unit in due:
            unit.advance(self.time) if self.started else unit.start()
        self.started = True
        while self.post and not self.ledger.compare(self.post[0].time, self.time):
            self._pending.append(self.post.pop(0))
        self._fired = 0
        rank = attrgetter("channel", "sender")
        for unit in run_rounds(due, self._pending, rank, self._fire_next, self._deliver):
            if not self.stopped:
                unit.plan(self.until)
        return True

    def _next_due(self) -> list[Unit] | None:
        """Move the time on to the next instant, and return the units that are due at it."""
        waiting: list[tuple[float, Value, Unit | None]]
        waiting = [(unit.due_about, unit.due, unit) for unit in self.units if unit.due]
        waiting += [(float(x.time.number), x.time, None) for x in self.post[:1]]
        if self.stopped or not waiting:
            return None
        soonest = min(about for about, _, _ in waiting)
        near = [each for each in waiting if each[0] <= soonest + 1e-12 * abs(soonest)]
        time = min((each[1] for each in near), key=lambda x: real(x.number))
        if self.until is not None and (time - self.until).number > 0:
            for _, later, _ in waiting:
                self.ledger.compare(later, self.until)
            return None
        if self.ledger.compare(time, self.time) <= 0:
            raise self._zeno("events")
        self.time = time
        return [unit for _, at, unit in near if not self.ledger.compare(at, time) and unit]

    def _fire_next(self, unit: Unit, late: bool) -> bool:
        firing = unit.step(late) if unit.has_late or not late else None
        self._note(firing)
        return firing is not None

    def _deliver(self, transit: Transit) -> Iterator[Unit]:
        _, (target, contact), _, attach = self.system.channels[transit.channel]
        assert target is not None
        signal = transit.signal
        crowd = self._populations.get(target)
        for member in crowd[1].members if crowd else [self.homes[target][1]]:
            is_picked = not any(
                self.ledger.compare(signal[x.removeprefix(TO)], Value.of(member.id if crowd else k))
                for x, k in attach.items()
                if x.startswith(TO)
            )
            if is_picked and member.last is None:
                unit = self.homes[member.instance][0]
                unit.advance(self.time)
                self._note(unit.receive(member, contact, signal))
                if target.keeps and contact == "new":  # the newcomer finds itself counted
                    born = self._create(target.keeps, signal)
                    born.start()
                    yield from (unit, born)
                else:
                    yield unit

    def _note(self, firing: Firing | None) -> None:
        if firing is None:
            return
        rule, member, times = firing.rule, firing.rule.member, self.firings[firing.rule.path]
        times.append(self.time)
        self._fired += 1
        self.stopped |= rule.event.stop
        if self._fired > MOST_FIRINGS:
            raise NotSolvable(
                f"the instant t = {float(self.time.number):g} does not end: "
                f"{rule.path!r} fires again and again (Zeno)."
            )
        if len(times) % SHRINKING == 0 and self._accumulates(times[-SHRINKING:]):
            ends = [x for x in rule.unit.rules if isinstance(x.trigger, OnZeno) and x.applies()]
            if not (ends and rule.unit.pace):
                raise self._zeno(f"the firings of {rule.path!r}")
            ends[0].times = [self.time]
            self.limits.append(self.time)
        for contact, signal in firing.signals.items():
            self.sent.setdefault(End(member.instance, contact), []).append(signal)
            self.send(End(member.origin, contact), self.time, signal, member.id)
        if rule.event.remove:
            keeper = next(x for x in self.system.instances if x.keeps is member.origin)
            self.send(End(keeper, "left"), self.time, {}, member.id)

    def _accumulates(self, times: list[Value]) -> bool:
        gaps = [real(b.number) - real(a.number) for a, b in itertools.pairwise(times)]
        if self.until is None or not all(a > b > 0 for a, b in itertools.pairwise(gaps)):
            return False
        left = gaps[-1] ** 2 / (gaps[-2] - gaps[-1])
        return left < 1e-13 * real((self.time - self.t0).number)

    def _zeno(self, what: str) -> NotSolvable:
        return NotSolvable(
            f"{what} accumulate at t = {float(self.time.number):.12g} (Zeno). "
            "End the path before that, or ask cycle for its zeno_time."
        )

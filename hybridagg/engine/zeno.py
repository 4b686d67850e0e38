"""What to do about infinitely many events: tell an endless instant from a long one, and end it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..program.kind import KindCode
from ..program.program import Program
from .core import zeno
from .core.agenda import reschedule
from .core.clock import set_due
from .core.records import Aggregate, World
from .core.signals import SIGNAL
from .populations import path_of

_ADVICE = (
    "A `when` fires again for as long as its condition holds: make its jump end the condition, or "
    "use `crossing`, which fires once. Signals that answer each other need a delay. Or say what "
    "happens then with on_zeno(...)."
)


class Zeno(Exception):
    """Ends the run. `left` is the time from now to the accumulation point."""

    def __init__(self, cause: str, left: float = 0.0) -> None:
        self.cause, self.left = cause, left


@dataclass
class Window:
    """Consecutive firings or rounds, in which the first state is looked for again."""

    key: tuple[float, bool, int]
    """The time, whether it counts rounds, and the first aggregate."""
    first: object
    end: int
    firings: dict[tuple[int, int], None] = field(default_factory=dict)


class Inspector:
    """Serves `World.inspect`. It raises `Zeno`, or has an `on_zeno` fire, or lets the run go on."""

    def __init__(self, program: Program, most_firings: int) -> None:
        self.program, self.most_firings = program, most_firings
        self.window: Window | None = None
        self.called: tuple[float, set[int], Zeno] | None = None
        """The time of the last `on_zeno`, the aggregates that may yet take it, and the error."""

    def _kind(self, world: World, number: int) -> KindCode:
        return self.program.kinds[self.program.catalog.kind_of[world.aggregates[number].origin]]

    def inspect(self, world: World, a: Aggregate, reason: int) -> int:
        if reason == zeno.DECLINED:
            assert self.called is not None
            self.called[1].discard(a.number)
            if not self.called[1]:
                raise self.called[2]
        elif reason == zeno.ACCUMULATING:
            numbers = self._accumulating(world, a)
            names = ", ".join(repr(path_of(self.program, world, number)) for number in numbers[:6])
            cause = (
                f"the events of {names} come ever faster, and infinitely many fall before this "
                "time. Say what happens at the limit with on_zeno(...), such as a rest."
            )
            self._end(world, numbers, Zeno(cause, a.pace.left))
        elif reason == zeno.LONG_ROUNDS:
            active = [world.active[i] for i in range(world.n_active)]
            world.checkpoint = self._watch(world, active, world.round, in_rounds=True)
        elif a.lane >= 0:
            group = world.groups[world.batches[world.lanes[a.lane].batch].group]
            awake = [group.awake[i] for i in range(group.n_awake)]
            group.checkpoint = self._watch(world, awake, group.firings, in_rounds=False)
        else:
            a.checkpoint = self._watch(world, [a.number], a.firings, in_rounds=False)
        return 0

    def _watch(self, world: World, numbers: list[int], count: int, in_rounds: bool) -> int:
        """Returns the count at which to look next. Windows grow, so any cycle is found in time."""
        if count > self.most_firings:
            cause = (
                f"events have fired {self.most_firings:,} times while time stood still. If that is "
                f"meant, raise max_firings. {_ADVICE}"
            )
            self._end(world, numbers, Zeno(cause))
        state, key = self._state(world, numbers, in_rounds), (world.now, in_rounds, numbers[0])
        window = self.window
        if window is None or window.key != key or count > window.end:
            self.window = Window(key, state, count + max(2 * int(count**0.5), 4))
            return count + 1
        window.firings[world.culprit, world.rule] = None
        if in_rounds:
            window.firings |= dict.fromkeys(self._receivers(world))
        if state == window.first:
            self.window = None
            events = (self._event(world, *firing) for firing in window.firings if firing[1] >= 0)
            names = ", ".join(dict.fromkeys(events))
            cause = f"{names} would fire for ever while time stands still. {_ADVICE}"
            self._end(world, [*dict.fromkeys(number for number, _ in window.firings)], Zeno(cause))
        return count + 1 if count < window.end else min(8 * count, self.most_firings + 1)

    def _receivers(self, world: World) -> list[tuple[int, int]]:
        """For each signal about to be delivered, the first rule that could take it."""
        found = []
        for row in range(world.signals.head, world.signals.size, SIGNAL):
            channel = world.channels[int(world.signals.data[row + 2])]
            inputs = [rule.input for rule in self._kind(world, channel.receiver).form.rules]
            rule = inputs.index(channel.input) if channel.input in inputs else -1
            found.append((channel.receiver, rule))
        return found

    def _state(self, world: World, numbers: list[int], in_rounds: bool) -> object:
        """All that decides what fires next. A counter that nothing reads is no part of it."""
        heeded = in_rounds and any(
            self._kind(world, number).relevance.heeds_signals for number in numbers
        )
        state: list[object] = [world.next_label]
        width = world.width - (world.id_unit > 0.0)  # the key for a birth is new each time
        for number in numbers:
            a, kind = world.aggregates[number], self._kind(world, number)
            relevant = kind.relevance.with_signals if heeded else kind.relevance.own
            state += [repr(a.z[slot]) for slot in relevant.slots]
            state += [a.dues[k] <= world.now for k in range(kind.form.n_timers)]
            state += [a.guards[k].side for k in range(len(kind.conditions.guards))]
            if relevant.is_hidden:
                return object()
        for row in range(world.signals.head, world.signals.size, SIGNAL) if in_rounds else ():
            values = int(world.signals.data[row + 1]) + 1
            state += [
                world.signals.data[row + 2],
                *world.values.data[values : values + width * heeded],
            ]
        return state

    def _accumulating(self, world: World, a: Aggregate) -> list[int]:
        """`a`, and those that its signals drive at the same pace."""
        found, seen = [a.number], {a.number}
        for number in found:
            first = world.aggregates[number].first_port
            for port in range(first, first + self._kind(world, number).form.n_outputs):
                for channel in range(world.ports[port].first, world.ports[port].end):
                    other = world.aggregates[world.channels[channel].receiver]
                    is_new = other.number not in seen and not other.absent
                    if is_new and a.time - other.time <= 8.0 * a.pace.interval:
                        seen.add(other.number)
                        found.append(other.number)
        return found

    def _end(self, world: World, numbers: list[int], error: Zeno) -> None:
        """Have `on_zeno` fire, unless there is none or it has already failed to help."""
        numbers = [number for number in numbers if not world.aggregates[number].absent]
        able = {number for number in numbers if self._kind(world, number).form.zeno_timers}
        if not able or (self.called and self.called[0] == world.now and self.called[1] & able):
            raise error
        self.called = world.now, able, error
        for number in numbers:
            world.aggregates[number].pace.closing = 0
        for number in able:
            a = world.aggregates[number]
            for k in self._kind(world, number).form.zeno_timers:
                set_due(world, a, k, world.now)
                a.timers[k].low, a.soonest = a.time_low, -1
            if not a.active:
                a.alarm, a.alarm_low = world.now, 0.0
                reschedule(world, a, world.now)

    def _event(self, world: World, number: int, rule: int) -> str:
        fired = self._kind(world, number).form.rules[rule]
        path = path_of(self.program, world, number, fired.member)
        return repr(f"{path}.{fired.label or 'switch'}")

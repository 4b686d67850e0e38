"""What one instant does to a state: the rounds of events and signals, for every way they fall."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import sympy

from ...errors import NotSolvable
from ...model.contacts import INDEX
from ...model.draws import Draw
from ...model.events import Every
from ..rounds import MOST_FIRINGS, run_rounds
from ..system import End, Instance
from .cone import Cone
from .entries import Entries
from .evaluator import Evaluator, plain
from .givens import Givens
from .process import Transition
from .times import Time, Untracked

State = tuple[Any, ...]
"""The values of the discrete states, followed by formulas for the free ones."""


class Emitted(NamedTuple):
    """A signal, and the number of its channel in the cone."""

    channel: int
    fields: dict[str, Any]


class ReadyTransition:
    """A rule, ready to evaluate."""

    def __init__(self, rule: Transition, entries: Entries) -> None:
        cone, evaluator, guard = entries.cone, entries.evaluator, rule.guard
        compile, slots, mode = evaluator.compile, evaluator.slots, cone.process.mode(rule.instance)
        self.rule, self.modes, self.mode = rule, rule.event.modes, slots.get(mode, -1)
        for x in guard.atoms(sympy.Lt, sympy.Le, sympy.Gt, sympy.Ge) if rule.kind == "when" else ():
            slope = sympy.Add(*map((x.gts - x.lts).diff, cone.clocks))
            if slope.is_nonzero:  # at a time that has just come, the motion decides
                guard = guard.xreplace({x: sympy.Rel(x.gts, x.lts, ">=" if slope > 0 else ">")})
        self.guard = None if guard is sympy.true else compile(guard)
        self.changes = [
            (slots[queue], entries.changer(rule.instance, change))
            for change in rule.event.changes
            if (queue := cone.process.queues[rule.instance, change.queue.name]) in slots
        ]
        self.rate = compile(rule.timing if rule.kind == "hazard" else sympy.S.Zero)
        if evaluator.numeric:
            exact = self.rate
            self.rate = lambda z: float(exact(z))
        self.jump = [(slots[x], compile(value)) for x, value in rule.jump.items()]
        self.latch = [(slots[x], compile(y)) for x, y in rule.latch.items() if x in slots]
        self.emit = {
            End(rule.instance, output): {name: compile(x) for name, x in item.items()}
            for output, item in rule.emit.items()
        }
        self.repeats = isinstance(rule.event.trigger, Every)
        self.certain = not (rule.latch or rule.guard.has(Draw))
        """Whether a firing that the guard refuses simply changes nothing."""
        self.plain = self.certain and not (
            rule.emit or cone.valued or any(x.has(Draw) for x in rule.jump.values())
        )
        self.what = f"the rate of {rule.path!r}"

    def in_mode(self, z: Sequence[Any]) -> bool:
        return self.modes is None or z[self.mode] in self.modes


class Instants:
    """The `discrete` states are followed by value. The others, the `free` ones, stay symbols.

    With `traces`, each outcome ends with the origins of its spans.
    """

    def __init__(
        self,
        cone: Cone,
        discrete: set[sympy.Symbol],
        numeric: bool = False,
        traces: bool = False,
        givens: Givens | None = None,
    ) -> None:
        self.cone, self._traces = cone, traces
        self.givens = givens = givens or Givens(cone.process.system.values)
        self.discrete = [x for x in cone.states if x in discrete]
        self.free = [x for x in cone.states if x not in discrete]
        self.evaluator = Evaluator([*self.discrete, *self.free, *cone.signals], givens, numeric)
        self._rest = [*self.free, *[0] * len(cone.signals)]
        self.entries = Entries(cone, self.evaluator, self.discrete)
        steps = [ReadyTransition(x, self.entries) for x in cone.rules]
        self._stopped: list[ReadyTransition] = []
        self._last: ReadyTransition
        """The one that was last tried."""
        self.hazards, self.ticks, self.ats, self._whens = (
            [step for step in steps if step.rule.kind == kind]
            for kind in ("hazard", "tick", "at", "when")
        )
        self._steps, self._timers = steps, [step for step in steps if step.latch]
        self._handlers = [
            [step for step in steps if step.rule.contact == channel.target]
            for channel in cone.channels
        ]
        self._routes: dict[End, list[int]] = {}
        for number, channel in enumerate(cone.channels):
            self._routes.setdefault(channel.source, []).append(number)
        self._firings, self._has_late = 0, any(step.rule.event.late for step in steps)

    def values(self, state: State) -> list[Any]:
        """What the evaluator's functions take, given the discrete states."""
        return [*state, *self._rest]

    def starts(self) -> Iterator[tuple[Any, State]]:
        """The state after the first instant, with its probability."""
        process, evaluator = self.cone.process, self.evaluator
        initial = [evaluator.compile(process.initial[x]) for x in (*self.discrete, *self.free)]
        due = [step for step in self.ats if self.is_due(step, sympy.S.Zero)]
        due += [step for step in self.ticks if self.givens.sign(step.rule.timing[1]) == 0]

        def begin() -> State:
            z: list[Any] = [0] * len(evaluator.slots)
            for k, value in enumerate(initial):
                evaluator.drawn.clear()
                z[k] = self._stored(k, value(z))
            for x, first in (self.entries.now | dict.fromkeys(self.cone.columns, ())).items():
                if x in evaluator.slots:
                    z[evaluator.slots[x]] = first
            for timer in self._timers:
                self._set(timer, z, timer.repeats or timer.in_mode(z))
            return self._instant(z, due)

        return evaluator.outcomes(begin)

    def is_due(self, step: ReadyTransition, time: sympy.Expr) -> bool:
        return any(self.givens.sign(each - time) == 0 for each in step.rule.timing)

    def moves(self, state: State) -> Iterator[tuple[Any, State]]:
        """Where the hazards and the exponential times lead, and at what rates."""
        z, evaluator = self.values(state), self.evaluator
        for rate, come in self.entries.expiries(z) if self.cone.clocks else ():
            for chance, after in evaluator.outcomes(self._instant, come, []):
                yield rate * chance, after
        for step in self.hazards:
            if not (step.latch or step.in_mode(z)):
                continue
            if step.certain and not (step.guard is None or step.guard(z)):
                continue
            rate = step.rate(z)
            if not evaluator.is_positive(rate, step.what):
                continue
            if step.plain and not (self._whens or self._timers):
                # Nothing can follow, and skipping the rounds speeds up large chains.
                new = z[: len(state) + len(self.free)]
                for slot, function in step.jump:
                    value = function(z)
                    new[slot] = value if type(value) is int else self._stored(slot, value)
                yield rate, tuple(new)
            else:
                for chance, after in evaluator.outcomes(self._instant, z, [step]):
                    yield (rate if chance == 1 else rate * chance), after

    def jumps(self, state: State, due: list[ReadyTransition]) -> Iterator[tuple[Any, State]]:
        """Where timers that are due together lead, and with what probabilities."""
        return self.evaluator.outcomes(self._instant, self.values(state), due)

    def _instant(self, before: Sequence[Any], timers: list[ReadyTransition]) -> State:
        z, due, self._firings = list(before), list(timers), 0
        self._stopped.clear()
        pending: list[Emitted] = []

        def fire_next(who: Instance | None, late: bool) -> bool:
            """None stands for all instances, since no instance's events can make another's due."""
            if late and not (self._has_late and who is None):
                return False
            return any(
                self._try(step, z, due, pending)
                for step in self._candidates(due)
                if who in (None, step.rule.instance) and (late or not step.rule.event.late)
            )

        try:
            run_rounds(
                [None],
                pending,
                attrgetter("channel"),
                fire_next,
                partial(self._deliver, z, pending),
            )
        except Untracked as reason:
            raise NotSolvable(reason.of(repr(self._last.rule.path))) from None
        if self.cone.clocks:
            self.entries.settle(z)
        return (*z[: len(self.discrete) + len(self.free)], *[self.entries.origins] * self._traces)

    def _candidates(self, due: list[ReadyTransition]) -> Iterable[ReadyTransition]:
        if not due or not self._whens or due[0].rule.kind == "hazard":
            return [*due, *self._whens] if len(due) < 2 else sorted(due, key=self._steps.index)
        return sorted([*due, *self._whens], key=self._steps.index)

    def _applies(self, step: ReadyTransition, z: list[Any]) -> bool:
        self.evaluator.drawn.clear()
        self._last = step
        if step in self._stopped:
            return False
        return step.in_mode(z) and (step.guard is None or bool(step.guard(z)))

    def _try(
        self,
        step: ReadyTransition,
        z: list[Any],
        due: list[ReadyTransition],
        pending: list[Emitted],
    ) -> bool:
        timed, applies = step in due, self._applies(step, z)
        if timed:
            due.remove(step)
            if step.latch and not step.repeats:
                self._set(step, z, False)
        if applies:
            if timed and step.rule.kind != "hazard" and step.rule.event.goto is not None:
                # A tick is lost if another tick has only just entered its mode.
                instance = step.rule.instance
                due[:] = [x for x in due if x.rule.instance is not instance or x.in_mode(z)]
            self._fire(step, z, pending)
        if timed and step.repeats:
            self._set(step, z, True)
        return applies

    def _fire(self, step: ReadyTransition, z: list[Any], pending: list[Emitted]) -> None:
        self._firings += 1
        self._stopped += [step] * step.rule.event.stop
        if self._firings > MOST_FIRINGS:
            raise NotSolvable(f"{step.rule.path!r} fires in an instant that does not end.")
        for output, item in step.emit.items():
            fields = {name: value(z) for name, value in item.items()}
            pending += [Emitted(k, fields) for k in self._routes.get(output, ())]
        queues = [(slot, new) for slot, change in step.changes if (new := change(z)) is not None]
        for slot, value in [(slot, value(z)) for slot, value in step.jump] + queues:
            z[slot] = value if type(value) is int else self._stored(slot, value)
        if self._timers and step.rule.event.goto is not None:
            for timer in self._timers:
                if timer.rule.instance is step.rule.instance and timer.modes and not timer.repeats:
                    self._set(timer, z, timer.in_mode(z))

    def _deliver(
        self, z: list[Any], pending: list[Emitted], signal: Emitted
    ) -> list[Instance | None]:
        channel = self.cone.channels[signal.channel]
        for symbol, (contact, name) in self.cone.signals.items():
            if contact == channel.target:
                feeds = self.cone.process.feeds[contact]
                known = signal.fields | channel.attach | {INDEX: feeds.index(channel)}
                z[self.evaluator.slots[symbol]] = plain(known[name])
        for step in self._handlers[signal.channel]:
            if self._applies(step, z):
                self._fire(step, z, pending)
                break
        return [channel.target.instance]

    def _set(self, timer: ReadyTransition, z: list[Any], running: bool) -> None:
        for slot, value in timer.latch:
            z[slot] = value(z) if running else 0

    def _stored(self, slot: int, value: Any) -> Any:
        if slot < len(self.discrete):
            return self.evaluator.discrete(value, self.discrete[slot])
        if type(value) is Time and self.free[slot - len(self.discrete)] not in self.cone.valued:
            value.refuse()
        return value

"""Each kind of trigger: when it is due, and what it remembers."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy

from ...errors import NotSolvable
from ...model.events import After, At, Becomes, Crossing, Event, Every, OnZeno, When
from ...model.numbers import STEPS
from ...model.symbols import AtTrigger, t
from ..forms import stand_ins
from .arithmetic import real
from .members import ExactInstance
from .switches import HOLDS, Branches, holds, normal, residual
from .values import State, Value, symbols_of

if TYPE_CHECKING:
    from .units import Unit


class Watcher:
    """An event of a member. This base is never due by itself, as `on` is not."""

    observes_own_jump = True

    def __init__(self, unit: Unit, member: ExactInstance, event: Event) -> None:
        self.unit, self.member, self.event = unit, member, event
        self.path = member.instance.path_of(event.name)
        self.trigger: Any = event.trigger
        self.stopped = False
        self.times: list[Value] = []
        """When a timer is due, in order."""

    def in_mode(self) -> bool:
        return self.event.modes is None or self.unit.modes[self.member] in self.event.modes

    def applies(self) -> bool:
        return self.in_mode() and not self.stopped and self.unit.now.truth(self.event.only_if)

    def start(self) -> None:
        """At the start of the run."""

    def observe(self, flowed: bool) -> None:
        """After each change of the state, by a flow or else by a jump."""

    def entered(self) -> None:
        """After a `goto` of its member."""

    def is_due(self) -> bool:
        return False

    def steps(self) -> dict[sympy.Expr, sympy.Expr]:
        """The branches that its jump and signals take over from its condition."""
        return {}

    def finish(self) -> None:
        """After it fired, or was due and refused."""

    def memory(self) -> object:
        """What it remembers, besides `times`."""
        return self.stopped, len(self.times)


class Urgent(Watcher):
    """`when`. On a boundary the motion decides, and a touch or a rest fires once."""

    def start(self) -> None:
        self.condition = self.trigger.condition
        self.closed = [x for x in self.condition.atoms(sympy.Rel) if 0 in HOLDS[x.rel_op]]
        plain = [x for x in self.condition.atoms(sympy.Rel) if not x.has(sympy.Piecewise)]
        self.stepping = [x for y in plain for x in y.atoms(*STEPS)]
        self.sides: dict[sympy.Rel, int] = {}
        self.came: dict[sympy.Rel, int] = {}
        """For each comparison that is on its boundary, the side from which it just arrived."""
        self.spent: object = None
        self.read: object = None

    def observe(self, flowed: bool) -> None:
        motion = self.unit.motion
        branches = Branches(motion.state, motion.ledger, lambda x: motion.side(x, False))
        for atom in self.closed:
            before = self.sides.get(atom, 0)
            try:
                expr = branches.smooth(residual(atom))
                sign = motion.sign(expr) if self.in_mode() else self._glance(expr)
                self.sides[atom] = sign or motion.side(expr, False)
            except (KeyError, NotSolvable):
                self.sides[atom] = sign = 0
                self.came.pop(atom, None)
                continue
            if sign:
                self.came.pop(atom, None)
            elif flowed or atom not in self.came:
                self.spent = None if before else self.spent
                self.came[atom] = before
            elif self.sides[atom] != before:
                self.came[atom] = 0  # a jump that turns the motion ends the arrival
        if self.spent is not None and self.spent != self._reading():
            self.spent = None

    def _glance(self, expr: sympy.Expr) -> int:
        """Outside the event's mode, the sign is no condition of the result."""
        number = self.unit.now.value(expr).number
        return (number > 0) - (number < 0)

    def _reading(self) -> object:
        """What its condition reads, other than that which flows."""
        moves, state = self.unit.motion.moves, self.unit.state
        fixed = [x for x in self.condition.atoms(sympy.Rel) if not moves(x)]
        numbers = {y: y in state and state[y].number for x in fixed for y in symbols_of(x)}
        return self.in_mode(), numbers

    def is_due(self) -> bool:
        if self.stopped or not self.in_mode() or not holds(self.condition, self._compare):
            return False
        self.read = self._reading()
        return True

    def steps(self) -> dict[sympy.Expr, sympy.Expr]:
        return {x: self.unit.motion.branches.smooth(x) for x in self.stepping}

    def _compare(self, atom: sympy.Rel) -> bool:
        motion, inside = self.unit.motion, HOLDS[atom.rel_op]
        expr = motion.branches.smooth(residual(atom))
        side = motion.side(expr)
        if motion.sign(expr) or 0 not in inside or not motion.moves(residual(atom)):
            return side in inside
        if side and side in inside:
            return True
        arrived = self.came.get(atom, 0) not in inside or atom.rel_op == "=="
        return self.spent is None and (not side or arrived)

    def finish(self) -> None:
        self.came = dict.fromkeys(self.came, 0)
        unchanged = self.read == self._reading() or all(self.sides[x] for x in self.came)
        self.spent = self._reading() if unchanged else None

    def memory(self) -> object:
        return self.stopped, self.spent is None or all(self.sides[x] for x in self.came)


class Rise(Urgent):
    """`becomes`. It watches in all modes, and after a rise waits for the opposite condition."""

    def in_mode(self) -> bool:
        return True

    def applies(self) -> bool:
        return Watcher.in_mode(self) and super().applies()

    def start(self) -> None:
        super().start()
        opposite = replace(self.event, trigger=When(normal(~self.condition)), modes=None)
        self.fall = Urgent(self.unit, self.member, opposite)
        self.fall.start()
        self.holds = self.unit.now.truth(self.condition)
        self.begins = self.holds and self.trigger.at_start

    def observe(self, flowed: bool) -> None:
        super().observe(flowed)
        self.fall.observe(flowed)

    def is_due(self) -> bool:
        if self.holds and not self.begins and self.fall.is_due():
            self.fall.finish()
            self.holds = False
        return self.begins or (not self.holds and super().is_due())

    def finish(self) -> None:
        super().finish()
        self.holds, self.begins = True, False


class SignChange(Watcher):
    """`crossing`."""

    observes_own_jump = False
    last = 0

    def _side(self) -> int:
        motion = self.unit.motion
        try:
            return motion.side(motion.branches.smooth(self.trigger.expr)) if self.in_mode() else 0
        except KeyError:
            return 0

    def observe(self, flowed: bool) -> None:
        if not self.is_due():
            self.last = (self._side() or self.last) if self.in_mode() else 0

    def is_due(self) -> bool:
        side = self._side()
        return side * self.last < 0 and self.trigger.direction in (0, side)

    def finish(self) -> None:
        self.last = self._side() or (-self.last if self.in_mode() else 0)

    def memory(self) -> object:
        return self.stopped, self.last


class Timed(Watcher):
    def is_due(self) -> bool:
        return bool(self.times) and not self.unit.ledger.compare(self.times[0], self.unit.state[t])

    def finish(self) -> None:
        del self.times[0]

    def _length(self, expr: sympy.Expr, least: int) -> Value:
        length = self.unit.now.value(expr)
        if self.unit.ledger.sign(length) < least:
            raise NotSolvable(f"{self.path!r} is to wait for {float(length.number):g}.")
        return length


class Appointed(Timed):
    """`at`."""

    def start(self) -> None:
        unit, now = self.unit, self.unit.state[t]
        times = sorted(map(unit.now.value, self.trigger.times), key=lambda x: real(x.number))
        for earlier, later in itertools.pairwise(times):
            unit.ledger.compare(later, earlier)
        self.times = [time for time in times if unit.ledger.compare(time, now) >= 0]


class Periodic(Timed):
    """`every`."""

    def start(self) -> None:
        unit, now = self.unit, self.unit.state[t]
        if self.trigger.start is None:
            self.finish()
            return
        first = unit.now.value(self.trigger.start)
        if unit.ledger.compare(first, now) < 0:
            period = self._length(self.trigger.period, 1)
            first += period * Value.of(max(math.floor(((now - first) / period).number) - 1, 0))
            while unit.ledger.compare(first, now) < 0:
                first += period
        self.times = [first]

    def finish(self) -> None:
        self.times = [self.unit.state[t] + self._length(self.trigger.period, 1)]


class Delayed(Timed):
    """`after`."""

    def start(self) -> None:
        waits = self.in_mode()
        self.times = [self.unit.state[t] + self._length(self.trigger.delay, 0)] if waits else []

    def entered(self) -> None:
        if self.event.modes is not None:
            self.start()


class Effect(Timed):
    """The second step of an event that waits. `cause` watches its trigger."""

    def __init__(self, cause: Watcher) -> None:
        event = replace(cause.event, trigger=After(sympy.S.Zero), modes=None, only_if=sympy.true)
        super().__init__(cause.unit, cause.member, event)
        self.cause = cause
        self.notes: list[tuple[dict[str, Value], State]] = []
        """For each of the `times`: the signal, and what was read at the trigger."""
        early = {x for formula in event.formulas() for x in formula.atoms(AtTrigger)}
        self.early = stand_ins(early, real=True)

    def is_triggered(self) -> bool:
        cause = self.cause
        due = not (self.times and isinstance(cause.trigger, When)) and cause.is_due()
        if (
            isinstance(cause, Rise)
            and not (cause.trigger.persistent or cause.holds)
            and not (self.is_due() and self.unit.now.truth(cause.condition))
        ):
            self.times, self.notes = [], []
        return due

    def note(self, signal: dict[str, Value], received: State) -> None:
        unit, delay = self.unit, self.event.delay
        time = unit.state[t] if delay is None else unit.state[t] + self._length(delay, 0)
        values = {
            y: unit.now.value(x.replace(AtTrigger, lambda z: z)) for x, y in self.early.items()
        }
        place = sum(unit.ledger.compare(x, time) <= 0 for x in self.times)
        self.times.insert(place, time)
        self.notes.insert(place, (signal, received | values))

    def steps(self) -> dict[sympy.Expr, sympy.Expr]:
        return self.early

    def finish(self) -> None:
        del self.times[0], self.notes[0]
        if isinstance(self.cause, Rise) and self.cause.event.rearms:
            self.cause.holds = False


KINDS = {When: Urgent, Crossing: SignChange, At: Appointed, Every: Periodic, After: Delayed}
KINDS |= {Becomes: Rise, OnZeno: Timed}

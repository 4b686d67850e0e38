"""The aggregate, and the triggers of its events."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Unpack, get_args

import sympy

from ..errors import ModelError, unknown
from .contacts import Input, Item, Output, as_item
from .declarations import Declarations, check_dict
from .draws import Draw
from .events import (
    After,
    At,
    AtRate,
    Becomes,
    Crossing,
    Event,
    EventOptions,
    Every,
    On,
    OnZeno,
    Trigger,
    When,
)
from .numbers import Formula
from .paths import check_name, free_name
from .queues import Change, Insertion, Queue, Removal, branches, keys_of
from .reactions import Reaction, ReactionKind, as_side, mass_action
from .scopes import Scope
from .sizes import ENTRIES
from .symbols import ID, ModelSymbol
from .sympy_internals import Str

if TYPE_CHECKING:
    from ..description.diagram import Diagram
    from ..description.document import Description


class Aggregate(Declarations):
    """A system with a state that flows (U) and jumps (W, V), and that sends signals (G).

    Every trigger takes the keywords of `EventOptions`: `jump`, `emit`, `mode`, `goto`, `only_if`,
    `delay`, `priority`, `late`, `name`, `stop`, `remove` and `do`.

    >>> import hybridagg as ha
    >>> ball = ha.Aggregate("ball")
    >>> h, v = ball.state("h", 5), ball.state("v", 0)
    >>> ball.flow({h: v, v: -10})
    >>> ball.when(h <= 0, jump={v: -v / 2}, name="bounce")
    >>> ha.simulate(ball, until=2.6).event_times("bounce").tolist()
    [1.0, 2.0, 2.5]
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.events: dict[str, Event] = {}

    def __repr__(self) -> str:
        return f"<Aggregate {self.name!r}: {len(self.states)} states, {len(self.events)} events>"

    @property
    def id(self) -> ModelSymbol:
        """For formulas: its number in its `add_many` or population. None is ever reused."""
        symbol = ModelSymbol(ID, self.owner, "parameter")
        self.revision += symbol not in self.borrowed
        self.borrowed[symbol] = None
        return symbol

    def when(self, condition: Formula, **options: Unpack[EventOptions]) -> None:
        """Fire as soon as `condition` holds, and again for as long as it does."""
        checked = self._scope().condition(condition, "the condition of when")
        self._declare(When(checked), "when", options)

    def becomes(
        self,
        condition: Formula,
        *,
        at_start: bool = False,
        persistent: bool = True,
        **options: Unpack[EventOptions],
    ) -> None:
        """Fire once each time `condition` turns true; with `at_start`, also if it begins so.

        Unless `persistent`, an effect that waits for its `delay` or its turn is dropped if the
        condition turns false.

        >>> import hybridagg as ha
        >>> alarm = ha.Aggregate("alarm")
        >>> alarm.becomes(ha.t % 4 >= 3, delay=2, name="ring")
        >>> ha.simulate(alarm, until=10).event_times("ring").tolist()
        [5.0, 9.0]
        """
        checked = self._scope().condition(condition, "the condition of becomes")
        self._declare(Becomes(checked, bool(at_start), bool(persistent)), "becomes", options)

    def crossing(self, expr: Formula, direction: int = 0, **options: Unpack[EventOptions]) -> None:
        """Fire once each time `expr` changes sign: rising (+1), falling (-1) or either way (0)."""
        if isinstance(expr, sympy.Rel):
            raise ModelError(f"crossing takes an expression, such as {expr.lhs - expr.rhs}.")
        checked = self._scope().expression(expr, "the expression of crossing")
        if checked.is_number:
            raise ModelError(f"the expression of crossing is always {checked}. Use a state in it.")
        if direction not in (-1, 0, 1):
            raise ModelError(f"direction must be +1, -1 or 0, not {direction!r}.")
        self._declare(Crossing(checked, int(direction)), "crossing", options)

    def at(self, times: Formula | Iterable[Formula], **options: Unpack[EventOptions]) -> None:
        """Fire at one time, or at each of a list. Times before the start of a run are skipped."""
        scope = self._scope(states=False, draws=True)
        checked = tuple(
            float(time)
            if isinstance(time, float | int) and math.isfinite(time)
            else scope.expression(time, "a time of at")
            for time in (ENTRIES.listed(times, "at") if isinstance(times, Iterable) else [times])
        )
        self._declare(At(checked), "at", options)

    def every(
        self, period: Formula, start: Formula | None = None, **options: Unpack[EventOptions]
    ) -> None:
        """Fire at `start` (by default, one period into the run), and then after each period.

        The period is evaluated anew after each tick, so a random one gives a renewal process.
        """
        checked = self._scope(draws=True).expression(period, "the period of every")
        if checked.is_nonpositive:
            raise ModelError(f"the period of every is {period}; it must be positive.")
        if start is not None:
            scope = self._scope(states=False, draws=True)
            start = scope.expression(start, "the start of every")
        self._declare(Every(checked, start), "every", options)

    def after(self, time: Formula = None, /, **options: Unpack[EventOptions]) -> None:
        """Fire `time` after entering `mode`, unless it is left first; or after the start.

        Without `time`, `delay=` stands for it.
        """
        time = options.pop("delay", None) if time is None else time
        checked = self._scope(draws=True).expression(time, "the delay of after")
        self._declare(After(checked), "after", options)

    def at_rate(self, rate: Formula, **options: Unpack[EventOptions]) -> None:
        """Fire at random, with the hazard `rate`, which may depend on time and state."""
        checked = self._scope().expression(rate, "the rate of at_rate")
        self._declare(AtRate(checked), "at_rate", options)

    def on(self, input: Input, **options: Unpack[EventOptions]) -> None:
        """Declare V: fire when a signal arrives. Of several, the first that applies fires."""
        if not isinstance(input, Input) or input.owner != self.owner:
            raise ModelError(
                f"on takes an input of {self.name!r}, as input() returned it, not {input!r}."
            )
        is_delayed = options.get("delay") is not None
        if options.get("late") and not is_delayed:
            raise ModelError(
                "on cannot be late, since a signal does not wait. "
                "Store the signal in a state, and act on it in a when(..., late=True)."
            )
        if options.get("do") is not None and is_delayed:
            raise ModelError(
                "on cannot have both do= and delay=. Delay its channel, with connect(..., delay=)."
            )
        self._declare(On(input), f"on_{input.name}", options)

    def on_zeno(self, **options: Unpack[EventOptions]) -> None:
        """Fire at the limit of an accumulation of this aggregate's events, instead of an error.

        Of several, the first that applies fires. It should end the accumulation.

        >>> import hybridagg as ha
        >>> ball = ha.Aggregate("ball")
        >>> h, v = ball.state("h", 5), ball.state("v", 0)
        >>> ball.modes("flying", "resting")
        >>> ball.flow({h: v, v: -10}, mode="flying")
        >>> ball.when(h <= 0, jump={v: -v / 2}, mode="flying")
        >>> ball.on_zeno(jump={v: 0}, goto="resting", name="rest")
        >>> ha.simulate(ball, until=4).event_times("rest").round(8)
        array([3.])
        """
        if options.get("late") or options.get("delay") is not None:
            raise ModelError(
                "on_zeno cannot be late or delayed, since the events before it never end."
            )
        self._declare(OnZeno(), "on_zeno", options)

    def reaction(
        self,
        reactants: Formula,
        products: Formula,
        k: Formula = None,
        *,
        rate: Formula = None,
        kind: ReactionKind = "flow",
        name: str | None = None,
    ) -> None:
        """Turn `reactants` into `products`: sums such as `2 * A + B`, 0, or dicts by state.

        A "flow" adds to the rates, at the speed k A² B. A "jump" is an event, with the hazard
        k A (A - 1) B / 2, and "noise" is the Langevin form of that. `rate` gives the speed or the
        hazard in place of `k`. With a `name`, a run reports it under that path.

        >>> import hybridagg as ha
        >>> flask = ha.Aggregate("flask")
        >>> A, B = flask.state("A", 5), flask.state("B", 0)
        >>> flask.reaction(2 * A, B, 1, kind="jump", name="pairing")
        >>> ha.simulate(flask, until=100, seed=1).counts["pairing"]
        2
        """
        if kind not in get_args(ReactionKind):
            raise unknown("kind", kind, get_args(ReactionKind), "reaction")
        if (k is None) == (rate is None):
            raise ModelError("a reaction needs either k, for mass action, or rate=, but not both.")
        scope = self._scope()
        taken, given = (
            self._assignments(as_side(side, self.states), scope, "stoichiometry")
            for side in (reactants, products)
        )
        speed = scope.expression(rate if k is None else k, f"the rate of {name or 'a reaction'!r}")
        if k is not None:
            speed *= mass_action(taken, kind)
        net = {x: given.get(x, 0) - taken.get(x, 0) for x in taken | given}
        changes = {x: change for x, change in net.items() if change is not sympy.S.Zero}
        event = self._event_name(name, "reaction") if kind == "jump" else None
        if name is not None:
            self._claim(name, "reaction")
            self.definitions[name] = speed
        if event:
            jump = {x: x + change for x, change in changes.items()}
            self._declare(AtRate(speed), "reaction", EventOptions(jump=jump, name=event))
        else:
            # It names the source of noise too, so it must be no name that a user can give.
            label = name or f"reaction.{len(self.reactions) + 1}"
            self.reactions.append(Reaction(label, changes, speed, kind == "noise"))
            self.revision += 1

    def describe(self) -> Description:
        """The tuple ⟨T, X, Y, Z, Z^Y, H; V, U, W, G⟩, as text, and as LaTeX in a notebook.

        >>> import hybridagg as ha
        >>> tank = ha.Aggregate("tank")
        >>> tank.flow({tank.state("level", 2): -1})
        >>> "d(level)/dt = -1" in str(tank.describe())
        True
        """
        from ..description.aggregates import describe_aggregate

        return describe_aggregate(self)

    def draw(self, file: str | PathLike[str] | None = None) -> Diagram:
        """Its modes and events as a graph. `file` gets it in the format of its extension."""
        from ..description.automaton import draw_aggregate

        return draw_aggregate(self, file)

    def holder(self, path: str) -> tuple[Aggregate, str]:
        """As `Scheme.holder`. Every path ends in an aggregate."""
        return self, path

    def _declare(self, trigger: Trigger, stem: str, options: EventOptions) -> None:
        for keyword in options.keys() - EventOptions.__annotations__.keys():
            raise unknown("option", keyword, EventOptions.__annotations__, stem)
        name = self._event_name(options.get("name"), stem)
        signal = trigger.input if isinstance(trigger, On) else None
        scope = self._scope(draws=True, signal=signal)
        only_if = sympy.true
        if options.get("only_if") is not None:
            only_if = replace(scope, draws=not isinstance(trigger, When)).condition(
                options["only_if"], f"only_if of {name!r}"
            )
        delay = options.get("delay")
        if delay is not None:
            delay = scope.expression(delay, f"the delay of {name!r}")
            if delay.is_negative:
                raise ModelError(f"the delay of {name!r} is {delay}; it cannot be negative.")
        priority, rank = self._priority(options.get("priority", 0), name)
        if rank and delay is None and isinstance(trigger, On | OnZeno):
            raise ModelError(
                f"the priority of {name!r} must be a number, since its trigger does not wait for "
                "a turn. Choose among such events with only_if."
            )
        scope = replace(scope, is_effect=True)
        if options.get("do") is not None and not callable(options["do"]):
            raise ModelError(f"do= of {name!r} takes a function f(z), not {options['do']!r}.")
        jump, changes = self._jump({} if options.get("jump") is None else options["jump"], scope)
        self.events[name] = Event(
            name=name,
            trigger=trigger,
            jump=jump,
            changes=changes,
            emit=self._signals(options.get("emit") or {}, replace(scope, after_jump=True)),
            modes=None if options.get("mode") is None else self._mode_numbers(options["mode"]),
            goto=None if options.get("goto") is None else self._target(options["goto"], scope),
            only_if=only_if,
            priority=priority,
            late=bool(options.get("late")),
            stop=bool(options.get("stop")),
            remove=bool(options.get("remove")),
            do=options.get("do"),
            delay=delay,
            rank=rank,
        )
        self.revision += 1

    def _jump(
        self, jump: Mapping[Formula, Formula], scope: Scope
    ) -> tuple[dict[ModelSymbol, sympy.Expr], tuple[Change, ...]]:
        """As `Event.jump` and `Event.changes`."""
        check_dict(jump, "jump")
        queues = [key for key in jump if isinstance(key, Queue)]
        changes = tuple(self._change(q, each, scope) for q in queues for each in branches(jump[q]))
        for queue in queues:
            self.n_keys(queue, changes)
        states = {key: value for key, value in jump.items() if not isinstance(key, Queue)}
        return self._assignments(states, scope, "jump"), changes

    def _priority(
        self, given: Formula, name: str
    ) -> tuple[float, tuple[sympy.Expr, sympy.Expr] | None]:
        """As `Event.priority` and `Event.rank`."""
        if isinstance(given, numbers.Real) and not math.isnan(given):
            return float(given), None
        pair = given if isinstance(given, tuple) and len(given) == 2 else (given, 0)
        scope = self._scope(draws=True)
        first, second = (scope.expression(each, f"the priority of {name!r}") for each in pair)
        return (float(first), None) if first.is_number and second.is_zero else (0, (first, second))

    def _event_name(self, name: str | None, stem: str) -> str:
        """The name given, or else the first of `when`, `when_2`, ... that is free."""
        name = free_name(stem, self.events) if name is None else name
        check_name(name, "an event")
        if name in self.events:
            raise ModelError(
                f"{self.name!r} already uses the name {name!r} for an event. "
                "Give the new event another name."
            )
        return name

    def _target(self, goto: str | Draw, scope: Scope) -> sympy.Expr:
        """The number of the mode that `goto` leads to."""
        if not isinstance(goto, Draw):
            return sympy.Integer(self._mode_numbers([goto])[0])
        names = [name for name, _ in goto.options]
        if not names or not all(isinstance(name, Str) for name in names):
            raise ModelError(f"goto takes the name of a mode, or ha.choice of names, not {goto}.")
        numbered = goto.xreplace({name: self._target(name.name, scope) for name in names})
        return scope.expression(numbered, "goto")

    def _change(self, queue: Queue, change: Formula, scope: Scope) -> Change:
        if queue.owner != self.owner or not isinstance(change, Change) or change.queue != queue:
            raise ModelError(
                f"a jump takes a queue of {self.name!r} to a change of the same queue, as in "
                f"{{q: q.push(item)}} or {{q: q.pop()}}. That of {queue.name!r} does not."
            )
        what, steps = f"an entry of {queue.name!r}", []
        for step in change.steps:
            if isinstance(step, Insertion):
                keys = [scope.expression(key, f"the key of {what}") for key in keys_of(step)]
                item = {name: scope.expression(x, what) for name, x in step.item.items()}
                step = Insertion(item, sympy.Tuple(*keys) if keys[1:] else next(iter(keys), None))
            elif isinstance(step, Removal) and step.row is not None:
                scope.expression(step.row, what)
            steps.append(step)
        return Change(queue, tuple(steps), scope.expression(change.taken, f"the jump of {what}"))

    def n_keys(self, queue: Queue, more: Iterable[Change] = ()) -> int:
        """How many keys order a queue. Its changes, with `more`, must agree on that."""
        changes = [*more, *(each for event in self.events.values() for each in event.changes)]
        counts = {len(keys_of(x)) for each in changes if each.queue == queue for x in each.pushes}
        if len(counts) > 1:
            raise ModelError(
                f"only some pushes to {queue.name!r} have a key, or as many keys. "
                "Give the same number to all or to none."
            )
        return max(counts, default=0)

    def _signals(self, emit: Mapping[Output, Formula], scope: Scope) -> dict[Output, Item]:
        if not isinstance(emit, Mapping):
            raise ModelError(f"emit takes a dict, {{output: value}}, not {emit!r}.")
        signals = {}
        for output, value in emit.items():
            if not isinstance(output, Output) or output.owner != self.owner:
                raise ModelError(
                    f"emit takes outputs of {self.name!r}, as output() returned them, "
                    f"not {getattr(output, 'name', output)!r}."
                )
            if output.continuous:
                raise ModelError(
                    f"{output.name!r} is continuous, and sends no signals. Emit on another output."
                )
            what = f"the signal on {output.name!r}"
            item = as_item(value, output.fields, what)
            signals[output] = {field: scope.expression(part, what) for field, part in item.items()}
        return signals

"""The return map: one lap from a firing of an event to the next, taken with symbols for states."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sympy

from ...errors import NotSolvable
from ...model.symbols import t
from ..forms import factored
from ..parameters import Fact
from ..system import System
from .history import History
from .rounding import Rounder
from .values import ZERO, Ledger, Value

MOST_INSTANTS = 500
"""From one firing to the next."""


class NotYet(NotSolvable):
    """The laps from this firing on are not all alike; those from a later one may be."""


def next_firing(history: History, event: str) -> None:
    """Go on to the end of the instant in which it next fires."""
    times = history.firings[event]
    count = len(times)
    for _ in range(MOST_INSTANTS):
        if not history.next_instant() or len(times) > count:
            break
    if len(times) == count or history.stopped:
        again = " again" * bool(times)
        why = "the run stops" if history.stopped else f"{event!r} does not fire{again}"
        raise NotSolvable(
            f"there is no cycle: {why}, as far as t = {float(history.time.number):g}."
        )
    if len(times) > count + 1:
        raise NotSolvable(f"{event!r} fires several times in one instant, so has no return map.")
    for unit in history.units:
        if unit.state[t] is not history.time:
            unit.advance(history.time)
            unit.step(late=True)  # nothing is due, but asking shows what to watch
            unit.plan(None)


def reach(system: System, event: str, count: int) -> History:
    system.refuse_populations()
    system.refuse_waiting()
    history = History(system, ZERO, None)
    for _ in range(count):
        next_firing(history, event)
    return history


def _slots(history: History) -> Iterator[tuple[Any, Any, Any, bool]]:
    """Each number in the state: its name, its place, and whether it is a moment of time.

    A state is named by its path. Timers, queues and signals on their way are named by tuples.
    """
    for instance, (unit, member) in history.homes.items():
        for x in (*instance.aggregate.states, *instance.aggregate.held):
            if x not in member.links:
                yield instance.path_of(x.name), unit.state, member.own(x), False
    for number, unit in enumerate(history.units):
        for rule in unit.rules:
            for k in range(len(rule.times)):
                yield (rule.path, k), rule.times, k, True
        for (member, name), entries in unit.queues.items():
            for k, entry in enumerate(entries):
                for field in entry:
                    yield (number, member.instance.path, name, k, field), entry, field, False
    for k, letter in enumerate(history.post):
        yield (k, letter.channel), letter, None, True
        for field in letter.signal:
            yield (k, letter.channel, field), letter.signal, field, False


def coordinates(history: History) -> dict[Any, Value]:
    """With timers as the time that they have left."""
    found = {}
    for name, holder, key, is_time in _slots(history):
        value = holder.time if key is None else holder[key]
        found[name] = value - history.time if is_time else value
    return found


def _setting(history: History) -> object:
    """All of the state that is not a number."""
    units = [(list(x.modes.values()), [rule.memory() for rule in x.rules]) for x in history.units]
    return units, list(coordinates(history))


def _restart(history: History, values: dict[Any, Value], time: Value) -> None:
    for unit in history.units:
        unit.state = unit.state | {t: time}
    for name, holder, key, is_time in list(_slots(history)):
        value = time + values[name] if is_time else values[name]
        if key is None:
            history.post[name[0]] = holder._replace(time=value)
        else:
            holder[key] = value
    history.time = time
    history.ledger.decisions.clear()
    for unit in history.units:
        unit.show_queues()
        unit.become(unit.state)
        unit.step(late=True)
        unit.plan(None)


@dataclass
class Lap:
    """`history` ends at the firing that the lap starts from. `t` is the time of that firing."""

    history: History
    symbols: dict[Any, Any]
    """Of the coordinates that can differ from lap to lap, by name."""
    images: dict[Any, Value]
    """Of all coordinates, by name."""
    duration: Value
    facts: list[Fact] | None
    """What makes a lap take this course. None if it is known only for the present numbers."""
    ledger: Ledger
    is_rounded: bool
    """Whether some coefficients are numbers, for the present values of the parameters."""


def lap(system: System, event: str, count: int) -> Lap:
    """The lap after the firing with this number."""
    history, later = reach(system, event, count), reach(system, event, count + 1)
    if _setting(history) != _setting(later):
        raise NotYet(
            f"the modes, timers or queues differ from one firing of {event!r} to the next."
        )
    start, end = coordinates(history), coordinates(later)
    same = {name for name in start if not (start[name] - end[name]).number}
    symbols = {name: _symbol(system, name) for name in start}
    # A timer is taken to return as it was, until shown otherwise; a state, the other way round.
    held = {name for name in same if not isinstance(name, str)}
    released: set[sympy.Symbol] = set()
    is_rounded = False  # the tries share the values of the start
    while True:
        free = {name: x for name, x in symbols.items() if name not in held}
        found = _take(reach(system, event, count), event, start, free)
        found.is_rounded = is_rounded = is_rounded or found.is_rounded
        found.history, varying = history, {t, *free.values()}
        known = {name: x.formula for name, x in found.images.items() if x.formula is not None}
        fixed = {name for name in known if not factored(known[name]).free_symbols & varying}
        if wrong := {name for name in held - fixed if name in known}:
            held, released = held - wrong, released | wrong
        elif more := (fixed & same) - held - released:
            held |= more
        else:
            break
    if fixed - same:
        raise NotYet(f"the state after {event!r} has not settled.")
    if found.facts is None or len(known) < len(start) or found.duration.formula is None:
        if same != start.keys() or any(x.has(t) for x in _formulas(system)):
            raise NotYet(f"the lap from one firing of {event!r} to the next has no closed form.")
        if free:
            raise NotSolvable(f"the return map of {event!r} has no closed form.")
        found.facts = None
    for name in held:
        history.ledger.is_zero(found.images[name] - start[name])
    return found


def _formulas(system: System) -> Iterator[sympy.Basic]:
    for unit in History(system, ZERO, None).units:
        for member in unit.modes:
            for mode in range(len(member.aggregate.mode_names) or 1):
                yield from (rate for _, rate in member.rates(mode))
        for rule in unit.rules:
            yield from rule.event.formulas()
            yield from (x for x in vars(rule.trigger).values() if isinstance(x, sympy.Basic))


def _take(history: History, event: str, start: dict[Any, Value], free: dict[Any, Any]) -> Lap:
    ledger = history.ledger
    ledger.point |= {x: start[name].number for name, x in free.items()} | {t: history.time.number}
    began = Value.of(t, ledger.point)
    _restart(history, start | {name: Value.of(x, ledger.point) for name, x in free.items()}, began)
    next_firing(history, event)
    images, duration = coordinates(history), history.time - began
    rounder = Rounder(ledger.values, list(free.values()))
    for value in (duration, *images.values(), *(value for value, _ in ledger.decisions)):
        value.build(rounder)  # building it may take a factor out of a square root
    return Lap(history, free, images, duration, ledger.facts(), ledger, rounder.was_used)


def _label(name: tuple[Any, ...]) -> str:
    """Of a coordinate that `_slots` names by a tuple."""
    match name:
        case (str(event), k):
            return f"time_left({event}, {k + 1})" if k else f"time_left({event})"
        case (k, _):
            return f"time_left(signal[{k}])"
        case (k, _, field):
            return f"signal[{k}][{field!r}]"
    _, path, queue, k, field = name
    return f"{path}.{queue}[{k}][{field!r}]".removeprefix(".")


def _symbol(system: System, name: Any) -> sympy.Symbol:
    """A state's own symbol, unless several instances share that."""
    if not isinstance(name, str):
        return sympy.Symbol(_label(name), real=True)
    ((instance,), _) = system.matching(name)
    shared = sum(each.aggregate is instance.aggregate for each in system.instances) > 1
    return sympy.Symbol(name, real=True) if shared else system.model.symbol(name)

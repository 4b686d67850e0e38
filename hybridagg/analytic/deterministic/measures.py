"""The measures of a finished run."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

import sympy

from ...errors import NotSolvable
from ...model.contacts import OutputField
from ...model.symbols import t
from ..system import End
from .arithmetic import real
from .brackets import derivative
from .exponentials import S, as_terms
from .history import History
from .members import ExactInstance
from .roots import NoClosedZero, bracketed_zero, closed_zero
from .scalar import Oracle, integral
from .segments import Segment, along
from .steps import Step
from .switches import Branches
from .units import Unit
from .values import ZERO, State, Value, derive

OFFSET = sympy.Dummy(real=True)


def measures(history: History) -> dict[str, Value]:
    """Without those that have no value, or whose integral has no closed form."""
    found = {}
    for instance, (unit, member) in history.homes.items():
        last = member.last or unit.state
        span = last[t] - member.first[t]
        for name, (what, stat) in instance.aggregate.plain_measures().items():
            path = instance.path_of(name)
            try:
                if isinstance(what, OutputField):
                    signals = history.sent.get(End(instance, what.output.name), [])
                    values = [signal.get(what.field, ZERO) for signal in signals]
                    found[path] = _of_signals(values, stat, span, history)
                else:
                    found[path] = _over_time(unit, member, path, span, history)
            except NotSolvable:
                continue
    return found


def _sum(values: list[Value]) -> Value:
    return reduce(Value.__add__, values, ZERO)


def _extreme(values: list[Value], stat: str, history: History) -> Value:
    if not values:
        raise NotSolvable("there is nothing to measure.")
    best = (min if stat == "min" else max)(values, key=lambda x: real(x.number))
    for value in values:
        history.ledger.require(value - best if stat == "min" else best - value, ">=")
    return best


def _of_signals(values: list[Value], stat: str, span: Value, history: History) -> Value:
    count = Value.of(len(values))
    if stat in ("min", "max"):
        return _extreme(values, stat, history)
    if stat in ("rate", "sum"):
        return count / span if stat == "rate" else _sum(values)
    mean = _sum(values) / count
    return mean if stat == "mean" else _sum([x * x for x in values]) / count - mean * mean


def _over_time(
    unit: Unit, member: ExactInstance, path: str, span: Value, history: History
) -> Value:
    formula, stat, _ = member.measured[path]

    def value_in(state: State) -> Value:
        return Branches(state, unit.ledger).value(formula)

    if stat == "rate":
        return (value_in(member.last or unit.state) - value_in(member.first)) / span
    ends = [*(segment.start for segment in unit.segments[1:]), history.time]
    pieces = [
        (segment, segment.measured[path], end - segment.start)
        for segment, end in zip(unit.segments, ends, strict=False)
        if end is not segment.start and member in segment.modes
    ]
    if stat in ("min", "max"):
        values = [value for piece in pieces for value in _turning_values(*piece)]
        return _extreme([*values, value_in(member.last or unit.state)], stat, history)
    total = _sum([_integral(*piece) for piece in pieces])
    if stat != "variance":
        return total / span if stat == "mean" else total
    squares = _sum([_integral(each, each.squared[path], n) for each, _, n in pieces])
    return squares / span - total * total / (span * span)


def _integral(segment: Segment, expr: sympy.Expr, length: Value) -> Value:
    if isinstance(segment, Step):
        return segment.integral(expr, length)
    expr = along(expr, segment.solution)
    oracle = Oracle(segment.state, segment.ledger)
    known = oracle.solved(expr, lambda: None if as_terms(expr) is None else integral(expr, oracle))
    if known is None:
        raise NotSolvable(f"{expr} is no sum of exponentials.")
    return derive(known, segment.state | {S: length})


def _turning_values(segment: Segment, expr: sympy.Expr, length: Value) -> Iterator[Value]:
    """At both ends, and wherever the slope is zero."""
    if isinstance(segment, Step):
        yield from segment.turning_values(expr, length)
        return
    expr = along(expr, segment.solution)
    slope, at = derivative(expr, 1).xreplace({S: S + OFFSET}), ZERO
    while segment.ledger.compare(at, length) < 0:
        yield derive(expr, segment.state | {S: at})
        state = segment.state | {OFFSET: at}
        try:
            step = closed_zero(slope, state, segment.ledger)
        except NoClosedZero:
            step = bracketed_zero(slope, state, length - at)
        at = length if step is None else at + step
    yield derive(expr, segment.state | {S: length})

"""`path`: the exact hybrid trajectory."""

from __future__ import annotations

import bisect
from collections.abc import Mapping
from contextlib import AbstractContextManager
from fractions import Fraction
from functools import cached_property
from typing import Any

import sympy

from ...errors import ModelError, NotSolvable, unknown
from ...model.symbols import t
from ..answers import Answers
from ..deadline import DEFAULT, within
from ..latex import latex_table
from ..system import AnyModel, System
from .arithmetic import as_sympy, real
from .flows import in_time
from .history import History
from .inputs import as_value, read_inputs
from .measures import measures
from .members import ExactInstance
from .segments import along
from .switches import Branches
from .units import Unit
from .values import State, Value

CHECK_DIGITS = 50


class Path:
    """An exact trajectory.

    Each value is a formula in the parameters while that stays small. Beyond that it is the number
    for their present values: a fraction if it is one, and otherwise 30 digits.
    """

    def __init__(self, history: History, deadline: float, formulas: bool = True) -> None:
        self._formulas = formulas
        self._history, self._deadline, self._ledger = history, deadline, history.ledger
        self._name = repr(history.system.model.name)
        self._homes: dict[str, tuple[Unit, ExactInstance, sympy.Expr | None]] = {}
        """With the formula of each path, or None for a mode."""
        for instance, (unit, member) in history.homes.items():
            self._homes |= {path: (unit, member, x) for path, x in member.shown.items()}
            if instance.aggregate.mode_names:
                self._homes[instance.path_of("mode")] = unit, member, None
        self.events = list(history.firings)
        """The paths of all events, also of those that never fire."""

    def __repr__(self) -> str:
        count = sum(map(len, self._history.firings.values()))
        return (
            f"<Path of {self._name}: {count} firings to t = {float(self._history.time.number):g}>"
        )

    def _repr_latex_(self) -> str:
        rows = []
        for event, times in [pair for pair in self._history.firings.items() if pair[1]][:10]:
            rows.append((event, [*map(self._shown, times[:4]), *["…"] * (len(times) > 4)]))
        return latex_table([*rows, ("end", self.t_end)], self.conditions[:10])

    @property
    def t_end(self) -> sympy.Expr:
        """`until`, or the time of the event that stopped the run."""
        return self._shown(self._history.time)

    @cached_property
    def final(self) -> Mapping[str, Any]:
        """The last state by path. A mode is given by its name."""
        return self._table(None)

    @cached_property
    def measures(self) -> Mapping[str, Any]:
        """By path. Those without a value, or whose integral has no closed form, are left out."""
        with self._in_time("the measures"):
            found = measures(self._history)
        return Answers(found, lambda path: self._shown(found[path]), self._name)

    @property
    def conditions(self) -> list[sympy.Basic]:
        """On the parameters: under these, the same events fire in the same order.

        If a comparison on the way had no closed form, they fix each parameter at its value.
        """
        with self._in_time("the conditions"):
            return self._ledger.relations(self._ledger.facts())

    def numeric(self, expr: sympy.Expr | float) -> float:
        """`expr`, with this analysis's values put in for the parameters."""
        return self._ledger.numeric(expr)

    def in_numbers(self) -> Path:
        """The same path with a number for each value, which saves the time of building formulas."""
        return Path(self._history, self._deadline, formulas=False)

    def event_times(self, path: str) -> list[sympy.Expr]:
        """When an event fired, as formulas while they are small."""
        if path not in self._history.firings:
            raise unknown("event", path, self.events, self._name)
        with self._in_time(f"the times of {path!r}"):
            return [*map(self._shown, self._history.firings[path])]

    def at(self, time: sympy.Expr | float) -> Mapping[str, Any]:
        """The state by path, after the jumps at that time."""
        history = self._history
        formula = sympy.sympify(time, strict=True) if isinstance(time, sympy.Expr) else None
        if (
            formula is not None
            and formula.free_symbols
            and formula.free_symbols <= self._ledger.point.keys()
        ):
            value = Value.of(formula, self._ledger.point)
        else:
            value = as_value(time, "the time")
        if self._is_at(value, history.time):
            return self.final
        if (value - history.t0).number < 0 or (value - history.time).number > 0:
            first, last = float(history.t0.number), float(history.time.number)
            raise ModelError(f"t={time} is outside the path, which is from {first:g} to {last:g}.")
        return self._table(value)

    def piecewise(self, path: str) -> sympy.Expr:
        """One state or definition as a function of `ha.t`, up to `t_end`."""
        if path not in self._homes:
            raise unknown("path", path, self._homes, self._name)
        (unit, member, what), ledger = self._homes[path], self._ledger
        ends = [*(segment.start for segment in unit.segments[1:]), self._history.time]
        pieces: list[tuple[sympy.Expr, sympy.Basic]] = []
        with self._in_time(f"the trajectory of {path!r}"):
            for segment, end in zip(unit.segments, ends, strict=False):
                if what is None:
                    piece = sympy.Symbol(member.aggregate.mode_names[segment.modes[member]])
                elif what.free_symbols <= segment.state.keys():
                    piece = in_time(along(what, segment.solution), segment.state, ledger)
                else:
                    piece = sympy.nan
                if end is not segment.start:
                    if pieces and pieces[-1][0] == piece:
                        pieces.pop()
                    pieces.append((piece, sympy.Lt(t, ledger.shown(end), evaluate=False)))
            last = self.final[path]
            last = sympy.Symbol(last) if isinstance(last, str) else last
            return sympy.Piecewise(*pieces, (last, True), evaluate=not pieces)

    def _in_time(self, what: str) -> AbstractContextManager[None]:
        return within(self._deadline, f"a formula for {what}")

    def _shown(self, value: Value) -> sympy.Expr:
        if not self._formulas:
            return as_sympy(value.number)
        with self._in_time("a value of the path"):
            return self._ledger.shown(value)

    @staticmethod
    def _is_at(given: Value, moment: Value) -> bool:
        """A time that this path gave to 30 digits, or as a float, stands for that moment."""
        return float(given.number) == float(moment.number)

    def _state(self, unit: Unit, time: Value | None) -> tuple[State, dict[ExactInstance, int]]:
        if time is None:
            return unit.state, unit.modes
        about = float(time.number)
        place = bisect.bisect_right(unit.segments, about, key=lambda x: float(x.start.number))
        if not place:  # it is not yet born
            return {}, {}
        segment = unit.segments[place - 1]
        if self._is_at(time, segment.start):
            return segment.state, segment.modes
        return segment.after(time - segment.start, time), segment.modes

    def _table(self, time: Value | None) -> Answers:
        def find(path: str) -> sympy.Expr | str:
            unit, member, what = self._homes[path]
            state, modes = self._state(unit, time)
            if member not in modes:
                return sympy.nan
            if what is None:
                return member.aggregate.mode_names[modes[member]]
            try:
                return self._shown(Branches(state, self._ledger).value(what))
            except KeyError:  # the front of an empty queue
                return sympy.nan

        return Answers(self._homes, find, self._name)


def path(
    model: AnyModel,
    until: sympy.Expr | float,
    inputs: object = None,
    *,
    t0: sympy.Expr | float = 0,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> Path:
    """The exact trajectory of a deterministic model whose flows `flow` can solve.

    The arguments are those of `simulate`. Chance, Python functions, and events that accumulate
    before `until` raise `NotSolvable`. So does a search that takes over `deadline` seconds.

    >>> import hybridagg as ha
    >>> saw = ha.Aggregate("saw")
    >>> rate, x = saw.parameter("rate", 3), saw.state("x", 0)
    >>> saw.flow({x: rate})
    >>> saw.when(x >= 1, jump={x: 0}, name="reset")
    >>> exact = ha.analytic.path(saw, until=0.9)
    >>> exact.event_times("reset"), exact.final["x"]
    ([1/rate, 2/rate], 9*rate/10 - 2)
    """
    if not isinstance(model, AnyModel):
        raise ModelError(f"path takes an aggregate or a scheme, not {model!r}.")
    start, end = as_value(t0, "t0"), as_value(until, "until")
    if (end - start).number < 0:
        raise ModelError(f"until={until} is before t0={t0}.")

    def run(digits: int | None) -> History:
        history = History(system, start, end, digits)
        for signal in message:
            history.send(*signal)
        history.run()
        return history

    with within(deadline, f"the path of {model.name!r}"):
        system = System(model, parameters, initial)
        system.refuse_populations()
        message = list(read_inputs(system, inputs, start))
        history = run(None)
        if any(type(x.number) is not Fraction for x in _outcome(history)):
            _compare(history, run(CHECK_DIGITS))
        return Path(history, deadline)


def _outcome(history: History) -> list[Value]:
    times = [time for times in history.firings.values() for time in times]
    return times + [value for unit in history.units for value in unit.state.values()]


def _compare(history: History, rougher: History) -> None:
    """Ten digits fewer must leave twenty right, or else the thirty that are given are not."""
    first, second = _outcome(history), _outcome(rougher)
    if len(first) != len(second) or any(
        abs(real((a - b).number)) > 1e-21 * abs(real(a.number))
        for a, b in zip(first, second, strict=True)
    ):
        raise NotSolvable(
            "the path is so sensitive to rounding that 30 digits cannot be given. End it sooner."
        )

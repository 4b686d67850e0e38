"""`cycle`: what the return map of an event tells."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import sympy

from ...errors import ModelError, NotSolvable, unknown
from ...model.symbols import t
from ..answers import Answers
from ..deadline import DEFAULT, within
from ..forms import factored
from ..latex import latex_table
from ..system import AnyModel, System
from . import series
from .arithmetic import SHOWN, as_sympy
from .orbits import MapOrbit
from .returns import Lap, NotYet, coordinates, lap
from .values import Value

TRANSIENTS = (1, 2, 3, 5, 9, 17, 33)
"""The firings from which the laps are tried for being all alike."""


def _formula(value: Value) -> sympy.Expr:
    return as_sympy(value.number) if value.formula is None else value.formula


class Cycle:
    """The return map of an event, and what follows from it.

    A quantity that does not exist for the present values of the parameters, or that has no closed
    form, raises `NotSolvable` when it is read.
    """

    def __init__(self, found: Lap, event: str, deadline: float) -> None:
        self._event, self._deadline, self._ledger = event, deadline, found.ledger
        history, symbols = found.history, found.symbols
        self._name = repr(history.system.model.name)
        self._times = [_formula(time) for time in history.firings[event]]
        start = coordinates(history)
        self._images = {name: _formula(x) for name, x in found.images.items()}
        self._duration = factored(_formula(found.duration))
        self._symbols, self._modes = symbols, {}
        for instance, (unit, member) in history.homes.items():
            if names := instance.aggregate.mode_names:
                self._modes[instance.path_of("mode")] = names[unit.modes[member]]
        lap_facts = [(self._periodic(x), relation) for x, relation in found.facts or ()]
        self._images = {name: self._periodic(x) for name, x in self._images.items()}
        step = {x: self._images[name] for name, x in symbols.items()} | {t: t + self._duration}
        first = {x: _formula(start[name]) for name, x in symbols.items()} | {t: self._times[-1]}
        self._orbit = orbit = MapOrbit(step, first, found.ledger)
        for fact in dict.fromkeys(lap_facts):
            orbit.establish(*fact)
        self._lap_facts = lap_facts
        self._answers: dict[str, Any] = {}
        for name, find in self._questions().items():
            try:
                self._answers[name] = find()
            except NotSolvable as reason:
                self._answers[name] = reason
        earlier = history.ledger.facts()
        closed = all(x.formula is not None for x in (*start.values(), history.time))
        known = earlier + orbit.facts if earlier is not None and closed else None
        if found.facts is None or found.is_rounded:
            known = None
        self.conditions: list[sympy.Basic] = found.ledger.relations(known, orbit.pinned)
        """On the parameters: under these, every lap takes this course and the formulas hold."""
        self.map = {name: self._tidy(x) for name, x in self._images.items() if name in self._paths}
        """Each state just after a firing, in the symbols of the states just after the last."""
        self.duration = self._tidy(self._duration)
        """The time from a firing to the next, in those symbols too."""

    def __repr__(self) -> str:
        return f"<Cycle of {self._event!r} in {self._name}: {self.map}>"

    def _repr_latex_(self) -> str:
        rows = [(f"next {path}", x) for path, x in self.map.items()]
        for name in ("period", "multipliers", "zeno_time"):
            with suppress(NotSolvable):
                rows.append((name.replace("zeno_", "Zeno "), self._answer(name)))
        return latex_table(rows, self.conditions)

    @property
    def period(self) -> sympy.Expr:
        """The length of a lap at the fixed point."""
        return self._answer("period")

    @property
    def state(self) -> Mapping[str, Any]:
        """The fixed point by path, just after the event. A counter has none, and is not listed."""
        found = {path: self._answers["." + path] for path in self._paths} | self._modes
        return Answers(
            found,
            lambda path: self._modes.get(path) or self._answer("." + path),
            self._name,
            known=lambda path: not isinstance(found[path], NotSolvable),
        )

    @property
    def multipliers(self) -> list[sympy.Expr]:
        """The eigenvalues of the map at its fixed point, largest first.

        States that each lap sets to one value, and counters that nothing reads, have none.
        """
        return self._answer("multipliers")

    @property
    def zeno_time(self) -> sympy.Expr:
        """The limit of the times of the firings."""
        return self._answer("zeno_time")

    def numeric(self, expr: sympy.Expr | float) -> float:
        """`expr`, with this analysis's values put in for the parameters."""
        return self._ledger.numeric(expr)

    def time(self, n: int | sympy.Expr) -> sympy.Expr:
        """The time of firing n, counted from 1. `n` is a whole number or a SymPy symbol."""
        whole = isinstance(n, numbers.Integral)
        if (n < 1) if whole else not (isinstance(n, sympy.Expr) and n.free_symbols):
            raise ModelError(f"firings are counted 1, 2, 3, ..., so there is no firing {n!r}.")
        settled = len(self._times)
        with within(self._deadline, f"the time of firing {n}"):
            if whole and n <= settled:
                return self._tidy(self._times[n - 1])
            elapsed = series.elapsed(self._orbit, self._duration, sympy.S(n - settled))
            if elapsed is None and not whole:
                raise NotSolvable("the time of firing n has no closed form. Give n as a number.")
            if elapsed is None:
                return self._tidy(_formula(series.iterated(self._orbit, n - settled)))
            general = self._tidy(
                sympy.powsimp(self._tidy(self._times[-1] + elapsed), deep=True, combine="exp")
            )
            early = [
                (self._tidy(time), sympy.Eq(n, k))
                for k, time in enumerate(self._times[:-1], 1)
                if not whole and factored(general.subs(n, k) - time) != 0
            ]
            return sympy.Piecewise(*early, (general, True))

    @property
    def _paths(self) -> list[str]:
        return [name for name in self._images if isinstance(name, str)]

    def _tidy(self, expr: sympy.Expr) -> sympy.Expr:
        return expr.evalf(SHOWN) if expr.has(sympy.Float) else self._ledger.tidy(expr)

    def _answer(self, name: str) -> Any:
        if isinstance(answer := self._answers[name], NotSolvable):
            raise NotSolvable(*answer.args)
        return answer

    def _questions(self) -> dict[str, Callable[[], Any]]:
        states = {"." + path: partial(self._fixed, self._images[path]) for path in self._paths}
        found: dict[str, Callable[[], Any]]
        found = {"period": self._period, "multipliers": self._multipliers, "zeno_time": self._zeno}
        return found | states

    def _periodic(self, expr: sympy.Expr) -> sympy.Expr:
        """Without `t`, where the forcing has the period of the laps."""
        if not expr.has(t) or not self._duration.free_symbols <= self._ledger.values.keys():
            return expr
        n = sympy.Dummy(integer=True)
        stepped = expr.xreplace({t: self._times[-1] + n * self._duration}).replace(
            lambda x: isinstance(x, sympy.sin | sympy.cos), lambda x: x.func(x.args[0].expand())
        )
        return expr if stepped.has(n) else stepped

    def _fixed(self, expr: sympy.Expr) -> sympy.Expr:
        """At the fixed point, provided that a lap from there takes the same course."""
        orbit = self._orbit
        symbols = orbit.reads([expr])
        if t in symbols:
            raise NotSolvable("the map depends on the time, so has no fixed point.")
        point = orbit.fixed_point(symbols)
        for fact, relation in self._lap_facts:
            mine = fact.free_symbols & orbit.step.keys()
            applies = mine and mine <= point.keys() and relation == ">"
            if applies and orbit.sign(factored(fact.xreplace(point)), or_zero=True) < 0:
                raise NotSolvable("a lap from the map's fixed point would take another course.")
        return self._tidy(expr.xreplace(point))

    def _zeno(self) -> sympy.Expr:
        return self._tidy(series.limit(self._orbit, self._duration, self._event))

    def _period(self) -> sympy.Expr:
        period = self._fixed(self._duration)
        if not self._ledger.peek(period):
            raise NotSolvable(
                f"{self._event!r} has no period: at the fixed point a lap takes no time (Zeno)."
            )
        return period

    def _multipliers(self) -> list[sympy.Expr]:
        orbit = self._orbit
        read = [self._duration, *(x for x, _ in self._lap_facts)]
        read += [y for x, y in orbit.step.items() if x is not t and (y.diff(x) != 1)]
        symbols = [x for x in orbit.reads(read) if x is not t and orbit.step[x] != x]
        matrix = orbit.jacobian(symbols)
        matrix = matrix.applyfunc(self._fixed)
        if matrix.is_lower or matrix.is_upper:
            found = [matrix[k, k] for k in range(matrix.rows)]
        elif matrix.rows == 2 and not matrix.has(sympy.Float):
            mean = self._tidy(matrix.trace() / 2)
            spread = sympy.sqrt(self._tidy(sympy.trigsimp(factored(mean**2 - matrix.det()))))
            found = [mean + spread, mean - spread]
        else:
            found = orbit.eigenvalues(matrix)
        return sorted(found, key=lambda x: -abs(complex(x.xreplace(self._ledger.values))))


def cycle(
    model: AnyModel,
    event: str,
    *,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> Cycle:
    """The return map from one firing of `event` to the next, through any modes and other events.

    After a few firings, every lap must take the same course. That is proved for the orbit from
    the initial state; where it is not so, or cannot be shown, `NotSolvable` is raised.

    >>> import hybridagg as ha
    >>> ball = ha.Aggregate("ball")
    >>> e, h, v = ball.parameter("e", 0.5), ball.state("h", 5), ball.state("v", 0)
    >>> ball.flow({h: v, v: -10})
    >>> ball.when(h <= 0, jump={v: -e * v}, name="bounce")
    >>> bounces = ha.analytic.cycle(ball, "bounce")
    >>> bounces.map, bounces.zeno_time, bounces.conditions
    ({'h': 0, 'v': e*v}, (e + 1)/(1 - e), [e > 0, e < 1])
    """
    if not isinstance(model, AnyModel):
        raise ModelError(f"cycle takes an aggregate or a scheme, not {model!r}.")
    with within(deadline, f"the cycle of {event!r}"):
        system = System(model, parameters, initial)
        events = [each.path_of(name) for each in system.instances for name in each.aggregate.events]
        if event not in events:
            raise unknown("event", event, events, repr(model.name))
        for count in TRANSIENTS:
            try:
                return Cycle(lap(system, event, count), event, deadline)
            except NotYet as error:
                reason = str(error)
        raise NotSolvable(reason)

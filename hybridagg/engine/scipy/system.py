"""One flow, as the functions of time and state that SciPy's solvers call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ...program.algebra.evaluation import evaluate
from ...program.algebra.graph import TIME, Node, Value, slot_of, walk
from ...program.algebra.pulses import ROOT, TINY, may_be_steep
from ...program.algebra.sparsity import chain_ends
from ...program.algebra.wide import Wide, evaluate_widely, may_overflow
from ...program.codegen.solvers import (
    jacobian_source,
    rates_of,
    regime_source,
    sizes_of,
    solver_source,
)
from ...program.kind import KindCode
from ...structure.levels import Indices
from ..core.faults import Fault
from ..core.implicit.stiffness import fastest_rates
from ..core.records import Guard
from ..interpreted.namespace import UserError, call_user, load_with_python
from ..recording import Vector
from . import native

if TYPE_CHECKING:
    from .matrices import Band

Result = TypeVar("Result")

OUT_OF_DOMAIN = (ArithmeticError, ValueError, Fault, UserError)
FASTEST, BRIEF = 1e100, 1e-60
"""A rate whose square is still a float, and the time for which a faster one may be held to that."""


class RegimeCode:
    """The generated code of one regime. Every instance of the kind shares it."""

    def __init__(self, kind: KindCode, regime: int) -> None:
        self.flow, self.cells = kind.flows[regime], kind.cells
        source = solver_source(kind.cells, kind.conditions, self.flow)
        self.callables = kind.callables
        self._native: dict[str, tuple[str | None, int]] = {}
        loaded = load_with_python(source, self.callables)
        self.n, self.pulses = len(self.flow.states), loaded["PULSES"]
        self.rates, self.rate_sizes = loaded["rates"], loaded["rate_sizes"]
        self.curves, self.curve_sizes = loaded["curves"], loaded["curve_sizes"]
        self.is_opaque = self.flow.is_opaque(self.flow.rates.values())
        self.has_opaque_guard = self.flow.is_opaque(self.flow.residuals)
        has_root = any(pulse.sort == ROOT for pulse in self.flow.pulses)
        self.has_sizes = self.flow.has_sizes
        has_edge = self.has_sizes or any(TINY in x.args for x in walk(self.flow.rates.values()))
        self.may_kink = self.is_opaque or has_root or has_edge
        """Where no switch tells of it, as a norm does at zero, and a `Size` does in the step that
        passes its switch. exp(-1 / s) is as misleading."""
        self.may_overflow = may_overflow(self.flow.rates.values())
        self.curve_lines: Any = loaded.get("curve_lines")
        """Only where every guard is affine in the states and time."""

    @functools.cached_property
    def formulas(self) -> list[Value]:
        """Of the rates."""
        return rates_of(self.cells, self.flow)

    @functools.cached_property
    def jacobian(self) -> tuple[list[int], list[int], Callable[..., list[float]]]:
        loaded = load_with_python(jacobian_source(self.flow), self.callables)
        return loaded["ROWS"], loaded["COLUMNS"], loaded["jacobian"]

    @functools.cached_property
    def places(self) -> Indices:
        """The Jacobian's rows and columns, as arrays."""
        return np.array(self.jacobian[:2], np.int64)

    @functools.cached_property
    def diagonal(self) -> Indices:
        """By state, the place of that entry of the Jacobian, or the one after the last."""
        rows, columns, _ = self.jacobian
        places = {i: k for k, (i, j) in enumerate(zip(rows, columns, strict=True)) if i == j}
        return np.array([places.get(i, len(rows)) for i in range(self.n or 1)])

    @functools.cached_property
    def band(self) -> Band:
        from .matrices import Band  # SciPy takes a third of a second to import

        return Band(*self.jacobian[:2], self.n)

    @functools.cached_property
    def unguarded(self) -> Vector:
        guarded = set(walk(self.flow.residuals))
        return np.array([state not in guarded for state in self.flow.states] or [False], float)

    @functools.cached_property
    def chained(self) -> Vector:
        return np.array(chain_ends(self.n or 1, zip(*self.jacobian[:2], strict=True)))

    @functools.cached_property
    def under_roots(self) -> list[int]:
        """The states whose own rates read them under what may be a steep root."""
        found = []
        for i, state in enumerate(self.flow.states):
            roots = filter(may_be_steep, walk([self.flow.rates[state]]))
            found += [i] * (state in walk(root.args[0] for root in roots))
        return found

    @functools.cached_property
    def root_slopes(self) -> list[int]:
        """The states whose rates have the slope of such a root, as those of derivatives do."""
        levels, found = {self.flow.states[i] for i in self.under_roots}, []
        for i, state in enumerate(self.flow.states):
            inverses = (node for node in walk([self.flow.rates[state]]) if node.op == "inverse")
            found += [i] * (state not in levels and not levels.isdisjoint(walk(inverses)))
        return found

    @functools.cached_property
    def guard_reads(self) -> list[list[int]]:
        """By guard, the states that it reads. Time counts as one after the last."""
        numbers = {leaf: i for i, leaf in enumerate(self.flow.rates)}
        return [[numbers[x] for x in walk([each]) if x in numbers] for each in self.flow.residuals]

    def native(self, name: str) -> tuple[str | None, int]:
        """The source for machine code of "rates", "rate_sizes" or "jacobian", and their number."""
        if name not in self._native:
            values = [*self.flow.jacobian().values()] if name == "jacobian" else self.formulas
            values = sizes_of(values) if name == "rate_sizes" else values
            self._native[name] = native.source_of(values), len(values)
        return self._native[name]


class OdeSystem:
    """The flow of one instance from the time `t`, with its other cells fixed at `z`.

    It has at least one state, which stands still if the aggregate has none that flows.
    """

    floor: Vector | float = 0.0
    """By state, an error that means nothing."""
    noise: Vector | None = None
    """The part of that which is rounding."""

    def __init__(self, kind: KindCode, z: list[float], t: float, is_native: bool = False) -> None:
        if "regime" not in kind.loaded:
            kind.loaded["regime"] = load_with_python(regime_source(kind.flows), [])["regime"]
        regime = kind.loaded["regime"](z)
        if regime not in kind.loaded:
            kind.loaded[regime] = RegimeCode(kind, regime)
        self.code: RegimeCode = kind.loaded[regime]
        self.z, self.t, self.n = z, t, self.code.n
        self._start = z[: self.n] or [0.0]
        self._states = slice(self.n) if self.n else slice(len(z), None)
        self.refusal: Exception | None = None
        """A user's function may refuse a trial point. That is its fault only if no step is left."""
        self.refusals = 0
        """How many points had no value."""
        self.is_native = is_native and self.code.native("rates")[0] is not None
        self.is_slowed = False
        self._cells: native.NativeCells | None = None

    def hold(self, cells: list[float]) -> None:
        """Give the cells that do not flow these values."""
        if cells != self.z[self.n :]:
            self.z[self.n :], self._cells = cells, None

    def skip(self, lead: float) -> None:
        """Begin so much later, which is too little for the loop to count."""
        self.t += lead

    def is_like(self, other: OdeSystem) -> bool:
        """Whether it serves as well as one that is made later for the same flow."""
        return type(other) is type(self)

    def state(self) -> Vector:
        """At `t`. Each evaluation leaves another in `z`."""
        return np.array(self._start)

    def _at(
        self, function: Callable[..., Result], time: float, y: Vector, *more: Guard
    ) -> Result | None:
        """None outside the formulas' domain."""
        self.z[self._states] = y.tolist()
        try:
            return function(self.t + float(time), self.z, *more)
        except OUT_OF_DOMAIN as error:
            self.refusals += 1
            self.refusal = error if isinstance(error, UserError) else None
            return None

    def _values(self, name: str, plain: Callable[..., list[float]], time: float, y: Vector) -> Any:
        """As `_at`, by machine code if the run has moved there."""
        source, count = self.code.native(name) if self.is_native else (None, 0)
        if source is None:
            return self._at(plain, time, y)
        if self._cells is None or self._cells.room < count:
            self._cells = native.NativeCells(self.z, self.n, count)
        values = self._cells.values(source, count, self.t + float(time), y)
        if values is None:
            self.refusals, self.refusal = self.refusals + 1, None
        return values

    def rates(self, time: float, y: Vector) -> list[float]:
        """NaN outside the domain, which makes a solver try a shorter step."""
        if self.is_native:
            rates = self._values("rates", self.code.rates, time, y)
        else:  # a small flow spends much of its time getting here
            rates = self._at(self.code.rates, time, y)
        if not self.code.may_overflow:
            return [math.nan] * len(y) if rates is None else rates
        if rates is None or not math.isfinite(sum(rates) if type(rates) is list else rates.sum()):
            rates = self._paced(time, self._wide_rates(time, y))
            self.refusals += not math.isfinite(sum(rates))
            return rates
        return self._paced(time, rates) if self.is_slowed else rates

    def each_rate(self, time: float, y: Vector) -> list[float]:
        """Each by itself, so that those which have a value give it."""
        if math.isfinite(sum(whole := self.rates(time, y))):
            return whole
        cells, flow = [*y[: self.n], *self.z[self.n :]], self.code.flow
        callables: list[Callable[..., float]]
        callables = [functools.partial(_call_or_nan, each) for each in self.code.callables]
        rates = [flow.rates[state] for state in flow.states] or [0.0]
        return [float(evaluate(x, cells.__getitem__, self.t + time, callables)) for x in rates]

    def _paced(self, time: float, rates: list[Wide]) -> list[float]:
        factor = 1 + max(map(abs, rates)) / FASTEST if self.is_slowed and time < BRIEF else 1
        return [float(rate / factor) for rate in rates]

    def _wide_rates(self, time: float, y: Vector) -> list[Wide]:
        """Right even where they, or some of their parts, are beyond the range of floats."""
        if self.refusal or not np.isfinite(y).all():
            return [math.nan] * len(y)
        self.z[self._states], now = y.tolist(), self.t + float(time)

        def read(place: Node) -> float:
            slot = slot_of(place)
            return self.z[slot] if slot is not None else now if place is TIME else math.nan

        return evaluate_widely(self.code.formulas, read, self.code.callables)

    def slow_down(self) -> bool:
        """Whether it starts with a transient that is too fast for the arithmetic of a solver.

        If so, it follows the same path more slowly, and is still over before any clock moves.
        """
        y = self.state()
        if self.code.may_overflow and (top := max(map(abs, self.rates(0.0, y)))) > 1e20 * FASTEST:
            is_transient = top == math.inf or self.diagonal(0.0, y).min() < -FASTEST
            self.is_slowed = is_transient and max(map(abs, self._wide_rates(0.0, y))) < math.inf
        return self.is_slowed

    def rate_sizes(self, time: float, y: Vector) -> Vector:
        sizes = self._values("rate_sizes", self.code.rate_sizes, time, y)
        sizes = np.zeros(len(y)) if sizes is None else np.asarray(sizes)
        is_sound = sizes < (FASTEST if self.is_slowed and time < BRIEF else math.inf)
        if np.count_nonzero(is_sound) < len(sizes):  # an infinite part need not make a rate so
            return np.where(is_sound, sizes, np.abs(self.rates(time, y)))
        return sizes

    def curves(self, time: float, y: Vector, guards: list[Guard]) -> list[float] | None:
        return self._at(self.code.curves, time, y, *guards)

    def curve_lines(
        self, time: float, y: Vector, guards: list[Guard]
    ) -> tuple[list[float], ...] | None:
        return self._at(self.code.curve_lines, time, y, *guards)

    def curve_sizes(self, time: float, y: Vector, guards: list[Guard]) -> list[float] | None:
        return self._at(self.code.curve_sizes, time, y, *guards)

    def _entries(self, time: float, y: Vector) -> Vector:
        rows, _, entries = self.code.jacobian
        values = self._values("jacobian", entries, time, y)
        values = np.zeros(len(rows)) if values is None else np.asarray(values, float)
        return np.where(np.isfinite(values), values, 0.0)

    def entries(self, time: float, y: Vector) -> Vector:
        """Of the Jacobian, without the effects on other states of those that rest at zero.

        Pivoting on one of those would spread rounding errors to where none is allowed.
        """
        entries = self._entries(time, y)
        if not y.all():
            rests, (rows, columns) = (
                (y == 0.0) & np.equal(self.rates(time, y), 0.0),
                self.code.places,
            )
            entries[rests[columns] & ~rests[rows]] = 0.0
        return entries

    def jacobian(self, time: float, y: Vector, sparse: bool = False) -> Any:
        (rows, columns), values = self.code.places, self.entries(time, y)
        if sparse:
            import scipy.sparse

            return scipy.sparse.csc_matrix((values, (rows, columns)), (self.n, self.n))
        matrix = np.zeros((len(y), len(y)))
        matrix[rows, columns] = values
        return matrix

    def diagonal(self, time: float, y: Vector) -> Vector:
        return np.append(self._entries(time, y), 0.0)[self.code.diagonal]

    def band(self) -> Band | None:
        return self.code.band if self.n > 1 and self.code.band.is_narrow else None

    def is_sparse(self) -> bool:
        return self.n > 50 and len(self.code.jacobian[0]) < 0.1 * self.n**2

    def decay_rate(self, time: float, y: Vector) -> float:
        rows, columns, _ = self.code.jacobian
        entries, room = self.entries(time, y).tolist(), [0.0] * (2 * self.n)
        return fastest_rates(rows, columns, entries, len(rows), self.n, room)[0]


def _call_or_nan(function: Callable[..., float], *arguments: float) -> float:
    try:
        return call_user(function, map(float, arguments))
    except UserError:
        return math.nan

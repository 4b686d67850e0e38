"""The one form that every aggregate is lowered to: cells, rates and rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import sympy

from ...model.symbols import ModelSymbol, Owner, Role
from ...model.sympy_internals import Boolean
from .actions import Action
from .lags import LagSpec
from .parts import symbols_in
from .stable import off_poles


@dataclass(eq=False)
class Rule:
    """An event, whatever its trigger was. It is due when all its conditions hold."""

    label: str
    """The name of the event that it serves, for messages."""
    event: int = -1
    """The event that a firing counts as; -1 for an internal rule."""
    urgent: Boolean = sympy.true
    """A condition whose boundaries are located and remembered."""
    crossing: tuple[sympy.Expr, int] | None = None
    condition: Boolean = sympy.true
    """A condition that is only read as written. With a crossing, `urgent` says when it is seen."""
    timer: int | None = None
    """One that must be due."""
    input: int | None = None
    offered: list[Action] = field(default_factory=list)
    """Done before the condition of a rule with an input is read."""
    jump: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    emit: dict[int, tuple[sympy.Expr, ...]] = field(default_factory=dict)
    actions: list[Action] = field(default_factory=list)
    calls: list[Action] = field(default_factory=list)
    """Made with the jump. Their arguments read the state before it."""
    mirrors: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """Cells to set just after those calls."""
    touches: set[ModelSymbol] = field(default_factory=set)
    """The cells that calls and actions may change."""
    priority: float = 0.0
    rank: tuple[sympy.Expr, ...] = ()
    """A priority that is a formula, and its tie-break. Such rules of a member vie for one turn."""
    late: bool = False
    member: int = 0
    """Which of the fused aggregates it belongs to."""
    is_kink: bool = False
    """It changes a formula but no value, so nothing depends on just when it fires."""

    @property
    def settles(self) -> bool:
        return self.priority == SETTLING

    @property
    def writes(self) -> set[ModelSymbol]:
        return self.touches | self.jump.keys()

    @property
    def sent(self) -> list[sympy.Expr]:
        """The values of all its signals."""
        return [value for values in self.emit.values() for value in values]

    @property
    def trigger_reads(self) -> set[sympy.Basic]:
        formulas = self.urgent, self.condition, *(self.crossing or ()), *self.rank
        return sympy.Tuple(*formulas).free_symbols

    def rewrite_effects(self, change: Callable[[sympy.Basic], sympy.Basic]) -> None:
        """The formulas of its jump, its signals and its calls."""
        self.jump = {cell: change(value) for cell, value in self.jump.items()}
        self.emit = {output: tuple(map(change, values)) for output, values in self.emit.items()}
        self.calls = [call.mapped(change) for call in self.calls]

    def rewrite_readings(self, change: Callable[[sympy.Basic], sympy.Basic]) -> None:
        """All that it reads as written, at the moment when it is due."""
        self.rewrite_effects(change)
        self.condition = change(self.condition)
        self.actions = [action.mapped(change) for action in self.actions]

    def copy(self, **changes: Any) -> Rule:
        """A changed copy that shares nothing mutable."""
        own = {k: x.copy() for k, x in vars(self).items() if isinstance(x, list | dict | set)}
        changes = own | changes
        return replace(self, **changes)

    def internal(self, **fields: Any) -> Rule:
        """A rule that serves the same event, and takes its turn, but does not count as a firing."""
        return Rule(
            self.label, priority=self.priority, late=self.late, member=self.member, **fields
        )


SETTLING = math.inf
"""The priority of rules that keep a formula right. They go before all events, inner ones first."""
FIRST = 1e308
"""The priority of internal rules that go next."""


class Diffusion(NamedTuple):
    """The Itô equation of a state, for when `active` holds."""

    active: Boolean
    drift: sympy.Expr
    sigmas: dict[tuple[int, str], sympy.Expr]
    """By member and name of the source."""


class Scan(NamedTuple):
    """Over the entries of a queue that fit `where`: a sum, or the row with the least `values`."""

    queue: int
    width: int
    is_sum: bool
    where: Boolean
    values: tuple[sympy.Expr, ...]
    arguments: tuple[sympy.Expr, ...]
    """What those read besides the entry. The first is the length of the queue."""


class Script(NamedTuple):
    """A `do=`, with the cells by which it tells the loop what it did."""

    function: Callable[..., object] | None
    member: int
    signal: tuple[str, ...]
    """The fields of the signal that it gets."""
    outputs: dict[str, tuple[int, tuple[str, ...]]]
    sending: ModelSymbol
    """The output to emit on next, or -1."""
    values: list[ModelSymbol]
    entered: ModelSymbol
    """1 if it named a mode to go to."""


@dataclass
class Form:
    """An aggregate, lowered. The passes add to it."""

    parameters: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    states: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """With their initial values. Those whose role is "internal" are not recorded."""
    data: set[ModelSymbol] = field(default_factory=set)
    """The parameters that `datum` has made."""
    recorded: set[ModelSymbol] = field(default_factory=set)
    """Cells that definitions read, and that are therefore recorded even if internal."""
    rates: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    flowing: dict[ModelSymbol, Boolean] = field(default_factory=dict)
    """When each state with a rate counts as flowing."""
    selectors: dict[ModelSymbol, tuple[int, ...]] = field(default_factory=dict)
    """States that choose between formulas, as a mode does, with their values."""
    rules: list[Rule] = field(default_factory=list)
    ballot: list[ModelSymbol] = field(default_factory=list)
    """Where rules with a `rank` vie: cells for the best rule so far, and for its rank."""
    start: list[Action] = field(default_factory=list)
    events: list[str] = field(default_factory=list)
    streams: dict[tuple[int, str], int] = field(default_factory=dict)
    """The number of each, by the member that it belongs to and its name there."""
    upkeep: list[Action] = field(default_factory=list)
    """Each follows the start, and every jump that changes something that it reads."""
    joint_jumps: list[tuple[set[ModelSymbol], dict[ModelSymbol, sympy.Expr]]] = field(
        default_factory=list
    )
    """Assignments that join every jump which changes one of some cells."""
    arrivals: dict[sympy.Expr, list[Action]] = field(default_factory=dict)
    """By a guard's residual, what is done as the flow reaches it, before anything else changes."""
    tallies: dict[int, dict[ModelSymbol, sympy.Expr]] = field(default_factory=dict)
    """Assignments that go with every signal on an output."""
    reports: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """Cells that only results read. They are worked out whenever the run is observed."""
    noise: dict[ModelSymbol, Diffusion] = field(default_factory=dict)
    lags: list[LagSpec] = field(default_factory=list)
    scripts: list[Script] = field(default_factory=list)
    scans: dict[Scan, int] = field(default_factory=dict)
    constants: list[float] = field(default_factory=list)
    clocks: list[str] = field(default_factory=list)
    """The events of `at` and `every`."""
    companions: dict[ModelSymbol, list[ModelSymbol]] = field(default_factory=dict)
    """For a cell, its derivatives."""
    timer_shifts: dict[Rule, list[ModelSymbol]] = field(default_factory=dict)
    """For a rule, the derivatives of the time at which its timer is due."""
    meanings: dict[ModelSymbol, sympy.Expr] = field(default_factory=dict)
    """For messages: the formula that an internal cell stands for, ..."""
    purposes: dict[ModelSymbol, tuple[str, int]] = field(default_factory=dict)
    """... or what its rate is to the user, and in which member."""
    thresholds: dict[ModelSymbol, ModelSymbol] = field(default_factory=dict)
    """Of hazards that flow. A fork draws each anew, and moves the second cell by as much."""
    zeno_timers: list[int] = field(default_factory=list)
    """The engine makes these due to fire `on_zeno`."""
    n_timers: int = 0
    n_queues: int = 0
    n_inputs: int = 0
    n_outputs: int = 0
    width: int = 1
    """The most values in a signal or in an entry of a queue."""
    owner: Owner = field(default_factory=lambda: Owner.new(""))

    def cell(
        self, initial: sympy.Expr | float = 0, role: Role = "internal", **assumptions: bool
    ) -> ModelSymbol:
        """A new state, which no path names."""
        symbol = ModelSymbol(f"cell {len(self.states):05}", self.owner, role, **assumptions)
        self.states[symbol] = sympy.S(initial)
        return symbol

    def datum(self, number: sympy.Expr) -> ModelSymbol:
        """A number as a hidden parameter, so that kinds which differ only in it share code."""
        symbol = ModelSymbol(f"datum {len(self.parameters):05}", self.owner, "parameter")
        self.parameters[symbol] = number
        self.data.add(symbol)
        return symbol

    def flow(self, cell: ModelSymbol, rate: sympy.Expr, when: Boolean = sympy.true) -> None:
        self.rates[cell], self.flowing[cell] = rate, when

    def timer(self) -> int:
        self.n_timers += 1
        return self.n_timers - 1

    def moves(self, formula: sympy.Basic) -> bool:
        """Whether `formula` can change between jumps."""
        return any(
            symbol in self.rates or getattr(symbol, "role", "") == "time"
            for symbol in symbols_in(formula)
        )

    def moving_in(self, formula: sympy.Basic) -> set[ModelSymbol]:
        return {symbol for symbol in formula.free_symbols if self.moves(symbol)}

    def is_affine(self, formula: sympy.Expr) -> bool:
        """In all that moves."""
        return not any(self.moves(formula.diff(symbol)) for symbol in self.moving_in(formula))

    def split(self, condition: Boolean) -> tuple[Boolean, Boolean]:
        """The part of a conjunction that only jumps can change, and the rest."""
        moving, steady = sympy.sift(sympy.And.make_args(condition), self.moves, binary=True)
        return sympy.And(*steady), sympy.And(*moving)

    def derivative(self, expr: sympy.Expr) -> sympy.Expr:
        """In time, along the flow."""
        rates = {x: self.rates.get(x, sympy.S.One) for x in self.moving_in(expr)}
        return sympy.Add(*(expr.diff(x) * off_poles(rate) for x, rate in rates.items()))

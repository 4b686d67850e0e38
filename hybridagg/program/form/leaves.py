"""The values that the engine keeps or works out, as parts of SymPy's formulas.

A cell is a `ModelSymbol`, and all else that a lowered formula can read is a `Leaf`. Its arguments
are what it reads in turn, so `free_symbols` and `atoms` see through it.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import sympy

from ..algebra import graph
from ..algebra.graph import WORLD, Value, integer, invoke, read
from ..algebra.places import Store
from ..algebra.rounding import magnitude
from ..algebra.step_rule import least

Translate = Callable[[sympy.Basic], Value]


class Leaf(sympy.Expr):
    is_extended_real = True
    is_commutative = True
    is_number = False
    store: ClassVar[Store | None] = None
    """The list of the loop that holds it, at `number`, ..."""
    routine: ClassVar[str]
    """... or else the function of the loop that gives it, unless `value` says otherwise."""
    records: ClassVar[tuple[Value, ...]] = ()
    """What that function takes before the arguments. With the world, it can end the run."""

    def __new__(cls, *args: object) -> Leaf:
        return super().__new__(cls, *map(sympy.S, args))

    @property
    def number(self) -> int:
        """Of the timer, field or stream, where that is its first argument."""
        return int(self.args[0])

    def value(self, translate: Translate) -> Value:
        """It as a value of the graph, which knows whether it can fail."""
        if self.store:
            return read(self.store, self.number)
        return invoke(self.routine, *self.records, *map(translate, self.args))


class Global(Leaf):
    """A number of the run that is no cell. Its argument is its place in `GLOBALS`."""

    def value(self, translate: Translate) -> Value:
        return GLOBALS[self.number]


GLOBALS = [graph.ELAPSED]
GLOBALS += [read("world", field=name) for name in ("now", "t0", "dt", "noise_tol", "warmup")]
GLOBALS += [read("world", field=name) for name in ("index", "until")]
ELAPSED, NOW, T0, DT, NOISE_TOL, WARMUP, SIGNAL_INDEX, UNTIL = map(Global, range(len(GLOBALS)))
"""`ELAPSED` is the aggregate's time since `T0`, and `NOW` that of the instant."""


class Signal(Leaf):
    """A value of the signal being delivered."""

    store = "signal"


class Outgoing(Leaf):
    """A value of the signal being emitted."""

    store = "outgoing"


class TimerDue(Leaf):
    """The elapsed time at which a timer is due."""

    store = "due"


class Residue(Leaf):
    """What the simple fraction that its argument stands for exceeds that by."""

    routine = "residue"


class DueAfter(Leaf):
    """The elapsed time at which a delay that begins now will end."""

    routine, records = "due_after", (WORLD, graph.AGGREGATE)


class Listed(Leaf):
    """The entry of `Form.constants` at its argument."""

    routine, records = "listed", (read("constants"),)


class FirstAhead(Leaf):
    """The place of the first time within the run, in `Form.constants` from its argument on."""

    def value(self, translate: Translate) -> Value:
        return invoke("first_ahead", WORLD, read("constants"), integer(self.number))


class QueueSlot(NamedTuple):
    """What the engine must be told of a queue."""

    number: int
    width: int
    keyed: bool

    def values(self) -> tuple[Value, ...]:
        return read("queue", self.number), integer(self.width), self.keyed


class Front(Leaf):
    """A field of a queue's first entry, or NaN. Its arguments are a `QueueSlot` and the field."""

    def value(self, translate: Translate) -> Value:
        number, width, keyed, field = map(int, self.args)
        return invoke("peek", *QueueSlot(number, width, bool(keyed)).values(), integer(field))


class Stored(Leaf):
    """Of a queue that is searched: a column of a row, or NaN if the row is -1."""

    def value(self, translate: Translate) -> Value:
        column, row = integer(self.args[1]), translate(self.args[2])
        return invoke("stored", read("queue", self.number), column, row)


class Column(Leaf):
    """A value of the entry that a scan is looking at."""

    store = "column"


class Scanned(Leaf):
    """The result of one of `Form.scans`, given the values of its `arguments`."""

    def value(self, translate: Translate) -> Value:
        values = map(translate, self.args[1:])
        return invoke(f"scan_{self.number}", WORLD, graph.AGGREGATE, *values)


class Tallied(Leaf):
    """0, after adding to a measure's table, given that, a statistic, class, value and weight."""

    routine, n_tables = "tally", 1

    def value(self, translate: Translate) -> Value:
        tables = [read("queue", self.number + k) for k in range(self.n_tables)]
        stat, values = integer(self.args[1]), map(translate, self.args[2:])
        return invoke(self.routine, WORLD, *tables, stat, *values)


class Summary(Tallied):
    """The value of such a measure. It leaves that of each class in the next table."""

    routine, n_tables = "summarise", 2


class Present(Leaf):
    """Its argument, which mirrors a `Front`. It fails if the queue is empty."""

    def value(self, translate: Translate) -> Value:
        return graph.check("present_entry", WORLD, translate(self.args[0]))


class Word(Leaf):
    """Random bits, given a stream and a site. They change when the stream turns."""

    def value(self, translate: Translate) -> Value:
        digest = hashlib.blake2b(str(self.args[1]).encode(), digest_size=8).hexdigest()
        return invoke("bits", read("stream", self.number), integer(int(digest, 16) | 1 << 63))


LAWS = (
    *("exponential", "uniform", "normal", "lognormal", "gamma", "weibull", "triangular"),
    *("bernoulli", "poisson", "lottery"),
)


class Sample(Leaf):
    """A draw, given the place of its law in `LAWS`, a `Word` and the law's parameters."""

    def value(self, translate: Translate) -> Value:
        return invoke(LAWS[self.number], WORLD, *map(translate, self.args[1:]))


class Fraction(Leaf):
    """A uniform draw from a `Word`."""

    routine = "fraction"


class Side(sympy.Function):
    """The remembered side of the guard of a residual: -1, 1, or 0 at rest on its boundary."""

    is_real = True

    @classmethod
    def eval(cls, residual: sympy.Expr) -> sympy.Expr | None:
        return sympy.sign(residual) if residual.is_number and residual.is_extended_real else None


class GuardOf(sympy.Function):
    """The engine's record of the guard of a residual, as an argument of a leaf or an action."""


class OnBoundary(Leaf):
    """1 while a `GuardOf` is on its boundary."""

    field = "on_boundary"

    def value(self, translate: Translate) -> Value:
        return read("guard", translate(self.args[0]).detail.number, self.field)


class Came(OnBoundary):
    """The side from which a jump or a touch has just brought a `GuardOf` to its boundary."""

    field = "came"


class Grazed(OnBoundary):
    """Positive if a touch has just brought a `GuardOf` to its boundary."""

    field = "slack"


class Leapt(Leaf):
    """The side to which a jump has taken a `GuardOf`, given its residual too, or else a default."""

    def value(self, translate: Translate) -> Value:
        guard, residual, default = map(translate, self.args)
        return invoke("leapt", guard, residual, magnitude(residual), default)


class NextLevel(Leaf):
    """The least of its other arguments that exceeds the first, or else a huge number."""

    def value(self, translate: Translate) -> Value:
        start, *levels = map(translate, self.args)
        above = [graph.select(graph.compare(start, "<", each), each, 1e100) for each in levels]
        return least(above)


class Located(Leaf):
    """Whether a `GuardOf` is on its boundary. A touch fails if the given derivative is not 0."""

    routine, records = "located", (WORLD,)


class Either(Leaf):
    """Its second argument if its first holds, and otherwise its third.

    Unlike `Piecewise`, it leaves the formulas inside its condition as they are.
    """

    def value(self, translate: Translate) -> Value:
        return graph.select(*map(translate, self.args))

"""Plain Python in formulas: functions, and tables of data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ..errors import ModelError
from .held import Call, Held
from .numbers import Formula, as_expression, as_finite, as_floats


def function(f: Callable[..., float]) -> Callable[..., sympy.Expr]:
    """Make a pure numeric function usable in any formula. It also works as a decorator.

    Solvers can only sample it, so a jump or a pulse is sharper as a formula or a `table`.

    >>> import hybridagg as ha, math
    >>> body = ha.Aggregate("body")
    >>> x = body.state("x", 0)
    >>> body.flow({x: ha.function(math.cos)(ha.t)})
    >>> round(ha.simulate(body, until=math.pi / 2).final["x"], 8)
    1.0
    """
    if not callable(f):
        raise ModelError(f"function takes a Python function, not {f!r}.")
    held = Held(getattr(f, "__name__", "f").strip("<>"), f)

    def call(*args: Formula) -> sympy.Expr:
        if not args:
            raise ModelError(f"{held}() has no arguments, so it is a constant. Use its value.")
        return Call(held, *(as_expression(arg, f"an argument of {held}") for arg in args))

    return call


class Table:
    """Data, interpolated. `table` makes one."""

    def __init__(
        self,
        xs: NDArray[np.float64],
        ys: NDArray[np.float64],
        kind: str,
        period: float | None = None,
    ) -> None:
        self.xs, self.ys, self.kind, self.period = xs, ys, kind, period

    def phase(self, x: sympy.Expr) -> sympy.Expr:
        """Where to look for the value at `x`."""
        if self.period is None:
            return x
        first = sympy.Rational(str(self.xs[0]))
        return first + sympy.Mod(x - first, self.period, evaluate=x.is_number)

    def __call__(self, x: float) -> float:
        if self.kind == "linear":
            return float(np.interp(x, self.xs, self.ys))
        return float(self.ys[max(int(self.xs.searchsorted(x, "right")) - 1, 0)])


def table(
    xs: ArrayLike,
    ys: ArrayLike,
    kind: Literal["linear", "step"] = "linear",
    period: float | None = None,
) -> Callable[[Formula], sympy.Expr]:
    """A function that interpolates data, and beyond it holds the end values or has a `period`.

    A "step" table takes each value from its knot on. No solver steps across a knot. The rows may
    come in any order, and empty ones are left out.

    >>> import hybridagg as ha
    >>> tank = ha.Aggregate("tank")
    >>> tank.flow({tank.state("level", 0): ha.table([0, 1, 2], [0, 2, 0])(ha.t)})
    >>> ha.simulate(tank, until=5).final["level"]
    2.0
    """
    if kind not in ("linear", "step"):
        raise ModelError(f"the kind of a table is 'linear' or 'step', not {kind!r}.")
    columns = as_floats(xs, "the xs of a table"), as_floats(ys, "the ys of a table")
    if columns[0].ndim != 1 or columns[0].shape != columns[1].shape:
        raise ModelError("a table needs two lists of numbers, of one length.")
    rows = np.column_stack(columns)
    if np.isnan(rows).all():
        raise ModelError("a table needs two lists of numbers, with at least one row.")
    for row in np.flatnonzero(~np.isfinite(rows).all(axis=1) & ~np.isnan(rows).all(axis=1)):
        raise ModelError(f"row {row} of the table is {rows[row].tolist()}. Fill it in or drop it.")
    knots, values = np.unique(rows[~np.isnan(rows[:, 0])], axis=0).T.copy()
    for knot in knots[1:][np.diff(knots) == 0]:
        raise ModelError(f"the table has two values at x={knot:g}. For jumps, use kind='step'.")
    if period is not None:
        start, length = float(knots[0]), as_finite(period, "the period of a table")
        if length <= 0 or knots[-1] > start + length:
            raise ModelError(f"the table spans {knots[-1] - start:g}, more than period={period}.")
        if kind == "step":
            knots, values = knots[knots < start + length], values[knots < start + length]
        elif knots[-1] < start + length:
            knots, values = np.append(knots, start + length), np.append(values, values[0])
    held = Held("table", Table(knots, values, kind, period))
    return lambda x: Call(held, held.value.phase(as_expression(x, "the argument of a table")))

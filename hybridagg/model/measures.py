"""What a measure keeps, and of what."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

import sympy

from ..errors import ModelError, unknown
from .contacts import PLAIN, Output, OutputField
from .numbers import Formula, as_within
from .scopes import Scope
from .sympy_internals import Boolean

Named = Literal["mean", "sum", "rate", "variance", "min", "max"]


class Quantile(NamedTuple):
    p: float

    def __str__(self) -> str:
        return f"quantile {self.p:g}"


Statistic = Named | Quantile


def quantile(p: float) -> Quantile:
    """A statistic for `measure`: the least value that a share `p` of all do not exceed, within 1%.

    >>> import hybridagg as ha
    >>> clock = ha.Aggregate("clock")
    >>> tick = clock.output("tick")
    >>> clock.every(1, emit={tick: ha.t})
    >>> clock.measure("late", tick, ha.quantile(0.9))
    >>> ha.simulate(clock, until=20).measures["late"]
    18.0
    """
    return Quantile(as_within(p, "the p of a quantile", 0, 1))


class Measure(NamedTuple):
    """It is over the signals of `output`, or with None over time."""

    what: sympy.Expr | Boolean
    stat: Statistic
    output: Output | None
    by: sympy.Expr | None
    weight: sympy.Expr

    @property
    def is_whole(self) -> bool:
        """Whether it has no classes, weight or quantile."""
        return self.by is None and self.weight is sympy.S.One and isinstance(self.stat, str)

    @property
    def is_plain(self) -> bool:
        """Whether it is whole, and of one field or over time. The analysis gives only those."""
        return self.is_whole and (self.output is None or isinstance(self.what, OutputField))


def checked_measure(
    scope: Scope, label: str, what: Formula, stat: Statistic, by: Formula, weight: Formula
) -> Measure:
    if not isinstance(stat, Quantile) and stat not in get_args(Named):
        raise unknown("statistic", stat, [*get_args(Named), "ha.quantile(p)"], "measure")
    scope = replace(scope, sent=True)
    if isinstance(what, Output):
        if not what.fields.plain and stat != "rate":
            raise ModelError(f"{label} needs one field of {what.name!r}: write output['field'].")
        what = OutputField(what, PLAIN) if what.value is None else what.value
    is_number = isinstance(what, sympy.Expr | numbers.Real | str) and not isinstance(what, bool)
    what = scope.expression(what, label) if is_number else scope.condition(what, label)
    by = None if by is None else scope.expression(by, f"by= of {label}")
    weight = scope.expression(weight, f"the weight of {label}")
    outputs = {
        field.output
        for field in sympy.Tuple(what, weight, 0 if by is None else by).atoms(OutputField)
    }
    if len(outputs) > 1:
        raise ModelError(f"{label} reads several outputs, which do not send together. Use one.")
    if stat == "rate" and weight is not sympy.S.One and not outputs:
        raise ModelError(f"{label} is a rate of change, and takes no weight.")
    return Measure(what, stat, next(iter(outputs), None), by, weight)

"""`flow`: the solution of U, from the initial state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy

from ...errors import ModelError, unknown
from ...model.aggregate import Aggregate
from ...model.symbols import t
from ...model.values import by_path
from ..deadline import DEFAULT, within
from ..latex import latex_table
from ..system import System
from .exponentials import S, as_formula, as_terms
from .members import ExactInstance
from .motion import LocalMotion
from .segments import Segment, along
from .values import ZERO, Ledger, State


class Flow(dict[str, sympy.Expr]):
    """Each state and definition as a function of `ha.t`, by path.

    `conditions` lists what the formulas need of the parameters, and of `ha.t` if they end.
    """

    conditions: list[sympy.Basic]

    def _repr_latex_(self) -> str:
        return latex_table(self.items(), self.conditions)


def flow(
    aggregate: Aggregate,
    mode: str | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> Flow:
    """Solve the flow U of one mode, by default the initial one, from the initial state at t = 0.

    Events are left out. The values of the parameters only choose the case, such as an overdamped
    or an underdamped one. A flow without a known closed form raises `NotSolvable`.

    >>> import hybridagg as ha
    >>> body = ha.Aggregate("body")
    >>> k, x = body.parameter("k", 0.5), body.state("x", 3)
    >>> body.flow({x: -k * x})
    >>> ha.analytic.flow(body)
    {'x': 3*exp(-k*t)}
    """
    if not isinstance(aggregate, Aggregate):
        raise ModelError(f"flow takes an aggregate, not {aggregate!r}. For a scheme, use path.")
    if mode is not None and mode not in aggregate.mode_names:
        raise unknown("mode", mode, aggregate.mode_names, repr(aggregate.name))
    with within(deadline, f"the flow of {aggregate.name!r}"):
        system = System(
            aggregate,
            parameters,
            {**by_path(initial, "initial"), **({"mode": mode} if mode else {})},
        )
        member, ledger = ExactInstance(system.instances[0], fused=False), Ledger(system.values)
        state = member.initial_state(ledger, {}) | {t: ZERO}
        number = int(state[aggregate.mode].number) if aggregate.mode_names else 0
        motion = LocalMotion(member.rates(number), state, ledger)
        segment = Segment(motion, {})
        segment.find_length(None)
        result = Flow()
        for path, expr in member.shown.items():
            if expr.free_symbols <= state.keys() and path not in aggregate.queues:
                result[path] = in_time(along(expr, segment.solution), state, ledger)
        end = [] if segment.length is None else [t < ledger.shown(segment.length)]
        result.conditions = ledger.relations(ledger.facts()) + end
        return result


def in_time(expr: sympy.Expr, state: State, ledger: Ledger) -> sympy.Expr:
    """A formula in the elapsed time and the state at its start, as one in `t`."""
    known = {x: ledger.shown(state[x]) for x in expr.free_symbols - {S}}
    expr = expr.xreplace(known)
    terms = as_terms(expr) if not expr.is_Pow else None
    expr = ledger.tidy(expr) if terms is None else as_formula(terms, ledger.tidy)
    return expr.xreplace({S: t - ledger.shown(state[t])})

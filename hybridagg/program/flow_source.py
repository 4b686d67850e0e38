"""The generated functions for an aggregate's flow U: its series, and what SciPy's solvers call."""

from __future__ import annotations

import math
from typing import Any

from ..errors import ModelError
from .cells import TIME, Cells, Regime
from .conditions import Conditions
from .graph import Node, Value, code, ratio, select, total, walk
from .series import EXACT, ORDER, SOLVER, TAYLOR, Expansion, magnitude
from .translate import can_fail
from .writer import Writer

_NAMES = {EXACT: "EXACT", TAYLOR: "TAYLOR", SOLVER: "SOLVER"}


class Flow:
    """One regime, with the method that it gets."""

    def __init__(
        self, cells: Cells, conditions: Conditions, regime: Regime, method: Any, compiled: bool
    ) -> None:
        self.regime = regime
        translate = cells.translator(regime.known, eager=True)
        self.rates = regime.rates(cells, translate)
        self.residuals, self.watched = [], []
        for guard in conditions.guards.values():
            always = conditions.is_watched(cells, guard) is True
            self.watched.append(always or guard.field("watched"))
            alive = not can_fail(translate(guard.residual)) or self.watched[-1]
            self.residuals.append(translate(guard.residual, alive))
        self.values = [*list(self.rates)[:-1], *self.residuals]
        expansion = Expansion(self.rates)
        self.degree = max(map(expansion.degree, self.values), default=0)
        formulas = [*self.rates.values(), *self.residuals]
        rough = next(iter(expansion.rough_nodes(formulas)), None)
        rough = rough or next((node for node in walk(formulas) if node.op == "python"), None)
        self.degree = self.degree if rough is None else math.inf
        own_flow = any(
            state.role != "internal" and self.rates[cells.leaves[state]] != 0.0
            for state in cells.form.rates
        )
        if self.degree <= ORDER and (method in ("auto", "taylor") or not own_flow):
            self.method = EXACT
        elif method == "taylor" and rough is not None:
            what = "a function of Python or SciPy" if rough.op == "python" else repr(rough.op)
            raise ModelError(
                f"method='taylor' cannot expand {what}. It takes arithmetic, powers, exp, log, "
                "and the trigonometric and hyperbolic functions and their inverses. "
                "Use method='auto'."
            )
        elif rough is None and (method == "taylor" or (method == "auto" and compiled)):
            self.method, self.degree = TAYLOR, ORDER
        else:
            self.method, self.degree = SOLVER, ORDER


def write_series(out: Writer, flows: list[Flow], terms: int) -> None:
    """`expand`, and a function without branches for each series."""
    calls = []
    for number, flow in enumerate(flows):
        if flow.method == SOLVER or not flow.values:
            calls.append((flow.regime.condition, (f"return {_NAMES[flow.method]}",)))
            continue
        _write_kernel(out, number, flow, terms)
        time = "t" if out.reads_time() else "0.0"
        check = f"sound(series_{number}(world, a, {time}), {_NAMES[flow.method]})"
        calls.append((flow.regime.condition, (f"a.degree = {int(flow.degree)}", f"return {check}")))
    with out.routine("expand(world, a, _)", "U: the polynomials of the next segment."):
        for lines in out.cases(calls):
            for line in lines:
                out.line(line)


def _write_kernel(out: Writer, number: int, flow: Flow, terms: int) -> None:
    unit = code("a.unit") if flow.method == TAYLOR else 1.0
    rows = Expansion(flow.rates, unit).series(flow.values, int(flow.degree))
    n_states = len(flow.rates) - 1
    targets = {f"g{k}.scale": magnitude(residual) for k, residual in enumerate(flow.residuals)}
    for i, row in enumerate(rows):
        name, first = ("states", i * terms) if i < n_states else ("guards", (i - n_states) * terms)
        targets |= {f"{name}[{first + k}]": term for k, term in enumerate(row)}
    newest = [next((x for x in reversed(row) if isinstance(x, Node)), 0.0) for row in rows]
    for k, watched in enumerate(flow.watched):
        newest[n_states + k] = select(watched, newest[n_states + k], 0.0)
    summary = "Writes the series, and returns a number that is finite if they are."
    with out.routine(f"series_{number}(world, a, t)", summary, straight=True):
        out.line("states, guards = a.series, world.curves")
        *texts, check = out.texts([*targets.values(), total(list(dict.fromkeys(newest)))])
        for target, text in zip(targets, texts, strict=True):
            out.line(f"{target} = {text}")
        out.line(f"return {check}")


def solver_source(cells: Cells, conditions: Conditions, regimes: list[Regime]) -> str:
    """Plain Python for SciPy. Each function takes the time and a list of all the cells."""
    out = Writer()
    with out.function("regime(z)", "The number of the flow that holds."):
        for number in out.cases([(regime.condition, n) for n, regime in enumerate(regimes)]):
            out.line(f"return {number}")
    for number, regime in enumerate(regimes):
        translate = cells.translator(regime.known)
        rates = [rate for leaf, rate in regime.rates(cells, translate).items() if leaf is not TIME]
        residuals = [
            select(code(f"watched[{guard.number}]"), translate(guard.residual), 0.0)
            for guard in conditions.guards.values()
        ]
        _write_list(out, f"rates_{number}(t, z)", "U.", rates)
        _write_list(out, f"rate_sizes_{number}(t, z)", "Their terms' sizes.", _sizes(rates))
        _write_list(out, f"residuals_{number}(t, z, watched)", "The guards.", residuals)
        _write_list(
            out, f"residual_sizes_{number}(t, z, watched)", "Their terms' sizes.", _sizes(residuals)
        )
    return out.source()


def _sizes(values: list[Value]) -> list[Value]:
    known: dict[Node, Value] = {}
    return [magnitude(value, known) for value in values]


def _write_list(out: Writer, signature: str, summary: str, values: list[Value]) -> None:
    with out.function(signature, summary):
        out.line(f"return [{', '.join(out.texts(values))}]")


def jacobian_source(cells: Cells, regime: Regime) -> str:
    """`jacobian(t, z)` gives the entries that can be non-zero, which are at `ROWS`, `COLUMNS`."""
    rates = regime.rates(cells, cells.translator(regime.known))
    columns = {leaf: j for j, leaf in enumerate(rates) if leaf is not TIME}
    by_column = {leaf: Expansion({leaf: 1.0}, divide=ratio) for leaf in columns}
    entries = {
        (i, columns[leaf]): by_column[leaf].term(rate, 1)
        for i, rate in enumerate(rates.values())
        for leaf in walk([rate])
        if leaf in columns
    }
    out = Writer()
    out.line(f"ROWS = {[i for i, _ in entries]}")
    out.line(f"COLUMNS = {[j for _, j in entries]}")
    _write_list(out, "jacobian(t, z)", "The derivatives of U.", list(entries.values()))
    return out.source()

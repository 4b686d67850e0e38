"""The generated functions that SciPy's solvers call, of the time and a list of the cells."""

from __future__ import annotations

from ..algebra.graph import Value, select
from ..algebra.pulses import ROOT
from ..algebra.rounding import Magnitudes
from ..algebra.series import Expansion
from ..form.cells import Cells
from ..form.conditions import Conditions
from ..form.flows import RegimeFlow
from .writer import Writer

MOST_SLOPES = 10_000
"""Of guards by states. With more, the guards are sampled as curved ones are."""


def regime_source(flows: list[RegimeFlow]) -> str:
    out = Writer()
    with out.function("regime(z)", "The number of the flow that holds."):
        for number in out.cases([(flow.regime.condition, n) for n, flow in enumerate(flows)]):
            out.line(f"return {number}")
    return out.source()


def rates_of(cells: Cells, flow: RegimeFlow) -> list[Value]:
    """Unlike `RegimeFlow.rates`, they evaluate no branch that is not taken."""
    return list(flow.regime.rates(cells, cells.translator(flow.regime.known)).values())[:-1]


def stored_source(values: list[Value]) -> str:
    out = Writer()
    with out.function("store(t, z, values)", "For machine code, which returns no list."):
        for k, text in enumerate(out.texts(values)):
            out.line(f"values[{k}] = {text}")
    return out.source()


def solver_source(cells: Cells, conditions: Conditions, flow: RegimeFlow) -> str:
    translate, rates = cells.translator(flow.regime.known), rates_of(cells, flow)
    guards = conditions.guards.values()
    pulses = [pulse for pulse in flow.pulses if pulse.sort != ROOT]
    curves = [select(guard.field("watched"), translate(guard.residual), 0.0) for guard in guards]
    curves += [pulse.value for pulse in pulses]
    names = "".join(f", g{guard.number}" for guard in guards)
    out = Writer()
    out.line(f"PULSES = {[pulse.sort for pulse in pulses]}")
    rates = rates or [0.0]  # a solver needs a state, so one that stands still is made up
    _write_list(out, "rates(t, z)", "U.", rates)
    _write_list(out, "rate_sizes(t, z)", "The sizes of its terms.", sizes_of(rates))
    _write_list(out, f"curves(t, z{names})", "The guards, and then the pulses.", curves)
    _write_list(out, f"curve_sizes(t, z{names})", "The sizes of their terms.", sizes_of(curves))
    is_small = len(flow.states) * len(curves) <= MOST_SLOPES
    if flow.states and is_small and not pulses and all(map(flow.is_affine, curves)):
        *by_state, by_time = (Expansion({leaf: 1.0}) for leaf in flow.rates)
        _write_list(
            out,
            f"curve_lines(t, z{names})",
            "The guards, their sizes, and their slopes by time and by each state.",
            curves,
            sizes_of(curves),
            [by_time.term(curve, 1) for curve in curves],
            [by.term(curve, 1) for curve in curves for by in by_state],
        )
    return out.source()


def jacobian_source(flow: RegimeFlow) -> str:
    entries = flow.jacobian()
    out = Writer()
    out.line(f"ROWS = {[i for i, _ in entries]}")
    out.line(f"COLUMNS = {[j for _, j in entries]}")
    _write_list(out, "jacobian(t, z)", "The entries at ROWS and COLUMNS.", list(entries.values()))
    return out.source()


def sizes_of(values: list[Value]) -> list[Value]:
    return [*map(Magnitudes(), values)]


def _write_list(out: Writer, signature: str, summary: str, *lists: list[Value]) -> None:
    with out.function(signature, summary):
        texts = iter(out.texts([value for values in lists for value in values]))
        displays = [f"[{', '.join(next(texts) for _ in values)}]" for values in lists]
        out.line(f"return {', '.join(displays)}")

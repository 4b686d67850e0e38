"""The generated functions that give an aggregate's flow as series, for the loop."""

from __future__ import annotations

from collections.abc import Iterable

from ...conventions import EXACT, ORDER, SOLVER, STAGES, TAYLOR
from ..algebra import step_rule
from ..algebra.bundles import BundledExpansion
from ..algebra.graph import AGGREGATE, WORLD, Node, Value, invoke, read, select, total, walk
from ..algebra.pulses import Pulse, find_pulses
from ..algebra.rounding import magnitude
from ..algebra.series import Expansion
from ..algebra.wide import may_overflow
from ..form.flows import RegimeFlow
from .tape import LONGEST_UNROLLED, Tape, write_looped
from .writer import Writer

UNIT, SPAN = read("aggregate", field="unit"), read("aggregate", field="span")
LONGEST_ALONG = 1500
"""Operations. Beside an implicit step, loops over more cost little, and compile at once."""
Targets = dict[Node, Value]
"""Values, by the place that each goes to."""


def write_series(out: Writer, flows: list[RegimeFlow], terms: int, tape: Tape) -> None:
    """`expand`, and a function without branches for each series. A long one goes on `tape`."""
    cases: list[tuple[Value, tuple[Value, int | None]]] = []
    for number, flow in enumerate(flows):
        verdict, degree = read("name", field="SOLVER" if flow.method == SOLVER else "EXACT"), None
        if flow.method == TAYLOR or (flow.method == EXACT and flow.states + flow.residuals):
            call, degree = _write_series(out, str(number), flow, terms, tape), flow.degree
            verdict = invoke("exact" if flow.method == EXACT else "stepped", AGGREGATE, call)
        cases.append((flow.regime.condition, (verdict, degree)))
    summary = "U: the polynomials of the next segment."
    with out.routine("expand(world, a, _)", summary), out.attempt("return OVERFLOW"):
        for verdict, degree in out.cases(cases):
            if degree is not None:
                out.line(f"a.degree = {degree}")
            out.statement("return {}", verdict)


def _write_series(out: Writer, name: str, flow: RegimeFlow, terms: int, tape: Tape) -> Node:
    """Returns the call of it."""
    unit = 1.0 if flow.method == EXACT else UNIT
    if flow.series_size <= LONGEST_UNROLLED:
        return _write_kernel(out, name, *_series(flow, Expansion(flow.rates, unit), terms))
    formulas = [*flow.residuals, *(pulse.value for pulse in flow.pulses)]
    expansion = BundledExpansion(flow.rates, unit, formulas)
    return _write_looped(out, tape, name, *_series(flow, expansion, terms))


def _write_looped(
    out: Writer, tape: Tape, name: str, summary: str, targets: Targets, result: Value
) -> Node:
    write_looped(out, f"looped_{name}", summary, tape, targets, result)
    return invoke(f"looped_{name}", WORLD, AGGREGATE, out.time())


def _write_kernel(out: Writer, name: str, summary: str, targets: Targets, result: Value) -> Node:
    """Returns the call of it."""
    with out.routine(f"series_{name}(world, a, t)", summary, straight=True):
        out.line("states, guards = a.series, world.curves")
        *texts, returned = out.texts([*targets.values(), result])
        for target, text in zip(targets, texts, strict=True):
            out.line(f"{out.spell(target.detail)} = {text}")
        out.line(f"return {returned}")
    return invoke(f"series_{name}", WORLD, AGGREGATE, out.time())


def _series(flow: RegimeFlow, expansion: Expansion, terms: int) -> tuple[str, Targets, Value]:
    rows = expansion.series(flow.states + flow.residuals, flow.degree)
    states, guards = rows[: len(flow.states)], rows[len(flow.states) :]
    targets = _rows(states, terms) | _guards(flow, guards, terms)
    check = _check([*states, *guards], [True] * len(states) + flow.watched)
    if may_overflow(flow.formulas):  # a constant term may have overflowed
        firsts = [row[:2] for row in states] + [row[:1] for row in guards]
        check += _check(firsts, [True] * len(states) + flow.watched)
    if flow.method == EXACT:
        return "Returns a number that is finite if the series are.", targets, check
    count = 2 if all(map(flow.is_affine, flow.rates.values())) else 4
    limits = [step_rule.by_last_terms(row, count=count) for row in states]
    limits += _limits(flow, expansion, guards, flow.pulses)
    if step_rule.may_have_long_gaps(flow.formulas, expansion):
        limits += map(step_rule.by_growth, states)
    return "Returns the step, in units.", targets, _step(limits, check)


def _rows(rows: list[list[Value]], terms: int) -> Targets:
    return {
        read("series", i * terms + k): term
        for i, row in enumerate(rows)
        for k, term in enumerate(row)
    }


def _guards(flow: RegimeFlow, rows: list[list[Value]], terms: int) -> Targets:
    targets: Targets = {}
    curves: dict[tuple[Value, ...], int] = {}
    for k, (residual, (level, *curve)) in enumerate(zip(flow.residuals, rows, strict=True)):
        first = curves.setdefault(tuple(curve), len(curves) * terms)
        fields = {"scale": magnitude(residual), "level": level, "curve": first}
        targets |= {read("guard", k, name): value for name, value in fields.items()}
        targets |= {read("curve", first + j): term for j, term in enumerate(curve, 1)}
    return targets


def _check(rows: list[list[Value]], used: list[Value]) -> Value:
    """A term that is not finite spoils the last one that is computed from it."""
    newest = [
        next((term for term in reversed(row) if isinstance(term, Node) or term != term), 0.0)
        for row in rows
    ]
    return total(list(dict.fromkeys(map(select, used, newest, [0.0] * len(rows)))))


def _limits(
    flow: RegimeFlow, expansion: Expansion, guards: list[list[Value]], pulses: list[Pulse]
) -> Iterable[Value]:
    """A guard is held to its own size, so a root is sharp even on top of a large state."""
    gaps = step_rule.may_have_long_gaps(flow.residuals, expansion)
    for residual, watched, row in zip(flow.residuals, flow.watched, guards, strict=True):
        count = 2 if flow.is_affine(residual) else 4
        own = [step_rule.by_last_terms(row, 2e-15 * magnitude(residual), count)]
        own += [step_rule.by_growth(row)] * gaps
        yield select(watched, step_rule.least(own), step_rule.LONGEST)
    for pulse in pulses:
        yield step_rule.by_pulse(pulse, expansion.series([pulse.value], ORDER)[0])


def _step(limits: list[Value], check: Value) -> Value:
    """NaN if `check` is not finite."""
    spoilt = Node("-", (check, check)) if isinstance(check, Node) else check - check
    return Node("exp2", (step_rule.least([*limits, step_rule.LONGEST]),)) + spoilt


def along_source(flows: list[RegimeFlow], terms: int, tape: Tape) -> str:
    """The guards along the polynomials that the implicit method gives the states."""
    out = Writer()
    cases: list[tuple[Value, Node]] = []
    for number, flow in enumerate(flows):
        read_by_guards = set(walk(flow.residuals))
        given = {
            state: [read("series", i * terms + k) for k in range(STAGES + 1)]
            for i, state in enumerate(flow.states)
            if state in read_by_guards
        }
        expansion = Expansion(flow.rates, UNIT, given=given)
        guards = expansion.series(flow.residuals, ORDER)
        pulses = find_pulses(zip(flow.residuals, flow.watched, strict=True), expansion)
        step = _step([*_limits(flow, expansion, guards, pulses)], _check(guards, flow.watched))
        targets = _guards(flow, guards, terms)
        is_long = len([*walk([*targets.values(), step])]) > LONGEST_ALONG
        kernel = str(number), "Returns how far they hold, in units.", targets, step
        call = _write_looped(out, tape, *kernel) if is_long else _write_kernel(out, *kernel)
        cases.append((flow.regime.condition, call))
    with out.routine("along(world, a, _)", "For the flow that holds."):
        with out.attempt("a.span = nan"):
            for call in out.cases(cases):
                out.do(call, SPAN)
        out.line("return 0")
    return out.source()

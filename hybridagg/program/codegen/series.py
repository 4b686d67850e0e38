"""The generated functions that give an aggregate's flow as series, for the loop."""

from __future__ import annotations

from collections.abc import Iterable

from ...conventions import EXACT, ORDER, SOLVER, STAGES
from ..algebra import step_rule
from ..algebra.bundles import BundledExpansion
from ..algebra.graph import Node, Value, code, select, total
from ..algebra.series import Expansion, magnitude
from ..form.flows import Flow
from .tape import LONGEST_UNROLLED, Tape, write_looped
from .writer import Writer


def write_series(out: Writer, flows: list[Flow], terms: int, tape: Tape | None) -> None:
    """`expand`, and a function without branches for each series. A long one goes on `tape`."""
    cases = []
    for number, flow in enumerate(flows):
        if flow.method == SOLVER:
            lines = ["return SOLVER"]
        elif flow.method == EXACT and not flow.states + flow.residuals:
            lines = ["return EXACT"]
        else:
            call = _write_series(out, str(number), flow, terms, tape)
            verdict = "exact" if flow.method == EXACT else "stepped"
            lines = [f"a.degree = {flow.degree}", f"return {verdict}(a, {call})"]
        cases.append((flow.regime.condition, tuple(lines)))
    _write_choice(out, "expand(world, a, _)", "U: the polynomials of the next segment.", cases)


def _write_choice(
    out: Writer, signature: str, summary: str, cases: list[tuple[Value, tuple[str, ...]]]
) -> None:
    with out.routine(signature, summary):
        for lines in out.cases(cases):
            for line in lines:
                out.line(line)


def _write_series(out: Writer, name: str, flow: Flow, terms: int, tape: Tape | None) -> str:
    """Returns the call of it."""
    unit = 1.0 if flow.method == EXACT else code("a.unit")
    if tape is None or flow.series_size <= LONGEST_UNROLLED:
        return _write_kernel(out, name, *_series(flow, Expansion(flow.rates, unit), terms))
    formulas = [*flow.residuals, *(pulse.value for pulse in flow.pulses)]
    summary, targets, result = _series(flow, BundledExpansion(flow.rates, unit, formulas), terms)
    write_looped(out, f"looped_{name}", summary, tape, targets, result)
    return f"looped_{name}(world, a, {'t' if out.reads_time() else '0.0'})"


def _write_kernel(
    out: Writer, name: str, summary: str, targets: dict[str, Value], result: Value
) -> str:
    """Returns the call of it."""
    with out.routine(f"series_{name}(world, a, t)", summary, straight=True):
        out.line("states, guards, work = a.series, world.curves, world.implicit")
        *texts, returned = out.texts([*targets.values(), result])
        for target, text in zip(targets, texts, strict=True):
            out.line(f"{target} = {text}")
        out.line(f"return {returned}")
    return f"series_{name}(world, a, {'t' if out.reads_time() else '0.0'})"


def _series(flow: Flow, expansion: Expansion, terms: int) -> tuple[str, dict[str, Value], Value]:
    rows = expansion.series(flow.states + flow.residuals, flow.degree)
    states, guards = rows[: len(flow.states)], rows[len(flow.states) :]
    targets = _rows("states", states, terms) | _guards(flow, guards, terms)
    check = _check([*states, *guards], [True] * len(states) + flow.watched)
    if flow.method == EXACT:
        return "Returns a number that is finite if the series are.", targets, check
    count = 2 if all(map(flow.is_affine, flow.rates.values())) else 4
    limits = [step_rule.by_last_terms(row, count=count) for row in states]
    limits += _limits(flow, expansion, guards)
    if step_rule.may_have_long_gaps(flow.formulas, expansion):
        limits += map(step_rule.by_growth, states)
    return "Returns the step, in units.", targets, _step(limits, check)


def _rows(name: str, rows: list[list[Value]], terms: int) -> dict[str, Value]:
    return {
        f"{name}[{i * terms + k}]": term for i, row in enumerate(rows) for k, term in enumerate(row)
    }


def _guards(flow: Flow, rows: list[list[Value]], terms: int) -> dict[str, Value]:
    targets: dict[str, Value] = {}
    curves: dict[tuple[Value, ...], int] = {}
    for k, (residual, (level, *curve)) in enumerate(zip(flow.residuals, rows, strict=True)):
        first = curves.setdefault(tuple(curve), len(curves) * terms)
        targets |= {f"g{k}.scale": magnitude(residual), f"g{k}.level": level, f"g{k}.curve": first}
        targets |= {f"guards[{first + j}]": term for j, term in enumerate(curve, 1)}
    return targets


def _check(rows: list[list[Value]], used: list[Value]) -> Value:
    """A term that is not finite spoils the last one that is computed from it."""
    newest = [
        next((term for term in reversed(row) if isinstance(term, Node) or term != term), 0.0)
        for row in rows
    ]
    return total(list(dict.fromkeys(map(select, used, newest, [0.0] * len(rows)))))


def _limits(flow: Flow, expansion: Expansion, guards: list[list[Value]]) -> Iterable[Value]:
    """A guard is held to its own size, so a root is sharp even on top of a large state."""
    gaps = step_rule.may_have_long_gaps(flow.residuals, expansion)
    for residual, watched, row in zip(flow.residuals, flow.watched, guards, strict=True):
        count = 2 if flow.is_affine(residual) else 4
        own = [step_rule.by_last_terms(row, 2e-15 * magnitude(residual), count)]
        own += [step_rule.by_growth(row)] * gaps
        yield select(watched, step_rule.least(own), step_rule.LONGEST)
    for pulse in flow.pulses:
        yield step_rule.by_pulse(pulse, expansion.series([pulse.value], ORDER)[0])


def _step(limits: list[Value], check: Value) -> Value:
    """NaN if `check` is not finite."""
    spoilt = Node("-", (check, check)) if isinstance(check, Node) else check - check
    return Node("exp2", (step_rule.least([*limits, step_rule.LONGEST]),)) + spoilt


def implicit_source(flows: list[Flow], terms: int) -> str:
    """What the implicit method calls. It is generated only once a flow has proved stiff."""
    out = Writer()
    routines: dict[str, list[tuple[Value, tuple[str, ...]]]] = {
        "rates": [],
        "jacobian": [],
        "along": [],
    }
    for number, flow in enumerate(flows):
        n, entries = len(flow.states), flow.jacobian()
        rates = [flow.rates[state] for state in flow.states]
        sizes = {f"work[{n + i}]": magnitude(rate) for i, rate in enumerate(rates)}
        matrix = {
            f"work[{2 * n + i * n + j}]": entries.get((i, j), 0.0)
            for i in range(n)
            for j in range(n)
        }
        given = {
            state: [code(f"states[{i * terms + k}]") for k in range(STAGES + 1)]
            for i, state in enumerate(flow.states)
        }
        expansion = Expansion(flow.rates, code("a.unit"), given=given)
        guards = expansion.series(flow.residuals, ORDER)
        step = _step(list(_limits(flow, expansion, guards)), _check(guards, flow.watched))
        kernels = {
            "rates": ("U.", {f"work[{i}]": rate for i, rate in enumerate(rates)}, 0.0),
            "jacobian": ("The sizes of its terms, and its derivatives.", sizes | matrix, 0.0),
            "along": (
                "The guards along the states' polynomials.",
                _guards(flow, guards, terms),
                step,
            ),
        }
        for name, kernel in kernels.items():
            call = _write_kernel(out, f"{name}_{number}", *kernel)
            lines = (f"a.span = {call}" if name == "along" else call, "return 0")
            routines[name].append((flow.regime.condition, lines))
    for name, cases in routines.items():
        _write_choice(out, f"{name}(world, a, _)", "For the flow that holds.", cases)
    return out.source()

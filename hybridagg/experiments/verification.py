"""`verify`: a simulation against the exact answer."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Unpack

import numpy as np
import sympy

from .. import analytic
from ..analytic.deadline import DEFAULT
from ..engine.settings import Options, Settings
from ..errors import ModelError, NotSolvable
from ..model.aggregate import Aggregate
from ..model.numbers import as_expression
from ..model.scheme import Scheme
from ..model.symbols import t
from ..program.program import program_for
from ..results.report import Check, Report
from ..results.run import Run
from ..simulation import check_until, run_with
from .statistical import Claim, judge

SAMPLES = 24


def verify(
    model: Aggregate | Scheme,
    until: float,
    against: Mapping[str, Any] | None = None,
    *,
    n: int | None = None,
    false_alarm: float = 0.01,
    deadline: float = DEFAULT,
    n_jobs: int | None = None,
    **options: Unpack[Options],
) -> Report:
    """Derive what can be known exactly of `model`, simulate it, and compare.

    A deterministic run may differ by 100·`rtol` of each quantity's size, and by a tenth of that
    more for each event of its aggregate. A random model is replicated, by default compiled, until
    its means are known to about 1%.

    Parameters
    ----------
    against
        Your own formulas instead, by path: for a state (or its mean) a function of `ha.t`, and
        for a measure its value.
    n
        The number of replications, if you would rather set it.
    false_alarm
        The chance that a correct random model fails anywhere in the report.
    deadline
        Seconds allowed for each analysis.

    The other keywords are those of `simulate`. With nothing to compare it raises `NotSolvable`.

    >>> import hybridagg as ha, sympy
    >>> sample = ha.Aggregate("sample")
    >>> x = sample.state("x", 1)
    >>> sample.flow({x: -x})
    >>> ha.verify(sample, until=5).passed
    True
    >>> ha.verify(sample, until=5, against={"x": sympy.exp(-1.0001 * ha.t)}).passed
    False
    """
    settings = Settings.of(options)
    until = check_until(until, settings.t0)
    if not 0 < false_alarm < 1:
        raise ModelError(f"false_alarm is a probability, such as 0.01, not {false_alarm!r}.")
    program = program_for(model, settings.method, settings.compiled)
    own = None if against is None else _own_claims(model, program.catalog, against, settings)
    if program.is_random:
        settings = Settings.of({"compiled": True, **options, "seed": settings.seed})
        claims = own or _derived_claims(model, program.catalog, settings, deadline)
        basis, checks = judge(
            model, until, claims, settings, n, false_alarm, n_jobs, "warmup" in options
        )
    else:
        settings = Settings.of({**options, "record": True})
        run = run_with(model, until, settings)
        checks = (
            _against_formulas(run, own, settings)
            if own
            else _against_path(model, until, run, settings, deadline)
        )
        basis = f"against {'your formulas' if own else 'the exact path'} at rtol={settings.rtol:g}"
    if not checks:
        raise NotSolvable(f"{model.name!r} has no state, event or measure to compare.")
    return Report(model.name, basis, checks)


def _own_claims(
    model: Aggregate | Scheme, catalog: Any, against: Mapping[str, Any], settings: Settings
) -> list[Claim]:
    if not against:
        raise NotSolvable("against is empty, so there is nothing to compare.")
    claims = []
    for pattern, given in against.items():
        formula, selections = (
            as_expression(given, f"the formula for {pattern!r}"),
            catalog.select(pattern, "result")[0],
        )

        def exact(time: float, formula: sympy.Expr = formula) -> float:
            return analytic.value(
                formula.xreplace({t: sympy.Float(time, 17)}), model, settings.parameters
            )

        sort = "measure" if selections[0].name in selections[0].sheet.measures else "mean"
        claims += [Claim(sort, path, exact) for path in catalog.labels(selections)[0]]
    return claims


def _derived_claims(
    model: Aggregate | Scheme, catalog: Any, settings: Settings, deadline: float
) -> list[Claim]:
    """The moments in time where they are known, since they need no warm-up, and the long run."""
    if settings.inputs is not None:
        raise NotSolvable(
            "a random model with inputs is not analysed. Give your own formulas, as against=."
        )
    claims: list[Claim] = []
    reasons = []
    for analysis in (analytic.transient, analytic.stationary):
        try:
            law: Any = analysis(
                model, parameters=settings.parameters, initial=settings.initial, deadline=deadline
            )
        except NotSolvable as reason:
            reasons.append(f"{analysis.__name__}: {reason}")
            continue
        if analysis is analytic.transient and settings.t0 != 0:
            continue

        def claim(sort: str, path: str, formula: Any, law: Any = law) -> Claim:
            return Claim(
                sort,
                path,
                lambda time: law.numeric(sympy.S(formula).xreplace({t: sympy.Float(time, 30)})),
            )

        prefix = "" if analysis is analytic.transient else "long-run "
        for given in [] if claims else law.paths:
            path = catalog.labels(catalog.select(given, "variable")[0])[0][0]
            try:
                claims.append(claim(prefix + "mean", path, law.mean(given)))
                claims.append(claim(prefix + "variance", path, law.variance(given)))
            except NotSolvable:
                continue
        claims += (
            [claim("measure", *each) for each in getattr(law, "measures", {}).items()]
            if prefix
            else []
        )
    if not claims:
        raise NotSolvable(
            f"nothing exact is known of {model.name!r} ({'; '.join(reasons)}) Give your own "
            "formulas, as against=."
        )
    return claims


def _allowance(run: Run, path: str, settings: Settings) -> float:
    """Relative to the size of what `path` names."""
    element = path.rpartition(".")[0]
    events = sum(count for name, count in run.counts.items() if name.rpartition(".")[0] == element)
    return 100 * settings.rtol * (1 + events / 10)


def _sample_times(run: Run) -> list[float]:
    """Spread over the run, but not so near to an event that its side is in doubt; and the end."""
    length = run.t_end - run.t0
    times = run.t0 + length * (np.arange(SAMPLES) + 0.618) / SAMPLES
    events = np.concatenate([[-np.inf], run.events["t"], [np.inf]])
    after = events.searchsorted(times)
    before, following = np.maximum(events[after - 1], run.t0), np.minimum(events[after], run.t_end)
    near = np.minimum(times - before, following - times) < 0.1 * (following - before)
    return [*np.where(near, (before + following) / 2, times).tolist(), run.t_end]


def _worst(
    label: str,
    exact: list[Any],
    simulated: list[Any],
    where: list[str],
    allowance: float,
    origin: float = 0.0,
) -> Check:
    if isinstance(exact[0], str):
        errors, bound = (
            np.array([float(a != b) for a, b in zip(exact, simulated, strict=True)]),
            0.0,
        )
    else:
        errors = abs(np.subtract(simulated, exact))
        bound = (
            allowance * abs(np.subtract(exact, origin)).max()
            + 4 * math.ulp(max(map(abs, exact)))
            + 1e-300
        )
    k = int(np.nan_to_num(errors, nan=np.inf).argmax()) if errors.any() else -1
    return Check(f"{label}{where[k]}", exact[k], simulated[k], float(errors[k]), float(bound))


def _state_check(
    run: Run, path: str, times: list[float], exact: list[Any], settings: Settings
) -> Check:
    simulated = run.at(times, paths=path)[path].tolist()
    return _worst(
        path,
        exact,
        simulated,
        [f" at t={time:.6g}" for time in times],
        _allowance(run, path, settings),
    )


def _measure_check(run: Run, path: str, exact: float, settings: Settings) -> Check:
    return _worst(path, [exact], [run.measures[path]], [""], _allowance(run, path, settings))


def _against_formulas(run: Run, claims: list[Claim], settings: Settings) -> list[Check]:
    times = _sample_times(run)
    return [
        _measure_check(run, path, exact(run.t_end), settings)
        if sort == "measure"
        else _state_check(run, path, times, [*map(exact, times)], settings)
        for sort, path, exact in claims
    ]


def _against_path(
    model: Aggregate | Scheme, until: float, run: Run, settings: Settings, deadline: float
) -> list[Check]:
    given: dict[str, Any] = {
        "parameters": settings.parameters,
        "initial": settings.initial,
        "t0": settings.t0,
    }
    inputs = {
        name: list(zip(rows["t"], rows["value"], strict=True))
        for name, rows in run.inputs.groupby("contact")
    }
    truth: Any = analytic.path(model, until, inputs or None, deadline=deadline, **given)

    def number(value: Any) -> Any:
        return value if isinstance(value, str) else truth.numeric(value)

    checks = []
    for event in truth.events:
        exact, simulated = [*map(number, truth.event_times(event))], run.event_times(event).tolist()
        checks.append(
            Check(
                f"{event}, count", len(exact), len(simulated), abs(len(exact) - len(simulated)), 0
            )
        )
        if count := min(len(exact), len(simulated)):
            where = [f", time of firing {k + 1}" for k in range(count)]
            checks.append(
                _worst(
                    event,
                    exact[:count],
                    simulated[:count],
                    where,
                    _allowance(run, event, settings),
                    run.t0,
                )
            )
    times = _sample_times(run)
    states = [*(truth.at(min(time, number(truth.t_end))) for time in times[:-1]), truth.final]
    for path in [path for path in truth.final if path in run.final]:
        checks.append(
            _state_check(run, path, times, [number(state[path]) for state in states], settings)
        )
    for path, value in truth.measures.items() if not settings.warmup else ():
        checks.append(_measure_check(run, path, number(value), settings))
    return checks

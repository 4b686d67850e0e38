"""`verify`: a simulation against the exact answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Unpack

import sympy

from .. import analytic
from ..analytic.deadline import DEFAULT
from ..analytic.deterministic.switches import STEPS
from ..analytic.system import System, exact
from ..engine.options import Options
from ..engine.settings import Settings
from ..errors import ModelError, NotSolvable
from ..model.aggregate import Aggregate
from ..model.numbers import Formula, as_count, as_expression, as_finite
from ..model.scheme import Scheme
from ..model.symbols import t
from ..program.catalog import Catalog
from ..program.program import program_for
from ..results.report import Report
from ..simulation import check_until
from .comparison import compare
from .evidence import CHANCE, WAIT
from .statistical import Claim, judge

RARE = 0.1
"""A less likely event may be seen too seldom for the mean time to it to be compared."""


def verify(
    model: Aggregate | Scheme,
    until: float,
    against: Mapping[str, Formula] | None = None,
    *,
    n: int | None = None,
    false_alarm: float = 0.01,
    deadline: float = DEFAULT,
    n_jobs: int | None = None,
    **options: Unpack[Options],
) -> Report:
    """Derive what can be known exactly of `model`, simulate it, and compare.

    A deterministic run is set against its exact path or, if that has no closed form, against an
    integration to 20 digits. It may differ by 100·`rtol` of each quantity's size, and by a tenth of
    that more for each event of its aggregate. A random model is replicated, by default compiled,
    until its means are known to about 1%.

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
        Seconds allowed for each analysis. An integration may take ten times as long.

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
    settings = Settings.of(options, "verify", ["against", "n", "false_alarm", "deadline", "n_jobs"])
    until = check_until(until, settings.t0)
    if not 0 < as_finite(false_alarm, "false_alarm") < 1:
        raise ModelError(f"false_alarm is a probability, such as 0.01, not {false_alarm!r}.")
    n = None if n is None else as_count(n, "n", 2)
    program = program_for(model, settings.method, settings.compiled)
    own = None if against is None else _own_claims(model, program.catalog, against, settings)
    if program.is_random:
        settings = Settings.of({"compiled": True, **options, "seed": settings.seed})
        claims = own or _derived_claims(model, program.catalog, settings, deadline)
        basis, checks = judge(
            model, until, claims, settings, n, false_alarm, n_jobs, "warmup" in options
        )
        report = Report(model.name, basis, checks)
    else:
        report = compare(model, until, own, settings, deadline)
    if not report.checks:
        raise NotSolvable(f"{model.name!r} has no state, event or measure to compare.")
    return report


def _at(formula: Formula, time: float) -> sympy.Expr:
    """A step reads the time as the fraction it stands for, so that 0.7 is the 7th tick of 0.1.

    The rest gets a float, since SymPy can take for ever over a fraction in an exponent.
    """
    formula, fraction = sympy.S(formula), exact(time)
    steps = {step: exact(step).xreplace({t: fraction}) for step in formula.atoms(*STEPS, sympy.Rel)}
    return formula.xreplace(steps | {t: sympy.Float(fraction, 60)})


def _own_claims(
    model: Aggregate | Scheme, catalog: Catalog, against: Mapping[str, Formula], settings: Settings
) -> list[Claim]:
    if not len(against):
        raise NotSolvable("against is empty, so there is nothing to compare.")
    claims = []
    for pattern, given in against.items():
        formula = as_expression(given, f"the formula for {pattern!r}")
        selections = catalog.select(pattern, "result")[0]

        def value(time: float, formula: sympy.Expr = formula) -> float:
            return analytic.value(_at(formula, time), model, settings.parameters)

        sort = "measure" if selections[0].name in selections[0].layout.measures else "mean"
        claims += [Claim(sort, path, value) for path in catalog.labels(selections)[0]]
    return claims


def _derived_claims(
    model: Aggregate | Scheme, catalog: Catalog, settings: Settings, deadline: float
) -> list[Claim]:
    """First passages to stops; or the moments in time, which need no warm-up, and the long run."""
    if settings.inputs is not None:
        raise NotSolvable(
            "a random model with inputs is not analysed. Give your own formulas, as against=."
        )
    given = {"parameters": settings.parameters, "initial": settings.initial, "deadline": deadline}
    claims: list[Claim] = []
    reasons, instances = [], System(model).instances
    stops = [x.path_of(y.name) for x in instances for y in x.aggregate.events.values() if y.stop]
    has_queues = any(x.aggregate.queues for x in instances)
    analyses: list[Any] = [analytic.transient] * (settings.t0 == 0) + [analytic.stationary]
    if stops and settings.t0 == 0:
        analyses = [partial(analytic.first_passage, event=event) for event in stops]
    elif has_queues:  # their course is slow to follow over a run long enough for their measures
        analyses.reverse()
    for k, analysis in enumerate(analyses):
        try:
            law = analysis(model, **given)
            if isinstance(analysis, partial):
                claims += _passage_claims(law, stops[k])
                continue
        except NotSolvable as reason:
            reasons.append(f"{getattr(analysis, 'func', analysis).__name__}: {reason}")
            continue
        is_lasting = analysis is analytic.stationary
        claims = claims or [*_moment_claims(law, catalog, "long-run " * is_lasting)]
        claims += (
            [_claim(law, "measure", *each) for each in law.measures.items()] if is_lasting else []
        )
        if claims and has_queues:
            break
    if not claims:
        raise NotSolvable(
            f"nothing exact is known of {model.name!r} ({'; '.join(reasons)}) Give your own "
            "formulas, as against=."
        )
    return claims


def _claim(law: Any, sort: str, path: str, formula: Formula) -> Claim:
    return Claim(sort, path, lambda time: law.numeric(_at(formula, time)))


def _passage_claims(passage: Any, event: str) -> Iterator[Claim]:
    chance = passage.numeric(passage.probability)
    yield Claim("passage", CHANCE + event, lambda _: chance)
    if chance > RARE:
        mean = passage.numeric(passage.mean)
        yield Claim("passage", WAIT + event, lambda _: mean)


def _moment_claims(law: Any, catalog: Catalog, prefix: str) -> Iterator[Claim]:
    for name in law.paths:
        path = catalog.labels(catalog.select(name, "variable")[0])[0][0]
        with suppress(NotSolvable):
            yield _claim(law, prefix + "mean", path, law.mean(name))
            yield _claim(law, prefix + "variance", path, law.variance(name))

"""`verify`: a simulation against the exact answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Unpack

import sympy

from .. import analytic
from ..analytic.deadline import DEFAULT
from ..analytic.stochastic.results import Law
from ..analytic.system import System, exact
from ..engine.options import Options
from ..engine.settings import Settings
from ..errors import ModelError, NotSolvable
from ..model.aggregate import Aggregate
from ..model.numbers import STEPS, Formula, as_count, as_expression, as_finite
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
SOON = 1 / 8
"""Of the run. An event whose mean time is less has fired by its end in nearly every replication."""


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
        claims = own or _derived_claims(model, program.catalog, settings, until, deadline)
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
    model: Aggregate | Scheme, catalog: Catalog, settings: Settings, until: float, deadline: float
) -> list[Claim]:
    """First passages to stops; or the moments in time, which need no warm-up, and the long run.

    Failing those, the first passages of other events.
    """
    if settings.inputs is not None:
        raise NotSolvable(
            "a random model with inputs is not analysed. Give your own formulas, as against=."
        )
    given: Any = {"parameters": settings.parameters, "initial": settings.initial}
    instances, from_zero = System(model).instances, settings.t0 == 0
    events = {x.path_of(y.name): y for x in instances for y in x.aggregate.events.values()}
    stops = [path for path, event in events.items() if event.stop and from_zero]
    claims: list[Claim] = []
    reasons: dict[str, None] = {}

    def add(more: Iterable[Claim]) -> None:
        try:
            claims.extend(more)
        except NotSolvable as reason:
            reasons[str(reason)] = None

    def passage(event: str) -> Iterator[Claim]:
        law = analytic.first_passage(model, event, deadline=deadline, **given)
        chance = law.numeric(law.probability)
        if event in stops or (chance > 1 - 1e-6 and law.numeric(law.mean) < SOON * until):
            yield Claim("passage", CHANCE + event, lambda _: chance)
            if chance > RARE:
                mean = law.numeric(law.mean)
                yield Claim("passage", WAIT + event, lambda _: mean)

    def course() -> Iterator[Claim]:
        law = analytic.transient(model, deadline=deadline, **given)
        yield from _moment_claims(law, catalog, "", until)

    def long_run() -> Iterator[Claim]:
        law = analytic.stationary(model, deadline=deadline, **given)
        yield from [] if claims else _moment_claims(law, catalog, "long-run ", until)
        yield from (_claim(law, "measure", *each) for each in law.measures.items())

    if not stops:
        # The course of a queue is slow to follow over a run that is long enough for its measures.
        has_queues = any(x.aggregate.queues for x in instances)
        add(course() if from_zero and not has_queues else ())
        add(long_run())
        add(course() if from_zero and has_queues and not claims else ())
    for event in stops or (events if from_zero and not claims else ()):
        add(passage(event))
    if not claims:
        why = " ".join(reasons) or "it has no numeric state, and no event is sure to fire so soon."
        raise NotSolvable(
            f"nothing exact is known of {model.name!r}: {why} Give your own formulas, as against=."
        )
    return claims


def _claim(law: Law, sort: str, path: str, formula: Formula) -> Claim:
    return Claim(sort, path, lambda time: law.numeric(_at(formula, time)))


def _moment_claims(law: Law, catalog: Catalog, prefix: str, until: float) -> Iterator[Claim]:
    for name in law.paths:
        path = catalog.labels(catalog.select(name, "variable")[0])[0][0]
        with suppress(NotSolvable):
            for sort, moment in [("mean", law.mean), ("variance", law.variance)]:
                claim = _claim(law, prefix + sort, path, moment(name))
                claim.exact(until)  # a chain without end may not be followed that far
                yield claim

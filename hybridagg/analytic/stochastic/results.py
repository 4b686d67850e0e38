"""The results of `stationary` and `transient`."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

import sympy

from ...errors import ModelError, NotSolvable
from ...model.contacts import OutputField
from ...model.numbers import as_expression
from ...model.symbols import USE_EQ, t
from ...model.sympy_internals import BooleanFunction
from ..answers import Answers
from ..deadline import within
from ..latex import latex_table
from ..parameters import as_float
from ..system import Instance, System
from .density import Density, quadrature
from .givens import Givens, Unstable
from .methods import Answer, Methods
from .network import Network
from .process import Process

T = TypeVar("T")


def _first_known(ways: Iterable[Callable[[], T]]) -> T:
    """If none gives an answer, the reason is that of the first."""
    reasons = []
    for way in ways:
        try:
            return way()
        except Unstable:
            raise
        except NotSolvable as reason:
            reasons.append(reason)
    raise reasons[0]


class Result(ABC):
    """Formulas in a model's parameters, and the conditions under which they hold."""

    _title = ""

    def __init__(self, process: Process, deadline: float) -> None:
        self._system, self._deadline, self._process = process.system, deadline, process
        self._parameters = Givens(process.system.values)
        self._used: dict[Givens, None] = {}

    @property
    def conditions(self) -> tuple[sympy.Basic, ...]:
        """What the parameters must satisfy for the answers given so far. Their own values do."""
        with self._timed("the conditions"):
            return tuple(dict.fromkeys(x for givens in self._used for x in givens.conditions()))

    def numeric(self, expr: sympy.Expr) -> float:
        """`expr`, with the parameter values of this analysis put in."""
        with self._timed("the value"):
            formula = sympy.sympify(expr, strict=True)
            names = {x: self._process.query(x) for x in formula.free_symbols - {t}}
            number = self._parameters.number(formula.xreplace(names))
            return as_float(
                number.replace(lambda x: isinstance(x, sympy.Integral), quadrature), expr
            )

    def __repr__(self) -> str:
        lines = [f"  {name} = {value}" for name, value in self._summary().items()]
        lines += [f"  if {', '.join(map(str, self.conditions))}"] * bool(self.conditions)
        return "\n".join([f"{self._title} of {self._system.model.name!r}", *lines])

    def _repr_latex_(self) -> str:
        return latex_table(self._summary().items(), self.conditions)

    @abstractmethod
    def _summary(self) -> dict[str, sympy.Expr]:
        """What is printed, by name."""

    def _timed(self, what: str) -> contextlib.AbstractContextManager[None]:
        return within(self._deadline, what)

    def _known(self, names: Iterable[str], ask: Callable[[str], object]) -> Iterator[str]:
        for name in names:
            with contextlib.suppress(NotSolvable):
                ask(name)
                yield name

    def _accept(self, answer: Answer) -> sympy.Expr:
        self._used[answer[1]] = None
        return self._parameters.tidy(sympy.sympify(answer[0]).xreplace(answer[1].pins))


class Law(Result):
    """What `stationary` and `transient` give. Each answer is derived when it is first asked for."""

    def __init__(self, system: System, deadline: float) -> None:
        super().__init__(Process(system), deadline)
        self._methods = Methods(self._process, isinstance(self, Stationary), deadline)
        self._answers: dict[sympy.Expr, sympy.Expr] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The numeric states whose means are known."""
        return list(self._known(self._process.paths, self.mean))

    def mean(self, what: str | sympy.Expr) -> sympy.Expr:
        """The mean of a state or definition, given by its path, or of a formula."""
        with self._timed(f"the mean of {what}"):
            return self._mean(self._formula(what))

    def variance(self, what: str | sympy.Expr) -> sympy.Expr:
        """The variance of a state or definition, given by its path, or of a formula."""
        with self._timed(f"the variance of {what}"):
            return self._variance(self._formula(what))

    def probability(self, condition: sympy.Basic) -> sympy.Expr:
        """The probability of a condition, such as `n > 3` or `machine.in_mode("up")`."""
        if not isinstance(condition, sympy.Rel | BooleanFunction):
            raise ModelError(f"probability takes a comparison, not {condition!r}. {USE_EQ}")
        with self._timed(f"the probability of {condition}"):
            return self._probability(self._process.query(condition))

    def symbol(self, path: str) -> Any:
        """For formulas about one of several instances, which share the model's own symbols."""
        return self._process.query(path)

    def _summary(self) -> dict[str, sympy.Expr]:
        return {f"E[{path}]": self.mean(path) for path in self.paths[:20]}

    def _formula(self, what: str | sympy.Expr) -> sympy.Expr:
        return self._process.query(what if isinstance(what, str) else as_expression(what, "this"))

    def _establish(self) -> None:
        """Raise unless something about the model is known."""
        if states := self._process.changing():
            _first_known(partial(self._mean, state) for state in states)

    def _mean(self, formula: sympy.Expr) -> sympy.Expr:
        if formula not in self._answers:
            self._answers[formula] = self._accept(self._derive(formula))
        return self._answers[formula]

    def _derive(self, formula: sympy.Expr) -> Answer:
        return self._methods.mean(formula)

    def _variance(self, formula: sympy.Expr) -> sympy.Expr:
        return self._parameters.tidy(self._mean(formula**2) - self._mean(formula) ** 2)

    def _probability(self, condition: sympy.Basic) -> sympy.Expr:
        return self._mean(sympy.Piecewise((1, condition), (0, True)))


class Transient(Law):
    """Means, variances and probabilities as functions of `ha.t`."""

    _title = "Transient law"

    def __init__(self, system: System, deadline: float) -> None:
        super().__init__(system, deadline)
        self._establish()


class Stationary(Law):
    """Means, variances, probabilities, densities and measures in the long run."""

    _title = "Stationary law"

    def __init__(self, system: System, deadline: float) -> None:
        super().__init__(system, deadline)
        self._declared = {
            each.path_of(name): (each, measure)
            for each in system.instances
            for name, measure in each.aggregate.plain_measures().items()
        }
        self.measures: Answers = Answers(
            self._declared, self._timed_measure, repr(system.model.name), self._has, "measure"
        )
        """The measures whose long-run values are known. Asking for another gives the reason."""
        self._network, self._no_network = None, ""
        try:
            self._network = Network(self._process)
        except Unstable:
            raise
        except NotSolvable as error:
            self._no_network = str(error)
        if self._network and self._network.laws:
            self._used[self._network.givens] = None
            return
        try:
            self._establish()
        except Unstable:
            raise
        except NotSolvable as error:
            if self._no_network and any(each.aggregate.queues for each in system.instances):
                raise NotSolvable(f"{self._no_network} Nor is it a Markov model: {error}") from None
            if not self.measures:
                raise

    def density(self, path: str | sympy.Expr) -> sympy.Expr:
        """The density of a flowing state, in that state's own symbol, within `support(path)`."""
        with self._timed(f"the density of {path}"):
            density = self._density(path)
            return density.formula.xreplace(self._process.own | density.instants.givens.pins)

    def support(self, path: str | sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
        """The ends of the interval outside which the density is zero."""
        with self._timed(f"the density of {path}"):
            density = self._density(path)
            return density.low, density.high

    def _density(self, path: str | sympy.Expr) -> Density:
        state = self._formula(path)
        if state not in self._process.flows:
            raise NotSolvable(f"{path} is no flowing state. For a count, use probability().")
        density = self._methods.density(state)
        self._used[density.instants.givens] = None
        return density

    def _summary(self) -> dict[str, sympy.Expr]:
        return dict(list(self.measures.items())[:20]) or super()._summary()

    def _derive(self, formula: sympy.Expr) -> Answer:
        def by_density() -> Answer:
            density = self._methods.density(formula)
            return density.mean(formula), density.instants.givens

        ways: list[Callable[[], Answer]] = [partial(self._methods.mean, formula), by_density]
        if self._network and self._network.laws:
            ways.insert(0, partial(self._network.mean, formula))
        return _first_known(ways)

    def _has(self, path: str) -> bool:
        return any(self._known([path], self.measures.__getitem__))

    def _timed_measure(self, path: str) -> sympy.Expr:
        with self._timed(f"the measure {path!r}"):
            return self._measure(path)

    def _measure(self, path: str) -> sympy.Expr:
        instance, (what, stat) = self._declared[path]
        if stat in ("sum", "min", "max"):
            raise NotSolvable(f"the {stat} {path!r} depends on the length of the run.")
        if isinstance(what, OutputField):
            return self._of_signals(path, instance, what, ["rate", "mean", "variance"].index(stat))
        formula = self._process.formula(instance, as_expression(what, path))
        if stat != "rate":
            return self._mean(formula) if stat == "mean" else self._variance(formula)
        if formula in self._process.initial:
            with contextlib.suppress(NotSolvable):
                return self._accept(self._methods.growth(formula))
        return 0 * self._mean(formula)

    def _of_signals(
        self, path: str, instance: Instance, what: OutputField, highest: int
    ) -> sympy.Expr:
        """Their rate, mean or variance, from how fast the sums of powers of their values grow."""

        def by_chain(power: int) -> Answer:
            tallies = [self._process.tally(instance, what, k) for k in range(highest + 1)]
            return self._methods.growth(tallies[power], *tallies)

        ways: list[Callable[[int], Answer]] = [by_chain]
        if self._network:
            ways.insert(0, partial(self._network.signals, instance, what))
        sums, pins = [], dict[sympy.Symbol, sympy.Expr]()
        for power in range(highest + 1):
            answer = _first_known(partial(way, power) for way in ways)
            sums.append(self._accept(answer))
            pins |= answer[1].pins
            if highest and self._parameters.number(sums[0]) == 0:
                raise NotSolvable(f"{path!r} is of signals that are never sent in the long run.")
        if not highest:
            return sums[0]
        mean, *square = ((x / sums[0]).xreplace(pins) for x in sums[1:])
        return self._parameters.tidy(square[0] - mean**2 if square else mean)

"""Random values, as expressions. One object used twice in one event has one value."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Iterable
from typing import Any

import sympy

from ..errors import ModelError
from .held import Held, RunTimeValue
from .numbers import Formula, as_expression
from .sympy_internals import LatexPrinter, Str, StrPrinter, substituted

# Starting from the clock keeps the draws of an unpickled model apart from new ones.
_serials = itertools.count(time.time_ns())


class Draw(RunTimeValue):
    """A random value. Its arguments are the name of its law, a serial number and the parameters."""

    @property
    def law(self) -> str:
        return self.args[0].name

    @property
    def serial(self) -> int:
        return int(self.args[1])

    @property
    def parameters(self) -> tuple[sympy.Expr, ...]:
        return self.args[2:]

    @property
    def options(self) -> list[tuple[sympy.Expr, sympy.Expr]]:
        """Each value of a choice, with its probability. Any other law has none."""
        given = self.parameters if self.law == "choice" else ()
        return list(zip(given[: len(given) // 2], given[len(given) // 2 :], strict=True))

    def _eval_is_extended_nonnegative(self) -> bool | None:
        if self.law in ("uniform", "triangular"):
            return self.parameters[0].is_nonnegative or None
        return None if self.law in ("normal", "choice", "draw") else True

    def _eval_subs(self, old: sympy.Basic, new: sympy.Basic) -> Draw:
        return Draw(*self.args[:2], *(substituted(value, old, new) for value in self.parameters))

    def _sympystr(self, printer: StrPrinter) -> str:
        return f"{self.law}({', '.join(map(printer.doprint, self.parameters))})"

    def _latex(self, printer: LatexPrinter) -> str:
        parameters = ", ".join(map(printer._print, self.parameters))
        return rf"\operatorname{{{self.law}}}\left({parameters}\right)"


def _fresh(law: str, *parameters: sympy.Basic) -> Draw:
    return Draw(Str(law), sympy.Integer(next(_serials)), *parameters)


def _draw(law: str, **parameters: Formula) -> Draw:
    return _fresh(law, *(as_expression(x, f"{name} of {law}") for name, x in parameters.items()))


def _checked(made: Draw, rule: str, *margins: sympy.Expr) -> Draw:
    """Refuse `made` if a margin is already known to be negative. The engine checks the rest."""
    if any(margin.is_negative for margin in margins):
        raise ModelError(f"{made} needs {rule}.")
    return made


def exponential(rate: Formula) -> Draw:
    """An exponential draw with mean 1 / `rate`.

    >>> import hybridagg as ha
    >>> clock = ha.Aggregate("clock")
    >>> clock.every(ha.exponential(100), name="tick")
    >>> 900 < ha.simulate(clock, until=10, seed=1).counts["tick"] < 1100
    True
    """
    made = _draw("exponential", rate=rate)
    return _checked(made, "rate >= 0", *made.parameters)


def uniform(low: Formula = 0, high: Formula = 1) -> Draw:
    """A draw that is uniform between `low` and `high`."""
    made = _draw("uniform", low=low, high=high)
    return _checked(made, "low <= high", made.parameters[1] - made.parameters[0])


def normal(mean: Formula = 0, sd: Formula = 1) -> Draw:
    """A normal draw with standard deviation `sd`."""
    made = _draw("normal", mean=mean, sd=sd)
    return _checked(made, "sd >= 0", made.parameters[1])


def lognormal(mu: Formula, sigma: Formula) -> Draw:
    """A draw whose logarithm is normal, with mean `mu` and standard deviation `sigma`."""
    made = _draw("lognormal", mu=mu, sigma=sigma)
    return _checked(made, "sigma >= 0", made.parameters[1])


def gamma(shape: Formula, scale: Formula) -> Draw:
    """A gamma draw, with mean `shape` * `scale`."""
    made = _draw("gamma", shape=shape, scale=scale)
    return _checked(made, "shape > 0 and scale >= 0", *made.parameters)


def weibull(shape: Formula, scale: Formula) -> Draw:
    """A draw that exceeds x with probability exp(-(x / `scale`) ** `shape`)."""
    made = _draw("weibull", shape=shape, scale=scale)
    return _checked(made, "shape > 0 and scale >= 0", *made.parameters)


def triangular(low: Formula, mode: Formula, high: Formula) -> Draw:
    """A draw between `low` and `high` whose density peaks at `mode`."""
    made = _draw("triangular", low=low, mode=mode, high=high)
    a, b, c = made.parameters
    return _checked(made, "low <= mode <= high", b - a, c - b)


def bernoulli(p: Formula) -> Draw:
    """1 with probability `p`, and otherwise 0."""
    made = _draw("bernoulli", p=p)
    return _checked(made, "0 <= p <= 1", made.parameters[0], 1 - made.parameters[0])


def poisson(mean: Formula) -> Draw:
    """A Poisson count."""
    made = _draw("poisson", mean=mean)
    return _checked(made, "mean >= 0", *made.parameters)


def draw(distribution: Any) -> Draw:
    """A draw from a frozen distribution of `scipy.stats`, such as `scipy.stats.beta(2, 5)`."""
    if not callable(getattr(distribution, "ppf", None)) or not hasattr(distribution, "dist"):
        raise ModelError(
            "draw takes a frozen distribution, such as scipy.stats.beta(2, 5), not "
            f"{distribution!r}."
        )
    return _fresh("draw", Held(distribution.dist.name, distribution))


def choice(values: Iterable[Formula | str], p: Iterable[Formula] | None = None) -> Draw:
    """One of `values`, with probabilities `p` (equal by default).

    The values are formulas or, for `goto=`, names of modes.

    >>> import hybridagg as ha
    >>> coin = ha.Aggregate("coin")
    >>> coin.modes("up", "heads", "tails")
    >>> coin.at(1, goto=ha.choice(["heads", "tails"], p=[1, 0]))
    >>> ha.simulate(coin, until=1).final["mode"]
    'heads'
    """
    options = [
        Str(value) if isinstance(value, str) else as_expression(value, "a value of choice")
        for value in values
    ]
    if not options:
        raise ModelError("choice needs at least one value.")
    if p is None:
        p = [sympy.Rational(1, len(options))] * len(options)
    weights = [as_expression(weight, "a probability of choice") for weight in p]
    if len(weights) != len(options):
        raise ModelError(f"choice has {len(options)} values but {len(weights)} probabilities.")
    total = sympy.Add(*weights)
    if total.is_number and not math.isclose(total, 1, rel_tol=1e-9):
        raise ModelError(f"the probabilities of choice add up to {float(total):g}; make it 1.")
    return _checked(_fresh("choice", *options, *weights), "probabilities >= 0", *weights)

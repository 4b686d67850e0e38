"""Exact laws of random models: in the long run, in time, and until an event."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy

from ..deadline import DEFAULT, within
from ..system import AnyModel, System
from .equations import equations_of
from .passage import FirstPassage
from .process import Process
from .results import Stationary, Transient

__all__ = [
    "FirstPassage",
    "Stationary",
    "Transient",
    "equations",
    "first_passage",
    "stationary",
    "transient",
]


def stationary(
    model: AnyModel,
    *,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> Stationary:
    """The law of a random model in the long run, as formulas in its parameters.

    `parameters` and `initial` are as `simulate` takes them. `deadline`, in seconds, bounds this
    call and each later question. What cannot be established raises `NotSolvable`.

    >>> import hybridagg as ha
    >>> desk = ha.Aggregate("desk")
    >>> lam, mu = desk.parameter("lam", 1, positive=True), desk.parameter("mu", 2, positive=True)
    >>> n = desk.state("n", 0)
    >>> desk.at_rate(lam, jump={n: n + 1})
    >>> desk.at_rate(mu, only_if=n > 0, jump={n: n - 1})
    >>> law = ha.analytic.stationary(desk)
    >>> law.mean("n"), law.conditions
    (lam/(-lam + mu), (lam < mu,))
    """
    with within(deadline, "the stationary law"):
        return Stationary(System(model, parameters, initial), deadline)


def transient(
    model: AnyModel,
    *,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> Transient:
    """The law of a random model that starts at time 0, as formulas in `ha.t` and its parameters.

    The keywords are those of `stationary`.

    >>> import hybridagg as ha
    >>> atoms = ha.Aggregate("atoms")
    >>> k, n = atoms.parameter("k", 1), atoms.state("n", 100)
    >>> atoms.at_rate(k * n, jump={n: n - 1})
    >>> ha.analytic.transient(atoms).mean("n")
    100*exp(-k*t)
    """
    with within(deadline, "the transient law"):
        return Transient(System(model, parameters, initial), deadline)


def first_passage(
    model: AnyModel,
    event: str,
    *,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> FirstPassage:
    """The `probability` that an event ever fires, and the `mean` time to it where it does.

    It takes a chain, or one state with noise. The keywords are those of `stationary`.

    >>> import hybridagg as ha
    >>> crack = ha.Aggregate("crack")
    >>> depth, speed = crack.state("depth", 0), crack.parameter("speed", 1, positive=True)
    >>> crack.flow({depth: speed}, noise={depth: 0.8})
    >>> crack.when(depth >= 2, stop=True, name="fracture")
    >>> life = ha.analytic.first_passage(crack, "fracture")
    >>> life.probability, life.mean
    (1, 2/speed)
    """
    with within(deadline, f"the first passage to {event!r}"):
        return FirstPassage(System(model, parameters, initial), event, deadline)


def equations(
    model: AnyModel,
    order: int = 2,
    *,
    parameters: Mapping[str, Any] | None = None,
    initial: Mapping[str, Any] | None = None,
    deadline: float = DEFAULT,
) -> list[sympy.Eq]:
    """The Kolmogorov equations of a finite chain, or else the closed moment equations.

    Those are for the moments up to `order`, and all that they lead to. The unknowns are functions
    of `ha.t` with names such as `P[mode=up]` and `E[x**2]`. The keywords are those of `stationary`.

    >>> import hybridagg as ha
    >>> atoms = ha.Aggregate("atoms")
    >>> k, n = atoms.parameter("k", 1), atoms.state("n", 1000)
    >>> atoms.at_rate(k * n, jump={n: n - 1})
    >>> ha.analytic.equations(atoms, order=1)
    [Eq(Derivative(E[n](t), t), -k*E[n](t))]
    """
    with within(deadline, "the equations"):
        return equations_of(Process(System(model, parameters, initial), may_stop=True), order)

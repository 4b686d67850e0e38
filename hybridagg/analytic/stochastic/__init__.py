"""Exact laws of random models: in the long run, and in time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..deadline import DEFAULT, within
from ..system import AnyModel, System
from .results import Stationary, Transient

__all__ = ["Stationary", "Transient", "stationary", "transient"]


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

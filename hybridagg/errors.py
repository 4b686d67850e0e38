"""The exceptions that users catch."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .experiments.bifurcations import Bifurcation
    from .experiments.splitting import RareEvent
    from .results.ensemble import Ensemble
    from .results.run import Run

_LOOKALIKES = str.maketrans("АВЕКМНОРСТХаеорсух", "ABEKMHOPCTXaeopcyx")


class ModelError(ValueError):
    """A mistake in a model or in the options of a run. The message says how to mend it."""


class UnknownPath(ModelError, KeyError):
    """A KeyError too, as `in` and `get` need."""

    __str__ = ModelError.__str__


class SimulationError(RuntimeError):
    """A run that cannot go on.

    Attributes
    ----------
    time : float
        When the fault happened.
    aggregate : str
        The path of the aggregate at fault.
    run : Run
        Everything computed up to the fault.
    ensembles : list of Ensemble
        In place of those three, if a study has lost its workers: the replications so far.
    """

    time: float
    aggregate: str
    run: Run
    ensembles: Sequence[Ensemble]


class ZenoError(SimulationError):
    """Infinitely many events before `time`, which is their accumulation point."""


class NotSolvable(Exception):
    """The analysis has no exact answer for this model. The message gives the reason."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. What was computed so far is in `run`.

    Of a study it is in `ensembles`, of a fit in `values`, of a rare event in `estimate`, and of
    a bifurcation in `diagram`.
    """

    run: Run
    ensembles: Sequence[Ensemble]
    values: dict[str, float]
    estimate: RareEvent | None
    diagram: Bifurcation

    def __init__(self, message: str = "", **kept: object) -> None:
        super().__init__(
            *[f"`.{name}` of this exception holds {message}" for name in kept] or [message]
        )
        vars(self).update(kept)


def unknown(what: str, name: object, known: Iterable[str], where: str) -> ModelError:
    """The error for a name that does not exist, with the nearest one that does."""
    known = list(known)
    folded = {other.casefold(): other for other in known}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    if (latin := str(name).translate(_LOOKALIKES)) != str(name) and latin.casefold() in folded:
        remedy = f"That has Cyrillic letters. Type {folded[latin.casefold()]!r} in Latin ones."
    elif nearest:
        remedy = f"Did you mean {folded[nearest[0]]!r}?"
    elif known:
        remedy = f"It has {', '.join(map(repr, known[:12]))}{', ...' * (len(known) > 12)}."
    else:
        remedy = "It has none; declare it first."
    return ModelError(f"{where} has no {what} {name!r}. {remedy}")

"""What the implicit method keeps for a kind. No step relies on what an earlier one left here."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....hardware import Lanes

UNSET: Any = None
"""The default of a reference, which is set once its target exists."""


@dataclass(slots=True, eq=False, repr=False)
class StageTape:
    """A flow as instructions; `conventions` explains them. Lists of integers name registers."""

    words: list[int] = UNSET
    """The instructions: for what is read, for constants, for the rates, for the pulses, and for the
    Jacobian with the sizes."""
    registers: list[Lanes] = UNSET
    """They begin with the flowing states and the time."""
    rates: list[int] = UNSET
    sizes: list[int] = UNSET
    """Of the terms of each rate, and then of each guard."""
    pulses: list[int] = UNSET
    """In pairs: a value that can hide a pulse, and how far it may move in a step."""
    rows: list[int] = UNSET
    columns: list[int] = UNSET
    entries: list[int] = UNSET
    """These three are the Jacobian. Its whole diagonal comes first."""
    jacobian: list[float] = UNSET
    """The values of its entries, and then a zero."""
    vectors: list[float] = UNSET
    """Room for two."""
    first_constant: int = 0
    first_rate: int = 0
    first_pulse: int = 0
    first_entry: int = 0
    end: int = 0
    """These five divide `words`."""
    n_entries: int = 0
    n_pulses: int = 0
    has_sizes: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Collocation:
    """Newton's equations for the stages. The LU factors are kept by rows, one for each state."""

    order: list[int] = UNSET
    """In which the states are eliminated. So are the entries of each row sorted."""
    starts: list[int] = UNSET
    diagonals: list[int] = UNSET
    columns: list[int] = UNSET
    sources: list[int] = UNSET
    """For each entry of the factors, its place in `StageTape.jacobian`."""
    factors: list[Lanes] = UNSET
    stages: list[Lanes] = UNSET
    """By state: its change since the step's start, ..."""
    unknowns: list[Lanes] = UNSET
    """... a side of the equations, ..."""
    floors: list[float] = UNSET
    """... the error that it may have however small it is, ..."""
    guarded: list[int] = UNSET
    """... 1 if a guard reads it, ..."""
    chained: list[int] = UNSET
    """... and 1 if it ends a chain."""
    tape: list[int] = UNSET
    registers: list[float] = UNSET
    """As those of `Kind`, for the series of long guards."""

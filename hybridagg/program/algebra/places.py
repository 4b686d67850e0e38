"""Where the loop keeps the numbers that formulas read and actions write."""

from __future__ import annotations

from typing import Literal, NamedTuple

Store = Literal[
    "world",
    "aggregate",
    "time",
    "cell",
    "guard",
    "due",
    "queue",
    "column",
    "stream",
    "constants",
    "signal",
    "outgoing",
    "series",
    "curve",
    "name",
]
"""A record of `engine.core.records`, or one of their lists. A "name" is a constant or a local."""


class Place(NamedTuple):
    """A number, or without `field` perhaps a whole record."""

    store: Store
    number: int | None = None
    """In a list."""
    field: str = ""

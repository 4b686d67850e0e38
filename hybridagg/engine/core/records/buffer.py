"""The one record that grows. `core.buffers` works on it."""

from __future__ import annotations

from dataclasses import dataclass

from ..implicit.records import UNSET


@dataclass(slots=True, eq=False, repr=False)
class Buffer:
    """Numbers, in rows, that grow without a preset limit."""

    data: list[float] = UNSET
    size: int = 0
    capacity: int = 0
    head: int = 0
    """Where the first row is that has not been taken."""
    is_log: bool = False

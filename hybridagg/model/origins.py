"""What a flattened scheme remembers of its levels, so that its draws keep their values."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import sympy
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .elements import Member
    from .scheme import Scheme

PARAMETERS, OVERRIDES = ".parameters", ".overrides"
"""The names of the streams that a scheme's parameters, and the keywords of an `add`, draw from."""


class Origin(NamedTuple):
    """Where the random formula of an override or a parameter was written."""

    keys: NDArray[np.uint64]
    """For each target, the key of the stream that it draws from."""
    siblings: tuple[sympy.Expr, ...]
    """The formulas that share the stream. A draw is known by its place among their draws."""


def sibling_formulas(scheme: Scheme, member: Member | None) -> tuple[sympy.Expr, ...]:
    """The formulas that share a stream: a member's overrides, or the scheme's parameters."""
    if member is None:
        given = {(None, symbol.name): value for symbol, value in scheme.parameters.items()}
        return tuple(value for key, value in given.items() if key not in scheme.origins)
    return tuple(value for value in member.overrides.values() if isinstance(value, sympy.Expr))


def for_instance(position: int, name: str) -> str:
    """The key in `Member.overrides` of a value for one instance. No name starts with `[`."""
    return f"[{position}].{name}"


def instance_of(key: str) -> tuple[int | None, str]:
    """The one instance that a key of `Member.overrides` is for, if any, and the name it sets."""
    if not key.startswith("["):
        return None, key
    position, name = key[1:].split("].", 1)
    return int(position), name

"""Checks on the numbers given to parameters and initial states."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from numpy.typing import ArrayLike, NDArray

from ..errors import ModelError, unknown
from .numbers import as_array, as_typed, refuse_dates
from .paths import components_of
from .sizes import VALUES


def as_numbers(value: ArrayLike, count: int, what: str) -> NDArray[np.float64]:
    """One finite number for each of `count` instances, from one for all or one each."""
    VALUES.check_length(value, what)
    refuse_dates(value, what)
    try:
        numbers = np.array(None if isinstance(value, str) else value, dtype=float)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise ModelError(f"{what} must be a finite number, not {value!r}.")
    if numbers.shape not in ((), (count,)):
        wanted = "one number" if count == 1 else f"one number, or {count} of them"
        raise ModelError(f"{what} needs {wanted}, not an array of shape {numbers.shape}.")
    return np.broadcast_to(numbers, (count,))


def by_path(given: Any, what: str) -> Mapping[str, Any]:
    """A dict, or a Series such as `Run.at` gives."""
    if given is None or isinstance(given, dict | Mapping):
        return {} if given is None else given
    if getattr(given, "ndim", None) != 1 or not hasattr(given, "to_dict"):
        raise ModelError(f"{what} takes a dict, {{path: value}}, or a Series by path.")
    given = given.rename(lambda path: path.strip() or None if isinstance(path, str) else path)
    is_mode = [str(path).rpartition(".")[2] == "mode" for path in given.index]
    given = given.astype(object).where(is_mode, given.map(as_typed))
    given = given[given.notna() | given.index.notna()]
    for path in given.index[given.index.duplicated()]:
        raise ModelError(f"{what} has two values for {path!r}. Keep one.")
    return given.to_dict()


def check_assumptions(name: str, assumptions: Mapping[str, bool], values: ArrayLike) -> None:
    if not assumptions:
        return
    if not isinstance(values, float | int):
        numbers = np.atleast_1d(values)
        for value in numbers[~are_allowed(assumptions, numbers)][:1]:
            check_assumptions(name, assumptions, float(value))
        return
    for assumption, wanted in assumptions.items():
        if _has(assumption, _sort(values)) is not wanted:
            raise ModelError(
                f"{name!r} is declared {assumption}={wanted}, but is given {values:g}. "
                "Change the value or the assumption."
            )


def are_allowed(assumptions: Mapping[str, bool], values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether each is finite, and as assumed."""
    allowed = np.isfinite(values)
    if assumptions:
        fits = [all(_has(k, sort) is v for k, v in assumptions.items()) for sort in range(-3, 4)]
        allowed &= np.array(fits)[_sort(np.where(allowed, values, 0.0)).astype(int) + 3]
    return allowed


def _sort(value: Any) -> Any:
    """Assumptions concern only sign, wholeness and parity, so numbers are of seven sorts.

    A sort has the number's sign, and the size 1 if it is odd, 2 if even, and 3 if not whole.
    """
    rest = value % 2
    return (1 * (value > 0) - 1 * (value < 0)) * (3 - (rest == 0) - 2 * (rest == 1))


@functools.cache
def _has(assumption: str, sort: int) -> bool | None:
    example = sympy.Rational(sort, 2 if abs(sort) == 3 else 1)
    return getattr(example, f"is_{assumption}", None)


def by_component(
    name: str, components: Mapping[str, list[str]], value: Any
) -> list[tuple[str, Any]]:
    """A value for a vector, split along its last axes. One value goes to every component."""
    names = components_of(name, components)
    if names is None:
        return [(name, value)]
    VALUES.check_length(value, repr(name))
    is_formula = isinstance(value, sympy.Basic | sympy.MatrixBase)
    array = as_array(value, repr(name)) if is_formula else np.asarray(value)
    if array.ndim == 0:
        return [(each, value) for each in names]
    depth = 1 + names[0].count(",")
    if math.prod(array.shape[-depth:]) != len(names):
        raise ModelError(
            f"{name!r} has {len(names)} components, but is given the shape {array.shape}."
        )
    flat = array.reshape(*array.shape[:-depth], len(names))
    return [(each, flat[..., k][()]) for k, each in enumerate(names)]


def mode_number(modes: tuple[str, ...], mode: Any) -> Any:
    """For the name of a mode, or a list of names."""
    if isinstance(mode, list | tuple | np.ndarray):
        return [mode_number(modes, each) for each in mode]
    if mode not in modes:
        raise unknown("mode", mode, modes, "the aggregate")
    return modes.index(mode)

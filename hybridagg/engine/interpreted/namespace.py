"""The names that generated code can use, and that code loaded for CPython."""

from __future__ import annotations

import functools
import linecache
import math
from collections.abc import Callable
from typing import Any

from ... import conventions
from ...program.algebra.functions import FUNCTIONS
from ..core import clock, faults, guards, queues, runtime, streams, zeno
from ..core.records import Aggregate, Routine, World


class UserError(Exception):
    """Carries what a user's function raised, as its cause."""


ROUTINES = ("start", "choose", "accept", "fire", "land", "expand")
IMPLICIT_ROUTINES = ("rates", "jacobian", "along")

NAMES: dict[str, Any] = {
    **{name: function.scalar for name, function in FUNCTIONS.items()},
    **{name: getattr(math, name) for name in ("log2", "exp2", "inf", "nan")},
    **{
        name: value
        for module in (conventions, clock, faults, guards, queues, runtime, streams, zeno)
        for name, value in vars(module).items()
        if name.isupper() or (getattr(value, "__module__", "") == module.__name__)
    },
}


def _overflowing(function: Callable[..., float]) -> Callable[..., float]:
    """CPython raises where machine code gives infinity, which 1 / (1 + exp(x)) relies on."""

    def total(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.copysign(math.inf, function(math.copysign(1.0, x)))

    return total


_INTERPRETED = {
    **{name: _overflowing(getattr(math, name)) for name in ("exp", "sinh", "cosh")},
    "log2": lambda value: math.log2(abs(value) + 2.0**-1022),
    "select": lambda condition, chosen, otherwise: chosen if condition else otherwise,
    "and_": lambda *parts: all(parts),
    "or_": lambda *parts: any(parts),
    "not_": lambda part: not part,
}


def load(source: str, **names: Any) -> dict[str, Any]:
    namespace = {**NAMES, **_INTERPRETED, **names, "__name__": "hybridagg_generated"}
    exec(bytecode(source), namespace)
    return namespace


def load_with_python(source: str, callables: list[Callable[..., float]]) -> dict[str, Any]:
    """For code that Python itself calls, and that can therefore call users' functions directly."""
    return load(source, world=None, python=lambda _, n, args: call_user(callables[n], args))


def call_user(function: Callable[..., float], arguments: Any) -> float:
    try:
        return float(function(*arguments))
    except Exception as error:
        raise UserError from error


@functools.lru_cache(256)
def bytecode(source: str) -> Any:
    name = f"<hybridagg generated {hash(source) & 0xFFFFFFFF:08x}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    return compile(source, name, "exec")


@functools.lru_cache(256)
def routines(source: str) -> dict[str, Routine]:
    namespace = load(source)
    expand = namespace["expand"]

    def expand_or_decline(world: World, a: Aggregate, number: int) -> int:
        try:
            return expand(world, a, number)
        except (ArithmeticError, ValueError):
            return conventions.OVERFLOW  # machine code gets a series that is not finite

    return {name: namespace[name] for name in ROUTINES} | {"expand": expand_or_decline}

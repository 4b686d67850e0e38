"""The names that generated code can use, and that code loaded for CPython."""

from __future__ import annotations

import functools
import linecache
import math
from collections.abc import Callable
from typing import Any

from ... import conventions, hardware, words
from ...program.algebra.functions import FUNCTIONS
from ...program.algebra.slopes import numbered
from ..core import (
    clock,
    faults,
    guards,
    indexes,
    noise,
    queues,
    runtime,
    signals,
    streams,
    tallies,
    zeno,
)
from ..core.records import Routine


class UserError(Exception):
    """Carries what a user's function raised, as its cause."""


ROUTINES = ("start", "choose", "accept", "fire", "land", "expand")

SOURCE = "__source__"
"""The name under which loaded code keeps its text, for the translator."""
NAMES: dict[str, Any] = {
    "emit_later": signals.emit_later,
    **{name: function.scalar for name, function in FUNCTIONS.items()},
    **{name: getattr(hardware, name) for name in ("fusing", "divide", "first_least")},
    **{"log2": hardware.rough_log2, "exp2": hardware.rough_exp2, "inf": math.inf, "nan": math.nan},
    **{
        name: value
        for module in (
            conventions,
            words,
            noise,
            clock,
            faults,
            guards,
            indexes,
            queues,
            runtime,
            streams,
            tallies,
            zeno,
        )
        for name, value in vars(module).items()
        if name.isupper() or (getattr(value, "__module__", "") == module.__name__)
    },
}


def load(source: str, **names: Any) -> dict[str, Any]:
    namespace = {**NAMES, **names, SOURCE: source, "__name__": "hybridagg_generated"}
    exec(bytecode(source), namespace)
    return namespace


def load_with_python(source: str, callables: list[Callable[..., float]]) -> dict[str, Any]:
    """For code that Python itself calls, and that can therefore call users' functions directly."""

    def python(_: None, number: int, arguments: tuple[float, ...]) -> float:
        return call_user(numbered(callables, number, len(arguments)), arguments)

    return load(source, world=None, python=python)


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
def routines(source: str, names: tuple[str, ...] = ROUTINES) -> dict[str, Routine]:
    namespace = load(source)
    return {name: namespace[name] for name in names}

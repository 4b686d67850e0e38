"""The source and the annotations of the functions that are compiled."""

from __future__ import annotations

import ast
import functools
import sys
import typing
from collections.abc import Sequence
from pathlib import Path
from types import FunctionType
from typing import Any

from ... import words
from ...program.algebra import brownian, functions
from ..core import forks, linked, loop, noise, populations, runtime, sections, windows  # noqa: F401
from ..core.implicit import radau, stiffness  # noqa: F401
from ..interpreted import namespace

_CORE = loop.__package__ or ""
_TEXTS = {
    name: Path(str(module.__file__)).read_text("utf-8")
    for name, module in list(sys.modules.items())
    if name.startswith(_CORE) or module in (brownian, functions, words)
}
"""Read on import, since the files may be upgraded while a notebook still runs the old code."""


def definition(function: FunctionType) -> ast.FunctionDef:
    text = function.__globals__.get(namespace.SOURCE) or _TEXTS[function.__module__]
    return _definitions(text)[function.__name__]


@functools.lru_cache(32)
def _definitions(text: str) -> dict[str, ast.FunctionDef]:
    return {each.name: each for each in ast.parse(text).body if isinstance(each, ast.FunctionDef)}


@functools.lru_cache(1024)
def hints_of(function: FunctionType) -> dict[str, Any]:
    """A sequence counts as a list."""
    hints = typing.get_type_hints(function, include_extras=True)
    return {
        name: list[hint.__args__[0]] if typing.get_origin(hint) is Sequence else hint  # type: ignore[name-defined]
        for name, hint in hints.items()
    }

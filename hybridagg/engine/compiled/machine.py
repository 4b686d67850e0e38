"""Compiles the loop and the generated code with Numba."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from ...program.algebra.functions import FUNCTIONS
from .. import core
from ..core import buffers, implicit, loop, polynomials, signals
from ..core.records import Aggregate, World
from ..interpreted import namespace
from . import cache
from .numba_records import Pointer
from .numba_tracing import log2, traced

OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

INLINED = 620
"""Bytes of bytecode. Inlining longer functions too doubles the time to compile, for no gain."""

FUSING = ("polynomials", "roots", "implicit", "linear")
"""The modules in which a product and a sum may be one instruction. The clock's must not."""

_libraries: list[Any] = []
"""Machine code lives as long as its library does."""


@functools.cache
def _register_core() -> None:
    for each in FUNCTIONS.values():
        if isinstance(each.scalar, FunctionType):
            _register(each.scalar, fusing=False)
    for found in pkgutil.iter_modules(core.__path__, core.__name__ + "."):
        for function in vars(importlib.import_module(found.name)).values():
            own = isinstance(function, FunctionType) and function.__module__ == found.name
            if own and function not in (buffers.prefetch, polynomials.enclose):
                _register(function, found.name.endswith(FUSING))


def _register(function: FunctionType, fusing: bool) -> None:
    small = len(function.__code__.co_code) <= INLINED
    options = {"forceinline": small, "fastmath": {"contract"} if fusing else False}
    register_jitable(**OPTIONS, **options, error_model="numpy")(function)


def _compile(function: FunctionType, record: type, error_model: str) -> tuple[str, Any]:
    """The symbol and the object code of `function(world, record, number)`."""
    _register_core()
    signature = types.int64(Pointer(World), Pointer(record), types.int64)
    result = numba.njit(signature, **OPTIONS, error_model=error_model)(function).overloads[
        signature.args
    ]
    _libraries.append(result.library)
    return result.fndesc.llvm_func_name, result.library


def _addresses(text: str, make: Any) -> dict[str, int]:
    """`make(key)` compiles the routines that `text` stands for, unless they are in the cache."""
    codegen = cpu_target.target_context.codegen()
    key = cache.key(text, numba.__version__, codegen.magic_tuple())
    with global_compiler_lock:
        stored = cache.read(key)
        if stored is None:
            made = make(key)
            cache.write(
                key,
                {
                    name: (symbol, code.serialize_using_object_code())
                    for name, (symbol, code) in made.items()
                },
            )
        else:
            made = {
                name: (symbol, codegen.unserialize_library(state))
                for name, (symbol, state) in stored.items()
            }
            _libraries.append(made)
        return {name: code.get_pointer_to_function(symbol) for name, (symbol, code) in made.items()}


def _entries(what: str, **functions: tuple[Any, type]) -> dict[str, int]:
    def make(_: str) -> dict[str, Any]:
        print(
            f"hybridagg: compiling {what}, once for this installation...",
            file=sys.stderr,
            flush=True,
        )
        return {name: _compile(*entry, "numpy") for name, entry in functions.items()}

    return _addresses(what, make)


@functools.cache
def loop_entries() -> dict[str, int]:
    return _entries("the event loop", run=(loop.run, World), emit=(signals.emit, Aggregate))


@functools.cache
def implicit_entry() -> int:
    return _entries("the implicit method", segment=(implicit.implicit_segment, Aggregate))[
        "segment"
    ]


@functools.cache
def routines(source: str, names: tuple[str, ...]) -> dict[str, int]:
    def make(key: str) -> dict[str, Any]:
        # The module's name goes into each symbol, and keeps those of different models apart.
        module = {**namespace.NAMES, "log2": log2, "exp2": np.exp2, "__name__": f"hybridagg_{key}"}
        exec(namespace.bytecode(source), module)
        module |= {name: traced(module[name]) for name in module if name.startswith("series_")}
        for name in [name for name in module if name.startswith(("looped_", "sense_"))]:
            _register(module[name], fusing=name.startswith("looped_"))
        return {name: _compile(module[name], Aggregate, "python") for name in names}

    return _addresses(source, make)

"""Compiles the loop and the generated code with Numba, and keeps both on disk.

Each generated source becomes a file named by a hash of itself and of the engine, because Numba's
cache only notices changes in the file of the function that it stores.
"""

from __future__ import annotations

import functools
import hashlib
import importlib
import os
import pkgutil
import sys
import tempfile
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import event
from numba.extending import lower_builtin, register_jitable, type_callable

from ..program import series
from . import core, namespace
from .core import loop, taylor
from .core.records import Aggregate, World
from .numba_records import Pointer
from .numba_tracing import traced

OPTIONS = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}

INLINED = 500
"""Bytes of bytecode. Inlining longer functions too doubles the time to compile, for no gain."""

LOOP_SOURCE = "def run(world, same, task):\n    return run_loop(world, same, task)\n"


@type_callable(taylor.log2)
def _type_log2(context: Any) -> Any:
    return lambda value: types.float64(types.float64)


@lower_builtin(taylor.log2, types.float64)
def _log2(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    word, double = ir.IntType(64), ir.DoubleType()
    bits = builder.and_(builder.bitcast(args[0], word), word(2**63 - 1))
    return builder.fsub(builder.fmul(builder.sitofp(bits, double), double(2.0**-52)), double(1023))


@functools.cache
def _register_core() -> None:
    for found in pkgutil.iter_modules(core.__path__, core.__name__ + "."):
        for function in vars(importlib.import_module(found.name)).values():
            own = isinstance(function, FunctionType) and function.__module__ == found.name
            if own and function is not taylor.log2:
                small = len(function.__code__.co_code) <= INLINED
                register_jitable(**OPTIONS, error_model="numpy", forceinline=small)(function)


@functools.cache
def _engine_hash() -> bytes:
    files = [*sorted(Path(__file__).parent.rglob("*.py")), Path(series.__file__)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def cache_directory() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hybridagg"
    return Path(os.environ.get("HYBRIDAGG_CACHE") or default)


def _module(source: str, **names: Any) -> ModuleType:
    name = "hybridagg_" + hashlib.sha256(_engine_hash() + source.encode()).hexdigest()[:32]
    file = cache_directory() / f"{name}.py"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
            draft.write(source)
        os.utime(draft.name, (0, 0))  # Numba compares times, and two processes may both write it
        os.replace(draft.name, file)
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(names)
    exec(compile(source, file, "exec"), vars(module))
    return module


class _Notice(event.Listener):
    """Says why there is a wait, if Numba turns out to have nothing cached."""

    def __init__(self, text: str) -> None:
        self.text = text

    def on_start(self, _: Any) -> None:
        if self.text:
            print(self.text, file=sys.stderr, flush=True)
        self.text = ""

    def on_end(self, _: Any) -> None:
        pass


_alive: list[Any] = []


def _compile(function: FunctionType, record: type, notice: str = "") -> int:
    """The address of `function(world, record, number)` in machine code."""
    _register_core()
    signature = types.int64(Pointer(World), Pointer(record), types.int64)
    dispatcher = numba.njit(cache=True, **OPTIONS)(function)
    with event.install_listener("numba:compile", _Notice(notice)):
        dispatcher.compile(signature)
    result = dispatcher.overloads[signature.args]
    _alive.append(result)
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


@functools.cache
def loop_entry() -> int:
    notice = "hybridagg: compiling the event loop, once for this installation..."
    return _compile(_module(LOOP_SOURCE, run_loop=loop.run).run, World, notice)


@functools.cache
def routines(source: str) -> dict[str, int]:
    names = vars(_module(source, **namespace.NAMES))
    names.update({name: traced(names[name]) for name in names if name.startswith("series_")})
    return {name: _compile(names[name], Aggregate) for name in namespace.ROUTINES}

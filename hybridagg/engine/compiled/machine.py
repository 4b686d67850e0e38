"""From functions to the addresses of their machine code, by the translator and LLVM."""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from ...garbage import uncollected
from ..core.records import Aggregate, World
from . import cache, crossing, sources
from .translator.module import Module

Constants = tuple[tuple[tuple[type, str], Any], ...]
"""The items of `Module.constants`."""
CACHED = 40_000
"""Characters of assembly. Less compiles in about the time that the cache takes."""
OPTIONS = {"speed_level": 1, "loop_vectorization": True, "loop_interleaving": False}
"""Level 2 takes a third longer for little gain, and most loops here are too short to interleave."""
HUGE = 2_500_000
"""Characters in one function. Optimising more would take minutes, so its module goes as it is."""

_lock = threading.RLock()
_engines: list[object] = []
"""Machine code lives as long as its engine does."""


def routines(
    functions: tuple[FunctionType, ...], may_fuse: bool, constants: Constants = ()
) -> list[int]:
    """Each takes the world, a record (by default an aggregate), and a number."""
    with _lock, uncollected():  # the threads of a study all come for the same code at once
        return _routines(functions, may_fuse, constants)


@functools.cache
def _routines(
    functions: tuple[FunctionType, ...], may_fuse: bool, constants: Constants
) -> list[int]:
    module = Module(may_fuse, dict(constants))
    for k, function in enumerate(functions):
        record = sources.hints_of(function).get(function.__code__.co_varnames[1], Aggregate)
        module.export(f"routine{k}", function, [World, record, int])
    names = [f"routine{k}" for k in range(len(functions))]
    return load(module.text(), names, unrolls=bool(constants))


@functools.cache
def border() -> dict[str, int]:
    """The functions of `crossing`."""
    import llvmlite.binding as llvm

    for name, address in crossing.symbols().items():
        llvm.add_symbol(name, address)
    names = ["enter", *crossing.SERVICES]
    return dict(zip(names, load(crossing.assembly(), names), strict=True))


def load(assembly: str, names: Iterable[str], unrolls: bool = False) -> list[int]:
    """Unrolling repays its time only in a long run, where constants give many loops a length."""
    import llvmlite.binding as llvm

    options = OPTIONS | {"loop_unrolling": unrolls}
    with _lock:
        processor = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        key = cache.key(assembly, llvm.llvm_version_info, processor, options)
        code = cache.read(key) if len(assembly) > CACHED else None
        if code is None:
            code = _object_code(assembly, processor, options)
            if len(assembly) > CACHED:
                cache.write(key, code)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target(*processor))
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append(engine)
        return [engine.get_function_address(name) for name in names]


def _target(name: str, features: str, level: int = 2) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        name, features, opt=level, reloc="pic", codemodel="small", jit=True
    )


def _object_code(assembly: str, processor: tuple[str, str], options: dict[str, int]) -> bytes:
    import llvmlite.binding as llvm

    is_huge = max(map(len, assembly.split("\ndefine "))) > HUGE
    target = _target(*processor, 0 if is_huge else 2)
    module = llvm.parse_assembly(assembly)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    if is_huge:
        return target.emit_object(module)
    tuning = llvm.create_pipeline_tuning_options()
    for name, value in options.items():
        setattr(tuning, name, value)
    builder = llvm.create_pass_builder(target, tuning)
    passes = builder.getModulePassManager()
    passes.add_jump_threading_pass()  # or each inlined call would still set a status and test it
    passes.add_simplify_cfg_pass()
    passes.run(module, builder)
    return target.emit_object(module)
